//! Provides the rewrites that more than one writer needs.
//!
//! Each takes a function in ordered form. If the function is in SSA, it stays in SSA.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{
    Binary, Block, Builder, Cond, Constant, Division, Edge, Function, Inst, Op, TrapKind, Type,
    Unary, Value, first_non_ssa_use,
};

/// Emits a branch that traps if `condition` holds, and continues in a new block.
pub(crate) fn trap_if(code: &mut Builder, condition: Value, kind: TrapKind) {
    let [trap, onward] = [(); 2].map(|()| code.function.add_block());
    code.branch(condition, trap, onward);
    code.function.terminate(trap, Op::Trap(kind), &[], &[]);
    code.block = onward;
}

/// Emits a test for MIN / -1. Returns `None` if a constant divisor rules that out.
pub(crate) fn division_overflows(
    code: &mut Builder,
    dividend: Value,
    divisor: Value,
) -> Option<Value> {
    let ty = code.ty(divisor);
    code.function.as_int(divisor).is_none_or(|bits| bits == ty.mask()).then(|| {
        let is_min = code.compare_with(Cond::Eq, dividend, -1 << (ty.width() - 1));
        let by_minus_one = code.compare_with(Cond::Eq, divisor, -1);
        code.binary(Binary::And, is_min, by_minus_one)
    })
}

/// Branches to the traps of a checked division.
pub(crate) fn guard_division(code: &mut Builder, op: Division, dividend: Value, divisor: Value) {
    if code.function.as_int(divisor).is_none_or(|bits| bits == 0) {
        let is_zero = code.compare_with(Cond::Eq, divisor, 0);
        trap_if(code, is_zero, TrapKind::DivideByZero);
    }
    if op.is_signed()
        && let Some(overflows) = division_overflows(code, dividend, divisor)
    {
        trap_if(code, overflows, TrapKind::DivideOverflow);
    }
}

/// If `op` is a check, emits the condition under which it fails, and returns that with its trap.
pub(crate) fn check_failure(
    code: &mut Builder,
    op: Op,
    operands: &[Value],
) -> Option<(Value, TrapKind)> {
    match op {
        Op::CheckBounds => {
            Some((code.compare(Cond::Uge, operands[0], operands[1]), TrapKind::Bounds))
        }
        Op::CheckNonNull => Some((code.compare_with(Cond::Eq, operands[0], 0), TrapKind::Null)),
        _ => None,
    }
}

/// Rewrites arithmetic on `i1` with `and`, `or` and `xor`. Returns `None` if there is nothing to rewrite.
pub(crate) fn as_logic(code: &mut Builder, op: Op, operands: &[Value]) -> Option<Value> {
    let (&a, &b) =
        operands.first().zip(operands.last()).filter(|&(&a, _)| code.ty(a) == Type::I1)?;
    let not = |code: &mut Builder, value: Value| code.binary_with(Binary::Xor, value, 1);
    Some(match op {
        Op::Binary(Binary::And | Binary::Or | Binary::Xor) => return None,
        Op::Binary(Binary::Add | Binary::Sub) | Op::Compare(Cond::Ne) => {
            code.binary(Binary::Xor, a, b)
        }
        Op::Binary(Binary::Mul) => code.binary(Binary::And, a, b),
        Op::Binary(_) | Op::Unary(Unary::Neg | Unary::Popcnt) => a,
        Op::Unary(_) => not(code, a),
        Op::Divide(division) | Op::DivideUnchecked(division) => {
            if op == Op::Divide(division) {
                guard_division(code, division, a, b);
            }
            if matches!(division, Division::Sdiv | Division::Udiv) {
                a
            } else {
                code.int(Type::I1, 0)
            }
        }
        Op::Compare(Cond::Eq) => {
            let differ = code.binary(Binary::Xor, a, b);
            not(code, differ)
        }
        Op::Compare(cond) => {
            // As a signed `i1`, a set bit is -1, so the signed order is the reverse of the unsigned one.
            let (low, high) = if matches!(cond, Cond::Ult | Cond::Ule | Cond::Sgt | Cond::Sge) {
                (a, b)
            } else {
                (b, a)
            };
            let is_strict = matches!(cond, Cond::Ult | Cond::Ugt | Cond::Slt | Cond::Sgt);
            let is_clear = not(code, low);
            code.binary(if is_strict { Binary::And } else { Binary::Or }, is_clear, high)
        }
        _ => return None,
    })
}

/// Turns each switch into a chain of branches, unless `is_kept` accepts it.
pub(crate) fn chain_switches(function: &mut Function, is_kept: impl Fn(&Function, Inst) -> bool) {
    for mut block in function.cfg().blocks().to_vec() {
        let switch = function.terminator(block);
        if function.op(switch) != Op::Switch || is_kept(function, switch) {
            continue;
        }
        let way = |&edge: &Edge| (function.cfg().target(edge), function.phi_inputs(edge));
        let ways: Vec<(Block, Vec<Value>)> =
            function.cfg().out_edges(block).iter().map(way).collect();
        let operands = function.operands(switch).to_vec();
        for (&case, (target, inputs)) in operands.iter().zip(&ways).skip(1) {
            let (is_case, next) = (function.add_value(Type::I1), function.add_block());
            function.append(block, Op::Compare(Cond::Eq), &[operands[0], case], &[is_case]);
            function.terminate(block, Op::Branch, &[is_case], &[*target, next]);
            function.redirect_edge(function.cfg().out_edges(block)[0], *target, inputs);
            block = next;
        }
        function.terminate_with_inputs(block, Op::Jump, &[], &ways[..1]);
    }
}

