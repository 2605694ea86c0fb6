//! What the provers prove and what it costs: `cargo bench --bench proofs [damage [COUNT] | llvm [COUNT] | edits [COUNT] [STAGE...]]`.

use std::collections::BTreeMap;
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use arbitrary::Unstructured;
use phizz_campaign::Plan;
use phizz_case::{Reference, Seed};
use phizz_generators::{damage_module, damage_sequence, parallel_move};
use phizz_interpreter::{Ending, Interpreter};
use phizz_ir::moves::Sequence;
use phizz_ir::{Function, Module, verify};
use phizz_passes::analysis::{Dominators, reverse_postorder};
use phizz_passes::deconstruct::Strategy;
use phizz_process::cpu_time;
use phizz_smt::{Budget, edit, moves};
use phizz_subjects::BuiltIn;
use phizz_subjects::pipeline::{Pipeline, Stage};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[path = "../tests/provers/llvm_damage.rs"]
mod llvm_damage;
#[path = "../tests/provers/simulate.rs"]
mod simulate;

const SEED: u64 = 1;

const LOCATIONS: usize = 8;
const EDITS_OF_A_STAGE: usize = 100;
const MOST_PROGRAMS: u64 = 5000;
const DAMAGED: u64 = 10_000;

/// Damage is mostly refuted at once or not at all, so the search gets little. Induction, which is
/// the part that could call it proved, has the same tactics with any budget.
const DAMAGE_OPTIONS: edit::Options =
    edit::Options { budget: Budget(100_000), bound: 2_000, keep_queries: false };

const LLVM_OPTIONS: edit::Options = edit::Options { budget: Budget(1_000_000), ..DAMAGE_OPTIONS };

/// Z3 does not count all that it builds, so the provers always run under a memory limit.
const MEMORY: u64 = 4 << 30;

fn main() {
    setrlimit(Resource::Data, Rlimit { current: Some(MEMORY), ..getrlimit(Resource::Data) })
        .expect("a limit can be lowered");
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, part) in
        [("edits", edit_rates as fn()), ("damage", damage), ("llvm", damage_to_llvm)]
    {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            part();
        }
    }
}

/// The number on the command line, if there is one.
fn count_or<T: FromStr>(default: T) -> T {
    std::env::args().find_map(|word| word.parse().ok()).unwrap_or(default)
}

