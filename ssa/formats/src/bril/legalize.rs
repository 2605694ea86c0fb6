//! Rewrites a function to use only Bril's few operations, and to measure memory in cells instead of bytes.
//!
//! For example, `select` becomes a branch, and a shift left by a constant becomes a multiplication. An
//! operation that has no such rewrite is left for the writer to reject.

use phizz_ir::{
    Binary, Builder, Claims, Cond, Conversion, Division, Format, Function, Inst, Op, Operation,
    Type, Unary, Value, first_non_ssa_use,
};
use rustc_hash::FxHashSet;

use super::{CELL_BYTES, floats};
use crate::legalize::{as_logic, chain_switches, part_unlike_edges};

const DIVIDE: Op = Op::DivideUnchecked(Division::Sdiv);

/// Returns `None` if some size or offset is not evidently a whole number of cells.
pub(super) fn legalize(function: &mut Function) -> Option<()> {
    function.split_vectors();
    count_in_cells(function)?;
    chain_switches(function, |_, _| false);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        function.lower(|code, Operation { op, flags }, operands, ty| {
            let plain = (!flags.is_empty()).then(|| code.value(op, ty, operands));
            plain.or_else(|| lower(code, op, operands, ty)).inspect(|_| has_changed = true)
        });
    }
    part_unlike_edges(function);
    Some(())
}

/// Moves a float as its bits wherever its memory holds integers too. `pointee` gives the type of the cells at
/// an address.
pub(super) fn cast_accesses(function: &mut Function, pointee: impl Fn(Value) -> Type) {
    function.lower(|code, Operation { op, .. }, operands, ty| match (op, operands) {
        (Op::Load, &[address]) if ty == Type::F64 && pointee(address) == Type::I64 => {
            let bits = code.value(op, Type::I64, operands);
            Some(code.bitcast(bits, ty))
        }
        (Op::Store, &[address, value])
            if code.ty(value) == Type::F64 && pointee(address) == Type::I64 =>
        {
            let bits = code.bitcast(value, Type::I64);
            code.effect(op, &[address, bits]);
            Some(bits)
        }
        _ => None,
    });
}

/// Converts each size and offset from bytes to cells, and removes the multiplications that scaled them.
fn count_in_cells(function: &mut Function) -> Option<()> {
    let (mut scalings, mut is_whole) = (FxHashSet::default(), true);
    let is_ssa = first_non_ssa_use(function).is_none();
    function.lower(|code, Operation { op, .. }, operands, ty| {
        let (&bytes, before) =
            operands.split_last().filter(|_| matches!(op, Op::PtrAdd | Op::Alloc))?;
        let function = &code.function;
        let is_scaling = |&inst: &Inst| {
            function.op(inst) == Op::Binary(Binary::Mul)
                && function.as_int(function.operands(inst)[1]) == Some(CELL_BYTES as u128)
        };
        let previous = function
            .body(code.block)
            .last()
            .copied()
            .filter(|&inst| function.results(inst) == [bytes]);
        let scaling = previous.or(function.definition(bytes).filter(|_| is_ssa)).filter(is_scaling);
        let cells = match (function.as_int(bytes).map(|bits| Type::I64.to_number(bits)), scaling) {
            (Some(bytes), _) if bytes % CELL_BYTES == 0 => code.int(Type::I64, bytes / CELL_BYTES),
            (None, Some(scaling)) if function.operands(scaling)[0] != bytes => {
                scalings.insert(scaling);
                function.operands(scaling)[0]
            }
            _ => {
                is_whole = false;
                bytes
            }
        };
        Some(code.value(op, ty, &[before, &[cells]].concat()))
    });
    // Outside SSA, any read of the variable may see this assignment, so it must then stay.
    let read: FxHashSet<Value> =
        function.insts().flat_map(|inst| function.operands(inst)).copied().collect();
    scalings.retain(|&inst| !read.contains(&function.result(inst)));
    function.remove_insts(|inst| scalings.contains(&inst));
    is_whole.then_some(())
}

