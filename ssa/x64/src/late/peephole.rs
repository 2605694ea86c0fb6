//! Replaces or removes single real instructions. A rule may look at the previous instruction, and at
//! whether the flags are needed afterwards.
//!
//! For example, `mov rax, 0` becomes `xor eax, eax` if nothing reads the flags that this would destroy.

use phizz_passes::meter::{RewriteKind, allow};
use phizz_passes::plant::{Bug, planted};

use super::effects::conditions;
use crate::Bank;
use crate::encode::{AluOp, Asm, Cc, Mem, Rm, ShiftOp, Size};

phizz_passes::rewrite_kinds! {
    ZERO_BY_XOR "zero by xor";
    PRODUCT_AS_ADDRESS "product as address";
    RELOAD_OF_A_STORE "reload of a store";
    FLAGS_ALREADY_SET "flags already set";
    ALREADY_EXTENDED "already extended";
}

/// An instruction that reads the flags is at most this far after the one that sets them.
const LOOK_AHEAD: usize = 4;

pub(crate) fn improve(code: &mut Vec<Asm>) {
    let mut kept = 0;
    for index in 0..code.len() {
        let asm = code[index];
        let after = &code[index + 1..code.len().min(index + 1 + LOOK_AHEAD)];
        let is_seen =
            |before: &&Asm| !planted(Bug::StaleReload) || matches!(before, Asm::Store { .. });
        let before = code[..kept].iter().rfind(is_seen).copied();
        let better = better(before, asm, after).filter(|&(_, kind)| allow(kind));
        if let Some(asm) = better.map_or(Some(asm), |(better, _)| better) {
            code[kept] = asm;
            kept += 1;
        }
    }
    code.truncate(kept);
}

/// If a rule applies, returns the replacement for `asm`, which is `None` to remove it, and the rule.
fn better(before: Option<Asm>, asm: Asm, after: &[Asm]) -> Option<(Option<Asm>, RewriteKind)> {
    Some(match (before, asm) {
        (_, Asm::MovImm { dst, imm: 0 }) if conditions(after).next().is_none() => (
            Some(Asm::Alu { op: AluOp::Xor, size: Size::Dword, dst, src: dst.into() }),
            ZERO_BY_XOR,
        ),
        (_, Asm::ImulImm { size, dst, src: Rm::Reg(base), imm: imm @ (2 | 3 | 5 | 9) }) => {
            let src =
                Mem::Based { base, index: Some((base, (imm - 1).ilog2() as u8)), displacement: 0 };
            (Some(Asm::Lea { size, dst, src }), PRODUCT_AS_ADDRESS)
        }
        (
            Some(Asm::Store { size: stored, dst: cell, src }),
            Asm::Mov { size, dst, src: Rm::Mem(address) },
        ) if address == cell
            && size <= stored
            && (size >= Size::Dword || src.bank() == Bank::General) =>
        {
            (Some(Asm::Mov { size, dst, src: src.into() }), RELOAD_OF_A_STORE)
        }
        (Some(Asm::Shift { op: ShiftOp::Shl | ShiftOp::Shr | ShiftOp::Sar, size, dst, .. }), _)
            if planted(Bug::ShiftAlwaysSetsFlags)
                && asm == (Asm::Test { size, lhs: dst.into(), rhs: dst })
                && conditions(after).all(|cc| matches!(cc, Cc::E | Cc::Ne)) =>
        {
            (None, FLAGS_ALREADY_SET)
        }
        (Some(before), Asm::Test { size, lhs: Rm::Reg(lhs), rhs }) if lhs == rhs => {
            // After `add` or `sub`, the carry and overflow flags differ from those of a `test`.
            let is_enough = |op: AluOp, cc: Cc| {
                !matches!(op, AluOp::Add | AluOp::Sub)
                    || matches!(cc, Cc::E | Cc::Ne)
                    || planted(Bug::TestAfterAnyCondition)
            };
            let (op, ..) =
                arithmetic(before).filter(|&(_, done, dst)| (done, dst) == (size, lhs.into()))?;
            conditions(after).all(|cc| is_enough(op, cc)).then_some((None, FLAGS_ALREADY_SET))?
        }
        (Some(before), Asm::Extend { signed: false, size: Size::Dword, dst, src })
            if src == dst.into() =>
        {
            let is_extended = arithmetic(before)
                .is_some_and(|(_, size, result)| (size, result) == (Size::Dword, src));
            (is_extended || planted(Bug::NarrowMoveDropped)).then_some((None, ALREADY_EXTENDED))?
        }
        _ => return None,
    })
}

/// If `asm` is arithmetic, returns its operation, its size and its destination.
fn arithmetic(asm: Asm) -> Option<(AluOp, Size, Rm)> {
    let found = match asm {
        Asm::Alu { op, size, dst, .. } => (op, size, dst.into()),
        Asm::AluImm { op, size, dst, .. } => (op, size, dst),
        _ => return None,
    };
    (found.0 != AluOp::Cmp).then_some(found)
}
