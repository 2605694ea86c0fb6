//! `phizz reduce --test` beside `llvm-reduce`, on the same LLVM file and the same test.
//!
//! The test asks whether a planted bug miscompiles the file, which a program that is undefined never passes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{PHIZZ, run, timed};

/// One from each part of the compiler. Each gets the first generated program that shows it.
const BUGS: [&str; 5] =
    ["stale-name", "late-edge-ignored", "sign-not-toggled", "swapped-compare", "one-pass-liveness"];
const MOST_PROGRAMS: u32 = 500;

pub(crate) fn side_by_side() {
    println!(
        "{:<20}{:<13}{:>6}{:>6}{:>7}{:>8}  runs",
        "bug", "reducer", "from", "to", "tests", "CPU-s"
    );
    for bug in BUGS {
        let folder = tempfile::tempdir().expect("there is room for a folder");
        let folder = folder.path();
        prepare(folder, bug);
        let ours =
            [PHIZZ, "reduce", "case.ll", "--test", "./test", "--jobs", "1", "-o", "reduced.ll"];
        let theirs = ["llvm-reduce-19", "case.ll", "--test", "./test", "-o", "reduced.ll"];
        for (name, words) in [("phizz", &ours[..]), ("llvm-reduce", &theirs)] {
            fs::write(folder.join("count"), "").expect("the folder can be written");
            let (output, seconds) = timed(|| run(folder, words));
            if !output.status.success() {
                println!(
                    "{bug:<20}{name:<13}{}",
                    String::from_utf8_lossy(&output.stderr).trim_end()
                );
                continue;
            }
            let tests = fs::read(folder.join("count")).expect("the test keeps count").len();
            let [from, to] = ["case.ll", "reduced.ll"].map(|file| instructions(&folder.join(file)));
            let runs = if run(folder, &[PHIZZ, "run", "reduced.ll"]).status.success() {
                "yes"
            } else {
                "no"
            };
            println!("{bug:<20}{name:<13}{from:>6}{to:>6}{tests:>7}{seconds:>8.1}  {runs}");
        }
    }
}

/// Writes `test`, and a `case.ll` that passes it.
fn prepare(folder: &Path, bug: &str) {
    let (test, count) = (folder.join("test"), folder.join("count"));
    let script = format!(
        "#!/bin/sh\necho >> '{}'\n'{PHIZZ}' run \"$1\" --fuel 1000000 --plant {bug} > /dev/null 2>&1\ntest $? = 1\n",
        count.display()
    );
    fs::write(&test, script).expect("the folder can be written");
    fs::set_permissions(&test, fs::Permissions::from_mode(0o755)).expect("the file is ours");
    let shows_it = |seed: u32| {
        let program =
            run(folder, &[PHIZZ, "gen", "--seed", &seed.to_string(), "--emit", "llvm"]).stdout;
        // `llvm-reduce` drops comments, so neither reducer gets the stated runs.
        let program = String::from_utf8(program).expect("it is text");
        let lines = program.split_inclusive('\n').filter(|line| !line.starts_with(';'));
        fs::write(folder.join("case.ll"), String::from_iter(lines))
            .expect("the folder can be written");
        run(folder, &["./test", "case.ll"]).status.success()
    };
    assert!((1..MOST_PROGRAMS).any(shows_it), "no program shows {bug}");
}

fn instructions(path: &Path) -> usize {
    let text = fs::read_to_string(path).expect("the reducer leaves a file");
    let is_instruction = |line: &str| {
        line.starts_with(|first: char| first == '%' || first.is_lowercase())
            && !line.starts_with("uselistorder")
    };
    text.lines()
        .filter_map(|line| line.strip_prefix("  "))
        .filter(|line| is_instruction(line))
        .count()
}
