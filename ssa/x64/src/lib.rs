//! An x86-64 back end for the System V ABI, which stays in SSA until registers are assigned.
//!
//! The bits of a register above its value's type are junk. Whatever would read them (a division,
//! a right shift, a conversion, output) extends the value first or uses a narrow instruction.

#![forbid(unsafe_code)]

mod allocate;
mod deconstruct;
mod emit;
pub mod encode;
mod machine;
mod registers;
mod select;

use cranelift_entity::SecondaryMap;
use phizz_ir::runtime::{Addresses, Executable};
use phizz_ir::{Form, Function, Module};
use phizz_passes::analysis::{
    Dominators, LoopDepths, Scheduler, reverse_postorder, unreachable_blocks,
};
use phizz_passes::optimize::split_critical_edges;
pub use registers::{Reg, RegSet};

/// The choices that a case makes. None of them may change what the code does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The registers that values may live in: at least [`Options::MIN_REGISTERS`].
    pub registers: RegSet,
    /// Address the frame from `rbp`, unless values may live there.
    pub frame_pointer: bool,
    /// Merge instructions into addressing modes, memory operands and compare-and-branch pairs.
    pub fuse: bool,
}

impl Options {
    /// What one instruction can need at once: a base, an index and the value stored.
    pub const MIN_REGISTERS: usize = 3;
}

impl Default for Options {
    fn default() -> Options {
        Options { registers: RegSet::GENERAL, frame_pointer: false, fuse: true }
    }
}

/// Compiles a [supported](phizz_ir::runtime::check_supported) module whose functions are all in
/// graph form.
pub fn compile(module: &Module, options: &Options, addresses: &Addresses) -> Executable {
    let mut assembler = encode::Assembler::default();
    let labels = emit::Symbols::declare(&mut assembler, module, addresses);
    let mut entries = SecondaryMap::new();
    for (id, function) in module.functions.iter() {
        let function = prepare(function);
        let order = reverse_postorder(function.cfg());
        let loops = LoopDepths::of(function.cfg(), &Dominators::of(function.cfg()));

        let mut machine = select::select(&function, order, options.fuse);
        allocate::spill(&mut machine, &loops, options.registers);
        let assignment = allocate::colour(&mut machine, &loops, options.registers);
        deconstruct::deconstruct(&mut machine);
        entries[id] = emit::emit(&mut assembler, &labels, id, &machine, &assignment, options);
    }
    let instruction_bytes = assembler.position() as usize;
    let code = assembler.finish();
    Executable { table_bytes: code.len() - instruction_bytes, code, entries }
}

/// A copy with only reachable blocks, a place for the moves of every edge, and a schedule.
fn prepare(function: &Function) -> Function {
    assert_eq!(function.form(), Form::Graph, "the back end takes graph form");
    let mut function = function.clone();
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    split_critical_edges(&mut function);
    Scheduler::sort(&mut function);
    function
}
