//! Offers instructions to patterns, and keeps track of what they replace.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Function, Inst, Value, side_table};

use crate::analysis::{Dominators, Scheduler};
use crate::update::Substitution;

/// The most new instructions that are offered to the pattern in turn after rewriting one original.
const MOST_DESCENDANTS: usize = 32;

pub trait Pattern {
    /// Tries to replace or erase `inst`, and returns whether it did. It may append new instructions to
    /// the block of `inst`.
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool;
}

/// Applies the first of these patterns that matches.
pub struct Greedy<'a>(pub &'a [&'a dyn Pattern]);

impl Pattern for Greedy<'_> {
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool {
        self.0.iter().any(|pattern| pattern.match_and_rewrite(inst, rewriter))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Visits operands before their users, so one walk folds a whole expression.
    Forward,
    /// Visits users before their operands, so one walk removes a whole dead expression.
    Reverse,
}

pub struct Rewriter<'a> {
    pub function: &'a mut Function,
    substitution: Substitution,
    uses: SecondaryMap<Value, u32>,
}

impl Rewriter<'_> {
    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value] > 0
    }

    /// Makes the uses of `inst` read `value`, and erases it.
    pub fn replace(&mut self, inst: Inst, value: Value) {
        let value = self.substitution.resolve(value);
        self.uses[value] += self.uses[self.function.result(inst)];
        self.remove(inst, &[value]);
    }

    /// Erases `inst`. None of its results may be in use, except for memory.
    pub fn erase(&mut self, inst: Inst) {
        self.remove(inst, &[]);
    }

    fn remove(&mut self, inst: Inst, values: &[Value]) {
        self.function.data_operands(inst).iter().for_each(|&operand| self.uses[operand] -= 1);
        self.substitution.replace(self.function, inst, values);
    }

    fn count_uses(&mut self, inst: Inst) {
        self.substitution.update(self.function, inst);
        self.function.data_operands(inst).iter().for_each(|&operand| self.uses[operand] += 1);
    }
}

/// Offers `pattern` each reachable instruction, and each instruction that it builds. Returns whether
/// anything changed.
pub fn walk(
    function: &mut Function,
    dominators: &Dominators,
    pattern: &dyn Pattern,
    direction: Direction,
) -> bool {
    let mut order = Scheduler::default().all(function, dominators.preorder());
    if direction == Direction::Reverse {
        order.reverse();
    }
    let mut uses: SecondaryMap<Value, u32> = side_table(function.value_capacity());
    function
        .insts()
        .flat_map(|inst| function.data_operands(inst))
        .for_each(|&operand| uses[operand] += 1);
    let mut rewriter = Rewriter { function, substitution: Substitution::default(), uses };
    let mut has_changed = false;
    for root in order {
        let first_new = rewriter.function.inst_capacity();
        let (mut inst, mut next) = (root, first_new);
        loop {
            let made = rewriter.function.inst_capacity();
            rewriter.substitution.update(rewriter.function, inst);
            has_changed |= pattern.match_and_rewrite(inst, &mut rewriter);
            (made..rewriter.function.inst_capacity())
                .for_each(|index| rewriter.count_uses(Inst::from_u32(index as u32)));
            if next >= rewriter.function.inst_capacity().min(first_new + MOST_DESCENDANTS) {
                break;
            }
            (inst, next) = (Inst::from_u32(next as u32), next + 1);
        }
    }
    rewriter.substitution.apply(rewriter.function);
    has_changed
}
