//! Terms as bit-vectors. This spells out the semantics for itself, and a test holds it to the
//! interpreter's.
//!
//! A value that may be unknown has a mask of unknown bits, which are zero in the value, and a flag
//! for poison. A memory is a chain of stores over an uninterpreted function, so no query needs the
//! theory of arrays.

use cranelift_entity::EntityRef;
use phizz_ir::{Binary, Cond, Conversion, Division, Op, Type, Unary};
use rustc_hash::FxHashMap;
use z3::ast::{BV, Bool};
use z3::{FuncDecl, Sort};

use super::evaluate::region_of;
use super::term::{FIRST_HEAP_OBJECT, Kind, Object, Term, Terms, Write};

#[derive(Clone)]
struct Val {
    bits: BV,
    /// Nothing, if every bit is sure to be known.
    doubt: Option<Doubt>,
}

#[derive(Clone)]
struct Doubt {
    mask: BV,
    is_poison: Bool,
}

impl Val {
    fn known(bits: BV) -> Val {
        Val { bits, doubt: None }
    }

    /// Poison spoils every bit.
    fn partial(bits: &BV, mask: &BV, is_poison: Bool) -> Val {
        let mask = is_poison.ite(&ones(bits.get_size()), mask);
        Val { bits: bits.bvand(mask.bvnot()), doubt: Some(Doubt { mask, is_poison }) }
    }

    fn mask(&self) -> BV {
        self.doubt
            .as_ref()
            .map_or_else(|| number(0, self.bits.get_size()), |doubt| doubt.mask.clone())
    }

    fn is_poison(&self) -> Bool {
        self.doubt.as_ref().map_or_else(|| Bool::from_bool(false), |doubt| doubt.is_poison.clone())
    }

    fn is_known(&self) -> Bool {
        self.doubt.as_ref().map_or_else(|| Bool::from_bool(true), |doubt| is_zero(&doubt.mask))
    }

    fn map(&self, change: impl Fn(&BV) -> BV) -> Val {
        let doubt =
            self.doubt.as_ref().map(|doubt| Doubt { mask: change(&doubt.mask), ..doubt.clone() });
        Val { bits: change(&self.bits), doubt }
    }

    fn choose(condition: &Bool, then: &Val, otherwise: &Val) -> Val {
        let doubt = (then.doubt.is_some() || otherwise.doubt.is_some()).then(|| Doubt {
            mask: condition.ite(&then.mask(), &otherwise.mask()),
            is_poison: condition.ite(&then.is_poison(), &otherwise.is_poison()),
        });
        Val { bits: condition.ite(&then.bits, &otherwise.bits), doubt }
    }
}

