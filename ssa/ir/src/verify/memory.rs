//! Verifies the memory states of graph form. There is only one memory, so a state that has been replaced
//! cannot be used again:
//!
//! ```text
//! %m1: mem = store %p, %x, %m0
//! return %m0                      ; wrong: the current state is %m1
//! ```
//!
//! One state is current when a block starts. Each effect in the block takes that state or the result of
//! another effect. Effects may fork, but must rejoin in one state, which is current when the block ends.
//! A block whose predecessors end in different states needs a Φ only if a state is used after it.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::dominance::Dominance;
use super::{Checked, Row, Verifier, Violation};
use crate::{Block, Inst, Op, Type, Value, side_table};

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    NotYetSeen,
    Is(Value),
    /// The state depends on the path taken, and no Φ merges it.
    Ambiguous,
}

impl State {
    fn meet(self, other: State) -> State {
        match (self, other) {
            (State::NotYetSeen, state) | (state, State::NotYetSeen) => state,
            _ if self == other => self,
            _ => State::Ambiguous,
        }
    }
}

/// The instructions of one block that yield a memory state.
#[derive(Clone, Copy, Default)]
struct Memory<'a> {
    phi: Option<Inst>,
    effects: &'a [&'a Row<'a>],
}

impl Verifier<'_> {
    pub(super) fn check_memory(&self, dominance: &Dominance) -> Checked {
        let (function, cfg) = (self.function, self.function.cfg());
        let mut at_end: SecondaryMap<Block, State> = side_table(cfg.block_capacity());
        let mut consumed = vec![false; function.value_capacity()];
        let mut untouched = Vec::with_capacity(dominance.order.len());
        let mut blocks: SecondaryMap<Block, Memory<'_>> = side_table(cfg.block_capacity());
        // Collect the instructions other than Φs that yield a state. Those of one block end up adjacent.
        let mut effects = Vec::with_capacity(self.insts.len());
        for row @ &Row { inst, block, op, results, .. } in &self.insts {
            if self.states(results).next().is_none() {
                continue;
            }
            if op != Op::Phi {
                effects.push(row);
            } else if blocks[block].phi.replace(inst).is_some() && dominance.is_reachable(block) {
                return Err(self.blame(inst, "is the block's second memory Φ"));
            }
        }
        effects
            .chunk_by(|a, b| a.block == b.block)
            .for_each(|effects| blocks[effects[0].block].effects = effects);
        for &block in &dominance.order {
            match self.last_state(blocks[block].effects, &mut consumed)? {
                Some(state) => at_end[block] = State::Is(state),
                None => untouched.push(block),
            }
        }
        // A block with no effects ends in the state that it starts in.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &untouched {
                let state = self.first_state(block, blocks[block].phi, &at_end);
                changed |= std::mem::replace(&mut at_end[block], state) != state;
            }
        }

        for &block in &dominance.order {
            if let Some(phi) = blocks[block].phi {
                for &edge in cfg.in_edges(block) {
                    if dominance.is_reachable(cfg.source(edge)) {
                        let current = at_end[cfg.source(edge)];
                        self.expect_state(phi, function.phi_input(phi, edge), current)?;
                    }
                }
            }
            let first = self.first_state(block, blocks[block].phi, &at_end);
            for &&Row { inst, operands, .. } in blocks[block].effects {
                for state in self.states(operands) {
                    if self.home(state) != Some(block) {
                        self.expect_state(inst, state, first)?;
                    }
                }
            }
            let terminator = function.terminator(block);
            for state in self.states(function.operands(terminator)) {
                self.expect_state(terminator, state, at_end[block])?;
            }
        }
        Ok(())
    }

    fn first_state(
        &self,
        block: Block,
        phi: Option<Inst>,
        at_end: &SecondaryMap<Block, State>,
    ) -> State {
        let (function, cfg) = (self.function, self.function.cfg());
        if block == cfg.entry() {
            return State::Is(
                *function.params().last().expect("graph form has a memory parameter"),
            );
        }
        match phi {
            Some(phi) => State::Is(function.result(phi)),
            None => cfg.predecessors(block).map(|b| at_end[b]).fold(State::NotYetSeen, State::meet),
        }
    }

    /// The state that the effects of a block end in, if it has any.
    fn last_state(
        &self,
        effects: &[&Row<'_>],
        consumed: &mut [bool],
    ) -> Result<Option<Value>, Violation> {
        effects
            .iter()
            .flat_map(|row| self.states(row.operands))
            .for_each(|state| consumed[state.index()] = true);
        let mut last = None;
        for &&Row { inst, results, .. } in effects {
            for state in self.states(results).filter(|&state| !consumed[state.index()]) {
                if let Some(other) = last.replace(state) {
                    let (state, other) = (self.value(state), self.value(other));
                    let rule = format!("forks memory: no `sync` joins {state} with {other}");
                    return Err(self.blame(inst, rule));
                }
            }
        }
        Ok(last)
    }

    fn expect_state(&self, inst: Inst, used: Value, current: State) -> Checked {
        let why = match current {
            State::Is(state) if state == used => return Ok(()),
            State::Is(state) => format!("the current one is {}", self.value(state)),
            _ => "the current one depends on the path, so it needs a Φ".to_owned(),
        };
        Err(self.blame(inst, format!("uses the memory state {}, but {why}", self.value(used))))
    }

    /// The memory states among `values`, which come last.
    fn states(&self, values: &[Value]) -> impl Iterator<Item = Value> {
        values.iter().rev().copied().take_while(|&value| self.function.ty(value) == Type::Mem)
    }
}
