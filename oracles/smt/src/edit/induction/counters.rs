//! Guesses how the counters of a loop are bounded and how they are related, from its first two trips.
//!
//! ```text
//! first trip:    i = 0    j = n        guesses:   0 ≤ i    i < n    j = n - 4 · sext i
//! second trip:   i = 1    j = n - 4
//! ```
//!
//! A guess is kept only as long as it is shown to hold on every arrival, so what remains is inductive (Flanagan and
//! Leino, "Houdini, an Annotation Assistant for ESC/Java").

use phizz_ir::{Binary, Cond, Conversion, Flags, Op, Type};

use crate::edit::term::{Kind, Term, Terms};

const MOST_COUNTERS: usize = 6;
const MOST_BOUNDS: usize = 2;
/// How many steps by a constant are looked through.
const MOST_STEPS: usize = 16;

/// A value that has gone up or down by a constant.
#[derive(Clone, Copy)]
struct Counter {
    /// Its term on each of the two trips.
    trips: [Term; 2],
    stride: i128,
}

/// One guess, as a condition on each of the two trips.
pub(super) type Guess = [Term; 2];

/// Lists groups of guesses, of which the strongest comes first. `changes` has each value that differs between the two
/// trips, and `conditions` what the second has decided or is about to.
pub(super) fn guesses(
    terms: &mut Terms,
    changes: &[(Term, Term)],
    conditions: &[Term],
) -> Vec<Vec<Guess>> {
    let counters = changes.iter().filter_map(|&(old, new)| Counter::new(terms, old, new));
    let (counters, mut groups) = (Vec::from_iter(counters.take(MOST_COUNTERS)), Vec::new());
    for &counter in &counters {
        let toward =
            |conds: [Cond; 2]| if counter.stride > 0 { conds } else { conds.map(Cond::swapped) };
        let (start, bounds) = (counter.start(terms), counter.bounds(terms, conditions, changes));
        for conds @ [_, loose] in [[Cond::Slt, Cond::Sle], [Cond::Ult, Cond::Ule]].map(toward) {
            groups.push(vec![counter.trips.map(|own| terms.compare(loose, start, own))]);
            for &bound in &bounds {
                groups.push(
                    conds
                        .map(|cond| counter.trips.map(|own| terms.compare(cond, own, bound)))
                        .into(),
                );
            }
        }
        groups.extend(counter.keeps_low_bits(terms).map(|guess| vec![guess]));
    }
    // Each counter needs to be related to only one other.
    for (index, &counter) in counters.iter().enumerate() {
        let rank = |other: usize| {
            (terms[counters[other].trips[0]].ty.width(), counters[other].stride.abs(), other)
        };
        let leads = Vec::from_iter((0..counters.len()).filter(|&other| rank(other) < rank(index)));
        let leads = leads.into_iter().map(|lead| counters[lead]);
        let ways = leads
            .clone()
            .flat_map(|lead| [Conversion::Sext, Conversion::Zext].map(|op| (lead, op)));
        groups.push(ways.filter_map(|(lead, op)| counter.follows(terms, lead, op)).collect());
        groups.push(
            leads.filter_map(|lead| lead.follows(terms, counter, Conversion::Trunc)).collect(),
        );
    }
    groups
}

/// Splits `term` into another and the constants that were added to that. A constant has no other.
fn peeled(terms: &Terms, term: Term) -> impl Iterator<Item = (Term, u128)> {
    let inner = |&(term, offset): &(Term, u128)| match (terms[term].kind, &terms[term].args[..]) {
        (Kind::Pure(Op::Binary(Binary::Add) | Op::PtrAdd, _), &[a, b]) => {
            let step = |(rest, step): (Term, Term)| {
                Some((rest, offset.wrapping_add(terms.constant(step)?)))
            };
            step((a, b)).or_else(|| step((b, a)))
        }
        (Kind::Pure(Op::Binary(Binary::Sub), _), &[a, b]) => {
            Some((a, offset.wrapping_sub(terms.constant(b)?)))
        }
        _ => None,
    };
    std::iter::successors(Some((term, 0)), inner).take(MOST_STEPS)
}

