//! How many edits of each built-in stage are proved.

use std::collections::BTreeMap;
use std::time::Duration;

use phizz_campaign::Plan;
use phizz_case::Seed;
use phizz_ir::{Function, Module};
use phizz_passes::analysis::{Dominators, reverse_postorder};
use phizz_process::cpu_time;
use phizz_smt::Budget;
use phizz_smt::edit::{EditVerdict, Method, Options, prove};
use phizz_subjects::BuiltIn;
use phizz_subjects::pipeline::{Pipeline, Stage};

use crate::{Request, SEED, Verdicts, rank};

const EDITS_OF_A_STAGE: usize = 100;
const MOST_PROGRAMS: u64 = 5000;

/// Each stage that changes the program under the campaign's first configuration for it.
pub(crate) fn edits(
    plan: &Plan,
    program: u64,
    module: &Module,
) -> Vec<(&'static str, Module, Module)> {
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
    verdicts: Verdicts,
    with_z3: usize,
    /// Edits of irreducible functions, and those of them proved.
    irreducible: [usize; 2],
}

/// An edit counts if it changes a function that has a loop, and is proved only if the whole module is. Where stages
/// are named, each obstacle is shown.
pub(crate) fn rates(request: &Request) {
    let (plan, mut rows) = (Plan::new(SEED), BTreeMap::<&str, Row>::new());
    let options = Options { budget: Budget(2_000_000), ..Options::default() };
    let count = request.count.unwrap_or(EDITS_OF_A_STAGE);
    for program in 0..MOST_PROGRAMS {
        for (stage, before, after) in edits(&plan, program, &plan.draft(program).program.module) {
            let changed = before
                .functions
                .values()
                .zip(after.functions.values())
                .filter(|(old, new)| old.revision() != new.revision());
            let [has_loop, is_irreducible] =
                changed.map(|(old, _)| loops(old)).max().unwrap_or_default();
            let is_full = rows.get(stage).is_some_and(|row| row.times.len() == count);
            if !has_loop || is_full || !request.includes(stage) {
                continue;
            }
            let start = cpu_time();
            let attempt = prove(&before, &after, &options).expect("no stage changes an interface");
            if let Some(obstacle) = attempt.obstacle.filter(|_| !request.names.is_empty()) {
                eprintln!("{stage}, program {program}: {obstacle}");
            }
            let (row, rank) = (rows.entry(stage).or_default(), rank(&attempt.verdict));
            let is_congruent = matches!(attempt.verdict, EditVerdict::Proved(Method::Congruence));
            row.times.push(cpu_time() - start);
            row.verdicts[rank] += 1;
            row.with_z3 += usize::from(rank == 0 && !is_congruent);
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
