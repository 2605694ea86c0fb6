//! Works out which bits of a term are unknown, outside LLVM IR.

use phizz_ir::{Binary, Cond, Flags, Op, Type, Unary};

use super::{Aspect, Meaning};
use crate::edit::decide::diagram::{Bit, Metered};
use crate::edit::decide::words::{Word, constant, inverted, number};
use crate::edit::term::{Kind, Term};

impl Meaning<'_> {
    /// The mask spreads by the rules that define `unset`, and poison spoils every bit.
    pub(super) fn find_mask(&mut self, term: Term) -> Option<Word> {
        let (terms, width) = (self.terms, self.width(term));
        let (node, args) = (&terms[term], &terms[term].args[..]);
        let own = match node.kind {
            Kind::Unset | Kind::Poison => return Some(vec![Bit::YES; width]),
            Kind::Pure(Op::Select, _) => self.mask_of_select(args)?,
            Kind::Pure(op, _) => self.mask_of(op, node.ty, [args[0], args[args.len() - 1]])?,
            _ => self.leaf(term, width)?,
        };
        let is_poison = self.flag(term, Aspect::Poison)?;
        let mask = self.compute(|it| it.bitwise(Metered::or, &own, &vec![is_poison; width]))?;
        if mask.iter().all(|&bit| bit == mask[0]) {
            Some(vec![self.abbreviated(mask[0])?; width])
        } else {
            Some(mask)
        }
    }

    fn mask_of_select(&mut self, args: &[Term]) -> Option<Word> {
        let (is_vague, condition) = (self.mask(args[0])?[0], self.bits(args[0])?[0]);
        let chosen = self.choose(condition, [args[1], args[2]], Self::mask)?;
        if is_vague == Bit::NO {
            return Some(chosen);
        }
        let (masks, bits) = (
            [self.mask(args[1])?, self.mask(args[2])?],
            [self.bits(args[1])?, self.bits(args[2])?],
        );
        self.compute(|it| {
            let either = it.bitwise(Metered::or, &masks[0], &masks[1]);
            let differences = it.bitwise(Metered::xor, &bits[0], &bits[1]);
            let blend = it.bitwise(Metered::or, &either, &differences);
            it.select(is_vague, &blend, &chosen)
        })
    }

    fn mask_of(&mut self, op: Op, ty: Type, [a, b]: [Term; 2]) -> Option<Word> {
        let (types, width) = ([self.terms[a].ty, ty], ty.width() as usize);
        let masks = [self.mask(a)?, self.mask(b)?];
        let either = self.compute(|it| it.bitwise(Metered::or, &masks[0], &masks[1]))?;
        if constant(&either) == Some(0) {
            return Some(number(0, width));
        }
        match op {
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul)
            | Op::Unary(Unary::Neg)
            | Op::PtrAdd => self.compute(|it| {
                let upward = |lower: &mut Bit, &own: &Bit| {
                    *lower = it.or(*lower, own);
                    Some(*lower)
                };
                either.iter().scan(Bit::NO, upward).collect()
            }),
            Op::Binary(Binary::Xor) | Op::Unary(Unary::Not) | Op::Bitcast => Some(either),
            Op::Binary(op @ (Binary::And | Binary::Or)) => {
                let bits = [self.bits(a)?, self.bits(b)?];
                self.compute(|it| {
                    (0..2).fold(either, |mask, nth| {
                        let neutral = if op == Binary::And {
                            bits[nth].clone()
                        } else {
                            inverted(&bits[nth])
                        };
                        let may_yield = it.bitwise(Metered::or, &neutral, &masks[nth]);
                        it.bitwise(Metered::and, &mask, &may_yield)
                    })
                })
            }
            Op::Binary(_) => {
                let ([moved, of_count], count) = (masks, self.bits(b)?);
                let moved = self.apply(op, Flags::NONE, types, vec![moved, count])?;
                self.compute(|it| {
                    let is_vague = it.any(of_count);
                    it.bitwise(Metered::or, &moved, &vec![is_vague; width])
                })
            }
            Op::Convert(_) => self.apply(op, Flags::NONE, types, vec![either]),
            Op::Compare(Cond::Eq | Cond::Ne) => {
                let bits = [self.bits(a)?, self.bits(b)?];
                self.compute(|it| {
                    let differences = it.bitwise(Metered::xor, &bits[0], &bits[1]);
                    let sure = it.bitwise(Metered::and, &differences, &inverted(&either));
                    let (is_vague, surely_differ) = (it.any(either), it.any(sure));
                    vec![it.and(is_vague, !surely_differ)]
                })
            }
            _ => self.compute(|it| vec![it.any(either); width]),
        }
    }
}
