//! The habits of one expression. Each is drawn near an extreme, since a pattern of five operations is
//! likely only where little else can be drawn.

use phizz_ir::{Binary, Unary};

use crate::dice::Dice;
use crate::{Feature, Features};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Binary(Binary),
    Unary(Unary),
    Select,
    Divide,
    Derived,
    Promise,
}

/// But for the weights, each is a chance in a hundred.
pub(super) struct Style {
    pub(super) kinds: Vec<(usize, Kind)>,
    /// The weights of a value that is there, a constant, and a further expression, as a second operand.
    pub(super) operands: [usize; 3],
    /// Of a value being of another type, converted.
    pub(super) conversions: usize,
    /// Of a leaf being the subject.
    pub(super) subject: usize,
    /// Of a condition being a leaf against a constant.
    pub(super) plain_conditions: usize,
    /// Of a second operand being the first, or very like it.
    pub(super) twins: usize,
}

impl Style {
    pub(super) fn draw(dice: &mut Dice<'_, '_>, features: Features) -> Style {
        use Binary::*;
        let (shifts, counts) =
            (features.weigh(Feature::Shifts, 4), features.weigh(Feature::BitCounts, 1));
        let binary = [
            (10, Add),
            (6, Sub),
            (4, Mul),
            (6, And),
            (6, Or),
            (6, Xor),
            (shifts, Shl),
            (shifts, Lshr),
            (shifts, Ashr),
            (shifts / 4, Rotl),
        ];
        let unary = [
            (2, Unary::Neg),
            (3, Unary::Not),
            (counts, Unary::Clz),
            (counts, Unary::Ctz),
            (counts, Unary::Popcnt),
        ];
        let others = [
            (14, Kind::Select),
            (features.weigh(Feature::Division, 7), Kind::Divide),
            (features.weigh(Feature::DerivedOperations, 10), Kind::Derived),
            (features.weigh(Feature::Promises, 3), Kind::Promise),
        ];
        let all: Vec<(usize, Kind)> =
            (binary.into_iter().map(|(weight, op)| (weight, Kind::Binary(op))))
                .chain(unary.map(|(weight, op)| (weight, Kind::Unary(op))))
                .chain(others)
                .collect();
        let kinds = match dice.pick(&[1, 2, 2, 3, 3, 5, 0]) {
            0 => all,
            few => (0..few).map(|_| (1, dice.weighted(&all))).collect(),
        };
        Style {
            kinds,
            operands: dice.pick(&[[3, 3, 4], [2, 7, 1], [6, 3, 1], [4, 4, 0]]),
            conversions: dice.pick(&[0, 0, 0, 20, 45]),
            subject: dice.pick(&[30, 60, 90]),
            plain_conditions: dice.pick(&[15, 50, 90]),
            twins: dice.pick(&[5, 5, 25, 60]),
        }
    }
}
