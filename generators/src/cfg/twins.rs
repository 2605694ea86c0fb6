//! Generates *twins*: branches whose two arms differ only in one operand.
//!
//! Real code often has them, and passes try to merge such arms.

use phizz_ir::{Binary, Block, Format, Op, Value};

use super::function::Writer;
use crate::Feature;

impl Writer<'_, '_, '_> {
    /// Ends the block with such a branch. Returns each arm, still without a terminator, and the result
    /// that it computed from `value`.
    fn twins(&mut self, condition: Value, value: Value) -> [(Block, Value); 2] {
        let ty = self.code.ty(value);
        let op = self.dice.weighted(&self.plan.binary_ops);
        let (operands, prints) = (
            [(); 2].map(|()| self.operand(ty, 0)),
            self.has(Feature::Output) && self.dice.chance(30),
        );
        let arms = [(); 2].map(|()| self.code.function.add_block());
        self.code.branch(condition, arms[0], arms[1]);
        [0, 1].map(|arm| {
            self.code.block = arms[arm];
            let result = self.code.binary(op, value, operands[arm]);
            if prints {
                self.code.effect(Op::Output(Format::Line), &[result]);
            }
            (arms[arm], result)
        })
    }

    pub(super) fn twins_that_meet(&mut self) {
        let ty = self.wide_type();
        let (value, condition) = (self.variable(ty), self.condition(0));
        let arms = self.twins(condition, value);
        let merged = self.meet(arms);
        self.mix(merged);
    }

    /// Chooses between two values with a branch whose arms are empty.
    pub(super) fn either(&mut self, values: [Value; 2]) -> Value {
        let (condition, arms) =
            (self.condition(0), [(); 2].map(|()| self.code.function.add_block()));
        self.code.branch(condition, arms[0], arms[1]);
        self.meet([0, 1].map(|arm| (arms[arm], values[arm])))
    }

    /// Joins both arms in a new block, and returns the Φ of their values.
    pub(super) fn meet(&mut self, arms: [(Block, Value); 2]) -> Value {
        let (join, merged) =
            (self.code.function.add_block(), self.code.function.add_value(self.code.ty(arms[0].1)));
        self.code.function.add_phi(join, merged);
        for (arm, result) in arms {
            self.code.function.terminate_with_inputs(arm, Op::Jump, &[], &[(join, vec![result])]);
        }
        self.code.block = join;
        merged
    }

    /// Emits twins of which the first returns. The results for the second to return are left in `results`.
    pub(super) fn twins_that_return(&mut self, condition: Value, results: &mut [Value]) {
        let Some(&first) = results.first() else { return };
        let arms = self.twins(condition, first);
        // The arm's operation may lose bits of the first result, so that is mixed in again.
        for (index, (arm, made)) in arms.into_iter().enumerate() {
            self.code.block = arm;
            let tripled = self.code.binary_with(Binary::Mul, first, 3);
            results[0] = self.code.binary(Binary::Add, tripled, made);
            if index == 0 {
                self.code.terminate(Op::Return, results, &[]);
            }
        }
    }
}
