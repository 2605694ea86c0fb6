//! Makes one small random mistake in a module or a sequence of moves, to test whether a checker notices.
//!
//! The mistake may happen to be harmless.

use arbitrary::Unstructured;
use phizz_ir::moves::{Location, Move, Sequence, Source, Step, Width};
use phizz_ir::{Function, Inst, Module, Op, Value};

use crate::dice::Dice;

/// Changes one instruction or edge. Half of the time it is a Φ. The result may not verify.
pub fn damage_module(module: &mut Module, bytes: &mut Unstructured<'_>) {
    let dice = &mut Dice::new(bytes);
    let only_phis = dice.chance(50);
    let insts = module.functions.iter().flat_map(|(id, function)| {
        function
            .insts()
            .filter(move |&inst| !only_phis || function.op(inst) == Op::Phi)
            .map(move |inst| (id, inst))
    });
    if let Some((id, inst)) = dice.among(insts.collect::<Vec<_>>().into_iter()) {
        damage_inst(&mut module.functions[id], inst, dice);
    }
}

pub(crate) fn damage_inst(
    function: &mut Function,
    inst: Inst,
    dice: &mut Dice<'_, '_>,
) -> Option<()> {
    let (op, block) = (function.op(inst), function.block_of(inst)?);
    let (mut operands, results) =
        (function.operands(inst).to_vec(), function.results(inst).to_vec());
    let data = 0..function.data_operands(inst).len();
    let (first, second) = (dice.among(data.clone())?, dice.among(data)?);
    let ty = function.ty(operands[first]);
    match dice.below(5) {
        0 if function.cfg().out_edges(block).len() > 1 && op.is_terminator() => {
            function.remove_edge(dice.pick(function.cfg().out_edges(block)));
            return Some(());
        }
        0 if let Some((before, after)) = function.memory_step(inst) => {
            function.remove_insts(|other| other == inst);
            function.map_all_operands(|value| if value == after { before } else { value });
            return Some(());
        }
        1 if op != Op::Phi => {
            let is_kin = |other: &Op| std::mem::discriminant(other) == std::mem::discriminant(&op);
            function.rewrite(
                inst,
                dice.among(Op::ALL.iter().copied().filter(is_kin))?,
                &operands,
                &results,
            );
            return Some(());
        }
        2 if ty.is_int() => {
            let bits = function.as_int(operands[first]).unwrap_or(0);
            operands[first] = function.int(ty, bits ^ 1 << dice.below(ty.width() as usize));
        }
        3 => {
            let nearby = function
                .block_insts(block)
                .flat_map(|inst| function.operands(inst).iter().chain(function.results(inst)));
            let alike: Vec<Value> =
                nearby.copied().filter(|&value| function.ty(value) == ty).collect();
            operands[first] = dice.pick(&alike);
        }
        _ => operands.swap(first, second),
    }
    function.rewrite(inst, function.operation(inst), &operands, &results);
    Some(())
}

/// Drops, repeats, reorders or alters one step.
pub fn damage_sequence(sequence: &mut Sequence, bytes: &mut Unstructured<'_>) {
    let (dice, steps) = (&mut Dice::new(bytes), &mut sequence.steps);
    let Some(index) = dice.among(0..steps.len()) else { return };
    let other = dice.below(steps.len());
    let (mut operands, elsewhere) = (steps[index].operands(), steps[other].operands().to);
    match (dice.below(7), operands.to) {
        (0, _) => {
            steps.remove(index);
            return;
        }
        (1, _) => return steps.insert(other, steps[index]),
        (2, _) => return steps.swap(index, other),
        (3, _) => operands.width = dice.pick(&Width::ALL),
        (4, _) => operands.from = elsewhere.into(),
        (5, Location::Stack(offset)) => {
            operands.to = Location::Stack(offset + dice.pick(&[1, 4, -4, 7]))
        }
        _ => operands.to = elsewhere,
    }
    steps[index] = match (steps[index], operands) {
        (Step::Xor(_), _) => Step::Xor(operands),
        (Step::Swap(..), Move { to, from: Source::Location(from), width }) => {
            Step::Swap(to, from, width)
        }
        _ => Step::Mov(operands),
    };
}
