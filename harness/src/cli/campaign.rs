//! What `fuzz` and `check` share: the flags that bound a campaign, and running one.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;

use super::progress::Progress;
use super::{JobsFlag, Status, fresh_seed, junit, print, print_json, stop_on_signal};
use crate::campaign::{Budget, Campaign, Conclusion, Plan, Proving, Verdict};
use crate::files::{check_output, write_whole};

#[derive(Args)]
pub(super) struct CampaignFlags {
    /// Decides every case [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after this many cases
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Stop after this long, such as `30s`, `10m` or `2h`
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Stop after this many distinct findings
    #[arg(long, value_name = "N")]
    max_findings: Option<NonZero<usize>>,
    #[command(flatten)]
    jobs: JobsFlag,
    /// The folder for findings [default: phizz-out/seed-N]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Which cases have their edits proved
    #[arg(long, value_name = "WHICH", default_value = "sample")]
    prove: Proving,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// Also write the verdict here, as JUnit XML
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    junit: Option<PathBuf>,
}

/// A bare number is seconds.
pub(super) fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

impl CampaignFlags {
    pub(super) fn seed(&self) -> u64 {
        self.seed.unwrap_or_else(fresh_seed)
    }

    /// `default_cases` is the budget if the flags give neither cases nor a time.
    pub(super) fn run(&self, plan: Plan, default_cases: Option<u64>) -> anyhow::Result<Status> {
        // Better to learn now than at the first finding.
        if let Some(out) = &self.out {
            let probe = std::fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out));
            probe.with_context(|| format!("cannot write to {}", out.display()))?;
        }
        self.junit.iter().try_for_each(|path| check_output(path, &[]))?;
        let out =
            self.out.clone().unwrap_or_else(|| format!("phizz-out/seed-{}", plan.seed).into());
        let cases = self.cases.or(default_cases.filter(|_| self.time.is_none()));
        let budget =
            Budget { cases, time: self.time, findings: self.max_findings.map(NonZero::get) };
        let campaign = Campaign {
            plan: Plan { proving: self.prove, ..plan },
            budget,
            jobs: self.jobs.count(),
        };

        let (stop, mut progress) = (stop_on_signal()?, Progress::start(&campaign));
        let summary = campaign.run(&out, &stop, |summary| progress.update(summary));
        drop(progress);
        let summary = summary?;
        let verdict = Verdict::new(&campaign.plan, &summary);
        if self.json { print_json(&verdict) } else { print(verdict.to_string()) }?;
        self.junit
            .iter()
            .try_for_each(|path| write_whole(path, junit::report(&verdict).as_bytes()))?;
        Ok(match verdict.conclusion {
            Conclusion::Clean => Status::Clean,
            Conclusion::Findings => Status::Finding,
            Conclusion::Inconclusive => Status::Inconclusive,
        })
    }
}
