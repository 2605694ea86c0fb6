//! Represents symbolic values, memories and facts as hash-consed terms, so equal terms have equal
//! numbers.
//!
//! A value may be partly unknown, as in the interpreter. Terms are never simplified, although each
//! records whether it is constant. So a term has the same shape on a loop's first trip as on any
//! other, which lets [induction](super::induction) find the loop's invariant.

mod properties;

use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use phizz_ir::{Binary, Cond, Flags, Op, Semantics, Type};
use properties::Properties;
pub(super) use properties::compute;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::floats::{Freedom, Step};
use super::object::Object;

/// A term's number is higher than those of its arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);
entity_impl!(Term, "t");

/// How uncertain a value may be. Later variants allow more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Certainty {
    Known,
    /// The value may be poison, but is otherwise the same number at each use.
    Steady,
    #[default]
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Int(u128),
    /// An unset value, or a memory in which every byte is unset.
    Unset,
    Poison,
    Variable {
        number: u32,
        certainty: Certainty,
    },
    Address(Object),
    /// An operation that only computes a value. Division is total here.
    Pure(Op, Flags),
    Float(Step),
    /// Equals its argument, which is what a counter starts from. It keeps the first trip round a loop from looking
    /// special: it is not folded, and samples take it to have made some trips.
    Counter(Progression),
    /// The arguments are a value and the number that fills its unknown bits.
    Freeze,
    /// The arguments are a memory and an address.
    Load,
    /// A `Load` of one byte, exactly as it was stored.
    Byte,
    /// The arguments are a memory, an address and a value.
    Store,
    /// Fills this many bytes. The arguments are a memory, an address, and zero, unset or poison.
    Fill(u32),
    /// The arguments are a memory, a target, a length, and the memory and address that are copied.
    Copy,
    /// The arguments are a memory, a pointer, and the memory whose contents the pointer's whole
    /// object takes.
    Adopt,
    /// A memory in which every byte is the argument.
    Uniform,
    /// The arguments are a heap, and a pointer whose object enters this state.
    Mark(Life),
    /// The arguments are a heap, and a variable that says which objects a call has freed since.
    Aged,
    /// The result with this index of a call that only reads. The arguments are the callee, its arguments, and the
    /// memories that it may read. No solver looks into it.
    Answer(u32),

    // The rest are facts, of type `i1`.
    /// The argument has these bits, with unknown bits counted as zero.
    Is(u128),
    IsNot(u128),
    Known,
    /// The arguments are `value` and the constants `least` and `span`. If `value` is known, then
    /// `value - least <= span`, unsigned.
    Within,
    /// The arguments are a heap and an address. The `bytes` bytes there lie in one live object. A
    /// third argument, if there is one, gives the number of bytes instead. It holds of zero bytes.
    Valid {
        bytes: u32,
        writes: bool,
    },
    /// The second argument equals the first, except that unknown bits may have become known.
    Refines,
    /// `Refines` holds for some values of the further arguments, which are [open choices](super::floats).
    Attains,
    /// The arguments are a heap, and a pointer whose object has this quality.
    Has(Quality),
    /// The two pointers belong to one object.
    Akin,
    /// The arguments are a heap, and those of an `Answer` that the original asks for.
    Asked,
    /// The arguments are a pointer and the size of its object.
    Sized,
    /// The arguments are an address and a length, which the original [accesses](super::claims) with the
    /// type tag of this number.
    Accessed {
        tag: Option<u32>,
        writes: bool,
    },
}

/// How a counter moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Progression {
    /// What it gains for each of the original's trips.
    pub(super) stride: i32,
    /// How many loops it is in.
    pub(super) depth: u32,
}

/// What is known of the objects that a variable's pointers belong to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pedigree {
    /// Each is a global or one of the caller's, and so none that the runs make.
    Foreign,
    /// No symbol, slot or foreign pointer has the same object.
    Sole,
}

/// The state of an LLVM object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Life {
    Live,
    /// A slot outside its lifetime, which holds poison and may not be written.
    Dormant,
    Dead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Quality {
    Live,
    Writable,
    /// The object is on the heap, and the pointer is its start.
    Freeable,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) ty: Type,
    pub(super) args: SmallVec<[Term; 3]>,
}

