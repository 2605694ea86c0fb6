//! Runs the tool once on a batch, and reports what that shows about each program.

use std::time::Duration;

use phizz_case::{CaseFile, Failure, FailureKind, Oracle, Sample, import};
use phizz_formats::{Imported, Reading, llvm};
use phizz_interpreter::{Behaviour, Ending, Observed};
use phizz_ir::{Flags, Module, SourceError};

use super::tool::ToolRunner;
use super::{TextPass, compare, poison};
use crate::batch::{Batch, Pace};
use crate::command::{printable, without_particulars};
use crate::tally::Tally;
use crate::transform::{Setback, Tool};

pub(super) struct TextTester<'a> {
    pub(super) pass: &'a TextPass,
    runner: ToolRunner<'a>,
    pub(super) pace: Pace,
}

/// How to run the tool and judge its answer.
pub(super) struct Manner {
    /// This is the pass's own tool, unless that is being bisected.
    pub(super) tool: Tool,
    pub(super) timeout: Duration,
    /// Whether arguments may be `undef` as well as poison. The prover tries that, so its failures need it.
    pub(super) tries_undef: bool,
}

impl TextPass {
    /// The manner that can show the `sought` failure again.
    pub(super) fn manner(&self, sought: Option<&Failure>, is_hasty: bool) -> Manner {
        let tries_undef = sought.is_some_and(|failure| failure.oracle == Oracle::EditProver);
        // Unless a hang is sought, allow more time, so that a slow run does not derail the reduction.
        let leeway = if sought.is_none_or(Failure::is_a_compilers_hang) { 1 } else { 10 };
        let timeout = self.patience(is_hasty).saturating_mul(leeway).min(self.timeout);
        Manner { tool: self.tool.clone(), timeout, tries_undef }
    }
}

pub(super) struct Examination {
    /// What the tool was given, what it wrote, and its standard error.
    pub(super) input: String,
    pub(super) output: String,
    pub(super) errors: String,
    /// There is one for each program, unless the tool gave no usable answer for the batch.
    pub(super) comparisons: Result<Vec<Comparison>, Setback>,
}

#[derive(Default)]
pub(super) struct Comparison {
    pub(super) setback: Option<Setback>,
    /// The program before and after, if the tool changed it.
    pub(super) edit: Option<[Module; 2]>,
    pub(super) tally: Tally,
    /// The run that went wrong, as it should have been and as it was.
    pub(super) evidence: Option<(Sample, Behaviour)>,
    /// Where the poison arose, if that is all that is wrong with it.
    pub(super) poison: Option<poison::Origin>,
}

impl Examination {
    /// The comparison for a batch of one.
    pub(super) fn into_comparison(self) -> Comparison {
        self.comparisons.map_or_else(
            |setback| Comparison { setback: Some(setback), ..Comparison::default() },
            |mut comparisons| comparisons.swap_remove(0),
        )
    }
}

impl AsMut<Option<Setback>> for Comparison {
    fn as_mut(&mut self) -> &mut Option<Setback> {
        &mut self.setback
    }
}

impl Comparison {
    pub(super) fn as_before() -> Comparison {
        Comparison {
            tally: Tally { is_as_before: true, ..Tally::default() },
            ..Comparison::default()
        }
    }

    /// Whether the failure involves poison, `undef`, undefined behaviour or a choice that a fast-math flag
    /// allows, or an endless loop, which a run on real hardware may not show.
    pub(super) fn is_hidden_from_machines(&self) -> bool {
        self.evidence.as_ref().is_some_and(|(sample, actual)| {
            let is_vague = match &actual.ending {
                Ending::Returned(results) => !results.iter().all(Observed::is_known),
                ending => matches!(ending, Ending::Undefined(_)),
            };
            let has_liberties = self.edit.as_ref().is_some_and(|[_, after]| {
                after.operations().any(|operation| operation.flags.intersects(Flags::LIBERTIES))
            });
            is_vague
                || has_liberties
                || differs_only_in_addresses(&sample.behaviour, actual)
                || sample.is_endless()
                || sample.vague.is_some()
                || self.poison.is_some()
        })
    }

