//! Asks for a second opinion on a failure, since an oracle can be wrong too.
//!
//! If Cranelift and our own back end agree with each other and not with the interpreter, the interpreter
//! is blamed.

use phizz_case::{Config, Failure, Oracle, Reference, Sample, Watch, stage};
use phizz_interpreter::Behaviour;
use phizz_ir::Module;
use phizz_ir::runtime::check_supported;

use crate::built_in::{Compiler, Engines};
use crate::pipeline::{Pipeline, Stage};

pub(crate) fn odd_one_out(
    engines: &mut Engines,
    failure: Failure,
    reference: &Reference<'_>,
    config: &Config,
    watch: &Watch<'_>,
) -> anyhow::Result<Failure> {
    let can_run = phizz_execute::is_available() && check_supported(reference.module).is_ok();
    let Some(sample) = reference.sample_for(&failure).filter(|it| can_run && !it.is_endless())
    else {
        return Ok(failure);
    };
    let opinions = Failure::caught(opinions(engines, reference.module, sample, config, watch))?;
    let Ok(Some([cranelift, native])) = opinions else { return Ok(failure) };
    let noted = |failure: Failure, note: &str| Failure {
        message: format!("{}. {note}", failure.message),
        ..failure
    };
    Ok(if cranelift.is_defined() && cranelift.difference(&native).is_none() {
        let found = sample.failure(Oracle::MachineCode, stage::INTERPRETER, &cranelift);
        noted(
            found.unwrap_or(failure),
            "Cranelift and native code agree, so the interpreter is the odd one out",
        )
    } else if failure.stage == stage::CRANELIFT && sample.behaviour.difference(&native).is_none() {
        noted(failure, "The interpreter and native code agree, so Cranelift is the odd one out")
    } else {
        failure
    })
}

/// Runs the sample with Cranelift, and with our back end and no passes. Returns `None` if Cranelift
/// agrees with the interpreter.
fn opinions(
    engines: &mut Engines,
    module: &Module,
    sample: &Sample,
    config: &Config,
    watch: &Watch<'_>,
) -> anyhow::Result<Option<[Behaviour; 2]>> {
    let cranelift = engines.run_sample(Compiler::Cranelift, module, sample, config, watch)?;
    if !sample.is_failed_by(&cranelift) {
        return Ok(None);
    }
    let plain = Config::default();
    let mut pipeline = Pipeline::new(module, &plain);
    for stage in [Stage::Construct, Stage::Lower] {
        watch.timed(stage.name());
        pipeline.run(stage);
    }
    let native = engines.run_sample(Compiler::Native, &pipeline.module, sample, &plain, watch)?;
    Ok(Some([cranelift, native]))
}

#[cfg(test)]
mod tests {
    use phizz_case::{Input, isolated};
    use phizz_interpreter::Interpreter;
    use phizz_passes::plant::Plants;

    use super::*;
    use crate::built_in::{Differential, Scope};

    /// The interpreter is given another program, which is as if it had a bug.
    #[test]
    fn an_interpreter_that_alone_disagrees_is_blamed() {
        let program =
            |op| format!("export func @f(%x: i8) -> i8 {{\n%y: i8 = {op} %x, 3\nreturn %y\n}}");
        let [module, misread] =
            ["add", "sub"].map(|op| phizz_ir::text::parse(&program(op)).unwrap());
        let failures = isolated(&module, Plants::default(), |watch| {
            let input = Input::parse(&module, "f", &["1"]).unwrap();
            let run = Interpreter::new(&misread, 0).run(input.callee(&misread).unwrap(), &[1], 10);
            Differential::default().check(
                Scope::Everything,
                &Reference::of(&module, [(input, run)]),
                &Config::default(),
                watch,
            )
        });
        let [failure] = &failures.unwrap().unwrap()[..] else {
            panic!("there should be one failure")
        };
        assert_eq!(failure.stage, "interpreter");
        assert!(failure.message.ends_with("the interpreter is the odd one out"));
    }
}
