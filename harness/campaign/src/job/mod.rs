//! Runs one job in a worker: makes its programs, chooses their inputs, and hands the cases to the subject.

mod counts;
mod supervisor;
mod units;
mod written;

use std::cell::OnceCell;
use std::ops::Range;
use std::time::Duration;

pub use counts::Counts;
use phizz_case::{Failure, Reference, Seed, Watch, stage};
use phizz_ir::verify;
use phizz_process::{Progress, cpu_time};
use phizz_subjects::{Case, CoveragePoint, TestResult, Tester, solve_for_an_input};
use serde::{Deserialize, Serialize};
pub(crate) use supervisor::Supervisor;
use units::Outcome;
use written::Examiner;

use crate::failed_case::FailedCase;
use crate::plan::{
    Draft, Feedback, FunctionStatus, Kept, Lineage, Parents, Plan, ProgramText, Steering,
};

/// A run of consecutive cases, with the programs that they belong to.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) cases: Range<u64>,
    pub(crate) programs: Vec<Lineage>,
    /// Whether its results go into the summary. If so, its report leaves out the coverage that the same
    /// worker has reported before.
    pub(crate) is_recorded: bool,
    is_a_retry: bool,
    skips_second_opinion: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct JobReport {
    pub(crate) counts: Counts,
    pub(crate) failures: Vec<FailedCase>,
    pub(crate) programs: Vec<ProgramReport>,
    pub(crate) cpu_time: Duration,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ProgramReport {
    pub(crate) number: u64,
    pub(crate) coverage: Vec<CoveragePoint>,
    /// What a guided campaign may want to keep: the program, and perhaps what the pass made of it.
    pub(crate) texts: Vec<ProgramText>,
    /// What came of it, if it is one of the user's own as that is written.
    pub(crate) status: Option<FunctionStatus>,
    pub(crate) feedback: Option<Feedback>,
}

impl Job {
    /// The job for `cases`, given what the campaign has learnt and kept.
    pub(crate) fn new(plan: &Plan, cases: Range<u64>, steering: &Steering, corpus: &[Kept]) -> Job {
        let each = plan.shape().cases_per_program;
        let lineage = |number: u64| {
            let lineage = plan.lineage(number, steering);
            Lineage { parents: plan.parents_for(&lineage, corpus), ..lineage }
        };
        let programs = (cases.start / each..cases.end.div_ceil(each)).map(lineage).collect();
        Job { cases, programs, is_recorded: true, is_a_retry: false, skips_second_opinion: false }
    }

    /// The job's cases that belong to `program`.
    fn cases_of(&self, plan: &Plan, program: u64) -> Range<u64> {
        let each = plan.shape().cases_per_program;
        self.cases.start.max(program * each)..self.cases.end.min((program + 1) * each)
    }
}

/// A program that is ready to be tested.
struct Specimen<'a> {
    lineage: &'a Lineage,
    draft: &'a Draft,
    reference: Reference<'a>,
    /// If this program replaces a useless mutant, the number of inputs that were tried on that.
    wasted_inputs: Option<usize>,
}

impl Specimen<'_> {
    fn feedback(&self, was_changed: bool) -> Feedback {
        let Draft { program, bytes_used, .. } = self.draft;
        let recipe = self.lineage.recipe.clone();
        Feedback { recipe, features: program.features, bytes_used: *bytes_used, was_changed }
    }
}

/// Runs job after job, in the process that made it.
struct JobRunner<'a> {
    plan: &'a Plan,
    tester: Box<dyn Tester + 'a>,
    examiner: Examiner<'a>,
}

