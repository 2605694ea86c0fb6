//! Planted bugs, blame, grouping, the finding's folder, the corpus and the score.

use std::collections::BTreeSet;
use std::path::Path;

use phizz_campaign::Plan;
use phizz_case::Seed;
use phizz_interpreter::Interpreter;
use phizz_ir::verify;
use phizz_passes::plant::{Bug, BugSet};
use phizz_subjects::BuiltIn;
use phizz_subjects::pipeline::{Pipeline, Stage};
use phizz_x64::inspect::lift;
use serde_json::Value;

use crate::binary::phizz;

fn findings(flags: &str, out: &Path) -> Vec<Value> {
    let json = phizz(&format!("fuzz --seed 1 --prove off --json --out {} {flags}", out.display()))
        .expect(1)
        .json();
    json["findings"].as_array().unwrap().clone()
}

#[test]
fn each_planted_bug_has_a_case_that_fails_with_it_and_blames_its_stage() {
    let listed = phizz("list bugs").expect(0).stdout;
    assert!(
        listed
            .lines()
            .map(|line| line.split(' ').next().unwrap())
            .eq(Bug::ALL.iter().map(|bug| bug.info().name))
    );
    for bug in Bug::ALL.iter().map(|bug| bug.info()) {
        phizz(&format!("replay --plant {0} corpus/planted/{0}.ssa", bug.name))
            .expect(1)
            .says(&format!(" in {}", bug.stage));
    }
}

#[test]
fn a_mistyped_bug_gets_a_suggestion() {
    phizz("fuzz --plant lost-cpy").expect(2).says("lost-copy");
}

#[test]
fn a_finding_is_a_folder_that_reproduces_and_joins_the_corpus() {
    let out = tempfile::tempdir().unwrap();
    let [finding] = &findings("--plant lost-copy --cases 120", out.path())[..] else {
        panic!("one bug is one finding")
    };
    assert_eq!((&finding["pass"], &finding["flaky"]), (&"deconstruct".into(), &false.into()));
    assert!(finding["count"].as_u64() > Some(5) && finding["instructions"].as_u64() <= Some(10));

    let reduced = Path::new(finding["path"].as_str().unwrap());
    let record: Value =
        serde_json::from_slice(&std::fs::read(reduced.with_file_name("finding.json")).unwrap())
            .unwrap();
    assert_eq!((&record["version"], &record["count"]), (&1.into(), &finding["count"]));
    assert!(reduced.with_file_name("report.html").exists());
    phizz(finding["reproduce"].as_str().unwrap().strip_prefix("phizz ").unwrap())
        .expect(1)
        .says("in deconstruct");
    let folder = reduced.parent().unwrap().display();
    assert!(
        phizz(&format!("replay {folder} --json")).expect(0).json()["passed"].as_u64() >= Some(2)
    );

    let corpus = out.path().join("corpus");
    let add = format!("corpus add {folder} --to {} --name lost", corpus.display());
    phizz(&add).expect(0);
    phizz(&add).expect(0);
    phizz(&format!("replay --plant lost-copy {}", corpus.display())).expect(1);
    std::fs::write(corpus.join("lost.ssa"), "; another").unwrap();
    phizz(&add).expect(2).says("already holds another case");
}

#[test]
fn findings_do_not_depend_on_the_number_of_jobs() {
    let [one, three] = [1, 3].map(|jobs| {
        let out = tempfile::tempdir().unwrap();
        let found = findings(
            &format!("--plant load-across-store --plant swapped-compare --cases 160 --jobs {jobs}"),
            out.path(),
        );
        let text =
            |finding: &Value| std::fs::read_to_string(finding["path"].as_str().unwrap()).unwrap();
        found.iter().map(|finding| (finding["count"].clone(), text(finding))).collect::<Vec<_>>()
    });
    assert_eq!((one.len(), &one), (2, &three));
}

#[test]
fn two_bugs_in_one_stage_stay_apart() {
    for bugs in [
        ["conversion-sign", "load-across-store"],
        ["lost-copy", "swap-problem"],
        ["byte-register-prefix", "index-prefix"],
    ] {
        let out = tempfile::tempdir().unwrap();
        let found = findings(
            &format!("--plant {} --cases 400 --max-findings 2", bugs.join(",")),
            out.path(),
        );
        let shows = |finding: &Value| {
            bugs.into_iter()
                .filter(|bug| {
                    phizz(&format!("replay --plant {bug} {}", finding["path"].as_str().unwrap()))
                        .status
                        == 1
                })
                .collect::<Vec<_>>()
        };
        assert_eq!(found.iter().flat_map(shows).collect::<BTreeSet<_>>(), bugs.into());
    }
}

