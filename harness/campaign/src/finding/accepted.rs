//! The findings that the user has accepted as known, so that only new ones fail a job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use phizz_support::files::{is_stream, read_text, write_whole};

use super::{Finding, broad_entry};

/// A file with this name in a campaign's folder is read without any flag.
const OWN_FILE: &str = "accepted.txt";

const VERSION_MARK: &str = "# phizz accepted findings, version ";
const FORMAT_VERSION: u32 = 1;

/// A file has one group a line, and comments after `#`.
#[derive(Default)]
pub struct Accepted {
    entries: BTreeSet<String>,
    /// For each group that a [broad entry](broad_entry) stands for, that entry.
    implied: BTreeMap<String, String>,
}

impl Accepted {
    pub fn own_file(campaign: &Path) -> PathBuf {
        campaign.join(OWN_FILE)
    }

    /// Reads `files`, and the campaign's own file if it has one.
    pub fn read(campaign: Option<&Path>, files: &[impl AsRef<Path>]) -> anyhow::Result<Accepted> {
        let own = campaign.map(Accepted::own_file).filter(|path| path.exists());
        let mut accepted = Accepted::default();
        for path in files.iter().map(AsRef::as_ref).chain(own.as_deref()) {
            let nearby = Vec::from_iter(campaign.into_iter().chain(path.parent()));
            let meanings = broad_entry::meanings(&nearby);
            for line in read_text(path)?.lines().map(str::trim) {
                let version =
                    line.strip_prefix(VERSION_MARK).and_then(|version| version.parse().ok());
                ensure!(
                    version <= Some(FORMAT_VERSION),
                    "{} is from a newer phizz",
                    path.display()
                );
                let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
                let entry = Vec::from_iter(words).join(" ");
                let meaning = meanings.get(&entry).map(|group| (group.clone(), entry.clone()));
                accepted.implied.extend(meaning);
                accepted.entries.extend(Some(entry).filter(|entry| !entry.is_empty()));
            }
        }
        Ok(accepted)
    }

    /// These, and the findings that the campaign's own file lists.
    pub fn and_own(&self, campaign: &Path) -> anyhow::Result<Accepted> {
        let mut both = Accepted::read(Some(campaign), &[] as &[PathBuf])?;
        both.entries.extend(self.entries.clone());
        both.implied.extend(self.implied.clone());
        Ok(both)
    }

    pub fn has(&self, finding: &Finding) -> bool {
        self.entries.contains(&finding.group) || self.implied.contains_key(&finding.group)
    }

    /// Gives a warning if a broad entry covers `finding`, or may have been meant to.
    pub(crate) fn caveat(&self, finding: &Finding) -> Option<String> {
        let group = &finding.group;
        if self.entries.contains(group) {
            return None;
        } else if let Some(entry) = self.implied.get(group) {
            return Some(format!(
                "the accepted entry `{entry}` is taken to mean `{group}`; write that in its place"
            ));
        }
        let (stage, _) = group.split_once(':').filter(|_| finding.is_a_miscompile())?;
        let entry = format!("{stage}:");
        let has_meaning = self.implied.values().any(|broad| *broad == entry);
        (self.entries.contains(&entry) && !has_meaning).then(|| {
            format!(
                "the accepted entry `{entry}` does not say which bug it means; accept that finding again, and delete the entry"
            )
        })
    }

    /// Accepts in `merge` each of its `findings` that one of its `shards` has accepted.
    pub fn carry(shards: &[PathBuf], findings: &[Finding], merge: &Path) -> anyhow::Result<()> {
        let files =
            shards.iter().map(|shard| Accepted::own_file(shard)).filter(|path| path.exists());
        let accepted = Accepted::read(None, &Vec::from_iter(files))?;
        let known = Vec::from_iter(findings.iter().filter(|finding| accepted.has(finding)));
        if known.is_empty() { Ok(()) } else { Accepted::add(merge, None, &known) }
    }

    /// Adds `findings` to the end of `file`, or of the campaign's own, and leaves the rest of it as it is.
    pub fn add(campaign: &Path, file: Option<&Path>, findings: &[&Finding]) -> anyhow::Result<()> {
        let path = file.map_or(Accepted::own_file(campaign), Path::to_owned);
        let (known, mut text) = match path.exists() && !is_stream(&path) {
            true => (Accepted::read(None, &[&path])?, read_text(&path)?.trim_end().to_owned()),
            false => (Accepted::default(), format!("{VERSION_MARK}{FORMAT_VERSION}")),
        };
        for finding in findings {
            let narrowed = finding.path.parent().and_then(broad_entry::narrowed);
            let groups = [finding.group.clone()].into_iter().chain(narrowed.map(|(_, own)| own));
            let new = groups.filter(|group| !known.entries.contains(group));
            text.extend(new.map(|group| format!("\n{group}")));
        }
        write_whole(&path, (text + "\n").as_bytes())
    }
}
