//! An outside command as the judge. It gets the candidate's path, and exit 0 means "still fails".

use std::ffi::OsString;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use phizz_process::shell::{End, Finished, Invocation, Shell};
use tempfile::TempDir;

use crate::campaign::Stop;
use crate::case::{CaseFile, Form, Language};
use super::{Judge, Verdict};




pub(crate) struct TestCommand<'a> {
    command: &'a str,
    /// Candidates have the name of the original, each judge's in a folder of its own.
    file_name: OsString,
    language: Language,
    form: Form,
    folder: TempDir,
    timeout: Duration,
    stop: &'a Stop,
    shell: Shell,
    /// The first text of which the command said that it does not fail, to any judge.
    pub(super) rejected: &'a OnceLock<String>,
}

impl<'a> TestCommand<'a> {
    pub(crate) fn new(
        command: &'a str,
        file_name: OsString,
        (language, form): (Language, Form),
        timeout: Duration,
        stop: &'a Stop,
        rejected: &'a OnceLock<String>,
    ) -> anyhow::Result<TestCommand<'a>> {
        let folder = tempfile::Builder::new()
            .prefix("phizz-")
            .tempdir()
            .context("cannot make a folder for candidates")?;
        let shell = Shell::default();
        Ok(TestCommand {
            command,
            file_name,
            language,
            form,
            folder,
            timeout,
            stop,
            shell,
            rejected,
        })
    }

    pub(crate) fn run(&mut self, text: &str) -> anyhow::Result<Finished> {
        let path = self.folder.path().join(&self.file_name);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        let command = &format!("{} \"$@\"", self.command.trim_end());
        let invocation = Invocation {
            command,
            argument: Some(path.as_os_str()),
            input: &[],
            timeout: self.timeout,
            max_output: None,
        };
        self.shell.run(&invocation, &|| self.stop.load(Relaxed))
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    pub(crate) fn fails(&mut self, text: &str) -> anyhow::Result<bool> {
        // Running out of time is no answer, and need not happen twice.
        let End::Exited(status) = self.run(text)?.end else { return Ok(false) };
        if !status.success() {
            self.rejected.get_or_init(|| text.to_owned());
        }
        Ok(status.success())
    }
}

impl Judge for TestCommand<'_> {
    /// A foreign program is reduced as phizz IR, and each candidate is translated back.
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Verdict> {
        let translate =
            || CaseFile::parse(text, language).ok()?.write(self.language, self.form).ok();
        let Some(text) =
            (if language == self.language { Some(text.to_owned()) } else { translate() })
        else {
            return Ok(Verdict::Passes);
        };
        Ok(if self.fails(&text)? { Verdict::Fails(None) } else { Verdict::Passes })
    }
}
