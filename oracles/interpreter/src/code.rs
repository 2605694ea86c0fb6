//! Flattens a module for fast interpretation, into one array of steps whose operands are register
//! numbers.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use phizz_ir::text::Names;
use phizz_ir::{
    Block, Constant, Denormals, Edge, Flags, FloatKind, FloatOp, FuncId, Function, Inst, Module,
    Op, Semantics, Type, Value, side_table,
};

use crate::Uncertainty;
use crate::order::Orderer;
use crate::unknown::Val;

/// A register of the current call.
pub(crate) type Register = u32;

/// In an LLVM module each call has this many extra registers at its end. They hold the numbers
/// chosen for the current step's `undef` operands.
pub(crate) const SCRATCH_REGISTERS: usize = 3;

pub(crate) struct Step {
    pub(crate) op: Op,
    pub(crate) flags: Flags,
    /// Whether it is an operation on floats that has just one result, unless that is a NaN.
    pub(crate) is_plain_float: bool,
    /// The type of the operand whose type can vary. That is the last, except in `fclass`.
    pub(crate) ty: Type,
    pub(crate) result_ty: Type,
    /// The first three operands. `result` is the first result.
    pub(crate) operands: [Register; 3],
    pub(crate) arity: u8,
    pub(crate) result: Register,
    /// For a variadic operation, the ranges of `Code::lists` that hold its operands and its results.
    pub(crate) all_operands: Range<u32>,
    pub(crate) all_results: Range<u32>,
    /// For a terminator, its first out-edge in `edges`.
    pub(crate) first_edge: u32,
    pub(crate) is_caught: bool,
    pub(crate) block: Block,
    pub(crate) inst: Inst,
}

pub(crate) struct Jump {
    pub(crate) target: u32,
    /// The range of `Code::copies` that pairs each Φ's register with that of its input.
    pub(crate) copies: Range<u32>,
    /// Whether an input is itself a Φ of the target. If not, the copies can be made in sequence.
    pub(crate) reads_a_phi: bool,
}

pub(crate) struct Routine {
    pub(crate) entry: u32,
    /// The contents of the registers at the start of a call. The parameters come first.
    pub(crate) registers: Vec<Val>,
    /// The registers that hold the address of a symbol or a slot.
    pub(crate) addresses: Vec<(Register, Constant)>,
    /// The IR value that each register holds.
    pub(crate) values: Vec<Value>,
    /// Naming one block means naming them all, so that is done once, for the first message.
    block_names: OnceLock<SecondaryMap<Block, String>>,
}

pub(crate) struct Code<'a> {
    /// The module, with its vectors split into lanes.
    pub(crate) module: Cow<'a, Module>,
    /// The most bytes that a run's objects may hold at one time.
    pub(crate) memory: usize,
    pub(crate) routines: PrimaryMap<FuncId, Routine>,
    pub(crate) steps: Vec<Step>,
    pub(crate) edges: Vec<Jump>,
    pub(crate) copies: Vec<(Register, Register)>,
    lists: Vec<Register>,
}

