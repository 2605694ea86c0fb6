//! Decodes the records that do not jump.

use arbitrary::Unstructured;
use phizz_ir::{Binary, Format, Op, Type, Value};

use super::{HELPER_PARAMS, Kind, RESULTS, Record, VARIABLES, WINDOW, Writer};
use crate::constants;
use crate::dice::Dice;

/// An operand byte below this names a variable, and any other stands for a constant.
const FIRST_CONSTANT: u8 = 176;

/// Picks by `variant` among the operations that `alike` accepts.
fn operation(variant: u8, alike: fn(&&Op) -> bool) -> Op {
    *Op::ALL.iter().filter(alike).cycle().nth(variant.into()).expect("the table has some")
}

impl Writer {
    pub(super) fn operand(&mut self, record: &Record, index: usize, ty: Type) -> Value {
        let byte = record.operands[index];
        if byte >= FIRST_CONSTANT {
            let mut bytes = record.rest;
            bytes.rotate_left(3 * index);
            return self.code.int(
                ty,
                constants::interesting(&mut Dice::new(&mut Unstructured::new(&bytes)), ty),
            );
        }
        let variable = self.variable(byte);
        self.code.resize(variable, ty, usize::from(byte) / VARIABLES.len() % 2 == 1)
    }

    /// A comparison of the first two operands, in the type of the first.
    pub(super) fn condition(&mut self, record: &Record) -> Value {
        let ty = VARIABLES[usize::from(record.operands[0]) % VARIABLES.len()];
        let operands = [0, 1].map(|index| self.operand(record, index, ty));
        self.code.value(
            operation(record.variant, |op| matches!(op, Op::Compare(_))),
            Type::I1,
            &operands,
        )
    }

    pub(super) fn statement(&mut self, record: &Record) {
        let ty = VARIABLES[usize::from(record.to) % VARIABLES.len()];
        let mut operands = |count: usize| -> Vec<Value> {
            (0..count).map(|index| self.operand(record, index, ty)).collect()
        };
        let (op, operands) = match record.kind {
            Kind::Binary => {
                (operation(record.variant, |op| matches!(op, Op::Binary(_))), operands(2))
            }
            Kind::Unary => {
                (operation(record.variant, |op| matches!(op, Op::Unary(_))), operands(1))
            }
            Kind::Divide => {
                (operation(record.variant, |op| matches!(op, Op::Divide(_))), operands(2))
            }
            Kind::Copy => (Op::Copy, operands(1)),
            Kind::Select => (
                Op::Select,
                vec![self.condition(record), self.operand(record, 2, ty), self.variable(record.to)],
            ),
            Kind::Load => (Op::Load, vec![self.address(record)]),
            Kind::Swap => {
                let (own, other) =
                    (self.variable(record.to), self.alike(record.to, record.operands[0]));
                let parked = self.code.value(Op::Copy, ty, &[other]);
                self.code.assign(other, Op::Copy, &[own]);
                (Op::Copy, vec![parked])
            }
            _ => return self.effect(record, ty),
        };
        let to = self.variable(record.to);
        self.code.assign(to, op, &operands);
    }

    fn effect(&mut self, record: &Record, ty: Type) {
        let (op, operands) = match record.kind {
            // A stored `i1` would not define its whole byte, so an `i8` is stored instead.
            Kind::Store => (
                Op::Store,
                vec![
                    self.address(record),
                    self.operand(record, 1, if ty == Type::I1 { Type::I8 } else { ty }),
                ],
            ),
            Kind::Check => {
                (Op::CheckBounds, [0, 1].map(|index| self.operand(record, index, ty)).to_vec())
            }
            Kind::Call if self.may_call => return self.call(record),
            Kind::Print | Kind::Call => {
                (Op::Output(Format::Line), vec![self.operand(record, 0, ty)])
            }
            _ => return,
        };
        self.code.effect(op, &operands);
    }

    /// Picks by `choice` among the variables that have the type of `model`.
    pub(super) fn alike(&mut self, model: u8, choice: u8) -> Value {
        let ty = VARIABLES[usize::from(model) % VARIABLES.len()];
        let alike = (0..VARIABLES.len()).filter(|&index| VARIABLES[index] == ty);
        self.variable(alike.cycle().nth(choice.into()).expect("the model is one") as u8)
    }

    fn address(&mut self, record: &Record) -> Value {
        let (global, index) = (self.global(), self.operand(record, 0, Type::I64));
        match self.code.function.as_int(index) {
            Some(offset) => self.code.offset(global, (offset % WINDOW as u128) as i128),
            None => {
                let offset = self.code.binary_with(Binary::And, index, WINDOW as i128 - 1);
                self.code.value(Op::PtrAdd, Type::Ptr, &[global, offset])
            }
        }
    }

    fn call(&mut self, record: &Record) {
        let mut operands = vec![self.helper()];
        operands
            .extend((0..HELPER_PARAMS).map(|index| self.alike(index as u8, record.rest[index])));
        let results = self.code.values(Op::Call, &VARIABLES[..RESULTS], &operands);
        // Some calls are made for their effects alone.
        for (index, result) in
            results.into_iter().enumerate().take(usize::from(record.variant) % (RESULTS + 1))
        {
            let to = self.alike(index as u8, record.operands[index]);
            self.code.assign(to, Op::Copy, &[result]);
        }
    }
}
