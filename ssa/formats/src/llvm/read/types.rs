//! Reads types, and computes their sizes and field offsets under the module's data layout.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use phizz_ir::Type;
use rustc_hash::FxHashMap;

use super::tokens::{Cursor, Kind};
use crate::Parsed;

/// How deeply types and constants may nest.
const MAX_DEPTH: u32 = 100;
/// The most integers and pointers that one value may consist of.
const MAX_SCALARS: u64 = 1024;

const UNSUPPORTED: [&str; 13] = [
    "half",
    "bfloat",
    "float",
    "double",
    "fp128",
    "x86_fp80",
    "ppc_fp128",
    "x86_mmx",
    "x86_amx",
    "token",
    "metadata",
    "target",
    "opaque",
];

#[derive(Clone, PartialEq)]
pub(super) struct Ty {
    pub(super) parts: Parts,
    /// The size in bytes, including the padding that an array element would have.
    pub(super) size: u64,
    pub(super) align: u64,
    /// How many integers and pointers it consists of.
    pub(super) scalar_count: u64,
    /// Whether it is an [integer of over 128 bits](super::wide).
    pub(super) is_wide: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Parts {
    Scalar(Type),
    Array(u64, Rc<Ty>),
    /// Each field and its offset. `void` is a struct with no fields.
    Struct(Rc<[(u64, Ty)]>),
}

impl Ty {
    /// A field or an element, and its offset.
    pub(super) fn member(&self, index: u64) -> Option<(u64, &Ty)> {
        match &self.parts {
            Parts::Scalar(_) => None,
            Parts::Array(length, element) => {
                (index < *length).then(|| (index * element.size, &**element))
            }
            Parts::Struct(fields) => {
                fields.get(index as usize).map(|(offset, field)| (*offset, field))
            }
        }
    }

    /// The integer or pointer type that this is, or else an error that points to `at`.
    pub(super) fn as_scalar(&self, at: Cursor<'_>) -> Parsed<Type> {
        match self.parts {
            Parts::Scalar(ty) => Ok(ty),
            _ if self.is_wide => Err(at.unsupported("this use of an integer of over 128 bits")),
            _ => Err(at.expected("an integer or a pointer")),
        }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (u64, &Ty)> {
        (0..).map_while(|index| self.member(index))
    }

    /// The integers and pointers that a value of this type consists of, and their offsets.
    pub(super) fn scalars(&self) -> Vec<(u64, Type)> {
        let within = |(start, member): (u64, &Ty)| {
            member.scalars().into_iter().map(move |(offset, ty)| (start + offset, ty))
        };
        match self.parts {
            Parts::Scalar(ty) => vec![(0, ty)],
            _ if self.scalar_count == 0 => Vec::new(),
            _ => self.members().flat_map(within).collect(),
        }
    }

    /// Whether a store of it covers bytes that belong to none of its scalars.
    pub(super) fn has_padding(&self) -> bool {
        let is_aggregate = !matches!(self.parts, Parts::Scalar(_)) && !self.is_wide;
        let filled = || self.scalars().iter().map(|(_, ty)| u64::from(ty.bytes())).sum::<u64>();
        is_aggregate && filled() < self.size
    }

    pub(super) fn scalar_types(&self) -> Vec<Type> {
        self.scalars().into_iter().map(|(_, ty)| ty).collect()
    }
}

pub(super) fn is_type_keyword(word: &str) -> bool {
    matches!(word, "void" | "ptr" | "label")
        || int_width(word).is_some()
        || UNSUPPORTED.contains(&word)
}

fn int_width(word: &str) -> Option<u32> {
    word.strip_prefix('i')?.parse().ok().filter(|&width| width > 0)
}

/// The ABI alignment and the preferred alignment, in bytes.
type Alignments = [u64; 2];

/// A module's named types and data layout.
pub(super) struct Types<'a> {
    pub(super) definitions: FxHashMap<&'a str, Cursor<'a>>,
    known: RefCell<FxHashMap<&'a str, Ty>>,
    /// Each entry applies to integers of up to its width.
    int_alignments: BTreeMap<u32, Alignments>,
    pointer_alignments: Alignments,
    struct_alignments: Alignments,
    depth: Cell<u32>,
}

impl<'a> Types<'a> {
    /// Starts with LLVM's default layout.
    pub(super) fn new() -> Types<'a> {
        let int_alignments =
            BTreeMap::from([(8, [1; 2]), (16, [2; 2]), (32, [4; 2]), (64, [4, 8])]);
        Types {
            definitions: FxHashMap::default(),
            known: RefCell::default(),
            int_alignments,
            pointer_alignments: [8; 2],
            struct_alignments: [1, 8],
            depth: Cell::new(0),
        }
    }

