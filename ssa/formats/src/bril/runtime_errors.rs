//! Adds checks that make Bril's run-time errors undefined behaviour.
//!
//! phizz IR would otherwise allow four of them: reading a variable or a cell that holds nothing,
//! allocating no cells, ending with memory that has not been freed, and making a `char` that is no character.

use std::ops::Range;

use cranelift_entity::EntitySet;
use phizz_ir::{
    Binary, Block, Builder, Cond, Constant, Conversion, Datum, Derived, Function, Global, Linkage,
    Module, Op, Operation, Symbol, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::types::is_char;

pub(super) fn add_checks(module: &mut Module) {
    // If anything calls `@main`, a return from it may not end the program, so leaks are not checked.
    let main = module
        .function_named("main")
        .filter(|_| module.ops().any(|op| op == Op::Alloc))
        .filter(|&id| !module.mentioned_functions().contains(id));
    let live_objects = main.map(|_| {
        let data = vec![Datum::Int(Type::I64, 0)];
        Symbol::Global(module.globals.push(Global::new(".live_objects", Linkage::Internal, data)))
    });

    for (id, function) in module.functions.iter_mut() {
        check_reads(function);
        if function.has_type(is_char) {
            check_chars(function);
        }
        function.lower(|code, Operation { op, .. }, operands, ty| {
            check_memory(code, op, operands, ty, live_objects)
        });
        if let Some(live_objects) = live_objects.filter(|_| Some(id) == main) {
            check_leaks(function, live_objects);
        }
    }
}

fn require_known(code: &mut Builder, value: Value) -> Value {
    code.value(Op::Derived(Derived::Noundef), code.ty(value), &[value])
}

/// Checks each `int2char`. A caller cannot make a `char` of any other number either, so parameters and loads
/// are checked too.
fn check_chars(function: &mut Function) {
    function.lower(|code, Operation { op, .. }, operands, ty| match op {
        Op::Convert(Conversion::Trunc) if is_char(ty) => {
            require_character(code, operands[0]);
            None
        }
        Op::Load if is_char(ty) => {
            let loaded = code.value(op, ty, operands);
            require_character(code, loaded);
            Some(loaded)
        }
        _ => None,
    });
    let mut code = Builder::new(function.clone());
    let length = function.body(code.block).len();
    let params = function.params().iter().filter(|&&param| is_char(function.ty(param)));
    params.for_each(|&param| require_character(&mut code, param));
    code.function.permute_body(code.block, |body| body.rotate_left(length));
    *function = code.function;
}

fn require_character(code: &mut Builder, point: Value) {
    const SURROGATES: Range<i128> = 0xD800..0xE000;
    let ty = code.ty(point);
    let past_the_start = code.binary_with(Binary::Sub, point, SURROGATES.start);
    let [last, gap] = [u32::from(char::MAX).into(), SURROGATES.end - SURROGATES.start]
        .map(|number| code.int(ty, number));
    code.value(Op::Pi(Cond::Ule), ty, &[point, last]);
    code.value(Op::Pi(Cond::Uge), ty, &[past_the_start, gap]);
}

fn check_reads(function: &mut Function) {
    let suspects = read_before_assigned(function);
    let flags = track_assignments(function, &suspects);
    function.lower(|code, Operation { op, .. }, operands, _| {
        for &operand in operands {
            let is_never_assigned = code.function.as_constant(operand) == Some(Constant::Unset);
            match flags.get(&operand) {
                // The result of `undef` or `phi` may be copied, so a copy only has to be assigned.
                Some(&is_assigned) if op == Op::Copy => drop(require_known(code, is_assigned)),
                _ if is_never_assigned
                    || suspects.contains(operand)
                    || flags.contains_key(&operand) =>
                {
                    require_known(code, operand);
                }
                _ => {}
            }
        }
        None
    });
}

/// Gives each of `suspects` a flag that is unset until the suspect is assigned. Flags are needed only if
/// the function can assign an unknown value, since otherwise the variable itself tells.
fn track_assignments(
    function: &mut Function,
    suspects: &EntitySet<Value>,
) -> FxHashMap<Value, Value> {
    let has_unknowns = function.constants().any(|constant| constant == Constant::Poison)
        || function.insts().any(|inst| function.op(inst) == Op::Phi);
    if !has_unknowns {
        return FxHashMap::default();
    }
    let flags: FxHashMap<Value, Value> =
        suspects.iter().map(|variable| (variable, function.add_value(Type::I1))).collect();
    let yes = function.int(Type::I1, 1);
    for block in function.cfg().blocks().to_vec() {
        let mut order = Vec::new();
        for inst in [function.phis(block), function.body(block)].concat() {
            order.extend((function.op(inst) != Op::Phi).then_some(inst));
            let flag = function.results(inst).first().and_then(|result| flags.get(result));
            order.extend(flag.map(|&flag| function.append(block, Op::Copy, &[yes], &[flag])));
        }
        function.permute_body(block, |body| body.copy_from_slice(&order));
    }
    flags
}

/// The variables that are live at the entry.
fn read_before_assigned(function: &Function) -> EntitySet<Value> {
    let (cfg, mut pending) = (function.cfg(), Vec::new());
    let mut assigned: FxHashSet<(Block, Value)> =
        function.params().iter().map(|&param| (cfg.entry(), param)).collect();
    for &block in cfg.blocks() {
        for inst in function.block_insts(block) {
            let reads = function
                .operands(inst)
                .iter()
                .filter(|&&value| function.op(inst) != Op::Phi && !function.is_constant(value));
            pending
                .extend(reads.map(|&value| (block, value)).filter(|read| !assigned.contains(read)));
            assigned.extend(function.results(inst).iter().map(|&result| (block, result)));
        }
    }
    let (mut live, mut at_entry) = (FxHashSet::default(), EntitySet::new());
    while let Some((block, value)) = pending.pop() {
        if live.insert((block, value)) {
            at_entry.extend((block == cfg.entry()).then_some(value));
            pending.extend(
                cfg.predecessors(block)
                    .map(|source| (source, value))
                    .filter(|read| !assigned.contains(read)),
            );
        }
    }
    at_entry
}

fn check_memory(
    code: &mut Builder,
    op: Op,
    operands: &[Value],
    ty: Type,
    live_objects: Option<Symbol>,
) -> Option<Value> {
    if op == Op::Load {
        let loaded = code.value(op, ty, operands);
        return Some(require_known(code, loaded));
    }
    if op == Op::Alloc {
        let zero = code.int(Type::I64, 0);
        code.value(Op::Pi(Cond::Sgt), Type::I64, &[operands[0], zero]);
    }
    let counter = code.address_of(live_objects.filter(|_| matches!(op, Op::Alloc | Op::Free))?);
    let before = code.value(Op::Load, Type::I64, &[counter]);
    let after = code.binary_with(Binary::Add, before, if op == Op::Alloc { 1 } else { -1 });
    code.effect(Op::Store, &[counter, after]);
    None
}

fn check_leaks(main: &mut Function, live_objects: Symbol) {
    let (counter, zero) =
        (main.constant(Type::Ptr, Constant::Symbol(live_objects)), main.int(Type::I64, 0));
    for block in main.cfg().blocks().to_vec() {
        if main.op(main.terminator(block)) == Op::Return {
            let [count, none] = [(); 2].map(|()| main.add_value(Type::I64));
            main.append(block, Op::Load, &[counter], &[count]);
            main.append(block, Op::Pi(Cond::Eq), &[count, zero], &[none]);
        }
    }
}
