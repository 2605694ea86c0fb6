//! Encodes LLVM's values. Because of `undef`, each value is a set, and each use may *pick* a
//! different member. A member may be poison.
//!
//! ```text
//! add undef, undef    any number
//! mul undef, 2        any even number
//! ```
//!
//! An edit is right if every pick of its value is also a pick of the original's. Solvers are slow at
//! such "for all, there exists" queries, so the encoding avoids quantifying over inputs. Each use in
//! the edit gets fresh variables, and so stands for every pick. The original is tried with a few picks
//! only, built from the members that the edit took. Trying too few can lose a proof but cannot give a
//! false one. Only a literal `undef` in the original is left for the solver to choose.
//!
//! Each term also has one *usual* pick. Facts about a value that must be known anyway refer to that
//! pick.

use phizz_ir::{Conversion, Derived, Foreign, Op, Promise, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use z3::ast::{Ast, BV, Bool, exists_const};

use super::arithmetic::{arithmetic, breaks, funnel};
use super::layout::Layout;
use super::provenance::{self, Provenance};
use super::reading::Reading;
use super::{Query, apply, bit, is_zero, number, ones};
use crate::edit::term::{Certainty, Kind, Quality, Term, Terms};

/// The most picks that are tried for one term of the original.
const MAX_PICKS: usize = 32;
/// A value that is used twice is picked twice, so a query may be far larger than its terms.
const MAX_WORK: usize = 20_000;
const MAX_DEPTH: usize = 200;

/// One member of a set. For an arbitrary memory, `bits` selects the member at each address. For a
/// fresh memory, `bits` holds the bytes that are read.
#[derive(Clone, PartialEq)]
pub(super) struct Pick {
    pub(super) bits: BV,
    pub(super) is_poison: Bool,
    pub(super) origin: BV,
}

impl Pick {
    pub(super) fn number(bits: BV) -> Pick {
        Pick { bits, is_poison: Bool::from_bool(false), origin: provenance::none() }
    }

    pub(super) fn choose(condition: &Bool, then: &Pick, otherwise: &Pick) -> Pick {
        Pick {
            bits: condition.ite(&then.bits, &otherwise.bits),
            is_poison: condition.ite(&then.is_poison, &otherwise.is_poison),
            origin: condition.ite(&then.origin, &otherwise.origin),
        }
    }

    /// Whether this pick is not poison, and has the same bits and origin as `other`.
    fn is(&self, other: &Pick) -> Bool {
        !&self.is_poison & self.bits.eq(&other.bits) & self.origin.eq(&other.origin)
    }
}

/// How a literal `undef` is picked when several picks are listed.
enum Undef<'v> {
    /// Use new variables that the solver may choose, and collect them in this list.
    Open(&'v mut Vec<BV>),
    Extremes,
}

struct Encoder<'a> {
    terms: &'a Terms,
    layout: Layout,
    provenance: Provenance,
    /// The terms that a fact says are known.
    known: FxHashSet<Term>,
    usual: FxHashMap<Term, Pick>,
    /// The fresh picks of each term so far.
    members: FxHashMap<Term, Vec<Pick>>,
    /// For each load, the part of its memory that it may read.
    readings: FxHashMap<Term, Reading>,
    variables: usize,
    work: usize,
}

