//! Passes that go wrong on purpose. Each must become a saved finding, and the campaign must go on.

use std::hint::black_box;

use phizz_campaign::{Budget, Campaign, Plan, Summary};
use phizz_case::FailureKind;
use phizz_ir::{Binary, Constant, Function, Inst, Op, Type};
use phizz_passes::analysis::Analyses;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::Plants;
use phizz_process::Stop;
use phizz_subjects::BuiltIn;

use crate::binary::{command, finish};

type Run = fn(&mut Function, &mut Analyses);

fn campaign(run: Run, cases: u64, jobs: usize, out: &std::path::Path) -> Summary {
    // Among few others, so that a few cases are sure to draw it.
    let passes: Vec<Pass> = PASSES[2..7]
        .iter()
        .copied()
        .chain([Pass {
            name: "faulty",
            summary: "",
            rewrite_kinds: Vec::new,
            run: phizz_passes::optimize::Run::EachFunction(Box::leak(Box::new(run))),
        }])
        .collect();
    let budget = Budget { cases: Some(cases), ..Budget::default() };
    let campaign =
        Campaign { plan: Plan::of(5, BuiltIn::pipeline(&passes, Plants::default())), budget, jobs };
    campaign.run(out, &Stop::default()).unwrap()
}

#[track_caller]
fn reports(run: Run, cases: u64, kind: FailureKind, message: &str) {
    let out = tempfile::tempdir().unwrap();
    let summary = campaign(run, cases, 2, out.path());
    assert_eq!(summary.counts.cases, cases);
    assert!(
        summary.findings.iter().all(|finding| finding.pass == "faulty"),
        "{:#?}",
        summary.findings
    );
    let finding = summary
        .findings
        .iter()
        .find(|finding| finding.kind == kind)
        .expect("there is a finding of this kind");
    assert!(finding.message.contains(message), "{}", finding.message);

    assert!(finding.instructions <= 10 && !finding.flaky, "{finding}");
    // Without the faulty pass, the saved case is a test that passes.
    let saved = std::fs::read_to_string(&finding.path).unwrap();
    finish(command("replay -"), saved.replace("faulty", "dce")).expect(0);
    assert!(finding.path.with_file_name("finding.json").exists());
}

fn each(
    function: &mut Function,
    wanted: fn(Op) -> bool,
    mut change: impl FnMut(&mut Function, Inst),
) {
    for inst in function.insts().filter(|&inst| wanted(function.op(inst))).collect::<Vec<_>>() {
        change(function, inst);
    }
}

fn xor_becomes_or(function: &mut Function, _: &mut Analyses) {
    each(
        function,
        |op| op == Op::Binary(Binary::Xor),
        |function, inst| {
            let (operands, results) =
                (function.operands(inst).to_vec(), function.results(inst).to_vec());
            function.rewrite(inst, Op::Binary(Binary::Or), &operands, &results);
        },
    );
}

#[test]
fn a_wrong_pass() {
    reports(xor_becomes_or, 24, FailureKind::WrongResult, "but after the pass it");
}

#[test]
fn a_pass_that_makes_invalid_ir() {
    reports(
        |function, _| function.remove_insts(|_| true),
        8,
        FailureKind::InvalidIr,
        "which nothing defines",
    );
}

#[test]
fn a_pass_that_makes_a_wild_store() {
    let run: Run = |function, _| {
        let null = function.constant(Type::Ptr, Constant::Int(0));
        each(function, |op| op == Op::Store, |function, inst| function.set_operand(inst, 0, null));
    };
    reports(run, 24, FailureKind::UndefinedBehaviour, "accesses memory at or near null");
}

#[test]
fn a_pass_that_makes_an_endless_loop() {
    let run: Run = |function, _| {
        each(
            function,
            |op| op == Op::Return,
            |function, inst| {
                let endless = function.add_block();
                function.terminate(endless, Op::Jump, &[], &[endless]);
                function.terminate(function.block_of(inst).unwrap(), Op::Jump, &[], &[endless]);
            },
        );
    };
    reports(run, 8, FailureKind::Hang, "runs out of fuel");
}

#[test]
fn a_pass_that_panics() {
    reports(|_, _| panic!("no such value"), 8, FailureKind::Crash, "no such value");
}

#[test]
fn a_pass_that_segfaults() {
    let run: Run = |_, _| loop {
        signal_hook::low_level::raise(signal_hook::consts::SIGSEGV).unwrap();
    };
    reports(run, 8, FailureKind::Crash, "faulty was killed by SIGSEGV");
}

#[test]
fn a_pass_that_overflows_its_stack() {
    fn descend(depth: u64) -> u64 {
        if black_box(true) { black_box(descend(black_box([depth; 32])[0] + 1)) } else { depth }
    }
    reports(|_, _| assert_eq!(descend(0), 0), 8, FailureKind::Crash, "overflowed its stack");
}

#[test]
fn a_pass_that_allocates_without_end() {
    let run: Run = |_, _| loop {
        black_box(Vec::<u8>::with_capacity(1 << 20)).leak();
    };
    reports(run, 8, FailureKind::Crash, "allocated more memory than it may have");
}

#[test]
fn a_pass_that_never_returns() {
    reports(|_, _| while black_box(true) {}, 3, FailureKind::Hang, "faulty did not finish");
}

#[test]
fn counts_and_findings_do_not_depend_on_the_number_of_jobs() {
    let run: Run = |function, analyses| {
        assert!(function.inst_capacity() % 11 != 0, "an unlucky size");
        xor_becomes_or(function, analyses);
    };
    let out = tempfile::tempdir().unwrap();
    let [one, five] = [1, 5].map(|jobs| campaign(run, 150, jobs, out.path()));
    assert!(one.findings.len() > 1);
    assert_eq!((one.counts, one.findings), (five.counts, five.findings));
}

#[test]
fn a_failure_that_does_not_come_back_is_flaky() {
    static FIRST_WORKER: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();
    let out = tempfile::tempdir().unwrap();
    FIRST_WORKER.set(out.path().join("first-worker")).unwrap();
    // Only the first process that runs this pass gets it wrong.
    let run: Run = |function, analyses| {
        let (path, own) = (FIRST_WORKER.get().unwrap(), std::process::id().to_string());
        let _ = std::os::unix::fs::symlink(&own, path);
        if std::fs::read_link(path).unwrap() == std::path::Path::new(&own) {
            xor_becomes_or(function, analyses);
        }
    };
    let summary = campaign(run, 24, 1, out.path());
    assert!(!summary.findings.is_empty() && summary.findings.iter().all(|finding| finding.flaky));
}
