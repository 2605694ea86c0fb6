//! `phizz validate` on other people's code, through LLVM 22's `-O2`.
//!
//! `cargo bench --bench real -- (coverage | mutants) FOLDER`, where the folder has unoptimized `.ll` files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use phizz_llvm::{BinaryOp, CastOp, Function, Instruction, Linkage, Module, Op, Predicate};
use phizz_process::cpu_time;
use phizz_validate::{Commands, Observer, Validator, Verdict};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Deserialize;

const OPT: [&str; 3] = ["opt-22", "-S", "-O2"];
const MUTANTS: usize = 200;

#[derive(Deserialize)]
struct Report {
    functions: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    verdict: String,
}

fn main() -> anyhow::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let [what, folder] = &words[..] else { bail!("give `coverage` or `mutants`, and a folder") };
    let mut files: Vec<PathBuf> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<_>>()?;
    files.sort();
    match what.as_str() {
        "coverage" => coverage(&files),
        "mutants" => mutants(&files),
        other => bail!("there is no measurement called `{other}`"),
    }
}

fn parse(text: &str) -> anyhow::Result<Module> {
    phizz_llvm::parse(text).map_err(|error| anyhow::anyhow!(error.message))
}

fn validate(file: &Path, command: &str, flags: &[&str]) -> anyhow::Result<Vec<Row>> {
    let mut phizz = Command::new(env!("CARGO_BIN_EXE_phizz"));
    phizz.args(["validate", "--json", "--jobs", "1", "--reduce", "0", "--cmd", command]);
    let output = phizz.args(flags).arg(file).output()?;
    let report: Report = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    Ok(report.functions)
}

/// What a function's verdict cost. Functions are judged one at a time, so that the time is all its own.
struct Stopwatch(Mutex<(Duration, Vec<Duration>)>);

impl Observer for Stopwatch {
    fn function_judged(&self, row: &phizz_validate::Row, _: f64) {
        let (now, (last, laps)) = (cpu_time(), &mut *self.0.lock().expect("nothing has panicked"));
        laps.extend((row.verdict != Verdict::Unchanged).then_some(now - *last));
        *last = now;
    }
}

/// Whether control can come back to a block.
fn has_a_loop(function: &Function) -> bool {
    let mut left = Vec::from_iter(&function.blocks);
    loop {
        let (count, targets) =
            (left.len(), FxHashSet::from_iter(left.iter().flat_map(|it| it.successors())));
        left.retain(|block| targets.contains(&block.name));
        if left.len() == count {
            return count > 0;
        }
    }
}

fn coverage(files: &[PathBuf]) -> anyhow::Result<()> {
    let validator = Validator {
        commands: Commands::Given(OPT.join(" ")),
        timeout: Validator::DEFAULT_TIMEOUT,
        budget: Validator::DEFAULT_BUDGET,
        functions: Vec::new(),
        jobs: 1,
        stop: Default::default(),
    };
    let (stopwatch, mut rows, mut looping) =
        (Stopwatch(Mutex::new((cpu_time(), Vec::new()))), Vec::new(), Vec::new());
    for file in files {
        let module = parse(&fs::read_to_string(file)?)?;
        let report = validator.validate(std::slice::from_ref(file), &stopwatch)?;
        for row in report.functions.into_iter().filter(|row| row.verdict != Verdict::Unchanged) {
            let function = module.functions.iter().find(|it| it.name.as_str() == row.name);
            looping.extend(function.is_some_and(has_a_loop).then_some(row.verdict));
            if row.verdict != Verdict::Proved {
                eprintln!("{}: {}", row.name, row.reason.as_deref().unwrap_or_default());
            }
            rows.push(row);
        }
    }
    ensure!(!rows.is_empty(), "the pass changed no function");
    let share = |counts: fn(&phizz_validate::Row) -> bool| {
        100.0 * rows.iter().filter(|row| counts(row)).count() as f64 / rows.len() as f64
    };
    let mut reached =
        Vec::from_iter(rows.iter().map(|row| 100 * row.blocks_run / row.blocks.max(1)));
    reached.sort_unstable();
    let refuted = Vec::from_iter(
        rows.iter().filter(|row| row.verdict == Verdict::Refuted).map(|row| &row.name),
    );
    println!(
        "{} functions: {:.1}% compared, {:.1}% proved, refuted {refuted:?}",
        rows.len(),
        share(|row| row.tested > 0),
        share(|row| row.verdict == Verdict::Proved)
    );
    let proved = looping.iter().filter(|&&verdict| verdict == Verdict::Proved).count();
    println!(
        "{} have loops: {:.1}% proved",
        looping.len(),
        100.0 * proved as f64 / looping.len() as f64
    );
    let (_, mut laps) = stopwatch.0.into_inner().expect("nothing has panicked");
    laps.sort_unstable();
    let mean = laps.iter().sum::<Duration>().as_secs_f64() / laps.len() as f64;
    println!(
        "CPU-seconds a function: median {:.2}, mean {mean:.2}",
        laps[laps.len() / 2].as_secs_f64()
    );
    println!(
        "blocks run: median {}%, lower quartile {}%",
        reached[reached.len() / 2],
        reached[reached.len() / 4]
    );
    Ok(())
}

