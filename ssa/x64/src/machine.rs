//! Defines the *machine form*: x86-64 instructions over virtual registers, in SSA if the IR was.
//!
//! An instruction that reads the flags contains the comparison that sets them, so nothing can come
//! between the two. An instruction that needs particular registers has a [`Moves`] before it to fill
//! them, and another after it to collect its results.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use phizz_ir::moves::Width;
use phizz_ir::runtime::Service;
use phizz_ir::{Block, Cfg, FuncId, Symbol, TrapKind, Value};
use smallvec::SmallVec;

use crate::encode::{AluOp, Cc, ScanOp, ShiftOp, Size, SseOp, UnaryOp};
use crate::{Bank, Reg, RegSet};

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct VReg(u32);
entity_impl!(VReg, "t");

/// Where a virtual register has to live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Register,
    Stack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    Reg(Reg),
    Stack(Cell),
}

/// A place in the frame, whose layout is decided last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cell {
    Spill(u32),
    /// The nth argument that the caller passed on the stack.
    Incoming(u32),
    /// The nth argument to pass on the stack.
    Outgoing(u32),
    /// This many bytes into the stack slots.
    Local(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Virtual(VReg),
    Fixed(Location),
}

impl From<Reg> for Place {
    fn from(reg: Reg) -> Place {
        Place::Fixed(Location::Reg(reg))
    }
}

impl From<VReg> for Place {
    fn from(vreg: VReg) -> Place {
        Place::Virtual(vreg)
    }
}

/// What a move or a Φ reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source<L> {
    Location(L),
    Constant(u64),
}

impl<L> Source<L> {
    pub(crate) fn location(self) -> Option<L> {
        if let Source::Location(location) = self { Some(location) } else { None }
    }
}

/// One move. It copies as many bits as the narrower of its two ends has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub(crate) to: Place,
    pub(crate) from: Source<Place>,
}

pub(crate) fn read(vreg: VReg) -> Source<Place> {
    Source::Location(Place::Virtual(vreg))
}

/// Moves that all happen at once, between registers of either bank, the stack and constants.
#[derive(Clone, Debug, Default)]
pub(crate) struct Moves {
    pub(crate) list: SmallVec<[Move; 1]>,
    /// Registers that the next instruction destroys. No value may stay in one.
    pub(crate) reserved: RegSet,
    /// The registers of the values that are live across the move. Colouring fills this in.
    pub(crate) bystanders: RegSet,
    /// Once it is resolved, the index of the sequence that carries it out. `None` if nothing has to move.
    pub(crate) sequence: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Base {
    Value(VReg),
    Symbol(Symbol),
    /// This many bytes into the stack slots.
    Local(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) base: Base,
    /// A register, and the power of two that scales it.
    pub(crate) index: Option<(VReg, u8)>,
    pub(crate) displacement: i32,
}

impl Address {
    pub(crate) fn new(base: Base, displacement: i32) -> Address {
        Address { base, index: None, displacement }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operand {
    Value(VReg),
    Immediate(i32),
    Memory(Address),
}

/// An instruction that only sets the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    Cmp,
    Test,
    /// Compares floats. It sets the flags as `cmp` does for unsigned numbers, but a NaN sets all of zero,
    /// carry and parity.
    Ucomis,
}

/// A comparison, and the condition to read from the flags afterwards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Test {
    pub(crate) probe: Probe,
    pub(crate) size: Size,
    pub(crate) lhs: VReg,
    pub(crate) rhs: Operand,
    pub(crate) cc: Cc,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    Function(FuncId),
    Service(Service),
    Register(Reg),
}

#[derive(Clone, Debug)]
pub(crate) enum Inst {
    Moves(Moves),
    Lea {
        dst: VReg,
        address: Address,
    },
    /// Copies `size` bytes, and fills the rest of `dst` with zeros or the sign.
    Extend {
        signed: bool,
        size: Size,
        dst: VReg,
        src: Operand,
    },
    Store {
        size: Size,
        address: Address,
        src: Operand,
    },
    Alu {
        op: AluOp,
        size: Size,
        dst: VReg,
        lhs: VReg,
        rhs: Operand,
    },
    Multiply {
        size: Size,
        dst: VReg,
        lhs: VReg,
        rhs: Operand,
    },
    Unary {
        op: UnaryOp,
        size: Size,
        dst: VReg,
        src: VReg,
    },
    /// With no `count`, the count is in `cl`.
    Shift {
        op: ShiftOp,
        size: Size,
        dst: VReg,
        src: VReg,
        count: Option<u8>,
    },
    Scan {
        op: ScanOp,
        size: Size,
        dst: VReg,
        src: VReg,
        if_zero: Option<VReg>,
    },
    /// Divides `rax`, leaving the quotient there and the remainder in `rdx`.
    Divide {
        signed: bool,
        size: Size,
        divisor: VReg,
    },
    FloatBinary {
        op: SseOp,
        size: Size,
        dst: VReg,
        lhs: VReg,
        rhs: Operand,
    },
    /// A square root, a rounding or a conversion.
    FloatUnary {
        op: SseOp,
        size: Size,
        dst: VReg,
        src: VReg,
    },
    Fma {
        size: Size,
        dst: VReg,
        factors: [VReg; 2],
        addend: VReg,
    },
    Set {
        dst: VReg,
        test: Test,
    },
    Select {
        size: Size,
        dst: VReg,
        test: Test,
        then: VReg,
        otherwise: VReg,
    },
    TrapIf {
        test: Test,
        kind: TrapKind,
    },
    Call(Callee),
    Jump,
    Branch(Test),
    /// `selector` is sign-extended. The first edge is the default.
    Switch {
        selector: VReg,
        cases: Vec<i64>,
        temporaries: [VReg; 2],
    },
    Return,
    Trap(TrapKind),
    Unreachable,
}

/// How an instruction treats a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Use {
        /// The operand must be in a register, not in a spill slot.
        in_register: bool,
        /// The operand is read after a result is first written, so the two cannot share a location.
        late: bool,
    },
    Def,
}

