//! Hands text to the pass. If the pass gives no text back, that becomes a failure.

use std::time::Duration;

use phizz_case::{Isolated, WORKER_MEMORY};
use phizz_process::Progress;
use phizz_process::shell::Shell;

use super::TextPass;
use crate::command::{self, Answer, fixpoint};
use crate::transform::{Setback, Tool, ToolOutput, refusal};

pub(super) struct ToolRunner<'a> {
    pass: &'a TextPass,
    /// A function runs here, on a text and with a time limit.
    worker: Isolated<'a, (String, Duration), Result<String, String>>,
    shell: Shell,
}

impl<'a> ToolRunner<'a> {
    pub(super) fn new(pass: &'a TextPass) -> ToolRunner<'a> {
        let call = move |(text, timeout): (String, Duration), progress: &Progress| {
            let Tool::Function(function) = &pass.tool else {
                unreachable!("a command has no worker")
            };
            progress.enter(pass.name(), Some(timeout));
            Ok(function(&text))
        };
        ToolRunner {
            pass,
            worker: Isolated::new(WORKER_MEMORY, move || call),
            shell: Shell::default(),
        }
    }

    pub(super) fn run(
        &mut self,
        tool: &Tool,
        text: &str,
        timeout: Duration,
    ) -> anyhow::Result<ToolOutput> {
        let is_self_check = |answer: &ToolOutput| {
            answer.text.is_err()
                && matches!(tool, Tool::Command(command) if fixpoint::has_stopped(command, &answer.errors))
        };
        let first = self.run_once(tool, text, timeout)?;
        if !is_self_check(&first) {
            return Ok(first);
        }
        let second = self.run_once(tool, &fixpoint::with_attribute(text), timeout)?;
        let text = if is_self_check(&second) {
            Err(Setback::Unsupported(fixpoint::ADVICE.to_owned()))
        } else {
            second.text.map(|text| fixpoint::without_attribute(&text))
        };
        Ok(ToolOutput { text, errors: second.errors })
    }

    fn run_once(
        &mut self,
        tool: &Tool,
        text: &str,
        timeout: Duration,
    ) -> anyhow::Result<ToolOutput> {
        let Tool::Command(command) = tool else {
            let answer = self.worker.ask(&(text.to_owned(), timeout))?;
            let text = answer.and_then(|text| text.map_err(|why| refusal(self.pass.name(), &why)));
            return Ok(ToolOutput { text: text.map_err(Setback::Failure), errors: String::new() });
        };

        let Answer { output, errors } =
            command::run(&mut self.shell, self.pass.name(), command, text, timeout, &|| false)?;
        let text = output.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        Ok(ToolOutput { text: text.map_err(Setback::Failure), errors })
    }
}