/// Lowers one instruction by one step. The code that it emits may need lowering again.
fn lower(code: &mut Builder, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    let (&a, &b) = operands.first().zip(operands.last())?;
    let (is_bool, constant) = (code.ty(a) == Type::I1, code.function.as_int(b));
    Some(match op {
        _ if !op.is_basic() => code.expand(op, ty, operands, Claims::Dropped),
        Op::Unary(Unary::Not) if is_bool => return None,
        Op::Binary(Binary::Xor) if is_bool && constant == Some(1) => code.unary(Unary::Not, a),
        Op::Binary(Binary::Xor) if is_bool => {
            let (either, both) = (code.binary(Binary::Or, a, b), code.binary(Binary::And, a, b));
            let not_both = code.unary(Unary::Not, both);
            code.binary(Binary::And, either, not_both)
        }
        _ if let Some(value) = as_logic(code, op, operands) => value,
        Op::Freeze | Op::Pi(_) => a,
        Op::Select => choose(code, operands),
        Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(_) => {
            floats::lower(code, op, [a, b], ty)?
        }
        Op::Convert(op @ (Conversion::Zext | Conversion::Sext)) if is_bool => {
            let ends =
                [if op == Conversion::Zext { 1 } else { -1 }, 0].map(|number| code.int(ty, number));
            code.select(a, ends[0], ends[1])
        }
        Op::Output(Format::Line) if is_bool => {
            let number = code.resize(a, Type::I64, false);
            code.effect(op, &[number]);
            number
        }
        Op::Compare(Cond::Ne) if code.ty(a) != Type::Ptr => {
            let is_equal = code.compare(Cond::Eq, a, b);
            code.unary(Unary::Not, is_equal)
        }
        _ if code.ty(a) != Type::I64 => return None,
        Op::Convert(Conversion::Trunc) if ty == Type::I1 => {
            let two = code.int(Type::I64, 2);
            let parity = remainder(code, a, two);
            code.compare_with(Cond::Ne, parity, 0)
        }
        Op::Compare(cond @ (Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge)) => {
            let [a, b] = [a, b].map(|value| code.binary_with(Binary::Add, value, i64::MIN.into()));
            let [a, b] = if matches!(cond, Cond::Ult | Cond::Ule) { [a, b] } else { [b, a] };
            code.compare(
                if matches!(cond, Cond::Ult | Cond::Ugt) { Cond::Slt } else { Cond::Sle },
                a,
                b,
            )
        }
        Op::Unary(op @ (Unary::Neg | Unary::Not)) => {
            let minuend = code.int(ty, if op == Unary::Neg { 0 } else { -1 });
            code.binary(Binary::Sub, minuend, a)
        }
        Op::Binary(Binary::Shl) => code.binary_with(Binary::Mul, a, 1 << (constant? % 64)),
        Op::Binary(Binary::And) => field(code, a, constant? as u64)?,
        // Bril has no traps, so division by zero becomes a run-time error, and MIN / -1 wraps.
        Op::Divide(Division::Sdiv) => code.value(DIVIDE, ty, operands),
        Op::Divide(Division::Srem) | Op::DivideUnchecked(Division::Srem) => remainder(code, a, b),
        _ => return None,
    })
}

/// Emits a `select` as a branch and a Φ.
fn choose(code: &mut Builder, operands: &[Value]) -> Value {
    let [fork, detour, join] = [code.block, code.function.add_block(), code.function.add_block()];
    code.branch(operands[0], detour, join);
    code.function.terminate(detour, Op::Jump, &[], &[join]);
    code.block = join;
    let result = code.function.add_value(code.ty(operands[1]));
    let phi = code.function.add_phi(join, result);
    for edge in code.function.cfg().in_edges(join).to_vec() {
        let input =
            if code.function.cfg().source(edge) == fork { operands[2] } else { operands[1] };
        code.function.set_phi_input(phi, edge, input);
    }
    result
}

fn remainder(code: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let quotient = code.value(DIVIDE, Type::I64, &[dividend, divisor]);
    let whole = code.binary(Binary::Mul, quotient, divisor);
    code.binary(Binary::Sub, dividend, whole)
}

/// Computes `value & mask` with remainders. The mask must be one run of bits below the top two.
fn field(code: &mut Builder, value: Value, mask: u64) -> Option<Value> {
    let (start, end) = (mask.trailing_zeros(), u64::BITS - mask.leading_zeros());
    if mask == 0 {
        return Some(code.int(Type::I64, 0));
    }
    if mask.count_ones() != end - start || end > 62 {
        return None;
    }
    let mut low_bits = |count: u32| {
        let modulus = code.int(Type::I64, 1 << count);
        let signed = remainder(code, value, modulus);
        let positive = code.binary(Binary::Add, signed, modulus);
        remainder(code, positive, modulus)
    };
    let (up_to_end, below_start) = (low_bits(end), (start > 0).then(|| low_bits(start)));
    Some(
        below_start
            .map_or(up_to_end, |below_start| code.binary(Binary::Sub, up_to_end, below_start)),
    )
}
