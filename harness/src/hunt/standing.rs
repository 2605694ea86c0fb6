//! Adds up the trials of a hunt: which distinct bugs they have found, and what each trial has been worth.

use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;
use phizz_campaign::{Accepted, Assessment, Finding, Gaps, REPORT_FILE, Record, Verdict};
use phizz_support::files::quoted;
use phizz_support::wording::counted;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::catalogue::{FIRST_SLICE, Trial};
use super::record::Hunt;

/// A part of a compiler, and what is wrong in it. Findings with the same key are taken for one bug.
pub(super) type Key = (String, String);

/// What has come of one trial.
#[derive(Clone, Default, Serialize)]
pub(super) struct Outcome {
    pub(super) name: String,
    pub(super) command: String,
    /// There is none if it has not run on this build of its tool, or cannot run any more.
    pub(super) verdict: Option<Verdict>,
    /// Why it is inconclusive, or cannot run.
    pub(super) reason: Option<String>,
    pub(super) cases: u64,
    pub(super) changed: u64,
    pub(super) cpu_seconds: f64,
    /// How many coverage points it has reached.
    pub(super) points: usize,
    #[serde(skip)]
    pub(super) findings: Vec<Finding>,
    /// The keys of those that are accepted, for the hunt or in the trial's own folder.
    #[serde(skip)]
    accepted: Vec<Key>,
    /// The command that runs the same cases with no hunt.
    #[serde(skip)]
    check: String,
    #[serde(skip)]
    part: String,
}

/// The findings of several trials that are taken for one bug.
#[derive(Serialize)]
pub(super) struct Bug {
    /// The smallest of them.
    #[serde(flatten)]
    pub(super) finding: Finding,
    pub(super) found_by: String,
    /// The names of the trials that have it.
    pub(super) trials: Vec<String>,
    #[serde(skip)]
    key: Key,
}

#[derive(Serialize)]
pub(crate) struct Standing {
    pub(crate) verdict: Verdict,
    pub(crate) reason: Option<String>,
    seed: u64,
    pub(crate) cases: u64,
    pub(crate) cpu_seconds: f64,
    pub(super) findings: Vec<Bug>,
    pub(super) accepted: Vec<Bug>,
    pub(super) trials: Vec<Outcome>,
}

impl Outcome {
    pub(super) fn of(hunt: &Hunt, trial: &Trial, accepted: &Accepted) -> Outcome {
        let folder = hunt.folder_of(trial);
        let mut outcome = Outcome {
            name: trial.name.clone(),
            command: trial.command(),
            reason: hunt.refused.get(&trial.name).cloned(),
            check: format!("phizz check {}", hunt.flags_of(trial)),
            part: trial.part.clone(),
            ..Outcome::default()
        };
        let read = || anyhow::Ok((Record::find(&folder, &mut |_| ())?, accepted.and_own(&folder)?));
        let (record, accepted) = match read() {
            Ok((Some(record), accepted)) if !hunt.is_stale(trial) => (record, accepted),
            Ok(_) => return outcome,
            Err(why) => return Outcome { reason: Some(format!("{why:#}")), ..outcome },
        };
        let mut whole = record.whole();
        // A hunt may end in the middle of any slice, and that takes nothing from the ones before.
        if whole.counts.cases >= FIRST_SLICE {
            whole.is_finished = Some(true);
        }
        let assessment = Assessment::new(&record.settings, &whole, &accepted, Gaps::default());
        if outcome.reason.is_none() {
            (outcome.verdict, outcome.reason) = (Some(assessment.verdict), assessment.reason);
        }
        (outcome.cases, outcome.cpu_seconds) = (whole.counts.cases, whole.cpu_seconds);
        outcome.changed = whole.counts.passes.values().map(|pass| pass.changed).sum();
        whole.findings.iter_mut().for_each(|finding| finding.move_to(&folder));
        let known = whole.findings.iter().filter(|finding| accepted.has(finding));
        outcome.accepted = known.map(|finding| outcome.key_of(finding)).collect();
        Outcome { points: whole.coverage.len(), findings: whole.findings, ..outcome }
    }

    pub(super) fn key_of(&self, finding: &Finding) -> Key {
        (self.part.clone(), finding.signature.clone().unwrap_or_else(|| finding.group.clone()))
    }
}

/// The key of each bug that is accepted. It is enough that one trial's finding of it is.
pub(super) fn accepted_keys(outcomes: &[Outcome]) -> FxHashSet<Key> {
    outcomes.iter().flat_map(|outcome| outcome.accepted.clone()).collect()
}

