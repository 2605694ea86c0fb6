//! `phizz report` and `phizz merge`

use std::path::{Path, PathBuf};

use clap::Args;

use super::campaign::VerdictFlags;
use super::{Status, say, warn};
use crate::campaign::Verdict;
use crate::files::{quoted, write_whole};
use crate::finding::{Accepted, FINDINGS_FOLDER, Finding, PAGE_FILE};
use crate::folder::{Record, merge};
use crate::report::page;

#[derive(Args)]
pub(super) struct Report {
    /// A campaign's folder; it may still be running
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

impl Report {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        self.page
            .iter()
            .try_for_each(|path| self.verdict.check_output(path, Some(&self.folder)))?;
        let (record, accepted) =
            (Record::load(&self.folder, &mut warn)?, self.verdict.prepare(Some(&self.folder))?);
        publish(&record, &self.folder, self.page.as_deref(), &accepted, &self.verdict)
    }
}

impl Merge {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        for folder in self.shards.iter().chain([&self.out]) {
            self.verdict.prepare(Some(folder))?;
        }
        let record = merge(&self.shards, &self.out, &mut warn)?;
        let accepted = self.verdict.prepare(Some(&self.out))?;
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
    let verdict = Verdict::new(&record.settings, &whole, accepted, record.gaps());
    let base = elsewhere.map_or(Ok(PathBuf::new()), |_| std::path::absolute(folder))?;
    let link = |finding: &Finding| {
        address(&base.join(FINDINGS_FOLDER).join(finding.name()).join(PAGE_FILE))
    };
    write_whole(&path, page(record, &whole, &verdict, link).as_bytes())?;
    say(format_args!("page: {}", quoted(&path)));
    flags.tell(&verdict)
}

/// A path, as a link says it.
fn address(path: &Path) -> String {
    let encoded = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.as_os_str().as_encoded_bytes().iter().map(encoded).collect()
}
