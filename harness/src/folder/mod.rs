//! A campaign as a folder of plain files. `docs/campaigns.md` gives the layout.
//!
//! One record holds all that a run needs to go on, and is replaced whole. Whatever it names is written
//! before it. So a run that is killed leaves an earlier state, from which the next run does the rest again.

mod merge;
mod record;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
pub(crate) use merge::merge;
pub(crate) use record::Record;
use rustc_hash::FxHashSet;

use crate::campaign::{Kept, Settings, Shard, Summary};
use crate::files::{is_same_file, is_unfinished, real_path, write_whole};
use crate::finding::FINDINGS_FOLDER;

const LOCK_FILE: &str = "lock";
const CORPUS_FOLDER: &str = "corpus";
/// Has the records of a check's earlier runs.
const EARLIER_FOLDER: &str = "earlier";

/// The record is saved this often at first, and at least this often later.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);

/// A run that has just been killed may take a moment to let go.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// Is told of each file that is damaged.
pub(crate) type Warn<'a> = &'a mut dyn FnMut(String);

/// A campaign's folder, which this process alone may change.
pub(crate) struct Folder {
    path: PathBuf,
    pub(crate) record: Record,
    /// The programs whose files are there.
    written: FxHashSet<u64>,
    opened: Instant,
    saved: Instant,
    _lock: File,
}

fn corpus_file(folder: &Path, kept: &Kept) -> PathBuf {
    folder.join(CORPUS_FOLDER).join(format!("{:016x}.ssa", kept.hash))
}

/// The paths in `folder`, if it is one.
fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Refuses an `output` that would replace a part of the campaign in `folder`.
pub(crate) fn ensure_not_part_of(output: &Path, folder: &Path) -> anyhow::Result<()> {
    ensure!(
        !is_part_of(output, folder),
        "{} belongs to the campaign in {}, and is never overwritten",
        output.display(),
        folder.display()
    );
    Ok(())
}

/// Whether `path` is, or would be, the folder of the campaign in `folder` or a file that it keeps there.
fn is_part_of(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (real_path(path), real_path(folder));
    let mut files = Record::files(&folder).into_iter().chain([folder.join(LOCK_FILE)]);
    folder.starts_with(&path)
        || files.any(|file| is_same_file(&path, &file))
        || [FINDINGS_FOLDER, CORPUS_FOLDER, EARLIER_FOLDER].iter().any(|name| {
            let part = folder.join(name);
            path == part || path.starts_with(part) && path.exists()
        })
}

/// A run that was killed before its first record leaves no more than this.
fn ensure_empty(folder: &Path) -> anyhow::Result<()> {
    let stranger = entries(folder)
        .into_iter()
        .filter(|path| !is_unfinished(path) && !path.ends_with(LOCK_FILE))
        .min();
    match stranger {
        Some(path) => bail!(
            "{} is not a campaign, and is not empty: it has {}. Give a new or empty folder",
            folder.display(),
            path.display()
        ),
        None => Ok(()),
    }
}

impl Folder {
    /// A campaign goes on from where it was. A check starts again, since its pass has probably been changed.
    pub(crate) fn for_run(
        path: &Path,
        settings: &Settings,
        shard: Shard,
        warn: Warn<'_>,
    ) -> anyhow::Result<Folder> {
        let name = path.display().to_string();
        let fresh = || Record::new(settings.clone(), [(shard.index, Summary::default())].into());
        let admit = |found: Option<Record>| {
            let Some(record) = found else {
                return settings
                    .check
                    .as_ref()
                    .map_or_else(|| ensure_empty(path), |_| Ok(()))
                    .map(|()| fresh());
            };
            if let Some((earlier, own)) = record.settings.subject().zip(settings.subject()) {
                ensure!(
                    earlier == own,
                    "{name} holds a check of {earlier}, and this one is of {own}; give each check a folder of its own"
                );
            } else {
                ensure!(
                    !record.is_merged,
                    "{name} was merged from shards; go on with those, and merge them again"
                );
                record.settings.ensure_same(&name, settings, "this run")?;
                let own = record.shards.keys().next().copied().unwrap_or(0);
                ensure!(
                    own == shard.index,
                    "{name} is shard {own}/{}, and this run is shard {}",
                    shard.count,
                    shard.index
                );
            }
            Ok(record)
        };
        if settings.check.is_none() {
            return Folder::claim(path, admit, warn);
        }
        let folder = Folder::claim(path, admit, &mut |_| ())?;
        folder.set_findings_aside()?;
        Ok(Folder { record: fresh(), ..folder })
    }

