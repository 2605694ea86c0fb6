//! Makes small random changes to a program in ordered form, keeping most of what made it interesting.
//!
//! A mutant is a different program, and may be undefined, so its inputs have to be tried afresh. A change
//! that would not verify is undone.

use arbitrary::Unstructured;
use phizz_ir::{
    Binary, Block, Format, FuncId, Function, Inst, Linkage, Module, Op, Symbol, TrapKind, Type,
    Value, verify_function,
};

use crate::constants;
use crate::damage::damage_inst;
use crate::dice::Dice;

const MOST_CHANGES: usize = 4;

/// A change at one instruction. It returns `None` if it does not apply there.
type Change = fn(&mut Function, Inst, &mut Dice<'_, '_>) -> Option<()>;

/// Changes numbers and operations anywhere.
pub fn mutate(module: &mut Module, bytes: &mut Unstructured<'_>) {
    let changes: [Change; 5] =
        [change_number, change_equal_numbers, disturb_operand, change_promises, damage_inst];
    change_some(module, |_, _, _| true, &changes, bytes);
}

/// Changes where edges lead and what Φs merge.
pub fn rewire(module: &mut Module, bytes: &mut Unstructured<'_>) {
    let is_wiring = |_, function: &Function, inst| {
        function.op(inst) == Op::Phi || function.op(inst).is_terminator()
    };
    change_some(module, is_wiring, &[retarget_edge, damage_inst], bytes);
}

/// Changes only the instructions and the out-edges of `blocks`.
pub fn mutate_blocks(
    module: &mut Module,
    blocks: &[(FuncId, Block)],
    bytes: &mut Unstructured<'_>,
) {
    let changes: [Change; 7] = [
        change_number,
        disturb_operand,
        damage_inst,
        retarget_edge,
        remove_inst,
        print_operand,
        trap,
    ];
    let is_within = |id, function: &Function, inst| {
        function.block_of(inst).is_some_and(|block| blocks.contains(&(id, block)))
    };
    change_some(module, is_within, &changes, bytes);
}

/// Inlines a function of `donor` into the middle of one of `blocks`, and copies whatever it needs. Its
/// arguments are values that are available there, and its results are printed.
pub fn splice(
    module: &mut Module,
    blocks: &[(FuncId, Block)],
    donor: &Module,
    bytes: &mut Unstructured<'_>,
) -> Option<()> {
    let dice = &mut Dice::new(bytes);
    let takes_numbers =
        |(_, function): &(FuncId, &Function)| function.param_types().all(|ty| ty != Type::Ptr);
    let ((given, _), (id, block)) = (
        dice.pick(
            &Some(Vec::from_iter(donor.functions.iter().filter(takes_numbers)))
                .filter(|fit| !fit.is_empty())?,
        ),
        dice.among(blocks.iter().copied().filter(|&(id, block)| {
            !module.functions[id].is_pure && !module.functions[id].catches(block)
        }))?,
    );
    let prefix = (0..)
        .map(|number| format!("s{number}."))
        .find(|prefix| module.symbols().all(|symbol| !module.name(symbol).starts_with(prefix)))?;
    let own = module.functions.len();
    module.append(&donor.part([Symbol::Function(given)]), &prefix);
    module
        .functions
        .values_mut()
        .skip(own)
        .for_each(|function| function.linkage = Linkage::Internal);
    let callee =
        module.functions[module.function_named(&(prefix + &donor.functions[given].name))?].clone();

    let function = &mut module.functions[id];
    let index = dice.range(0..=function.body(block).len());
    let earlier = function
        .phis(block)
        .iter()
        .chain(&function.body(block)[..index])
        .flat_map(|&inst| function.results(inst));
    let at_hand: Vec<Value> = earlier.chain(function.params()).copied().collect();
    let argument = |ty: Type| {
        let alike = dice.among(at_hand.iter().copied().filter(|&value| function.ty(value) == ty));
        alike.unwrap_or_else(|| function.int(ty, constants::interesting(dice, ty) as u128))
    };
    let arguments: Vec<Value> = callee.param_types().map(argument).collect();
    let results: Vec<Value> =
        callee.result_types().iter().map(|&ty| function.add_value(ty)).collect();
    let tail = function.split_block(block, index);
    function.graft(&callee, (block, &arguments), (tail, &results));
    for &result in &results {
        if function.ty(result).is_int() {
            insert(function, tail, 0, Op::Output(Format::Line), &[result], &[]);
        }
    }
    *module =
        module.part(module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported));
    Some(())
}

