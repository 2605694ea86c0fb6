//! `phizz recheck` says which findings a fix has removed, and `phizz accept` marks findings as known.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, ensure};
use clap::Args;
use phizz_campaign::{Accepted, Finding, Folder, Inquiry, Record};
use phizz_case::{CaseFile, Failure, Language};
use phizz_passes::optimize::PASSES;
use phizz_reduce::ReduceOptions;
use phizz_subjects::BuiltIn;
use phizz_support::files::check_output;
use serde::Serialize;

use super::flags::PlantFlag;
use super::load::load;
use super::{Status, print, print_json, stop_on_signal, warn};
use crate::hunt::Hunt;

#[derive(Args)]
pub(super) struct Recheck {
    /// A campaign's folder
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,

    /// Take the findings that are gone off the campaign's list; their folders stay
    #[arg(long)]
    close: bool,

    #[command(flatten)]
    plant: PlantFlag,

    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(super) struct Accept {
    /// The folder of a campaign or a hunt
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,

    /// The names or folders of some of its findings [default: all]
    #[arg(value_name = "FINDING", value_hint = clap::ValueHint::DirPath)]
    findings: Vec<PathBuf>,

    /// List them in this file, for other campaigns' --accepted [default: DIR/accepted.txt]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    to: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Standing<'a> {
    gone: Vec<&'a Finding>,
    remaining: Vec<&'a Finding>,
    /// These are flaky or have damaged files, so it shows nothing that they pass.
    unknown: Vec<&'a Finding>,
}

impl Recheck {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut folder = self.close.then(|| Folder::open(&self.folder, &mut |_| ())).transpose()?;
        let (record, stop) = (Record::load(&self.folder, &mut warn)?, stop_on_signal()?);
        ensure!(
            record.settings.check.is_none(),
            "{0} is a check; run that again with --from {0}/findings",
            self.folder.display()
        );
        let subject = BuiltIn::pipeline(PASSES, self.plant.plants());
        let options = ReduceOptions { language: Language::Ssa, jobs: 1, stop: &stop };
        let inquiry = Inquiry { subject: &subject, options };
        let (findings, mut standing) = (record.whole().findings, Standing::default());
        for finding in &findings {
            // A fix may mend the reduced case and not the whole of the bug, so the original runs too.
            let (mut failures, mut is_sure) = (Vec::new(), !finding.flaky);
            for path in [finding.path.clone(), finding.path.with_file_name("original.ssa")] {
                let Some(file) = load(&path, None).ok().filter(CaseFile::tests_anything) else {
                    is_sure = false;
                    continue;
                };
                let is_this_bug =
                    |failure: &Failure| path == finding.path || failure.stage == finding.pass;
                failures.extend(inquiry.failures(&file, None)?.into_iter().filter(is_this_bug));
            }
            ensure!(!stop.load(Relaxed), "interrupted, so nothing is closed");
            let (word, list) = match (failures.is_empty(), is_sure) {
                (false, _) => ("remains", &mut standing.remaining),
                (true, true) => ("gone", &mut standing.gone),
                (true, false) => ("unknown", &mut standing.unknown),
            };
            list.push(finding);
            if !self.json {
                print(format!("{word:<9}{}  {}\n", finding.name().display(), finding.title()))?;
            }
        }
        if let Some(folder) = &mut folder {
            let is_open =
                |finding: &Finding| standing.gone.iter().all(|gone| gone.group != finding.group);
            folder.record.shards.values_mut().for_each(|shard| shard.findings.retain(is_open));
            folder.save()?;
        }
        let [gone, remaining, unknown] =
            [&standing.gone, &standing.remaining, &standing.unknown].map(Vec::len);
        if self.json {
            print_json(&standing)
        } else {
            print(format!("{gone} gone, {remaining} remaining, {unknown} unknown\n"))
        }?;
        Ok(match (remaining, unknown) {
            (1.., _) => Status::Finding,
            (0, 1..) => Status::Inconclusive,
            (0, 0) => Status::Clean,
        })
    }
}

impl Accept {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let all = match Hunt::find(&self.folder)? {
            Some(hunt) => hunt.findings(),
            None => Record::load(&self.folder, &mut warn)?.whole().findings,
        };
        let named = |path: &Path| {
            let has_name = |it: &&Finding| path.iter().rev().take(2).any(|part| part == it.name());
            // Two trials of a hunt may each have a finding of that name.
            let likeness = |it: &&Finding| {
                it.path.iter().filter(|&own| path.iter().any(|part| part == own)).count()
            };
            let found = all.iter().filter(has_name).max_by_key(likeness);
            found.with_context(|| {
                format!("{} has no finding {}", self.folder.display(), path.display())
            })
        };
        let chosen: Vec<&Finding> = if self.findings.is_empty() {
            all.iter().collect()
        } else {
            self.findings.iter().map(|path| named(path)).collect::<anyhow::Result<_>>()?
        };
        if let Some(path) = &self.to {
            Hunt::ensure_not_part_of(path, &self.folder)?;
            check_output(path, &Record::files(&self.folder))?;
        }
        Accepted::add(&self.folder, self.to.as_deref(), &chosen)?;
        print(
            chosen
                .iter()
                .map(|finding| format!("accepted {}\n", finding.title()))
                .collect::<String>(),
        )?;
        Ok(Status::Clean)
    }
}
