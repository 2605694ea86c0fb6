//! Removes or simplifies instructions, Φs and operands.

use std::ops::Range;

use cranelift_entity::EntitySet;
use phizz_case::CaseFile;
use phizz_ir::{Flags, Form, Format, FuncId, Function, Inst, Op, Type, Value, VectorOp};
use rustc_hash::FxHashMap;

use super::{Context, Edit, constant, edit, edit_in_batch, edit_inst, simpler};

/// How many other values are tried in place of each operand.
const NEIGHBOURS: usize = 3;

/// Removes instructions that run only for their effect.
pub(super) fn drop_effects(context: &Context<'_>) -> Vec<Edit> {
    let is_effect = |&(_, function, inst): &(FuncId, &Function, Inst)| {
        function.data_results(inst).is_empty()
            && function.op(inst).takes_memory()
            && !function.op(inst).is_terminator()
    };
    context
        .insts()
        .filter(is_effect)
        .map(|(id, _, inst)| {
            edit_in_batch(id, inst, move |function, batch| batch.replace(function, inst, &[]))
        })
        .collect()
}

fn replace_by_seen(
    context: &Context<'_>,
    choose: fn(&[Option<u128>]) -> Option<&Option<u128>>,
) -> Vec<Edit> {
    let edit = |(id, function, inst): (FuncId, &Function, Inst)| {
        let lanes = |result: Value| {
            let lanes = context.seen.lanes(id, result).into_iter();
            Vec::from_iter(lanes.map(|seen| choose(seen).copied().flatten()))
        };
        if let &[result] = function.results(inst)
            && function.op(inst) != Op::Phi
            && function.ty(result).is_vector()
            && let lanes = lanes(result)
            && lanes.iter().any(|&lane| lane != lanes[0])
        {
            return Some(build_vector(id, inst, lanes));
        }
        let seen = |&result: &Value| (function.ty(result), lanes(result)[0]);
        let numbers: Vec<(Type, Option<u128>)> =
            function.data_results(inst).iter().map(seen).collect();
        // A pointer that is in use cannot become null.
        let is_used = |&result: &Value| {
            function.ty(result) == Type::Ptr && !context.seen.assigned(id, result).is_empty()
        };
        let is_needed =
            !function.op(inst).is_call() && function.data_results(inst).iter().any(is_used);
        if numbers.is_empty() || is_needed {
            return None;
        }
        Some(edit_in_batch(id, inst, move |function, batch| {
            let values: Vec<Value> =
                numbers.iter().map(|&(ty, bits)| constant(function, ty, bits)).collect();
            batch.replace(function, inst, &values)
        }))
    };
    context.insts().filter_map(edit).collect()
}

/// Makes `inst` the vector with these lanes. A constant can only have the same number in all of them.
fn build_vector(id: FuncId, inst: Inst, lanes: Vec<Option<u128>>) -> Edit {
    edit_inst(id, inst, move |function| {
        let result = function.result(inst);
        let lane = function.ty(result).lane();
        let lanes = Vec::from_iter(lanes.iter().map(|&bits| constant(function, lane, bits)));
        let op = Op::Vector(VectorOp::Build);
        let is_new = (function.op(inst), function.operands(inst)) != (op, &lanes);
        is_new.then(|| function.rewrite(inst, op, &lanes, &[result]))
    })
}

pub(super) fn replace_by_first_seen(context: &Context<'_>) -> Vec<Edit> {
    replace_by_seen(context, <[_]>::first)
}

pub(super) fn replace_by_last_seen(context: &Context<'_>) -> Vec<Edit> {
    replace_by_seen(context, <[_]>::last)
}

/// Replaces an instruction or a Φ with one of its operands.
pub(super) fn replace_by_operand<const INDEX: usize>(context: &Context<'_>) -> Vec<Edit> {
    fn operand(function: &Function, inst: Inst, index: usize) -> Option<Value> {
        let (&[result], &operand) =
            (function.data_results(inst), function.data_operands(inst).get(index)?)
        else {
            return None;
        };
        (function.ty(result) == function.ty(operand) && result != operand).then_some(operand)
    }
    let edit = |(id, _, inst)| {
        edit_in_batch(id, inst, move |function, batch| {
            function.map_operands(inst, |operand| batch.resolve(operand));
            batch.replace(function, inst, &[operand(function, inst, INDEX)?])
        })
    };
    context
        .insts()
        .filter(|&(_, function, inst)| operand(function, inst, INDEX).is_some())
        .map(edit)
        .collect()
}

