//! `phizz corpus` keeps findings as regression tests, and minimizes a guided campaign's corpus.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Subcommand;
use phizz_campaign::{Budget, Campaign, Folder};
use phizz_case::{Language, language_of, output_beside, output_path};
use phizz_subjects::Proving;
use phizz_support::files::{quoted, write_whole};
use phizz_support::wording::counted;

use super::flags::JobsFlag;
use super::load::load;
use super::{Status, print, stop_on_signal, warn};

#[derive(Subcommand)]
pub(super) enum Corpus {
    /// Copy a finding's reduced case to where `phizz replay` and the tests will run it
    Add {
        /// A finding's folder, or a case
        #[arg(value_name = "FINDING", required = true, value_hint = clap::ValueHint::AnyPath)]
        findings: Vec<PathBuf>,
        /// The corpus
        #[arg(long, value_name = "DIR", default_value = "corpus", value_hint = clap::ValueHint::DirPath)]
        to: PathBuf,
        /// What to call it, with no extension [default: the finding's own name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Drop the programs that a guided campaign can do without
    Minimize {
        /// A campaign's folder
        #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        folder: PathBuf,

        #[command(flatten)]
        jobs: JobsFlag,
    },
}

impl Corpus {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let (findings, to, name) = match self {
            Corpus::Add { findings, to, name } => (findings, to, name),
            Corpus::Minimize { folder, jobs } => return minimize(&folder, jobs.count()),
        };
        ensure!(name.is_none() || findings.len() == 1, "--name fits only one finding");
        ensure!(
            name.as_ref().is_none_or(|name| !name.is_empty() && !name.contains('/')),
            "a name is not a path; --to gives the folder"
        );
        for finding in &findings {
            print(format!("{}\n", quoted(&add(finding, &to, name.as_deref())?)))?;
        }
        Ok(Status::Clean)
    }
}

fn minimize(path: &Path, jobs: usize) -> anyhow::Result<Status> {
    let (mut folder, stop) = (Folder::open(path, &mut warn)?, stop_on_signal()?);
    ensure!(
        folder.record.settings.guided,
        "{} is not a guided campaign, so it has no corpus",
        path.display()
    );
    let mut plan = folder.record.settings.plan().with_context(|| {
        format!(
            "{} is a check of a pass outside phizz, and only its own check runs that",
            path.display()
        )
    })?;
    plan.proving = Proving::Off;
    let campaign = Campaign { plan, budget: Budget::default(), jobs };
    let before = folder.record.whole().corpus;
    let (kept, points) = campaign.minimize(&before, &stop)?;
    let hashes: HashSet<u64> = kept.iter().map(|kept| kept.hash).collect();
    folder
        .record
        .shards
        .values_mut()
        .for_each(|shard| shard.corpus.retain(|kept| hashes.contains(&kept.hash)));
    folder.save_without(&before)?;
    print(format!(
        "kept {} of {}, which reach the same {}\n",
        kept.len(),
        counted(before.len() as u64, "program"),
        counted(points as u64, "coverage point")
    ))?;
    Ok(Status::Clean)
}

fn add(finding: &Path, corpus: &Path, name: Option<&str>) -> anyhow::Result<PathBuf> {
    let source = if finding.is_dir() { reduced_case(finding) } else { finding.to_owned() };
    let contents =
        std::fs::read(&source).with_context(|| format!("cannot read {}", source.display()))?;
    // A finding in the user's own LLVM text is a test for `phizz validate`, and may not run on its own.
    let is_validated = String::from_utf8_lossy(&contents).contains("; RUN: phizz validate ");
    let output = output_beside(&source);
    ensure!(
        is_validated || load(&source, None)?.tests_anything() || output.is_some(),
        "{} has no `run:` line, so it would test nothing",
        source.display()
    );

    // Every finding's case is called `reduced`, so the copy is named after the finding's folder.
    let whole = std::path::absolute(&source)?;
    let own = whole
        .file_stem()
        .filter(|&stem| stem != "reduced")
        .or(whole.parent().and_then(Path::file_name));
    let stem = name.map_or_else(|| own.unwrap_or_default().to_string_lossy(), Into::into);
    let target = corpus.join(format!(
        "{stem}.{}",
        language_of(&source).context("a case's extension gives its format")?.extension()
    ));
    let is_taken = std::fs::read(&target).is_ok_and(|held| held != contents);
    ensure!(
        !is_taken,
        "{} already holds another case; choose a name with --name",
        target.display()
    );
    if let Some((from, to)) = output.zip(output_path(&target)) {
        let printed =
            std::fs::read(&from).with_context(|| format!("cannot read {}", from.display()))?;
        let is_taken = std::fs::read(&to).is_ok_and(|held| held != printed);
        ensure!(
            !is_taken,
            "{} already holds other output; choose a name with --name",
            to.display()
        );
        write_whole(&to, &printed)?;
    }
    write_whole(&target, &contents).map(|()| target)
}

fn reduced_case(finding: &Path) -> PathBuf {
    let ours = finding.join("reduced.ssa");
    let mut foreign = [Language::Llvm, Language::Bril, Language::Clif]
        .into_iter()
        .map(|language| ours.with_extension(language.extension()));
    foreign.find(|path| path.is_file()).unwrap_or(ours.clone())
}
