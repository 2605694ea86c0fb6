//! Damages moves and edits at random, keeps those that testing shows to be wrong, and gives them to the provers.
//!
//! The provers get no help from the test, and must prove none.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arbitrary::Unstructured;
use phizz_campaign::Plan;
use phizz_case::{CaseFile, Input, Language, MoveProblem, SsaStyle};
use phizz_generators::{damage_module, damage_sequence, parallel_move};
use phizz_interpreter::{Argument, Ruling, Trial, World};
use phizz_ir::{Constant, Foreign, Function, Inst, Module, Op, verify};
use phizz_passes::deconstruct::Strategy;
use phizz_smt::{Budget, edit, moves};
use phizz_subjects::TextPass;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::opt::{PASSES, command, optimized, short_name};
use crate::{Request, SEED, Verdicts, llvm_damage, rank, simulate, stages};

const LOCATIONS: usize = 8;
const DAMAGED: usize = 10_000;

/// In a small program, damage lies close to the edit, and little else can make a proof fail.
const SIZE: usize = 20;
const SMALL: usize = 60;
/// Some passes have work only in larger programs, so each pass starts with a few of those.
const LARGE: usize = 400;
const FROM_LARGE: usize = 200;
/// How many programs are worked on at a time.
const BATCH: u64 = 48;
/// How often one edit is damaged, and how many of its program's inputs may show that.
const TRIES: u64 = 128;
const INPUTS: usize = 6;
const FUEL: u64 = 20_000;

/// A false proof would be much like the true one. So damage gets the first of these budgets of which half proves the
/// edit itself. An edit that is not proved at all would test nothing.
const BUDGETS: [u32; 3] = [5_000, 20_000, 100_000];
const BOUND: u64 = 200;

const LLVM_OPTIONS: edit::Options =
    edit::Options { budget: Budget(1_000_000), bound: 2_000, keep_queries: false };

/// The verdicts on the damaged edits of each pass.
type Rows = BTreeMap<&'static str, Verdicts>;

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
    let (mut rows, mut next): ([Rows; 2], _) = (Default::default(), [request.first; 2]);
    let half = request.count.unwrap_or(DAMAGED) / 2;
    loop {
        let counts = rows.each_ref().map(|rows| rows.values().flatten().sum::<usize>());
        let format = usize::from(counts[1] < counts[0]);
        if counts[format] == half {
            break;
        }
        let fits = |name: &str, module: &Module| {
            let count = rows[format].get(name).map_or(0, |it| it.iter().sum());
            module.ops().count() <= if count < FROM_LARGE { LARGE } else { SMALL }
        };
        let verdicts = |program: u64| {
            let (pass, style, plan) = &theirs[program as usize % theirs.len()];
            let (inputs, mut edits) = match format {
                0 => own_edits(&own, program),
                _ => edit_by_opt(plan, program, (pass, *style), fits),
            };
            edits.retain(|(name, before, _)| fits(name, before));
            let ranks = edits.iter().flat_map(|(name, before, after)| {
                judge([before, after], &inputs, program).into_iter().map(|rank| (*name, rank))
            });
            Vec::from_iter(ranks)
        };
        let batch =
            Vec::from_iter(next[format]..next[format] + BATCH).into_par_iter().with_max_len(1);
        let found: Vec<(&str, usize)> = batch.flat_map_iter(verdicts).collect();
        for (name, rank) in found.into_iter().take(half - counts[format]) {
            rows[format].entry(name).or_default()[rank] += 1;
        }
        next[format] += BATCH;
        eprint!("{}", summary(&rows));
    }
    print!("{}", summary(&rows));
}

