//! The comparisons that are known to hold on each edge out of a branch, a switch or a `try`.
//!
//! For example, the true edge of a branch on `x < 5 and y == 0` has the facts `x < 5` and `y == 0`.

use cranelift_entity::SecondaryMap;
use phizz_ir::{
    Binary, Block, Cfg, Cond, Conversion, Edge, Effect, FloatClasses, FloatCond, Function, Inst,
    Op, Type, Unary, Value, side_table,
};
use smallvec::{SmallVec, smallvec};

use super::Dominators;
use crate::plant::{Bug, planted};

/// Roughly the most facts that one edge gets, however large its condition or its switch is.
const MOST_FACTS: usize = 12;

/// A comparison `lhs cond rhs` that is known to hold. Of floats it is only ever `eq`, and speaks of their bits.
#[derive(Clone, Copy)]
pub(crate) struct Fact {
    pub(crate) cond: Cond,
    pub(crate) lhs: Value,
    pub(crate) rhs: Value,
}

impl Fact {
    /// The fact that holds after `inst`, provided that it did not trap.
    pub(crate) fn passed(function: &mut Function, inst: Inst) -> Option<Fact> {
        match (function.op(inst), function.data_operands(inst)) {
            (Op::CheckBounds, &[lhs, rhs]) => Some(Fact { cond: Cond::Ult, lhs, rhs }),
            (op, &[.., lhs]) if op.effect() == Effect::Traps => {
                Some(Fact { cond: Cond::Ne, lhs, rhs: function.int(function.ty(lhs), 0) })
            }
            _ => None,
        }
    }

    /// What holds on an edge out of the `try` that ends `block`.
    fn after_try(function: &mut Function, block: Block, has_passed: bool) -> Option<Fact> {
        let inst = function.caught_in(block)?;
        let passed = Fact::passed(function, inst)?;
        match function.op(inst) {
            _ if has_passed => Some(passed),
            // A signed division also traps on MIN / -1, so a trap does not show that the divisor was
            // zero.
            Op::Divide(op) if op.is_signed() => None,
            _ => Some(Fact { cond: passed.cond.negated(), ..passed }),
        }
    }

    /// A float that equals a constant has its bits, unless that is a zero.
    fn of_equal_floats(function: &Function, lhs: Value, rhs: Value) -> Option<Fact> {
        let is_zero = function.ty(rhs).float_kind()?.is(FloatClasses::ZERO, function.as_int(rhs)?);
        (!is_zero || planted(Bug::EqualZeroPropagated)).then_some(Fact { cond: Cond::Eq, lhs, rhs })
    }

    /// Returns the fact and its mirror image, such as `a < b` and `b > a`.
    pub(crate) fn both_ways(self) -> [Fact; 2] {
        let cond = if planted(Bug::PiNotSwapped) { self.cond } else { self.cond.swapped() };
        [self, Fact { cond, lhs: self.rhs, rhs: self.lhs }]
    }
}

pub(crate) struct EdgeFacts {
    spans: SecondaryMap<Edge, std::ops::Range<usize>>,
    facts: Vec<Fact>,
}

impl EdgeFacts {
    /// `function` is mutable only so that constants can be added to it.
    pub(crate) fn of(function: &mut Function) -> EdgeFacts {
        let edges = function.cfg().edge_capacity();
        let mut all = EdgeFacts { spans: side_table(edges), facts: Vec::with_capacity(2 * edges) };
        for block in function.cfg().blocks().to_vec() {
            let terminator = function.terminator(block);
            for index in 0..function.cfg().out_edges(block).len() {
                let start = all.facts.len();
                match (function.op(terminator), function.operands(terminator)) {
                    (Op::Branch, &[condition]) => all.unpack(function, condition, index == 0),
                    (Op::Try, _) => all.facts.extend(Fact::after_try(function, block, index == 0)),
                    (Op::Switch, &[lhs, ref cases @ ..]) => match index.checked_sub(1) {
                        Some(case) => {
                            all.facts.push(Fact { cond: Cond::Eq, lhs, rhs: cases[case] })
                        }
                        None => all.facts.extend(cases.iter().take(MOST_FACTS).map(|&rhs| Fact {
                            cond: Cond::Ne,
                            lhs,
                            rhs,
                        })),
                    },
                    _ => {}
                }
                all.spans[function.cfg().out_edges(block)[index]] = start..all.facts.len();
            }
        }
        all
    }

    pub(crate) fn on(&self, edge: Edge) -> &[Fact] {
        &self.facts[self.spans[edge].clone()]
    }

    /// The facts of the edge that dominates `block`, if there is such an edge.
    pub(crate) fn on_entry(&self, cfg: &Cfg, dominators: &Dominators, block: Block) -> &[Fact] {
        dominators.dominating_edge(cfg, block).map_or(&[], |edge| self.on(edge))
    }

    /// Adds the fact that `condition` equals `holds`, and what that implies about its operands.
    fn unpack(&mut self, function: &mut Function, condition: Value, holds: bool) {
        let mut pending: SmallVec<[(Value, bool); 4]> = smallvec![(condition, holds)];
        let limit = self.facts.len() + MOST_FACTS;
        while let Some((lhs, holds)) = pending.pop().filter(|_| self.facts.len() < limit) {
            self.facts.push(Fact {
                cond: Cond::Eq,
                lhs,
                rhs: function.int(Type::I1, holds.into()),
            });
            let Some(inst) = function.definition(lhs) else { continue };
            match (function.op(inst), function.operands(inst)) {
                (Op::Compare(cond @ (Cond::Eq | Cond::Ne)), &[lhs, rhs])
                    if planted(Bug::ComplementedTestBelieved)
                        && function.as_int(rhs) == Some(0)
                        && let Some(test) = complemented_test(function, lhs) =>
                {
                    pending.push((test, holds == (cond == Cond::Eq)))
                }
                (Op::Compare(cond), &[lhs, rhs]) => self.facts.push(Fact {
                    cond: if holds { cond } else { cond.negated() },
                    lhs,
                    rhs,
                }),
                (Op::FloatCompare(cond), &[a, b])
                    if cond == if holds { FloatCond::Oeq } else { FloatCond::Une } =>
                {
                    let ways = [(a, b), (b, a)].into_iter();
                    self.facts.extend(
                        ways.filter_map(|(lhs, rhs)| Fact::of_equal_floats(function, lhs, rhs)),
                    )
                }
                (Op::Unary(Unary::Not), &[inner]) => pending.push((inner, !holds)),
                (Op::Copy, &[inner]) => pending.push((inner, holds)),
                (Op::Binary(Binary::And), &[a, b]) if holds || planted(Bug::BothSidesFalse) => {
                    pending.extend([(a, holds), (b, holds)])
                }
                (Op::Binary(Binary::Or), &[a, b]) if !holds => {
                    pending.extend([(a, holds), (b, holds)])
                }
                _ => {}
            }
        }
    }
}

/// The `i1` that was widened and then complemented to give `value`.
fn complemented_test(function: &Function, value: Value) -> Option<Value> {
    let operand = |op: Op, value: Value| {
        let inst = function.definition(value).filter(|&inst| function.op(inst) == op)?;
        Some(function.operands(inst)[0])
    };
    let test = operand(Op::Convert(Conversion::Zext), operand(Op::Unary(Unary::Not), value)?)?;
    (function.ty(test) == Type::I1).then_some(test)
}
