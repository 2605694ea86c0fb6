//! Tests that are program files. `BLESS=1` rewrites the expected text of the pass tests.

use crate::binary::{phizz, root};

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
        let program = output.split_once("version 1\n\n").unwrap().1;
        if std::env::var_os("BLESS").is_some() {
            std::fs::write(path.with_extension("expected"), program).unwrap();
        }
        let expected = std::fs::read_to_string(path.with_extension("expected")).unwrap();
        let diff =
            similar::TextDiff::from_lines(expected.as_str(), program).unified_diff().to_string();
        assert!(diff.is_empty(), "{} gives other text:\n{diff}", path.display());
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
