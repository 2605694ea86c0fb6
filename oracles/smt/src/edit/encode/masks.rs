//! Encodes values that may have `unset` bits, for every format but LLVM IR.
//!
//! Such a value is encoded as its bits, a mask of the unknown ones, and a flag for poison. Unknown bits
//! are zero in the value. The mask propagates by the same rules that define `unset` in the interpreter.

use phizz_ir::{Binary, Cond, Flags, FloatOp, Op, Operation, Type, Unary};
use rustc_hash::FxHashMap;
use z3::ast::{BV, Bool};

use super::arithmetic::arithmetic;
use super::floats::{Floats, for_some_wish};
use super::layout::Layout;
use super::{Query, apply, bit, byte_at, is_zero, joined, number, ones};
use crate::connectives::{all_of, any_of};
use crate::edit::floats::{Freedom, Step};
use crate::edit::solver::Question;
use crate::edit::term::{Certainty, Kind, Term, Terms};
use crate::edit::writes::Write;

#[derive(Clone)]
struct Val {
    bits: BV,
    /// This is `None` if every bit is sure to be known.
    unknown: Option<UnknownBits>,
}

#[derive(Clone)]
struct UnknownBits {
    mask: BV,
    is_poison: Bool,
}

impl Val {
    fn known(bits: BV) -> Val {
        Val { bits, unknown: None }
    }

    /// Poison spoils every bit.
    fn partial(bits: &BV, mask: &BV, is_poison: Bool) -> Val {
        let mask = is_poison.ite(&ones(bits.get_size()), mask);
        Val { bits: bits.bvand(mask.bvnot()), unknown: Some(UnknownBits { mask, is_poison }) }
    }

    fn mask(&self) -> BV {
        self.unknown
            .as_ref()
            .map_or_else(|| number(0, self.bits.get_size()), |unknown| unknown.mask.clone())
    }

    fn is_poison(&self) -> Bool {
        self.unknown
            .as_ref()
            .map_or_else(|| Bool::from_bool(false), |unknown| unknown.is_poison.clone())
    }

    fn is_known(&self) -> Bool {
        self.unknown
            .as_ref()
            .map_or_else(|| Bool::from_bool(true), |unknown| is_zero(&unknown.mask))
    }

    fn map(&self, change: impl Fn(&BV) -> BV) -> Val {
        let unknown = self
            .unknown
            .as_ref()
            .map(|unknown| UnknownBits { mask: change(&unknown.mask), ..unknown.clone() });
        Val { bits: change(&self.bits), unknown }
    }

    fn choose(condition: &Bool, then: &Val, otherwise: &Val) -> Val {
        let unknown =
            (then.unknown.is_some() || otherwise.unknown.is_some()).then(|| UnknownBits {
                mask: condition.ite(&then.mask(), &otherwise.mask()),
                is_poison: condition.ite(&then.is_poison(), &otherwise.is_poison()),
            });
        Val { bits: condition.ite(&then.bits, &otherwise.bits), unknown }
    }
}

/// Builds the query. `all` lists its terms, each after its arguments.
pub(super) fn encode(terms: &Terms, all: &[Term], question: &Question<'_>) -> Query {
    let Question { facts, goal, variables: wanted, rounding, .. } = *question;
    let mut floats = Floats::new(rounding);
    let mut encoder =
        Encoder { terms, layout: Layout::new(terms, all), values: FxHashMap::default() };
    for &term in all.iter().filter(|&&term| terms[term].ty != Type::Mem) {
        encoder.values.insert(term, encoder.encode(term, &mut floats));
    }
    let fails = |fact: &Term| is_zero(&encoder.values[fact].bits);
    let mut claims = encoder.layout.axioms();
    claims.extend(facts.iter().map(|fact| !fails(fact)).chain(goal.iter().map(fails)));
    let wanted = wanted.iter().map(|term| Some(encoder.values.get(term)?.bits.clone()));
    Query { formula: all_of(&claims), wanted: wanted.collect() }
}

