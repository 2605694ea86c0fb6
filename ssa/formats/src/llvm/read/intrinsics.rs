//! The integer and memory intrinsics.

use phizz_ir::{Binary, Cond, Derived, Op, Promise, Promised, TrapKind, Type, Unary, Value};
use smallvec::smallvec;

use super::body::{Body, Values};
use crate::llvm::{INTRINSICS, WITH_OVERFLOW, exit_status};

impl Body<'_, '_> {
    /// Nothing, if phizz does not know the intrinsic. `name` is what follows `llvm.`.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        arguments: &[Value],
        results: &[Type],
    ) -> Option<Values> {
        let is_type = |part: &str| {
            part.starts_with(['i', 'p']) && part[1..].starts_with(|c: char| c.is_ascii_digit())
        };
        let name = name.split('.').take_while(|part| !is_type(part)).collect::<Vec<_>>().join(".");
        let (code, result) = (&mut self.code, results.first().copied());

        let value = match (&*name, arguments) {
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
                let promised = match &*name {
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
            ("scmp" | "ucmp", &[a, b]) => {
                let (ty, cond) = (result?, if name == "scmp" { Cond::Sgt } else { Cond::Ugt });
                let [above, below] = [cond, cond.swapped()].map(|cond| {
                    let holds = code.compare(cond, a, b);
                    code.resize(holds, ty, false)
                });
                code.binary(Binary::Sub, above, below)
            }
            ("sshl.sat" | "ushl.sat", &[a, count]) => {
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
            ("stacksave", []) => code.int(Type::Ptr, 0),
            _ => return self.intrinsic_with_effect(&name, arguments).map(|()| Values::new()),
        };
        Some(smallvec![value])
    }

    fn intrinsic_with_effect(&mut self, name: &str, arguments: &[Value]) -> Option<()> {
        match (name.strip_suffix(".inline").unwrap_or(name), arguments) {
            ("assume", &[holds]) => {
                let (known, truth) = (
                    self.code.value(Op::Derived(Derived::Noundef), Type::I1, &[holds]),
                    self.code.int(Type::I1, 1),
                );
                self.code.value(Op::Pi(Cond::Eq), Type::I1, &[known, truth]);
            }
            ("trap" | "ubsantrap", _) => {
                self.exit = Some(self.code.int(Type::I32, exit_status(TrapKind::User).into()));
            }
            (name @ ("memcpy" | "memmove" | "memset"), &[to, from, length, _volatile]) => {
                let length = self.code.resize(length, Type::I64, false);
                self.call_runtime(name, &[to, from, length]);
            }
            _ => return None,
        }
        Some(())
    }
}
