//! Takes the operations that set off a known bug out of a case. If it still fails, there is another bug.

use phizz_case::{FUEL, Input};
use phizz_interpreter::{Interpreter, Observed, Point};
use phizz_ir::{Form, FuncId, Inst, Module, Op, Type, Value};
use phizz_passes::deconstruct::to_ordered_form;
use rustc_hash::FxHashMap;

/// Replaces each instruction that `is_trigger` accepts by the first number that it yields on the first input,
/// so that this run changes as little as it can. A branch becomes a switch. Inputs that are no longer
/// defined are dropped.
///
/// It says whether the new case is worth running: something was replaced, and the first input is still defined.
pub(super) fn disarm(
    module: &mut Module,
    inputs: &mut Vec<Input>,
    is_trigger: impl Fn(Op) -> bool,
) -> bool {
    let graphs = module.functions.values_mut().filter(|function| function.form() == Form::Graph);
    graphs.for_each(to_ordered_form);
    let Some(input) = inputs.first().cloned() else { return false };
    let Some(entry) = input.callee(module) else { return false };
    inputs.retain(|other| other.function == input.function);
    let steps = Interpreter::new(module, 0).run(entry, &input.bits(), FUEL).steps;
    let is_assignment = |_, point| matches!(point, Point::Assigned(_));
    let mut numbers: FxHashMap<(FuncId, Value), u128> = FxHashMap::default();
    for event in Interpreter::new(module, 0).trace(entry, &input.bits(), FUEL, &is_assignment) {
        if let (Point::Assigned(value), Observed::Int(_, bits)) = (event.point, event.value) {
            numbers.entry((event.function, value)).or_insert(bits.value);
        }
    }

    let takes_more_params = !module.mentioned_functions().contains(entry);
    let mut has_changed = false;
    for (id, function) in module.functions.iter_mut() {
        let is_doomed = |&inst: &Inst| {
            let op = function.op(inst);
            let is_replaceable = op == Op::Branch || !op.is_terminator() && op != Op::Phi;
            is_trigger(op) && is_replaceable && !function.is_caught(inst)
        };
        for inst in function.insts().filter(is_doomed).collect::<Vec<Inst>>() {
            match *function.results(inst) {
                [] if function.op(inst) == Op::Branch => {
                    let operands = [function.operands(inst)[0], function.int(Type::I1, 0)];
                    function.rewrite(inst, Op::Switch, &operands, &[]);
                }
                [] => function.remove_insts(|other| other == inst),
                [result] if function.ty(result) != Type::Ptr => {
                    let (ty, bits) = (function.ty(result), numbers.get(&(id, result)).copied());
                    // An optimizer would fold a constant, and the other bug might go with it.
                    let number = match bits {
                        Some(bits) if id == entry && takes_more_params && ty.width() <= 64 => {
                            inputs.iter_mut().for_each(|input| input.arguments.push((ty, bits)));
                            function.add_param(ty)
                        }
                        _ => function.int(ty, bits.unwrap_or(0)),
                    };
                    function.rewrite(inst, Op::Copy, &[number], &[result]);
                }
                _ => continue,
            }
            has_changed = true;
        }
    }
    if !has_changed || phizz_ir::verify(module).is_err() {
        return false;
    }
    // A loop that has lost its counter never ends, so the fuel is little more than the first run took.
    let (interpreter, fuel) = (Interpreter::new(module, 0), 4 * steps + 1000);
    let is_defined =
        |input: &Input| interpreter.run(entry, &input.bits(), fuel).behaviour.is_defined();
    let keeps_first = is_defined(&inputs[0]);
    inputs.retain(is_defined);
    keeps_first
}