struct Encoder<'a> {
    terms: &'a Terms,
    layout: Layout,
    values: FxHashMap<Term, Val>,
}

impl Encoder<'_> {
    fn encode(&self, term: Term, floats: &mut Floats) -> Val {
        let (node, width) = (&self.terms[term], self.terms[term].ty.width());
        let arg = |index: usize| &self.values[&node.args[index]];
        let fact = |holds: Bool| Val::known(bit(&holds));
        match node.kind {
            Kind::Int(bits) => Val::known(number(bits, width)),
            Kind::Unset | Kind::Poison => {
                Val::partial(&ones(width), &ones(width), Bool::from_bool(node.kind == Kind::Poison))
            }
            Kind::Variable { certainty: Certainty::Known, .. } => {
                Val::known(BV::new_const(term.to_string(), width))
            }
            Kind::Variable { .. } => {
                let [bits, mask] =
                    ["", ".unknown"].map(|part| BV::new_const(format!("{term}{part}"), width));
                Val::partial(&bits, &mask, Bool::new_const(format!("{term}.poison")))
            }
            Kind::Address(object) => Val::known(self.layout.address(object)),
            Kind::Pure(Op::Compare(cond @ (Cond::Eq | Cond::Ne)), Flags::NONE)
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
            Kind::Pure(Op::Select, Flags::NONE) => select(arg(0), arg(1), arg(2)),
            Kind::Pure(op, _) => pure(op, width, arg(0), arg(node.args.len() - 1)),
            Kind::Float(step) => {
                let args = Vec::from_iter((0..node.args.len()).map(arg));
                float(step, self.terms[node.args[0]].ty, node.ty, &args, floats)
            }
            Kind::Freeze => Val::known(arg(0).bits.bvor(arg(1).bits.bvand(arg(0).mask()))),
            Kind::Byte => self.byte(node.args[0], node.args[1], 0),
            Kind::Load => self.load(node.args[0], node.args[1], node.ty),
            Kind::Is(bits) => fact(arg(0).bits.eq(number(bits, arg(0).bits.get_size()))),
            Kind::IsNot(bits) => fact(arg(0).bits.eq(number(bits, arg(0).bits.get_size())).not()),
            Kind::Known => fact(arg(0).is_known()),
            Kind::Within => {
                fact(arg(0).is_known().implies(arg(0).bits.bvsub(&arg(1).bits).bvule(&arg(2).bits)))
            }
            Kind::Valid { bytes, writes } => {
                let is_live = |index: u32| {
                    let at = arg(1).bits.bvadd(number(index.into(), 64));
                    let is = |aspect: &str| apply(format!("{}.{aspect}", node.args[0]), &[&at], 1);
                    if writes { is("live").bvand(is("writable")) } else { is("live") }
                };
                Val::known((1..bytes).map(is_live).fold(is_live(0), |all, next| all.bvand(next)))
            }
            Kind::Refines | Kind::Attains => {
                let (old, new) = (arg(0), arg(1));
                let wrong = old.bits.bvxor(&new.bits).bvor(new.mask()).bvand(old.mask().bvnot());
                let holds = is_zero(&wrong) & new.is_poison().implies(old.is_poison());
                let choice = |it: &Term| (self.values[it].bits.clone(), self.terms[*it].ty);
                let choices = Vec::from_iter(node.args[2..].iter().map(choice));
                fact(for_some_wish(&holds, &choices, &new.bits))
            }
            Kind::Store | Kind::Fill(_) => unreachable!("a memory is encoded by its loads"),
            _ => unreachable!("only LLVM IR has {:?}", node.kind),
        }
    }

    /// Whether these are pointers, and not plainly the starts of two objects that are alive.
    fn may_coincide(&self, operands: &[Term]) -> bool {
        let is_lasting = |&term: &Term| {
            self.terms
                .place(term)
                .is_some_and(|(object, offset)| offset == 0 && object.is_lasting())
        };
        self.terms[operands[0]].ty == Type::Ptr && !operands.iter().all(is_lasting)
    }

    fn load(&self, memory: Term, address: Term, ty: Type) -> Val {
        let bytes: Vec<Val> =
            (0..ty.bytes()).map(|index| self.byte(memory, address, index)).collect();
        let join = |part: fn(&Val) -> BV| joined(bytes.iter().map(part), ty.width());
        if bytes.iter().all(|byte| byte.unknown.is_none()) {
            return Val::known(join(|byte| byte.bits.clone()));
        }
        let is_poison = any_of(&bytes.iter().map(Val::is_poison).collect::<Vec<_>>());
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
            let byte_at = |offset: &BV| self.values[&value].map(|bits| byte_at(bits, offset));
            memory = older;
            match terms.distance(start, address).map(|distance| distance.wrapping_add(index.into()))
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
        let aspect = |name: &str, width: u32| apply(format!("{memory}.{name}"), &[at], width);
        let (mask, is_poison) = (aspect("unknown", 8), is_zero(&aspect("poison", 1)).not());
        Val {
            bits: aspect("bits", 8).bvand(mask.bvnot()),
            unknown: Some(UnknownBits { mask, is_poison }),
        }
    }
}

