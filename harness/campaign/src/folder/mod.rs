//! Keeps a campaign as a folder of plain files. `docs/campaigns.md` gives the layout.
//!
//! One record holds all that a run needs in order to go on, and it is always replaced whole. Every file that it
//! names is written before it. So a run that is killed leaves an earlier state that is complete, and the next
//! run does the rest again.

mod merge;
mod record;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
pub use merge::merge;
use phizz_support::files::{is_same_file, is_unfinished, real_path, write_whole};
pub use record::Record;
use rustc_hash::FxHashSet;

use crate::finding::{Accepted, FINDINGS_FOLDER};
use crate::plan::{Kept, Settings, Shard};
use crate::summary::Summary;

const LOCK_FILE: &str = "lock";
const CORPUS_FOLDER: &str = "corpus";
/// When a check starts again, its earlier record is moved into this folder.
const EARLIER_FOLDER: &str = "earlier";

/// The record is saved this often at first, and at least this often later.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);

/// A run that has just been killed may take a moment to let go.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// A function that is told of each damaged file.
type Warn<'a> = &'a mut dyn FnMut(String);

/// A campaign's folder, which this process alone may change.
pub struct Folder {
    path: PathBuf,
    pub record: Record,
    /// The hashes of the kept programs whose files have been written.
    written: FxHashSet<u64>,
    opened: Instant,
    saved: Instant,
    _lock: File,
}

fn corpus_file(folder: &Path, kept: &Kept) -> PathBuf {
    let extension = if kept.is_unit { "ll" } else { "ssa" };
    folder.join(CORPUS_FOLDER).join(format!("{:016x}.{extension}", kept.hash))
}

/// The paths in `folder`, if it is one.
fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Refuses an `output` that would replace a part of the campaign in `folder`.
pub fn ensure_not_part_of(output: &Path, folder: &Path) -> anyhow::Result<()> {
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

/// Refuses a folder with more in it than a run leaves that is killed before its first record.
pub fn ensure_empty(folder: &Path) -> anyhow::Result<()> {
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
    /// Opens or makes the folder for a run. It goes on from its record, unless it `starts_again`.
    pub fn for_run(
        path: &Path,
        settings: &Settings,
        shard: Shard,
        starts_again: bool,
        warn: Warn<'_>,
    ) -> anyhow::Result<Folder> {
        let name = path.display().to_string();
        let fresh = || Record::new(settings.clone(), [(shard.index, Summary::default())].into());
        let admit = |found: Option<Record>| {
            let Some(record) = found else {
                // A check may share its folder with the user's own files.
                settings.check.as_ref().map_or_else(|| ensure_empty(path), |_| Ok(()))?;
                return Ok(fresh());
            };
            if let Some((earlier, own)) = record.settings.subject().zip(settings.subject()) {
                ensure!(
                    earlier == own,
                    "{name} holds a check of {earlier}, and this one is of {own}; give each check a folder of its own"
                );
            }
            ensure!(
                !record.is_merged,
                "{name} was merged from shards; go on with those, and merge them again"
            );
            if !starts_again {
                record.settings.ensure_same(&name, settings, "this run")?;
            }
            let own = record.shards.keys().next().copied().unwrap_or(0);
            ensure!(
                own == shard.index,
                "{name} is shard {own}/{}, and this run is shard {}",
                shard.count,
                shard.index
            );
            Ok(record)
        };
        if !starts_again {
            return Folder::claim(path, admit, warn);
        }
        let folder = Folder::claim(path, admit, &mut |_| ())?;
        folder.set_record_aside(warn)?;
        Ok(Folder { record: fresh(), ..folder })
    }

    /// Copies a record that is worth keeping to a folder of its own, where `phizz report` can still open it.
    fn set_record_aside(&self, warn: Warn<'_>) -> anyhow::Result<()> {
        let whole = self.record.whole();
        let is_soon_repeated = self.record.settings.shards == 1 && !whole.is_cut_short();
        if is_soon_repeated && whole.findings.is_empty() && whole.corpus.is_empty() {
            return Ok(());
        }
        let mut places = (1_u64..).map(|run| self.path.join(EARLIER_FOLDER).join(run.to_string()));
        let place = places.find(|place| !place.exists()).expect("there is no end of numbers");
        // The new run may put another finding of the same case in the same folder, so these are copied.
        for finding in &whole.findings {
            let mut copy = finding.clone();
            copy.move_to(&place);
            merge::copy_files(finding, &copy, warn)?;
            copy.write_record(Some(self.record.settings.seed))?;
        }
        self.record.write(&place)?;
        let shared = [PathBuf::from(CORPUS_FOLDER), Accepted::own_file(Path::new(""))];
        for shared in shared.iter().filter(|name| self.path.join(name).exists()) {
            let _ = std::os::unix::fs::symlink(Path::new("../..").join(shared), place.join(shared));
        }
        Ok(())
    }

    /// Opens a campaign that exists, in order to change it.
    pub fn open(path: &Path, warn: Warn<'_>) -> anyhow::Result<Folder> {
        Folder::claim(path, |found| found.with_context(|| record::absent(path)), warn)
    }

    /// Locks the folder. `admit` gets the record that is there, if any, and gives the one to use. Nothing is
    /// touched if it refuses.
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
    pub fn checkpoint(&mut self, shard: u32, summary: &Summary) -> anyhow::Result<()> {
        let is_due = self.saved.elapsed()
            >= (self.opened.elapsed() / 10).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        if is_due || self.record.shards[&shard].findings.len() != summary.findings.len() {
            self.save_run(shard, summary)?;
        }
        Ok(())
    }

    pub fn save_run(&mut self, shard: u32, summary: &Summary) -> anyhow::Result<()> {
        self.record.shards.insert(shard, summary.clone());
        self.save()
    }

    pub fn save(&mut self) -> anyhow::Result<()> {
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
    pub fn save_without(&mut self, dropped: &[Kept]) -> anyhow::Result<()> {
        self.save()?;
        self.written = self.record.corpus_hashes();
        let unnamed = dropped.iter().filter(|kept| !self.written.contains(&kept.hash));
        unnamed.for_each(|kept| drop(std::fs::remove_file(corpus_file(&self.path, kept))));
        Ok(())
    }
}

/// The system releases the lock when the process ends, however that happens.
pub fn lock(folder: &Path) -> anyhow::Result<File> {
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
