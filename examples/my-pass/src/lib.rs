//! A pass of one's own, checked by phizz: division by a power of two becomes a shift.
//!
//! [`FirstTry`] has a mistake. The first test reads phizz's finding, which is a negative number divided
//! by two: a shift rounds down, and `sdiv` rounds toward zero. [`ShiftDivisions`] is the fix.

use phizz::Pass;
use phizz::ir::{Binary, Division, Function, Inst, Op, Value};

pub struct FirstTry;

impl Pass for FirstTry {
    fn run(&self, function: &mut Function<'_>) {
        for (division, count) in divisions(function) {
            let dividend = function.operands(division)[0];
            let quotient = emit(function, division, Binary::Ashr, dividend, count);
            function.replace(division, quotient);
        }
    }
}

pub struct ShiftDivisions;

impl Pass for ShiftDivisions {
    fn run(&self, function: &mut Function<'_>) {
        for (division, count) in divisions(function) {
            // Adding the divisor less one to a negative dividend makes the shift round up.
            let dividend = function.operands(division)[0];
            let width = function.ty(dividend).width();
            let sign = emit(function, division, Binary::Ashr, dividend, width - 1);
            let bias = emit(function, division, Binary::Lshr, sign, width - count);
            let biased = emit_with(function, division, Binary::Add, dividend, bias);
            let quotient = emit(function, division, Binary::Ashr, biased, count);
            function.replace(division, quotient);
        }
    }
}

/// Each signed division by a positive power of two above one, and the power.
fn divisions(function: &Function<'_>) -> Vec<(Inst, u32)> {
    let matching = |inst: Inst| {
        let (Op::Divide(Division::Sdiv), &[_, divisor, _memory]) =
            (function.op(inst), function.operands(inst))
        else {
            return None;
        };
        let count = function.as_int(divisor).filter(|bits| bits.is_power_of_two())?.ilog2();
        (0 < count && count < function.ty(divisor).width() - 1).then_some((inst, count))
    };
    function.insts().into_iter().filter_map(matching).collect()
}

fn emit(function: &mut Function<'_>, beside: Inst, op: Binary, value: Value, count: u32) -> Value {
    let count = function.int(function.ty(value), count.into());
    emit_with(function, beside, op, value, count)
}

fn emit_with(function: &mut Function<'_>, beside: Inst, op: Binary, a: Value, b: Value) -> Value {
    let block = function.block_of(beside).expect("it has not been removed");
    let inst = function.add(block, Op::Binary(op), &[a, b], &[function.ty(a)]);
    function.results(inst)[0]
}

#[cfg(test)]
mod tests {
    use phizz::{Check, Verdict};

    use super::*;

    #[test]
    fn the_first_try_rounds_the_wrong_way() {
        let out = tempfile::tempdir().unwrap();
        let report = Check::new(FirstTry).out(out.path()).run().unwrap();
        println!("{report}");

        assert_eq!(report.verdict(), Verdict::Findings);
        let [finding] = report.findings() else { panic!("there is one mistake") };
        assert!(finding.program().contains("sdiv"));
        assert!(finding.message().contains("returns 0, but after the pass it returns -1"));

        // The finding's own program is the first thing to try the fix on.
        let again =
            Check::new(ShiftDivisions).from(finding.path()).unwrap().cases(200).run().unwrap();
        assert_eq!(again.verdict(), Verdict::Clean, "{again}");
    }

    #[test]
    fn the_fix_is_right() {
        phizz::assert_pass(ShiftDivisions);
    }
}
