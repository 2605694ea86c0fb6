//! `pre`: partial redundancy elimination by GVN-PRE (VanDrunen and Hosking, "Value-Based Partial
//! Redundancy Elimination").
//!
//! An expression is *anticipated* at a point if every path from there computes it. Going backward
//! through a join, its operands are translated through the Φs. If it is anticipated at a join and
//! already *available* on some incoming edges, it is computed on the other edges and merged with a Φ.
//! The later computation is then fully redundant.
//!
//! Only operations with no effect move, and computing one needlessly is harmless. Anticipation
//! therefore affects only profit and never correctness, so the pass may cap both its sets and its
//! rounds.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, Edge, Effect, Function, Inst, Op, Value, side_table};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fold::fold;
use super::gvn::eliminate;
use crate::analysis::{Analyses, Dominators, Expression, Numbering, Scheduler};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::snapshot;

crate::rewrite_kinds! {
    PARTLY_AVAILABLE "partly available";
    MADE_REDUNDANT "made redundant";
}

const MOST_ANTICIPATED: usize = 32;
/// The rounds of the anticipation analysis. The second carries expressions around loops.
const ROUNDS: usize = 2;
/// The most edges on which one expression is inserted at a join, since each adds a copy of it.
const MOST_INSERTIONS: usize = 2;

/// Expressions with their value numbers. Each comes after its subexpressions.
type Anticipated = Vec<(Value, Expression)>;

struct Pre<'a> {
    function: &'a mut Function,
    dominators: &'a Dominators,
    numbering: Numbering,
    /// For each value number, the members that no other member dominates, with their blocks, in
    /// dominator preorder.
    leaders: Vec<SmallVec<[(Value, Block); 2]>>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (dominators, revision) = (analyses.dominators(function.cfg()), function.revision());
    let order = Scheduler::default().all(function, dominators.preorder());
    let mut pre = Pre {
        numbering: Numbering::in_order(function, &dominators, &order),
        leaders: std::iter::repeat_with(SmallVec::new).take(function.value_capacity()).collect(),
        function,
        dominators: &dominators,
    };
    let generated = pre.survey(&order);
    let mut anticipated: SecondaryMap<Block, Anticipated> =
        side_table(pre.function.cfg().block_capacity());
    // The blocks whose successors anticipate what they did when the block was last visited.
    let mut is_settled: SecondaryMap<Block, bool> = side_table(pre.function.cfg().block_capacity());
    for &block in (0..ROUNDS).flat_map(|_| dominators.preorder().iter().rev()) {
        if std::mem::replace(&mut is_settled[block], true) {
            continue;
        }
        let found = pre.anticipate(block, &generated[block], &anticipated);
        if found != anticipated[block] {
            anticipated[block] = found;
            pre.function.cfg().predecessors(block).for_each(|source| is_settled[source] = false);
        }
    }
    for &block in dominators.preorder().iter().filter(|&&block| !anticipated[block].is_empty()) {
        pre.insert(block, &anticipated[block]);
    }
    let numbering = pre.numbering;
    if function.revision() != revision {
        eliminate(function, &analyses.dominators(function.cfg()), &numbering, |_| MADE_REDUNDANT);
    }
}

/// An edge into the join that is being worked on.
struct Arm {
    source: Block,
    position: usize,
    edge: Edge,
    /// The block for code that runs on this edge alone. A critical edge is split only when it needs
    /// one.
    block: Option<Block>,
    translation: FxHashMap<Value, Value>,
    inserted: FxHashMap<Value, Value>,
}

