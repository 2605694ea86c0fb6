//! phizz beside LLVM, Csmith and gcc, through the real binary.
//!
//! `cargo bench --bench llvm -- [rate | changed CASES | share | first | near-misses | patch | lli COUNT | csmith COUNT]`

mod hunts;
mod passes;
#[path = "../common/share.rs"]
mod share;

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

const PHIZZ: &str = env!("CARGO_BIN_EXE_phizz");
const CSMITH_HEADERS: &str = "-I/usr/include/csmith";
/// A Csmith program that gcc's unoptimized code does not finish in this many seconds is left out.
const REASONABLE_SECONDS: &str = "1";
/// More instructions than run in that time.
const FUEL: &str = "20000000000";

fn run(folder: &Path, words: &[&str]) -> Output {
    let output =
        Command::new(words[0]).args(&words[1..]).current_dir(folder).stdin(Stdio::null()).output();
    output.unwrap_or_else(|error| panic!("cannot run {}: {error}", words[0]))
}

fn succeed(folder: &Path, words: &[&str]) -> Vec<u8> {
    let output = run(folder, words);
    assert!(
        output.status.success(),
        "{words:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn rate() {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let check = [
        PHIZZ,
        "check",
        "--cmd",
        "opt-19 -S -passes=sccp",
        "--format",
        "llvm",
        "--seed",
        "1",
        "--cases",
        "20000",
        "--json",
    ];
    let verdict: serde_json::Value =
        serde_json::from_slice(&succeed(folder.path(), &check)).expect("it prints JSON");
    let [programs, instructions, seconds] = ["programs", "instructions", "cpu_seconds"]
        .map(|key| verdict[key].as_f64().unwrap_or(f64::NAN));
    println!(
        "sccp: {:.0} programs a CPU-second, of {:.0} instructions each",
        programs / seconds,
        instructions / programs
    );
}

/// Whether phizz's interpreter prints `expected` for `case.ll`, and then `ending`. If not, it says so.
fn agrees(folder: &Path, seed: u64, expected: &[u8], ending: &str) -> bool {
    let ran =
        run(folder, &[PHIZZ, "run", "case.ll", "--engine", "interp", "--fuel", FUEL, "--json"]);
    let shown: serde_json::Value = serde_json::from_slice(&ran.stdout).unwrap_or_default();
    let actual = shown["trap"].as_str().or(shown["results"][0].as_str());
    let is_same = shown["output"] == *String::from_utf8_lossy(expected) && actual == Some(ending);
    if !is_same {
        println!(
            "seed {seed} differs: {}",
            String::from_utf8_lossy(&ran.stderr).lines().take(6).collect::<Vec<_>>().join("\n")
        );
    }
    is_same
}

fn against_lli(seed: u64) -> Option<bool> {
    let folder = tempfile::tempdir().ok()?;
    let folder = folder.path();
    std::fs::write(
        folder.join("case.ll"),
        succeed(folder, &[PHIZZ, "gen", "--seed", &seed.to_string(), "--emit", "llvm"]),
    )
    .ok()?;
    let theirs = run(folder, &["lli-19", "case.ll"]);
    let ending = match theirs.status.code() {
        Some(0) => "0",
        Some(status @ 101..=105) => {
            ["user", "divide_by_zero", "divide_overflow", "bounds", "null"][status as usize - 101]
        }
        _ => "a failure of lli",
    };
    Some(agrees(folder, seed, &theirs.stdout, ending))
}

fn against_gcc(seed: u64) -> Option<bool> {
    let folder = tempfile::tempdir().ok()?;
    let folder = folder.path();
    succeed(folder, &["csmith", "--seed", &seed.to_string(), "-o", "case.c"]);
    succeed(folder, &["gcc", "-O0", "-w", CSMITH_HEADERS, "case.c", "-o", "case"]);
    let theirs = Some(run(folder, &["timeout", REASONABLE_SECONDS, "./case"]))
        .filter(|theirs| theirs.status.success())?;
    succeed(
        folder,
        &["clang-19", "-O0", "-w", "-S", "-emit-llvm", CSMITH_HEADERS, "case.c", "-o", "case.ll"],
    );
    Some(agrees(folder, seed, &theirs.stdout, "0"))
}

/// Goes through the seeds until `count` have been compared.
fn compare(name: &str, count: u64, one: fn(u64) -> Option<bool>) {
    let (seeds, mut same, mut done) = (AtomicU64::new(0), 0, 0);
    while done < count {
        let results: Vec<bool> = (done..count)
            .into_par_iter()
            .filter_map(|_| one(seeds.fetch_add(1, Relaxed) + 1))
            .collect();
        (same, done) = (
            same + results.iter().filter(|&&is_same| is_same).count(),
            done + results.len() as u64,
        );
    }
    println!("{name}: {same} of {count} agree, and {} were left out", seeds.load(Relaxed) - count);
    assert_eq!(same as u64, count);
}

fn main() {
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let count = |default: u64| {
        words.get(1).map_or(default, |count| count.parse().expect("COUNT is a number"))
    };
    match words.first().map_or("rate", String::as_str) {
        "rate" => rate(),
        "changed" => passes::changed(count(1000)),
        "share" => passes::share_of_gvn(),
        "first" => hunts::first_miscompiles(),
        "near-misses" => hunts::near_misses(),
        "patch" => hunts::patches(),
        "lli" => compare("lli-19", count(1000), against_lli),
        "csmith" => compare("gcc", count(200), against_gcc),
        other => panic!("there is no benchmark `{other}`"),
    }
}
