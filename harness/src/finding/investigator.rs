//! From a failed case to a finding's folder: save it, reduce it, and write its page.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Dossier, FINDINGS_FOLDER, Finding, REDUCED_FILE, broad_entry};
use crate::campaign::FailedCase;
use crate::case::{CaseFile, Language};
use crate::check::Failure;
use crate::files::{plain_name, write_whole};
use crate::reduce::{Reduction, Setting, Subject};

/// Turns a campaign's failures into findings on disk.
pub struct Investigator<'a> {
    pub(crate) subject: Subject<'a>,
    pub(crate) setting: Setting<'a>,
    /// There is none for an input that libFuzzer found.
    pub(crate) seed: Option<u64>,
    pub(crate) out: &'a Path,
    /// Why a file could not be saved.
    pub(crate) unsaved: Mutex<Option<anyhow::Error>>,
}

impl Investigator<'_> {
    /// The original is saved before anything else is tried, so that nothing can lose it.
    pub fn investigate(&self, failed: &FailedCase) -> anyhow::Result<Finding> {
        let note = self.note(failed);
        let text = failed
            .files
            .first()
            .map_or("; The generator did not get as far as a program.\n", |(_, text)| text);
        let folder = self.folder(
            &failed.failure,
            Language::Ssa.extension(),
            &(Language::Ssa.comment(&note) + text),
        );
        let save = |stem: &str, language: Language, text: &str| {
            self.save(
                &folder.join(stem).with_extension(language.extension()),
                (language.comment(&note) + text).as_bytes(),
            )
        };
        save("original", Language::Ssa, text);
        failed.files.iter().skip(1).for_each(|(language, text)| save("original", *language, text));

        let (original, reduction) = self.reduce(failed, Language::Ssa, text)?;
        let text = reduction.file.to_string();
        save("reduced", Language::Ssa, &text);
        let reduced = Finding::new(
            &reduction,
            &original,
            self.subject.plants,
            folder.join(REDUCED_FILE),
            text,
        );
        // A counterexample is reduced as a test, but it took a prover to find.
        let finding = Finding {
            case: failed.case,
            kind: failed.failure.kind,
            oracle: failed.failure.oracle,
            ..reduced.grouped(&failed.failure, &reduction)
        };
        self.write_record(&finding);

        for (language, text) in failed.files.iter().skip(1) {
            let text = self.reduce(failed, *language, text)?.1.file.to_text(*language);
            save("reduced", *language, &text.expect("a Tiger case has its source"));
        }
        self.save(
            &finding.page(),
            Dossier::gather(&reduction, self.subject.plants)?.page(&finding).as_bytes(),
        );
        Ok(finding)
    }

    /// The case as it was, and reduced.
    pub fn reduce(
        &self,
        failed: &FailedCase,
        language: Language,
        text: &str,
    ) -> anyhow::Result<(CaseFile, Reduction)> {
        let original = CaseFile::parse_with(text, language, self.subject.passes)?;
        let reduction = if failed.files.is_empty() {
            Reduction {
                file: original.clone(),
                failure: failed.failure.clone(),
                is_flaky: false,
                tests: 0,
            }
        } else {
            self.subject.reduce(
                &original,
                &failed.failure,
                Setting { language, ..self.setting },
                &mut |_, _| Ok(()),
            )?
        };
        Ok((original, reduction))
    }

    /// A full disk does not end an investigation, since its finding can still be shown.
    pub(crate) fn save(&self, path: &Path, contents: &[u8]) {
        self.remember(write_whole(path, contents));
    }

    pub(crate) fn write_record(&self, finding: &Finding) {
        self.remember(finding.write_record(self.seed));
    }

    fn remember(&self, saved: anyhow::Result<()>) {
        if let (Err(error), Ok(mut unsaved)) = (saved, self.unsaved.lock()) {
            unsaved.get_or_insert(error);
        }
    }

    /// The first failure to save a file since this was last asked.
    pub(crate) fn take_unsaved(&self) -> Option<anyhow::Error> {
        self.unsaved.lock().ok()?.take()
    }

    /// What a saved case says of where it came from. Only the flag plants a bug, so this is just a note.
    pub(crate) fn note(&self, failed: &FailedCase) -> String {
        let planted: Vec<&str> = self.subject.plants.iter().map(|bug| bug.info().name).collect();
        let with = if planted.is_empty() {
            String::new()
        } else {
            format!(", with {} planted", planted.join(" and "))
        };
        let source = self.seed.map_or("found by libFuzzer".to_owned(), |seed| {
            format!("case {} of seed {seed}", failed.case)
        });
        format!("{}: {source}{with}", failed.failure.title())
    }

    /// A folder for the case `original` that holds no other, so that nothing found earlier is lost.
    pub(crate) fn folder(&self, failure: &Failure, extension: &str, original: &str) -> PathBuf {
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
