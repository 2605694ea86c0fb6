//! Dispatches on an instruction's opcode, and translates arithmetic, comparisons, casts and other
//! instructions that only compute values.

use std::ops::Range;

use phizz_ir::{Binary, Cond, Conversion, Omission, Op, Promise, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::attributes::Attributes;
use super::body::{Body, Values};
use super::tokens::Kind;
use super::types::{Ty, is_type_keyword};
use crate::Parsed;
use crate::llvm::FLAGS;

const SUPPORTED: [&str; 38] = [
    "ret",
    "br",
    "switch",
    "unreachable",
    "add",
    "sub",
    "mul",
    "and",
    "or",
    "xor",
    "shl",
    "lshr",
    "ashr",
    "sdiv",
    "udiv",
    "srem",
    "urem",
    "icmp",
    "zext",
    "sext",
    "trunc",
    "ptrtoint",
    "ptrtoaddr",
    "inttoptr",
    "bitcast",
    "select",
    "freeze",
    "phi",
    "extractvalue",
    "insertvalue",
    "alloca",
    "load",
    "store",
    "getelementptr",
    "call",
    "tail",
    "musttail",
    "notail",
];

const UNSUPPORTED: [&str; 31] = [
    "fneg",
    "fadd",
    "fsub",
    "fmul",
    "fdiv",
    "frem",
    "fcmp",
    "fptrunc",
    "fpext",
    "fptoui",
    "fptosi",
    "uitofp",
    "sitofp",
    "extractelement",
    "insertelement",
    "shufflevector",
    "fence",
    "cmpxchg",
    "atomicrmw",
    "addrspacecast",
    "va_arg",
    "indirectbr",
    "invoke",
    "callbr",
    "resume",
    "landingpad",
    "catchswitch",
    "catchret",
    "cleanupret",
    "catchpad",
    "cleanuppad",
];

pub(super) fn is_opcode(word: &str) -> bool {
    SUPPORTED.contains(&word) || UNSUPPORTED.contains(&word)
}

/// The words between an opcode and its operands.
#[derive(Default)]
pub(super) struct Flags {
    pub(super) promises: SmallVec<[Promise; 4]>,
    pub(super) same_sign: bool,
}

impl<'a> Body<'a, '_> {
    /// Translates one instruction, and returns its result with the attributes that apply to that result.
    pub(super) fn instruction(&mut self) -> Parsed<(Values, Attributes<'a>)> {
        let (start, opcode) = (self.at, self.at.keyword());
        self.at.next();
        let is_plain = matches!(Op::from_name(opcode), Some(Op::Binary(_) | Op::Convert(_)))
            && SUPPORTED.contains(&opcode);
        let values = match opcode {
            _ if is_plain && let Some(values) = self.wide_instruction(opcode)? => values,
            "tail" | "musttail" | "notail" => {
                return self.at.expect("call").and_then(|()| self.call(opcode != "notail"));
            }
            "call" => return self.call(false),
            "phi" => self.flags().and_then(|_| self.phi())?,
            "alloca" => smallvec![self.alloca()?],
            "load" => return self.load(),
            "store" => self.store().map(|()| Values::new())?,
            "getelementptr" => smallvec![self.element_address()?],
            "icmp" => smallvec![self.compare()?],
            "select" => self.select()?,
            "freeze" => {
                let values = self.typed_operand()?.1.into_iter();
                values
                    .map(|value| self.code.value(Op::Freeze, self.code.ty(value), &[value]))
                    .collect()
            }
            "extractvalue" => {
                let (ty, values) = self.typed_operand()?;
                values[self.member_range(&ty)?].into()
            }
            "insertvalue" => {
                let (ty, mut values) = self.typed_operand()?;
                let (_, member) = self.at.expect(",").and_then(|()| self.typed_operand())?;
                let place = &mut values[self.member_range(&ty)?];
                self.check_types(&member, place.iter().map(|&value| self.code.ty(value)), start)?;
                place.copy_from_slice(&member);
                values
            }
            "zext" | "sext" | "trunc" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" => {
                smallvec![self.cast(opcode)?]
            }
            _ if SUPPORTED.contains(&opcode)
                && let Some(op) = Op::from_name(opcode) =>
            {
                smallvec![self.arithmetic(op)?]
            }
            _ if UNSUPPORTED.contains(&opcode) => {
                return Err(start.unsupported(format_args!("`{opcode}`")));
            }
            _ => return Err(start.expected("an instruction")),
        };
        Ok((values, Attributes::default()))
    }

    pub(super) fn flags(&mut self) -> Parsed<Flags> {
        let mut flags = Flags::default();
        while self.at.peek().kind == Kind::Word {
            match self.at.keyword() {
                word if let Some(&(_, promise)) = FLAGS.iter().find(|&&(flag, _)| flag == word) => {
                    flags.promises.push(promise)
                }
                word if is_type_keyword(word)
                    || matches!(Op::from_name(word), Some(Op::Compare(_))) =>
                {
                    break;
                }
                "nusw" => flags.promises.push(Promise::Nsw),
                "samesign" => flags.same_sign = true,
                "volatile" => self.scope.leave_out(self.at, Omission::Meaning, "`volatile`"),
                word => return Err(self.at.unsupported(format_args!("`{word}`"))),
            }
            self.at.next();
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

    fn arithmetic(&mut self, op: Op) -> Parsed<Value> {
        let (mut promises, [a, b]) = (self.flags()?.promises, self.scalars()?);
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

    fn compare(&mut self) -> Parsed<Value> {
        let (start, flags) = (self.at, self.flags()?);
        let Some(Op::Compare(cond)) = Op::from_name(self.at.keyword()) else {
            return Err(self.at.expected("a predicate"));
        };
        self.at.next();
        let [a, b] = self.scalars()?;
        let holds = self.code.compare(cond, a, b);
        if !flags.same_sign {
            return Ok(holds);
        } else if !self.code.ty(a).is_int() {
            self.scope.leave_out(start, Omission::Promise, "`samesign` on pointers");
            return Ok(holds);
        }
        let difference = self.code.binary(Binary::Xor, a, b);
        let signs_differ = self.code.compare_with(Cond::Slt, difference, 0);
        Ok(self.code.poison_if(signs_differ, holds))
    }

    fn select(&mut self) -> Parsed<Values> {
        let (start, [condition]) = (self.at, self.flags().and_then(|_| self.scalars())?);
        let (ty, then) = self.at.expect(",").and_then(|()| self.typed_operand())?;
        let (_, otherwise) = self.at.expect(",").and_then(|()| self.typed_operand())?;
        self.check_types(&otherwise, ty.scalar_types(), start)?;
        Ok(then
            .into_iter()
            .zip(otherwise)
            .map(|(then, otherwise)| self.code.select(condition, then, otherwise))
            .collect())
    }

    fn cast(&mut self, opcode: &str) -> Parsed<Value> {
        let (flags, [value]) = (self.flags()?, self.scalars()?);
        self.at.expect("to")?;
        let (place, from, to) =
            (self.at, self.code.ty(value), self.scope.types.read_scalar(&mut self.at)?);
        match (Op::from_name(opcode), opcode, from, to) {
            (
                Some(op @ Op::Convert(Conversion::Zext | Conversion::Sext | Conversion::Trunc)),
                ..,
            ) => self.promising(op, &flags.promises, to, &[value]),
            (_, "bitcast", ..) if from == to => Ok(value),
            (_, "ptrtoint" | "ptrtoaddr", Type::Ptr, Type::Int(_))
            | (_, "inttoptr", Type::Int(_), Type::Ptr) => Ok(self.code.resize(value, to, false)),
            _ => Err(place.error(format!("`{opcode}` cannot make {to} of {from}"))),
        }
    }

    /// Reads the indices of a member of `ty`, and returns the range of scalars that the member covers.
    fn member_range(&mut self, mut ty: &Ty) -> Parsed<Range<usize>> {
        let mut first = 0;
        while self.at.eat_comma() {
            let (place, index) = (self.at, self.at.count()?);
            let (_, member) =
                ty.member(index).ok_or_else(|| place.error("the type has no such member"))?;
            first += ty
                .members()
                .take(index as usize)
                .map(|(_, earlier)| earlier.scalar_count)
                .sum::<u64>();
            ty = member;
        }
        Ok(first as usize..(first + ty.scalar_count) as usize)
    }
}
