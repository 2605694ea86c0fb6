//! Tells, without a solver, which of a memory's writes an access may meet.

use phizz_ir::{Binary, Conversion, Flags, Op, Semantics, Type};

use super::term::{Kind, Pedigree, Term, Terms};

/// Outside LLVM IR, an offset of less than this cannot lead from one object into another.
pub(super) const NEAR: u64 = 1 << 28;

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

    /// What a load of a number gives, if all its bytes come from one that the latest write stored.
    pub(super) fn part_of_stored(&mut self, memory: Term, address: Term, ty: Type) -> Option<Term> {
        let write = self.latest_write(memory).filter(|_| self[memory].kind == Kind::Store)?;
        let (offset, whole) =
            (self.offset_within(&write, address, ty.bytes())?, self[write.value].ty);
        (ty != Type::Ptr && whole != Type::Ptr && whole.width() == 8 * write.bytes).then_some(())?;
        let convert = |terms: &mut Terms, op: Op, term: Term, to: Type| match terms[term].ty == to {
            true => term,
            false => terms.make(Kind::Pure(op, Flags::NONE), to, &[term]),
        };
        let mut bits = convert(self, Op::Bitcast, write.value, whole.as_bits());
        if offset > 0 {
            let count = self.int(whole.as_bits(), (8 * offset).into());
            bits = self.binary(Binary::Lshr, bits, count);
        }
        let part = convert(self, Op::Convert(Conversion::Trunc), bits, ty.as_bits());
        Some(convert(self, Op::Bitcast, part, ty))
    }

    /// Whether two pointers plainly belong to different objects.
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
        let [a, b] = [a, b].map(|pointer| match self.stem(pointer) {
            _ if self.semantics == Semantics::Llvm => self.base(pointer),
            (stem, ..NEAR) => stem,
            _ => pointer,
        });
        a != b && (excludes(a, b) || excludes(b, a))
    }
}
