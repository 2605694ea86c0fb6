//! Lowers operations on integers of over 128 bits.
//!
//! Such an integer is held as a list of 64-bit words, lowest first. If one word is poison then all are.
//! Each word of a value that comes from `undef` is chosen separately, which allows more numbers than LLVM
//! does, so nothing is proved of a function that has such integers.

use phizz_ir::{Binary, Builder, Cond, Omission, Type, Value};
use phizz_llvm::{self as llvm, Attribute, BinaryOp, CastOp};
use smallvec::smallvec;

use super::arithmetic::condition;
use super::body::{Body, Values};
use super::types::{Ty, WIDE};
use crate::Parsed;

/// Holds the product of two words and two carries.
const DOUBLE_WORD: Type = Type::Int(128);
/// The code for a product grows with the square of this.
const MAX_MULTIPLIED_WORDS: usize = 16;

fn is_wide(ty: &llvm::Type) -> bool {
    matches!(ty, llvm::Type::Int(129..))
}

impl<'a> Body<'a, '_> {
    /// Makes every word poison if any is.
    pub(super) fn spread_poison(&mut self, words: Values) -> Values {
        if !self.scope.is_exact() {
            return words;
        }
        self.scope.leave_out(self.at, Omission::Instruction, WIDE);
        let code = &mut self.code;
        let mut zero = code.int(Type::I64, 0);
        for &word in &words {
            let word = code.resize(word, Type::I64, false);
            zero = code.binary(Binary::And, zero, word);
        }
        let spread = |word: Value| {
            let zero = code.resize(zero, code.ty(word), false);
            code.binary(Binary::Or, word, zero)
        };
        words.into_iter().map(spread).collect()
    }

    /// Returns `None` unless `op` is arithmetic that involves a wide integer.
    pub(super) fn wide_operation(
        &mut self,
        op: &'a llvm::Op,
        flags: &[Attribute],
    ) -> Parsed<Option<Values>> {
        let values = match op {
            llvm::Op::Cast(
                cast @ (CastOp::ZExt | CastOp::SExt | CastOp::Trunc),
                operand,
                target,
            ) if is_wide(&operand.ty) || is_wide(target) => {
                let (source, target) = (self.operand(operand)?, self.ty(target)?);
                let is_int = |ty: Type| ty.is_int();
                if !source.iter().all(|&word| is_int(self.code.ty(word)))
                    || !target.scalar_types().into_iter().all(is_int)
                {
                    return Err(self.at.error(format!("`{}` needs integers", cast.keyword())));
                }
                slice(&mut self.code, &source, 0, *cast == CastOp::SExt, &target)
            }
            llvm::Op::ICmp(predicate, [a, b]) if is_wide(&a.ty) => {
                let (a, b) = (self.operand(a)?, self.operand(b)?);
                smallvec![compare(&mut self.code, condition(*predicate), &a, &b)]
            }
            llvm::Op::Binary(binary, [a, b]) if is_wide(&a.ty) => {
                let (ty, a, b) = (self.ty(&a.ty)?, self.operand(a)?, self.operand(b)?);
                let name = binary.keyword();
                let unsupported =
                    || self.at.on(name).unsupported(format_args!("this `{name}` of over 128 bits"));
                arithmetic(&mut self.code, *binary, &ty, &a, &b).ok_or_else(unsupported)?
            }
            _ => return Ok(None),
        };
        self.scope.leave_out(self.at, Omission::Instruction, WIDE);
        if self.modifiers(flags).map(|_| !flags.is_empty())? {
            self.scope.leave_out(self.at, Omission::Promise, format_args!("a flag, on {WIDE},"));
        }
        Ok(Some(values))
    }
}

