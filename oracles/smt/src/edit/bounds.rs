//! Uses intervals as invariants, for edits that depend on how large a value can be.
//!
//! An unknown bit would spoil an interval. So intervals describe a *shadow* run, in which each
//! unknown bit gets some concrete value where it arises. This is sound because a known term has the
//! same bits as its shadow, and every decision is made on a known term. In LLVM IR an interval holds of
//! every number that a value may be, and says nothing of poison.

use std::borrow::Cow;

use phizz_ir::{Binary, Cond, Flags, Op, Semantics, Type, Unary};
use rustc_hash::{FxHashMap, FxHashSet};

use super::conditions::guard_of;
use super::interval::Interval;
use super::term::{Kind, Term, Terms};

/// How many levels of operands are examined to find a term's interval.
const DEPTH: usize = 24;
/// How many times a back edge may extend an interval before the interval is widened.
const PATIENCE: u8 = 2;

/// The intervals that some facts give directly.
pub(super) type Assumed = FxHashMap<Term, Interval>;

/// The interval of each term, given some facts.
pub(super) struct Bounds<'a> {
    terms: &'a Terms,
    assumed: Cow<'a, Assumed>,
    computed: FxHashMap<Term, Interval>,
}

impl<'a> Bounds<'a> {
    pub(super) fn under(terms: &'a Terms, facts: impl Iterator<Item = Term>) -> Bounds<'a> {
        let mut bounds =
            Bounds { terms, assumed: Default::default(), computed: Default::default() };
        let facts = Vec::from_iter(facts);
        let known = facts.iter().filter(|&&fact| terms[fact].kind == Kind::Known);
        let known = FxHashSet::from_iter(known.map(|&fact| terms[fact].args[0]));
        // What an unknown value was at one use says nothing of another.
        let is_firm = |&fact: &Term| match terms[fact].args[..] {
            [subject] => terms.is_known(subject) || known.contains(&subject),
            _ => true,
        };
        facts.into_iter().filter(is_firm).for_each(|fact| _ = bounds.learn(fact));
        bounds
    }

    pub(super) fn assuming(terms: &'a Terms, assumed: &'a Assumed) -> Bounds<'a> {
        Bounds { terms, assumed: Cow::Borrowed(assumed), computed: Default::default() }
    }

    pub(super) fn into_assumed(self) -> Assumed {
        self.assumed.into_owned()
    }

    /// Whether the operands of `term` are sure to keep `promise`.
    pub(super) fn keeps(&mut self, term: Term, promise: Flags) -> bool {
        let node = &self.terms[term];
        let operands: Option<Vec<Interval>> = node.args.iter().map(|&arg| self.of(arg)).collect();
        matches!((node.kind, operands), (Kind::Pure(op, _), Some(all)) if Interval::keep(op, promise, node.ty, &all))
    }

    pub(super) fn of(&mut self, term: Term) -> Option<Interval> {
        self.within(term, DEPTH)
    }

    /// Whether the intervals show that `fact`, an outcome of a decision, is impossible.
    pub(super) fn rule_out(&mut self, fact: Term) -> bool {
        self.of(self.terms[fact].args[0]).is_some() && self.left_by(fact).is_none()
    }

    /// The interval of the subject of `fact`, narrowed by `fact`. It is `None` if that is empty, or
    /// if the subject's type has no intervals.
    fn left_by(&mut self, fact: Term) -> Option<Interval> {
        let (terms, node) = (self.terms, &self.terms[fact]);
        let (own, ty) = (self.of(*node.args.first()?)?, terms[node.args[0]].ty);
        match (node.kind, &node.args[..]) {
            (Kind::Is(bits), _) => own.meet(Interval::only(ty, bits)),
            (Kind::IsNot(bits), _) => own.without(bits),
            (Kind::Within, &[_, least, span]) => {
                let (least, span) = (terms.constant(least)? as i128, terms.constant(span)? as i128);
                own.meet(Interval::wrapping(ty, (least, least + span)))
            }
            _ => Some(own),
        }
    }

    fn learn(&mut self, fact: Term) -> Option<()> {
        let terms = self.terms;
        matches!(terms[fact].kind, Kind::Is(_) | Kind::IsNot(_) | Kind::Within).then_some(())?;
        let mut pending = vec![(terms[fact].args[0], self.left_by(fact)?)];
        // In LLVM IR a subject may be within its bounds only by being poison, which says nothing of its operands.
        let is_shallow = terms[fact].kind == Kind::Within && terms.semantics == Semantics::Llvm;
        while let Some((term, interval)) = pending.pop() {
            if self.assumed.to_mut().insert(term, interval) == Some(interval) {
                continue;
            }
            self.computed.clear();
            let (Kind::Pure(op, Flags::NONE), Type::I1, Some(bit), false) =
                (terms[term].kind, terms[term].ty, interval.constant(), is_shallow)
            else {
                continue;
            };
            match (op, bit, &terms[term].args[..]) {
                (Op::Compare(cond), _, &[a, b]) if self.compares_numbers(term) => {
                    let cond = if bit == 1 { cond } else { cond.negated() };
                    let (ours, theirs) = (self.of(a)?, self.of(b)?);
                    pending.push((a, ours.given(cond, theirs)?));
                    pending.push((b, theirs.given(cond.swapped(), ours)?));
                }
                (Op::Binary(Binary::And), 1, args) | (Op::Binary(Binary::Or), 0, args) => {
                    pending.extend(args.iter().map(|&arg| (arg, interval)))
                }
                (Op::Select, _, &[condition, then, otherwise]) => {
                    let ways = [(1, then, otherwise), (0, otherwise, then)].into_iter();
                    for (truth, chosen, _) in
                        ways.filter(|way| terms.constant(way.2) == Some(bit ^ 1))
                    {
                        pending.extend([
                            (condition, Interval::only(Type::I1, truth)),
                            (chosen, interval),
                        ]);
                    }
                }
                (Op::Unary(Unary::Not), _, &[arg]) => {
                    pending.push((arg, Interval::only(Type::I1, bit ^ 1)))
                }
                _ => {}
            }
        }
        Some(())
    }