/// Splits an edge if another edge between the same two blocks carries different Φ inputs. Formats that
/// list Φ inputs by predecessor cannot tell such edges apart.
pub(crate) fn part_unlike_edges(function: &mut Function) {
    for block in function.cfg().blocks().to_vec() {
        for index in 1..function.cfg().out_edges(block).len() {
            let (cfg, edge) = (function.cfg(), function.cfg().out_edges(block)[index]);
            let twin = cfg.out_edges(block)[..index]
                .iter()
                .find(|&&other| cfg.target(other) == cfg.target(edge));
            if twin.is_some_and(|&twin| function.phi_inputs(twin) != function.phi_inputs(edge)) {
                function.split_edge(edge);
            }
        }
    }
}

/// Removes each copy and makes its uses read its source. The function must be in SSA.
pub(crate) fn forward_copies(function: &mut Function) {
    let mut sources: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let mut copies = EntitySet::new();
    for inst in function.insts().filter(|&inst| function.op(inst) == Op::Copy) {
        sources[function.result(inst)] = Some(function.operands(inst)[0]);
        copies.insert(inst);
    }
    function.remove_insts(|inst| copies.contains(inst));
    substitute(function, &sources);
}

/// Replaces each value that has an entry in `sources`, following chains of entries to their end.
pub(crate) fn substitute(function: &mut Function, sources: &SecondaryMap<Value, Option<Value>>) {
    let mut ends: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    for (start, _) in sources.iter().filter(|(_, source)| source.is_some()) {
        let mut chain = std::iter::successors(Some(start), |&value| ends[value].or(sources[value]));
        // A cycle can only occur in unreachable code, and becomes poison.
        let end = chain
            .by_ref()
            .take(function.value_capacity())
            .last()
            .filter(|_| chain.next().is_none());
        ends[start] =
            Some(end.unwrap_or_else(|| function.constant(function.ty(start), Constant::Poison)));
    }
    function.map_all_operands(|value| ends[value].unwrap_or(value));
}

/// Converts a function to SSA as an unoptimizing compiler does, unless it is SSA already. Each variable
/// that is assigned twice, or is read without an earlier assignment in the same block, gets a stack slot.
pub(crate) fn spill_variables(function: &mut Function) {
    if first_non_ssa_use(function).is_none() {
        return;
    }
    let mut homes: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    for variable in variables(function).iter() {
        let slot = function.add_slot(function.ty(variable).bytes());
        homes[variable] = Some(function.constant(Type::Ptr, Constant::Slot(slot)));
    }
    let load = |function: &mut Function, block: Block, value: Value, order: &mut Vec<Inst>| {
        let Some(home) = homes[value] else { return value };
        let loaded = function.add_value(function.ty(value));
        order.push(function.append(block, Op::Load, &[home], &[loaded]));
        loaded
    };

    for block in function.cfg().blocks().to_vec() {
        let (insts, mut order) = (Vec::from_iter(function.block_insts(block)), Vec::new());
        if block == function.cfg().entry() {
            for param in function.params().to_vec() {
                let Some(home) = homes[param] else { continue };
                order.push(function.append(block, Op::Store, &[home, param], &[]));
            }
        }
        for inst in insts {
            let op = function.op(inst);
            for index in (0..function.operands(inst).len()).filter(|_| op != Op::Phi) {
                let loaded = load(function, block, function.operands(inst)[index], &mut order);
                function.set_operand(inst, index, loaded);
            }
            order.extend((op != Op::Phi && !op.is_terminator()).then_some(inst));
            for (index, result) in function.results(inst).to_vec().into_iter().enumerate() {
                let Some(home) = homes[result] else { continue };
                let fresh = function.add_version(result);
                function.set_result(inst, index, fresh);
                order.push(function.append(block, Op::Store, &[home, fresh], &[]));
            }
        }
        for edge in function.cfg().out_edges(block).to_vec() {
            for phi in function.phis(function.cfg().target(edge)).to_vec() {
                let loaded = load(function, block, function.phi_input(phi, edge), &mut order);
                function.set_phi_input(phi, edge, loaded);
            }
        }
        function.permute_body(block, |body| body.copy_from_slice(&order));
    }
}

/// The values that [`spill_variables`] gives a slot.
fn variables(function: &Function) -> EntitySet<Value> {
    let (mut variables, mut homes) =
        (EntitySet::new(), SecondaryMap::<Value, Option<Block>>::new());
    function.params().iter().for_each(|&param| homes[param] = Some(function.cfg().entry()));
    for &block in function.cfg().blocks() {
        for inst in function.block_insts(block) {
            let is_foreign = |&&value: &&Value| {
                function.definition(value).is_some()
                    && (function.op(inst) == Op::Phi || homes[value] != Some(block))
            };
            variables.extend(function.operands(inst).iter().filter(is_foreign).copied());
            variables.extend(
                function
                    .results(inst)
                    .iter()
                    .copied()
                    .filter(|&result| homes[result].replace(block).is_some()),
            );
        }
    }
    variables
}
