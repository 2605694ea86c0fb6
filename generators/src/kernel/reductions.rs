//! Generates the ways in which many values are folded into one.

use phizz_ir::{Binary, Cond, Derived, Flags, FloatCond, FloatOp, Op, Operation, Type, Value};

use super::Writer;
use crate::Feature;

#[derive(Clone, Copy)]
pub(super) enum Fold {
    Plain(Operation),
    /// Keeps the total if it compares so with the term, and otherwise takes the term.
    Extreme(Op),
}

impl Writer<'_, '_, '_> {
    pub(super) fn fold(&mut self, ty: Type) -> Fold {
        let plain = |op: Op| Fold::Plain(op.into());
        if ty.is_float() {
            let (functions, free) = (
                self.features.weigh(Feature::FloatFunctions, 3),
                self.features.weigh(Feature::FastMath, 2),
            );
            let cond =
                self.dice.pick(&[FloatCond::Olt, FloatCond::Ogt, FloatCond::Ule, FloatCond::Uge]);
            let [extreme, number] =
                [[FloatOp::Minimum, FloatOp::Maximum], [FloatOp::MinNum, FloatOp::MaxNum]]
                    .map(|pair| self.dice.pick(&pair));
            return self.dice.weighted(&[
                (2, plain(Op::Float(FloatOp::Add))),
                (1, Fold::Extreme(Op::FloatCompare(cond))),
                (2 * functions, plain(Op::Float(extreme))),
                (functions.min(free), plain(Op::Float(number))),
            ]);
        }
        let binary = self.dice.pick(&[
            Binary::Add,
            Binary::Add,
            Binary::Add,
            Binary::Sub,
            Binary::Xor,
            Binary::Mul,
            Binary::And,
            Binary::Or,
        ]);
        let extreme = self.dice.pick(&[Derived::Smin, Derived::Smax, Derived::Umin, Derived::Umax]);
        let cond = self.dice.pick(&[Cond::Slt, Cond::Sgt, Cond::Ule, Cond::Uge]);
        self.dice.weighted(&[
            (8, plain(Op::Binary(binary))),
            (self.features.weigh(Feature::DerivedOperations, 2), plain(Op::Derived(extreme))),
            (2, Fold::Extreme(Op::Compare(cond))),
        ])
    }

    /// A sum that may be added up in any order. Its terms should be [tame](Writer::tame_base), so that the
    /// order does not matter.
    pub(super) fn loose_sum(&mut self, ty: Type) -> Option<Fold> {
        let flags =
            self.dice.pick(&[Flags::REASSOC, Flags::REASSOC | Flags::NSZ, Flags::FAST_MATH]);
        let is_wanted =
            ty.is_float() && self.features.has(Feature::FastMath) && self.dice.chance(70);
        is_wanted.then_some(Fold::Plain(Op::Float(FloatOp::Add).with(flags)))
    }

    pub(super) fn apply(&mut self, fold: Fold, total: Value, term: Value) -> Value {
        match fold {
            Fold::Plain(operation) => {
                self.code.value(operation, self.code.ty(total), &[total, term])
            }
            Fold::Extreme(comparison) => {
                let is_kept = self.code.value(comparison, Type::I1, &[total, term]);
                self.code.select(is_kept, total, term)
            }
        }
    }
}
