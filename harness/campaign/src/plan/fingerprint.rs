//! Identifies the files that a campaign starts from by their contents, so that they may be moved or renamed.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::Hasher;
use std::path::PathBuf;

use fnv::FnvHasher;
use phizz_support::files::read_text;
use phizz_support::wording::counted;
use serde::{Deserialize, Serialize};

use super::UserProgram;

/// The default is that of a campaign with no `--from`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Files with the same contents count once.
    files: u64,
    digest: String,
}

impl Fingerprint {
    /// `programs` are what was read from `files`. The hash is FNV-1a, which is the same in every release.
    pub fn of(files: &[PathBuf], programs: &[UserProgram]) -> anyhow::Result<Fingerprint> {
        if files.is_empty() {
            return Ok(Fingerprint::default());
        }
        // A pipe cannot be read again, so it goes by what phizz made of it.
        let text_of = |file: &PathBuf| match file.is_file() {
            true => read_text(file),
            false => Ok(programs.iter().map(|program| program.text().text.to_string()).collect()),
        };
        let texts: BTreeSet<String> = files.iter().map(text_of).collect::<anyhow::Result<_>>()?;
        let mut hasher = FnvHasher::default();
        for text in &texts {
            hasher.write(&(text.len() as u64).to_le_bytes());
            hasher.write(text.as_bytes());
        }
        Ok(Fingerprint { files: texts.len() as u64, digest: format!("{:016x}", hasher.finish()) })
    }

    pub fn is_empty(&self) -> bool {
        self.files == 0
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("no --from");
        }
        write!(f, "--from {} (contents {})", counted(self.files, "file"), self.digest)
    }
}
