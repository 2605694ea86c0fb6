//! Selects machine instructions by matching patterns from each use back toward the definitions.
//!
//! Blocks and instructions are visited from last to first, so every use of a value is seen before its
//! definition. A user either *asks for* a value in a register or absorbs the instruction that computes
//! it. An instruction with no effect is left out if nobody asked for its result.
//!
//! Code that has left SSA is accepted too, but no pattern looks through a variable that is reassigned.

mod arithmetic;
mod calls;
mod conditions;
mod cover;
mod float_conversions;
mod floats;
mod memory;
mod pbqp;

use std::ops::Deref;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use phizz_ir::moves::Width;
use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{self as ir, Block, Constant, Effect, Function, Op, Slot, Type, Value, side_table};
use phizz_passes::analysis::Frequencies;
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use crate::Bank;
use crate::encode::Size;
use crate::machine::{Class, Inst, MachineFunction, Operand, Phi, Place, Role, Source, VReg, read};

phizz_passes::rewrite_kinds! {
    IMMEDIATE "immediate";
    ADDRESSING_MODE "addressing mode";
    FUSED_LOAD "fused load";
    FUSED_COMPARISON "fused comparison";
    FUSED_MASK "fused mask";
    CONSTANT_MOVED_TO_THE_RIGHT "constant moved to the right";
    COVER_BY_PBQP "cover by PBQP";
}

/// How to decide which instructions merge into addressing modes, memory operands and fused comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// Take every pattern that fits.
    Matching,
    Pbqp,
    /// Merge nothing.
    Plain,
}

impl Selection {
    pub const ALL: [Selection; 3] = [Selection::Matching, Selection::Pbqp, Selection::Plain];

    pub fn name(self) -> &'static str {
        ["matching", "pbqp", "plain"][self as usize]
    }
}

/// What an unknown constant is compiled as. Any value would do, and this one is easy to spot.
const UNKNOWN: i64 = 0x5EED_0BAD;

/// Selects instructions for `function`, whose blocks must be listed in a valid order of execution. `order`
/// is their reverse post-order.
pub(crate) fn select<'a>(
    function: &'a Function,
    order: Vec<Block>,
    method: Selection,
    frequencies: &impl Deref<Target = Frequencies>,
) -> MachineFunction<'a> {
    let mergeable = match method {
        Selection::Pbqp if allow(COVER_BY_PBQP) => {
            Some(cover::merged_values(function, frequencies))
        }
        Selection::Matching | Selection::Pbqp => None,
        Selection::Plain => Some(EntitySet::new()),
    };
    let mut selector = Selector::new(function, mergeable);
    for (slot, size) in function.slots() {
        selector.slot_offsets[slot] = selector.reserve_locals(size);
    }
    // A Φ's input or a variable may be visited before its use, so ask for those in advance.
    for &block in &order {
        selector.phis(block);
    }
    for variable in selector.reassigned.clone().iter() {
        selector.vreg(variable);
    }
    for &block in order.iter().rev() {
        selector.block(block);
    }
    selector.machine.order = order;
    selector.machine
}

struct Selector<'a> {
    function: &'a Function,
    /// The values that may be merged into their users. `None` allows all of them.
    mergeable: Option<EntitySet<Value>>,
    machine: MachineFunction<'a>,
    /// The virtual register of each value that has been asked for.
    vregs: SecondaryMap<Value, PackedOption<VReg>>,
    use_counts: SecondaryMap<Value, u32>,
    /// Variables with several assignments, which only code that has left SSA has.
    reassigned: EntitySet<Value>,
    /// The last effect before the instruction being selected, in its block.
    last_effect: Option<ir::Inst>,
    /// Loads that became another instruction's memory operand.
    absorbed: EntitySet<ir::Inst>,
    slot_offsets: SecondaryMap<Slot, u32>,
    /// Where the caller wants the results, if they do not fit in registers.
    result_area: Option<VReg>,
    /// The code so far of the block being selected.
    code: Vec<Inst>,
    /// Address constants that Φs read, to be computed at the end of each predecessor.
    phi_addresses: SecondaryMap<Block, Vec<Inst>>,
}

