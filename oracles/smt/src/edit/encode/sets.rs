//! Encodes LLVM's values. Because of `undef`, each value is a set, and each use may *pick* a
//! different member. A member may be poison.
//!
//! ```text
//! add undef, undef    any number
//! mul undef, 2        any even number
//! ```
//!
//! An edit is right if every pick of its value is also a pick of the original's. Each use in the edit
//! gets fresh variables, and so stands for every pick. The original then [chooses](super::choosing)
//! among the members that the edit took.
//!
//! Each term also has one *usual* pick. Facts about a value that must be known anyway refer to that
//! pick.

use phizz_ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};
use z3::ast::{BV, Bool};

use super::choosing::{Choosing, exists};
use super::floats::Floats;
use super::layout::Layout;
use super::pick::Pick;
use super::provenance::{self, Provenance};
use super::reading::Reading;
use super::{Query, apply, bit, is_zero, number};
use crate::connectives::all_of;
use crate::edit::solver::Question;
use crate::edit::term::{Certainty, Kind, Quality, Term, Terms};

const MAX_DEPTH: usize = 200;

pub(super) struct Encoder<'a> {
    pub(super) terms: &'a Terms,
    pub(super) choosing: Choosing<'a>,
    layout: Layout,
    provenance: Provenance,
    floats: Floats,
    /// The terms that a fact says are known.
    known: FxHashSet<Term>,
    pub(super) usual: FxHashMap<Term, Pick>,
    /// The fresh picks of each term so far.
    pub(super) members: FxHashMap<Term, Vec<Pick>>,
    /// For each load, the part of its memory that it may read.
    readings: FxHashMap<Term, Reading>,
    variables: usize,
    /// How many more picks may be made.
    picks_left: &'a mut u32,
}

/// Builds the query. `all` lists its terms, each after its arguments.
pub(super) fn encode(
    terms: &Terms,
    all: &[Term],
    question: &Question<'_>,
    picks_left: &mut u32,
) -> Option<Query> {
    let Question { facts, goal, variables: wanted, choosing, rounding, .. } = *question;
    let (known, others): (Vec<Term>, Vec<Term>) =
        facts.iter().partition(|&&fact| terms[fact].kind == Kind::Known);
    let (known, layout): (Vec<Term>, Layout) =
        (known.iter().map(|&fact| terms[fact].args[0]).collect(), Layout::new(terms, all));
    let mut encoder = Encoder {
        terms,
        choosing,
        provenance: Provenance::new(&layout),
        floats: Floats::new(rounding),
        layout,
        known: known.iter().copied().collect(),
        usual: FxHashMap::default(),
        members: FxHashMap::default(),
        readings: FxHashMap::default(),
        variables: 0,
        picks_left,
    };
    // A memory or a heap that is made from others is encoded by the terms that look into it.
    let has_picks = |&&term: &&Term| terms[term].ty != Type::Mem || terms[term].args.is_empty();
    for &term in all.iter().filter(has_picks) {
        let pick = encoder.usual_pick(term)?;
        encoder.usual.insert(term, pick);
    }
    let holds = |fact: &Term| !is_zero(&encoder.usual[fact].bits);
    let mut claims: Vec<Bool> = others.iter().map(holds).collect();
    if let Some(goal) = goal.as_ref().map(holds) {
        let (open, are_allowed) = encoder.open_freezes(all)?;
        claims.push(!exists(&open, goal & are_allowed));
    }
    for &fact in others.iter().filter(|&&fact| terms[fact].kind == Kind::Within) {
        let picks = encoder.some_picks(terms[fact].args[0]);
        claims.extend(picks.iter().map(|pick| encoder.is_within(pick, fact)));
    }
    for subject in known {
        let (picks, usual) = (encoder.some_picks(subject), &encoder.usual[&subject]);
        claims.extend(picks.iter().chain([usual]).map(|pick| pick.is(usual)));
    }
    claims.extend(encoder.layout.axioms().into_iter().chain(encoder.provenance.axioms));
    let wanted = wanted.iter().map(|term| Some(encoder.usual.get(term)?.bits.clone()));
    Some(Query { formula: all_of(&claims), wanted: wanted.collect() })
}

