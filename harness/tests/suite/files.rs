//! Tests that are program files. `BLESS=1` rewrites the expected text of the pass tests.

use std::path::Path;

use crate::binary::{phizz, root};

pub(crate) fn expect_text(path: &Path, actual: &str) {
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(path).unwrap();
    let diff = similar::TextDiff::from_lines(expected.as_str(), actual).unified_diff().to_string();
    assert!(diff.is_empty(), "the text is not that of {}:\n{diff}", path.display());
}

#[test]
fn passes_give_the_expected_text() {
    let mut checked = 0;
    for entry in std::fs::read_dir(root().join("harness/tests/passes")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "expected") {
            continue;
        }
        let output =
            phizz(&format!("opt harness/tests/passes/{}", path.file_name().unwrap().display()))
                .expect(0)
                .stdout;
        expect_text(
            &path.with_extension("expected"),
            output.split_once("version 1\n\n").unwrap().1,
        );
        checked += 1;
    }
    assert!(checked > 0);
}

#[test]
fn every_program_gives_its_stated_results_on_every_engine() {
    let totals = phizz("replay --json corpus examples harness/tests/passes harness/tests/formats")
        .expect(0)
        .json();
    assert_eq!((&totals["failed"], &totals["unsupported"]), (&0.into(), &0.into()));
}
