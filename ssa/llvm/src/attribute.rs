//! Attributes, flags and every other optional word, which all share one shape.

use crate::{Name, Operand, Text, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Keyword(Text, Argument),
    /// `"key"` or `"key"="value"`
    String(Text, Option<Text>),
    /// `#0`
    Group(u32),
}

/// What follows an attribute's keyword.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    None,
    /// As in `align 8` and `cc 10`.
    Number(u64),
    /// As in `align=8`, which is how a group writes it.
    Assigned(u64),
    /// As in `section ".text"`.
    String(Text),
    /// As in `byval(i32)`.
    Type(Type),
    /// As in `comdat($name)`.
    Comdat(Name),
    /// As in `personality ptr @f`.
    Operand(Box<Operand>),
    /// Anything else in parentheses, split at its commas and spaced as LLVM prints it. For example,
    /// `memory(read, argmem: write)` has the items `read` and `argmem: write`.
    List(Vec<Text>),
}

impl Attribute {
    pub fn word(keyword: &str) -> Attribute {
        Attribute::Keyword(keyword.into(), Argument::None)
    }

    /// The keyword, which is empty for a string or a group.
    pub fn keyword(&self) -> &str {
        match self {
            Attribute::Keyword(keyword, _) => keyword,
            _ => "",
        }
    }

    /// The items of an argument in parentheses.
    pub fn items(&self) -> &[Text] {
        match self {
            Attribute::Keyword(_, Argument::List(items)) => items,
            _ => &[],
        }
    }

    /// The argument, if that is one number, however it is written.
    pub fn number(&self) -> Option<u64> {
        match (self, self.items()) {
            (Attribute::Keyword(_, Argument::Number(number) | Argument::Assigned(number)), _) => {
                Some(*number)
            }
            (_, [item]) => item.parse().ok(),
            _ => None,
        }
    }
}
