//! How soon a check finds the real miscompiles of LLVM: from nothing, from a right neighbour, and in a patch.

use std::path::Path;

use serde_json::Value;

use crate::passes::check;

const FROM_NOTHING: [&str; 5] = [
    "opt-19 -S -passes=indvars",
    "opt-19 -S -passes=simplifycfg",
    "opt-19 -S -passes=gvn",
    "opt-22 -S -passes=instcombine",
    "opt-22 -S -passes=loop-vectorize",
];

/// Each is a script for `sed`, which spoils something that only a fold of `instcombine` writes.
const SPOILS: [(&str, &str); 3] = [
    ("a folded negation of a comparison loses its strictness", "/%.*\\.not = icmp/s/ ult / ule /"),
    ("a narrowed division becomes signed", "/%[0-9]* = udiv i8/s/udiv/sdiv/"),
    ("an inverted comparison of floats forgets NaNs", "/\\.inv = fcmp/s/fcmp o/fcmp u/"),
];

/// Prints the first finding of a check on one core. Its time includes reducing that, and writing its report.
fn first(name: &str, command: &str, flags: &[&str]) {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let verdict: Value =
        check(folder.path(), command, &[&["--max-findings", "1", "--jobs", "1"], flags].concat());
    let finding = &verdict["findings"][0];
    let what = finding["signature"].as_str().or(finding["group"].as_str()).unwrap_or("nothing");
    let seconds = verdict["cpu_seconds"].as_f64().unwrap_or(f64::NAN);
    println!("{name:<36}{:>8}{seconds:>7.0}  {what}", finding["case"].to_string());
}

fn heading(first: &str) {
    println!("{first:<36}{:>8}{:>7}  finding", "case", "CPU-s");
}

pub(crate) fn first_miscompiles() {
    heading("command");
    FROM_NOTHING.into_iter().for_each(|command| first(command, command, &["--time", "5m"]));
}

/// Each file's first line has the options with which `opt` gets it right.
pub(crate) fn near_misses() {
    heading("seed");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/llvm/near-misses");
    let mut seeds =
        Vec::from_iter(folder.read_dir().expect("it exists").flatten().map(|it| it.path()));
    seeds.sort();
    for seed in seeds {
        let text = std::fs::read_to_string(&seed).expect("it can be read");
        let options = text.split_once("RUN: opt").and_then(|(_, rest)| rest.split_once(" < %s"));
        let command = format!("opt-22{}", options.expect("it has a RUN line").0);
        let name = seed.file_stem().unwrap_or_default().display().to_string();
        first(&name, &command, &["--time", "1m", "--from", &seed.display().to_string()]);
    }
}

pub(crate) fn patches() {
    heading("spoil");
    let before = "opt-22 -S -passes=instcombine";
    for (what, script) in SPOILS {
        first(what, &format!("{before} | sed '{script}'"), &["--time", "1m", "--before", before]);
    }
}