const IN_REGISTER: Role = Role::Use { in_register: true, late: false };
const IN_REGISTER_LATE: Role = Role::Use { in_register: true, late: true };
const ANYWHERE: Role = Role::Use { in_register: false, late: false };
const ANYWHERE_LATE: Role = Role::Use { in_register: false, late: true };

/// Defines one walk over an instruction's virtual registers, for `&` or for `&mut`.
macro_rules! operand_walk {
    ($name:ident $(, $mutable:tt)?) => {
        #[inline]
        pub(crate) fn $name(&$($mutable)? self, mut visit: impl FnMut(&$($mutable)? VReg, Role)) {
            macro_rules! address {
                ($address:expr, $role:expr) => {{
                    if let Base::Value(base) = &$($mutable)? $address.base {
                        visit(base, $role);
                    }
                    if let Some((index, _)) = &$($mutable)? $address.index {
                        visit(index, $role);
                    }
                }};
            }
            macro_rules! operand {
                ($operand:expr, $value_role:expr, $address_role:expr) => {
                    match $operand {
                        Operand::Value(value) => visit(value, $value_role),
                        Operand::Memory(address) => address!(address, $address_role),
                        Operand::Immediate(_) => {}
                    }
                };
            }
            if let Inst::Set { test, .. }
            | Inst::Select { test, .. }
            | Inst::TrapIf { test, .. }
            | Inst::Branch(test) = self
            {
                let has_immediate = matches!(test.rhs, Operand::Immediate(_));
                visit(&$($mutable)? test.lhs, if has_immediate { ANYWHERE } else { IN_REGISTER });
                operand!(&$($mutable)? test.rhs, ANYWHERE, IN_REGISTER);
            }
            match self {
                Inst::Moves(moves) => {
                    for Move { to, from } in &$($mutable)? moves.list {
                        if let Source::Location(Place::Virtual(src)) = from {
                            visit(src, ANYWHERE);
                        }
                        if let Place::Virtual(dst) = to {
                            visit(dst, Role::Def);
                        }
                    }
                }
                Inst::Lea { dst, address } => {
                    address!(address, IN_REGISTER);
                    visit(dst, Role::Def);
                }
                Inst::Extend { dst, src, .. } => {
                    operand!(src, ANYWHERE, IN_REGISTER);
                    visit(dst, Role::Def);
                }
                Inst::Store { address, src, .. } => {
                    address!(address, IN_REGISTER);
                    operand!(src, IN_REGISTER, IN_REGISTER);
                }
                Inst::Alu { dst, lhs, rhs, .. } | Inst::Multiply { dst, lhs, rhs, .. } => {
                    visit(lhs, ANYWHERE);
                    operand!(rhs, ANYWHERE_LATE, IN_REGISTER_LATE);
                    visit(dst, Role::Def);
                }
                Inst::FloatBinary { op, dst, lhs, rhs, .. } => {
                    visit(lhs, ANYWHERE);
                    let role = if op.is_packed() { IN_REGISTER_LATE } else { ANYWHERE_LATE };
                    operand!(rhs, role, IN_REGISTER_LATE);
                    visit(dst, Role::Def);
                }
                Inst::Fma { dst, factors: [lhs, rhs], addend, .. } => {
                    visit(lhs, IN_REGISTER_LATE);
                    visit(rhs, ANYWHERE_LATE);
                    visit(addend, ANYWHERE);
                    visit(dst, Role::Def);
                }
                Inst::Unary { dst, src, .. }
                | Inst::FloatUnary { dst, src, .. }
                | Inst::Shift { dst, src, .. }
                | Inst::Scan { dst, src, if_zero: None, .. } => {
                    visit(src, ANYWHERE);
                    visit(dst, Role::Def);
                }
                Inst::Scan { dst, src: first, if_zero: Some(second), .. }
                | Inst::Select { dst, otherwise: first, then: second, .. } => {
                    visit(first, ANYWHERE);
                    visit(second, ANYWHERE_LATE);
                    visit(dst, Role::Def);
                }
                Inst::Divide { divisor, .. } => visit(divisor, ANYWHERE),
                Inst::Set { dst, .. } => visit(dst, Role::Def),
                Inst::Switch { selector, temporaries, .. } => {
                    visit(selector, IN_REGISTER_LATE);
                    for temporary in temporaries {
                        visit(temporary, Role::Def);
                    }
                }
                Inst::TrapIf { .. }
                | Inst::Call(_)
                | Inst::Jump
                | Inst::Branch(_)
                | Inst::Return
                | Inst::Trap(_)
                | Inst::Unreachable => {}
            }
        }
    };
}

