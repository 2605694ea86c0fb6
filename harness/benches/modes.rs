//! Which way of searching catches each planted bug soonest.
//!
//! ```sh
//! CARGO_PROFILE_RELEASE_LTO=off cargo fuzz build --sanitizer none pipeline
//! cargo bench --bench modes -- [SEEDS] [BUG...]
//! ```
//!
//! Each figure is the median over the seeds of the CPU-seconds to the first failure, with one job.
//! libFuzzer starts from an empty corpus.

use std::process::{Command, Stdio};

use phizz_passes::plant::Bug;
use phizz_process::cpu_time;

const LIBFUZZER_TARGET: &str =
    concat!(env!("CARGO_TARGET_TMPDIR"), "/../x86_64-unknown-linux-gnu/release/pipeline");
/// libFuzzer is stopped after this long, and the campaigns after about as many cases as that takes.
const MOST_CPU_SECONDS: u64 = 8;
const MOST_CASES: u64 = 4_000;
const MODES: [&str; 3] = ["plain", "guided", "libFuzzer"];

fn campaign(bug: &str, seed: u64, flags: &[&str]) -> Option<f64> {
    let mut score = Command::new(env!("CARGO_BIN_EXE_phizz"));
    score.args(
        format!(
            "score --json --control 0 --jobs 1 --cases {MOST_CASES} --seed {seed} --plant {bug}"
        )
        .split(' '),
    );
    let output = score.args(flags).output().expect("phizz starts");
    let card: serde_json::Value =
        serde_json::from_slice(&output.stdout).expect("phizz prints JSON");
    card["bugs"][0]["cpu_seconds"].as_f64().filter(|_| card["bugs"][0]["caught"] == true)
}

fn libfuzzer(bug: &str, seed: u64) -> Option<f64> {
    let (folder, start) = (tempfile::tempdir().expect("there is room for a folder"), cpu_time());
    let mut fuzzer = Command::new("prlimit");
    fuzzer.args([
        &format!("--cpu={MOST_CPU_SECONDS}"),
        LIBFUZZER_TARGET,
        &format!("-seed={seed}"),
        "-timeout=10",
    ]);
    fuzzer
        .env("PHIZZ_PLANT", bug)
        .current_dir(folder.path())
        .stderr(Stdio::null())
        .status()
        .expect("prlimit starts");
    let has_artifact =
        std::fs::read_dir(folder.path()).is_ok_and(|mut files| files.next().is_some());
    has_artifact.then(|| (cpu_time() - start).as_secs_f64())
}

/// An escape is slower than any catch.
fn median(seconds: impl Iterator<Item = Option<f64>>) -> f64 {
    let mut seconds: Vec<f64> = seconds.map(|seconds| seconds.unwrap_or(f64::INFINITY)).collect();
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

fn main() {
    assert!(
        std::path::Path::new(LIBFUZZER_TARGET).exists(),
        "build the `pipeline` target with cargo fuzz first"
    );
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let seeds = 1..=words.iter().find_map(|word| word.parse().ok()).unwrap_or(3);
    let is_named = |bug: &&Bug| words.iter().any(|word| word == bug.info().name);
    let bugs: Vec<&Bug> = Bug::ALL
        .iter()
        .filter(|bug| is_named(bug) || !Bug::ALL.iter().any(|bug| is_named(&bug)))
        .collect();

    println!("{:<28}{:<18}{}", "bug", "stage", MODES.map(|mode| format!("{mode:>10}")).concat());
    let measure = |bug: &&Bug| {
        let name = bug.info().name;
        let row = [
            median(seeds.clone().map(|seed| campaign(name, seed, &[]))),
            median(seeds.clone().map(|seed| campaign(name, seed, &["--guided"]))),
            median(seeds.clone().map(|seed| libfuzzer(name, seed))),
        ];
        println!(
            "{name:<28}{:<18}{}",
            bug.info().stage,
            row.map(|seconds| format!("{seconds:>10.2}")).concat()
        );
        row
    };
    let rows: Vec<[f64; 3]> = bugs.iter().map(measure).collect();
    for (index, mode) in MODES.into_iter().enumerate() {
        let caught = || rows.iter().filter(|row| row[index].is_finite());
        let wins = caught().filter(|row| row.iter().all(|&other| row[index] <= other)).count();
        let typical = median(rows.iter().map(|row| Some(row[index])));
        println!(
            "{mode}: caught {} of {}, in a median of {typical:.2} CPU-seconds, and {wins} first",
            caught().count(),
            rows.len()
        );
    }
}
