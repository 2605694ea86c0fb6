//! Puts a run of instructions under a branch, or into a loop.

use phizz_llvm::rules::is_ordinary;
use phizz_llvm::{BinaryOp, Block, Instruction, Name, Op, Operand, Predicate, Type, Value};

use super::code::is_loose;
use super::editor::{Editor, Point, Use};
use super::numbers::{is_numeric, is_scalar, write};

const LONGEST_RUN: usize = 8;

/// The indices of three blocks that were one. Each jumps to the next.
struct Split {
    head: usize,
    body: usize,
    tail: usize,
}

impl Editor<'_, '_, '_> {
    fn name_of(&self, block: usize) -> Name {
        self.function.blocks[block].name.clone()
    }

    fn end_of(&self, block: usize) -> Point {
        Point { block, index: self.function.blocks[block].instructions.len() - 1 }
    }

    /// Moves the instructions from `point` on into a new block, which comes next.
    fn split_at(&mut self, Point { block, index }: Point) {
        let (old, name) = (self.name_of(block), self.fresh_name());
        for instruction in self.function.instructions_mut() {
            if let Op::Phi(_, inputs) = &mut instruction.op {
                let sources = inputs.iter_mut().map(|(_, source)| source);
                sources.filter(|source| **source == old).for_each(|source| *source = name.clone());
            }
        }
        let head = &mut self.function.blocks[block].instructions;
        let instructions = head.split_off(index);
        head.push(Instruction::new(None, Op::Br(name.clone())));
        self.function.blocks.insert(block + 1, Block { name, instructions });
    }

    /// Gives a random run of instructions a block of its own.
    fn isolate_run(&mut self) -> Option<Split> {
        let Point { block, index } = self.choose(is_loose)?;
        let instructions = &self.function.blocks[block].instructions;
        let is_one = |instruction: &&Instruction| is_loose(instruction);
        let before = instructions[..index].iter().rev().take_while(is_one).count();
        let after = instructions[index..].iter().take_while(is_one).count();
        let [back, on] = [(); 2].map(|()| self.dice.below(LONGEST_RUN));
        self.split_at(Point { block, index: index + after.min(on + 1) });
        self.split_at(Point { block, index: index - before.min(back) });
        Some(Split { head: block, body: block + 1, tail: block + 2 })
    }

    fn results_in(&self, block: usize) -> Vec<Operand> {
        let instructions = self.function.blocks[block].instructions.iter();
        instructions.filter_map(|instruction| self.result_of(instruction)).collect()
    }

    fn add_phi(&mut self, block: usize, inputs: [(Operand, usize); 2]) -> Option<Operand> {
        let inputs = inputs.map(|(input, source)| (input, self.name_of(source)));
        self.emit(&mut Point { block, index: 0 }, Op::Phi(inputs[0].0.ty.clone(), inputs.into()))
    }

    /// Adds a copy of `block` at the end of the function, with a change or two. It gives the index of the copy.
    fn add_twin(&mut self, block: usize) -> Option<usize> {
        let mut originals = self.function.blocks[block].instructions.clone();
        let (name, twin) = (self.fresh_name(), self.function.blocks.len());
        self.function.blocks.push(Block { name, instructions: vec![originals.pop()?] });
        let mut copies: Vec<(Operand, Operand)> = Vec::new();
        for mut instruction in originals {
            let (result, place) = (self.result_of(&instruction), self.end_of(twin));
            for operand in instruction.op.operands_mut() {
                let copy = copies.iter().find(|(original, _)| original == operand);
                *operand = copy.map_or(&*operand, |(_, copy)| copy).clone();
            }
            copies.extend(result.zip(self.add(&mut { place }, instruction)));
            if self.dice.chance(40) {
                self.tweak(place);
            }
        }
        Some(twin)
    }
}