#[test]
fn blame_names_the_first_wrong_value() {
    let program = "; phizz: passes=dce,gvn,dce
        export global @g = i8 1
        export func @main() -> i8 {
          %old: i8 = load @g
          store @g, i8 7
          %new: i8 = load @g
          %sum: i8 = add %old, %new
          return %sum
        }";
    let ran = crate::binary::phizz_on("run - --plant load-across-store", program).expect(1);
    ran.says("wrong-result in gvn (repeated load or check)")
        .says("first wrong value: %new in @main should be 7, but is 1");
}

/// Blame in the back end rests on this.
#[test]
fn the_machine_form_of_right_code_is_right_after_every_stage() {
    let plan = Plan::new(9);
    for program in 0..120 {
        let (draft, config) = (
            plan.draft(program),
            BuiltIn::default().config(Seed(plan.seed), program, plan.proving),
        );
        let mut pipeline = Pipeline::new(&draft.program.module, &config);
        Stage::all(&config).for_each(|stage| drop(pipeline.run(stage)));
        let addresses = phizz_execute::Image::new(&pipeline.module).addresses;
        for stage in phizz_x64::Stage::ALL {
            let verdict =
                phizz_x64::inspect::verify(&pipeline.module, &config.backend, &addresses, stage);
            assert_eq!(verdict.err().map(|objection| objection.message), None, "program {program}");
        }
        let samples = draft.reference().samples;
        for stage in &phizz_x64::Stage::ALL[..5] {
            let lifted = lift(&pipeline.module, &config.backend, *stage, |_| ());
            verify(&lifted.module).unwrap();
            let interpreter = Interpreter::new(&lifted.module, 0);
            for sample in samples.iter().take(3) {
                let entry = lifted.entries
                    [pipeline.module.function_named(&sample.input.function).unwrap()]
                .unwrap();
                let actual = interpreter
                    .run(entry, &sample.input.bits(), sample.generous_fuel())
                    .behaviour
                    .without_choices();
                assert_eq!(
                    sample.behaviour.difference(&actual),
                    None,
                    "program {program} after {stage:?} {}",
                    actual.ending
                );
            }
        }
    }
}

#[test]
fn the_score_has_a_row_for_each_bug_and_a_control() {
    let json = phizz("score --json --plant lost-copy,moves-in-order --control 8 --seeds 2")
        .expect(0)
        .json();
    let oracles: Vec<&str> = json["bugs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["oracle"].as_str().unwrap())
        .collect();
    assert_eq!(oracles, ["interpreter", "move-prover"]);
    assert!(
        json["bugs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["caught"] == true && row["blamed"] == row["pass"])
    );
    for row in json["bugs"].as_array().unwrap() {
        let attempts = row["attempts"].as_array().unwrap();
        assert!(attempts.iter().map(|attempt| &attempt["seed"]).eq([1, 2].iter()));
        assert_eq!(
            row["cases"].as_u64(),
            attempts.iter().filter_map(|attempt| attempt["cases"].as_u64()).max()
        );
    }
    assert_eq!((&json["control"]["caught"], &json["control"]["cases"]), (&false.into(), &8.into()));
    assert!(
        phizz("score --plant dead-call --cases 0 --control 0").expect(1).stdout.contains("ESCAPED")
    );
}

#[test]
fn the_score_keeps_to_its_set_and_its_time() {
    for set in BugSet::ALL {
        let json = phizz(&format!("score --json --set {} --time 0 --seeds 1", set.name()))
            .expect(1)
            .json();
        let rows = json["bugs"].as_array().unwrap();
        assert_eq!(rows.len(), Bug::ALL.iter().filter(|bug| bug.info().set == set).count());
        assert!(rows.iter().all(|row| row["set"] == set.name() && row["cases"] == 0));
    }
}

#[test]
fn a_folder_that_cannot_be_written_spoils_no_earlier_finding() {
    let out = tempfile::tempdir().unwrap();
    let flags = "--plant lost-copy,dead-call --max-findings";
    let earlier = findings(&format!("{flags} 1"), out.path());
    // A file stands where the next finding's folder would go.
    let elsewhere = tempfile::tempdir().unwrap();
    let next = findings(&format!("{flags} 2"), elsewhere.path());
    let obstacle = out
        .path()
        .join("findings")
        .join(Path::new(next[1]["path"].as_str().unwrap()).parent().unwrap().file_name().unwrap());
    std::fs::write(&obstacle, "").unwrap();
    phizz(&format!("fuzz --prove off {flags} 2 --out {}", out.path().display()))
        .expect(1)
        .says("cannot write");
    phizz(earlier[0]["reproduce"].as_str().unwrap().strip_prefix("phizz ").unwrap()).expect(1);
    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(findings(&format!("{flags} 2"), out.path())[1]["case"], next[1]["case"]);
}
