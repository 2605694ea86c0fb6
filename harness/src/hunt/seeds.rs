//! Shares the user's files out among the trials, so that each pass gets its own tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use phizz_case::programs_under;
use phizz_support::files::{quoted, read_text};
use phizz_validate::run_lines;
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
            let Some(parts) = by_folder(path, programs_under(path)?) else {
                seeds.common.push(path.clone());
                continue;
            };
            for (part, files) in parts {
                seeds.parts.push((part, pass_tested_by(&files, &names)?));
            }
        }
        Ok(seeds)
    }

    /// The `--from` flags of `trial`. If no part is the tests of one of its passes, it gets the parts that belong to no pass.
    pub(super) fn flags_for(&self, trial: &Trial) -> String {
        let named = FxHashSet::from_iter(words_of(&trial.options));
        let is_own = |pass: Option<&str>| pass.is_some_and(|pass| named.contains(pass));
        let has_own = self.parts.iter().any(|&(_, pass)| is_own(pass));
        let parts =
            self.parts.iter().filter(|&&(_, pass)| is_own(pass) || !has_own && pass.is_none());
        let paths = self.common.iter().chain(parts.map(|(path, _)| path));
        paths.map(|path| format!(" --from={}", quoted(path))).collect()
    }
}

/// The `files` in each folder of `root`. There are none if a file is in no such folder.
fn by_folder(root: &Path, files: Vec<PathBuf>) -> Option<BTreeMap<PathBuf, Vec<PathBuf>>> {
    let mut folders: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for file in files {
        let folder = file.parent()?.strip_prefix(root).ok()?.iter().next()?;
        folders.entry(root.join(folder)).or_default().push(file);
    }
    Some(folders)
}

/// The pass that the `RUN` lines of the most files name, if those are most of the `files`.
fn pass_tested_by(
    files: &[PathBuf],
    names: &[&'static str],
) -> anyhow::Result<Option<&'static str>> {
    let mut counts = vec![0; names.len()];
    for file in files {
        let commands = run_lines(&read_text(file)?).join(" ");
        let words = FxHashSet::from_iter(words_of(&commands));
        for (count, name) in counts.iter_mut().zip(names) {
            *count += usize::from(words.contains(name));
        }
    }
    let best = counts.into_iter().zip(names).max().filter(|(count, _)| 2 * count > files.len());
    Ok(best.map(|(_, &name)| name))
}
