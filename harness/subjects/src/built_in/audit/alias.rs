//! Audits the alias analysis against real runs.
//!
//! A copy of the program is made to compute a probe for each "no" or "must" answer about two nearby
//! accesses. The probe for "no" is the distance between the addresses, which must not make the bytes
//! overlap. The probe for "must" is whether the addresses differ.

use std::ops::Range;

use phizz_case::{Sample, Watch, stage};
use phizz_interpreter::{Event, Interpreter, Observed, Point};
use phizz_ir::{Binary, Cond, Conversion, FuncId, Function, Module, Op, Type, Value};
use phizz_passes::analysis::{Access, Alias, Aliasing, Dominators};
use rustc_hash::FxHashMap;

use super::{Audited, Contradiction, INPUTS};

/// Each access is paired with this many of those before it, which keeps the cost linear.
const NEIGHBOURS: usize = 6;

/// Maps each probe to the answer that it tests, and to the numbers that would refute that answer.
type Probes = FxHashMap<(FuncId, Value), (Alias, Range<i64>)>;

pub(super) fn audit(module: &Module, samples: &[Sample], watch: &Watch<'_>) -> Audited {
    watch.timed(stage::ANALYSES);
    let (mut module, mut probes) = (module.clone(), Probes::default());
    module.functions.iter_mut().for_each(|(id, function)| add_probes(id, function, &mut probes));
    let probe = |id: FuncId, point| match point {
        Point::Assigned(value) => probes.get(&(id, value)),
        Point::Read(..) => None,
    };
    watch.untimed(stage::INTERPRETER);
    let (interpreter, is_probe) =
        (Interpreter::new(&module, 0), |id, point| probe(id, point).is_some());
    for sample in samples.iter().take(INPUTS).filter(|_| !probes.is_empty()) {
        let Some(callee) = sample.input.callee(&module) else { continue };
        for Event { function, point, value } in
            interpreter.trace(callee, &sample.input.bits(), sample.generous_fuel(), &is_probe)
        {
            // The distance between two different objects is unknown, and refutes nothing.
            if let (Some((answer, refuting)), Observed::Int(_, seen)) =
                (probe(function, point), value)
                && seen.unknown == 0
                && refuting.contains(&(seen.value as i64))
            {
                let name = &module.functions[function].name;
                let message =
                    format!("a run refutes the answer `{answer:?}` for two accesses in @{name}");
                return Err(Contradiction { analysis: "alias", message });
            }
        }
    }
    Ok(())
}

fn add_probes(id: FuncId, function: &mut Function, probes: &mut Probes) {
    let dominators = Dominators::of(function.cfg());
    let aliasing = Aliasing::of(function, &dominators);
    let insts = dominators.preorder().iter().flat_map(|&block| function.body(block));
    let accesses = Vec::from_iter(
        insts.filter_map(|&inst| function.block_of(inst).zip(Access::of(function, inst))),
    );
    for (index, &(block, b)) in accesses.iter().enumerate() {
        let nearby = accesses[..index].iter().rev().take(NEIGHBOURS);
        for &(_, a) in nearby.filter(|&&(earlier, _)| dominators.dominates(earlier, block)) {
            let answer = aliasing.alias(function, a, b);
            let mut emit = |op: Op, ty: Type, operands: &[Value]| {
                let result = function.add_value(ty);
                function.append(block, op, operands, &[result]);
                result
            };
            let addresses = [a.address, b.address];
            let (probe, refuting) = match answer {
                Alias::May => continue,
                Alias::Must => (emit(Op::Compare(Cond::Ne), Type::I1, &addresses), 1..2),
                Alias::No => {
                    let bits = addresses.map(|address| {
                        emit(Op::Convert(Conversion::PtrToInt), Type::I64, &[address])
                    });
                    let overlapping = 1 - i64::from(a.bytes)..b.bytes.into();
                    (emit(Op::Binary(Binary::Sub), Type::I64, &bits), overlapping)
                }
            };
            probes.insert((id, probe), (answer, refuting));
        }
    }
}
