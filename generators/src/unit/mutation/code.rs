//! Adds, deletes, repeats and moves instructions, and brings them in from another function.

use phizz_llvm::intrinsics::types_in;
use phizz_llvm::rules::{has_particular_operands, lane_of, starts_a_block};
use phizz_llvm::{Function, Instruction, Name, Op, Operand, Type, Value};
use rustc_hash::FxHashMap;

use super::editor::{Editor, Point};
use super::numbers::{is_numeric, lanes, length, mask};
use super::vocabulary::{Operation, observation};
use crate::Feature;

/// How many levels of an expression are spliced in, at most.
const DEEPEST_SPLICE: usize = 4;

/// Whether the instruction can be anywhere in a block, and can be there twice.
pub(super) fn is_loose(instruction: &Instruction) -> bool {
    !starts_a_block(instruction)
        && !instruction.op.is_terminator()
        && !matches!(instruction.op, Op::Alloca { .. })
        && instruction.op.call().is_none_or(|call| call.bundles.is_empty())
}

/// Whether the instruction only computes numbers from numbers, and so means the same in any module.
fn is_portable(instruction: &Instruction) -> bool {
    let values = instruction.op.operands().into_iter().skip(instruction.op.call().is_some().into());
    let is_plain = |operand: &Operand| {
        is_numeric(&operand.ty)
            && (matches!(operand.value, Value::Local(_)) || lanes(operand).is_some())
    };
    is_loose(instruction)
        && instruction.result.is_some()
        && (instruction.op.call().is_none() || Operation::of(&instruction.op).is_some())
        && values.clone().all(is_plain)
        && !types_in(instruction).iter().any(|ty| matches!(ty, Type::Named(_)))
}

impl Editor<'_, '_, '_> {
    /// Adds an operation that has `value` among its operands.
    fn operate_on(&mut self, value: Operand, point: &mut Point) -> Option<Operand> {
        let (ty, operation) = (value.ty.clone(), Operation::draw(self.dice, &value.ty)?);
        let others = (1..operation.arity()).map(|_| self.value(&ty, *point));
        let mut operands = others.collect::<Option<Vec<Operand>>>()?;
        operands.insert(usize::from(self.dice.chance(25)).min(operands.len()), value);
        let (op, place) = (operation.apply(self.dice, ty, operands)?, *point);
        let is_allowed =
            op.call().is_none() || self.vocabulary.allowed.has(Feature::DerivedOperations);
        let result = self.emit(point, op).filter(|_| is_allowed);
        if self.vocabulary.allowed.has(Feature::Promises) && self.dice.chance(35) {
            self.toggle_flag_at(place);
        }
        result
    }

    /// Adds a little code that makes another value of the same type from `value`.
    fn derive(&mut self, value: Operand, point: &mut Point) -> Option<Operand> {
        let ty = value.ty.clone();
        match self.dice.below(12) {
            0 => self.emit(point, Op::Freeze(value)),
            1 | 2 => {
                let other = ty.with_lane(self.other_scalar(lane_of(&ty))?);
                let mut there = self.convert(value, &other, point)?;
                if self.dice.chance(50) {
                    there = self.operate_on(there, point)?;
                }
                self.convert(there, &ty, point)
            }
            3 | 4 => {
                let condition = self.test(value.clone(), point)?;
                let mut sides = [value, self.value(&ty, *point)?];
                self.dice.shuffle(&mut sides);
                let [left, right] = sides;
                self.emit(point, Op::Select([condition, left, right]))
            }
            5 => {
                let condition = self.test(value, point)?;
                self.convert(condition, &ty, point)
            }
            6 | 7 if let Some(length) = length(&ty) => {
                let other = self.value(&ty, *point)?;
                let sources =
                    (0..length).map(|_| Some(self.dice.below(2 * length as usize) as u64));
                let mask = mask(sources);
                self.emit(point, Op::ShuffleVector([value, other, mask]))
            }
            _ => self.operate_on(value, point),
        }
    }

    /// Makes one small change to the instruction at `point`, if the kind that is drawn suits it.
    pub(super) fn tweak(&mut self, point: Point) -> Option<()> {
        match self.dice.below(5) {
            0 => self.change_predicate_at(point).or_else(|| self.change_operation_at(point)),
            1 => self.swap_operands_at(point),
            _ if self.vocabulary.allowed.has(Feature::Promises) => self.toggle_flag_at(point),
            _ => None,
        }
    }
}

pub(super) fn insert(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let chosen = editor.choose_use(|operand| is_numeric(&operand.ty))?;
    editor.replace(chosen, Editor::derive)
}

/// Many rewrites apply only if a value has one use, or do more if it has.
pub(super) fn add_use(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|own| own.result.is_some() && !own.op.is_terminator())?;
    let value = editor.result_of(&editor[point]).filter(|value| is_numeric(&value.ty))?;
    let last = editor.function.blocks[point.block].instructions.len() - 1;
    let mut place = editor.dice.pick(&[editor.after(point), Point { index: last, ..point }]);
    editor.emit(&mut place, observation(value));
    Some(())
}

