//! `phi-simplify`: replaces a Φ that merges only one value by that value. Both `y = phi x, x` and
//! `y = phi x, y` become `x`.
//!
//! Control first enters the block by an edge that carries `x`, so `x` dominates the block, and every
//! later edge brings the same value again. Removing one Φ can make its readers trivial, so they are
//! examined again.
//!
//! The same holds for a group of Φs that read only each other and one outside value. Such groups are
//! found as strongly connected components. If a component has several outside inputs, the Φs in it that
//! have none are searched again (Braun et al., "Simple and Efficient Construction of Static Single
//! Assignment Form").

use cranelift_entity::SecondaryMap;
use phizz_ir::{Constant, Function, Inst, Op, Value, side_table};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::analysis::{Analyses, strongly_connected};
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    PHI_OF_ONE_VALUE "Φ of one value";
    PHI_THAT_READS_ITSELF "Φ that reads itself";
    CYCLE_OF_ONE_VALUE "cycle of Φs of one value";
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    let blocks = dominators.preorder().iter().rev();
    let mut pending: Vec<Inst> = blocks.flat_map(|&block| function.phis(block)).copied().collect();
    let mut readers: SecondaryMap<Value, SmallVec<[Inst; 2]>> =
        side_table(function.value_capacity());
    for &phi in &pending {
        function.operands(phi).iter().for_each(|&input| readers[input].push(phi));
    }

    let mut substitution = Substitution::default();
    while let Some(phi) = pending.pop() {
        if !substitution.is_removed(phi)
            && let Some((value, kind)) = only_input(function, phi, &mut substitution)
            && allow(kind)
        {
            substitution.replace(function, phi, &[value]);
            let affected = std::mem::take(&mut readers[function.result(phi)]);
            pending.extend(&affected);
            readers[value]
                .extend(affected.into_iter().filter(|&phi| !substitution.is_removed(phi)));
        }
    }
    substitution.apply(function);
    remove_cycles(
        function,
        dominators.preorder().iter().flat_map(|&block| function.phis(block)).copied().collect(),
    );
}

fn remove_cycles(function: &mut Function, phis: Vec<Inst>) {
    let sources =
        |phi: Inst| function.operands(phi).iter().filter_map(|&input| function.definition(input));
    // The order is reversed, so that each component is popped after those that it reads.
    let components = |phis: &[Inst]| strongly_connected(phis, sources).into_iter().rev();
    let (mut pending, mut substitution) =
        (Vec::from_iter(components(&phis)), Substitution::default());
    while let Some(component) = pending.pop() {
        let members: FxHashSet<Value> = component.iter().map(|&phi| function.result(phi)).collect();
        let inputs = component.iter().flat_map(|&phi| function.operands(phi));
        let mut outside = inputs
            .filter(|input| !members.contains(input))
            .map(|&input| substitution.resolve(input));
        let Some(first) = outside.next() else { continue };
        if !outside.all(|input| input == first) {
            let is_inner =
                |&phi: &Inst| function.operands(phi).iter().all(|input| members.contains(input));
            pending.extend(components(&Vec::from_iter(component.iter().copied().filter(is_inner))));
        } else if allow(CYCLE_OF_ONE_VALUE) {
            component.iter().for_each(|&phi| substitution.replace(function, phi, &[first]));
        }
    }
    substitution.apply(function);
}

/// The only value that `phi` merges, apart from itself, and the kind of rewrite that removes it.
fn only_input(
    function: &Function,
    phi: Inst,
    substitution: &mut Substitution,
) -> Option<(Value, RewriteKind)> {
    let is_sibling = |input: Value| {
        function.definition(input).is_some_and(|inst| {
            function.op(inst) == Op::Phi && function.block_of(inst) == function.block_of(phi)
        })
    };
    let is_own = |input: Value| {
        input == function.result(phi)
            || planted(Bug::SiblingIsSelf) && is_sibling(input)
            || planted(Bug::UnsetInputIgnored)
                && function.as_constant(input) == Some(Constant::Unset)
    };
    let inputs = function.operands(phi).iter().map(|&input| substitution.resolve(input));
    let others: SmallVec<[Value; 4]> = inputs.filter(|&input| !is_own(input)).collect();
    let compared = if planted(Bug::ThirdInputIgnored) { 2 } else { others.len() };
    let kind = if others.len() < function.operands(phi).len() {
        PHI_THAT_READS_ITSELF
    } else {
        PHI_OF_ONE_VALUE
    };
    let &first = others.first()?;
    let is_same = |&input: &Value| {
        input == first
            || planted(Bug::ResultsAreOneValue)
                && function
                    .definition(input)
                    .is_some_and(|inst| function.results(inst).contains(&first))
    };
    others.iter().take(compared).all(is_same).then_some((first, kind))
}
