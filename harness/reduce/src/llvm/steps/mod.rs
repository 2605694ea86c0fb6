//! Lists the kinds of edit, in the order in which they are tried.

mod annotations;
mod control;
mod debug;
mod floats;
mod signatures;
mod symbols;
mod types;
mod values;
mod vectors;

use phizz_llvm::Function;
use phizz_llvm::rules::Uses;

use super::mend::{self, StandIn};
use super::{Case, Sites, sweep};

/// Makes its edit at the chosen sites.
pub(super) type Step = fn(&mut Case, &mut Sites);

/// The first try is without comments and without what is unused.
pub(super) fn clutter(case: &mut Case, sites: &mut Sites) {
    as_sites(&[annotations::comments, sweep::unused], case, sites);
}

/// These come once, at the start. Most failures are in one function, and need none of the annotations.
pub(super) const OPENING: &[Step] = &[symbols::bodies, |case, sites| {
    let kinds: &[Step] = &[
        debug::everything,
        annotations::attachments,
        annotations::attributes,
        annotations::access_details,
        annotations::named_metadata,
        annotations::settings,
        symbols::initializers,
        symbols::linkages,
    ];
    as_sites(kinds, case, sites)
}];

/// The steps that remove code. Those that can remove the most come first.
pub(super) const CODE: &[Step] = &[
    symbols::bodies,
    symbols::initializers,
    control::blocks,
    debug::records,
    values::dead_code,
    control::merges,
    values::instructions_to_parameters,
    |case, sites| control::branches(case, sites, 0),
    |case, sites| control::branches(case, sites, 1),
    control::cases,
    values::loads,
    values::repeats,
    |case, sites| values::bypasses(case, sites, 0),
    |case, sites| values::bypasses(case, sites, 1),
    control::lone_blocks,
    signatures::lone_results,
    signatures::earlier_results,
    values::instructions_to_zero,
    control::blocks_alone,
    symbols::inlining,
    signatures::unused_parameters,
];

/// The steps that cut one piece out of a function.
pub(super) const ISOLATING: &[Step] = &[control::lone_blocks, signatures::lone_results];

/// The steps that simplify what remains.
pub(super) const DETAILS: &[Step] = &[
    signatures::results,
    values::markers,
    |case, sites| values::operands(case, sites, 0),
    |case, sites| values::operands(case, sites, 1),
    values::dead_code,
    signatures::unused_parameters,
    signatures::twin_parameters,
    debug::everything,
    debug::functions,
    debug::locations,
    annotations::attachments,
    annotations::named_metadata,
    debug::lists,
    floats::fast,
    annotations::attributes,
    annotations::access_details,
    symbols::linkages,
    types::objects,
    vectors::halves,
    vectors::scalars,
    values::lanes,
    types::widths,
    floats::precisions,
    annotations::settings,
    annotations::comments,
    sweep::unused,
];

/// A test may want a declaration, and not the code that uses it. These are tried without sweeping.
pub(super) const USERS: &[Step] = &[symbols::bodies, values::instructions_to_zero, sweep::unused];

pub(super) const CLOSING: &[Step] = &[annotations::numbers];

/// Makes one site of each of `steps`, at which it edits everywhere.
fn as_sites(steps: &[Step], case: &mut Case, sites: &mut Sites) {
    steps.iter().filter(|_| sites.next_is_chosen()).for_each(|step| step(case, &mut Sites::all()));
}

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
