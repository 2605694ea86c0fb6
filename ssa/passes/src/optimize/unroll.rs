//! `unroll`: copies the body of a small innermost loop. The loop is first put in loop-closed form, so
//! that only the Φs at its exits need new inputs.
//!
//! Trips are counted by simulating the values that constants decide, so a counter that wraps or steps
//! oddly is counted correctly. A loop with few trips is peeled that many times, and disappears. Any
//! other loop gets more copies of its body inside the cycle. Each copy keeps its exit tests, except
//! where the trip count shows that the test cannot leave in that copy.

use phizz_ir::{Binary, Block, Edge, Function, Inst, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fold::{as_signed, evaluate, fold};
use super::lcssa::close;
use crate::analysis::{Analyses, Dominators, Loop, Loops, Scheduler};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::{Substitution, Updater, funnel, replicate};

crate::rewrite_kinds! {
    UNROLLED_WHOLLY "unrolled wholly";
    UNROLLED_IN_PART "unrolled in part";
}

/// The most instructions that a loop may grow to, when it is unrolled wholly and when it is unrolled in
/// part.
const MOST_PEELED: usize = 160;
const MOST_IN_A_CYCLE: usize = 64;
const MOST_COPIES_IN_A_CYCLE: usize = 4;
const MOST_COUNTED_TRIPS: usize = 64;

/// A branch that every whole trip passes, and that leaves the loop on trip number `trips`.
#[derive(Clone, Copy)]
struct Exit {
    block: Block,
    /// The index of the branch's edge that leaves the loop.
    way: usize,
    trips: usize,
}

#[derive(Clone, Copy)]
enum Plan {
    Peel(Exit),
    Repeat { copies: usize, exit: Option<Exit> },
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    let (loops, mut scheduler) = (analyses.loops(function.cfg()), Scheduler::default());
    let innermost = loops.all().rev().filter(|&this| loops.is_innermost(this));
    let plans: Vec<(Loop, Plan)> = innermost
        .filter_map(|this| Some((this, plan(function, &dominators, &loops, this, &mut scheduler)?)))
        .collect();
    if plans.is_empty() {
        return;
    }
    // The plans are in descending order of their loops.
    let is_planned = |this: Loop| plans.binary_search_by(|&(other, _)| this.cmp(&other)).is_ok();
    close(function, analyses, &loops, |this| is_planned(this) && !planted(Bug::UnrolledWhileOpen));

    let (mut updater, mut headers) = (Updater::default(), Vec::new());
    for &(this, plan) in &plans {
        let (entries, latches) = loops.entries_and_latches(function.cfg(), this);
        let latch = funnel(function, &latches);
        let mut region = loops.blocks(this).to_vec();
        region.extend(
            Some(function.cfg().source(latch)).filter(|&block| !loops.contains(this, block)),
        );
        // The edge that each copy's counted test never takes. They are deleted last, because the
        // original must stay whole while it is copied.
        let mut untaken = Vec::new();
        let test = |function: &Function, exit: Exit, leaves: bool| {
            function.cfg().out_edges(exit.block)[exit.way ^ usize::from(leaves)]
        };
        match plan {
            Plan::Peel(exit) => {
                let mut entry = funnel(function, &entries);
                for trip in 1..=exit.trips {
                    let replica = replicate(function, &region, entry);
                    untaken.push(replica.edge(test(function, exit, trip == exit.trips)));
                    headers.push(replica.block(region[0]));
                    entry = replica.edge(latch);
                    if trip == exit.trips && planted(Bug::DecidedExitServesAll) {
                        let taken = replica.edge(test(function, exit, false));
                        for phi in function.phis(function.cfg().target(taken)).to_vec() {
                            let input = function.phi_input(phi, taken);
                            function.map_operands(phi, |_| input);
                        }
                    }
                }
            }
            Plan::Repeat { copies, exit } => {
                let stays = |copy: usize| {
                    exit.filter(|exit| {
                        (exit.trips - usize::from(!planted(Bug::ExitInWrongCopy))) % copies != copy
                    })
                };
                // Each copy is inserted straight after the original, so the last one is made first.
                for copy in (1..copies).rev() {
                    let replica = replicate(function, &region, latch);
                    untaken
                        .extend(stays(copy).map(|exit| replica.edge(test(function, exit, false))));
                    headers.push(replica.block(region[0]));
                }
                untaken.extend(stays(0).map(|exit| test(function, exit, false)));
            }
        }
        untaken.into_iter().for_each(|edge| {
            updater.delete_edges(function, function.cfg().source(edge), |other| other == edge)
        });
    }
    updater.commit(function, analyses);
    let mut substitution = Substitution::default();
    headers.into_iter().for_each(|block| substitution.dissolve_phis(function, block));
    substitution.apply(function);
}

fn plan(
    function: &Function,
    dominators: &Dominators,
    loops: &Loops,
    this: Loop,
    scheduler: &mut Scheduler,
) -> Option<Plan> {
    let insts = Some(scheduler.all(function, loops.blocks(this)))
        .filter(|insts| insts.len() <= MOST_PEELED)?;
    match count_trips(function, dominators, loops, this, &insts) {
        Some(exit) if exit.trips * insts.len() <= MOST_PEELED => {
            allow(UNROLLED_WHOLLY).then_some(Plan::Peel(exit))
        }
        exit => {
            let copies = (MOST_IN_A_CYCLE / insts.len()).min(MOST_COPIES_IN_A_CYCLE);
            (copies > 1 && allow(UNROLLED_IN_PART)).then_some(Plan::Repeat { copies, exit })
        }
    }
}

type Known = FxHashMap<Value, u128>;

/// The number that `phi` gets on all of `edges`, if it is the same.
fn merged(function: &Function, phi: Inst, edges: &[Edge], known: &Known) -> Option<u128> {
    let mut inputs = edges
        .iter()
        .map(|&edge| function.phi_input(phi, edge))
        .map(|input| function.as_int(input).or(known.get(&input).copied()));
    inputs.next()?.filter(|&first| inputs.all(|input| input == Some(first)))
}

fn count_trips(
    function: &Function,
    dominators: &Dominators,
    loops: &Loops,
    this: Loop,
    insts: &[Inst],
) -> Option<Exit> {
    let (cfg, header) = (function.cfg(), loops.header(this));
    let (entries, mut latches) = loops.entries_and_latches(cfg, this);
    if planted(Bug::OnlyLatchAssumed) {
        latches.drain(..latches.len() - 1);
    }
    let is_test = |&block: &Block| {
        function.op(function.terminator(block)) == Op::Branch
            && latches.iter().all(|&latch| dominators.dominates(block, cfg.source(latch)))
    };
    let mut tests: Vec<Block> = loops.blocks(this).iter().copied().filter(is_test).collect();
    let insts = deciding(function, insts, &tests);
    let (mut known, mut before) = (Known::default(), Known::default());
    for trips in 1..=MOST_COUNTED_TRIPS {
        std::mem::swap(&mut known, &mut before);
        known.clear();
        for &inst in &insts {
            let bits = match (function.op(inst), function.block_of(inst)?) {
                (Op::Phi, block) if block == header => {
                    merged(function, inst, if trips == 1 { &entries } else { &latches }, &before)
                }
                (Op::Phi, block) => merged(function, inst, cfg.in_edges(block), &known),
                (Op::Binary(op), _)
                    if let Some(bits) = misjudged_step(function, op, inst, &known) =>
                {
                    Some(bits)
                }
                (op @ Op::Compare(_), _) if planted(Bug::BoundSignExtended) => {
                    misjudged_test(function, op, inst, &known)
                }
                _ => evaluate(function, inst, |operand| known.get(&operand).copied()),
            };
            known.extend(bits.map(|bits| (function.result(inst), bits)));
        }
        let way = |block: Block| {
            let condition = function.operands(function.terminator(block))[0];
            function
                .as_int(condition)
                .or(known.get(&condition).copied())
                .map(|holds| usize::from(holds == 0))
        };
        // A test whose outcome was ever unknown may already have left the loop, so it cannot give a
        // count.
        tests.retain(|&block| way(block).is_some());
        tests.first()?;
        let mut exits =
            tests.iter().filter_map(|&block| Some(Exit { block, way: way(block)?, trips }));
        if let Some(exit) = exits
            .find(|exit| !loops.contains(this, cfg.target(cfg.out_edges(exit.block)[exit.way])))
        {
            return Some(exit);
        }
    }
    None
}

/// Those of `insts` that the branches of `tests` depend on. Only they need to be simulated.
fn deciding(function: &Function, insts: &[Inst], tests: &[Block]) -> Vec<Inst> {
    let mut others = FxHashSet::from_iter(insts.iter().copied());
    let mut pending = Vec::from_iter(tests.iter().map(|&block| function.terminator(block)));
    while let Some(inst) = pending.pop() {
        let sources = function.data_operands(inst).iter().filter_map(|&it| function.definition(it));
        pending.extend(sources.filter(|source| others.remove(source)));
    }
    insts.iter().copied().filter(|inst| !others.contains(inst)).collect()
}

/// The wrong result that a planted bug computes for a counter's step.
fn misjudged_step(function: &Function, op: Binary, inst: Inst, known: &Known) -> Option<u128> {
    let step: fn(i128, i128, i128) -> i128 = match op {
        Binary::Sub if planted(Bug::StepDirection) => {
            |from, by, _| from.wrapping_sub(by.wrapping_abs())
        }
        Binary::Add if planted(Bug::CounterSaturates) => {
            |from, by, max| from.saturating_add(by).clamp(!max, max)
        }
        _ => return None,
    };
    let (ty, operands) = (function.ty(function.result(inst)), function.operands(inst));
    let [from, by] =
        [*known.get(&operands[0])?, function.as_int(operands[1])?].map(|bits| ty.to_number(bits));
    Some(step(from, by, (ty.mask() / 2) as i128) as u128 & ty.mask())
}

/// The outcome that a planted bug gives a comparison, by reading narrow operands as signed.
fn misjudged_test(function: &Function, op: Op, inst: Inst, known: &Known) -> Option<u128> {
    let operands = function.operands(inst);
    let [a, b] = [0, 1]
        .map(|index| function.as_int(operands[index]).or(known.get(&operands[index]).copied()));
    let ty = function.ty(operands[0]);
    fold(if ty.width() < 64 { as_signed(op) } else { op }, ty, Type::I1, &[a?, b?])
}
