//! What it costs to reduce a large failure: `cargo bench --bench reduce`.
//!
//! For each planted bug, a campaign over large programs runs until one of 1,000 instructions or more
//! fails. The release binary then reduces it, and its processor time is taken with its children's.

use std::process::{Command, Stdio};

use phizz::internals::{Budget, Campaign, CaseFile, Language, Plan, Proving, Stop};
use phizz_generators::Options;
use phizz_passes::plant::{Bug, Plants};
use phizz_sandbox::cpu_time;
use serde_json::Value;

const LEAST_INSTRUCTIONS: usize = 1000;
const SEEDS: u64 = 12;
const CASES: u64 = 400;

fn large_failure(bug: Bug) -> Option<String> {
    let generator = Options { size: LEAST_INSTRUCTIONS * 6 / 5, ..Options::default() };
    (1..=SEEDS).find_map(|seed| {
        let plan = Plan {
            generator,
            proving: Proving::Off,
            plants: Plants::from_iter([bug]),
            ..Plan::new(seed)
        };
        let campaign =
            Campaign { plan, budget: Budget { cases: Some(CASES), ..Budget::default() }, jobs: 2 };
        let (_, text) = campaign
            .first_failure(&Stop::default())
            .expect("the campaign runs")
            .1?
            .files
            .into_iter()
            .next()?;
        (CaseFile::parse(&text, Language::Ssa).expect("a saved case reads").size()
            >= LEAST_INSTRUCTIONS)
            .then_some(text)
    })
}

fn main() {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let (path, mut rows) = (folder.path().join("case.ssa"), Vec::new());
    println!("{:<25}{:>7}{:>7}{:>7}{:>7}", "bug", "from", "to", "tests", "CPU-s");
    for &bug in Bug::ALL {
        let Some(text) = large_failure(bug) else {
            println!("{:<25}  no large case failed", bug.info().name);
            continue;
        };
        std::fs::write(&path, text).expect("the case can be written");
        let start = cpu_time();
        let mut reduce = Command::new(env!("CARGO_BIN_EXE_phizz"));
        let output = reduce
            .args(["reduce", "--json", "--plant", bug.info().name])
            .arg(&path)
            .stderr(Stdio::null())
            .output();
        let seconds = (cpu_time() - start).as_secs_f64();
        let json: Value = serde_json::from_slice(&output.expect("phizz starts").stdout)
            .expect("phizz prints JSON");
        let [from, to, tests] = ["original_instructions", "instructions", "tests"]
            .map(|name| json[name].as_f64().expect("it is a number"));
        println!("{:<25}{from:>7}{to:>7}{tests:>7}{seconds:>7.2}", bug.info().name);
        rows.push([from, to, tests, seconds]);
    }
    for (name, rank) in [("median", rows.len() / 2), ("most", rows.len() - 1)] {
        let [from, to, tests, seconds] = [0, 1, 2, 3].map(|column| {
            rows.sort_by(|a, b| a[column].total_cmp(&b[column]));
            rows[rank][column]
        });
        println!(
            "{:<25}{from:>7}{to:>7}{tests:>7}{seconds:>7.2}",
            format!("{name} of {}", rows.len())
        );
    }
}
