//! Says what a pass did to a function, in words by which a check can tell one bug from another.

use std::collections::{BTreeMap, BTreeSet};

use phizz_case::{Diff, Language, import};
use phizz_formats::Reading;
use phizz_ir::Symbol;
use phizz_llvm::{Module, Part, Walk};

use crate::program::Translation;

/// A site names no more than this many new attributes.
const MOST_NAMED: usize = 3;

/// What happened to the instructions, and a site that says what else changed if they did not.
pub(crate) fn describe(translation: &Translation, function: &str) -> (Diff, String) {
    // An exact reading adds checks that the pass did not write, so it is only the second choice.
    let edit = [Reading::Plain, Reading::Exact].into_iter().find_map(|reading| {
        let [old, new] = translation.sides.each_ref().map(|side| {
            let imported = import(&side.text, Language::Llvm, reading).ok()?;
            let id = imported.module.function_named(function)?;
            imported.part(&[Symbol::Function(id)]).ok()
        });
        Some(Diff::between(&old?, &new?))
    });
    let edit = edit.unwrap_or_default();
    let site = match edit.new_promise() {
        _ if edit.size() > 0 => String::new(),
        Some(operation) => format!("poison from {operation}"),
        None => new_annotations(translation),
    };
    (edit, site)
}

/// For example, "!range and nonnull added". It is empty if there are none.
fn new_annotations(translation: &Translation) -> String {
    let [old, new] = translation.sides.each_ref().map(|side| annotations(&side.module));
    let added = new.into_iter().filter(|(spelling, _)| !old.contains_key(spelling));
    let added = BTreeSet::from_iter(added.map(|(_, name)| name));
    let names = Vec::from_iter(added.into_iter().take(MOST_NAMED)).join(" and ");
    if names.is_empty() { names } else { names + " added" }
}

/// The name of each attribute and attachment, by its full spelling.
fn annotations(module: &Module) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    module.walk(&mut |part| match part {
        Part::Attributes(list) => {
            let keywords = list.iter().filter(|attribute| !attribute.keyword().is_empty());
            names.extend(keywords.map(|word| (word.to_string(), word.keyword().to_owned())));
        }
        Part::Attachments(list) => {
            let kinds = list.iter().map(|attachment| format!("!{}", attachment.kind));
            names.extend(kinds.map(|kind| (kind.clone(), kind)));
        }
        _ => {}
    });
    names
}
