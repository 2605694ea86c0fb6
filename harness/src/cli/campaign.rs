//! What `fuzz` and `check` share: the flags that bound a campaign, and running one.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::flags::{JobsFlag, fresh_seed, parse_duration};
use super::progress::Progress;
use super::{Status, complain, junit, print, print_json, say, stop_on_signal, warn};
use crate::campaign::{
    Budget, Campaign, Conclusion, Fingerprint, Gaps, Plan, Proving, Settings, Summary, Verdict,
};
use crate::files::{check_output, ensure_nothing_is_lost, write_whole};
use crate::finding::Accepted;
use crate::folder::{Folder, Record, ensure_not_part_of};
use crate::wording::counted;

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
    /// The campaign's folder, which `fuzz` resumes [default: only findings are kept, in phizz-out/seed-N]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Which cases have their edits proved, and their analyses and back end audited
    #[arg(long, value_name = "WHICH", default_value = "sample")]
    prove: Proving,
    #[command(flatten)]
    verdict: VerdictFlags,
}

/// How a verdict is reached and told.
#[derive(Args)]
pub(super) struct VerdictFlags {
    /// The findings that this file lists are known, and fail nothing; see `phizz accept`
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    accepted: Vec<PathBuf>,

    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// Also write the verdict here, as JUnit XML
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub(super) junit: Option<PathBuf>,
}

/// Gives `plan` the programs of `--from`.
pub(super) fn start_from(paths: &[PathBuf], plan: &mut Plan) -> anyhow::Result<()> {
    for path in paths {
        let programs = counted(crate::seeds::add(plan, path, &mut say)? as u64, "program");
        say(format_args!("{}: {programs} to start from", path.display()));
    }
    Ok(())
}

impl CampaignFlags {
    pub(super) fn seed(&self) -> u64 {
        self.seed.unwrap_or_else(fresh_seed)
    }

    /// The one that was given, or that of the campaign which is being resumed.
    pub(super) fn known_seed(&self) -> anyhow::Result<Option<u64>> {
        Ok(self.seed.or(self.stored()?.map(|record| record.settings.seed)))
    }

    fn stored(&self) -> anyhow::Result<Option<Record>> {
        self.out.as_deref().map_or(Ok(None), |out| Record::find(out, &mut |_| ()))
    }

    /// Refuses now what would otherwise fail at the end. The run reads `inputs`.
    pub(super) fn check_outputs(&self, inputs: &[PathBuf]) -> anyhow::Result<()> {
        self.verdict.check_junit(self.out.as_slice(), inputs)
    }

    /// `default_cases` is the budget if the flags give neither cases nor a time. `files` join the corpus.
    pub(super) fn run(
        &self,
        plan: Plan,
        default_cases: Option<u64>,
        files: Vec<String>,
        from: Fingerprint,
    ) -> anyhow::Result<Status> {
        let plan = Plan { proving: self.prove, ..plan };
        let accepted = self.verdict.accepted(self.out.as_deref())?;
        let (shard, settings) = (plan.shard.index, self.settings(&plan, from)?);
        let (stop, mut folder) = (stop_on_signal()?, None);
        let (mut summary, mut time_spent) = (Summary::default(), Duration::ZERO);
        let begin = || {
            if let Some(out) = &self.out {
                let folder = folder.insert(Folder::for_run(out, &settings, plan.shard, &mut warn)?);
                summary = folder.record.shards[&shard].clone();
                let batch = self.batch.as_deref().map(|name| folder.record.join_batch(name));
                time_spent = batch.unwrap_or_default();
            }
            summary.start_from(files);
            folder.iter_mut().try_for_each(|folder| folder.save_run(shard, &summary))
        };
        begin().inspect_err(|error| self.show_stored_findings(error, &accepted))?;
        let out =
            self.out.clone().unwrap_or_else(|| format!("phizz-out/seed-{}", plan.seed).into());
        if summary.counts.cases > 0 {
            say(format_args!(
                "resuming {} after {}",
                out.display(),
                counted(summary.counts.cases, "case")
            ));
        }

        let budget = Budget {
            cases: self.cases.or(default_cases.filter(|_| self.time.is_none())),
            time: self.time.map(|time| time.saturating_sub(time_spent)),
            findings: self.max_findings.map(NonZero::get),
        };
        let campaign = Campaign { plan, budget, jobs: self.jobs.count() };
        let (mut progress, mut has_warned) = (Progress::start(&campaign, &summary), false);
        // A finding is on record before it is told of. A disk that is full may not stay so.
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
        let verdict = Verdict::new(&settings, &summary, &accepted, Gaps::default());
        match ran {
            Ok(unsaved) => self.verdict.tell(&verdict, unsaved.map_or(saved, Err)),
            Err(error) if verdict.findings.is_empty() => Err(error),
            Err(error) => self.verdict.tell(&verdict, Ok(())).and(Err(error)),
        }
    }

