//! Rewrites a function so that each operation is one LLVM instruction with the same meaning.
//!
//! For example, a checked division gets branches to its traps, and a shift count is masked to the width.

use phizz_ir::{
    Binary, Builder, Claims, Cond, Derived, Division, FloatClasses, Format, Function, Op,
    Operation, Type, Unary, Value,
};

use crate::legalize::{
    check_failure, forward_copies, guard_division, part_unlike_edges, spill_variables, trap_if,
};

pub(super) fn legalize(function: &mut Function) {
    spill_variables(function);
    function.lower(lower);
    forward_copies(function);
    part_unlike_edges(function);
}

fn lower(
    code: &mut Builder,
    Operation { op, flags }: Operation,
    operands: &[Value],
    ty: Type,
) -> Option<Value> {
    if let Some((fails, kind)) = check_failure(code, op, operands) {
        trap_if(code, fails, kind);
        return Some(fails);
    }
    Some(match (op, operands) {
        (Op::Divide(op), &[a, b]) => {
            guard_division(code, op, a, b);
            code.value(Op::DivideUnchecked(op), ty, operands)
        }
        (Op::Binary(op @ (Binary::Shl | Binary::Lshr | Binary::Ashr)), &[a, count])
            if flags.is_empty() =>
        {
            let count = within_width(code, count);
            code.binary(op, a, count)
        }
        (Op::Binary(Binary::Rotl), &[a, count]) => {
            code.value(Op::Derived(Derived::Fshl), ty, &[a, a, count])
        }
        (Op::Binary(Binary::Rotr), &[a, count]) => {
            code.value(Op::Derived(Derived::Fshr), ty, &[a, a, count])
        }
        (Op::Unary(Unary::Not), &[a]) => code.binary_with(Binary::Xor, a, -1),
        (Op::Unary(Unary::Neg), &[a]) => {
            let zero = code.int(ty, 0);
            code.binary(Binary::Sub, zero, a)
        }
        (Op::Derived(Derived::Bswap), _) if ty.width().is_multiple_of(16) => return None,
        (Op::Derived(Derived::Smulhi | Derived::Umulhi), &[a, b]) if ty.width() <= 64 => {
            let wide = ty.with_lane(Type::Int(2 * ty.width() as u8));
            let [a, b] =
                [a, b].map(|value| code.resize(value, wide, op == Op::Derived(Derived::Smulhi)));
            let product = code.binary(Binary::Mul, a, b);
            let high = code.binary_with(Binary::Lshr, product, ty.width().into());
            code.resize(high, ty, false)
        }
        (Op::Derived(Derived::Bswap | Derived::Smulhi | Derived::Umulhi | Derived::Noundef), _) => {
            code.expand(op, ty, operands, Claims::Dropped)
        }
        (Op::FloatClass, &[_, classes])
            if code
                .function
                .as_int(classes)
                .is_none_or(|bits| bits > FloatClasses::all().bits().into()) =>
        {
            code.expand(op, ty, operands, Claims::Dropped)
        }
        // LLVM defines a load of a partial byte only if it was stored at that type, so load whole bytes.
        (Op::Load, _) if !ty.width().is_multiple_of(8) => {
            let whole = code.value(op, Type::Int(8 * ty.bytes() as u8), operands);
            code.resize(whole, ty, false)
        }
        (Op::Store, &[address, value]) if !code.ty(value).width().is_multiple_of(8) => {
            let whole = code.resize(value, Type::Int(8 * code.ty(value).bytes() as u8), false);
            code.effect(op, &[address, whole]);
            whole
        }
        // Reduce a π to `pi.eq %holds, 1`, which the writer prints as `llvm.assume(%holds)`.
        (Op::Pi(cond), &[a, b]) => {
            let truth = code.int(Type::I1, 1);
            let holds = if (cond, b) == (Cond::Eq, truth) { a } else { code.compare(cond, a, b) };
            code.value(Op::Pi(Cond::Eq), Type::I1, &[holds, truth]);
            a
        }
        (Op::Output(format), &[a]) if code.ty(a).width() <= 64 => {
            let is_number = format != Format::Byte;
            let wide = code.resize(
                a,
                if is_number { Type::I64 } else { Type::I32 },
                is_number && code.ty(a) != Type::I1,
            );
            code.effect(op, &[wide]);
            wide
        }
        _ => return None,
    })
}

/// Reduces a shift count modulo the width, since a larger count gives poison in LLVM.
fn within_width(code: &mut Builder, count: Value) -> Value {
    let (function, ty) = (&code.function, code.ty(count));
    let width = u128::from(ty.width());
    let is_small = |&value: &Value| function.as_int(value).is_some_and(|bits| bits < width);
    let is_masked = function.definition(count).is_some_and(|inst| {
        function.op(inst) == Op::Binary(Binary::And) && function.operands(inst).iter().any(is_small)
    });
    match function.as_int(count) {
        Some(bits) => code.int(ty, (bits % width) as i128),
        None if is_masked => count,
        None if width.is_power_of_two() => code.binary_with(Binary::And, count, width as i128 - 1),
        None => {
            let width = code.int(ty, width as i128);
            code.value(Op::DivideUnchecked(Division::Urem), ty, &[count, width])
        }
    }
}
