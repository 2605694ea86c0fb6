//! Changes one instruction: its operation, its predicate or its operands.

use phizz_llvm::rules::{is_ordinary, lane_of};
use phizz_llvm::{BinaryOp, CastOp, Instruction, Op, Operand, Predicate, Text, Type};

use super::editor::{Editor, Point};
use super::numbers::{of_lanes, write};
use super::vocabulary::{Operation, is_float};

const PREDICATES: [Predicate; 10] = {
    use Predicate::*;
    [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge]
};
const FLOAT_PREDICATES: [&str; 14] = [
    "oeq", "one", "olt", "ole", "ogt", "oge", "ord", "uno", "ueq", "une", "ult", "ule", "ugt",
    "uge",
];

/// Each of these casts can stand in for the other.
const CAST_TWINS: [[CastOp; 2]; 3] = {
    use CastOp::*;
    [[ZExt, SExt], [UiToFp, SiToFp], [FpToUi, FpToSi]]
};

fn twin_of(op: &Op) -> Option<CastOp> {
    let Op::Cast(cast, ..) = op else { return None };
    CAST_TWINS.into_iter().find(|twins| twins.contains(cast))?.into_iter().find(|it| it != cast)
}

impl Editor<'_, '_, '_> {
    fn comparison(&mut self, operands: [Operand; 2]) -> Op {
        match is_float(&operands[0].ty) {
            true => Op::FCmp(Text::from(self.dice.pick(&FLOAT_PREDICATES)), operands),
            false => Op::ICmp(self.dice.pick(&PREDICATES), operands),
        }
    }

    /// Adds a comparison of `subject` with some other value.
    pub(super) fn test(&mut self, subject: Operand, point: &mut Point) -> Option<Operand> {
        let other = match self.dice.chance(50) {
            true => self.constant(&subject.ty)?,
            false => self.value(&subject.ty, *point)?,
        };
        let comparison = self.comparison([subject, other]);
        self.emit(point, comparison)
    }

    pub(super) fn change_predicate_at(&mut self, point: Point) -> Option<()> {
        let (Op::ICmp(_, operands) | Op::FCmp(_, operands)) = &self[point].op else { return None };
        let new = self.comparison(operands.clone());
        (std::mem::replace(&mut self[point].op, new.clone()) != new).then_some(())
    }

    pub(super) fn change_operation_at(&mut self, point: Point) -> Option<()> {
        let old = self[point].clone();
        let result = self.module.result_type(&old.op)?;
        let mut operands = Vec::from_iter(old.op.operands().into_iter().cloned());
        let op = match Operation::of(&old.op) {
            None => Op::Cast(twin_of(&old.op)?, operands.pop()?, result),
            Some(operation) => {
                let values = operands.into_iter().skip(old.op.call().is_some().into());
                // Only the constant that follows the values may be what changes.
                let stays = operation.immediate(self.dice).is_some() && self.dice.chance(50);
                let new = if stays { operation } else { operation.sibling(self.dice)? };
                new.apply(self.dice, result, values.take(operation.arity()).collect())?
            }
        };
        self[point] = Instruction::new(old.result.clone(), op);
        self.inherit_flags(point, old);
        Some(())
    }

    pub(super) fn swap_operands_at(&mut self, point: Point) -> Option<()> {
        let arity = Operation::of(&self[point].op).map_or(0, Operation::arity);
        match &mut self[point].op {
            Op::Binary(_, two) | Op::ICmp(_, two) | Op::FCmp(_, two) => two.swap(0, 1),
            Op::Select(three) => three.swap(1, 2),
            Op::ShuffleVector(three) => three.swap(0, 1),
            Op::CondBr(_, targets) => targets.swap(0, 1),
            Op::Call(call) if arity > 1 => call.arguments.swap(0, 1),
            _ => return None,
        }
        Some(())
    }
}

pub(super) fn change_predicate(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|own| matches!(own.op, Op::ICmp(..) | Op::FCmp(..)))?;
    editor.change_predicate_at(point)
}

pub(super) fn change_operation(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point =
        editor.choose(|own| Operation::of(&own.op).is_some() || twin_of(&own.op).is_some())?;
    editor.change_operation_at(point)
}

pub(super) fn swap_operands(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|own| own.op.operands().len() + own.op.successors().len() > 1)?;
    editor.swap_operands_at(point)
}

pub(super) fn replace_operand(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let chosen = editor.choose_use(|operand| is_ordinary(&operand.ty))?;
    editor.replace(chosen, |editor, old, point| editor.value(&old.ty, *point))
}

/// Turns an `and` or an `or` of conditions into the `select` that does not spread poison, or the reverse.
pub(super) fn respell_logic(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|instruction| match &instruction.op {
        Op::Binary(BinaryOp::And | BinaryOp::Or, [left, _]) => *lane_of(&left.ty) == Type::BOOL,
        Op::Select([condition, left, _]) => condition.ty == left.ty,
        _ => false,
    })?;
    let ty = editor[point].op.operands()[0].ty.clone();
    let [no, yes] = [0, 1].map(|truth| Some(of_lanes(&ty, &[write(&Type::BOOL, truth)?])));
    let op = match editor[point].op.clone() {
        Op::Binary(BinaryOp::And, [left, right]) => Op::Select([left, right, no?]),
        Op::Binary(_, [left, right]) => Op::Select([left, yes?, right]),
        Op::Select([left, chosen, right]) if Some(&chosen) == yes.as_ref() => {
            Op::Binary(BinaryOp::Or, [left, right])
        }
        Op::Select([left, right, _]) => Op::Binary(BinaryOp::And, [left, right]),
        _ => return None,
    };
    editor[point] = Instruction::new(editor[point].result.clone(), op);
    Some(())
}
