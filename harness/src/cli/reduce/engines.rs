//! Reduces a case that phizz's own pipeline gets wrong.

use std::path::Path;

use anyhow::Context;
use phizz_campaign::{Finding, Inquiry};
use phizz_case::{CaseFile, Language, Reference, SsaStyle};
use phizz_ir::Linkage;
use phizz_passes::optimize::PASSES;
use phizz_reduce::ReduceOptions;
use phizz_subjects::{BuiltIn, Exhibit, Subject, replay_command};
use phizz_support::wording::counted;

use super::{Improved, Reduce, Reduced};
use crate::cli::flags::passes;
use crate::cli::run::DEFAULT_FUEL;

impl Reduce {
    pub(super) fn by_engines(
        &self,
        mut file: CaseFile,
        out: &Path,
        (language, form): (Language, SsaStyle),
        options: ReduceOptions<'_>,
        improved: Improved<'_>,
    ) -> anyhow::Result<Reduced> {
        let config = file.config.get_or_insert_default();
        config.passes = self.passes.as_deref().map_or(config.passes.clone(), passes);
        // The passes may delete an internal function, so each one that an input calls is exported.
        for callee in
            file.runs.iter().filter_map(|(input, _)| input.callee(&file.module)).collect::<Vec<_>>()
        {
            file.module.functions[callee].linkage = Linkage::Exported;
        }
        let subject = BuiltIn::pipeline(PASSES, self.plant.plants());
        let inquiry = Inquiry { subject: &subject, options };
        let failures = inquiry.failures(&file, None)?;
        let failure = failures.first().with_context(|| {
            let tried = counted(Reference::stated(&file, DEFAULT_FUEL).samples.len() as u64, "defined input");
            format!(
                "{} does not fail: the engines agree with each other on {tried}, so there is nothing to reduce",
                self.source.path.display()
            )
        })?;
        let reduction = inquiry.reduce(&file, failure, &mut |best, _| {
            improved(best.size(), &best.write(language, form)?)
        })?;
        let exhibit = Exhibit {
            test: reduction.file.to_text(options.language).expect("a Tiger case has its source"),
            command: replay_command(self.plant.plants(), out),
            ..Exhibit::default()
        };
        let sizes = [file.size(), reduction.file.size()];
        let finding =
            Finding::new(&reduction, sizes, subject.description(), &exhibit, out.to_owned());
        let shown = self.page.as_ref().map(|_| subject.exhibit(&reduction, "", out)).transpose()?;
        Ok(Reduced {
            size: reduction.file.size(),
            original_size: file.size(),
            text: reduction.file.write(language, form)?,
            tests: reduction.tests,
            is_flaky: finding.flaky,
            page: shown.map(|shown| finding.page(&shown.dossier)),
            finding: Some(finding),
        })
    }
}
