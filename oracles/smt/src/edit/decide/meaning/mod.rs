//! Gives each term its bits, its unknown bits and its poison, as [diagrams](super::diagram).
//!
//! Each is worked out only when it is asked for. What has no small diagram gets new variables, which describe
//! more values than the term has. That can lose a proof but cannot give a false one.
//!
//! In LLVM IR the bits are those of one [pick](super::picks). In the other formats they are those of a *shadow*
//! run, in which each unknown bit is given some value where it arises. A known bit is the same as its shadow.

mod axioms;
mod masks;
mod poison;

use std::collections::{BTreeMap, VecDeque};

use axioms::{Debt, StandIn};
use phizz_ir::{Cond, Flags, FloatClasses, Foreign, Op, Semantics, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::diagram::{Bit, Diagrams, Metered};
use super::words::{Word, inverted, number};
use crate::edit::bounds::Bounds;
use crate::edit::floats::{Freedom, Step};
use crate::edit::term::{Kind, Term, Terms, compute};

/// The steps that one operation may take.
const STEPS: usize = 8_000;
/// The steps that all of them may take.
const ALL_STEPS: usize = 40_000;
/// An operation is worked out for each value of its operands, if so many conditions settle those.
const CASES: usize = 3;
/// Bits of equal weight are tested together, so a level is a weight and then the number of an unknown.
const UNKNOWNS: u32 = 1 << 16;
/// The weight of a variable that is no bit of a number. Those are tested first.
const FLAG: u32 = 129;

pub(super) struct Meaning<'a> {
    terms: &'a Terms,
    pub(super) diagrams: Diagrams,
    /// The terms that the facts say are known, and the bits of those that they fix.
    known: FxHashSet<Term>,
    fixed: FxHashMap<Term, u128>,
    bounds: Bounds<'a>,
    aspects: BTreeMap<(Term, Aspect), Word>,
    stand_ins: Vec<StandIn>,
    /// The variable that [abbreviates](Meaning::abbreviated) each condition.
    abbreviations: FxHashMap<Bit, Bit>,
    /// What the facts and the axioms so far say.
    pub(super) premises: Vec<Bit>,
    /// The axioms that have yet to be worked out.
    debts: VecDeque<Debt>,
    unknowns: u32,
    /// Whether some variables stand for what the solver could look into.
    is_blurred: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Aspect {
    Bits,
    Mask,
    Poison,
    /// One bit that stands for an LLVM pointer's object. If two pointers have the same whatever the variables
    /// are, they come from one term.
    Origin,
    /// How far an LLVM pointer is from the start of its object, and how large that is.
    Offset,
    Size,
}

impl<'a> Meaning<'a> {
    pub(super) fn new(terms: &'a Terms, facts: &[Term]) -> Meaning<'a> {
        let subject = |&fact: &Term| terms[fact].args[0];
        let known: FxHashSet<Term> =
            facts.iter().filter(|&&fact| terms[fact].kind == Kind::Known).map(subject).collect();
        let fixed = facts.iter().filter_map(|fact| match terms[*fact].kind {
            Kind::Is(bits) if terms.is_known(subject(fact)) || known.contains(&subject(fact)) => {
                Some((subject(fact), bits))
            }
            _ => None,
        });
        let (fixed, (aspects, stand_ins, abbreviations, premises, debts)) =
            (fixed.collect(), Default::default());
        let (diagrams, bounds) = (Diagrams::new(), Bounds::under(terms, facts.iter().copied()));
        Meaning {
            terms,
            diagrams,
            known,
            fixed,
            bounds,
            aspects,
            stand_ins,
            abbreviations,
            premises,
            debts,
            unknowns: 0,
            is_blurred: false,
        }
    }

    /// Whether the diagrams so far say all that the solver would know. Only that knows that objects lie apart.
    pub(super) fn is_exact(&self) -> bool {
        let is_object = |&&(term, aspect): &&(Term, Aspect)| {
            aspect == Aspect::Bits && matches!(self.terms[term].kind, Kind::Address(_))
        };
        !self.is_blurred && self.aspects.keys().filter(is_object).count() < 2
    }

    /// Makes a premise of `fact`, if it is about the bits of a term.
    pub(super) fn assume(&mut self, fact: Term) {
        let premise = match self.terms[fact].kind {
            Kind::Known => self.is_unknown(self.terms[fact].args[0]).map(|bit| !bit),
            Kind::Is(_) | Kind::IsNot(_) | Kind::Within => self.is(fact, 1),
            _ => return,
        };
        self.is_blurred |= premise.is_none();
        self.premises.extend(premise);
    }

    pub(super) fn compute<T>(&mut self, work: impl FnOnce(&mut Metered<'_>) -> T) -> Option<T> {
        self.diagrams.within(STEPS.min(ALL_STEPS.checked_sub(self.diagrams.steps())?), work)
    }

    pub(super) fn bits(&mut self, term: Term) -> Option<Word> {
        match self.terms.constant(term).or(self.fixed.get(&term).copied()) {
            Some(bits) => Some(number(bits, self.width(term))),
            None => self.aspect(term, Aspect::Bits),
        }
    }

    /// The bits of `term` that are unknown. In LLVM IR there are none.
    pub(super) fn mask(&mut self, term: Term) -> Option<Word> {
        if self.is_llvm() || self.is_known(term) {
            return Some(number(0, self.width(term)));
        }
        self.aspect(term, Aspect::Mask)
    }

    pub(super) fn poison(&mut self, term: Term) -> Option<Bit> {
        if self.is_known(term) { Some(Bit::NO) } else { self.flag(term, Aspect::Poison) }
    }

    pub(super) fn origins_differ(&mut self, [old, new]: [Term; 2]) -> Option<Bit> {
        let origins = [self.flag(old, Aspect::Origin)?, self.flag(new, Aspect::Origin)?];
        // Null may gain an origin, which only the solver knows.
        self.is_blurred |= origins[0] != origins[1] && self.terms.constant(old).is_some();
        self.compute(|it| it.xor(origins[0], origins[1]))
    }

    /// Whether `term` is poison or has an unknown bit, without regard to a fact that says it is known.
    pub(super) fn is_unknown(&mut self, term: Term) -> Option<Bit> {
        if self.terms.is_known(term) {
            return Some(Bit::NO);
        } else if self.is_llvm() {
            return self.flag(term, Aspect::Poison);
        }
        let mask = self.aspect(term, Aspect::Mask)?;
        self.compute(|it| it.any(mask))
    }

    /// Whether `term` has these `bits`, without regard to a fact that says so. Unknown bits count as zero,
    /// and nothing is known of the answer for poison.
    pub(super) fn is(&mut self, term: Term, bits: u128) -> Option<Bit> {
        if let Some(own) = self.terms.constant(term) {
            return Some(Bit::of(own == bits));
        }
        let (own, mask) = (self.aspect(term, Aspect::Bits)?, self.mask(term)?);
        let (is_poison, either_way) = (self.poison(term)?, self.unknown(1)?[0]);
        self.compute(|it| {
            let sure = it.bitwise(Metered::and, &own, &inverted(&mask));
            let differs = it.differ(&sure, &number(bits, own.len()));
            it.choose(is_poison, either_way, !differs)
        })
    }

    fn is_llvm(&self) -> bool {
        self.terms.semantics == Semantics::Llvm
    }

    fn is_known(&self, term: Term) -> bool {
        self.terms.is_known(term) || self.known.contains(&term)
    }

    fn width(&self, term: Term) -> usize {
        self.terms[term].ty.width() as usize
    }

    fn flag(&mut self, term: Term, aspect: Aspect) -> Option<Bit> {
        Some(self.aspect(term, aspect)?[0])
    }

    fn aspect(&mut self, term: Term, aspect: Aspect) -> Option<Word> {
        if let Some(word) = self.aspects.get(&(term, aspect)) {
            return Some(word.clone());
        }
        let word = match aspect {
            Aspect::Bits => self.find_bits(term)?,
            Aspect::Mask => self.find_mask(term)?,
            Aspect::Poison => vec![self.find_poison(term)?],
            _ => self.find_provenance(term, aspect)?,
        };
        self.aspects.insert((term, aspect), word.clone());
        if let (Kind::Address(_), Aspect::Bits)
        | (Kind::Pure(Op::PtrAdd, Flags::INBOUNDS), Aspect::Poison) =
            (self.terms[term].kind, aspect)
        {
            self.debts.push_back(Debt::Placing(term));
        }
        Some(word)
    }

    fn unknown(&mut self, width: usize) -> Option<Word> {
        self.unknowns += 1;
        (self.unknowns < UNKNOWNS).then_some(())?;
        let weights = if width == 1 { FLAG..FLAG + 1 } else { 0..width as u32 };
        Some(weights.map(|at| self.diagrams.variable(at * UNKNOWNS + self.unknowns)).collect())
    }

    /// New variables for an aspect of `term`.
    fn leaf(&mut self, term: Term, width: usize) -> Option<Word> {
        self.is_blurred |= matches!(self.terms[term].kind, Kind::Pure(..) | Kind::Float(_));
        self.unknown(width)
    }

    fn operands(&mut self, term: Term) -> Option<Vec<Word>> {
        let terms = self.terms;
        terms[term].args.iter().map(|&arg| self.bits(arg)).collect()
    }

    /// The result of `op` on operands of which the first has the type `from`. With a `promise`, it is instead whether
    /// that is broken.
    fn apply(
        &mut self,
        op: Op,
        promise: Flags,
        [from, to]: [Type; 2],
        operands: Vec<Word>,
    ) -> Option<Word> {
        let width = to.width() as usize;
        let exact = self.compute(|it| match promise {
            Flags::NONE => it.arithmetic(op, width, &operands),
            _ => Some(vec![it.breaks((op, promise), width, &operands)?]),
        });
        let on_numbers = |numbers: &[u128]| {
            let result = compute(op.into(), from, to, numbers)?;
            Some(match promise {
                Flags::NONE => number(result, width),
                _ => vec![Bit::of(compute(op.with(promise), from, to, numbers).is_none())],
            })
        };
        let op = if let Op::DivideUnchecked(op) = op { Op::Divide(op) } else { op };
        let exact = exact
            .flatten()
            .or_else(|| self.compute(|it| it.by_cases(&operands, CASES, &on_numbers))?);
        match exact.as_deref() {
            Some(&[condition]) if from != Type::I1 => Some(vec![self.abbreviated(condition)?]),
            Some(_) => exact,
            None => self.stand_in(
                Kind::Pure(op, promise),
                if promise.is_empty() { width } else { 1 },
                operands,
            ),
        }
    }

    /// The result of a step on floats. One that is not looked into is known by its term, since only that says which
    /// format it works in.
    fn float(&mut self, term: Term, step: Step) -> Option<Word> {
        let (terms, width) = (self.terms, self.width(term));
        let Some(kind) = terms[terms[term].args[0]].ty.float_kind() else {
            // No integer becomes a NaN.
            let (float, kind) = (self.leaf(term, width)?, terms[term].ty.float_kind()?);
            let is_nan = self.compute(|it| it.is_in(FloatClasses::NAN, kind, &float));
            self.premises.extend(is_nan.flatten().map(|bit| !bit));
            return Some(float);
        };
        let operands = match step {
            Step::Choice(Freedom::Nan { .. }) => vec![self.bits(terms[term].args[0])?],
            _ => self.operands(term)?,
        };
        if let Some(exact) = self.compute(|it| it.float(step, kind, &operands))? {
            return if width == 1 { Some(vec![self.abbreviated(exact[0])?]) } else { Some(exact) };
        }
        let other = self.leaf(term, width)?;
        let if_nan = self.compute(|it| {
            matches!(step, Step::Choice(Freedom::Nan { .. })).then_some(())?;
            let is_nan = it.is_in(FloatClasses::NAN, kind, &operands[0])?;
            Some(it.select(is_nan, &other, &operands[0]))
        });
        Some(if_nan.flatten().unwrap_or(other))
    }

    /// `then` or `otherwise`, of which only those that `condition` allows are worked out.
    fn choose(
        &mut self,
        condition: Bit,
        [then, otherwise]: [Term; 2],
        mut of: impl FnMut(&mut Self, Term) -> Option<Word>,
    ) -> Option<Word> {
        if let Some(is_then) = condition.constant() {
            return of(self, if is_then { then } else { otherwise });
        }
        let (then, otherwise) = (of(self, then)?, of(self, otherwise)?);
        self.compute(|it| it.select(condition, &then, &otherwise))
    }

    /// An aspect of an LLVM `select` or `freeze`. What that is for poison does not matter, so it is left out.
    fn choose_in_llvm(
        &mut self,
        term: Term,
        of: impl FnMut(&mut Self, Term) -> Option<Word>,
    ) -> Option<Word> {
        let is_poison = |term: Term| self.terms[term].kind == Kind::Poison;
        let (condition, arms) = match self.terms[term].args[..] {
            [_, then, otherwise] if is_poison(then) || is_poison(otherwise) => {
                (Bit::of(is_poison(otherwise)), [then, otherwise])
            }
            [condition, then, otherwise] => (self.bits(condition)?[0], [then, otherwise]),
            [frozen, choice] => (self.poison(frozen)?, [choice, frozen]),
            _ => unreachable!("it is a `select` or a `freeze`"),
        };
        self.choose(condition, arms, of)
    }

    fn find_bits(&mut self, term: Term) -> Option<Word> {
        let (terms, width) = (self.terms, self.width(term));
        let (node, args) = (&terms[term], &terms[term].args[..]);
        match node.kind {
            Kind::Poison => Some(number(0, width)),
            Kind::Address(object) => {
                let mut address = self.leaf(term, width)?;
                address[..object.low_zeros.into()].fill(Bit::NO);
                Some(address)
            }
            Kind::Pure(Op::Select, _) if self.is_llvm() => self.choose_in_llvm(term, Self::bits),
            Kind::Freeze if self.is_llvm() => self.choose_in_llvm(term, Self::bits),
            Kind::Pure(Op::Select, _) => {
                let condition = self.bits(args[0])?[0];
                self.choose(condition, [args[1], args[2]], Self::bits)
            }
            Kind::Freeze => {
                let (mask, operands) = (self.mask(args[0])?, self.operands(term)?);
                let bit = |it: &mut Metered<'_>, at: usize| {
                    it.choose(mask[at], operands[1][at], operands[0][at])
                };
                self.compute(|it| (0..width).map(|at| bit(it, at)).collect())
            }
            Kind::Pure(Op::Foreign(Foreign::IsSame | Foreign::Overlaps), _) => self.leaf(term, 1),
            Kind::Pure(Op::Compare(cond @ (Cond::Eq | Cond::Ne)), _) if self.may_coincide(args) => {
                let operands = self.operands(term)?;
                let is_same = self.compute(|it| !it.differ(&operands[0], &operands[1]))?;
                let was_blurred = self.is_blurred;
                let coincide =
                    self.stand_in(Kind::Pure(Op::Compare(Cond::Eq), Flags::NONE), 1, operands)?[0];
                self.is_blurred = was_blurred;
                let is_equal = self.compute(|it| it.or(is_same, coincide))?;
                Some(vec![self.abbreviated(is_equal)?.negated_if(cond == Cond::Ne)])
            }
            Kind::Pure(op, _) => {
                let operands = self.operands(term)?;
                self.apply(op, Flags::NONE, [terms[args[0]].ty, node.ty], operands)
            }
            Kind::Float(step) => self.float(term, step),
            Kind::Is(bits) => Some(vec![self.is(args[0], bits)?]),
            Kind::IsNot(bits) => Some(vec![!self.is(args[0], bits)?]),
            Kind::Within => {
                let (is_unknown, operands) = (self.is_unknown(args[0])?, self.operands(term)?);
                self.compute(|it| {
                    let above = it.difference(&operands[0], &operands[1]);
                    let is_within = it.compare(Cond::Ule, &above, &operands[2]);
                    vec![it.or(is_unknown, is_within)]
                })
            }
            _ => self.leaf(term, width),
        }
    }

    /// Outside LLVM IR, pointers with different bits may be equal unless one is null.
    fn may_coincide(&self, operands: &[Term]) -> bool {
        !self.is_llvm()
            && self.terms[operands[0]].ty == Type::Ptr
            && operands.iter().all(|&operand| self.terms.constant(operand) != Some(0))
    }
}
