//! A folder of a test's own, in which shell lines run with `phizz` on their path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::binary::{Ran, finish};

pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn with(files: &[(&str, &str)]) -> Scratch {
        let scratch = Scratch(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::write(scratch.path(name), text).unwrap();
        }
        scratch
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        crate::folder::contents(self.0.path())
    }

    /// Programs in the folder's `bin` come before all others.
    pub(crate) fn command(&self, line: &str) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_phizz")).parent().unwrap().to_owned();
        let usual = std::env::var_os("PATH").unwrap();
        let path = [self.path("bin"), built].into_iter().chain(std::env::split_paths(&usual));
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(self.0.path());
        command.env("PATH", std::env::join_paths(path).unwrap());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        finish(self.command(line), "")
    }
}
