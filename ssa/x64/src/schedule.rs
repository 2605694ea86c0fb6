//! Orders the machine instructions of each block, before registers are allocated.
//!
//! An instruction that needs particular registers stays with the moves that fill and empty them. An
//! instruction that may trap counts as writing memory, so it keeps its place among the loads and stores.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use phizz_ir::side_table;
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};
use rustc_hash::FxHashMap;

use crate::dag::{Dag, Step, WINDOW, best};
use crate::machine::{Inst, MachineFunction, Operand, Role, Source, VReg};

phizz_passes::rewrite_kinds! {
    TRACE "scheduled by critical path";
    PRESSURE "scheduled by register pressure";
    RANDOM "scheduled at random";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduling {
    /// Keep the order of the IR.
    Listed,
    /// Take the longest chain of latencies first.
    Trace,
    /// Take first the instruction that ends the most live ranges and starts the fewest.
    Pressure,
    /// Take a random valid order, which is the same for the same function.
    Random,
}

impl Scheduling {
    pub const ALL: [Scheduling; 4] =
        [Scheduling::Listed, Scheduling::Trace, Scheduling::Pressure, Scheduling::Random];

    pub fn name(self) -> &'static str {
        ["listed", "trace", "pressure", "random"][self as usize]
    }
}

/// The resource number that stands for memory. No virtual register has it.
const MEMORY: u32 = u32::MAX - 1;

pub(crate) fn schedule(function: &mut MachineFunction<'_>, method: Scheduling) {
    let kind = match method {
        Scheduling::Listed => return,
        Scheduling::Trace => TRACE,
        Scheduling::Pressure => PRESSURE,
        Scheduling::Random => RANDOM,
    };
    let uses =
        if method == Scheduling::Pressure { use_counts(function) } else { SecondaryMap::new() };
    let mut random = fastrand::Rng::with_seed(function.classes.len() as u64);
    for &block in &function.order {
        let insts = &mut function.blocks[block].insts;
        // The move that receives the parameters stays first, and the terminator stays last.
        let bundles = bundles(insts);
        let free = bundles
            .get((block == function.cfg.entry()).into()..bundles.len() - 1)
            .unwrap_or_default();
        for window in free.chunks(WINDOW) {
            let steps = Vec::from_iter(window.iter().map(|bundle| step(&insts[bundle.clone()])));
            let dag = Dag::of(&steps);
            let order = match method {
                Scheduling::Pressure => by_pressure(&dag, &steps, &uses),
                Scheduling::Random => dag.list(|ready| ready[random.usize(..ready.len())]),
                _ => dag.by_critical_path(),
            };
            if !order.is_sorted() && allow(kind) {
                let ordered = Vec::from_iter(
                    order
                        .into_iter()
                        .flat_map(|step| window[step].clone())
                        .map(|index| insts[index].clone()),
                );
                insts[window[0].start..]
                    .iter_mut()
                    .zip(ordered)
                    .for_each(|(place, inst)| *place = inst);
            }
        }
    }
}

fn use_counts(function: &MachineFunction<'_>) -> SecondaryMap<VReg, u32> {
    let mut counts = side_table(function.classes.len());
    for block in function.order.iter().map(|&block| &function.blocks[block]) {
        block
            .phis
            .iter()
            .flat_map(|phi| &phi.inputs)
            .copied()
            .filter_map(Source::location)
            .for_each(|vreg| counts[vreg] += 1);
        block.insts.iter().for_each(|inst| {
            inst.visit(|&vreg, role| counts[vreg] += u32::from(role != Role::Def))
        });
    }
    counts
}

/// The runs of instructions that have to stay together.
fn bundles(insts: &[Inst]) -> Vec<Range<usize>> {
    let (mut bundles, mut start) = (Vec::with_capacity(insts.len()), 0);
    for bundle in insts.chunk_by(|first, next| first.fills_registers() || next.empties_registers())
    {
        bundles.push(start..start + bundle.len());
        start += bundle.len();
    }
    bundles
}

fn step(bundle: &[Inst]) -> Step {
    let mut step = Step::default();
    for inst in bundle {
        inst.visit(|&vreg, role| match role {
            Role::Def => step.writes.push(vreg.as_u32()),
            Role::Use { .. } => step.reads.push(vreg.as_u32()),
        });
        step.latency += match inst {
            Inst::Store { .. } | Inst::TrapIf { .. } | Inst::Call(_) | Inst::Divide { .. } => {
                step.writes.push(MEMORY);
                if matches!(inst, Inst::Call(_) | Inst::Divide { .. }) { 20 } else { 1 }
            }
            Inst::Extend { src: Operand::Memory(_), .. }
            | Inst::Alu { rhs: Operand::Memory(_), .. }
            | Inst::FloatBinary { rhs: Operand::Memory(_), .. }
            | Inst::Multiply { rhs: Operand::Memory(_), .. } => {
                step.reads.extend((!planted(Bug::LoadPassesStore)).then_some(MEMORY));
                5
            }
            Inst::Multiply { .. } | Inst::Scan { .. } => 3,
            Inst::FloatBinary { .. } | Inst::FloatUnary { .. } | Inst::Fma { .. } => 4,
            _ => 1,
        };
    }
    step
}

fn by_pressure(dag: &Dag, steps: &[Step], uses: &SecondaryMap<VReg, u32>) -> Vec<usize> {
    // How many uses of each virtual register have been scheduled.
    let mut made: FxHashMap<u32, u32> = FxHashMap::default();
    dag.list(|ready| {
        let is_last_use = |&&read: &&u32| {
            read != MEMORY
                && made.get(&read).map_or(1, |made| made + 1) == uses[VReg::from_u32(read)]
        };
        let relief = |step: usize| {
            let started = steps[step].writes.iter().filter(|&&written| written != MEMORY).count();
            steps[step].reads.iter().filter(is_last_use).count() as i64 - started as i64
        };
        let chosen = best(ready, relief);
        steps[chosen].reads.iter().for_each(|&read| *made.entry(read).or_default() += 1);
        chosen
    })
}
