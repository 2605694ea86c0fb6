//! Says which vectors and operations Cranelift's x86-64 back end has, and splits the others into lanes.

use cranelift_entity::EntitySet;
use phizz_ir::{
    Binary, Conversion, Derived, FloatConversion, FloatOp, Function, Inst, Op, Reduction, Type,
    Unary, Value, VectorOp, VectorUnit, first_non_ssa_use,
};

use crate::clif::types::{VECTOR_BITS, clif_type, is_mask, is_passed_whole};

/// How a function takes and returns vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    ByLanes,
    /// Whole, wherever a `run` line can state one.
    Whole,
}

/// Splits each vector, and each operation on vectors, that cannot be [translated](super::translate) whole.
pub fn fit_vectors(function: &mut Function, passing: Passing) {
    let assignments = function.assignments();
    let splats = function.insts().filter(|&inst| function.op(inst) == Op::Vector(VectorOp::Splat));
    let splats = splats.map(|inst| function.result(inst)).filter(|&value| assignments[value] == 1);
    // The writer keeps variables in memory, where a mask cannot go.
    let holds_masks = passing == Passing::ByLanes || first_non_ssa_use(function).is_none();
    let mut unit = Unit { passing, holds_masks, splats: EntitySet::new() };
    unit.splats.extend(splats);
    function.split_vectors_for(&unit);
}

/// Passes a vector by its lanes unless it fills a register. Cranelift's text and interpreter have shorter vectors, but
/// its back ends do not.
pub fn split_short_parameters(function: &mut Function) {
    struct Caller;
    impl VectorUnit for Caller {
        fn holds(&self, _: Type) -> bool {
            true
        }

        fn passes(&self, ty: Type) -> bool {
            ty.total_width() >= VECTOR_BITS
        }

        fn performs(&self, _: &Function, _: Inst) -> bool {
            true
        }
    }
    function.split_vectors_for(&Caller);
}

struct Unit {
    passing: Passing,
    holds_masks: bool,
    /// The vectors that always have the same value in every lane.
    splats: EntitySet<Value>,
}

impl VectorUnit for Unit {
    fn holds(&self, ty: Type) -> bool {
        let fills_a_register = clif_type(ty).is_some_and(|ty| ty.bits() == VECTOR_BITS);
        fills_a_register && ty.fits_register() && (self.holds_masks || !is_mask(ty))
    }

    fn passes(&self, ty: Type) -> bool {
        self.passing == Passing::Whole && is_passed_whole(ty)
    }

    fn performs(&self, function: &Function, inst: Inst) -> bool {
        let (op, operands) = (function.op(inst), function.data_operands(inst));
        let from = function.ty(operands[0]);
        let to = function.data_results(inst).first().map_or(from, |&result| function.ty(result));
        match op {
            Op::Load | Op::Store | Op::Select | Op::Copy | Op::Freeze => true,
            Op::Vector(op) => op != VectorOp::Shuffle || from == to,
            Op::Reduce(op) => is_mask(from) && matches!(op, Reduction::Or | Reduction::And),
            Op::Bitcast if is_mask(from) => matches!(to, Type::I8 | Type::I16),
            Op::Bitcast => from.is_vector() && to.is_vector() && !is_mask(to),
            Op::FloatConvert(_) if is_mask(to) => false,
            // One count serves all the lanes.
            Op::Binary(Binary::Shl | Binary::Lshr | Binary::Ashr) => {
                let count = operands[1];
                !is_mask(from) && (function.is_constant(count) || self.splats.contains(count))
            }
            _ => has_lanewise(op, from),
        }
    }
}

/// Whether there is an instruction that does `op` to each lane of a `ty` that fills a register.
pub(in crate::clif) fn has_lanewise(op: Op, ty: Type) -> bool {
    use Derived::*;
    use FloatConversion::*;
    match op {
        Op::Binary(Binary::And | Binary::Or | Binary::Xor) | Op::Unary(Unary::Not) => true,
        // Both types fill a register, so this is a conversion to or from a mask.
        Op::Convert(Conversion::Zext | Conversion::Sext | Conversion::Trunc) => true,
        _ if is_mask(ty) => false,
        Op::Binary(Binary::Add | Binary::Sub) | Op::Unary(Unary::Neg) | Op::Compare(_) => true,
        Op::Binary(Binary::Mul) => ty.width() > 8,
        Op::Unary(Unary::Popcnt) => ty.width() == 8,
        Op::Derived(Smin | Smax | Umin | Umax | Abs) => true,
        Op::Derived(SaddSat | UaddSat | SsubSat | UsubSat) => ty.width() <= 16,
        Op::Float(FloatOp::Rem | FloatOp::Copysign) => false,
        Op::Float(_) | Op::FloatCompare(_) => op.is_basic(),
        Op::FloatConvert(FromSigned | FromUnsigned) => true,
        Op::FloatConvert(ToSigned | ToUnsigned) => ty.width() == 32,
        _ => false,
    }
}
