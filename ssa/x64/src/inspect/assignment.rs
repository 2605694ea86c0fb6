//! Checks a register assignment without using the allocator's own liveness.
//!
//! From each use of a value, the checker walks back to the definitions that reach it. Nothing on the way
//! may overwrite the value's location.

use phizz_ir::{Block, Form, Module};
use rustc_hash::FxHashSet;

use super::listing::Printer;
use crate::allocate::Assignment;
use crate::machine::{Inst, Location, MachineFunction, Place, Role, Source, VReg};
use crate::{Bank, Lowered, Objection, Reg, RegSet};

/// What overwrites the location of a value that is still needed.
#[derive(Clone, Copy)]
enum Intruder {
    Value(VReg),
    /// The result of the same instruction, which is written before the value is read.
    Result(VReg),
    /// A call, a division or a shift that needs this particular register.
    Instruction,
}

/// A value that is overwritten, the block where that happens, and what overwrites it.
type Clash = (VReg, Block, Intruder);

struct Checker<'a> {
    function: &'a MachineFunction<'a>,
    assignment: &'a Assignment,
    /// Values that have been followed back from the end of a block.
    followed: FxHashSet<(VReg, Block)>,
}

pub(super) fn check(module: &Module, lowered: &Lowered<'_>) -> Result<(), Objection> {
    let assignment = lowered.assignment.as_ref().expect("registers have been allocated");
    let mut checker =
        Checker { function: &lowered.machine, assignment, followed: FxHashSet::default() };
    let Some((value, block, intruder)) =
        lowered.machine.order.iter().find_map(|&block| checker.block(block))
    else {
        return Ok(());
    };
    let [registers, reserved, cells] = match lowered.source.form() {
        Form::Graph => ["SSA registers", "SSA reserved registers", "SSA spill cells"],
        Form::Ordered => ["registers", "reserved registers", "spill cells"],
    };
    let printer = Printer::new(module, lowered);
    let (site, by) = match (intruder, assignment.location(value)) {
        (Intruder::Result(result), _) => {
            ("operand read late", format!("the result {}", printer.vreg(result)))
        }
        (Intruder::Instruction, Location::Reg(reg)) if reg.bank() == Bank::Xmm => {
            ("XMM registers across calls", "a call".to_owned())
        }
        (Intruder::Instruction, _) => {
            (reserved, "an instruction that needs the register".to_owned())
        }
        (Intruder::Value(other), Location::Reg(_)) => (registers, printer.vreg(other)),
        (Intruder::Value(other), Location::Stack(_)) => (cells, printer.vreg(other)),
    };
    let (value, block, name) =
        (printer.vreg(value), printer.names.block(block), &lowered.source.name);
    Err(Objection {
        site,
        message: format!(
            "{value} is overwritten by {by} in {block} of @{name}, while it is still needed"
        ),
    })
}

impl Checker<'_> {
    fn block(&mut self, block: Block) -> Option<Clash> {
        let (function, contents) = (self.function, &self.function.blocks[block]);
        for phi in &contents.phis {
            for (input, predecessor) in phi.inputs.iter().zip(function.cfg.predecessors(block)) {
                if let &Source::Location(value) = input
                    && let found @ Some(_) = self.follow(value, predecessor, usize::MAX)
                {
                    return found;
                }
            }
        }
        contents.insts.iter().enumerate().find_map(|(position, inst)| {
            let mut mentions = Vec::new();
            inst.visit(|&vreg, role| mentions.push((vreg, role)));
            mentions
                .into_iter()
                .find_map(|(value, role)| self.mention(block, position, value, role))
        })
    }

    /// Checks one operand or result of the instruction at `position`.
    fn mention(&mut self, block: Block, position: usize, value: VReg, role: Role) -> Option<Clash> {
        let inst = &self.function.blocks[block].insts[position];
        let Role::Use { late, .. } = role else {
            return self.is_in(value, inst.reserved()).then_some((
                value,
                block,
                Intruder::Instruction,
            ));
        };
        match self.intruder(inst, value) {
            Some(Intruder::Value(result)) if late => Some((value, block, Intruder::Result(result))),
            Some(Intruder::Instruction) if matches!(inst, Inst::Divide { .. }) => {
                Some((value, block, Intruder::Instruction))
            }
            _ => self.follow(value, block, position),
        }
    }

    /// Walks back from just before instruction `end` of `block`.
    fn follow(&mut self, value: VReg, block: Block, end: usize) -> Option<Clash> {
        let mut pending = vec![(block, end)];
        'blocks: while let Some((block, end)) = pending.pop() {
            let contents = &self.function.blocks[block];
            for inst in contents.insts.iter().take(end).rev() {
                if let Some(intruder) = self.intruder(inst, value) {
                    return Some((value, block, intruder));
                }
                let mut is_defined = false;
                inst.visit(|&vreg, role| is_defined |= (vreg, role) == (value, Role::Def));
                if is_defined {
                    continue 'blocks;
                }
            }
            let mut phis = contents.phis.iter().map(|phi| phi.result);
            if let Some(other) = phis.clone().find(|&other| self.shares(value, other)) {
                return Some((value, block, Intruder::Value(other)));
            }
            if phis.all(|result| result != value) {
                let fresh = self
                    .function
                    .cfg
                    .predecessors(block)
                    .filter(|&earlier| self.followed.insert((value, earlier)));
                pending.extend(fresh.map(|earlier| (earlier, usize::MAX)));
            }
        }
        None
    }

    fn is_in(&self, value: VReg, registers: RegSet) -> bool {
        matches!(self.assignment.location(value), Location::Reg(reg) if registers.contains(reg))
    }

    fn shares(&self, value: VReg, other: VReg) -> bool {
        value != other && self.assignment.location(value) == self.assignment.location(other)
    }

    fn intruder(&self, inst: &Inst, value: VReg) -> Option<Intruder> {
        let location = self.assignment.location(value);
        let is_destroyed = match inst {
            Inst::Call(_) => self.is_in(value, RegSet::CALLER_SAVED),
            Inst::Divide { .. } => self.is_in(value, RegSet::of(&[Reg::Rax, Reg::Rdx])),
            Inst::Moves(moves) => moves.list.iter().any(|step| {
                step.to == Place::Fixed(location)
                    && step.from != Source::Location(Place::Virtual(value))
            }),
            _ => false,
        };
        let mut intruder = is_destroyed.then_some(Intruder::Instruction);
        inst.visit(|&other, role| {
            if role == Role::Def && self.shares(value, other) {
                intruder = Some(Intruder::Value(other));
            }
        });
        intruder
    }
}
