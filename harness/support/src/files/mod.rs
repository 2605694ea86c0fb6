//! Reads and writes files, and formats paths for messages and commands.
//!
//! Reading accepts any byte-order mark and any line endings. Writing survives an interruption.

mod output;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail};
pub use output::{
    check_output, check_output_folder, ensure_nothing_is_lost, is_same_file, is_stream,
    is_unfinished, real_path, write_whole,
};

/// The largest file that is read: about a million instructions.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// A path that can be pasted into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    if text.chars().all(is_plain) { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// `name`, with `_` for each character that has no place in a file's name.
pub fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_")
}

/// The text, whatever byte-order mark and line ends it was saved with.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    read_bytes(path).map(|bytes| decode_text(&bytes))
}

pub fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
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

pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// A path as a message names it.
pub fn shown(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}
