//! Translates each Cranelift instruction that is not a terminator.
//!
//! An address is an integer in Cranelift, so it is converted to a pointer only where it is used as one.

use cranelift_codegen::ir::{self as clif, Endianness, InstructionData, Opcode, TrapCode};
use phizz_ir::{Binary, Cond, Conversion, Derived, Division, Omission, Op, Type, Unary, Value};

use super::read::Reader;
use super::{CONDITIONS, FLOAT_CONDITIONS, SAME, SATURATING, WITH_OVERFLOW, ours};
use crate::Parsed;

impl Reader<'_> {
    /// Translates an instruction that is not a terminator, and returns its results.
    pub(super) fn inst(&mut self, inst: clif::Inst, operands: &[Value]) -> Parsed<Vec<Value>> {
        let data = &self.source.dfg.insts[inst];
        let types: Vec<Type> =
            self.source.dfg.inst_results(inst).iter().map(|&result| self.type_of(result)).collect();
        let (opcode, ty) = (data.opcode(), types.first().copied().unwrap_or(Type::I8));
        Ok(match (data, operands) {
            (InstructionData::Call { .. } | InstructionData::CallIndirect { .. }, _) => {
                self.call(inst, operands, &types)?
            }
            (InstructionData::Load { .. } | InstructionData::Store { .. }, _) => {
                Vec::from_iter(self.access(inst, operands, ty))
            }
            _ if let Some(constant) = self.constant(inst, ty) => vec![constant],
            (_, &[a]) if opcode == Opcode::Bitcast => {
                let is_big = self.is_big_endian(inst);
                let bytes = self.in_order(a, is_big);
                let cast = self.code.bitcast(bytes, ty);
                vec![self.in_order(cast, is_big)]
            }
            (InstructionData::FuncAddr { .. } | InstructionData::StackAddr { .. }, _)
                if ty != Type::I64 && !self.is_exact =>
            {
                return Err(self.unsupported(inst, "an address of fewer than 64 bits"));
            }
            // No back end has these, and Cranelift's interpreter does not do what its manual says of them.
            (_, &[a])
                if ty == Type::Int(128)
                    && self.code.ty(a).is_float()
                    && opcode != Opcode::Bitcast =>
            {
                return Err(self.unsupported(inst, "converting a float to an `i128`"));
            }
            (&InstructionData::FuncAddr { func_ref, .. }, _) => {
                let (_, address) = self.callee(inst, func_ref)?;
                vec![self.code.resize(address, ty, false)]
            }
            (&InstructionData::StackAddr { stack_slot, offset, .. }, _) => {
                let address = self.displace(self.slots[stack_slot], offset.into());
                vec![self.code.resize(address, ty, false)]
            }
            (&InstructionData::IntCompare { cond, .. }, &[a, b]) => {
                let holds = self.code.compare(
                    ours(&CONDITIONS, cond).expect("the table has every condition"),
                    a,
                    b,
                );
                vec![self.code.resize(holds, ty, ty.is_vector())]
            }
            (&InstructionData::FloatCompare { cond, .. }, &[a, b]) => {
                let cond = ours(&FLOAT_CONDITIONS, cond).expect("the table has every condition");
                let holds = self.code.float_compare(cond, a, b);
                vec![self.code.resize(holds, ty, ty.is_vector())]
            }
            (&InstructionData::CondTrap { code, .. }, &[a]) => {
                let traps = self.code.compare_with(
                    if opcode == Opcode::Trapz { Cond::Eq } else { Cond::Ne },
                    a,
                    0,
                );
                self.trap_if(traps, code);
                Vec::new()
            }
            (&InstructionData::IntAddTrap { code, .. }, &[a, b]) => {
                let (sum, overflows) = self.with_overflow(Derived::UaddOverflows, a, b);
                self.trap_if(overflows, code);
                vec![sum]
            }
            _ if opcode == Opcode::Nop => Vec::new(),
            _ => {
                let results = self.pair(opcode, operands, ty).map(Vec::from).or_else(|| {
                    let result = (self.compute(opcode, operands, ty))
                        .or_else(|| self.float(opcode, operands, ty))
                        .or_else(|| self.vector(inst, operands, ty));
                    Some(vec![result?])
                });
                results.ok_or_else(|| self.unsupported(inst, format_args!("`{opcode}`")))?
            }
        })
    }

    pub(super) fn trap_if(&mut self, condition: Value, code: TrapCode) {
        let [trap, onward] = [(); 2].map(|()| self.code.function.add_block());
        self.code.branch(condition, trap, onward);
        self.code.block = trap;
        let op = self.trap(code);
        self.code.terminate(op, &[], &[]);
        self.code.block = onward;
    }

    /// Notes the flags of an access at `address` that are not modelled.
    fn note_flags(&mut self, inst: clif::Inst, address: Value) {
        let (dfg, line) = (&self.source.dfg, self.line_of(inst));
        let Some(flags) = dfg.insts[inst].memflags().map(|flags| dfg.mem_flags[flags]) else {
            return;
        };
        if flags.trap_code().is_some() && !self.is_in_a_slot(address) {
            self.leave_out(line, Omission::Guarantee, "the trap of an access that has no `notrap`");
        }
        let text = flags.with_trap_code(None).to_string();
        if let Some(flag) =
            text.split_whitespace().find(|flag| !matches!(*flag, "notrap" | "little" | "big"))
        {
            self.leave_out(line, Omission::Promise, &format!("the flag `{flag}`"));
        }
        if let (None, Some(line)) = (flags.explicit_endianness(), self.other_target) {
            self.leave_out(line, Omission::Meaning, "this target's memory");
        }
    }

    fn is_in_a_slot(&self, address: Value) -> bool {
        let function = &self.code.function;
        let base = |&address: &Value| {
            let inst =
                function.definition(address).filter(|&inst| function.op(inst) == Op::PtrAdd)?;
            Some(function.operands(inst)[0])
        };
        std::iter::successors(Some(address), base).any(|address| function.is_constant(address))
    }

    /// If `value` is the result of `conversion` from a value of type `ty`, returns that value.
    fn before(&self, conversion: Conversion, value: Value, ty: Type) -> Option<Value> {
        let function = &self.code.function;
        let inst = function
            .definition(value)
            .filter(|&inst| function.op(inst) == Op::Convert(conversion))?;
        Some(function.operands(inst)[0]).filter(|&source| function.ty(source) == ty)
    }

    pub(super) fn truth(&mut self, value: Value) -> Value {
        self.before(Conversion::Zext, value, Type::I1)
            .unwrap_or_else(|| self.code.compare_with(Cond::Ne, value, 0))
    }

    fn pointer(&mut self, address: Value) -> Value {
        self.before(Conversion::PtrToInt, address, Type::Ptr)
            .unwrap_or_else(|| self.code.resize(address, Type::Ptr, false))
    }

    fn displace(&mut self, pointer: Value, offset: i64) -> Value {
        if offset == 0 { pointer } else { self.code.offset(pointer, offset.into()) }
    }

    fn compute(&mut self, opcode: Opcode, operands: &[Value], ty: Type) -> Option<Value> {
        use Opcode::{Band, Bitselect, Bnot, Bor, Bxor};
        let code = &mut self.code;
        Some(match (opcode, operands) {
            (Band | Bor | Bxor | Bnot | Bitselect, _) if ty.float_kind().is_some() => {
                let operands = Vec::from_iter(operands.iter().map(|&operand| self.bits(operand)));
                let bits = self.compute(opcode, &operands, ty.as_bits())?;
                self.code.bitcast(bits, ty)
            }
            _ if let Some(op) = ours(&SAME, opcode).or(ours(&SATURATING, opcode)) => {
                let operands = operands.iter().map(|&operand| self.converted(operand, ty));
                let operands: Vec<Value> = operands.collect();
                self.code.value(op, ty, &operands)
            }
            // In Cranelift MIN % -1 is 0 and does not trap, so a divisor of -1 is replaced by 1.
            (Opcode::Srem, &[a, mut divisor]) => {
                if code.function.as_int(divisor).is_none_or(|bits| bits == ty.mask()) {
                    let (is_minus_one, one) =
                        (code.compare_with(Cond::Eq, divisor, -1), code.int(ty, 1));
                    divisor = code.select(is_minus_one, one, divisor);
                }
                code.value(Op::Divide(Division::Srem), ty, &[a, divisor])
            }
            (Opcode::Uextend | Opcode::Sextend | Opcode::Ireduce, &[a]) => {
                code.resize(a, ty, opcode == Opcode::Sextend)
            }
            (Opcode::Cls, &[a]) => {
                let sign = code.binary_with(Binary::Ashr, a, (ty.width() - 1).into());
                let unlike_sign = code.binary(Binary::Xor, a, sign);
                let with_sign = code.unary(Unary::Clz, unlike_sign);
                code.binary_with(Binary::Sub, with_sign, 1)
            }
            (Opcode::Bitselect, &[mask, a, b]) => {
                let others = code.unary(Unary::Not, mask);
                let (from_a, from_b) =
                    (code.binary(Binary::And, a, mask), code.binary(Binary::And, b, others));
                code.binary(Binary::Or, from_a, from_b)
            }
            (Opcode::Iconcat, &[low, high]) => {
                let [low, high] = [low, high].map(|half| code.resize(half, ty, false));
                let raised = code.binary_with(Binary::Shl, high, (ty.width() / 2).into());
                code.binary(Binary::Or, raised, low)
            }
            (Opcode::Bmask, &[a]) if code.ty(a).lane_count() == ty.lane_count() => {
                let is_set = self.truth(a);
                self.code.resize(is_set, ty, true)
            }
            (Opcode::Select | Opcode::SelectSpectreGuard, &[condition, a, b]) => {
                let condition = self.truth(condition);
                self.code.select(condition, a, b)
            }
            _ => return None,
        })
    }

    /// Converts an operand to a `ty`. Only the count of a shift needs that: it is a scalar of any width.
    fn converted(&mut self, operand: Value, ty: Type) -> Value {
        match self.code.function.as_int(operand) {
            Some(bits) => self.code.function.int(ty, bits),
            None if self.code.ty(operand) == ty => operand,
            None => {
                let lane = self.code.resize(operand, ty.lane(), false);
                self.splat(lane, ty)
            }
        }
    }

    fn with_overflow(&mut self, test: Derived, a: Value, b: Value) -> (Value, Value) {
        let (op, _) = test.overflow().expect("it is a test of overflow");
        (self.code.binary(op, a, b), self.code.value(Op::Derived(test), Type::I1, &[a, b]))
    }

    /// Translates an instruction that has two results.
    fn pair(&mut self, opcode: Opcode, operands: &[Value], ty: Type) -> Option<[Value; 2]> {
        let test = match opcode {
            Opcode::Isplit => {
                let high = self.code.binary_with(Binary::Lshr, operands[0], ty.width().into());
                return Some([operands[0], high].map(|half| self.code.resize(half, ty, false)));
            }
            Opcode::SaddOverflowCin => Derived::SaddOverflows,
            Opcode::UaddOverflowCin => Derived::UaddOverflows,
            Opcode::SsubOverflowBin => Derived::SsubOverflows,
            Opcode::UsubOverflowBin => Derived::UsubOverflows,
            _ => ours(&WITH_OVERFLOW, opcode)?,
        };
        let (mut result, mut overflows) = self.with_overflow(test, operands[0], operands[1]);
        if let Some(&carry) = operands.get(2) {
            // The carry can bring a signed result back into range, so two overflows cancel.
            let carry = self.truth(carry);
            let carry = self.code.resize(carry, ty, false);
            let (carried, again) = self.with_overflow(test, result, carry);
            (result, overflows) = (carried, self.code.binary(Binary::Xor, overflows, again));
        }
        Some([result, self.code.resize(overflows, Type::I8, false)])
    }

    fn access(&mut self, inst: clif::Inst, operands: &[Value], ty: Type) -> Option<Value> {
        use Opcode::*;
        let (data, is_big) = (&self.source.dfg.insts[inst], self.is_big_endian(inst));
        let start = self.pointer(operands[operands.len() - 1]);
        let address = self.displace(start, data.load_store_offset().unwrap_or(0).into());
        self.note_flags(inst, address);
        let narrow = match data.opcode() {
            Uload8 | Sload8 | Istore8 | Uload8x8 | Sload8x8 => Some(Type::I8),
            Uload16 | Sload16 | Istore16 | Uload16x4 | Sload16x4 => Some(Type::I16),
            Uload32 | Sload32 | Istore32 | Uload32x2 | Sload32x2 => Some(Type::I32),
            _ => None,
        };
        if let &[value, _] = operands {
            let value = self.code.resize(value, narrow.unwrap_or(self.code.ty(value)), false);
            let value = self.in_order(value, is_big);
            self.code.effect(Op::Store, &[address, value]);
            return None;
        }
        let stored = narrow.map_or(ty, |lane| ty.with_lane(lane));
        let loaded = self.code.value(Op::Load, stored, &[address]);
        let loaded = self.in_order(loaded, is_big);
        let is_signed =
            matches!(data.opcode(), Sload8 | Sload16 | Sload32 | Sload8x8 | Sload16x4 | Sload32x2);
        Some(self.code.resize(loaded, ty, is_signed))
    }

    fn is_big_endian(&self, inst: clif::Inst) -> bool {
        let dfg = &self.source.dfg;
        let flags = dfg.insts[inst].memflags().map(|flags| dfg.mem_flags[flags]);
        flags.is_some_and(|flags| flags.explicit_endianness() == Some(Endianness::Big))
    }

    /// Reverses the bytes of each lane if `is_big`. The lanes themselves are in the same order either way.
    fn in_order(&mut self, value: Value, is_big: bool) -> Value {
        if !is_big {
            return value;
        }
        let (ty, bits) = (self.code.ty(value), self.bits(value));
        let swapped = self.code.value(Op::Derived(Derived::Bswap), ty.as_bits(), &[bits]);
        self.code.bitcast(swapped, ty)
    }

    /// Translates a call. A mismatch with the callee's types is undefined only if the call runs, so such
    /// a call becomes an indirect one.
    pub(super) fn call(
        &mut self,
        inst: clif::Inst,
        operands: &[Value],
        results: &[Type],
    ) -> Parsed<Vec<Value>> {
        let (op, callee, arguments) = match self.source.dfg.insts[inst] {
            InstructionData::Call { func_ref, .. } => {
                let (id, address) = self.callee(inst, func_ref)?;
                let (callee, types) = (
                    &self.module.functions[id],
                    operands.iter().map(|&operand| self.code.ty(operand)),
                );
                let agrees = callee.result_types() == results && callee.param_types().eq(types);
                (if agrees { Op::Call } else { Op::CallIndirect }, address, operands)
            }
            _ => (Op::CallIndirect, self.pointer(operands[0]), &operands[1..]),
        };
        let stated = self
            .source
            .dfg
            .call_signature(inst)
            .map(|id| self.source.dfg.signatures[id].to_string());
        let is_other = |function: &phizz_ir::Function| {
            function.result_types() == results
                && function
                    .param_types()
                    .eq(arguments.iter().map(|&argument| self.code.ty(argument)))
                && function.notes.interface.first() != stated.as_ref()
        };
        let disagrees = match self.code.function.as_function(callee) {
            Some(id) => is_other(&self.module.functions[id]),
            None => self.module.functions.values().any(is_other),
        };
        if disagrees {
            self.leave_out(
                self.line_of(inst),
                Omission::Promise,
                "a call whose signature may not be its callee's",
            );
        }
        Ok(self.code.values(op, results, &[&[callee], arguments].concat()))
    }
}
