//! Draws a program's types, and writes them and their type tags as `clang` does.

use std::fmt::{self, Write};

use crate::constants;
use crate::dice::Dice;

/// How many elements every array has. It is a power of two.
pub(super) const LENGTH: u32 = 4;

// The first numbers of the nodes for the four integers, of their tags, and of the tags for fields.
const NODES: u32 = 20;
const TAGS: u32 = 30;
const FIELD_TAGS: u32 = 40;

/// Integers go by their size in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Int(u32),
    Array(u32),
    Struct,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Type::Int(bytes) => write!(f, "i{}", 8 * bytes),
            Type::Array(bytes) => write!(f, "[{LENGTH} x {}]", Type::Int(bytes)),
            Type::Struct => write!(f, "%struct.S"),
        }
    }
}

pub(super) struct Types {
    /// There are only two sizes of integer, so that places often have the same type.
    sizes: [u32; 2],
    pub(super) fields: Vec<Type>,
    has_tags: bool,
}

impl Types {
    pub(super) fn draw(dice: &mut Dice<'_, '_>) -> Types {
        let sizes = [dice.pick(&[4, 4, 8]), dice.pick(&[4, 8, 1, 2])];
        let field =
            |_| dice.pick(&[Type::Int, Type::Int, Type::Int, Type::Array])(dice.pick(&sizes));
        let fields = (0..3).map(field).collect();
        Types { sizes, fields, has_tags: dice.chance(70) }
    }

    pub(super) fn any(&self, dice: &mut Dice<'_, '_>) -> Type {
        let bytes = dice.pick(&self.sizes);
        dice.weighted(&[(3, Type::Int(bytes)), (2, Type::Array(self.sizes[0])), (4, Type::Struct)])
    }

    /// The integer that arithmetic is done in.
    pub(super) fn word(&self) -> u32 {
        self.sizes[0]
    }

    pub(super) fn align(&self, ty: Type) -> u32 {
        match ty {
            Type::Int(bytes) | Type::Array(bytes) => bytes,
            Type::Struct => self.fields.iter().map(|&field| self.align(field)).fold(1, u32::max),
        }
    }

    pub(super) fn size(&self, ty: Type) -> u32 {
        match ty {
            Type::Int(bytes) => bytes,
            Type::Array(bytes) => bytes * LENGTH,
            Type::Struct => self.end_of(self.fields.len()).next_multiple_of(self.align(ty)),
        }
    }

    /// Where the first `count` fields end.
    fn end_of(&self, count: usize) -> u32 {
        let after =
            |end: u32, &field: &Type| end.next_multiple_of(self.align(field)) + self.size(field);
        self.fields[..count].iter().fold(0, after)
    }

    /// A constant, with its type before it.
    pub(super) fn constant(&self, dice: &mut Dice<'_, '_>, ty: Type) -> String {
        let mut list = |members: &[Type]| {
            Vec::from_iter(members.iter().map(|&it| self.constant(dice, it))).join(", ")
        };
        match ty {
            Type::Int(_) => format!("{ty} {}", constants::small(dice)),
            Type::Array(bytes) => format!("{ty} [{}]", list(&[Type::Int(bytes); LENGTH as usize])),
            Type::Struct => format!("{ty} {{ {} }}", list(&self.fields)),
        }
    }

    /// What follows an access of an integer, which may be the struct's `field`.
    pub(super) fn annotation(&self, bytes: u32, field: Option<usize>) -> String {
        let tag = field.map_or(TAGS + bytes.ilog2(), |field| FIELD_TAGS + field as u32);
        format!("align {bytes}")
            + &String::from_iter(self.has_tags.then(|| format!(", !tbaa !{tag}")))
    }

    pub(super) fn definitions(&self) -> String {
        let fields = Vec::from_iter(self.fields.iter().map(Type::to_string));
        let mut text = format!("\n{} = type {{ {} }}\n", Type::Struct, fields.join(", "));
        if !self.has_tags {
            return text;
        }
        let node = |bytes: u32| format!("!{}", NODES + bytes.ilog2());
        let (root, whole) = ("!10", "!11");
        let _ = writeln!(text, "{root} = !{{!\"Simple C/C++ TBAA\"}}");
        for (bytes, name) in [(1, "omnipotent char"), (2, "short"), (4, "int"), (8, "long")] {
            let (own, parent) = (node(bytes), if bytes == 1 { root.to_owned() } else { node(1) });
            if bytes == 1 || self.sizes.contains(&bytes) {
                let _ = writeln!(text, "{own} = !{{!\"{name}\", {parent}, i64 0}}");
                let _ = writeln!(text, "!{} = !{{{own}, {own}, i64 0}}", TAGS + bytes.ilog2());
            }
        }
        let mut members = String::new();
        for (index, &field) in self.fields.iter().enumerate() {
            let offset = self.end_of(index).next_multiple_of(self.align(field));
            let own = node(if let Type::Int(bytes) = field { bytes } else { 1 });
            let _ = write!(members, ", {own}, i64 {offset}");
            let _ = writeln!(
                text,
                "!{} = !{{{whole}, {own}, i64 {offset}}}",
                FIELD_TAGS + index as u32
            );
        }
        text + &format!("{whole} = !{{!\"S\"{members}}}\n")
    }
}
