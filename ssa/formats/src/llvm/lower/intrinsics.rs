//! Finds the meaning of an intrinsic, and lowers those on integers and memory.

use phizz_ir::{
    Binary, Builder, Cond, Constant, Derived, Flags, Foreign, Omission, Op, Type, Unary, Value,
};
use phizz_llvm as llvm;
use smallvec::smallvec;

use super::attributes::{Attributes, Claims};
use super::body::{Body, Values};
use super::types::{Parts, Ty};
use super::x86;
use crate::Parsed;
use crate::llvm::{INTRINSICS, WITH_OVERFLOW};

/// The intrinsics, besides those named `vector.…`, in which a lane depends on its position.
const ACROSS_LANES: [&str; 3] = ["stepvector", "get.active.lane.mask", "cttz.elts"];

/// Whether an intrinsic changes nothing that a caller sees. Its arguments may be metadata.
pub(super) fn is_harmless(name: &str) -> bool {
    name.starts_with("dbg.") || matches!(name, "donothing" | "fake.use" | "pseudoprobe")
}

/// Whether an intrinsic acts only on the lanes that a mask turns on. It may access memory.
pub(super) fn is_masked(name: &str) -> bool {
    ["masked.", "vp.", "experimental.vp."].iter().any(|start| name.starts_with(start))
}

