//! Records the values that a case computes on its first input. An edit that keeps these values is
//! likely to keep the failure.

use std::borrow::Cow;

use phizz_case::CaseFile;
use phizz_interpreter::{Interpreter, Observed, Point};
use phizz_ir::{FuncId, Function, Inst, Op, Type, Value, VectorOp};
use rustc_hash::FxHashMap;

/// How many values are kept for each point in the program.
const KEPT: usize = 8;

#[derive(Default)]
pub(crate) struct Observations {
    numbers: FxHashMap<(FuncId, Point), Vec<Option<u128>>>,
    /// For each vector, the values that its lanes were copied to in order to be seen.
    probes: FxHashMap<(FuncId, Value), Vec<Value>>,
}

impl Observations {
    pub(crate) fn of(file: &CaseFile, mut fuel: u64) -> Observations {
        let (mut seen, mut module) = (Observations::default(), Cow::Borrowed(&file.module));
        let Some((input, callee)) =
            file.runs.first().and_then(|(input, _)| Some((input, input.callee(&file.module)?)))
        else {
            return seen;
        };
        if module.has_type(Type::is_vector) {
            module
                .to_mut()
                .functions
                .iter_mut()
                .for_each(|(id, function)| seen.probe(id, function));
            fuel = fuel.saturating_mul(3);
        }
        let wanted = |_, point| !matches!(point, Point::Read(_, 1..));
        for event in Interpreter::new(&module, 0).trace(callee, &input.bits(), fuel, &wanted) {
            let number =
                if let Observed::Int(_, bits) = event.value { Some(bits.value) } else { None };
            let numbers = seen.numbers.entry((event.function, event.point)).or_default();
            if numbers.len() == KEPT {
                numbers.pop();
            }
            numbers.push(number);
        }
        seen
    }

    /// A trace has only scalars, so this follows each assignment of a vector with an `extract` of every lane.
    fn probe(&mut self, id: FuncId, function: &mut Function) {
        for block in function.cfg().blocks().to_vec() {
            let (body, mut order) = (function.body(block).to_vec(), Vec::new());
            let phis = function.phis(block).iter().map(|&phi| function.result(phi));
            let params = function.params().iter().filter(|_| block == function.cfg().entry());
            let mut assigned = Vec::from_iter(params.copied().chain(phis));
            for next in body.into_iter().map(Some).chain([None]) {
                assigned.retain(|&value| function.ty(value).is_vector());
                for vector in assigned {
                    let lanes = function.ty(vector).lanes();
                    let add = || lanes.map(|lane| function.add_value(lane)).collect();
                    for (index, &probe) in
                        (0..).zip(&*self.probes.entry((id, vector)).or_insert_with(add))
                    {
                        let operands = [vector, function.int(Type::I32, index)];
                        order.push(function.append(
                            block,
                            Op::Vector(VectorOp::Extract),
                            &operands,
                            &[probe],
                        ));
                    }
                }
                order.extend(next);
                assigned = next.map_or(Vec::new(), |inst| function.results(inst).to_vec());
            }
            function.permute_body(block, |body| body.copy_from_slice(&order));
        }
    }

    /// What was [assigned](Observations::assigned) to each lane of `value`. A scalar is its own only lane.
    pub(crate) fn lanes(&self, function: FuncId, value: Value) -> Vec<&[Option<u128>]> {
        let lanes =
            self.probes.get(&(function, value)).map_or(std::slice::from_ref(&value), |it| it);
        lanes.iter().map(|&lane| self.assigned(function, lane)).collect()
    }

    /// The first few numbers assigned to `value`, and the last. A pointer is recorded as `None`.
    pub(crate) fn assigned(&self, function: FuncId, value: Value) -> &[Option<u128>] {
        self.numbers.get(&(function, Point::Assigned(value))).map_or(&[], Vec::as_slice)
    }

    /// The first few numbers that `inst` read as its first operand, and the last.
    pub(crate) fn read(&self, function: FuncId, inst: Inst) -> &[Option<u128>] {
        self.numbers.get(&(function, Point::Read(inst, 0))).map_or(&[], Vec::as_slice)
    }
}
