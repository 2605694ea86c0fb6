//! Makes a module valid again after an edit.
//!
//! A step may delete any value and redirect any edge. Mending then fits each phi to its block's edges, and
//! finds a stand-in for each value that is gone or no longer dominates its use.

use phizz_llvm::Flow;
use phizz_llvm::rules::{has_particular_operands, symbol_in, zero};
use phizz_llvm::{
    Block, Function, GlobalKind, Instruction, Linkage, Module, Name, Op, Operand, Parameter,
    PartMut, Type, Value, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// What takes the place of a lost value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StandIn {
    Zero,
    /// A new parameter, which an optimizer cannot fold away.
    Parameter,
}

/// Values that are to be replaced by others.
#[derive(Default)]
pub(super) struct Substitution(FxHashMap<Name, Value>);

impl Substitution {
    /// Adds a replacement, and returns true unless that would make a value its own.
    pub(super) fn add(&mut self, old: &Name, new: &Value) -> bool {
        let new = self.resolve(new).clone();
        new != Value::Local(old.clone()) && self.0.insert(old.clone(), new).is_none()
    }

    fn resolve<'a>(&'a self, mut value: &'a Value) -> &'a Value {
        while let Value::Local(name) = value
            && let Some(next) = self.0.get(name)
        {
            value = next;
        }
        value
    }

    /// Replaces the uses, and deletes the instructions that made the old values.
    pub(super) fn apply(&self, function: &mut Function) {
        let is_replaced =
            |value: &Value| matches!(value, Value::Local(name) if self.0.contains_key(name));
        for block in &mut function.blocks {
            block.retain(|instruction| {
                let is_old =
                    instruction.result.as_ref().is_some_and(|name| self.0.contains_key(name));
                !is_old && !is_marker_of(instruction, is_replaced)
            });
        }
        function.walk_mut(&mut |part| {
            if let PartMut::Operand(operand) = part
                && is_replaced(&operand.value)
            {
                operand.value = self.resolve(&operand.value).clone();
            }
        });
    }
}

/// Whether this is a call such as `llvm.lifetime.start`, which must go when its object does.
fn is_marker_of(instruction: &Instruction, is_lost: impl Fn(&Value) -> bool) -> bool {
    has_particular_operands(instruction)
        && instruction.op.operands().iter().any(|operand| is_lost(&operand.value))
}

pub(super) fn delete_unreachable_blocks(function: &mut Function) {
    let flow = Flow::of(function);
    function.blocks.retain(|block| flow.is_reachable(flow.positions[&block.name]));
}

pub(super) fn function(function: &mut Function, stand_in: StandIn) {
    let entry = function.blocks[0].name.clone();
    if function.blocks.iter().any(|block| block.successors().contains(&&entry)) {
        let name = function.fresh_names().next().expect("there is no end to them");
        function
            .blocks
            .insert(0, Block { name, instructions: vec![Instruction::new(None, Op::Br(entry))] });
    }
    let flow = Flow::of(function);
    fit_phis(function, &flow);
    replace_lost_values(function, &flow, stand_in);
}

fn fit_phis(function: &mut Function, flow: &Flow) {
    let names = Vec::from_iter(function.blocks.iter().map(|block| block.name.clone()));
    for (block, edges) in function.blocks.iter_mut().zip(&flow.predecessors) {
        block.instructions.retain_mut(|instruction| {
            let Op::Phi(ty, inputs) = &mut instruction.op else { return true };
            let known = FxHashMap::from_iter(inputs.drain(..).map(|(input, from)| (from, input)));
            inputs.extend(edges.iter().map(|&from| {
                let input = known.get(&names[from]).cloned();
                (input.unwrap_or_else(|| Operand::new(ty.clone(), zero(ty))), names[from].clone())
            }));
            !edges.is_empty()
        });
    }
}

/// A place in a function: a block, and the number of instructions before it there.
type Point = (usize, usize);

/// The first point at which each local value can be used.
fn definitions(function: &Function, flow: &Flow) -> FxHashMap<Name, Point> {
    let mut points = FxHashMap::from_iter(
        function.parameters.iter().map(|parameter| (parameter.name.clone(), (0, 0))),
    );
    for (block, Block { instructions, .. }) in function.blocks.iter().enumerate() {
        for (index, instruction) in instructions.iter().enumerate() {
            let point = match &instruction.op {
                // Its result exists only on the normal edge. If that is one of several, only a phi can use it.
                Op::Invoke { normal, .. } => match flow.positions.get(normal) {
                    Some(&normal) if flow.predecessors[normal].len() == 1 => (normal, 0),
                    _ => (block, usize::MAX),
                },
                _ => (block, index + 1),
            };
            points.extend(instruction.result.clone().map(|name| (name, point)));
        }
    }
    points
}