/// Another operation in the place of this one, if it is arithmetic, an extension or a comparison.
fn mistaken(instruction: &Instruction) -> Option<Instruction> {
    use BinaryOp::*;
    use Predicate::*;
    let mut op = instruction.op.clone();
    match &mut op {
        Op::Binary(own, _) => {
            let pairs = [
                [Add, Sub],
                [Mul, Add],
                [And, Or],
                [Xor, Or],
                [Shl, LShr],
                [AShr, LShr],
                [UDiv, URem],
                [SDiv, SRem],
            ];
            *own = partner(&pairs, *own)?;
        }
        Op::ICmp(own, _) => {
            *own = partner(&[[Eq, Ne], [Ult, Ule], [Ugt, Uge], [Slt, Sle], [Sgt, Sge]], *own)?
        }
        // With `nneg` the two extensions are the same.
        Op::Cast(own, ..) if instruction.flags.is_empty() => {
            *own = partner(&[[CastOp::ZExt, CastOp::SExt]], *own)?
        }
        _ => return None,
    }
    Some(Instruction { op, flags: Vec::new(), ..instruction.clone() })
}

fn partner<T: Copy + PartialEq>(pairs: &[[T; 2]], own: T) -> Option<T> {
    let [first, second] = *pairs.iter().find(|pair| pair.contains(&own))?;
    Some(if own == first { second } else { first })
}

/// Writes a copy of `file` in which every symbol is exported, so that none is deleted, and optimizes that.
fn optimized(file: &Path, copy: &Path) -> anyhow::Result<Module> {
    let mut module = parse(&fs::read_to_string(file)?)?;
    let functions = module.functions.iter_mut().map(|function| &mut function.linkage);
    let linkages = functions.chain(module.globals.iter_mut().map(|global| &mut global.linkage));
    linkages
        .filter(|linkage| **linkage == Linkage::Internal)
        .for_each(|linkage| *linkage = Linkage::External);
    fs::write(copy, module.to_string())?;
    parse(&String::from_utf8(Command::new(OPT[0]).args(&OPT[1..]).arg(copy).output()?.stdout)?)
}

fn mutants(files: &[PathBuf]) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name: String| folder.path().join(name);
    let optimize = |(index, file): (usize, &PathBuf)| optimized(file, &path(format!("{index}.ll")));
    let modules: Vec<Module> =
        files.par_iter().enumerate().map(optimize).collect::<anyhow::Result<_>>()?;

    // Each site is a file, a function and an instruction. Every function is as likely as any other.
    let (mut random, mut sites) = (fastrand::Rng::with_seed(1), Vec::new());
    for (file, module) in modules.iter().enumerate() {
        for (index, function) in module.functions.iter().enumerate() {
            let numbered = function.instructions().enumerate();
            let wrong = Vec::from_iter(numbered.filter_map(|(nth, it)| Some((nth, mistaken(it)?))));
            sites.extend(random.choice(wrong).map(|(nth, wrong)| (file, index, nth, wrong)));
        }
    }
    random.shuffle(&mut sites);
    sites.truncate(MUTANTS);

    let judge = |(file, index, nth, wrong): (usize, usize, usize, Instruction)| {
        let (mut module, mutant) = (modules[file].clone(), path(format!("{file}-{index}.ll")));
        let function = &mut module.functions[index];
        *function.instructions_mut().nth(nth).context("the site is gone")? = wrong;
        let name = function.name.as_str().to_owned();
        fs::write(&mutant, module.to_string())?;
        let command = format!("cat >/dev/null; cat '{}'", mutant.display());
        let mut rows = validate(&path(format!("{file}.ll")), &command, &["--function", &name])?;
        Ok(rows.pop().context("the function was not judged")?.verdict)
    };
    let verdicts: Vec<String> = sites.into_par_iter().map(judge).collect::<anyhow::Result<_>>()?;
    let count = |wanted: &str| verdicts.iter().filter(|verdict| *verdict == wanted).count();
    println!(
        "of {} mutants, {} are refuted and {} are proved harmless",
        verdicts.len(),
        count("refuted"),
        count("proved")
    );
    Ok(())
}
