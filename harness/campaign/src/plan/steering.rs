//! Steers a check toward the programs that its pass changes.
//!
//! It learns two things. Features that go with a change are drawn more often. And a program that was changed
//! gets children, which keep the start of its random bytes and draw some of the rest again.
//!
//! The lessons take effect in *epochs*, which begin at programs 32, 64, 128 and so on. So a program depends
//! only on those of earlier epochs, whatever the number of jobs. Steering *settles* once it has learnt
//! enough, and after that no job has to wait for another.

use std::collections::BTreeMap;
use std::ops::Range;

use phizz_case::{Purpose, Seed};
use phizz_generators::{Feature, Features, Odds};
use serde::{Deserialize, Serialize};

const FIRST_EPOCH: u64 = 32;
/// Steering settles by this epoch, which begins at program 16,384.
const LAST_EPOCH: usize = 10;
/// A pass that changes half of this many programs needs no help.
const ENOUGH_TRIED: u64 = 128;

/// How many changed programs are kept as parents, and how many generations one can be from a fresh one.
const MOST_PARENTS: usize = 512;
const MOST_GENERATIONS: usize = 6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Steering {
    overall: Rate,
    by_feature: BTreeMap<String, Rate>,
    /// Programs that were changed, and how many random bytes each took.
    changed: Vec<(Recipe, usize)>,
    /// What is in force in each epoch after the first.
    epochs: Vec<Epoch>,
    is_settled: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Epoch {
    /// The odds that differ from the plan's, by the name of the feature.
    odds: BTreeMap<String, u8>,
    /// How many of the changed programs get children.
    parents: usize,
}

/// Says how to get a generated program's random bytes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// The program whose bytes it starts from, and the epoch whose odds that had.
    ancestor: u64,
    epoch: usize,
    /// The places that are drawn again, each with the program whose stream it is drawn from.
    redrawn: Vec<(Range<usize>, u64)>,
}

/// What became of one generated program.
#[derive(Serialize, Deserialize)]
pub(crate) struct Feedback {
    pub(crate) recipe: Recipe,
    pub(crate) features: Features,
    pub(crate) bytes_used: usize,
    pub(crate) was_changed: bool,
}

/// How many fresh programs were tried, and how many of those were changed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Rate {
    tried: u64,
    changed: u64,
}

impl Rate {
    fn count(&mut self, was_changed: bool) {
        self.tried += 1;
        self.changed += u64::from(was_changed);
    }

    /// An estimate of the share that is changed. With little to go by, it stays near `prior`.
    fn smoothed(self, prior: f64) -> f64 {
        const WEIGHT: f64 = 2.0;
        (self.changed as f64 + WEIGHT) / (self.tried as f64 + WEIGHT / prior)
    }
}

impl Recipe {
    pub(super) fn bytes(&self, seed: Seed, length: usize) -> Vec<u8> {
        let mut bytes = seed.bytes(Purpose::Program, self.ancestor, length);
        for (range, program) in &self.redrawn {
            let end = range.end.min(length);
            seed.random(Purpose::Program, *program).fill(&mut bytes[range.start.min(end)..end]);
        }
        bytes
    }
}

fn epoch_of(program: u64) -> usize {
    (program / FIRST_EPOCH).checked_ilog2().map_or(0, |log| log as usize + 1)
}

impl Steering {
    pub(crate) fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// Whether all that `program` depends on has been learnt.
    pub(crate) fn is_ready_for(&self, program: u64) -> bool {
        self.is_settled || epoch_of(program) <= self.epochs.len()
    }

    pub(super) fn fresh_recipe(&self, program: u64) -> Recipe {
        Recipe {
            ancestor: program,
            epoch: epoch_of(program).min(self.epochs.len()),
            redrawn: Vec::new(),
        }
    }

    /// Where there are parents, half of the programs are their children.
    pub(super) fn recipe(&self, program: u64, random: &mut fastrand::Rng) -> Recipe {
        let fresh = self.fresh_recipe(program);
        let parents = &self.changed[..self.epoch(&fresh).map_or(0, |epoch| epoch.parents)];
        let Some((parent, used)) = random.choice(parents).filter(|_| random.bool()) else {
            return fresh;
        };
        // The bytes before the new ones stay as they were, and with luck hold what the pass changed.
        let (mut child, start) = (parent.clone(), random.usize(used / 3..=*used));
        child.redrawn.push((start..if random.bool() { start + 2 } else { usize::MAX }, program));
        child
    }

    pub(super) fn odds_for(&self, recipe: &Recipe, base: &Odds) -> Odds {
        let mut odds = base.clone();
        if let Some(epoch) = self.epoch(recipe).filter(|epoch| !epoch.odds.is_empty()) {
            for &feature in Feature::ALL {
                odds[feature] = epoch.odds.get(feature.name()).copied().unwrap_or(base[feature]);
            }
        }
        odds
    }

    fn epoch(&self, recipe: &Recipe) -> Option<&Epoch> {
        self.epochs.get(recipe.epoch.checked_sub(1)?)
    }

    /// Feedback has to come in order of program.
    pub(crate) fn learn(
        &mut self,
        Feedback { recipe, features, bytes_used, was_changed }: Feedback,
    ) {
        if self.is_settled {
            return;
        }
        if recipe.redrawn.is_empty() {
            self.overall.count(was_changed);
            for feature in features.iter() {
                self.by_feature.entry(feature.name().to_owned()).or_default().count(was_changed);
            }
        }
        if was_changed
            && recipe.redrawn.len() < MOST_GENERATIONS
            && self.changed.len() < MOST_PARENTS
        {
            self.changed.push((recipe, bytes_used));
        }
    }

    /// Begins the epoch of `program`. All the feedback on earlier programs has to be in.
    pub(crate) fn advance_to(&mut self, program: u64, base: &Odds) {
        while !self.is_ready_for(program) {
            // A pass that changes most programs is best served by the usual mix.
            let needs_help = 2 * self.overall.changed < self.overall.tried;
            self.epochs.push(if needs_help { self.advice(base) } else { Epoch::default() });
            self.is_settled = self.epochs.len() == LAST_EPOCH
                || self.changed.len() == MOST_PARENTS
                || !needs_help && self.overall.tried >= ENOUGH_TRIED;
        }
    }

    fn advice(&self, base: &Odds) -> Epoch {
        let Rate { tried, changed } = self.overall;
        let prior = (changed as f64 + 1.0) / (tried as f64 + 2.0);
        // Bayes' rule gives the share of the changed programs that have a feature. None is ever ruled out.
        let advised = |&feature: &Feature| {
            let with = self.by_feature.get(feature.name()).copied().unwrap_or_default();
            let without = Rate { tried: tried - with.tried, changed: changed - with.changed };
            let share = f64::from(base[feature]) / 100.0;
            let (with, without) =
                (share * with.smoothed(prior), (1.0 - share) * without.smoothed(prior));
            (feature.name().to_owned(), (100.0 * with / (with + without)).clamp(5.0, 95.0) as u8)
        };
        let open = Feature::ALL.iter().filter(|&&feature| !matches!(base[feature], 0 | 100));
        Epoch { odds: open.map(advised).collect(), parents: self.changed.len() }
    }
}
