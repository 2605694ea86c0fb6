//! Spells out an instruction on floats as [steps](Step). The freedoms are those that the interpreter lists.

use phizz_ir::{
    Denormals, Flags, FloatClasses, FloatConversion, FloatOp, Flush, Function, Inst, Op, Operation,
    Semantics, Type, Value,
};
use smallvec::SmallVec;

use super::{Doubt, Freedom, Step, is_arithmetic};
use crate::edit::routine::Routine;
use crate::edit::term::{Kind, Term};
use crate::edit::walk::Observer;

type Operands = SmallVec<[Term; 3]>;

pub(in crate::edit) fn is_on_floats(Operation { op, flags }: Operation, result: Type) -> bool {
    matches!(op, Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(_) | Op::FloatClass)
        || op == Op::Select && result.is_float() && !flags.is_empty()
}

/// The result of `inst`, which must be [on floats](is_on_floats).
pub(in crate::edit) fn operate(
    routine: &Routine<'_>,
    inst: Inst,
    operands: &[Term],
    observer: &mut impl Observer,
) -> Term {
    let function = routine.function;
    let (Operation { op, flags }, result) = (function.operation(inst), function.result(inst));
    let is_needed = routine.needed.contains(result);
    let mut expansion = Expansion { function, op, flags, result, is_needed, observer };
    let ty = function.ty(result);
    match (op, operands) {
        (Op::Select, &[condition, then, otherwise]) => {
            let args = [condition, expansion.operand(then), expansion.operand(otherwise)];
            let chosen = observer.terms().make(Kind::Pure(op, Flags::NONE), ty, &args);
            observer.computed(chosen)
        }
        (Op::FloatClass, _) => expansion.step(Step::Exact(op.into()), ty, operands),
        _ => expansion.whole(ty, operands),
    }
}

struct Expansion<'a, O> {
    function: &'a Function,
    op: Op,
    flags: Flags,
    result: Value,
    /// Otherwise it makes no choices. The other side must not spend its own on matching them.
    is_needed: bool,
    observer: &'a mut O,
}

