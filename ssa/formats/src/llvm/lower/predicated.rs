//! Lowers the `llvm.vp` intrinsics that the loop vectorizer writes. A lane is on if its mask says so, and it comes before an
//! explicit length.

use phizz_ir::{Binary, Cond, Constant, Flags, Omission, Op, Type, Value};
use phizz_llvm as llvm;
use smallvec::smallvec;

use super::attributes::Attributes;
use super::body::{Body, Values};
use super::vectors::reduction_step;
use crate::Parsed;

impl<'a> Body<'a, '_> {
    /// `kind` is what follows `llvm.vp.`, and each argument is a list of lanes. `types` are those of the result's lanes.
    pub(super) fn predicated(
        &mut self,
        kind: &str,
        call: &'a llvm::Call,
        arguments: &[Values],
        types: &[Type],
        attributes: &Attributes<'a>,
    ) -> Parsed<Option<Values>> {
        let (is_strided, access) = match kind.strip_prefix("strided.") {
            Some(access) => (true, access),
            None => (false, kind),
        };
        if !matches!(access, "load" | "store" | "gather" | "scatter") {
            return Ok(self.predicated_value(kind, attributes.fast_math, arguments));
        }
        // With no `align`, an access promises the alignment of its type.
        let is_align = |attribute: &llvm::Attribute| attribute.keyword() == "align";
        let is_aligned = call.arguments.iter().any(|it| it.attributes.iter().any(is_align));
        let [operands @ .., mask, length] = arguments else { return Ok(None) };
        let (stored, address) = operands.split_at(operands.len().min(types.is_empty().into()));
        let pointers = match (is_strided, address) {
            (false, [pointers]) => Some(pointers.clone()),
            (true, [base, stride]) => self.strided(base[0], stride[0], mask.len()),
            _ => None,
        };
        let enabled = self.enabled_lanes(mask, length[0]).filter(|_| is_aligned);
        let Some((pointers, enabled)) = pointers.zip(enabled) else { return Ok(None) };
        let is_row = !is_strided && matches!(access, "load" | "store");
        let (kind, arguments) = match stored {
            [data] => (if is_row { "store" } else { "scatter" }, [data.clone(), pointers, enabled]),
            _ => {
                let poison = |&ty: &Type| self.code.function.constant(ty, Constant::Poison);
                let poison = types.iter().map(poison).collect();
                (if is_row { "load" } else { "gather" }, [pointers, enabled, poison])
            }
        };
        self.masked(kind, call, &arguments, attributes.type_tag.as_ref())
    }

    fn predicated_value(
        &mut self,
        kind: &str,
        flags: Flags,
        arguments: &[Values],
    ) -> Option<Values> {
        let (lanes, enabled) = match (kind, arguments) {
            ("merge", [mask, chosen, others, length]) => {
                let enabled = self.enabled_lanes(mask, length[0])?;
                return Some(self.merged(flags, &enabled, chosen, others));
            }
            (_, [start, lanes, mask, length]) if let Some(kind) = kind.strip_prefix("reduce.") => {
                let (step, ty) = (reduction_step(kind)?.with(flags), self.code.ty(start[0]));
                let lanes = self.enabled_lanes(mask, length[0])?.into_iter().zip(lanes);
                return Some(smallvec![lanes.fold(start[0], |so_far, (is_on, &lane)| {
                    let next = self.code.value(step, ty, &[so_far, lane]);
                    self.code.select(is_on, next, so_far)
                })]);
            }
            ("reverse", [lanes, mask, length]) => {
                let enabled = self.enabled_lanes(mask, length[0])?;
                let count = self.code.int(Type::I32, lanes.len() as i128);
                let unused = self.code.binary(Binary::Sub, count, length[0]);
                (self.without_first(lanes.iter().rev().copied().collect(), unused), enabled)
            }
            // The last few lanes of the first vector go before the second.
            ("splice", [first, second, offset, mask, first_length, length]) => {
                let offset = self.code.function.as_int(offset[0])? as i32;
                let taken = Some(offset.unsigned_abs() as usize).filter(|_| offset < 0)?;
                self.require_length(first_length[0], first.len())?;
                let skipped = self.code.binary_with(Binary::Add, first_length[0], offset.into());
                let is_short = self.code.compare_with(Cond::Slt, skipped, 0);
                let tail = self.without_first(first.clone(), skipped);
                let lanes = tail.get(..taken)?.iter().chain(second).take(mask.len());
                let lanes = lanes.map(|&lane| self.code.poison_if(is_short, lane)).collect();
                (lanes, self.enabled_lanes(mask, length[0])?)
            }
            _ => return None,
        };
        let poison = self.code.function.constant(self.code.ty(*lanes.first()?), Constant::Poison);
        Some(self.merged(Flags::empty(), &enabled, &lanes, &vec![poison; lanes.len()]))
    }

    /// The lanes of `chosen` that are `enabled`, with those of `others` between them.
    fn merged(
        &mut self,
        flags: Flags,
        enabled: &[Value],
        chosen: &[Value],
        others: &[Value],
    ) -> Values {
        let select = |(&is_on, (&chosen, &other)): (&Value, (&Value, &Value))| {
            let ty = self.code.ty(chosen);
            self.code.value(Op::Select.with(flags), ty, &[is_on, chosen, other])
        };
        enabled.iter().zip(chosen.iter().zip(others)).map(select).collect()
    }

    /// Lowers `llvm.experimental.get.vector.length`. Of the answers that RISC-V may give it takes the least, since a loop
    /// that counts on full vectors then goes wrong.
    pub(super) fn vector_length(&mut self, arguments: &[Value]) -> Parsed<Option<Value>> {
        let &[wanted, factor, is_scalable] = arguments else { return Ok(None) };
        let number = |value: Value| self.code.function.as_int(value);
        let (Some(factor), Some(is_scalable), Type::Int(..=64)) =
            (number(factor), number(is_scalable), self.code.ty(wanted))
        else {
            return Ok(None);
        };
        let vscale = if is_scalable == 0 { 1 } else { self.scope.types.vscale(self.at)? };
        let lanes = i128::from(factor as u32) * i128::from(vscale);
        self.scope.leave_out(self.at, Omission::Proof, "which vector length the machine chooses");
        let code = &mut self.code;
        let wanted = code.resize(wanted, Type::I64, false);
        let fixed = code.value(Op::Freeze, Type::I64, &[wanted]);
        let [fits_once, fits_twice] =
            [lanes, 2 * lanes].map(|limit| code.compare_with(Cond::Ule, fixed, limit));
        let lesser_half = code.binary_with(Binary::Lshr, fixed, 1);
        let (half, full) =
            (code.binary(Binary::Sub, fixed, lesser_half), code.int(Type::I64, lanes));
        let part = code.select(fits_twice, half, full);
        let length = code.select(fits_once, fixed, part);
        // This is never true, but it is poison if the count is.
        let is_poison = code.compare_with(Cond::Ult, wanted, 0);
        let length = code.poison_if(is_poison, length);
        Ok(Some(code.resize(length, Type::I32, false)))
    }

    /// It is undefined for `length` to be more than `count`.
    fn require_length(&mut self, length: Value, count: usize) -> Option<()> {
        (self.code.ty(length) == Type::I32).then(|| {
            let fits = self.code.compare_with(Cond::Ule, length, count as i128);
            self.require(fits, true)
        })
    }

    fn enabled_lanes(&mut self, mask: &[Value], length: Value) -> Option<Values> {
        self.require_length(length, mask.len())?;
        let off = self.code.int(Type::I1, 0);
        let is_on = |(lane, &is_set): (usize, &Value)| {
            let is_within = self.code.compare_with(Cond::Ugt, length, lane as i128);
            self.code.select(is_within, is_set, off)
        };
        Some(mask.iter().enumerate().map(is_on).collect())
    }

    fn strided(&mut self, base: Value, stride: Value, count: usize) -> Option<Values> {
        let stride = Some(stride).filter(|&stride| self.code.ty(stride).is_int())?;
        let stride = self.code.resize(stride, Type::I64, true);
        let address = |lane: usize| {
            let offset = self.code.binary_with(Binary::Mul, stride, lane as i128);
            self.code.value(Op::PtrAdd, Type::Ptr, &[base, offset])
        };
        Some((0..count).map(address).collect())
    }

    /// Moves `lanes` down by `count` places, one bit of that at a time. The places that this empties hold any of the lanes.
    fn without_first(&mut self, mut lanes: Values, count: Value) -> Values {
        let length = lanes.len();
        for step in (0..).map(|bit| 1 << bit).take_while(|&step| step < length) {
            let bit = self.code.binary_with(Binary::And, count, step as i128);
            let moves = self.code.compare_with(Cond::Ne, bit, 0);
            for lane in 0..length - step {
                lanes[lane] = self.code.select(moves, lanes[lane + step], lanes[lane]);
            }
        }
        lanes
    }
}