fn change_some(
    module: &mut Module,
    may_change: impl Fn(FuncId, &Function, Inst) -> bool,
    changes: &[Change],
    bytes: &mut Unstructured<'_>,
) {
    let (dice, may_change) = (&mut Dice::new(bytes), &may_change);
    for _ in 0..dice.range(1..=MOST_CHANGES) {
        let insts: Vec<(FuncId, Inst)> = (module.functions.iter())
            .flat_map(|(id, function)| {
                function
                    .insts()
                    .filter(move |&inst| may_change(id, function, inst))
                    .map(move |inst| (id, inst))
            })
            .collect();
        let Some((id, inst)) = dice.among(insts.into_iter()) else { return };
        let original = module.functions[id].clone();
        if dice.pick(changes)(&mut module.functions[id], inst, dice).is_none()
            || verify_function(module, id).is_err()
        {
            module.functions[id] = original;
        }
    }
}

fn insert(
    function: &mut Function,
    block: Block,
    index: usize,
    op: Op,
    operands: &[Value],
    results: &[Value],
) {
    function.append(block, op, operands, results);
    function.permute_body(block, |body| body[index..].rotate_right(1));
}

/// Inserts an instruction before `inst`. Returns `None` if `inst` is a Φ.
fn insert_before(
    function: &mut Function,
    inst: Inst,
    op: Op,
    operands: &[Value],
    results: &[Value],
) -> Option<()> {
    let block = function.block_of(inst).filter(|_| function.op(inst) != Op::Phi)?;
    let index = function.body(block).iter().take_while(|&&other| other != inst).count();
    insert(function, block, index, op, operands, results);
    Some(())
}

fn integer_operand(
    function: &Function,
    inst: Inst,
    dice: &mut Dice<'_, '_>,
    is_constant: bool,
) -> Option<(usize, Value)> {
    let fits = |&(_, value): &(usize, Value)| {
        function.ty(value).is_int() && function.is_constant(value) == is_constant
    };
    dice.among(function.operands(inst).iter().copied().enumerate().filter(fits))
}

/// Picks a constant operand, and returns its index, its value and a replacement.
fn other_number(
    function: &mut Function,
    inst: Inst,
    dice: &mut Dice<'_, '_>,
) -> Option<(usize, Value, Value)> {
    let (index, old) = integer_operand(function, inst, dice, true)?;
    let (ty, bits) = (function.ty(old), function.as_int(old)?);
    let fresh = constants::interesting(dice, ty) as u128;
    Some((
        index,
        old,
        function.int(
            ty,
            dice.pick(&[
                fresh,
                fresh,
                bits.wrapping_add(1),
                bits.wrapping_sub(1),
                bits.wrapping_neg(),
                bits << 1,
            ]),
        ),
    ))
}

fn change_number(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    other_number(function, inst, dice).map(|(index, _, new)| function.set_operand(inst, index, new))
}

/// Changes a constant everywhere in the function, since equal constants are often equal for a reason.
fn change_equal_numbers(
    function: &mut Function,
    inst: Inst,
    dice: &mut Dice<'_, '_>,
) -> Option<()> {
    other_number(function, inst, dice).map(|(_, old, new)| {
        function.map_all_operands(|value| if value == old { new } else { value })
    })
}

/// Puts one more operation between a value and a use of it.
fn disturb_operand(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    let (index, value) = integer_operand(function, inst, dice, false)?;
    let ty = function.ty(value);
    let (number, result) =
        (function.int(ty, constants::interesting(dice, ty) as u128), function.add_value(ty));
    let op =
        dice.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::And, Binary::Or, Binary::Xor]);
    insert_before(function, inst, Op::Binary(op), &[value, number], &[result])?;
    function.set_operand(inst, index, result);
    Some(())
}

fn print_operand(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    let (_, value) = integer_operand(function, inst, dice, false)?;
    insert_before(function, inst, Op::Output(Format::Line), &[value], &[])
}

fn remove_inst(function: &mut Function, inst: Inst, _: &mut Dice<'_, '_>) -> Option<()> {
    function.remove_insts(|other| other == inst);
    Some(())
}

/// Ends the block with a trap, so that it no longer reaches its successors.
fn trap(function: &mut Function, inst: Inst, _: &mut Dice<'_, '_>) -> Option<()> {
    function.terminate(function.block_of(inst)?, Op::Trap(TrapKind::User), &[], &[]);
    Some(())
}

/// Redirects an edge to the target of a nearby edge, and copies that edge's Φ inputs.
fn retarget_edge(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    let cfg = function.cfg();
    let edge = dice.among(cfg.out_edges(function.block_of(inst)?).iter().copied())?;
    let nearby = cfg
        .predecessors(cfg.source(edge))
        .chain(cfg.successors(cfg.source(edge)))
        .chain([cfg.source(edge)]);
    let model = dice.among(
        Vec::from_iter(nearby.flat_map(|block| cfg.out_edges(block))).into_iter().copied(),
    )?;
    function.redirect_edge(edge, cfg.target(model), &function.phi_inputs(model));
    Some(())
}

/// Changes the promises of an instruction that already has some, which shows that the format allows them.
fn change_promises(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    let op = Some(function.op(inst)).filter(|_| !function.flags(inst).is_empty())?;
    function.set_op(inst, dice.among(op.promised_forms().chain([op.into()]))?);
    Some(())
}
