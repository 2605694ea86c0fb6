//! Picks the rules of LLVM's Language Reference that a miscompile is likely to turn on.

use std::collections::BTreeSet;

use phizz_case::{Failure, FailureKind};
use phizz_validate::edit::Counterexample;

const RULES: &str = include_str!("reference.txt");
const ADDRESS: &str = "https://llvm.org/docs/LangRef.html";

/// The rules for how the runs differ, as far as `texts` have the words that they are about.
pub(super) fn rules_for(
    failure: &Failure,
    found: &Counterexample,
    texts: [&str; 2],
) -> Vec<String> {
    let is_undefined = failure.kind == FailureKind::UndefinedBehaviour;
    let breaks_attributes = failure.message.contains("its attributes rule out");
    let has_poison = failure.message.contains("poison");
    let is_endless = failure.kind == FailureKind::Hang || found.before.contains("endless");
    let applies = |when: &str| match when {
        "attributes" => breaks_attributes,
        "undefined" => is_undefined && !breaks_attributes,
        "poison" => has_poison,
        "undef" => failure.site == Failure::UNDEF_ARGUMENT,
        "endless" => is_endless,
        _ => !(is_undefined || has_poison || is_endless),
    };
    let words = texts.into_iter().flat_map(|text| text.split_whitespace());
    let words = words.filter(|word| !word.starts_with('%'));
    let words =
        BTreeSet::from_iter(words.flat_map(|word| word.split(['(', '.', '!', ','])).chain([""]));
    let rule = |line: &str| {
        let [when, word, anchor, rule] = Vec::from_iter(line.split('|').map(str::trim))[..] else {
            return None;
        };
        (applies(when) && words.contains(word))
            .then(|| format!("{rule} ([source]({ADDRESS}#{anchor}))"))
    };
    RULES.lines().filter_map(rule).collect()
}
