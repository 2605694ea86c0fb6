//! Finds programs among files and folders, and the files of expected output beside them.

use std::path::{Path, PathBuf};

use anyhow::Context;
use phizz_support::files::read_text;

use crate::Language;

pub fn language_of(path: &Path) -> Option<Language> {
    Language::of_extension(path.extension()?.to_str()?)
}

/// `path`, or the programs under it in order of name. Links to folders are not followed.
pub fn programs_under(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = std::fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut programs = Vec::new();
    for entry in entries {
        // `Inputs` is where `lit` keeps what is not a test, and most JSON is not Bril.
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != "Inputs" {
            programs.extend(programs_under(&path)?);
        } else if language_of(&path)
            .is_some_and(|language| language != Language::BrilJson || is_bril(&path))
        {
            programs.push(path);
        }
    }
    Ok(programs)
}

pub fn programs_under_all(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let lists = paths.iter().map(|path| programs_under(path));
    Ok(lists.collect::<anyhow::Result<Vec<_>>>()?.concat())
}

fn is_bril(json: &Path) -> bool {
    read_text(json).map_or(true, |text| text.contains("\"functions\""))
}

/// The file that holds the expected output of a Bril or LLVM program.
pub fn output_path(program: &Path) -> Option<PathBuf> {
    match language_of(program)? {
        Language::Llvm => Some(program.with_extension("expected")),
        Language::Bril | Language::BrilJson => Some(program.with_extension("out")),
        _ => None,
    }
}

/// Finds the program's expected output, at [`output_path`] or else at `NAME.ll.expected`.
pub fn output_beside(program: &Path) -> Option<PathBuf> {
    let added = (language_of(program) == Some(Language::Llvm))
        .then(|| program.with_added_extension("expected"));
    output_path(program).into_iter().chain(added).find(|path| path.is_file())
}