impl Hunt {
    /// The findings of every trial, whether or not they are accepted.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let of = |trial: &Trial| Outcome::of(self, trial, &Accepted::default()).findings;
        self.trials().iter().flat_map(of).collect()
    }
}

impl Standing {
    pub(crate) fn of(hunt: &Hunt, accepted: &Accepted) -> Standing {
        let trials = hunt.trials().into_iter().map(|trial| Outcome::of(hunt, &trial, accepted));
        Standing::new(hunt.settings.seed, trials.collect())
    }

    pub(super) fn new(seed: u64, trials: Vec<Outcome>) -> Standing {
        let (mut bugs, known) = (Vec::<Bug>::new(), accepted_keys(&trials));
        for (trial, finding) in
            trials.iter().flat_map(|it| it.findings.iter().map(move |own| (it, own)))
        {
            let (key, name) = (trial.key_of(finding), trial.name.clone());
            let found_by = format!("{} --cases {}", trial.check, finding.case + 1);
            let mut bug = Bug { finding: finding.clone(), found_by, trials: vec![name], key };
            let Some(same) = bugs.iter_mut().find(|same| same.key == bug.key) else {
                bugs.push(bug);
                continue;
            };
            if bug.finding.instructions < same.finding.instructions {
                std::mem::swap(same, &mut bug);
            }
            same.finding.count += bug.finding.count;
            bug.trials.retain(|name| !same.trials.contains(name));
            same.trials.extend(bug.trials);
        }
        bugs.sort_by_cached_key(|bug| (!bug.finding.is_a_miscompile(), bug.key.clone()));
        let (accepted, findings): (Vec<Bug>, Vec<Bug>) =
            bugs.into_iter().partition(|bug| known.contains(&bug.key));
        let open = trials.iter().filter(|trial| trial.verdict != Some(Verdict::Clean)).count();
        let verdict = match (findings.len(), open) {
            (0, 0) => Verdict::Clean,
            (0, _) => Verdict::Inconclusive,
            _ => Verdict::Findings,
        };
        let reason = (verdict == Verdict::Inconclusive).then(|| {
            format!(
                "{open} of {} did not run, or did not end clean",
                counted(trials.len() as u64, "trial")
            )
        });
        let cases = trials.iter().map(|trial| trial.cases).sum();
        let cpu_seconds = trials.iter().map(|trial| trial.cpu_seconds).sum();
        Standing { verdict, reason, seed, cases, cpu_seconds, findings, accepted, trials }
    }

    /// Each bug that is not accepted, with something that tells it from every other.
    pub(crate) fn bugs(&self) -> impl Iterator<Item = (Key, &Finding)> {
        self.findings.iter().map(|bug| (bug.key.clone(), &bug.finding))
    }

    /// Its figures, each with a name.
    pub(super) fn rows(&self) -> [(&'static str, String); 4] {
        let ran = self.trials.iter().filter(|trial| trial.cases > 0).count();
        let refused =
            self.trials.iter().filter(|it| it.verdict.is_none() && it.reason.is_some()).count();
        [
            ("seed", self.seed.to_string()),
            ("trials", format!("{ran} of {} have run, and {refused} cannot", self.trials.len())),
            ("cases", HumanCount(self.cases).to_string()),
            ("time", format!("{} CPU-s", HumanCount(self.cpu_seconds as u64))),
        ]
    }

    pub(crate) fn headline(&self) -> String {
        let wrong = self.findings.iter().filter(|bug| bug.finding.is_a_miscompile()).count() as u64;
        match &self.reason {
            Some(reason) => format!("inconclusive: {reason}"),
            None if self.findings.is_empty() => "clean: no trial has a new finding".to_owned(),
            None => format!(
                "{}, and {}",
                counted(wrong, "miscompile"),
                counted(self.findings.len() as u64 - wrong, "other failure")
            ),
        }
    }
}

impl Display for Standing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.rows().iter().try_for_each(|(name, value)| writeln!(f, "{name:<14}{value}"))?;
        for Bug { finding, .. } in &self.findings {
            let report = Some(finding.path.with_file_name(REPORT_FILE)).filter(|it| it.exists());
            let (title, cases) = (finding.title(), counted(finding.count, "case"));
            writeln!(
                f,
                "\n{title}, {cases}\n  {}",
                quoted(report.as_ref().unwrap_or(&finding.path))
            )?;
        }
        writeln!(f, "\n{}", self.headline())
    }
}
