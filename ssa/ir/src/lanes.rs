//! Splits each vector into its lanes, which is what gives vectors their meaning.
//!
//! Each lane becomes a value of its own, so it is poison or unset on its own. A parameter or a result
//! becomes one for each lane. Whatever has no vector keeps its number, and SSA stays SSA.
//!
//! A target with a [`VectorUnit`] keeps some vectors whole. Where an instruction on those is split, its operands
//! are taken apart with `extract` and its result is put together with `vector`.

use std::borrow::Cow;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use crate::{
    Binary, Builder, Constant, Function, Inst, Module, Op, Operation, Type, Value, VectorOp,
};

type Lanes = SmallVec<[Value; 4]>;

/// Says which vectors a target takes whole. It must do `extract` and `vector` on all of those.
pub trait VectorUnit {
    /// Whether a value may have this vector type.
    fn holds(&self, ty: Type) -> bool;
    /// Whether a parameter or a result may.
    fn passes(&self, ty: Type) -> bool;
    /// Whether it does `inst`, all of whose vectors it holds.
    fn performs(&self, function: &Function, inst: Inst) -> bool;
}

struct NoVectorUnit;

impl VectorUnit for NoVectorUnit {
    fn holds(&self, _: Type) -> bool {
        false
    }

    fn passes(&self, _: Type) -> bool {
        false
    }

    fn performs(&self, _: &Function, _: Inst) -> bool {
        false
    }
}

impl Module {
    /// The same module with no vector in it.
    pub fn without_vectors(&self) -> Cow<'_, Module> {
        if !self.has_type(Type::is_vector) {
            return Cow::Borrowed(self);
        }
        let mut module = self.clone();
        module.functions.values_mut().for_each(Function::split_vectors);
        Cow::Owned(module)
    }
}

impl Function {
    /// Splits every vector. The function's callers and callees must be split too.
    pub fn split_vectors(&mut self) {
        self.split_vectors_for(&NoVectorUnit);
    }

    /// Splits the vectors that `unit` does not take whole.
    pub fn split_vectors_for(&mut self, unit: &dyn VectorUnit) {
        if !self.has_type(Type::is_vector) {
            return;
        }
        let mut splitter = Splitter { unit, lanes: SecondaryMap::new() };
        let params = splitter.split_params(self);
        splitter.split_phis(self);
        self.rebuild_bodies(|code, inst| splitter.split(code, inst));
        let mut code = Builder::new(std::mem::replace(self, Function::new("", &[], &[])));
        splitter.unpack_params(&mut code, &params);
        splitter.split_returns(&mut code);
        *self = code.function;
    }
}

struct Splitter<'a> {
    unit: &'a dyn VectorUnit,
    /// The lanes that replace each vector that is not held.
    lanes: SecondaryMap<Value, Lanes>,
}

