//! Implements the System V calling convention, for both caller and callee. See [`phizz_ir::runtime`].

use phizz_ir::runtime::{RESULT_REGISTERS, Service};
use phizz_ir::{Constant, Format, Symbol, Type, Value};
use phizz_passes::plant::{Bug, planted};

use super::Selector;
use crate::encode::Size;
use crate::machine::{
    Address, Base, Callee, Cell, Inst, Location, Move, Operand, Place, Source, VReg, read,
};
use crate::{Bank, Reg, RegSet};

/// This register carries no argument, so it can hold the address of an indirect call.
const CALLEE: Reg = Reg::R11;

const FIELD_BYTES: u32 = 8;

/// An argument or a result, and the bank that the ABI passes it in.
type Passed = (Bank, Source<Place>);

/// Hands out the places of the arguments or of the results, in order. Each bank is counted by itself.
struct Places {
    registers: [&'static [Reg]; 2],
    /// Names the cells of the stack, which both banks share once their registers run out.
    cell: fn(u32) -> Cell,
    cells_used: u32,
    /// Whether a value uses up a register of each bank, which only a planted bug asks for.
    is_positional: bool,
}

impl Places {
    fn of_arguments(cell: fn(u32) -> Cell) -> Places {
        let is_positional = planted(Bug::BanksCountedTogether);
        Places { registers: Bank::ALL.map(Bank::arguments), cell, cells_used: 0, is_positional }
    }

    fn of_results() -> Places {
        let cell =
            |_| unreachable!("results that do not fit in registers have an area of their own");
        Places {
            registers: Bank::ALL.map(|bank| &bank.results()[..]),
            cell,
            cells_used: 0,
            is_positional: false,
        }
    }

    fn next(&mut self, bank: Bank) -> Place {
        if self.is_positional {
            self.registers[1 - bank as usize].split_off_first();
        }
        if let Some(&reg) = self.registers[bank as usize].split_off_first() {
            return reg.into();
        }
        self.cells_used += 1;
        Place::Fixed(Location::Stack((self.cell)(self.cells_used - 1)))
    }

    fn fill(&mut self, values: Vec<Passed>) -> impl Iterator<Item = Move> {
        values.into_iter().map(|(bank, from)| Move { to: self.next(bank), from })
    }
}

impl Selector<'_> {
    pub(super) fn receive_parameters(&mut self) {
        let mut places = Places::of_arguments(Cell::Incoming);
        let hidden = self.result_area().map(|area| (Some(area), places.next(Bank::General)));
        let params = self.function.data_params().iter();
        let params = params
            .map(|&param| (self.vregs[param].expand(), places.next(Bank::of(self.ty(param)))));
        let received = collect(hidden.into_iter().chain(params));
        self.code.push(received);
    }

    pub(super) fn give_results(&mut self, results: &[Value]) -> Inst {
        let sources: Vec<Passed> = match self.result_area() {
            None => results.iter().map(|&result| self.passed(result)).collect(),
            Some(area) => {
                for (field, &result) in (0..).step_by(FIELD_BYTES as usize).zip(results) {
                    let src = Operand::Value(self.extended(result, false, Size::Byte));
                    let address = Address::new(Base::Value(area), field);
                    self.code.push(Inst::Store { size: Size::Qword, address, src });
                }
                vec![(Bank::General, read(area))]
            }
        };
        self.code.push(Inst::moves(Places::of_results().fill(sources), RegSet::EMPTY));
        Inst::Return
    }

    fn result_area(&mut self) -> Option<VReg> {
        if self.result_area.is_none() && self.function.result_types().len() > RESULT_REGISTERS {
            self.result_area = Some(self.fresh());
        }
        self.result_area
    }

    pub(super) fn output(&mut self, format: Format, value: Value) {
        let number = read(self.extended(value, self.ty(value) != Type::I1, Size::Qword));
        self.call(
            Callee::Service(Service::Output(format)),
            None,
            vec![(Bank::General, number)],
            &[],
        );
    }

    pub(super) fn call_service(&mut self, service: Service, argument: Value, results: &[Value]) {
        let argument = self.source(argument);
        self.call(Callee::Service(service), None, vec![(Bank::General, argument)], results);
    }

    pub(super) fn call_function(&mut self, callee: Value, arguments: &[Value], results: &[Value]) {
        let arguments = arguments.iter().map(|&argument| self.passed(argument)).collect();
        match self.function.as_constant(callee) {
            Some(Constant::Symbol(Symbol::Function(id))) => {
                self.call(Callee::Function(id), None, arguments, results)
            }
            _ => {
                let address = Move { to: CALLEE.into(), from: self.source(callee) };
                self.call(Callee::Register(CALLEE), Some(address), arguments, results);
            }
        }
    }

    fn call(
        &mut self,
        callee: Callee,
        callee_address: Option<Move>,
        mut arguments: Vec<Passed>,
        results: &[Value],
    ) {
        let result_places: Vec<Place> = if results.len() <= RESULT_REGISTERS {
            let mut places = Places::of_results();
            results.iter().map(|&result| places.next(Bank::of(self.ty(result)))).collect()
        } else {
            let bytes = results.len() as u32 * FIELD_BYTES;
            let area = self.reserve_locals(bytes);
            let address = Address::new(Base::Local(area), 0);
            let hidden = read(self.define(|dst| Inst::Lea { dst, address }));
            arguments.insert(0, (Bank::General, hidden));
            let fields = (area..area + bytes).step_by(FIELD_BYTES as usize);
            fields.map(|field| Place::Fixed(Location::Stack(Cell::Local(field)))).collect()
        };
        let mut places = Places::of_arguments(Cell::Outgoing);
        self.code
            .push(Inst::moves(places.fill(arguments).chain(callee_address), RegSet::CALLER_SAVED));
        self.machine.outgoing_cells = self.machine.outgoing_cells.max(places.cells_used);
        self.code.push(Inst::Call(callee));
        if !results.is_empty() {
            let results = results.iter().map(|&result| self.vregs[result].expand());
            self.code.push(collect(results.zip(result_places)));
        }
    }

    /// Prepares an argument or a result. The ABI requires an `i1` to be 0 or 1 in its low byte.
    fn passed(&mut self, value: Value) -> Passed {
        match self.ty(value) {
            Type::I1 => (Bank::General, read(self.extended(value, false, Size::Byte))),
            ty => (Bank::of(ty), self.source(value)),
        }
    }
}

/// Moves each value that is used out of the place where the ABI leaves it.
fn collect(values: impl Iterator<Item = (Option<VReg>, Place)>) -> Inst {
    let moves = values.filter_map(|(vreg, place)| {
        Some(Move { to: Place::Virtual(vreg?), from: Source::Location(place) })
    });
    Inst::moves(moves, RegSet::EMPTY)
}
