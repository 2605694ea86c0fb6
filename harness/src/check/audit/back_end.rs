//! Each level of the back end is verified, and each that leaves the machine form is interpreted with its junk bits
//! unset. Real code may read those and get away with it.

use phizz_execute::Image;
use phizz_interpreter::Interpreter;
use phizz_ir::Module;
use phizz_ir::runtime::check_supported;
use phizz_x64::{Objection, Stage, inspect};

use crate::case::Config;
use crate::check::{Failure, Kind, Oracle, Sample, Watch, blame, stage};
use super::INPUTS;





pub(in crate::check) fn back_end(
    module: &Module,
    samples: &[Sample],
    config: &Config,
    watch: &Watch<'_>,
) -> Result<(), Failure> {
    if check_supported(module).is_err() {
        return Ok(());
    }
    let (options, addresses) = (&config.backend, Image::new(module).addresses);
    watch.untimed(stage::INTERPRETER);
    let before = Interpreter::new(module, 0);
    let samples = Vec::from_iter(
        samples.iter().take(INPUTS).filter(|sample| makes_no_choice(module, &before, sample)),
    );
    for stage in Stage::ALL.into_iter().filter(|&stage| options.runs(stage)) {
        watch.timed(stage.name());
        inspect::verify(module, options, &addresses, stage).map_err(
            |Objection { site, message }| {
                Failure::new(Kind::InvalidIr, Oracle::Verifier, stage.name(), message).at(site)
            },
        )?;
        if stage.can_be_interpreted() {
            let lifted = inspect::lift(module, options, stage, |_| ());
            watch.untimed(stage::INTERPRETER);
            let interpreter = Interpreter::new(&lifted.module, 0);
            for sample in &samples {
                let Some(entry) =
                    sample.input.callee(module).and_then(|callee| lifted.entries[callee])
                else {
                    continue;
                };
                let actual =
                    interpreter.run(entry, &sample.input.bits(), sample.generous_fuel()).behaviour;
                if let Some(failure) = sample.failure(Oracle::Interpreter, stage.name(), &actual) {
                    return Err(blame::machine_form(module, sample, failure, config, watch));
                }
            }
        }
    }
    Ok(())
}

/// The machine form has no `freeze`, so what one chose would look like junk.
fn makes_no_choice(module: &Module, interpreter: &Interpreter<'_>, sample: &Sample) -> bool {
    sample.input.callee(module).is_some_and(|callee| {
        let run = interpreter.run(callee, &sample.input.bits(), sample.generous_fuel());
        run.behaviour.is_defined() && !run.has_chosen
    })
}
