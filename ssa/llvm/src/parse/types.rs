//! Parses types.

use super::{Kind, Parsed, Parser};
use crate::{AddressSpace, FunctionType, Type};

pub(super) fn starts_type(word: &str) -> bool {
    word == "target" || Type::from_keyword(word).is_some()
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let mut ty = self.nested(Self::type_without_suffix)?;
        while matches!(self.keyword(), "*" | "addrspace" | "(") {
            self.check_depth(ty.depth() + 1)?;
            ty = if self.keyword() == "(" {
                let (parameters, is_variadic) =
                    self.nested(|parser| parser.variadic_list(Self::ty))?;
                Type::Function(FunctionType { result: ty, parameters, is_variadic }.into())
            } else {
                self.module.has_typed_pointers = true;
                let space = self.before("*", Self::address_space)?;
                Type::Pointer { pointee: Some(ty.into()), space }
            };
        }
        Ok(ty)
    }

    fn type_without_suffix(&mut self) -> Parsed<Type> {
        if self.eat("ptr") {
            self.has_opaque_pointers = true;
            Ok(Type::Pointer { pointee: None, space: self.address_space()? })
        } else if let Some(ty) = Type::from_keyword(self.keyword()) {
            self.next();
            Ok(ty)
        } else if self.eat("[") {
            let length = self.before("x", Self::number)?;
            Ok(Type::Array(length, self.before("]", Self::ty)?.into()))
        } else if self.eat("{") {
            Ok(Type::Struct { fields: self.list("}", Self::ty)?, is_packed: false })
        } else if self.eat("<") {
            self.before(">", Self::vector_or_packed_struct)
        } else if self.eat("target") {
            self.before(")", Self::target_type)
        } else {
            self.name(Kind::Local, "a type").map(Type::Named)
        }
    }

    fn vector_or_packed_struct(&mut self) -> Parsed<Type> {
        if self.eat("{") {
            return Ok(Type::Struct { fields: self.list("}", Self::ty)?, is_packed: true });
        }
        let is_scalable = self.eat("vscale");
        if is_scalable {
            self.expect("x")?;
        }
        let length = self.before("x", Self::number)?;
        Ok(Type::Vector { length, element: self.ty()?.into(), is_scalable })
    }

    fn target_type(&mut self) -> Parsed<Type> {
        let name = self.after("(", Self::string)?;
        let types = self.after_commas(|next| next.keyword().parse::<u64>().is_err(), Self::ty)?;
        let numbers = self.after_commas(|_| true, Self::number)?;
        Ok(Type::Target { name, types: types.into(), numbers: numbers.into() })
    }

    /// Reads an `addrspace(…)` if there is one.
    pub(super) fn address_space(&mut self) -> Parsed<AddressSpace> {
        if !self.eat("addrspace") {
            return Ok(AddressSpace::DEFAULT);
        }
        self.expect("(")?;
        self.before(")", |parser| match parser.peek().kind {
            Kind::String => parser.string().map(AddressSpace::Symbolic),
            _ => parser.number().map(AddressSpace::Number),
        })
    }
}
