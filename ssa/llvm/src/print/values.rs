//! Prints types, values, attributes and metadata.

use std::fmt::{self, Display, Formatter, from_fn};

use super::{commas, each, ellipsis};
use crate::{
    AddressSpace, Argument, Attachment, Attribute, Brackets, DebugRecord, Expression, Field,
    FunctionType, InlineAsm, Metadata, Op, Operand, Type, Value,
};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Type::Void => f.write_str("void"),
            Type::Int(width) => write!(f, "i{width}"),
            Type::Float(kind) => f.write_str(kind.keyword()),
            Type::Pointer { pointee, space } => {
                let space = each(" ", (*space != AddressSpace::DEFAULT).then_some(space));
                match pointee {
                    Some(pointee) => write!(f, "{pointee}{space}*"),
                    None => write!(f, "ptr{space}"),
                }
            }
            Type::Array(length, element) => write!(f, "[{length} x {element}]"),
            Type::Vector { length, element, is_scalable } => {
                write!(f, "<{}{length} x {element}>", if *is_scalable { "vscale x " } else { "" })
            }
            Type::Struct { fields, is_packed: false } => braced(fields).fmt(f),
            Type::Struct { fields, is_packed: true } => write!(f, "<{}>", braced(fields)),
            Type::Named(name) => write!(f, "%{name}"),
            Type::Function(function) => function.fmt(f),
            Type::Label => f.write_str("label"),
            Type::Metadata => f.write_str("metadata"),
            Type::Token => f.write_str("token"),
            Type::X86Mmx => f.write_str("x86_mmx"),
            Type::X86Amx => f.write_str("x86_amx"),
            Type::Target { name, types, numbers } => {
                write!(f, "target(\"{name}\"{}{})", each(", ", types), each(", ", numbers))
            }
        }
    }
}

fn braced(fields: &[impl Display]) -> impl Display {
    from_fn(move |f| match fields {
        [] => f.write_str("{}"),
        _ => write!(f, "{{ {} }}", commas(fields)),
    })
}

impl Display for FunctionType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rest = ellipsis(self.is_variadic, self.parameters.len());
        write!(f, "{} ({}{rest})", self.result, commas(&self.parameters))
    }
}

impl Display for AddressSpace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            AddressSpace::Number(number) => write!(f, "addrspace({number})"),
            AddressSpace::Symbolic(name) => write!(f, "addrspace(\"{name}\")"),
        }
    }
}

impl Operand {
    /// Shows the value without its type.
    pub fn untyped(&self) -> impl Display {
        from_fn(move |f| match (&self.ty, &self.value) {
            (Type::Int(1), Value::Int(number)) => (number & 1 == 1).fmt(f),
            (_, value) => value.fmt(f),
        })
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.untyped())
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Value::Local(name) => write!(f, "%{name}"),
            Value::Global(name) => write!(f, "@{name}"),
            Value::Int(number) => number.fmt(f),
            Value::Number(text) => f.write_str(text),
            Value::Null => f.write_str("null"),
            Value::None => f.write_str("none"),
            Value::Undef => f.write_str("undef"),
            Value::Poison => f.write_str("poison"),
            Value::Zero => f.write_str("zeroinitializer"),
            Value::Bytes(text) => write!(f, "c\"{text}\""),
            Value::Aggregate(Brackets::Array, members) => write!(f, "[{}]", commas(members)),
            Value::Aggregate(Brackets::Vector, members) => write!(f, "<{}>", commas(members)),
            Value::Aggregate(Brackets::Struct, members) => braced(members).fmt(f),
            Value::Aggregate(Brackets::PackedStruct, members) => write!(f, "<{}>", braced(members)),
            Value::Expression(expression) => expression.fmt(f),
            Value::Applied(keyword, operands) => write!(f, "{keyword} ({})", commas(operands)),
            Value::Marked(keyword, name) => write!(f, "{keyword} @{name}"),
            Value::BlockAddress { function, block } => {
                write!(f, "blockaddress(@{function}, %{block})")
            }
            Value::Asm(asm) => {
                let InlineAsm { flags, code, constraints } = &**asm;
                write!(f, "asm{} \"{code}\", \"{constraints}\"", each(" ", flags))
            }
            Value::Metadata(metadata) => metadata.fmt(f),
        }
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} ", self.op.opcode(), each(" ", &self.flags))?;
        match &self.op {
            Op::Binary(_, operands) => write!(f, "({})", commas(operands)),
            Op::ICmp(predicate, operands) => {
                write!(f, "{} ({})", predicate.keyword(), commas(operands))
            }
            Op::FCmp(predicate, operands) => write!(f, "{predicate} ({})", commas(operands)),
            op => write!(f, "({})", op.after_flags()),
        }
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Attribute::Group(id) => write!(f, "#{id}"),
            Attribute::String(key, None) => write!(f, "\"{key}\""),
            Attribute::String(key, Some(value)) => write!(f, "\"{key}\"=\"{value}\""),
            Attribute::Keyword(keyword, argument) => match argument {
                Argument::None => f.write_str(keyword),
                Argument::Number(number) => write!(f, "{keyword} {number}"),
                Argument::Assigned(number) => write!(f, "{keyword}={number}"),
                Argument::String(text) => write!(f, "{keyword} \"{text}\""),
                Argument::Type(ty) => write!(f, "{keyword}({ty})"),
                Argument::Comdat(name) => write!(f, "{keyword}(${name})"),
                Argument::Operand(operand) => write!(f, "{keyword} {operand}"),
                Argument::List(items) => write!(f, "{keyword}({})", commas(items)),
            },
        }
    }
}

impl Display for Metadata {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Metadata::Null => f.write_str("null"),
            Metadata::Reference(id) => write!(f, "!{id}"),
            Metadata::String(text) => write!(f, "!\"{text}\""),
            Metadata::Value(operand) => operand.fmt(f),
            Metadata::Tuple(members) => write!(f, "!{{{}}}", commas(members)),
            Metadata::Node(kind, fields) => write!(f, "!{kind}({})", commas(fields)),
            Metadata::Word(word) => f.write_str(word),
            Metadata::Quoted(text) => write!(f, "\"{text}\""),
            Metadata::Braced(members) => write!(f, "{{{}}}", commas(members)),
        }
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{name}: {}", self.value),
            None => self.value.fmt(f),
        }
    }
}

impl Display for Attachment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "!{} {}", self.kind, self.node)
    }
}

impl Display for DebugRecord {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "#{}({})", self.kind, commas(&self.arguments))
    }
}
