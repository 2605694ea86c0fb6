//! Parses operands and constants.

use super::{Kind, Parsed, Parser};
use crate::{
    BinaryOp, Brackets, CastOp, Expression, InlineAsm, Name, Op, Operand, Predicate, Type, Value,
};

fn literal(word: &str) -> Option<Value> {
    Some(match word {
        "true" => Value::Int(1),
        "false" => Value::Int(0),
        "null" => Value::Null,
        "none" => Value::None,
        "undef" => Value::Undef,
        "poison" => Value::Poison,
        "zeroinitializer" => Value::Zero,
        _ if !is_number(word) => return None,
        _ => {
            let hexadecimal = || i128::from_str_radix(word.strip_prefix("u0x")?, 16).ok();
            word.parse()
                .ok()
                .or_else(hexadecimal)
                .map_or_else(|| Value::Number(word.into()), Value::Int)
        }
    })
}

fn is_number(word: &str) -> bool {
    matches!(
        word.as_bytes(),
        [b'0'..=b'9', ..] | [b'-' | b'+', b'0'..=b'9', ..] | [b'u' | b's', b'0', b'x', ..]
    )
}

/// Whether `word` starts an operation that some version of LLVM allows in a constant.
pub(super) fn starts_expression(word: &str) -> bool {
    BinaryOp::from_keyword(word).is_some()
        || CastOp::from_keyword(word).is_some()
        || matches!(word, "getelementptr" | "icmp" | "fcmp" | "select" | "fneg")
        || matches!(word, "extractvalue" | "insertvalue")
        || matches!(word, "extractelement" | "insertelement" | "shufflevector")
}

pub(super) fn starts_value(word: &str) -> bool {
    literal(word).is_some()
        || starts_expression(word)
        || matches!(word, "c" | "asm" | "blockaddress" | "splat" | "ptrauth")
        || matches!(word, "dso_local_equivalent" | "no_cfi")
}

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Parsed<Operand> {
        let ty = self.ty()?;
        self.value_of(ty)
    }

    /// Reads `N` operands with commas between them.
    pub(super) fn operands<const N: usize>(&mut self) -> Parsed<[Operand; N]> {
        let mut operands = [const { Operand { ty: Type::Void, value: Value::None } }; N];
        for (index, operand) in operands.iter_mut().enumerate() {
            *operand = if index == 0 { self.operand() } else { self.after(",", Self::operand) }?;
        }
        Ok(operands)
    }

    pub(super) fn value_of(&mut self, ty: Type) -> Parsed<Operand> {
        let value = match ty {
            Type::Metadata => Value::Metadata(self.metadata()?.into()),
            _ => self.nested(Self::value)?,
        };
        Ok(Operand { ty, value })
    }

    pub(super) fn local(&mut self) -> Parsed<Name> {
        self.name(Kind::Local, "a `%name`")
    }

    pub(super) fn global(&mut self) -> Parsed<Name> {
        self.name(Kind::Global, "an `@name`")
    }

    fn value(&mut self) -> Parsed<Value> {
        match (self.peek().kind, self.keyword()) {
            (Kind::Local, _) => self.local().map(Value::Local),
            (Kind::Global, _) => self.global().map(Value::Global),
            (_, word) if let Some(literal) = literal(word) => self.expect(word).map(|()| literal),
            (_, "c") => self.after("c", Self::string).map(Value::Bytes),
            (_, "[" | "{" | "<") => self.aggregate(),
            (_, "splat" | "ptrauth") => {
                let keyword = self.before("(", Self::word)?;
                Ok(Value::Applied(keyword, self.list(")", Self::operand)?))
            }
            (_, "dso_local_equivalent" | "no_cfi") => {
                Ok(Value::Marked(self.word()?, self.global()?))
            }
            (_, "blockaddress") => {
                self.before("(", Self::word)?;
                let function = self.before(",", Self::global)?;
                Ok(Value::BlockAddress { function, block: self.before(")", Self::local)? })
            }
            (_, "asm") => {
                let flags = self.after("asm", |parser| parser.keywords(|_| false))?;
                let (code, constraints) = (self.string()?, self.after(",", Self::string)?);
                Ok(Value::Asm(InlineAsm { flags, code, constraints }.into()))
            }
            // An expression takes more stack than other levels do, so it counts as two.
            (_, word) if starts_expression(word) => self.nested(Self::expression),
            _ => Err(self.expected("a value")),
        }
    }

    fn aggregate(&mut self) -> Parsed<Value> {
        let (brackets, close) = match self.next().text {
            "[" => (Brackets::Array, "]"),
            "{" => (Brackets::Struct, "}"),
            _ if self.eat("{") => (Brackets::PackedStruct, "}"),
            _ => (Brackets::Vector, ">"),
        };
        let members = self.list(close, Self::operand)?;
        if brackets == Brackets::PackedStruct {
            self.expect(">")?;
        }
        Ok(Value::Aggregate(brackets, members))
    }

    fn expression(&mut self) -> Parsed<Value> {
        let (opcode, mut flags) = (self.next().text, Vec::new());
        let op = match opcode {
            "icmp" => Op::ICmp(self.predicate()?, self.after("(", Self::operands)?),
            "fcmp" => Op::FCmp(self.word()?, self.after("(", Self::operands)?),
            _ => {
                flags = self.before("(", Self::expression_flags)?;
                match BinaryOp::from_keyword(opcode) {
                    Some(op) => Op::Binary(op, self.operands()?),
                    None => self.value_operation(opcode)?,
                }
            }
        };
        self.expect(")")?;
        Ok(Value::Expression(Expression { flags, op }.into()))
    }

    pub(super) fn predicate(&mut self) -> Parsed<Predicate> {
        let predicate = Predicate::from_keyword(self.keyword());
        predicate
            .ok_or_else(|| self.expected("a comparison such as `eq`"))
            .inspect(|_| _ = self.next())
    }

    /// Reads the rest of an operation whose operands are written alike in an instruction and a constant.
    pub(super) fn value_operation(&mut self, opcode: &str) -> Parsed<Op> {
        let path =
            |parser: &mut Self| parser.after_commas(|next| next.kind == Kind::Word, Self::number);
        Ok(match opcode {
            _ if let Some(op) = CastOp::from_keyword(opcode) => {
                Op::Cast(op, self.operand()?, self.after("to", Self::ty)?)
            }
            "fneg" => Op::FNeg(self.operand()?),
            "select" => Op::Select(self.operands()?),
            "extractvalue" => Op::ExtractValue(self.operand()?, path(self)?),
            "insertvalue" => Op::InsertValue(self.operands()?, path(self)?),
            "extractelement" => Op::ExtractElement(self.operands()?),
            "insertelement" => Op::InsertElement(self.operands()?),
            "shufflevector" => Op::ShuffleVector(self.operands()?),
            _ => self.get_element_ptr()?,
        })
    }

    fn get_element_ptr(&mut self) -> Parsed<Op> {
        let (ty, pointer) = (self.ty()?, self.after(",", Self::operand)?);
        let (mut indices, mut in_range) = (Vec::new(), None);
        while self.ahead(1).kind != Kind::Metadata && self.eat(",") {
            if self.eat("inrange") {
                in_range = Some(indices.len());
            }
            indices.push(self.operand()?);
        }
        Ok(Op::GetElementPtr { ty, pointer, indices, in_range })
    }
}
