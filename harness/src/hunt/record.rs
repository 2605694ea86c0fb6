//! Keeps a hunt as a folder: `hunt.json`, and a campaign for each trial under `trials/`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use phizz_campaign::{Accepted, Fingerprint, Shard, ensure_empty, lock};
use phizz_support::files::{is_same_file, read_text, real_path, write_whole};
use serde::{Deserialize, Serialize};

use super::catalogue::{self, Tool, Trial};
use super::seeds::Seeds;

const FORMAT_VERSION: u32 = 1;
const RECORD_FILE: &str = "hunt.json";
pub(super) const TRIALS_FOLDER: &str = "trials";

/// Runs and shards belong together only if these are the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct HuntSettings {
    pub(crate) seed: u64,
    pub(crate) tools: Vec<Tool>,
    pub(crate) from: Fingerprint,
    pub(crate) shards: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Hunt {
    version: u32,
    pub(crate) settings: HuntSettings,
    /// A merge has none, and has the trials of every shard.
    shard: Option<u32>,
    /// For each trial that cannot run, by its name, the reason.
    pub(super) refused: BTreeMap<String, String>,
    /// A digest of each tool as the last run found it, by its path, and of the one that each trial's record is from.
    builds: BTreeMap<String, String>,
    trial_builds: BTreeMap<String, String>,
    /// The `--from` flags that each trial had in the last run, if it had any.
    #[serde(default)]
    seeds: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) folder: PathBuf,
    #[serde(skip)]
    lock: Option<File>,
}

impl HuntSettings {
    fn flags(&self) -> String {
        let tools = Vec::from_iter(self.tools.iter().map(Tool::path)).join(" ");
        format!("{tools}, --seed {}, {} and --shard I/{}", self.seed, self.from, self.shards)
    }
}