    /// A program that is defined on no input can show only a crash or invalid output, so a change to it does not count.
    pub(super) fn take_counted_edit(&mut self) -> Option<[Module; 2]> {
        let has_run = self.tally.compared + self.tally.undecided > 0;
        self.edit.take().filter(|_| self.setback.is_some() || has_run)
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        self.setback.as_ref()?.failure()
    }
}

/// Whether all that is wrong is an address in a global. A test cannot print one, since it varies.
fn differs_only_in_addresses(expected: &Behaviour, actual: &Behaviour) -> bool {
    let numbers_agree = expected.globals.iter().zip(&actual.globals).all(|(own, other)| {
        let mut bytes = own.contents.bytes.iter().zip(&other.contents.bytes);
        bytes.all(|(own, other)| own.unknown != 0 || own == other)
    });
    numbers_agree
        && expected.globals.len() == actual.globals.len()
        && (&expected.ending, &expected.output) == (&actual.ending, &actual.output)
}

impl<'a> TextTester<'a> {
    pub(super) fn new(pass: &'a TextPass) -> TextTester<'a> {
        TextTester { pass, runner: ToolRunner::new(pass), pace: Pace::default() }
    }

    /// How `case` fails on its own, if it does. A case that the format cannot say does not fail.
    pub(super) fn failure(
        &mut self,
        case: &CaseFile,
        manner: &Manner,
    ) -> anyhow::Result<Option<Failure>> {
        if self.pass.dialect().write(&case.module).is_err() {
            return Ok(None);
        }
        Ok(self.examine(&[case], manner)?.into_comparison().failure().cloned())
    }

    pub(super) fn examine(
        &mut self,
        cases: &[&CaseFile],
        manner: &Manner,
    ) -> anyhow::Result<Examination> {
        let (dialect, name) = (self.pass.dialect(), self.pass.name());
        let batch = Batch::new(cases, dialect.language);
        let input = dialect.write(&batch.module)?;
        let answer = self.runner.run(&manner.tool, &input, manner.timeout)?;
        let output = answer.text.as_ref().cloned().unwrap_or_default();
        let earlier = self.pass.earlier_tool.as_ref();
        let earlier =
            earlier.map(|tool| self.runner.run(tool, &input, manner.timeout)).transpose()?;
        let earlier = earlier.and_then(|answer| answer.text.ok());
        if answer.text.is_ok() && earlier.as_ref() == Some(&output) {
            let comparisons = Ok(cases.iter().map(|_| Comparison::as_before()).collect());
            return Ok(Examination { input, output, errors: String::new(), comparisons });
        }
        let earlier = earlier.and_then(|text| import(&text, dialect.language, Reading::Exact).ok());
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
        let before = dialect.read_own(&input, Reading::Exact)?;
        let compare = |[before, after]: [&Imported; 2]| {
            compare::comparisons(
                self.pass,
                manner.tries_undef,
                &batch,
                [(&input, before), (&output, after)],
                earlier.as_ref(),
            )
        };
        let comparisons = after.and_then(|after| {
            let mut comparisons = compare([&before, &after]);
            if before.vscale.or(after.vscale).is_some() {
                let read = |text: &str| {
                    llvm::read_rescaled(text).map_err(|error| unreadable(name, &error, text))
                };
                for (before, after) in read(&input)?.iter().zip(&read(&output)?) {
                    let pairs = comparisons.iter_mut().zip(compare([before, after]));
                    pairs.for_each(|(kept, other)| kept.keep_worse(other, after.vscale));
                }
            }
            Ok(comparisons)
        });
        Ok(Examination { input, output, errors: printable(&answer.errors), comparisons })
    }
}

impl Comparison {
    /// Takes `other`, which is of the same case at another `vscale`, if only that has gone wrong.
    fn keep_worse(&mut self, mut other: Comparison, vscale: Option<u64>) {
        if let (None, Some(Setback::Failure(failure))) = (&self.setback, &mut other.setback) {
            failure.message.extend(vscale.map(|vscale| format!(", where vscale is {vscale}")));
            *self = other;
        }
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
        Failure::new(FailureKind::InvalidIr, Oracle::Verifier, tool, message)
            .at(without_particulars(&error.message)),
    )
}
