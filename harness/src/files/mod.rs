//! Files: read as people save them, written so as to survive an interruption, and named in commands.

mod output;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
pub(crate) use output::{
    check_output, check_output_folder, ensure_nothing_is_lost, is_same_file, is_stream,
    is_unfinished, real_path, write_whole,
};

use crate::case::Language;

/// The largest file that is read: about a million instructions.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// A path that can be pasted into a shell.
pub(crate) fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    if text.chars().all(is_plain) { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// `name`, with `_` for each character that has no place in a file's name.
pub(crate) fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_")
}

pub(crate) fn language_of(path: &Path) -> Option<Language> {
    Language::of_extension(path.extension()?.to_str()?)
}

/// The text, whatever byte-order mark and line ends it was saved with.
pub(crate) fn read_text(path: &Path) -> anyhow::Result<String> {
    read_bytes(path).map(|bytes| decode_text(&bytes))
}

pub(crate) fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().with_context(|| format!("cannot read {}", shown(path)))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        bail!("{} is over the limit of {} MiB", shown(path), MAX_FILE_BYTES >> 20);
    }
    Ok(bytes)
}

pub(crate) fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// `path`, or the programs under it in order of name. Links to folders are not followed.
pub(crate) fn programs_under(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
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

pub(crate) fn programs_under_all(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let lists = paths.iter().map(|path| programs_under(path));
    Ok(lists.collect::<anyhow::Result<Vec<_>>>()?.concat())
}

fn is_bril(json: &Path) -> bool {
    read_text(json).map_or(true, |text| text.contains("\"functions\""))
}

/// A path as a message names it.
pub(crate) fn shown(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Where what a Bril or LLVM program should print is kept.
pub(crate) fn output_path(program: &Path) -> Option<PathBuf> {
    match language_of(program)? {
        Language::Llvm => Some(program.with_extension("expected")),
        Language::Bril | Language::BrilJson => Some(program.with_extension("out")),
        _ => None,
    }
}

/// That file if it exists, or else `NAME.ll.expected`.
pub(crate) fn output_beside(program: &Path) -> Option<PathBuf> {
    let added = (language_of(program) == Some(Language::Llvm))
        .then(|| program.with_added_extension("expected"));
    output_path(program).into_iter().chain(added).find(|path| path.is_file())
}