#[derive(Default)]
pub(super) struct Terms {
    pub(super) semantics: Semantics,
    nodes: PrimaryMap<Term, (Node, Properties)>,
    numbers: FxHashMap<Node, Term>,
    variables: u32,
    allocations: FxHashMap<(u32, Term, u64), u32>,
    choices: FxHashMap<(Term, u32, Type), Term>,
    pedigrees: FxHashMap<Term, Pedigree>,
    has_floats: bool,
    /// How many terms have been made or looked through since the search last charged for that.
    pub(super) work: usize,
}

impl std::ops::Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term].0
    }
}

impl Terms {
    pub(super) fn new(semantics: Semantics) -> Terms {
        Terms { semantics, ..Terms::default() }
    }

    pub(super) fn make(&mut self, kind: Kind, ty: Type, args: &[Term]) -> Term {
        let node = Node { kind, ty, args: args.into() };
        self.work += 1;
        if let Some(&term) = self.numbers.get(&node) {
            return term;
        }
        let counts = matches!(kind, Kind::Counter(_)) || args.iter().any(|&arg| self.counts(arg));
        let properties = Properties { counts, ..self.properties_of(&node) };
        self.has_floats |= matches!(kind, Kind::Float(_));
        let term = self.nodes.push((node.clone(), properties));
        self.numbers.insert(node, term);
        term
    }

    /// Whether there are as many terms as a proof may have, at about 200 bytes each.
    pub(super) fn is_full(&self) -> bool {
        self.nodes.len() > 1_000_000
    }

    pub(super) fn has_floats(&self) -> bool {
        self.has_floats
    }

    /// Whether `term` is only a part of an operation on floats, and so no value of a program's.
    pub(super) fn is_inner_step(&self, term: Term) -> bool {
        let Node { kind, ty, ref args } = self[term];
        match kind {
            Kind::Float(Step::Choice(Freedom::Zero(Some(_)))) => self.is_inner_step(args[0]),
            Kind::Float(step) => step.is_inner(self[args[0]].ty, ty),
            _ => false,
        }
    }

    /// If `term` is a choice about a float: the same choice with zero as its wish, and its own wish.
    pub(super) fn split_choice(&mut self, term: Term) -> Option<(Term, Term)> {
        let Node { kind: kind @ Kind::Float(Step::Choice(_)), ty, ref args } = self[term] else {
            return None;
        };
        let mut args = args.clone();
        let wish = args.pop()?;
        args.push(self.int(ty, 0));
        Some((self.make(kind, ty, &args), wish))
    }

