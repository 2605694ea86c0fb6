//! Finds where a campaign's time goes, by looking now and then at which stage it is in.

use std::collections::BTreeMap;
use std::time::Duration;

use phizz_campaign::{Plan, run_in_this_process};
use phizz_case::stage;
use phizz_process::Progress;
use phizz_subjects::pipeline::Stage;

const INTERVAL: Duration = Duration::from_micros(250);

/// The share of each kind of work in the first so many programs. They run in this process, so they must not fail.
pub(crate) fn time_shares(plan: &Plan, programs: u64) -> BTreeMap<&'static str, f64> {
    let (progress, mut looks) = (Progress::default(), BTreeMap::new());
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let is_clean = run_in_this_process(plan, programs, &progress);
            assert!(is_clean.expect("the cases can be run"), "a case fails");
        });
        while !worker.is_finished() {
            std::thread::sleep(INTERVAL);
            *looks.entry(kind_of_work(&progress.stage(), progress.is_timed())).or_insert(0.0) +=
                1.0;
        }
    });
    let total: f64 = looks.values().sum();
    looks.into_iter().map(|(work, count)| (work, count / total)).collect()
}

fn kind_of_work(name: &str, is_timed: bool) -> &'static str {
    match name {
        stage::GENERATOR => "generating",
        stage::INTERPRETER => "interpreting",
        stage::PROVER | stage::ANALYSES => "proving and auditing",
        stage::CRANELIFT | stage::BACK_END if !is_timed => "running machine code",
        stage::CRANELIFT => "Cranelift",
        _ if name == Stage::Construct.name() => "construction, verified",
        _ if name == stage::BACK_END
            || phizz_x64::Stage::ALL.iter().any(|stage| stage.name() == name) =>
        {
            "the back end"
        }
        _ => "passes, each verified",
    }
}
