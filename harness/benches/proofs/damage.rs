//! Damages moves and edits at random, keeps those that testing shows to be wrong, and gives them to the provers.
//!
//! The provers get no help from the test, and must prove none.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use phizz_campaign::Plan;
use phizz_case::{CaseFile, Input, Language, MoveProblem, SsaStyle};
use phizz_generators::{damage_module, damage_sequence, parallel_move};
use phizz_interpreter::{Argument, Ruling, Trial, World};
use phizz_ir::{Module, verify};
use phizz_passes::deconstruct::Strategy;
use phizz_smt::{Budget, edit, moves};
use phizz_subjects::TextPass;
use rustc_hash::FxHashSet;

use crate::opt::{PASSES, command, optimized, short_name};
use crate::{Request, SEED, Verdicts, llvm_damage, rank, simulate, stages};

const LOCATIONS: usize = 8;
const DAMAGED: usize = 10_000;

/// In a small program, damage lies close to the edit, and little else can make a proof fail.
const SIZE: usize = 20;
const LARGEST: usize = 80;
/// How often one edit is damaged, and how many of its program's inputs may show that.
const TRIES: u64 = 128;
const INPUTS: usize = 6;
const FUEL: u64 = 20_000;

/// Damage is mostly refuted at once or not at all, so the search gets little. Induction, which is
/// the part that could call it proved, has the same tactics with any budget.
const OPTIONS: edit::Options =
    edit::Options { budget: Budget(50_000), bound: 200, keep_queries: false };

const LLVM_OPTIONS: edit::Options = edit::Options { budget: Budget(1_000_000), ..OPTIONS };