    /// Every term, in order.
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(|(node, _)| node)
    }

    pub(super) fn int(&mut self, ty: Type, bits: u128) -> Term {
        self.make(Kind::Int(bits & ty.mask()), ty, &[])
    }

    /// Numbers a run's `nth` allocation. The two sides get the same number only if they ask for the same
    /// `size`, since one object cannot have two sizes.
    pub(super) fn allocation(&mut self, nth: u32, size: Term, alignment: u64) -> u32 {
        let fresh = self.allocations.len() as u32;
        *self.allocations.entry((nth, size, alignment)).or_insert(fresh)
    }

    pub(super) fn address(&mut self, object: Object) -> Term {
        self.make(Kind::Address(object), Type::Ptr, &[])
    }

    pub(super) fn variable(&mut self, ty: Type, certainty: Certainty) -> Term {
        self.variables += 1;
        self.make(Kind::Variable { number: self.variables, certainty }, ty, &[])
    }

    /// A variable for what a run chooses the `nth` time that it makes a choice about `subject`. The
    /// original is free to choose as the edit does, so the two sides get the same variable.
    pub(super) fn choice(&mut self, subject: Term, nth: u32, ty: Type) -> Term {
        if let Some(&variable) = self.choices.get(&(subject, nth, ty)) {
            return variable;
        }
        let variable = self.variable(ty, Certainty::Known);
        self.choices.insert((subject, nth, ty), variable);
        variable
    }

    pub(super) fn set_pedigree(&mut self, variable: Term, pedigree: Pedigree) {
        self.pedigrees.insert(variable, pedigree);
    }

    pub(super) fn pedigree(&self, term: Term) -> Option<Pedigree> {
        self.pedigrees.get(&term).copied()
    }

    /// The address that is `offset` bytes into `object`.
    pub(super) fn address_in(&mut self, object: Object, offset: i64) -> Term {
        let args = [self.address(object), self.int(Type::I64, offset as u128)];
        if offset == 0 {
            args[0]
        } else {
            self.make(Kind::Pure(Op::PtrAdd, Flags::NONE), Type::Ptr, &args)
        }
    }

    /// Returns `memory` with `bytes` bytes from `start` set to `filler`.
    pub(super) fn fill(&mut self, memory: Term, start: Term, bytes: u32, filler: Kind) -> Term {
        // The filler is as wide as any load, so that each loaded byte of `undef` can differ.
        let filler = self.make(filler, Type::Int(128), &[]);
        self.make(Kind::Fill(bytes), Type::Mem, &[memory, start, filler])
    }

    pub(super) fn binary(&mut self, op: Binary, a: Term, b: Term) -> Term {
        self.make(Kind::Pure(Op::Binary(op), Flags::NONE), self[a].ty, &[a, b])
    }

    pub(super) fn compare(&mut self, cond: Cond, a: Term, b: Term) -> Term {
        self.make(Kind::Pure(Op::Compare(cond), Flags::NONE), Type::I1, &[a, b])
    }

    pub(super) fn fact(&mut self, kind: Kind, args: &[Term]) -> Term {
        self.make(kind, Type::I1, args)
    }

    /// A term that says whether `length` bytes at `address` may be accessed.
    pub(super) fn valid(&mut self, heap: Term, address: Term, length: Term, writes: bool) -> Term {
        match self.constant(length).and_then(|bytes| u32::try_from(bytes).ok()) {
            Some(bytes) => self.fact(Kind::Valid { bytes, writes }, &[heap, address]),
            None => self.fact(Kind::Valid { bytes: 0, writes }, &[heap, address, length]),
        }
    }

    /// Whether `fact` plainly holds.
    pub(super) fn is_evident(&self, fact: Term) -> bool {
        self.constant(fact) == Some(1)
    }

    pub(super) fn truth(&mut self, holds: bool) -> Term {
        self.int(Type::I1, holds.into())
    }

    pub(super) fn implication(&mut self, premise: Term, conclusion: Term) -> Term {
        self.compare(Cond::Ule, premise, conclusion)
    }

    /// A term that says whether `bytes` bytes from `offset` lie within `size` bytes.
    pub(super) fn fits(&mut self, offset: Term, bytes: Term, size: Term) -> Term {
        let last = self.binary(Binary::Sub, size, bytes);
        let [has_room, is_inside] =
            [(bytes, size), (offset, last)].map(|(a, b)| self.compare(Cond::Ule, a, b));
        self.binary(Binary::And, has_room, is_inside)
    }

    /// A term that says whether `address` is within the first `count` bytes of `object`.
    pub(super) fn is_within(&mut self, address: Term, object: Object, count: Term) -> Term {
        let offset = self.offset_in(address, object);
        self.compare(Cond::Ult, offset, count)
    }

    pub(super) fn offset_in(&mut self, address: Term, object: Object) -> Term {
        let base = self.address(object);
        self.make(Kind::Pure(Op::Binary(Binary::Sub), Flags::NONE), Type::I64, &[address, base])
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
        self.certainty(term) == Certainty::Known
    }

    pub(super) fn certainty(&self, term: Term) -> Certainty {
        self.nodes[term].1.certainty
    }

    /// Whether `term` depends on a counter that is on its first trips.
    pub(super) fn counts(&self, term: Term) -> bool {
        self.nodes[term].1.counts
    }

    /// The object and offset that `term` points to, if both are constant.
    pub(super) fn place(&self, term: Term) -> Option<(Object, i64)> {
        self.nodes[term].1.place
    }

    /// The pointer from which `pointer` has its object, unless it is poison.
    pub(super) fn base(&self, pointer: Term) -> Term {
        self.nodes[pointer].1.base.unwrap_or(pointer)
    }

    /// Splits a pointer that is not poison into another and the constants that were added to that.
    pub(super) fn stem(&self, pointer: Term) -> (Term, u64) {
        self.nodes[pointer].1.stem.unwrap_or((pointer, 0))
    }

    pub(super) fn write_count(&self, memory: Term) -> u32 {
        self.nodes[memory].1.writes
    }

    /// Lists `roots` and all their subterms, each after its arguments. `enter` says whether to look
    /// inside a term, and is asked breadth first.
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

    /// The terms that are fewer than `depth` steps below `roots`.
    pub(super) fn below(
        &self,
        roots: impl IntoIterator<Item = Term>,
        depth: usize,
    ) -> FxHashSet<Term> {
        let (mut found, mut layer) = (FxHashSet::default(), Vec::from_iter(roots));
        for _ in 0..depth {
            layer.retain(|&term| found.insert(term));
            layer = layer.iter().flat_map(|&term| &self[term].args).copied().collect();
            if layer.is_empty() {
                break;
            }
        }
        found
    }
}
