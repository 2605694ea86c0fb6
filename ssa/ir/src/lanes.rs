//! Splits each vector into its lanes, which is what gives vectors their meaning.
//!
//! Each lane becomes a value of its own, so it is poison or unset on its own. A parameter or a result
//! becomes one for each lane. Whatever has no vector keeps its number, and SSA stays SSA.

use std::borrow::Cow;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use crate::{Binary, Builder, Constant, Function, Inst, Module, Op, Type, Value, VectorOp};

type Lanes = SmallVec<[Value; 4]>;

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
        if !self.has_type(Type::is_vector) {
            return;
        }
        let mut splitter = Splitter::default();
        for param in std::mem::take(&mut self.params) {
            match self.ty(param) {
                ty @ Type::Vector(..) => {
                    splitter.lanes[param] = ty.lanes().map(|lane| self.add_param(lane)).collect()
                }
                _ => self.params.push(param),
            }
        }
        self.result_types = self.result_types.iter().flat_map(|ty| ty.lanes()).collect();
        splitter.split_edges(self);
        self.rebuild_bodies(|code, inst| splitter.split(code, inst));
    }
}

#[derive(Default)]
struct Splitter {
    lanes: SecondaryMap<Value, Lanes>,
}

impl Splitter {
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

    fn of_all(&mut self, function: &mut Function, values: &[Value]) -> Lanes {
        values.iter().flat_map(|&value| self.of(function, value)).collect()
    }

    /// Splits the Φs and the returns.
    fn split_edges(&mut self, function: &mut Function) {
        let mut replaced = EntitySet::new();
        for block in function.cfg().blocks().to_vec() {
            for phi in function.phis(block).to_vec() {
                let (inputs, result) = (function.operands(phi).to_vec(), function.result(phi));
                if function.ty(result).is_vector() {
                    let inputs = Vec::from_iter(inputs.iter().map(|&v| self.of(function, v)));
                    for (lane, result) in self.of(function, result).into_iter().enumerate() {
                        let own = function.add_phi(block, result);
                        let inputs = Vec::from_iter(inputs.iter().map(|input| input[lane]));
                        function.rewrite(own, Op::Phi, &inputs, &[result]);
                    }
                    replaced.insert(phi);
                }
            }
            let terminator = function.terminator(block);
            if function.op(terminator) == Op::Return {
                let results = Lanes::from(function.operands(terminator));
                let results = self.of_all(function, &results);
                function.rewrite(terminator, Op::Return, &results, &[]);
            }
        }
        function.remove_insts(|inst| replaced.contains(inst));
    }

    fn split(&mut self, code: &mut Builder, inst: Inst) {
        let function = &mut code.function;
        let operation = function.operation(inst);
        let [operands, results] =
            [function.operands(inst), function.results(inst)].map(Lanes::from);
        if !operands.iter().chain(&results).any(|&value| function.ty(value).is_vector()) {
            return code.keep(inst);
        }
        let (sources, targets) =
            (self.of_all(function, &operands), self.of_all(function, &results));
        let values = match operation.op {
            op if op.is_call() => {
                function.rewrite(inst, op, &sources, &targets);
                return code.keep(inst);
            }
            op @ (Op::Load | Op::Store) => return access(code, op, sources, targets),
            op if op.is_lanewise() => {
                let operands = Vec::from_iter(operands.iter().map(|&v| self.of(function, v)));
                for (lane, &target) in targets.iter().enumerate() {
                    let own = Lanes::from_iter(operands.iter().map(|all| all[lane % all.len()]));
                    code.assign(target, operation, &own);
                }
                return;
            }
            Op::Reduce(reduction) => {
                let step = reduction.step().with(operation.flags);
                let join = |so_far: Value, lane| code.value(step, code.ty(lane), &[so_far, lane]);
                sources.into_iter().reduce(join).into_iter().collect()
            }
            Op::Vector(op) => rearranged(function, op, &sources, function.ty(results[0])),
            _ => {
                let ty = function.ty(results[0]);
                code.regroup(&sources, &Vec::from_iter(ty.lanes())).into_iter().collect()
            }
        };
        // A variable may be shuffled into itself, so its lanes are all read before any is written.
        let saved = |value: Value| match targets.contains(&value) {
            true => code.value(Op::Copy, code.ty(value), &[value]),
            false => value,
        };
        for (&target, value) in targets.iter().zip(Lanes::from_iter(values.into_iter().map(saved)))
        {
            code.assign(target, Op::Copy, &[value]);
        }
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
