//! Threads that each have a judge, and try candidates side by side.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use rayon::ThreadPool;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Candidate, Judge, Verdict};
use crate::campaign::thread_pool;
use crate::case::Language;
use crate::check::Failure;

/// How many candidates have to pass before the other threads join in.
const TESTED_ALONE: usize = 2;

pub(super) struct Crew<J> {
    /// A worker dies with the thread that started it, so these are dropped first.
    judges: Vec<Mutex<J>>,
    pool: ThreadPool,
    /// The hashes of texts that have passed. Different edits often come to the same thing.
    passed: Mutex<FxHashSet<u64>>,
    tests: AtomicU64,
}

/// A candidate that fails, with its index.
type Found = (usize, Candidate, Option<Box<Failure>>);

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the whole reduction")
}

impl<J: Judge> Crew<J> {
    pub(super) fn new(
        jobs: usize,
        mut judge: impl FnMut() -> anyhow::Result<J>,
    ) -> anyhow::Result<Crew<J>> {
        let judges = (0..jobs).map(|_| judge().map(Mutex::new)).collect::<anyhow::Result<_>>()?;
        Ok(Crew { judges, pool: thread_pool(jobs)?, passed: Mutex::default(), tests: 0.into() })
    }

    pub(super) fn tests(&self) -> u64 {
        self.tests.load(Relaxed)
    }

    pub(super) fn alone<T: Send>(&self, work: impl FnOnce(&mut J) -> T + Send) -> T {
        // Always the first judge, whose worker is warm.
        self.pool.install(|| work(&mut locked(&self.judges[0])))
    }

    /// The failing candidate with the lowest index below `count`. `build` makes each, if it can.
    pub(super) fn first(
        &self,
        count: usize,
        language: Language,
        is_stopped: impl Fn() -> bool + Sync,
        build: impl Fn(usize) -> Option<Candidate> + Sync,
    ) -> anyhow::Result<Option<Found>> {
        let (next, end) = (AtomicUsize::new(0), AtomicUsize::new(count));
        let search = |judge: &mut J, mut tests: usize| -> anyhow::Result<Option<Found>> {
            while tests > 0
                && let index = next.fetch_add(1, Relaxed)
                && index < end.load(Relaxed)
                && !is_stopped()
            {
                let Some(candidate) = build(index).filter(|_| index < end.load(Relaxed)) else {
                    continue;
                };
                let hash = FxBuildHasher.hash_one(&candidate.text);
                if locked(&self.passed).contains(&hash) {
                    continue;
                }
                self.tests.fetch_add(1, Relaxed);
                tests -= 1;
                if let Verdict::Fails(failure) = judge.test(&candidate.text, language)? {
                    end.fetch_min(index, Relaxed);
                    return Ok(Some((index, candidate, failure)));
                }
                locked(&self.passed).insert(hash);
            }
            Ok(None)
        };
        // The first guess is often right, and then whatever was tested beside it would be wasted.
        let first =
            if count == 0 { None } else { self.alone(|judge| search(judge, TESTED_ALONE))? };
        if first.is_some() || next.load(Relaxed) >= count {
            return Ok(first);
        }
        let found = self
            .pool
            .broadcast(|thread| search(&mut locked(&self.judges[thread.index()]), usize::MAX));
        Ok(found
            .into_iter()
            .collect::<anyhow::Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .min_by_key(|&(index, ..)| index))
    }
}
