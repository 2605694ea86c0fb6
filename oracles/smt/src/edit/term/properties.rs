//! Works out what can be told of a term without a solver, from what is known of its arguments.

use phizz_interpreter::{arithmetic, derived};
use phizz_ir::{Binary, Flags, Foreign, Op, Operation, Semantics, Type};
use smallvec::SmallVec;

use super::{Certainty, Kind, Node, Term, Terms};
use crate::edit::object::Object;

#[derive(Clone, Copy, Default)]
pub(super) struct Properties {
    pub(super) constant: Option<u128>,
    pub(super) certainty: Certainty,
    pub(super) place: Option<(Object, i64)>,
    /// Whether it is computed from a [`Kind::Counter`].
    pub(super) counts: bool,
    /// For a memory, how many writes made it.
    pub(super) writes: u32,
    /// For a pointer that is made from another, its [base](Terms::base) and its [stem](Terms::stem).
    pub(super) base: Option<Term>,
    pub(super) stem: Option<(Term, u64)>,
}

impl Terms {
    pub(super) fn properties_of(&self, Node { kind, ty, args }: &Node) -> Properties {
        let of = |index: usize| self.nodes[args[index]].1;
        let truth = |constant: Option<bool>| Properties {
            constant: constant.map(u128::from),
            certainty: Certainty::Known,
            ..Properties::default()
        };
        match *kind {
            Kind::Int(bits) => Properties { constant: Some(bits), ..truth(None) },
            Kind::Variable { certainty, .. } => Properties { certainty, ..Properties::default() },
            Kind::Counter(_) => Properties {
                certainty: of(0).certainty,
                base: Some(self.base(args[0])),
                ..Properties::default()
            },
            Kind::Poison => Properties { certainty: Certainty::Steady, ..Properties::default() },
            Kind::Address(object) => Properties { place: Some((object, 0)), ..truth(None) },
            Kind::Pure(Op::Select, Flags::NONE) if let Some(choice) = of(0).constant => {
                of(2 - choice as usize)
            }
            Kind::Pure(op, flags) => {
                let (constant, place) = (
                    self.result_of(op.with(flags), *ty, args),
                    self.place_of(op.with(flags), args),
                );
                let may_break =
                    !flags.promises().is_empty() && constant.is_none() && place.is_none();
                let own = if may_break { Certainty::Steady } else { Certainty::Known };
                let source = self.source_of(op, args);
                Properties {
                    constant,
                    certainty: args.iter().map(|&arg| self.certainty(arg)).fold(own, Ord::max),
                    place,
                    base: source.map(|(source, _)| self.base(source)),
                    stem: source.and_then(|(source, step)| {
                        let (stem, offset) = self.stem(source);
                        Some((stem, offset.wrapping_add(step? as u64)))
                    }),
                    ..Properties::default()
                }
            }
            Kind::Float(step) => {
                let operands = step.operands(args);
                let constants: Option<SmallVec<[u128; 3]>> =
                    operands.iter().map(|&arg| self.constant(arg)).collect();
                let constant =
                    constants.and_then(|bits| step.only_result(self[args[0]].ty, *ty, &bits));
                let may_break = step.may_give_poison() && constant.is_none();
                let own = if may_break { Certainty::Steady } else { Certainty::Known };
                let certainty = operands.iter().map(|&arg| self.certainty(arg)).fold(own, Ord::max);
                Properties { constant, certainty, ..Properties::default() }
            }
            Kind::Is(bits) => truth(of(0).constant.map(|actual| actual == bits)),
            Kind::IsNot(bits) => truth(of(0).constant.map(|actual| actual != bits)),
            Kind::Known if matches!(self[args[0]].kind, Kind::Unset | Kind::Poison) => {
                truth(Some(false))
            }
            Kind::Known => truth(self.is_known(args[0]).then_some(true)),
            Kind::Refines => {
                let constants = of(0).constant.zip(of(1).constant).map(|(a, b)| a == b);
                let is_plain = match self[args[0]].kind {
                    Kind::Poison => true,
                    Kind::Unset if self.is_known(args[1]) => true,
                    _ => args[0] == args[1] || of(0).place.is_some() && of(0).place == of(1).place,
                };
                truth(if is_plain { Some(true) } else { constants })
            }
            Kind::Freeze | Kind::Valid { .. } | Kind::Within | Kind::Attains => truth(None),
            Kind::Has(_) | Kind::Akin | Kind::Sized | Kind::Asked | Kind::Accessed { .. } => {
                truth(None)
            }
            Kind::Store | Kind::Fill(_) | Kind::Copy | Kind::Adopt => {
                let writes = args.iter().map(|&arg| self.write_count(arg));
                Properties { writes: writes.fold(1, u32::saturating_add), ..Properties::default() }
            }
            Kind::Unset
            | Kind::Load
            | Kind::Byte
            | Kind::Uniform
            | Kind::Mark(_)
            | Kind::Aged
            | Kind::Answer(_) => Properties::default(),
        }
    }

