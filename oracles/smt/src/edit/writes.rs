//! Tells, without a solver, which of a memory's writes an access may meet.

use phizz_ir::{Semantics, Type};

use super::term::{Kind, Pedigree, Term, Terms};

/// One store or fill in a memory's history.
pub(super) struct Write {
    pub(super) older: Term,
    pub(super) start: Term,
    pub(super) bytes: u32,
    /// The value written. A fill repeats it.
    pub(super) value: Term,
}

impl Terms {
    /// The latest write to `memory`, or `None` for an initial memory.
    pub(super) fn latest_write(&self, memory: Term) -> Option<Write> {
        match (self[memory].kind, &self[memory].args[..]) {
            (Kind::Fill(bytes), &[older, start, value]) => {
                Some(Write { older, start, bytes, value })
            }
            (Kind::Store, &[older, start, value]) => {
                Some(Write { older, start, bytes: self[value].ty.bytes(), value })
            }
            _ => None,
        }
    }

    /// The writes that made `memory`, the latest first.
    pub(super) fn writes(&self, memory: Term) -> impl Iterator<Item = Write> {
        std::iter::successors(self.latest_write(memory), |write| self.latest_write(write.older))
    }

    /// `to - from`, if that is constant. For two different objects it is a stand-in that is too
    /// large for any access to span.
    pub(super) fn distance(&self, from: Term, to: Term) -> Option<u64> {
        let Some(((first, start), (second, end))) = self.place(from).zip(self.place(to)) else {
            (self.semantics == Semantics::Llvm).then_some(())?;
            let [(first, start), (second, end)] = [from, to].map(|end| self.stem(end));
            return (first == second).then_some(end.wrapping_sub(start));
        };
        let is_near = |offset: i64| offset.unsigned_abs() < 1 << 29;
        if first == second {
            Some(end.wrapping_sub(start) as u64)
        } else {
            (is_near(start) && is_near(end)).then_some(1 << 62)
        }
    }

    /// Whether `write` is sure to miss the `bytes` bytes at `address`.
    pub(super) fn misses(&self, write: &Write, address: Term, bytes: u32) -> bool {
        let is_clear =
            |offset: u64| offset >= write.bytes.into() && offset.wrapping_neg() >= bytes.into();
        write.bytes == 0
            || self.distance(write.start, address).is_some_and(is_clear)
            || self.are_apart(write.start, address)
    }

    /// How far into `write` the `bytes` bytes at `address` start, if it is sure to cover them all.
    pub(super) fn offset_within(&self, write: &Write, address: Term, bytes: u32) -> Option<u64> {
        let offset = if write.start == address { 0 } else { self.distance(write.start, address)? };
        (offset.saturating_add(bytes.into()) <= write.bytes.into()).then_some(offset)
    }

    /// What a load gives, if that is just what the latest write put there.
    pub(super) fn forwarded(&mut self, memory: Term, address: Term, ty: Type) -> Option<Term> {
        let write = self.latest_write(memory)?;
        self.offset_within(&write, address, ty.bytes())?;
        match self[memory].kind {
            Kind::Store => (self[write.value].ty == ty).then_some(write.value),
            _ => Some(self.make(self[write.value].kind, ty, &[])),
        }
    }

    /// Whether two LLVM pointers plainly belong to different objects.
    pub(super) fn are_apart(&self, a: Term, b: Term) -> bool {
        let excludes = |a: Term, b: Term| match (
            self[a].kind,
            self.pedigree(a),
            self[b].kind,
            self.pedigree(b),
        ) {
            (Kind::Address(_), _, Kind::Address(_), _) => true,
            (Kind::Address(object), .., Some(Pedigree::Foreign)) => object.is_local(),
            (Kind::Address(_), .., Some(Pedigree::Sole))
            | (_, Some(Pedigree::Sole), _, Some(_)) => true,
            _ => false,
        };
        self.semantics == Semantics::Llvm && {
            let (a, b) = (self.base(a), self.base(b));
            a != b && (excludes(a, b) || excludes(b, a))
        }
    }
}
