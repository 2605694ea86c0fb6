//! Schedules real instructions a second time, by critical path, now that spills and moves are among them.
//!
//! Most arithmetic sets flags that nothing reads. Such instructions may be reordered among themselves,
//! but none may move between a comparison and the instruction that reads its flags.

use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use super::effects::Effects;
use crate::Reg;
use crate::dag::{Dag, WINDOW};
use crate::emit::Piece;
use crate::encode::{Asm, UnaryOp};

phizz_passes::rewrite_kinds! {
    RESCHEDULED "rescheduled";
}

const MEMORY: usize = Reg::ALL.len();
const FLAGS: usize = MEMORY + 1;

/// An instruction, with what it does.
#[derive(Clone, Copy)]
struct Step {
    asm: Asm,
    effects: Effects,
    /// Whether it sets flags that a later instruction reads.
    is_tested: bool,
}

pub(crate) fn reschedule(pieces: &mut [Piece]) {
    let (mut dag, mut steps) = (Dag::new(FLAGS + 1), Vec::new());
    for (_, code) in pieces {
        find_steps(code, &mut steps);
        let mut start = 0;
        while start < code.len() {
            let rest = steps[start..].iter().take(WINDOW);
            let window =
                &steps[start..][..rest.take_while(|step| !step.effects.is_barrier).count()];
            if window.len() > 1 {
                dag.start_window();
                window.iter().for_each(|&step| add_step(&mut dag, step));
                let order = dag.by_critical_path();
                if !order.is_sorted() && allow(RESCHEDULED) {
                    code[start..]
                        .iter_mut()
                        .zip(order)
                        .for_each(|(asm, &step)| *asm = window[step].asm);
                }
            }
            start += window.len().max(1);
        }
    }
}

fn find_steps(code: &[Asm], steps: &mut Vec<Step>) {
    steps.clear();
    steps.extend(code.iter().map(|&asm| Step { asm, effects: Effects::of(asm), is_tested: false }));
    let mut are_flags_live = false;
    for Step { effects, is_tested, .. } in steps.iter_mut().rev() {
        *is_tested = effects.sets_flags && are_flags_live;
        are_flags_live = !effects.sets_flags && (are_flags_live || effects.condition.is_some());
    }
}

fn add_step(dag: &mut Dag, Step { asm, effects, is_tested }: Step) {
    effects.reads.iter().for_each(|reg| dag.read(reg as usize));
    effects.writes.iter().for_each(|reg| dag.write(reg as usize));
    if effects.loads {
        dag.read(MEMORY);
    }
    if effects.stores {
        dag.write(MEMORY);
    }
    if is_tested || effects.condition.is_some() {
        dag.write(FLAGS);
    } else if effects.sets_flags && !planted(Bug::FlagsOverwritten) {
        // Setting unused flags counts as a read, so that such instructions are not ordered among themselves.
        dag.read(FLAGS);
    }
    dag.end_step(match asm {
        Asm::Unary { op: UnaryOp::Div | UnaryOp::Idiv, .. } => 20,
        _ if effects.loads => 5,
        _ if effects.writes.contains(Reg::Rsp) && planted(Bug::FrameReleasedEarly) => 5,
        Asm::Imul { .. } | Asm::ImulImm { .. } | Asm::Scan { .. } => 3,
        Asm::Sse { .. } | Asm::Fma { .. } => 4,
        // Start a comparison early, so that a mispredicted branch is detected sooner.
        _ if is_tested => 3,
        _ => 1,
    });
}
