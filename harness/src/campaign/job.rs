//! One program's whole path, as a worker runs it.

use std::ops::Range;

use phizz_ir::verify;
use phizz_sandbox::Progress;
use serde::{Deserialize, Serialize};

use super::{CASES_PER_PROGRAM, Counts, Plan};
use crate::case::CaseFile;
use crate::check::{Checker, Failure, Reference, Watch, failures, stage};

/// Some of the cases of one program.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) program: u64,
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
pub(super) struct Report {
    pub(super) counts: Counts,
    pub(super) failures: Vec<FailedCase>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FailedCase {
    pub(super) case: u64,
    pub(super) failure: Failure,
    /// The case as a file, unless it could not even be generated.
    pub(super) text: Option<String>,
    pub(super) instructions: usize,
}

/// An error is trouble with the sandbox, and no fault of the program.
pub(super) fn perform(
    plan: &Plan,
    checker: &mut Checker,
    request: Request,
    progress: &Progress,
) -> Result<Report, String> {
    let (Request::Check { job, .. } | Request::Describe { job, .. }) = &request;
    let watch = Watch::new(progress, plan.generator.size);
    watch.timed(stage::GENERATOR);
    let trial = plan.trial(job.program);
    verify(&trial.program.module).expect("a generated program is well formed");
    watch.untimed(stage::INTERPRETER);
    let reference = trial.reference();

    let mut report = Report::default();
    for case in job.cases.clone() {
        let config = plan.config(case);
        let is_first = case % CASES_PER_PROGRAM == 0;
        let found = match &request {
            Request::Check { cranelift: true, .. } if is_first => {
                checker.check_all(&reference, &config, &watch)
            }
            Request::Check { .. } => {
                failures([checker.check_pipeline(&reference, &config, &watch)])
            }
            Request::Describe { failure, .. } => Ok(vec![failure.clone()]),
        };
        let mut found = found.map_err(|error| error.to_string())?;
        if let Request::Check { .. } = request {
            found.extend(checker.check_drill(&plan.drill(case), &config, &watch).err());
        }
        for failure in found {
            report.failures.push(failed_case(plan, case, &reference, failure));
        }
        if is_first {
            report.counts.count_program(&reference, trial.program.features);
        }
        report.counts.count_case(&reference, std::mem::take(&mut checker.tally));
    }
    Ok(report)
}

fn failed_case(plan: &Plan, case: u64, reference: &Reference<'_>, failure: Failure) -> FailedCase {
    let mut runs = reference.stated_runs();
    // `phizz run` takes a file's first input, so that is where the telling one goes.
    runs.sort_by_key(|(input, _)| failure.input.as_ref() != Some(input));
    let file = CaseFile {
        module: reference.module.clone(),
        source: None,
        config: Some(plan.config(case)),
        runs,
        drills: vec![plan.drill(case)],
    };
    FailedCase {
        case,
        failure,
        text: Some(file.to_string()),
        instructions: reference.module.instruction_count(),
    }
}
