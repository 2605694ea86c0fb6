//! Writes an *idiom* as one link of a chain, either exactly or with one thing changed.
//!
//! A rotation or a clamp takes more operations than chance would put together. A pass that looks for one goes wrong at its edges,
//! or on something that is nearly it.

use std::sync::LazyLock;

use phizz_ir::{Binary, Cond, Division, FloatCond, FloatOp, Op, Shape, Type, Unary, Value};

use super::Chain;
use crate::counting::any_cond;
use crate::dice::Dice;
use crate::vocabulary::is_shift;
use crate::{Feature, constants};

const NEAR_MISS_PERCENT: usize = 60;

static IDIOMS: LazyLock<Vec<Idiom>> = LazyLock::new(|| {
    let lines = include_str!("idioms.txt").lines().filter(|line| line.starts_with('('));
    lines.map(Idiom::parse).collect()
});

struct Idiom {
    /// Each operation comes before its operands.
    words: Vec<Word>,
    is_for_floats: bool,
    needs: Vec<Feature>,
}

#[derive(Clone, Copy)]
enum Word {
    Op(Op),
    Ordering {
        is_mirrored: bool,
    },
    Over,
    Back,
    /// `x`, `y` or `z`.
    Variable(usize),
    /// A value of the other type that comes from any type.
    Foreign,
    /// `C` or `D`.
    Unknown(usize),
    /// A number that follows from the width and the shift count.
    Measure(fn(i128, i128) -> i128),
    Literal(f64),
}

impl Idiom {
    fn parse(line: &str) -> Idiom {
        let words = line.split([' ', '(', ')']).filter(|word| !word.is_empty());
        let words = Vec::from_iter(words.map(Word::parse));
        let ops =
            words.iter().filter_map(|word| if let Word::Op(op) = word { Some(*op) } else { None });
        Idiom {
            is_for_floats: ops.clone().any(|op| matches!(op, Op::Float(_) | Op::FloatCompare(_))),
            needs: ops.filter_map(feature_of).collect(),
            words,
        }
    }

    /// Another operation or constant leaves more of an idiom than another variable does.
    fn word_to_change(&self, dice: &mut Dice<'_, '_>) -> usize {
        let weight = |word: &Word| match word {
            Word::Variable(_) => 1,
            Word::Measure(_) | Word::Unknown(_) | Word::Literal(_) => 3,
            _ => 4,
        };
        dice.weighted(&Vec::from_iter(self.words.iter().map(weight).zip(0..)))
    }
}

fn feature_of(op: Op) -> Option<Feature> {
    match op {
        Op::Binary(op) if is_shift(op) => Some(Feature::Shifts),
        Op::Unary(Unary::Clz | Unary::Ctz | Unary::Popcnt) => Some(Feature::BitCounts),
        Op::Divide(_) => Some(Feature::Division),
        Op::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div) => None,
        Op::Float(_) => Some(Feature::FloatFunctions),
        _ => None,
    }
}

impl Word {
    fn parse(text: &str) -> Word {
        match text {
            "lt" | "gt" => Word::Ordering { is_mirrored: text == "gt" },
            "w" => Word::Foreign,
            "over" => Word::Over,
            "back" => Word::Back,
            "k" => Word::Measure(|_, count| count),
            "K" => Word::Measure(|width, count| width - count),
            "W" => Word::Measure(|width, _| width),
            "S" => Word::Measure(|width, _| width - 1),
            "P" => Word::Measure(|_, count| 1 << count),
            "M" => Word::Measure(|_, count| !(-1 << count)),
            "N" => Word::Measure(|_, count| -1 << count),
            _ if let Some(index) = "xyz".find(text) => Word::Variable(index),
            _ if let Some(index) = "CD".find(text) => Word::Unknown(index),
            _ if let Some(op) = Op::from_name(text) => Word::Op(op),
            _ => Word::Literal(text.parse().expect("an idiom has only known words")),
        }
    }
}

/// A constant has no type until it meets the operand beside it.
#[derive(Clone, Copy)]
enum Operand {
    Value(Value),
    Constant { word: Word, is_changed: bool },
}

