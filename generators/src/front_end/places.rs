//! Chooses places in memory, and reads, writes and copies them.

use super::expressions::Number;
use super::function::Writer;
use super::types::{LENGTH, Type};

const MEMCPY: &str = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)";
const MEMMOVE: &str = "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)";
const MEMSET: &str = "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)";

/// An object, or a part of one.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) address: String,
    pub(super) ty: Type,
    pub(super) rights: Rights,
    /// Its index, if it is known to be a field of the struct.
    field: Option<usize>,
}

/// What may be done through a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rights {
    pub(super) is_writable: bool,
    pub(super) may_escape: bool,
    pub(super) is_volatile: bool,
}

impl Rights {
    pub(super) const ALL: Rights =
        Rights { is_writable: true, may_escape: true, is_volatile: false };
    pub(super) const READ: Rights =
        Rights { is_writable: false, may_escape: false, is_volatile: false };
    pub(super) const WRITE: Rights = Rights { is_writable: true, ..Rights::READ };

    fn include(self, needed: Rights) -> bool {
        self.is_writable >= needed.is_writable && self.may_escape >= needed.may_escape
    }

    fn volatility(self) -> &'static str {
        if self.is_volatile { "volatile " } else { "" }
    }
}

impl Place {
    pub(super) fn new(address: String, ty: Type, rights: Rights) -> Place {
        Place { address, ty, rights, field: None }
    }
}

impl Writer<'_, '_, '_> {
    /// Picks an object that `is_wanted` accepts. The newest is favoured, so that statements work on the same memory.
    fn object(&mut self, is_wanted: impl Fn(&Place) -> bool) -> Option<Place> {
        let mut objects = self.objects.iter().filter(|object| is_wanted(object));
        if self.dice.chance(30) { objects.next_back() } else { self.dice.among(objects) }.cloned()
    }

    /// Picks a place of type `ty`, which may be a member of another.
    pub(super) fn place_of(&mut self, ty: Type, needed: Rights) -> Option<Place> {
        let field = self.dice.among(
            (0..self.program.types.fields.len()).filter(|&it| self.program.types.fields[it] == ty),
        );
        let holds = |whole: Type| match (whole, ty) {
            (Type::Array(own), Type::Int(bytes)) => own == bytes,
            _ => whole == ty || whole == Type::Struct && field.is_some(),
        };
        let object =
            self.object(|it| it.rights.include(needed) && !it.rights.is_volatile && holds(it.ty))?;
        Some(match (object.ty, field) {
            _ if object.ty == ty => object,
            (Type::Struct, Some(field)) => self.member(&object, field),
            _ => self.any_member(&object),
        })
    }

    /// Picks an integer in memory. If there is no other, it is the function's sum.
    pub(super) fn scalar(&mut self, needed: Rights) -> Place {
        let object = self.object(|it| it.rights.include(needed)).unwrap_or(self.sum.clone());
        self.scalar_in(object)
    }

    pub(super) fn scalar_in(&mut self, mut place: Place) -> Place {
        while !matches!(place.ty, Type::Int(_)) {
            place = self.any_member(&place);
        }
        place
    }

    fn any_member(&mut self, whole: &Place) -> Place {
        if whole.ty == Type::Struct || self.counters.is_empty() && self.dice.chance(70) {
            let index = self.dice.below(self.member_count(whole.ty));
            return self.member(whole, index);
        }
        let index = self.index();
        self.element(whole, &index)
    }

    pub(super) fn member_count(&self, ty: Type) -> usize {
        match ty {
            Type::Int(_) => 0,
            Type::Array(_) => LENGTH as usize,
            Type::Struct => self.program.types.fields.len(),
        }
    }

    pub(super) fn member(&mut self, whole: &Place, index: usize) -> Place {
        let Place { address, ty: ty @ Type::Struct, rights, .. } = whole else {
            return self.element(whole, &index.to_string());
        };
        let address = self
            .value(format_args!("getelementptr inbounds {ty}, ptr {address}, i32 0, i32 {index}"));
        Place { address, ty: self.program.types.fields[index], rights: *rights, field: Some(index) }
    }

    fn element(&mut self, Place { address, ty, rights, .. }: &Place, index: &str) -> Place {
        let address = self
            .value(format_args!("getelementptr inbounds {ty}, ptr {address}, i64 0, i64 {index}"));
        Place::new(address, Type::Int(self.program.types.align(*ty)), *rights)
    }

    /// A pointer to one of two places of a type, as `c ? &a : &b` gives.
    pub(super) fn either_place(&mut self) -> Option<Place> {
        let first = self.object(|it| !it.rights.is_volatile)?;
        let (second, condition) = (self.place_of(first.ty, first.rights)?, self.condition());
        let address = self.value(format_args!(
            "select i1 {condition}, ptr {}, ptr {}",
            first.address, second.address
        ));
        Some(Place::new(address, first.ty, first.rights))
    }

    pub(super) fn load(&mut self, Place { address, ty, rights, field }: &Place) -> Number {
        let bytes = self.program.types.size(*ty);
        let notes = self.program.types.annotation(bytes, *field);
        let value =
            self.value(format_args!("load {}{ty}, ptr {address}, {notes}", rights.volatility()));
        self.promote(value, bytes)
    }

    pub(super) fn store(&mut self, Place { address, ty, rights, field }: &Place, number: Number) {
        let bytes = self.program.types.size(*ty);
        let (value, notes) =
            (self.convert(number, bytes), self.program.types.annotation(bytes, *field));
        self.line(format_args!(
            "store {}{ty} {value}, ptr {address}, {notes}",
            rights.volatility()
        ));
    }

    /// Two places of one type are either the same or apart, and `memcpy` allows both.
    pub(super) fn copy(&mut self, to: &Place, from: &Place) {
        let (name, declaration) =
            if self.dice.chance(15) { ("memmove", MEMMOVE) } else { ("memcpy", MEMCPY) };
        let (size, align) = (self.program.types.size(to.ty), self.program.types.align(to.ty));
        let [to, from] = [to, from].map(|place| format!("ptr align {align} {}", place.address));
        self.program.intrinsics.insert(declaration);
        self.line(format_args!(
            "call void @llvm.{name}.p0.p0.i64({to}, {from}, i64 {size}, i1 false)"
        ));
    }

    /// Sets the first `size` bytes.
    pub(super) fn fill(&mut self, Place { address, ty, .. }: &Place, size: u32) {
        let (byte, align) = (self.dice.pick(&[0, 0, 0, -1, 1]), self.program.types.align(*ty));
        self.program.intrinsics.insert(MEMSET);
        self.line(format_args!("call void @llvm.memset.p0.i64(ptr align {align} {address}, i8 {byte}, i64 {size}, i1 false)"));
    }
}
