//! Lays out types, and flattens them into the scalars of phizz IR.
//!
//! Almost every type has a layout, so that it can be allocated and indexed. Fewer types can be the type of a
//! value.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use phizz_ir::{MAX_OBJECT_BYTES, Type};
use phizz_llvm::{self as llvm, AddressSpace, Name};
use rustc_hash::FxHashMap;

use super::layout::{Alignments, Layout};
use super::site::Site;
use crate::Parsed;
use crate::llvm::FLOAT_TYPES;

/// How deeply types may nest, through their names too.
const MAX_DEPTH: u32 = 100;
/// The most scalars that one value may consist of.
const MAX_SCALARS: u64 = 1024;

pub(super) const WIDE: &str = "an integer of over 128 bits";

#[derive(Clone)]
pub(super) struct Ty {
    pub(super) parts: Parts,
    /// The size in bytes, including the padding that an array element would have.
    pub(super) size: u64,
    pub(super) align: u64,
    /// The alignment of an object that does not state one.
    pub(super) preferred_align: u64,
    pub(super) scalar_count: u64,
    /// What it contains that no value can have.
    obstacle: Option<Obstacle>,
    depth: u32,
}

#[derive(Clone)]
pub(super) enum Parts {
    /// An integer, a float or a pointer.
    Scalar(Type),
    /// A vector is held as the list of its lanes. A reading that may be written out again holds it as one
    /// value of the type `whole`, if phizz IR has such a type.
    Vector {
        length: u64,
        lane: Rc<Ty>,
        whole: Option<Type>,
    },
    /// An [integer of over 128 bits](super::wide), and its words.
    Wide(Rc<[(u64, Ty)]>),
    Array(u64, Rc<Ty>),
    /// Each field and its offset. `void` is a struct with no fields.
    Struct(Rc<[(u64, Ty)]>),
    /// Only its size is known.
    Opaque,
}

