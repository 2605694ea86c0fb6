//! Reads and writes `campaign.json`, and loads the files that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use phizz_case::{Language, language_of};
use phizz_generators::Unit;
use phizz_subjects::JobShape;
use phizz_support::files::{read_text, write_whole};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Warn, corpus_file};
use crate::assessment::Gaps;
use crate::finding::{Finding, RECORD_FILE};
use crate::plan::{Fingerprint, Kept, Settings, Shard};
use crate::summary::Summary;

/// The version of the record, and of the folder that it is in.
const FORMAT_VERSION: u64 = 1;

/// The record is written twice, so that damage to one file does not lose weeks of work.
const COPIES: [&str; 2] = ["campaign.json", "campaign.copy.json"];

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u64,
    pub settings: Settings,
    pub is_merged: bool,
    /// Summaries by shard index. A campaign with no shards has only index 0.
    pub shards: BTreeMap<u32, Summary>,
    /// The batch that the last run belonged to, if it was given `--batch`.
    batch: Option<Batch>,
}

/// Runs that share one `--time`.
#[derive(Serialize, Deserialize)]
struct Batch {
    name: String,
    /// How many seconds the campaign had run before the first of them.
    start: f64,
}

/// Neither copy can be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Damaged(String);

pub(super) fn absent(folder: &Path) -> String {
    let why = if folder.is_dir() {
        format!("it has no {}; a run keeps one if it is given --out", COPIES[0])
    } else {
        "there is no such folder".to_owned()
    };
    format!("{} is not a campaign: {why}", folder.display())
}

impl Record {
    pub(super) fn new(settings: Settings, shards: BTreeMap<u32, Summary>) -> Record {
        Record { version: FORMAT_VERSION, settings, is_merged: false, shards, batch: None }
    }

    pub(super) fn merged(self) -> Record {
        Record { is_merged: true, ..self }
    }

    /// Makes this run part of the batch `name`, and says how long that has run already.
    pub fn join_batch(&mut self, name: &str) -> Duration {
        let now = self.whole().seconds;
        let known = self.batch.take().filter(|batch| batch.name == name);
        let batch = self.batch.insert(known.unwrap_or(Batch { name: name.to_owned(), start: now }));
        Duration::try_from_secs_f64(now - batch.start).unwrap_or_default()
    }

    pub fn files(folder: &Path) -> [PathBuf; 2] {
        COPIES.map(|name| folder.join(name))
    }

    /// Reads the record in `folder` and the files that it names. The campaign may be running.
    pub fn load(folder: &Path, warn: Warn<'_>) -> anyhow::Result<Record> {
        let mut record = Record::find(folder, warn)?.with_context(|| absent(folder))?;
        record.read_files(folder, warn);
        Ok(record)
    }

    /// Reads only the record, if `folder` has one.
    pub fn find(folder: &Path, warn: Warn<'_>) -> anyhow::Result<Option<Record>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let (mut found, mut faults) = (None, Vec::new());
        for path in Record::files(folder).into_iter().filter(|path| path.exists()) {
            let text = read_text(&path);
            if let Ok(text) = &text
                && let Ok(Versioned { version }) = serde_json::from_str(text)
                && version > FORMAT_VERSION
            {
                bail!(
                    "{} is from a newer phizz: it has format {version}, and this one reads up to {FORMAT_VERSION}",
                    folder.display()
                );
            }
            match text.and_then(|text| Record::parse(&text)) {
                Ok(record) => found = found.or(Some(record)),
                Err(why) => faults.push(format!("{} is damaged: {why:#}", path.display())),
            }
        }
        if found.is_none() && !faults.is_empty() {
            return Err(Damaged(format!(
                "{} is not a campaign that can be read: {}",
                folder.display(),
                faults.join("; ")
            ))
            .into());
        }
        faults.into_iter().for_each(|fault| warn(fault + "; its twin is used"));
        Ok(found)
    }