impl Pre<'_> {
    /// Finds the leaders, and what each block computes.
    fn survey(&mut self, order: &[Inst]) -> SecondaryMap<Block, Anticipated> {
        let cfg = self.function.cfg();
        let entry = cfg.entry();
        let mut generated: SecondaryMap<Block, Anticipated> = side_table(cfg.block_capacity());
        for param in snapshot(self.function.params()) {
            self.offer(param, entry);
        }
        for &inst in order {
            let block = self.function.block_of(inst).expect("it is in a block");
            for index in 0..self.function.data_results(inst).len() {
                let result = self.function.results(inst)[index];
                self.offer(result, block);
                if self.function.op(inst).effect() == Effect::None
                    && let Some(expression) = self.numbering.expression(self.function, inst)
                {
                    generated[block].push((self.numbering.number(result), expression));
                }
            }
        }
        generated
    }

    fn offer(&mut self, value: Value, block: Block) {
        let number = self.numbering.number(value);
        if self.at_end(number, block).is_none() {
            self.lead(number, value, block);
        }
    }

    fn lead(&mut self, number: Value, value: Value, block: Block) {
        let place = self.leaders_up_to(number, block).len();
        if number.index() >= self.leaders.len() {
            self.leaders.resize_with(self.function.value_capacity(), SmallVec::new);
        }
        self.leaders[number.index()].insert(place, (value, block));
    }

    fn leaders_up_to(&self, number: Value, block: Block) -> &[(Value, Block)] {
        let Some(leaders) = self.leaders.get(number.index()) else { return &[] };
        let rank = self.dominators.rank(block);
        &leaders[..leaders.partition_point(|&(_, home)| self.dominators.rank(home) <= rank)]
    }

    /// A value with this number that is available at the end of `block`.
    fn at_end(&self, number: Value, block: Block) -> Option<Value> {
        if self.function.is_constant(number) {
            return Some(number);
        }
        let &(value, home) = self.leaders_up_to(number, block).last()?;
        self.dominators.dominates(home, block).then_some(value)
    }

    fn is_there_on_entry(&self, number: Value, block: Block) -> bool {
        let is_in_body =
            |inst| self.function.block_of(inst) == Some(block) && self.function.op(inst) != Op::Phi;
        self.at_end(number, block)
            .is_some_and(|value| !self.function.definition(value).is_some_and(is_in_body))
    }

    /// Maps the number of each Φ in `block` to the number of its input at `position`.
    fn phi_translation(&self, block: Block, position: usize) -> FxHashMap<Value, Value> {
        let (function, numbering) = (&*self.function, &self.numbering);
        let position = if planted(Bug::TranslatedByFirstEdge) { 0 } else { position };
        let pair = |&phi: &Inst| {
            (
                numbering.number(function.result(phi)),
                numbering.number(function.operands(phi)[position]),
            )
        };
        function.phis(block).iter().map(pair).collect()
    }

    /// Translates an expression to the far side of a join, and returns it with its number there. The
    /// number is also added to `translation`, for expressions that use this one.
    fn translate(
        &mut self,
        (number, expression): &(Value, Expression),
        translation: &mut FxHashMap<Value, Value>,
    ) -> (Value, Expression) {
        let (&Expression { op, ty, .. }, function) = (expression, &mut *self.function);
        if expression.operands.iter().all(|operand| !translation.contains_key(operand)) {
            return (*number, expression.clone());
        }
        let moved = Expression::new(
            op,
            ty,
            expression.operands.iter().map(|operand| *translation.get(operand).unwrap_or(operand)),
        );
        let constants: Option<SmallVec<[u128; 3]>> =
            moved.operands.iter().map(|&operand| function.as_int(operand)).collect();
        let op = if planted(Bug::FoldedUnswapped) { op } else { moved.op };
        let new =
            match constants.and_then(|bits| fold(op, function.ty(moved.operands[0]), ty, &bits)) {
                Some(bits) => function.int(ty, bits),
                None => self.numbering.intern(moved.clone(), || function.add_value(ty)),
            };
        (*translation.entry(*number).or_insert(new), moved)
    }

    fn anticipate(
        &mut self,
        block: Block,
        generated: &Anticipated,
        anticipated: &SecondaryMap<Block, Anticipated>,
    ) -> Anticipated {
        let mut on_every_edge: Option<Cow<'_, Anticipated>> = None;
        for edge in snapshot(self.function.cfg().out_edges(block)) {
            let target = self.function.cfg().target(edge);
            if anticipated[target].is_empty() {
                on_every_edge = None;
                break;
            }
            let mut translated = Cow::Borrowed(&anticipated[target]);
            if !self.function.phis(target).is_empty() {
                let mut translation =
                    self.phi_translation(target, self.function.cfg().position(edge));
                translated = Cow::Owned(
                    translated
                        .iter()
                        .map(|entry| self.translate(entry, &mut translation))
                        .collect(),
                );
            }
            match &mut on_every_edge {
                Some(shared) => shared
                    .to_mut()
                    .retain(|(number, _)| translated.iter().any(|(other, _)| other == number)),
                None => on_every_edge = Some(translated),
            }
        }
        // An expression that is already available needs no hoisting. One that depends on a value which
        // must be computed in this block cannot be hoisted.
        let mut kept = Anticipated::new();
        let mut numbers: SmallVec<[Value; MOST_ANTICIPATED]> = SmallVec::new();
        for entry @ (number, expression) in
            generated.iter().chain(on_every_edge.as_deref().into_iter().flatten())
        {
            let is_had =
                |number: &Value| self.is_there_on_entry(*number, block) || numbers.contains(number);
            if expression.operands.iter().all(is_had) && !is_had(number) {
                numbers.push(*number);
                kept.push(entry.clone());
            }
            if kept.len() == MOST_ANTICIPATED {
                break;
            }
        }
        kept
    }

    fn insert(&mut self, block: Block, anticipated: &Anticipated) {
        let cfg = self.function.cfg();
        let arm = |edge: Edge| {
            let (source, position) = (cfg.source(edge), cfg.position(edge));
            let own = (cfg.out_edges(source).len() == 1).then_some(source);
            Arm {
                source,
                position,
                edge,
                block: own,
                translation: self.phi_translation(block, position),
                inserted: FxHashMap::default(),
            }
        };
        let edges = self.dominators.live_edges(cfg, block);
        if edges.clone().nth(1).is_none() {
            return;
        }
        let mut arms: Vec<Arm> = edges.map(arm).collect();
        let (mut translated, mut missing) = (Anticipated::new(), Vec::new());
        for entry @ (number, expression) in anticipated {
            translated.clear();
            translated
                .extend(arms.iter_mut().map(|arm| self.translate(entry, &mut arm.translation)));
            missing.clear();
            missing.extend(
                (0..arms.len())
                    .filter(|&index| self.on_arm(&arms[index], translated[index].0).is_none()),
            );
            // A copy on a back edge would only run a trip early, and keep one more value alive.
            let can_take = |&index: &usize| {
                !self.dominators.dominates(block, arms[index].source)
                    && translated[index]
                        .1
                        .operands
                        .iter()
                        .all(|&operand| self.on_arm(&arms[index], operand).is_some())
            };
            if missing.len() > MOST_INSERTIONS.min(arms.len() - 1)
                || !missing.iter().all(can_take)
                || self.is_there_on_entry(*number, block)
                || !allow(PARTLY_AVAILABLE)
            {
                continue;
            }
            missing.iter().for_each(|&index| self.compute_on(&mut arms[index], &translated[index]));

            let result = self.function.add_value(expression.ty);
            let phi = self.function.add_phi(block, result);
            for (arm, &(number, _)) in arms.iter().zip(&translated) {
                self.function.set_operand(
                    phi,
                    arm.position,
                    self.on_arm(arm, number).expect("every arm has it now"),
                );
            }
            self.numbering.set(result, *number);
            self.lead(*number, result, block);
        }
    }

    fn on_arm(&self, arm: &Arm, number: Value) -> Option<Value> {
        arm.inserted.get(&number).copied().or_else(|| self.at_end(number, arm.source))
    }

    fn compute_on(&mut self, arm: &mut Arm, (number, expression): &(Value, Expression)) {
        let operands: SmallVec<[Value; 3]> =
            expression.operands.iter().filter_map(|&operand| self.on_arm(arm, operand)).collect();
        let block = *arm.block.get_or_insert_with(|| self.function.split_edge(arm.edge));
        let result = self.function.add_value(expression.ty);
        self.function.append(block, expression.op, &operands, &[result]);
        self.numbering.set(result, *number);
        arm.inserted.insert(*number, result);
    }
}
