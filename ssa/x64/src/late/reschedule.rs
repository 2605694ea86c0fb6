//! Schedules real instructions a second time, by critical path, now that spills and moves are among them.
//!
//! Most arithmetic sets flags that nothing reads. Such instructions may be reordered among themselves,
//! but none may move between a comparison and the instruction that reads its flags.

use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use super::effects::{Effects, conditions};
use crate::Reg;
use crate::dag::{Dag, Step, WINDOW};
use crate::encode::{Asm, UnaryOp};

phizz_passes::rewrite_kinds! {
    RESCHEDULED "rescheduled";
}

const MEMORY: u32 = Reg::ALL.len() as u32;
const FLAGS: u32 = MEMORY + 1;

pub(crate) fn reschedule(code: &mut [Asm]) {
    let mut start = 0;
    while start < code.len() {
        let length = code[start..]
            .iter()
            .take(WINDOW)
            .take_while(|&&asm| !Effects::of(asm).is_barrier)
            .count();
        if length > 1 {
            let steps = Vec::from_iter(
                (start..start + length).map(|index| step(code[index], &code[index + 1..])),
            );
            let order = Dag::of(&steps).by_critical_path();
            if !order.is_sorted() && allow(RESCHEDULED) {
                let ordered = Vec::from_iter(order.into_iter().map(|step| code[start + step]));
                code[start..start + length].copy_from_slice(&ordered);
            }
        }
        start += length.max(1);
    }
}

fn step(asm: Asm, after: &[Asm]) -> Step {
    let effects = Effects::of(asm);
    let is_tested = effects.sets_flags && conditions(after).next().is_some();
    // Setting unused flags counts as a read, so that such instructions are not ordered among themselves.
    let only_spoils = effects.sets_flags && !is_tested && !planted(Bug::FlagsOverwritten);
    let (reads, writes) =
        (effects.reads.iter().map(|reg| reg as u32), effects.writes.iter().map(|reg| reg as u32));
    Step {
        reads: reads
            .chain(effects.loads.then_some(MEMORY))
            .chain(only_spoils.then_some(FLAGS))
            .collect(),
        writes: writes
            .chain(effects.stores.then_some(MEMORY))
            .chain((is_tested || effects.condition.is_some()).then_some(FLAGS))
            .collect(),
        latency: match asm {
            Asm::Unary { op: UnaryOp::Div | UnaryOp::Idiv, .. } => 20,
            _ if effects.loads => 5,
            _ if effects.writes.contains(Reg::Rsp) && planted(Bug::FrameReleasedEarly) => 5,
            Asm::Imul { .. } | Asm::ImulImm { .. } | Asm::Scan { .. } => 3,
            Asm::Sse { .. } | Asm::Fma { .. } => 4,
            // Start a comparison early, so that a mispredicted branch is detected sooner.
            _ if is_tested => 3,
            _ => 1,
        },
    }
}
