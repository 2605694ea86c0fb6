//! Reads the contents of constant globals, which no run can change.

use phizz_ir::{Datum, Global, Symbol, Type};

use super::pairing::Pairing;
use super::term::{Term, Terms};

/// What a load of `ty` gives, if `address` is at a number or an address in one of `side`'s constants.
pub(super) fn constant_at(
    pairing: &Pairing<'_>,
    side: usize,
    address: Term,
    ty: Type,
    terms: &mut Terms,
) -> Option<Term> {
    let (object, offset) = terms.place(address)?;
    let Symbol::Global(id) = pairing.symbol(side, object)? else { return None };
    let (global, start) = (&pairing.modules[side].globals[id], usize::try_from(offset).ok()?);
    let notes = &global.notes;
    (notes.is_constant && !notes.is_declared && notes.poisoned.is_empty()).then_some(())?;
    match datum_at(global, start)? {
        (Datum::Address(symbol, by), 0) if ty == Type::Ptr => {
            Some(terms.address_in(pairing.object(side, symbol), by))
        }
        _ if ty == Type::Ptr || ty.width() != 8 * ty.bytes() => None,
        _ => {
            let mut bytes =
                (start..start + ty.bytes() as usize).rev().map(|at| byte_at(global, at));
            let bits = bytes.try_fold(0, |high, byte| Some(high << 8 | byte?))?;
            Some(terms.int(ty, bits))
        }
    }
}

/// The datum that covers the byte at `offset`, and how far into it that is.
fn datum_at(global: &Global, mut offset: usize) -> Option<(Datum, usize)> {
    for &datum in &global.data {
        match offset.checked_sub(datum.size()) {
            Some(rest) => offset = rest,
            None => return Some((datum, offset)),
        }
    }
    None
}

fn byte_at(global: &Global, offset: usize) -> Option<u128> {
    match datum_at(global, offset)? {
        (Datum::Int(ty, bits), within) if ty.width() == 8 * ty.bytes() => {
            Some(bits >> (8 * within) & 0xFF)
        }
        (Datum::Zero(_), _) => Some(0),
        _ => None,
    }
}
