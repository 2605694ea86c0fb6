//! Shrinks a case by deleting text, for a test that depends on something that phizz would not print
//! back.
//!
//! It deletes paragraphs and then lines. What remains must still be a valid case.

use std::sync::atomic::Ordering::Relaxed;

use phizz_case::{CaseFile, Language};
use phizz_passes::optimize::PASSES;

use crate::{Candidate, Crew, Judge, ReduceOptions, Requirements};

/// The case that remains after deleting text.
pub struct Abridged {
    pub file: CaseFile,
    text: String,
    pub tests: u64,
}

/// Deletes as much of `text` as possible. `file` is `text` parsed in `options.language`, and must
/// be known to fail. `improved` is called with the size and text of each smaller case.
pub fn delete_lines<J: Judge>(
    file: &CaseFile,
    text: &str,
    options: ReduceOptions<'_>,
    judge: impl FnMut() -> anyhow::Result<J>,
    improved: &mut dyn FnMut(usize, &str) -> anyhow::Result<()>,
) -> anyhow::Result<Abridged> {
    let deleter = Deleter {
        crew: Crew::new(options.jobs, judge)?,
        requirements: Requirements::of(file, Language::Ssa, PASSES),
        original: file,
        options,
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

/// Splits `text` into chunks of `length` pieces, last first, since a line can go only after its
/// uses have.
fn chunks(text: &str, separator: &str, length: usize) -> Vec<String> {
    Vec::from_iter(text.split_inclusive(separator)).rchunks(length).map(<[&str]>::concat).collect()
}

struct Deleter<'a, J> {
    crew: Crew<J>,
    requirements: Requirements<'a>,
    original: &'a CaseFile,
    options: ReduceOptions<'a>,
}

impl<J: Judge> Deleter<'_, J> {
    /// Finds the first chunk from `start` on that the failure does not need, and the case without it.
    fn delete_one(
        &self,
        chunks: &[String],
        start: usize,
    ) -> anyhow::Result<Option<(usize, Candidate)>> {
        let without = |index: usize| {
            let others = chunks.iter().enumerate().filter(|&(other, _)| other != start + index);
            self.admit(others.rev().map(|(_, chunk)| &chunk[..]).collect())
        };
        let ReduceOptions { language, stop, .. } = self.options;
        let found = self.crew.first(
            chunks.len().saturating_sub(start),
            language,
            || stop.load(Relaxed),
            without,
        )?;
        Ok(found.map(|(index, smaller, _)| (start + index, smaller)))
    }

    /// Parses and checks a candidate. If it states no input, it must stay defined on the original's
    /// inputs that still apply, and at least one must apply.
    fn admit(&self, text: String) -> Option<Candidate> {
        let mut file = CaseFile::parse(&text, self.options.language).ok()?;
        if file.runs.is_empty() {
            file.runs = self.original.runs.clone();
            file.runs.retain(|(input, _)| input.callee(&file.module).is_some());
        }
        if file.runs.is_empty() != self.original.runs.is_empty() {
            return None;
        }
        Some(Candidate { text, ..self.requirements.admit(file)? })
    }
}
