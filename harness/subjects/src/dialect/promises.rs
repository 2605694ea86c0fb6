//! Adds flags such as `nsw` to operations, where a case's own inputs show that they hold.
//!
//! A flag is a promise, and a broken promise makes poison. A pass that moves, merges or rewrites an
//! operation often has to drop its flags, and one that forgets turns a known value into poison.

use cranelift_entity::SecondaryMap;
use phizz_case::CaseFile;
use phizz_interpreter::derived::keeps;
use phizz_interpreter::{Interpreter, Observed, Point, float};
use phizz_ir::{Flags, FloatClasses, FloatConversion, FuncId, Function, Inst, Op, Operation, Type};
use smallvec::SmallVec;

/// A longer run is watched only this far. If it breaks a promise later, its input is discarded.
const FUEL: u64 = 100_000;

/// An operation with flags, and how many more inputs may break those before it is given up.
#[derive(Clone, Copy)]
struct Wish {
    operation: Operation,
    tolerated: usize,
}

/// Whether the case may get a promise that some inputs break. That is safe if it has no branch or effect,
/// since merely returning poison is not undefined behaviour.
fn may_break_promises(case: &CaseFile) -> bool {
    case.module
        .ops()
        .all(|op| op == Op::Return || !op.is_terminator() && op.effect() == phizz_ir::Effect::None)
}

/// The operation of `inst` with each set of flags that is worth trying. A run does not show the lanes of a
/// vector, so an operation on those gets flags only if they `may_break`.
fn forms_of(function: &Function, inst: Inst, may_break: bool) -> Vec<Operation> {
    let (op, mut values) =
        (function.op(inst), function.operands(inst).iter().chain(function.results(inst)));
    match op {
        _ if !may_break && values.any(|&value| function.ty(value).is_vector()) => Vec::new(),
        Op::Select if function.ty(function.result(inst)).float_kind().is_none() => Vec::new(),
        Op::Float(_) | Op::FloatCompare(_) | Op::Select => (Flags::NNAN | Flags::NINF | Flags::NSZ)
            .subsets()
            .skip(1)
            .map(|flags| op.with(flags))
            .collect(),
        // Few versions of LLVM read `uitofp nneg`.
        Op::FloatConvert(FloatConversion::FromUnsigned) => Vec::new(),
        _ => op.promised_forms().collect(),
    }
}

/// Whether the flags of `operation` leave its result as it is for these operands.
fn holds(Operation { op, flags }: Operation, operands: &[(Type, u128)], result: Type) -> bool {
    let (from, bits) =
        (operands[0].0, [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)].1));
    let mut excluded = FloatClasses::empty();
    excluded.set(FloatClasses::NAN, flags.contains(Flags::NNAN));
    excluded.set(FloatClasses::INFINITY, flags.contains(Flags::NINF));
    excluded.set(FloatClasses::ZERO, flags.contains(Flags::NSZ));
    let is_allowed =
        |&(ty, bits): &(Type, u128)| ty.float_kind().is_none_or(|kind| !kind.is(excluded, bits));
    match op {
        Op::Select => is_allowed(&operands[2 - bits[0] as usize]),
        Op::FloatConvert(op) => float::fits(op, from, result, bits[0]),
        Op::Float(_) | Op::FloatCompare(_) => operands
            .iter()
            .chain([&(result, float::evaluate(op, from, result, bits))])
            .all(is_allowed),
        _ => flags.iter().all(|promise| keeps(op, promise, from, result, [bits[0], bits[2]])),
    }
}

pub(crate) fn add_promises(case: &mut CaseFile, random: &mut fastrand::Rng) {
    let (module, share) = (&case.module, random.u8(20..=100));
    // With a flag on every vector, most lanes would be poison.
    let (may_break, share) = (
        may_break_promises(case),
        if module.has_type(Type::is_vector) { share / 3 } else { share },
    );
    let tolerated = if may_break { case.runs.len() / 2 } else { 0 };
    let mut wishes: SecondaryMap<FuncId, SecondaryMap<Inst, Option<Wish>>> = SecondaryMap::new();
    for (id, function) in module.functions.iter() {
        for inst in function.insts().filter(|&inst| function.flags(inst).is_empty()) {
            let form = random.choice(forms_of(function, inst, may_break));
            let form = form.filter(|_| random.u8(..100) < share);
            wishes[id][inst] = form.map(|operation| Wish { operation, tolerated });
        }
    }

    let interpreter = Interpreter::new(module, 0);
    for (input, _) in &case.runs {
        let Some(callee) = input.callee(module) else { continue };
        let is_watched =
            |id, point| matches!(point, Point::Read(inst, _) if wishes[id][inst].is_some());
        let events = interpreter.trace(callee, &input.bits(), FUEL, &is_watched);
        let mut broken: Vec<(FuncId, Inst)> = Vec::new();
        for reads in events.chunk_by(|_, next| !matches!(next.point, Point::Read(_, 0))) {
            let (id, Point::Read(inst, _)) = (reads[0].function, reads[0].point) else { continue };
            let function = &module.functions[id];
            let operands = reads.iter().map(|read| match read.value {
                Observed::Int(ty, bits) if bits.unknown == 0 => Some((ty, bits.value)),
                _ => None,
            });
            let operands: Option<SmallVec<[(Type, u128); 3]>> = operands.collect();
            let is_kept = operands.zip(wishes[id][inst]).is_some_and(|(operands, wish)| {
                holds(wish.operation, &operands, function.ty(function.result(inst)))
            });
            if !is_kept && !broken.contains(&(id, inst)) {
                broken.push((id, inst));
            }
        }
        for (id, inst) in broken {
            let wish = &mut wishes[id][inst];
            *wish =
                wish.and_then(|it| Some(Wish { tolerated: it.tolerated.checked_sub(1)?, ..it }));
        }
    }

    for (id, wishes) in wishes.iter() {
        for (inst, wish) in wishes.iter().filter_map(|(inst, wish)| Some((inst, (*wish)?))) {
            case.module.functions[id].set_op(inst, wish.operation);
        }
    }
    case.runs.iter_mut().for_each(|(_, expectation)| *expectation = None);
}
