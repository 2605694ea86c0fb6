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
use crate::{Program, Reduced};

/// While a hang is reduced, a candidate gets a tenth of the time, but no less than this.
const SHORTEST_PATIENCE: Duration = Duration::from_millis(500);

/// A module on which a pass crashes, hangs, writes invalid IR or is refuted.
#[derive(Clone)]
pub struct Fault {
    /// What the pass was given.
    pub text: Arc<str>,
    /// A refutation's input only names the function, since no list of numbers can describe its world.
    pub failure: Failure,
}

/// Asks whether a pass fails on other modules as it did on one.
struct Inquiry<'a> {
    pass: LlvmPass,
    sought: &'a Failure,
    /// This is 0 unless it took the prover to find the difference.
    budget: u32,
    shell: Shell,
}

/// A failure like the one that was sought.
struct Recurrence {
    fault: Fault,
    translation: Option<Translation>,
    counterexample: Option<Counterexample>,
}

impl Fault {
    /// The function that is refuted. There is none if the pass itself failed.
    pub fn function(&self) -> Option<&str> {
        self.failure.input.as_ref().map(|input| &*input.function)
    }

    /// Blames the failure on the guilty pass of an `opt` pipeline, which it gives, or else on the whole of `pass`.
    pub(crate) fn blame(&mut self, pass: &LlvmPass, budget: u32) -> anyhow::Result<Option<String>> {
        let inquiry = self.inquiry(pass, budget);
        let is_fatal = self.failure.input.is_none() && self.failure.kind != FailureKind::InvalidIr;
        let guilty = pass.guilty_pass(&self.text, is_fatal, |output| {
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
        let mut hasty = pass.clone();
        hasty.stop = options.stop.clone();
        if self.failure.is_a_compilers_hang() {
            hasty.timeout = (pass.timeout / 10).max(SHORTEST_PATIENCE).min(pass.timeout);
        }
        let opt = pass.command().and_then(opt_behind);
        let judge = || Ok(self.inquiry(&hasty, budget));
        let llvm::Reduction { text, instructions, tests } =
            match llvm::reduce(&self.text, opt.as_deref(), options, judge, improved) {
                Err(error) if error.is::<llvm::DoesNotFail>() => return Ok(None),
                reduction => reduction?,
            };

        // An interrupted reduction has a result too, and a hang then goes without its full time.
        let mut last = if options.stop.load(Relaxed) { hasty } else { pass.clone() };
        last.stop = Default::default();
        let ToolOutput { text: answer, errors } = last.run(&mut Shell::default(), &text)?;
        let after = answer.as_ref().cloned().unwrap_or_default();
        let Some(Recurrence { mut fault, translation, counterexample }) =
            self.inquiry(&last, budget).recurrence(&text, answer)?
        else {
            return Ok(None);
        };
        translation.iter().for_each(|translation| fault.describe_change(translation));
        fault.blame(&last, budget)?;
        let Fault { failure, .. } = fault;
        let (before, reason) = (text, failure.message.clone());
        Ok(Some(Reduced {
            before,
            after,
            reason,
            counterexample,
            instructions,
            tests,
            failure,
            errors,
        }))
    }

    fn inquiry(&self, pass: &LlvmPass, budget: u32) -> Inquiry<'_> {
        let budget = if self.failure.oracle == Oracle::EditProver { budget } else { 0 };
        Inquiry { pass: pass.clone(), sought: &self.failure, budget, shell: Shell::default() }
    }
}

impl Inquiry<'_> {
    fn failed_before(&mut self, text: &str) -> anyhow::Result<bool> {
        let Some(before) = &self.pass.before else { return Ok(false) };
        let answer = before.run(&mut self.shell, text)?.text;
        Ok(answer.is_err() || self.recurrence(text, answer)?.is_some())
    }

    /// Judges the `answer` that the pass gave to `text`.
    fn recurrence(
        &self,
        text: &str,
        answer: Result<String, Setback>,
    ) -> anyhow::Result<Option<Recurrence>> {
        let Ok(program) = Program::parse(text) else { return Ok(None) };
        let translation =
            answer.and_then(|edited| Translation::new(&program, &edited, self.pass.name()));
        Ok(match (translation, &self.sought.input) {
            (Ok(translation), Some(input)) => {
                let row = judge(&translation, &input.function, self.budget, None)?;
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
        let answer = self.pass.run(&mut self.shell, text)?.text;
        // A run that was stopped looks like a hang.
        let fails = !self.pass.stop.load(Relaxed)
            && self.recurrence(text, answer)?.is_some()
            && !self.failed_before(text)?;
        Ok(if fails { Judgement::Fails(None) } else { Judgement::Passes })
    }
}