    /// Applies one entry of a data layout, and returns whether it is supported. Pointers must have 64 bits.
    pub(super) fn set_layout(&mut self, entry: &str) -> bool {
        let (key, fields) = entry.split_once(':').unwrap_or((entry, ""));
        let bits: Vec<u64> = fields.split(':').map_while(|field| field.parse().ok()).collect();
        let alignments = |bits: &[u64]| {
            Some([bits.first()?, bits.get(1).or(bits.first())?].map(|bits| (bits / 8).max(1)))
        };
        match (key, &bits[..]) {
            _ if let (Some(width), Some(found)) = (int_width(key), alignments(&bits)) => {
                self.int_alignments.insert(width, found);
            }
            ("p" | "p0", [64, rest @ ..])
                if let (Some(found), None | Some(64)) = (alignments(rest), rest.get(2)) =>
            {
                self.pointer_alignments = found
            }
            ("a" | "a0", _) if let Some(found @ [1, _]) = alignments(&bits) => {
                self.struct_alignments = found
            }
            ("p" | "p0", _) => return false,
            ("" | "e" | "A0" | "P0" | "G0", _) => {}
            // These entries concern unsupported types and address spaces, or matter only to a back end.
            _ => return key.starts_with(['f', 'v', 'p', 'n', 'm', 's', 'S', 'F']),
        }
        true
    }

    /// The alignment of an object that does not state one.
    pub(super) fn preferred_alignment(&self, ty: &Ty) -> u64 {
        match &ty.parts {
            &Parts::Scalar(scalar) => self.alignments(scalar)[1],
            Parts::Array(_, element) => self.preferred_alignment(element),
            Parts::Struct(_) if ty.is_wide => ty.align,
            Parts::Struct(_) => ty.align.max(self.struct_alignments[1]),
        }
    }

    /// Runs `read` one nesting level deeper, or fails at the depth limit.
    pub(super) fn nested<T>(&self, at: Cursor<'a>, read: impl FnOnce() -> Parsed<T>) -> Parsed<T> {
        if self.depth.get() == MAX_DEPTH {
            return Err(at.unsupported(format_args!("nesting over {MAX_DEPTH} deep")));
        }
        self.depth.update(|depth| depth + 1);
        let result = read();
        self.depth.update(|depth| depth - 1);
        result
    }

    /// Reads the type of a value, which must be small enough to flatten into scalars.
    pub(super) fn read_value_type(&self, at: &mut Cursor<'a>) -> Parsed<Ty> {
        let (start, ty) = (*at, self.read(at)?);
        if ty.scalar_count > MAX_SCALARS {
            return Err(start.unsupported(format_args!("a value of over {MAX_SCALARS} parts")));
        }
        Ok(ty)
    }

    pub(super) fn read_scalar(&self, at: &mut Cursor<'a>) -> Parsed<Type> {
        let start = *at;
        self.read(at)?.as_scalar(start)
    }