pub(super) struct Encoder<'a> {
    terms: &'a Terms,
    values: FxHashMap<Term, Val>,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(terms: &'a Terms, roots: impl IntoIterator<Item = Term>) -> Encoder<'a> {
        let mut encoder = Encoder { terms, values: FxHashMap::default() };
        for term in terms.reachable(roots, |_| true) {
            if terms[term].ty != Type::Mem {
                let value = encoder.encode(term);
                encoder.values.insert(term, value);
            }
        }
        encoder
    }

    pub(super) fn holds(&self, fact: Term) -> Bool {
        is_zero(&self.values[&fact].bits).not()
    }

    /// The bits of `term`, if it is part of the query.
    pub(super) fn bits(&self, term: Term) -> Option<&BV> {
        self.values.get(&term).map(|value| &value.bits)
    }

    fn encode(&self, term: Term) -> Val {
        let (node, width) = (&self.terms[term], self.terms[term].ty.width());
        let arg = |index: usize| &self.values[&node.args[index]];
        let fact = |holds: Bool| Val::known(bit(&holds));
        match node.kind {
            Kind::Int(bits) => Val::known(number(bits, width)),
            Kind::Unset | Kind::Poison => {
                Val::partial(&ones(width), &ones(width), Bool::from_bool(node.kind == Kind::Poison))
            }
            Kind::Variable { is_known: true, .. } => {
                Val::known(BV::new_const(term.to_string(), width))
            }
            Kind::Variable { .. } => {
                let [bits, mask] =
                    ["", ".unknown"].map(|part| BV::new_const(format!("{term}{part}"), width));
                Val::partial(&bits, &mask, Bool::new_const(format!("{term}.poison")))
            }
            Kind::Address(object) => Val::known(address(object)),
            Kind::Pure(Op::Compare(cond @ (Cond::Eq | Cond::Ne)))
                if self.may_coincide(&node.args) =>
            {
                let (equal, coincide) = (
                    pure(Op::Compare(cond), width, arg(0), arg(1)),
                    coincide(&arg(0).bits, &arg(1).bits),
                );
                Val::choose(
                    &coincide,
                    &Val {
                        bits: bit(&Bool::from_bool(cond == Cond::Eq)).bvand(equal.mask().bvnot()),
                        ..equal.clone()
                    },
                    &equal,
                )
            }
            Kind::Pure(Op::Select) => select(arg(0), arg(1), arg(2)),
            Kind::Pure(op) => pure(op, width, arg(0), arg(node.args.len() - 1)),
            Kind::Freeze => Val::known(arg(0).bits.bvor(arg(1).bits.bvand(arg(0).mask()))),
            Kind::Byte => self.byte(node.args[0], node.args[1], 0),
            Kind::Load => self.load(node.args[0], node.args[1], node.ty),
            Kind::Is(bits) => fact(arg(0).bits.eq(number(bits, arg(0).bits.get_size()))),
            Kind::IsNot(bits) => fact(arg(0).bits.eq(number(bits, arg(0).bits.get_size())).not()),
            Kind::Known => fact(arg(0).is_known()),
            Kind::Within => {
                fact(arg(0).is_known().implies(arg(0).bits.bvsub(&arg(1).bits).bvule(&arg(2).bits)))
            }
            Kind::Valid(bytes) => {
                let is_live = |index: u32| {
                    apply(node.args[0], "live", &arg(1).bits.bvadd(number(index.into(), 64)), 1)
                };
                Val::known((1..bytes).map(is_live).fold(is_live(0), |all, next| all.bvand(next)))
            }
            Kind::Refines => {
                let (old, new) = (arg(0), arg(1));
                let wrong = old.bits.bvxor(&new.bits).bvor(new.mask()).bvand(old.mask().bvnot());
                fact(is_zero(&wrong) & new.is_poison().implies(old.is_poison()))
            }
            Kind::Store | Kind::Clear(_) => unreachable!("a memory is encoded by its loads"),
        }
    }

    /// Whether these are pointers, and not plainly the starts of two objects that are alive.
    fn may_coincide(&self, operands: &[Term]) -> bool {
        let is_lasting = |&term: &Term| {
            self.terms
                .place(term)
                .is_some_and(|(object, offset)| offset == 0 && object.index() < FIRST_HEAP_OBJECT)
        };
        self.terms[operands[0]].ty == Type::Ptr && !operands.iter().all(is_lasting)
    }

    fn load(&self, memory: Term, address: Term, ty: Type) -> Val {
        let bytes: Vec<Val> =
            (0..ty.bytes()).map(|index| self.byte(memory, address, index)).collect();
        let join = |part: fn(&Val) -> BV| {
            let whole = bytes.iter().map(part).reduce(|low, high| high.concat(low));
            whole.expect("a value has a byte").extract(ty.width() - 1, 0)
        };
        if bytes.iter().all(|byte| byte.doubt.is_none()) {
            return Val::known(join(|byte| byte.bits.clone()));
        }
        let is_poison = Bool::or(&bytes.iter().map(Val::is_poison).collect::<Vec<_>>());
        Val::partial(&join(|byte| byte.bits.clone()), &join(Val::mask), is_poison)
    }

    /// The byte that lies `index` past `address`.
    fn byte(&self, mut memory: Term, address: Term, index: u32) -> Val {
        let terms = self.terms;
        let at = self.values[&address].bits.bvadd(number(index.into(), 64));
        let mut maybe: Vec<(Bool, Val)> = Vec::new();
        let oldest = loop {
            let Some(Write { older, start, bytes: size, value }) = terms.latest_write(memory)
            else {
                break self.initial_byte(memory, &at);
            };
            let byte_at = |offset: &BV| {
                value.map_or_else(
                    || Val::known(number(0, 8)),
                    |value| byte_of(&self.values[&value], offset),
                )
            };
            memory = older;
            match distance(terms, start, address)
                .map(|distance| distance.wrapping_add(index.into()))
            {
                Some(offset) if offset < size.into() => break byte_at(&number(offset.into(), 64)),
                Some(_) => {}
                None => {
                    let offset = at.bvsub(&self.values[&start].bits);
                    maybe.push((offset.bvult(number(size.into(), 64)), byte_at(&offset)));
                }
            }
        };
        maybe.iter().rev().fold(oldest, |older, (is_hit, newer)| Val::choose(is_hit, newer, &older))
    }

    fn initial_byte(&self, memory: Term, at: &BV) -> Val {
        if self.terms[memory].kind == Kind::Unset {
            return Val::partial(&ones(8), &ones(8), Bool::from_bool(false));
        }
        let (mask, is_poison) =
            (apply(memory, "unknown", at, 8), is_zero(&apply(memory, "poison", at, 1)).not());
        Val {
            bits: apply(memory, "bits", at, 8).bvand(mask.bvnot()),
            doubt: Some(Doubt { mask, is_poison }),
        }
    }
}

