//! Models the calling convention in lifted code.
//!
//! Every lifted function has the same signature. It takes all the argument registers and as many stack
//! arguments as any call passes, and returns `rax` and `rdx`.

use phizz_ir::runtime::{RESULT_REGISTERS, Service};
use phizz_ir::{Builder, Format, FuncId, Function, Module, Op, Symbol, Type, Value};

use super::{Lifter, convert, with_junk};
use crate::machine::{Callee, Cell, Location, Place};
use crate::{Reg, RegSet};

const FIELD_BYTES: i128 = 8;

/// The most arguments that any function or call has, counting a hidden address for its results.
pub(super) fn argument_places(module: &Module) -> usize {
    let most = |function: &Function| {
        let calls = function
            .insts()
            .filter(|&inst| matches!(function.op(inst), Op::Call | Op::CallIndirect));
        calls
            .map(|call| function.operands(call).len())
            .fold(function.params().len() + 1, usize::max)
    };
    module.functions.values().map(most).fold(Reg::ARGUMENTS.len(), usize::max)
}

fn places(cell: fn(u32) -> Cell) -> impl Iterator<Item = Place> {
    Reg::ARGUMENTS
        .into_iter()
        .map(Place::from)
        .chain((0..).map(move |index| Place::Fixed(Location::Stack(cell(index)))))
}

pub(super) fn incoming() -> impl Iterator<Item = Place> {
    places(Cell::Incoming)
}

/// Builds a wrapper with the signature of `function`, which calls its lifted form as the executor would.
pub(super) fn entry(id: FuncId, function: &Function, arguments: usize) -> Function {
    let (params, results): (Vec<Type>, &[Type]) =
        (function.param_types().collect(), function.result_types());
    let code =
        &mut Builder::new(Function::new(&format!("{}.entry", function.name), &params, results));
    let area = (results.len() > RESULT_REGISTERS)
        .then(|| code.slot(results.len() as u32 * FIELD_BYTES as u32));
    let mut operands = vec![code.address_of(Symbol::Function(id))];
    for value in area.into_iter().chain(code.function.params().to_vec()) {
        let value =
            if code.ty(value) == Type::I1 { convert(code, value, Type::I8, false) } else { value };
        operands.push(with_junk(code, value));
    }
    operands.resize(1 + arguments, code.function.constant(Type::I64, phizz_ir::Constant::Unset));
    let registers = code.values(Op::Call, &[Type::I64; RESULT_REGISTERS], &operands);

    let mut result = |(index, &ty): (usize, &Type)| {
        let bits = area.map(|area| code.offset(area, index as i128 * FIELD_BYTES));
        let bits = bits
            .map_or_else(|| registers[index], |field| code.value(Op::Load, Type::I64, &[field]));
        convert(code, bits, ty, false)
    };
    let results: Vec<Value> = results.iter().enumerate().map(&mut result).collect();
    code.terminate(Op::Return, &results, &[]);
    code.function.clone()
}

impl Lifter<'_> {
    pub(super) fn call(&mut self, callee: Callee) {
        let arguments: Vec<Value> =
            places(Cell::Outgoing).take(self.arguments).map(|place| self.variable(place)).collect();
        let results = match callee {
            Callee::Function(id) => {
                let operands =
                    [&[self.code.address_of(Symbol::Function(id))][..], &arguments].concat();
                self.code.values(Op::Call, &[Type::I64; RESULT_REGISTERS], &operands)
            }
            Callee::Register(reg) => {
                let operands = [&[self.read(reg, Type::Ptr)][..], &arguments].concat();
                self.code.values(Op::CallIndirect, &[Type::I64; RESULT_REGISTERS], &operands)
            }
            Callee::Service(service) => {
                let (op, ty, results): (Op, Type, &[Type]) = match service {
                    Service::Output(Format::Byte) => (Op::Output(Format::Byte), Type::I8, &[]),
                    Service::Output(format) => (Op::Output(format), Type::I64, &[]),
                    Service::Alloc => (Op::Alloc, Type::I64, &[Type::Ptr]),
                    Service::Free => (Op::Free, Type::Ptr, &[]),
                    Service::Trap => unreachable!("only trap stubs call it, and they come later"),
                };
                let argument = self.read(Reg::ARGUMENTS[0], ty);
                self.code.values(op, results, &[argument])
            }
        };
        let destroyed: Vec<Value> =
            RegSet::CALLER_SAVED.iter().map(|reg| self.variable(reg)).collect();
        destroyed
            .into_iter()
            .chain(arguments.into_iter().skip(Reg::ARGUMENTS.len()))
            .for_each(|variable| self.destroy(variable));
        Reg::RESULTS.into_iter().zip(results).for_each(|(reg, result)| self.write(reg, result));
    }
}