    /// What `op` gives, if that is a constant.
    fn result_of(&self, operation: Operation, ty: Type, args: &[Term]) -> Option<u128> {
        match (operation.op, args) {
            (Op::Foreign(Foreign::IsAligned), &[address, bytes])
                if let Some((object, offset)) = self.place(address) =>
            {
                let zeros = self.constant(bytes)?.trailing_zeros();
                (zeros <= object.low_zeros.into())
                    .then_some((offset.trailing_zeros() >= zeros).into())
            }
            (Op::Foreign(Foreign::Overlaps), &[a, b, length]) => {
                self.place(a).and(self.place(b))?;
                let (distance, length) = (self.distance(a, b)? as i64, self.constant(length)?);
                (length < 1 << 29).then_some(
                    (distance != 0 && u128::from(distance.unsigned_abs()) < length).into(),
                )
            }
            // An LLVM pointer has an origin as well as an address, so it cannot be folded to a number.
            _ if ty == Type::Ptr && self.semantics == Semantics::Llvm => None,
            _ => {
                let constants: SmallVec<[u128; 3]> =
                    args.iter().map(|&arg| self.constant(arg)).collect::<Option<_>>()?;
                compute(operation, self[args[0]].ty, ty, &constants)
            }
        }
    }

    /// The pointer that `op` moves or may turn into poison, and how far it moves if that is constant.
    fn source_of(&self, op: Op, args: &[Term]) -> Option<(Term, Option<u128>)> {
        match (op, args) {
            (Op::PtrAdd, &[source, step]) => Some((source, self.constant(step))),
            (Op::Select, &[_, a, b]) if self[a].kind == Kind::Poison => Some((b, Some(0))),
            (Op::Select, &[_, a, b]) if self[b].kind == Kind::Poison => Some((a, Some(0))),
            _ => None,
        }
    }

    fn place_of(&self, Operation { op, flags }: Operation, args: &[Term]) -> Option<(Object, i64)> {
        (op == Op::PtrAdd).then_some(())?;
        let ((object, offset), by) = self.place(args[0]).zip(self.constant(args[1]))?;
        let moved = offset.wrapping_add(by as i64);
        (flags.is_empty() || object.holds(offset, 0) && object.holds(moved, 0))
            .then_some((object, moved))
    }
}

/// Evaluates a pure operation on known operands, the first of type `from`. It gives `None` if the
/// operation traps, breaks a promise, or depends on where objects lie.
pub(in crate::edit) fn compute(
    Operation { op, flags }: Operation,
    from: Type,
    to: Type,
    operands: &[u128],
) -> Option<u128> {
    let ends = [operands[0], operands[operands.len() - 1]];
    flags.iter().all(|promise| derived::keeps(op, promise, from, to, ends)).then_some(())?;
    Some(match (op, operands) {
        (Op::Binary(op), &[a, b]) => arithmetic::binary(op, to, a, b),
        (Op::PtrAdd, &[a, b]) => arithmetic::binary(Binary::Add, to, a, b),
        (Op::Unary(op), &[a]) => arithmetic::unary(op, to, a),
        (Op::Compare(cond), &[a, b]) => arithmetic::compare(cond, from, a, b).into(),
        (Op::Divide(op) | Op::DivideUnchecked(op), &[a, b]) => {
            arithmetic::divide(op, to, a, b).ok()?
        }
        (Op::Convert(op), &[a]) => arithmetic::convert(op, from, to, a),
        (Op::Bitcast, &[a]) => a,
        (Op::Select, &[condition, then, otherwise]) => {
            if condition == 1 {
                then
            } else {
                otherwise
            }
        }
        (Op::Derived(op), _) => derived::derived(
            op,
            from,
            [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)]),
        ),
        (Op::Foreign(op @ (Foreign::Scmp | Foreign::Ucmp)), &[a, b]) => {
            arithmetic::order(op == Foreign::Scmp, from, a, b)
        }
        (Op::Foreign(Foreign::IsAligned), &[address, bytes]) => {
            address.is_multiple_of(bytes).into()
        }
        (Op::Foreign(op @ (Foreign::WrapsUnsigned | Foreign::WrapsSigned)), &[address, step]) => {
            ((address + step) >> 64) ^ (u128::from(op == Foreign::WrapsSigned) & step >> 63)
        }
        (Op::Foreign(Foreign::Cells), &[cells]) => arithmetic::cell_bytes(cells)?,
        (Op::Foreign(_), _) => return None,
        _ => unreachable!("`{}` is not a pure term", op.name()),
    })
}
