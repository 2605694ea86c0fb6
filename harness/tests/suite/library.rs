//! The library's checks of text passes and engines.

use phizz::engine::{Reply, Task};
use phizz::{Check, Report, TextFormat, Verdict};

fn report(check: Check) -> Report {
    check.cases(40).out(tempfile::tempdir().unwrap().path()).run().unwrap()
}

#[test]
fn a_wrong_text_pass_is_found_in_every_format() {
    for (format, old, new) in [
        (TextFormat::Ssa, "= sub ", "= add "),
        (TextFormat::Llvm, "= xor ", "= and "),
        (TextFormat::Clif, "= isub ", "= iadd "),
        (TextFormat::Bril, "= sub ", "= add "),
        (TextFormat::BrilSsa, "= sub ", "= add "),
        (TextFormat::BrilJson, "\"sub\"", "\"add\""),
        (TextFormat::BrilSsaJson, "\"sub\"", "\"add\""),
    ] {
        let report =
            report(Check::text(format, move |text| Ok::<_, String>(text.replace(old, new))));
        assert_eq!(report.verdict(), Verdict::Findings, "{format:?}: {report}");
        let program = report.findings()[0].program();
        assert!(program.contains(old.trim_matches('"')), "{format:?}: {program}");
    }
}

#[test]
fn a_text_pass_that_panics_or_refuses_is_a_finding() {
    let report = report(Check::text(TextFormat::Llvm, |text| {
        assert!(!text.contains("= xor "), "no xor");
        if text.contains("= sdiv ") { Err("no division") } else { Ok(text.to_owned()) }
    }));
    for (message, operation) in [("no xor", "= xor "), ("no division", "= sdiv ")] {
        let finding = report.findings().iter().find(|finding| finding.message().contains(message));
        assert!(finding.is_some_and(|finding| finding.program().contains(operation)), "{report}");
    }
}

#[test]
fn a_check_that_cannot_mean_anything_is_never_clean() {
    let same = |text: &str| Ok::<_, String>(text.to_owned());
    assert_eq!(report(Check::text(TextFormat::Llvm, same)).verdict(), Verdict::Inconclusive);
    let shrug = |task: &Task| Ok(vec![Reply::Unsupported("no".to_owned()); task.calls.len()]);
    assert_eq!(report(Check::engine(TextFormat::Llvm, shrug)).verdict(), Verdict::Inconclusive);

    let error = |check: Check| check.run().err().unwrap().to_string();
    assert!(error(Check::text(TextFormat::Llvm, |_| Err("never"))).contains("trivial module"));
    assert!(error(Check::text(TextFormat::Llvm, same).without("memry")).contains("`memry`"));
    assert!(
        error(Check::engine(TextFormat::Llvm, |_: &Task| Ok(Vec::new()))).contains("0 replies")
    );
}
