//! Makes a test of a miscompiled LLVM module that needs only `lli`.

use phizz_case::{CaseFile, FUEL, Language, Reference, SsaStyle};
use phizz_formats::llvm::Pointers;
use phizz_llvm::Module;
use phizz_process::shell::{End, Invocation, Shell};

use super::{Dialect, Driver};
use crate::command::opt::Opt;
use crate::transform::LlvmPass;

const MOST_OUTPUT_BYTES: usize = 1 << 20;

pub struct RunningTest {
    /// The `lli` that goes with the pass.
    pub lli: String,
    driver: Driver,
}

impl RunningTest {
    /// Where the driver goes, from the folder of the test.
    pub const DRIVER_FILE: &str = Driver::FILE;

    /// `before` has to state its run. There is a test only if the `lli` of the pass's `opt` is seen to be right on that, and wrong on `after`.
    pub fn new(pass: &LlvmPass, before: &str, after: &str) -> Option<RunningTest> {
        let file = CaseFile::parse(before, Language::Llvm).ok()?;
        let sample = Reference::stated(&file, FUEL).samples.into_iter().next()?;
        let mut dialect = Dialect::new(Language::Llvm, SsaStyle::Ssa);
        // With no pass run, the command still gives the module its target, for which `lli` may have no use.
        let (opt, shell) = (Opt::find(pass.command()?)?, &mut Shell::default());
        let before = pass.with_command(|_| opt.limited_to(0)).run(shell, before).ok()?.text.ok()?;
        let sides = [phizz_llvm::parse(&before).ok()?, phizz_llvm::parse(after).ok()?];
        if sides.iter().any(|side| side.has_typed_pointers) {
            dialect.pointers = Pointers::Typed;
        }
        let lli = opt.sibling("lli");
        let mut driver = Driver::of(&dialect, &file.module, &sample)?;
        // With a target of its own, the driver might not go with the module.
        let caller = phizz_llvm::parse(&driver.text).ok()?;
        let caller = Module { data_layout: None, triple: None, ..caller };
        driver.text = caller.to_string();
        let passes = sides.map(|mut module| {
            module.absorb(caller.clone());
            let invocation = Invocation {
                command: &lli,
                argument: None,
                input: &module.to_string().into_bytes(),
                timeout: pass.timeout,
                max_output: Some(MOST_OUTPUT_BYTES),
            };
            let finished = shell.run(&invocation, &|| false).ok()?;
            let End::Exited(status) = finished.end else { return None };
            // Anything else may be a complaint of `lli`, or an instruction that this host lacks.
            let is_the_programs = matches!(status.code(), Some(0 | 2..128));
            is_the_programs.then(|| driver.accepts(&finished.output, status.success()))
        });
        (passes == [Some(true), Some(false)]).then_some(RunningTest { lli, driver })
    }

    pub fn driver(&self) -> &str {
        &self.driver.text
    }

    /// The end of a `RUN` line that takes the pass's output, and the `CHECK` lines.
    pub fn lines(&self) -> String {
        self.driver.checked(&format!("{} --extra-module=%S/{} -", self.lli, Driver::FILE))
    }
}
