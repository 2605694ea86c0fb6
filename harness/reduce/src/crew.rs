//! Tests candidates in parallel, on threads that each have their own judge.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use phizz_case::{Failure, Language};
use phizz_process::thread_pool;
use rayon::ThreadPool;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::{Judge, Judgement};

/// How many candidates are tested on one thread before the other threads join in.
const TESTED_ALONE: usize = 2;

pub(crate) struct Crew<J> {
    /// A judge's worker process dies with the thread that started it, so judges are dropped before
    /// `pool`.
    judges: Vec<Mutex<J>>,
    pool: ThreadPool,
    /// The hashes of texts that did not fail. Different edits often give the same text.
    passed: Mutex<FxHashSet<u64>>,
    tests: AtomicU64,
}

/// A candidate that fails, with its index.
type Found<C> = (usize, C, Option<Box<Failure>>);

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the whole reduction")
}

impl<J: Judge> Crew<J> {
    pub(crate) fn new(
        jobs: usize,
        mut judge: impl FnMut() -> anyhow::Result<J>,
    ) -> anyhow::Result<Crew<J>> {
        let judges = (0..jobs).map(|_| judge().map(Mutex::new)).collect::<anyhow::Result<_>>()?;
        Ok(Crew { judges, pool: thread_pool(jobs)?, passed: Mutex::default(), tests: 0.into() })
    }

    pub(crate) fn tests(&self) -> u64 {
        self.tests.load(Relaxed)
    }

    pub(crate) fn alone<T: Send>(&self, work: impl FnOnce(&mut J) -> T + Send) -> T {
        // This is always the first judge, because its worker has already started.
        self.pool.install(|| work(&mut locked(&self.judges[0])))
    }

    /// Finds the failing candidate with the lowest index below `count`. `build` makes the candidate
    /// for an index, if there is one.
    pub(crate) fn first<C: AsRef<str> + Send>(
        &self,
        count: usize,
        language: Language,
        is_stopped: impl Fn() -> bool + Sync,
        build: impl Fn(usize) -> Option<C> + Sync,
    ) -> anyhow::Result<Option<Found<C>>> {
        let (next, end) = (AtomicUsize::new(0), AtomicUsize::new(count));
        let search = |judge: &mut J, mut tests: usize| -> anyhow::Result<Option<Found<C>>> {
            while tests > 0
                && let index = next.fetch_add(1, Relaxed)
                && index < end.load(Relaxed)
                && !is_stopped()
            {
                let Some(candidate) = build(index).filter(|_| index < end.load(Relaxed)) else {
                    continue;
                };
                let hash = FxBuildHasher.hash_one(candidate.as_ref());
                if locked(&self.passed).contains(&hash) {
                    continue;
                }
                self.tests.fetch_add(1, Relaxed);
                tests -= 1;
                if let Judgement::Fails(failure) = judge.test(candidate.as_ref(), language)? {
                    end.fetch_min(index, Relaxed);
                    return Ok(Some((index, candidate, failure)));
                }
                locked(&self.passed).insert(hash);
            }
            Ok(None)
        };
        // The first candidates often fail, and then any that were tested beside them would be wasted.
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