/// Any aligned address that is not near null. Objects stay far apart whatever the layout is, and
/// nothing can rely on their order.
fn address(object: Object) -> BV {
    let region = number((region_of(object) >> 30).into(), 34).bvxor(BV::new_const("layout", 34));
    let is_near_null = is_zero(&region) | is_zero(&region.bvnot());
    is_near_null
        .ite(&number(2, 34), &region)
        .concat(BV::new_const(object.to_string(), 26))
        .concat(number(0, 4))
}

/// On a machine, one past the end of an object, or an object that is gone, may be where another is.
fn coincide(a: &BV, b: &BV) -> Bool {
    let (difference, chance) =
        (a.bvxor(b), FuncDecl::new("coincide", &[&Sort::bitvector(64)], &Sort::bool()));
    let are_apart = (is_zero(a) | is_zero(b) | is_zero(&difference.extract(63, 32))).not();
    are_apart & chance.apply(&[&difference]).as_bool().expect("its range is truth values")
}

/// `to - from`, or a number that is just as far out of reach, if both addresses are constant.
pub(super) fn distance(terms: &Terms, from: Term, to: Term) -> Option<u64> {
    let ((first, start), (second, end)) = terms.place(from).zip(terms.place(to))?;
    let is_near = |offset: i64| offset.unsigned_abs() < 1 << 29;
    if first == second {
        Some(end.wrapping_sub(start) as u64)
    } else {
        (is_near(start) && is_near(end)).then_some(1 << 62)
    }
}

fn byte_of(value: &Val, offset: &BV) -> Val {
    value.map(|bits| {
        let width = bits.get_size().next_multiple_of(8);
        let shift = offset.extract(3, 0).concat(number(0, 3)).zero_ext(width - 7);
        bits.zero_ext(width - bits.get_size()).bvlshr(shift).extract(7, 0)
    })
}

/// One aspect of an arbitrary memory or heap, at an address.
fn apply(owner: Term, aspect: &str, at: &BV, width: u32) -> BV {
    let function = FuncDecl::new(
        format!("{owner}.{aspect}"),
        &[&Sort::bitvector(64)],
        &Sort::bitvector(width),
    );
    function.apply(&[at]).as_bv().expect("its range is bit-vectors")
}

/// For an operation of one operand, `b` is `a` again.
fn pure(op: Op, width: u32, a: &Val, b: &Val) -> Val {
    let bits = arithmetic(op, width, &a.bits, &b.bits);
    if a.doubt.is_none() && b.doubt.is_none() {
        return Val::known(bits);
    }
    let either = a.mask().bvor(b.mask());
    let all_unless = |is_known: Bool| is_known.ite(&number(0, width), &ones(width));
    let mask = match op {
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul)
        | Op::Unary(Unary::Neg)
        | Op::PtrAdd => either.bvor(either.bvneg()),
        Op::Binary(Binary::And) => either.bvand(a.bits.bvor(a.mask())).bvand(b.bits.bvor(b.mask())),
        Op::Binary(Binary::Or) => either.bvand(bits.bvnot()),
        Op::Binary(Binary::Xor) | Op::Unary(Unary::Not) => either,
        Op::Binary(_) => all_unless(b.is_known()).bvor(arithmetic(op, width, &a.mask(), &b.bits)),
        Op::Convert(_) => arithmetic(op, width, &either, &either),
        Op::Compare(Cond::Eq | Cond::Ne) => {
            let may_be_equal = is_zero(&a.bits.bvxor(&b.bits).bvand(either.bvnot()));
            all_unless(is_zero(&either) | may_be_equal.not())
        }
        _ => all_unless(is_zero(&either)),
    };
    Val::partial(&bits, &mask, a.is_poison() | b.is_poison())
}

