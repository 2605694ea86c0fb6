//! `sync`: removes the memory dependences between loads and stores that
//! [cannot touch the same bytes](Aliasing), so that they may run in any order.
//!
//! Within a run of consecutive loads and stores, each access waits only for those that it conflicts
//! with, and a `sync` joins them all at the end. Two loads never conflict. Any other effect ends the
//! run, because it may trap or call, and so observe all of memory.

use phizz_ir::{Block, Function, Inst, Op, Value};
use smallvec::SmallVec;

use crate::analysis::{Access, Alias, Aliasing, Analyses, Scheduler};
use crate::meter::allow;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    INDEPENDENT_ACCESSES "independent accesses";
}

/// A set of accesses in one run, with a bit for each position.
type Set = u16;

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (dominators, mut scheduler, mut runs) =
        (analyses.dominators(function.cfg()), Scheduler::default(), Vec::new());
    for &block in dominators.preorder().iter().filter(|&&block| !function.forks_memory(block)) {
        let effects = Vec::from_iter(
            scheduler
                .order(function, block)
                .into_iter()
                .filter(|&inst| function.op(inst).takes_memory()),
        );
        let accesses = effects
            .split(|&inst| Access::of(function, inst).is_none())
            .flat_map(|run| run.chunks(Set::BITS as usize));
        runs.extend(accesses.filter(|run| run.len() > 1).map(|run| (block, run.to_vec())));
    }
    if runs.is_empty() {
        return;
    }
    let aliasing = Aliasing::of(function, &dominators);
    for (block, run) in runs {
        let awaited = awaited(function, &aliasing, &run);
        if (1..run.len()).any(|index| awaited[index] >> (index - 1) == 0)
            && allow(INDEPENDENT_ACCESSES)
        {
            fork(function, block, &run, &awaited);
        }
    }
}

/// For each access, the earlier ones that it has to follow.
fn awaited(function: &Function, aliasing: &Aliasing, run: &[Inst]) -> Vec<Set> {
    let conflict = |earlier: Inst, later: Inst| match (function.op(earlier), function.op(later)) {
        (Op::Load, Op::Load) => false,
        (Op::Load, _) if planted(Bug::MissingDependency) => false,
        _ => Access::of(function, earlier)
            .zip(Access::of(function, later))
            .is_none_or(|(a, b)| aliasing.alias(function, a, b) != Alias::No),
    };
    let mut awaited: Vec<Set> = Vec::new();
    for (index, &later) in run.iter().enumerate() {
        let conflicting = (0..index).filter(|&earlier| conflict(run[earlier], later));
        awaited.push(conflicting.fold(0, |set, earlier| set | 1 << earlier | awaited[earlier]));
    }
    awaited
}

/// Rewires the memory operands of a run. The final `sync` takes over the run's last state, so no later
/// instruction has to change.
fn fork(function: &mut Function, block: Block, run: &[Inst], awaited: &[Set]) {
    let steps = Vec::from_iter(run.iter().filter_map(|&inst| function.memory_step(inst)));
    let (last, mut states) = (run.len() - 1, Vec::from_iter(steps.iter().map(|&(_, after)| after)));
    states[last] = function.add_version(states[last]);
    function.set_result(run[last], function.results(run[last]).len() - 1, states[last]);
    let latest = |set: Set| -> SmallVec<[Value; 4]> {
        let members = || (0..run.len()).filter(|&index| set >> index & 1 == 1);
        let followed = members().fold(0, |followed, index| followed | awaited[index]);
        members().filter(|&index| followed >> index & 1 == 0).map(|index| states[index]).collect()
    };
    for (&inst, &set) in run.iter().zip(awaited) {
        let state = match latest(set)[..] {
            [] => steps[0].0,
            [only] => only,
            ref several => {
                let joined = function.add_version(several[0]);
                function.append(block, Op::Sync, several, &[joined]);
                joined
            }
        };
        function.set_operand(inst, function.operands(inst).len() - 1, state);
    }
    function.append(block, Op::Sync, &latest(Set::MAX), &[steps[last].1]);
}
