//! Tells a campaign's verdict: as text or JSON, as JUnit XML, and as the exit status.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::Args;
use phizz_campaign::{Accepted, Assessment, Verdict};
use phizz_support::files::{check_output, ensure_nothing_is_lost, write_whole};
use serde::Serialize;

use super::{Status, complain, junit, print, print_json, say, warn};
use crate::hunt::{Hunt, Standing};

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
        campaigns.iter().try_for_each(|folder| Hunt::ensure_not_part_of(output, folder))
    }

    pub(super) fn show(&self, summary: &(impl Display + Serialize)) -> anyhow::Result<()> {
        let shown = if self.json { print_json(summary) } else { print(summary.to_string()) };
        // Standard output may be a file on the disk that is full.
        shown.inspect_err(|_| say(summary))
    }

    /// `saved` is how writing the campaign's files went. If anything cannot be written, a finding is still
    /// a finding, and any other verdict is an error.
    pub(super) fn tell(
        &self,
        assessment: &Assessment<'_>,
        saved: anyhow::Result<()>,
    ) -> anyhow::Result<Status> {
        assessment.caveats.iter().cloned().for_each(warn);
        let shown = self.show(assessment);
        self.conclude(assessment.verdict, [saved, shown], || junit::of_campaign(assessment))
    }

    pub(super) fn tell_of_hunt(
        &self,
        standing: &Standing,
        saved: anyhow::Result<()>,
    ) -> anyhow::Result<Status> {
        self.conclude(standing.verdict, [saved, self.show(standing)], || junit::of_hunt(standing))
    }

    fn conclude(
        &self,
        verdict: Verdict,
        [saved, shown]: [anyhow::Result<()>; 2],
        xml: impl Fn() -> String,
    ) -> anyhow::Result<Status> {
        let junit = self.junit.iter().try_for_each(|path| write_whole(path, xml().as_bytes()));
        let errors = Vec::from_iter([saved, shown, junit].into_iter().filter_map(Result::err));
        errors.iter().for_each(complain);
        Ok(match verdict {
            Verdict::Findings => Status::Finding,
            _ if !errors.is_empty() => Status::BadInput,
            Verdict::Clean => Status::Clean,
            Verdict::Inconclusive => Status::Inconclusive,
        })
    }
}
