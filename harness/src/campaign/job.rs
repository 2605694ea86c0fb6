//! One program's whole path, as a worker runs it.

use std::ops::Range;
use std::time::Duration;

use phizz_ir::verify;
use phizz_process::{Progress, cpu_time};
use serde::{Deserialize, Serialize};

use crate::case::{CaseFile, Language};
use crate::check::{Checker, Failure, Oracle, Problem, Reference, Scope, Trait, Watch, stage};
use super::{CASES_PER_PROGRAM, Counts, Harvest, Lineage, Parents, Plan, Target, Trial, Turn};




/// Some of the cases of one program.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) program: u64,
    pub(super) lineage: Lineage,
    pub(super) cases: Range<u64>,
}

/// How far a worker is to take a job.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Request {
    /// Everything, with Cranelift or without.
    Check { job: Job, cranelift: bool },
    /// No compiler runs: the one case is known to end in this failure, and the worker with it.
    Describe { job: Job, failure: Failure },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) counts: Counts,
    pub(crate) failures: Vec<FailedCase>,
    pub(crate) harvest: Vec<Harvest>,
    /// What came of the user's own programs, by their index.
    pub(crate) turns: Vec<(usize, Turn)>,
    /// Those that its worker has not reported before. A worker takes jobs in the order that they are recorded in.
    pub(super) traits: Vec<Trait>,
    /// The program, if a guided campaign could keep it.
    pub(super) text: Option<String>,
    /// What the worker spent on it.
    pub(super) cpu_time: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FailedCase {
    pub case: u64,
    pub failure: Failure,
    /// The case as a file in each language that it has. It has none if it could not even be generated.
    pub files: Vec<(Language, String)>,
}

pub(super) fn perform(
    plan: &Plan,
    checker: &mut Checker,
    request: Request,
    progress: &Progress,
) -> Result<Report, Problem> {
    let (Request::Check { job, .. } | Request::Describe { job, .. }) = &request;
    let (mut report, start) = (Report::default(), cpu_time());
    let drawn;
    let watch = Watch::new(
        progress,
        job.lineage.parents.as_ref().map_or(0, Parents::size) + plan.generator.size,
    );
    watch.timed(stage::GENERATOR);
    let bred = job.lineage.parents.as_ref().map(|parents| plan.breed(job.program, parents, &watch));
    let bred = bred
        .or_else(|| job.lineage.is_from_a_file().then(|| plan.trial_of(job.program, &job.lineage)));
    let mut has_given_way = false;
    // A mutant that is defined on no input gives way to a generated program.
    let (trial, reference) = match bred.as_ref().map(|trial| (trial, explore(trial, &watch))) {
        Some((trial, reference)) if !reference.samples.is_empty() || !trial.is_mutant => {
            (trial, reference)
        }
        useless => {
            let wasted = useless
                .filter(|_| job.cases.start % CASES_PER_PROGRAM == 0)
                .map_or(0, |(_, reference)| reference.tried as u64);
            (report.counts.inputs, report.counts.discarded) = (wasted, wasted);
            watch.timed(stage::GENERATOR);
            has_given_way = bred.is_some();
            drawn = plan.trial_of(job.program, &job.lineage.clone().generated());
            (&drawn, explore(&drawn, &watch))
        }
    };
    // Such a function is still compiled, since that may crash, and the verdict names it.
    let is_idle_file =
        job.lineage.is_from_a_file() && (has_given_way || reference.samples.is_empty());
    let mut harvest = Harvest::of(job.lineage.clone(), trial);
    checker.focus = if let Target::Pass(pass) = plan.target { Some(pass.name) } else { None };
    for case in job.cases.clone() {
        let config = plan.config(case);
        let is_first = case % CASES_PER_PROGRAM == 0;
        let (failures, drill_failure) = match &request {
            Request::Check { .. } if checker.focus.is_some() => {
                (checker.check(Scope::Code, &reference, &config, &watch)?, None)
            }
            Request::Check { cranelift, .. } => {
                let scope =
                    if *cranelift && is_first { Scope::Everything } else { Scope::Pipeline };
                (
                    checker.check(scope, &reference, &config, &watch)?,
                    checker.check_drill(&plan.drill(case), &config, &watch).err(),
                )
            }
            Request::Describe { failure, .. } => (vec![failure.clone()], None),
        };
        let is_judged = checker.tally.compared > 0 || !failures.is_empty();
        let turn = match is_judged {
            _ if is_idle_file => Turn::Undefined,
            true => Turn::Ran,
            false => Turn::Unjudged,
        };
        report.turns.extend(plan.turn_of(job.program).map(|index| (index, turn)));
        for mut failure in failures {
            // Only a check groups by the edit, since that takes its cases in order and in one process.
            failure.edit.take_if(|_| checker.focus != Some(&failure.stage));
            let mut runs = reference.stated_runs();
            // `phizz run` takes a file's first input, so that is where the telling one goes.
            runs.sort_by_key(|(input, _)| failure.input.as_ref() != Some(input));
            let (module, source) = (trial.program.module.clone(), trial.program.source.clone());
            // A worker that dies in the resolver does not say whether it was at the drill.
            let drills = Vec::from_iter(
                (failure.oracle == Oracle::Watchdog && failure.stage == stage::MOVES)
                    .then(|| plan.drill(case)),
            );
            report.failures.push(failed_case(
                case,
                failure,
                &CaseFile { module, source, config: Some(config.clone()), runs, drills },
            ));
        }
        if let Some(failure) = drill_failure {
            let file = CaseFile {
                config: Some(config),
                drills: vec![plan.drill(case)],
                ..CaseFile::default()
            };
            report.failures.push(failed_case(case, failure, &file));
        }
        if is_first {
            report.counts.count_program(
                reference.tried,
                reference.discarded,
                trial.program.features,
            );
            let parents = job.lineage.parents.as_ref().filter(|_| trial.is_mutant);
            report.counts.mutants += u64::from(parents.is_some());
            report.counts.from_files += u64::from(
                job.lineage.is_from_a_file() && !is_idle_file
                    || parents.is_some_and(|parents| parents.is_a_file),
            );
        }
        let has_fired = checker
            .tally
            .passes
            .iter()
            .any(|&(name, changed)| changed && checker.focus == Some(name));
        harvest.has_fired |= has_fired;
        if has_fired && turn == Turn::Unjudged && checker.tally.proofs.edits.proved == 0 {
            report.counts.count_unjudged(case);
        }
        report.traits.extend(checker.new_traits());
        report.counts.count_case(&reference, std::mem::take(&mut checker.tally));
    }
    report.harvest.extend(checker.focus.map(|_| harvest));

    let is_fit = plan.is_guided
        && report.failures.is_empty()
        && reference.module.instruction_count() <= plan.largest_parent();
    report.text = is_fit.then(|| reference.module.to_string());
    Ok(Report { cpu_time: cpu_time() - start, ..report })
}

fn explore<'a>(trial: &'a Trial, watch: &Watch<'_>) -> Reference<'a> {
    verify(&trial.program.module).expect("a generated program is well formed");
    watch.untimed(stage::INTERPRETER);
    trial.reference()
}

pub(crate) fn failed_case(case: u64, failure: Failure, file: &CaseFile) -> FailedCase {
    let files = [Language::Ssa, Language::Tiger]
        .into_iter()
        .filter_map(|language| Some((language, file.to_text(language)?)));
    FailedCase { case, failure, files: files.collect() }
}
