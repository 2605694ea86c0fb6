//! What it costs to reduce a large failure: `cargo bench --bench reduce`.
//!
//! Each planted bug is tried on cases of 1,000 to 1,200 instructions until one fails. The release
//! binary then reduces that, and its processor time is taken with its children's.

use std::ops::RangeInclusive;
use std::process::{Command, Stdio};

use phizz::internals::{CaseFile, Language, Plan, Proving, Setting, Stop, Subject};
use phizz_generators::Options;
use phizz_passes::optimize::PASSES;
use phizz_passes::plant::{Bug, Plants};
use phizz_process::cpu_time;
use serde_json::Value;



const SIZES: RangeInclusive<usize> = 1000..=1200;
const CASES: usize = 100;

fn large_cases() -> Vec<CaseFile> {
    let plan = Plan {
        generator: Options { size: *SIZES.start(), ..Options::default() },
        proving: Proving::Off,
        ..Plan::new(1)
    };
    let trials = (0..).map(|program| (program, plan.trial(program)));
    let large =
        trials.filter(|(_, trial)| SIZES.contains(&trial.program.module.instruction_count()));
    let file = |(number, trial): (u64, phizz::internals::Trial)| {
        let runs =
            trial.reference().samples.into_iter().map(|sample| (sample.input, None)).collect();
        CaseFile {
            module: trial.program.module,
            config: Some(plan.config(number)),
            runs,
            ..CaseFile::default()
        }
    };
    large.take(CASES).map(file).collect()
}

fn fails(case: &CaseFile, bug: Bug) -> bool {
    let (subject, stop) =
        (Subject { passes: PASSES, plants: Plants::from_iter([bug]) }, Stop::default());
    !subject
        .failures(case, Setting { language: Language::Ssa, jobs: 1, stop: &stop })
        .expect("the sandbox works")
        .is_empty()
}

fn main() {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let (path, cases, mut rows) = (folder.path().join("case.ssa"), large_cases(), Vec::new());
    println!("{:<25}{:>7}{:>7}{:>7}{:>7}", "bug", "from", "to", "tests", "CPU-s");
    for &bug in Bug::ALL {
        let Some(case) = cases.iter().find(|case| fails(case, bug)) else {
            println!("{:<25}  no large case failed", bug.info().name);
            continue;
        };
        std::fs::write(&path, case.to_string()).expect("the case can be written");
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
