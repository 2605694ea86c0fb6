//! Shrinks a case as the text that it is, for a test that depends on something which phizz does not print again.
//!
//! It only deletes: paragraphs, and then lines. What is left has to be a proper case, as ever.

use std::sync::atomic::Ordering::Relaxed;

use phizz_passes::optimize::PASSES;

use super::{Candidate, Crew, Judge, Rules, Setting};
use crate::case::{CaseFile, Language};

/// What deleting has left of a case.
pub(crate) struct Abridged {
    pub(crate) file: CaseFile,
    pub(crate) text: String,
    pub(crate) tests: u64,
}

/// `file` is what `text` says in the setting's language, and is known to fail. `improved` is told of each smaller case.
pub(crate) fn delete_lines<J: Judge>(
    file: &CaseFile,
    text: &str,
    setting: Setting<'_>,
    judge: impl FnMut() -> anyhow::Result<J>,
    improved: &mut dyn FnMut(usize, &str) -> anyhow::Result<()>,
) -> anyhow::Result<Abridged> {
    let (crew, rules) = (Crew::new(setting.jobs, judge)?, Rules::of(file, Language::Ssa, PASSES));
    let admit = |text: String| {
        let mut smaller = CaseFile::parse(&text, setting.language).ok()?;
        if smaller.runs.is_empty() {
            smaller.runs.extend(
                file.runs
                    .iter()
                    .filter(|(input, _)| input.callee(&smaller.module).is_some())
                    .cloned(),
            );
        }
        let admitted =
            (smaller.runs.is_empty() == file.runs.is_empty()).then(|| rules.admit(smaller))??;
        Some(Candidate { text, ..admitted })
    };
    let mut best = Abridged { file: file.clone(), text: text.to_owned(), tests: 0 };
    let mut last_length = usize::MAX;
    while std::mem::replace(&mut last_length, best.text.len()) > best.text.len() {
        for separator in ["\n\n", "\n"] {
            let mut chunk = best.text.split_inclusive(separator).count().next_power_of_two();
            while chunk > 1 {
                chunk /= 2;
                // From the end, since a line can go only once its readers have.
                let mut kept = 0;
                while let Some((index, smaller, _)) = {
                    let pieces = Vec::from_iter(best.text.split_inclusive(separator));
                    let chunks = Vec::from_iter(pieces.rchunks(chunk).map(<[&str]>::concat));
                    let without = |index: usize| {
                        let others = chunks
                            .iter()
                            .enumerate()
                            .rev()
                            .filter(|&(other, _)| other != kept + index);
                        admit(others.map(|(_, text)| &text[..]).collect())
                    };
                    crew.first(
                        chunks.len().saturating_sub(kept),
                        setting.language,
                        || setting.stop.load(Relaxed),
                        without,
                    )?
                } {
                    (kept, best.file, best.text) = (kept + index, smaller.file, smaller.text);
                    improved(best.file.size(), &best.text)?;
                }
            }
        }
    }
    Ok(Abridged { tests: crew.tests(), ..best })
}
