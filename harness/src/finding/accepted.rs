//! Findings that are known, so that only new ones fail a job.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::Finding;
use crate::files::{is_stream, read_text, write_whole};

/// In a campaign's folder, it needs no flag.
const OWN_FILE: &str = "accepted.txt";

const VERSION_MARK: &str = "# phizz accepted findings, version ";
const FORMAT_VERSION: u32 = 1;

/// Their groups. A file has one a line, and comments after `#`.
#[derive(Default)]
pub(crate) struct Accepted(BTreeSet<String>);

impl Accepted {
    pub(crate) fn own_file(campaign: &Path) -> PathBuf {
        campaign.join(OWN_FILE)
    }

    /// Those of the campaign's own folder, and of `files`.
    pub(crate) fn read(
        campaign: Option<&Path>,
        files: &[impl AsRef<Path>],
    ) -> anyhow::Result<Accepted> {
        let own = campaign.map(Accepted::own_file).filter(|path| path.exists());
        let mut groups = BTreeSet::new();
        for path in files.iter().map(AsRef::as_ref).chain(own.as_deref()) {
            for line in read_text(path)?.lines().map(str::trim) {
                let version =
                    line.strip_prefix(VERSION_MARK).and_then(|version| version.parse().ok());
                ensure!(
                    version <= Some(FORMAT_VERSION),
                    "{} is from a newer phizz",
                    path.display()
                );
                let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
                groups.extend(
                    Some(Vec::from_iter(words).join(" ")).filter(|group| !group.is_empty()),
                );
            }
        }
        Ok(Accepted(groups))
    }

    pub(crate) fn has(&self, finding: &Finding) -> bool {
        self.0.contains(&finding.group)
    }

    /// Adds `findings` to the end of `file`, or of the campaign's own, and leaves the rest of it as it is.
    pub(crate) fn add(
        campaign: &Path,
        file: Option<&Path>,
        findings: &[&Finding],
    ) -> anyhow::Result<()> {
        let path = file.map_or(Accepted::own_file(campaign), Path::to_owned);
        let (known, mut text) = match path.exists() && !is_stream(&path) {
            true => (Accepted::read(None, &[&path])?, read_text(&path)?.trim_end().to_owned()),
            false => (Accepted::default(), format!("{VERSION_MARK}{FORMAT_VERSION}")),
        };
        text.extend(
            findings
                .iter()
                .filter(|finding| !known.has(finding))
                .map(|finding| format!("\n{}", finding.group)),
        );
        write_whole(&path, (text + "\n").as_bytes())
    }
}
