//! Lowers the intrinsics of SSE2 to AVX-512 that compute on vectors of integers.
//!
//! They follow Intel's manual. Each result lane reads each operand lane at most once, where that is possible, so
//! that it sees one value of an `undef`. Those that move lanes work within each 128-bit *block*.

use phizz_ir::{Binary, Builder, Cond, Derived, Op, Type, Value};

use super::body::Values;

const EXTENSIONS: [&str; 5] = ["sse2", "ssse3", "sse41", "avx2", "avx512"];
const BLOCK_WIDTH: u32 = 128;

/// Lowers `llvm.x86.NAME`. It gets and gives lists of lanes, and `types` are those of its result.
pub(super) fn lower(
    code: &mut Builder,
    name: &str,
    arguments: &[Values],
    types: &[Type],
) -> Option<Values> {
    let (extension, name) = name.split_once('.')?;
    let name = [".128", ".256", ".512"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
    let (stem, suffix) = name.split_once('.').unwrap_or((name, ""));
    let ([a, b], &ty) = (arguments, types.first()?) else { return None };
    let (from, count) = (code.ty(a[0]), types.len());
    let is_integer = |ty: Type| matches!(ty, Type::Int(8 | 16 | 32 | 64));
    let width = from.width() * a.len() as u32;
    let is_plain = EXTENSIONS.contains(&extension)
        && [ty, from, code.ty(b[0])].into_iter().all(is_integer)
        && width.is_multiple_of(BLOCK_WIDTH)
        && width == ty.width() * count as u32;
    is_plain.then_some(())?;
    if let Some((op, form)) = shift_named(stem).filter(|_| from == ty && suffix.len() == 1) {
        return shift(code, op, form, a, b);
    }
    (a.len() == b.len() && from == code.ty(b[0])).then_some(())?;
    let (block, sources) =
        ((BLOCK_WIDTH / from.width()) as usize, a.iter().copied().zip(b.iter().copied()));
    // Each block of the first operand, followed by the same block of the second.
    let joined = || a.chunks(block).zip(b.chunks(block)).flat_map(|(a, b)| [a, b].concat());
    Some(match (stem, suffix, from.width(), ty.width()) {
        ("pshuf", "b", 8, 8) => {
            let tables = a.chunks(block).flat_map(|table| std::iter::repeat_n(table, block));
            tables.zip(b).map(|(table, &index)| look_up(code, table, index)).collect()
        }
        ("psign", ..) if from == ty => sources.map(|(a, b)| with_sign(code, a, b)).collect(),
        ("pavg", ..) if from == ty && ty.width() <= 16 => {
            sources.map(|(a, b)| average(code, a, b)).collect()
        }
        ("pmulh" | "pmulhu", "w", 16, 16) => {
            let op = if stem == "pmulh" { Derived::Smulhi } else { Derived::Umulhi };
            sources.map(|(a, b)| code.value(Op::Derived(op), ty, &[a, b])).collect()
        }
        ("pmul", "hr.sw", 16, 16) => sources.map(|(a, b)| rounded_product(code, a, b)).collect(),
        ("phadd" | "phsub", "w" | "d" | "sw", ..) if from == ty => {
            let op = match (stem, suffix) {
                ("phadd", "sw") => Op::Derived(Derived::SaddSat),
                (_, "sw") => Op::Derived(Derived::SsubSat),
                ("phadd", _) => Op::Binary(Binary::Add),
                _ => Op::Binary(Binary::Sub),
            };
            in_pairs(code, op, &Vec::from_iter(joined()))
        }
        ("pmadd", "wd", 16, 32) | ("pmaddw", "d", 16, 32) => {
            let products = Vec::from_iter(sources.map(|(a, b)| product(code, ty, (a, true), b)));
            in_pairs(code, Op::Binary(Binary::Add), &products)
        }
        ("pmadd", "ub.sw", 8, 16) | ("pmaddubs", "w", 8, 16) => {
            let products = Vec::from_iter(sources.map(|(a, b)| product(code, ty, (a, false), b)));
            in_pairs(code, Op::Derived(Derived::SaddSat), &products)
        }
        ("packsswb" | "packuswb", "", 16, 8) | ("packssdw" | "packusdw", "", 32, 16) => {
            let most = ty.mask() as i128;
            let limits =
                if stem.starts_with("packss") { [!(most / 2), most / 2] } else { [0, most] };
            let narrowed = |lane: Value| {
                let held = clamped(code, lane, limits);
                code.resize(held, ty, false)
            };
            joined().map(narrowed).collect()
        }
        _ => return None,
    })
}

/// The shift that `stem` names, and what follows that in the name.
fn shift_named(stem: &str) -> Option<(Binary, &str)> {
    let shifts = [("psll", Binary::Shl), ("psrl", Binary::Lshr), ("psra", Binary::Ashr)];
    shifts.into_iter().find_map(|(name, op)| Some((op, stem.strip_prefix(name)?)))
}

/// The count is the low 64 bits of a vector, or with the `form` `i` a scalar, or with `v` each lane's own. A
/// count that is too large shifts every bit out.
fn shift(
    code: &mut Builder,
    op: Binary,
    form: &str,
    lanes: &[Value],
    counts: &[Value],
) -> Option<Values> {
    let (ty, count_width) = (code.ty(lanes[0]), code.ty(counts[0]).width());
    let counts = match form {
        "" if count_width * counts.len() as u32 == BLOCK_WIDTH => {
            code.regroup(counts, &[Type::I64])
        }
        "i" if counts.len() == 1 => counts.to_vec(),
        "v" if counts.len() == lanes.len() => counts.to_vec(),
        _ => return None,
    };
    // With twice the bits, a shift by the whole width does not wrap.
    let wide = Type::Int(2 * ty.width() as u8);
    let held = |&count: &Value| {
        let operands = [count, code.int(code.ty(count), ty.width().into())];
        let held = code.value(Op::Derived(Derived::Umin), code.ty(count), &operands);
        code.resize(held, wide, false)
    };
    let counts = Vec::from_iter(counts.iter().map(held));
    let shifted = |(&lane, &count): (&Value, &Value)| {
        let widened = code.resize(lane, wide, op == Binary::Ashr);
        let shifted = code.binary(op, widened, count);
        code.resize(shifted, ty, false)
    };
    Some(lanes.iter().zip(counts.iter().cycle()).map(shifted).collect())
}

/// The entry that the low four bits of `index` name, or zero if it is negative.
fn look_up(code: &mut Builder, table: &[Value], index: Value) -> Value {
    let zero = code.int(Type::I8, 0);
    if let Some(bits) = code.function.as_int(index) {
        return if bits < 0x80 { table[bits as usize % table.len()] } else { zero };
    }
    let mut entries = table.to_vec();
    for bit in 0..table.len().ilog2() {
        let lowered = code.binary_with(Binary::Lshr, index, bit.into());
        let is_odd = code.resize(lowered, Type::I1, false);
        entries = entries.chunks(2).map(|pair| code.select(is_odd, pair[1], pair[0])).collect();
    }
    let is_negative = code.compare_with(Cond::Slt, index, 0);
    code.select(is_negative, zero, entries[0])
}

fn in_pairs(code: &mut Builder, op: Op, lanes: &[Value]) -> Values {
    lanes.chunks(2).map(|pair| code.value(op, code.ty(pair[0]), pair)).collect()
}

fn clamped(code: &mut Builder, value: Value, [least, most]: [i128; 2]) -> Value {
    let ty = code.ty(value);
    [(Derived::Smax, least), (Derived::Smin, most)].into_iter().fold(value, |value, (op, limit)| {
        let limit = code.int(ty, limit);
        code.value(Op::Derived(op), ty, &[value, limit])
    })
}

fn with_sign(code: &mut Builder, value: Value, model: Value) -> Value {
    let sign = clamped(code, model, [-1, 1]);
    code.binary(Binary::Mul, value, sign)
}

/// The product as a `ty`, of a number that may be signed and one that is.
fn product(code: &mut Builder, ty: Type, (a, is_signed): (Value, bool), b: Value) -> Value {
    let (a, b) = (code.resize(a, ty, is_signed), code.resize(b, ty, true));
    code.binary(Binary::Mul, a, b)
}

fn average(code: &mut Builder, a: Value, b: Value) -> Value {
    let [wide_a, wide_b] = [a, b].map(|value| code.resize(value, Type::I32, false));
    let sum = code.binary(Binary::Add, wide_a, wide_b);
    rounded_off(code, sum, 1, code.ty(a))
}

fn rounded_product(code: &mut Builder, a: Value, b: Value) -> Value {
    let whole = product(code, Type::I32, (a, true), b);
    rounded_off(code, whole, 15, Type::I16)
}

/// `value` without its low `bits`, with a half rounded up, as a `ty`.
fn rounded_off(code: &mut Builder, value: Value, bits: u32, ty: Type) -> Value {
    let raised = code.binary_with(Binary::Add, value, 1 << (bits - 1));
    let lowered = code.binary_with(Binary::Lshr, raised, bits.into());
    code.resize(lowered, ty, false)
}
