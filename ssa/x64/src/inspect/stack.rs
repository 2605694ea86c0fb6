//! Checks that no instruction accesses memory after its function has released the frame.
//!
//! A signal handler may overwrite a released frame at any moment, and a test run would almost never show
//! that.

use crate::emit::Piece;
use crate::encode::{AluOp, Asm, Rm};
use crate::{Objection, Reg};

/// Any pointer may point into a slot, so no access at all may come between the release and the return.
pub(super) fn check(pieces: &[Piece]) -> Result<(), Objection> {
    let mut is_released = false;
    for &asm in pieces.iter().flat_map(|(_, code)| code) {
        match asm {
            Asm::AluImm { op: AluOp::Add, dst: Rm::Reg(Reg::Rsp), .. } => is_released = true,
            Asm::Ret => is_released = false,
            _ if is_released && accesses_memory(asm) => {
                let message = format!("{asm:?} comes after the frame is released");
                return Err(Objection { site: "released frame", message });
            }
            _ => {}
        }
    }
    Ok(())
}

fn accesses_memory(asm: Asm) -> bool {
    match asm {
        Asm::Store { .. } | Asm::StoreImm { .. } | Asm::AluStore { .. } => true,
        Asm::Mov { src: operand, .. }
        | Asm::Extend { src: operand, .. }
        | Asm::Alu { src: operand, .. }
        | Asm::Imul { src: operand, .. }
        | Asm::ImulImm { src: operand, .. }
        | Asm::Scan { src: operand, .. }
        | Asm::Cmov { src: operand, .. }
        | Asm::Sse { src: operand, .. }
        | Asm::Fma { rhs: operand, .. }
        | Asm::Exchange { other: operand, .. }
        | Asm::AluImm { dst: operand, .. }
        | Asm::Test { lhs: operand, .. }
        | Asm::TestImm { lhs: operand, .. }
        | Asm::Unary { operand, .. } => matches!(operand, Rm::Mem(_)),
        _ => false,
    }
}
