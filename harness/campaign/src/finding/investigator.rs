//! Turns a failed case into a finding's folder: saves the case, reduces it, and writes its files and page.

use std::path::{Path, PathBuf};

use phizz_case::{CaseFile, Failure, FailureKind, Language, Reduction};
use phizz_reduce::ReduceOptions;
use phizz_support::files::{plain_name, write_whole};

use super::filing::{Filing, REPORT_FILE};
use super::written::Narrowed;
use super::{FINDINGS_FOLDER, Finding, broad_entry, by_edit};
use crate::failed_case::FailedCase;
use crate::inquiry::Inquiry;

pub struct Investigator<'a> {
    pub inquiry: Inquiry<'a>,
    /// The campaign's seed. There is none for an input that libFuzzer found.
    seed: Option<u64>,
    out: &'a Path,
    /// Why a file could not be saved. That does not end an investigation, whose finding can still be shown.
    pub unsaved: Option<anyhow::Error>,
}

impl<'a> Investigator<'a> {
    /// Findings are saved under `out`, which is made when it is first needed.
    pub fn new(inquiry: Inquiry<'a>, seed: Option<u64>, out: &'a Path) -> Investigator<'a> {
        Investigator { inquiry, seed, out, unsaved: None }
    }

    /// Gives the finding. If that is grouped by its edit, it also gives the failure of the reduced case.
    pub fn investigate(
        &mut self,
        failed: &FailedCase,
    ) -> anyhow::Result<(Finding, Option<Failure>)> {
        let (subject, first) = (self.inquiry.subject, &failed.failure);
        let note = self.note(first, failed.case);
        // The original is saved before anything else is tried, so that nothing can lose it.
        let folder = self.save_original(failed, &note)?;
        let (description, path) =
            (subject.description(), subject.description().dialect.reduced_path(&folder));
        let (reduction, mut exhibit, sizes) = if let Some(fault) = failed.fault() {
            let narrowed = Narrowed::of(fault, self.inquiry)?;
            (narrowed.reduction(), narrowed.exhibit(&note, &path), narrowed.sizes())
        } else {
            let (original, reduction) = self.reduce(failed, Language::Ssa)?;
            let exhibit = subject.exhibit(
                &reduction,
                &self.note(&reduction.failure, failed.case),
                &folder,
            )?;
            let sizes = [&original, &reduction.file].map(|file| description.dialect.size_of(file));
            (reduction, exhibit, sizes)
        };
        let mut finding = Finding::new(&reduction, sizes, description, &exhibit, path);
        // A counterexample is reduced as a test, but it took a prover to find.
        (finding.case, finding.oracle) = (failed.case, first.oracle);
        if first.kind == FailureKind::RefutedProof {
            finding.kind = first.kind;
        }
        let (group, reduced) = first.edit.as_ref().map(|_| by_edit(first, &reduction)).unzip();
        finding.group = group.unwrap_or_else(|| first.group());
        let is_vague = ["", Failure::UNDEF_ARGUMENT].contains(&&*finding.site);
        if let Some(Failure { edit: Some(edit), .. }) = reduced.as_ref().filter(|_| is_vague) {
            finding.site = edit.described(&finding.site);
        }
        let filing = Filing::new(self.inquiry, &reduction, &note, &mut exhibit, &mut finding);
        // The finding stands without its report.
        let report = match filing {
            Ok(filing) => filing.map(|filing| filing.to_string()),
            Err(why) => Some(format!("This report could not be written:\n\n    {why}\n")),
        };
        exhibit.files.extend(report.map(|report| (REPORT_FILE.into(), report)));
        self.save(&finding.path, &exhibit.test);
        exhibit.files.iter().for_each(|(name, text)| self.save(&folder.join(name), text));
        self.write_record(&finding);
        self.save(&finding.page_path(), &finding.page(&exhibit.dossier));

        for &(language, _) in failed.files.iter().skip(1) {
            let text = self.reduce(failed, language)?.1.file.to_text(language);
            let text = language.comment(&note) + &text.expect("a Tiger case has its source");
            self.save(&folder.join("reduced").with_extension(language.extension()), &text);
        }
        Ok((finding, reduced))
    }

    /// Makes the finding's folder, and saves the case there in each language that it has.
    fn save_original(&mut self, failed: &FailedCase, note: &str) -> anyhow::Result<PathBuf> {
        let dialect = &self.inquiry.subject.description().dialect;
        let mut files = failed.files.clone();
        match files.first_mut() {
            None => files.push((
                Language::Ssa,
                "; The generator did not get as far as a program.\n".to_owned(),
            )),
            Some(file) if dialect.language.is_foreign() && !file.0.is_foreign() => {
                *file = (
                    dialect.saved_language(),
                    dialect.write_case(&CaseFile::parse(&file.1, file.0)?)?,
                );
            }
            Some(_) => {}
        }
        files.iter_mut().for_each(|(language, text)| text.insert_str(0, &language.comment(note)));
        let folder = self.folder(&failed.failure, files[0].0.extension(), &files[0].1);
        for (language, text) in &files {
            self.save(&folder.join("original").with_extension(language.extension()), text);
        }
        Ok(folder)
    }

    /// Gives the case in `language`, both as it was and reduced.
    pub fn reduce(
        &self,
        failed: &FailedCase,
        language: Language,
    ) -> anyhow::Result<(CaseFile, Reduction)> {
        let Some((_, text)) = failed.files.iter().find(|(own, _)| *own == language) else {
            return Ok((
                CaseFile::default(),
                Reduction::none(CaseFile::default(), failed.failure.clone()),
            ));
        };
        let original =
            CaseFile::parse_with(text, language, &self.inquiry.subject.description().passes)?;
        let inquiry =
            Inquiry { options: ReduceOptions { language, ..self.inquiry.options }, ..self.inquiry };
        let reduction = inquiry.reduce(&original, &failed.failure, &mut |_, _| Ok(()))?;
        Ok((original, reduction))
    }

    pub fn save(&mut self, path: &Path, text: &str) {
        let error = write_whole(path, text.as_bytes()).err();
        self.unsaved = self.unsaved.take().or(error);
    }

    pub fn write_record(&mut self, finding: &Finding) {
        let error = finding.write_record(self.seed).err();
        self.unsaved = self.unsaved.take().or(error);
    }

    /// The comment that says where a saved case came from. Reading it back does not plant any bug.
    fn note(&self, failure: &Failure, case: u64) -> String {
        let planted: Vec<&str> =
            self.inquiry.subject.description().plants.iter().map(|bug| bug.info().name).collect();
        let with = if planted.is_empty() {
            String::new()
        } else {
            format!(", with {} planted", planted.join(" and "))
        };
        let source = self
            .seed
            .map_or("found by libFuzzer".to_owned(), |seed| format!("case {case} of seed {seed}"));
        format!("{}: {source}{with}", failure.title())
    }

    /// Chooses a folder for the case `original`. It never has another case, so no earlier finding is lost.
    pub fn folder(&self, failure: &Failure, extension: &str, original: &str) -> PathBuf {
        let stage = plain_name(&failure.stage);
        let hash = original
            .bytes()
            .fold(0_u64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let mut candidates = (hash % 0x1_0000..).map(|tag| {
            self.out.join(format!("{FINDINGS_FOLDER}/{stage:.60}-{}-{tag:04x}", failure.kind))
        });
        let is_free = |folder: &PathBuf| {
            std::fs::read(folder.join("original").with_extension(extension))
                .ok()
                .is_none_or(|held| held == original.as_bytes())
                // An accepted entry may need that finding to say what it means.
                && broad_entry::narrowed(folder).is_none()
        };
        candidates.find(is_free).expect("there is no end of tags")
    }
}
