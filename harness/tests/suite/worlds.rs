//! Testing alone, with no prover, tells the wrong edits of open functions from the right ones.

use std::fs;

use phizz_case::Language;
use phizz_validate::edit::{Side, Tests};

use crate::binary::root;

/// A pair in `tests/worlds` states one of these, after `; expect NAME: `.
///
/// - `differs: WORDS`: it is refuted, with these words in the message.
/// - `agrees`: every block of the original is compared, and none differs.
/// - `undecided`: it is not refuted.
fn is_as_stated(tests: &Tests, stated: &str) -> bool {
    match (&tests.refutation, stated) {
        (Some(found), _) => {
            stated.strip_prefix("differs: ").is_some_and(|words| found.message.contains(words))
        }
        (None, "agrees") => {
            tests.compared() > 0 && tests.blocks_run == tests.blocks && tests.excuse.is_none()
        }
        (None, stated) => stated == "undecided",
    }
}

#[test]
fn each_pair_behaves_as_it_states() {
    let mut wrong = Vec::new();
    for entry in fs::read_dir(root().join("harness/tests/worlds")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let language =
            if path.extension().unwrap() == "ll" { Language::Llvm } else { Language::Clif };
        let pairs = Side::read(&text, language).unwrap().pairs(&path).unwrap();
        let stated: Vec<&str> =
            text.lines().filter_map(|line| line.strip_prefix("; expect ")).collect();
        assert_eq!(pairs.len(), stated.len(), "{}", path.display());
        for (pair, line) in pairs.iter().zip(stated) {
            let (tests, (name, stated)) = (pair.test(), line.split_once(": ").unwrap());
            assert_eq!(pair.name, format!("src_{name}"));
            if !is_as_stated(&tests, stated) {
                wrong.push(format!("{line}\n{}", serde_json::to_string(&tests).unwrap()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
