//! Defines real x86-64 instructions, and encodes them as bytes.

mod asm;
mod assembler;
mod audit;
mod encoder;
mod sse;

pub use asm::{AluOp, Asm, Cc, Label, Mem, Rm, Rounding, ScanOp, ShiftOp, Size, SseOp, UnaryOp};
pub use assembler::Assembler;
