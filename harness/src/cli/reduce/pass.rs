//! Reduces an LLVM module for as long as a pass is refuted on it, or else fails on it in the same way.

use anyhow::{Context, bail, ensure};
use phizz_case::Language;
use phizz_reduce::ReduceOptions;
use phizz_subjects::command::printable;
use phizz_support::files::shown;
use phizz_validate::{Commands, Validator};

use super::{Improved, Reduce, Reduced};
use crate::cli::say;
use crate::cli::validate::ELUSIVE;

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
            stop: options.stop.clone(),
        };
        let report = validator.validate_text(path, text)?;
        let refutations = report.functions.iter().map(|row| (&row.fault, row.to_string()));
        let failures = report.errors.iter().map(|error| (&error.fault, error.reason.clone()));
        let found =
            refutations.chain(failures).find_map(|(fault, line)| Some((fault.as_ref()?, line)));
        let (fault, line) = match (found, report.errors.first()) {
            (Some(found), _) => found,
            (None, Some(error)) => bail!("{}", error.reason),
            (None, None) => {
                bail!("the command is not refuted on {} ({})", shown(path), report.summary())
            }
        };
        say(printable(&line));
        let reduced =
            fault.reduce(&validator.pass(command), validator.budget, options, improved)?;
        let reduced = reduced.context(ELUSIVE)?;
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
