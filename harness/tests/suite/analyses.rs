//! Runs the audits of the analyses on generated programs, and checks how each analysis is printed.

use arbitrary::Unstructured;
use phizz_case::{Config, Reference, Watch};
use phizz_generators::{Options, generate};
use phizz_passes::plant::{Bug, Plants};
use phizz_process::Progress;
use phizz_subjects::built_in::audit_analyses;
use phizz_subjects::pipeline::{Pipeline, Stage};

use crate::binary::phizz;

/// Audits 300 programs, of which every other one is optimized first. `plants` apply only to the audit.
fn audit_programs(plants: Plants) -> Result<(), String> {
    let progress = Progress::default();
    (0..300).try_for_each(|seed| {
        let mut bytes = vec![0; 16_000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        let module = generate(&mut Unstructured::new(&bytes), &Options::default()).module;
        let samples = Reference::explore(&module, &mut Unstructured::new(&bytes)).samples;
        let mut config = Config { lowers: false, ..Config::default() };
        config.passes.truncate(seed as usize % 2 * usize::from(u8::MAX));
        let mut pipeline = Pipeline::new(&module, &config);
        Plants::default().plant();
        Stage::all(&config).for_each(|stage| drop(pipeline.run(stage)));
        plants.plant();
        audit_analyses(&pipeline.module, &samples, &Watch::new(&progress, 0))
            .map_err(|failure| failure.to_string())
    })
}

#[test]
fn every_analysis_passes_its_audit() {
    audit_programs(Plants::default()).unwrap();
}

/// These bugs belong to `load-store`, so no campaign shows that the audit can see them.
#[test]
fn the_audit_catches_wrong_alias_answers() {
    for bug in [Bug::IndexIsApart, Bug::PointerPhiIsFirst] {
        let failure = audit_programs(Plants::from_iter([bug])).unwrap_err();
        assert!(failure.contains("two accesses"), "{failure}");
    }
}

#[test]
fn opt_prints_each_analysis() {
    let names = Vec::from_iter(
        phizz("list analyses")
            .expect(0)
            .stdout
            .lines()
            .map(|line| line.split(' ').next().unwrap().to_owned()),
    );
    let printed = phizz(&format!("opt harness/tests/analyses/all.ssa --print {}", names.join(",")))
        .expect(0)
        .stdout;
    crate::files::expect_text(
        &crate::binary::root().join("harness/tests/analyses/all.expected"),
        &printed,
    );
    phizz("opt examples/fibonacci.ssa --print loop").expect(2).says("loops");
}

#[test]
fn right_analyses_and_a_right_back_end_pass_their_audits() {
    let verdict = phizz("fuzz --json --seed 9 --cases 120 --prove all --passes dce,split-edges")
        .expect(0)
        .json();
    assert_eq!(verdict["verdict"], "clean");
}
