//! Translates the instructions that Cranelift has only for vectors.

use cranelift_codegen::ir::{self as clif, InstructionData, Opcode};
use phizz_ir::{Binary, Cond, Derived, FloatConversion, Op, Reduction, Type, Value, VectorOp};

use super::read::Reader;

impl Reader<'_> {
    /// Translates `inst`, whose result is a `ty`.
    pub(super) fn vector(
        &mut self,
        inst: clif::Inst,
        operands: &[Value],
        ty: Type,
    ) -> Option<Value> {
        use Opcode::*;
        let (dfg, count) = (&self.source.dfg, ty.lane_count());
        let (data, opcode) = (&dfg.insts[inst], dfg.insts[inst].opcode());
        Some(match (opcode, operands) {
            (Splat, &[lane]) => self.splat(lane, ty),
            (ScalarToVector, &[lane]) => {
                let zeros = self.code.int(ty, 0);
                self.insert(zeros, lane, 0)
            }
            (Insertlane, &[a, lane]) if let &InstructionData::TernaryImm8 { imm, .. } = data => {
                self.insert(a, lane, imm)
            }
            (Extractlane, &[a]) if let &InstructionData::BinaryImm8 { imm, .. } = data => {
                self.code.extract(a, imm.into())
            }
            (Shuffle, &[a, b]) if let &InstructionData::Shuffle { imm, .. } = data => {
                self.pick(a, b, dfg.immediates[imm].iter().map(|&index| index.into()))?
            }
            (Swizzle, &[a, indices]) => self.swizzle(a, indices)?,
            (X86Pshufb, &[a, indices]) => {
                let indices = self.code.binary_with(Binary::And, indices, 0x8F);
                self.swizzle(a, indices)?
            }
            (Blendv, &[mask, a, b]) => {
                let is_chosen = self.test(Cond::Slt, mask);
                self.code.select(is_chosen, a, b)
            }
            (VanyTrue | VallTrue, &[a]) => {
                let join = if opcode == VanyTrue { Reduction::Or } else { Reduction::And };
                let is_set = self.test(Cond::Ne, a);
                let holds = self.code.value(Op::Reduce(join), Type::I1, &[is_set]);
                self.code.resize(holds, ty, false)
            }
            (VhighBits, &[a]) => self.high_bits(a, ty)?,
            (AvgRound, &[a, b]) => {
                let code = &mut self.code;
                let [either, one] = [Binary::Or, Binary::Xor].map(|op| code.binary(op, a, b));
                let half = code.binary_with(Binary::Lshr, one, 1);
                code.binary(Binary::Sub, either, half)
            }
            (SqmulRoundSat | X86Pmulhrsw, &[a, b]) => {
                self.fixed_point_product(a, b, opcode == SqmulRoundSat)
            }
            (IaddPairwise, &[a, b]) => {
                let [even, odd] = self.pairs(a, b, count)?;
                self.code.binary(Binary::Add, even, odd)
            }
            (X86Pmaddubsw, &[a, b]) => {
                let wide = self.code.ty(a).with_lane(ty);
                let (a, b) = (self.code.resize(a, wide, true), self.code.resize(b, wide, false));
                let products = self.code.binary(Binary::Mul, a, b);
                let pairs = self.pairs(products, products, count)?;
                self.code.value(Op::Derived(Derived::SaddSat), ty, &pairs)
            }
            (Snarrow | Unarrow | Uunarrow, &[a, b]) => {
                let [a, b] = [a, b].map(|half| self.narrow(opcode, half, ty.lane()));
                self.pick(a, b, 0..count)?
            }
            (SwidenLow | SwidenHigh | UwidenLow | UwidenHigh, &[a]) => {
                let start = if matches!(opcode, SwidenLow | UwidenLow) { 0 } else { count };
                let half = self.pick(a, a, start..start + count)?;
                self.code.resize(half, ty, matches!(opcode, SwidenLow | SwidenHigh))
            }
            (FvpromoteLow, &[a]) => {
                let half = self.pick(a, a, 0..count)?;
                self.code.value(Op::FloatConvert(FloatConversion::Extend), ty, &[half])
            }
            (Fvdemote, &[a]) => {
                let half = self.code.ty(a).with_lane(ty);
                let low = self.code.value(Op::FloatConvert(FloatConversion::Narrow), half, &[a]);
                let high = self.code.int(half, 0);
                self.pick(low, high, 0..count)?
            }
            _ => return None,
        })
    }

    /// The `ty` with these bits in its lanes.
    pub(super) fn lanes_constant(&mut self, ty: Type, lanes: &[u128]) -> Value {
        if lanes.iter().all(|&bits| bits == lanes[0]) {
            return self.code.function.int(ty, lanes[0]);
        }
        let lanes = lanes.iter().map(|&bits| self.code.function.int(ty.lane(), bits));
        let lanes: Vec<Value> = lanes.collect();
        self.code.vector(&lanes)
    }

    /// The `ty` that has `lane` in every lane.
    pub(super) fn splat(&mut self, lane: Value, ty: Type) -> Value {
        match self.code.ty(lane) == ty {
            true => lane,
            false => self.code.value(Op::Vector(VectorOp::Splat), ty, &[lane]),
        }
    }

    fn insert(&mut self, vector: Value, lane: Value, index: u8) -> Value {
        let (ty, index) = (self.code.ty(vector), self.code.int(Type::I32, index.into()));
        self.code.value(Op::Vector(VectorOp::Insert), ty, &[vector, lane, index])
    }

    /// Picks lanes of `a` and `b`. In Cranelift a vector of one lane is a scalar.
    fn pick(&mut self, a: Value, b: Value, indices: impl Iterator<Item = usize>) -> Option<Value> {
        let indices: Vec<usize> = indices.collect();
        if let [only] = indices[..] {
            return Some(self.code.extract(a, only));
        }
        let ty = self.code.ty(a).lane().times(indices.len())?;
        let indices = indices.iter().map(|&index| self.code.int(Type::I32, index as i128));
        let operands = Vec::from_iter([a, b].into_iter().chain(indices));
        Some(self.code.value(Op::Vector(VectorOp::Shuffle), ty, &operands))
    }

    /// The first `count` even lanes of `a` and `b`, and the odd ones.
    fn pairs(&mut self, a: Value, b: Value, count: usize) -> Option<[Value; 2]> {
        let [even, odd] = [0, 1].map(|start| self.pick(a, b, (start..2 * count).step_by(2)));
        Some([even?, odd?])
    }

    /// Compares the bits of each lane with zero.
    fn test(&mut self, cond: Cond, value: Value) -> Value {
        let bits = self.bits(value);
        self.code.compare_with(cond, bits, 0)
    }

    /// A shuffle's indices are constants in phizz IR, so each lane of `table` is offered in turn.
    fn swizzle(&mut self, table: Value, indices: Value) -> Option<Value> {
        let (ty, count) = (self.code.ty(table), self.code.ty(table).lane_count());
        (0..count).try_fold(self.code.int(ty, 0), |so_far, lane| {
            let offered = self.pick(table, table, std::iter::repeat_n(lane, count))?;
            let is_wanted = self.code.compare_with(Cond::Eq, indices, lane as i128);
            Some(self.code.select(is_wanted, offered, so_far))
        })
    }

    fn high_bits(&mut self, vector: Value, ty: Type) -> Option<Value> {
        let count = self.code.ty(vector).lane_count();
        let (wide, weights) = (ty.times(count)?, (0..count).map(|lane| 1 << lane & ty.mask()));
        let weights = self.lanes_constant(wide, &Vec::from_iter(weights));
        let (is_set, zeros) = (self.test(Cond::Slt, vector), self.code.int(wide, 0));
        let bits = self.code.select(is_set, weights, zeros);
        Some(self.code.value(Op::Reduce(Reduction::Or), ty, &[bits]))
    }

    /// Multiplies fractions that have every bit but the sign after the point, and rounds.
    fn fixed_point_product(&mut self, a: Value, b: Value, saturates: bool) -> Value {
        let ty = self.code.ty(a);
        let (wide, point) = (ty.with_lane(Type::Int(2 * ty.width() as u8)), ty.width() - 1);
        let [a, b] = [a, b].map(|value| self.code.resize(value, wide, true));
        let product = self.code.binary(Binary::Mul, a, b);
        let rounded = self.code.binary_with(Binary::Add, product, 1 << (point - 1));
        let scaled = self.code.binary_with(Binary::Ashr, rounded, point.into());
        match saturates {
            true => self.narrow(Opcode::Snarrow, scaled, ty.lane()),
            false => self.code.resize(scaled, ty, false),
        }
    }

    /// Narrows each lane to a `lane`, saturating as `opcode` does.
    fn narrow(&mut self, opcode: Opcode, vector: Value, lane: Type) -> Value {
        let (ty, most) = (self.code.ty(vector), lane.mask() as i128);
        let bounds: &[(Derived, i128)] = match opcode {
            Opcode::Snarrow => &[(Derived::Smax, !(most / 2)), (Derived::Smin, most / 2)],
            Opcode::Unarrow => &[(Derived::Smax, 0), (Derived::Smin, most)],
            _ => &[(Derived::Umin, most)],
        };
        let held = bounds.iter().fold(vector, |value, &(op, bound)| {
            let bound = self.code.int(ty, bound);
            self.code.value(Op::Derived(op), ty, &[value, bound])
        });
        self.code.resize(held, ty.with_lane(lane), false)
    }
}
