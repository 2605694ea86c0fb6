//! What `fuzz` and `check` share: the flags that bound a campaign, and running one.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use phizz_ir::Module;

use super::flags::{JobsFlag, fresh_seed, parse_duration};
use super::progress::Progress;
use super::{Status, junit, print, print_json, say, stop_on_signal, warn};
use crate::campaign::{
    Budget, Campaign, Conclusion, Gaps, Plan, Proving, Settings, Summary, Target, Verdict,
};
use crate::files::{check_output, write_whole};
use crate::finding::Accepted;
use crate::folder::{Folder, Record};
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
    junit: Option<PathBuf>,
}

/// The programs of `--from`.
pub(super) fn starting_programs(paths: &[PathBuf], target: &Target) -> anyhow::Result<Vec<Module>> {
    let mut all = Vec::new();
    for path in paths {
        let programs = crate::seeds::programs(path, target, &mut say)?;
        say(format_args!(
            "{}: {} to start from",
            path.display(),
            counted(programs.len() as u64, "program")
        ));
        all.extend(programs);
    }
    Ok(all)
}

impl CampaignFlags {
    pub(super) fn seed(&self) -> u64 {
        self.seed.unwrap_or_else(fresh_seed)
    }

    /// The one that was given, or that of the campaign which is being resumed.
    pub(super) fn known_seed(&self) -> anyhow::Result<Option<u64>> {
        let record = self.out.as_deref().map(|out| Record::find(out, &mut |_| ())).transpose()?;
        Ok(self.seed.or(record.flatten().map(|record| record.settings.seed)))
    }

    /// `default_cases` is the budget if the flags give neither cases nor a time. `files` join the corpus.
    pub(super) fn run(
        &self,
        plan: Plan,
        default_cases: Option<u64>,
        files: Vec<String>,
    ) -> anyhow::Result<Status> {
        let plan = Plan { proving: self.prove, ..plan };
        let accepted = self.verdict.prepare(self.out.as_deref())?;
        let (shard, settings, stop) = (plan.shard.index, Settings::of(&plan), stop_on_signal()?);
        let mut folder =
            self.out.as_deref().map(|out| Folder::for_run(out, &plan, &mut warn)).transpose()?;
        let mut summary = folder
            .as_ref()
            .map_or_else(Summary::default, |folder| folder.record.shards[&shard].clone());
        summary.start_from(files);
        let out =
            self.out.clone().unwrap_or_else(|| format!("phizz-out/seed-{}", plan.seed).into());
        if summary.counts.cases > 0 {
            say(format_args!(
                "resuming {} after {}",
                out.display(),
                counted(summary.counts.cases, "case")
            ));
        }

        let cases = self.cases.or(default_cases.filter(|_| self.time.is_none()));
        let budget =
            Budget { cases, time: self.time, findings: self.max_findings.map(NonZero::get) };
        let campaign = Campaign { plan, budget, jobs: self.jobs.count() };
        let mut progress = Progress::start(&campaign, &summary);
        // A finding is on record before it is told of.
        let ran = campaign.resume(&mut summary, &out, &accepted, &stop, |summary| {
            if let Some(folder) = &mut folder {
                folder.checkpoint(shard, summary)?;
            }
            progress.update(summary);
            Ok(())
        });
        drop(progress);
        let saved = folder.iter_mut().try_for_each(|folder| {
            folder.record.shards.insert(shard, summary.clone());
            folder.save()
        });
        ran.and(saved)?;
        // More may have been accepted while it ran.
        let accepted = self.verdict.prepare(self.out.as_deref()).unwrap_or(accepted);
        self.verdict.tell(&Verdict::new(&settings, &summary, &accepted, Gaps::default()))
    }
}

impl VerdictFlags {
    /// Reads what is accepted, and refuses now what would otherwise fail at the end.
    pub(super) fn prepare(&self, campaign: Option<&Path>) -> anyhow::Result<Accepted> {
        self.junit.iter().try_for_each(|path| self.check_output(path, campaign))?;
        Accepted::read(campaign, &self.accepted)
    }

    /// Refuses to write over anything that the verdict is made from.
    pub(super) fn check_output(
        &self,
        output: &Path,
        campaign: Option<&Path>,
    ) -> anyhow::Result<()> {
        let mut inputs = self.accepted.clone();
        inputs.extend(
            campaign.into_iter().flat_map(Record::files).chain(campaign.map(Accepted::own_file)),
        );
        check_output(output, &Vec::from_iter(inputs.iter().map(PathBuf::as_path)))
    }

    pub(super) fn tell(&self, verdict: &Verdict<'_>) -> anyhow::Result<Status> {
        if self.json { print_json(verdict) } else { print(verdict.to_string()) }?;
        self.junit
            .iter()
            .try_for_each(|path| write_whole(path, junit::report(verdict).as_bytes()))?;
        Ok(match verdict.conclusion {
            Conclusion::Clean => Status::Clean,
            Conclusion::Findings => Status::Finding,
            Conclusion::Inconclusive => Status::Inconclusive,
        })
    }
}
