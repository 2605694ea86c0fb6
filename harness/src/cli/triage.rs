//! `phizz triage` turns the inputs that libFuzzer saved into findings.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use phizz_campaign::{Inquiry, Investigator};
use phizz_case::Language;
use phizz_passes::optimize::PASSES;
use phizz_reduce::ReduceOptions;
use phizz_subjects::BuiltIn;
use phizz_support::files::read_bytes;
use phizz_support::wording::counted;
use serde_json::json;

use super::flags::{JobsFlag, PlantFlag, pass_parser, passes};
use super::{Status, complain, print, print_json, say, stop_on_signal};
use crate::fuzzing::{FuzzTarget, triage};

#[derive(Args)]
pub(super) struct Triage {
    /// Inputs that libFuzzer saved
    #[arg(value_name = "ARTIFACT", required = true, value_hint = clap::ValueHint::FilePath)]
    artifacts: Vec<PathBuf>,

    /// The target that saved them [default: the one that their folder is named after, or else pipeline]
    #[arg(long)]
    target: Option<FuzzTarget>,

    /// What PHIZZ_PASSES was [default: all]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[]))]
    passes: Option<Vec<String>>,

    #[command(flatten)]
    plant: PlantFlag,

    /// The folder for findings
    #[arg(long, value_name = "DIR", default_value = "phizz-out/libfuzzer", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,

    #[command(flatten)]
    jobs: JobsFlag,

    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
}

fn target_of(artifact: &Path) -> Option<FuzzTarget> {
    FuzzTarget::from_str(
        std::path::absolute(artifact).ok()?.parent()?.file_name()?.to_str()?,
        false,
    )
    .ok()
}

impl Triage {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let (stop, passes) =
            (stop_on_signal()?, self.passes.as_deref().map_or(PASSES.to_vec(), passes));
        let subject = BuiltIn::pipeline(&passes, self.plant.plants());
        let options =
            ReduceOptions { language: Language::Ssa, jobs: self.jobs.count(), stop: &stop };
        let mut investigator =
            Investigator::new(Inquiry { subject: &subject, options }, None, &self.out);
        let mut findings = Vec::new();
        for path in &self.artifacts {
            let target = self.target.or(target_of(path)).unwrap_or(FuzzTarget::Pipeline);
            let has_failed = triage(&mut investigator, target, &read_bytes(path)?, &mut findings)
                .with_context(|| path.display().to_string())?;
            ensure!(!stop.load(Relaxed), "interrupted");
            if !has_failed {
                say(format_args!("{} does not fail as an input of `{target}`", path.display()));
            }
        }
        findings.iter().for_each(|finding| investigator.write_record(finding));
        if self.json {
            print_json(
                &json!({ "verdict": if findings.is_empty() { "clean" } else { "findings" }, "findings": findings }),
            )?;
        } else {
            print(
                findings.iter().map(|finding| finding.in_full() + "\n").collect::<String>()
                    + &counted(findings.len() as u64, "finding")
                    + "\n",
            )?;
        }
        investigator.unsaved.iter().for_each(complain);
        Ok(if findings.is_empty() { Status::Clean } else { Status::Finding })
    }
}
