//! Chooses the instructions for operations on vectors of integers, on masks, and on the lanes of any vector.

use cranelift_codegen::ir::{Opcode, types};
use phizz_ir::{Binary, Constant, Conversion, Op, Reduction, Type, Value, VectorOp};

use super::{Emitter, Instruction, Translator, constant, held, lanes_constant};
use crate::clif::types::is_mask;
use crate::clif::{CONDITIONS, SAME, SATURATING, theirs};

impl<E: Emitter> Translator<'_, E> {
    /// Translates `op`, whose first operand is a vector of type `from`.
    pub(super) fn compute(
        &mut self,
        op: Op,
        from: Type,
        to: Type,
        operands: &[Value],
    ) -> Option<E::Value> {
        let opcode = theirs(&SAME, op).or(theirs(&SATURATING, op));
        if let (Op::Binary(Binary::Shl | Binary::Lshr | Binary::Ashr), &[a, counts]) =
            (op, operands)
        {
            let operands = [self.out.operand(a), self.first_lane(counts)];
            return Some(self.plain(opcode?, held(to), &operands));
        }
        let values = self.operands(operands);
        Some(match op {
            Op::Compare(cond) => {
                let cond = theirs(&CONDITIONS, cond).expect("the table has every condition");
                self.out.emit(Instruction::IntCompare(cond), held(from), &values)
            }
            Op::Select => {
                let mask = self.cast(values[0], held(from), held(to));
                self.plain(Opcode::Bitselect, held(to), &[mask, values[1], values[2]])
            }
            Op::Copy | Op::Freeze | Op::Convert(Conversion::Sext) => values[0],
            Op::Convert(Conversion::Zext) => self.with(Opcode::Band, to, values[0], 1),
            Op::Convert(_) => {
                let lowest = self.with(Opcode::Band, from, values[0], 1);
                self.plain(Opcode::Ineg, held(from), &[lowest])
            }
            Op::Reduce(Reduction::Or) => self.plain(Opcode::VanyTrue, held(from), &values),
            Op::Reduce(_) => self.plain(Opcode::VallTrue, held(from), &values),
            _ => self.plain(opcode?, held(to), &values),
        })
    }

    pub(super) fn rearrange(&mut self, op: VectorOp, ty: Type, operands: &[Value]) -> E::Value {
        let function = self.function;
        let index = |value: &Value| function.as_int(*value).unwrap_or(0) as u8;
        match op {
            VectorOp::Build | VectorOp::Splat => self.build(ty, operands),
            VectorOp::Extract => self.extract(operands[0], index(&operands[1])),
            VectorOp::Insert => {
                let vector = self.out.operand(operands[0]);
                self.insert(ty, vector, operands[1], index(&operands[2]))
            }
            VectorOp::Shuffle => {
                let size = held(ty).lane_type().bytes() as u8;
                let source =
                    |byte: u8| index(&operands[2 + usize::from(byte / size)]) * size + byte % size;
                let bytes = [operands[0], operands[1]].map(|vector| {
                    let vector = self.out.operand(vector);
                    self.cast(vector, held(ty), types::I8X16)
                });
                let shuffle = Instruction::Shuffle(std::array::from_fn(|byte| source(byte as u8)));
                let shuffled = self.out.emit(shuffle, types::I8X16, &bytes);
                self.cast(shuffled, types::I8X16, held(ty))
            }
        }
    }

    /// The vector with these lanes. The first fills any that are left.
    fn build(&mut self, ty: Type, lanes: &[Value]) -> E::Value {
        let bits = |&lane: &Value| match self.function.as_constant(lane)? {
            Constant::Int(bits) => Some(bits),
            _ => Some(0),
        };
        if let Some(bits) = lanes.iter().map(bits).collect::<Option<Vec<u128>>>() {
            return lanes_constant(self.out, ty, bits.into_iter().cycle().take(ty.lane_count()));
        }
        let first = self.lane(ty, lanes[0]);
        let filled = self.plain(Opcode::Splat, held(ty), &[first]);
        let others = (0..).zip(lanes).filter(|&(_, &lane)| lane != lanes[0]);
        others.fold(filled, |vector, (index, &lane)| self.insert(ty, vector, lane, index))
    }

    /// `value`, in the form that it has as a lane of a `ty`.
    fn lane(&mut self, ty: Type, value: Value) -> E::Value {
        let value = self.out.operand(value);
        if is_mask(ty) { self.plain(Opcode::Bmask, held(ty).lane_type(), &[value]) } else { value }
    }

    fn insert(&mut self, ty: Type, vector: E::Value, lane: Value, index: u8) -> E::Value {
        let lane = self.lane(ty, lane);
        self.out.emit(Instruction::InsertLane(index), held(ty), &[vector, lane])
    }

    fn extract(&mut self, vector: Value, index: u8) -> E::Value {
        let (ty, vector) = (self.function.ty(vector), self.out.operand(vector));
        let mut lane = self.out.emit(Instruction::ExtractLane(index), held(ty), &[vector]);
        if !is_mask(ty) {
            return lane;
        } else if held(ty).lane_type() != types::I8 {
            lane = self.plain(Opcode::Ireduce, types::I8, &[lane]);
        }
        self.with(Opcode::Band, Type::I8, lane, 1)
    }

    fn first_lane(&mut self, vector: Value) -> E::Value {
        match self.function.as_int(vector) {
            Some(bits) => constant(self.out, self.function.ty(vector).lane(), bits),
            None => self.extract(vector, 0),
        }
    }
}
