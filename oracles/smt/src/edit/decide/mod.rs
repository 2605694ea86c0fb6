//! Decides most small lemmas in less time than Z3 takes to start on one.
//!
//! Sums and products are compared as [polynomials](polynomial), and everything else bit by bit, as decision
//! [diagrams](diagram). A lemma holds if no values of the variables meet all the premises and break the goal.
//! To conjoin every premise would make a huge diagram. So one is added only when an example breaks it, and few are.
//! Nor is a premise worked out until the example meets all those before it.
//!
//! The [meaning] of terms is written out again here. Tests hold it to the [encoding](super::encode) that Z3 gets.

mod diagram;
mod floats;
mod meaning;
mod picks;
mod polynomial;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Reverse;

use diagram::{Bit, Metered};
use meaning::Meaning;
use phizz_ir::{Semantics, Type};
use picks::Picker;
use words::inverted;

use super::term::{Kind, Term, Terms};

/// Larger questions are left to Z3.
const MOST_TERMS: usize = 600;
/// So many steps on diagrams take about as long as one unit of Z3's.
const STEPS_A_UNIT: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Holds,
    /// Z3 would most likely not prove it either.
    Fails,
    Unsure,
}

/// What is to be shown, of terms that have no `undef` in them.
enum Goal {
    /// The last term refines one of the others.
    Refines(Vec<Term>, Term),
    /// The term is known. If it is not `is_steady`, it must also be shown not to depend on what was picked.
    Known {
        subject: Term,
        is_steady: bool,
    },
    Holds(Term),
}

/// Says whether `facts` imply `goal`, and what it cost to find out. `all` lists their terms, each after its arguments.
pub(super) fn decide(terms: &Terms, all: &[Term], facts: &[Term], goal: Term) -> (Decision, usize) {
    let unsure = (Decision::Unsure, all.len());
    let Some(mut stated) = Goal::of(goal, terms).filter(|_| all.len() <= MOST_TERMS) else {
        return unsure;
    };
    let mut picked = None;
    if terms.semantics == Semantics::Llvm {
        let Some(mut picker) = Picker::new(terms, all, facts) else { return unsure };
        let Some(restated) = stated.restated(terms, &mut picker) else { return unsure };
        (stated, picked) = (restated, Some((picker.facts(facts), picker.terms)));
    }
    // Only Z3 looks into memory, and chooses a number for an `undef` of the original's.
    let is_simplified = terms
        .reachable([goal], |_| true)
        .into_iter()
        .any(|term| matches!(terms[term].kind, Kind::Unset | Kind::Store | Kind::Fill(_)));
    let (facts, terms) = picked.as_ref().map_or((facts, terms), |(facts, terms)| (facts, terms));
    let unread = by_relevance(facts, &stated, terms);
    let mut inquiry = Inquiry { terms, facts, meaning: Meaning::new(terms, facts), unread };
    let decision = match inquiry.holds(&stated) {
        Some(true) => Decision::Holds,
        Some(false) if !is_simplified && inquiry.meaning.is_exact() => Decision::Fails,
        _ => Decision::Unsure,
    };
    (decision, all.len() + inquiry.meaning.diagrams.steps() / STEPS_A_UNIT)
}

impl Goal {
    fn of(goal: Term, terms: &Terms) -> Option<Goal> {
        Some(match (terms[goal].kind, &terms[goal].args[..]) {
            (Kind::Refines | Kind::Attains, &[old, new, ..]) => Goal::Refines(vec![old], new),
            (Kind::Known, &[subject]) => Goal::Known { subject, is_steady: true },
            (Kind::Is(_) | Kind::IsNot(_) | Kind::Within | Kind::Pure(..) | Kind::Int(_), _) => {
                Goal::Holds(goal)
            }
            _ => return None,
        })
    }

    fn restated(&self, terms: &Terms, picker: &mut Picker<'_>) -> Option<Goal> {
        Some(match *self {
            // The original's `undef` can be any number, and so only poison does not refine it.
            Goal::Refines(ref old, new) if terms[old[0]].kind == Kind::Unset => {
                Goal::Known { subject: picker.fresh(new)?, is_steady: true }
            }
            Goal::Refines(ref old, new) => {
                let new = picker.fresh(new)?;
                Goal::Refines(picker.ways(old[0])?, new)
            }
            Goal::Known { subject, .. } => Goal::Known {
                is_steady: picker.is_steady(subject),
                subject: picker.fresh(subject)?,
            },
            Goal::Holds(fact) => Goal::Holds(picker.uniform(fact, 0)),
        })
    }
}

struct Inquiry<'a> {
    terms: &'a Terms,
    facts: &'a [Term],
    meaning: Meaning<'a>,
    /// The facts that are not yet premises. The last is the next.
    unread: Vec<Term>,
}

