//! `forward-branches`: sends an edge past a branch whose outcome is known on that edge. This is
//! Zadeck's branch forwarding, which never leaves SSA.
//!
//! 1. **Find** a branch after a join whose condition is known on some edges into the join. It may be
//!    known from a Φ's constant input, or from an earlier test with the same value number.
//! 2. **Judge** whether the code from the join to the branch is small enough to copy.
//! 3. **Test** that the earlier branch's edge dominates the edge into the join, so that its outcome
//!    still holds.
//! 4. **Replicate** the code for each outcome, and end each copy in a jump.
//! 5. **Clean up** the Φs that are left with one input, and the original code if nothing leads to it.
//!
//! Loop headers are left alone. A known test there may belong to the previous trip, and a copy would
//! give the loop a second entry.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cond, Edge, FloatCond, Function, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::fold::evaluate;
use crate::analysis::{
    Analyses, Dominators, EdgeFacts, Expression, Fact, Numbering, Scheduler, Scoped,
};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::{Substitution, Updater, replicate};

crate::rewrite_kinds! {
    FORWARDED_EDGE "forwarded edge";
}

/// The most instructions to copy. Φs count too, since each may need another Φ downstream.
const MOST_COPIED: usize = 32;

/// The blocks from a join to the first branch.
#[derive(Clone)]
struct Stretch {
    blocks: Vec<Block>,
    insts: Vec<Inst>,
    /// The edges into the join on which the condition is known to be true, and those on which it is
    /// false.
    decided: [Vec<Edge>; 2],
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (dominators, mut scheduler) = (analyses.dominators(function.cfg()), Scheduler::default());
    let mut stretches: SecondaryMap<Block, Option<Stretch>> = SecondaryMap::new();
    for &block in dominators.preorder() {
        stretches[block] = stretch_from(function, &dominators, block).map(|blocks| Stretch {
            insts: scheduler.all(function, &blocks),
            blocks,
            decided: Default::default(),
        });
    }
    if stretches.values().all(Option::is_none) {
        return;
    }
    find_decided_edges(function, &dominators, &mut stretches);

    let (mut updater, mut copies) = (Updater::default(), Vec::new());
    for Stretch { blocks, decided, .. } in stretches.values().flatten() {
        for (way, edges) in decided.iter().enumerate() {
            let Some((&first, others)) = edges.split_first() else { continue };
            let replica = if planted(Bug::ForwardedWithoutRepair) {
                replicate(function, blocks, first)
            } else {
                updater.grow(function, blocks, first)
            };
            replica.thread(function, blocks, others, way);
            copies.extend([replica.block(blocks[0]), blocks[0]]);
        }
    }
    updater.commit(function, analyses);
    let mut substitution = Substitution::default();
    for block in copies {
        substitution.dissolve_phis(function, block);
        for &phi in function.phis(block).iter().filter(|_| planted(Bug::JoinDissolved)) {
            substitution.replace(function, phi, function.operands(phi));
        }
    }
    substitution.apply(function);
}

fn stretch_from(function: &Function, dominators: &Dominators, join: Block) -> Option<Vec<Block>> {
    let cfg = function.cfg();
    let mut edges = dominators.live_edges(cfg, join);
    // A block with fewer than two live edges is not a join.
    edges.clone().nth(1)?;
    if edges.any(|edge| dominators.is_back_edge(cfg, edge)) && !planted(Bug::HeaderThreaded) {
        return None;
    }
    let (mut blocks, mut last, mut size) = (vec![join], join, 0);
    loop {
        size += function.block_insts(last).count();
        match (function.op(function.terminator(last)), cfg.successors(last).next()?) {
            _ if size > MOST_COPIED => return None,
            (Op::Branch, _) => {
                return (!function.is_constant(function.operands(function.terminator(last))[0]))
                    .then_some(blocks);
            }
            (Op::Jump, next) if cfg.in_edges(next).len() == 1 => last = next,
            _ => return None,
        }
        blocks.push(last);
    }
}

/// The value numbers that dominating tests have shown to be constants.
struct Dictionary {
    numbering: Numbering,
    known: Scoped<Value, u128>,
}

fn find_decided_edges(
    function: &mut Function,
    dominators: &Dominators,
    stretches: &mut SecondaryMap<Block, Option<Stretch>>,
) {
    let facts = EdgeFacts::of(function);
    let (cfg, numbering) = (function.cfg(), Numbering::of(function, dominators));
    let mut dictionary = Dictionary { numbering, known: Scoped::default() };
    for &block in dominators.preorder() {
        let depth = dominators.depth(block);
        dictionary.enter(function, depth, facts.on_entry(cfg, dominators, block));
        for &edge in cfg.out_edges(block) {
            let Some(stretch) = &mut stretches[cfg.target(edge)] else { continue };
            dictionary.enter(function, depth + 1, facts.on(edge));
            if let Some(holds) = dictionary
                .predicate(function, edge, &stretch.insts)
                .filter(|_| allow(FORWARDED_EDGE))
            {
                stretch.decided[usize::from(holds == 0)].push(edge);
            }
        }
    }
}

impl Dictionary {
    fn enter(&mut self, function: &Function, depth: usize, facts: &[Fact]) {
        self.known.enter(depth);
        for &Fact { cond, lhs, rhs } in facts {
            let operands = [lhs, rhs].map(|operand| self.numbering.number(operand));
            if let (Cond::Eq, Some(bits)) = (cond, function.as_int(rhs)) {
                self.known.set(operands[0], bits);
            }
            for (cond, bits) in [(cond, 1), (cond.negated(), 0)] {
                let test = Expression::new(Op::Compare(cond), Type::I1, operands);
                if let Some(number) = self.numbering.find(&test) {
                    self.known.set(number, bits);
                }
            }
        }
    }

    /// The condition of the branch that ends `insts`, if it is known when control enters by `edge`.
    fn predicate(&self, function: &Function, edge: Edge, insts: &[Inst]) -> Option<u128> {
        let looked_up = |value: Value| {
            function.as_int(value).or_else(|| self.known.get(self.numbering.number(value)))
        };
        let mut computed: FxHashMap<Value, u128> = FxHashMap::default();
        let known = |computed: &FxHashMap<Value, u128>, value: Value| {
            computed.get(&value).copied().or_else(|| looked_up(value))
        };
        for &inst in insts {
            let bits = match function.op(inst) {
                Op::Phi if function.block_of(inst) == Some(function.cfg().target(edge)) => {
                    looked_up(function.phi_input(inst, edge))
                }
                Op::FloatCompare(cond @ (FloatCond::Oeq | FloatCond::Une))
                    if planted(Bug::FloatsEqualByBits) =>
                {
                    let [a, b] =
                        [0, 1].map(|index| known(&computed, function.operands(inst)[index]));
                    a.zip(b).map(|(a, b)| ((a == b) == (cond == FloatCond::Oeq)).into())
                }
                _ => evaluate(function, inst, |operand| known(&computed, operand)),
            };
            computed.extend(bits.map(|bits| (function.result(inst), bits)));
        }
        known(&computed, function.operands(*insts.last()?)[0])
    }
}