impl<O: Observer> Expansion<'_, O> {
    fn whole(&mut self, ty: Type, operands: &[Term]) -> Term {
        let (mut operands, from) = (Operands::from(operands), self.ty(operands[0]));
        // As a sum, it gives a wished-for zero when each operand is that zero.
        if self.op == Op::Float(FloatOp::Sub) && self.flags.contains(Flags::NSZ) {
            self.op = Op::Float(FloatOp::Add);
            operands[1] = self.exact(FloatOp::Neg, &operands[1..]);
        }
        operands.iter_mut().filter(|_| from.is_float()).for_each(|it| *it = self.operand(*it));
        let mut value = self.core(ty, &operands);
        let is_rounded = is_arithmetic(self.op) && from.is_float() && ty.is_float();
        if is_rounded {
            for flag in self.flags & loosening_flags(self.op) {
                let rewritten = self.step(Step::Rewritten(self.op.with(flag)), ty, &operands);
                value = self.choice(Freedom::Other(None), &[value, rewritten]);
            }
            value = self.perhaps_flushed(value, self.denormals(ty).output);
        }
        if ty.is_float() && self.flags.contains(Flags::NSZ) {
            value = self.choice(Freedom::Zero(Some(Doubt::SignOfZero)), &[value]);
        }
        if is_rounded {
            let may_signal = self.observer.terms().semantics != Semantics::Cranelift
                && self.op != Op::Float(FloatOp::Canonicalize);
            value = self.as_promised(value);
            value = self.choice(Freedom::Nan { may_signal }, &[value]);
        }
        value
    }

    /// What the operation takes `operand` as.
    fn operand(&mut self, operand: Term) -> Term {
        let (mut value, ty) = (self.as_promised(operand), self.ty(operand));
        value = match self.denormals(ty).input {
            _ if !is_arithmetic(self.op) => value,
            flush @ (Flush::KeepingSign | Flush::ToPositive) => {
                let flushed = self.flushed(value, flush == Flush::KeepingSign);
                self.choice(Freedom::Other(Some(Doubt::Flushing)), &[flushed, value])
            }
            flush => self.perhaps_flushed(value, flush),
        };
        if self.flags.contains(Flags::NSZ) && !matches!(self.op, Op::FloatCompare(_)) {
            let doubt = is_min_or_max(self.op).then_some(Doubt::SignOfZero);
            value = self.choice(Freedom::Zero(doubt), &[value]);
        }
        value
    }

    fn core(&mut self, ty: Type, operands: &[Term]) -> Term {
        match self.op {
            Op::Float(FloatOp::MulAdd) => {
                let Denormals { input, output } = self.denormals(ty);
                let product = self.exact(FloatOp::Mul, &operands[..2]);
                let product = [input, output]
                    .into_iter()
                    .fold(product, |product, flush| self.perhaps_flushed(product, flush));
                let product = self.choice(Freedom::Nan { may_signal: true }, &[product]);
                let ways = [
                    self.exact(FloatOp::Add, &[product, operands[2]]),
                    self.exact(FloatOp::Fma, operands),
                ];
                self.choice(Freedom::Other(None), &ways)
            }
            Op::Float(op @ (FloatOp::MinNum | FloatOp::MaxNum)) => {
                let op =
                    if op == FloatOp::MinNum { FloatOp::MinimumNum } else { FloatOp::MaximumNum };
                let ways = [self.exact(op, operands), self.step(Step::Lax(op), ty, operands)];
                self.choice(Freedom::Other(Some(Doubt::LaxMinimum)), &ways)
            }
            op => self.step(Step::Exact(op.with(self.flags - Flags::FAST_MATH)), ty, operands),
        }
    }

    /// `value`, or poison if it breaks `nnan` or `ninf`.
    fn as_promised(&mut self, value: Term) -> Term {
        let (mut excluded, ty) = (FloatClasses::empty(), self.ty(value));
        excluded.set(FloatClasses::NAN, self.flags.contains(Flags::NNAN));
        excluded.set(FloatClasses::INFINITY, self.flags.contains(Flags::NINF));
        if excluded.is_empty() { value } else { self.step(Step::Excluding(excluded), ty, &[value]) }
    }

    fn perhaps_flushed(&mut self, value: Term, flush: Flush) -> Term {
        let (signs, doubt): (&[bool], _) = match flush {
            Flush::Never => (&[], None),
            Flush::KeepingSign => (&[true], None),
            Flush::ToPositive => (&[false], None),
            Flush::Dynamic => (&[true, false], Some(Doubt::Flushing)),
        };
        signs.iter().fold(value, |value, &keeps_sign| {
            let flushed = self.flushed(value, keeps_sign);
            self.choice(Freedom::Other(doubt), &[value, flushed])
        })
    }

    fn flushed(&mut self, value: Term, keeps_sign: bool) -> Term {
        let ty = self.ty(value);
        self.step(Step::Flushed { keeps_sign }, ty, &[value])
    }

    fn exact(&mut self, op: FloatOp, operands: &[Term]) -> Term {
        let ty = self.ty(operands[0]);
        self.step(Step::Exact(Op::Float(op).into()), ty, operands)
    }

    fn choice(&mut self, freedom: Freedom, operands: &[Term]) -> Term {
        let (step, ty) = (Step::Choice(freedom), self.ty(operands[0]));
        let terms = self.observer.terms();
        let mut args = Operands::from(operands);
        args.push(terms.int(ty, 0));
        let question = terms.make(Kind::Float(step), ty, &args);
        if self.is_needed {
            args[operands.len()] = self.observer.wish(question, self.result);
        }
        self.step(step, ty, &args)
    }

    fn step(&mut self, step: Step, ty: Type, args: &[Term]) -> Term {
        let term = self.observer.terms().make(Kind::Float(step), ty, args);
        self.observer.computed(term)
    }

    fn denormals(&self, ty: Type) -> Denormals {
        ty.float_kind().map(|kind| self.function.notes.denormals_of(kind)).unwrap_or_default()
    }

    fn ty(&mut self, term: Term) -> Type {
        self.observer.terms()[term].ty
    }
}

/// The flags that let a compiler rewrite `op` into something that gives another number.
fn loosening_flags(op: Op) -> Flags {
    use FloatOp::*;
    let rounding = Flags::REASSOC | Flags::CONTRACT;
    match op {
        Op::Float(Div | Rem) => Flags::REWRITES,
        Op::Float(Sqrt) => rounding | Flags::AFN,
        Op::Float(Add | Sub | Mul | Fma | MulAdd) => rounding,
        Op::FloatConvert(FloatConversion::Narrow) => rounding,
        _ => Flags::NONE,
    }
}

fn is_min_or_max(op: Op) -> bool {
    use FloatOp::*;
    matches!(op, Op::Float(Minimum | Maximum | MinNum | MaxNum | MinimumNum | MaximumNum))
}