fn summary(rows: &[Rows; 2]) -> String {
    let line = |(rows, what): (&Rows, &str)| {
        let verdicts @ [proved, refuted, bounded, unknown]: Verdicts =
            std::array::from_fn(|rank| rows.values().map(|it| it[rank]).sum());
        let least = rows.values().map(|it| it.iter().sum::<usize>()).min().unwrap_or(0);
        format!(
            "of {} damaged edits by {} {what}, at least {least} by each: {proved} proved, {refuted} refuted, {bounded} bounded, {unknown} unknown\n",
            verdicts.iter().sum::<usize>(),
            rows.len()
        )
    };
    rows.iter().zip(["built-in stages", "passes of opt"]).map(line).collect()
}

/// Some of a program's inputs, and its edits, each with the name of what made it.
type Edits = (Vec<Input>, Vec<(&'static str, Module, Module)>);

fn own_edits(plan: &Plan, program: u64) -> Edits {
    let draft = plan.draft(program);
    let inputs = draft.reference().samples.into_iter().map(|sample| sample.input).collect();
    (inputs, stages::edits(plan, program, &draft.program.module))
}

fn edit_by_opt(
    plan: &Plan,
    program: u64,
    (pass, style): (&'static str, SsaStyle),
    fits: impl Fn(&str, &Module) -> bool,
) -> Edits {
    let draft = plan.draft(program);
    let runs = draft.reference().stated_runs();
    let mut file = CaseFile { module: draft.program.module, runs, ..CaseFile::default() };
    plan.subject.description().dialect.adapt(&mut file);
    let text = file.write(Language::Llvm, style).expect("the program suits the format");
    let before = llvm_damage::read(&text).filter(|it| fits(short_name(pass), it));
    let modules =
        before.and_then(|before| Some((before, llvm_damage::read(&optimized(&text, pass))?)));
    let size = |module: &Module| module.to_string().len();
    let edit = modules.filter(|(before, after)| size(before) != size(after));
    let edit = edit.map(|(before, after)| (short_name(pass), before, after));
    (file.runs.into_iter().map(|(input, _)| input).collect(), Vec::from_iter(edit))
}

/// The ranks of the verdicts on different damaged copies of the edit, each of which is wrong on one of the `inputs`.
fn judge([before, after]: [&Module; 2], inputs: &[Input], program: u64) -> Vec<usize> {
    let prove = |edit: &Module, budget: u32| {
        let options = edit::Options { budget: Budget(budget), bound: BOUND, keep_queries: false };
        edit::prove(before, edit, &options).map(|attempt| rank(&attempt.verdict))
    };
    let suffices = |&budget: &u32| prove(after, budget / 2).is_ok_and(|rank| rank == 0);
    let Some(budget) = BUDGETS.into_iter().find(suffices) else { return Vec::new() };
    let (mut seen, mut ranks) = (FxHashSet::default(), Vec::new());
    for seed in (program * TRIES..).take(TRIES as usize) {
        let mut damaged = after.clone();
        damage_module(&mut damaged, &mut Unstructured::new(&bytes(seed)));
        if is_valid(&damaged)
            && differs([before, &damaged], inputs)
            && seen.insert(damaged.to_string())
        {
            // A panic is a bug to look into, but not worth the hours that a run has taken so far.
            match catch_unwind(AssertUnwindSafe(|| prove(&damaged, budget).ok())).ok().flatten() {
                None => eprintln!("no verdict:\n{before}\n{damaged}"),
                Some(0) => {
                    eprintln!("wrongly proved:\n{before}\n{damaged}");
                    ranks.push(0);
                }
                Some(rank) => ranks.push(rank),
            }
        }
    }
    ranks
}

/// A lifetime marker that a reader has made always names its slot.
fn is_valid(module: &Module) -> bool {
    let names_slots = |function: &Function| {
        let is_marker = |&inst: &Inst| {
            matches!(function.op(inst), Op::Foreign(Foreign::LifetimeStart | Foreign::LifetimeEnd))
        };
        function.insts().filter(is_marker).all(|inst| {
            matches!(function.as_constant(function.operands(inst)[0]), Some(Constant::Slot(_)))
        })
    };
    verify(module).is_ok() && module.functions.values().all(names_slots)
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
