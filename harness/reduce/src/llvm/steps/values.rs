//! Steps that remove instructions and simplify operands.

use phizz_llvm::rules::{
    callee, calls_any, has_particular_operands, is_intrinsic, is_one, is_ordinary, is_tied,
    is_zero, one, zero,
};
use phizz_llvm::{Brackets, Function, GlobalKind, Instruction, Name, Op, Operand, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit_bodies;
use crate::llvm::mend::{StandIn, Substitution};
use crate::llvm::{Case, Sites};

fn is_removable(instruction: &Instruction) -> bool {
    !instruction.op.is_terminator()
        && !matches!(instruction.op, Op::LandingPad { .. })
        && !is_tied(instruction)
}

/// Deletes the chosen instructions among those that `is_site` accepts, and returns whether there were any.
fn delete(
    function: &mut Function,
    sites: &mut Sites,
    is_site: impl Fn(&Instruction) -> bool,
) -> bool {
    // A tied instruction may need the very operands that it has.
    let tied = function.instructions().filter(|instruction| is_tied(instruction));
    let needed = FxHashSet::from_iter(tied.flat_map(locals_used_by).cloned());
    let is_needed = |instruction: &Instruction| {
        matches!(instruction.op, Op::Alloca { .. })
            && instruction.result.as_ref().is_some_and(|name| needed.contains(name))
    };
    let count = function.instructions().count();
    for block in &mut function.blocks {
        block.retain(|instruction| {
            let may_go = is_removable(instruction) && !is_needed(instruction);
            !(may_go && is_site(instruction) && sites.next_is_chosen())
        });
    }
    function.instructions().count() < count
}

fn locals_used_by(instruction: &Instruction) -> impl Iterator<Item = &Name> {
    instruction.op.operands().into_iter().filter_map(|operand| match &operand.value {
        Value::Local(name) => Some(name),
        _ => None,
    })
}

pub(super) fn instructions_to_parameters(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Parameter, |function| delete(function, sites, |_| true));
}

pub(super) fn instructions_to_zero(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Zero, |function| delete(function, sites, |_| true));
}

/// Deletes an instruction whose value no effect depends on. These lie scattered, so that chunks of
/// neighbours would take many tests to find them.
pub(super) fn dead_code(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Parameter, |function| {
        let makers = function
            .instructions()
            .filter_map(|instruction| Some((instruction.result.as_ref()?, instruction)));
        let makers = FxHashMap::from_iter(makers);
        let has_effect = |instruction: &&Instruction| {
            instruction.result.is_none()
                || instruction.op.call().is_some()
                || !is_removable(instruction)
        };
        let mut pending = Vec::from_iter(function.instructions().filter(has_effect));
        let mut live =
            FxHashSet::from_iter(pending.iter().flat_map(|instruction| instruction.result.clone()));
        while let Some(user) = pending.pop() {
            pending.extend(
                locals_used_by(user)
                    .filter(|&name| live.insert(name.clone()))
                    .filter_map(|name| makers.get(name)),
            );
        }
        delete(function, sites, |instruction| {
            instruction.result.as_ref().is_some_and(|name| !live.contains(name))
        })
    });
}

/// Replaces a load by what was last stored through the same pointer, in the order of the text.
pub(super) fn loads(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Parameter, |function| {
        let (mut stored, mut substitution) = (FxHashMap::default(), Substitution::default());
        let mut is_edited = false;
        for instruction in function.instructions() {
            match (&instruction.op, &instruction.result) {
                (Op::Store { value, pointer, .. }, _) => drop(stored.insert(pointer, value)),
                (Op::Load { ty, pointer, .. }, Some(name)) => {
                    if let Some(value) = stored
                        .get(pointer)
                        .filter(|value| value.ty == *ty && sites.next_is_chosen())
                    {
                        is_edited |= substitution.add(name, &value.value);
                    }
                }
                _ => {}
            }
        }
        substitution.apply(function);
        is_edited
    });
}

/// Replaces an instruction by an earlier one in its block that is the same.
pub(super) fn repeats(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Parameter, |function| {
        let (mut substitution, mut is_edited) = (Substitution::default(), false);
        for block in &function.blocks {
            let mut firsts = FxHashMap::default();
            for instruction in block.instructions.iter().filter(|own| is_removable(own)) {
                let Some(name) = &instruction.result else { continue };
                let first = *firsts.entry(&instruction.op).or_insert(name);
                is_edited |= first != name
                    && sites.next_is_chosen()
                    && substitution.add(name, &Value::Local(first.clone()));
            }
        }
        substitution.apply(function);
        is_edited
    });
}