fn select(condition: &Val, then: &Val, otherwise: &Val) -> Val {
    let chosen = Val::choose(&is_zero(&condition.bits), otherwise, then);
    if condition.doubt.is_none() {
        return chosen;
    }
    let mask = then.mask().bvor(otherwise.mask()).bvor(then.bits.bvxor(&otherwise.bits));
    let is_poison = condition.is_poison() | then.is_poison() | otherwise.is_poison();
    Val::choose(&condition.is_known(), &chosen, &Val::partial(&then.bits, &mask, is_poison))
}

fn arithmetic(op: Op, width: u32, a: &BV, b: &BV) -> BV {
    let whole = || number(width.into(), width);
    let count = || b.bvurem(whole());
    let is_set = |index: u32| is_zero(&a.extract(index, index)).not();
    match op {
        Op::Binary(Binary::Add) | Op::PtrAdd => a.bvadd(b),
        Op::Binary(Binary::Sub) => a.bvsub(b),
        Op::Binary(Binary::Mul) => a.bvmul(b),
        Op::Binary(Binary::And) => a.bvand(b),
        Op::Binary(Binary::Or) => a.bvor(b),
        Op::Binary(Binary::Xor) => a.bvxor(b),
        Op::Binary(Binary::Shl) => a.bvshl(count()),
        Op::Binary(Binary::Lshr) => a.bvlshr(count()),
        Op::Binary(Binary::Ashr) => a.bvashr(count()),
        Op::Binary(Binary::Rotl) => a.bvshl(count()).bvor(a.bvlshr(whole().bvsub(count()))),
        Op::Binary(Binary::Rotr) => a.bvlshr(count()).bvor(a.bvshl(whole().bvsub(count()))),
        Op::Unary(Unary::Neg) => a.bvneg(),
        Op::Unary(Unary::Not) => a.bvnot(),
        Op::Unary(Unary::Clz) => (0..width).fold(whole(), |lower, index| {
            is_set(index).ite(&number((width - 1 - index).into(), width), &lower)
        }),
        Op::Unary(Unary::Ctz) => (0..width).rev().fold(whole(), |higher, index| {
            is_set(index).ite(&number(index.into(), width), &higher)
        }),
        Op::Unary(Unary::Popcnt) => (0..width).fold(number(0, width), |sum, index| {
            sum.bvadd(a.extract(index, index).zero_ext(width - 1))
        }),
        Op::Compare(cond) => bit(&compare(cond, a, b)),
        Op::Divide(Division::Sdiv) => a.bvsdiv(b),
        Op::Divide(Division::Udiv) => a.bvudiv(b),
        Op::Divide(Division::Srem) => a.bvsrem(b),
        Op::Divide(Division::Urem) => a.bvurem(b),
        Op::Convert(_) if width <= a.get_size() => a.extract(width - 1, 0),
        Op::Convert(Conversion::Sext) => a.sign_ext(width - a.get_size()),
        Op::Convert(_) => a.zero_ext(width - a.get_size()),
        _ => unreachable!("`{}` is not arithmetic", op.name()),
    }
}

fn compare(cond: Cond, a: &BV, b: &BV) -> Bool {
    match cond {
        Cond::Eq => a.eq(b),
        Cond::Ne => a.eq(b).not(),
        Cond::Slt => a.bvslt(b),
        Cond::Sle => a.bvsle(b),
        Cond::Sgt => a.bvsgt(b),
        Cond::Sge => a.bvsge(b),
        Cond::Ult => a.bvult(b),
        Cond::Ule => a.bvule(b),
        Cond::Ugt => a.bvugt(b),
        Cond::Uge => a.bvuge(b),
    }
}

fn number(bits: u128, width: u32) -> BV {
    match width.checked_sub(64) {
        Some(high @ 1..) => {
            BV::from_u64((bits >> 64) as u64, high).concat(BV::from_u64(bits as u64, 64))
        }
        _ => BV::from_u64(bits as u64, width),
    }
}

fn ones(width: u32) -> BV {
    number(u128::MAX, width)
}

fn is_zero(bits: &BV) -> Bool {
    bits.eq(number(0, bits.get_size()))
}

fn bit(holds: &Bool) -> BV {
    holds.ite(&number(1, 1), &number(0, 1))
}
