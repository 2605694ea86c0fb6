//! Steers a check toward the programs that its pass changes.
//!
//! Two things are learnt: which features go with a change, and which programs were changed, whose
//! bytes are then rolled again in part. Both are learnt in epochs that end at fixed program numbers, so
//! the programs still follow from the seed alone, whatever the number of jobs.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use phizz_generators::{Feature, Features, Odds};
use serde::{Deserialize, Serialize};

use super::{Parents, Trial};

/// Each epoch is as long as all before it, from the first up to the longest.
const FIRST_EPOCH: u64 = 32;
const LONGEST_EPOCH: u64 = 16_384;
/// How many changed programs are kept to breed from, and how many generations one can be from a fresh one.
const MOST_PARENTS: usize = 512;
const MOST_GENERATIONS: usize = 6;

/// Where a program comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub(super) odds: Odds,
    /// The program whose bytes it starts from.
    pub(super) ancestor: u64,
    /// Where those are rolled again, by which program.
    pub(super) rerolls: Vec<(std::ops::Range<usize>, u64)>,
    /// Which of the user's programs it is a mutant of, if any.
    pub(super) file: Option<usize>,
    /// What a guided campaign breeds it from, if anything.
    pub(super) parents: Option<Parents>,
}

impl Lineage {
    pub(crate) fn is_from_a_file(&self) -> bool {
        self.file.is_some()
    }

    /// What the same bytes generate.
    pub(crate) fn generated(self) -> Lineage {
        Lineage { file: None, ..self }
    }
}

/// What became of one program.
#[derive(Serialize, Deserialize)]
pub(crate) struct Harvest {
    lineage: Lineage,
    features: Features,
    bytes_used: usize,
    pub(crate) has_fired: bool,
}

impl Harvest {
    pub(crate) fn of(lineage: Lineage, trial: &Trial) -> Harvest {
        Harvest {
            lineage,
            features: trial.program.features,
            bytes_used: trial.bytes_used,
            has_fired: false,
        }
    }
}

/// What one epoch's programs are drawn from.
pub(super) struct Guidance {
    pub(super) odds: Odds,
    /// Changed programs, and how many bytes each took. There are none while most fresh ones are changed.
    pub(super) parents: Vec<(Lineage, usize)>,
}

/// Of so many fresh programs, so many were changed.
#[derive(Clone, Copy, Default)]
struct Rate {
    tried: u64,
    fired: u64,
}

impl Rate {
    /// With little to go by, it stays near `prior`.
    fn smoothed(self, prior: f64) -> f64 {
        const WEIGHT: f64 = 2.0;
        (self.fired as f64 + WEIGHT) / (self.tried as f64 + WEIGHT / prior)
    }
}

struct Learning {
    base: Odds,
    overall: Rate,
    by_feature: Vec<Rate>,
    parents: Vec<(Lineage, usize)>,
    guidance: Arc<Guidance>,
    /// The first program that `guidance` is not for.
    epoch_end: u64,
}

pub(super) struct Steering {
    learning: Mutex<Learning>,
    next_epoch: Condvar,
}

impl Steering {
    /// If it is not `on`, there is one epoch, which never ends.
    pub(super) fn new(base: &Odds, on: bool) -> Steering {
        let learning = Learning {
            base: base.clone(),
            overall: Rate::default(),
            by_feature: vec![Rate::default(); Feature::ALL.len()],
            parents: Vec::new(),
            guidance: Arc::new(Guidance { odds: base.clone(), parents: Vec::new() }),
            epoch_end: if on { FIRST_EPOCH } else { u64::MAX },
        };
        Steering { learning: Mutex::new(learning), next_epoch: Condvar::new() }
    }

    /// Waits until the epoch of `program` has begun, unless the campaign is over first.
    pub(super) fn guidance(
        &self,
        program: u64,
        is_over: impl Fn() -> bool,
    ) -> Option<Arc<Guidance>> {
        let mut learning = self.learning.lock().ok()?;
        while program >= learning.epoch_end {
            (learning, _) =
                self.next_epoch.wait_timeout(learning, Duration::from_millis(50)).ok()?;
            if is_over() {
                return None;
            }
        }
        Some(Arc::clone(&learning.guidance))
    }

    /// With `harvest`, every program before `done` has been told of, in order.
    pub(super) fn learn(&self, done: u64, harvest: Vec<Harvest>) {
        let mut learning = self.learning.lock().unwrap_or_else(PoisonError::into_inner);
        harvest
            .into_iter()
            .filter(|harvest| !harvest.lineage.is_from_a_file())
            .for_each(|harvest| learning.absorb(harvest));
        if done >= learning.epoch_end {
            learning.epoch_end += learning.epoch_end.min(LONGEST_EPOCH);
            learning.guidance = Arc::new(learning.advise());
            self.next_epoch.notify_all();
        }
    }
}

impl Learning {
    fn absorb(&mut self, Harvest { lineage, features, bytes_used, has_fired }: Harvest) {
        if lineage.rerolls.is_empty() {
            let count = |rate: &mut Rate| {
                *rate = Rate { tried: rate.tried + 1, fired: rate.fired + u64::from(has_fired) }
            };
            count(&mut self.overall);
            features.iter().for_each(|feature| count(&mut self.by_feature[feature as usize]));
        }
        if has_fired && lineage.rerolls.len() < MOST_GENERATIONS {
            if self.parents.len() == MOST_PARENTS {
                self.parents.remove(0);
            }
            self.parents.push((lineage, bytes_used));
        }
    }

    /// A pass that changes most programs needs no help, and is best served by the usual mix.
    fn advise(&self) -> Guidance {
        let Rate { tried, fired } = self.overall;
        let mut odds = self.base.clone();
        if 2 * fired >= tried {
            return Guidance { odds, parents: Vec::new() };
        }
        let prior = (fired as f64 + 1.0) / (tried as f64 + 2.0);
        for &feature in
            Feature::ALL.iter().filter(|&&feature| !matches!(self.base[feature], 0 | 100))
        {
            let with = self.by_feature[feature as usize];
            let without = Rate { tried: tried - with.tried, fired: fired - with.fired };
            // Bayes' rule gives the share of the changed programs that would have it. None is ever ruled out.
            let share = f64::from(self.base[feature]) / 100.0;
            let (with, without) =
                (share * with.smoothed(prior), (1.0 - share) * without.smoothed(prior));
            odds[feature] = (100.0 * with / (with + without)).clamp(5.0, 95.0) as u8;
        }
        Guidance { odds, parents: self.parents.clone() }
    }
}
