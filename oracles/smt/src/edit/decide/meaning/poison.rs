//! Works out when a term is poison. For a pointer that depends on where it lies in its object.

use phizz_ir::{Cond, Flags, Op, Type};

use super::axioms::Debt;
use super::{Aspect, Meaning};
use crate::edit::decide::diagram::Bit;
use crate::edit::decide::words::{Word, number};
use crate::edit::floats::Step;
use crate::edit::term::{Kind, Term};

impl Meaning<'_> {
    pub(super) fn find_poison(&mut self, term: Term) -> Option<Bit> {
        let terms = self.terms;
        let (node, args) = (&terms[term], &terms[term].args[..]);
        let mut causes = Vec::new();
        match node.kind {
            Kind::Poison => return Some(Bit::YES),
            Kind::Unset => return Some(Bit::NO),
            Kind::Pure(Op::Select, _) => {
                let (is_vague, condition) = (self.mask(args[0])?[0], self.bits(args[0])?[0]);
                let of = |this: &mut Self, arm: Term| Some(vec![this.poison(arm)?]);
                causes.extend([
                    self.poison(args[0])?,
                    self.choose(condition, [args[1], args[2]], of)?[0],
                ]);
                for &arm in args[1..].iter().filter(|_| is_vague != Bit::NO) {
                    let is_poison = self.poison(arm)?;
                    causes.push(self.compute(|it| it.and(is_vague, is_poison))?);
                }
            }
            Kind::Pure(op, flags) => {
                for &arg in args {
                    causes.push(self.poison(arg)?);
                }
                for promise in flags {
                    causes.push(if promise == Flags::INBOUNDS {
                        let leaves = self.unknown(1)?[0];
                        self.debts.push_back(Debt::Leaving(term, leaves));
                        leaves
                    } else if self.bounds.keeps(term, promise) {
                        Bit::NO
                    } else {
                        let operands = self.operands(term)?;
                        self.apply(op, promise, [terms[args[0]].ty, node.ty], operands)?[0]
                    });
                }
            }
            Kind::Float(step) if self.is_llvm() || !step.may_give_poison() => {
                for &operand in step.operands(args) {
                    causes.push(self.poison(operand)?);
                }
                let own = match (step, terms[args[0]].ty.float_kind()) {
                    (Step::Excluding(classes), Some(kind)) => {
                        let float = self.bits(args[0])?;
                        self.compute(|it| it.is_in(classes, kind, &float))?
                    }
                    _ => (!step.may_give_poison()).then_some(Bit::NO),
                };
                causes.push(own.or_else(|| Some(self.leaf(term, 1)?[0]))?);
            }
            _ => return Some(self.leaf(term, 1)?[0]),
        }
        self.compute(|it| it.any(causes))
    }

    pub(super) fn leaves_its_object(&mut self, term: Term) -> Option<Bit> {
        let [base, step] = self.terms[term].args[..] else { unreachable!("it is a `ptradd`") };
        let (size, step) = (self.aspect(base, Aspect::Size)?, self.bits(step)?);
        let offsets = [self.aspect(base, Aspect::Offset)?, self.aspect(term, Aspect::Offset)?];
        let [start, end, moves] = self.compute(|it| {
            let [start, end] = offsets.map(|offset| it.compare(Cond::Ugt, &offset, &size));
            [start, end, it.any(step)]
        })?;
        let (ends, moves) =
            ([self.abbreviated(start)?, self.abbreviated(end)?], self.abbreviated(moves)?);
        self.compute(|it| {
            let is_outside = it.any(ends);
            it.and(moves, is_outside)
        })
    }

    pub(super) fn find_provenance(&mut self, pointer: Term, aspect: Aspect) -> Option<Word> {
        let node = &self.terms[pointer];
        let of = |this: &mut Self, other: Term| this.aspect(other, aspect);
        match (node.kind, aspect) {
            (Kind::Pure(Op::Select, _) | Kind::Freeze, _) => self.choose_in_llvm(pointer, of),
            (Kind::Pure(Op::PtrAdd, _), Aspect::Offset) => {
                let operands = vec![of(self, node.args[0])?, self.bits(node.args[1])?];
                self.apply(Op::PtrAdd, Flags::NONE, [Type::I64; 2], operands)
            }
            (Kind::Pure(Op::PtrAdd, _), _) => of(self, node.args[0]),
            (_, Aspect::Origin) => self.leaf(pointer, 1),
            (Kind::Address(_), Aspect::Offset) | (Kind::Int(0), _) => Some(number(0, 64)),
            (Kind::Address(object), _)
                if let Some(size) = object.size.filter(|_| !object.is_open_ended) =>
            {
                Some(number(size.into(), 64))
            }
            (_, Aspect::Offset) => self.leaf(pointer, 64),
            // No object takes half of the address space.
            _ => Some([self.leaf(pointer, 63)?, vec![Bit::NO]].concat()),
        }
    }
}