/// Replaces an instruction by one of its operands: the one at `index` among those of its own type.
pub(super) fn bypasses(case: &mut Case, sites: &mut Sites, index: usize) {
    let module = &case.module;
    let choose = |instruction: &Instruction| {
        let ty = module.result_type(&instruction.op).filter(|_| is_removable(instruction))?;
        let operands = instruction
            .op
            .operands()
            .into_iter()
            .skip(usize::from(instruction.op.call().is_some()));
        let operand = operands.filter(|operand| operand.ty == ty).nth(index)?;
        Some((instruction.result.clone()?, operand.value.clone()))
    };
    let definitions = module.functions.iter().filter(|function| !function.is_declaration());
    let choices = Vec::from_iter(
        definitions.map(|function| Vec::from_iter(function.instructions().filter_map(choose))),
    );
    let mut choices = choices.into_iter();
    edit_bodies(case, StandIn::Parameter, |function| {
        let (mut substitution, mut is_edited) = (Substitution::default(), false);
        for (name, value) in choices.next().into_iter().flatten() {
            is_edited |= sites.next_is_chosen() && substitution.add(&name, &value);
        }
        substitution.apply(function);
        is_edited
    });
}

/// Replaces an operand or an initializer by `number`, which is 0 or 1.
pub(super) fn operands(Case { module, .. }: &mut Case, sites: &mut Sites, number: i128) {
    let constant = |operand: &Operand| match (&operand.value, &operand.ty) {
        (value, _) if is_zero(value) => None,
        (_, ty) if number == 0 => is_ordinary(ty).then(|| zero(ty)),
        (value, ty) => one(ty).filter(|_| !is_one(value)),
    };
    let variables = module.globals.iter_mut().filter(|global| {
        matches!(global.kind, GlobalKind::Variable | GlobalKind::Constant)
            && !is_intrinsic(&global.name)
    });
    for value in variables.flat_map(|global| &mut global.value) {
        if let Some(constant) = constant(value).filter(|_| sites.next_is_chosen()) {
            value.value = constant;
        }
    }
    // What follows a call such as a `musttail` one must return its result.
    let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks);
    let untied =
        blocks.flat_map(|block| block.instructions.iter_mut().take_while(|own| !is_tied(own)));
    for instruction in untied {
        // The inputs of a phi from one block must stay equal, so equal inputs change together.
        let (is_phi, mut choices) = (matches!(instruction.op, Op::Phi(..)), FxHashMap::default());
        for operand in free_operands(instruction) {
            let Some(constant) = constant(operand) else { continue };
            let is_chosen = match is_phi {
                true => {
                    *choices.entry(operand.value.clone()).or_insert_with(|| sites.next_is_chosen())
                }
                false => sites.next_is_chosen(),
            };
            if is_chosen {
                operand.value = constant;
            }
        }
    }
}

/// Replaces one lane of a constant vector by zero.
pub(super) fn lanes(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let instructions = module.functions.iter_mut().flat_map(Function::instructions_mut);
    // The inputs of a phi from one block must stay equal.
    let operands =
        instructions.filter(|own| !matches!(own.op, Op::Phi(..))).flat_map(free_operands);
    for operand in operands {
        let Value::Aggregate(Brackets::Vector, lanes) = &mut operand.value else { continue };
        for lane in lanes.iter_mut().filter(|lane| !is_zero(&lane.value) && sites.next_is_chosen())
        {
            lane.value = zero(&lane.ty);
        }
    }
}

/// Makes a lifetime marker one of no object, so that its `alloca` can go.
pub(super) fn markers(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let instructions = module.functions.iter_mut().flat_map(Function::instructions_mut);
    for marker in instructions.filter(|instruction| calls_any(instruction, &["llvm.lifetime."])) {
        if let Some(object) = marker.op.operands_mut().pop()
            && matches!(object.value, Value::Local(_))
            && sites.next_is_chosen()
        {
            object.value = Value::Poison;
        }
    }
}

/// The operands that may be any value of their type.
fn free_operands(instruction: &mut Instruction) -> Vec<&mut Operand> {
    if has_particular_operands(instruction) {
        return Vec::new();
    }
    // A constant may select a field or a case, or be one that an intrinsic or assembly insists on.
    let (fixed, keeps_constants) = match &instruction.op {
        Op::GetElementPtr { .. } => (0..0, 2..),
        Op::Switch { .. } => (0..0, 1..),
        Op::ShuffleVector(_) | Op::LandingPad { .. } => (0..0, 0..),
        op if let Some(call) = op.call() => {
            let is_plain = call.bundles.is_empty()
                && !matches!(call.callee.value, Value::Asm(_))
                && !callee(call).is_some_and(is_intrinsic);
            (0..1, if is_plain { usize::MAX.. } else { 0.. })
        }
        _ => (0..0, usize::MAX..),
    };
    let operands = instruction.op.operands_mut().into_iter().enumerate();
    let is_free = |(index, operand): &(usize, &mut Operand)| {
        !fixed.contains(index)
            && (matches!(operand.value, Value::Local(_)) || !keeps_constants.contains(index))
    };
    operands.filter(is_free).map(|(_, operand)| operand).collect()
}