/// Whether two pointers into different objects happen to be equal. On a real machine a dead object,
/// or the address just past an object's end, may coincide with another object.
fn coincide(a: &BV, b: &BV) -> Bool {
    let difference = a.bvxor(b);
    let are_apart = (is_zero(a) | is_zero(b) | is_zero(&difference.extract(63, 32))).not();
    are_apart & is_zero(&apply("coincide", &[&difference], 1))
}

/// Encodes `op` and its mask. For a unary operation, pass the operand as both `a` and `b`.
fn pure(op: Op, width: u32, a: &Val, b: &Val) -> Val {
    let bits = arithmetic(op, width, &a.bits, &b.bits);
    if a.unknown.is_none() && b.unknown.is_none() {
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
        Op::Binary(Binary::Xor) | Op::Unary(Unary::Not) | Op::Bitcast => either,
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

/// Encodes `step` and its mask. Arithmetic on an unknown bit gives no known bit, and may break any promise.
fn float(step: Step, from: Type, to: Type, args: &[&Val], floats: &mut Floats) -> Val {
    let (bits, is_broken) =
        floats.encode(step, from, to, &Vec::from_iter(args.iter().map(|it| &it.bits)));
    let (operands, width) = (step.operands(args), to.width());
    if operands.iter().all(|operand| operand.unknown.is_none()) && !step.may_give_poison() {
        return Val::known(bits);
    }
    let is_known = all_of(&Vec::from_iter(operands.iter().map(|operand| operand.is_known())));
    let masks = Vec::from_iter(operands.iter().map(|operand| operand.mask()));
    let mask = match step {
        Step::Exact(Operation { op: Op::Float(FloatOp::Neg), .. }) => masks[0].clone(),
        Step::Exact(Operation { op: Op::Float(op), .. }) if op.is_bitwise() => {
            floats.encode(step, from, to, &Vec::from_iter(&masks)).0
        }
        Step::Choice(Freedom::Zero(_)) => {
            let may_flip = !&is_known & is_zero(&bits.extract(width - 2, 0));
            masks[0].bvor(bit(&may_flip).concat(number(0, width - 1)))
        }
        _ => is_known.ite(&number(0, width), &ones(width)),
    };
    let own = is_broken | Bool::from_bool(step.may_give_poison()) & !is_known;
    Val::partial(&bits, &mask, operands.iter().fold(own, |any, operand| any | operand.is_poison()))
}

fn select(condition: &Val, then: &Val, otherwise: &Val) -> Val {
    let chosen = Val::choose(&is_zero(&condition.bits), otherwise, then);
    if condition.unknown.is_none() {
        return chosen;
    }
    let mask = then.mask().bvor(otherwise.mask()).bvor(then.bits.bvxor(&otherwise.bits));
    let is_poison = condition.is_poison() | then.is_poison() | otherwise.is_poison();
    Val::choose(&condition.is_known(), &chosen, &Val::partial(&then.bits, &mask, is_poison))
}
