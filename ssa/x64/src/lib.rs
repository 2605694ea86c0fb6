//! Compiles phizz IR to x86-64 machine code for the System V ABI. `docs/back-end.md` describes the stages.
//!
//! A function in graph form stays in SSA until registers have been assigned. One that has already left
//! SSA gets a conventional allocator.
//!
//! The bits of a register above its value's type are junk. An operation that would read them, such as a
//! division, a right shift, a conversion or output, first extends the value or uses a narrow instruction.

#![forbid(unsafe_code)]

mod allocate;
mod dag;
mod deconstruct;
mod emit;
pub mod encode;
mod frame;
pub mod inspect;
mod late;
mod layout;
mod machine;
mod registers;
mod resolve;
mod schedule;
mod select;

use std::borrow::Cow;
use std::cell::LazyCell;

use cranelift_entity::SecondaryMap;
use phizz_ir::moves::Sequence;
use phizz_ir::runtime::{Addresses, Executable};
use phizz_ir::{Block, Cfg, Form, FuncId, Function, Module, side_table};
use phizz_passes::analysis::{
    Dominators, Frequencies, Loops, Scheduler, reverse_postorder, unreachable_blocks,
};
use phizz_passes::deconstruct::Strategy;
use phizz_passes::meter::RewriteKind;
use phizz_passes::optimize::split_critical_edges;
pub use registers::{Bank, Reg, RegSet};

use crate::allocate::Assignment;
pub use crate::allocate::SpillPattern;
use crate::emit::Piece;
use crate::encode::Assembler;
use crate::frame::Frame;
use crate::machine::MachineFunction;
pub use crate::schedule::Scheduling;
pub use crate::select::Selection;

/// The back end's settings. None of them may change what the code does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The registers that values may live in: at least [`Options::MIN_REGISTERS`] of each bank.
    pub registers: RegSet,
    /// Address the frame from `rbp`, unless values may live there.
    pub frame_pointer: bool,
    pub selection: Selection,
    pub scheduling: Scheduling,
    /// Lay blocks out by how often they run, instead of in the order listed.
    pub layout: bool,
    pub peephole: bool,
    /// Schedule again once there are real instructions.
    pub reschedule: bool,
    /// How parallel moves are ordered.
    pub moves: Strategy,
}

impl Options {
    /// The most registers of a bank that one instruction needs at once: a base, an index and the value to
    /// store, or the three operands of a fused multiply-add.
    pub const MIN_REGISTERS: usize = 3;

    pub fn runs(&self, stage: Stage) -> bool {
        match stage {
            Stage::Schedule => self.scheduling != Scheduling::Listed,
            Stage::Layout => self.layout,
            Stage::Peephole => self.peephole,
            Stage::Reschedule => self.reschedule,
            _ => true,
        }
    }

    /// These options with `peephole` and `reschedule` turned off if they come after `stage`.
    #[must_use]
    pub fn up_to(self, stage: Stage) -> Options {
        Options {
            peephole: self.peephole && stage >= Stage::Peephole,
            reschedule: self.reschedule && stage >= Stage::Reschedule,
            ..self
        }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            registers: RegSet::ALL,
            frame_pointer: false,
            selection: Selection::Matching,
            scheduling: Scheduling::Listed,
            layout: false,
            peephole: false,
            reschedule: false,
            moves: Strategy::OneTemporary,
        }
    }
}

/// A stage of the back end, which a fault can be blamed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Select,
    Schedule,
    Allocate,
    Deconstruct,
    Moves,
    Layout,
    /// Builds the frame, expands the machine form into real instructions, and encodes them.
    Encode,
    Peephole,
    Reschedule,
}

impl Stage {
    pub const ALL: [Stage; 9] = {
        use Stage::*;
        [Select, Schedule, Allocate, Deconstruct, Moves, Layout, Encode, Peephole, Reschedule]
    };

    pub const fn name(self) -> &'static str {
        [
            "select",
            "schedule",
            "allocate",
            "deconstruct",
            "moves",
            "layout",
            "encode",
            "peephole",
            "reschedule",
        ][self as usize]
    }

    /// Whether its output is the machine form rather than real instructions.
    pub fn has_machine_form(self) -> bool {
        self < Stage::Encode
    }

    /// Whether [lifting](inspect::lift) shows its effect. Lifting ignores the layout of blocks.
    pub fn can_be_interpreted(self) -> bool {
        self < Stage::Layout
    }

    /// The rewrites that this stage counts. Those of `Deconstruct` are made by early deconstruction, on
    /// the IR.
    pub fn rewrite_kinds(self) -> &'static [RewriteKind] {
        match self {
            Stage::Select => select::REWRITE_KINDS,
            Stage::Schedule => schedule::REWRITE_KINDS,
            Stage::Deconstruct => phizz_passes::deconstruct::REWRITE_KINDS,
            Stage::Layout => layout::REWRITE_KINDS,
            Stage::Encode => emit::REWRITE_KINDS,
            Stage::Peephole => late::peephole::REWRITE_KINDS,
            Stage::Reschedule => late::reschedule::REWRITE_KINDS,
            Stage::Allocate | Stage::Moves => &[],
        }
    }

    fn run<T>(self, enter: &dyn Fn(Stage), work: impl FnOnce() -> T) -> T {
        enter(self);
        tracing::info_span!("stage", name = %self.name()).in_scope(work)
    }
}

/// A mistake that one of the back end's verifiers has found.
pub struct Objection {
    /// The kind of mistake, in words that do not depend on the program.
    pub site: &'static str,
    pub message: String,
}

