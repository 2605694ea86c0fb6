//! Uses an outside command as the judge. The command gets the candidate's path, and exit status 0
//! means that the candidate still fails.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use phizz_case::{CaseFile, Language, SsaStyle};
use phizz_process::Stop;
use phizz_process::shell::{End, Finished, Invocation, Shell};
use tempfile::TempDir;

use crate::{Judge, Judgement};

pub struct TestCommand<'a> {
    command: &'a str,
    /// Candidates keep the original's file name, and each judge writes them in its own folder.
    file_name: OsString,
    language: Language,
    form: SsaStyle,
    folder: TempDir,
    timeout: Duration,
    stop: &'a Stop,
    shell: Shell,
    /// The first text that the command said does not fail. All judges share this.
    pub(crate) rejected: &'a OnceLock<String>,
}

impl<'a> TestCommand<'a> {
    pub fn new(
        command: &'a str,
        file_name: OsString,
        (language, form): (Language, SsaStyle),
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

    pub fn run(&mut self, text: &str) -> anyhow::Result<Finished> {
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

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    pub fn fails(&mut self, text: &str) -> anyhow::Result<bool> {
        // A timeout is no answer and may not repeat, so it is not recorded as a rejection.
        let End::Exited(status) = self.run(text)?.end else { return Ok(false) };
        if !status.success() {
            self.rejected.get_or_init(|| text.to_owned());
        }
        Ok(status.success())
    }
}

impl Judge for TestCommand<'_> {
    /// A foreign program is reduced as phizz IR, and each candidate is translated back.
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Judgement> {
        let translate =
            || CaseFile::parse(text, language).ok()?.write(self.language, self.form).ok();
        let Some(text) =
            (if language == self.language { Some(text.to_owned()) } else { translate() })
        else {
            return Ok(Judgement::Passes);
        };
        Ok(if self.fails(&text)? { Judgement::Fails(None) } else { Judgement::Passes })
    }
}
