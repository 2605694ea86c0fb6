//! Lowers operands: local names, which may be used before they are defined, and constants.

use phizz_ir::{Constant, SourceError, Symbol, Type, Value};
use phizz_llvm::{self as llvm, BinaryOp, Name, Operand};
use smallvec::smallvec;

use super::body::{Body, Values};
use super::constants::{mismatch, splatted, string, unread};
use super::flow::{Inexact, Tolerance};
use super::site::Site;
use super::types::{Parts, Ty, WIDE};
use super::{numbers, symbol_name};
use crate::Parsed;

pub(super) struct Mention<'a> {
    values: Values,
    /// Its first use, for as long as it has no definition.
    awaited: Option<Site<'a>>,
}

impl<'a> Body<'a, '_> {
    pub(super) fn label(&mut self, values: &[Value], name: &Name) {
        let function = &mut self.code.function;
        for &value in values {
            if !function.is_constant(value) && function.label(value).is_none() {
                function.name_value(value, &symbol_name(name));
            }
        }
    }

    pub(super) fn define(&mut self, name: &'a Name, values: Values) -> Parsed<()> {
        self.label(&values, name);
        match self.values.insert(name, Mention { values: values.clone(), awaited: None }) {
            None => Ok(()),
            Some(Mention { awaited: None, .. }) => {
                Err(self.at.on(format!("%{name}")).error("there already is a value with this name"))
            }
            Some(Mention { values: stand_ins, awaited: Some(first_use) }) => {
                if !self.have_types(&values, stand_ins.iter().map(|&value| self.code.ty(value))) {
                    return Err(wrong_type(name, first_use));
                }
                for (stand_in, value) in stand_ins.into_iter().zip(values) {
                    self.forwarded[stand_in] = Some(value);
                }
                Ok(())
            }
        }
    }

    pub(super) fn check_mentions(&self) -> Parsed<()> {
        let awaited =
            self.values.iter().filter_map(|(name, mention)| Some((name, mention.awaited?)));
        match awaited.min_by_key(|&(name, at)| (at.place.start, name)) {
            Some((name, at)) => Err(undefined(name, at)),
            None => Ok(()),
        }
    }

    pub(super) fn have_types(
        &self,
        values: &[Value],
        types: impl IntoIterator<Item = Type>,
    ) -> bool {
        values.iter().map(|&value| self.code.ty(value)).eq(types)
    }

    pub(super) fn check_types(
        &self,
        values: &[Value],
        types: impl IntoIterator<Item = Type>,
    ) -> Parsed<()> {
        let wrong = || self.at.error("an operand does not have the type that is needed here");
        self.have_types(values, types).then_some(()).ok_or_else(wrong)
    }

    pub(super) fn ty(&self, ty: &llvm::Type) -> Parsed<Ty> {
        self.scope.types.of_value(ty, self.at)
    }

    /// The integer, float or pointer type that `ty` must be.
    pub(super) fn scalar_type(&self, ty: &llvm::Type) -> Parsed<Type> {
        match self.ty(ty)?.parts {
            Parts::Scalar(ty) => Ok(ty),
            Parts::Wide(_) => Err(self.at.unsupported(format_args!("this use of {WIDE}"))),
            _ => Err(self.at.on(ty).error(format!("expected a number or a pointer, found `{ty}`"))),
        }
    }

    /// Lowers an operand that must be an integer, a float or a pointer.
    pub(super) fn scalar(&mut self, operand: &'a Operand) -> Parsed<Value> {
        self.scalar_type(&operand.ty)?;
        Ok(self.operand(operand)?[0])
    }

    pub(super) fn operand(&mut self, operand: &'a Operand) -> Parsed<Values> {
        let ty = self.ty(&operand.ty)?;
        let llvm::Value::Local(name) = &operand.value else {
            return self.constant(&operand.value, &ty);
        };
        let function = &mut self.code.function;
        let mention = self.values.entry(name).or_insert_with(|| Mention {
            values: ty.scalar_types().into_iter().map(|ty| function.add_value(ty)).collect(),
            awaited: Some(self.at),
        });
        let values = mention.values.clone();
        let fits = match ty.as_scalar() {
            Some(ty) => self.have_types(&values, [ty]),
            None => self.have_types(&values, ty.scalar_types()),
        };
        fits.then_some(values).ok_or_else(|| wrong_type(name, self.at))
    }

    fn constant(&mut self, value: &'a llvm::Value, ty: &Ty) -> Parsed<Values> {
        let (at, scalar) = (self.at, ty.as_scalar());
        let plain = match value {
            llvm::Value::Undef => Constant::Unset,
            llvm::Value::Poison => Constant::Poison,
            llvm::Value::Zero => Constant::Int(0),
            llvm::Value::Null if scalar == Some(Type::Ptr) => Constant::Int(0),
            llvm::Value::Int(_) | llvm::Value::Number(_) if !ty.is_vector() => {
                if let Parts::Scalar(ty) = ty.parts
                    && let Some(bits) = numbers::integer(value, ty)
                {
                    return Ok(smallvec![self.code.function.int(ty, bits)]);
                }
                let all = numbers::bits(value, ty).ok_or_else(|| unread(value, at))?;
                let typed = ty.scalar_types().into_iter().zip(all);
                return Ok(typed.map(|(ty, bits)| self.code.function.int(ty, bits)).collect());
            }
            llvm::Value::Bytes(_) => {
                let bytes = string(value, ty, at)?.into_iter();
                return Ok(bytes.map(|byte| self.code.int(Type::I8, byte.into())).collect());
            }
            llvm::Value::Aggregate(_, members) => {
                self.scope.check_members(members, ty, at)?;
                let mut values = Values::new();
                for (member, (_, ty)) in members.iter().zip(ty.members()) {
                    values.extend(self.constant(&member.value, ty)?);
                }
                return self.in_entry(|body| Ok(body.pack(values, ty)));
            }
            _ if let Some(lane) = splatted(value)
                && let Parts::Vector { length, lane: lane_ty, .. } = &ty.parts =>
            {
                let lanes = smallvec![self.constant(&lane.value, lane_ty)?[0]; *length as usize];
                return self.in_entry(|body| Ok(body.pack(lanes, ty)));
            }
            llvm::Value::Global(name) if scalar == Some(Type::Ptr) => {
                let (symbol, offset) = self.scope.taken_address(name, at)?;
                return self.address(symbol, offset).map(|address| smallvec![address]);
            }
            llvm::Value::BlockAddress { function, block } if scalar == Some(Type::Ptr) => {
                let value = self.code.address_of(self.scope.label(function, block, at)?);
                self.inexact.push(Inexact {
                    value,
                    tolerance: Tolerance::Jumps,
                    name: "blockaddress",
                    at,
                });
                return Ok(smallvec![value]);
            }
            llvm::Value::Expression(expression) => {
                let values = self.expression(value, expression)?;
                let fits = self.have_types(&values, ty.scalar_types());
                return fits.then_some(values).ok_or_else(|| mismatch(value, at));
            }
            llvm::Value::Applied(word, _) | llvm::Value::Marked(word, _) => {
                return Err(at.unsupported_word(word));
            }
            llvm::Value::Asm(_) => return Err(at.unsupported_word("asm")),
            _ => return Err(mismatch(value, at)),
        };
        Ok(ty.scalar_types().into_iter().map(|ty| self.code.function.constant(ty, plain)).collect())
    }

    pub(super) fn address(&mut self, symbol: Symbol, offset: i64) -> Parsed<Value> {
        let start = self.code.address_of(symbol);
        self.in_entry(|body| {
            Ok(if offset == 0 { start } else { body.code.offset(start, offset.into()) })
        })
    }

    /// Lowers a constant expression as the instruction that it looks like.
    fn expression(
        &mut self,
        value: &'a llvm::Value,
        expression: &'a llvm::Expression,
    ) -> Parsed<Values> {
        if let Some(values) = self.expressions.get(value) {
            return Ok(values.clone());
        }
        // A division may be undefined, so it cannot move to the entry block.
        use BinaryOp::{SDiv, SRem, UDiv, URem};
        if let llvm::Op::Binary(op @ (SDiv | UDiv | SRem | URem), _) = expression.op {
            return Err(self
                .at
                .on(op.keyword())
                .unsupported(format_args!("this constant `{}`", op.keyword())));
        }
        let values = self.in_entry(|body| body.operation(&expression.op, &expression.flags))?;
        self.expressions.insert(value, values.clone());
        Ok(values)
    }

    /// Computes something in the entry block, so that even a Φ can use it.
    fn in_entry<T>(&mut self, compute: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let entry = self.code.function.cfg().entry();
        let block = std::mem::replace(&mut self.code.block, entry);
        let result = compute(self);
        self.code.block = block;
        result
    }
}

pub(super) fn undefined(name: &Name, at: Site<'_>) -> SourceError {
    at.on(format!("%{name}")).error(format!("nothing defines `%{name}`"))
}

fn wrong_type(name: &Name, at: Site<'_>) -> SourceError {
    at.on(format!("%{name}")).error(format!("`%{name}` does not have the type that is needed here"))
}
