//! Models the calling convention in lifted code.
//!
//! Every lifted function has the same signature. It takes all the argument registers and as many stack
//! arguments as any call passes, and returns all the result registers. A module with no floats leaves the
//! XMM registers out.

use phizz_ir::runtime::{RESULT_REGISTERS, Service};
use phizz_ir::{Builder, Format, FuncId, Function, Module, Op, Symbol, Type, Value};

use super::{Lifter, convert, with_junk};
use crate::machine::{Callee, Cell, Location, Place};
use crate::{Bank, Reg, RegSet};

const FIELD_BYTES: i128 = 8;

pub(super) struct Signature {
    banks: &'static [Bank],
    stack_cells: u32,
}

impl Signature {
    pub(super) fn of(module: &Module) -> Signature {
        // These counts leave room for a hidden address of the results.
        let most = |function: &Function| {
            let calls = function
                .insts()
                .filter(|&inst| matches!(function.op(inst), Op::Call | Op::CallIndirect));
            calls
                .map(|call| function.operands(call).len())
                .fold(function.params().len() + 1, usize::max)
        };
        let arguments = module.functions.values().map(most).max().unwrap_or(0);
        let has_floats =
            module.functions.values().any(|function| function.find_type(Type::is_float).is_some());
        Signature {
            banks: if has_floats { &Bank::ALL } else { &[Bank::General] },
            stack_cells: arguments.saturating_sub(Bank::General.arguments().len()) as u32,
        }
    }

    /// Every place that may hold an argument. `cell` names those on the stack.
    pub(super) fn arguments(&self, cell: fn(u32) -> Cell) -> impl Iterator<Item = Place> + use<> {
        let registers =
            self.banks.iter().flat_map(|bank| bank.arguments()).copied().map(Place::from);
        registers.chain(
            (0..self.stack_cells).map(move |index| Place::Fixed(Location::Stack(cell(index)))),
        )
    }

    pub(super) fn results(&self) -> impl Iterator<Item = Reg> + use<> {
        self.banks.iter().flat_map(|bank| bank.results()).copied()
    }

    pub(super) fn result_types(&self) -> Vec<Type> {
        self.results().map(|_| Type::I64).collect()
    }

    /// Builds a wrapper with the signature of `function`, which calls its lifted form as the executor would.
    pub(super) fn entry(&self, id: FuncId, function: &Function) -> Function {
        let (params, results): (Vec<Type>, &[Type]) =
            (function.param_types().collect(), function.result_types());
        let code =
            &mut Builder::new(Function::new(&format!("{}.entry", function.name), &params, results));
        let area = (results.len() > RESULT_REGISTERS)
            .then(|| code.slot(results.len() as u32 * FIELD_BYTES as u32));
        let mut places: Vec<(Place, Option<Value>)> =
            self.arguments(Cell::Incoming).map(|place| (place, None)).collect();
        for value in area.into_iter().chain(code.function.params().to_vec()) {
            let ty = code.ty(value);
            let suits = |place: Place| !matches!(place, Place::Fixed(Location::Reg(reg)) if reg.bank() != Bank::of(ty));
            let first = places.iter_mut().find(|(place, taken)| taken.is_none() && suits(*place));
            let value = if ty == Type::I1 { convert(code, value, Type::I8, false) } else { value };
            first.expect("the signature has room for any call").1 = Some(with_junk(code, value));
        }
        let unset = code.function.constant(Type::I64, phizz_ir::Constant::Unset);
        let mut operands = vec![code.address_of(Symbol::Function(id))];
        operands.extend(places.into_iter().map(|(_, value)| value.unwrap_or(unset)));
        let registers = code.values(Op::Call, &self.result_types(), &operands);

        let mut banks: Vec<_> = registers.chunks(RESULT_REGISTERS).map(<[Value]>::iter).collect();
        let mut result = |(index, &ty): (usize, &Type)| {
            let bits = match area.map(|area| code.offset(area, index as i128 * FIELD_BYTES)) {
                Some(field) => code.value(Op::Load, Type::I64, &[field]),
                None => *banks[Bank::of(ty) as usize].next().expect("the results fit in registers"),
            };
            convert(code, bits, ty, false)
        };
        let results: Vec<Value> = results.iter().enumerate().map(&mut result).collect();
        code.terminate(Op::Return, &results, &[]);
        code.function.clone()
    }
}

impl Lifter<'_> {
    pub(super) fn call(&mut self, callee: Callee) {
        let signature = self.signature;
        let arguments: Vec<Value> =
            signature.arguments(Cell::Outgoing).map(|place| self.variable(place)).collect();
        let results = match callee {
            Callee::Function(id) => {
                let operands =
                    [&[self.code.address_of(Symbol::Function(id))][..], &arguments].concat();
                self.code.values(Op::Call, &signature.result_types(), &operands)
            }
            Callee::Register(reg) => {
                let operands = [&[self.read(reg, Type::Ptr)][..], &arguments].concat();
                self.code.values(Op::CallIndirect, &signature.result_types(), &operands)
            }
            Callee::Service(service) => {
                let (op, ty, results): (Op, Type, &[Type]) = match service {
                    Service::Output(Format::Byte) => (Op::Output(Format::Byte), Type::I8, &[]),
                    Service::Output(Format::Float) => (Op::Output(Format::Float), Type::F64, &[]),
                    Service::Output(format) => (Op::Output(format), Type::I64, &[]),
                    Service::Alloc => (Op::Alloc, Type::I64, &[Type::Ptr]),
                    Service::Free => (Op::Free, Type::Ptr, &[]),
                    Service::Trap => unreachable!("only trap stubs call it, and they come later"),
                };
                let argument = self.read(Bank::General.arguments()[0], ty);
                self.code.values(op, results, &[argument])
            }
        };
        let registers =
            signature.banks.iter().flat_map(|&bank| RegSet::CALLER_SAVED.within(bank).iter());
        let cells = (0..signature.stack_cells)
            .map(|index| Place::Fixed(Location::Stack(Cell::Outgoing(index))));
        for place in registers.map(Place::from).chain(cells) {
            let variable = self.variable(place);
            self.destroy(variable);
        }
        signature.results().zip(results).for_each(|(reg, result)| self.write(reg, result));
    }
}
