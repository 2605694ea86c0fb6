//! `phizz report` and `phizz merge` write a campaign's page and give its verdict.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::Args;
use phizz_campaign::{Accepted, Assessment, FINDINGS_FOLDER, Finding, PAGE_FILE, Record, merge};
use phizz_support::files::{is_same_file, quoted, write_whole};

use super::verdict::VerdictFlags;
use super::{Status, hunt, say, warn};
use crate::hunt::Hunt;
use crate::report::{address, page};

#[derive(Args)]
pub(super) struct ReportCommand {
    /// The folder of a campaign or a hunt; it may still be running
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,

    /// Where the page goes [default: DIR/report.html]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    page: Option<PathBuf>,

    #[command(flatten)]
    verdict: VerdictFlags,
}

#[derive(Args)]
pub(super) struct Merge {
    /// The shards' folders, or earlier merges of them
    #[arg(value_name = "DIR", required = true, value_hint = clap::ValueHint::DirPath)]
    shards: Vec<PathBuf>,

    /// A new folder, or an earlier merge to add to
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,

    #[command(flatten)]
    verdict: VerdictFlags,
}

impl ReportCommand {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        // An output that cannot be written is no reason to withhold the verdict, so that is not checked here.
        for output in self.page.iter().chain(&self.verdict.junit) {
            self.verdict.protect_inputs(output, std::slice::from_ref(&self.folder))?;
        }
        ensure_apart(&self.page.clone().unwrap_or(self.folder.join(PAGE_FILE)), &self.verdict)?;
        if let Some(hunt) = Hunt::find(&self.folder)? {
            return hunt::publish(&hunt, &self.folder, self.page.as_deref(), &self.verdict);
        }
        let (record, accepted) =
            (Record::load(&self.folder, &mut warn)?, self.verdict.accepted(Some(&self.folder))?);
        publish(&record, &self.folder, self.page.as_deref(), &accepted, &self.verdict)
    }
}

impl Merge {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let folders = [&self.shards[..], std::slice::from_ref(&self.out)].concat();
        self.verdict.check_junit(&folders, &[])?;
        ensure_apart(&self.out.join(PAGE_FILE), &self.verdict)?;
        for folder in &folders {
            self.verdict.accepted(Some(folder))?;
        }
        if self.shards.iter().any(|shard| !matches!(Hunt::find(shard), Ok(None))) {
            let merged = crate::hunt::merge(&self.shards, &self.out, &mut warn)?;
            return hunt::publish(&merged, &self.out, None, &self.verdict);
        }
        let record = merge(&self.shards, &self.out, &mut warn)?;
        let accepted = self.verdict.accepted(Some(&self.out))?;
        record.gaps().described().into_iter().for_each(warn);
        publish(&record, &self.out, None, &accepted, &self.verdict)
    }
}

/// Writes the page, in `folder` unless it is to go `elsewhere`, and tells the verdict.
fn publish(
    record: &Record,
    folder: &Path,
    elsewhere: Option<&Path>,
    accepted: &Accepted,
    flags: &VerdictFlags,
) -> anyhow::Result<Status> {
    let (whole, path) = (record.whole(), elsewhere.map_or(folder.join(PAGE_FILE), Path::to_owned));
    let assessment = Assessment::new(&record.settings, &whole, accepted, record.gaps());
    let base = elsewhere.map_or(Ok(PathBuf::new()), |_| std::path::absolute(folder))?;
    let link = |finding: &Finding| {
        address(&base.join(FINDINGS_FOLDER).join(finding.name()).join(PAGE_FILE))
    };
    let saved = write_whole(&path, page(record, &whole, &assessment, link).as_bytes());
    match &saved {
        Ok(()) => say(format_args!("page: {}", quoted(&path))),
        Err(error) if elsewhere.is_none() => warn(format!("{error:#}; --page puts it elsewhere")),
        Err(_) => {}
    }
    // Failing to write the page is an error only if `--page` asked for it.
    flags.tell(&assessment, elsewhere.map_or(Ok(()), |_| saved))
}

pub(super) fn ensure_apart(page: &Path, flags: &VerdictFlags) -> anyhow::Result<()> {
    let is_shared = flags.junit.as_ref().is_some_and(|junit| is_same_file(junit, page));
    ensure!(!is_shared, "the page and the JUnit XML need a file each");
    Ok(())
}
