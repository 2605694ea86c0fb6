//! An oracle can be wrong too. When Cranelift and our own back end agree with each other and not with
//! the interpreter, it is the interpreter that is blamed.

use std::io;

use phizz_interpreter::Behaviour;
use phizz_ir::runtime::check_supported;

use crate::case::Config;
use crate::check::{Checker, Compiler, Failure, Oracle, Problem, Reference, Sample, Watch, stage};
use crate::pipeline::{Pipeline, Stage};




impl Checker {
    pub(in crate::check) fn find_odd_one_out(
        &mut self,
        failure: Failure,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> io::Result<Failure> {
        let Some(sample) =
            reference.sample_for(&failure).filter(|_| check_supported(reference.module).is_ok())
        else {
            return Ok(failure);
        };
        // These runs are second opinions, and no part of what the campaign counts.
        let tally = std::mem::take(&mut self.tally);
        let opinions = self.opinions(reference, sample, config, watch);
        self.tally = tally;
        Ok(match opinions {
            Ok(Some([cranelift, native]))
                if cranelift.is_defined() && cranelift.difference(&native).is_none() =>
            {
                let found = sample
                    .failure(Oracle::MachineCode, stage::INTERPRETER, &cranelift)
                    .unwrap_or(failure);
                Failure {
                    message: format!(
                        "{}. Cranelift and native code agree, so the interpreter is the odd one out",
                        found.message
                    ),
                    ..found
                }
            }
            Ok(Some([_, native]))
                if failure.stage == stage::CRANELIFT
                    && sample.behaviour.difference(&native).is_none() =>
            {
                Failure {
                    message: format!(
                        "{}. The interpreter and native code agree, so Cranelift is the odd one out",
                        failure.message
                    ),
                    ..failure
                }
            }
            Err(Problem::Sandbox(error)) => return Err(error),
            _ => failure,
        })
    }

    /// What Cranelift and native code with no pass do, unless Cranelift agrees with the interpreter.
    fn opinions(
        &mut self,
        reference: &Reference<'_>,
        sample: &Sample,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<Option<[Behaviour; 2]>, Problem> {
        let cranelift =
            self.run_sample(Compiler::Cranelift, reference.module, sample, config, watch)?;
        if sample.failure(Oracle::MachineCode, stage::CRANELIFT, &cranelift).is_none() {
            return Ok(None);
        }
        let plain = Config::default();
        let mut pipeline = Pipeline::new(reference.module, &plain);
        for stage in [Stage::Construct, Stage::Lower] {
            watch.timed(stage.name());
            pipeline.run(stage);
        }
        Ok(Some([
            cranelift,
            self.run_sample(Compiler::Native, &pipeline.module, sample, &plain, watch)?,
        ]))
    }
}

#[cfg(test)]
mod tests {
    use phizz_interpreter::Interpreter;
    use phizz_passes::plant::Plants;

    use super::*;
    use crate::case::Input;
    use crate::check::{Scope, isolated};

    /// The interpreter is given another program, which is as if it had a bug.
    #[test]
    fn an_interpreter_that_alone_disagrees_is_blamed() {
        let program =
            |op| format!("export func @f(%x: i8) -> i8 {{\n%y: i8 = {op} %x, 3\nreturn %y\n}}");
        let [module, misread] =
            ["add", "sub"].map(|op| phizz_ir::text::parse(&program(op)).unwrap());
        let failures = isolated(&module, Plants::default(), |checker, watch| {
            let input = Input::parse(&module, "f", &["1"]).unwrap();
            let run = Interpreter::new(&misread, 0).run(input.callee(&misread).unwrap(), &[1], 10);
            Ok(checker.check(
                Scope::Everything,
                &Reference::of(&module, [(input, run)]),
                &Config::default(),
                watch,
            )?)
        });
        let [failure] = &failures.unwrap().unwrap()[..] else {
            panic!("there should be one failure")
        };
        assert_eq!(failure.stage, "interpreter");
        assert!(failure.message.ends_with("the interpreter is the odd one out"));
    }
}
