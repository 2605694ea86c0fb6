//! Divides a campaign's programs into jobs, and its jobs among shards.
//!
//! A subject that takes programs in batches gets small ones at first, so that a first finding comes soon.
//! With a limit of 32, the jobs have the programs 0..8, 8..16, 16..32, 32..64, 64..96, and so on.

use std::ops::Range;

use phizz_subjects::JobShape;

const FIRST_BATCH: u64 = 8;

/// A shard has every `count`th job, from job `index` on.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };
    /// This is more than any cluster has nodes.
    pub const MOST: u32 = 1 << 20;

    pub(crate) fn owns(self, job: u64) -> bool {
        job % u64::from(self.count) == u64::from(self.index)
    }

    /// The first job that it owns, from `job` on.
    pub(crate) fn next_owned(self, job: u64) -> u64 {
        let (index, count) = (u64::from(self.index), u64::from(self.count));
        job.saturating_sub(index).div_ceil(count) * count + index
    }

    /// How many jobs of the same shard come before `job`.
    pub(crate) fn place_of(self, job: u64) -> u64 {
        job / u64::from(self.count)
    }

    pub(crate) fn has_cases_in(self, shape: JobShape, cases: Range<u64>) -> bool {
        let job = self.next_owned(job_of(shape, cases.start / shape.cases_per_program));
        cases_of(shape, job).start.max(cases.start) < cases.end
    }
}

/// The size of the first job, and how many jobs then double the number of programs.
fn growth(shape: JobShape) -> (u64, u64) {
    let first = FIRST_BATCH.min(shape.most_programs);
    (first, (shape.most_programs / first).ilog2().into())
}

pub(crate) fn cases_of(shape: JobShape, job: u64) -> Range<u64> {
    let (first, doublings) = growth(shape);
    let end = |job: u64| {
        let programs = if job <= doublings {
            first << job
        } else {
            (job - doublings + 1) * shape.most_programs
        };
        programs * shape.cases_per_program
    };
    job.checked_sub(1).map_or(0, end)..end(job)
}

/// The job that has `program`.
pub(crate) fn job_of(shape: JobShape, program: u64) -> u64 {
    let (first, doublings) = growth(shape);
    match program / shape.most_programs {
        0 => (program / first).checked_ilog2().map_or(0, |log| u64::from(log) + 1),
        full_batches => full_batches + doublings,
    }
}
