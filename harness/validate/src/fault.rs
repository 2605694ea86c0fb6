//! Narrows down what a pass got wrong, to one pass of a pipeline and to a small module.
//!
//! Both ask the same question: does the pass still fail in this way? A refutation needs an input on which the
//! original is defined, so its reduction cannot drift to a module whose behaviour is undefined.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use phizz_case::{Failure, FailureKind, Language, Oracle};
use phizz_process::shell::Shell;
use phizz_reduce::{Judge, Judgement, ReduceOptions, llvm};
use phizz_subjects::command::opt::opt_behind;
use phizz_subjects::{LlvmPass, Setback, ToolOutput};

use crate::change::describe;
use crate::edit::Counterexample;
use crate::judge::judge;
use crate::program::Translation;
use crate::{Program, Reduced, Validator};

const SHORTEST_PATIENCE: Duration = Duration::from_millis(500);

/// A module on which a pass crashes, hangs, writes invalid IR or is refuted.
#[derive(Clone)]
pub struct Fault {
    /// What the pass was given.
    pub text: Arc<str>,
    /// A refutation's input names the function. Any arguments are only a hint, since no list of numbers can describe a world.
    pub failure: Failure,
}

/// Asks whether a pass fails on other modules as it did on one.
pub(crate) struct Inquiry<'a> {
    pass: LlvmPass,
    sought: &'a Failure,
    /// This is 0 unless it took the prover to find the difference.
    budget: u32,
    is_hasty: bool,
    shell: Shell,
}

/// A failure like the one that was sought.
pub(crate) struct Recurrence {
    fault: Fault,
    translation: Option<Translation>,
    counterexample: Option<Counterexample>,
}

impl Fault {
    /// The time that a pass gets once it is known to hang, if it had `timeout` at first.
    pub fn short_patience(timeout: Duration) -> Duration {
        (timeout / 10).max(SHORTEST_PATIENCE).min(timeout)
    }

    /// The function that is refuted. There is none if the pass itself failed.
    pub fn function(&self) -> Option<&str> {
        self.failure.input.as_ref().map(|input| &*input.function)
    }

    /// Blames the failure on the guilty pass of an `opt` pipeline, which it gives, or else on the whole of `pass`.
    pub(crate) fn blame(&mut self, pass: &LlvmPass, budget: u32) -> anyhow::Result<Option<String>> {
        let inquiry = self.inquiry(pass, budget);
        let guilty = pass.guilty_pass(&self.text, self.is_fatal(), |output| {
            Ok(inquiry.recurrence(&self.text, output.text)?.is_some())
        })?;
        self.failure.stage = guilty.as_deref().unwrap_or(pass.name()).to_owned();
        Ok(guilty)
    }

    /// Notes what the pass did to the refuted function.
    pub(crate) fn describe_change(&mut self, translation: &Translation) {
        if let Some((edit, site)) = self.function().map(|name| describe(translation, name)) {
            self.failure.edit = Some(edit);
            if !self.needs_undef() {
                self.failure.site = site;
            }
        }
    }

    /// Whether the pass itself crashes or hangs.
    pub(crate) fn is_fatal(&self) -> bool {
        self.failure.input.is_none() && self.failure.kind != FailureKind::InvalidIr
    }

    /// How `pass` fails on the same function of the same module, if it does so in any way.
    pub fn failure_under(&self, pass: &LlvmPass, budget: u32) -> anyhow::Result<Option<Failure>> {
        let program = Program::parse(&self.text).map_err(anyhow::Error::msg)?;
        let answer = pass.run(&mut Shell::default(), &self.text)?.text;
        let translation =
            answer.and_then(|edited| Translation::new(&program, &edited, pass.name()));
        Ok(match (translation, &self.failure.input) {
            (Ok(translation), Some(call)) => {
                judge(&translation, call, budget, None)?.fault.map(|it| it.failure)
            }
            (Err(Setback::Failure(failure)), _) => Some(failure),
            _ => None,
        })
    }

    /// The fault that `pass` has on the same module, if that is a refutation too, or else the same crash.
    pub fn under(&self, pass: &LlvmPass) -> anyhow::Result<Option<Fault>> {
        let (sought, text) = (&self.failure, self.text.clone());
        let failure = self.failure_under(pass, Validator::DEFAULT_BUDGET)?;
        let failure = failure.filter(|own| own.is_like(sought));
        let blamed = |own: Failure| Failure { stage: sought.stage.clone(), ..own };
        Ok(failure.map(|own| Fault { text, failure: blamed(own) }))
    }

    fn needs_undef(&self) -> bool {
        self.failure.site == Failure::UNDEF_ARGUMENT
    }

    /// Whether `pass` is a patched one, and failed on this module before the patch too.
    pub fn is_older_than(&self, pass: &LlvmPass, budget: u32) -> anyhow::Result<bool> {
        self.inquiry(pass, budget).failed_before(&self.text)
    }

