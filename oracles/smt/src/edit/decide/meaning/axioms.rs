//! Puts variables in place of what has no small diagram, and says what always holds of them.

use phizz_ir::{Cond, Division, Flags, Foreign, Op};

use super::{Aspect, Meaning};
use crate::edit::decide::diagram::{Bit, Metered};
use crate::edit::decide::words::{Word, number, sign};
use crate::edit::term::{Kind, Term};

/// The variables that stand for an operation on some operands. With a flag, they say whether that is broken.
#[derive(Clone)]
pub(super) struct StandIn {
    kind: Kind,
    operands: Vec<Word>,
    result: Word,
}

/// Something that always holds, and that the diagrams of the terms do not say.
pub(super) enum Debt {
    /// Where an object, or a step within one, can lie.
    Placing(Term),
    /// When this step leaves its object, which the variable stands for.
    Leaving(Term, Bit),
    /// How the stand-in with this index is bounded, and relates to the earlier ones.
    StandIn(usize),
}

impl Meaning<'_> {
    /// Makes premises of the next axiom. Returns whether there was one.
    pub(in crate::edit::decide) fn add_an_axiom(&mut self) -> bool {
        let Some(debt) = self.debts.pop_front() else { return false };
        let axioms = match debt {
            Debt::Placing(term) => Vec::from_iter(self.axiom(term)),
            Debt::Leaving(step, variable) => {
                let leaves = self.leaves_its_object(step);
                let differs = leaves.and_then(|leaves| self.compute(|it| it.xor(variable, leaves)));
                self.is_blurred |= differs.is_none();
                Vec::from_iter(differs.map(|differs| !differs))
            }
            Debt::StandIn(index) => {
                let (own, earlier) =
                    (self.stand_ins[index].clone(), self.stand_ins[..index].to_vec());
                let mut axioms = Vec::from_iter(self.compute(|it| own.is_in_range(it)).flatten());
                axioms.extend(
                    earlier
                        .iter()
                        .filter_map(|other| self.compute(|it| own.agrees_with(other, it))?),
                );
                axioms
            }
        };
        self.premises.extend(axioms);
        true
    }

    fn axiom(&mut self, term: Term) -> Option<Bit> {
        let node = &self.terms[term];
        match node.kind {
            Kind::Address(object) => {
                let (start, size) = (self.bits(term)?, u128::from(object.size.unwrap_or(0)));
                let highest = number(u128::from(u64::MAX) - size, 64);
                self.compute(|it| {
                    let (is_set, fits) =
                        (it.any(start.clone()), it.compare(Cond::Ule, &start, &highest));
                    it.and(is_set, fits)
                })
            }
            // A step within an object neither wraps nor has null at either end.
            Kind::Pure(Op::PtrAdd, Flags::INBOUNDS) if self.has_bits(node.args[0]) => {
                let (is_poison, operands) = (self.poison(term)?, self.operands(term)?);
                let end = self.bits(term)?;
                self.compute(|it| {
                    let wraps = it.arithmetic(Op::Foreign(Foreign::WrapsSigned), 1, &operands)?;
                    let [start, step, end] =
                        [&operands[0], &operands[1], &end].map(|word| it.any(word.clone()));
                    let is_improper = it.any([wraps[0], !start, !end]);
                    Some(it.any([is_poison, !step, !is_improper]))
                })?
            }
            _ => None,
        }
    }

    /// Whether the bits of `term` have been asked for.
    fn has_bits(&self, term: Term) -> bool {
        self.aspects.contains_key(&(term, Aspect::Bits))
    }

    /// A variable that an axiom says is `condition`. That keeps whatever depends on the condition small, and most
    /// such axioms are never needed.
    pub(super) fn abbreviated(&mut self, condition: Bit) -> Option<Bit> {
        if !self.diagrams.is_complex(condition) {
            return Some(condition);
        }
        let plain = condition.negated_if(condition.is_negated());
        if !self.abbreviations.contains_key(&plain) {
            let variable = self.unknown(1)?[0];
            let differs = self.compute(|it| it.xor(variable, plain))?;
            self.premises.push(!differs);
            self.abbreviations.insert(plain, variable);
        }
        Some(self.abbreviations[&plain].negated_if(condition.is_negated()))
    }

    pub(super) fn stand_in(
        &mut self,
        kind: Kind,
        width: usize,
        mut operands: Vec<Word>,
    ) -> Option<Word> {
        if matches!(kind, Kind::Pure(op, _) if op.swapped() == Some(op)) {
            operands.sort();
        }
        self.is_blurred = true;
        let is_same =
            |it: &&StandIn| it.kind == kind && it.result.len() == width && it.operands == operands;
        if let Some(earlier) = self.stand_ins.iter().find(is_same) {
            return Some(earlier.result.clone());
        }
        let result = self.unknown(width)?;
        self.debts.push_back(Debt::StandIn(self.stand_ins.len()));
        self.stand_ins.push(StandIn { kind, operands, result: result.clone() });
        Some(result)
    }
}

impl StandIn {
    /// That the two have the same result if they have the same operands. A signed division is an unsigned one if
    /// neither is negative.
    fn agrees_with(&self, other: &StandIn, it: &mut Metered<'_>) -> Option<Bit> {
        let widths =
            |own: &StandIn| Vec::from_iter(own.operands.iter().chain([&own.result]).map(Vec::len));
        (widths(self) == widths(other)).then_some(())?;
        let mut excuses = match (self.kind, other.kind) {
            _ if self.kind == other.kind => Vec::new(),
            (
                Kind::Pure(Op::Divide(ours), Flags::NONE),
                Kind::Pure(Op::Divide(theirs), Flags::NONE),
            ) if is_remainder(ours) == is_remainder(theirs) => {
                self.operands.iter().map(|operand| sign(operand)).collect()
            }
            _ => return None,
        };
        excuses.extend(self.operands.iter().zip(&other.operands).map(|(a, b)| it.differ(a, b)));
        excuses.push(!it.differ(&self.result, &other.result));
        Some(it.any(excuses))
    }

    /// That a quotient or a remainder is as small as its operands make it. Nothing is said of a division by zero.
    fn is_in_range(&self, it: &mut Metered<'_>) -> Option<Bit> {
        let (Kind::Pure(Op::Divide(op), Flags::NONE), [a, b]) = (self.kind, &self.operands[..])
        else {
            return None;
        };
        let is_negative = |word: &Word| if op.is_signed() { sign(word) } else { Bit::NO };
        let [size, divisor, result] = [a, b, &self.result].map(|word| {
            let negative = it.difference(&number(0, word.len()), word);
            it.select(is_negative(word), &negative, word)
        });
        let (mut faults, signs_differ) =
            (vec![it.compare(Cond::Ugt, &result, &size)], it.xor(is_negative(a), is_negative(b)));
        faults.extend(is_remainder(op).then(|| it.compare(Cond::Uge, &result, &divisor)));
        let may_be_negative =
            if is_remainder(op) { is_negative(a) } else { it.or(signs_differ, is_negative(a)) };
        faults.push(it.and(is_negative(&self.result), !may_be_negative));
        let (is_faulty, is_defined) = (it.any(faults), it.any(b.clone()));
        Some(!it.and(is_faulty, is_defined))
    }
}

fn is_remainder(op: Division) -> bool {
    matches!(op, Division::Srem | Division::Urem)
}