    fn parse(text: &str) -> anyhow::Result<Record> {
        let mut record: Record = serde_json::from_str(text)?;
        // A record need not say what it started from, but one with no trace of a user's file had none.
        let has_files = |shard: &Summary| {
            shard.counts.from_files > 0 || shard.corpus.iter().any(Kept::is_a_file)
        };
        if !record.shards.values().any(has_files) {
            record.settings.from.get_or_insert_with(Fingerprint::default);
        }
        let JobShape { cases_per_program, most_programs } = record.settings.shape;
        let is_sound = cases_per_program > 0
            && most_programs.is_power_of_two()
            && !record.shards.is_empty()
            && record.shards.keys().all(|&index| index < record.settings.shards);
        ensure!(
            is_sound && (record.is_merged || record.shards.len() == 1),
            "its shards make no sense"
        );
        Ok(record)
    }

    pub(super) fn write(&self, folder: &Path) -> anyhow::Result<()> {
        let json = serde_json::to_string(self)? + "\n";
        Record::files(folder).iter().try_for_each(|path| write_whole(path, json.as_bytes()))
    }

    /// A finding whose files are damaged still counts. A kept program whose file is damaged is dropped.
    pub(super) fn read_files(&mut self, folder: &Path, warn: Warn<'_>) {
        let (shown, mut damaged) = (self.whole().findings, |path: &Path, why: anyhow::Error| {
            warn(format!("{} is damaged: {}", path.display(), why.root_cause()))
        });
        for shard in self.shards.values_mut() {
            for finding in &mut shard.findings {
                let is_shown = shown
                    .iter()
                    .any(|other| (other.case, &other.group) == (finding.case, &finding.group));
                finding.move_to(folder);
                if is_shown {
                    read_finding(finding, &mut damaged);
                }
            }
            shard.corpus.retain_mut(|kept| {
                let path = corpus_file(folder, kept);
                let is_whole = |text: &str| !kept.is_unit || Unit::parse(text).is_some();
                let whole = |text: String| {
                    ensure!(is_whole(&text), "it is not a function in LLVM IR");
                    Ok(text)
                };
                read_program(&path)
                    .and_then(whole)
                    .map(|text| kept.text = text.into())
                    .map_err(|why| damaged(&path, why))
                    .is_ok()
            });
        }
    }

    pub fn whole(&self) -> Summary {
        Summary::of_all(self.shards.values())
    }

    /// The hashes of the programs that any shard has kept.
    pub(super) fn corpus_hashes(&self) -> FxHashSet<u64> {
        self.shards.values().flat_map(|shard| &shard.corpus).map(|kept| kept.hash).collect()
    }

    /// Lists the shards that a merge lacks. A record that is not merged has no gaps.
    pub fn gaps(&self) -> Gaps {
        let all = 0..if self.is_merged { self.settings.shards } else { 0 };
        let goal = self.shards.values().filter_map(|shard| shard.goal).max();
        let is_unfinished = |&index: &u32| {
            let own = Shard { index, count: self.settings.shards };
            self.shards.get(&index).is_some_and(|shard| {
                let is_empty = shard.counts.cases == 0;
                shard.is_cut_short()
                    || goal.map_or(is_empty, |goal| {
                        own.has_cases_in(self.settings.shape, shard.next_case..goal)
                    })
            })
        };
        Gaps {
            is_of_a_merge: self.is_merged,
            has_mixed_builds: FxHashSet::from_iter(
                self.shards.values().flat_map(|shard| &shard.build),
            )
            .len()
                > 1,
            missing_shards: all.clone().filter(|index| !self.shards.contains_key(index)).collect(),
            unfinished_shards: all.filter(is_unfinished).collect(),
        }
    }
}

fn read_finding(finding: &mut Finding, damaged: &mut dyn FnMut(&Path, anyhow::Error)) {
    match read_program(&finding.path) {
        Ok(text) => finding.text = text,
        Err(why) => damaged(&finding.path, why),
    }
    let record = finding.path.with_file_name(RECORD_FILE);
    if let Err(why) =
        read_text(&record).and_then(|text| Ok(serde_json::from_str::<Finding>(&text)?))
    {
        damaged(&record, why);
    }
}

/// Other people's formats are not looked into, since a finding in one need not be valid.
fn read_program(path: &Path) -> anyhow::Result<String> {
    let text = read_text(path)?;
    ensure!(!text.trim().is_empty(), "it is empty");
    if language_of(path) == Some(Language::Ssa) {
        phizz_ir::text::parse(&text).map_err(|error| anyhow::anyhow!(error.with_line(&text)))?;
    }
    Ok(text)
}
