//! `if-convert`: replaces a branch by `select`s, if its two arms do a little work with no effect and
//! then meet again.
//!
//! Both arms then always run, one after the other. That is safe because neither can trap or be
//! undefined, and a `select` ignores poison on the side that it does not choose. Inner branches are
//! converted first, so one run can flatten a whole nest.

use cranelift_entity::EntitySet;
use phizz_ir::{Block, Edge, Effect, Function, Op, Type, Value};

use crate::analysis::{Analyses, reverse_postorder};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    DIAMOND "diamond";
    TRIANGLE "triangle";
}

/// The most instructions in one arm, counting its Φs and jumps.
const MOST_INSTRUCTIONS: usize = 12;
const MOST_SELECTS: usize = 6;

/// The blocks on one side of a branch, and the edge by which they leave.
struct Arm {
    blocks: Vec<Block>,
    exit: Edge,
}

pub(super) fn run(function: &mut Function, _: &mut Analyses) {
    let mut absorbed = EntitySet::new();
    for head in reverse_postorder(function.cfg()).into_iter().rev() {
        let (Op::Branch, &[then, otherwise]) =
            (function.op(function.terminator(head)), function.cfg().out_edges(head))
        else {
            continue;
        };
        let arms = [then, otherwise].map(|edge| arm(function, edge));
        let [a, b] = arms.each_ref().map(|arm| arm.exit);
        let join = function.cfg().target(a);
        if join != function.cfg().target(b) {
            continue;
        }
        let differing = function
            .phis(join)
            .iter()
            .filter(|&&phi| function.phi_input(phi, a) != function.phi_input(phi, b));
        let kind = if arms.iter().any(|arm| arm.blocks.is_empty()) { TRIANGLE } else { DIAMOND };
        if differing.count() <= MOST_SELECTS && allow(kind) {
            absorbed.extend(convert(function, head, arms));
        }
    }
    if absorbed.is_empty() {
        return;
    }
    let (mut substitution, mut edges) = (Substitution::default(), Vec::new());
    for block in
        reverse_postorder(function.cfg()).into_iter().filter(|&block| absorbed.contains(block))
    {
        substitution.dissolve_phis(function, block);
        edges.push(function.cfg().in_edges(block)[0]);
    }
    substitution.apply(function);
    function.merge_blocks(&edges);
}

fn arm(function: &Function, mut exit: Edge) -> Arm {
    let (cfg, mut blocks, mut size) = (function.cfg(), Vec::new(), 0);
    let is_true_arm = cfg.out_edges(cfg.source(exit))[0] == exit;
    let may_always_run = |op: Op| {
        op.effect() == Effect::None && op != Op::Sync
            || op.effect() == Effect::Pinned && planted(Bug::PinnedSpeculated)
            || op == Op::Store && planted(Bug::StoreSpeculated)
            || op == Op::Load && is_true_arm && planted(Bug::LoadSpeculated)
    };
    loop {
        let block = cfg.target(exit);
        size += function.phis(block).len() + function.body(block).len() + 1;
        let is_plain = size <= MOST_INSTRUCTIONS
            && cfg.in_edges(block).len() == 1
            && function.op(function.terminator(block)) == Op::Jump
            && function.body(block).iter().all(|&inst| may_always_run(function.op(inst)));
        if !is_plain {
            return Arm { blocks, exit };
        }
        blocks.push(block);
        exit = cfg.out_edges(block)[0];
    }
}

/// Chains the two arms one after the other behind `head`, and returns their blocks.
fn convert(function: &mut Function, head: Block, arms: [Arm; 2]) -> Vec<Block> {
    let (condition, join) =
        (function.operands(function.terminator(head))[0], function.cfg().target(arms[0].exit));
    let [mut then, mut otherwise] = arms.each_ref().map(|arm| function.phi_inputs(arm.exit));
    if arms[0].blocks.is_empty() && planted(Bug::EmptyArmIsFalse) {
        (then, otherwise) = (otherwise, then);
    }
    // Neither arm changes memory, so memory needs no select, even if the arms name it differently.
    let is_chosen = Vec::from_iter(
        then.iter().zip(&otherwise).map(|(&a, &b)| a != b && function.ty(a) != Type::Mem),
    );
    let (mut last, mut links) = (head, Vec::<(Block, Block, Vec<Value>)>::new());
    for (&first, &end) in arms.iter().filter_map(|arm| arm.blocks.first().zip(arm.blocks.last())) {
        links.push((
            std::mem::replace(&mut last, end),
            first,
            function.phi_inputs(function.cfg().in_edges(first)[0]),
        ));
    }
    for (index, input) in then.iter_mut().enumerate().filter(|(index, _)| is_chosen[*index]) {
        let chosen = function.add_version(function.result(function.phis(join)[index]));
        function.append(last, Op::Select, &[condition, *input, otherwise[index]], &[chosen]);
        *input = chosen;
    }
    for (from, to, inputs) in links.into_iter().chain([(last, join, then)]) {
        function.terminate_with_inputs(from, Op::Jump, &[], &[(to, inputs)]);
    }
    arms.map(|arm| arm.blocks).concat()
}
