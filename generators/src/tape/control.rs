//! Decodes the records that jump and the records that make Φs.

use phizz_ir::{Binary, Block, Cond, Op, Type, Value};

use super::{Kind, Record, Writer};

/// How many times in one call a function may jump back.
const FUEL: i128 = 10;
/// Jumps cover fewer than this many blocks, in either direction.
const REACH: u8 = 4;
const MOST_CASES: u8 = 7;

impl Kind {
    pub(super) fn jumps(self) -> bool {
        matches!(self, Kind::Branch | Kind::Jump | Kind::Switch)
    }
}

impl Writer {
    /// Writes all the records, and leaves the builder in the block that is to return.
    pub(super) fn body(&mut self, records: &[Record]) {
        let (mut place, mut phis) = (0, Vec::new());
        self.code.block = self.blocks[0];
        for record in records {
            if record.kind.jumps() {
                self.leave(record, place);
                place += 1;
                self.code.block = self.blocks[place];
            } else if record.kind == Kind::Phi {
                phis.extend((place > 0).then_some((self.code.block, record)));
            } else {
                self.statement(record);
            }
        }
        self.code.jump(self.blocks[place + 1]);
        self.code.block = self.blocks[place + 1];
        phis.into_iter().for_each(|(block, record)| self.phi(block, record));
    }

    fn leave(&mut self, record: &Record, place: usize) {
        let [.., direction, distance] = record.rest;
        let (next, last) = (self.blocks[place + 1], self.blocks.len() - 1);
        let ahead = |byte: u8| (place + 1 + usize::from(byte % REACH)).min(last);
        match record.kind {
            Kind::Jump => self.code.jump(self.blocks[ahead(distance)]),
            Kind::Switch => {
                let (selector, count) =
                    (self.variable(record.to), usize::from(record.variant % (MOST_CASES + 1)));
                let (ty, [first, stride, _]) = (self.code.ty(selector), record.operands);
                let case = |index: usize| {
                    i128::from(first as i8 % 8)
                        + index as i128 * [1, 1, 2, 31][usize::from(stride % 4)]
                };
                let mut operands = vec![selector];
                operands.extend(
                    (0..count.min(ty.width() as usize)).map(|index| self.code.int(ty, case(index))),
                );
                let targets: Vec<Block> = record.rest[..operands.len()]
                    .iter()
                    .map(|&byte| self.blocks[ahead(byte)])
                    .collect();
                self.code.terminate(Op::Switch, &operands, &targets);
            }
            _ if direction % 2 == 0 => {
                let condition = self.condition(record);
                self.code.branch(condition, self.blocks[ahead(distance)], next);
            }
            _ => {
                let mut goes_on = self.burn_fuel();
                if direction % 4 == 3 {
                    let condition = self.condition(record);
                    goes_on = self.code.binary(Binary::And, goes_on, condition);
                }
                self.code.branch(
                    goes_on,
                    self.blocks[place.saturating_sub(usize::from(distance % REACH))],
                    next,
                );
            }
        }
    }

    /// Decrements the fuel, and returns whether any is left.
    fn burn_fuel(&mut self) -> Value {
        let code = &mut self.code;
        let fuel = *self.fuel.get_or_insert_with(|| {
            let (fuel, full, entry) = (
                code.function.add_value(Type::I32),
                code.int(Type::I32, FUEL),
                code.function.cfg().entry(),
            );
            code.function.append(entry, Op::Copy, &[full], &[fuel]);
            fuel
        });
        let one = code.int(Type::I32, 1);
        code.assign(fuel, Op::Binary(Binary::Sub), &[fuel, one]);
        code.compare_with(Cond::Sgt, fuel, 0)
    }

    /// Adds a Φ, unless the block has no in-edge or already has one for that variable.
    fn phi(&mut self, block: Block, record: &Record) {
        let (to, function) = (self.variable(record.to), &self.code.function);
        let edges = function.cfg().in_edges(block).to_vec();
        if edges.is_empty() || function.phis(block).iter().any(|&phi| function.result(phi) == to) {
            return;
        }
        let phi = self.code.function.add_phi(block, to);
        for (edge, &byte) in edges.into_iter().zip(record.rest.iter().cycle()) {
            let input = if byte as i8 >= -32 {
                self.alike(record.to, byte)
            } else {
                self.code.int(self.code.ty(to), (byte % 4).into())
            };
            self.code.function.set_phi_input(phi, edge, input);
        }
    }
}
