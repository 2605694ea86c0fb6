//! What it costs to reduce a large failure: `cargo bench --bench reduce`.
//!
//! Each planted bug is tried on cases of 1,000 to 1,200 instructions until one fails. The release
//! binary then reduces that, and its processor time is taken with its children's.

use std::ops::RangeInclusive;
use std::process::{Command, Stdio};

use phizz_campaign::{Inquiry, Plan};
use phizz_case::{CaseFile, Language, Seed};
use phizz_passes::optimize::PASSES;
use phizz_passes::plant::{Bug, Plants};
use phizz_process::{Stop, cpu_time};
use phizz_reduce::ReduceOptions;
use phizz_subjects::{BuiltIn, Proving};
use serde_json::Value;

const SIZES: RangeInclusive<usize> = 1000..=1200;
const CASES: usize = 100;

fn large_cases() -> Vec<CaseFile> {
    let mut plan = Plan::new(1);
    (plan.generator.size, plan.proving) = (*SIZES.start(), Proving::Off);
    let drafts = (0..).map(|program| (program, plan.draft(program)));
    let large =
        drafts.filter(|(_, draft)| SIZES.contains(&draft.program.module.instruction_count()));
    let file = |(number, draft): (u64, phizz_campaign::Draft)| {
        let runs =
            draft.reference().samples.into_iter().map(|sample| (sample.input, None)).collect();
        CaseFile {
            module: draft.program.module,
            config: Some(BuiltIn::default().config(Seed(plan.seed), number, plan.proving)),
            runs,
            ..CaseFile::default()
        }
    };
    large.take(CASES).map(file).collect()
}

fn fails(case: &CaseFile, bug: Bug) -> bool {
    let (subject, stop) = (BuiltIn::pipeline(PASSES, Plants::from_iter([bug])), Stop::default());
    let options = ReduceOptions { language: Language::Ssa, jobs: 1, stop: &stop };
    !Inquiry { subject: &subject, options }
        .failures(case, None)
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
