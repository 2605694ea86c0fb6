//! Metadata, including debug information.

use crate::{Operand, Place, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Metadata {
    Null,
    /// `!7`
    Reference(u32),
    /// `!"text"`
    String(Text),
    Value(Box<Operand>),
    /// `!{…}`
    Tuple(Vec<Metadata>),
    /// A specialized node, such as `!DILocation(line: 3, scope: !1)`.
    Node(Text, Vec<Field>),
    /// In a field: a number, a keyword, or flags joined by `|`.
    Word(Text),
    /// In a field: `"text"`.
    Quoted(Text),
    /// In a field: `{…}`.
    Braced(Vec<Metadata>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: Option<Text>,
    pub value: Metadata,
}

/// What `!7` stands for.
#[derive(Clone, Debug)]
pub struct MetadataDefinition {
    pub is_distinct: bool,
    pub node: Metadata,
    pub place: Place,
}

/// As in `!range !7`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub kind: Text,
    pub node: Metadata,
}

/// As in `#dbg_value(…)`, whose kind is `dbg_value`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DebugRecord {
    pub kind: Text,
    pub arguments: Vec<Metadata>,
}