fn bytes(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn resolved(seed: u64) -> Sequence {
    let move_problem =
        phizz_case::MoveProblem(parallel_move(&mut Unstructured::new(&bytes(seed)), LOCATIONS));
    move_problem.resolve(Strategy::ALL[seed as usize % Strategy::ALL.len()])
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = cpu_time();
    (work(), cpu_time() - start)
}

/// Each stage that changes the program under the campaign's first configuration for it.
fn edits(plan: &Plan, program: u64, module: &Module) -> Vec<(&'static str, Module, Module)> {
    let config = BuiltIn::default().config(Seed(plan.seed), 4 * program, plan.proving);
    let mut pipeline = Pipeline::new(module, &config);
    let edit = |stage: Stage| {
        let before = pipeline.module.clone();
        (!pipeline.run(stage).is_empty()).then(|| (stage.name(), before, pipeline.module.clone()))
    };
    Stage::all(&config).filter_map(edit).collect()
}

/// Whether it has a cycle, and whether it has one with several entries.
fn loops(function: &Function) -> [bool; 2] {
    let (cfg, order) = (function.cfg(), reverse_postorder(function.cfg()));
    let (dominators, mut found) = (Dominators::of(cfg), [false; 2]);
    for (index, &block) in order.iter().enumerate() {
        for target in cfg.successors(block).filter(|target| order[..=index].contains(target)) {
            found = [true, found[1] || !dominators.dominates(target, block)];
        }
    }
    found
}

#[derive(Default)]
struct Row {
    times: Vec<Duration>,
    /// Proved, refuted, bounded and unknown.
    verdicts: [usize; 4],
    with_z3: usize,
    /// Edits of irreducible functions, and those of them proved.
    irreducible: [usize; 2],
}

fn rank(verdict: &edit::EditVerdict) -> usize {
    match verdict {
        edit::EditVerdict::Proved(_) => 0,
        edit::EditVerdict::Refuted(_) => 1,
        edit::EditVerdict::Bounded { .. } => 2,
        edit::EditVerdict::Unknown => 3,
    }
}

/// An edit counts if it changes a function that has a loop. Where stages are named, each obstacle is shown.
/// It is proved only if the whole module is.
fn edit_rates() {
    let (plan, mut rows) = (Plan::new(SEED), BTreeMap::<&str, Row>::new());
    let options = edit::Options { budget: Budget(2_000_000), ..edit::Options::default() };
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).skip(1).collect();
    let count = count_or(EDITS_OF_A_STAGE);
    let stages: Vec<&str> =
        words.iter().map(String::as_str).filter(|word| word.parse::<usize>().is_err()).collect();
    for program in 0..MOST_PROGRAMS {
        for (stage, before, after) in edits(&plan, program, &plan.draft(program).program.module) {
            let changed = before
                .functions
                .values()
                .zip(after.functions.values())
                .filter(|(old, new)| old.revision() != new.revision());
            let [has_loop, is_irreducible] =
                changed.map(|(old, _)| loops(old)).max().unwrap_or_default();
            let is_wanted = (stages.is_empty() || stages.contains(&stage))
                && rows.get(stage).is_none_or(|row| row.times.len() < count);
            if !has_loop || !is_wanted {
                continue;
            }
            let (outcome, time) = timed(|| {
                edit::prove(&before, &after, &options).expect("no stage changes an interface")
            });
            let (row, rank) = (rows.entry(stage).or_default(), rank(&outcome.verdict));
            outcome
                .obstacle
                .iter()
                .filter(|_| !stages.is_empty())
                .for_each(|obstacle| eprintln!("{stage}, program {program}: {obstacle}"));
            row.times.push(time);
            row.verdicts[rank] += 1;
            row.with_z3 += usize::from(
                rank == 0
                    && !matches!(
                        outcome.verdict,
                        edit::EditVerdict::Proved(edit::Method::Congruence)
                    ),
            );
            row.irreducible[0] += usize::from(is_irreducible);
            row.irreducible[1] += usize::from(is_irreducible && rank == 0);
        }
    }
    println!(
        "stage            edits  proved  refuted bounded unknown  needed Z3  irreducible  median ms"
    );
    for (
        stage,
        Row {
            mut times,
            verdicts: [proved, refuted, bounded, unknown],
            with_z3,
            irreducible: [all, some],
        },
    ) in rows
    {
        times.sort();
        let (count, median) = (times.len(), times[times.len() / 2].as_secs_f64() * 1000.0);
        let share = 100.0 * proved as f64 / count as f64;
        println!(
            "{stage:<16}{count:>6}{share:>7.1}%{refuted:>9}{bounded:>8}{unknown:>8}{with_z3:>11}{some:>6} of {all:<4}{median:>10.1}"
        );
    }
}

fn differs(reference: &Reference<'_>, damaged: &Module) -> bool {
    let interpreter = Interpreter::new(damaged, 0);
    reference.samples.iter().any(|sample| {
        let callee =
            damaged.function_named(&sample.input.function).expect("no function is removed");
        let actual =
            interpreter.run(callee, &sample.input.bits(), sample.generous_fuel()).behaviour;
        !matches!(actual.ending, Ending::Undecided(_))
            && sample.behaviour.difference(&actual).is_some()
    })
}

