//! What all mutations share: choosing a place in a function, finding values that can be used there, and adding code.

use phizz_llvm::rules::{callee, calls_any, has_particular_operands, is_intrinsic, starts_a_block};
use phizz_llvm::{
    Flow, Function, Instruction, Module, Name, Op, Operand, Parameter, PartMut, Type, Value, Walk,
};

use super::numbers::is_numeric;
use super::vocabulary::{Operation, Vocabulary};
use crate::dice::Dice;

/// A function that has this many parameters gets no more.
const MOST_PARAMETERS: usize = 6;

pub(super) struct Editor<'e, 'a, 'data> {
    pub(super) dice: &'e mut Dice<'a, 'data>,
    pub(super) module: &'e Module,
    pub(super) donor: &'e Module,
    pub(super) vocabulary: Vocabulary,
    /// A copy of one of the module's functions.
    pub(super) function: Function,
    /// Whether nothing calls it, so that its parameters and its result may change.
    pub(super) may_retype: bool,
}

/// The place of an instruction. New code goes just before that instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Point {
    pub(super) block: usize,
    pub(super) index: usize,
}

/// One operand of one instruction.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub(super) user: Point,
    pub(super) operand: usize,
}

impl std::ops::Index<Point> for Editor<'_, '_, '_> {
    type Output = Instruction;

    fn index(&self, Point { block, index }: Point) -> &Instruction {
        &self.function.blocks[block].instructions[index]
    }
}

impl std::ops::IndexMut<Point> for Editor<'_, '_, '_> {
    fn index_mut(&mut self, Point { block, index }: Point) -> &mut Instruction {
        &mut self.function.blocks[block].instructions[index]
    }
}

pub(super) fn points(function: &Function) -> impl Iterator<Item = (Point, &Instruction)> + Clone {
    function.blocks.iter().enumerate().flat_map(|(block, own)| {
        let instructions = own.instructions.iter().enumerate();
        instructions.map(move |(index, instruction)| (Point { block, index }, instruction))
    })
}

/// Whether any other value of the same type may take the place of this operand.
fn is_replaceable(instruction: &Instruction, index: usize, operand: &Operand) -> bool {
    let is_local = matches!(operand.value, Value::Local(_));
    match &instruction.op {
        Op::ShuffleVector(_) => index < 2,
        Op::Switch { .. } => index == 0,
        // A later index may select a field.
        Op::GetElementPtr { .. } => index < 2 || is_local,
        Op::Alloca { .. } | Op::LandingPad { .. } | Op::IndirectBr(..) | Op::Resume(_) => false,
        op if let Some(call) = op.call() => match index.checked_sub(1) {
            None => false,
            Some(argument) if let Some(operation) = Operation::of(op) => {
                argument < operation.arity()
            }
            Some(argument) if calls_any(instruction, &["llvm.mem"]) => argument < 3,
            _ if callee(call).is_some_and(is_intrinsic) => {
                is_local && !has_particular_operands(instruction)
            }
            _ => true,
        },
        _ => true,
    }
}

