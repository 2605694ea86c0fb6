//! Merges identical checks that take the same memory state.
//!
//! Such copies are a single effect, because only the first to run can trap. Left separate, they
//! would look like a race, and would put the two sides of a proof out of step.

use std::borrow::Cow;

use phizz_ir::{Effect, Function, Inst, Module, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn without_twin_checks(module: &Module) -> Cow<'_, Module> {
    if !module.forks_memory() {
        return Cow::Borrowed(module);
    }
    let mut module = module.clone();
    module.functions.values_mut().for_each(merge_twins);
    Cow::Owned(module)
}

fn merge_twins(function: &mut Function) {
    let (mut twins, mut merged) = (FxHashSet::default(), FxHashMap::<Value, Value>::default());
    for &block in function.cfg().blocks().iter().filter(|&&block| function.forks_memory(block)) {
        let mut firsts: FxHashMap<(Op, &[Value]), Inst> = FxHashMap::default();
        let is_check = |&&inst: &&Inst| function.op(inst).effect() == Effect::Traps;
        for &check in function.body(block).iter().filter(is_check) {
            let first =
                *firsts.entry((function.op(check), function.operands(check))).or_insert(check);
            if first != check {
                twins.insert(check);
                merged.extend(
                    function
                        .results(check)
                        .iter()
                        .copied()
                        .zip(function.results(first).iter().copied()),
                );
            }
        }
    }
    function.remove_insts(|inst| twins.contains(&inst));
    function.map_all_operands(|value| *merged.get(&value).unwrap_or(&value));
}
