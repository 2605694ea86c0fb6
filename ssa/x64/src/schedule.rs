//! Orders the machine instructions of each block, before registers are allocated.
//!
//! An instruction that needs particular registers stays with the moves that fill and empty them. An
//! instruction that may trap counts as writing memory, so it keeps its place among the loads and stores.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::side_table;
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use crate::dag::{Dag, WINDOW, best};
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

/// The resource number that stands for memory. Those of the virtual registers follow it.
const MEMORY: usize = 0;

pub(crate) fn schedule(function: &mut MachineFunction<'_>, method: Scheduling) {
    let kind = match method {
        Scheduling::Listed => return,
        Scheduling::Trace => TRACE,
        Scheduling::Pressure => PRESSURE,
        Scheduling::Random => RANDOM,
    };
    let mut pressure = (method == Scheduling::Pressure).then(|| Pressure::of(function));
    let mut random = fastrand::Rng::with_seed(function.classes.len() as u64);
    let (mut dag, mut bundles, mut ordered) =
        (Dag::new(1 + function.classes.len()), Vec::new(), Vec::new());
    for &block in &function.order {
        let insts = &mut function.blocks[block].insts;
        find_bundles(insts, &mut bundles);
        // The move that receives the parameters stays first, and the terminator stays last.
        let free = bundles
            .get((block == function.cfg.entry()).into()..bundles.len() - 1)
            .unwrap_or_default();
        for window in free.chunks(WINDOW) {
            dag.start_window();
            window.iter().for_each(|bundle| add_step(&mut dag, &insts[bundle.clone()]));
            let order = match (&mut pressure, method) {
                (Some(pressure), _) => {
                    pressure.order(&mut dag, window.iter().map(|bundle| &insts[bundle.clone()]))
                }
                (_, Scheduling::Random) => dag.list(|ready| random.usize(..ready.len())),
                _ => dag.by_critical_path(),
            };
            if !order.is_sorted() && allow(kind) {
                for index in order.iter().flat_map(|&step| window[step].clone()) {
                    ordered.push(std::mem::replace(&mut insts[index], Inst::Unreachable));
                }
                insts[window[0].start..][..ordered.len()].swap_with_slice(&mut ordered);
                ordered.clear();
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

/// Fills `bundles` with the runs of instructions that have to stay together.
fn find_bundles(insts: &[Inst], bundles: &mut Vec<Range<usize>>) {
    let mut start = 0;
    bundles.clear();
    for bundle in insts.chunk_by(|first, next| first.fills_registers() || next.empties_registers())
    {
        bundles.push(start..start + bundle.len());
        start += bundle.len();
    }
}

fn add_step(dag: &mut Dag, bundle: &[Inst]) {
    let mut latency = 0;
    for inst in bundle {
        inst.visit(|&vreg, role| match role {
            Role::Def => dag.write(1 + vreg.index()),
            Role::Use { .. } => dag.read(1 + vreg.index()),
        });
        latency += match inst {
            Inst::Store { .. } | Inst::TrapIf { .. } | Inst::Call(_) | Inst::Divide { .. } => {
                dag.write(MEMORY);
                if matches!(inst, Inst::Call(_) | Inst::Divide { .. }) { 20 } else { 1 }
            }
            Inst::Extend { src: Operand::Memory(_), .. }
            | Inst::Alu { rhs: Operand::Memory(_), .. }
            | Inst::FloatBinary { rhs: Operand::Memory(_), .. }
            | Inst::Multiply { rhs: Operand::Memory(_), .. } => {
                if !planted(Bug::LoadPassesStore) {
                    dag.read(MEMORY);
                }
                5
            }
            Inst::Multiply { .. } | Inst::Scan { .. } => 3,
            Inst::FloatBinary { .. } | Inst::FloatUnary { .. } | Inst::Fma { .. } => 4,
            _ => 1,
        };
    }
    dag.end_step(latency);
}

/// Orders windows by how many live ranges each step ends and starts.
struct Pressure {
    /// How many uses each virtual register has, apart from those that the present window has scheduled.
    uses_left: SecondaryMap<VReg, u32>,
    reads: Vec<VReg>,
    /// For each step, its part of `reads` and how many results it has.
    steps: Vec<(Range<usize>, i64)>,
}

impl Pressure {
    fn of(function: &MachineFunction<'_>) -> Pressure {
        Pressure { uses_left: use_counts(function), reads: Vec::new(), steps: Vec::new() }
    }

    fn order<'d, 'i>(
        &mut self,
        dag: &'d mut Dag,
        bundles: impl Iterator<Item = &'i [Inst]>,
    ) -> &'d [usize] {
        let Pressure { uses_left, reads, steps } = self;
        steps.clear();
        for bundle in bundles {
            let (start, mut results) = (reads.len(), 0);
            for inst in bundle {
                inst.visit(
                    |&vreg, role| if role == Role::Def { results += 1 } else { reads.push(vreg) },
                );
            }
            steps.push((start..reads.len(), results));
        }
        let reads_of = |step: usize| reads[steps[step].0.clone()].iter();
        let order = dag.list(|ready| {
            let ended = |step: usize| reads_of(step).filter(|&&read| uses_left[read] == 1).count();
            let place = best(ready, |step| ended(step) as i64 - steps[step].1);
            reads_of(ready[place]).for_each(|&read| uses_left[read] -= 1);
            place
        });
        reads.drain(..).for_each(|read| uses_left[read] += 1);
        order
    }
}
