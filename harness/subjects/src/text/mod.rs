//! Makes a subject of a pass from text to text: a shell command, a Rust function, or Cranelift's optimizer.
//!
//! Programs are written in the pass's format, many at a time. Both that text and the pass's answer are
//! read back, so each side is judged by its format's own rules. A mistake in one of phizz's writers
//! therefore cannot become a false alarm.

mod bisect;
mod compare;
mod cranelift;
mod examine;
mod exhibit;
mod lit;
mod poison;
mod probe;
mod proof;
mod test_case;
mod tester;
mod tool;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use examine::TextTester;
use phizz_case::{Language, Reduction, SsaStyle, stage};
use phizz_generators::{Feature, Options};

use crate::command::program_name;
use crate::dialect::Dialect;
use crate::exhibit::Exhibit;
use crate::subject::{Description, ENDLESS_PERCENT, Subject, Tester};
use crate::transform::{LlvmPass, Tool};

/// Starting a tool costs more than its work on one program, so it gets up to this many at a time.
const LARGEST_BATCH: u64 = 256;

/// The share of small programs that are mutated as LLVM text.
const MUTATED_PERCENT: u8 = 40;

#[derive(Clone)]
pub struct TextPass {
    description: Description,
    /// A command here may differ from the user's, in having `instcombine`'s [self-check](crate::command::fixpoint) off.
    tool: Tool,
    /// The tool before a patch. A program of which both make the same is not run.
    earlier_tool: Option<Tool>,
    /// The time that the tool may take on one program.
    pub timeout: Duration,
    /// The time that it took on a trivial program.
    start_up: Duration,
}

impl TextPass {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    /// A command for Bril is given its JSON.
    pub fn command(command: &str, language: Language, style: SsaStyle) -> TextPass {
        let dialect =
            Dialect::new(if language.is_bril() { Language::BrilJson } else { language }, style);
        let mut pass =
            TextPass::new(program_name(command), Tool::Command(command.to_owned()), dialect);
        pass.description.command = Some(command.to_owned());
        pass
    }

    pub fn function(
        name: &str,
        dialect: Dialect,
        function: impl Fn(&str) -> Result<String, String> + Send + Sync + 'static,
    ) -> TextPass {
        TextPass::new(name, Tool::Function(Arc::new(function)), dialect)
    }

    pub fn cranelift(style: SsaStyle) -> TextPass {
        TextPass::function(
            stage::CRANELIFT,
            Dialect::new(Language::Clif, style),
            cranelift::optimize,
        )
    }

    fn new(name: &str, tool: Tool, dialect: Dialect) -> TextPass {
        let dialect = Dialect { is_for_a_pass: true, ..dialect };
        let description = Description::of_text(name, dialect, LARGEST_BATCH);
        let (timeout, start_up) = (TextPass::DEFAULT_TIMEOUT, Duration::ZERO);
        TextPass { description, tool, earlier_tool: None, timeout, start_up }
    }

    /// This pass, as it is [after a patch](crate::Patch) to `before`.
    pub fn after(&self, before: &TextPass) -> TextPass {
        TextPass { earlier_tool: Some(before.tool.clone()), ..self.clone() }
    }

    fn name(&self) -> &'static str {
        self.description.name.unwrap_or_default()
    }

    fn dialect(&self) -> &Dialect {
        &self.description.dialect
    }

    /// The time after which a run counts as a hang. A hasty limit is much shorter, and sometimes wrong.
    fn patience(&self, is_hasty: bool) -> Duration {
        let hasty = self.start_up * 10 + Duration::from_millis(200);
        if is_hasty { self.timeout.min(hasty) } else { self.timeout }
    }
}

impl Subject for TextPass {
    fn description(&self) -> &Description {
        &self.description
    }

    fn restrict(&self, options: &mut Options) {
        self.dialect().restrict(options);
        options.odds[Feature::EndlessLoops] = ENDLESS_PERCENT;
        options.odds[Feature::FrontEnd] = self.dialect().front_end_share();
        options.odds[Feature::Mutations] =
            if self.dialect().is_recent_llvm() { MUTATED_PERCENT } else { 0 };
    }

    fn tester(&self) -> Box<dyn Tester + '_> {
        Box::new(TextTester::new(self))
    }

    fn llvm_pass(&self) -> Option<LlvmPass> {
        let takes_llvm = self.dialect().language == Language::Llvm;
        takes_llvm.then(|| LlvmPass::new(self.name(), self.tool.clone(), self.timeout))
    }

    fn exhibit(&self, reduction: &Reduction, note: &str, folder: &Path) -> anyhow::Result<Exhibit> {
        exhibit::gather(self, reduction, note, folder)
    }
}