    /// Copies a record that has findings to a folder of its own, where `phizz report` can still open it.
    fn set_findings_aside(&self) -> anyhow::Result<()> {
        if self.record.whole().findings.is_empty() {
            return Ok(());
        }
        let mut places = (1_u64..).map(|run| self.path.join(EARLIER_FOLDER).join(run.to_string()));
        let place = places.find(|place| !place.exists()).expect("there is no end of numbers");
        self.record.write(&place)?;
        // Where there can be no link, the record still names each finding's folder.
        let findings = Path::new("../..").join(FINDINGS_FOLDER);
        let _ = std::os::unix::fs::symlink(findings, place.join(FINDINGS_FOLDER));
        Ok(())
    }

    /// For changing a campaign that is there.
    pub(crate) fn open(path: &Path, warn: Warn<'_>) -> anyhow::Result<Folder> {
        Folder::claim(path, |found| found.with_context(|| record::absent(path)), warn)
    }

    /// `admit` makes the record of the one that is there, if any. Nothing is touched if it refuses.
    fn claim(
        path: &Path,
        admit: impl Fn(Option<Record>) -> anyhow::Result<Record>,
        warn: Warn<'_>,
    ) -> anyhow::Result<Folder> {
        admit(Record::find(path, &mut |_| ())?)?;
        let lock = lock(path)?;
        // Another process may have gone further in the meantime.
        let mut record = admit(Record::find(path, warn)?)?;
        record.read_files(path, warn);
        let folders = [path.to_owned(), path.join(CORPUS_FOLDER)]
            .into_iter()
            .chain(entries(&path.join(FINDINGS_FOLDER)));
        folders
            .flat_map(|folder| entries(&folder))
            .filter(|path| is_unfinished(path))
            .for_each(|path| drop(std::fs::remove_file(path)));
        let written = record.corpus_hashes();
        Ok(Folder {
            path: path.to_owned(),
            record,
            written,
            opened: Instant::now(),
            saved: Instant::now(),
            _lock: lock,
        })
    }

    /// Saves a run's state, unless that was done lately and there is no new finding.
    pub(crate) fn checkpoint(&mut self, shard: u32, summary: &Summary) -> anyhow::Result<()> {
        let is_due = self.saved.elapsed()
            >= (self.opened.elapsed() / 10).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        if is_due || self.record.shards[&shard].findings.len() != summary.findings.len() {
            self.save_run(shard, summary)?;
        }
        Ok(())
    }

    pub(crate) fn save_run(&mut self, shard: u32, summary: &Summary) -> anyhow::Result<()> {
        self.record.shards.insert(shard, summary.clone());
        self.save()
    }

    pub(crate) fn save(&mut self) -> anyhow::Result<()> {
        // A full disk is not tried again at once.
        self.saved = Instant::now();
        for kept in self.record.shards.values().flat_map(|shard| &shard.corpus) {
            if !self.written.contains(&kept.hash) {
                write_whole(&corpus_file(&self.path, kept), kept.text.as_bytes())?;
                self.written.insert(kept.hash);
            }
        }
        self.record.write(&self.path)?;
        self.saved = Instant::now();
        Ok(())
    }

    /// Saves the record, and then deletes the files of `dropped` programs that it no longer names.
    pub(crate) fn save_without(&mut self, dropped: &[Kept]) -> anyhow::Result<()> {
        self.save()?;
        self.written = self.record.corpus_hashes();
        let unnamed = dropped.iter().filter(|kept| !self.written.contains(&kept.hash));
        unnamed.for_each(|kept| drop(std::fs::remove_file(corpus_file(&self.path, kept))));
        Ok(())
    }
}

/// The system lets go of it when the process ends, in whatever way.
fn lock(folder: &Path) -> anyhow::Result<File> {
    let open = || File::options().create(true).append(true).open(folder.join(LOCK_FILE));
    let file = std::fs::create_dir_all(folder)
        .and_then(|()| open())
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                std::thread::sleep(LOCK_PATIENCE / 20)
            }
            Err(TryLockError::WouldBlock) => bail!(
                "{} is in use by another phizz; stop that one, or give another folder",
                folder.display()
            ),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", folder.display()));
            }
        }
    }
}
