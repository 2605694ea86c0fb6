//! Generates arithmetic, which is all done in one type, as C's promotions have it.

use std::cmp::Ordering;

use super::function::Writer;
use super::places::Rights;
use super::types::{LENGTH, Type};
use crate::{Feature, constants};

#[derive(Clone)]
pub(super) struct Number {
    pub(super) text: String,
    /// Whether it fits 16 bits with a sign, so that one operation on two such numbers cannot overflow.
    pub(super) is_small: bool,
}

impl Number {
    pub(super) fn small(number: i128) -> Number {
        Number { text: number.to_string(), is_small: true }
    }
}

impl Writer<'_, '_, '_> {
    pub(super) fn word(&self) -> Type {
        Type::Int(self.program.types.word())
    }

    pub(super) fn expression(&mut self, depth: usize) -> Number {
        match self.dice.below(if depth == 0 { 7 } else { 12 }) {
            0 | 1 => Number::small(constants::small(self.dice)),
            2 if let Some(counter) = self.counters.last() => counter.clone(),
            2 | 3 if let Some(known) = self.dice.among(self.numbers.iter()) => known.clone(),
            ..7 => {
                let place = self.scalar(Rights::READ);
                self.load(&place)
            }
            _ => {
                let operands = [self.expression(depth - 1), self.expression(0)];
                let op = self.dice.pick(&["add", "add", "sub", "mul", "and", "or", "xor"]);
                self.binary(op, operands)
            }
        }
    }

    pub(super) fn binary(&mut self, op: &str, [a, b]: [Number; 2]) -> Number {
        let may_promise = a.is_small && b.is_small && self.program.features.has(Feature::Promises);
        let flag = if may_promise && matches!(op, "add" | "sub" | "mul") { " nsw" } else { "" };
        let word = self.word();
        Number {
            text: self.value(format_args!("{op}{flag} {word} {}, {}", a.text, b.text)),
            is_small: false,
        }
    }

    pub(super) fn condition(&mut self) -> String {
        let ([a, b], word) = ([self.expression(1), self.expression(0)], self.word());
        let cond = self.dice.pick(&["slt", "sgt", "ult", "ne", "eq", "sle"]);
        self.value(format_args!("icmp {cond} {word} {}, {}", a.text, b.text))
    }

    /// A number below the length of an array.
    pub(super) fn bounded(&mut self) -> Number {
        let operands = [self.expression(0), Number::small((LENGTH - 1).into())];
        Number { is_small: true, ..self.binary("and", operands) }
    }

    /// An `i64` that is an index of an array.
    pub(super) fn index(&mut self) -> String {
        let counter = self.dice.among(self.counters.iter()).cloned();
        let index = counter.unwrap_or_else(|| self.bounded());
        self.convert(index, 8)
    }

    /// Makes a number of an integer of so many `bytes`.
    pub(super) fn promote(&mut self, value: String, bytes: u32) -> Number {
        let extension = if bytes == 1 && self.dice.chance(50) { "zext" } else { "sext" };
        Number {
            text: self.resize(value, [bytes, self.program.types.word()], extension),
            is_small: bytes <= 2,
        }
    }

    pub(super) fn convert(&mut self, number: Number, bytes: u32) -> String {
        let is_literal = !number.text.starts_with('%');
        if is_literal {
            number.text
        } else {
            self.resize(number.text, [self.program.types.word(), bytes], "sext")
        }
    }

    fn resize(&mut self, value: String, [from, to]: [u32; 2], extension: &str) -> String {
        let op = match from.cmp(&to) {
            Ordering::Equal => return value,
            Ordering::Less => extension,
            Ordering::Greater => "trunc",
        };
        self.value(format_args!("{op} {} {value} to {}", Type::Int(from), Type::Int(to)))
    }
}
