//! Symbolic values, memories and facts, each stored once, so that equal terms have equal numbers.
//!
//! A value may be partly unknown, just as in the interpreter. Nothing is simplified, beyond noting
//! what is constant: a term has the same shape on a loop's first trip as on any other, which is what
//! lets [`generalize`](super::generalize) find the loop's invariant.

use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use phizz_ir::{Binary, Cond, Op, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::interpreter::arithmetic;

/// A term's number is higher than those of its arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);
entity_impl!(Term, "t");

/// A function, global, stack slot or heap object. Each is far from every other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Object(u32);
entity_impl!(Object, "object");

/// Objects below this one last for the whole of what is being proved.
pub(super) const FIRST_HEAP_OBJECT: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Int(u128),
    /// As a memory, every byte is.
    Unset,
    Poison,
    Variable {
        number: u32,
        is_known: bool,
    },
    Address(Object),
    /// Arithmetic, a comparison, a conversion or a `select`. Division is total here.
    Pure(Op),
    /// Of a value, and what its unknown bits become.
    Freeze,
    /// Of a memory and an address.
    Load,
    /// A `Load` of one byte, exactly as it was stored.
    Byte,
    /// Of a memory, an address and a value.
    Store,
    /// Of a memory and an address: so many bytes, cleared.
    Clear(u32),

    // The rest are facts, of type `i1`.
    /// The bits of a value are these. Unknown ones count as zero.
    Is(u128),
    IsNot(u128),
    Known,
    /// Of a value and two constants: if it is known, it is the first plus no more than the second.
    Within,
    /// Of a heap and an address: so many bytes from there lie in one live object.
    Valid(u32),
    /// The second of two values is the first, with perhaps more of it known.
    Refines,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) ty: Type,
    pub(super) args: SmallVec<[Term; 3]>,
}

/// The latest change to a memory.
pub(super) struct Write {
    pub(super) older: Term,
    pub(super) start: Term,
    pub(super) bytes: u32,
    /// With none, the bytes are cleared.
    pub(super) value: Option<Term>,
}

/// What can be told of a term without a solver.
#[derive(Clone, Copy, Default)]
struct Traits {
    constant: Option<u128>,
    is_known: bool,
    place: Option<(Object, i64)>,
}

#[derive(Default)]
pub(super) struct Terms {
    nodes: PrimaryMap<Term, (Node, Traits)>,
    numbers: FxHashMap<Node, Term>,
    variables: u32,
}

impl std::ops::Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term].0
    }
}

impl Terms {
    pub(super) fn make(&mut self, kind: Kind, ty: Type, args: &[Term]) -> Term {
        let node = Node { kind, ty, args: args.into() };
        if let Some(&term) = self.numbers.get(&node) {
            return term;
        }
        let traits = self.traits_of(&node);
        let term = self.nodes.push((node.clone(), traits));
        self.numbers.insert(node, term);
        term
    }

    /// Whether there are as many terms as a proof may have, at about 200 bytes each.
    pub(super) fn is_full(&self) -> bool {
        self.nodes.len() > 1_000_000
    }

