//! `phizz fuzz`

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;

use super::progress::Progress;
use super::summary::Verdict;
use super::{
    CONSTRUCT, GeneratorFlags, JobsFlag, PlantFlag, Status, fresh_seed, pass_parser, passes, print,
    print_json, stop_on_signal,
};
use crate::campaign::{Budget, Campaign, Plan, Proving};

#[derive(Args)]
pub(super) struct Fuzz {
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

    /// Draw each case's passes from these alone [default: all]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT]))]
    passes: Option<Vec<String>>,

    /// Which cases have their edits proved; parallel moves always are
    #[arg(long, value_name = "WHICH", default_value = "sample")]
    prove: Proving,
    #[command(flatten)]
    plant: PlantFlag,
    #[command(flatten)]
    generator: GeneratorFlags,

    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

/// A bare number is seconds.
pub(super) fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

impl Fuzz {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let campaign = self.campaign()?;
        let out = self
            .out
            .clone()
            .unwrap_or_else(|| format!("phizz-out/seed-{}", campaign.plan.seed).into());
        let stop = stop_on_signal()?;
        let mut progress = Progress::start(&campaign);
        let summary = campaign.run(&out, &stop, |summary| progress.update(summary));
        drop(progress);

        let summary = summary?;
        let verdict = Verdict::new(&campaign.plan, &summary);
        if self.json { print_json(&verdict) } else { print(verdict.to_string()) }?;
        Ok(verdict.status())
    }

    fn campaign(&self) -> anyhow::Result<Campaign> {
        let mut plan = Plan {
            generator: self.generator.options()?,
            proving: self.prove,
            plants: self.plant.plants(),
            ..Plan::new(self.seed.unwrap_or_else(fresh_seed))
        };
        if let Some(names) = &self.passes {
            plan.passes = passes(names);
        }
        // Better to learn now than at the first finding.
        if let Some(out) = &self.out {
            let probe = std::fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out));
            probe.with_context(|| format!("cannot write to {}", out.display()))?;
        }
        Ok(Campaign {
            budget: Budget {
                cases: self.cases,
                time: self.time,
                findings: self.max_findings.map(NonZero::get),
            },
            jobs: self.jobs.count(),
            plan,
        })
    }
}