/// Replaces a result with a new parameter. Unlike a constant, that hides the value from the optimizer.
pub(super) fn replace_by_parameter(context: &Context<'_>) -> Vec<Edit> {
    let edit = |(id, function, inst): (FuncId, &Function, Inst)| -> Option<Edit> {
        let (&[result], true) = (function.data_results(inst), context.entry == Some(id)) else {
            return None;
        };
        let (ty, lanes) = (function.ty(result), context.seen.lanes(id, result).into_iter());
        let lanes: Vec<u128> =
            lanes.map(|seen| *seen.first().unwrap_or(&Some(0))).collect::<Option<_>>()?;
        Some(Box::new(move |draft| {
            let param = add_argument(&mut draft.file, id, ty, &lanes);
            let (function, batch) = draft.function(id);
            batch.replace(function, inst, &[param])
        }))
    };
    context.insts().filter_map(edit).collect()
}

/// Replaces a constant in a comparison with a new parameter.
pub(super) fn hide_compared_constants(context: &Context<'_>) -> Vec<Edit> {
    let edit = |(id, function, inst, index): (FuncId, &Function, Inst, usize)| {
        let operand = function.operands(inst)[index];
        let (ty, bits) = (function.ty(operand), function.as_int(operand)?);
        let is_compared =
            matches!(function.op(inst), Op::Compare(_) | Op::FloatCompare(_)) && ty != Type::Ptr;
        (is_compared && context.entry == Some(id)).then(|| {
            edit(move |file| {
                let param = add_argument(file, id, ty, &vec![bits; ty.lane_count()]);
                file.module.functions[id].set_operand(inst, index, param);
                Some(())
            })
        })
    };
    operands(context).filter_map(edit).collect()
}

/// Prints at both ends of each block. Any value that is live there then needs a register that calls preserve.
pub(crate) fn crowd_with_calls(file: &CaseFile) -> CaseFile {
    let mut file = file.clone();
    for function in file.module.functions.values_mut() {
        let byte = function.int(Type::I8, 0);
        for block in function.cfg().blocks().to_vec() {
            function.append(block, Op::Output(Format::Byte), &[byte], &[]);
            function.permute_body(block, |body| body.rotate_right(1));
            if function.body(block).len() > 1 && function.caught_in(block).is_none() {
                function.append(block, Op::Output(Format::Byte), &[byte], &[]);
            }
        }
    }
    file
}

/// Adds a parameter to the function, and makes each of its inputs pass `lanes` for it.
fn add_argument(file: &mut CaseFile, id: FuncId, ty: Type, lanes: &[u128]) -> Value {
    let function = &mut file.module.functions[id];
    for (input, _) in file.runs.iter_mut().filter(|(input, _)| input.function == function.name) {
        input.arguments.extend(ty.lanes().zip(lanes.iter().copied()));
    }
    function.add_param(ty)
}

/// Removes one assignment of a variable that has several.
pub(super) fn drop_assignments(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function) in context.file.module.functions.iter() {
        let counts = function.assignments();
        for inst in function
            .insts()
            .filter(|&inst| function.results(inst).iter().any(|&result| counts[result] > 1))
        {
            edits.push(edit_in_batch(id, inst, move |_, batch| {
                batch.remove_inst(inst);
                batch.unsets = true;
                Some(())
            }));
        }
    }
    edits
}

/// Turns `t = add a, b` and `x = copy t` into `x = add a, b`.
pub(super) fn absorb_copies(context: &Context<'_>) -> Vec<Edit> {
    let edit = |(id, _, copy)| {
        edit_in_batch(id, copy, move |function, batch| {
            let (source, target) =
                (batch.resolve(function.operands(copy)[0]), function.result(copy));
            let definition =
                function.definition(source).filter(|&inst| inst != copy && !batch.removes(inst))?;
            function.set_result(
                definition,
                function.results(definition).iter().position(|&result| result == source)?,
                target,
            );
            batch.remove_inst(copy);
            batch.substitute(source, target);
            Some(())
        })
    };
    context.insts().filter(|&(_, function, inst)| function.op(inst) == Op::Copy).map(edit).collect()
}

/// The indices of the operands that are not a switch's case or a callee.
fn free_operands(function: &Function, inst: Inst) -> Range<usize> {
    match (function.op(inst), function.data_operands(inst).len()) {
        (Op::Switch | Op::Method, _) => 0..1,
        (Op::Call | Op::CallPure, count) => 1..count,
        (_, count) => 0..count,
    }
}

fn operands<'a>(
    context: &'a Context<'_>,
) -> impl Iterator<Item = (FuncId, &'a Function, Inst, usize)> {
    context.insts().flat_map(|(id, function, inst)| {
        free_operands(function, inst).map(move |index| (id, function, inst, index))
    })
}

fn set_number(id: FuncId, inst: Inst, index: usize, bits: Option<u128>) -> Edit {
    edit_inst(id, inst, move |function| {
        let value = constant(function, function.ty(function.operands(inst)[index]), bits);
        function.set_operand(inst, index, value);
        Some(())
    })
}

/// Replaces one use of a value with the first number that the value held.
pub(super) fn simplify_operands(context: &Context<'_>) -> Vec<Edit> {
    let edit = |(id, function, inst, index): (FuncId, &Function, Inst, usize)| {
        let operand = function.operands(inst)[index];
        let is_variable = function.as_int(operand).is_none() && function.ty(operand) != Type::Ptr;
        is_variable.then(|| {
            set_number(
                id,
                inst,
                index,
                context.seen.lanes(id, operand)[0].first().copied().flatten(),
            )
        })
    };
    operands(context).filter_map(edit).collect()
}

