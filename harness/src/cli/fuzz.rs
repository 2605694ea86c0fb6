//! `phizz fuzz`

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::progress::Progress;
use super::summary::Verdict;
use super::{
    CONSTRUCT, GeneratorFlags, Status, fresh_seed, pass_parser, passes, print, print_json,
};
use crate::campaign::{Budget, Campaign, Plan, Proving, Stop};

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

    /// How many cases run at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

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
    generator: GeneratorFlags,

    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

/// A bare number is seconds.
fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

impl Fuzz {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let campaign = self.campaign()?;
        // The first signal ends the campaign cleanly, and a second ends the process.
        let stop = Stop::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, stop.clone())?;
            signal_hook::flag::register(signal, stop.clone())?;
        }
        let mut progress = Progress::start(&campaign);
        let summary = campaign.run(&stop, |summary| progress.update(summary));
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
            jobs: self.jobs.map_or_else(
                || std::thread::available_parallelism().map_or(1, NonZero::get),
                usize::from,
            ),
            out: self.out.clone().unwrap_or_else(|| format!("phizz-out/seed-{}", plan.seed).into()),
            plan,
        })
    }
}
