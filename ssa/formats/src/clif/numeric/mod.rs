//! Chooses Cranelift's instructions for operations on floats and vectors.
//!
//! The writer prints these instructions and the JIT builds them, each through an [`Emitter`]. Both first
//! [split](fit_vectors) the vectors that Cranelift's x86-64 back end cannot compute with.

mod floats;
mod unit;
mod vectors;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, Opcode, types};
use phizz_ir::{Function, Inst, Op, Type, Value};
use smallvec::SmallVec;
pub(super) use unit::has_lanewise;
pub use unit::{Passing, fit_vectors, split_short_parameters};

use super::types::{clif_type, is_mask, joined};

/// A Cranelift instruction with one result, without its type and its operands.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// One with no immediate.
    Plain(Opcode),
    /// The constant with these bits. It is never an `i128`.
    Constant(u128),
    IntCompare(IntCC),
    FloatCompare(FloatCC),
    /// A little-endian `bitcast`.
    Bitcast,
    ExtractLane(u8),
    InsertLane(u8),
    Shuffle([u8; 16]),
}

/// Receives Cranelift instructions.
pub trait Emitter {
    type Value: Copy;

    /// The Cranelift value that holds `value` of the function being translated. It is never an address.
    fn operand(&mut self, value: Value) -> Self::Value;

    /// Appends an instruction with the controlling type `ty`, and returns its result.
    fn emit(
        &mut self,
        instruction: Instruction,
        ty: clif::Type,
        operands: &[Self::Value],
    ) -> Self::Value;
}

/// Emits `inst`, which must be basic or [fitted](fit_vectors), and returns its result. Emits nothing for an
/// instruction on scalar integers, or for one that is the same for every type, such as a load or a call.
pub fn translate<E: Emitter>(out: &mut E, function: &Function, inst: Inst) -> Option<E::Value> {
    let (op, operands) = (function.op(inst), function.data_operands(inst));
    let (&[first, ..], &[result]) = (operands, function.data_results(inst)) else { return None };
    let (from, to) = (function.ty(first), function.ty(result));
    let mut translator = Translator { out, function };
    match op {
        Op::Float(op) => translator.float(op, to, operands),
        Op::FloatCompare(cond) => Some(translator.float_compare(cond, from, operands)),
        Op::FloatConvert(op) => Some(translator.float_convert(op, first, to)),
        Op::Bitcast => Some(translator.bitcast(first, to)),
        Op::Vector(op) => Some(translator.rearrange(op, to, operands)),
        _ if from.is_vector() => translator.compute(op, from, to, operands),
        _ => None,
    }
}

/// Emits the `ty` that has `bits` in every lane.
pub fn constant<E: Emitter>(out: &mut E, ty: Type, bits: u128) -> E::Value {
    if ty == Type::Int(128) {
        let halves = [bits as u64, (bits >> 64) as u64]
            .map(|half| out.emit(Instruction::Constant(half.into()), types::I64, &[]));
        return out.emit(Instruction::Plain(Opcode::Iconcat), types::I64, &halves);
    }
    lanes_constant(out, ty, std::iter::repeat_n(bits, ty.lane_count()))
}

fn lanes_constant<E: Emitter>(
    out: &mut E,
    ty: Type,
    lanes: impl IntoIterator<Item = u128>,
) -> E::Value {
    let width = held(ty).lane_bits();
    let set = if is_mask(ty) { Type::Int(width as u8).mask() } else { 1 };
    let bits = joined(width, lanes.into_iter().map(|lane| lane * set));
    out.emit(Instruction::Constant(bits), held(ty), &[])
}

fn held(ty: Type) -> clif::Type {
    clif_type(ty).expect("the types have been checked")
}

struct Translator<'a, E> {
    out: &'a mut E,
    function: &'a Function,
}

impl<E: Emitter> Translator<'_, E> {
    fn operands(&mut self, values: &[Value]) -> SmallVec<[E::Value; 3]> {
        values.iter().map(|&value| self.out.operand(value)).collect()
    }

    fn plain(&mut self, opcode: Opcode, ty: clif::Type, operands: &[E::Value]) -> E::Value {
        self.out.emit(Instruction::Plain(opcode), ty, operands)
    }

    /// Applies `opcode` to `value` and to a `ty` that has `number` in every lane.
    fn with(&mut self, opcode: Opcode, ty: Type, value: E::Value, number: i128) -> E::Value {
        let number = constant(self.out, ty, number as u128 & ty.mask());
        self.plain(opcode, held(ty), &[value, number])
    }

    fn cast(&mut self, value: E::Value, from: clif::Type, to: clif::Type) -> E::Value {
        if from == to { value } else { self.out.emit(Instruction::Bitcast, to, &[value]) }
    }

    fn bitcast(&mut self, value: Value, to: Type) -> E::Value {
        let (from, value) = (self.function.ty(value), self.out.operand(value));
        match is_mask(from) && !to.is_vector() {
            true => self.plain(Opcode::VhighBits, held(to), &[value]),
            false => self.cast(value, held(from), held(to)),
        }
    }
}