    /// A campaign that is resumed has its programs in its corpus, so `--from` may be left out.
    fn settings(&self, plan: &Plan, from: Fingerprint) -> anyhow::Result<Settings> {
        let mut settings = Settings::of(plan);
        let stored = self.stored()?.filter(|_| from.is_empty() && settings.check.is_none());
        settings.from = stored.map_or(Some(from), |record| record.settings.from);
        Ok(settings)
    }

    /// A campaign that cannot go on for want of a disk to write to still has its findings.
    fn show_stored_findings(&self, error: &anyhow::Error, accepted: &Accepted) {
        if error.root_cause().is::<std::io::Error>()
            && let Some(Ok(record)) = self.out.as_deref().map(|out| Record::load(out, &mut |_| ()))
            && let whole = record.whole()
            && let verdict = Verdict::new(&record.settings, &whole, accepted, record.gaps())
            && !verdict.findings.is_empty()
        {
            self.verdict.show(&verdict).unwrap_or_else(|error| complain(&error));
        }
    }
}

impl VerdictFlags {
    pub(super) fn accepted(&self, campaign: Option<&Path>) -> anyhow::Result<Accepted> {
        Accepted::read(campaign, &self.accepted)
    }

    /// Refuses a `--junit` that must not or cannot be written.
    pub(super) fn check_junit(
        &self,
        campaigns: &[PathBuf],
        inputs: &[PathBuf],
    ) -> anyhow::Result<()> {
        let Some(junit) = &self.junit else { return Ok(()) };
        self.protect_inputs(junit, campaigns)?;
        check_output(junit, inputs)
    }

    /// Refuses to write over anything that the verdict is made from.
    pub(super) fn protect_inputs(
        &self,
        output: &Path,
        campaigns: &[PathBuf],
    ) -> anyhow::Result<()> {
        let own = campaigns.iter().map(|campaign| Accepted::own_file(campaign));
        ensure_nothing_is_lost(output, &Vec::from_iter(own.chain(self.accepted.clone())))?;
        campaigns.iter().try_for_each(|campaign| ensure_not_part_of(output, campaign))
    }

    fn show(&self, verdict: &Verdict<'_>) -> anyhow::Result<()> {
        let shown = if self.json { print_json(verdict) } else { print(verdict.to_string()) };
        // Standard output may be a file on the disk that is full.
        shown.inspect_err(|_| say(verdict))
    }

    /// `saved` is how writing the campaign's files went. If anything cannot be written, a finding is still
    /// a finding, and any other verdict is an error.
    pub(super) fn tell(
        &self,
        verdict: &Verdict<'_>,
        saved: anyhow::Result<()>,
    ) -> anyhow::Result<Status> {
        verdict.caveats.iter().cloned().for_each(warn);
        let shown = self.show(verdict);
        let junit = (self.junit.iter())
            .try_for_each(|path| write_whole(path, junit::report(verdict).as_bytes()));
        let errors = Vec::from_iter([saved, shown, junit].into_iter().filter_map(Result::err));
        errors.iter().for_each(complain);
        Ok(match verdict.conclusion {
            Conclusion::Findings => Status::Finding,
            _ if !errors.is_empty() => Status::BadInput,
            Conclusion::Clean => Status::Clean,
            Conclusion::Inconclusive => Status::Inconclusive,
        })
    }
}
