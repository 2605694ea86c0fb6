//! Expands the allocated machine form into real instructions.

mod control;
mod inst;
mod moves;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use phizz_ir::moves::Sequence;
use phizz_ir::runtime::{Addresses, Service};
use phizz_ir::{Block, FuncId, GlobalId, Module, Symbol, TrapKind, side_table};

use crate::allocate::Assignment;
use crate::encode::{Asm, Assembler, Label, Mem, Rm};
use crate::frame::Frame;
use crate::machine::{Address, Base, Cell, Location, MachineFunction, VReg};
use crate::{Lowered, Reg};

phizz_passes::rewrite_kinds! {
    FALL_THROUGH "fall-through";
    JUMP_TABLE "jump table";
    SUM_AS_ADDRESS "sum as address";
}

/// A label for everything that a function can refer to outside itself.
pub(crate) struct Symbols {
    functions: PrimaryMap<FuncId, Label>,
    globals: PrimaryMap<GlobalId, Label>,
    services: [(Service, Label); Service::ALL.len()],
}

impl Symbols {
    pub(crate) fn declare(
        assembler: &mut Assembler,
        module: &Module,
        addresses: &Addresses,
    ) -> Symbols {
        let functions = module.functions.keys().map(|_| assembler.label()).collect();
        let mut fixed =
            |address: u64| assembler.label_at(address.wrapping_sub(addresses.code) as i64);
        Symbols {
            functions,
            globals: addresses.globals.values().map(|&address| fixed(address)).collect(),
            services: Service::ALL.map(|service| (service, fixed(addresses.service(service)))),
        }
    }

    fn service(&self, service: Service) -> Label {
        self.services
            .iter()
            .find(|(listed, _)| *listed == service)
            .expect("every service is listed")
            .1
    }
}

/// A label, and the real instructions from there to the next label.
pub(crate) type Piece = (Label, Vec<Asm>);

/// Emits one function. The first piece is its entry point.
pub(crate) fn emit(
    assembler: &mut Assembler,
    symbols: &Symbols,
    id: FuncId,
    lowered: &Lowered<'_>,
) -> Vec<Piece> {
    let Lowered {
        machine: function,
        assignment: Some(assignment),
        frame: Some(frame),
        sequences,
        ..
    } = lowered
    else {
        unreachable!("every earlier stage has run");
    };
    let (layout, mut blocks) = (&function.layout, side_table(function.cfg.block_capacity()));
    for &block in layout {
        blocks[block] = Some(assembler.label());
    }
    let (code, traps) = Default::default();
    let mut emitter =
        Emitter { assembler, symbols, function, assignment, frame, sequences, blocks, code, traps };
    frame.enter(&mut emitter.code);
    let mut pieces = Vec::with_capacity(1 + layout.len());
    pieces.push((symbols.functions[id], std::mem::take(&mut emitter.code)));
    for (index, &block) in layout.iter().enumerate() {
        emitter.code.reserve(2 * function.blocks[block].insts.len() + 8);
        for inst in &function.blocks[block].insts {
            emitter.inst(inst, block, layout.get(index + 1).copied());
        }
        pieces.push((emitter.label(block), std::mem::take(&mut emitter.code)));
    }
    pieces.extend(emitter.trap_stubs());
    pieces
}

struct Emitter<'a> {
    assembler: &'a mut Assembler,
    symbols: &'a Symbols,
    function: &'a MachineFunction<'a>,
    assignment: &'a Assignment,
    frame: &'a Frame,
    sequences: &'a [Sequence],
    blocks: SecondaryMap<Block, Option<Label>>,
    /// The instructions of the block being emitted.
    code: Vec<Asm>,
    /// The traps that the function can take. Their code goes after its last block.
    traps: Vec<(TrapKind, Label)>,
}

impl Emitter<'_> {
    fn put(&mut self, asm: Asm) {
        self.code.push(asm);
    }

    fn label(&self, block: Block) -> Label {
        self.blocks[block].expect("every block has a label")
    }

    fn reg(&self, vreg: VReg) -> Reg {
        match self.assignment.location(vreg) {
            Location::Reg(reg) => reg,
            Location::Stack(_) => {
                panic!("{vreg} is on the stack, where this instruction cannot take it")
            }
        }
    }

    fn rm(&self, vreg: VReg) -> Rm {
        match self.assignment.location(vreg) {
            Location::Reg(reg) => Rm::Reg(reg),
            Location::Stack(cell) => Rm::Mem(self.frame.address(self.frame.offset(cell), None)),
        }
    }

    fn mem(&self, Address { base, index, displacement }: Address) -> Mem {
        let index = index.map(|(index, scale)| (self.reg(index), scale));
        match base {
            Base::Value(base) => Mem::Based { base: self.reg(base), index, displacement },
            Base::Local(offset) => {
                self.frame.address(self.frame.offset(Cell::Local(offset)) + displacement, index)
            }
            Base::Symbol(Symbol::Function(id)) => {
                Mem::Relative(self.symbols.functions[id], displacement)
            }
            Base::Symbol(Symbol::Global(id)) => {
                Mem::Relative(self.symbols.globals[id], displacement)
            }
        }
    }
}