pub struct Compiled {
    pub executable: Executable,
    /// Every parallel move in the code. Registers are given by number, and slots by offset from `rsp`.
    pub sequences: Vec<Sequence>,
    pub spills: Vec<SpillPattern>,
    /// There is one for each function.
    slots: Vec<inspect::Slots>,
}

/// Compiles a [supported](phizz_ir::runtime::check_supported) module whose functions are in graph
/// form, or have been [deconstructed](phizz_passes::deconstruct::deconstruct). `enter` is told as
/// each stage starts.
pub fn compile(
    module: &Module,
    options: &Options,
    addresses: &Addresses,
    enter: impl Fn(Stage),
) -> Compiled {
    let (mut sequences, mut spills, mut slots) = (Vec::new(), Vec::new(), Vec::new());
    let (assembler, entries) = assemble(module, options, addresses, &enter, |lowered, _| {
        if let Some(assignment) = &lowered.assignment {
            assignment.add_spill_patterns(&lowered.machine, &mut spills);
        }
        slots.extend(lowered.frame.iter().map(|frame| {
            let start = frame.address(frame.offset(machine::Cell::Local(0)), None);
            inspect::Slots::of(lowered.source, start)
        }));
        sequences.extend(lowered.sequences);
    });
    let instruction_bytes = assembler.position() as usize;
    let code = assembler.finish();
    let executable = Executable { table_bytes: code.len() - instruction_bytes, code, entries };
    Compiled { executable, sequences, spills, slots }
}

fn assemble(
    module: &Module,
    options: &Options,
    addresses: &Addresses,
    enter: &dyn Fn(Stage),
    mut emitted: impl FnMut(Lowered<'_>, &[Piece]),
) -> (Assembler, SecondaryMap<FuncId, u32>) {
    let size: usize = module.functions.values().map(Function::inst_capacity).sum();
    let (mut assembler, mut entries) = (Assembler::with_capacity(2 * size), SecondaryMap::new());
    let labels = emit::Symbols::declare(&mut assembler, module, addresses);
    for (id, function) in module.functions.iter() {
        lower(function, options, Stage::Encode, enter, |lowered| {
            let mut pieces =
                Stage::Encode.run(enter, || emit::emit(&mut assembler, &labels, id, &lowered));
            if options.peephole {
                Stage::Peephole.run(enter, || {
                    pieces.iter_mut().for_each(|(_, code)| late::peephole::improve(code))
                });
            }
            if options.reschedule {
                Stage::Reschedule.run(enter, || late::reschedule::reschedule(&mut pieces));
            }
            entries[id] = assembler.position();
            for (label, code) in &pieces {
                assembler.bind(*label);
                code.iter().for_each(|&asm| assembler.put(asm));
            }
            emitted(lowered, &pieces);
        });
    }
    (assembler, entries)
}

/// A function partway through the back end. Fields that a later stage fills in are still empty.
struct Lowered<'a> {
    source: &'a Function,
    machine: MachineFunction<'a>,
    assignment: Option<Assignment>,
    frame: Option<Frame>,
    sequences: Vec<Sequence>,
}

/// Runs the stages that work on the machine form, up to `last`, and passes the result to `finish`.
fn lower<T>(
    function: &Function,
    options: &Options,
    last: Stage,
    enter: &dyn Fn(Stage),
    finish: impl FnOnce(Lowered<'_>) -> T,
) -> T {
    let runs = |stage: Stage| stage <= last && options.runs(stage);
    let source = Stage::Select.run(enter, || prepare(function));
    let order = reverse_postorder(source.cfg());
    let loops = loops_of(source.cfg(), &order);
    let frequencies = LazyCell::new(|| Frequencies::of(&source, &loops));
    let mut machine = Stage::Select
        .run(enter, || select::select(&source, order, options.selection, &frequencies));
    if runs(Stage::Schedule) {
        Stage::Schedule.run(enter, || schedule::schedule(&mut machine, options.scheduling));
    }
    let assignment = runs(Stage::Allocate).then(|| {
        Stage::Allocate.run(enter, || {
            allocate::allocate(&mut machine, source.form(), &loops, options.registers)
        })
    });
    if runs(Stage::Deconstruct) {
        Stage::Deconstruct.run(enter, || deconstruct::deconstruct(&mut machine));
    }
    let (mut frame, mut sequences) = (None, Vec::new());
    if let Some(assignment) = assignment.as_ref().filter(|_| runs(Stage::Moves)) {
        let frame = frame.insert(Frame::new(&machine, assignment, options));
        Stage::Moves.run(enter, || {
            resolve::resolve_moves(&mut machine, assignment, frame, options.moves, &mut sequences)
        });
    }
    if runs(Stage::Layout) {
        Stage::Layout.run(enter, || layout::lay_out(&mut machine, &frequencies));
    }
    finish(Lowered { source: &source, machine, assignment, frame, sequences })
}

/// Many functions have no cycle, which their reverse post-order shows without any need of dominators.
fn loops_of(cfg: &Cfg, order: &[Block]) -> Loops {
    let mut is_seen: SecondaryMap<Block, bool> = side_table(cfg.block_capacity());
    let retreats = |&block: &Block| {
        is_seen[block] = true;
        cfg.successors(block).any(|next| is_seen[next])
    };
    if order.iter().any(retreats) { Loops::of(cfg, &Dominators::of(cfg)) } else { Loops::default() }
}

/// Prepares graph form for selection: removes unreachable blocks, splits critical edges, and orders each
/// block.
fn prepare(function: &Function) -> Cow<'_, Function> {
    if function.form() == Form::Ordered {
        return Cow::Borrowed(function);
    }
    let mut function = function.clone();
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    split_critical_edges(&mut function);
    Scheduler::sort(&mut function);
    Cow::Owned(function)
}
