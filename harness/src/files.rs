//! Files that survive an interruption or a full disk, and their names in commands.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, ensure};

/// Writes a file so that it appears whole or not at all.
pub(crate) fn write_whole(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let write = || -> std::io::Result<()> {
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let everyone = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(everyone).tempfile_in(folder)?;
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
