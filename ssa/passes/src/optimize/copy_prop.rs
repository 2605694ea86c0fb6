//! `copy-prop`: after `y = copy x`, makes every use of `y` read `x`.
//!
//! This is sound because in SSA `x` cannot change between the copy and the use. The result may no
//! longer be conventional SSA: Φs can come to read each other, and their live ranges can overlap.

use phizz_ir::{Conversion, Function, Op};

use crate::analysis::Analyses;
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    COPY "copy";
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let mut substitution = Substitution::default();
    // Copies in unreachable blocks may form a cycle, which has no source.
    for &block in analyses.dominators(function.cfg()).preorder() {
        for &inst in function.body(block) {
            let op = function.op(inst);
            let is_copy = op == Op::Copy
                || op == Op::Convert(Conversion::Trunc) && planted(Bug::TruncationIsCopy);
            if is_copy && allow(COPY) {
                substitution.replace(function, inst, function.operands(inst));
            }
        }
    }
    substitution.apply(function);
}
