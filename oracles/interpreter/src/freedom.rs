//! Lists the results that an operation on floats may have.
//!
//! A NaN's sign and payload, `nsz`, `fmuladd`, `minnum` and the denormal modes each allow a few. The
//! formats' own documents have wavered on some of them, so there are two lists. An original gets every
//! result that any reading of the rules allows. An edit gets only those that every reading does, and of its
//! NaNs only those that common hardware makes. Then a difference is a real one under all of them.

use phizz_ir::{
    Denormals, Flags, FloatClasses, FloatConversion, FloatKind, FloatOp, Flush, Op, Operation, Type,
};
use smallvec::{SmallVec, smallvec};

use crate::unknown::Val;
use crate::{Uncertainty, float};

type Numbers = SmallVec<[u128; 6]>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Poison,
    /// These bits, with any value in those of `free`.
    Bits {
        bits: u128,
        free: u128,
    },
}

/// One operation, and the rules that it runs under.
pub(crate) struct Rules {
    pub(crate) operation: Operation,
    /// The type of the first operand.
    pub(crate) from: Type,
    pub(crate) to: Type,
    /// For the operands, and for the result.
    pub(crate) denormals: [Denormals; 2],
    /// Whether a signalling NaN may come out as it went in, as when `x * 1.0` is folded.
    pub(crate) may_stay_signalling: bool,
    /// Whether that has happened in this run. A value whose whole fraction is chosen is then such a NaN, which
    /// its bits alone would not tell from an infinity.
    pub(crate) has_passed_signal: bool,
    /// Whether to list whatever any reading allows, as for an original.
    pub(crate) is_generous: bool,
}

impl Rules {
    /// Calls `visit` with each way in which the operation may take its operands. Returns `None` if too little
    /// is known of one.
    pub(crate) fn each_reading(
        &self,
        operands: &[Val],
        mut visit: impl FnMut([u128; 3]),
    ) -> Option<()> {
        let mut readings: [Numbers; 3] = [smallvec![0], smallvec![0], smallvec![0]];
        for (index, operand) in operands.iter().enumerate() {
            let is_float = index == 0 || self.operation.op != Op::FloatClass;
            readings[index] = match self.from.float_kind().filter(|_| is_float) {
                Some(kind) => stand_ins(kind, operand, self.has_passed_signal)?
                    .into_iter()
                    .flat_map(|bits| self.taken(kind, bits))
                    .collect(),
                None => operand.is_known().then(|| smallvec![operand.bits])?,
            };
        }
        let [all_a, all_b, all_c] = &readings;
        for &a in all_a {
            all_b.iter().for_each(|&b| all_c.iter().for_each(|&c| visit([a, b, c])));
        }
        Some(())
    }

    /// Whether the operation is arithmetic, and so may flush subnormals and change a NaN.
    pub(crate) fn computes(&self) -> bool {
        match self.operation.op {
            Op::Float(op) => !op.is_bitwise(),
            op => matches!(op, Op::FloatCompare(_) | Op::FloatConvert(_)),
        }
    }

    /// What the operand `bits` may be taken as.
    fn taken(&self, kind: FloatKind, bits: u128) -> Numbers {
        let flush = if self.computes() { self.denormals[0].input } else { Flush::Never };
        let mut numbers = flushed(kind, bits, flush);
        if !self.is_generous && flush != Flush::Never {
            // Hardware must flush an operand if its mode says so, but a fold need not.
            numbers =
                smallvec![numbers[if flush == Flush::Dynamic { 0 } else { numbers.len() - 1 }]];
        }
        let is_choice = matches!(self.operation.op, Op::Float(op) if is_min_or_max(op));
        if self.operation.flags.contains(Flags::NSZ) && (self.is_generous || !is_choice) {
            add_other_zeros(kind, &mut numbers);
        }
        numbers
    }

    /// Adds each result that the operation may give for one reading of its operands, of which it has `arity`.
    pub(crate) fn outcomes(
        &self,
        operands: [u128; 3],
        arity: usize,
        all: &mut SmallVec<[Outcome; 4]>,
    ) {
        let (Operation { op, flags }, given) = (self.operation, &operands[..arity]);
        let mut forbidden = FloatClasses::empty();
        forbidden.set(FloatClasses::NAN, flags.contains(Flags::NNAN));
        forbidden.set(FloatClasses::INFINITY, flags.contains(Flags::NINF));
        let has = |classes: FloatClasses| {
            self.from
                .float_kind()
                .is_some_and(|kind| given.iter().any(|&bits| kind.is(classes, bits)))
        };
        let is_broken = match op {
            Op::FloatConvert(op) if flags.contains(Flags::BOUNDED) => {
                !float::fits(op, self.from, self.to, given[0])
            }
            _ if flags.contains(Flags::NNEG) => given[0] > self.from.mask() / 2,
            _ => has(forbidden),
        };
        let may_signal = self.may_stay_signalling && has(FloatClasses::SIGNALLING_NAN);
        for bits in self.results(operands, has(FloatClasses::SIGNALLING_NAN)) {
            let nan_kind = self
                .to
                .float_kind()
                .filter(|kind| kind.is(FloatClasses::NAN, bits) && self.computes());
            let mut add = |outcome: Outcome| {
                if !all.contains(&outcome) {
                    all.push(outcome);
                }
            };
            match nan_kind {
                _ if is_broken
                    || self.to.float_kind().is_some_and(|kind| kind.is(forbidden, bits)) =>
                {
                    add(Outcome::Poison)
                }
                Some(kind) if self.is_generous => {
                    let is_quiet = !may_signal || op == Op::Float(FloatOp::Canonicalize);
                    let fixed = if is_quiet { kind.nan() } else { kind.infinity() };
                    add(Outcome::Bits { bits: kind.nan(), free: self.to.mask() & !fixed });
                }
                Some(kind) => self
                    .hardware_nans(kind, given)
                    .into_iter()
                    .for_each(|bits| add(Outcome::Bits { bits, free: 0 })),
                None => add(Outcome::Bits { bits, free: 0 }),
            }
        }
    }

