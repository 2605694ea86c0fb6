//! Draws the probabilities that shape one expression.
//!
//! Each is drawn near an extreme, because a particular pattern of five operations is likely only if
//! little else can be drawn.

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

/// The weights and the probabilities for one expression. Each probability is a percentage.
pub(super) struct Style {
    pub(super) kinds: Vec<(usize, Kind)>,
    /// The weights with which a second operand is an existing value, a constant or a new expression.
    pub(super) operands: [usize; 3],
    /// The probability that a value is computed in another type and then converted.
    pub(super) conversions: usize,
    /// The probability that a leaf operand is the snippet's main variable.
    pub(super) subject: usize,
    /// The probability that a condition just compares a leaf with a constant.
    pub(super) plain_conditions: usize,
    /// The probability that a second operand is the same as the first, or nearly so.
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