impl Counter {
    fn new(terms: &Terms, old: Term, new: Term) -> Option<Counter> {
        let ty = Some(terms[old].ty).filter(|ty| ty.is_int() && (2..=64).contains(&ty.width()))?;
        let stride = match (terms.constant(old), terms.constant(new)) {
            (Some(old), Some(new)) => new.wrapping_sub(old),
            _ => peeled(terms, new).find(|&(rest, _)| rest == old)?.1,
        };
        let stride = ty.to_number(stride & ty.mask());
        (stride != 0).then_some(Counter { trips: [old, new], stride })
    }

    fn start(self, terms: &mut Terms) -> Term {
        let first = self.trips[0];
        let first =
            if let Kind::Counter(_) = terms[first].kind { terms[first].args[0] } else { first };
        terms.constant(first).map_or(first, |bits| terms.int(terms[first].ty, bits))
    }

    /// What `conditions` compare the counter with, of that which has no part in the `changes`.
    fn bounds(self, terms: &Terms, conditions: &[Term], changes: &[(Term, Term)]) -> Vec<Term> {
        let is_fixed = |&bound: &Term| {
            let parts = terms.below([bound], MOST_STEPS);
            changes.iter().all(|(old, _)| terms.constant(*old).is_some() || !parts.contains(old))
        };
        let is_own = |term: Term| peeled(terms, term).any(|(rest, _)| self.trips.contains(&rest));
        let other = |&condition: &Term| match (terms[condition].kind, &terms[condition].args[..]) {
            (Kind::Pure(Op::Compare(_), _), &[a, b]) if is_own(a) != is_own(b) => {
                Some(if is_own(a) { b } else { a })
            }
            _ => None,
        };
        let mut bounds = Vec::from_iter(conditions.iter().filter_map(other).filter(is_fixed));
        bounds.dedup();
        bounds.truncate(MOST_BOUNDS);
        bounds
    }

    fn keeps_low_bits(self, terms: &mut Terms) -> Option<Guess> {
        let (zeros, ty) =
            (Some(self.stride.trailing_zeros()).filter(|&it| it > 0)?, terms[self.trips[0]].ty);
        let (start, low) = (self.start(terms), terms.int(ty, (1 << zeros) - 1));
        let first = terms.binary(Binary::And, start, low);
        Some(self.trips.map(|own| {
            let own = terms.binary(Binary::And, own, low);
            terms.compare(Cond::Eq, own, first)
        }))
    }

    /// That this counter is a multiple of `lead`, resized by `op`, and a constant.
    fn follows(self, terms: &mut Terms, lead: Counter, op: Conversion) -> Option<Guess> {
        let ty: Type = terms[self.trips[0]].ty;
        let is_resized = ty != terms[lead.trips[0]].ty;
        (self.stride % lead.stride == 0 && (is_resized || op == Conversion::Sext)).then_some(())?;
        let scale = self.stride / lead.stride;
        let scaled = |terms: &mut Terms, term: Term| {
            let resized = if is_resized {
                terms.make(Kind::Pure(Op::Convert(op), Flags::NONE), ty, &[term])
            } else {
                term
            };
            let factor = terms.int(ty, scale as u128);
            if scale == 1 { resized } else { terms.binary(Binary::Mul, resized, factor) }
        };
        let starts = [self, lead].map(|counter| counter.start(terms));
        let lead_start = scaled(terms, starts[1]);
        let offset = terms.binary(Binary::Sub, starts[0], lead_start);
        let offset = terms.constant(offset).map_or(offset, |bits| terms.int(ty, bits));
        Some([0, 1].map(|trip| {
            let mut sum = scaled(terms, lead.trips[trip]);
            if terms.constant(offset) != Some(0) {
                sum = terms.binary(Binary::Add, sum, offset);
            }
            terms.compare(Cond::Eq, self.trips[trip], sum)
        }))
    }
}
