//! Expands one machine instruction into real ones.
//!
//! Most x86-64 instructions overwrite their first operand, so `c = add a, b` becomes `mov c, a` and then
//! `add c, b`.

use phizz_ir::Block;
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use super::{Emitter, SUM_AS_ADDRESS};
use crate::encode::{AluOp, Asm, Cc, Mem, Rm, Size, SseOp, UnaryOp};
use crate::machine::{Callee, Inst, Operand, Probe, Test, VReg};
use crate::{Bank, Reg};

impl Emitter<'_> {
    /// `next` is the block that follows `block` in the layout.
    pub(super) fn inst(&mut self, inst: &Inst, block: Block, next: Option<Block>) {
        match *inst {
            Inst::Moves(ref moves) => {
                if let Some(index) = moves.sequence {
                    self.sequences[index].steps.iter().for_each(|&step| self.step(step));
                }
            }
            Inst::Lea { dst, address } => {
                self.put(Asm::Lea {
                    size: Size::Qword,
                    dst: self.reg(dst),
                    src: self.mem(address),
                });
            }
            Inst::Extend { size, dst, src, .. } if self.reg(dst).bank() == Bank::Xmm => {
                self.put(Asm::Mov { size, dst: self.reg(dst), src: self.source(src) });
            }
            Inst::Extend { signed, size, dst, src } => {
                self.put(Asm::Extend { signed, size, dst: self.reg(dst), src: self.source(src) });
            }
            Inst::Store { size, address, src } => self.put(match (self.mem(address), src) {
                (dst, Operand::Immediate(imm)) => Asm::StoreImm { size, dst, imm },
                (dst, Operand::Value(src)) => Asm::Store { size, dst, src: self.reg(src) },
                (_, Operand::Memory(_)) => unreachable!("no instruction has two memory operands"),
            }),
            Inst::Alu { op, size, dst, lhs, rhs } => self.alu(op, size, dst, lhs, rhs),
            Inst::Multiply { size, dst, lhs, rhs: Operand::Immediate(imm) } => {
                self.put(Asm::ImulImm { size, dst: self.reg(dst), src: self.rm(lhs), imm });
            }
            Inst::Multiply { size, dst, lhs, rhs } => {
                let dst = self.tie(dst, lhs);
                self.put(Asm::Imul { size, dst, src: self.source(rhs) });
            }
            Inst::Unary { op, size, dst, src } => {
                let operand = Rm::Reg(self.tie(dst, src));
                self.put(Asm::Unary { op, size, operand });
            }
            Inst::Shift { op, size, dst, src, count } => {
                let dst = self.tie(dst, src);
                self.put(Asm::Shift { op, size, dst, count });
            }
            Inst::Scan { op, size, dst, src, if_zero } => {
                let dst = self.reg(dst);
                self.put(Asm::Scan { op, size, dst, src: self.rm(src) });
                if let Some(if_zero) = if_zero {
                    self.put(Asm::Cmov { cc: Cc::E, size, dst, src: self.rm(if_zero) });
                }
            }
            Inst::Divide { signed, size, divisor } => self.divide(signed, size, divisor),
            Inst::FloatBinary { op, size, dst, lhs, rhs } => {
                let dst = self.tie(dst, lhs);
                self.put(Asm::Sse { op, size, dst, src: self.source(rhs) });
            }
            Inst::FloatUnary { op, size, dst, src } => {
                self.put(Asm::Sse { op, size, dst: self.reg(dst), src: self.rm(src) });
            }
            Inst::Fma { size, dst, factors: [lhs, rhs], addend } => {
                let dst = self.tie(dst, addend);
                self.put(Asm::Fma { size, dst, lhs: self.reg(lhs), rhs: self.rm(rhs) });
            }
            Inst::Set { dst, test } => {
                let cc = self.test(test);
                self.put(Asm::Set { cc, dst: self.reg(dst) });
            }
            Inst::Select { size, dst, test, then, otherwise } => {
                let cc = self.test(test);
                let dst = self.tie(dst, otherwise);
                self.put(Asm::Cmov { cc, size, dst, src: self.rm(then) });
            }
            Inst::TrapIf { test, kind } => {
                let asm = Asm::JumpIf(self.test(test), self.trap(kind));
                self.put(asm);
            }
            Inst::Call(Callee::Function(id)) => self.put(Asm::Call(self.symbols.functions[id])),
            Inst::Call(Callee::Service(service)) => {
                self.put(Asm::Call(self.symbols.service(service)))
            }
            Inst::Call(Callee::Register(reg)) => self.put(Asm::CallTo(reg)),
            Inst::Jump => self.jump(self.successor(block, 0), next),
            Inst::Branch(test) => self.branch(test, block, next),
            Inst::Switch { selector, ref cases, temporaries } => {
                self.switch(
                    self.reg(selector),
                    cases,
                    temporaries.map(|vreg| self.reg(vreg)),
                    block,
                    next,
                );
            }
            Inst::Return => self.frame.leave(&mut self.code),
            Inst::Trap(kind) => {
                let stub = self.trap(kind);
                self.put(Asm::Jump(stub));
            }
            Inst::Unreachable => self.put(Asm::Ud2),
        }
    }

    fn alu(&mut self, op: AluOp, size: Size, dst: VReg, lhs: VReg, rhs: Operand) {
        if let Some(src) = self
            .sum_as_address(op, lhs, rhs)
            .filter(|_| self.rm(dst) != self.rm(lhs) && allow(SUM_AS_ADDRESS))
        {
            return self.put(Asm::Lea { size, dst: self.reg(dst), src });
        }
        let dst = self.tie(dst, lhs);
        self.put(match rhs {
            Operand::Immediate(imm) => Asm::AluImm { op, size, dst: Rm::Reg(dst), imm },
            _ => Asm::Alu { op, size, dst, src: self.source(rhs) },
        });
    }

    /// Expresses a sum as an address. `lea` adds without overwriting an operand, which saves the move.
    fn sum_as_address(&self, op: AluOp, lhs: VReg, rhs: Operand) -> Option<Mem> {
        let Rm::Reg(base) = self.rm(lhs) else { return None };
        let (index, displacement) = match (op, rhs) {
            (AluOp::Add, Operand::Immediate(imm)) => (None, imm),
            (AluOp::Sub, Operand::Immediate(imm))
                if imm != i32::MIN || planted(Bug::DisplacementNegated) =>
            {
                (None, imm.wrapping_neg())
            }
            (AluOp::Add, Operand::Value(rhs)) if let Rm::Reg(index) = self.rm(rhs) => {
                (Some((index, 0)), 0)
            }
            _ => return None,
        };
        Some(Mem::Based { base, index, displacement })
    }

    fn divide(&mut self, signed: bool, size: Size, divisor: VReg) {
        self.put(if signed {
            Asm::SpreadSign(size)
        } else {
            Asm::MovImm { dst: Reg::Rdx, imm: 0 }
        });
        let op = if signed { UnaryOp::Idiv } else { UnaryOp::Div };
        self.put(Asm::Unary { op, size, operand: self.rm(divisor) });
    }

    /// Sets the flags, and returns the condition that means the test passed.
    pub(super) fn test(&mut self, Test { probe, size, lhs, rhs, cc }: Test) -> Cc {
        self.put(match (probe, rhs) {
            (Probe::Test, Operand::Immediate(imm)) => Asm::TestImm { size, lhs: self.rm(lhs), imm },
            (Probe::Test, _) => Asm::Test { size, lhs: self.source(rhs), rhs: self.reg(lhs) },
            (Probe::Cmp, Operand::Immediate(0)) if let Rm::Reg(reg) = self.rm(lhs) => {
                Asm::Test { size, lhs: Rm::Reg(reg), rhs: reg }
            }
            (Probe::Cmp, Operand::Immediate(imm)) => {
                Asm::AluImm { op: AluOp::Cmp, size, dst: self.rm(lhs), imm }
            }
            (Probe::Cmp, _) => {
                Asm::Alu { op: AluOp::Cmp, size, dst: self.reg(lhs), src: self.source(rhs) }
            }
            (Probe::Ucomis, _) => {
                Asm::Sse { op: SseOp::Compare, size, dst: self.reg(lhs), src: self.source(rhs) }
            }
        });
        cc
    }

    /// Moves `src` into the register of `dst`, without changing the flags.
    fn tie(&mut self, dst: VReg, src: VReg) -> Reg {
        let (dst, src) = (self.reg(dst), self.rm(src));
        if src != Rm::Reg(dst) {
            self.put(Asm::Mov { size: Size::Qword, dst, src });
        }
        dst
    }

    fn source(&self, operand: Operand) -> Rm {
        match operand {
            Operand::Value(vreg) => self.rm(vreg),
            Operand::Memory(address) => Rm::Mem(self.mem(address)),
            Operand::Immediate(_) => unreachable!("an immediate has an encoding of its own"),
        }
    }
}
