//! The flags that `fuzz` and `check` share, and how either of them runs its campaign.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use phizz_campaign::{
    Accepted, Assessment, Budget, Campaign, Fingerprint, Folder, Gaps, Plan, Record, Settings,
    Shard, Summary,
};
use phizz_case::programs_under_all;
use phizz_process::Stop;
use phizz_subjects::Proving;
use phizz_support::wording::counted;

use super::flags::{JobsFlag, fresh_seed, parse_duration};
use super::progress::Progress;
use super::verdict::VerdictFlags;
use super::{Status, complain, say, stop_on_signal, warn};

#[derive(Args)]
pub(super) struct CampaignFlags {
    /// Decides every case [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop once the campaign has this many cases, over all its runs and shards
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Stop this run after this long, such as `30s`, `10m` or `2h`
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Runs with the same NAME share one --time, as the restarts of a Slurm task do
    #[arg(long, value_name = "NAME", requires = "out")]
    batch: Option<String>,
    /// Stop after this many distinct findings
    #[arg(long, value_name = "N")]
    max_findings: Option<NonZero<usize>>,
    #[command(flatten)]
    jobs: JobsFlag,
    /// The campaign's folder, from which a later run goes on [default: only findings are kept, in phizz-out/seed-N]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Run only shard I of N, counting from 0; `phizz merge` joins them
    #[arg(long, value_name = "I/N", default_value = "0/1", hide_default_value = true, value_parser = parse_shard)]
    shard: Shard,
    /// Keep the programs that reach something new, and mutate them
    #[arg(long)]
    guided: bool,
    /// Which cases have their edits proved, and their analyses and back end audited
    #[arg(long, value_name = "WHICH", default_value = "sample")]
    prove: Proving,
    #[command(flatten)]
    verdict: VerdictFlags,
}

pub(super) fn parse_shard(text: &str) -> Result<Shard, String> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    match numbers.ok_or("a shard is written I/N, such as 0/4")? {
        (index, count @ 1..=Shard::MOST) if index < count => Ok(Shard { index, count }),
        (_, count @ 1..=Shard::MOST) => {
            Err(format!("shards count from 0, so the last is {}/{count}", count - 1))
        }
        _ => Err(format!("there can be from 1 to {} shards", Shard::MOST)),
    }
}

impl CampaignFlags {
    /// The seed that was given, or else that of the campaign in the folder, or else a new one.
    pub(super) fn seed(&self) -> anyhow::Result<u64> {
        let known = self.seed.or(self.stored()?.map(|record| record.settings.seed));
        ensure!(
            known.is_some() || self.shard.count == 1,
            "the shards of one campaign share a seed; give --seed"
        );
        Ok(known.unwrap_or_else(fresh_seed))
    }

    fn stored(&self) -> anyhow::Result<Option<Record>> {
        self.out.as_deref().map_or(Ok(None), |out| Record::find(out, &mut |_| ()))
    }

    /// Gives `plan` the programs under `paths`. First it refuses any output that would overwrite one of
    /// those or of the `scripts`.
    pub(super) fn start_from(
        &self,
        plan: &mut Plan,
        paths: &[PathBuf],
        scripts: &[PathBuf],
    ) -> anyhow::Result<Fingerprint> {
        let inputs = programs_under_all(paths)?;
        self.verdict.check_junit(self.out.as_slice(), &[&inputs, scripts].concat())?;
        for path in paths {
            let programs = counted(plan.start_from(path, &mut say)? as u64, "program");
            say(format_args!("{}: {programs} to start from", path.display()));
        }
        Fingerprint::of(&inputs, &plan.files)
    }