impl Inquiry<'_> {
    fn holds(&mut self, goal: &Goal) -> Option<bool> {
        match *goal {
            Goal::Refines(ref ways, new) => {
                let mut fault = Bit::YES;
                for &old in ways {
                    let own = self.fails_to_refine(old, new)?;
                    fault = self.meaning.compute(|it| it.and(fault, own))?;
                    if self.is_impossible(fault)? {
                        return Some(true);
                    }
                }
                Some(false)
            }
            Goal::Known { subject, is_steady } => {
                let is_unknown = self.meaning.is_unknown(subject)?;
                Some(self.is_impossible(is_unknown)? && (is_steady || self.is_settled(subject)?))
            }
            Goal::Holds(fact) => {
                let holds = self.meaning.is(fact, 1)?;
                self.is_impossible(!holds)
            }
        }
    }

    fn fails_to_refine(&mut self, old: Term, new: Term) -> Option<Bit> {
        let (mut faults, mut wrong) = (vec![self.meaning.poison(new)?], self.meaning.mask(new)?);
        if let Some(frozen) = polynomial::unless_frozen_poison(self.terms, [old, new]) {
            for operand in frozen {
                faults.push(self.meaning.is_unknown(operand)?);
            }
        } else {
            let bits = [self.meaning.bits(old)?, self.meaning.bits(new)?];
            wrong = self.meaning.compute(|it| {
                let differences = it.bitwise(Metered::xor, &bits[0], &bits[1]);
                it.bitwise(Metered::or, &wrong, &differences)
            })?;
        }
        if self.terms.semantics == Semantics::Llvm && self.terms[old].ty == Type::Ptr {
            faults.push(self.meaning.origins_differ([old, new])?);
        }
        if wrong.iter().any(|&bit| bit != Bit::NO) {
            let mask = self.meaning.mask(old)?;
            faults.push(self.meaning.compute(|it| {
                let seen = it.bitwise(Metered::and, &wrong, &inverted(&mask));
                it.any(seen)
            })?);
        }
        let fault = self.meaning.compute(|it| it.any(faults))?;
        let is_excused = if fault == Bit::NO { fault } else { self.meaning.poison(old)? };
        self.meaning.compute(|it| it.and(fault, !is_excused))
    }

    /// Succeeds if `subject` equals a term that is known, or if it is a condition that has only one outcome.
    fn is_settled(&mut self, subject: Term) -> Option<bool> {
        let (terms, own) = (self.terms, self.meaning.bits(subject)?);
        let ty = Some(terms[subject].ty).filter(|&ty| ty != Type::Ptr)?;
        let mut others = Vec::from_iter((ty == Type::I1).then(|| vec![Bit::NO]));
        for &fact in self.facts.iter().filter(|&&fact| terms[fact].kind == Kind::Known) {
            if terms[terms[fact].args[0]].ty == ty {
                others.push(self.meaning.bits(terms[fact].args[0])?);
            }
        }
        others.dedup();
        for other in others {
            let differs = self.meaning.compute(|it| it.differ(&own, &other))?;
            if self.is_impossible(differs)? || ty == Type::I1 && self.is_impossible(!differs)? {
                return Some(true);
            }
        }
        None
    }

    /// Whether the premises rule `fault` out.
    fn is_impossible(&mut self, mut fault: Bit) -> Option<bool> {
        while fault != Bit::NO {
            let example = self.meaning.diagrams.example(fault);
            let mut checked = 0;
            let broken = loop {
                let premises = &self.meaning.premises;
                let is_broken = |&&it: &&Bit| !self.meaning.diagrams.holds_in(it, &example);
                if let Some(&broken) = premises[checked..].iter().find(is_broken) {
                    break broken;
                }
                checked = premises.len();
                match self.unread.pop() {
                    Some(fact) => self.meaning.assume(fact),
                    None if self.meaning.add_an_axiom() => {}
                    None => return Some(false),
                }
            };
            fault = self.meaning.compute(|it| it.and(fault, broken))?;
        }
        Some(true)
    }
}

/// The `facts`, with those last that have the fewest terms which the `goal` lacks.
fn by_relevance(facts: &[Term], goal: &Goal, terms: &Terms) -> Vec<Term> {
    let roots = match goal {
        Goal::Refines(ways, new) => [ways[0], *new],
        &(Goal::Known { subject, .. } | Goal::Holds(subject)) => [subject; 2],
    };
    let own = terms.reachable(roots, |_| true);
    let mut facts = facts.to_vec();
    facts.sort_by_cached_key(|&fact| {
        let is_foreign =
            |term: Term| own.binary_search(&term).is_err() && terms.constant(term).is_none();
        Reverse(
            terms.reachable([fact], is_foreign).into_iter().filter(|&it| is_foreign(it)).count(),
        )
    });
    facts
}
