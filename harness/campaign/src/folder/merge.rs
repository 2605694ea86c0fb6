//! Joins shards. The merged record keeps each shard's state apart, so merging one twice changes nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use phizz_support::files::{is_unfinished, write_whole};
use phizz_support::html::escape;

use super::record::Damaged;
use super::{Folder, Record, Warn, ensure_empty, entries};
use crate::finding::{Accepted, Finding, PAGE_FILE};
use crate::summary::Summary;

/// Merges `sources` into `out`, which may hold an earlier merge. A source that cannot be read gets a
/// warning, and its shard counts as missing.
pub fn merge(sources: &[PathBuf], out: &Path, warn: Warn<'_>) -> anyhow::Result<Record> {
    let mut loaded: Vec<(&Path, Record)> = Vec::new();
    for source in sources {
        match Record::load(source, warn) {
            Ok(record) => loaded.push((source, record)),
            Err(error) if sources.len() > 1 && (error.is::<Damaged>() || never_started(source)) => {
                warn(format!("{error:#}"))
            }
            Err(error) => return Err(error),
        }
    }
    // The others are held to one that says what it started from, if any does.
    let reference = loaded.iter().min_by_key(|(_, record)| record.settings.from.is_none());
    let Some((first, settings)) =
        reference.map(|(path, record)| (path.display().to_string(), record.settings.clone()))
    else {
        anyhow::bail!("none of the shards can be read");
    };
    for (path, record) in &loaded {
        let is_same = settings.ensure_same(&first, &record.settings, &path.display().to_string());
        is_same.map_err(|error| error.context("these are shards of different campaigns"))?;
    }
    let admit = |found: Option<Record>| {
        let Some(record) = found else {
            let fresh = Record::new(
                settings.clone(),
                loaded[0].1.shards.keys().map(|&index| (index, Summary::default())).collect(),
            );
            return ensure_empty(out).map(|()| fresh.merged());
        };
        ensure!(
            record.is_merged,
            "{} is a campaign that can still be resumed; merge into another folder",
            out.display()
        );
        record.settings.ensure_same(&out.display().to_string(), &settings, &first).map(|()| record)
    };
    let mut folder = Folder::claim(out, admit, warn)?;
    folder.save()?;
    let earlier = folder.record.whole();
    let is_surely_one_campaign = (loaded.iter().map(|(_, record)| record).chain([&folder.record]))
        .all(|record| record.settings.from.is_some());
    folder.record.settings.from = folder.record.settings.from.take().or(settings.from.clone());
    let mut given: BTreeMap<u32, Summary> = BTreeMap::new();
    for (index, shard) in loaded.into_iter().flat_map(|(_, record)| record.shards) {
        let is_same_build = given.get(&index).is_none_or(|twin| twin.build == shard.build);
        ensure!(is_same_build, "shard {index} is given twice, from different builds of the pass");
        join(given.entry(index).or_default(), shard);
    }
    let shards = &mut folder.record.shards;
    for (index, shard) in given {
        let known = shards.entry(index).or_default();
        // A finding that the same shard no longer lists has been closed, or was of an earlier build.
        if known.build != shard.build
            || is_surely_one_campaign && known.next_case <= shard.next_case
        {
            *known = shard;
        } else {
            join(known, shard);
        }
    }
    gather_findings(shards, out, settings.seed, warn)?;
    folder.save_without(&earlier.corpus)?;
    // A finding that a lower case of the same bug has replaced is still in its own shard.
    let shown = folder.record.whole().findings;
    for replaced in earlier.findings.iter().filter(|old| {
        shown.iter().all(|new| new.name() != old.name())
            && shown.iter().any(|new| new.group == old.group)
    }) {
        drop(std::fs::remove_dir_all(replaced.path.with_file_name("")));
    }
    Accepted::carry(sources, &shown, out).map(|()| folder.record)
}

/// Takes the further of two states of one shard, and the findings of both. They may be of different builds.
fn join(known: &mut Summary, mut other: Summary) {
    if known.next_case <= other.next_case {
        std::mem::swap(known, &mut other);
    }
    other.findings.retain(|finding| known.findings.iter().all(|own| own.group != finding.group));
    known.findings.extend(other.findings);
    known.findings.sort_by_key(|finding| finding.case);
}

fn never_started(shard: &Path) -> bool {
    shard.is_dir() && ensure_empty(shard).is_ok()
}

/// Copies the folder of each bug's lowest case into `out`.
fn gather_findings(
    shards: &mut BTreeMap<u32, Summary>,
    out: &Path,
    seed: u64,
    warn: Warn<'_>,
) -> anyhow::Result<()> {
    let mut names = Vec::new();
    for original in Summary::of_all(shards.values()).findings {
        let (mut copy, mut name) = (original.clone(), original.name().to_owned());
        while names.contains(&name) {
            name.push("_");
        }
        copy.rename(out, &name);
        names.push(name);
        copy_files(&original, &copy, warn)?;
        copy.write_record(Some(seed))?;
        let entries = shards.values_mut().flat_map(|shard| &mut shard.findings);
        for own in entries.filter(|own| (own.case, &own.group) == (copy.case, &copy.group)) {
            *own = Finding { count: own.count, ..copy.clone() };
        }
    }
    shards
        .values_mut()
        .flat_map(|shard| &mut shard.findings)
        .for_each(|finding| finding.move_to(out));
    Ok(())
}

pub(super) fn copy_files(original: &Finding, copy: &Finding, warn: Warn<'_>) -> anyhow::Result<()> {
    let (from, to) = (original.path.with_file_name(""), copy.path.with_file_name(""));
    let with_contents = |path: PathBuf| if path.is_dir() { entries(&path) } else { vec![path] };
    for path in
        entries(&from).into_iter().flat_map(with_contents).filter(|path| !is_unfinished(path))
    {
        let target = to.join(path.strip_prefix(&from)?);
        match std::fs::read(&path) {
            Ok(page) if path.ends_with(PAGE_FILE) => {
                let page = String::from_utf8_lossy(&page)
                    .replace(&escape(&original.reproduce), &escape(&copy.reproduce));
                write_whole(&target, page.as_bytes())?;
            }
            Ok(bytes) => write_whole(&target, &bytes)?,
            Err(why) => warn(format!("{} is damaged: {why}", path.display())),
        }
    }
    Ok(())
}
