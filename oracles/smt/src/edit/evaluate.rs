//! Evaluates terms on sample numbers.
//!
//! Samples suggest equalities, steer the search and discard false lemmas cheaply. No proof rests on
//! them, so the evaluation need not be exact.

use std::hash::BuildHasher;

use phizz_ir::{
    Binary, Cond, Flags, FloatClasses, FloatCond, FloatKind, Op, Operation, Type, Unary,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::encode::region_of;
use super::floats::Step;
use super::term::{Kind, Node, Progression, Term, Terms, compute};
use super::writes::Write;

/// `COUNT` samples, each of which gives every variable a number. Unknown values are treated as numbers.
pub(super) struct Samples<const COUNT: usize> {
    first_seed: u64,
    /// How many writes a load looks back through. It takes any older ones never to have happened.
    pub(super) horizon: u32,
    /// Numbers that variables often get, or come close to.
    pub(super) favourites: Vec<u128>,
    /// Whether every variable gets a small positive number, which seldom makes anything overflow.
    pub(super) is_tame: bool,
    values: FxHashMap<Term, [u128; COUNT]>,
}

pub(super) type Sample = Samples<1>;

impl<const COUNT: usize> Samples<COUNT> {
    /// Each seed favours its own kind of number, so that rare comparisons come out both ways.
    pub(super) fn new(first_seed: u64) -> Self {
        Samples {
            first_seed,
            horizon: u32::MAX,
            favourites: Vec::new(),
            is_tame: false,
            values: FxHashMap::default(),
        }
    }

    /// Sets `term` to `bits`, and sets its operands where their values plainly follow. Other
    /// operands may be left inconsistent with it.
    pub(super) fn suppose(&mut self, terms: &Terms, term: Term, bits: u128) {
        let mut pending = vec![(term, bits)];
        while let Some((term, bits)) = pending.pop() {
            // Counters must stay in step with each other.
            if matches!(terms[term].kind, Kind::Counter(_)) {
                continue;
            }
            let is_new = self.values.insert(term, [bits; COUNT]).is_none();
            let (Kind::Pure(op, Flags::NONE) | Kind::Float(Step::Exact(Operation { op, .. }))) =
                terms[term].kind
            else {
                continue;
            };
            match (op, bits, &terms[term].args[..]) {
                _ if !is_new || terms[term].ty != Type::I1 => {}
                (Op::Compare(Cond::Eq) | Op::FloatCompare(FloatCond::Oeq), 1, &[a, b])
                | (Op::Compare(Cond::Ne) | Op::FloatCompare(FloatCond::Une), 0, &[a, b]) => {
                    pending.extend(
                        [(a, b), (b, a)]
                            .into_iter()
                            .filter_map(|(one, other)| Some((one, terms.constant(other)?))),
                    );
                }
                (Op::Binary(Binary::And), 1, args) | (Op::Binary(Binary::Or), 0, args) => {
                    pending.extend(args.iter().map(|&arg| (arg, bits)))
                }
                (Op::Unary(Unary::Not), _, &[arg]) => pending.push((arg, bits ^ 1)),
                _ => {}
            }
        }
    }

    /// Adjusts the samples to satisfy each fact that gives a variable's value or range.
    pub(super) fn assume(&mut self, terms: &Terms, facts: &[Term]) {
        for &fact in facts {
            let (subject, bits) = match (terms[fact].kind, &terms[fact].args[..]) {
                (Kind::Is(1), &[subject])
                    if let (Kind::Pure(Op::Compare(Cond::Eq), _), &[a, b]) =
                        (terms[subject].kind, &terms[subject].args[..]) =>
                {
                    (a, self.value(terms, b))
                }
                (Kind::Is(bits), &[subject]) => (subject, [bits; COUNT]),
                (Kind::Within, &[subject, least, span]) => {
                    let [own, least, span] =
                        [subject, least, span].map(|term| self.value(terms, term));
                    let mask = terms[subject].ty.mask();
                    let within = |nth: usize| {
                        (least[nth] + (own[nth].wrapping_sub(least[nth]) & mask) % (span[nth] + 1))
                            & mask
                    };
                    (subject, std::array::from_fn(within))
                }
                _ => continue,
            };
            if matches!(terms[subject].kind, Kind::Variable { .. }) {
                self.values.insert(subject, bits);
            }
        }
    }

    /// Points the variable `address` into the writes of `memories`, which are the only places where they can differ.
    pub(super) fn aim(&mut self, terms: &Terms, address: Term, memories: &[Term]) {
        let writes = Vec::from_iter(memories.iter().flat_map(|&memory| terms.writes(memory)));
        let mut random = fastrand::Rng::with_seed(self.first_seed);
        let aimed = std::array::from_fn(|nth| {
            random.choice(&writes).map_or(0, |Write { start, bytes, .. }| {
                self.value(terms, *start)[nth] + u128::from(random.u32(..*bytes.max(&1)))
            })
        });
        self.values.insert(address, aimed);
    }

    pub(super) fn value(&mut self, terms: &Terms, root: Term) -> [u128; COUNT] {
        if let Some(&known) = self.values.get(&root) {
            return known;
        }
        let mut pending: SmallVec<[Term; 16]> = SmallVec::new();
        pending.push(root);
        while let Some(&term) = pending.last() {
            let is_new = |term: &Term| !self.values.contains_key(term);
            match terms[term].args.iter().copied().find(is_new) {
                _ if !is_new(&term) => pending.truncate(pending.len() - 1),
                Some(arg) => pending.push(arg),
                None => {
                    let args: SmallVec<[&[u128; COUNT]; 3]> =
                        terms[term].args.iter().map(|arg| &self.values[arg]).collect();
                    let values = std::array::from_fn(|nth| {
                        let own = [0, 1, 2].map(|index| args.get(index).map_or(0, |arg| arg[nth]));
                        self.compute(nth, terms, term, &own[..args.len().min(3)])
                            & terms[term].ty.mask()
                    });
                    drop(args);
                    self.values.insert(term, values);
                }
            }
        }
        self.values[&root]
    }

    /// Those of `all` that are poison in the sample numbered `nth`, unless the sample cannot tell. Each term of `all` must
    /// come after its arguments.
    pub(super) fn poison(
        &mut self,
        terms: &Terms,
        all: &[Term],
        nth: usize,
    ) -> Option<FxHashSet<Term>> {
        let mut poison = FxHashSet::default();
        for &term in all {
            let Node { kind, ty, ref args } = terms[term];
            let from = || terms[args[0]].ty;
            let mut numbers = || -> SmallVec<[u128; 3]> {
                args.iter().map(|&arg| self.value(terms, arg)[nth]).collect()
            };
            let is_poison = match kind {
                Kind::Poison => true,
                Kind::Pure(Op::Select, _) => {
                    poison.contains(&args[0]) || poison.contains(&args[2 - numbers()[0] as usize])
                }
                Kind::Pure(..) | Kind::Float(_) if args.iter().any(|arg| poison.contains(arg)) => {
                    true
                }
                Kind::Freeze | Kind::Store if args.iter().any(|arg| poison.contains(arg)) => {
                    return None;
                }
                // A sample does not know the bounds of objects, but a short step is most likely within them.
                Kind::Pure(Op::PtrAdd, Flags::INBOUNDS) => {
                    let [start, step] = numbers()[..] else { return None };
                    ((1 << 32..1 << 63).contains(&start) && (step as i64).unsigned_abs() < 1 << 30)
                        .then_some(false)?
                }
                Kind::Pure(op, flags) => {
                    !flags.is_empty() && compute(op.with(flags), from(), ty, &numbers()).is_none()
                }
                Kind::Float(step) => {
                    step.may_give_poison() && step.some_result(from(), ty, &numbers()).is_none()
                }
                _ => false,
            };
            poison.extend(is_poison.then_some(term));
        }
        Some(poison)
    }

    fn compute(&self, nth: usize, terms: &Terms, term: Term, args: &[u128]) -> u128 {
        let (node, ty) = (&terms[term], terms[term].ty);
        match node.kind {
            Kind::Int(bits) => bits,
            Kind::Variable { number, .. } => self.arbitrary(nth, ty, (number, 0)),
            Kind::Counter(Progression { stride, depth }) => {
                let seed = FxBuildHasher.hash_one((self.first_seed + nth as u64, depth));
                let trips = fastrand::Rng::with_seed(seed).i128(0..8) * 4;
                args[0].wrapping_add((trips * i128::from(stride)) as u128)
            }
            Kind::Answer(index) => self.arbitrary(nth, ty, (index, FxBuildHasher.hash_one(args))),
            Kind::Address(object) => region_of(object).into(),
            Kind::Pure(op, _) => compute(op.into(), terms[node.args[0]].ty, ty, args).unwrap_or(0),
            Kind::Float(Step::Excluding(_)) => args[0],
            Kind::Float(step) => step.some_result(terms[node.args[0]].ty, ty, args).unwrap_or(0),
            Kind::Freeze => args[0],
            Kind::Load | Kind::Byte => {
                self.load(nth, terms, node.args[0], args[1] as u64, ty.bytes())
            }
            Kind::Is(bits) => (args[0] == bits).into(),
            Kind::IsNot(bits) => (args[0] != bits).into(),
            Kind::Within => {
                (args[0].wrapping_sub(args[1]) & terms[node.args[0]].ty.mask() <= args[2]).into()
            }
            Kind::Refines => (args[0] == args[1]).into(),
            Kind::Attains => {
                let ty = terms[node.args[0]].ty;
                (without_freedom(ty, args[0]) == without_freedom(ty, args[1])).into()
            }
            Kind::Known
            | Kind::Valid { .. }
            | Kind::Has(_)
            | Kind::Sized
            | Kind::Asked
            | Kind::Accessed { .. } => 1,
            Kind::Unset | Kind::Poison | Kind::Akin => 0,
            Kind::Store | Kind::Fill(_) | Kind::Copy | Kind::Adopt | Kind::Uniform => 0,
            Kind::Mark(_) | Kind::Aged => 0,
        }
    }

    fn load(&self, nth: usize, terms: &Terms, mut memory: Term, address: u64, size: u32) -> u128 {
        let (mut bits, mut sought): (u128, SmallVec<[u64; 16]>) = (0, (0..size.into()).collect());
        let oldest = terms.write_count(memory).saturating_sub(self.horizon);
        while !sought.is_empty()
            && terms.write_count(memory) > oldest
            && let Some(Write { older, start, bytes: length, value }) = terms.latest_write(memory)
        {
            let written = self.values[&value][nth];
            let distance = address.wrapping_sub(self.values[&start][nth] as u64);
            sought.retain(|index| {
                let offset = distance.wrapping_add(*index);
                let is_written = offset < length.into();
                if is_written {
                    bits |= (written.unbounded_shr(8 * offset as u32) & 0xFF) << (8 * *index);
                }
                !is_written
            });
            memory = older;
        }
        let origin = if oldest == 0 { memory.as_u32() } else { u32::MAX };
        let untouched = |index: u64| {
            self.arbitrary(nth, Type::I8, (origin, address.wrapping_add(index))) & 0xFF
        };
        sought.into_iter().fold(bits, |bits, index| bits | untouched(index) << (8 * index))
    }

    fn arbitrary(&self, nth: usize, ty: Type, name: (u32, u64)) -> u128 {
        let seed = self.first_seed + nth as u64;
        let mut random = fastrand::Rng::with_seed(FxBuildHasher.hash_one((seed, name)));
        match seed % 4 {
            _ if self.is_tame && !ty.is_float() => random.u128(..12),
            _ if !self.favourites.is_empty()
                && random.u8(..3) > 0
                && let Some(&near) = random.choice(&self.favourites) =>
            {
                let rare = 1 << random.u32(..ty.width().max(1));
                [
                    near,
                    near,
                    near.wrapping_add(1),
                    near.wrapping_sub(1),
                    near.wrapping_neg(),
                    near ^ rare,
                    rare,
                ][random.usize(..7)]
            }
            0..3 if let Some(kind) = ty.float_kind() => {
                arbitrary_float(kind, seed % 4, &mut random)
            }
            0 => random.u128(..3),
            1 => (random.i128(-2..2) as u128)
                .wrapping_add(random.u128(..2) << ty.width().saturating_sub(1)),
            _ => random.u128(..),
        }
    }
}

fn arbitrary_float(kind: FloatKind, style: u64, random: &mut fastrand::Rng) -> u128 {
    let special = [0, 0, 1, kind.largest(), kind.infinity(), kind.nan()];
    let size = match style {
        0 => kind.nearest(random.u8(..4).into()),
        1 => special[random.usize(..special.len())],
        _ => kind.nearest(random.f64() * 100.0),
    };
    if random.bool() { size | kind.sign_bit() } else { size }
}

/// `bits`, with one NaN for every NaN and one zero for both. An operation may be free to give any of them.
pub(super) fn without_freedom(ty: Type, bits: u128) -> u128 {
    match ty.float_kind() {
        Some(kind) if kind.is(FloatClasses::NAN, bits) => kind.nan(),
        Some(kind) if kind.is(FloatClasses::ZERO, bits) => 0,
        _ => bits,
    }
}
