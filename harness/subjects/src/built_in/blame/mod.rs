//! Narrows a failure to its cause: the first stage that goes wrong, the rewrite within it, and the value.
//!
//! The stages run again one at a time, and the program is interpreted after each. The guilty stage is then
//! bisected by limiting how many rewrites it may make.

mod back_end;
mod odd_one_out;

pub(super) use back_end::{expansion, explain, machine_form};
pub(super) use odd_one_out::odd_one_out;
use phizz_case::{Config, Diff, FUEL, Failure, Oracle, Sample, Watch, WrongValue, stage};
use phizz_interpreter::{Divergence, Event, Interpreter, Point, World, first_divergence};
use phizz_ir::text::Names;
use phizz_ir::{Module, verify};
use phizz_passes::meter;

use crate::pipeline::{Pipeline, Stage};

/// Blames `failure` on the first stage after which `module` does not verify, or misbehaves on `sample`.
pub(super) fn passes(
    module: &Module,
    sample: Option<&Sample>,
    failure: Failure,
    config: &Config,
    watch: &Watch<'_>,
) -> Failure {
    // If one order shows nothing, the graph is wrong only in rare orders, so many more are tried.
    first_fault(module, sample, config, 1, watch)
        .or_else(|_| first_fault(module, sample, config, ORDERS, watch))
        .unwrap_or_else(|last_change| Failure { stage: last_change.to_owned(), ..failure })
}

/// Interprets the output of each stage in this many `orders`. If none is wrong, the error names the last
/// stage that changed anything.
fn first_fault(
    module: &Module,
    sample: Option<&Sample>,
    config: &Config,
    orders: u64,
    watch: &Watch<'_>,
) -> Result<Failure, &'static str> {
    let mut pipeline = Pipeline::new(module, config);
    let mut last_change = stage::INTERPRETER;
    for stage in Stage::all(config) {
        let before = pipeline.clone();
        watch.timed(stage.name());
        if pipeline.run(stage).is_empty() {
            continue;
        }
        last_change = stage.name();
        let fault = |module: &Module, orders: u64| {
            fault(module, stage.name(), sample, config, orders, watch)
        };
        let Some(found) = fault(&pipeline.module, orders) else { continue };
        if orders < ORDERS && fault(&before.module, ORDERS).is_some() {
            return first_fault(module, sample, config, ORDERS, watch);
        }

        let mut least = pipeline.module;
        let rule = guilty_rewrite(|limit| {
            let mut partial = before.clone();
            watch.timed(stage.name());
            meter::set_limit(Some(limit));
            partial.run(stage);
            fault(&partial.module, orders).map(|_| least = partial.module).is_some()
        });
        let wrong_value = sample
            .filter(|_| verify(&least).is_ok())
            .and_then(|sample| wrong_operand(&before.module, &least, sample, config));
        let site = rule.map_or(found.site, str::to_owned);
        let edit = site.is_empty().then(|| Diff::between(&before.module, &least));
        return Ok(Failure { site, wrong_value: wrong_value.map(Box::new), edit, ..found });
    }
    Err(last_change)
}

/// Blames a counterexample as it would a failing test, unless the original program is undefined on it.
pub(super) fn refutation(
    module: &Module,
    failure: Failure,
    config: &Config,
    watch: &Watch<'_>,
) -> Failure {
    let sample = failure.input.as_ref().and_then(|input| {
        let (callee, world) = (input.callee(module)?, World::of(&input.bits()));
        let run = Interpreter::new(module, config.seed).run_or_spin(callee, &world, FUEL);
        run.behaviour.is_defined().then(|| Sample::new(input.clone(), run))
    });
    let Some(sample) = sample else { return failure };
    Failure {
        kind: failure.kind,
        oracle: failure.oracle,
        ..passes(module, Some(&sample), failure, config, watch)
    }
}

/// How many orders to try. A missing dependence shows in only some orders of a graph, so with a single
/// order it might first be seen after a later, innocent stage.
const ORDERS: u64 = 32;

fn fault(
    module: &Module,
    stage: &str,
    sample: Option<&Sample>,
    config: &Config,
    orders: u64,
    watch: &Watch<'_>,
) -> Option<Failure> {
    if let Err(error) = verify(module) {
        return Some(Failure::invalid(stage, &error));
    }
    let sample = sample?;
    let Some(callee) = sample.input.callee(module) else {
        return Some(Failure::lost_export(stage, &sample.input));
    };
    watch.untimed(stage::INTERPRETER);
    (0..orders).find_map(|order| {
        let interpreter = Interpreter::new(module, config.seed.wrapping_add(order));
        let actual = sample.repeat(&interpreter, callee, sample.modest_fuel());
        // Something is known to be wrong, so a result that has come to depend on a free choice is suspect.
        sample.failure(Oracle::Interpreter, stage, &actual.without_choices())
    })
}

/// Bisects a stage's rewrites. `is_wrong` runs the stage with a limit on their number. No rewrite is
/// guilty if the stage is wrong even with a limit of zero.
fn guilty_rewrite(mut is_wrong: impl FnMut(u32) -> bool) -> Option<&'static str> {
    let mut attempt = |limit: u32| (is_wrong(limit), meter::read());
    let (false, _) = attempt(0) else { return None };
    let (true, mut wrong) = attempt(u32::MAX) else { return None };
    let mut right = 0;
    while right + 1 < wrong.count {
        match attempt(u32::midpoint(right, wrong.count)) {
            (true, reading) => wrong = reading,
            (false, _) => right = u32::midpoint(right, wrong.count),
        }
    }
    wrong.last
}

/// Finds the first operand that has a wrong value. A pass does not renumber the instructions that it
/// keeps, so their reads can be compared one by one.
fn wrong_operand(
    before: &Module,
    after: &Module,
    sample: &Sample,
    config: &Config,
) -> Option<WrongValue> {
    let [expected, actual] = [before, after].map(|module| {
        let trace = |callee| {
            Interpreter::new(module, config.seed).trace(
                callee,
                &sample.input.bits(),
                sample.modest_fuel(),
                &|_, point| matches!(point, Point::Read(..)),
            )
        };
        sample.input.callee(module).map(trace).unwrap_or_default()
    });
    let like = |event: &Event| {
        let (old, new) = (before.functions.get(event.function)?, &after.functions[event.function]);
        let Point::Read(inst, _) = event.point else { return None };
        let shape =
            |function: &phizz_ir::Function| (function.op(inst), function.data_operands(inst).len());
        let is_kept = (inst.as_u32() as usize) < old.inst_capacity() && shape(old) == shape(new);
        is_kept.then_some(event.point)
    };
    first_divergence(&expected, &actual, like).map(|divergence| describe(before, &divergence))
}

fn describe(
    module: &Module,
    Divergence { expected, actual, occurrence, .. }: &Divergence<'_>,
) -> WrongValue {
    let function = &module.functions[expected.function];
    let value = match expected.point {
        Point::Assigned(value) => value,
        Point::Read(inst, index) => function.operands(inst)[index],
    };
    WrongValue {
        function: function.name.to_string(),
        name: Names::new(module, function).operand(value),
        right_before: *occurrence,
        expected: expected.value.to_string(),
        actual: actual.value.to_string(),
    }
}
