//! Adds flags such as `nsw` to operations, where a case's own inputs show that they hold.
//!
//! A flag is a promise, and a broken promise makes poison. A pass that moves, merges or rewrites an
//! operation often has to drop its flags, and one that forgets turns a known value into poison.

use phizz_case::CaseFile;
use phizz_interpreter::derived::keeps;
use phizz_interpreter::{Interpreter, Observed, Point};
use phizz_ir::{FuncId, Inst, Op, Operation};
use rustc_hash::FxHashMap;

/// A longer run is watched only this far. If it breaks a promise later, its input is discarded.
const FUEL: u64 = 100_000;

/// Whether the case may get a promise that some inputs break. That is safe if it has no branch or effect,
/// since merely returning poison is not undefined behaviour.
fn may_break_promises(case: &CaseFile) -> bool {
    case.module
        .ops()
        .all(|op| op == Op::Return || !op.is_terminator() && op.effect() == phizz_ir::Effect::None)
}

pub(crate) fn add_promises(case: &mut CaseFile, random: &mut fastrand::Rng) {
    let (module, share) = (&case.module, random.u8(20..=100));
    // For each instruction, the promised operation to try, and how many inputs break its promises.
    let mut wishes: FxHashMap<(FuncId, Inst), (Operation, usize)> = FxHashMap::default();
    for (id, function) in module.functions.iter() {
        for inst in function.insts().filter(|&inst| function.flags(inst).is_empty()) {
            let forms: Vec<Operation> = function.op(inst).promised_forms().collect();
            wishes.extend(
                random
                    .choice(forms)
                    .filter(|_| random.u8(..100) < share)
                    .map(|op| ((id, inst), (op, 0))),
            );
        }
    }

    let (interpreter, mut breaches) = (Interpreter::new(module, 0), Vec::new());
    let is_watched =
        |id, point| matches!(point, Point::Read(inst, _) if wishes.contains_key(&(id, inst)));
    for (input, callee) in
        case.runs.iter().filter_map(|(input, _)| Some((input, input.callee(module)?)))
    {
        let events = interpreter.trace(callee, &input.bits(), FUEL, &is_watched);
        let mut broken: Vec<(FuncId, Inst)> = Vec::new();
        for reads in events.chunk_by(|_, next| !matches!(next.point, Point::Read(_, 0))) {
            let (id, Point::Read(inst, _)) = (reads[0].function, reads[0].point) else { continue };
            let (function, (op, _)) = (&module.functions[id], wishes[&(id, inst)]);
            let is_kept = match (&reads[0].value, &reads[reads.len() - 1].value) {
                (&Observed::Int(ty, a), &Observed::Int(_, b)) if a.unknown | b.unknown == 0 => {
                    let result = function.ty(function.result(inst));
                    op.flags
                        .iter()
                        .all(|promise| keeps(op.op, promise, ty, result, [a.value, b.value]))
                }
                _ => false,
            };
            if !is_kept && !broken.contains(&(id, inst)) {
                broken.push((id, inst));
            }
        }
        breaches.append(&mut broken);
    }

    for key in breaches {
        wishes.entry(key).and_modify(|(_, count)| *count += 1);
    }
    let tolerated = if may_break_promises(case) { case.runs.len() / 2 } else { 0 };
    for ((id, inst), (op, _)) in wishes.into_iter().filter(|&(_, (_, count))| count <= tolerated) {
        case.module.functions[id].set_op(inst, op);
    }
    case.runs.iter_mut().for_each(|(_, expectation)| *expectation = None);
}
