//! Defines real x86-64 instructions, and encodes them as bytes.

mod asm;
mod assembler;
mod audit;
mod encoder;

pub use asm::{AluOp, Asm, Cc, Label, Mem, Rm, ScanOp, ShiftOp, Size, UnaryOp};
pub use assembler::Assembler;