    /// Every term, in order.
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(|(node, _)| node)
    }

    pub(super) fn int(&mut self, ty: Type, bits: u128) -> Term {
        self.make(Kind::Int(bits & ty.mask()), ty, &[])
    }

    pub(super) fn address(&mut self, object: Object) -> Term {
        self.make(Kind::Address(object), Type::Ptr, &[])
    }

    pub(super) fn variable(&mut self, ty: Type, is_known: bool) -> Term {
        self.variables += 1;
        self.make(Kind::Variable { number: self.variables, is_known }, ty, &[])
    }

    pub(super) fn binary(&mut self, op: Binary, a: Term, b: Term) -> Term {
        self.make(Kind::Pure(Op::Binary(op)), self[a].ty, &[a, b])
    }

    pub(super) fn compare(&mut self, cond: Cond, a: Term, b: Term) -> Term {
        self.make(Kind::Pure(Op::Compare(cond)), Type::I1, &[a, b])
    }

    pub(super) fn fact(&mut self, kind: Kind, args: &[Term]) -> Term {
        self.make(kind, Type::I1, args)
    }

    /// Whether `address` is one of the `count` that start at `object`.
    pub(super) fn is_within(&mut self, address: Term, object: Object, count: Term) -> Term {
        let offset = self.offset_in(address, object);
        self.compare(Cond::Ult, offset, count)
    }

    pub(super) fn offset_in(&mut self, address: Term, object: Object) -> Term {
        let base = self.address(object);
        self.make(Kind::Pure(Op::Binary(Binary::Sub)), Type::I64, &[address, base])
    }

    /// `term`, with each argument passed through `replace`.
    pub(super) fn rebuild(&mut self, term: Term, replace: impl FnMut(Term) -> Term) -> Term {
        let Node { kind, ty, ref args } = self[term];
        let new: SmallVec<[Term; 3]> = args.iter().copied().map(replace).collect();
        if new == *args { term } else { self.make(kind, ty, &new) }
    }

    pub(super) fn constant(&self, term: Term) -> Option<u128> {
        self.nodes[term].1.constant
    }

    /// Whether no bit of `term` can be unknown.
    pub(super) fn is_known(&self, term: Term) -> bool {
        self.nodes[term].1.is_known
    }

    /// The object and the offset that `term` is the address of, if both are constant.
    pub(super) fn place(&self, term: Term) -> Option<(Object, i64)> {
        self.nodes[term].1.place
    }

    /// There is none if `memory` is as it started.
    pub(super) fn latest_write(&self, memory: Term) -> Option<Write> {
        match (self[memory].kind, &self[memory].args[..]) {
            (Kind::Clear(bytes), &[older, start]) => {
                Some(Write { older, start, bytes, value: None })
            }
            (Kind::Store, &[older, start, value]) => {
                Some(Write { older, start, bytes: self[value].ty.bytes(), value: Some(value) })
            }
            _ => None,
        }
    }

    /// `roots` and all that they are made of, each after its arguments. `enter` says whether to look
    /// inside a term.
    pub(super) fn reachable(
        &self,
        roots: impl IntoIterator<Item = Term>,
        mut enter: impl FnMut(Term) -> bool,
    ) -> Vec<Term> {
        let (mut seen, mut found) = (EntitySet::new(), Vec::new());
        found.extend(roots.into_iter().filter(|&root| seen.insert(root)));
        let mut next = 0;
        while let Some(&term) = found.get(next) {
            next += 1;
            if enter(term) {
                found.extend(self[term].args.iter().filter(|&&arg| seen.insert(arg)));
            }
        }
        found.sort_unstable();
        found
    }

    fn traits_of(&self, Node { kind, ty, args }: &Node) -> Traits {
        let of = |index: usize| self.nodes[args[index]].1;
        let truth = |constant: Option<bool>| Traits {
            constant: constant.map(u128::from),
            is_known: true,
            place: None,
        };
        match *kind {
            Kind::Int(bits) => Traits { constant: Some(bits), is_known: true, place: None },
            Kind::Variable { is_known, .. } => Traits { is_known, ..Traits::default() },
            Kind::Address(object) => Traits { place: Some((object, 0)), ..truth(None) },
            Kind::Pure(Op::Select) if let Some(choice) = of(0).constant => of(2 - choice as usize),
            Kind::Pure(op) => {
                let constants: Option<SmallVec<[u128; 3]>> =
                    args.iter().map(|&arg| self.constant(arg)).collect();
                let moved = || {
                    let ((object, offset), by) = of(0).place.zip(of(1).constant)?;
                    Some((object, offset.wrapping_add(by as i64)))
                };
                Traits {
                    constant: constants.and_then(|bits| compute(op, self[args[0]].ty, *ty, &bits)),
                    is_known: args.iter().all(|&arg| self.is_known(arg)),
                    place: if op == Op::PtrAdd { moved() } else { None },
                }
            }
            Kind::Is(bits) => truth(of(0).constant.map(|actual| actual == bits)),
            Kind::IsNot(bits) => truth(of(0).constant.map(|actual| actual != bits)),
            Kind::Known => truth(of(0).is_known.then_some(true)),
            Kind::Refines => {
                let constants = of(0).constant.zip(of(1).constant).map(|(a, b)| a == b);
                let is_plain =
                    args[0] == args[1] || of(0).place.is_some() && of(0).place == of(1).place;
                truth(if is_plain { Some(true) } else { constants })
            }
            Kind::Freeze | Kind::Valid(_) | Kind::Within => truth(None),
            Kind::Unset | Kind::Poison | Kind::Load | Kind::Byte | Kind::Store | Kind::Clear(_) => {
                Traits::default()
            }
        }
    }
}

/// A pure operation on known operands, the first of type `from`. A division that traps has no result.
pub(super) fn compute(op: Op, from: Type, to: Type, operands: &[u128]) -> Option<u128> {
    Some(match (op, operands) {
        (Op::Binary(op), &[a, b]) => arithmetic::binary(op, to, a, b),
        (Op::PtrAdd, &[a, b]) => arithmetic::binary(Binary::Add, to, a, b),
        (Op::Unary(op), &[a]) => arithmetic::unary(op, to, a),
        (Op::Compare(cond), &[a, b]) => arithmetic::compare(cond, from, a, b).into(),
        (Op::Divide(op), &[a, b]) => arithmetic::divide(op, to, a, b).ok()?,
        (Op::Convert(op), &[a]) => arithmetic::convert(op, from, to, a),
        (Op::Select, &[condition, then, otherwise]) => {
            if condition == 1 {
                then
            } else {
                otherwise
            }
        }
        _ => unreachable!("`{}` is not a pure term", op.name()),
    })
}