impl Splitter<'_> {
    fn is_held(&self, ty: Type) -> bool {
        ty.is_vector() && self.unit.holds(ty)
    }

    fn is_passed(&self, ty: Type) -> bool {
        ty.is_vector() && self.unit.passes(ty)
    }

    /// The lanes of `value`. A scalar is its own only lane.
    fn of(&mut self, function: &mut Function, value: Value) -> Lanes {
        let ty = function.ty(value);
        if !ty.is_vector() {
            return smallvec![value];
        } else if self.lanes[value].is_empty() {
            let lane = |lane: Type| match function.as_constant(value) {
                Some(constant) => function.constant(lane, constant),
                None => function.add_value(lane),
            };
            self.lanes[value] = ty.lanes().map(lane).collect();
        }
        self.lanes[value].clone()
    }

    /// The lanes of an operand.
    fn read(&mut self, code: &mut Builder, value: Value) -> Lanes {
        let ty = code.ty(value);
        match self.is_held(ty) && !code.function.is_constant(value) {
            true => (0..ty.lane_count()).map(|lane| code.extract(value, lane)).collect(),
            false => self.of(&mut code.function, value),
        }
    }

    /// Where to put the lanes of a result, before it is [gathered](Splitter::gather).
    fn targets(&mut self, function: &mut Function, value: Value) -> Lanes {
        match self.is_held(function.ty(value)) {
            true => function.ty(value).lanes().map(|lane| function.add_value(lane)).collect(),
            false => self.of(function, value),
        }
    }

    fn gather(&self, code: &mut Builder, value: Value, lanes: &[Value]) {
        if self.is_held(code.ty(value)) {
            code.assign(value, Op::Vector(VectorOp::Build), lanes);
        }
    }

    /// What a call or a return passes for `values`.
    fn sent(&mut self, code: &mut Builder, values: &[Value]) -> Lanes {
        let pieces = |&value: &Value| match code.ty(value) {
            ty if !self.is_passed(ty) => self.read(code, value),
            ty if self.is_held(ty) => smallvec![value],
            _ => {
                let lanes = self.read(code, value);
                smallvec![code.vector(&lanes)]
            }
        };
        values.iter().flat_map(pieces).collect()
    }

    /// Where a parameter or a call's result arrives, before it is [unpacked](Splitter::unpack).
    fn received(&mut self, function: &mut Function, value: Value) -> Lanes {
        match function.ty(value) {
            ty if !self.is_passed(ty) => self.targets(function, value),
            ty if self.is_held(ty) => smallvec![value],
            ty => smallvec![function.add_value(ty)],
        }
    }

    fn unpack(&mut self, code: &mut Builder, value: Value, received: &[Value]) {
        if !self.is_passed(code.ty(value)) {
            self.gather(code, value, received);
        } else if received != [value] {
            for (index, lane) in (0..).zip(self.of(&mut code.function, value)) {
                let index = code.int(Type::I32, index);
                code.assign(lane, Op::Vector(VectorOp::Extract), &[received[0], index]);
            }
        }
    }

    /// Returns each parameter that was replaced, with what now arrives in its place.
    fn split_params(&mut self, function: &mut Function) -> Vec<(Value, Lanes)> {
        let mut replaced = Vec::new();
        for param in function.params().to_vec() {
            let received = self.received(function, param);
            if received[..] != [param] {
                function.replace_param(param, &received);
                replaced.push((param, received));
            }
        }
        replaced
    }

    fn unpack_params(&mut self, code: &mut Builder, replaced: &[(Value, Lanes)]) {
        let (entry, length) = (code.block, code.function.body(code.block).len());
        replaced.iter().for_each(|(param, received)| self.unpack(code, *param, received));
        if code.function.body(entry).len() > length {
            code.function.permute_body(entry, |body| body.rotate_left(length));
        }
    }

    fn split_returns(&mut self, code: &mut Builder) {
        let pieces = |&ty: &Type| if self.is_passed(ty) { vec![ty] } else { ty.lanes().collect() };
        code.function.result_types = code.function.result_types.iter().flat_map(pieces).collect();
        for block in code.function.cfg().blocks().to_vec() {
            let terminator = code.function.terminator(block);
            if code.function.op(terminator) == Op::Return {
                code.block = block;
                let results = Lanes::from(code.function.operands(terminator));
                let results = self.sent(code, &results);
                code.function.rewrite(terminator, Op::Return, &results, &[]);
            }
        }
    }

    fn split_phis(&mut self, function: &mut Function) {
        let mut replaced = EntitySet::new();
        for block in function.cfg().blocks().to_vec() {
            for phi in function.phis(block).to_vec() {
                let (inputs, result) = (function.operands(phi).to_vec(), function.result(phi));
                if function.ty(result).is_vector() && !self.is_held(function.ty(result)) {
                    let inputs = Vec::from_iter(inputs.iter().map(|&v| self.of(function, v)));
                    for (lane, result) in self.of(function, result).into_iter().enumerate() {
                        let own = function.add_phi(block, result);
                        let inputs = Vec::from_iter(inputs.iter().map(|input| input[lane]));
                        function.rewrite(own, Op::Phi, &inputs, &[result]);
                    }
                    replaced.insert(phi);
                }
            }
        }
        function.remove_insts(|inst| replaced.contains(inst));
    }

    fn split(&mut self, code: &mut Builder, inst: Inst) {
        let function = &code.function;
        let operation = function.operation(inst);
        let [operands, results] =
            [function.operands(inst), function.results(inst)].map(Lanes::from);
        let types = operands.iter().chain(&results).map(|&value| function.ty(value));
        let mut vectors = types.filter(|ty| ty.is_vector()).peekable();
        if vectors.peek().is_none() {
            return code.keep(inst);
        } else if operation.op.is_call() {
            return self.split_call(code, inst, &operands, &results);
        } else if vectors.all(|ty| self.is_held(ty)) && self.unit.performs(function, inst) {
            return code.keep(inst);
        }
        let operands = Vec::from_iter(operands.iter().map(|&value| self.read(code, value)));
        let targets = results.iter().flat_map(|&value| self.targets(&mut code.function, value));
        let targets: Lanes = targets.collect();
        if matches!(operation.op, Op::Load | Op::Store) {
            access(code, operation.op, operands.into_iter().flatten().collect(), targets.clone());
        } else {
            compute(code, operation, &operands, code.ty(results[0]), &targets);
        }
        if let Some(&result) = results.first() {
            self.gather(code, result, &targets[..code.ty(result).lane_count()]);
        }
    }

    fn split_call(
        &mut self,
        code: &mut Builder,
        call: Inst,
        operands: &[Value],
        results: &[Value],
    ) {
        let sent = self.sent(code, operands);
        let received = results.iter().map(|&value| self.received(&mut code.function, value));
        let received: Vec<Lanes> = received.collect();
        let targets = Lanes::from_iter(received.iter().flatten().copied());
        code.function.rewrite(call, code.function.op(call), &sent, &targets);
        code.keep(call);
        std::iter::zip(results, received).for_each(|(&value, own)| self.unpack(code, value, &own));
    }
}

