//! Gives a hunt's time to its trials, a slice at a time. Each slice is a run of `phizz check` on one core.

use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fnv::FnvHasher;
use phizz_campaign::Accepted;
use phizz_process::Stop;
use phizz_process::shell::{End, Invocation, Shell};
use phizz_support::files::quoted;
use rustc_hash::FxHashMap;

use super::catalogue::{FIRST_SLICE, Trial};
use super::record::Hunt;
use super::standing::{Key, Outcome, Standing, accepted_keys};

/// Each slice after its first adds half as many cases as a trial has had, within these limits.
const SLICES: [u64; 2] = [2048, 16_384];

/// The exit status with which `phizz check` says that it cannot run.
const REFUSAL: i32 = 2;

/// A crash is worth this much of a miscompile.
const CRASH_WORTH: f64 = 0.25;
/// With no findings, a trial that reaches this many coverage points is worth as much as one with a finding and no points.
const POINTS_PER_FINDING: f64 = 400.0;

/// One run of a hunt.
pub(crate) struct Run<'a> {
    pub(crate) time: Option<Duration>,
    pub(crate) jobs: usize,
    pub(crate) from: &'a [PathBuf],
    pub(crate) accepted: &'a Accepted,
    pub(crate) stop: &'a Stop,
    /// Is told how the hunt stands after each slice.
    pub(crate) observe: &'a (dyn Fn(&Standing) + Sync),
}

struct State<'a> {
    hunt: &'a mut Hunt,
    trials: Vec<Trial>,
    outcomes: Vec<Outcome>,
    /// Whether each trial is running now, or has been refused in this run.
    is_taken: Vec<bool>,
}

impl Hunt {
    /// Trials have seeds of their own, so that they do not all see the same programs.
    pub(super) fn seed_of(&self, trial: &Trial) -> u64 {
        let mut hasher = FnvHasher::with_key(self.settings.seed);
        hasher.write(trial.name.as_bytes());
        hasher.finish() % 1_000_000
    }
}

impl Run<'_> {
    pub(crate) fn run(&self, hunt: &mut Hunt) -> anyhow::Result<()> {
        hunt.prepare(self.from)?;
        let (trials, start) = (hunt.trials(), Instant::now());
        let outcomes = trials.iter().map(|it| Outcome::of(hunt, it, self.accepted)).collect();
        let is_taken = vec![false; trials.len()];
        let state = Mutex::new(State { hunt, trials, outcomes, is_taken });
        std::thread::scope(|scope| {
            let jobs =
                Vec::from_iter((0..self.jobs).map(|_| scope.spawn(|| self.work(&state, start))));
            jobs.into_iter().try_for_each(|job| job.join().expect("a panic ends the hunt"))
        })
    }

    fn work(&self, state: &Mutex<State<'_>>, start: Instant) -> anyhow::Result<()> {
        let (mut shell, lock) = (Shell::default(), || state.lock().expect("a panic ends the hunt"));
        let phizz = std::env::current_exe()?;
        while !self.stop.load(Relaxed) && self.time.is_none_or(|time| start.elapsed() < time) {
            let left = self.time.map(|time| time.saturating_sub(start.elapsed()));
            let Some((index, flags)) = lock().take() else { break };
            let invocation = Invocation {
                command: &self.command(&phizz, &flags, left),
                argument: None,
                input: &[],
                timeout: Duration::from_secs(u32::MAX.into()),
                max_output: None,
            };
            let finished = shell.run(&invocation, &|| self.stop.load(Relaxed))?;
            let refusal =
                match finished.end {
                    End::Exited(status)
                        if status.code().is_none_or(|code| code == REFUSAL || code > 3) =>
                    {
                        let said = finished.errors.split_once("error: ").map(|(_, why)| why.trim());
                        Some(said.map_or_else(
                            || format!("its check ended with {status}"),
                            str::to_owned,
                        ))
                    }
                    _ => None,
                };
            if finished.end != End::Cancelled {
                (self.observe)(&lock().give_back(index, refusal, self.accepted)?);
            }
        }
        Ok(())
    }

    fn command(&self, phizz: &Path, flags: &str, left: Option<Duration>) -> String {
        let mut command = format!("exec {} check {flags} --jobs 1", quoted(phizz));
        command.extend(left.map(|time| format!(" --time {}ms", time.as_millis())));
        command
    }
}

impl State<'_> {
    /// Chooses the trial that gets the next slice, and gives the flags for that.
    fn take(&mut self) -> Option<(usize, String)> {
        let worth = self.worth();
        // With no time spent, a trial comes before all that have had some.
        let promise = |index: usize| worth[index] / self.outcomes[index].cpu_seconds;
        let free = (0..self.trials.len()).rev().filter(|&index| !self.is_taken[index]);
        let index = free.max_by(|&one, &other| promise(one).total_cmp(&promise(other)))?;
        self.is_taken[index] = true;
        let (trial, done) = (&self.trials[index], self.outcomes[index].cases);
        let slice = if done < FIRST_SLICE {
            FIRST_SLICE - done
        } else {
            (done / 2).clamp(SLICES[0], SLICES[1])
        };
        if !self.hunt.is_stale(trial) {
            self.hunt.freshen(trial);
        }
        let (flags, out) = (self.hunt.flags_of(trial), quoted(&self.hunt.folder_of(trial)));
        Some((index, format!("{flags} --cases {} --out={out}", done + slice)))
    }

    /// What each trial has to show for its time. Its time grows in proportion to this.
    ///
    /// A bug's worth is shared among the trials that have it. One that a trial found lately counts in full, and its earlier
    /// ones for less and less. So time goes where findings are new, and leaves a trial that only repeats itself.
    fn worth(&self) -> Vec<f64> {
        let known = accepted_keys(&self.outcomes);
        let mut finders: FxHashMap<Key, f64> = FxHashMap::default();
        for outcome in &self.outcomes {
            outcome
                .findings
                .iter()
                .for_each(|it| *finders.entry(outcome.key_of(it)).or_default() += 1.0);
        }
        let worth = |outcome: &Outcome| {
            let new = outcome.findings.iter().filter(|it| !known.contains(&outcome.key_of(it)));
            let found = new.map(|finding| {
                let recency = ((finding.case + 1) as f64 / outcome.cases.max(1) as f64).sqrt();
                let kind = if finding.is_a_miscompile() { 1.0 } else { CRASH_WORTH };
                kind * recency / finders[&outcome.key_of(finding)]
            });
            // Findings in one trial are often one bug in several shapes, so twice as many are not worth twice the time.
            ((outcome.points + 1) as f64 / POINTS_PER_FINDING + found.sum::<f64>()).sqrt()
        };
        self.outcomes.iter().map(worth).collect()
    }

    fn give_back(
        &mut self,
        index: usize,
        refusal: Option<String>,
        accepted: &Accepted,
    ) -> anyhow::Result<Standing> {
        let trial = &self.trials[index];
        self.is_taken[index] = refusal.is_some();
        match refusal {
            Some(why) => self.hunt.refused.insert(trial.name.clone(), why),
            None => self.hunt.refused.remove(&trial.name),
        };
        if !self.is_taken[index] {
            self.hunt.freshen(trial);
        }
        self.hunt.save()?;
        self.outcomes[index] = Outcome::of(self.hunt, trial, accepted);
        Ok(Standing::new(self.hunt.settings.seed, self.outcomes.clone()))
    }
}
