//! Shares the user's files out among the trials, so that each pass gets its own tests.

use std::collections::BTreeSet;
use std::path::PathBuf;

use phizz_case::programs_under;
use phizz_support::files::{quoted, read_text};
use rustc_hash::FxHashSet;

use super::catalogue::{Trial, pass_names, words_of};

#[derive(Default)]
pub(super) struct Seeds {
    /// What every trial gets.
    common: Vec<PathBuf>,
    /// The parts of each folder that has only folders in it, with the pass that each is the tests of.
    parts: Vec<(PathBuf, Option<&'static str>)>,
}

impl Seeds {
    pub(super) fn sort(from: &[PathBuf]) -> anyhow::Result<Seeds> {
        let (mut seeds, names) = (Seeds::default(), pass_names());
        for path in from {
            let files = programs_under(path)?;
            let part_of = |file: &PathBuf| {
                let part = path.join(file.strip_prefix(path).ok()?.iter().next()?);
                (part != *file).then_some(part)
            };
            let Some(parts) = files.iter().map(part_of).collect::<Option<Vec<PathBuf>>>() else {
                seeds.common.push(path.clone());
                continue;
            };
            for part in BTreeSet::from_iter(parts) {
                let own = Vec::from_iter(files.iter().filter(|file| file.starts_with(&part)));
                seeds.parts.push((part, pass_tested_by(&own, &names)?));
            }
        }
        Ok(seeds)
    }

    /// The `--from` flags of `trial`. If no part is the tests of one of its passes, it gets the parts that belong to no pass.
    pub(super) fn flags_for(&self, trial: &Trial) -> String {
        let is_own = |pass: Option<&str>| pass.is_some_and(|pass| trial.passes.contains(&pass));
        let has_own = self.parts.iter().any(|&(_, pass)| is_own(pass));
        let parts =
            self.parts.iter().filter(|&&(_, pass)| is_own(pass) || !has_own && pass.is_none());
        let paths = self.common.iter().chain(parts.map(|(path, _)| path));
        paths.map(|path| format!(" --from={}", quoted(path))).collect()
    }
}

/// The pass that the `RUN` lines of the most files name, if those are most of the `files`.
fn pass_tested_by(
    files: &[&PathBuf],
    names: &[&'static str],
) -> anyhow::Result<Option<&'static str>> {
    let mut counts = vec![0; names.len()];
    for file in files {
        let text = read_text(file)?;
        let commands = text.lines().filter_map(|line| Some(line.split_once("RUN:")?.1));
        let words = FxHashSet::from_iter(commands.flat_map(words_of));
        for (count, name) in counts.iter_mut().zip(names) {
            *count += usize::from(words.contains(name));
        }
    }
    let best = counts.into_iter().zip(names).max().filter(|(count, _)| 2 * count > files.len());
    Ok(best.map(|(_, &name)| name))
}