impl Hunt {
    /// Reads the hunt in `folder`, if that has one. It may be running.
    pub(crate) fn find(folder: &Path) -> anyhow::Result<Option<Hunt>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = folder.join(RECORD_FILE);
        let Some(text) = path.exists().then(|| read_text(&path)).transpose()? else {
            return Ok(None);
        };
        let damaged = || format!("{} is damaged", path.display());
        let Versioned { version } = serde_json::from_str(&text).with_context(damaged)?;
        ensure!(version <= FORMAT_VERSION, "{} is from a newer phizz", folder.display());
        let hunt: Hunt = serde_json::from_str(&text).with_context(damaged)?;
        let shards = hunt.settings.shards;
        ensure!(shards <= Shard::MOST && hunt.shard.unwrap_or(0) < shards, damaged());
        Ok(Some(Hunt { folder: folder.to_owned(), ..hunt }))
    }

    /// Opens or makes the folder for `shard`, or else for a merge. No other process can then change it.
    pub(crate) fn claim(
        folder: &Path,
        settings: HuntSettings,
        shard: Option<u32>,
    ) -> anyhow::Result<Hunt> {
        let name = folder.display();
        let mut hunt = match Hunt::find(folder)? {
            Some(hunt) => hunt,
            None => {
                ensure_empty(folder)?;
                let (settings, refused) = (settings.clone(), BTreeMap::new());
                let (builds, trial_builds, seeds) = Default::default();
                Hunt {
                    version: FORMAT_VERSION,
                    settings,
                    shard,
                    refused,
                    builds,
                    trial_builds,
                    seeds,
                    folder: folder.to_owned(),
                    lock: None,
                }
            }
        };
        let (own, asked) = (hunt.settings.flags(), settings.flags());
        ensure!(hunt.settings == settings, "{name} is a hunt of {own}, and this is one of {asked}");
        let kind =
            |shard: Option<u32>| shard.map_or("a merge".to_owned(), |it| format!("shard {it}"));
        ensure!(hunt.shard == shard, "{name} is {}, and this is {}", kind(hunt.shard), kind(shard));
        hunt.lock = Some(lock(folder)?);
        hunt.save().map(|()| hunt)
    }

    /// Notes what a run has to work with. A tool that cannot be read is an error.
    pub(super) fn prepare(&mut self, from: &[PathBuf]) -> anyhow::Result<()> {
        let build = |tool: &Tool| Ok((tool.path().to_owned(), tool.build()?));
        self.builds = self.settings.tools.iter().map(build).collect::<anyhow::Result<_>>()?;
        let seeds = Seeds::sort(from)?;
        let flags = self.trials().into_iter().map(|trial| (seeds.flags_for(&trial), trial.name));
        self.seeds =
            flags.filter(|it| !it.0.is_empty()).map(|(flags, name)| (name, flags)).collect();
        self.save()
    }

    /// The flags for `phizz check` that decide the trial's cases.
    pub(super) fn flags_of(&self, trial: &Trial) -> String {
        let from = self.seeds.get(&trial.name).map_or("", String::as_str);
        format!("{}{from} --seed {}", trial.flags, self.seed_of(trial))
    }

    /// Whether the trial's record is about another build of its tool. Its next slice starts it again.
    pub(super) fn is_stale(&self, trial: &Trial) -> bool {
        let own = self.trial_builds.get(&trial.name);
        own.is_some_and(|own| Some(own) != self.builds.get(&trial.tool))
    }

    /// Notes that the trial's record is about its tool as that is now.
    pub(super) fn freshen(&mut self, trial: &Trial) {
        let build = self.builds.get(&trial.tool).map(|build| (trial.name.clone(), build.clone()));
        self.trial_builds.extend(build);
    }

    /// Refuses an `output` that would replace a part of `folder`, if that is or may become a hunt or a campaign.
    pub(crate) fn ensure_not_part_of(output: &Path, folder: &Path) -> anyhow::Result<()> {
        phizz_campaign::ensure_not_part_of(output, folder)?;
        let trials = real_path(&folder.join(TRIALS_FOLDER));
        let record = folder.join(RECORD_FILE);
        let is_in_a_trial = record.exists() && real_path(output).starts_with(trials);
        ensure!(
            !is_same_file(output, &record) && !is_in_a_trial,
            "{} belongs to the hunt in {}, and is never overwritten",
            output.display(),
            folder.display()
        );
        Ok(())
    }

    pub(super) fn save(&self) -> anyhow::Result<()> {
        let json = serde_json::to_string_pretty(self)? + "\n";
        write_whole(&self.folder.join(RECORD_FILE), json.as_bytes())
    }

    /// A shard has every Nth trial.
    pub(super) fn trials(&self) -> Vec<Trial> {
        let HuntSettings { seed, tools, shards, .. } = &self.settings;
        let (first, step) = self.shard.map_or((0, 1), |shard| (shard as usize, *shards as usize));
        catalogue::trials(tools, *seed, *shards).into_iter().skip(first).step_by(step).collect()
    }

    pub(super) fn folder_of(&self, trial: &Trial) -> PathBuf {
        self.folder.join(TRIALS_FOLDER).join(&trial.name)
    }
}

/// Merges the hunts in `sources` into `out`, which may hold an earlier merge.
pub(crate) fn merge(
    sources: &[PathBuf],
    out: &Path,
    warn: &mut dyn FnMut(String),
) -> anyhow::Result<Hunt> {
    let mut shards = Vec::new();
    for source in sources {
        match Hunt::find(source)? {
            Some(shard) => shards.push(shard),
            None if source.is_dir() && ensure_empty(source).is_ok() => {
                warn(format!("{} has not started", source.display()))
            }
            None => anyhow::bail!("{} is not a hunt", source.display()),
        }
    }
    let settings = &shards.first().context("there is nothing to merge")?.settings;
    if let Some(other) = shards.iter().find(|shard| shard.settings != *settings) {
        let (one, other) = (settings.flags(), other.settings.flags());
        anyhow::bail!("these are shards of different hunts: one of {one}, and one of {other}");
    }
    let mut merged = Hunt::claim(out, settings.clone(), None)?;
    for trial in merged.trials() {
        let started = shards.iter().map(|shard| shard.folder_of(&trial)).filter(|it| it.is_dir());
        let started = Vec::from_iter(started);
        if !started.is_empty()
            && let Err(error) = phizz_campaign::merge(&started, &merged.folder_of(&trial), warn)
        {
            warn(format!("{error:#}"));
        }
    }
    for shard in shards {
        shard.trials().iter().for_each(|trial| drop(merged.refused.remove(&trial.name)));
        merged.refused.extend(shard.refused);
        merged.trial_builds.extend(shard.trial_builds);
        merged.seeds.extend(shard.seeds);
        merged.builds = shard.builds;
    }
    merged.save()?;
    Accepted::carry(sources, &merged.findings(), out).map(|()| merged)
}
