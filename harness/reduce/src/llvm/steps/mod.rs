//! Lists the kinds of edit, in the order in which they are tried.

mod annotations;
mod control;
mod debug;
mod signatures;
mod symbols;
mod types;
mod values;

use phizz_llvm::Function;

use super::mend::{self, StandIn};
use super::survey::Uses;
use super::{Case, Sites, sweep};

/// Makes its edit at the chosen sites.
pub(super) type Step = fn(&mut Case, &mut Sites);

/// Most failures need none of these things, so each is first tried once, at all of its sites.
pub(super) const WHOLESALE: &[Step] = &[
    annotations::comments,
    debug::everything,
    annotations::attachments,
    annotations::named_metadata,
    annotations::attributes,
    annotations::settings,
    symbols::initializers,
    sweep::unused,
];

/// The steps that can remove the most come first.
pub(super) const ALL: &[Step] = &[
    symbols::bodies,
    symbols::initializers,
    control::blocks,
    values::dead_code,
    values::instructions_to_parameters,
    control::merges,
    |case, sites| control::branches(case, sites, 0),
    |case, sites| control::branches(case, sites, 1),
    control::cases,
    values::loads,
    |case, sites| values::bypasses(case, sites, 0),
    |case, sites| values::bypasses(case, sites, 1),
    signatures::earlier_results,
    values::instructions_to_zero,
    control::blocks_alone,
    symbols::inlining,
    signatures::unused_parameters,
    signatures::results,
    |case, sites| values::operands(case, sites, 0),
    |case, sites| values::operands(case, sites, 1),
    signatures::twin_parameters,
    debug::everything,
    debug::functions,
    debug::locations,
    annotations::attachments,
    annotations::named_metadata,
    debug::lists,
    annotations::attributes,
    annotations::access_details,
    symbols::linkages,
    types::objects,
    types::widths,
    annotations::settings,
    annotations::comments,
    sweep::unused,
];

/// Calls `edit` on each definition, and mends those for which it returns true. Lost values become
/// parameters where they can.
fn edit_bodies(case: &mut Case, wanted: StandIn, mut edit: impl FnMut(&mut Function) -> bool) {
    let uses = Uses::of(&case.module);
    for function in case.module.functions.iter_mut().filter(|function| !function.is_declaration()) {
        if edit(function) {
            let stand_in = if uses.is_free(function) { wanted } else { StandIn::Zero };
            mend::function(function, stand_in);
        }
    }
}
