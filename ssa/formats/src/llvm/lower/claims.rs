//! Turns claims about a value or an access into instructions that enforce them.
//!
//! For example, `nonnull` becomes a `select` that yields poison for a null pointer, and `noundef` becomes
//! an operation that is undefined on an unknown value.

use phizz_ir::{
    Binary, Cond, Constant, Derived, Foreign, MAX_OBJECT_BYTES, Omission, Op, Symbol, Type, Value,
};

use super::attributes::Claims;
use super::body::{Body, Values};
use super::flow::Tolerance;
use super::numbers::signed;

/// How many additions are followed back to find an address's object.
const MAX_STEPS: usize = 8;

/// An address at a constant offset within a slot or a global, or just past its end.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub(super) offset: u64,
    pub(super) size: u64,
    alignment: u64,
}

impl Body<'_, '_> {
    pub(super) fn enforce(&mut self, claims: &Claims, values: Values) -> Values {
        if !self.scope.reading.checks() || *claims == Claims::default() {
            return values;
        }
        values.into_iter().map(|value| self.enforce_on(claims, value)).collect()
    }

    /// Returns a version of `value` that is poison or undefined wherever a claim is false of it.
    fn enforce_on(&mut self, claims: &Claims, mut value: Value) -> Value {
        let ty = self.code.ty(value);
        for ranges in claims.ranges.iter().filter(|_| ty.lane().is_int()) {
            let (code, mut is_outside): (_, Option<Value>) = (&mut self.code, None);
            for &(low, high) in ranges {
                let distance = code.binary_with(Binary::Sub, value, low as i128);
                let misses = code.compare_with(Cond::Uge, distance, high.wrapping_sub(low) as i128);
                is_outside = Some(
                    is_outside.map_or(misses, |so_far| code.binary(Binary::And, so_far, misses)),
                );
            }
            value = is_outside.map_or(value, |is_outside| code.poison_if(is_outside, value));
        }
        if !claims.excluded.is_empty() && ty.float_kind().is_some() {
            let is_excluded = self.is_in_classes(value, claims.excluded);
            value = self.code.poison_if(is_excluded, value);
        }
        if claims.nonnull && ty == Type::Ptr && self.spot(value).is_none() {
            let is_null = self.code.compare_with(Cond::Eq, value, 0);
            value = self.code.poison_if(is_null, value);
        }
        if ty == Type::Ptr && self.scope.is_exact() {
            value = self.enforce_on_pointee(claims, value);
        }
        let is_plain = self.code.function.as_int(value).is_some()
            || self.spot(value).is_some()
            || self
                .inexact
                .last()
                .is_some_and(|last| last.value == value && last.tolerance == Tolerance::None);
        if claims.noundef && !is_plain {
            self.code.value(Op::Derived(Derived::Noundef), ty, &[value]);
        }
        value
    }

    fn enforce_on_pointee(&mut self, claims: &Claims, mut pointer: Value) -> Value {
        if let Some(is_aligned) = claims.alignment.and_then(|bytes| self.is_aligned(pointer, bytes))
        {
            let poison = self.code.function.constant(Type::Ptr, Constant::Poison);
            pointer = self.code.select(is_aligned, pointer, poison);
        }
        self.require_dereferenceable(pointer, claims.dereferenceable, false);
        self.require_dereferenceable(pointer, claims.dereferenceable_or_null, true);
        pointer
    }

    pub(super) fn require_dereferenceable(
        &mut self,
        pointer: Value,
        bytes: u64,
        may_be_null: bool,
    ) {
        let room = self.spot(pointer).map(|spot| spot.size - spot.offset);
        if bytes <= room.or(self.allocated_bytes(pointer).filter(|_| may_be_null)).unwrap_or(0) {
            return;
        } else if bytes > MAX_OBJECT_BYTES.into() {
            // No run has such an object, but a proof must cover callers that do.
            self.scope.leave_out(self.at, Omission::Proof, "so large a `dereferenceable`");
        }
        let mut bytes = self.code.int(Type::I64, bytes.into());
        if may_be_null {
            let (is_null, none) =
                (self.code.compare_with(Cond::Eq, pointer, 0), self.code.int(Type::I64, 0));
            bytes = self.code.select(is_null, none, bytes);
        }
        self.code.effect(Op::Foreign(Foreign::Dereferenceable), &[pointer, bytes]);
    }

    /// The size of the heap object, if `pointer` is the result of an `alloc` of a constant size.
    fn allocated_bytes(&self, pointer: Value) -> Option<u64> {
        let function = &self.code.function;
        let inst = function.definition(pointer).filter(|&inst| function.op(inst) == Op::Alloc)?;
        function.as_int(function.operands(inst)[0]).map(|bytes| bytes as u64)
    }

    pub(super) fn never_gets_here(&mut self) {
        if self.scope.is_exact() {
            let no = self.code.int(Type::I1, 0);
            self.require(no, true);
        }
    }

    /// Makes the program undefined unless `callee` is one of `allowed`.
    pub(super) fn require_one_of(&mut self, callee: Value, allowed: &[Symbol]) {
        let mut is_listed = self.code.int(Type::I1, 0);
        for &symbol in allowed {
            let listed = self.code.address_of(symbol);
            let is_same =
                self.code.value(Op::Foreign(Foreign::IsSame), Type::I1, &[callee, listed]);
            is_listed = self.code.binary(Binary::Or, is_listed, is_same);
        }
        self.require(is_listed, true);
    }

    pub(super) fn require_aligned(&mut self, address: Value, bytes: u64) {
        if self.scope.is_exact()
            && let Some(is_aligned) = self.is_aligned(address, bytes)
        {
            self.require(is_aligned, true);
        }
    }

    /// Makes the program undefined unless `condition` is known and equals `truth`.
    pub(super) fn require(&mut self, condition: Value, truth: bool) {
        let truth = self.code.int(Type::I1, truth.into());
        self.code.value(Op::Pi(Cond::Eq), Type::I1, &[condition, truth]);
    }

    /// Emits a test of alignment. Returns `None` if the address is evidently aligned.
    fn is_aligned(&mut self, address: Value, bytes: u64) -> Option<Value> {
        let is_plain = |spot: Spot| spot.alignment >= bytes && spot.offset.is_multiple_of(bytes);
        if bytes == 1 || self.spot(address).is_some_and(is_plain) {
            return None;
        }
        let bytes = self.code.int(Type::I64, bytes.into());
        Some(self.code.value(Op::Foreign(Foreign::IsAligned), Type::I1, &[address, bytes]))
    }

    pub(super) fn spot(&self, mut address: Value) -> Option<Spot> {
        let (function, mut offset) = (&self.code.function, 0_u64);
        for _ in 0..MAX_STEPS {
            let (size, alignment) = match function.as_constant(address) {
                Some(Constant::Slot(slot)) => {
                    (function.slot_size(slot).into(), function.notes.slot_alignment(slot))
                }
                Some(Constant::Symbol(symbol)) => {
                    let size =
                        if let Symbol::Global(id) = symbol { self.scope.sizes[id] } else { 0 };
                    (size, self.module.notes(symbol).alignment())
                }
                _ => {
                    let inst = function.definition(address)?;
                    let (Op::PtrAdd, &[base, step]) = (function.op(inst), function.operands(inst))
                    else {
                        return None;
                    };
                    let step = u64::try_from(signed(Type::I64, function.as_int(step)?)).ok()?;
                    (address, offset) = (base, offset.checked_add(step)?);
                    continue;
                }
            };
            return (offset <= size).then_some(Spot { offset, size, alignment });
        }
        None
    }
}
