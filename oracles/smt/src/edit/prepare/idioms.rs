//! Turns the edit's `memset` or `memcpy` back into the loop that it seems to stand for.
//!
//! The new loop goes by the elements that the original's does, so that the two keep step. It is undefined unless the
//! length is one or more whole elements, and the two ends of a copy lie apart. Otherwise it writes the same bytes as the
//! call, except that one poison byte spoils its element. So the edit can only become less defined.

use phizz_ir::{
    Binary, Block, Builder, Bulk, Cond, Derived, Foreign, Function, Inst, Module, Op, Type, Value,
};

use super::builtins::repeated;

/// A call, and the type of the elements that it moves.
type Idiom = (Inst, Bulk, Type);

pub(super) fn expand_idioms([original, edit]: &mut [Module; 2]) {
    for id in edit.functions.keys() {
        let function = &edit.functions[id];
        let Some(old) = original.function_named(&function.name) else { continue };
        let idioms = idioms([original, edit], [&original.functions[old], function]);
        if !idioms.is_empty() {
            let mut code = Builder::new(function.clone());
            idioms.into_iter().for_each(|idiom| expand(&mut code, idiom));
            edit.functions[id] = code.function;
        }
    }
}

/// The edit's moves that the original does not seem to make.
fn idioms([original, edit]: [&Module; 2], [old, new]: [&Function; 2]) -> Vec<Idiom> {
    let mut ours =
        Vec::from_iter(moves(original, old).map(|(call, bulk)| (bulk, length(old, call))));
    let mut theirs = Vec::from_iter(moves(edit, new));
    if theirs.len() <= ours.len() || !old.cfg().has_cycle(|_| true) {
        return Vec::new();
    }
    theirs.retain(|&(call, bulk)| {
        let twin = ours.iter().position(|&it| it == (bulk, length(new, call)));
        twin.map(|index| ours.swap_remove(index)).is_none()
            && !new.notes.field_tags.contains_key(&call)
    });
    let typed = |(call, bulk)| Some((call, bulk, element(old, bulk, byte(new, call))?));
    theirs.into_iter().filter_map(typed).collect()
}

fn moves(module: &Module, function: &Function) -> impl Iterator<Item = (Inst, Bulk)> {
    let calls = function.insts().filter(|&inst| function.op(inst) == Op::Call);
    calls.filter_map(|call| {
        let callee = function.as_function(function.operands(call)[0])?;
        Some((call, module.functions[callee].notes.bulk?))
    })
}

fn length(function: &Function, call: Inst) -> Option<u128> {
    function.as_int(function.operands(call)[3])
}

fn byte(function: &Function, call: Inst) -> Option<u128> {
    function.as_int(function.operands(call)[2])
}

/// The type of a store in `function` that such a move could stand for.
fn element(function: &Function, bulk: Bulk, byte: Option<u128>) -> Option<Type> {
    let is_fit = |&value: &Value| match (bulk, byte) {
        (Bulk::Copy, _) => function.definition(value).is_some_and(|it| function.op(it) == Op::Load),
        (Bulk::Fill, None) => function.ty(value) == Type::I8,
        (Bulk::Fill, Some(byte)) => {
            function.as_int(value) == Some(repeated(byte, function.ty(value)))
                && (byte == 0 || function.ty(value) != Type::Ptr)
        }
    };
    let moves_about = |&inst: &Inst| {
        let step = function.definition(function.operands(inst)[0]);
        step.is_some_and(|step| {
            function.op(step) != Op::PtrAdd || !function.is_constant(function.operands(step)[1])
        })
    };
    let stores =
        function.insts().filter(|&inst| function.op(inst) == Op::Store).filter(moves_about);
    let mut types =
        stores.map(|inst| function.operands(inst)[1]).filter(is_fit).map(|it| function.ty(it));
    types.find(|ty| ty.width() == 8 * ty.bytes() && ty.bytes().is_power_of_two())
}

fn expand(code: &mut Builder, (call, bulk, ty): Idiom) {
    let &[_, to, mut source, length] = code.function.operands(call) else { return };
    code.block = code.function.block_of(call).expect("the call is in a block");
    let index = code.function.body(code.block).iter().position(|&inst| inst == call);
    let rest = code.function.split_block(code.block, index.expect("it is in the body"));
    let head = code.function.add_block();
    let (size, tag) = (i128::from(ty.bytes()), code.function.notes.type_tags.remove(&call));
    code.function.notes.calls.remove(&call);
    code.function.remove_insts(|inst| inst == call);

    let is_empty = code.compare_with(Cond::Eq, length, 0);
    require_zero(code, is_empty);
    let odd_bytes = code.binary_with(Binary::And, length, size - 1);
    require_zero(code, odd_bytes);
    let to = code.value(Op::Derived(Derived::Noundef), Type::Ptr, &[to]);
    if bulk == Bulk::Copy {
        source = code.value(Op::Derived(Derived::Noundef), Type::Ptr, &[source]);
        let overlaps = code.value(Op::Foreign(Foreign::Overlaps), Type::I1, &[to, source, length]);
        require_zero(code, overlaps);
    }
    let count = code.binary_with(Binary::Lshr, length, size.ilog2().into());
    code.jump(head);

    code.block = head;
    let index = code.function.add_value(Type::I64);
    let offset = code.binary_with(Binary::Mul, index, size);
    let value = match (bulk, code.function.as_int(source)) {
        (Bulk::Copy, _) => {
            let from = code.value(Op::PtrAdd, Type::Ptr, &[source, offset]);
            code.value(Op::Load, ty, &[from])
        }
        (Bulk::Fill, Some(byte)) => code.function.int(ty, repeated(byte, ty)),
        (Bulk::Fill, None) => source,
    };
    let target = code.value(Op::PtrAdd, Type::Ptr, &[to, offset]);
    code.effect(Op::Store, &[target, value]);
    let next = code.binary_with(Binary::Add, index, 1);
    let is_done = code.compare(Cond::Eq, next, count);
    code.branch(is_done, rest, head);
    count_from_zero(&mut code.function, head, [index, next]);

    let function = &mut code.function;
    let is_access = |&inst: &Inst| matches!(function.op(inst), Op::Load | Op::Store);
    let accesses = Vec::from_iter(function.block_insts(head).filter(is_access));
    function.notes.type_tags.extend(accesses.into_iter().filter_map(|it| Some((it, tag.clone()?))));
}

fn require_zero(code: &mut Builder, value: Value) {
    let zero = code.int(code.ty(value), 0);
    code.value(Op::Pi(Cond::Eq), code.ty(value), &[value, zero]);
}

fn count_from_zero(function: &mut Function, head: Block, [index, next]: [Value; 2]) {
    let (phi, zero) = (function.add_phi(head, index), function.int(Type::I64, 0));
    for edge in function.cfg().in_edges(head).to_vec() {
        let input = if function.cfg().source(edge) == head { next } else { zero };
        function.set_phi_input(phi, edge, input);
    }
}
