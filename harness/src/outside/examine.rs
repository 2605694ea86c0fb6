//! One run of the tool on a batch, and what it shows of each program.

use std::time::Duration;

use anyhow::{Context, anyhow};
use phizz_formats::Reading;
use phizz_interpreter::{Behaviour, Ending, Observed};
use phizz_ir::{Module, SourceError};

use crate::case::{CaseFile, import};
use crate::check::{Failure, Kind, Oracle, Sample};
use super::{Outside, Tool, compare, poison};
use super::batch::Batch;
use super::tool::{Runner, printable, without_particulars};




/// A batch gets one program's time again for each so many programs.
const PROGRAMS_PER_TIMEOUT: u32 = 64;

pub(crate) struct Examiner<'a> {
    pub(super) outside: &'a Outside,
    pub(super) runner: Runner<'a>,
    /// The outside pass's own, unless it is being bisected.
    pub(super) tool: Tool,
    /// What the tool may take on one program.
    pub(super) timeout: Duration,
    /// Whether arguments may be `undef`, as well as poison. The prover tries that, so its failures need it.
    pub(super) tries_undef: bool,
}

pub(super) struct Examination {
    /// What the tool wrote, and said.
    pub(super) output: String,
    pub(super) errors: String,
    /// For each program, unless the whole batch came to nothing.
    pub(super) outcomes: Result<Vec<Outcome>, Setback>,
}

pub(super) enum Setback {
    Failure(Failure),
    /// Why the tool's answer cannot be judged.
    Unsupported(String),
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) setback: Option<Setback>,
    /// The program before and after, if the tool changed it.
    pub(super) edit: Option<[Module; 2]>,
    pub(super) compared: u64,
    pub(super) undecided: u64,
    /// Inputs on which the text that the tool was given is undefined.
    pub(super) discarded: u64,
    /// The run that went wrong, as it should have been and as it was.
    pub(super) evidence: Option<(Sample, Behaviour)>,
    /// Where the poison arose, if that is all that is wrong with it.
    pub(super) poison: Option<poison::Origin>,
}

impl Examination {
    /// The outcome for a batch of one.
    pub(super) fn into_outcome(self) -> Outcome {
        self.outcomes.map_or_else(
            |setback| Outcome { setback: Some(setback), ..Outcome::default() },
            |mut outcomes| outcomes.swap_remove(0),
        )
    }
}

impl Setback {
    pub(super) fn is_hang(&self) -> bool {
        matches!(self, Setback::Failure(failure) if failure.is_a_compilers_hang())
    }
}

impl Outcome {
    /// Whether the run goes wrong by poison, `undef` or undefined behaviour, which a machine need not show.
    pub(super) fn is_hidden_from_machines(&self) -> bool {
        self.evidence.as_ref().is_some_and(|(sample, actual)| {
            let is_vague = match &actual.ending {
                Ending::Returned(results) => !results.iter().all(Observed::is_known),
                ending => matches!(ending, Ending::Undefined(_)),
            };
            is_vague || sample.vague.is_some() || self.poison.is_some()
        })
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        if let Some(Setback::Failure(failure)) = &self.setback { Some(failure) } else { None }
    }
}

impl<'a> Examiner<'a> {
    pub(crate) fn new(
        outside: &'a Outside,
        is_cancelled: &'a (dyn Fn() -> bool + Sync),
    ) -> Examiner<'a> {
        Examiner {
            outside,
            runner: Runner::new(outside, is_cancelled),
            tool: outside.tool_as_run.clone(),
            timeout: outside.timeout,
            tries_undef: false,
        }
    }

    /// One that can show `failure` again, in this much time.
    pub(super) fn after(self, failure: &Failure, timeout: Duration) -> Examiner<'a> {
        Examiner { timeout, tries_undef: failure.oracle == Oracle::EditProver, ..self }
    }

    /// How `case` fails on its own, if it does. One that the format cannot say does not.
    pub(super) fn failure(&mut self, case: &CaseFile) -> anyhow::Result<Option<Failure>> {
        if self.outside.dialect.write(&case.module).is_err() {
            return Ok(None);
        }
        Ok(self.examine(&[case])?.into_outcome().failure().cloned())
    }

    pub(super) fn examine(&mut self, cases: &[&CaseFile]) -> anyhow::Result<Examination> {
        let (dialect, name) = (&self.outside.dialect, self.outside.name());
        let batch = Batch::new(cases, dialect.language);
        let input = dialect.write(&batch.module)?;
        let before = import(&input, dialect.language, Reading::Exact).and_then(|before| {
            before.gaps.first().map(|(_, why)| why.clone()).map_or(Ok(before), Err)
        });
        let before = before.map_err(|error| anyhow!(error.with_line(&input)));
        let before = before.context("phizz cannot read a program that it wrote")?;

        let timeout = self.timeout.saturating_mul(1 + cases.len() as u32 / PROGRAMS_PER_TIMEOUT);
        let answer = self.runner.run(&self.tool, &input, timeout)?;
        let output = answer.text.as_ref().cloned().unwrap_or_default();
        let after = answer.text.and_then(|_| {
            let after = import(&output, dialect.language, Reading::Exact)
                .map_err(|error| unreadable(name, &error, &output))?;
            let gap = after
                .gaps
                .first()
                .filter(|_| batch.has_dispatcher)
                .map(|(_, why)| unreadable(name, why, &output));
            gap.map_or(Ok(after), Err)
        });
        let outcomes = after
            .map(|after| compare::outcomes(self, &batch, [(&input, &before), (&output, &after)]));
        Ok(Examination { output, errors: printable(&answer.errors), outcomes })
    }
}

pub(super) fn unreadable(tool: &str, error: &SourceError, output: &str) -> Setback {
    if error.is_unsupported {
        let start = output[..error.span.start].rfind('\n').map_or(0, |end| end + 1);
        let line = output[start..].lines().next().unwrap_or_default();
        return Setback::Unsupported(printable(&format!(
            "{}: `{:.100}`",
            error.with_line(output),
            line.trim()
        )));
    }
    let message =
        printable(&format!("what {tool} writes is not valid, at {}", error.with_line(output)));
    Setback::Failure(
        Failure::new(Kind::InvalidIr, Oracle::Verifier, tool, message)
            .at(without_particulars(&error.message)),
    )
}
