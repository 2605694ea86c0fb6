//! `phizz fuzz --guided`

use std::time::Duration;

use rustix::process::Signal;

use crate::binary::phizz;
use crate::folder::{contents, disturb, essence, fuzz};

#[test]
fn mutants_give_no_false_alarm_and_the_corpus_can_be_minimized() {
    let out = tempfile::tempdir().unwrap();
    let json = fuzz("--seed 1 --guided --cases 3000 --size 60", out.path()).expect(0).json();
    assert!(json["mutants"].as_u64() > Some(150), "{json}");
    assert!(json["coverage"].as_object().unwrap().values().all(|count| count.as_u64() > Some(20)));
    let files = || contents(&out.path().join("corpus")).len() as u64;
    assert_eq!(json["corpus"], files());

    let minimize = || phizz(&format!("corpus minimize {}", out.path().display())).expect(0).stdout;
    let points = |said: String| {
        said.split(' ').nth_back(2).unwrap().replace(',', "").parse::<u64>().unwrap()
    };
    let (reached, all) = (
        points(minimize()),
        json["coverage"]
            .as_object()
            .unwrap()
            .values()
            .map(|count| count.as_u64().unwrap())
            .sum::<u64>(),
    );
    // The rest were reached by programs too large to keep.
    assert!(
        files() < json["corpus"].as_u64().unwrap() && 4 * reached > 3 * all,
        "{reached} of {all}"
    );
    assert_eq!(points(minimize()), reached);
    fuzz("--guided --cases 2100 --size 60", out.path()).expect(0);
}

#[test]
fn guidance_follows_from_the_seed_alone() {
    let flags = "--seed 2 --guided --cases 600 --size 40";
    let [one, three] =
        [1, 3].map(|jobs| essence(phizz(&format!("fuzz --json {flags} --jobs {jobs}")).expect(0)));
    assert_eq!(one, three);
    disturb(flags, &[Signal::KILL, Signal::TERM].repeat(2), Duration::from_millis(400));
}

#[test]
fn the_users_files_join_the_corpus_once() {
    let out = tempfile::tempdir().unwrap();
    let first = fuzz("--seed 1 --cases 0 --from examples/fibonacci.ssa", out.path()).json();
    let again = fuzz("--cases 0 --from examples/fibonacci.ssa", out.path()).json();
    assert_eq!((&first["corpus"], &again["corpus"]), (&1.into(), &1.into()));
    assert!(
        fuzz("--cases 200 --guided", out.path()).expect(0).json()["from_files"].as_u64() > Some(2)
    );
}

#[test]
fn the_rules_that_fire_are_the_rules_that_are_declared() {
    let rules = |cases: u64| {
        phizz(&format!("fuzz --seed 1 --cases {cases} --prove off --json")).json()["rules"]
            .as_object()
            .unwrap()
            .clone()
    };
    let (declared, fired) = (rules(0), rules(5000));
    assert!(
        declared.keys().eq(fired.keys()) && fired.values().all(|count| count.as_u64() > Some(0)),
        "{fired:?}"
    );
}