impl<'a> Selector<'a> {
    fn new(function: &'a Function, mergeable: Option<EntitySet<Value>>) -> Selector<'a> {
        let mut use_counts: SecondaryMap<Value, u32> = side_table(function.value_capacity());
        let mut is_assigned: SecondaryMap<Value, bool> = side_table(function.value_capacity());
        let mut reassigned = EntitySet::new();
        function.params().iter().for_each(|&param| is_assigned[param] = true);
        function.insts().for_each(|inst| {
            function.operands(inst).iter().for_each(|&operand| use_counts[operand] += 1);
            for &result in function.results(inst) {
                if std::mem::replace(&mut is_assigned[result], true) {
                    reassigned.insert(result);
                }
            }
        });
        let mut widths = SecondaryMap::with_default(Width::W64);
        widths.resize(2 * function.value_capacity());
        let machine = MachineFunction {
            cfg: function.cfg(),
            order: Vec::new(),
            layout: function.cfg().blocks().to_vec(),
            blocks: side_table(function.cfg().block_capacity()),
            classes: PrimaryMap::with_capacity(2 * function.value_capacity()),
            banks: side_table(2 * function.value_capacity()),
            widths,
            origins: side_table(2 * function.value_capacity()),
            local_bytes: 0,
            outgoing_cells: 0,
        };
        Selector {
            function,
            mergeable,
            machine,
            vregs: side_table(function.value_capacity()),
            use_counts,
            reassigned,
            last_effect: None,
            absorbed: EntitySet::new(),
            slot_offsets: SecondaryMap::new(),
            result_area: None,
            code: Vec::new(),
            phi_addresses: SecondaryMap::new(),
        }
    }

    fn phis(&mut self, block: Block) {
        let (function, cfg) = (self.function, self.function.cfg());
        for &phi in function.phis(block) {
            let &[result] = function.data_results(phi) else { continue };
            let inputs = cfg.in_edges(block).iter().map(|&edge| {
                let input = function.phi_input(phi, edge);
                let source = match self.number(input) {
                    Some(number) => Source::Constant(number as u64),
                    None => Source::Location(self.vreg(input)),
                };
                if !self.code.is_empty() {
                    self.phi_addresses[cfg.source(edge)].append(&mut self.code);
                }
                source
            });
            let phi = Phi { inputs: inputs.collect(), result: self.vreg(result) };
            self.machine.blocks[block].phis.push(phi);
        }
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        let body = function.body(block);
        self.code.reserve(body.len() * 2 + 2);
        if let Some(addresses) = self.phi_addresses.get_mut(block) {
            self.code.append(addresses);
        }
        self.terminator(function.terminator(block));
        // The block is built backward. So each instruction's code is reversed, and in the end the whole is.
        self.code.reverse();

        let mut effects = (0..body.len())
            .rev()
            .filter(|&index| function.op(body[index]).takes_memory())
            .peekable();
        for (index, &inst) in body.iter().enumerate().rev() {
            effects.next_if_eq(&index);
            self.last_effect = effects.peek().map(|&index| body[index]);
            if self.is_needed(inst) {
                let start = self.code.len();
                self.inst(inst);
                self.code[start..].reverse();
            }
        }
        if block == function.cfg().entry() {
            self.receive_parameters();
        }
        self.code.reverse();
        self.machine.blocks[block].insts = std::mem::take(&mut self.code);
    }

    fn is_needed(&self, inst: ir::Inst) -> bool {
        let asked_for =
            self.function.data_results(inst).iter().any(|&result| self.vregs[result].is_some());
        let must_run = matches!(self.function.op(inst).effect(), Effect::Traps | Effect::Writes);
        assert!(!(asked_for && self.absorbed.contains(inst)), "an absorbed load has a second user");
        asked_for || must_run
    }

    fn inst(&mut self, inst: ir::Inst) {
        let function = self.function;
        let (operands, results) = (function.data_operands(inst), function.data_results(inst));
        match function.op(inst) {
            Op::Binary(op) => self.binary(op, results[0], operands[0], operands[1]),
            Op::Unary(op) => self.unary(op, results[0], operands[0]),
            Op::Divide(op) => self.divide(op, true, results[0], operands[0], operands[1]),
            Op::DivideUnchecked(op) => self.divide(op, false, results[0], operands[0], operands[1]),
            Op::Convert(op) => self.convert(op, results[0], operands[0]),
            Op::Float(op) => self.float(op, results[0], operands),
            Op::FloatConvert(op) => self.convert_float(op, results[0], operands[0]),
            Op::FloatCompare(cond) => {
                self.compare_floats(cond, results[0], operands[0], operands[1])
            }
            Op::Copy | Op::Freeze | Op::Pi(_) | Op::Bitcast => self.copy(results[0], operands[0]),
            Op::Compare(cond) => self.compare(cond, results[0], operands[0], operands[1]),
            Op::Select => self.choose(results[0], operands[0], operands[1], operands[2]),
            Op::CheckBounds => self.check_bounds(operands[0], operands[1]),
            Op::CheckNonNull => self.check_non_null(operands[0]),
            Op::PtrAdd => self.pointer_add(results[0], operands[0], operands[1]),
            Op::Load => self.load(results[0], operands[0]),
            Op::Store => self.store(operands[0], operands[1]),
            Op::Alloc => self.call_service(ir::runtime::Service::Alloc, operands[0], results),
            Op::Free => self.call_service(ir::runtime::Service::Free, operands[0], results),
            Op::Output(format) => self.output(format, operands[0]),
            Op::Call | Op::CallIndirect => self.call_function(operands[0], &operands[1..], results),
            op => unreachable!("`{}` needs no code in a block's body", op.name()),
        }
    }

    fn terminator(&mut self, inst: ir::Inst) {
        let terminator = match (self.function.op(inst), self.function.data_operands(inst)) {
            (Op::Jump, _) | (Op::Switch, [_]) => Inst::Jump,
            (Op::Branch, &[condition]) => Inst::Branch(self.test_of(condition)),
            (Op::Switch, [selector, cases @ ..]) => self.switch(*selector, cases),
            (Op::Return, results) => self.give_results(results),
            (Op::Trap(kind), _) => Inst::Trap(kind),
            _ => Inst::Unreachable,
        };
        self.code.push(terminator);
    }

    fn copy(&mut self, result: Value, value: Value) {
        let inst = Inst::copy(self.vreg(result), self.source(value));
        self.code.push(inst);
    }

    fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// The operation and the operands behind `value`, if they may be merged into its user.
    fn producer(&self, value: Value) -> Option<(Op, &'a [Value])> {
        let inst = self.fusible_definition(value)?;
        Some((self.function.op(inst), self.function.data_operands(inst)))
    }

    /// The instruction that defines `value`, if it may be merged and would give the same result at any use.
    fn fusible_definition(&self, value: Value) -> Option<ir::Inst> {
        let inst = self.function.definition(value).filter(|_| {
            self.mergeable.as_ref().is_none_or(|mergeable| mergeable.contains(value))
        })?;
        let operands = self.function.operands(inst).iter();
        let mut involved = operands.filter(|_| !planted(Bug::ReassignmentIgnored)).chain([&value]);
        involved.all(|&value| !self.reassigned.contains(value)).then_some(inst)
    }

    /// The value of a constant that is not an address, sign-extended. For a float, that is its bits.
    fn number(&self, value: Value) -> Option<i64> {
        match self.function.as_constant(value)? {
            Constant::Int(bits) => Some(sign_extend(self.ty(value), bits as i64)),
            Constant::Unset | Constant::Poison => Some(sign_extend(self.ty(value), UNKNOWN)),
            Constant::Symbol(_) | Constant::Slot(_) => None,
        }
    }

    /// A constant that an instruction's sign-extended 32-bit field can hold.
    fn immediate(&self, value: Value) -> Option<i32> {
        let number = self.number(value)?;
        let fits = i32::try_from(number).is_ok() || planted(Bug::TruncatedImmediate);
        (fits && allow(IMMEDIATE)).then_some(number as i32)
    }

    /// Asks for `value` in a virtual register. A constant is made afresh for each use.
    fn vreg(&mut self, value: Value) -> VReg {
        if let Some(vreg) = self.vregs[value].expand() {
            return vreg;
        }
        if let Some(number) = self.number(value) {
            return self.constant_in(Bank::of(self.ty(value)), number);
        }
        if let Some(address) = self.constant_address(value) {
            return self.define(|dst| Inst::Lea { dst, address });
        }
        let vreg = self.fresh_in(Bank::of(self.ty(value)));
        self.machine.widths[vreg] = match self.ty(value).bytes() {
            ..=1 => Width::W8,
            2 => Width::W16,
            3 | 4 => Width::W32,
            _ => Width::W64,
        };
        self.vregs[value] = vreg.into();
        self.machine.origins[vreg] = value.into();
        vreg
    }

    fn operand(&mut self, value: Value) -> Operand {
        self.immediate(value).map_or_else(|| Operand::Value(self.vreg(value)), Operand::Immediate)
    }

    fn source(&mut self, value: Value) -> Source<Place> {
        self.number(value)
            .map_or_else(|| read(self.vreg(value)), |number| Source::Constant(number as u64))
    }

    fn constant(&mut self, number: i64) -> VReg {
        self.constant_in(Bank::General, number)
    }

    fn constant_in(&mut self, bank: Bank, bits: i64) -> VReg {
        self.define_in(bank, |dst| Inst::copy(dst, Source::Constant(bits as u64)))
    }

    fn fresh(&mut self) -> VReg {
        self.machine.classes.push(Class::Register)
    }

    fn fresh_in(&mut self, bank: Bank) -> VReg {
        let vreg = self.fresh();
        self.machine.banks[vreg] = bank;
        vreg
    }

    /// Emits an instruction that defines a new general virtual register.
    fn define(&mut self, inst: impl FnOnce(VReg) -> Inst) -> VReg {
        self.define_in(Bank::General, inst)
    }

    fn define_in(&mut self, bank: Bank, inst: impl FnOnce(VReg) -> Inst) -> VReg {
        let dst = self.fresh_in(bank);
        self.code.push(inst(dst));
        dst
    }

    /// Emits the instruction that defines `result`.
    fn finish(&mut self, result: Value, inst: impl FnOnce(VReg) -> Inst) {
        let dst = self.vreg(result);
        let mut inst = inst(dst);
        let mut is_read_late = false;
        // In `x = sub y, x` the result would overwrite an operand that is still to be read.
        if self.reassigned.contains(result) {
            inst.visit(|&vreg, role| {
                is_read_late |= vreg == dst && matches!(role, Role::Use { late: true, .. })
            });
        }
        if !is_read_late {
            return self.code.push(inst);
        }
        let stand_in = self.fresh_in(self.machine.banks[dst]);
        inst.visit_mut(|vreg, role| *vreg = if role == Role::Def { stand_in } else { *vreg });
        self.code.extend([inst, Inst::copy(dst, read(stand_in))]);
    }

    fn reserve_locals(&mut self, bytes: u32) -> u32 {
        let offset = self.machine.local_bytes;
        self.machine.local_bytes += bytes.max(1).next_multiple_of(OBJECT_ALIGNMENT);
        offset
    }
}

fn sign_extend(ty: Type, bits: i64) -> i64 {
    bits << (64 - ty.width()) >> (64 - ty.width())
}

/// The operand size that covers just the type's bytes.
fn exact_size(ty: Type) -> Size {
    match ty.bytes() {
        1 => Size::Byte,
        2 => Size::Word,
        4 => Size::Dword,
        _ => Size::Qword,
    }
}

/// The cheapest operand size for an operation whose low bits do not depend on higher ones.
fn full_size(ty: Type) -> Size {
    exact_size(ty).max(Size::Dword)
}
