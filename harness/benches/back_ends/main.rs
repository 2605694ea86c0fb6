//! Checks of `llc-22`, through the real binary. AArch64 and RISC-V need qemu-user.
//!
//! `cargo bench --bench back_ends -- [share | spoils]`

#[path = "../common/share.rs"]
mod share;

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

const PHIZZ: &str = env!("CARGO_BIN_EXE_phizz");
/// Each line has a target, a mistake, and the `sed` script that makes it.
const SPOILS: &str = include_str!("spoils.tsv");
const TARGETS: [&str; 3] = ["x86_64", "aarch64", "riscv64"];

fn extensions(target: &str) -> &'static str {
    if target == "riscv64" { " -mattr=+m,+f,+d" } else { "" }
}

fn phizz(folder: &Path, [command, target]: [&str; 2], words: &str) -> Value {
    let mut phizz = Command::new(PHIZZ);
    phizz.args(words.split(' ')).args(["--backend", command, "--target", target, "--json"]);
    let output = phizz.current_dir(folder).stdin(Stdio::null()).output().expect("phizz starts");
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// Floats and odd widths are left out, since they lead to findings, and reducing those is nearly all `llc`'s time.
fn share() {
    println!("target   level  cases/CPU-s  llc's share");
    for (target, level) in TARGETS.into_iter().flat_map(|target| [(target, "-O0"), (target, "-O2")])
    {
        let folder = tempfile::tempdir().expect("there is room for a folder");
        let command = share::timed(&format!("llc-22 {level}{} -filetype=obj", extensions(target)));
        let check = "check --format llvm --seed 1 --cases 3000 --without floats,odd-widths";
        let verdict = phizz(folder.path(), [&command, target], check);
        let [cases, all] =
            ["cases", "cpu_seconds"].map(|key| verdict[key].as_f64().unwrap_or(f64::NAN));
        let own = share::percent(folder.path(), &verdict);
        println!("{target:<9}{level:<5}{:>13.0}{own:>12.0}%", cases / all);
    }
}

/// A finding counts only if `llc` itself passes it. The time includes its reduction.
fn spoils() {
    println!("{:<61}{:>6}{:>7}{:>14}", "mistake", "case", "CPU-s", "instructions");
    for line in SPOILS.lines() {
        let [target, mistake, script] = line.split('\t').collect::<Vec<&str>>()[..] else {
            panic!("{line}")
        };
        let (folder, extensions) =
            (tempfile::tempdir().expect("there is room for a folder"), extensions(target));
        let assembler = format!("llvm-mc-22 -triple={target} -filetype=obj{extensions}");
        let abi = if target == "riscv64" { " -target-abi=lp64d" } else { "" };
        let [sound, spoiled] = ["", script]
            .map(|script| format!("llc-22 -O2{extensions} | sed '{script}' | {assembler}{abi}"));
        // `llc` gets some floats and odd widths wrong by itself.
        let without =
            if mistake.contains("float") { "odd-floats,fast-math" } else { "floats,odd-widths" };
        let check = &format!(
            "check --format llvm --seed 1 --cases 3000 --max-findings 1 --without {without}"
        );
        let verdict = phizz(folder.path(), [&spoiled, target], check);
        let finding = &verdict["findings"][0];
        let passes = |path: &str| {
            phizz(folder.path(), [&sound, target], &format!("replay {path}"))["passed"] == 1
        };
        let name = format!("{target:<9}{mistake}");
        match finding["path"].as_str().map(passes) {
            Some(true) => {
                let [case, size] = ["case", "instructions"].map(|key| finding[key].to_string());
                println!(
                    "{name:<61}{case:>6}{:>7.1}{size:>14}",
                    verdict["cpu_seconds"].as_f64().unwrap_or(f64::NAN)
                );
            }
            Some(false) => println!("{name:<61}a bug of llc's own came first"),
            None => println!("{name:<61}missed"),
        }
    }
}

fn main() {
    match std::env::args().skip(1).find(|word| !word.starts_with('-')).as_deref() {
        None | Some("share") => share(),
        Some("spoils") => spoils(),
        Some(other) => panic!("there is no benchmark `{other}`"),
    }
}