/// The uses of what is deleted get one of its operands, or else a new parameter.
pub(super) fn delete(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(is_loose)?;
    let deleted = editor.function.blocks[point.block].instructions.remove(point.index);
    let Some(name) = &deleted.result else { return Some(()) };
    let result = editor.result_of(&deleted)?;
    let values = deleted.op.operands().into_iter().skip(deleted.op.call().is_some().into());
    let alike = values.filter(|operand| operand.ty == result.ty && **operand != result);
    let operand = editor.dice.among(alike).filter(|_| editor.dice.chance(70)).cloned();
    let stand_in = operand.or_else(|| editor.add_parameter(&result.ty))?;
    editor.substitute(name, &stand_in.value);
    Some(())
}

/// Gives one use of a value a copy of its instruction, which may differ a little. A pass will want to merge the two.
pub(super) fn repeat(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|own| is_loose(own) && !has_particular_operands(own))?;
    let copy = editor[point].clone();
    let Some(result) = editor.result_of(&copy) else {
        let end = editor.function.blocks[point.block].instructions.len();
        let index = editor.dice.among(point.index..end)?;
        editor.add(&mut Point { index, ..point }, copy);
        return Some(());
    };
    let chosen = editor.choose_use(|operand| *operand == result)?;
    editor.replace(chosen, |editor, _, point| {
        let (place, twin) = (*point, editor.add(point, copy));
        editor.tweak(place);
        twin
    })?;
    // The first would often be dead otherwise.
    if editor.choose_use(|operand| *operand == result).is_none() {
        (is_numeric(&result.ty) && editor.vocabulary.allowed.has(Feature::Calls)).then_some(())?;
        editor.emit(&mut editor.after(point), observation(result));
    }
    Some(())
}

/// Moves an instruction to any place where its operands are there already, and its users are still to come.
pub(super) fn move_instruction(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let from = editor.choose(is_loose)?;
    let moved = editor.function.blocks[from.block].instructions.remove(from.index);
    let to = editor.choose(|own| !starts_a_block(own)).filter(|&to| to != from)?;
    let (available, result) = (editor.available(to), editor.result_of(&moved));
    let is_there = |it: &&Operand| !matches!(it.value, Value::Local(_)) || available.contains(it);
    moved.op.operands().iter().all(is_there).then_some(())?;
    editor.function.blocks[to.block].instructions.insert(to.index, moved);
    let Some(result) = result else { return Some(()) };
    let mut places =
        editor.uses(|_, _, it| *it == result).into_iter().map(|it| editor.place_of(it));
    places.all(|place| editor.available(place).contains(&result)).then_some(())
}

/// Copies an expression out of the donor.
struct Graft<'a> {
    definitions: FxHashMap<&'a Name, &'a Instruction>,
    copies: FxHashMap<&'a Name, Operand>,
    /// The value that the expression replaces, until it has become one of its leaves.
    stock: Option<Operand>,
}

impl<'a> Graft<'a> {
    fn copy(
        &mut self,
        editor: &mut Editor<'_, '_, '_>,
        operand: &'a Operand,
        depth: usize,
        point: &mut Point,
    ) -> Option<Operand> {
        let Value::Local(name) = &operand.value else { return Some(operand.clone()) };
        if let Some(copy) = self.copies.get(name) {
            return Some(copy.clone());
        }
        let copy = match self.definitions.get(name).filter(|_| depth > 0) {
            Some(instruction) => self.copy_instruction(editor, instruction, depth - 1, point),
            None => {
                let leaf = self.stock.take().or_else(|| editor.value(&operand.ty, *point))?;
                editor.convert(leaf, &operand.ty, point)
            }
        }?;
        self.copies.insert(name, copy.clone());
        Some(copy)
    }

    fn copy_instruction(
        &mut self,
        editor: &mut Editor<'_, '_, '_>,
        original: &'a Instruction,
        depth: usize,
        point: &mut Point,
    ) -> Option<Operand> {
        let mut copy = Instruction { attachments: Vec::new(), ..original.clone() };
        copy.op.call_mut().into_iter().for_each(|call| call.trailing.clear());
        for (new, old) in copy.op.operands_mut().into_iter().zip(original.op.operands()) {
            *new = self.copy(editor, old, depth, point)?;
        }
        editor.add(point, copy)
    }
}

/// Passes an operand through an expression of the donor's.
pub(super) fn splice(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let donor: &Function = editor.donor.functions.first()?;
    let portable = Vec::from_iter(donor.instructions().filter(|own| is_portable(own)));
    let (root, depth) = (*editor.dice.among(portable.iter())?, editor.dice.below(DEEPEST_SPLICE));
    let definitions =
        portable.iter().filter_map(|&own| Some((own.result.as_ref()?, own))).collect();
    let ty = editor.donor.result_type(&root.op).filter(is_numeric)?;
    let alike = editor.choose_use(|operand| operand.ty == ty);
    let chosen = alike.or_else(|| editor.choose_use(|operand| is_numeric(&operand.ty)))?;
    editor.replace(chosen, |editor, old, point| {
        let mut graft =
            Graft { definitions, copies: FxHashMap::default(), stock: Some(old.clone()) };
        let grown = graft.copy_instruction(editor, root, depth, point)?;
        editor.convert(grown, &old.ty, point)
    })
}