    /// Shrinks the module, and tells `improved` the size and the text of each smaller one. There is no
    /// result if the failure does not come back every time.
    pub fn reduce(
        &self,
        pass: &LlvmPass,
        budget: u32,
        options: ReduceOptions<'_>,
        improved: llvm::Improved<'_>,
    ) -> anyhow::Result<Option<Reduced>> {
        let (mut hasty, is_hang) = (pass.clone(), self.failure.is_a_compilers_hang());
        hasty.stop = options.stop.clone();
        if is_hang {
            hasty.timeout = Fault::short_patience(pass.timeout);
        }
        let opt = pass.command().and_then(opt_behind);
        let mut in_haste = Inquiry { is_hasty: true, ..self.inquiry(&hasty, budget) };
        let is_hasty = self.function().is_some() && in_haste.fails_on(&self.text)?;
        let judge = || Ok(Inquiry { is_hasty, ..self.inquiry(&hasty, budget) });
        let mut steps = vec![self.text.to_string()];
        let mut improved = |size: usize, text: &str| {
            steps.extend(is_hang.then(|| text.to_owned()));
            improved(size, text)
        };
        let llvm::Reduction { text, tests, .. } =
            match llvm::reduce(&self.text, opt.as_deref(), options, judge, &mut improved) {
                Err(error) if error.is::<llvm::DoesNotFail>() => return Ok(None),
                reduction => reduction?,
            };

        // An interrupted reduction has a result too, and a hang then goes without its full time.
        let mut last = if options.stop.load(Relaxed) { hasty } else { pass.clone() };
        last.stop = Default::default();
        let reduced = match self.shown_by(text, &last, budget)? {
            None if is_hang => self.last_that_hangs(steps, &last, budget)?,
            reduced => reduced,
        };
        Ok(reduced.map(|reduced| Reduced { tests, ..reduced }))
    }

    /// A hasty reduction takes what is only slow for a hang. This goes back to the last of its `steps` that outlasts the full time.
    fn last_that_hangs(
        &self,
        mut steps: Vec<String>,
        pass: &LlvmPass,
        budget: u32,
    ) -> anyhow::Result<Option<Reduced>> {
        let mut inquiry = self.inquiry(pass, budget);
        let hanging = steps.partition_point(|text| matches!(inquiry.fails_on(text), Ok(true)));
        steps.truncate(hanging);
        steps.pop().map_or(Ok(None), |text| self.shown_by(text, pass, budget))
    }

    /// Describes the same failure on another module, if `pass` has it there.
    pub fn shown_by(
        &self,
        text: String,
        pass: &LlvmPass,
        budget: u32,
    ) -> anyhow::Result<Option<Reduced>> {
        let ToolOutput { text: answer, errors } = pass.run(&mut Shell::default(), &text)?;
        let after = answer.as_ref().cloned().unwrap_or_default();
        let Some(Recurrence { mut fault, translation, counterexample }) =
            self.inquiry(pass, budget).recurrence(&text, answer)?
        else {
            return Ok(None);
        };
        translation.iter().for_each(|translation| fault.describe_change(translation));
        fault.blame(pass, budget)?;
        let instructions = Program::parse(&text).map_or(0, |program| program.instruction_count());
        let Fault { failure, .. } = fault;
        let (before, reason) = (text, failure.message.clone());
        Ok(Some(Reduced {
            before,
            after,
            reason,
            counterexample,
            instructions,
            tests: 0,
            failure,
            errors,
        }))
    }

    pub(crate) fn inquiry(&self, pass: &LlvmPass, budget: u32) -> Inquiry<'_> {
        let budget = if self.failure.oracle == Oracle::EditProver { budget } else { 0 };
        Inquiry {
            pass: pass.clone(),
            sought: &self.failure,
            budget,
            is_hasty: false,
            shell: Shell::default(),
        }
    }
}

impl Inquiry<'_> {
    fn fails_on(&mut self, text: &str) -> anyhow::Result<bool> {
        let answer = self.pass.run(&mut self.shell, text)?.text;
        // A run that was stopped looks like a hang.
        Ok(!self.pass.stop.load(Relaxed)
            && self.recurrence(text, answer)?.is_some()
            && !self.failed_before(text)?)
    }

    fn failed_before(&mut self, text: &str) -> anyhow::Result<bool> {
        let Some(before) = &self.pass.before else { return Ok(false) };
        let (mut text, mut answer) = (text.to_owned(), before.run(&mut self.shell, text)?.text);
        // It may have been another function of the module that the pass could not take.
        if let (Err(_), Some(call), Ok(program)) =
            (&answer, &self.sought.input, Program::parse(&text))
            && let Some(unit) = program.unit(&call.function)
        {
            text = unit.to_string();
            answer = before.run(&mut self.shell, &text)?.text;
        }
        Ok(answer.is_err() || self.recurrence(&text, answer)?.is_some())
    }

    /// Judges the `answer` that the pass gave to `text`.
    pub(crate) fn recurrence(
        &self,
        text: &str,
        answer: Result<String, Setback>,
    ) -> anyhow::Result<Option<Recurrence>> {
        let Ok(program) = Program::parse(text) else { return Ok(None) };
        let translation =
            answer.and_then(|edited| Translation::new(&program, &edited, self.pass.name()));
        Ok(match (translation, &self.sought.input) {
            (Ok(mut translation), Some(input)) => {
                translation.is_hasty = self.is_hasty;
                let row = judge(&translation, input, self.budget, None)?;
                let (translation, counterexample) = (Some(translation), row.counterexample);
                // A reduction would otherwise slide to one of the many ways in which passes mistreat `undef`.
                let is_alike =
                    |it: &Fault| !it.needs_undef() || it.failure.site == self.sought.site;
                let fault = row.fault.filter(is_alike);
                fault.map(|fault| Recurrence { fault, translation, counterexample })
            }
            (Err(Setback::Failure(failure)), None)
                if (failure.kind, &failure.site) == (self.sought.kind, &self.sought.site) =>
            {
                let fault = Fault { text: program.text, failure };
                Some(Recurrence { fault, translation: None, counterexample: None })
            }
            _ => None,
        })
    }
}

impl Judge for Inquiry<'_> {
    fn test(&mut self, text: &str, _: Language) -> anyhow::Result<Judgement> {
        Ok(if self.fails_on(text)? { Judgement::Fails(None) } else { Judgement::Passes })
    }
}
