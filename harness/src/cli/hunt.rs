//! `phizz hunt` checks a whole compiler in many ways, and moves its time to where the findings are new.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use phizz_campaign::{Fingerprint, PAGE_FILE, Shard};
use phizz_case::programs_under_all;
use phizz_support::files::{quoted, write_whole};
use phizz_support::wording::counted;

use super::campaign::parse_shard;
use super::flags::{JobsFlag, fresh_seed, parse_duration};
use super::progress::Meter;
use super::report::ensure_apart;
use super::verdict::VerdictFlags;
use super::{Status, say, stop_on_signal};
use crate::hunt::{Hunt, HuntSettings, Run, Standing, Tool, page};

#[derive(Args)]
pub(super) struct HuntCommand {
    /// `opt`, `llc` or `cranelift-tool`, of any version and in any folder
    #[arg(value_name = "TOOL", required = true, value_hint = clap::ValueHint::CommandName)]
    tools: Vec<Tool>,
    /// The hunt's folder, from which a later run goes on
    #[arg(long, value_name = "DIR", default_value = "phizz-hunt", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,
    /// Stop this run after this long, such as `10m` or `8h` [default: at Ctrl-C]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Decides every trial [default: a new one for each folder]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Also run the programs in this folder or file, and mutants of them
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::AnyPath)]
    from: Vec<PathBuf>,
    /// Run only shard I of N, counting from 0; `phizz merge` joins them
    #[arg(long, value_name = "I/N", default_value = "0/1", hide_default_value = true, value_parser = parse_shard)]
    shard: Shard,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    verdict: VerdictFlags,
}

impl HuntCommand {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let seed = self.seed.or(Hunt::find(&self.out)?.map(|hunt| hunt.settings.seed));
        ensure!(
            seed.is_some() || self.shard.count == 1,
            "the shards of one hunt share a seed; give --seed"
        );
        let inputs = programs_under_all(&self.from)?;
        ensure!(
            inputs.iter().all(|path| path.is_file()),
            "every trial reads --from, so it cannot be a pipe"
        );
        self.verdict.check_junit(std::slice::from_ref(&self.out), &inputs)?;
        ensure_apart(&self.out.join(PAGE_FILE), &self.verdict)?;
        self.tools.iter().try_for_each(|tool| tool.build().map(drop))?;
        let settings = HuntSettings {
            seed: seed.unwrap_or_else(fresh_seed),
            tools: self.tools.clone(),
            from: Fingerprint::of(&inputs, &[])?,
            shards: self.shard.count,
        };
        let (accepted, stop) = (self.verdict.accepted(Some(&self.out))?, stop_on_signal()?);
        let mut hunt = Hunt::claim(&self.out, settings, Some(self.shard.index))?;
        let (jobs, hint) =
            (self.jobs.count(), if self.time.is_some() { "" } else { "; Ctrl-C stops" });
        say(format_args!(
            "hunting with seed {} on {}{hint}",
            hunt.settings.seed,
            counted(jobs as u64, "job")
        ));

        let told = BTreeSet::from_iter(Standing::of(&hunt, &accepted).bugs().map(|(key, _)| key));
        let progress = Mutex::new((Meter::start(self.time.is_some()), told));
        let observe = |standing: &Standing| {
            let (meter, told) = &mut *progress.lock().expect("a panic ends the hunt");
            for (_, finding) in standing.bugs().filter(|(key, _)| told.insert(key.clone())) {
                meter.suspend(|| {
                    say(format_args!("found {}: {}", finding.title(), quoted(&finding.path)))
                });
            }
            meter.show(|elapsed| {
                let line = format!(
                    "{}  {}",
                    counted(standing.cases, "case"),
                    counted(told.len() as u64, "finding")
                );
                (self.time.map_or(0.0, |time| elapsed.div_duration_f64(time)), line)
            });
        };
        let (time, from, accepted) = (self.time, &self.from, &accepted);
        Run { time, jobs, from, accepted, stop: &stop, observe: &observe }.run(&mut hunt)?;
        drop(progress);
        publish(&hunt, &self.out, None, &self.verdict)
    }
}

/// Writes the page of the hunt in `folder`, there unless it is to go `elsewhere`, and tells the verdict.
pub(super) fn publish(
    hunt: &Hunt,
    folder: &Path,
    elsewhere: Option<&Path>,
    flags: &VerdictFlags,
) -> anyhow::Result<Status> {
    let standing = Standing::of(hunt, &flags.accepted(Some(folder))?);
    let base = elsewhere.map_or(Ok(PathBuf::new()), |_| std::path::absolute(folder))?;
    let path = elsewhere.map_or(folder.join(PAGE_FILE), Path::to_owned);
    let saved = write_whole(&path, page(&standing, folder, &base).as_bytes());
    saved.iter().for_each(|()| say(format_args!("page: {}", quoted(&path))));
    flags.tell_of_hunt(&standing, saved)
}
