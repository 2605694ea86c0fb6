//! Runs a move sequence on symbolic bit-vectors, and asks Z3 whether any claim can fail.

use std::collections::BTreeMap;

use phizz_ir::moves::{Location, Move, Sequence, Source, Step, Width};
use z3::ast::{Ast, BV, Bool};
use z3::{Model, Params, SatResult, Solver};

use super::refutation::State;
use crate::connectives::any_of;
use crate::{Budget, OutOfBudget};

/// The symbolic registers and stack. The stack is cut into pieces wherever an access starts or
/// ends, so that no access covers only part of a piece.
#[derive(Clone)]
struct Machine(BTreeMap<Location, BV>);

pub(super) struct Query {
    start: Machine,
    /// The failure condition of each claim whose two sides are different terms.
    failures: Vec<Bool>,
    /// The shared term of each claim whose two sides are identical.
    settled: Vec<BV>,
}

impl Query {
    pub(super) fn new(sequence: &Sequence, claims: &[Move]) -> Query {
        crate::require_z3();
        let operands = sequence.steps.iter().map(|step| step.operands());
        let start = Machine::new(operands.chain(claims.iter().copied()));
        let mut end = start.clone();
        sequence.steps.iter().for_each(|&step| end.run(step));
        let mut query = Query { start, failures: Vec::new(), settled: Vec::new() };
        for &Move { to, from, width } in claims {
            let (actual, expected) = (end.read(to.into(), width), query.start.read(from, width));
            if actual.ast_eq(&expected) {
                query.settled.push(actual);
            } else {
                query.failures.push(actual.eq(&expected).not());
            }
        }
        query
    }

    /// A state from which some claim fails, if there is one.
    pub(super) fn solve(&self, budget: Budget) -> Result<Option<State>, OutOfBudget> {
        thread_local!(static SOLVER: Solver = Solver::new());
        if self.failures.is_empty() {
            return Ok(None);
        }
        // Rewriting settles nearly every right sequence, for a tenth of what a search costs.
        let failure = any_of(&self.failures).simplify();
        if failure.as_bool() == Some(false) {
            return Ok(None);
        }
        SOLVER.with(|solver| {
            let mut params = Params::new();
            params.set_u32("rlimit", budget.0);
            // Otherwise Z3 would catch Ctrl-C itself and answer "unknown".
            params.set_bool("ctrl_c", false);
            solver.set_params(&params);
            solver.push();
            solver.assert(&failure);
            let answer = match solver.check() {
                SatResult::Unsat => Ok(None),
                SatResult::Sat => Ok(solver.get_model().map(|model| self.start.under(&model))),
                SatResult::Unknown => Err(OutOfBudget),
            };
            solver.pop(1);
            answer
        })
    }

    pub(super) fn to_smt(&self) -> String {
        let settled = self.settled.iter().map(|term| term.eq(term).not());
        let solver = Solver::new();
        solver.assert(any_of(&self.failures.iter().cloned().chain(settled).collect::<Vec<_>>()));
        format!("{solver}(check-sat)\n")
    }
}

impl Machine {
    fn new(moves: impl Iterator<Item = Move>) -> Machine {
        let mut pieces = BTreeMap::new();
        // How many accesses start at each offset, less those that end there.
        let mut cuts: BTreeMap<i32, i32> = BTreeMap::new();
        for Move { to, from, width } in moves {
            for source in [to.into(), from] {
                match source {
                    Source::Location(register @ Location::Register(number)) => {
                        let variable = || BV::new_const(format!("r{number}"), 64);
                        pieces.entry(register).or_insert_with(variable);
                    }
                    Source::Location(register @ Location::Vector(number)) => {
                        let variable = || BV::new_const(format!("xmm{number}"), 128);
                        pieces.entry(register).or_insert_with(variable);
                    }
                    Source::Location(Location::Stack(offset)) => {
                        *cuts.entry(offset).or_default() += 1;
                        *cuts.entry(offset + width.bytes() as i32).or_default() -= 1;
                    }
                    Source::Constant(_) => {}
                }
            }
        }
        let mut accesses = 0;
        for ((&start, change), &end) in cuts.iter().zip(cuts.keys().skip(1)) {
            accesses += change;
            if accesses > 0 {
                let variable = BV::new_const(format!("stack{start:+}"), 8 * (end - start) as u32);
                pieces.insert(Location::Stack(start), variable);
            }
        }
        Machine(pieces)
    }

    fn run(&mut self, step: Step) {
        let Move { to, from, width } = step.operands();
        let value = self.read(from, width);
        match step {
            Step::Xor(_) => self.write(to, &self.read(to.into(), width).bvxor(&value)),
            Step::Swap(_, other, _) => {
                let displaced = self.read(to.into(), width);
                self.write(to, &value);
                self.write(other, &displaced);
            }
            Step::Mov(_) => self.write(to, &value),
        }
    }

    fn read(&self, source: Source, width: Width) -> BV {
        let location = match source {
            Source::Constant(bits) => return BV::from_u64(bits & width.mask(), width.bits()),
            Source::Location(location) => location,
        };
        let mut value = self.0[&location].clone();
        while let Location::Stack(offset) = location
            && value.get_size() < width.bits()
        {
            let next = Location::Stack(offset + value.get_size() as i32 / 8);
            value = self.0[&next].concat(&value);
        }
        resized(&value, width.bits())
    }

    fn write(&mut self, location: Location, value: &BV) {
        let size = value.get_size();
        let Location::Stack(offset) = location else {
            let (old, capacity) = (&self.0[&location], self.0[&location].get_size());
            let whole = match size {
                32.. => resized(value, capacity),
                _ => old.extract(capacity - 1, size).concat(value),
            };
            self.0.insert(location, whole);
            return;
        };
        let mut done = 0;
        while done < size {
            let at = Location::Stack(offset + done as i32 / 8);
            let length = self.0[&at].get_size();
            self.0.insert(at, bits(value, done, length));
            done += length;
        }
    }

    fn under(&self, model: &Model) -> State {
        let mut state = State::default();
        for (&location, piece) in &self.0 {
            let halves = [0, 64].map(|lowest| {
                let half = model.eval(&bits(&resized(piece, 128), lowest, 64), true);
                u128::from(half.and_then(|half| half.as_u64()).expect("the model is complete"))
            });
            state.set(location, piece.get_size() / 8, halves[1] << 64 | halves[0]);
        }
        state
    }
}

fn bits(value: &BV, lowest: u32, count: u32) -> BV {
    if count == value.get_size() {
        value.clone()
    } else {
        value.extract(lowest + count - 1, lowest)
    }
}

/// The low `size` bits of `value`, with zeros above it if it is narrower.
fn resized(value: &BV, size: u32) -> BV {
    if size > value.get_size() {
        value.zero_ext(size - value.get_size())
    } else {
        bits(value, 0, size)
    }
}
