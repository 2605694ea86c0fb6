//! Reads the accepted entries that version 0.1 wrote, such as `opt:`.
//!
//! Such a *broad* entry names a pass and no edit, so it would hide every wrong result of that pass. It is taken
//! to stand only for the finding that it was made from, whose folder has to be there to say what that was.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use phizz_case::{Diff, Language, import, language_of};
use phizz_formats::Reading;
use phizz_support::files::read_text;

use super::{FINDINGS_FOLDER, Finding, RECORD_FILE};

/// Maps each broad entry to the group that it means, if just one finding of `campaigns` fits it.
pub(super) fn meanings(campaigns: &[&Path]) -> BTreeMap<String, String> {
    let folders = campaigns.iter().flat_map(|out| std::fs::read_dir(out.join(FINDINGS_FOLDER)));
    let mut groups: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (entry, group) in folders.flatten().flatten().filter_map(|own| narrowed(&own.path())) {
        groups.entry(entry).or_default().insert(group);
    }
    groups.retain(|_, groups| groups.len() == 1);
    groups
        .into_iter()
        .filter_map(|(entry, mut groups)| Some((entry, groups.pop_first()?)))
        .collect()
}

/// If the finding in `folder` has a broad group, this gives that group and the one that its edit has today.
pub(super) fn narrowed(folder: &Path) -> Option<(String, String)> {
    let finding: Finding =
        serde_json::from_str(&read_text(&folder.join(RECORD_FILE)).ok()?).ok()?;
    let (_, site) = finding.group.rsplit_once(':')?;
    let is_broad = site.is_empty() || site.starts_with(" poison");
    if !is_broad || finding.expected.is_none() || finding.flaky {
        return None;
    }
    let saved = language_of(&finding.path)?;
    let language = if saved.is_bril() { Language::BrilJson } else { saved };
    let [before, after] = ["reduced", "after"].map(|stem| {
        let text = read_text(&folder.join(stem).with_extension(language.extension())).ok()?;
        Some(import(&text, language, Reading::Plain).ok()?.module)
    });
    let edit = Diff::between(&before?, &after?).of_reduced_case();
    let group = format!("{}: {}", finding.pass, edit.described(&finding.site));
    (group != finding.group).then_some((finding.group, group))
}