/// Strips the type suffixes from an intrinsic's name, so that `abs.i8` becomes `abs`.
pub(super) fn without_types(intrinsic: &str) -> &str {
    let starts_type = |rest: &str| {
        let rest = ["nxv", "bf", "ppcf"]
            .iter()
            .find_map(|start| rest.strip_prefix(start))
            .or(rest.strip_prefix(['i', 'p', 'f', 'v']));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let suffix = intrinsic.match_indices('.').find(|&(dot, _)| starts_type(&intrinsic[dot + 1..]));
    suffix.map_or(intrinsic, |(dot, _)| &intrinsic[..dot])
}

impl<'a> Body<'a, '_> {
    /// Returns `None` for an unknown intrinsic. `name` has no `llvm.` prefix and no type suffixes.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        call: &'a llvm::Call,
        arguments: &[Values],
        attributes: &Attributes<'a>,
    ) -> Parsed<Option<Values>> {
        // The words of a wide integer would be taken for lanes.
        for ty in
            call.arguments.iter().map(|argument| &argument.operand.ty).chain([call.result_type()])
        {
            if self.ty(ty)?.is_wide() {
                return Ok(None);
            }
        }
        if arguments.iter().any(|values| values.is_empty()) {
            return Ok(None);
        }
        for bundle in &call.bundles {
            self.assume_bundle(bundle)?;
        }
        let (result, flags) = (self.ty(call.result_type())?, attributes.fast_math);
        let (name, types) =
            (name.strip_prefix("experimental.").unwrap_or(name), result.lane_types());
        let flat: Values = arguments.iter().flatten().copied().collect();
        let lanes =
            |body: &mut Self| Vec::from_iter(arguments.iter().map(|values| body.spread(values)));
        let values = match name {
            "vscale" if let &[ty @ Type::Int(_)] = &types[..] => {
                let vscale = u128::from(self.scope.types.vscale(self.at)?);
                let constant =
                    if vscale <= ty.mask() { Constant::Int(vscale) } else { Constant::Poison };
                Some(smallvec![self.code.function.constant(ty, constant)])
            }
            _ if let Some(kind) = name.strip_prefix("vector.reduce.") => {
                self.reduce(kind, flags, &flat).map(|value| smallvec![value])
            }
            _ if let Some(kind) = name.strip_prefix("masked.") => {
                let arguments = lanes(self);
                self.masked(kind, call, &arguments, attributes.type_tag.as_ref())?
            }
            "get.vector.length" => self.vector_length(&flat)?.map(|value| smallvec![value]),
            _ if let Some(kind) = name.strip_prefix("vp.") => {
                let arguments = lanes(self);
                self.predicated(kind, call, &arguments, &types, attributes)?
            }
            _ if let Some(name) = name.strip_prefix("x86.") => {
                let arguments = lanes(self);
                x86::lower(&mut self.code, name, &arguments, &types)
            }
            _ if name.starts_with("vector.") || ACROSS_LANES.contains(&name) => {
                let arguments = lanes(self);
                self.rearrange(name, &arguments, &types)
            }
            _ if types.is_empty() => (flat.len() == arguments.len())
                .then(|| self.intrinsic_with_effect(name, &flat).map(|()| Values::new()))
                .flatten(),
            _ => return Ok(self.intrinsic_by_lanes(name, flags, arguments, &result)),
        };
        Ok(values.map(|lanes| self.pack(lanes, &result)))
    }

    /// Lowers an intrinsic that makes each lane of its results from the same lane of its arguments.
    fn intrinsic_by_lanes(
        &mut self,
        name: &str,
        flags: Flags,
        arguments: &[Values],
        result: &Ty,
    ) -> Option<Values> {
        let fields: Vec<&Ty> = match result.parts {
            Parts::Struct(_) => result.members().map(|(_, field)| field).collect(),
            _ => vec![result],
        };
        let types: Vec<Type> = fields
            .iter()
            .map(|field| field.scalar_types().first().copied())
            .collect::<Option<_>>()?;
        let count = fields[0].scalar_count as usize;
        if arguments.iter().any(|lanes| lanes.len() != 1 && lanes.len() != count) {
            return None;
        }
        let lane = |index: usize| {
            let own = Values::from_iter(arguments.iter().map(|lanes| lanes[index % lanes.len()]));
            self.float_intrinsic(name, flags, &own, &types)
                .or_else(|| self.intrinsic_with_result(name, &own, types[0]))
        };
        let lanes: Vec<Values> = (0..count).map(lane).collect::<Option<_>>()?;
        (0..types.len())
            .flat_map(|field| lanes.iter().map(move |lane| lane.get(field).copied()))
            .collect()
    }

    /// A bundle of `llvm.assume` states an attribute. It is undefined for that to be false.
    fn assume_bundle(&mut self, bundle: &'a llvm::Bundle) -> Parsed<()> {
        if matches!(bundle.tag.as_str(), "ignore" | "cold") || !self.scope.is_exact() {
            return Ok(());
        }
        let values: Vec<Value> =
            bundle.operands.iter().map(|operand| self.scalar(operand)).collect::<Parsed<_>>()?;
        let number =
            |index: usize| u64::try_from(self.code.function.as_int(*values.get(index)?)?).ok();
        let mut claims = Claims { noundef: true, ..Claims::default() };
        match (bundle.tag.as_str(), values.len(), number(1)) {
            ("noundef", 1, _) => {}
            ("nonnull", 1, _) => claims.nonnull = true,
            ("dereferenceable", 2, Some(bytes @ 1..)) => claims.dereferenceable = bytes,
            ("align", 2 | 3, Some(bytes)) if bytes.is_power_of_two() => {
                claims.alignment = Some(bytes)
            }
            (tag, ..) => {
                self.scope.leave_out(
                    self.at,
                    Omission::Promise,
                    format_args!("this `\"{tag}\"` bundle"),
                );
                return Ok(());
            }
        }
        let mut subject = values[0];
        // It is the address less this offset that is aligned.
        if let Some(&offset) = values.get(2) {
            let offset = self.code.resize(offset, Type::I64, true);
            let back = self.code.unary(Unary::Neg, offset);
            subject = self.code.value(Op::PtrAdd, Type::Ptr, &[subject, back]);
        }
        self.enforce(&claims, smallvec![subject]);
        Ok(())
    }

    fn intrinsic_with_result(
        &mut self,
        name: &str,
        arguments: &[Value],
        result: Type,
    ) -> Option<Values> {
        let (code, at, is_exact) = (&mut self.code, self.at, self.scope.is_exact());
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
                let both = [
                    code.binary(op, a, b),
                    code.value(Op::Derived(test), result.with_lane(Type::I1), arguments),
                ];
                self.by_products.extend(both);
                return Some(both.into());
            }
            ("ctpop", &[a]) => code.unary(Unary::Popcnt, a),
            ("abs" | "ctlz" | "cttz", &[a, may_be_poison]) => {
                let (op, promise) = match name {
                    "abs" => (Op::Derived(Derived::Abs), Flags::NSW),
                    "ctlz" => (Op::Unary(Unary::Clz), Flags::NONZERO),
                    _ => (Op::Unary(Unary::Ctz), Flags::NONZERO),
                };
                let flags =
                    if code.function.as_int(may_be_poison)? == 0 { Flags::NONE } else { promise };
                code.value(op.with(flags), code.ty(a), &[a])
            }
            // Two comparisons could see two values of an `undef` operand, so use a single operation.
            ("scmp" | "ucmp", [_, _]) if is_exact => {
                let op = if name == "scmp" { Foreign::Scmp } else { Foreign::Ucmp };
                let sign = code.value(Op::Foreign(op), Type::Int(2), arguments);
                code.resize(sign, result, true)
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let (ty, cond) = (result, if name == "scmp" { Cond::Sgt } else { Cond::Ugt });
                let [above, below] = [cond, cond.swapped()].map(|cond| {
                    let holds = code.compare(cond, a, b);
                    code.resize(holds, ty, false)
                });
                code.binary(Binary::Sub, above, below)
            }
            ("sshl.sat" | "ushl.sat", &[a, count]) if result.lane().is_int() => {
                self.scope.leave_out(
                    at,
                    Omission::Instruction,
                    format_args!("`llvm.{name}` of `undef`"),
                );
                saturating_shift(code, name == "sshl.sat", result, [a, count])?
            }
            (
                "expect"
                | "expect.with.probability"
                | "ssa.copy"
                | "arithmetic.fence"
                | "threadlocal.address",
                &[a, ..],
            ) => a,
            ("launder.invariant.group" | "strip.invariant.group", &[pointer]) => pointer,
            // Either answer may be given. A proof would also have to show that a `true` is justified.
            ("is.constant", [_]) if is_exact && result == Type::I1 => {
                self.scope.leave_out(at, Omission::Instruction, "what `llvm.is.constant` may know");
                let unset = code.function.constant(result, Constant::Unset);
                code.value(Op::Freeze, result, &[unset])
            }
            // It answers that it does not know, as it always may.
            ("objectsize", &[_, wants_least, ..]) if is_exact && result.is_int() => {
                self.scope.leave_out(at, Omission::Promise, "what `llvm.objectsize` may know");
                let wants_most = code.function.as_int(wants_least)? == 0;
                code.int(result, -i128::from(wants_most))
            }
            ("invariant.start", [_, _]) => {
                self.scope.leave_out(at, Omission::Promise, "`llvm.invariant.start`");
                code.int(Type::Ptr, 0)
            }
            ("stacksave", []) if is_exact => {
                code.value(Op::Foreign(Foreign::StackSave), Type::Ptr, &[])
            }
            ("stacksave", []) => code.int(Type::Ptr, 0),
            _ => return None,
        };
        Some(smallvec![value])
    }

    fn intrinsic_with_effect(&mut self, name: &str, arguments: &[Value]) -> Option<()> {
        let is_exact = self.scope.is_exact();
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
            ("stackrestore", [_]) if is_exact => {
                self.code.effect(Op::Foreign(Foreign::StackRestore), arguments)
            }
            ("stackrestore" | "prefetch" | "invariant.end", _) => {}
            // It keeps an endless loop defined.
            ("sideeffect", []) => {
                self.scope.leave_out(self.at, Omission::Guarantee, "`llvm.sideeffect`")
            }
            ("va_start", [_]) if is_exact => {
                _ = self.call_list_function("va_start", arguments, &[])
            }
            ("va_copy", [_, _]) if is_exact => {
                _ = self.call_list_function("va_copy", arguments, &[])
            }
            ("va_end", [_]) if is_exact => _ = self.call_list_function("va_end", arguments, &[]),
            ("lifetime.start" | "lifetime.end", [size @ .., pointer]) => {
                self.mark_lifetime(name == "lifetime.start", size.first().copied(), *pointer)
            }
            (name @ ("memcpy" | "memmove" | "memset"), &[to, from, length, is_volatile]) => {
                if is_exact && self.code.function.as_int(is_volatile) != Some(0) {
                    return None;
                }
                let length = self.code.resize(length, Type::I64, false);
                self.write_bytes(name, [to, from, length]);
            }
            _ => return None,
        }
        Some(())
    }

    fn mark_lifetime(&mut self, starts: bool, size: Option<Value>, pointer: Value) {
        let function = &self.code.function;
        let size = size.and_then(|size| function.as_int(size));
        let is_whole =
            |bytes: u32| size.is_none_or(|size| size == bytes.into() || size as i64 == -1);
        let is_dynamic = function
            .definition(pointer)
            .is_some_and(|inst| function.op(inst) == Op::Foreign(Foreign::Alloca));
        match function.as_constant(pointer) {
            _ if !self.scope.is_exact() => {}
            Some(Constant::Poison) => {}
            Some(Constant::Slot(slot)) if is_whole(function.slot_size(slot)) => {
                let marker = if starts { Foreign::LifetimeStart } else { Foreign::LifetimeEnd };
                self.code.effect(Op::Foreign(marker), &[pointer]);
                self.dormant.extend(starts.then_some(pointer));
            }
            _ => {
                // The marker may be what revives a slot, which would then stay dead.
                let omission = if is_dynamic { Omission::Promise } else { Omission::Meaning };
                self.scope.leave_out(
                    self.at,
                    omission,
                    "a lifetime marker on anything but a whole `alloca`",
                );
            }
        }
    }
}

fn saturating_shift(
    code: &mut Builder,
    is_signed: bool,
    ty: Type,
    operands: [Value; 2],
) -> Option<Value> {
    let [a, count] = operands;
    let shifted = code.value(Op::Binary(Binary::Shl).with(Flags::BOUNDED), ty, &operands);
    let promise = if is_signed { Flags::NSW } else { Flags::NUW };
    let wraps = code.breach(Op::Binary(Binary::Shl), promise, ty, &operands)?;
    let highest = if is_signed { (ty.mask() / 2) as i128 } else { -1 };
    let limits = [if is_signed { !highest } else { -1 }, highest].map(|limit| code.int(ty, limit));
    let is_negative = code.compare_with(Cond::Slt, a, 0);
    let limit = code.select(is_negative, limits[0], limits[1]);
    let (held, is_too_far) =
        (code.select(wraps, limit, shifted), code.breach(Op::Copy, Flags::BOUNDED, ty, &[count])?);
    Some(code.poison_if(is_too_far, held))
}