/// One use of an idiom.
struct Instance<'c, 'f, 'a, 'data> {
    chain: &'c mut Chain<'f, 'a, 'data>,
    words: std::iter::Enumerate<std::slice::Iter<'static, Word>>,
    /// The index of the word that is changed, if one is.
    changed: Option<usize>,
    ty: Type,
    other_type: Type,
    ordering: Cond,
    count: i128,
    variables: [Option<Value>; 3],
    unknowns: [Option<Value>; 2],
    /// What has been written, so that a part which occurs twice is computed once.
    written: Vec<(Op, Vec<Value>, Value)>,
    converted: Vec<(Value, Value)>,
    is_signed: bool,
}

impl Chain<'_, '_, '_> {
    pub(super) fn idiom(&mut self, value: Value) -> Value {
        let (ty, dice, palette) = (self.ty(value), &mut *self.formula.dice, self.formula.palette);
        let suits = |idiom: &&Idiom| {
            idiom.is_for_floats == ty.is_float()
                && idiom.needs.iter().all(|&feature| palette.features.has(feature))
        };
        let idiom = dice.among(IDIOMS.iter().filter(suits)).expect("some need no feature");
        let others = palette.types.iter().filter(|it| **it != ty && it.is_float() == ty.is_float());
        let width = ty.width() as usize;
        let any_count = dice.below(width);
        let mut instance = Instance {
            words: idiom.words.iter().enumerate(),
            changed: dice.chance(NEAR_MISS_PERCENT).then(|| idiom.word_to_change(dice)),
            ty,
            other_type: dice.among(others.copied()).unwrap_or(ty),
            ordering: dice.pick(&[
                Cond::Slt,
                Cond::Ult,
                Cond::Sgt,
                Cond::Ugt,
                Cond::Sle,
                Cond::Ule,
                Cond::Sge,
                Cond::Uge,
            ]),
            count: (dice.pick(&[
                1,
                2,
                3,
                8,
                width / 2,
                width * 3 / 4,
                width - 1,
                any_count,
                any_count,
            ]) % width) as i128,
            variables: [Some(value), None, None],
            unknowns: [None; 2],
            written: Vec::new(),
            converted: Vec::new(),
            is_signed: dice.chance(50),
            chain: self,
        };
        let result = instance.operand();
        instance.typed(result, ty)
    }
}

impl Instance<'_, '_, '_, '_> {
    fn operand(&mut self) -> Operand {
        let (index, &word) = self.words.next().expect("each operation has its operands");
        let is_changed = self.changed == Some(index);
        Operand::Value(match word {
            Word::Op(op) => self.operation(op, is_changed),
            Word::Ordering { is_mirrored } => {
                let cond = if is_mirrored { self.ordering.swapped() } else { self.ordering };
                self.operation(Op::Compare(cond), is_changed)
            }
            Word::Over => self.conversion(self.other_type, is_changed),
            Word::Back => self.conversion(self.ty, is_changed),
            Word::Foreign => self.chain.stranger(self.other_type),
            Word::Variable(index) => {
                self.variable(if is_changed { usize::from(index == 0) } else { index })
            }
            _ => return Operand::Constant { word, is_changed },
        })
    }

    fn variable(&mut self, index: usize) -> Value {
        let start = self.variables[0].expect("`x` is given");
        *self.variables[index].get_or_insert_with(|| self.chain.companion(start))
    }

    fn conversion(&mut self, to: Type, is_changed: bool) -> Value {
        let operand = self.operand();
        let (value, formula) = (self.typed(operand, self.ty), &mut self.chain.formula);
        let is_known =
            |&&(from, result): &&(Value, Value)| from == value && formula.code.ty(result) == to;
        if let Some(&(_, result)) = self.converted.iter().find(is_known).filter(|_| !is_changed) {
            return result;
        }
        let (from, function) = (formula.code.ty(value), &formula.code.function);
        let result = match function.as_int(value) {
            Some(bits) => formula.code.int(to, constants::converted(from, bits, to)),
            None if to.is_float() => formula.convert(value, to),
            None => formula.code.resize(value, to, self.is_signed != is_changed),
        };
        if to != self.ty {
            self.chain.recall_the_limits_of(from, to);
        }
        self.converted.push((value, result));
        result
    }

