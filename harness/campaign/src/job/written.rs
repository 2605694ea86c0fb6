//! Runs the turn of a function in the user's own LLVM text. It is judged as `phizz validate` would judge it.

use anyhow::anyhow;
use phizz_case::Failure;
use phizz_process::shell::Shell;
use phizz_subjects::{CoveragePoint, LlvmPass, ProofCounts, Proving, TestResult};
use phizz_validate::{Examination, Fault, Program, Row, Validator, Verdict};
use rustc_hash::FxHashSet;

use super::{JobReport, ProgramReport};
use crate::failed_case::FailedCase;
use crate::plan::{FunctionStatus, Plan, WrittenFunction};

/// A file's functions have their turns one after another, so one run of the pass serves them all.
pub(super) struct Examiner<'a> {
    pub(super) plan: &'a Plan,
    pub(super) shell: Shell,
    /// The coverage that this worker has reported to the summary.
    pub(super) reported: FxHashSet<CoveragePoint>,
    latest: Option<(Program, Examination)>,
}

impl<'a> Examiner<'a> {
    pub(super) fn new(plan: &'a Plan) -> Examiner<'a> {
        Examiner { plan, shell: Shell::default(), reported: FxHashSet::default(), latest: None }
    }

    /// Adds `function` to `report`, as case `number`. If that is known to end in a `fatal` failure, it is
    /// not run again.
    pub(super) fn run(
        &mut self,
        number: u64,
        function: &WrittenFunction,
        fatal: Option<Failure>,
        report: &mut JobReport,
    ) -> anyhow::Result<()> {
        let (result, status, fault) = match fatal {
            Some(failure) => {
                let fault = Fault { text: function.text.clone(), failure };
                (TestResult::default(), FunctionStatus::Unjudged, Some(fault))
            }
            None => self.examine(number, function)?,
        };
        let counts = &mut report.counts;
        counts.count_result(&result);
        counts.programs += 1;
        counts.inputs += result.tally.compared;
        counts.from_files += u64::from(status != FunctionStatus::Undefined);
        if result.tally.undecided > 0 {
            counts.count_unjudged(number);
        }
        report.failures.extend(fault.map(|fault| FailedCase::of_fault(number, fault)));
        let status = Some(status);
        report.programs.push(ProgramReport { number, status, ..ProgramReport::default() });
        Ok(())
    }

    pub(super) fn examine(
        &mut self,
        number: u64,
        function: &WrittenFunction,
    ) -> anyhow::Result<(TestResult, FunctionStatus, Option<Fault>)> {
        let (proving, focus) = (self.plan.proving, self.plan.focus().unwrap_or_default());
        let pass = self.plan.subject.llvm_pass().expect("only such a pass has these turns");
        let (program, examination) = self.examination_of(&pass, function)?;
        let (row, proofs) = judge(examination, &function.name, number, proving)?;
        let (mut result, mut fault) = (TestResult::default(), row.fault.clone());
        (result.tally.compared, result.tally.proofs.edits) = (row.tested, proofs);
        // What the pass adds to a function that is modelled has to be modelled too.
        result.unsupported = (row.unmodelled.as_ref())
            .filter(|_| function.gap.is_none() && fault.is_none())
            .map(|what| format!("@{}: {what}", function.name));

        let setback = examination.setback();
        let status = if row.verdict == Verdict::Unchanged && function.gap.is_some() {
            FunctionStatus::Unjudged
        } else if !row.is_unchecked() {
            FunctionStatus::Ran
        } else if setback.is_some() || result.unsupported.is_some() || function.gap.is_some() {
            FunctionStatus::Unjudged
        } else if program.ever_runs(&function.name) {
            result.tally.undecided = 1;
            FunctionStatus::Unjudged
        } else {
            FunctionStatus::Undefined
        };
        match setback.filter(|_| function.leads_its_file) {
            Some((_, Some(failure))) => fault = fault.or(Some(failure.clone())),
            Some((why, None)) => result.unsupported = Some(why),
            None => {}
        }
        if let Some(found) = &fault
            && found.is_older_than(&pass, Validator::DEFAULT_BUDGET)?
        {
            (fault, result.tally.failed_before) = (None, true);
        }
        let is_changed = row.verdict != Verdict::Unchanged && status == FunctionStatus::Ran;
        result.tally.passes.push((focus, is_changed));
        Ok((result, status, fault))
    }

    fn examination_of(
        &mut self,
        pass: &LlvmPass,
        function: &WrittenFunction,
    ) -> anyhow::Result<&(Program, Examination)> {
        let latest = match self.latest.take() {
            Some(latest) if latest.0.text == function.text => latest,
            _ => {
                let program = Program::parse(&function.text).map_err(anyhow::Error::msg)?;
                let examination = Examination::new(pass.clone(), &program)?;
                (program, examination)
            }
        };
        Ok(self.latest.insert(latest))
    }
}

/// The prover gets the usual sample, and any edit that no run decided.
fn judge(
    examination: &Examination,
    function: &str,
    number: u64,
    proving: Proving,
) -> anyhow::Result<(Row, ProofCounts)> {
    let mut proofs = ProofCounts::default();
    if !proving.includes_outside_edit(number) {
        let row = examination.row(function, 0)?;
        if proving == Proving::Off || !row.is_unchecked() {
            return Ok((row, proofs));
        }
    }
    phizz_smt::load_z3().map_err(|why| anyhow!("cannot load Z3: {why}"))?;
    let row = examination.row(function, Validator::DEFAULT_BUDGET)?;
    match row.verdict {
        Verdict::Proved => proofs.proved = 1,
        Verdict::Bounded => proofs.bounded = 1,
        Verdict::Unknown => proofs.unknown = 1,
        Verdict::Refuted => proofs.refuted = row.took_the_prover().into(),
        Verdict::Unchanged | Verdict::Unsupported => {}
    }
    Ok((row, proofs))
}
