//! Reduces an LLVM module for as long as a pass is refuted on it.

use anyhow::{Context, bail, ensure};
use phizz_case::Language;
use phizz_reduce::ReduceOptions;
use phizz_subjects::command::printable;
use phizz_support::files::shown;
use phizz_validate::{Commands, Validator, Verdict};

use super::{Improved, Reduce, Reduced};
use crate::cli::say;

impl Reduce {
    pub(super) fn by_pass(
        &self,
        command: &str,
        text: &str,
        language: Language,
        options: ReduceOptions<'_>,
        improved: Improved<'_>,
    ) -> anyhow::Result<Reduced> {
        let path = &self.source.path;
        ensure!(
            language == Language::Llvm,
            "--cmd is for LLVM IR, which {} is not; give --test",
            shown(path)
        );
        let original_size = self.count_llvm_instructions(text)?;
        let validator = Validator {
            commands: Commands::Given(command.to_owned()),
            timeout: self.timeout.unwrap_or(Validator::DEFAULT_TIMEOUT),
            budget: Validator::DEFAULT_BUDGET,
            functions: self
                .function
                .iter()
                .map(|name| name.trim_start_matches('@').to_owned())
                .collect(),
            jobs: options.jobs,
        };
        let report = validator.validate_text(path, text)?;
        let refuted = report.functions.iter().find(|row| row.verdict == Verdict::Refuted);
        if let (None, Some(error)) = (refuted, report.errors.first()) {
            bail!("{}; to reduce a crash, give --test", error.reason);
        }
        let row = refuted.with_context(|| {
            format!("the command is not refuted on {} ({})", shown(path), report.summary())
        })?;
        say(printable(&row.to_string()));
        let reduced = validator.reduce(row, options.stop, improved)?;
        say(printable(&reduced.reason));
        Ok(Reduced {
            size: reduced.instructions,
            original_size,
            text: reduced.before,
            tests: reduced.tests,
            ..Reduced::default()
        })
    }
}
