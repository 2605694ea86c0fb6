//! Reduces a case that somebody's back end gets wrong.

use anyhow::{Context, ensure};
use phizz_campaign::Inquiry;
use phizz_case::{CaseFile, Language};
use phizz_generators::Features;
use phizz_reduce::ReduceOptions;
use phizz_subjects::{BackEnd, Subject};
use phizz_support::files::shown;

use super::{Improved, Reduce, Reduced};
use crate::cli::say;

impl Reduce {
    pub(super) fn by_back_end(
        &self,
        mut back_end: BackEnd,
        file: CaseFile,
        language: Language,
        options: ReduceOptions<'_>,
        improved: Improved<'_>,
    ) -> anyhow::Result<Reduced> {
        back_end.probe(Features::all())?;
        let (dialect, path) = (&back_end.description().dialect, shown(&self.source.path));
        ensure!(
            language == dialect.language,
            "--backend is for LLVM IR and Cranelift IR, which {path} is not"
        );
        dialect.admit(&file.module)?;
        let inquiry = Inquiry { subject: &back_end, options };
        let failure = inquiry.failures(&file, None)?.pop();
        let failure = failure.with_context(|| {
            format!("the back end does not fail on {path}, so there is nothing to reduce")
        })?;
        let reduction = inquiry.reduce(&file, &failure, &mut |best, _| {
            improved(dialect.size_of(best), &back_end.write_case(best, &failure)?)
        })?;
        say(&reduction.failure);
        Ok(Reduced {
            size: dialect.size_of(&reduction.file),
            original_size: dialect.size_of(&file),
            text: back_end.write_case(&reduction.file, &reduction.failure)?,
            tests: reduction.tests,
            is_flaky: reduction.is_flaky,
            ..Reduced::default()
        })
    }
}
