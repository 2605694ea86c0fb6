//! Translates the integer and memory intrinsics.

use phizz_ir::{
    Binary, Cond, Constant, Derived, Foreign, Omission, Op, Promise, Promised, Type, Unary, Value,
};
use smallvec::smallvec;

use super::body::{Body, Values};
use super::tokens::Cursor;
use crate::llvm::{INTRINSICS, WITH_OVERFLOW};

impl<'a> Body<'a, '_> {
    /// Returns `None` for an unknown intrinsic. `name` has no `llvm.` prefix and no type suffixes.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        arguments: &[Value],
        results: &[Type],
        at: Cursor<'a>,
    ) -> Option<Values> {
        let (code, result) = (&mut self.code, results.first().copied());

        let value = match (name, arguments) {
            (_, &[a, ..])
                if let Some(&(_, op)) = INTRINSICS.iter().find(|&&(known, _)| known == name) =>
            {
                code.value(Op::Derived(op), code.ty(a), arguments)
            }
            (_, &[a, b])
                if let Some(&(_, op, test)) =
                    WITH_OVERFLOW.iter().find(|&&(known, ..)| known == name) =>
            {
                let both =
                    [code.binary(op, a, b), code.value(Op::Derived(test), Type::I1, arguments)];
                self.by_products.extend(both);
                return Some(both.into());
            }
            ("ctpop", &[a]) => code.unary(Unary::Popcnt, a),
            ("abs" | "ctlz" | "cttz", &[a, may_be_poison]) => {
                let promised = match name {
                    "abs" => Promised::AbsNsw,
                    "ctlz" => Promised::ClzNonzero,
                    _ => Promised::CtzNonzero,
                };
                let op = if code.function.as_int(may_be_poison)? == 0 {
                    promised.plain()
                } else {
                    Op::Promised(promised)
                };
                code.value(op, code.ty(a), &[a])
            }
            // Two comparisons could see two values of an `undef` operand, so use a single operation.
            ("scmp" | "ucmp", [_, _]) if self.scope.is_exact() => {
                let op = if name == "scmp" { Foreign::Scmp } else { Foreign::Ucmp };
                let sign = code.value(Op::Foreign(op), Type::Int(2), arguments);
                code.resize(sign, result?, true)
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let (ty, cond) = (result?, if name == "scmp" { Cond::Sgt } else { Cond::Ugt });
                let [above, below] = [cond, cond.swapped()].map(|cond| {
                    let holds = code.compare(cond, a, b);
                    code.resize(holds, ty, false)
                });
                code.binary(Binary::Sub, above, below)
            }
            ("sshl.sat" | "ushl.sat", &[a, count]) => {
                self.scope.leave_out(
                    at,
                    Omission::Meaning,
                    format_args!("`llvm.{name}` of `undef`"),
                );
                let (ty, is_signed) = (result.filter(|ty| ty.is_int())?, name == "sshl.sat");
                let shifted = code.value(Op::Promised(Promised::ShlBounded), ty, arguments);
                let promise = if is_signed { Promise::Nsw } else { Promise::Nuw };
                let wraps = code.breach(Op::Binary(Binary::Shl), promise, ty, arguments)?;
                let highest = if is_signed { (ty.mask() / 2) as i128 } else { -1 };
                let limits = [if is_signed { !highest } else { -1 }, highest]
                    .map(|limit| code.int(ty, limit));
                let is_negative = code.compare_with(Cond::Slt, a, 0);
                let limit = code.select(is_negative, limits[0], limits[1]);
                let (held, is_too_far) = (
                    code.select(wraps, limit, shifted),
                    code.breach(Op::Copy, Promise::Bounded, ty, &[count])?,
                );
                code.poison_if(is_too_far, held)
            }
            ("expect" | "ssa.copy" | "threadlocal.address", &[a, ..]) => a,
            ("stacksave", []) => {
                self.scope.leave_out(at, Omission::Meaning, "`llvm.stacksave`");
                code.int(Type::Ptr, 0)
            }
            _ => return self.intrinsic_with_effect(name, arguments, at).map(|()| Values::new()),
        };
        Some(smallvec![value])
    }

    fn intrinsic_with_effect(
        &mut self,
        name: &str,
        arguments: &[Value],
        at: Cursor<'a>,
    ) -> Option<()> {
        let left_out = |what: &str| self.scope.leave_out(at, Omission::Meaning, what);
        match (name.strip_suffix(".inline").unwrap_or(name), arguments) {
            ("assume", &[holds]) => {
                let known = self.code.value(Op::Derived(Derived::Noundef), Type::I1, &[holds]);
                self.require(known, true);
            }
            ("trap", []) => {
                let means = self.code.int(Type::I1, 1);
                self.abort(Some(means));
            }
            ("ubsantrap", &[check]) => self.abort(Some(check)),
            ("stackrestore" | "sideeffect", _) => left_out(&format!("`llvm.{name}`")),
            ("lifetime.start" | "lifetime.end", [size @ .., pointer]) => {
                let size = size.first().and_then(|&size| self.code.function.as_int(size));
                let is_whole =
                    |bytes: u32| size.is_none_or(|size| size == bytes.into() || size as i64 == -1);
                match self.code.function.as_constant(*pointer) {
                    _ if !self.scope.is_exact() => {}
                    Some(Constant::Poison) => {}
                    Some(Constant::Slot(slot)) if is_whole(self.code.function.slot_size(slot)) => {
                        let starts = name == "lifetime.start";
                        let marker =
                            if starts { Foreign::LifetimeStart } else { Foreign::LifetimeEnd };
                        self.code.effect(Op::Foreign(marker), &[*pointer]);
                        self.dormant.extend(starts.then_some(*pointer));
                    }
                    _ => left_out("a lifetime marker on anything but a whole `alloca`"),
                }
            }
            (name @ ("memcpy" | "memmove" | "memset"), &[to, from, length, is_volatile]) => {
                if self.code.function.as_int(is_volatile) != Some(0) {
                    left_out(&format!("a volatile `llvm.{name}`"));
                }
                let length = self.code.resize(length, Type::I64, false);
                self.write_bytes(name, [to, from, length]);
            }
            _ => return None,
        }
        Some(())
    }
}
