//! Deletes what no definition needs: declarations, attribute groups, metadata, types and comdats.

use super::{Case, Sites};

/// The chosen items go, except for those that the remaining ones refer to.
pub(super) fn unused(Case { module, .. }: &mut Case, sites: &mut Sites) {
    module.sweep(|| sites.next_is_chosen());
}
