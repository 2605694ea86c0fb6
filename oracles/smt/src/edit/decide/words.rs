//! Computes with integers whose bits are [diagrams](super::diagram).
//!
//! Sums, comparisons and bitwise operations have small diagrams. Most products, quotients and shifts by a
//! variable do not, and for those there is no result.

use phizz_ir::{Binary, Cond, Conversion, Derived, Division, Flags, Foreign, Op, Unary};

use super::diagram::{Bit, Metered};

/// The bits of an integer, the lowest first.
pub(super) type Word = Vec<Bit>;

/// Any product or shift is tried if its operands have no more bits than this that are not constant.
const FEW: usize = 9;
/// A product with a constant is tried if that has no more bits than this between its first and last one.
const SHORT: u32 = 5;

pub(super) fn number(bits: u128, width: usize) -> Word {
    (0..width).map(|index| Bit::of(bits.unbounded_shr(index as u32) & 1 == 1)).collect()
}

pub(super) fn constant(word: &[Bit]) -> Option<u128> {
    word.iter().rev().try_fold(0, |high, bit| Some(high << 1 | u128::from(bit.constant()?)))
}

pub(super) fn inverted(word: &[Bit]) -> Word {
    word.iter().map(|&bit| !bit).collect()
}

pub(super) fn sign(word: &[Bit]) -> Bit {
    word[word.len() - 1]
}

fn resized(word: &[Bit], width: usize, is_signed: bool) -> Word {
    let filler = if is_signed { sign(word) } else { Bit::NO };
    (0..width).map(|index| *word.get(index).unwrap_or(&filler)).collect()
}

/// `count` must be less than the width.
fn shifted(op: Binary, word: &[Bit], count: usize) -> Word {
    let width = word.len();
    let bit = |index: usize| match op {
        Binary::Shl => index.checked_sub(count).map_or(Bit::NO, |source| word[source]),
        Binary::Lshr => *word.get(index + count).unwrap_or(&Bit::NO),
        Binary::Ashr => word[(index + count).min(width - 1)],
        Binary::Rotl => word[(index + width - count) % width],
        _ => word[(index + count) % width],
    };
    (0..width).map(bit).collect()
}

fn are_few(words: [&[Bit]; 2]) -> bool {
    words.concat().iter().filter(|bit| bit.constant().is_none()).count() <= FEW
}