/// Replaces one use of a value with another value, which may leave the first unused.
pub(super) fn reuse_values(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function) in context.file.module.functions.iter() {
        let mut earlier = Earlier::default();
        earlier.extend(function, function.params());
        for inst in function.insts() {
            for index in free_operands(function, inst) {
                let Some(others) = earlier.stand_ins(function, function.operands(inst)[index])
                else {
                    continue;
                };
                edits.extend(others.into_iter().map(|other| {
                    edit_inst(id, inst, move |function| {
                        function.set_operand(inst, index, other);
                        Some(())
                    })
                }));
                let kind = function.ty(function.operands(inst)[index]).float_kind();
                let one = kind.map_or(1, |kind| kind.nearest(1.0));
                edits.extend([0, one].map(|bits| set_number(id, inst, index, Some(bits))));
            }
            earlier.extend(function, function.results(inst));
        }
    }
    edits
}

/// The values that are assigned before some point in a function's text.
#[derive(Default)]
struct Earlier {
    all: EntitySet<Value>,
    by_type: FxHashMap<Type, Vec<Value>>,
}

impl Earlier {
    fn extend(&mut self, function: &Function, values: &[Value]) {
        for &value in values.iter().filter(|&&value| self.all.insert(value)) {
            self.by_type.entry(function.ty(value)).or_default().push(value);
        }
    }

    /// A few values to try in place of `value`, if an instruction computes it. That instruction's
    /// operands come first.
    fn stand_ins(&self, function: &Function, value: Value) -> Option<Vec<Value>> {
        let (sources, ty) = (function.operands(function.definition(value)?), function.ty(value));
        let others =
            self.by_type.get(&ty).into_iter().flatten().filter(|other| !sources.contains(other));
        let fits = move |&other: &Value| {
            other != value && function.ty(other) == ty && self.all.contains(other)
        };
        Some(sources.iter().chain(others).copied().filter(fits).take(NEIGHBOURS).collect())
    }
}

pub(super) fn shrink_constants(context: &Context<'_>) -> Vec<Edit> {
    let edits = operands(context).flat_map(|(id, function, inst, index)| {
        let operand = function.operands(inst)[index];
        let numbers = function
            .as_int(operand)
            .into_iter()
            .flat_map(move |bits| simpler(function.ty(operand), bits));
        numbers.map(move |bits| set_number(id, inst, index, Some(bits)))
    });
    edits.collect()
}

/// Removes some or all of an operation's flags.
pub(super) fn drop_flags(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function, inst) in context.insts() {
        let own = function.operation(inst);
        let without_one =
            own.flags.iter().map(|flag| own.flags - flag).filter(|rest| !rest.is_empty());
        let fewer = (!own.flags.is_empty()).then_some(Flags::NONE).into_iter().chain(without_one);
        for weaker in fewer.map(|flags| own.op.with(flags)).filter(|weaker| weaker.is_valid()) {
            edits.push(edit_inst(id, inst, move |function| {
                (function.operation(inst) == own).then(|| function.set_op(inst, weaker))
            }));
        }
    }
    edits
}

/// Other formats spell the checks out, in a dozen instructions.
pub(super) fn drop_division_checks(context: &Context<'_>) -> Vec<Edit> {
    let unchecked = |(id, function, inst): (FuncId, &Function, Inst)| {
        let Op::Divide(op) = function.op(inst) else { return None };
        let change = move |function: &mut Function| {
            function.set_op(inst, Op::DivideUnchecked(op));
            Some(())
        };
        (function.form() == Form::Ordered).then(|| edit_inst(id, inst, change))
    };
    context.insts().filter_map(unchecked).collect()
}

/// Removes an allocation together with each `free` of it, since in Bril a leak is an error.
pub(super) fn drop_objects(context: &Context<'_>) -> Vec<Edit> {
    let mut frees: FxHashMap<(FuncId, Value), Vec<Inst>> = FxHashMap::default();
    for (id, function, inst) in
        context.insts().filter(|&(_, function, inst)| function.op(inst) == Op::Free)
    {
        frees.entry((id, function.operands(inst)[0])).or_default().push(inst);
    }
    let drop = |(id, function, inst): (FuncId, &Function, Inst)| {
        let frees = frees.get(&(id, function.result(inst))).cloned().unwrap_or_default();
        edit_in_batch(id, inst, move |function, batch| {
            let null = function.int(Type::Ptr, 0);
            frees.iter().for_each(|&free| _ = batch.replace(function, free, &[]));
            batch.replace(function, inst, &[null])
        })
    };
    context
        .insts()
        .filter(|&(_, function, inst)| function.op(inst) == Op::Alloc)
        .map(drop)
        .collect()
}
