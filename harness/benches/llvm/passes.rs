//! What checks of `opt-22`'s common passes come to.

use std::path::Path;

use serde_json::Value;

use crate::{PHIZZ, run, share};

const COMMON: &str = "adce aggressive-instcombine argpromotion bdce constraint-elimination \
    correlated-propagation deadargelim dse early-cse function-attrs globalopt gvn indvars inline \
    instcombine instsimplify ipsccp jump-threading licm loop-deletion loop-idiom loop-rotate \
    loop-unroll mem2reg memcpyopt reassociate sccp simplifycfg sroa tailcallelim";

pub(crate) fn check(folder: &Path, command: &str, flags: &[&str]) -> Value {
    let fixed = [PHIZZ, "check", "--cmd", command, "--format", "llvm", "--seed", "1", "--json"];
    serde_json::from_slice(&run(folder, &[&fixed, flags].concat()).stdout).expect("it prints JSON")
}

pub(crate) fn changed(cases: u64) {
    println!("pass                    changed  unsupported  findings");
    for pass in COMMON.split(' ') {
        let folder = tempfile::tempdir().expect("there is room for a folder");
        let wrapped = if pass == "licm" { "'loop-mssa(licm)'" } else { pass };
        let command = format!("opt-22 -S -passes={wrapped}");
        let verdict =
            check(folder.path(), &command, &["--prove", "off", "--cases", &cases.to_string()]);
        let counts = verdict["passes"].as_object().and_then(|passes| passes.values().next());
        let [changed, ran] = ["changed", "ran"]
            .map(|key| counts.and_then(|counts| counts[key].as_f64()).unwrap_or(f64::NAN));
        let (unsupported, findings) = (
            verdict["unsupported"].to_string(),
            verdict["findings"].as_array().map_or(0, Vec::len),
        );
        println!("{pass:<24}{:>6.0}%{unsupported:>13}{findings:>10}", 100.0 * changed / ran);
    }
}

pub(crate) fn share_of_gvn() {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let verdict =
        check(folder.path(), &share::timed("opt-22 -S -passes=gvn"), &["--cases", "5000"]);
    println!("gvn: {:.0}% of the time is opt's", share::percent(folder.path(), &verdict));
}