impl Metered<'_> {
    /// The result of `op` on known bits, which has `width` of them. A result that would be poison is arbitrary.
    pub(super) fn arithmetic(&mut self, op: Op, width: usize, operands: &[Word]) -> Option<Word> {
        let (a, b) = (&operands[0][..], &operands[operands.len().min(2) - 1][..]);
        Some(match op {
            Op::Binary(Binary::Add) | Op::PtrAdd => self.sum(a, b, Bit::NO),
            Op::Binary(Binary::Sub) => self.difference(a, b),
            Op::Binary(Binary::Mul) => self.product(a, b)?,
            Op::Binary(Binary::And) => self.bitwise(Self::and, a, b),
            Op::Binary(Binary::Or) => self.bitwise(Self::or, a, b),
            Op::Binary(Binary::Xor) => self.bitwise(Self::xor, a, b),
            Op::Binary(op) => self.shift(op, a, b)?,
            Op::Unary(Unary::Neg) => self.negative(a),
            Op::Unary(Unary::Not) => inverted(a),
            Op::Unary(op) => self.count(op, a),
            Op::Compare(cond) => vec![self.compare(cond, a, b)],
            Op::Divide(op) | Op::DivideUnchecked(op) => self.divide(op, a, b)?,
            Op::Convert(op) => resized(a, width, op == Conversion::Sext),
            Op::Bitcast => a.to_vec(),
            Op::Select => self.select(a[0], b, &operands[2]),
            Op::Derived(op @ (Derived::Fshl | Derived::Fshr)) => {
                let count = (constant(&operands[2])? % width as u128) as usize;
                let start = if op == Derived::Fshl { width - count } else { count };
                [b, a].concat()[start..start + width].to_vec()
            }
            Op::Derived(op) => self.derived(op, a, b)?,
            Op::Foreign(op) => self.foreign(op, a, b)?,
            _ => return None,
        })
    }

    /// Whether the operands break `promise` of `op`, whose result has `width` bits.
    pub(super) fn breaks(
        &mut self,
        (op, promise): (Op, Flags),
        width: usize,
        operands: &[Word],
    ) -> Option<Bit> {
        let (a, b) = (&operands[0][..], &operands[operands.len().min(2) - 1][..]);
        let is_signed = promise == Flags::NSW;
        let undone = match (promise, op) {
            (Flags::BOUNDED, _) => {
                return Some(self.less(&number(width as u128 - 1, b.len()), b));
            }
            (Flags::NNEG, _) => return Some(sign(a)),
            (Flags::NONZERO, _) => return Some(!self.any(a.iter().copied())),
            (Flags::DISJOINT, _) => {
                let shared = self.bitwise(Self::and, a, b);
                return Some(self.any(shared));
            }
            (Flags::EXACT, Op::DivideUnchecked(op)) => {
                let op = if op.is_signed() { Division::Srem } else { Division::Urem };
                let remainder = self.divide(op, a, b)?;
                return Some(self.any(remainder));
            }
            (Flags::EXACT, Op::Binary(op)) => {
                let result = self.shift(op, a, b)?;
                self.shift(Binary::Shl, &result, b)?
            }
            (_, Op::Binary(Binary::Shl)) => {
                let result = self.shift(Binary::Shl, a, b)?;
                self.shift(if is_signed { Binary::Ashr } else { Binary::Lshr }, &result, b)?
            }
            (_, Op::Binary(op)) => return self.overflows(op, is_signed, a, b),
            (_, Op::Convert(_)) => resized(&a[..width], a.len(), is_signed),
            (_, Op::Derived(op @ Derived::Abs)) => return Some(sign(&self.derived(op, a, b)?)),
            _ => return None,
        };
        Some(self.differ(&undone, a))
    }

    /// What `compute` makes of `operands`, if no more than `cases` conditions settle all their bits.
    pub(super) fn by_cases(
        &mut self,
        operands: &[Word],
        cases: usize,
        compute: &impl Fn(&[u128]) -> Option<Word>,
    ) -> Option<Word> {
        let Some(&condition) = operands.iter().flatten().find(|bit| bit.constant().is_none())
        else {
            return compute(
                &operands.iter().map(|word| constant(word)).collect::<Option<Vec<_>>>()?,
            );
        };
        let mut given = |truth: bool| {
            let settled = |&bit: &Bit| bit.given(condition, truth);
            let operands =
                Vec::from_iter(operands.iter().map(|word| word.iter().map(settled).collect()));
            self.by_cases(&operands, cases.checked_sub(1)?, compute)
        };
        let (then, otherwise) = (given(true)?, given(false)?);
        Some(self.select(condition, &then, &otherwise))
    }

    pub(super) fn bitwise(
        &mut self,
        op: fn(&mut Self, Bit, Bit) -> Bit,
        a: &[Bit],
        b: &[Bit],
    ) -> Word {
        a.iter().zip(b).map(|(&a, &b)| op(self, a, b)).collect()
    }

    pub(super) fn select(&mut self, condition: Bit, then: &[Bit], otherwise: &[Bit]) -> Word {
        then.iter().zip(otherwise).map(|(&a, &b)| self.choose(condition, a, b)).collect()
    }

    pub(super) fn differ(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        let differences = self.bitwise(Self::xor, a, b);
        self.any(differences)
    }

    pub(super) fn compare(&mut self, cond: Cond, a: &[Bit], b: &[Bit]) -> Bit {
        let biased = |word: &[Bit]| [&word[..word.len() - 1], &[!sign(word)]].concat();
        match cond {
            Cond::Ne => self.differ(a, b),
            Cond::Ult => self.less(a, b),
            Cond::Slt => self.less(&biased(a), &biased(b)),
            Cond::Ugt | Cond::Sgt => self.compare(cond.swapped(), b, a),
            _ => !self.compare(cond.negated(), a, b),
        }
    }

    fn less(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        a.iter().zip(b).fold(Bit::NO, |lower, (&a, &b)| self.majority(!a, b, lower))
    }

    fn majority(&mut self, a: Bit, b: Bit, c: Bit) -> Bit {
        let differ = self.xor(a, b);
        self.choose(differ, c, a)
    }

    pub(super) fn sum(&mut self, a: &[Bit], b: &[Bit], mut carry: Bit) -> Word {
        let digit = |(&a, &b): (&Bit, &Bit)| {
            let half = self.xor(a, b);
            let digit = self.xor(half, carry);
            carry = self.choose(half, carry, a);
            digit
        };
        a.iter().zip(b).map(digit).collect()
    }

    pub(super) fn difference(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        self.sum(a, &inverted(b), Bit::YES)
    }

    fn negative(&mut self, a: &[Bit]) -> Word {
        self.difference(&number(0, a.len()), a)
    }

    fn product(&mut self, a: &[Bit], b: &[Bit]) -> Option<Word> {
        let is_constant = |word: &[Bit]| word.iter().all(|bit| bit.constant().is_some());
        let (a, b) = if is_constant(a) { (b, a) } else { (a, b) };
        if sign(b) == Bit::YES && b[..b.len() - 1].contains(&Bit::YES) && is_constant(b) {
            let size = self.negative(b);
            if sign(&size) == Bit::NO {
                let product = self.product(a, &size)?;
                return Some(self.negative(&product));
            }
        }
        let rows = Vec::from_iter((0..b.len()).filter(|&index| b[index] != Bit::NO));
        let span = rows.last().zip(rows.first()).map_or(0, |(last, first)| last - first);
        (is_constant(b) && span < SHORT as usize || are_few([a, b])).then_some(())?;
        let zero = number(0, a.len());
        Some(rows.into_iter().fold(zero.clone(), |sum, index| {
            let row = self.select(b[index], &shifted(Binary::Shl, a, index), &zero);
            self.sum(&sum, &row, Bit::NO)
        }))
    }

    /// A shift or a rotation, whose count is taken modulo the width.
    fn shift(&mut self, op: Binary, a: &[Bit], count: &[Bit]) -> Option<Word> {
        let width = a.len();
        if let Some(count) = constant(count) {
            return Some(shifted(op, a, (count % width as u128) as usize));
        }
        let is_plain = a.iter().all(|bit| bit.constant().is_some());
        let count = &count[..width.ilog2() as usize];
        (width.is_power_of_two() && (is_plain || width <= FEW || are_few([a, count])))
            .then_some(())?;
        Some(count.iter().enumerate().fold(a.to_vec(), |word, (index, &bit)| {
            self.select(bit, &shifted(op, &word, 1 << index), &word)
        }))
    }

    /// Only a division by a positive power of two has a result.
    fn divide(&mut self, op: Division, a: &[Bit], b: &[Bit]) -> Option<Word> {
        let divisor = constant(b).filter(|bits| bits.is_power_of_two())?;
        let (count, mask) = (divisor.ilog2() as usize, number(divisor - 1, a.len()));
        match op {
            Division::Udiv => return Some(shifted(Binary::Lshr, a, count)),
            Division::Urem => return Some(self.bitwise(Self::and, a, &mask)),
            _ => (sign(b) == Bit::NO).then_some(())?,
        }
        let bias = self.select(sign(a), &mask, &number(0, a.len()));
        let quotient = shifted(Binary::Ashr, &self.sum(a, &bias, Bit::NO), count);
        Some(match op {
            Division::Sdiv => quotient,
            _ => self.difference(a, &shifted(Binary::Shl, &quotient, count)),
        })
    }

    fn count(&mut self, op: Unary, a: &[Bit]) -> Word {
        let width = a.len();
        let (zero, whole) = (number(0, width), number(width as u128, width));
        let first = |zeros: Word, (count, &bit): (usize, &Bit)| {
            self.select(bit, &number(count as u128, width), &zeros)
        };
        match op {
            Unary::Clz => a.iter().rev().enumerate().rev().fold(whole, first),
            Unary::Ctz => a.iter().enumerate().rev().fold(whole, first),
            _ => a.iter().fold(zero.clone(), |ones, &bit| self.sum(&ones, &zero, bit)),
        }
    }

    fn overflows(&mut self, op: Binary, is_signed: bool, a: &[Bit], b: &[Bit]) -> Option<Bit> {
        let wide = a.len() + if op == Binary::Mul { a.len() } else { 1 };
        let operands = [a, b].map(|word| resized(word, wide, is_signed));
        let exact = self.arithmetic(Op::Binary(op), wide, &operands)?;
        Some(self.differ(&exact, &resized(&exact[..a.len()], wide, is_signed)))
    }

    fn derived(&mut self, op: Derived, a: &[Bit], b: &[Bit]) -> Option<Word> {
        let mut first_if = |cond: Cond| {
            let is_first = self.compare(cond, a, b);
            self.select(is_first, a, b)
        };
        Some(match op {
            Derived::Smin => first_if(Cond::Slt),
            Derived::Smax => first_if(Cond::Sgt),
            Derived::Umin => first_if(Cond::Ult),
            Derived::Umax => first_if(Cond::Ugt),
            Derived::Abs => {
                let negative = self.negative(a);
                self.select(sign(a), &negative, a)
            }
            Derived::Bswap if a.len().is_multiple_of(8) => {
                a.chunks(8).rev().flatten().copied().collect()
            }
            Derived::Bitrev => a.iter().rev().copied().collect(),
            Derived::SaddSat => self.saturated(Binary::Add, true, a, b)?,
            Derived::SsubSat => self.saturated(Binary::Sub, true, a, b)?,
            Derived::UaddSat => self.saturated(Binary::Add, false, a, b)?,
            Derived::UsubSat => self.saturated(Binary::Sub, false, a, b)?,
            _ => {
                let (op, promise) = op.overflow()?;
                vec![self.overflows(op, promise == Flags::NSW, a, b)?]
            }
        })
    }

    fn saturated(&mut self, op: Binary, is_signed: bool, a: &[Bit], b: &[Bit]) -> Option<Word> {
        let limit = match is_signed {
            true => [vec![!sign(a); a.len() - 1], vec![sign(a)]].concat(),
            false => vec![Bit::of(op == Binary::Add); a.len()],
        };
        let overflows = self.overflows(op, is_signed, a, b)?;
        let wrapped = self.arithmetic(Op::Binary(op), a.len(), &[a.to_vec(), b.to_vec()])?;
        Some(self.select(overflows, &limit, &wrapped))
    }

    fn foreign(&mut self, op: Foreign, a: &[Bit], b: &[Bit]) -> Option<Word> {
        Some(match op {
            Foreign::Scmp => vec![self.differ(a, b), self.compare(Cond::Slt, a, b)],
            Foreign::Ucmp => vec![self.differ(a, b), self.less(a, b)],
            Foreign::IsAligned => {
                let low = self.bitwise(Self::and, a, &number(constant(b)?.wrapping_sub(1), 64));
                vec![!self.any(low)]
            }
            Foreign::WrapsUnsigned => vec![self.overflows(Binary::Add, false, a, b)?],
            Foreign::WrapsSigned => {
                let carries = self.overflows(Binary::Add, false, a, b)?;
                vec![self.xor(carries, sign(b))]
            }
            _ => return None,
        })
    }
}
