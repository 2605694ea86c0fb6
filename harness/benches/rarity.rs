//! How often generated programs show each of some planted bugs, and which kinds of program do.
//!
//! `cargo bench --bench rarity -- SEED PROGRAMS BUG... [FEATURE...]`
//!
//! A score waits for one failure of each bug, which is too noisy to tune a generator by. This plants all the bugs at once, and
//! finds out which of them a failing program shows. It suits bugs that are rare, and that do not hang the compiler. For each
//! feature, it gives the failures that programs with it show in a CPU-second, as a multiple of the average.

use anyhow::{bail, ensure};
use phizz_campaign::Plan;
use phizz_case::{Isolated, Seed, WORKER_MEMORY};
use phizz_generators::{Feature, Features};
use phizz_passes::plant::{Bug, Plants};
use phizz_process::{Progress, cpu_time};
use phizz_subjects::{BuiltIn, Case, Proving, Tester};

/// A bug is taken out once it has been seen this often.
const ENOUGH: usize = 8;

/// One program that has been run.
struct Trial {
    features: Features,
    seconds: f64,
}

/// Gives whether a program fails with the bugs of these indices planted, and what it cost.
type Worker<'a> = Isolated<'a, (u64, Vec<usize>), (bool, Features, f64)>;

fn run(
    plan: &Plan,
    tester: &mut dyn Tester,
    program: u64,
    progress: &Progress,
) -> anyhow::Result<(bool, Features, f64)> {
    let (start, each) = (cpu_time(), BuiltIn::SHAPE.cases_per_program);
    let draft = plan.draft(program);
    let reference = draft.reference();
    let cases = Vec::from_iter((program * each..(program + 1) * each).map(|number| Case {
        seed: Seed(plan.seed),
        number,
        proving: Proving::Off,
        program: &draft.program,
        reference: &reference,
        wants_second_opinion: false,
        is_a_retry: false,
    }));
    let fails = tester.test(&cases, progress)?.iter().any(|result| !result.failures.is_empty());
    Ok((fails, draft.program.features, (cpu_time() - start).as_secs_f64()))
}

/// Those of `bugs` that make `program` fail on their own. It is known to fail with all of them.
fn culprits(worker: &mut Worker<'_>, program: u64, bugs: &[usize]) -> anyhow::Result<Vec<usize>> {
    if bugs.len() <= 1 {
        return Ok(bugs.to_vec());
    }
    let mut found = Vec::new();
    for half in bugs.chunks(bugs.len().div_ceil(2)) {
        if worker.ask(&(program, half.to_vec()))?.ok().is_none_or(|(fails, ..)| fails) {
            found.extend(culprits(worker, program, half)?);
        }
    }
    Ok(found)
}

fn main() -> anyhow::Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let [seed, programs, names @ ..] = &words[..] else { bail!("give a seed and a count") };
    let is_named = |name: &str| names.iter().any(|word| word == name);
    let bugs = Vec::from_iter(Bug::ALL.iter().copied().filter(|bug| is_named(bug.info().name)));
    let features = Vec::from_iter(Feature::ALL.iter().copied().filter(|it| is_named(it.name())));
    let (plan, bugs) = (&Plan::new(seed.parse()?), &bugs);
    let mut worker = Isolated::new(WORKER_MEMORY, || {
        let mut tester = plan.subject.tester();
        move |(program, planted): (u64, Vec<usize>), progress: &Progress| {
            Plants::from_iter(planted.into_iter().map(|index| bugs[index])).plant();
            run(plan, &mut *tester, program, progress)
        }
    });

    let (mut trials, mut hits) = (Vec::new(), vec![Vec::new(); bugs.len()]);
    for program in 0..programs.parse()? {
        let planted = Vec::from_iter((0..bugs.len()).filter(|&bug| hits[bug].len() < ENOUGH));
        let died = || (true, plan.draft(program).program.features, 0.0);
        let (fails, features, seconds) =
            worker.ask(&(program, planted.clone()))?.unwrap_or_else(|_| died());
        if fails {
            let control = worker.ask(&(program, Vec::new()))?;
            ensure!(
                matches!(control, Ok((false, ..))),
                "program {program} fails with nothing planted"
            );
            let shown = culprits(&mut worker, program, &planted)?;
            shown.into_iter().for_each(|bug| hits[bug].push(trials.len()));
        }
        trials.push(Trial { features, seconds });
    }
    report(bugs, &features, &trials, &hits);
    Ok(())
}

/// `hits` has, for each bug, the trials that showed it.
fn report(bugs: &[Bug], features: &[Feature], trials: &[Trial], hits: &[Vec<usize>]) {
    let cost = |trials: &[Trial], wanted: Option<Feature>| -> f64 {
        let has = |trial: &&Trial| wanted.is_none_or(|feature| trial.features.has(feature));
        trials.iter().filter(has).map(|trial| trial.seconds).sum()
    };
    let names = String::from_iter(features.iter().map(|it| format!("{:>11.10}", it.name())));
    println!("{:<32}{:>5}{:>10}{names}", "bug", "seen", "programs");
    let (mut total, mut shares) = (0.0, vec![0.0; features.len()]);
    for (bug, hits) in bugs.iter().zip(hits) {
        let tried = hits.get(ENOUGH - 1).map_or(trials.len(), |last| last + 1);
        let wait = tried as f64 / (hits.len() as f64).max(0.5);
        let mut cells = String::new();
        for (&feature, share) in features.iter().zip(&mut shares) {
            let count = hits.iter().filter(|&&hit| trials[hit].features.has(feature)).count();
            *share += count as f64 / hits.len().max(1) as f64;
            cells += &format!("{count:>11}");
        }
        println!("{:<32}{:>5}{wait:>10.0}{cells}", bug.info().name, hits.len());
        total += wait;
    }
    let (seconds, seen) = (cost(trials, None), hits.iter().filter(|it| !it.is_empty()).count());
    let times = Vec::from_iter(features.iter().map(|&it| cost(trials, Some(it)) / seconds));
    let row = |cells: &mut dyn Iterator<Item = f64>| {
        String::from_iter(cells.map(|it| format!("{it:>11.2}")))
    };
    println!("{:<47}{}", "share of the time", row(&mut times.iter().copied()));
    let mut yields = shares.iter().zip(&times).map(|(share, time)| share / seen as f64 / time);
    println!("{:<47}{}", "yield", row(&mut yields));
    let each = 1000.0 * seconds / trials.len() as f64;
    println!("{seen} of {} seen, in {total:.0} programs for all, at {each:.2} ms", bugs.len());
}
