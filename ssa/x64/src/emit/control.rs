//! Emits jumps, branches, switches and traps.

use phizz_ir::runtime::Service;
use phizz_ir::{Block, TrapKind};
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use super::{Emitter, FALL_THROUGH, JUMP_TABLE, Piece};
use crate::encode::{AluOp, Asm, Cc, Label, Mem, Rm, Size};
use crate::machine::Test;
use crate::{Bank, Reg};

/// A switch gets a jump table only if it has at least this many cases.
const FEWEST_TABLE_CASES: usize = 4;
/// A table that is sparser than this is not worth its room.
const MOST_ENTRIES_PER_CASE: usize = 4;

impl Emitter<'_> {
    pub(super) fn successor(&self, block: Block, index: usize) -> Block {
        self.function.cfg.target(self.function.cfg.out_edges(block)[index])
    }

    pub(super) fn jump(&mut self, target: Block, next: Option<Block>) {
        if next != Some(target) || !allow(FALL_THROUGH) {
            self.put(Asm::Jump(self.label(target)));
        }
    }

    pub(super) fn branch(&mut self, test: Test, block: Block, next: Option<Block>) {
        let (then, otherwise) = (self.successor(block, 0), self.successor(block, 1));
        let cc = self.test(test);
        if next == Some(then) && allow(FALL_THROUGH) {
            return self.put(Asm::JumpIf(cc.negated(), self.label(otherwise)));
        }
        self.put(Asm::JumpIf(cc, self.label(then)));
        self.jump(otherwise, next);
    }

    pub(super) fn switch(
        &mut self,
        selector: Reg,
        cases: &[i64],
        temporaries: [Reg; 2],
        block: Block,
        next: Option<Block>,
    ) {
        let targets: Vec<Label> =
            self.function.cfg.successors(block).map(|target| self.label(target)).collect();
        if let Some((lowest, entries)) = dense_range(cases)
            && allow(JUMP_TABLE)
        {
            let mut table = vec![targets[0]; entries];
            for (&case, &target) in cases.iter().zip(&targets[1..]) {
                table[case.abs_diff(lowest.into()) as usize] = target;
            }
            return self.jump_table(selector, lowest, &table, targets[0], temporaries);
        }
        let (op, size) = (AluOp::Cmp, Size::Qword);
        for (&case, &target) in cases.iter().zip(&targets[1..]) {
            if i32::try_from(case).is_ok() || planted(Bug::CaseTruncated) {
                self.put(Asm::AluImm { op, size, dst: Rm::Reg(selector), imm: case as i32 });
            } else {
                self.put(Asm::MovImm { dst: temporaries[0], imm: case as u64 });
                self.put(Asm::Alu { op, size, dst: selector, src: Rm::Reg(temporaries[0]) });
            }
            self.put(Asm::JumpIf(Cc::E, target));
        }
        self.jump(self.successor(block, 0), next);
    }

    fn jump_table(
        &mut self,
        selector: Reg,
        lowest: i32,
        table: &[Label],
        default: Label,
        [index, base]: [Reg; 2],
    ) {
        let (size, start) = (Size::Qword, self.assembler.label());
        self.put(Asm::Mov { size, dst: index, src: Rm::Reg(selector) });
        self.put(Asm::AluImm { op: AluOp::Sub, size, dst: Rm::Reg(index), imm: lowest });
        self.put(Asm::AluImm {
            op: AluOp::Cmp,
            size: if planted(Bug::TableIndexHalfChecked) { Size::Dword } else { size },
            dst: Rm::Reg(index),
            imm: table.len() as i32,
        });
        self.put(Asm::JumpIf(if planted(Bug::JumpTableBound) { Cc::A } else { Cc::Ae }, default));
        self.put(Asm::Lea { size, dst: base, src: Mem::Relative(start, 0) });
        let entry = Rm::Mem(Mem::Based { base, index: Some((index, 2)), displacement: 0 });
        self.put(Asm::Extend { signed: true, size: Size::Dword, dst: index, src: entry });
        self.put(Asm::Alu { op: AluOp::Add, size, dst: index, src: Rm::Reg(base) });
        self.put(Asm::JumpTo(index));
        self.assembler.defer_table(start, table);
    }

    pub(super) fn trap(&mut self, kind: TrapKind) -> Label {
        if let Some(&(_, label)) = self.traps.iter().find(|&&(known, _)| known == kind) {
            return label;
        }
        let label = self.assembler.label();
        self.traps.push((kind, label));
        label
    }

    pub(super) fn trap_stubs(&self) -> impl Iterator<Item = Piece> {
        let call = Asm::Call(self.symbols.service(Service::Trap));
        self.traps.iter().map(move |&(kind, label)| {
            (
                label,
                vec![
                    Asm::MovImm { dst: Bank::General.arguments()[0], imm: kind as u64 },
                    call,
                    Asm::Ud2,
                ],
            )
        })
    }
}

/// The lowest case and the size of a table from there, if the cases are dense enough for one.
fn dense_range(cases: &[i64]) -> Option<(i32, usize)> {
    let (&lowest, &highest) = (cases.iter().min()?, cases.iter().max()?);
    let span = highest.abs_diff(lowest);
    let is_dense =
        cases.len() >= FEWEST_TABLE_CASES && span < (cases.len() * MOST_ENTRIES_PER_CASE) as u64;
    is_dense.then_some((i32::try_from(lowest).ok()?, span.wrapping_add(1) as usize))
}