/// Builds the query. `all` lists its terms, each after its arguments.
pub(super) fn encode(
    terms: &Terms,
    all: &[Term],
    facts: &[Term],
    goal: Option<Term>,
    wanted: &[Term],
) -> Option<Query> {
    let (known, others): (Vec<Term>, Vec<Term>) =
        facts.iter().partition(|&&fact| terms[fact].kind == Kind::Known);
    let (known, layout): (Vec<Term>, Layout) =
        (known.iter().map(|&fact| terms[fact].args[0]).collect(), Layout::new(terms, all));
    let mut encoder = Encoder {
        terms,
        provenance: Provenance::new(&layout),
        layout,
        known: known.iter().copied().collect(),
        usual: FxHashMap::default(),
        members: FxHashMap::default(),
        readings: FxHashMap::default(),
        variables: 0,
        work: 0,
    };
    // A memory or a heap that is made from others is encoded by the terms that look into it.
    let has_picks = |&&term: &&Term| terms[term].ty != Type::Mem || terms[term].args.is_empty();
    for &term in all.iter().filter(has_picks) {
        let pick = encoder.usual_pick(term)?;
        encoder.usual.insert(term, pick);
    }
    let fails = |fact: &Term| is_zero(&encoder.usual[fact].bits);
    let mut claims: Vec<Bool> =
        others.iter().map(|fact| !fails(fact)).chain(goal.iter().map(fails)).collect();
    for subject in known {
        // Having fewer picks only weakens the assumption, so it is safe to give up here.
        let picks = encoder
            .combine(subject, &mut Undef::Extremes, &mut FxHashMap::default(), 0)
            .unwrap_or_default();
        let usual = &encoder.usual[&subject];
        claims.extend(picks.iter().chain([usual]).map(|pick| pick.is(usual)));
    }
    claims.extend(encoder.layout.axioms().into_iter().chain(encoder.provenance.axioms));
    let wanted = wanted.iter().map(|term| Some(encoder.usual.get(term)?.bits.clone()));
    Some(Query { formula: Bool::and(&claims), wanted: wanted.collect() })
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
            Kind::Freeze => {
                let (choice, pick) = (subject().clone(), self.fresh(node.args[0], 0)?);
                Pick {
                    is_poison: Bool::from_bool(false),
                    ..Pick::choose(&pick.is_poison, &choice, &pick)
                }
            }
            Kind::Is(bits) => fact(subject().bits.eq(number(bits, subject().bits.get_size()))),
            Kind::IsNot(bits) => fact(subject().bits.ne(number(bits, subject().bits.get_size()))),
            Kind::Known => {
                let usual = subject().clone();
                fact(self.fresh(node.args[0], 0)?.is(&usual))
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
            Kind::Refines => fact(self.refines(node.args[0], node.args[1])?),
            Kind::Pure(_) | Kind::Load | Kind::Byte => {
                if !matches!(node.kind, Kind::Pure(_)) {
                    self.readings.insert(term, Reading::of(self.terms, term)?);
                }
                let picks: Vec<Pick> =
                    self.sources(term).iter().map(|source| self.usual[source].clone()).collect();
                self.compute(term, &picks)
            }
            _ => unreachable!("{:?} has no value here", node.kind),
        })
    }

    fn has(&self, quality: Quality, heap: Term, pointer: Term) -> Bool {
        self.provenance.has(quality, &self.usual[&pointer], heap, self.terms, &self.usual)
    }

    fn refines(&mut self, old: Term, new: Term) -> Option<Bool> {
        let is_pointer = Bool::from_bool(self.terms[old].ty == Type::Ptr);
        let (new, mut open) = (self.fresh(new, 0)?, Vec::new());
        // Null gives access to nothing, so any pointer with its address may stand for it.
        let is_null = is_pointer & !&new.is_poison & is_zero(&new.bits);
        let allows = |old: &Pick| {
            &old.is_poison | new.is(old) | &is_null & is_zero(&old.bits) & is_zero(&old.origin)
        };
        let picks = self.several(old, &mut Undef::Open(&mut open), &mut FxHashMap::default(), 0)?;
        let holds = Bool::or(&picks.iter().map(allows).collect::<Vec<_>>());
        let open: Vec<&dyn Ast> = open.iter().map(|variable| variable as _).collect();
        Some(if open.is_empty() { holds } else { exists_const(&open, &[], &holds) })
    }

    fn is_steady(&self, term: Term) -> bool {
        self.terms.certainty(term) != Certainty::Any || self.known.contains(&term)
    }

    /// A pick of `term` from fresh variables, which therefore stands for every pick.
    fn fresh(&mut self, term: Term, depth: usize) -> Option<Pick> {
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

    /// Lists some picks of `term`, the likeliest to match the edit first.
    fn several(
        &mut self,
        term: Term,
        undef: &mut Undef<'_>,
        found: &mut FxHashMap<Term, Vec<Pick>>,
        depth: usize,
    ) -> Option<Vec<Pick>> {
        if self.is_steady(term) {
            return Some(vec![self.usual[&term].clone()]);
        } else if let Some(picks) = found.get(&term) {
            return Some(picks.clone());
        }
        let is_new = self.terms[term].kind == Kind::Unset || !self.members.contains_key(&term);
        let mut picks =
            if is_new { self.combine(term, undef, found, depth)? } else { self.taken(term) };
        // The edit may have picked the same variables elsewhere too.
        if !is_new && self.terms[term].args.iter().all(|&arg| self.terms[arg].args.is_empty()) {
            let more = self.combine(term, undef, found, depth)?;
            picks.extend(Vec::from_iter(more.into_iter().filter(|pick| !picks.contains(pick))));
        }
        // Each use of a literal `undef` is chosen separately, so its picks are not cached.
        if self.terms[term].kind != Kind::Unset {
            found.insert(term, picks.clone());
        }
        Some(picks)
    }

    /// Lists some picks of `term`, each computed from picks of its sources.
    fn combine(
        &mut self,
        term: Term,
        undef: &mut Undef<'_>,
        found: &mut FxHashMap<Term, Vec<Pick>>,
        depth: usize,
    ) -> Option<Vec<Pick>> {
        match (self.terms[term].kind, undef) {
            (Kind::Unset, Undef::Open(variables)) => {
                let pick = self.another(term);
                variables.push(pick.bits.clone());
                variables.extend((self.terms[term].ty == Type::Ptr).then(|| pick.origin.clone()));
                Some(vec![pick])
            }
            (Kind::Unset, Undef::Extremes) => {
                Some(vec![Pick::number(ones(self.width(term))), self.usual[&term].clone()])
            }
            (Kind::Pure(_) | Kind::Load | Kind::Byte, undef) => {
                self.charge(depth)?;
                let lists = self
                    .sources(term)
                    .into_iter()
                    .map(|source| self.several(source, undef, found, depth + 1));
                let lists: Vec<Vec<Pick>> = lists.collect::<Option<_>>()?;
                let compute =
                    |picks: Vec<Pick>| self.charge(depth).map(|()| self.compute(term, &picks));
                combinations(&lists).map(compute).collect()
            }
            _ => Some(self.taken(term)),
        }
    }

    /// The latest fresh picks of `term`, and its usual one.
    fn taken(&self, term: Term) -> Vec<Pick> {
        let fresh = self.members.get(&term).into_iter().flatten().rev().take(MAX_PICKS - 1);
        fresh.chain([&self.usual[&term]]).cloned().collect()
    }

    fn charge(&mut self, depth: usize) -> Option<()> {
        self.work += 1;
        (self.work < MAX_WORK && depth < MAX_DEPTH).then_some(())
    }

    fn width(&self, term: Term) -> u32 {
        match (self.terms[term].ty, self.terms[term].kind) {
            (Type::Mem, Kind::Unset) => 128,
            (Type::Mem, _) => 16,
            (ty, _) => ty.width(),
        }
    }

    /// A new member of a variable or of `undef`.
    fn another(&mut self, term: Term) -> Pick {
        self.variables += 1;
        self.variable(term, &format!("{term}.{}", self.variables))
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
    fn sources(&self, term: Term) -> Vec<Term> {
        self.readings.get(&term).map_or_else(|| self.terms[term].args.to_vec(), Reading::sources)
    }

    /// Computes a pick of `term` from one pick of each of its [sources](Encoder::sources).
    fn compute(&mut self, term: Term, picks: &[Pick]) -> Pick {
        let (Kind::Pure(op), width) = (self.terms[term].kind, self.width(term)) else {
            self.work += picks.len() - 1;
            return self.readings[&term].load(term, picks, self.terms, &self.usual);
        };
        let (a, b) = (&picks[0], &picks[picks.len().min(2) - 1]);
        if op == Op::Select {
            let chosen = Pick::choose(&is_zero(&a.bits), &picks[2], b);
            return Pick { is_poison: &a.is_poison | chosen.is_poison, ..chosen };
        }
        let bits = match op.plain() {
            Op::Derived(op @ (Derived::Fshl | Derived::Fshr)) => {
                funnel(op, [&a.bits, &b.bits, &picks[2].bits])
            }
            Op::Foreign(Foreign::IsSame) => bit(&(a.bits.eq(&b.bits) & a.origin.eq(&b.origin))),
            Op::Foreign(Foreign::Overlaps) => {
                let is_near = a.bits.bvsub(&b.bits).bvult(&picks[2].bits)
                    | b.bits.bvsub(&a.bits).bvult(&picks[2].bits);
                bit(&(is_near & a.bits.ne(&b.bits) & a.origin.eq(&b.origin)))
            }
            op => arithmetic(op, width, &a.bits, &b.bits),
        };
        let mut causes: Vec<Bool> = picks.iter().map(|pick| pick.is_poison.clone()).collect();
        for &promise in op.promises() {
            causes.push(if promise == Promise::Inbounds {
                let [from, to] = [&a.bits, &bits]
                    .map(|address| self.provenance.contains(&a.origin, address, &number(0, 64)));
                !(is_zero(&b.bits) | from & to)
            } else {
                breaks(op.plain(), promise, width, &a.bits, &b.bits)
            });
        }
        let origin = match op.plain() {
            Op::PtrAdd => a.origin.clone(),
            Op::Convert(Conversion::IntToPtr) => provenance::guessed(&bits),
            _ => provenance::none(),
        };
        Pick { bits, is_poison: Bool::or(&causes), origin }
    }
}

/// Ways to take one pick from each list. Those that use the same index in every list come first.
fn combinations(lists: &[Vec<Pick>]) -> impl Iterator<Item = Vec<Pick>> {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(1);
    let total = lists.iter().fold(1_usize, |total, list| total.saturating_mul(list.len()));
    let alike =
        (0..longest).map(|nth| Vec::from_iter(lists.iter().map(|list| nth.min(list.len() - 1))));
    let mixed = (0..total).map(|mut rest| {
        let digit = |list: &Vec<Pick>| {
            let place = rest % list.len();
            rest /= list.len();
            place
        };
        Vec::from_iter(lists.iter().map(digit))
    });
    let mut seen = FxHashSet::default();
    let places =
        alike.chain(mixed).filter(move |places| seen.insert(places.clone())).take(MAX_PICKS);
    places.map(|places| lists.iter().zip(places).map(|(list, place)| list[place].clone()).collect())
}
