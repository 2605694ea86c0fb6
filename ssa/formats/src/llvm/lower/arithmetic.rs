//! Lowers the operations that only compute a value, which constant expressions share with instructions.

use std::ops::Range;

use phizz_ir::{Binary, Cond, Omission, Op, Promise, Type, Value};
use phizz_llvm::{self as llvm, Attribute, CastOp, Operand, Predicate};
use smallvec::{SmallVec, smallvec};

use super::body::{Body, Values};
use super::types::{Parts, Ty};
use crate::Parsed;
use crate::llvm::FLAGS;

/// The words between an opcode and its operands.
#[derive(Default)]
pub(super) struct Flags {
    pub(super) promises: SmallVec<[Promise; 4]>,
    pub(super) same_sign: bool,
    pub(super) is_volatile: bool,
}

pub(super) fn condition(predicate: Predicate) -> Cond {
    match predicate {
        Predicate::Eq => Cond::Eq,
        Predicate::Ne => Cond::Ne,
        Predicate::Ugt => Cond::Ugt,
        Predicate::Uge => Cond::Uge,
        Predicate::Ult => Cond::Ult,
        Predicate::Ule => Cond::Ule,
        Predicate::Sgt => Cond::Sgt,
        Predicate::Sge => Cond::Sge,
        Predicate::Slt => Cond::Slt,
        Predicate::Sle => Cond::Sle,
    }
}

