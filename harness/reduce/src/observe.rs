//! Records the values that a case computes on its first input. An edit that keeps these values is
//! likely to keep the failure.

use phizz_case::CaseFile;
use phizz_interpreter::{Interpreter, Observed, Point};
use phizz_ir::{FuncId, Inst, Value};
use rustc_hash::FxHashMap;

/// How many values are kept for each point in the program.
const KEPT: usize = 8;

#[derive(Default)]
pub(crate) struct Observations(FxHashMap<(FuncId, Point), Vec<Option<u128>>>);

impl Observations {
    pub(crate) fn of(file: &CaseFile, fuel: u64) -> Observations {
        let mut seen = Observations::default();
        let Some((input, callee)) =
            file.runs.first().and_then(|(input, _)| Some((input, input.callee(&file.module)?)))
        else {
            return seen;
        };
        let wanted = |_, point| !matches!(point, Point::Read(_, 1..));
        for event in Interpreter::new(&file.module, 0).trace(callee, &input.bits(), fuel, &wanted) {
            let number =
                if let Observed::Int(_, bits) = event.value { Some(bits.value) } else { None };
            let numbers = seen.0.entry((event.function, event.point)).or_default();
            if numbers.len() == KEPT {
                numbers.pop();
            }
            numbers.push(number);
        }
        seen
    }

    /// The first few numbers assigned to `value`, and the last. A pointer is recorded as `None`.
    pub(crate) fn assigned(&self, function: FuncId, value: Value) -> &[Option<u128>] {
        self.0.get(&(function, Point::Assigned(value))).map_or(&[], Vec::as_slice)
    }

    /// The first few numbers that `inst` read as its first operand, and the last.
    pub(crate) fn read(&self, function: FuncId, inst: Inst) -> &[Option<u128>] {
        self.0.get(&(function, Point::Read(inst, 0))).map_or(&[], Vec::as_slice)
    }
}