/// The other side of the branch skips the run, or does nearly the same.
pub(super) fn wrap_in_branch(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let Split { head, body, tail } = editor.isolate_run()?;
    let other = if editor.dice.chance(40) { editor.add_twin(body)? } else { head };
    let twins = editor.results_in(other);
    for (index, result) in editor.results_in(body).into_iter().enumerate() {
        let is_outside = |used: &Use| used.user.block != body;
        let mut uses = editor.uses(|_, _, operand| *operand == result);
        uses.retain(is_outside);
        if uses.is_empty() {
            continue;
        }
        let skipped = match other == head {
            true => editor.value(&result.ty, editor.end_of(head))?,
            false => twins[index].clone(),
        };
        is_ordinary(&result.ty).then_some(())?;
        // The phi is made first, since it moves the uses in its own block.
        let joined = editor.add_phi(tail, [(result.clone(), body), (skipped, other)])?;
        let phi = Point { block: tail, index: 0 };
        for used in editor.uses(|_, _, operand| *operand == result) {
            if is_outside(&used) && used.user != phi {
                *editor[used.user].op.operands_mut().swap_remove(used.operand) = joined.clone();
            }
        }
    }
    let mut end = editor.end_of(head);
    let condition = match editor.local(end, is_scalar).filter(|_| editor.dice.chance(80)) {
        Some(condition) if condition.ty == Type::BOOL => condition,
        Some(subject) => editor.test(subject, &mut end)?,
        None => editor.add_parameter(&Type::BOOL)?,
    };
    let mut targets = [body, if other == head { tail } else { other }].map(|it| editor.name_of(it));
    editor.dice.shuffle(&mut targets);
    editor[end].op = Op::CondBr(condition, targets);
    Some(())
}

/// One operand in the run becomes the loop's counter, or what an earlier trip computed.
pub(super) fn wrap_in_loop(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let Split { head, body, tail } = editor.isolate_run()?;
    let (results, mut start) = (editor.results_in(body), editor.end_of(head));
    let before = editor.available(start);
    let is_invariant = |operand: &Operand| {
        is_numeric(&operand.ty)
            && (before.contains(operand) || !matches!(operand.value, Value::Local(_)))
    };
    let mut tries = std::iter::repeat_with(|| editor.choose_use(is_invariant)).take(20).flatten();
    let mut chosen = tries.find(|chosen| chosen.user.block == body)?;
    let old = editor.operand(chosen);

    let ty =
        Some(old.ty.clone()).filter(|ty| matches!(ty, Type::Int(8..))).unwrap_or(Type::Int(32));
    let first = editor.dice.pick(&[0, 0, 1, -2]);
    let bound = match editor.add_parameter(&ty).filter(|_| editor.dice.chance(50)) {
        Some(any) => editor.emit(&mut start, Op::Binary(BinaryOp::And, [any, write(&ty, 15)?]))?,
        None => write(&ty, editor.dice.pick(&[2, 3, 4, 8, 17]))?,
    };
    let counter = editor.add_phi(body, [(write(&ty, first)?, head), (write(&ty, 0)?, body)])?;
    let mut end = editor.end_of(body);
    let next =
        editor.emit(&mut end, Op::Binary(BinaryOp::Add, [counter.clone(), write(&ty, 1)?]))?;
    *editor[Point { block: body, index: 0 }].op.operands_mut().pop()? = next.clone();
    let goes_on = editor.emit(&mut end, Op::ICmp(Predicate::Slt, [next, bound]))?;
    editor[end].op = Op::CondBr(goes_on, [body, tail].map(|block| editor.name_of(block)));
    chosen.user.index += 1;

    let carried = editor.dice.among(results.into_iter().filter(|result| result.ty == old.ty));
    let varying = match carried.filter(|_| editor.dice.chance(60)) {
        Some(carried) => {
            chosen.user.index += 1;
            editor.add_phi(body, [(old, head), (carried, body)])?
        }
        None => counter,
    };
    editor.replace(chosen, |editor, old, point| editor.convert(varying, &old.ty, point))
}
