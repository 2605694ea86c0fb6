//! One batch's whole path: generate, examine, confirm each failure on its own, and prove a sample.

use std::ops::Range;
use std::time::Duration;

use phizz_generators::{Feature, Features};
use phizz_ir::Function;

use super::Examiner;
use super::batch::Batch;
use super::examine::{Outcome, Setback};
use super::promises::add_promises;
use super::tool::Cancelled;
use crate::campaign::{FailedCase, Harvest, Lineage, Plan, Proving, Report, Turn};
use crate::case::{CaseFile, Config, Form, Input, Language, in_form};
use crate::check::Reference;
use crate::pipeline::{Pipeline, Stage};

/// Batches start small, so that a first finding comes soon, and double up to this.
const FIRST_BATCH: u64 = 8;
const LARGEST_BATCH: u64 = 256;

/// The programs of a job.
pub(crate) fn batch_of(job: u64) -> Range<u64> {
    let doublings = u64::from((LARGEST_BATCH / FIRST_BATCH).ilog2());
    let end = |job: u64| {
        if job <= doublings { FIRST_BATCH << job } else { (job - doublings + 1) * LARGEST_BATCH }
    };
    job.checked_sub(1).map_or(0, end)..end(job)
}

/// One program of a batch, ready for the tool.
struct Specimen {
    number: u64,
    /// Which of the user's programs it is, as that is written.
    turn: Option<usize>,
    case: CaseFile,
    harvest: Harvest,
    executed: usize,
    iterates: bool,
}

/// An outcome, and the case that shows its failure if that takes more than the one program.
type Judged = (Outcome, Option<CaseFile>);

