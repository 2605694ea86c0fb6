//! Lists the edits that can make a case smaller, in families.
//!
//! An edit need not keep the case valid or failing, because every candidate is checked afterwards.

mod batch;
mod classes;
mod control;
mod inline;
mod interface;
mod settings;
mod tiger;
mod types;
mod values;
mod vectors;

use std::sync::Arc;

use batch::Batch;
use phizz_case::{CaseFile, Failure, Language};
use phizz_ir::{Constant, FuncId, Function, Inst, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use values::crowd_with_calls;

use super::Observations;
use crate::numbers::simpler;

/// Changes a case, or returns nothing if it does not apply.
pub(crate) type Edit = Box<dyn Fn(&mut Draft) -> Option<()> + Send + Sync>;

/// A case that is being edited, with the changes that are deferred until every edit has been made.
pub(crate) struct Draft {
    file: CaseFile,
    batches: FxHashMap<FuncId, Batch>,
    /// The symbols to remove, unless a remaining symbol mentions them.
    dropped: FxHashSet<Symbol>,
}

impl Draft {
    fn function(&mut self, id: FuncId) -> (&mut Function, &mut Batch) {
        let function = &mut self.file.module.functions[id];
        let batch = self.batches.entry(id).or_insert_with(|| Batch::new(function));
        (function, batch)
    }
}

/// Returns `file` after `edits`, which are of one family, or nothing if none of them applies.
pub(crate) fn apply(file: &CaseFile, edits: &[Edit]) -> Option<CaseFile> {
    let (batches, dropped) = Default::default();
    let mut draft = Draft { file: file.clone(), batches, dropped };
    (edits.iter().filter_map(|edit| edit(&mut draft)).count() > 0).then_some(())?;
    let Draft { mut file, batches, dropped } = draft;
    batches.into_iter().for_each(|(id, batch)| batch.apply(&mut file.module.functions[id]));
    if !dropped.is_empty() {
        file.module =
            file.module.part(file.module.symbols().filter(|symbol| !dropped.contains(symbol)));
    }
    Some(file)
}

pub(crate) struct Context<'a> {
    pub(crate) file: &'a CaseFile,
    pub(crate) seen: &'a Observations,
    pub(crate) failure: Option<&'a Failure>,
    /// The function that the first input calls.
    pub(crate) entry: Option<FuncId>,
}

