//! Lowers the operations that only compute a value, which constant expressions share with instructions.

use std::ops::Range;

use phizz_ir::{Binary, Cond, Flags, Omission, Op, Type, Value};
use phizz_llvm::{self as llvm, Attribute, CastOp, Operand, Predicate};
use smallvec::smallvec;

use super::body::{Body, Values};
use super::types::{Parts, Ty, WIDE};
use crate::Parsed;
use crate::llvm::FLAGS;

/// The words between an opcode and its operands.
#[derive(Clone, Copy, Default)]
pub(super) struct Modifiers {
    pub(super) flags: Flags,
    pub(super) same_sign: bool,
    pub(super) is_volatile: bool,
}

/// The flags that `word` stands for, if it is one.
pub(super) fn flags_of(word: &str) -> Option<Flags> {
    match word {
        "fast" => Some(Flags::FAST_MATH),
        "nusw" => Some(Flags::NSW),
        _ => FLAGS.iter().find(|&&(flag, _)| flag == word).map(|&(_, flag)| flag),
    }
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
    pub(super) fn operation(&mut self, op: &'a llvm::Op, words: &[Attribute]) -> Parsed<Values> {
        if let Some(values) = self.wide_operation(op, words)? {
            return Ok(values);
        }
        let modifiers = self.modifiers(words)?;
        match op {
            llvm::Op::Cast(CastOp::BitCast, operand, ty) => self.bitcast(operand, ty),
            llvm::Op::Binary(..)
            | llvm::Op::FNeg(_)
            | llvm::Op::ICmp(..)
            | llvm::Op::FCmp(..)
            | llvm::Op::Cast(..) => {
                let (operands, result) = self.operands_and_result(op)?;
                self.lanewise(&operands, &result, |body, operands, ty| {
                    body.compute(op, modifiers, operands, ty)
                })
            }
            llvm::Op::GetElementPtr { ty, in_range, .. } => {
                if in_range.is_some() {
                    self.scope.leave_out(self.at, Omission::Promise, "`inrange`");
                }
                let (pointee, (operands, result)) =
                    (self.scope.types.of(ty, self.at)?, self.operands_and_result(op)?);
                let operands = Vec::from_iter(operands.iter().map(|values| self.spread(values)));
                self.lanewise(&operands, &result, |body, operands, _| {
                    body.element_address(&pointee, operands[0], &operands[1..], modifiers.flags)
                })
            }
            llvm::Op::ExtractElement([vector, index]) => self.extract_element(vector, index),
            llvm::Op::InsertElement(operands) => self.insert_element(operands),
            llvm::Op::ShuffleVector(operands) => self.shuffle(operands, &self.result_of(op)?),
            _ => self.move_scalars(op, modifiers.flags),
        }
    }

    fn operands_and_result(&mut self, op: &'a llvm::Op) -> Parsed<(Vec<Values>, Ty)> {
        let operands = op.operands().into_iter().map(|operand| self.numeric(operand));
        Ok((operands.collect::<Parsed<_>>()?, self.result_of(op)?))
    }

    fn result_of(&self, op: &llvm::Op) -> Parsed<Ty> {
        let wrong = || self.at.error("an operand does not have the type that is needed here");
        let ty = self.ty(&self.scope.source.result_type(op).ok_or_else(wrong)?)?;
        match ty.parts {
            Parts::Wide(_) => Err(self.at.unsupported(format_args!("this use of {WIDE}"))),
            Parts::Scalar(_) | Parts::Vector { .. } => Ok(ty),
            _ => Err(wrong()),
        }
    }

    /// Computes one lane of `op`, which has the type `ty`.
    fn compute(
        &mut self,
        op: &llvm::Op,
        modifiers: Modifiers,
        operands: &[Value],
        ty: Type,
    ) -> Parsed<Value> {
        let (flags, a, b) = (modifiers.flags, operands[0], operands[operands.len() - 1]);
        match op {
            llvm::Op::ICmp(predicate, _) => {
                self.compare(condition(*predicate), [a, b], modifiers.same_sign)
            }
            llvm::Op::FCmp(predicate, _) => self.compare_floats(predicate, flags, [a, b]),
            llvm::Op::Cast(
                CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr,
                operand,
                target,
            ) => {
                let (name, makes_pointer) = (op.opcode(), op.opcode() == "inttoptr");
                let (pointer, number) =
                    if makes_pointer { (ty, self.code.ty(a)) } else { (self.code.ty(a), ty) };
                if pointer != Type::Ptr || !number.is_int() {
                    return Err(self
                        .at
                        .on(target)
                        .error(format!("`{name}` cannot make {target} of {}", operand.ty)));
                }
                self.need_full_pointers(&format!("`{name}`"))?;
                Ok(self.code.resize(a, ty, false))
            }
            _ => {
                let own = Op::from_name(op.opcode())
                    .ok_or_else(|| self.at.unsupported_word(op.opcode()))?;
                let is_in_range =
                    self.code.function.as_int(b).is_some_and(|count| count < ty.width().into());
                let is_bounded = match own {
                    Op::Binary(_) => !(is_in_range && flags.is_empty()),
                    _ => true,
                };
                let bound =
                    own.allowed_flags() & if is_bounded { Flags::BOUNDED } else { Flags::NONE };
                let own = if let Op::Divide(own) = own { Op::DivideUnchecked(own) } else { own };
                self.flagged(own, flags | bound, ty, operands)
            }
        }
    }

    /// Lowers the operations that work on any type, by treating each of its scalars alike.
    fn move_scalars(&mut self, op: &'a llvm::Op, flags: Flags) -> Parsed<Values> {
        Ok(match op {
            llvm::Op::Select([condition, then, otherwise]) => {
                let (ty, condition) = (self.ty(&then.ty)?, self.numeric(condition)?);
                let (then, otherwise) = (self.operand(then)?, self.operand(otherwise)?);
                self.check_types(&otherwise, then.iter().map(|&value| self.code.ty(value)))?;
                let select = |body: &mut Self, operands: &[Value], ty: Type| {
                    let flags = if ty.float_kind().is_some() { flags } else { Flags::NONE };
                    body.flagged(Op::Select, flags, ty, operands)
                };
                if ty.is_vector() {
                    return self.lanewise(&[condition, then, otherwise], &ty, select);
                }
                self.check_types(&condition, [Type::I1])?;
                let one = |(then, otherwise)| {
                    let ty = self.code.ty(then);
                    select(self, &[condition[0], then, otherwise], ty)
                };
                then.into_iter().zip(otherwise).map(one).collect::<Parsed<_>>()?
            }
            llvm::Op::Freeze(operand) => {
                let values = self.operand(operand)?.into_iter();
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

    pub(super) fn modifiers(&self, words: &[Attribute]) -> Parsed<Modifiers> {
        let mut found = Modifiers::default();
        for word in words.iter().map(Attribute::keyword) {
            match word {
                _ if let Some(flags) = flags_of(word) => found.flags |= flags,
                "samesign" => found.same_sign = true,
                "volatile" => found.is_volatile = true,
                "inrange" => self.scope.leave_out(self.at, Omission::Promise, "`inrange`"),
                // An atomic access has an ordering too, and a `weak` exchange is free to succeed.
                "atomic" | "weak" => {}
                _ => return Err(self.at.unsupported_word(word)),
            }
        }
        Ok(found)
    }

    pub(super) fn flagged(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Parsed<Value> {
        if !op.with(flags).is_valid() {
            return Err(self.at.error(format!("`{}` cannot have these flags", op.name())));
        }
        Ok(self.code.value(op.with(flags), ty, operands))
    }

    fn compare(&mut self, cond: Cond, [a, b]: [Value; 2], same_sign: bool) -> Parsed<Value> {
        let is_pointer = self.code.ty(a) == Type::Ptr;
        if is_pointer && cond.is_signed() {
            self.need_full_pointers("a signed comparison of pointers")?;
        }
        let holds = self.code.compare(cond, a, b);
        if !same_sign {
            return Ok(holds);
        } else if is_pointer {
            self.scope.leave_out(self.at, Omission::Promise, "`samesign` on pointers");
            return Ok(holds);
        }
        let difference = self.code.binary(Binary::Xor, a, b);
        let signs_differ = self.code.compare_with(Cond::Slt, difference, 0);
        Ok(self.code.poison_if(signs_differ, holds))
    }

    /// A cast between two types has the effect of storing one and loading the other.
    fn bitcast(&mut self, operand: &'a Operand, target: &llvm::Type) -> Parsed<Values> {
        let (from, to, values) = (self.ty(&operand.ty)?, self.ty(target)?, self.operand(operand)?);
        let ([old, new], at) = ([&from, &to].map(Ty::lane_types), self.at);
        let width = |types: &[Type]| types.iter().map(|ty| ty.width()).sum::<u32>();
        let has_pointers = old.contains(&Type::Ptr) || new.contains(&Type::Ptr);
        if from.is_aggregate()
            || to.is_aggregate()
            || width(&old) != width(&new)
            || has_pointers && old != new
        {
            return Err(at
                .on(target)
                .error(format!("`bitcast` cannot make {target} of {}", operand.ty)));
        } else if let (&[value], Some(ty)) = (&values[..], to.as_scalar())
            && (old.len() == new.len() || !self.scope.types.layout.is_big_endian)
        {
            return Ok(smallvec![self.code.bitcast(value, ty)]);
        }
        // The words of a wide integer are listed from the lowest under any layout, but lanes are not.
        let is_big_endian = self.scope.types.layout.is_big_endian;
        let lowest_first = |mut list: Values, ty: &Ty| {
            if is_big_endian && ty.is_vector() {
                list.reverse();
            }
            list
        };
        let pieces = lowest_first(self.spread(&values), &from);
        let lanes = lowest_first(self.code.regroup(&pieces, &new).into(), &to);
        Ok(self.pack(lanes, &to))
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
