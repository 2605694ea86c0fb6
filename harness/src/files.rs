//! Files: read as people save them, written so as to survive an interruption, and named in commands.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::case::Language;

/// The largest file that is read: about a million instructions.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// A file has a name that starts with this until it is whole.
pub(crate) const UNFINISHED_PREFIX: &str = ".phizz-";

/// Writes a file so that it appears whole or not at all.
pub(crate) fn write_whole(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let write = || -> std::io::Result<()> {
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let everyone = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new()
            .prefix(UNFINISHED_PREFIX)
            .permissions(everyone)
            .tempfile_in(folder)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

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

/// Refuses to write to one of `inputs`, under any name, or to a folder.
pub(crate) fn check_output(output: &Path, inputs: &[&Path]) -> anyhow::Result<()> {
    let identity = |path: &Path| {
        std::fs::metadata(path)
            .ok()
            .filter(|_| path != Path::new("-"))
            .map(|file| (file.dev(), file.ino()))
    };
    let is_input = identity(output)
        .is_some_and(|file| inputs.iter().any(|input| identity(input) == Some(file)));
    ensure!(!is_input, "{} is an input, which is never overwritten", output.display());
    ensure!(!output.is_dir(), "{} is a folder, and a file is needed", output.display());
    Ok(())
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
