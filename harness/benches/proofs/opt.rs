//! How many of the edits that LLVM 22's passes make to generated programs are proved.

use std::io::Write;
use std::process::Command;

use phizz_case::SsaStyle;

use crate::{Request, SEED};

const CASES: usize = 300;

/// Each pass, and the form of the programs that give it work to do.
pub(crate) const PASSES: [(&str, SsaStyle); 12] = [
    ("mem2reg", SsaStyle::Variables),
    ("sroa", SsaStyle::Variables),
    ("inline", SsaStyle::Ssa),
    ("instcombine<no-verify-fixpoint>", SsaStyle::Ssa),
    ("simplifycfg", SsaStyle::Ssa),
    ("gvn", SsaStyle::Ssa),
    ("licm", SsaStyle::Ssa),
    ("dse", SsaStyle::Ssa),
    ("loop-rotate", SsaStyle::Ssa),
    ("indvars", SsaStyle::Ssa),
    ("loop-unroll", SsaStyle::Ssa),
    ("loop-vectorize", SsaStyle::Ssa),
];

pub(crate) fn short_name(pass: &str) -> &str {
    pass.split_once('<').map_or(pass, |(name, _)| name)
}

pub(crate) fn command(pass: &str) -> String {
    format!("opt-22 -S '-passes={pass}'")
}

/// What `opt` makes of `text`.
pub(crate) fn optimized(text: &str, passes: &str) -> String {
    let mut file = tempfile::NamedTempFile::new().expect("there is room for a file");
    file.write_all(text.as_bytes()).expect("there is room for a file");
    let mut opt = Command::new("opt-22");
    opt.args(["-S", &format!("-passes={passes}")]).arg(file.path());
    let output = opt.output().expect("opt-22 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("it writes text")
}

pub(crate) fn rates(request: &Request) {
    println!("pass             edits  proved  refuted bounded unknown");
    for (pass, style) in PASSES.into_iter().filter(|it| request.includes(short_name(it.0))) {
        let folder = tempfile::tempdir().expect("there is room for a folder");
        let form = if style == SsaStyle::Variables { "variables" } else { "ssa" };
        let mut check = Command::new(env!("CARGO_BIN_EXE_phizz"));
        check.args(["check", "--cmd", &command(pass), "--format", "llvm", "--form", form]);
        check.args(["--prove", "all", "--json", "--seed", &SEED.to_string()]);
        check.args(["--cases", &request.count.unwrap_or(CASES).to_string()]);
        let output = check.current_dir(&folder).output().expect("phizz has been built");
        let verdict: serde_json::Value =
            serde_json::from_slice(&output.stdout).expect("it prints JSON");
        let counts @ [proved, refuted, bounded, unknown] =
            ["proved", "refuted", "bounded", "unknown"]
                .map(|key| verdict["proofs"]["edits"][key].as_u64().expect("it counts proofs"));
        let (name, count) = (short_name(pass), counts.iter().sum::<u64>());
        let share = 100.0 * proved as f64 / count as f64;
        println!("{name:<16}{count:>6}{share:>7.1}%{refuted:>9}{bounded:>8}{unknown:>8}");
    }
}
