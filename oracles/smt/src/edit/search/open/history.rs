//! Looks back through a memory's writes for what a load reads. The solver then sees only the writes
//! that may matter, and often is not needed.

use phizz_ir::{Flags, Op, Type};

use crate::edit::search::simplify::simplified;
use crate::edit::term::{Kind, Term, Terms};

/// What a `Load` or a `Byte` of `memory` gives.
pub(super) fn read(kind: Kind, ty: Type, memory: Term, address: Term, terms: &mut Terms) -> Term {
    let (mut memory, address) = narrowed(memory, address, ty.bytes(), terms);
    if kind == Kind::Load
        && let Some(value) = terms.forwarded(memory, address, ty)
    {
        return value;
    }
    match (terms[memory].kind, &terms[memory].args[..]) {
        (Kind::Unset, _) => return terms.make(Kind::Unset, ty, &[]),
        (Kind::Uniform, &[byte]) if ty == Type::I8 => return byte,
        (Kind::Uniform, &[byte]) if matches!(terms[byte].kind, Kind::Unset | Kind::Poison) => {
            return terms.make(terms[byte].kind, ty, &[]);
        }
        (Kind::Uniform, &[byte])
            if let Some(bits) =
                terms.constant(byte).filter(|&bits| bits == 0 || ty != Type::Ptr) =>
        {
            return terms.int(ty, u128::MAX / 0xFF * bits);
        }
        _ => {}
    }
    if let Some(write) = terms.latest_write(memory)
        && let Some(offset) = terms.offset_within(&write, address, ty.bytes())
    {
        if let Some(bits) = terms.constant(write.value).filter(|&bits| bits == 0 || ty != Type::Ptr)
        {
            return terms.int(ty, bits.unbounded_shr(8 * offset.min(16) as u32));
        }
        // The older writes do not matter, and may differ between the sides.
        let blank = terms.make(Kind::Unset, Type::Mem, &[]);
        memory = terms.rebuild(memory, |arg| if arg == write.older { blank } else { arg });
    }
    terms.make(kind, ty, &[memory, address])
}

/// Whether the result of a load may come from a pointer in a way that its term does not show.
pub(super) fn may_hide_a_pointer(value: Term, terms: &Terms) -> bool {
    terms[value].kind == Kind::Load
}

/// Strips the latest writes that are sure to miss the `bytes` bytes at `address`, and follows those
/// that are sure to have copied them. Returns where the bytes then are.
fn narrowed(mut memory: Term, mut address: Term, bytes: u32, terms: &mut Terms) -> (Term, Term) {
    loop {
        terms.work += 1;
        memory = match (terms[memory].kind, &terms[memory].args[..]) {
            _ if let Some(write) = terms.latest_write(memory)
                && terms.misses(&write, address, bytes) =>
            {
                write.older
            }
            (Kind::Adopt | Kind::Copy, &[older, to, ..]) if terms.are_apart(to, address) => older,
            (Kind::Adopt, &[_, to, source]) if terms.base(to) == terms.base(address) => source,
            (Kind::Copy, &[older, to, length, source, from])
                if let Some((offset, length)) =
                    terms.distance(to, address).zip(terms.constant(length)) =>
            {
                if u128::from(offset) + u128::from(bytes) <= length {
                    let offset = terms.int(Type::I64, offset.into());
                    let moved =
                        terms.make(Kind::Pure(Op::PtrAdd, Flags::NONE), Type::Ptr, &[from, offset]);
                    address = simplified(moved, terms);
                    source
                } else if u128::from(offset) >= length && offset.wrapping_neg() >= bytes.into() {
                    older
                } else {
                    return (memory, address);
                }
            }
            _ => return (memory, address),
        };
    }
}
