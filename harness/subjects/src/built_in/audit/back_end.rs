//! Checks the back end without running its code, by lifting the machine form to IR and interpreting that.
//!
//! Unused upper bits are unset in the lifted program, so reading them is caught. Real code may read them
//! and still get the right answer.

use phizz_case::{Config, Failure, FailureKind, Oracle, Sample, Watch, stage};
use phizz_execute::Image;
use phizz_interpreter::Interpreter;
use phizz_ir::Module;
use phizz_ir::runtime::check_supported;
use phizz_x64::{Objection, Stage, inspect};

use crate::built_in::blame;
use crate::tally::Tally;

/// Verifies each stage of the back end, and interprets each one that can be lifted.
pub(crate) fn back_end(
    module: &Module,
    samples: &[Sample],
    config: &Config,
    watch: &Watch<'_>,
) -> Result<(), Failure> {
    if check_supported(module).is_err() {
        return Ok(());
    }
    let samples = without_choices(module, samples, watch);
    for stage in Stage::ALL.into_iter().filter(|&stage| config.backend.runs(stage)) {
        verify(module, stage, config, watch)?;
        if stage.can_be_interpreted() {
            interpret(module, stage, &samples, config, watch, &mut Tally::default())?;
        }
    }
    Ok(())
}

/// Stands in for running the code, on a host that cannot. It interprets the last stage that can be lifted,
/// and verifies the stages after that.
pub(crate) fn lifted(
    module: &Module,
    samples: &[Sample],
    config: &Config,
    watch: &Watch<'_>,
    tally: &mut Tally,
) -> Result<(), Failure> {
    let stages = Stage::ALL.into_iter().filter(|&stage| config.backend.runs(stage));
    let last =
        stages.clone().rfind(|stage| stage.can_be_interpreted()).expect("selection always runs");
    let usable = without_choices(module, samples, watch);
    tally.undecided += (samples.len() - usable.len()) as u64;
    interpret(module, last, &usable, config, watch, tally)?;
    stages.filter(|&stage| stage > last).try_for_each(|stage| verify(module, stage, config, watch))
}

fn verify(
    module: &Module,
    stage: Stage,
    config: &Config,
    watch: &Watch<'_>,
) -> Result<(), Failure> {
    watch.timed(stage.name());
    let verified = inspect::verify(module, &config.backend, &Image::new(module).addresses, stage);
    verified.map_err(|Objection { site, message }| {
        Failure::new(FailureKind::InvalidIr, Oracle::Verifier, stage.name(), message).at(site)
    })
}

fn interpret(
    module: &Module,
    stage: Stage,
    samples: &[&Sample],
    config: &Config,
    watch: &Watch<'_>,
    tally: &mut Tally,
) -> Result<(), Failure> {
    watch.timed(stage.name());
    let lifted = inspect::lift(module, &config.backend, stage, |_| ());
    watch.untimed(stage::INTERPRETER);
    let interpreter = Interpreter::new(&lifted.module, 0);
    for sample in samples {
        let entry = sample.input.callee(module).and_then(|callee| lifted.entries[callee]);
        let Some(entry) = entry else { continue };
        let actual = interpreter.run(entry, &sample.input.bits(), sample.generous_fuel()).behaviour;
        tally.count_run(sample, &actual);
        if let Some(failure) = sample.failure(Oracle::Interpreter, stage.name(), &actual) {
            return Err(blame::machine_form(module, sample, failure, config, watch));
        }
    }
    Ok(())
}

/// The samples on which no `freeze` makes a choice. The machine form has no `freeze`, so a chosen value
/// would look like junk.
fn without_choices<'a>(
    module: &Module,
    samples: &'a [Sample],
    watch: &Watch<'_>,
) -> Vec<&'a Sample> {
    watch.untimed(stage::INTERPRETER);
    let interpreter = Interpreter::new(module, 0);
    let makes_no_choice = |sample: &&Sample| {
        sample.input.callee(module).is_some_and(|callee| {
            let run = interpreter.run(callee, &sample.input.bits(), sample.generous_fuel());
            run.behaviour.is_defined() && !run.has_chosen
        })
    };
    samples.iter().filter(makes_no_choice).collect()
}