    fn operation(&mut self, op: Op, is_changed: bool) -> Value {
        let arity = if let Shape::Fixed { operands, .. } = op.shape() { operands.len() } else { 3 };
        let operands = Vec::from_iter((0..arity).map(|_| self.operand()));
        // The condition of a `select` says nothing of its arms.
        let first = usize::from(op == Op::Select);
        let known = operands[first..].iter().find_map(|operand| match *operand {
            Operand::Value(value) => Some(self.chain.ty(value)),
            Operand::Constant { .. } => None,
        });
        let ty = known.unwrap_or(self.ty);
        let mut operands = Vec::from_iter(operands.into_iter().map(|it| self.typed(it, ty)));
        let dice = &mut *self.chain.formula.dice;
        let op = match op {
            _ if !is_changed => op,
            Op::Select | Op::Binary(_) | Op::Compare(_) if op == Op::Select || dice.chance(15) => {
                operands[first..].reverse();
                op
            }
            _ => (0..3).map(|_| lookalike(dice, op)).find(|&other| other != op).unwrap_or(op),
        };
        let is_same =
            |(own, others, _): &&(Op, Vec<Value>, Value)| *own == op && *others == operands;
        if let Some(&(.., result)) = self.written.iter().find(is_same) {
            return result;
        }
        let result = match op {
            Op::Divide(op) => self.chain.divide_safely(op, [operands[0], operands[1]]),
            Op::Compare(_) | Op::FloatCompare(_) => {
                self.chain.formula.code.value(op, Type::I1, &operands)
            }
            _ => self.chain.formula.code.value(op, ty, &operands),
        };
        self.written.push((op, operands, result));
        result
    }

    fn typed(&mut self, operand: Operand, ty: Type) -> Value {
        let (word, is_changed) = match operand {
            Operand::Value(value) => return value,
            Operand::Constant { word, is_changed } => (word, is_changed),
        };
        let number = match (word, ty.float_kind()) {
            (Word::Unknown(index), _) => {
                let first = *self.unknowns[index].get_or_insert_with(|| self.chain.constant(ty));
                let bits =
                    self.chain.formula.code.function.as_int(first).expect("it is a constant");
                constants::converted(self.chain.ty(first), bits, ty)
            }
            (Word::Measure(measure), _) => measure(self.ty.width().into(), self.count),
            (Word::Literal(number), Some(kind)) => kind.nearest(number) as i128,
            (Word::Literal(number), None) => number as i128,
            _ => unreachable!("it is no constant"),
        };
        let dice = &mut *self.chain.formula.dice;
        let number = match ty.float_kind() {
            _ if !is_changed => number,
            _ if dice.chance(40) => constants::critical(dice, ty),
            Some(kind) => number ^ kind.sign_bit() as i128,
            None => number.wrapping_add(dice.pick(&[1, -1])),
        };
        self.chain.remember(ty, number)
    }
}

/// An operation that is easily taken for `op`, and that needs no other feature.
fn lookalike(dice: &mut Dice<'_, '_>, op: Op) -> Op {
    use Binary::*;
    use Division::*;
    match op {
        Op::Binary(Shl | Lshr | Ashr) => Op::Binary(dice.pick(&[Shl, Lshr, Ashr])),
        Op::Binary(And | Or | Xor) => Op::Binary(dice.pick(&[And, Or, Xor])),
        Op::Binary(_) => Op::Binary(dice.pick(&[Add, Sub, Sub, Or, Xor])),
        Op::Unary(Unary::Neg | Unary::Not) => Op::Unary(dice.pick(&[Unary::Neg, Unary::Not])),
        Op::Unary(_) => Op::Unary(dice.pick(&[Unary::Clz, Unary::Ctz, Unary::Popcnt])),
        Op::Divide(_) => Op::Divide(dice.pick(&[Sdiv, Udiv, Srem, Urem])),
        Op::Compare(_) => Op::Compare(any_cond(dice)),
        Op::FloatCompare(_) => Op::FloatCompare(dice.pick(&FloatCond::ALL)),
        Op::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div) => {
            Op::Float(dice.pick(&[FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div]))
        }
        Op::Float(_) => Op::Float(dice.pick(&[
            FloatOp::Neg,
            FloatOp::Abs,
            FloatOp::Floor,
            FloatOp::Ceil,
            FloatOp::Trunc,
        ])),
        _ => op,
    }
}
