//! Guesses how the edit's loops keep pace with the original's, where one trip of the edit's does the work of several.
//!
//! An unrolled or vectorized loop counts the original's trips, and so its counter goes up by that many at a time. The
//! edit then runs ahead, and the two are compared only once the original has caught up. That decides where the cut
//! points lie, and no proof rests on it.

use phizz_ir::{
    Binary, Block, Constant, Conversion, Derived, Edge, Flags, Function, Inst, Op, Operation, Type,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::routine::{Position, Routine};
use crate::edit::term::{Kind, Progression, Term, Terms};
use crate::edit::walk::{Cursor, Passage};

/// No loop is taken to do the work of more trips than this.
pub(super) const FASTEST: i32 = 64;
/// How many operations are looked through to find a counter.
const DEPTH: usize = 2 * FASTEST as usize;

/// How each Φ moves that goes up or down by a constant.
pub(super) type Counters = FxHashMap<Inst, Progression>;

/// For the head of each loop whose exit tests a counter that moves by more than one, how far it moves.
pub(super) type Paces = FxHashMap<Position, i32>;

pub(super) fn paces(routine: &Routine<'_>) -> Paces {
    let function = routine.function;
    let pace = |(head, edge): (Block, Edge)| {
        let exit = function.terminator(function.cfg().source(edge));
        let test = function.definition(*function.operands(exit).first()?)?;
        let mut strides =
            function.operands(test).iter().filter_map(|&it| stride(function, it, head));
        let pace = strides.next()?.1.checked_abs().filter(|pace| (2..=FASTEST).contains(pace))?;
        Some((routine.starts[head], pace))
    };
    back_edges(routine).filter_map(pace).collect()
}

pub(super) fn counters(routine: &Routine<'_>, paces: &Paces) -> Counters {
    let (function, mut counters) = (routine.function, Counters::default());
    let loops = extents(routine);
    for (head, edge) in back_edges(routine) {
        let start = routine.starts[head];
        let depth =
            loops.iter().filter(|&(&first, &last)| (first..=last).contains(&start)).count() as u32;
        for &phi in function.phis(head) {
            if let Some((own, stride)) = stride(function, function.phi_input(phi, edge), head)
                && own == phi
                && stride != 0
            {
                let stride = stride / paces.get(&start).unwrap_or(&1);
                counters.insert(phi, Progression { stride, depth });
            }
        }
    }
    counters
}

/// For the head of each loop, where its last block starts. The blocks in between are taken to be in the loop.
pub(super) fn extents(routine: &Routine<'_>) -> FxHashMap<Position, Position> {
    let mut extents: FxHashMap<Position, Position> = FxHashMap::default();
    for (head, edge) in back_edges(routine) {
        let last = extents.entry(routine.starts[head]).or_default();
        *last = routine.starts[routine.function.cfg().source(edge)].max(*last);
    }
    extents
}

/// Each edge that leads back, and the head that it leads to.
pub(super) fn back_edges(routine: &Routine<'_>) -> impl Iterator<Item = (Block, Edge)> {
    let cfg = routine.function.cfg();
    let heads =
        cfg.blocks().iter().filter(|&&block| routine.passages[block] == Some(Passage::Loop));
    let edges = heads.flat_map(|&head| cfg.in_edges(head).iter().map(move |&edge| (head, edge)));
    edges.filter(|&(head, edge)| routine.starts[cfg.source(edge)] >= routine.starts[head])
}

/// The Φ of `head` from which `counter` has a constant distance, and that distance.
fn stride(function: &Function, mut counter: Value, head: Block) -> Option<(Inst, i32)> {
    let mut distance: i128 = 0;
    for _ in 0..DEPTH {
        let inst = function.definition(counter)?;
        let number = |value: Value| Some(function.ty(value).to_number(function.as_int(value)?));
        let is_poison = |value: Value| function.as_constant(value) == Some(Constant::Poison);
        (counter, distance) = match (function.op(inst), function.operands(inst)) {
            (Op::Phi, _) if function.block_of(inst) == Some(head) => {
                return Some((inst, distance.try_into().ok()?));
            }
            (Op::Binary(Binary::Add) | Op::PtrAdd, &[rest, step]) => {
                (rest, distance.checked_add(number(step)?)?)
            }
            (Op::Binary(Binary::Sub), &[rest, step]) => {
                (rest, distance.checked_sub(number(step)?)?)
            }
            (Op::Select, &[_, poison, rest]) if is_poison(poison) => (rest, distance),
            _ => return None,
        };
    }
    None
}

/// For each of the edit's counters that seems to be one of the original's made wider: its Φ and its next value, each
/// with the conversion that would give the original's.
pub(super) fn widenings(
    routines: [&Routine<'_>; 2],
    counters: &[Counters; 2],
) -> Vec<(Value, Operation, Type)> {
    let [ours, theirs] = [BEFORE, AFTER].map(|side| {
        let function = routines[side].function;
        let steps = back_edges(routines[side]).flat_map(move |(head, edge)| {
            function.phis(head).iter().filter_map(move |&phi| {
                Some((
                    *counters[side].get(&phi)?,
                    [function.result(phi), function.phi_input(phi, edge)],
                ))
            })
        });
        Vec::from_iter(steps.filter(|(_, [phi, _])| function.ty(*phi).is_int()))
    });
    let (old, new) = (routines[BEFORE].function, routines[AFTER].function);
    let mut widenings = Vec::new();
    for (progression, wide) in theirs {
        let alike = ours
            .iter()
            .filter(|it| it.0 == progression && old.ty(it.1[0]).width() < new.ty(wide[0]).width());
        for &(_, [narrow, next]) in alike {
            // Where the narrow counter would overflow, it is poison.
            let flags = old.definition(next).map_or(Flags::NONE, |step| old.flags(step));
            let narrowing = Op::Convert(Conversion::Trunc).with(flags & (Flags::NSW | Flags::NUW));
            widenings.extend(wide.map(|value| (value, narrowing, old.ty(narrow))));
        }
    }
    widenings
}

/// The totals that the edit will make of values that are `live` now, as when it sums the lanes of a vector. One of the
/// original's accumulators may equal such a total.
pub(super) fn totals(
    function: &Function,
    cursor: &Cursor,
    live: &[Value],
    terms: &mut Terms,
) -> Vec<Term> {
    let (mut known, mut parts) = (FxHashMap::<Value, Term>::default(), FxHashSet::default());
    known.extend(live.iter().map(|value| (*value, cursor.values[value])));
    let mut totals = Vec::new();
    for inst in function.insts() {
        let operands = || -> Option<Vec<Term>> {
            function.operands(inst).iter().map(|operand| known.get(operand).copied()).collect()
        };
        let &[result] = function.results(inst) else { continue };
        let term = match function.op(inst) {
            _ if known.contains_key(&result) => continue,
            Op::Phi | Op::Copy if let Some(&[only]) = operands().as_deref() => only,
            op if is_a_fold(function, inst)
                && let Some(args) = operands() =>
            {
                let total =
                    terms.make(Kind::Pure(op, function.flags(inst)), function.ty(result), &args);
                parts.extend(args);
                totals.push(total);
                total
            }
            _ => continue,
        };
        known.insert(result, term);
    }
    totals.retain(|total| !parts.contains(total));
    totals
}

fn is_a_fold(function: &Function, inst: Inst) -> bool {
    use Binary::{Add, And, Mul, Or, Xor};
    use Derived::{Smax, Smin, Umax, Umin};
    matches!(
        function.op(inst),
        Op::Binary(Add | Mul | And | Or | Xor) | Op::Derived(Smin | Smax | Umin | Umax)
    )
}
