//! Implements the System V calling convention, for both caller and callee. See [`phizz_ir::runtime`].

use phizz_ir::runtime::{RESULT_REGISTERS, Service};
use phizz_ir::{Constant, Format, Symbol, Type, Value};

use super::Selector;
use crate::encode::Size;
use crate::machine::{
    Address, Base, Callee, Cell, Inst, Location, Move, Operand, Place, Source, VReg, read,
};
use crate::{Reg, RegSet};

/// This register carries no argument, so it can hold the address of an indirect call.
const CALLEE: Reg = Reg::R11;

const FIELD_BYTES: u32 = 8;

/// Where each argument goes, in order. `cell` names those on the stack.
fn argument_places(cell: fn(u32) -> Cell) -> impl Iterator<Item = Place> {
    let on_stack = (0..).map(move |index| Place::Fixed(Location::Stack(cell(index))));
    Reg::ARGUMENTS.into_iter().map(Place::from).chain(on_stack)
}

impl Selector<'_> {
    pub(super) fn receive_parameters(&mut self) {
        let hidden = self.result_area();
        let params = self.function.data_params().iter().map(|&param| self.vregs[param].expand());
        let received =
            hidden.map(Some).into_iter().chain(params).zip(argument_places(Cell::Incoming));
        self.code.push(collect(received));
    }

    pub(super) fn give_results(&mut self, results: &[Value]) -> Inst {
        let sources: Vec<Source<Place>> = match self.result_area() {
            None => results.iter().map(|&result| self.passed(result)).collect(),
            Some(area) => {
                for (field, &result) in (0..).step_by(FIELD_BYTES as usize).zip(results) {
                    let src = Operand::Value(self.extended(result, false, Size::Byte));
                    let address = Address::new(Base::Value(area), field);
                    self.code.push(Inst::Store { size: Size::Qword, address, src });
                }
                vec![read(area)]
            }
        };
        let moves =
            Reg::RESULTS.into_iter().zip(sources).map(|(reg, from)| Move { to: reg.into(), from });
        self.code.push(Inst::moves(moves, RegSet::EMPTY));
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
        self.call(Callee::Service(Service::Output(format)), None, vec![number], &[]);
    }

    pub(super) fn call_service(&mut self, service: Service, argument: Value, results: &[Value]) {
        let argument = self.source(argument);
        self.call(Callee::Service(service), None, vec![argument], results);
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
        mut arguments: Vec<Source<Place>>,
        results: &[Value],
    ) {
        let result_places: Vec<Place> = if results.len() <= RESULT_REGISTERS {
            Reg::RESULTS.map(Place::from).to_vec()
        } else {
            let bytes = results.len() as u32 * FIELD_BYTES;
            let area = self.reserve_locals(bytes);
            let address = Address::new(Base::Local(area), 0);
            arguments.insert(0, read(self.define(|dst| Inst::Lea { dst, address })));
            let fields = (area..area + bytes).step_by(FIELD_BYTES as usize);
            fields.map(|field| Place::Fixed(Location::Stack(Cell::Local(field)))).collect()
        };
        let on_stack = arguments.len().saturating_sub(Reg::ARGUMENTS.len()) as u32;
        self.machine.outgoing_cells = self.machine.outgoing_cells.max(on_stack);
        let moves =
            argument_places(Cell::Outgoing).zip(arguments).map(|(to, from)| Move { to, from });
        self.code.push(Inst::moves(moves.chain(callee_address), RegSet::CALLER_SAVED));
        self.code.push(Inst::Call(callee));
        if !results.is_empty() {
            let results = results.iter().map(|&result| self.vregs[result].expand());
            self.code.push(collect(results.zip(result_places)));
        }
    }

    /// Prepares an argument or a result. The ABI requires an `i1` to be 0 or 1 in its low byte.
    fn passed(&mut self, value: Value) -> Source<Place> {
        if self.ty(value) == Type::I1 {
            read(self.extended(value, false, Size::Byte))
        } else {
            self.source(value)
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