fn replace_lost_values(function: &mut Function, flow: &Flow, stand_in: StandIn) {
    let points = definitions(function, flow);
    let is_lost = |value: &Value, (block, index): Point| match value {
        Value::Local(name) => points.get(name).is_none_or(|&(home, start)| match home == block {
            true => start > index && flow.is_reachable(block),
            false => start == usize::MAX || !flow.dominates(home, block),
        }),
        _ => false,
    };
    let invoked =
        Vec::from_iter(function.blocks.iter().map(|block| match block.instructions.last() {
            Some(Instruction { op: Op::Invoke { normal, .. }, result, .. }) => {
                result.clone().map(|name| (Value::Local(name), normal.clone()))
            }
            _ => None,
        }));
    let (mut names, mut added) = (function.fresh_names(), FxHashMap::default());
    let Function { blocks, parameters, .. } = function;
    let mut replace = |operand: &mut Operand, stand_in: StandIn| {
        operand.value = match stand_in {
            StandIn::Zero => zero(&operand.ty),
            StandIn::Parameter => Value::clone(added.entry(operand.clone()).or_insert_with(|| {
                let name = names.next().expect("there is no end to them");
                parameters.push(Parameter {
                    ty: operand.ty.clone(),
                    attributes: Vec::new(),
                    name: name.clone(),
                });
                Value::Local(name)
            })),
        };
    };
    let mut has_lost_more = false;
    for (block, Block { name, instructions }) in blocks.iter_mut().enumerate() {
        let mut indices = 0..;
        instructions.retain_mut(|instruction| {
            let here = (block, indices.next().expect("there is no end to them"));
            if is_marker_of(instruction, |value| is_lost(value, here)) {
                has_lost_more |= instruction.result.is_some();
                return false;
            }
            if let Op::Phi(_, inputs) = &mut instruction.op {
                for (input, from) in inputs {
                    let from = flow.positions[from];
                    let is_on_edge = invoked[from]
                        .as_ref()
                        .is_some_and(|(value, normal)| *value == input.value && normal == name);
                    if !is_on_edge && is_lost(&input.value, (from, usize::MAX - 1)) {
                        replace(input, stand_in);
                    }
                }
                return true;
            }
            // The text does not give a callee's type, so no parameter can be made for it.
            let has_callee = instruction.op.call().is_some();
            for (index, operand) in instruction.op.operands_mut().into_iter().enumerate() {
                if is_lost(&operand.value, here) {
                    replace(
                        operand,
                        if has_callee && index == 0 { StandIn::Zero } else { stand_in },
                    );
                }
            }
            true
        });
    }
    if has_lost_more {
        return replace_lost_values(function, flow, stand_in);
    }
    // What remains is in metadata, which needs no dominance.
    let defined = FxHashSet::from_iter(function.local_names().cloned());
    function.walk_mut(&mut |part| {
        if let PartMut::Operand(operand) = part
            && matches!(&operand.value, Value::Local(name) if !defined.contains(name))
        {
            operand.value = zero(&operand.ty);
        }
    });
}

/// Mends what one definition's edit breaks in others.
pub(super) fn module(module: &mut Module) {
    // These count the uses of a value, so hardly any edit leaves them right.
    module.use_orders.clear();
    module.functions.iter_mut().for_each(|function| function.use_orders.clear());
    let targets = module.functions.iter().flat_map(|function| {
        function.blocks.iter().skip(1).map(|block| (function.name.clone(), block.name.clone()))
    });
    let targets = FxHashSet::from_iter(targets);
    module.walk_mut(&mut |part| {
        if let PartMut::Operand(operand) = part
            && let Value::BlockAddress { function, block } = &operand.value
            && !targets.contains(&(function.clone(), block.clone()))
        {
            operand.value = Value::Null;
        }
    });
    while let Some(index) = broken_alias(module) {
        declare_global(module, index);
    }
}

/// An alias or an ifunc must lead to a definition.
fn broken_alias(module: &Module) -> Option<usize> {
    let functions = module
        .functions
        .iter()
        .filter(|function| function.is_declaration())
        .map(|function| &function.name);
    let globals =
        module.globals.iter().filter(|global| global.value.is_none()).map(|global| &global.name);
    let declared = FxHashSet::from_iter(functions.chain(globals));
    module.globals.iter().position(|global| {
        let mut is_broken = false;
        if matches!(global.kind, GlobalKind::Alias | GlobalKind::IFunc) {
            global.walk(&mut |part| {
                is_broken |= symbol_in(&part).is_some_and(|name| declared.contains(name))
            });
        }
        is_broken
    })
}

/// Turns a global into a declaration. An alias of a function becomes a function.
pub(super) fn declare_global(module: &mut Module, index: usize) {
    let global = &mut module.globals[index];
    (global.linkage, global.value) = (Linkage::External, None);
    global.properties.retain(|property| property.keyword() != "comdat");
    if global.kind != GlobalKind::Constant {
        global.kind = GlobalKind::Variable;
    }
    let Type::Function(ty) = global.ty.clone() else { return };
    let global = module.globals.remove(index);
    module.functions.push(Function::declaration(global.name, *ty));
}