pub(crate) struct Family {
    pub(crate) edits: fn(&Context<'_>) -> Vec<Edit>,
    /// Whether the family's edits can be applied together, and so can be tried many at a time.
    pub(crate) combines: bool,
    /// Whether one edit can remove much of a large case, so that a few are worth trying early.
    pub(crate) is_sampled: bool,
}

const fn together(edits: fn(&Context<'_>) -> Vec<Edit>) -> Family {
    Family { edits, combines: true, is_sampled: false }
}

const fn singly(edits: fn(&Context<'_>) -> Vec<Edit>) -> Family {
    Family { edits, combines: false, is_sampled: false }
}

/// The families for IR, with those that remove the most first.
const IR: &[Family] = &[
    together(settings::drop_runs),
    together(settings::drop_moves),
    singly(interface::expose_wrong_value),
    together(control::keep_taken_edges),
    together(interface::drop_exports),
    together(interface::drop_symbols),
    together(settings::drop_registers),
    together(values::drop_effects),
    together(interface::drop_results),
    together(values::replace_by_first_seen),
    together(settings::drop_passes),
    together(settings::reset),
    together(values::replace_by_operand::<0>),
    together(control::drop_blocks),
    together(control::merge_blocks),
    together(control::fold_to_edge::<0>),
    together(control::fold_to_edge::<1>),
    together(values::replace_by_operand::<1>),
    together(values::replace_by_last_seen),
    together(values::replace_by_parameter),
    together(values::replace_by_operand::<2>),
    together(vectors::forward_lanes),
    together(values::drop_assignments),
    together(values::absorb_copies),
    together(values::drop_flags),
    together(values::drop_division_checks),
    singly(classes::devirtualize),
    together(classes::drop_attributes),
    singly(classes::drop_methods),
    together(values::drop_objects),
    together(control::bypass_blocks),
    together(control::drop_cases),
    together(interface::drop_parameters),
    Family { is_sampled: true, ..singly(interface::enter_callees) },
    singly(interface::expose_each_value),
    singly(control::return_early),
    singly(control::skip_ahead),
    singly(control::drop_traps),
    singly(inline::inline_calls),
    singly(vectors::drop_lanes),
    singly(vectors::drop_reductions),
    together(values::simplify_operands),
    singly(values::reuse_values),
    singly(types::narrow_types),
    together(interface::simplify_data),
    singly(values::shrink_constants),
    singly(settings::shrink_arguments),
    singly(settings::simplify_moves),
];

/// The families that can remove a value's last use.
pub(crate) fn removals(combines: bool) -> [Family; 3] {
    [values::drop_effects, interface::drop_results, values::replace_by_first_seen]
        .map(|edits| Family { edits, combines, is_sampled: false })
}

/// The families that shrink a case with [added calls](crowd_with_calls). Only the last takes those out.
pub(crate) const THINNING: [Family; 7] = [
    together(control::keep_taken_edges),
    together(interface::drop_results),
    together(values::replace_by_first_seen),
    together(values::replace_by_operand::<0>),
    together(control::drop_blocks),
    together(control::merge_blocks),
    together(values::drop_effects),
];

/// The one family that makes a case larger. It hides constants from the optimizer.
pub(crate) const HIDING: Family = singly(values::hide_compared_constants);

/// A case may need a branch only to keep an optimizer from using a constant. Then neither edit keeps the failure alone.
pub(crate) const HIDING_AND_FOLDING: Family = singly(|context| {
    const MOST_PAIRS: usize = 48;
    let [hides, folds] = [values::hide_compared_constants, control::keep_taken_edges]
        .map(|edits| Vec::from_iter(edits(context).into_iter().map(Arc::new)));
    let pairs = hides.iter().flat_map(|hide| folds.iter().map(|fold| (hide.clone(), fold.clone())));
    let both = |(hide, fold): (Arc<Edit>, Arc<Edit>)| -> Edit {
        Box::new(move |draft| hide(draft).and_then(|()| fold(draft)))
    };
    pairs.take(MOST_PAIRS).map(both).collect()
});

const TIGER: &[Family] = &[
    together(settings::drop_runs),
    together(settings::drop_passes),
    together(settings::reset),
    together(tiger::drop_statements),
    together(tiger::drop_declarations),
    together(settings::drop_registers),
    together(tiger::replace_by_literal),
    together(tiger::replace_by_part::<0>),
    together(tiger::replace_by_part::<1>),
    together(tiger::replace_by_part::<2>),
    singly(settings::shrink_arguments),
];

pub(crate) fn families(language: Language) -> &'static [Family] {
    if language == Language::Tiger { TIGER } else { IR }
}

pub(crate) fn edit(change: impl Fn(&mut CaseFile) -> Option<()> + Send + Sync + 'static) -> Edit {
    Box::new(move |draft| change(&mut draft.file))
}

/// Creates an edit of the function that holds `inst`. It does not apply once `inst` has been removed.
fn edit_inst(
    id: FuncId,
    inst: Inst,
    change: impl Fn(&mut Function) -> Option<()> + Send + Sync + 'static,
) -> Edit {
    edit(move |file| {
        let function = &mut file.module.functions[id];
        function.block_of(inst)?;
        change(function)
    })
}

/// Like [`edit_inst`], for a change that defers some of its work.
fn edit_in_batch(
    id: FuncId,
    inst: Inst,
    change: impl Fn(&mut Function, &mut Batch) -> Option<()> + Send + Sync + 'static,
) -> Edit {
    Box::new(move |draft| {
        let (function, batch) = draft.function(id);
        function.block_of(inst).filter(|_| !batch.removes(inst))?;
        change(function, batch)
    })
}

impl Context<'_> {
    fn insts(&self) -> impl Iterator<Item = (FuncId, &Function, Inst)> {
        self.file
            .module
            .functions
            .iter()
            .flat_map(|(id, function)| function.insts().map(move |inst| (id, function, inst)))
    }
}

/// Returns the constant with these bits, or zero if they are not known.
fn constant(function: &mut Function, ty: Type, bits: Option<u128>) -> Value {
    function.constant(ty, Constant::Int(bits.unwrap_or(0) & ty.mask()))
}
