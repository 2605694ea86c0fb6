//! Real x86-64 instructions, and their bytes. A test decodes every form with `iced-x86`.

mod asm;
mod assembler;
mod encoder;

pub use asm::{AluOp, Asm, Cc, Label, Mem, Rm, ScanOp, ShiftOp, Size, UnaryOp};
pub use assembler::Assembler;
