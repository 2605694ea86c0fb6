//! Builds the instructions that are chosen for operations on floats and vectors.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, types};
use phizz_formats::clif::numeric::{Emitter, Instruction};
use phizz_ir::Value;

use super::lower::Lowering;

impl Emitter for Lowering<'_> {
    type Value = clif::Value;

    fn operand(&mut self, value: Value) -> clif::Value {
        self.read(value)
    }

    fn emit(
        &mut self,
        instruction: Instruction,
        ty: clif::Type,
        operands: &[clif::Value],
    ) -> clif::Value {
        let builder = &mut self.builder;
        match instruction {
            Instruction::Plain(opcode) => {
                let (inst, dfg) = match *operands {
                    [a] => builder.ins().Unary(opcode, ty, a),
                    [a, b] => builder.ins().Binary(opcode, ty, a, b),
                    _ => builder.ins().Ternary(opcode, ty, operands[0], operands[1], operands[2]),
                };
                dfg.first_result(inst)
            }
            Instruction::Constant(bits) => match ty {
                types::F32 => builder.ins().f32const(Ieee32::with_bits(bits as u32)),
                types::F64 => builder.ins().f64const(Ieee64::with_bits(bits as u64)),
                _ if ty.is_int() => builder.ins().iconst(ty, bits as i64),
                _ => {
                    let bytes = builder.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
                    builder.ins().vconst(ty, bytes)
                }
            },
            Instruction::IntCompare(cond) => builder.ins().icmp(cond, operands[0], operands[1]),
            Instruction::FloatCompare(cond) => builder.ins().fcmp(cond, operands[0], operands[1]),
            Instruction::Bitcast => {
                let flags = MemFlagsData::new().with_endianness(Endianness::Little);
                builder.ins().bitcast(ty, flags, operands[0])
            }
            Instruction::ExtractLane(index) => builder.ins().extractlane(operands[0], index),
            Instruction::InsertLane(index) => {
                builder.ins().insertlane(operands[0], operands[1], index)
            }
            Instruction::Shuffle(indices) => {
                let indices = builder.func.dfg.immediates.push(indices[..].into());
                builder.ins().shuffle(operands[0], operands[1], indices)
            }
        }
    }
}
