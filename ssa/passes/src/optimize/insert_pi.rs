//! `insert-pi`: gives each operand of a test a new name on each side of the branch (Bodík, Gupta and
//! Sarkar, "ABCD: Eliminating Array Bounds Checks on Demand").
//!
//! After a branch on `x < n`, the true side uses `pi.slt x, n` in place of `x`. A π copies its operand
//! and states what the test showed, so an analysis that keeps one fact for each value can tell the
//! sides apart. The statement is true because the π is placed only where the branch's edge dominates.
//!
//! A π is created only when some use needs it. If that use is a Φ input, the edge may be split to hold
//! the π.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Edge, Function, Inst, Op, Type, Value};

use crate::analysis::{Analyses, EdgeFacts, Fact, Scoped};
use crate::meter::allow;
use crate::snapshot;

crate::rewrite_kinds! {
    PI_AT_A_BRANCH "π at a branch";
}

#[derive(Clone, Copy)]
enum Place {
    Block(Block),
    Edge(Edge),
}

/// A π that will be created if some use needs it.
struct Candidate {
    fact: Fact,
    place: Place,
    /// The enclosing candidate for the same value.
    outer: Option<usize>,
    made: Option<Value>,
}

#[derive(Default)]
struct Renamer {
    candidates: Vec<Candidate>,
    innermost: Scoped<Value, usize>,
    edge_blocks: SecondaryMap<Edge, Option<Block>>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (facts, dominators) = (EdgeFacts::of(function), analyses.dominators(function.cfg()));
    let entries: Vec<Option<Edge>> = dominators
        .preorder()
        .iter()
        .map(|&block| dominators.dominating_edge(function.cfg(), block))
        .collect();
    let mut renamer = Renamer::default();
    for (&block, entry) in dominators.preorder().iter().zip(entries) {
        let depth = dominators.depth(block);
        renamer.enter(
            function,
            depth,
            Place::Block(block),
            entry.map_or(&[], |edge| facts.on(edge)),
        );
        for inst in Vec::from_iter(
            function
                .block_insts(block)
                .filter(|&inst| !matches!(function.op(inst), Op::Phi | Op::Pi(_))),
        ) {
            (0..function.operands(inst).len())
                .for_each(|index| renamer.rename(function, inst, index));
        }
        for edge in snapshot(function.cfg().out_edges(block)) {
            renamer.enter(function, depth + 1, Place::Edge(edge), facts.on(edge));
            let position = function.cfg().position(edge);
            for phi in snapshot(function.phis(function.cfg().target(edge))) {
                renamer.rename(function, phi, position);
            }
        }
    }
}

impl Renamer {
    fn enter(&mut self, function: &Function, depth: usize, place: Place, facts: &[Fact]) {
        self.innermost.enter(depth);
        for fact in facts.iter().flat_map(|fact| fact.both_ways()) {
            if function.ty(fact.lhs) != Type::I1
                && !function.ty(fact.lhs).is_float()
                && !function.is_constant(fact.lhs)
                && fact.lhs != fact.rhs
            {
                self.candidates.push(Candidate {
                    fact,
                    place,
                    outer: self.innermost.get(fact.lhs),
                    made: None,
                });
                self.innermost.set(fact.lhs, self.candidates.len() - 1);
            }
        }
    }

    fn rename(&mut self, function: &mut Function, inst: Inst, index: usize) {
        let (mut version, mut wanted) = (function.operands(inst)[index], Vec::new());
        for number in std::iter::successors(self.innermost.get(version), |&number| {
            self.candidates[number].outer
        }) {
            if let Some(made) = self.candidates[number].made {
                version = made;
                break;
            }
            wanted.push(number);
        }
        for number in wanted.into_iter().rev().take_while(|_| allow(PI_AT_A_BRANCH)) {
            let Candidate { fact, place, .. } = self.candidates[number];
            let block = match place {
                Place::Block(block) => block,
                Place::Edge(edge) => {
                    *self.edge_blocks[edge].get_or_insert_with(|| function.split_edge(edge))
                }
            };
            let result = function.add_version(fact.lhs);
            function.append(block, Op::Pi(fact.cond), &[version, fact.rhs], &[result]);
            (self.candidates[number].made, version) = (Some(result), result);
        }
        function.set_operand(inst, index, version);
    }
}