impl Inst {
    operand_walk!(visit);
    operand_walk!(visit_mut, mut);

    pub(crate) fn copy(to: VReg, from: Source<Place>) -> Inst {
        let list = SmallVec::from_buf([Move { to: Place::Virtual(to), from }]);
        Inst::Moves(Moves { list, ..Moves::default() })
    }

    pub(crate) fn moves(list: impl IntoIterator<Item = Move>, reserved: RegSet) -> Inst {
        Inst::Moves(Moves { list: list.into_iter().collect(), reserved, ..Moves::default() })
    }

    /// Whether this is a move that prepares fixed locations for the next instruction.
    pub(crate) fn fills_registers(&self) -> bool {
        let is_fixed = |step: &Move| matches!(step.to, Place::Fixed(_));
        matches!(self, Inst::Moves(moves) if moves.reserved != RegSet::EMPTY || moves.list.iter().any(is_fixed))
    }

    /// Whether this is a move that collects values from fixed locations, such as the results of a call.
    pub(crate) fn empties_registers(&self) -> bool {
        let is_fixed = |step: &Move| matches!(step.from, Source::Location(Place::Fixed(_)));
        matches!(self, Inst::Moves(moves) if moves.list.iter().any(is_fixed))
    }

    /// The registers that its results must not be assigned to.
    pub(crate) fn reserved(&self) -> RegSet {
        match self {
            Inst::Moves(moves) => moves.reserved,
            Inst::Shift { count: None, .. } => RegSet::of(&[Reg::Rcx]),
            _ => RegSet::EMPTY,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Phi {
    pub(crate) result: VReg,
    /// Parallel to the block's in-edges. Any may be on the stack or a constant.
    pub(crate) inputs: SmallVec<[Source<VReg>; 2]>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MachineBlock {
    pub(crate) phis: Vec<Phi>,
    /// The last one is the terminator.
    pub(crate) insts: Vec<Inst>,
    /// The registers of the values that are live into the block. Colouring fills this in.
    pub(crate) bystanders: RegSet,
}

pub(crate) struct MachineFunction<'a> {
    /// It has no unreachable block, and no critical edge that leads to a Φ.
    pub(crate) cfg: &'a Cfg,
    /// The blocks in reverse post-order, so that each comes after its dominators.
    pub(crate) order: Vec<Block>,
    /// The blocks in the order that they are emitted, starting with the entry.
    pub(crate) layout: Vec<Block>,
    pub(crate) blocks: SecondaryMap<Block, MachineBlock>,
    pub(crate) classes: PrimaryMap<VReg, Class>,
    pub(crate) banks: SecondaryMap<VReg, Bank>,
    /// How many bits of each virtual register matter.
    pub(crate) widths: SecondaryMap<VReg, Width>,
    /// The value that each virtual register was made for, if any.
    pub(crate) origins: SecondaryMap<VReg, PackedOption<Value>>,
    pub(crate) local_bytes: u32,
    pub(crate) outgoing_cells: u32,
}

impl MachineFunction<'_> {
    pub(crate) fn width_of(&self, step: Move) -> Width {
        let width = |place: Place| {
            if let Place::Virtual(vreg) = place { self.widths[vreg] } else { Width::W64 }
        };
        match step.from {
            Source::Location(from) => width(from).min(width(step.to)),
            Source::Constant(_) => width(step.to),
        }
    }
}
