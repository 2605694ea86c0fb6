//! Lists the edits that can make a case smaller, in families.
//!
//! An edit need not keep the case valid or failing, because every candidate is checked afterwards.

mod classes;
mod control;
mod inline;
mod interface;
mod settings;
mod tiger;
mod values;

use phizz_case::{CaseFile, Failure, Language};
use phizz_ir::{Constant, FuncId, Function, Inst, Op, Type, Value};

use super::Observations;

/// Changes a case, or returns nothing if it does not apply.
pub(crate) type Edit = Box<dyn Fn(&mut CaseFile) -> Option<()> + Send + Sync>;

pub(crate) struct Context<'a> {
    pub(crate) file: &'a CaseFile,
    pub(crate) seen: &'a Observations,
    pub(crate) failure: Option<&'a Failure>,
}

pub(crate) struct Family {
    pub(crate) edits: fn(&Context<'_>) -> Vec<Edit>,
    /// Whether the family's edits can be applied together, and so can be tried many at a time.
    pub(crate) combines: bool,
}

const fn together(edits: fn(&Context<'_>) -> Vec<Edit>) -> Family {
    Family { edits, combines: true }
}

const fn singly(edits: fn(&Context<'_>) -> Vec<Edit>) -> Family {
    Family { edits, combines: false }
}

/// The families for IR, with those that remove the most first.
const IR: &[Family] = &[
    together(settings::drop_runs),
    together(settings::drop_moves),
    singly(interface::expose_wrong_value),
    together(control::keep_taken_edges),
    together(interface::drop_exports),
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
    together(values::drop_assignments),
    together(values::absorb_copies),
    together(values::drop_promises),
    singly(classes::devirtualize),
    together(classes::drop_attributes),
    singly(classes::drop_methods),
    together(values::drop_objects),
    together(control::bypass_blocks),
    together(control::drop_cases),
    together(interface::drop_parameters),
    singly(interface::enter_callees),
    singly(interface::expose_each_value),
    singly(control::return_early),
    singly(control::skip_ahead),
    singly(control::drop_traps),
    singly(inline::inline_calls),
    together(values::simplify_operands),
    singly(values::reuse_values),
    singly(interface::narrow_types),
    together(interface::simplify_data),
    singly(values::shrink_constants),
    singly(settings::shrink_arguments),
    singly(settings::simplify_moves),
];

/// The families that can remove a value's last use.
pub(crate) fn removals(combines: bool) -> [Family; 3] {
    [values::drop_effects, interface::drop_results, values::replace_by_first_seen]
        .map(|edits| Family { edits, combines })
}

/// The one family that makes a case larger. It hides constants from the optimizer.
pub(crate) const HIDING: Family = singly(values::hide_compared_constants);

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
    Box::new(change)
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

impl Context<'_> {
    fn insts(&self) -> impl Iterator<Item = (FuncId, &Function, Inst)> {
        self.file
            .module
            .functions
            .iter()
            .flat_map(|(id, function)| function.insts().map(move |inst| (id, function, inst)))
    }

    /// The function that the first input calls.
    fn entry(&self) -> Option<FuncId> {
        self.file.runs.first()?.0.callee(&self.file.module)
    }
}

/// The constant with these bits, or zero if they are not known.
fn constant(function: &mut Function, ty: Type, bits: Option<u128>) -> Value {
    function.constant(ty, Constant::Int(bits.unwrap_or(0) & ty.mask()))
}

/// Removes `inst`, and replaces its results with `values`. If its result is a variable that is also
/// assigned elsewhere, `inst` becomes a copy instead, provided that is simpler.
fn replace(function: &mut Function, inst: Inst, values: &[Value]) -> Option<()> {
    let (results, counts) = (function.data_results(inst).to_vec(), function.assignments());
    if let (&[result], &[value]) = (&results[..], values)
        && counts[result] > 1
    {
        let is_simpler = function.op(inst) != Op::Phi && function.operands(inst) != [value];
        return is_simpler.then(|| function.rewrite(inst, Op::Copy, &[value], &[result]));
    }
    let memory = function.memory_step(inst).map(|(before, after)| (after, before));
    let pairs: Vec<(Value, Value)> = results
        .into_iter()
        .zip(values.iter().copied())
        .filter(|&(result, _)| counts[result] == 1)
        .chain(memory)
        .collect();
    function.remove_insts(|other| other == inst);
    function.map_all_operands(|operand| {
        pairs.iter().find(|&&(old, _)| old == operand).map_or(operand, |&(_, new)| new)
    });
    Some(())
}

/// Simpler numbers than `bits`, simplest first.
fn simpler(ty: Type, bits: u128) -> impl Iterator<Item = u128> {
    let number = ty.to_number(bits);
    let candidates = [
        0,
        1,
        2,
        -1,
        number >> 32,
        number & 0xFFFF_FFFF,
        number & 0xFF,
        number / 16,
        number / 2,
        number.wrapping_neg(),
    ];
    candidates
        .into_iter()
        .filter(move |candidate| {
            candidate.unsigned_abs() <= number.unsigned_abs() && *candidate != number
        })
        .map(move |candidate| candidate as u128 & ty.mask())
}