impl Encoder<'_> {
    /// Encodes the usual pick of `term`. `Known` and `Refines` are encoded as goals: the formula
    /// may fail where the fact holds, but never holds where the fact fails.
    fn usual_pick(&mut self, term: Term) -> Option<Pick> {
        let (node, width) = (&self.terms[term], self.width(term));
        let fact = |holds: Bool| Pick::number(bit(&holds));
        let subject = || &self.usual[&node.args[node.args.len() - 1]];
        Some(match node.kind {
            Kind::Int(bits @ 1..) if node.ty == Type::Ptr => {
                let address = number(bits, width);
                Pick { origin: provenance::guessed(&address), ..Pick::number(address) }
            }
            Kind::Int(bits) => Pick::number(number(bits, width)),
            Kind::Unset => Pick::number(number(0, width)),
            Kind::Poison => {
                Pick { is_poison: Bool::from_bool(true), ..Pick::number(number(0, width)) }
            }
            Kind::Variable { .. } => self.variable(term, &term.to_string()),
            Kind::Address(object) => {
                Pick { origin: provenance::of(object), ..Pick::number(self.layout.address(object)) }
            }
            Kind::Freeze if self.is_open(term) => subject().clone(),
            Kind::Freeze => {
                let (choice, pick) = (subject().clone(), self.fresh(node.args[0], 0)?);
                Pick {
                    is_poison: Bool::from_bool(false),
                    ..Pick::choose(&pick.is_poison, &choice, &pick)
                }
            }
            Kind::Is(bits) => fact(subject().bits.eq(number(bits, subject().bits.get_size()))),
            Kind::IsNot(bits) => fact(subject().bits.ne(number(bits, subject().bits.get_size()))),
            Kind::Within => fact(self.is_within(&self.usual[&node.args[0]], term)),
            Kind::Known => {
                let usual = subject().clone();
                fact(self.fresh(node.args[0], 0)?.acts_as(&usual))
            }
            Kind::Valid { bytes, writes } => {
                let Pick { bits, origin, .. } = &self.usual[&node.args[1]];
                let length = if node.args.len() > 2 {
                    subject().bits.clone()
                } else {
                    number(bytes.into(), 64)
                };
                let is_inside = self.provenance.contains(origin, bits, &length);
                let has = |quality: Quality| self.has(quality, node.args[0], node.args[1]);
                let is_allowed =
                    has(Quality::Live) & (has(Quality::Writable) | Bool::from_bool(!writes));
                fact(is_zero(&length) | is_inside & is_allowed)
            }
            Kind::Has(quality) => fact(self.has(quality, node.args[0], node.args[1])),
            Kind::Accessed { tag, writes } => {
                let Pick { bits, origin, .. } = &self.usual[&node.args[0]];
                let name = format!("accessed.{}.{writes}", tag.map_or(0, |tag| tag + 1));
                Pick::number(apply(name, &[origin, bits, &subject().bits], 1))
            }
            Kind::Akin => fact(self.usual[&node.args[0]].origin.eq(&subject().origin)),
            Kind::Sized => {
                fact(provenance::has_size(&self.usual[&node.args[0]].origin, &subject().bits))
            }
            Kind::Refines | Kind::Attains => {
                fact(self.refines(node.args[0], node.args[1], &node.args[2..])?)
            }
            Kind::Pure(..) | Kind::Float(_) | Kind::Load | Kind::Byte => {
                if matches!(node.kind, Kind::Load | Kind::Byte) {
                    self.readings.insert(term, Reading::of(self.terms, term)?);
                }
                let picks: Vec<Pick> =
                    self.sources(term).iter().map(|source| self.usual[source].clone()).collect();
                self.compute(term, &picks)
            }
            _ => unreachable!("{:?} has no value here", node.kind),
        })
    }

    /// Whether `pick` is poison or lies in the interval of the fact `within`.
    fn is_within(&self, pick: &Pick, within: Term) -> Bool {
        let [least, span] = [1, 2].map(|index| &self.usual[&self.terms[within].args[index]].bits);
        &pick.is_poison | pick.bits.bvsub(least).bvule(span)
    }

    fn has(&self, quality: Quality, heap: Term, pointer: Term) -> Bool {
        self.provenance.has(quality, &self.usual[&pointer], heap, self.terms, &self.usual)
    }

    pub(super) fn is_steady(&self, term: Term) -> bool {
        self.terms.certainty(term) != Certainty::Any || self.known.contains(&term)
    }

    /// A pick of `term` from fresh variables, which therefore stands for every pick.
    pub(super) fn fresh(&mut self, term: Term, depth: usize) -> Option<Pick> {
        if self.is_steady(term) {
            return Some(self.usual[&term].clone());
        }
        self.charge(depth)?;
        let pick = if self.terms[term].args.is_empty() {
            self.another(term)
        } else {
            let picks = self.sources(term).into_iter().map(|source| self.fresh(source, depth + 1));
            let picks: Vec<Pick> = picks.collect::<Option<_>>()?;
            self.compute(term, &picks)
        };
        self.members.entry(term).or_default().push(pick.clone());
        Some(pick)
    }

    pub(super) fn charge(&mut self, depth: usize) -> Option<()> {
        *self.picks_left = self.picks_left.checked_sub(1)?;
        (depth < MAX_DEPTH).then_some(())
    }

    pub(super) fn width(&self, term: Term) -> u32 {
        match (self.terms[term].ty, self.terms[term].kind) {
            (Type::Mem, Kind::Unset) => 128,
            (Type::Mem, _) => 16,
            (ty, _) => ty.width(),
        }
    }

    /// A new member of a variable or of `undef`.
    pub(super) fn another(&mut self, term: Term) -> Pick {
        self.variables += 1;
        self.variable(term, &format!("{term}.{}", self.variables))
    }

    /// A new variable that says which of two picks the original takes.
    pub(super) fn selector(&mut self) -> BV {
        self.variables += 1;
        BV::new_const(format!("selector{}", self.variables), 1)
    }

    fn variable(&self, term: Term, name: &str) -> Pick {
        let (node, mut pick) =
            (&self.terms[term], Pick::number(BV::new_const(name, self.width(term))));
        if node.ty == Type::Ptr {
            pick.origin = provenance::variable(term, name, self.terms);
        }
        if !self.terms.is_known(term) && node.kind != Kind::Unset {
            pick.is_poison = Bool::new_const(format!("{name}.poison"));
        }
        pick
    }

    /// The terms from whose picks a pick of `term` is computed.
    pub(super) fn sources(&self, term: Term) -> Vec<Term> {
        self.readings.get(&term).map_or_else(|| self.terms[term].args.to_vec(), Reading::sources)
    }

    /// Computes a pick of `term` from one pick of each of its [sources](Encoder::sources).
    pub(super) fn compute(&mut self, term: Term, picks: &[Pick]) -> Pick {
        if let Kind::Float(step) = self.terms[term].kind {
            let (node, bits) = (&self.terms[term], Vec::from_iter(picks.iter().map(|it| &it.bits)));
            let (bits, is_broken) =
                self.floats.encode(step, self.terms[node.args[0]].ty, node.ty, &bits);
            let is_poison =
                step.operands(picks).iter().fold(is_broken, |any, it| any | &it.is_poison);
            return Pick { is_poison, ..Pick::number(bits) };
        }
        let (Kind::Pure(op, flags), width) = (self.terms[term].kind, self.width(term)) else {
            let layers = (picks.len() - 1) as u32 * self.terms[term].ty.bytes();
            *self.picks_left = self.picks_left.saturating_sub(layers);
            return self.readings[&term].load(term, picks, self.terms, &self.usual);
        };
        Pick::computed(op.with(flags), width, picks, &mut self.provenance)
    }
}
