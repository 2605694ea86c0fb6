//! Spells out what some calls of the C library do, since a proof does not look into such a call.
//!
//! A short `memset` becomes stores, on both sides. Before certain other calls, the original gets the checks that the
//! call itself would make, because passes rely on those.

use cranelift_entity::PrimaryMap;
use phizz_ir::{
    Builder, Bulk, Familiarity, Foreign, FuncId, Function, Inst, Module, Op, Type, Value,
};

/// A longer `memset` stays a call.
const LONGEST_FILL: u128 = 128;

/// Each function has a sign for each parameter: `p` for a pointer that must have a byte, `b` for one that must have as
/// many as the parameter `n` says, `s` for one that must have a byte unless that says none, and `-` for any other.
const CHECKS: &str = "\
    memcpy:bbn memmove:bbn memset:b-n memcmp:bbn memchr:s-n strncmp:ssn strncpy:ssn snprintf:snp sprintf:pp \
    strcspn:pp strpbrk:pp strrchr:p- strspn:pp strstr:pp printf:p puts:p";

/// Replaces each `memset` of a few constant bytes by stores.
pub(super) fn expand_fills(module: &mut Module) {
    let moves: PrimaryMap<FuncId, Option<Bulk>> =
        module.functions.values().map(|it| it.notes.bulk).collect();
    let fill = |function: &Function, operands: &[Value]| {
        let &[callee, start, byte, length] = operands else { return None };
        (moves[function.as_function(callee)?] == Some(Bulk::Fill)).then_some(())?;
        Some((
            start,
            function.as_int(byte)?,
            function.as_int(length).filter(|&it| it <= LONGEST_FILL)?,
        ))
    };
    for function in module.functions.values_mut() {
        let is_fill = |&inst: &Inst| {
            function.op(inst) == Op::Call && fill(function, function.operands(inst)).is_some()
        };
        let mut fills = function.insts().filter(is_fill).peekable();
        // The stores would lose what is claimed of the memory's type.
        let is_tagged = |inst| {
            function.notes.field_tags.contains_key(&inst)
                || function.notes.type_tags.contains_key(&inst)
        };
        if fills.peek().is_some() && !{ fills }.any(is_tagged) {
            function.lower(|code, operation, operands, _| {
                let (start, byte, length) =
                    fill(&code.function, operands).filter(|_| operation.op == Op::Call)?;
                store_bytes(code, start, byte, length as u32);
                Some(start)
            });
        }
    }
}

/// The bits of a `ty` that has `byte` in each of its bytes.
pub(super) fn repeated(byte: u128, ty: Type) -> u128 {
    (u128::MAX / 0xFF * byte) & ty.mask()
}

fn store_bytes(code: &mut Builder, start: Value, byte: u128, length: u32) {
    let mut offset = 0;
    while offset < length {
        let bytes = 1 << (length - offset).min(8).ilog2();
        let ty = Type::Int(8 * bytes as u8);
        let value = code.function.int(ty, repeated(byte, ty));
        let address = if offset == 0 { start } else { code.offset(start, offset.into()) };
        code.effect(Op::Store, &[address, value]);
        offset += bytes;
    }
}

pub(super) fn add_checks(original: &mut Module) {
    let signs: PrimaryMap<FuncId, Option<&str>> =
        original.functions.values().map(signs_of).collect();
    for function in original.functions.values_mut() {
        for block in function.cfg().blocks().to_vec() {
            let mut body: Vec<Inst> = Vec::new();
            for inst in function.body(block).to_vec() {
                let callee = function
                    .op(inst)
                    .is_call()
                    .then(|| function.as_function(function.operands(inst)[0]));
                if let Some(signs) = callee.flatten().and_then(|id| signs[id]) {
                    body.extend(checks(function, inst, signs));
                }
                body.push(inst);
            }
            function.permute_body(block, |own| own.copy_from_slice(&body));
        }
    }
}

fn signs_of(function: &Function) -> Option<&'static str> {
    let name = match &function.notes {
        notes if notes.is_library => function.name.strip_prefix("phizz.")?,
        notes if notes.is_declared && notes.familiarity != Familiarity::None => &function.name,
        _ => return None,
    };
    CHECKS.split(' ').find_map(|entry| entry.strip_prefix(name)?.strip_prefix(':'))
}

/// Appends the checks for `call` to its block.
fn checks(function: &mut Function, call: Inst, signs: &str) -> Vec<Inst> {
    let arguments = Vec::from_iter(signs.chars().zip(function.operands(call)[1..].iter().copied()));
    let length =
        arguments.iter().find(|it| it.0 == 'n').and_then(|it| function.as_int(it.1)).unwrap_or(0);
    let block = function.block_of(call).expect("the call is in a block");
    let check = |(sign, pointer): (char, Value)| {
        let bytes = match sign {
            'p' => 1,
            'b' => length,
            's' => length.min(1),
            _ => 0,
        };
        (bytes > 0 && function.ty(pointer) == Type::Ptr).then(|| {
            let bytes = function.int(Type::I64, bytes & Type::I64.mask());
            function.append(block, Op::Foreign(Foreign::Dereferenceable), &[pointer, bytes], &[])
        })
    };
    arguments.into_iter().filter_map(check).collect()
}