/// Assigns to `targets` the lanes of the result of `operation`, a `ty`, given the lanes of each operand.
fn compute(
    code: &mut Builder,
    operation: Operation,
    operands: &[Lanes],
    ty: Type,
    targets: &[Value],
) {
    if operation.op.is_lanewise() {
        for (lane, &target) in targets.iter().enumerate() {
            let own = Lanes::from_iter(operands.iter().map(|all| all[lane % all.len()]));
            code.assign(target, operation, &own);
        }
        return;
    }
    let sources = Lanes::from_iter(operands.iter().flatten().copied());
    let values = match operation.op {
        Op::Reduce(reduction) => {
            let step = reduction.step().with(operation.flags);
            let join = |so_far: Value, lane| code.value(step, code.ty(lane), &[so_far, lane]);
            sources.into_iter().reduce(join).into_iter().collect()
        }
        Op::Vector(op) => rearranged(&mut code.function, op, &sources, ty),
        _ => code.regroup(&sources, &Vec::from_iter(ty.lanes())).into_iter().collect(),
    };
    // A variable may be shuffled into itself, so its lanes are all read before any is written.
    let saved = |value: Value| match targets.contains(&value) {
        true => code.value(Op::Copy, code.ty(value), &[value]),
        false => value,
    };
    for (&target, value) in targets.iter().zip(Lanes::from_iter(values.into_iter().map(saved))) {
        code.assign(target, Op::Copy, &[value]);
    }
}

/// The lanes of the result of `op`, a `ty`, given the lanes of all its operands in a row.
fn rearranged(function: &mut Function, op: VectorOp, sources: &[Value], ty: Type) -> Lanes {
    let poison = function.constant(ty.lane(), Constant::Poison);
    let pick = |&index: &Value| function.as_int(index).map_or(poison, |at| sources[at as usize]);
    let count = ty.lane_count();
    match op {
        VectorOp::Build => sources.into(),
        VectorOp::Splat => smallvec![sources[0]; count],
        VectorOp::Extract | VectorOp::Shuffle => {
            sources[sources.len() - count..].iter().map(pick).collect()
        }
        VectorOp::Insert => {
            let mut lanes = Lanes::from(&sources[..count]);
            let index = function.as_int(sources[count + 1]).expect("it is verified");
            lanes[index as usize] = sources[count];
            lanes
        }
    }
}

/// Loads or stores each lane in turn. In graph form, the memory state is passed from one to the next.
fn access(code: &mut Builder, op: Op, mut sources: Lanes, mut targets: Lanes) {
    let is_memory = |value: &Value| code.ty(*value) == Type::Mem;
    let [mut state, last_state] = [&mut sources, &mut targets]
        .map(|values| values.last().copied().filter(is_memory).and_then(|_| values.pop()));
    let (start, lanes) = (sources[0], if op == Op::Load { &targets[..] } else { &sources[1..] });
    for (index, &lane) in lanes.iter().enumerate() {
        let offset = index as i128 * i128::from(code.ty(lane).bytes());
        let address = if index == 0 { start } else { code.offset(start, offset) };
        let next = match index + 1 == lanes.len() {
            true => last_state,
            false => state.map(|_| code.function.add_value(Type::Mem)),
        };
        let (stored, loaded) = if op == Op::Load { (None, Some(lane)) } else { (Some(lane), None) };
        let operands = Lanes::from_iter([Some(address), stored, state].into_iter().flatten());
        let results = Lanes::from_iter(loaded.into_iter().chain(next));
        code.function.append(code.block, op, &operands, &results);
        state = next;
    }
}

impl Builder {
    /// Lays the bits of `pieces` end to end, lowest first, and cuts them into a value of each of `types`.
    /// All are integers or floats. A value is poison if any piece that it draws on is.
    pub fn regroup(&mut self, pieces: &[Value], types: &[Type]) -> Vec<Value> {
        let (mut values, mut start) = (Vec::new(), 0);
        let (mut pieces, mut piece_start) = (pieces.iter().copied().peekable(), 0);
        for &ty in types {
            let (end, mut gathered) = (start + ty.width(), None);
            while let Some(&piece) = pieces.peek().filter(|_| piece_start < end) {
                let (own, piece_end) = (self.ty(piece), piece_start + self.ty(piece).width());
                if (own, piece_start) == (ty, start) {
                    gathered = Some(piece);
                } else {
                    let bits = self.bitcast(piece, own.as_bits());
                    let lowered =
                        self.shifted(Binary::Lshr, bits, start.saturating_sub(piece_start));
                    let resized = self.resize(lowered, ty.as_bits(), false);
                    let placed =
                        self.shifted(Binary::Shl, resized, piece_start.saturating_sub(start));
                    gathered =
                        Some(gathered.map_or(placed, |low| self.binary(Binary::Or, low, placed)));
                }
                if piece_end > end {
                    break;
                }
                (_, piece_start) = (pieces.next(), piece_end);
            }
            values.push(self.bitcast(gathered.expect("the pieces have enough bits"), ty));
            start = end;
        }
        values
    }

    fn shifted(&mut self, op: Binary, value: Value, count: u32) -> Value {
        if count == 0 { value } else { self.binary_with(op, value, count.into()) }
    }
}