    /// `default_cases` is the budget if the flags give neither cases nor a time.
    pub(super) fn run(
        &self,
        mut plan: Plan,
        from: Fingerprint,
        default_cases: Option<u64>,
    ) -> anyhow::Result<Status> {
        (plan.proving, plan.shard) = (self.prove, self.shard);
        plan.is_guided |= self.guided;
        let budget = Budget {
            cases: self.cases.or(default_cases.filter(|_| self.time.is_none())),
            time: self.time,
            findings: self.max_findings.map(NonZero::get),
        };
        let (accepted, stop) = (self.verdict.accepted(self.out.as_deref())?, stop_on_signal()?);
        let mut settings = self.settings(&plan, from)?;
        let mut campaign = Campaign { plan, budget, jobs: self.jobs.count() };
        let build = self.out.as_ref().map_or(Ok(None), |_| campaign.build(&stop))?;
        if settings.check.is_some() && build.is_none() && self.stored()?.is_some() {
            // The verdict in the folder may be about an earlier pass.
            say("inconclusive: stopped before the first case");
            return Ok(Status::Inconclusive);
        }
        let opened = self.open(&mut campaign, &mut settings, build, &accepted, &stop);
        let (mut folder, mut summary) =
            opened.inspect_err(|error| self.show_stored_findings(error, &accepted))?;
        let (shard, seed) = (self.shard.index, settings.seed);
        let out = self.out.clone().unwrap_or_else(|| format!("phizz-out/seed-{seed}").into());
        if summary.counts.cases > 0 {
            say(format_args!(
                "resuming {} after {}",
                out.display(),
                counted(summary.counts.cases, "case")
            ));
        }

        let (mut progress, mut has_warned) = (Progress::start(&campaign, &summary), false);
        // A finding is saved before it is shown. A full disk does not end the run, since room may come free.
        let ran = campaign.resume(&mut summary, &out, &accepted, &stop, |summary| {
            if let Some(Err(error)) =
                folder.as_mut().map(|folder| folder.checkpoint(shard, summary))
                && !std::mem::replace(&mut has_warned, true)
            {
                warn(format!("{error:#}; the run goes on, and will try again"));
            }
            progress.update(summary);
        });
        drop(progress);
        let saved = folder.iter_mut().try_for_each(|folder| folder.save_run(shard, &summary));
        // More may have been accepted while it ran.
        let accepted = self.verdict.accepted(self.out.as_deref()).unwrap_or(accepted);
        let assessment = Assessment::new(&settings, &summary, &accepted, Gaps::default());
        match ran {
            Ok(unsaved) => self.verdict.tell(&assessment, unsaved.map_or(saved, Err)),
            Err(error) if assessment.findings.is_empty() => Err(error),
            Err(error) => self.verdict.tell(&assessment, Ok(())).and(Err(error)),
        }
    }

    /// Gives the folder, if there is to be one, and the state to go on from. A check that starts again gets
    /// a new seed unless it was given one, and a batch's earlier runs come off the time.
    fn open(
        &self,
        campaign: &mut Campaign,
        settings: &mut Settings,
        build: Option<String>,
        accepted: &Accepted,
        stop: &Stop,
    ) -> anyhow::Result<(Option<Folder>, Summary)> {
        let (mut folder, mut summary) = (None, Summary::default());
        if let Some(out) = &self.out {
            let stored = Record::load(out, &mut |_| ()).ok();
            let reason = stored.map_or(Ok(None), |record| {
                campaign.reason_to_start_again(settings, build.as_deref(), &record, accepted, stop)
            })?;
            if reason.is_some() && self.seed.is_none() && self.shard.count == 1 {
                settings.seed = fresh_seed();
                campaign.plan.seed = settings.seed;
            }
            let folder = folder.insert(Folder::for_run(
                out,
                settings,
                self.shard,
                reason.is_some(),
                &mut warn,
            )?);
            reason
                .into_iter()
                .for_each(|why| say(format_args!("starting {} again, since {why}", out.display())));
            summary = folder.record.shards[&self.shard.index].clone();
            summary.build = build;
            let spent =
                self.batch.as_deref().map_or(Duration::ZERO, |name| folder.record.join_batch(name));
            campaign.budget.time = self.time.map(|time| time.saturating_sub(spent));
        }
        summary.prepare_for(&campaign.plan);
        folder.iter_mut().try_for_each(|folder| folder.save_run(self.shard.index, &summary))?;
        Ok((folder, summary))
    }

    /// When `fuzz` is resumed it has the user's programs in its corpus, so `--from` may be left out.
    fn settings(&self, plan: &Plan, from: Fingerprint) -> anyhow::Result<Settings> {
        let mut settings = Settings::of(plan);
        let stored = self.stored()?.filter(|_| from.is_empty() && settings.check.is_none());
        settings.from = stored.map_or(Some(from), |record| record.settings.from);
        Ok(settings)
    }

    /// If a campaign cannot go on because the disk cannot be written to, its findings are still shown.
    fn show_stored_findings(&self, error: &anyhow::Error, accepted: &Accepted) {
        if error.root_cause().is::<std::io::Error>()
            && let Some(Ok(record)) = self.out.as_deref().map(|out| Record::load(out, &mut |_| ()))
            && let whole = record.whole()
            && let assessment = Assessment::new(&record.settings, &whole, accepted, record.gaps())
            && !assessment.findings.is_empty()
        {
            self.verdict.show(&assessment).unwrap_or_else(|error| complain(&error));
        }
    }
}