impl Examiner<'_> {
    /// Nothing, if it was called off.
    pub(crate) fn perform(
        &mut self,
        plan: &Plan,
        programs: Vec<(u64, Lineage)>,
    ) -> anyhow::Result<Option<Report>> {
        match self.report(plan, programs) {
            Err(error) if error.is::<Cancelled>() => Ok(None),
            other => other.map(Some),
        }
    }

    fn report(&mut self, plan: &Plan, programs: Vec<(u64, Lineage)>) -> anyhow::Result<Report> {
        let mut report = Report::default();
        let specimens: Vec<Specimen> = programs
            .into_iter()
            .map(|(number, lineage)| self.specimen(plan, number, lineage, &mut report))
            .collect();
        let cases: Vec<&CaseFile> = specimens.iter().map(|specimen| &specimen.case).collect();
        let judged = self.judge(&cases, &mut false)?;

        for (
            Specimen { number, turn, mut case, mut harvest, executed, iterates },
            (mut outcome, whole),
        ) in specimens.into_iter().zip(judged)
        {
            // A program that is defined on no input can show only a crash or invalid output, so a change to it
            // does not count. If it is the user's, the verdict names it.
            let is_idle = outcome.setback.is_none() && outcome.compared + outcome.undecided == 0;
            let edit = outcome.edit.take().filter(|_| !is_idle);
            harvest.has_fired = edit.is_some();
            let mut is_judged = outcome.compared > 0;
            let wants_proof = plan.proves(number) || !is_judged && plan.proving != Proving::Off;
            if let Some(edit) = edit.filter(|_| outcome.setback.is_none() && wants_proof) {
                let (verdicts, failure) = self.prove(&mut case, &edit)?;
                outcome.setback = failure.map(Setback::Failure);
                report.counts.proofs.edits.add(verdicts);
                is_judged |= verdicts.proved > 0;
            }
            let result = match outcome.setback {
                _ if is_idle => Turn::Undefined,
                _ if is_judged => Turn::Ran,
                Some(Setback::Failure(_)) => Turn::Ran,
                _ => Turn::Unjudged,
            };
            report.turns.extend(turn.map(|index| (index, result)));

            let counts = &mut report.counts;
            counts.from_files -= u64::from(is_idle && turn.is_some());
            counts.count_outside_case(
                self.outside.name(),
                case.size(),
                harvest.has_fired,
                outcome.compared,
                outcome.undecided,
            );
            counts.discarded += outcome.discarded;
            if outcome.compared > 0 {
                counts.executed_instructions += executed as u64;
                counts.looping_cases += u64::from(iterates);
            }
            match outcome.setback {
                Some(Setback::Unsupported(why)) => counts.count_unsupported(why),
                Some(Setback::Failure(failure)) => {
                    let case = whole.unwrap_or(case);
                    let failure = if failure.is_a_compilers_hang() {
                        failure
                    } else {
                        self.blame(&case, failure)?
                    };
                    report.failures.push(FailedCase {
                        case: number,
                        failure,
                        files: vec![(Language::Ssa, case.to_string())],
                    });
                }
                None if harvest.has_fired && !is_judged => counts.count_unjudged(number),
                None => {}
            }
            report.harvest.push(harvest);
        }
        Ok(report)
    }

    /// A mutant of a user's file that is defined nowhere, or that the format cannot say, gives way to a
    /// generated program.
    fn specimen(
        &self,
        plan: &Plan,
        number: u64,
        lineage: Lineage,
        report: &mut Report,
    ) -> Specimen {
        let (dialect, trial) = (&self.outside.dialect, plan.trial_of(number, &lineage));
        let Reference { samples, tried, discarded, executed, iterates, .. } = trial.reference();
        let runs = samples.into_iter().map(|sample| (sample.input, None)).collect();
        let (features, harvest) = (trial.program.features, Harvest::of(lineage.clone(), &trial));
        let mut case = CaseFile { module: trial.program.module, runs, ..CaseFile::default() };
        if !dialect.language.is_foreign() && dialect.form != Form::Variables {
            case.module = among_others(plan, number, &case);
        } else if features.has(Feature::Promises) {
            case.module = in_form(&case.module, dialect.language, dialect.form).into_owned();
            add_promises(&mut case, &mut plan.chance(number));
        }
        let turn = plan.turn_of(number).filter(|_| lineage.is_from_a_file());
        if turn.is_some() && case.runs.is_empty() {
            // It is given to the pass all the same, and a format's runner needs to know where it starts.
            let zeros = |(id, function): (_, &Function)| {
                (Input::new(&case.module, id, vec![0; function.params().len()]), None)
            };
            case.runs = case.module.exported_functions().map(zeros).collect();
        }
        dialect.adapt(&mut case);

        let is_usable = || match turn {
            Some(_) => dialect.write(&case.module).is_ok(),
            None => dialect.is_ever_defined(&case),
        };
        if lineage.is_from_a_file() && !is_usable() {
            return self.specimen(plan, number, lineage.generated(), report);
        }
        let features = if lineage.is_from_a_file() { Features::default() } else { features };
        report.counts.count_program(tried, discarded, features);
        report.counts.from_files += u64::from(lineage.is_from_a_file());
        Specimen { number, turn, case, harvest, executed, iterates }
    }

    /// A batch that comes to nothing is halved until the programs to blame stand alone. Once one of them
    /// `has_hung` for the full time, the others get less.
    fn judge(&mut self, cases: &[&CaseFile], has_hung: &mut bool) -> anyhow::Result<Vec<Judged>> {
        if *has_hung {
            self.timeout = self.outside.hasty_timeout(Duration::ZERO);
        }
        let examination = self.examine(cases);
        self.timeout = self.outside.timeout;

        let outcomes = match (examination?, cases.len()) {
            (examination, 1) => {
                let outcome = examination.into_outcome();
                *has_hung |= outcome.setback.as_ref().is_some_and(Setback::is_hang);
                return Ok(vec![(outcome, None)]);
            }
            (examination, _) => examination.outcomes,
        };
        let setback = match outcomes {
            Ok(outcomes) => {
                return outcomes
                    .into_iter()
                    .enumerate()
                    .map(|(index, outcome)| self.confirm(cases, index, outcome))
                    .collect();
            }
            Err(setback) => setback,
        };
        let whole = Batch::new(cases, self.outside.dialect.language).as_case(0);
        let piece_length = if setback.is_hang() { 1 } else { cases.len().div_ceil(2) };
        let mut judged = Vec::new();
        for piece in cases.chunks(piece_length) {
            judged.extend(self.judge(piece, has_hung)?);
        }
        // A batch that is only slow is no finding.
        if judged.iter().all(|(outcome, _)| outcome.setback.is_none()) && !setback.is_hang() {
            let (outcome, case) = &mut judged[0];
            (outcome.setback, *case) = (Some(setback), Some(whole));
        }
        Ok(judged)
    }

    /// Tries a failure again on its own. One that does not come back keeps the whole batch as its case.
    fn confirm(
        &mut self,
        cases: &[&CaseFile],
        index: usize,
        mut outcome: Outcome,
    ) -> anyhow::Result<Judged> {
        if outcome.failure().is_none() {
            return Ok((outcome, None));
        }
        let Some(alone) = self.failure(cases[index])? else {
            return Ok((
                outcome,
                Some(Batch::new(cases, self.outside.dialect.language).as_case(index)),
            ));
        };
        outcome.setback = Some(Setback::Failure(alone));
        Ok((outcome, None))
    }
}

/// Every other program in our own IR has been through some of our passes first.
fn among_others(plan: &Plan, number: u64, case: &CaseFile) -> phizz_ir::Module {
    let config = plan.config(number);
    let mut pipeline =
        Pipeline::new(&case.module, &Config { construction: Default::default(), ..config.clone() });
    let earlier = config.passes.iter().take(if number.is_multiple_of(2) { 0 } else { 3 });
    for stage in [Stage::Construct].into_iter().chain(earlier.copied().map(Stage::Pass)) {
        pipeline.run(stage);
    }
    pipeline.module
}
