//! `reassociate`: sorts the operands of a chain of one associative operation by where they are defined,
//! with constants last (Briggs and Cooper, "Effective Partial Redundancy Elimination").
//!
//! Constants then fold and like terms cancel, so `(x + 1) + (y - x) + 2` becomes `y + 3`.
//! Loop-invariant terms end up together, where they can be hoisted. Subtraction and negation count as
//! part of a sum whose terms have signs. Arithmetic wraps, so every order gives the same result.

use phizz_ir::{Binary, Function, Inst, Op, Unary, Value};
use smallvec::SmallVec;

use super::fold::{fold, identity};
use crate::analysis::{Analyses, Dominators, Uses};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::{Substitution, home};

crate::rewrite_kinds! {
    GATHERED_TERMS "gathered terms";
    REORDERED_TERMS "reordered terms";
}

#[derive(Clone, Copy)]
struct Term {
    value: Value,
    is_negated: bool,
    /// How many binary operations lie between it and the root.
    depth: usize,
}

/// A tree of operations of one family in one block. Each operation except the root has its parent as
/// its only use.
struct Tree {
    family: Binary,
    root: Inst,
    inner: SmallVec<[Inst; 4]>,
    terms: SmallVec<[Term; 4]>,
}

fn family(op: Op) -> Option<Binary> {
    match op {
        Op::Binary(Binary::Add | Binary::Sub) | Op::Unary(Unary::Neg) => Some(Binary::Add),
        Op::Binary(op @ (Binary::Mul | Binary::And | Binary::Or | Binary::Xor)) => Some(op),
        _ => None,
    }
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (dominators, mut substitution) =
        (analyses.dominators(function.cfg()), Substitution::default());
    for mut tree in trees(function, &dominators) {
        let rank = |term: &Term| {
            (
                function.as_int(term.value).is_some(),
                home(function, term.value).map(|block| dominators.rank(block)),
            )
        };
        tree.terms.sort_by_key(|term| (rank(term), term.value, term.is_negated));
        let is_in_order = tree.terms.is_sorted_by(|a, b| a.depth >= b.depth || rank(a) == rank(b));
        let (count, constant) = (tree.terms.len(), tree.gather(function));
        let kind = if tree.terms.len() + usize::from(constant.is_some()) < count {
            GATHERED_TERMS
        } else {
            REORDERED_TERMS
        };
        if (kind == GATHERED_TERMS || !is_in_order) && allow(kind) {
            let value = tree.rebuild(function, constant);
            substitution.replace(function, tree.root, &[value]);
            tree.inner.iter().for_each(|&inst| substitution.replace(function, inst, &[]));
        }
    }
    substitution.apply(function);
}

fn trees(function: &Function, dominators: &Dominators) -> Vec<Tree> {
    let uses = Uses::of(function, &Vec::from_iter(function.insts()));
    let kind = |inst: Inst| (family(function.op(inst)), function.block_of(inst));
    let is_inner = |inst: Inst| {
        kind(inst).0.is_some()
            && matches!(uses.users(function.result(inst)), &[user] if kind(user) == kind(inst))
    };
    let flatten = |&root: &Inst| {
        let mut tree = Tree {
            family: kind(root).0.filter(|_| !is_inner(root))?,
            root,
            inner: SmallVec::new(),
            terms: SmallVec::new(),
        };
        let mut pending: SmallVec<[(Inst, bool, usize); 4]> =
            [(root, false, 0)].into_iter().collect();
        while let Some((inst, is_negated, depth)) = pending.pop() {
            let (op, operands) = (function.op(inst), function.operands(inst));
            for (index, &value) in operands.iter().enumerate() {
                let flips =
                    op == Op::Unary(Unary::Neg) || (op, index) == (Op::Binary(Binary::Sub), 1);
                let is_negated = if planted(Bug::SignNotToggled) {
                    is_negated | flips
                } else {
                    is_negated ^ flips
                };
                let depth = depth + operands.len() - 1;
                match function.definition(value).filter(|&inner| is_inner(inner)) {
                    Some(inner) => {
                        tree.inner.push(inner);
                        pending.push((inner, is_negated, depth));
                    }
                    None => tree.terms.push(Term { value, is_negated, depth }),
                }
            }
        }
        (tree.terms.len() > 2).then_some(tree)
    };
    dominators
        .preorder()
        .iter()
        .flat_map(|&block| function.body(block))
        .filter_map(flatten)
        .collect()
}

impl Tree {
    /// Drops the terms that cancel or repeat, and removes the constants and returns them folded into
    /// one. The terms must be sorted.
    fn gather(&mut self, function: &Function) -> Option<u128> {
        let (ty, mut constant) = (function.ty(function.result(self.root)), None);
        for term in std::mem::take(&mut self.terms) {
            let twin = self.terms.last().filter(|last| last.value == term.value);
            match (function.as_int(term.value), twin, self.family) {
                (Some(bits), ..) => {
                    let op = if term.is_negated { Binary::Sub } else { self.family };
                    constant = fold(
                        Op::Binary(op),
                        ty,
                        ty,
                        &[constant.unwrap_or(identity(self.family, ty)), bits],
                    );
                }
                (_, Some(_), Binary::And | Binary::Or) => {}
                (_, Some(twin), family)
                    if family == Binary::Xor || twin.is_negated != term.is_negated =>
                {
                    self.terms.pop();
                }
                _ => self.terms.push(term),
            }
        }
        constant.filter(|&bits| bits != identity(self.family, ty))
    }

    fn rebuild(&self, function: &mut Function, constant: Option<u128>) -> Value {
        let model = function.result(self.root);
        let (ty, block) =
            (function.ty(model), function.block_of(self.root).expect("it is in a block"));
        let constant = constant.map(|bits| function.int(ty, bits));
        let neutral = function.int(ty, identity(self.family, ty));
        let mut emit = |op: Op, operands: &[Value]| {
            let result = function.add_version(model);
            function.append(block, op, operands, &[result]);
            result
        };
        let terms = self
            .terms
            .iter()
            .map(|term| (term.value, term.is_negated))
            .chain(constant.map(|constant| (constant, false)));
        let total = terms.reduce(|(total, is_negated), (term, is_term_negated)| {
            match (is_negated, is_term_negated) {
                (false, true) => (emit(Op::Binary(Binary::Sub), &[total, term]), false),
                (true, false) => (emit(Op::Binary(Binary::Sub), &[term, total]), false),
                _ => (emit(Op::Binary(self.family), &[total, term]), is_negated),
            }
        });
        match total.unwrap_or((neutral, false)) {
            (total, true) => emit(Op::Unary(Unary::Neg), &[total]),
            (total, false) => total,
        }
    }
}