impl<'a> Body<'a, '_> {
    pub(super) fn operation(&mut self, op: &'a llvm::Op, flags: &[Attribute]) -> Parsed<Values> {
        if let Some(values) = self.wide_operation(op, flags)? {
            return Ok(values);
        }
        let value = match op {
            llvm::Op::Binary(binary, operands)
                if let Some(op) = Op::from_name(binary.keyword()) =>
            {
                self.arithmetic(op, operands, self.flags(flags)?)?
            }
            llvm::Op::ICmp(predicate, operands) => {
                self.compare(condition(*predicate), operands, self.flags(flags)?)?
            }
            llvm::Op::Cast(cast, operand, ty) => self.cast(*cast, operand, ty, flags)?,
            llvm::Op::GetElementPtr { ty, pointer, indices, in_range } => {
                if in_range.is_some() {
                    self.scope.leave_out(self.at, Omission::Promise, "`inrange`");
                }
                self.element_address(ty, pointer, indices, &self.flags(flags)?.promises)?
            }
            llvm::Op::FNeg(operand) if matches!(self.ty(&operand.ty)?.parts, Parts::Float(_)) => {
                let bits = self.flags(flags).and_then(|_| self.operand(operand))?[0];
                self.code.binary_with(Binary::Xor, bits, 1 << (self.code.ty(bits).width() - 1))
            }
            _ => return self.move_scalars(op, flags),
        };
        Ok(smallvec![value])
    }

    /// Lowers the operations that work on any type, by treating each of its scalars alike.
    fn move_scalars(&mut self, op: &'a llvm::Op, flags: &[Attribute]) -> Parsed<Values> {
        Ok(match op {
            llvm::Op::Select([condition, then, otherwise]) => {
                let condition = self.flags(flags).and_then(|_| self.scalar(condition))?;
                let (then, otherwise) = (self.operand(then)?, self.operand(otherwise)?);
                self.check_types(&otherwise, then.iter().map(|&value| self.code.ty(value)))?;
                let pairs = then.into_iter().zip(otherwise);
                pairs
                    .map(|(then, otherwise)| self.code.select(condition, then, otherwise))
                    .collect()
            }
            llvm::Op::Freeze(operand) => {
                let values = self.flags(flags).and_then(|_| self.operand(operand))?.into_iter();
                values
                    .map(|value| self.code.value(Op::Freeze, self.code.ty(value), &[value]))
                    .collect()
            }
            llvm::Op::ExtractValue(aggregate, path) => {
                self.operand(aggregate)?[self.member_range(&self.ty(&aggregate.ty)?, path)?].into()
            }
            llvm::Op::InsertValue([aggregate, member], path) => {
                let (mut values, member) = (self.operand(aggregate)?, self.operand(member)?);
                let place = &mut values[self.member_range(&self.ty(&aggregate.ty)?, path)?];
                self.check_types(&member, place.iter().map(|&value| self.code.ty(value)))?;
                place.copy_from_slice(&member);
                values
            }
            _ => return Err(self.at.unsupported_word(op.opcode())),
        })
    }

    pub(super) fn flags(&self, words: &[Attribute]) -> Parsed<Flags> {
        let mut flags = Flags::default();
        for word in words.iter().map(Attribute::keyword) {
            match word {
                _ if let Some(&(_, promise)) = FLAGS.iter().find(|&&(flag, _)| flag == word) => {
                    flags.promises.push(promise)
                }
                "nusw" => flags.promises.push(Promise::Nsw),
                "samesign" => flags.same_sign = true,
                "volatile" => flags.is_volatile = true,
                "inrange" => self.scope.leave_out(self.at, Omission::Promise, "`inrange`"),
                // An atomic access has an ordering too, and a `weak` exchange is free to succeed.
                "atomic" | "weak" => {}
                _ => return Err(self.at.unsupported_word(word)),
            }
        }
        Ok(flags)
    }

    pub(super) fn promising(
        &mut self,
        op: Op,
        promises: &[Promise],
        ty: Type,
        operands: &[Value],
    ) -> Parsed<Value> {
        let op = op
            .promising(promises)
            .ok_or_else(|| self.at.error(format!("`{}` cannot have these flags", op.name())))?;
        Ok(self.code.value(op, ty, operands))
    }

    fn arithmetic(&mut self, op: Op, [a, b]: &'a [Operand; 2], flags: Flags) -> Parsed<Value> {
        let (mut promises, a, b) = (flags.promises, self.scalar(a)?, self.scalar(b)?);
        let ty = self.code.ty(a);
        let is_shift = matches!(op, Op::Binary(Binary::Shl | Binary::Lshr | Binary::Ashr));
        let is_in_range =
            self.code.function.as_int(b).is_some_and(|count| count < ty.width().into());
        promises.extend(
            (is_shift && !(is_in_range && promises.is_empty())).then_some(Promise::Bounded),
        );
        let op = if let Op::Divide(op) = op { Op::DivideUnchecked(op) } else { op };
        self.promising(op, &promises, ty, &[a, b])
    }

    fn compare(&mut self, cond: Cond, [a, b]: &'a [Operand; 2], flags: Flags) -> Parsed<Value> {
        let (a, b) = (self.scalar(a)?, self.scalar(b)?);
        let is_pointer = self.code.ty(a) == Type::Ptr;
        if is_pointer && cond.is_signed() {
            self.need_full_pointers("a signed comparison of pointers")?;
        }
        let holds = self.code.compare(cond, a, b);
        if !flags.same_sign {
            return Ok(holds);
        } else if is_pointer {
            self.scope.leave_out(self.at, Omission::Promise, "`samesign` on pointers");
            return Ok(holds);
        }
        let difference = self.code.binary(Binary::Xor, a, b);
        let signs_differ = self.code.compare_with(Cond::Slt, difference, 0);
        Ok(self.code.poison_if(signs_differ, holds))
    }

    fn cast(
        &mut self,
        cast: CastOp,
        operand: &'a Operand,
        target: &llvm::Type,
        flags: &[Attribute],
    ) -> Parsed<Value> {
        let (name, at) = (cast.keyword(), self.at);
        let wrong =
            || at.on(target).error(format!("`{name}` cannot make {target} of {}", operand.ty));
        match cast {
            CastOp::BitCast => {
                let (values, to) = (self.operand(operand)?, self.ty(target)?);
                if to.is_wide() {
                    return Err(at.unsupported_word(name));
                }
                let fits = to.as_scalar().is_some_and(|to| self.have_types(&values, [to]));
                fits.then(|| values[0]).ok_or_else(wrong)
            }
            CastOp::ZExt | CastOp::SExt | CastOp::Trunc if let Some(op) = Op::from_name(name) => {
                let (value, to) = (self.scalar(operand)?, self.scalar_type(target)?);
                self.promising(op, &self.flags(flags)?.promises, to, &[value])
            }
            CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr => {
                let (value, to) = (self.scalar(operand)?, self.scalar_type(target)?);
                let makes_pointer = cast == CastOp::IntToPtr;
                if self.code.ty(value).is_int() != makes_pointer || to.is_int() == makes_pointer {
                    return Err(wrong());
                }
                self.need_full_pointers(&format!("`{name}`"))?;
                Ok(self.code.resize(value, to, false))
            }
            _ => Err(at.unsupported_word(name)),
        }
    }

    /// Denies `what` under a layout whose addresses wrap sooner than those of phizz IR.
    pub(super) fn need_full_pointers(&self, what: &str) -> Parsed<()> {
        let denied = || self.at.unsupported(format_args!("{what}, with pointers of this size,"));
        self.scope.types.layout.has_full_pointers().then_some(()).ok_or_else(denied)
    }

    /// The range of scalars that the member of `ty` at `path` covers.
    fn member_range(&self, mut ty: &Ty, path: &[u64]) -> Parsed<Range<usize>> {
        let mut first = 0;
        for &index in path {
            let member = ty.member(index).filter(|_| ty.is_aggregate());
            let (_, member) =
                member.ok_or_else(|| self.at.on(index).error("the type has no such member"))?;
            first += match ty.parts {
                Parts::Array(..) => index * member.scalar_count,
                _ => {
                    ty.members().take(index as usize).map(|(_, earlier)| earlier.scalar_count).sum()
                }
            };
            ty = member;
        }
        Ok(first as usize..(first + ty.scalar_count) as usize)
    }
}
