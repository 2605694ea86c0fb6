//! Wraps the two compilers that make machine code, and the sandbox that runs it.

use std::borrow::Cow;
use std::io;

use phizz_case::{Allowance, Config, Failure, FailureKind, Input, Oracle, Sample, Watch, stage};
use phizz_execute::{Image, Runner};
use phizz_interpreter::{Behaviour, lowered};
use phizz_ir::moves::Sequence;
use phizz_ir::runtime::Executable;
use phizz_ir::{Claims, Module};
use phizz_x64::SpillPattern;

use super::machine::Loaded;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    Cranelift,
    /// phizz's own back end.
    Native,
}

impl Compiler {
    pub fn stage(self) -> &'static str {
        match self {
            Compiler::Cranelift => stage::CRANELIFT,
            Compiler::Native => stage::BACK_END,
        }
    }
}

#[derive(Default)]
pub struct Engines {
    cranelift: phizz_cranelift::Compiler,
    pub(super) runner: Runner,
}

pub struct MachineCode {
    pub image: Image,
    pub executable: Executable,
    /// The parallel moves and the spills of our back end. Cranelift does not report its own.
    pub(super) sequences: Vec<Sequence>,
    pub(super) spills: Vec<SpillPattern>,
    /// Whether our back end's code has a read that is wider than any load can account for.
    pub(super) may_read_too_much: bool,
}

impl MachineCode {
    pub(super) fn loaded<'a>(&'a self, module: &'a Module) -> Loaded<'a> {
        Loaded { module, image: &self.image, executable: &self.executable }
    }
}

impl Engines {
    /// `module` has to be supported. For our back end it also has to have been through the pipeline.
    pub(super) fn compile(
        &mut self,
        compiler: Compiler,
        module: &Module,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<MachineCode, Failure> {
        watch.timed(compiler.stage());
        let module = &*match compiler {
            Compiler::Cranelift => lowered(module, Claims::Dropped),
            Compiler::Native => Cow::Borrowed(module),
        };
        let image = Image::new(module);
        if compiler == Compiler::Native {
            let enter = |stage: phizz_x64::Stage| watch.timed(stage.name());
            let compiled = phizz_x64::compile(module, &config.backend, &image.addresses, enter);
            let may_read_too_much = phizz_x64::inspect::has_extra_reads(module, &compiled);
            let phizz_x64::Compiled { executable, sequences, spills, .. } = compiled;
            return Ok(MachineCode { image, executable, sequences, spills, may_read_too_much });
        }
        let compiled = self.cranelift.compile(module, config.cranelift, &image.addresses);
        let executable = compiled.map_err(|error| {
            let message = format!("refused the program: {error}");
            Failure::new(FailureKind::Crash, Oracle::Watchdog, stage::CRANELIFT, message)
                .at("refusal")
        })?;
        let (sequences, spills, may_read_too_much) = Default::default();
        Ok(MachineCode { image, executable, sequences, spills, may_read_too_much })
    }

    /// Compiles `module`, and runs it on one sample.
    pub(super) fn run_sample(
        &mut self,
        compiler: Compiler,
        module: &Module,
        sample: &Sample,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Behaviour> {
        let code = self.compile(compiler, module, config, watch)?;
        watch.untimed(compiler.stage());
        let samples = std::slice::from_ref(sample);
        Ok(code.loaded(module).run_like(&mut self.runner, samples, !watch.is_hasty)?.remove(0))
    }

    /// Runs compiled code with no reference to compare it to.
    pub fn run_alone(
        &mut self,
        module: &Module,
        code: &MachineCode,
        input: &Input,
        allowance: Allowance,
    ) -> io::Result<Behaviour> {
        Ok(code.loaded(module).run(&mut self.runner, &[(input, None)], allowance)?.remove(0))
    }
}