fn arithmetic(
    code: &mut Builder,
    op: BinaryOp,
    ty: &Ty,
    a: &[Value],
    b: &[Value],
) -> Option<Values> {
    let number = |index: usize| code.function.as_int(b[index]);
    let width: u32 = ty.scalar_types().into_iter().map(Type::width).sum();
    let count = number(0).filter(|&count| {
        count < width.into() && (1..b.len()).all(|index| number(index) == Some(0))
    });
    let mut bitwise = |op: Binary| a.iter().zip(b).map(|(&a, &b)| code.binary(op, a, b)).collect();
    Some(match op {
        BinaryOp::And => bitwise(Binary::And),
        BinaryOp::Or => bitwise(Binary::Or),
        BinaryOp::Xor => bitwise(Binary::Xor),
        BinaryOp::Add => sum(code, Binary::Add, a, b),
        BinaryOp::Sub => sum(code, Binary::Sub, a, b),
        BinaryOp::Mul if a.len() <= MAX_MULTIPLIED_WORDS => product(code, a, b),
        BinaryOp::Shl => slice(code, a, -(count? as i64), false, ty),
        BinaryOp::LShr | BinaryOp::AShr => slice(code, a, count? as i64, op == BinaryOp::AShr, ty),
        _ => return None,
    })
}

/// Adds or subtracts. A borrow is a carry of -1.
fn sum(code: &mut Builder, op: Binary, a: &[Value], b: &[Value]) -> Values {
    let mut carry = code.int(DOUBLE_WORD, 0);
    let word = |(&a, &b): (&Value, &Value)| {
        let (ty, [a, b]) = (code.ty(a), [a, b].map(|word| code.resize(word, DOUBLE_WORD, false)));
        let partial = code.binary(op, a, b);
        let total = code.binary(Binary::Add, partial, carry);
        carry = code.binary_with(Binary::Ashr, total, 64);
        code.resize(total, ty, false)
    };
    a.iter().zip(b).map(word).collect()
}

/// Multiplies as on paper.
fn product(code: &mut Builder, a: &[Value], b: &[Value]) -> Values {
    let mut result: Values = a.iter().map(|&word| code.int(code.ty(word), 0)).collect();
    for (row, &factor) in a.iter().enumerate() {
        let mut carry = code.int(DOUBLE_WORD, 0);
        for (word, &other) in result[row..].iter_mut().zip(b) {
            let [factor, other, so_far] =
                [factor, other, *word].map(|word| code.resize(word, DOUBLE_WORD, false));
            let partial = code.binary(Binary::Mul, factor, other);
            let total = [so_far, carry]
                .into_iter()
                .fold(partial, |total, more| code.binary(Binary::Add, total, more));
            carry = code.binary_with(Binary::Lshr, total, 64);
            *word = code.resize(total, code.ty(*word), false);
        }
    }
    result
}

/// The highest word that differs decides, and only the top word has a sign.
fn compare(code: &mut Builder, cond: Cond, a: &[Value], b: &[Value]) -> Value {
    let unsigned = match cond {
        Cond::Slt => Cond::Ult,
        Cond::Sle => Cond::Ule,
        Cond::Sgt => Cond::Ugt,
        Cond::Sge => Cond::Uge,
        cond => cond,
    };
    let lowest = code.compare(unsigned, a[0], b[0]);
    (1..a.len()).fold(lowest, |below, index| {
        let here =
            code.compare(if index + 1 == a.len() { cond } else { unsigned }, a[index], b[index]);
        let is_same = code.compare(Cond::Eq, a[index], b[index]);
        code.select(is_same, below, here)
    })
}

/// Builds a `ty` from the bits of `source`, starting at bit `start`, which may be negative. `source` is
/// extended with zeros below, and with zeros or its sign above.
fn slice(code: &mut Builder, source: &[Value], start: i64, is_signed: bool, ty: &Ty) -> Values {
    let piece = |(offset, ty): (u64, Type)| {
        let mut gathered = code.int(ty, 0);
        for (index, &part) in source.iter().enumerate() {
            let (distance, is_last) =
                (64 * index as i64 - start - 8 * offset as i64, index + 1 == source.len());
            let (width, fills) = (i64::from(code.ty(part).width()), is_signed && is_last);
            if distance >= ty.width().into() || distance <= -width && !fills {
                continue;
            }
            let lowered = code.binary_with(
                if fills { Binary::Ashr } else { Binary::Lshr },
                part,
                (-distance).clamp(0, width - 1).into(),
            );
            let resized = code.resize(lowered, ty, fills);
            let placed = code.binary_with(Binary::Shl, resized, distance.max(0).into());
            gathered = code.binary(Binary::Or, gathered, placed);
        }
        gathered
    };
    ty.scalars().into_iter().map(piece).collect()
}