    /// Whether `term` depends only on its operands' bits. Pointer equality does not, since two
    /// pointers with different bits may be equal unless one is null.
    fn compares_numbers(&self, term: Term) -> bool {
        let (terms, node) = (self.terms, &self.terms[term]);
        !matches!(node.kind, Kind::Pure(Op::Compare(Cond::Eq | Cond::Ne), Flags::NONE))
            || terms[node.args[0]].ty != Type::Ptr
            || node.args.iter().any(|&arg| terms.constant(arg) == Some(0))
    }

    fn within(&mut self, term: Term, depth: usize) -> Option<Interval> {
        let (terms, ty) = (self.terms, self.terms[term].ty);
        if !Interval::exists_for(ty) {
            return None;
        } else if let Some(&interval) = self.computed.get(&term) {
            return Some(interval);
        }
        let own = match terms[term].kind {
            _ if let Some(bits) = terms.constant(term) => Some(Interval::only(ty, bits)),
            Kind::Address(_) => Some(Interval::nonzero(ty)),
            Kind::Counter(_) => self.within(terms[term].args[0], depth),
            Kind::Pure(..)
                if depth > 0
                    && let Some((.., inner)) = guard_of(term, terms) =>
            {
                self.within(inner, depth - 1)
            }
            Kind::Pure(op, flags) if depth > 0 && self.compares_numbers(term) => {
                let operands = terms[term].args.iter().map(|&arg| self.within(arg, depth - 1));
                operands
                    .collect::<Option<Vec<_>>>()
                    .map(|all| Interval::promised(op, flags, ty, &all))
            }
            _ => None,
        };
        let own = own.unwrap_or(Interval::full(ty));
        let interval = self.assumed.get(&term).and_then(|&known| own.meet(known)).unwrap_or(own);
        self.computed.insert(term, interval);
        Some(interval)
    }
}

/// The facts that say that `term` lies in `interval`.
pub(super) fn claims(terms: &mut Terms, term: Term, interval: Interval) -> Vec<Term> {
    let ty = terms[term].ty;
    let narrow = [false, true].map(|is_signed| interval.ends(is_signed)).into_iter();
    let mut facts = Vec::from_iter(narrow.filter_map(|(least, most)| {
        let [least, span] = [least, most - least].map(|number| terms.int(ty, number as u128));
        let says_more = terms.constant(span) < Some(ty.mask()) && terms.constant(term).is_none();
        says_more.then(|| terms.fact(Kind::Within, &[term, least, span]))
    }));
    facts.dedup();
    facts
}

/// The interval of each live value at a cut point, over every arrival so far.
pub(super) struct Envelope(Vec<Option<(Interval, u8)>>);

impl Envelope {
    pub(super) fn new(intervals: Vec<Option<Interval>>) -> Envelope {
        Envelope(intervals.into_iter().map(|interval| Some((interval?, 0))).collect())
    }

    /// Extends the intervals to cover `arrival`, and returns whether any grew. Every cycle has an
    /// arrival that `goes_back`, where intervals are widened, so growth ends.
    pub(super) fn admit(&mut self, arrival: Vec<Option<Interval>>, goes_back: bool) -> bool {
        let mut has_grown = false;
        let pairs = self.0.iter_mut().zip(arrival).filter_map(|(own, new)| own.as_mut().zip(new));
        for ((own, stretches), new) in pairs.filter(|((own, _), new)| own.hull(*new) != *own) {
            *stretches += u8::from(goes_back);
            *own =
                if goes_back && *stretches > PATIENCE { own.widened(new) } else { own.hull(new) };
            has_grown = true;
        }
        has_grown
    }

    /// States the intervals as facts about `values`, the terms of the live values.
    pub(super) fn claims(
        &self,
        terms: &mut Terms,
        values: impl Iterator<Item = Term>,
    ) -> Vec<Term> {
        let bounded = values.zip(&self.0).filter_map(|(term, &own)| Some((term, own?.0)));
        bounded.flat_map(|(term, interval)| claims(terms, term, interval)).collect()
    }
}