#[derive(Clone, Copy)]
enum Obstacle {
    Keyword(&'static str),
    Described(&'static str),
}

impl Ty {
    fn new(parts: Parts, bytes: u64, [align, preferred_align]: Alignments) -> Ty {
        let size = bytes.next_multiple_of(align);
        Ty { parts, size, align, preferred_align, scalar_count: 1, obstacle: None, depth: 0 }
    }

    /// A field, an element or a word, and its offset.
    pub(super) fn member(&self, index: u64) -> Option<(u64, &Ty)> {
        match &self.parts {
            Parts::Array(length, element) => {
                (index < *length).then(|| (index * element.size, &**element))
            }
            Parts::Vector { length, lane, .. } => {
                (index < *length).then(|| (index * lane.packed_width() / 8, &**lane))
            }
            Parts::Struct(fields) | Parts::Wide(fields) => {
                fields.get(index as usize).map(|(offset, field)| (*offset, field))
            }
            _ => None,
        }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (u64, &Ty)> {
        (0..).map_while(|index| self.member(index))
    }

    pub(super) fn is_wide(&self) -> bool {
        matches!(self.parts, Parts::Wide(_))
    }

    pub(super) fn is_vector(&self) -> bool {
        matches!(self.parts, Parts::Vector { .. })
    }

    /// Whether it is a vector whose lanes do not each start on a byte.
    pub(super) fn is_packed(&self) -> bool {
        matches!(&self.parts, Parts::Vector { lane, .. } if !lane.packed_width().is_multiple_of(8))
    }

    pub(super) fn has_packed_member(&self) -> bool {
        let is_or_has = |(_, member): (u64, &Ty)| member.is_packed() || member.has_packed_member();
        self.scalar_count > 0 && self.is_aggregate() && self.members().any(is_or_has)
    }

    /// The bits that it takes as a lane of a vector.
    fn packed_width(&self) -> u64 {
        match self.parts {
            Parts::Scalar(ty) if ty != Type::Ptr => ty.width().into(),
            _ => 8 * self.size,
        }
    }

    /// The type of each scalar, and of each lane of a vector even if that is held whole.
    pub(super) fn lane_types(&self) -> Vec<Type> {
        self.scalar_types().into_iter().flat_map(Type::lanes).collect()
    }

    pub(super) fn is_aggregate(&self) -> bool {
        matches!(self.parts, Parts::Array(..) | Parts::Struct(_))
    }

    /// The type of the one value that holds this, unless it has members.
    pub(super) fn as_scalar(&self) -> Option<Type> {
        match self.parts {
            Parts::Scalar(ty) => Some(ty),
            Parts::Vector { whole, .. } => whole,
            _ => None,
        }
    }

    /// The scalars that a value of this type consists of, and their offsets.
    pub(super) fn scalars(&self) -> Vec<(u64, Type)> {
        let within = |(start, member): (u64, &Ty)| {
            member.scalars().into_iter().map(move |(offset, ty)| (start + offset, ty))
        };
        match self.as_scalar() {
            Some(ty) => vec![(0, ty)],
            None if self.scalar_count == 0 => Vec::new(),
            None => self.members().flat_map(within).collect(),
        }
    }

    pub(super) fn scalar_types(&self) -> Vec<Type> {
        self.scalars().into_iter().map(|(_, ty)| ty).collect()
    }

    /// The size of an object that holds `count` of these.
    pub(super) fn object_size(&self, count: u64, at: Site<'_>) -> Parsed<u32> {
        let size = u32::try_from(self.size.saturating_mul(count)).ok();
        size.filter(|&size| size <= MAX_OBJECT_BYTES).ok_or_else(|| {
            at.unsupported(format_args!("an object of over {} MiB", MAX_OBJECT_BYTES >> 20))
        })
    }

    /// The obstacle of an aggregate that has this as a member.
    fn obstacle_as_member(&self) -> Option<Obstacle> {
        self.obstacle.or(self.is_wide().then_some(Obstacle::Described(WIDE)))
    }
}

pub(super) struct Types<'a> {
    source: &'a llvm::Module,
    pub(super) layout: Layout,
    /// The value of `vscale`. Only an exact reading has one, and only it splits every vector into lanes.
    vscale: Option<u64>,
    /// Whether `vscale` has been used, in the current definition and in any.
    is_scaling: Cell<bool>,
    has_scaled: Cell<bool>,
    named: RefCell<FxHashMap<Name, Ty>>,
    depth: Cell<u32>,
}

impl<'a> Types<'a> {
    pub(super) fn new(source: &'a llvm::Module, layout: Layout, vscale: Option<u64>) -> Types<'a> {
        let (is_scaling, has_scaled, named, depth) = Default::default();
        Types { source, layout, vscale, is_scaling, has_scaled, named, depth }
    }

    pub(super) fn vscale(&self, at: Site<'_>) -> Parsed<u64> {
        let vscale = self.vscale.ok_or_else(|| at.unsupported_word("vscale"))?;
        self.is_scaling.set(true);
        self.has_scaled.set(true);
        Ok(vscale)
    }

    /// Whether `vscale` has been used since the last call.
    pub(super) fn take_scaling(&self) -> bool {
        self.is_scaling.take()
    }

    pub(super) fn used_vscale(&self) -> Option<u64> {
        self.vscale.filter(|_| self.has_scaled.get())
    }

    /// Lays out the type of a value, which must be small enough to flatten into scalars.
    pub(super) fn of_value(&self, ty: &llvm::Type, at: Site<'_>) -> Parsed<Ty> {
        let ty = self.of(ty, at)?;
        match ty.obstacle {
            Some(Obstacle::Keyword(word)) => Err(at.unsupported_word(word)),
            Some(Obstacle::Described(what)) => Err(at.unsupported(what)),
            None if ty.scalar_count > MAX_SCALARS => {
                Err(at.unsupported(format_args!("a value of over {MAX_SCALARS} parts")))
            }
            None => Ok(ty),
        }
    }

    pub(super) fn of(&self, ty: &llvm::Type, at: Site<'_>) -> Parsed<Ty> {
        match ty {
            &llvm::Type::Int(width) => self.int(width, at),
            llvm::Type::Pointer { space: AddressSpace::Number(space), .. } => {
                let layout = self.layout.pointer(*space);
                let parts = if *space == 0 { Parts::Scalar(Type::Ptr) } else { Parts::Opaque };
                let ty = Ty::new(parts, layout.width.div_ceil(8).into(), layout.alignments);
                Ok(Ty { obstacle: (*space != 0).then_some(Obstacle::Keyword("addrspace")), ..ty })
            }
            &llvm::Type::Float(kind) => {
                let (width, own) =
                    (kind.width(), FLOAT_TYPES.iter().find(|(name, _)| *name == kind.keyword()));
                let parts = own.map_or(Parts::Opaque, |&(_, own)| Parts::Scalar(Type::Float(own)));
                let ty = Ty::new(parts, (width / 8).into(), self.layout.float(width));
                Ok(Ty { obstacle: own.is_none().then(|| Obstacle::Keyword(kind.keyword())), ..ty })
            }
            llvm::Type::Void => self.structure(Vec::new(), true, at),
            llvm::Type::Array(length, element) => array(*length, self.nested(element, at)?, at),
            llvm::Type::Vector { length, element, is_scalable } => {
                let scale = if *is_scalable { self.vscale(at)? } else { 1 };
                self.vector(length.saturating_mul(scale), self.nested(element, at)?, at)
            }
            llvm::Type::Struct { fields, is_packed } => {
                let fields = fields.iter().map(|field| self.nested(field, at));
                self.structure(fields.collect::<Parsed<_>>()?, *is_packed, at)
            }
            llvm::Type::Named(name) => self.named(name, at),
            llvm::Type::Pointer { .. } => Err(at.unsupported_word("addrspace")),
            llvm::Type::Target { .. } => Err(at.unsupported_word("target")),
            llvm::Type::Function(_) => Err(at.error("a function's type cannot be used here")),
            _ => Err(at.unsupported_word(ty)),
        }
    }

    fn nested(&self, ty: &llvm::Type, at: Site<'_>) -> Parsed<Ty> {
        let too_deep = || at.unsupported(format_args!("nesting over {MAX_DEPTH} deep"));
        if self.depth.get() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth.update(|depth| depth + 1);
        let result = self.of(ty, at);
        self.depth.update(|depth| depth - 1);
        // A named type that was laid out earlier is not entered again, so it brings its own depth.
        result.and_then(|ty| if ty.depth < MAX_DEPTH { Ok(ty) } else { Err(too_deep()) })
    }

    fn named(&self, name: &Name, at: Site<'_>) -> Parsed<Ty> {
        if let Some(ty) = self.named.borrow().get(name) {
            return Ok(ty.clone());
        }
        let on_name = || at.on(format!("%{name}"));
        let was_scaling = self.is_scaling.take();
        let ty = match self.source.types.get(name) {
            None => return Err(on_name().error(format!("there is no type `%{name}`"))),
            Some(None) => return Err(on_name().unsupported("`opaque`")),
            Some(Some(definition)) => self.nested(definition, at)?,
        };
        // Each use of a scalable type must be seen, so such a type is not kept.
        if !self.is_scaling.replace(was_scaling || self.is_scaling.get()) {
            self.named.borrow_mut().insert(name.clone(), ty.clone());
        }
        Ok(ty)
    }

    fn int(&self, width: u32, at: Site<'_>) -> Parsed<Ty> {
        let of = |parts: Parts| Ty::new(parts, width.div_ceil(8).into(), self.layout.int(width));
        if width <= Type::MAX_WIDTH.into() {
            return Ok(of(Parts::Scalar(Type::Int(width as u8))));
        } else if u64::from(width) > 64 * MAX_SCALARS {
            return Err(at.unsupported_word(format_args!("i{width}")));
        }
        let word = |low: u32| Ok((u64::from(low / 8), self.int((width - low).min(64), at)?));
        let words = (0..width).step_by(64).map(word).collect::<Parsed<_>>()?;
        Ok(Ty { scalar_count: width.div_ceil(64).into(), ..of(Parts::Wide(words)) })
    }

    fn vector(&self, length: u64, lane: Ty, at: Site<'_>) -> Parsed<Ty> {
        let Parts::Scalar(scalar) = lane.parts else {
            return Err(at.unsupported("a vector of this type"));
        };
        let width = u32::try_from(length.saturating_mul(lane.packed_width()));
        let width = width.map_err(|_| at.unsupported("a type this large"))?;
        if length == 0 {
            return Err(at.error("a vector needs at least one lane"));
        }
        let whole = scalar.times(length as usize).filter(|_| self.vscale.is_none());
        let parts = Parts::Vector { length, lane: lane.into(), whole };
        let ty = Ty::new(parts, width.div_ceil(8).into(), self.layout.vector(width));
        Ok(Ty { scalar_count: if whole.is_some() { 1 } else { length }, depth: 1, ..ty })
    }

    fn structure(&self, fields: Vec<Ty>, is_packed: bool, at: Site<'_>) -> Parsed<Ty> {
        let too_large = || at.unsupported("a type this large");
        let obstacle = fields.iter().find_map(Ty::obstacle_as_member);
        let depth = 1 + fields.iter().map(|field| field.depth).max().unwrap_or(0);
        let (mut size, mut align, mut scalar_count, mut placed) = (0_u64, 1, 0_u64, Vec::new());
        for field in fields {
            let own = if is_packed { 1 } else { field.align };
            let offset = size.checked_next_multiple_of(own).ok_or_else(too_large)?;
            size = offset.checked_add(field.size).ok_or_else(too_large)?;
            align = align.max(own);
            scalar_count = scalar_count.saturating_add(field.scalar_count);
            placed.push((offset, field));
        }
        let [least, preferred] = self.layout.structs;
        let align = if is_packed { 1 } else { align.max(least) };
        let size = size.checked_next_multiple_of(align).ok_or_else(too_large)?;
        let (parts, preferred_align) = (Parts::Struct(placed.into()), align.max(preferred));
        Ok(Ty { parts, size, align, preferred_align, scalar_count, obstacle, depth })
    }
}

fn array(length: u64, element: Ty, at: Site<'_>) -> Parsed<Ty> {
    Ok(Ty {
        size: length
            .checked_mul(element.size)
            .ok_or_else(|| at.unsupported("a type this large"))?,
        align: element.align,
        preferred_align: element.preferred_align,
        scalar_count: length.saturating_mul(element.scalar_count),
        obstacle: element.obstacle_as_member(),
        depth: element.depth + 1,
        parts: Parts::Array(length, element.into()),
    })
}
