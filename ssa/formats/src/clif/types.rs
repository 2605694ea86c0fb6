//! Converts types between Cranelift IR and phizz IR, and writes values as Cranelift does.

use cranelift_codegen::ir::immediates::{Ieee16, Ieee32, Ieee64, Ieee128};
use cranelift_codegen::ir::{self as clif, types};
use phizz_ir::{FloatKind, Type};

use super::{ours, theirs};

/// The width of a vector register.
pub(super) const VECTOR_BITS: u32 = 128;

const FLOATS: [(clif::Type, FloatKind); 4] = [
    (types::F16, FloatKind::F16),
    (types::F32, FloatKind::F32),
    (types::F64, FloatKind::F64),
    (types::F128, FloatKind::F128),
];

pub(super) fn type_of(ty: clif::Type) -> Option<Type> {
    match ty {
        _ if ty.is_vector() => type_of(ty.lane_type())?.times(ty.lane_count() as usize),
        _ if ty.is_int() => Some(Type::Int(ty.bits() as u8)),
        _ => ours(&FLOATS, ty).map(Type::Float),
    }
}

/// The Cranelift type that holds a `ty`. An `i1` is an `i8` that holds 0 or 1, and a pointer is an `i64`. A
/// vector of `i1` is a *mask*: it fills a register, and each of its lanes is all zeros or all ones.
pub fn clif_type(ty: Type) -> Option<clif::Type> {
    let count = ty.lane_count() as u32;
    match ty {
        Type::I1 => Some(types::I8),
        Type::Float(kind) => theirs(&FLOATS, kind),
        Type::Vector(..) if count == 1 => None,
        Type::Vector(..) if is_mask(ty) => clif::Type::int((VECTOR_BITS / count) as u16)?.by(count),
        Type::Vector(..) => clif_type(ty.lane())?.by(count),
        _ => clif::Type::int(ty.width() as u16),
    }
}

pub(super) fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.lane() == Type::I1
}

/// Whether a vector of this type is written as one parameter or result, and not as one for each lane.
pub(super) fn is_passed_whole(ty: Type) -> bool {
    !is_mask(ty) && clif_type(ty).is_some() && ty.total_width() <= VECTOR_BITS
}

/// The parameters or results that a `ty` is written as.
pub(super) fn passed_as(ty: Type) -> Vec<Type> {
    if is_passed_whole(ty) { vec![ty] } else { ty.lanes().collect() }
}

/// The lanes of the `ty` that has these bits.
pub(super) fn split(ty: Type, bits: u128) -> impl Iterator<Item = u128> {
    (0..ty.lane_count() as u32).map(move |lane| bits >> (lane * ty.width()) & ty.mask())
}

/// The bits of the vector whose lanes are so wide and hold `lanes`.
pub(super) fn joined(width: u32, lanes: impl IntoIterator<Item = u128>) -> u128 {
    let placed = lanes.into_iter().zip((0..).step_by(width as usize));
    placed.fold(0, |bits, (lane, start)| bits | lane << start)
}

/// Writes the `ty` that has these bits.
pub(super) fn literal(ty: Type, bits: u128) -> String {
    match ty {
        Type::Float(FloatKind::F16) => Ieee16::with_bits(bits as u16).to_string(),
        Type::F32 => Ieee32::with_bits(bits as u32).to_string(),
        Type::F64 => Ieee64::with_bits(bits as u64).to_string(),
        Type::Float(_) => Ieee128::with_bits(bits).to_string(),
        // Cranelift reads no list of `f16`.
        Type::Vector(..) if ty.float_kind() == Some(FloatKind::F16) => {
            format!("0x{bits:0digits$x}", digits = 2 * ty.bytes() as usize)
        }
        Type::Vector(..) => {
            let lanes = Vec::from_iter(split(ty, bits).map(|lane| literal(ty.lane(), lane)));
            format!("[{}]", lanes.join(" "))
        }
        _ => ty.format(bits),
    }
}

/// Writes arguments or results of `types` for a `run` line. `lanes` has the bits of each lane in turn.
pub fn literals(types: impl IntoIterator<Item = Type>, lanes: &[u128]) -> Vec<String> {
    let mut lanes = lanes.iter().copied();
    let write = |ty: Type| literal(ty, joined(ty.width(), lanes.by_ref().take(ty.lane_count())));
    types.into_iter().flat_map(passed_as).map(write).collect()
}