    pub(super) fn read(&self, at: &mut Cursor<'a>) -> Parsed<Ty> {
        if skip_typed_pointer(at) {
            return Ok(self.scalar(Type::Ptr));
        }
        let (start, word) = (*at, at.keyword());
        let token = at.next();
        match word {
            _ if let Some(width) = int_width(word) => match u8::try_from(width) {
                Ok(width @ ..=Type::MAX_WIDTH) => Ok(self.scalar(Type::Int(width))),
                _ if u64::from(width) <= 64 * MAX_SCALARS => {
                    let words =
                        (0..width).step_by(64).zip((0..).step_by(8)).map(|(low, offset)| {
                            (offset, self.scalar(Type::Int((width - low).min(64) as u8)))
                        });
                    let align = self.scalar(Type::Int(Type::MAX_WIDTH)).align;
                    let size = u64::from(width.div_ceil(8)).next_multiple_of(align);
                    Ok(Ty {
                        parts: Parts::Struct(words.collect()),
                        size,
                        align,
                        scalar_count: width.div_ceil(64).into(),
                        is_wide: true,
                    })
                }
                _ => Err(start.unsupported(format_args!("`{word}`"))),
            },
            "ptr" if at.keyword() == "addrspace" => Err(at.unsupported("`addrspace`")),
            "ptr" => Ok(self.scalar(Type::Ptr)),
            "void" => structure(Vec::new(), false, start),
            "[" => {
                let length = at.count()?;
                at.expect("x")?;
                let element = self.nested(start, || self.read(at))?;
                at.expect("]")?;
                let size = length
                    .checked_mul(element.size)
                    .ok_or_else(|| start.unsupported("a type this large"))?;
                let (align, scalar_count) =
                    (element.align, length.saturating_mul(element.scalar_count));
                Ok(Ty {
                    parts: Parts::Array(length, Rc::new(element)),
                    size,
                    align,
                    scalar_count,
                    is_wide: false,
                })
            }
            "<" if !at.eat("{") => Err(start.unsupported("a vector")),
            "{" | "<" => {
                let fields = self.nested(start, || at.list("}", |at| self.read(at)))?;
                if word == "<" {
                    at.expect(">")?;
                }
                structure(fields, word == "<", start)
            }
            _ if token.kind == Kind::Local => self.named(token.text, start),
            _ if UNSUPPORTED.contains(&word) => Err(start.unsupported(format_args!("`{word}`"))),
            _ => Err(start.expected("a type")),
        }
    }

    fn named(&self, name: &'a str, at: Cursor<'a>) -> Parsed<Ty> {
        if let Some(ty) = self.known.borrow().get(name) {
            return Ok(ty.clone());
        }
        let mut definition = *self
            .definitions
            .get(name)
            .ok_or_else(|| at.error(format!("there is no type `%{name}`")))?;
        let ty = self.nested(at, || self.read(&mut definition))?;
        self.known.borrow_mut().insert(name, ty.clone());
        Ok(ty)
    }

    pub(super) fn pointer(&self) -> Ty {
        self.scalar(Type::Ptr)
    }

    fn alignments(&self, ty: Type) -> Alignments {
        let mut fitting = self.int_alignments.range(ty.width()..);
        match fitting.next().or(self.int_alignments.last_key_value()) {
            Some((_, &alignments)) if ty != Type::Ptr => alignments,
            _ => self.pointer_alignments,
        }
    }

    fn scalar(&self, ty: Type) -> Ty {
        let [align, _] = self.alignments(ty);
        Ty {
            parts: Parts::Scalar(ty),
            size: u64::from(ty.bytes()).next_multiple_of(align),
            align,
            scalar_count: 1,
            is_wide: false,
        }
    }
}

fn structure(fields: Vec<Ty>, is_packed: bool, at: Cursor<'_>) -> Parsed<Ty> {
    let too_large = || at.unsupported("a type this large");
    let (mut size, mut align, mut scalar_count, mut placed) = (0_u64, 1, 0_u64, Vec::new());
    for field in fields {
        let own = if is_packed { 1 } else { field.align };
        let offset = size.checked_next_multiple_of(own).ok_or_else(too_large)?;
        size = offset.checked_add(field.size).ok_or_else(too_large)?;
        (align, scalar_count) = (align.max(own), scalar_count.saturating_add(field.scalar_count));
        placed.push((offset, field));
    }
    let size = size.checked_next_multiple_of(align).ok_or_else(too_large)?;
    Ok(Ty { parts: Parts::Struct(placed.into()), size, align, scalar_count, is_wide: false })
}

/// Skips a pointer type written `T*`, as before LLVM 15, and returns whether there was one.
fn skip_typed_pointer(at: &mut Cursor<'_>) -> bool {
    let (mut ahead, mut is_pointer) = (*at, false);
    while ahead.skip().is_ok() {
        while ahead.eat("*") {
            (*at, is_pointer) = (ahead, true);
        }
        if ahead.keyword() != "(" {
            break;
        }
    }
    is_pointer
}