fn bytes(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub(crate) fn to_moves(request: &Request) {
    let count = request.count.unwrap_or(DAMAGED);
    let is_refuted = |seed: u64| {
        let problem = MoveProblem(parallel_move(&mut Unstructured::new(&bytes(seed)), LOCATIONS));
        let mut sequence = problem.resolve(Strategy::ALL[seed as usize % Strategy::ALL.len()]);
        damage_sequence(&mut sequence, &mut Unstructured::new(&bytes(!seed)));
        simulate::fails_a_test(&sequence).then(|| match moves::prove(&sequence, Budget::DEFAULT) {
            Ok(moves::MoveVerdict::Refuted(refutation)) => {
                simulate::fails_from(&sequence, &refutation.start)
            }
            _ => false,
        })
    };
    let refuted = (0..).filter_map(is_refuted).take(count).filter(|&replays| replays).count();
    println!(
        "of {count} damaged move sequences that testing shows to differ, {refuted} are refuted and replay"
    );
}

/// Takes turns between the built-in stages and the passes of `opt`, so that each format gets half of the damage.
pub(crate) fn to_edits(request: &Request) {
    let small = |mut plan: Plan| {
        plan.generator.size = SIZE;
        plan
    };
    let own = small(Plan::new(SEED));
    let theirs = PASSES.map(|(pass, style)| {
        (
            pass,
            style,
            small(Plan::of(SEED, TextPass::command(&command(pass), Language::Llvm, style))),
        )
    });
    let mut rows: [BTreeMap<&str, Verdicts>; 2] = Default::default();
    let total = |rows: &BTreeMap<&str, Verdicts>| rows.values().flatten().sum::<usize>();
    let half = request.count.unwrap_or(DAMAGED) / 2;
    for program in 0.. {
        let counts = rows.each_ref().map(total);
        let (format, room) = (usize::from(counts[1] < counts[0]), half - counts[0].min(counts[1]));
        if room == 0 {
            break;
        }
        let (pass, style, plan) = &theirs[program as usize % theirs.len()];
        let (inputs, edits) = match format {
            0 => own_edits(&own, program),
            _ => edit_by_opt(plan, program, pass, *style),
        };
        let verdicts = edits.iter().filter(|(_, before, after)| is_a_target(before, after));
        let verdicts = verdicts.flat_map(|(name, before, after)| {
            let damaged = shown_wrong(before, after, &inputs, program);
            damaged.map(move |damaged| (*name, judge(before, &damaged)))
        });
        for (name, rank) in verdicts.take(room) {
            rows[format].entry(name).or_default()[rank] += 1;
        }
    }
    for (rows, what) in rows.iter().zip(["built-in stages", "passes of opt"]) {
        let [proved, refuted, bounded, unknown]: Verdicts =
            std::array::from_fn(|rank| rows.values().map(|it| it[rank]).sum());
        let least = rows.values().map(|it| it.iter().sum::<usize>()).min().unwrap_or(0);
        println!(
            "of {half} damaged edits by {} {what}, at least {least} by each: {proved} proved, {refuted} refuted, {bounded} bounded, {unknown} unknown",
            rows.len()
        );
    }
}

/// Some of a program's inputs, and its edits, each with the name of what made it.
type Edits = (Vec<Input>, Vec<(&'static str, Module, Module)>);

fn own_edits(plan: &Plan, program: u64) -> Edits {
    let draft = plan.draft(program);
    let inputs = draft.reference().samples.into_iter().map(|sample| sample.input).collect();
    (inputs, stages::edits(plan, program, &draft.program.module))
}

fn edit_by_opt(plan: &Plan, program: u64, pass: &'static str, style: SsaStyle) -> Edits {
    let draft = plan.draft(program);
    let runs = draft.reference().stated_runs();
    let mut file = CaseFile { module: draft.program.module, runs, ..CaseFile::default() };
    plan.subject.description().dialect.adapt(&mut file);
    let text = file.write(Language::Llvm, style).expect("the program suits the format");
    let before = llvm_damage::read(&text).filter(is_small);
    let modules =
        before.and_then(|before| Some((before, llvm_damage::read(&optimized(&text, pass))?)));
    let size = |module: &Module| module.to_string().len();
    let edit = modules.filter(|(before, after)| size(before) != size(after));
    let edit = edit.map(|(before, after)| (short_name(pass), before, after));
    (file.runs.into_iter().map(|(input, _)| input).collect(), Vec::from_iter(edit))
}

fn is_small(module: &Module) -> bool {
    module.ops().count() <= LARGEST
}

/// Damage to an edit that is not proved anyway would test nothing.
fn is_a_target(before: &Module, after: &Module) -> bool {
    let is_proved = |it: edit::ProofAttempt| matches!(it.verdict, edit::EditVerdict::Proved(_));
    is_small(before) && edit::prove(before, after, &OPTIONS).is_ok_and(is_proved)
}

/// Different damaged copies of `after`, each of which is wrong on one of the `inputs`.
fn shown_wrong<'a>(
    before: &'a Module,
    after: &'a Module,
    inputs: &'a [Input],
    program: u64,
) -> impl Iterator<Item = Module> + 'a {
    let mut seen = FxHashSet::default();
    let damaged = (program * TRIES..).take(TRIES as usize).map(|seed| {
        let mut damaged = after.clone();
        damage_module(&mut damaged, &mut Unstructured::new(&bytes(seed)));
        damaged
    });
    damaged.filter(move |damaged| {
        verify(damaged).is_ok()
            && differs([before, damaged], inputs)
            && seen.insert(damaged.to_string())
    })
}

fn differs(modules: [&Module; 2], inputs: &[Input]) -> bool {
    let trial = Trial::new(modules[0], modules[1]);
    inputs.iter().rev().take(INPUTS).any(|input| {
        let [Some(old), Some(new)] = modules.map(|it| it.function_named(&input.function)) else {
            return false;
        };
        let arguments = input.bits().into_iter().map(Argument::Number).collect();
        let world = World { arguments, ..World::default() };
        let run = trial.run_original(old, &world, FUEL);
        matches!(trial.judge([old, new], &world, &run, FUEL), Ruling::Differs(_))
    })
}

fn judge(before: &Module, damaged: &Module) -> usize {
    let attempt = edit::prove(before, damaged, &OPTIONS).expect("damage changes no interface");
    if let edit::EditVerdict::Proved(_) = attempt.verdict {
        eprintln!("wrongly proved:\n{before}\n{damaged}");
    }
    rank(&attempt.verdict)
}

/// Half of the edits are damage alone, which leaves the prover the least to tell the two apart by. In the rest, `opt`
/// has been over the text first.
pub(crate) fn to_llvm_text(request: &Request) {
    let count = request.count.unwrap_or(DAMAGED);
    let passes = "function(instcombine<no-verify-fixpoint>,early-cse),cgscc(function-attrs)";
    let (mut random, mut verdicts) =
        (fastrand::Rng::with_seed(SEED), [[0; 4]; llvm_damage::DAMAGE.len()]);
    let share = count / verdicts.len();
    while verdicts.iter().any(|counts| counts.iter().sum::<usize>() < share) {
        let text = llvm_damage::program(&mut random);
        let before = llvm_damage::read(&text).expect("the programs are valid");
        let edit = if random.bool() { optimized(&text, passes) } else { text.clone() };
        for (kind, counts) in verdicts.iter_mut().enumerate() {
            for _ in 0..4 {
                if counts.iter().sum::<usize>() < share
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
