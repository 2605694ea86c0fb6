//! Audits the call graph and the interprocedural view against real runs.
//!
//! Whenever a run passes an argument or returns a result, both analyses must have an edge for it.

use phizz_case::{Sample, Watch, stage};
use phizz_interpreter::{Event, Interpreter, Point};
use phizz_ir::{FuncId, Function, Inst, Module, Op, Value};
use phizz_passes::analysis::{CallGraph, Interprocedural, Site};

use super::{Audited, Contradiction, INPUTS};

struct View<'a> {
    module: &'a Module,
    graph: CallGraph,
    values: Interprocedural,
}

pub(super) fn audit(module: &Module, samples: &[Sample], watch: &Watch<'_>) -> Audited {
    watch.timed(stage::ANALYSES);
    let graph = CallGraph::of(module);
    let view = View { module, values: Interprocedural::of(module, &graph), graph };
    let crosses = |id: FuncId, point| match point {
        Point::Read(inst, _) => {
            let op = module.functions[id].op(inst);
            op.is_call() || op == Op::Return
        }
        Point::Assigned(value) => view.values.inputs((id, value)).is_some(),
    };
    watch.untimed(stage::INTERPRETER);
    let interpreter = Interpreter::new(module, 0);
    for sample in samples.iter().take(INPUTS) {
        let Some(callee) = sample.input.callee(module) else { continue };
        let mut last_read = None;
        for Event { function, point, value: seen } in
            interpreter.trace(callee, &sample.input.bits(), sample.generous_fuel(), &crosses)
        {
            match (point, last_read) {
                (Point::Read(inst, _), _) => last_read = Some((function, inst)),
                // A trap leaves the results of a caught call unset, and then the last return was of some other call.
                (Point::Assigned(value), _)
                    if is_caught(&module.functions[function], value) && !seen.is_known() => {}
                (Point::Assigned(value), Some(source)) => {
                    view.has_edge(source, (function, value))?
                }
                (Point::Assigned(_), None) => {}
            }
        }
    }
    Ok(())
}

fn is_caught(function: &Function, result: Value) -> bool {
    function.definition(result).is_some_and(|call| function.is_caught(call))
}

impl View<'_> {
    /// `value` is a parameter or the result of a call, and `inst` was the last call or return before it was assigned.
    fn has_edge(&self, (from, inst): (FuncId, Inst), (to, value): (FuncId, Value)) -> Audited {
        let (source, target) = (&self.module.functions[from], &self.module.functions[to]);
        let missing = |analysis, what: &str| {
            let message = format!(
                "in a run, @{} {what} @{}, and the analysis has no such edge",
                source.name, target.name
            );
            Err(Contradiction { analysis, message })
        };
        let place = |values: &[Value]| values.iter().position(|&other| other == value);
        let index = match target.definition(value) {
            Some(call) => place(target.results(call)),
            None if self.graph.callers(to).contains(&Site { caller: from, call: inst }) => {
                place(target.params()).map(|index| 1 + index)
            }
            None => return missing("call graph", "calls"),
        };
        let passed = index.and_then(|index| source.operands(inst).get(index));
        match self.values.inputs((to, value)).zip(passed) {
            Some((inputs, &passed)) if inputs.contains(&(from, passed)) => Ok(()),
            _ => missing("interprocedural view", "gives a value to"),
        }
    }
}