impl<'a> JobRunner<'a> {
    fn new(plan: &'a Plan) -> JobRunner<'a> {
        let (tester, examiner) = (plan.subject.tester(), Examiner::new(plan));
        JobRunner { plan, tester, examiner }
    }

    /// If the job's one case is known to end in a `fatal` failure, it is described and not tested.
    fn run(
        &mut self,
        job: &Job,
        mut fatal: Option<Failure>,
        progress: &Progress,
    ) -> anyhow::Result<JobReport> {
        let (plan, start) = (self.plan, cpu_time());
        let drafts: Vec<[OnceCell<Draft>; 2]> =
            job.programs.iter().map(|_| Default::default()).collect();
        let prepare = |(lineage, drafts)| prepare(plan, lineage, drafts, progress);
        let drafted = job.programs.iter().filter(|lineage| plan.written(lineage.number).is_none());
        let specimens: Vec<Specimen<'_>> =
            drafted.zip(&drafts).map(prepare).collect::<Result<_, _>>()?;
        let units = Vec::from_iter(specimens.iter().filter_map(|specimen| {
            Some((specimen.lineage.number, specimen.draft.program.unit.as_ref()?))
        }));
        let mut outcomes = self.examiner.run_units(&units, fatal.clone())?.into_iter();
        let in_ir = specimens.iter().filter(|specimen| specimen.draft.program.unit.is_none());
        let cases = Vec::from_iter(in_ir.flat_map(|specimen| {
            job.cases_of(plan, specimen.lineage.number).map(|number| Case {
                seed: Seed(plan.seed),
                number,
                proving: plan.proving,
                program: &specimen.draft.program,
                reference: &specimen.reference,
                wants_second_opinion: number.is_multiple_of(plan.shape().cases_per_program)
                    && !job.skips_second_opinion,
                is_a_retry: job.is_a_retry,
            })
        }));
        let results = match (cases.first(), &fatal) {
            (None, _) => Vec::new(),
            (_, None) => self.tester.test(&cases, progress)?,
            (Some(case), Some(failure)) => {
                let failures = vec![(failure.clone(), plan.subject.file_of(case, failure))];
                vec![TestResult { failures, ..TestResult::default() }]
            }
        };
        let (mut results, mut report) = (results.into_iter(), JobReport::default());
        let mut specimens = specimens.iter();
        for &Lineage { number, .. } in &job.programs {
            if let Some(function) = plan.written(number) {
                progress.enter(stage::INTERPRETER, None);
                self.examiner.run(number, function, fatal.take(), &mut report)?;
            } else if let Some(specimen) = specimens.next() {
                match specimen.draft.program.unit.as_ref().and_then(|_| outcomes.next()) {
                    Some(outcome) => self.account_for_unit(job, specimen, outcome, &mut report),
                    None => self.account_for(job, specimen, &mut results, &mut report),
                }
            }
        }
        Ok(JobReport { cpu_time: cpu_time() - start, ..report })
    }

    /// Takes the results of one program's cases from `results`, and adds them to `report`.
    fn account_for(
        &mut self,
        job: &Job,
        specimen: &Specimen<'_>,
        results: impl Iterator<Item = TestResult>,
        report: &mut JobReport,
    ) {
        let (plan, Specimen { lineage, draft, reference, wasted_inputs }) = (self.plan, specimen);
        let (cases, each) = (job.cases_of(plan, lineage.number), plan.shape().cases_per_program);
        let mut program = ProgramReport { number: lineage.number, ..ProgramReport::default() };
        let (mut was_changed, mut has_failed) = (false, false);
        for (case, result) in cases.clone().zip(results) {
            let status = status_of(&result);
            let is_changed = result
                .tally
                .passes
                .iter()
                .any(|&(pass, changed)| changed && Some(pass) == plan.focus());
            if is_changed && status == FunctionStatus::Unjudged && result.unsupported.is_none() {
                report.counts.count_unjudged(case);
            }
            was_changed |= is_changed;
            has_failed |= !result.failures.is_empty();
            program.status = program.status.max(Some(status));
            program.coverage.extend(self.news(job, &result));
            report.counts.count_case(reference, &result);
            let failed = |(failure, file)| FailedCase::new(case, failure, file);
            report.failures.extend(result.failures.into_iter().map(failed));
        }
        if wasted_inputs.is_some() {
            program.status = Some(FunctionStatus::Undefined);
        }
        if cases.start.is_multiple_of(each) {
            let counts = &mut report.counts;
            counts.count_program(reference, wasted_inputs.unwrap_or(0), draft.program.features);
            let parents = lineage.parents.as_ref().filter(|_| draft.is_mutant);
            let has_run_a_file =
                lineage.file.is_some() && program.status != Some(FunctionStatus::Undefined);
            counts.mutants += u64::from(parents.is_some());
            counts.from_files +=
                u64::from(has_run_a_file || parents.is_some_and(|parents| parents.is_a_file));
        }
        let is_steered =
            plan.focus().is_some() && lineage.is_generated() && cases.end.is_multiple_of(each);
        program.feedback = is_steered.then(|| specimen.feedback(was_changed));
        let is_fit = plan.is_guided
            && !has_failed
            && !program.coverage.is_empty()
            && reference.module.instruction_count() <= plan.largest_parent();
        program.texts.extend(is_fit.then(|| ProgramText::from(reference.module)));
        report.programs.push(program);
    }

    fn account_for_unit(
        &mut self,
        job: &Job,
        specimen: &Specimen<'_>,
        Outcome { screening, result, fault, output }: Outcome,
        report: &mut JobReport,
    ) {
        let (Specimen { lineage, draft, .. }, counts) = (specimen, &mut report.counts);
        counts.count_unit(&screening, &result, draft.program.features);
        if result.tally.undecided > 0 {
            counts.count_unjudged(lineage.number);
        }
        let is_of_a_file = lineage.parents.as_ref().is_some_and(|parents| parents.is_a_file);
        counts.mutants += u64::from(lineage.parents.is_some());
        counts.from_files += u64::from(lineage.file.is_some() || is_of_a_file);

        let coverage = self.news(job, &result);
        let is_fit = self.plan.is_guided && fault.is_none() && !coverage.is_empty();
        let units = draft.program.unit.iter().chain(&output);
        let fit = units.filter(|it| is_fit && it.instruction_count() <= self.plan.largest_parent());
        report.programs.push(ProgramReport {
            number: lineage.number,
            coverage,
            texts: fit.map(ProgramText::from).collect(),
            status: None,
            feedback: lineage.is_generated().then(|| specimen.feedback(screening.is_changed)),
        });
        report.failures.extend(fault.map(|fault| FailedCase::of_fault(lineage.number, fault)));
    }

    /// The coverage of `result` that the report on `job` has to have.
    fn news(&mut self, job: &Job, result: &TestResult) -> Vec<CoveragePoint> {
        let coverage = result.tally.coverage.iter().copied();
        coverage.filter(|&point| !job.is_recorded || self.examiner.reported.insert(point)).collect()
    }
}

/// Makes a program and chooses its inputs. A mutant that the subject could not be judged on gives way to a
/// generated program. `drafts` has a place for each of the two.
fn prepare<'a>(
    plan: &Plan,
    lineage: &'a Lineage,
    drafts: &'a [OnceCell<Draft>; 2],
    progress: &Progress,
) -> anyhow::Result<Specimen<'a>> {
    let watch = Watch::new(
        progress,
        lineage.parents.as_ref().map_or(0, Parents::size) + plan.generator.size,
    );
    let make = |place: &'a OnceCell<Draft>, recipe: &Lineage| {
        watch.timed(stage::GENERATOR);
        let draft = place.get_or_init(|| match &recipe.parents {
            Some(parents) => plan.breed(recipe.number, parents, &watch),
            None => plan.draft_of(recipe),
        });
        verify(&draft.program.module).expect("a generated program is well formed");
        watch.untimed(stage::INTERPRETER);
        let mut reference = draft.reference();
        if recipe.is_generated() && plan.proving.includes_search_for_an_input(recipe.number) {
            watch.untimed(stage::PROVER);
            solve_for_an_input(&mut reference)?;
        }
        anyhow::Ok(Specimen { lineage, draft, reference, wasted_inputs: None })
    };
    let first = make(&drafts[0], lineage)?;
    let is_mutant_in_ir = first.draft.is_mutant && first.draft.program.unit.is_none();
    if !is_mutant_in_ir || plan.subject.description().dialect.can_judge(&first.reference) {
        return Ok(first);
    }
    let wasted_inputs = Some(first.reference.tried);
    Ok(Specimen { wasted_inputs, ..make(&drafts[1], &lineage.generated())? })
}

fn status_of(TestResult { failures, unsupported, tally }: &TestResult) -> FunctionStatus {
    if tally.compared > 0 || tally.is_as_before || !failures.is_empty() {
        FunctionStatus::Ran
    } else if tally.undecided == 0 && unsupported.is_none() {
        FunctionStatus::Undefined
    } else if tally.proofs.edits.proved > 0 {
        FunctionStatus::Ran
    } else {
        FunctionStatus::Unjudged
    }
}

/// Runs the first so many programs of `plan` with no worker process, so that a profiler can watch
/// `progress`. It says whether all of them passed.
pub fn run_in_this_process(
    plan: &Plan,
    programs: u64,
    progress: &Progress,
) -> anyhow::Result<bool> {
    let (mut runner, each) = (JobRunner::new(plan), plan.shape().cases_per_program);
    (0..programs).try_fold(true, |is_clean, program| {
        let cases = program * each..(program + 1) * each;
        let job = Job::new(plan, cases, &Steering::default(), &[]);
        Ok(is_clean && runner.run(&job, None, progress)?.failures.is_empty())
    })
}