impl<'a> Code<'a> {
    pub(crate) fn new(module: &'a Module, seed: u64) -> Code<'a> {
        let split = module.without_vectors();
        let capacity = split.functions.values().map(Function::inst_capacity).sum();
        let mut code = Code {
            module: Cow::Borrowed(module),
            memory: crate::memory::MAX_LIVE_BYTES,
            routines: PrimaryMap::new(),
            steps: Vec::with_capacity(capacity),
            edges: Vec::new(),
            copies: Vec::new(),
            lists: Vec::new(),
        };
        for function in split.functions.values() {
            let routine = code.flatten(function, seed);
            code.routines.push(routine);
        }
        Code { module: split, ..code }
    }

    #[inline]
    pub(crate) fn list(&self, range: &Range<u32>) -> &[Register] {
        &self.lists[range.start as usize..range.end as usize]
    }

    pub(crate) fn block_name(&self, id: FuncId, block: Block) -> &str {
        let all = self.routines[id].block_names.get_or_init(|| {
            let function = &self.module.functions[id];
            let names = Names::new(&self.module, function);
            function
                .cfg()
                .blocks()
                .iter()
                .map(|&block| (block, names.block(block).to_owned()))
                .collect()
        });
        &all[block]
    }

    fn flatten(&mut self, function: &Function, seed: u64) -> Routine {
        let cfg = function.cfg();
        let mut registers = Registers::new(function, self.steps.len() as u32, unset(&self.module));
        let mut orderer = Orderer::new(function, seed);
        let mut starts: SecondaryMap<Block, u32> = side_table(cfg.block_capacity());
        let mut next_edge = self.edges.len() as u32;
        for &block in cfg.blocks() {
            starts[block] = self.steps.len() as u32;
            for inst in orderer.body(block).into_iter().chain([function.terminator(block)]) {
                let (operands, results) =
                    (function.data_operands(inst), function.data_results(inst));
                let op = function.op(inst);
                let is_variadic = op.shape() == phizz_ir::Shape::Variadic;
                let mut list = |values: &[Value]| {
                    let start = self.lists.len() as u32;
                    self.lists.extend(
                        values.iter().filter(|_| is_variadic).map(|&value| registers.of(value)),
                    );
                    start..self.lists.len() as u32
                };
                let type_of =
                    |value: Option<&Value>| value.map_or(Type::Mem, |&value| function.ty(value));
                self.steps.push(Step {
                    op,
                    flags: function.flags(inst),
                    is_plain_float: is_plain_float(function, inst),
                    ty: type_of(if op == Op::FloatClass {
                        operands.first()
                    } else {
                        operands.last()
                    }),
                    result_ty: type_of(results.first()),
                    all_operands: list(operands),
                    all_results: list(results),
                    operands: [0, 1, 2]
                        .map(|index| operands.get(index).map_or(0, |&value| registers.of(value))),
                    arity: operands.len().min(3) as u8,
                    result: results.first().map_or(0, |&value| registers.of(value)),
                    first_edge: next_edge,
                    is_caught: function.is_caught(inst),
                    block,
                    inst,
                });
            }
            next_edge += cfg.out_edges(block).len() as u32;
        }
        let mut last_written: SecondaryMap<Value, Option<Edge>> =
            side_table(function.value_capacity());
        for &edge in cfg.blocks().iter().flat_map(|&block| cfg.out_edges(block)) {
            let (start, phis) = (self.copies.len() as u32, function.phis(cfg.target(edge)));
            phis.iter().for_each(|&phi| last_written[function.result(phi)] = Some(edge));
            let reads_a_phi =
                phis.iter().any(|&phi| last_written[function.phi_input(phi, edge)] == Some(edge));
            for &phi in phis {
                if let &[result] = function.data_results(phi) {
                    self.copies
                        .push((registers.of(result), registers.of(function.phi_input(phi, edge))));
                }
            }
            self.edges.push(Jump {
                target: starts[cfg.target(edge)],
                copies: start..self.copies.len() as u32,
                reads_a_phi,
            });
        }
        if self.module.semantics == Semantics::Llvm {
            registers.routine.registers.extend([Val::default(); SCRATCH_REGISTERS]);
        }
        registers.routine
    }
}

fn is_plain_float(function: &Function, inst: Inst) -> bool {
    let is_plain = |&value: &Value| match function.ty(value) {
        Type::Float(FloatKind::F80) => false,
        Type::Float(kind) => function.notes.denormals_of(kind) == Denormals::default(),
        _ => true,
    };
    match function.op(inst) {
        Op::Float(FloatOp::MulAdd | FloatOp::MinNum | FloatOp::MaxNum) => false,
        Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(_) | Op::FloatClass => {
            let mut values = function.operands(inst).iter().chain(function.results(inst));
            function.flags(inst).is_empty() && values.all(is_plain)
        }
        _ => false,
    }
}

/// What `unset` means in `module`.
pub(crate) fn unset(module: &Module) -> Uncertainty {
    if module.semantics == Semantics::Llvm { Uncertainty::Undef } else { Uncertainty::Unset }
}

/// Numbers the values that a function uses, so that a call sets up no more than it needs.
struct Registers<'a> {
    function: &'a Function,
    numbers: SecondaryMap<Value, Option<Register>>,
    routine: Routine,
    unset: Uncertainty,
}

impl<'a> Registers<'a> {
    fn new(function: &'a Function, entry: u32, unset: Uncertainty) -> Registers<'a> {
        let capacity = function.value_capacity();
        let (registers, values) = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        let routine = Routine {
            entry,
            registers,
            addresses: Vec::new(),
            values,
            block_names: OnceLock::new(),
        };
        let mut registers = Registers { function, numbers: side_table(capacity), routine, unset };
        for &param in function.data_params() {
            registers.of(param);
        }
        registers
    }

    fn of(&mut self, value: Value) -> Register {
        *self.numbers[value].get_or_insert_with(|| {
            let (routine, ty) = (&mut self.routine, self.function.ty(value));
            let register = routine.registers.len() as Register;
            let constant = self.function.as_constant(value);
            if let Some(address @ (Constant::Symbol(_) | Constant::Slot(_))) = constant {
                routine.addresses.push((register, address));
            }
            routine.values.push(value);
            routine.registers.push(match constant {
                Some(Constant::Int(bits)) => Val::known(bits),
                Some(Constant::Poison) => Val::unknown(ty, Uncertainty::Poison),
                _ => Val::unknown(ty, self.unset),
            });
            register
        })
    }
}
