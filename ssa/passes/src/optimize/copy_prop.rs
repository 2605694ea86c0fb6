//! `copy-prop`: after `y = copy x`, every use of `y` reads `x`.
//!
//! In SSA `x` cannot change in between. What this leaves is no longer conventional SSA: Φs come to
//! read each other, and their live ranges overlap.

use phizz_ir::{Function, Op};

use super::substitution::Substitution;
use crate::analysis::Analyses;

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let mut substitution = Substitution::default();
    // Copies in unreachable blocks may form a cycle, which has no source.
    for &block in analyses.dominators(function.cfg()).preorder() {
        for &inst in function.body(block) {
            if function.op(inst) == Op::Copy {
                substitution.replace(function, inst, function.operands(inst));
            }
        }
    }
    substitution.apply(function);
}