impl Editor<'_, '_, '_> {
    /// The place of a random instruction that `suits`.
    pub(super) fn choose(&mut self, suits: impl Fn(&Instruction) -> bool) -> Option<Point> {
        let suitable = points(&self.function).filter(|(_, instruction)| suits(instruction));
        Some(self.dice.among(suitable)?.0)
    }

    /// The operands that `suits` accepts. It is also told the instruction of each, and its index there.
    pub(super) fn uses(&self, suits: impl Fn(&Instruction, usize, &Operand) -> bool) -> Vec<Use> {
        let mut uses = Vec::new();
        for (user, instruction) in points(&self.function) {
            let operands = instruction.op.operands().into_iter().enumerate();
            let suitable = operands.filter(|&(index, it)| suits(instruction, index, it));
            uses.extend(suitable.map(|(operand, _)| Use { user, operand }));
        }
        uses
    }

    /// A random operand that `suits` and can be replaced.
    pub(super) fn choose_use(&mut self, suits: impl Fn(&Operand) -> bool) -> Option<Use> {
        let uses = self.uses(|user, index, it| suits(it) && is_replaceable(user, index, it));
        let chosen = self.dice.among(uses.into_iter())?;
        // What an `invoke` gives does not exist before it.
        let place = self.place_of(chosen);
        (place == chosen.user || self[place].result.is_none()).then_some(chosen)
    }

    pub(super) fn operand(&self, Use { user, operand }: Use) -> Operand {
        self[user].op.operands()[operand].clone()
    }

    /// Where the operand is needed. For a phi, that is the end of the block that it comes from.
    pub(super) fn place_of(&self, Use { user, operand }: Use) -> Point {
        let Op::Phi(_, inputs) = &self[user].op else { return user };
        let mut blocks = self.function.blocks.iter();
        let block = blocks.position(|block| block.name == inputs[operand].1).unwrap_or(user.block);
        Point { block, index: self.function.blocks[block].instructions.len() - 1 }
    }

    /// Replaces an operand by what `make` gives, which may add code at the point that it is given.
    pub(super) fn replace(
        &mut self,
        chosen: Use,
        make: impl FnOnce(&mut Self, Operand, &mut Point) -> Option<Operand>,
    ) -> Option<()> {
        let (old, mut point) = (self.operand(chosen), self.place_of(chosen));
        let is_phi = matches!(self[chosen.user].op, Op::Phi(..));
        let new = make(self, old.clone(), &mut point).filter(|new| *new != old)?;
        match &mut self[if is_phi { chosen.user } else { point }].op {
            Op::Phi(_, inputs) => {
                // Two edges from one block must bring the same value.
                let source = inputs[chosen.operand].1.clone();
                let parallel = inputs.iter_mut().filter(|(_, from)| *from == source);
                parallel.for_each(|(input, _)| *input = new.clone());
            }
            op => *op.operands_mut().swap_remove(chosen.operand) = new,
        }
        Some(())
    }

    /// Gives every use of the value `name` another.
    pub(super) fn substitute(&mut self, name: &Name, new: &Value) {
        self.function.walk_mut(&mut |part| {
            if let PartMut::Operand(Operand { value, .. }) = part
                && matches!(value, Value::Local(own) if own == name)
            {
                *value = new.clone();
            }
        });
    }

    pub(super) fn result_of(&self, instruction: &Instruction) -> Option<Operand> {
        let name = instruction.result.clone()?;
        Some(Operand::new(self.module.result_type(&instruction.op)?, Value::Local(name)))
    }

    /// The first point after `point` at which code can be added.
    pub(super) fn after(&self, point: Point) -> Point {
        let rest = &self.function.blocks[point.block].instructions[point.index + 1..];
        let skipped = rest.iter().take_while(|instruction| starts_a_block(instruction)).count();
        Point { index: point.index + 1 + skipped, ..point }
    }

    /// The parameters and results that can be used at `point`, in the order of the text.
    pub(super) fn available(&self, point: Point) -> Vec<Operand> {
        let flow = Flow::of(&self.function);
        let precedes = |own: Point| match own.block == point.block {
            true => own.index < point.index,
            false => flow.is_reachable(own.block) && flow.dominates(own.block, point.block),
        };
        let earlier = points(&self.function)
            .filter(|&(own, instruction)| precedes(own) && !instruction.op.is_terminator());
        let parameters = self.function.parameters.iter();
        let parameters =
            parameters.map(|it| Operand::new(it.ty.clone(), Value::Local(it.name.clone())));
        parameters.chain(earlier.filter_map(|(_, own)| self.result_of(own))).collect()
    }

    /// A value at `point` that `suits`. Half of the time it is one of the latest.
    pub(super) fn local(&mut self, point: Point, suits: impl Fn(&Type) -> bool) -> Option<Operand> {
        let reach = self.dice.pick(&[3, usize::MAX]);
        let suitable = self.available(point).into_iter().rev().filter(|own| suits(&own.ty));
        self.dice.among(suitable.take(reach))
    }

    /// Some value of type `ty` for use at `point`: an earlier one, a constant or a new parameter.
    pub(super) fn value(&mut self, ty: &Type, point: Point) -> Option<Operand> {
        let first = match self.dice.below(10) {
            ..4 => self.constant(ty),
            4 => self.add_parameter(ty),
            _ => None,
        };
        first.or_else(|| self.local(point, |own| own == ty)).or_else(|| self.constant(ty))
    }

    pub(super) fn add_parameter(&mut self, ty: &Type) -> Option<Operand> {
        let has_room = self.function.parameters.len() < MOST_PARAMETERS;
        (self.may_retype && has_room && (is_numeric(ty) || *ty == Type::PTR)).then_some(())?;
        let (name, attributes) = (self.fresh_name(), Vec::new());
        self.function.parameters.push(Parameter { ty: ty.clone(), attributes, name: name.clone() });
        Some(Operand::new(ty.clone(), Value::Local(name)))
    }

    pub(super) fn fresh_name(&self) -> Name {
        self.function.fresh_names().next().expect("there is no end to them")
    }

    /// Adds `instruction` under a new name, and moves `point` past it. It gives the result, if there is one.
    pub(super) fn add(&mut self, point: &mut Point, instruction: Instruction) -> Option<Operand> {
        let result = instruction.op.has_result().then(|| self.fresh_name());
        let instruction = Instruction { result, ..instruction };
        let operand = self.result_of(&instruction);
        self.function.blocks[point.block].instructions.insert(point.index, instruction);
        point.index += 1;
        operand
    }

    pub(super) fn emit(&mut self, point: &mut Point, op: Op) -> Option<Operand> {
        self.add(point, Instruction::new(None, op))
    }
}