/// The provers get no help from the test that showed the difference.
fn damage() {
    let count = count_or(DAMAGED);
    let is_refuted = |seed: u64| {
        let mut sequence = resolved(seed);
        damage_sequence(&mut sequence, &mut Unstructured::new(&bytes(!seed)));
        simulate::fails_a_test(&sequence).then(|| match moves::prove(&sequence, Budget::DEFAULT) {
            Ok(moves::MoveVerdict::Refuted(refutation)) => {
                simulate::fails_from(&sequence, &refutation.start)
            }
            _ => false,
        })
    };
    let refuted =
        (0..).filter_map(is_refuted).take(count as usize).filter(|&replays| replays).count();
    println!(
        "of {count} damaged move sequences that testing shows to differ, {refuted} are refuted and replay"
    );

    let (plan, mut verdicts, mut replayed) = (Plan::new(SEED), [0; 4], 0);
    let mut seeds = 0..;
    for program in 0.. {
        let draft = plan.draft(program);
        let reference = draft.reference();
        for ((_, before, mut after), seed) in
            edits(&plan, program, &draft.program.module).into_iter().zip(&mut seeds)
        {
            damage_module(&mut after, &mut Unstructured::new(&bytes(seed)));
            if verify(&after).is_err()
                || !differs(&reference, &after)
                || verdicts.iter().sum::<u64>() == count
            {
                continue;
            }
            let verdict = edit::prove(&before, &after, &DAMAGE_OPTIONS)
                .expect("damage changes no interface")
                .verdict;
            verdicts[rank(&verdict)] += 1;
            if let edit::EditVerdict::Proved(_) = verdict {
                eprintln!("wrongly proved:\n{before}\n{after}");
            } else if let edit::EditVerdict::Refuted(found) = verdict {
                let run = |module| {
                    Interpreter::new(module, 0)
                        .run_in(found.function, &found.world, 50_000_000)
                        .behaviour
                };
                replayed += u64::from(
                    run(&before).is_defined() && run(&before).difference(&run(&after)).is_some(),
                );
            }
        }
        if verdicts.iter().sum::<u64>() == count {
            break;
        }
    }
    let [proved, refuted, bounded, unknown] = verdicts;
    println!(
        "of {count} damaged edits that testing shows to differ: {proved} proved, {refuted} refuted ({replayed} replay), {bounded} bounded, {unknown} unknown"
    );
}

/// Half of the edits are damage alone, which leaves the prover the least to tell the two apart by. In the rest, `opt`
/// has been over the text first.
fn damage_to_llvm() {
    let count = count_or(DAMAGED);
    let (mut random, mut verdicts) =
        (fastrand::Rng::with_seed(SEED), [[0_u64; 4]; llvm_damage::DAMAGE.len()]);
    let share = count / verdicts.len() as u64;
    while verdicts.iter().any(|counts| counts.iter().sum::<u64>() < share) {
        let text = llvm_damage::program(&mut random);
        let before = llvm_damage::read(&text).expect("the programs are valid");
        let edit = if random.bool() { optimized(&text) } else { text.clone() };
        for (kind, counts) in verdicts.iter_mut().enumerate() {
            for _ in 0..4 {
                if counts.iter().sum::<u64>() < share
                    && let Some(damaged) = llvm_damage::damaged(&edit, kind, &mut random)
                    && let Some(after) = llvm_damage::read(&damaged)
                        .filter(|after| edit::check_interfaces(&before, after).is_ok())
                    && llvm_damage::testing_shows(&before, &after, &mut random)
                {
                    let verdict = edit::prove(&before, &after, &LLVM_OPTIONS)
                        .expect("the interfaces agree")
                        .verdict;
                    counts[rank(&verdict)] += 1;
                    if rank(&verdict) == 0 {
                        eprintln!("wrongly proved:\n{text}\n{damaged}");
                    }
                }
            }
        }
    }
    for ((kind, _), [proved, refuted, bounded, unknown]) in llvm_damage::DAMAGE.iter().zip(verdicts)
    {
        println!(
            "of {share} edits of LLVM text with damage to {kind}: {proved} proved, {refuted} refuted, {bounded} bounded, {unknown} unknown"
        );
    }
}

fn optimized(text: &str) -> String {
    let file = tempfile::NamedTempFile::new().expect("there is room for a file");
    std::fs::write(&file, text).expect("there is room for a file");
    let passes =
        "-passes=function(instcombine<no-verify-fixpoint>,early-cse),cgscc(function-attrs)";
    let output = Command::new("opt-22")
        .args(["-S", passes])
        .arg(file.path())
        .output()
        .expect("opt-22 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("it writes text")
}