    /// The NaNs that x86-64 or AArch64 may give: an operand, made quiet, or else a new one of either sign.
    fn hardware_nans(&self, kind: FloatKind, operands: &[u128]) -> Numbers {
        let from = self.from.float_kind().unwrap_or(kind);
        let passed = |&bits: &u128| {
            let payload = (bits & from.fraction_mask()) << (128 - from.precision())
                >> (128 - kind.precision());
            kind.nan() | payload | if bits & from.sign_bit() == 0 { 0 } else { kind.sign_bit() }
        };
        let nans: Numbers =
            operands.iter().filter(|&&bits| from.is(FloatClasses::NAN, bits)).map(passed).collect();
        if nans.is_empty() { smallvec![kind.nan(), kind.nan() | kind.sign_bit()] } else { nans }
    }

    fn results(&self, operands @ [a, b, c]: [u128; 3], has_signalling: bool) -> Numbers {
        let op = self.operation.op;
        let evaluate =
            |op: Op, operands: [u128; 3]| float::evaluate(op, self.from, self.to, operands);
        let mut results: Numbers =
            smallvec![if op == Op::Select { a } else { evaluate(op, operands) }];
        let Some(kind) = self.to.float_kind() else { return results };
        match op {
            Op::Float(FloatOp::MulAdd) => {
                let product = evaluate(Op::Float(FloatOp::Mul), operands);
                let flush = self.denormals[1];
                let products = [flush.input, flush.output]
                    .into_iter()
                    .flat_map(|flush| flushed(kind, product, flush));
                results.extend(
                    products.map(|product| evaluate(Op::Float(FloatOp::Add), [product, c, 0])),
                );
            }
            Op::Float(FloatOp::MinNum | FloatOp::MaxNum) if self.is_generous => {
                results.extend(has_signalling.then(|| kind.nan()));
                results.extend([a, b].into_iter().filter(|_| kind.is(FloatClasses::ZERO, a | b)));
            }
            _ => {}
        }
        if self.computes() {
            let flush = self.denormals[1].output;
            let flush =
                if flush == Flush::Dynamic && !self.is_generous { Flush::Never } else { flush };
            results = results.into_iter().flat_map(|bits| flushed(kind, bits, flush)).collect();
        }
        if self.is_generous && self.operation.flags.contains(Flags::NSZ) {
            add_other_zeros(kind, &mut results);
        }
        results
    }

    /// Whether a flag lets a compiler rewrite the operation into something that gives another number.
    pub(crate) fn may_be_rewritten(&self, operands: [u128; 3]) -> bool {
        use FloatOp::*;
        let Operation { op, flags } = self.operation;
        let loosening = match op {
            Op::Float(Div | Rem) => Flags::REASSOC | Flags::ARCP | Flags::AFN,
            Op::Float(Sqrt) => Flags::REASSOC | Flags::AFN,
            Op::Float(Add | Sub | Mul | Fma | MulAdd) => Flags::REASSOC,
            Op::FloatConvert(FloatConversion::Narrow) => Flags::NONE,
            _ => return false,
        };
        // Fusing only leaves out a rounding, so it cannot change a number that needs none.
        flags.intersects(loosening)
            || flags.intersects(Flags::CONTRACT | Flags::REASSOC)
                && !float::is_exact(op, self.from, self.to, operands)
    }
}

fn is_min_or_max(op: FloatOp) -> bool {
    use FloatOp::*;
    matches!(op, Minimum | Maximum | MinNum | MaxNum | MinimumNum | MaximumNum)
}

/// A few numbers that between them do whatever `value` may do. There are such if only its sign is open, or if it
/// is a NaN or an infinity whatever its open bits are.
pub(crate) fn stand_ins(kind: FloatKind, value: &Val, has_passed_signal: bool) -> Option<Numbers> {
    let (bits, open) = (value.bits, value.unknown & !kind.sign_bit());
    let is_special = bits & kind.infinity() == kind.infinity();
    if !matches!(value.uncertainty, Uncertainty::None | Uncertainty::Chosen)
        || !kind.is_proper(bits)
    {
        return None;
    }
    let mut numbers: Numbers = match open {
        0 => smallvec![bits],
        _ if is_special && has_passed_signal && open == kind.fraction_mask() => {
            smallvec![bits | open, bits | open & !kind.quiet_bit()]
        }
        _ if is_special => smallvec![bits, bits | open, bits | open & !kind.quiet_bit()],
        _ => return None,
    };
    if value.unknown != open {
        numbers.extend(numbers.clone().into_iter().map(|bits| bits | kind.sign_bit()));
    }
    Some(numbers)
}

/// `bits`, and then each zero that it may be flushed to.
fn flushed(kind: FloatKind, bits: u128, flush: Flush) -> Numbers {
    match flush {
        _ if !kind.is(FloatClasses::SUBNORMAL, bits) => smallvec![bits],
        Flush::Never => smallvec![bits],
        Flush::KeepingSign => smallvec![bits, bits & kind.sign_bit()],
        Flush::ToPositive => smallvec![bits, 0],
        Flush::Dynamic => smallvec![bits, bits & kind.sign_bit(), 0],
    }
}

fn add_other_zeros(kind: FloatKind, numbers: &mut Numbers) {
    let zero = numbers.iter().find(|&&bits| kind.is(FloatClasses::ZERO, bits));
    numbers.extend(zero.map(|zero| zero ^ kind.sign_bit()));
}
