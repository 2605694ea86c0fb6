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
    text: String,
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
    let deleter = Deleter {
        crew: Crew::new(setting.jobs, judge)?,
        rules: Rules::of(file, Language::Ssa, PASSES),
        original: file,
        setting,
    };
    let mut best = Abridged { file: file.clone(), text: text.to_owned(), tests: 0 };
    let mut last_length = usize::MAX;
    while std::mem::replace(&mut last_length, best.text.len()) > best.text.len() {
        for separator in ["\n\n", "\n"] {
            let halvings = best.text.split_inclusive(separator).count().next_power_of_two().ilog2();
            for length in (0..halvings).rev().map(|power| 1 << power) {
                let mut needed = 0;
                while let Some((place, smaller)) =
                    deleter.delete_one(&chunks(&best.text, separator, length), needed)?
                {
                    (needed, best.file, best.text) = (place, smaller.file, smaller.text);
                    improved(best.file.size(), &best.text)?;
                }
            }
        }
    }
    Ok(Abridged { tests: deleter.crew.tests(), ..best })
}

/// Runs of `length` pieces. The last comes first, since a line can go only once its readers have.
fn chunks(text: &str, separator: &str, length: usize) -> Vec<String> {
    Vec::from_iter(text.split_inclusive(separator)).rchunks(length).map(<[&str]>::concat).collect()
}

struct Deleter<'a, J> {
    crew: Crew<J>,
    rules: Rules<'a>,
    original: &'a CaseFile,
    setting: Setting<'a>,
}

impl<J: Judge> Deleter<'_, J> {
    /// The first chunk from `start` on that the failure does not need, and what is left without it.
    fn delete_one(
        &self,
        chunks: &[String],
        start: usize,
    ) -> anyhow::Result<Option<(usize, Candidate)>> {
        let without = |index: usize| {
            let others = chunks.iter().enumerate().filter(|&(other, _)| other != start + index);
            self.admit(others.rev().map(|(_, chunk)| &chunk[..]).collect())
        };
        let Setting { language, stop, .. } = self.setting;
        let found = self.crew.first(
            chunks.len().saturating_sub(start),
            language,
            || stop.load(Relaxed),
            without,
        )?;
        Ok(found.map(|(index, smaller, _)| (start + index, smaller)))
    }

    /// A text that states no input has to stay defined on those of the original, and keep at least one.
    fn admit(&self, text: String) -> Option<Candidate> {
        let mut file = CaseFile::parse(&text, self.setting.language).ok()?;
        if file.runs.is_empty() {
            file.runs = self.original.runs.clone();
            file.runs.retain(|(input, _)| input.callee(&file.module).is_some());
        }
        if file.runs.is_empty() != self.original.runs.is_empty() {
            return None;
        }
        Some(Candidate { text, ..self.rules.admit(file)? })
    }
}
