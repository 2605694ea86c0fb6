//! Proves that a sequence of steps carries out a parallel move, whatever the locations held before.
//!
//! Each destination must end with its source's old value. Every other location that a step writes
//! must end as it began, unless it is declared scratch. Every wanted move is checked even if no
//! step writes its destination, so a dropped move is caught too. The query is over bit-vectors, so
//! it covers narrow moves, overlapping slots, and a value that passes through too small a register.

mod cache;
mod refutation;
mod symbolic;

pub use cache::MoveProver;
use phizz_ir::moves::{Conflict, Location, Move, Sequence, Step, Width};
pub use refutation::Refutation;
use symbolic::Query;

use super::Budget;

/// The result of trying to prove a sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MoveVerdict {
    /// It is right for every initial state.
    Proved,
    /// It is wrong, on a state that has been replayed without the solver.
    Refuted(Refutation),
    /// The solver ran out of budget.
    Unknown,
}

/// Decides one sequence, with no cache.
pub fn prove(sequence: &Sequence, budget: Budget) -> Result<MoveVerdict, Conflict> {
    sequence.validate()?;
    let claims = claims(sequence);
    Ok(match Query::new(sequence, &claims).solve(budget) {
        Ok(None) => MoveVerdict::Proved,
        Ok(Some(start)) => {
            let refutation = Refutation::find(sequence, &claims, start);
            MoveVerdict::Refuted(refutation.expect("the solver's counterexample replays"))
        }
        Err(super::OutOfBudget) => MoveVerdict::Unknown,
    })
}

/// The query in SMT-LIB. It is unsatisfiable exactly when the sequence is right.
pub fn to_smt(sequence: &Sequence) -> String {
    Query::new(sequence, &claims(sequence)).to_smt()
}

/// Everything that must hold at the end. A location that must not change is a move to itself.
fn claims(sequence: &Sequence) -> Vec<Move> {
    let mut claims = sequence.want.clone();
    let jobs = sequence.want.iter().map(|wanted| (wanted.to, wanted.width));
    let mut spoken_for: Vec<Location> = jobs
        .chain(sequence.scratch.iter().map(|&scratch| (scratch, Width::W64)))
        .flat_map(|(location, width)| parts(location, width))
        .collect();
    spoken_for.sort_unstable();
    let is_free = |part: &Location| spoken_for.binary_search(part).is_err();

    let mut written: Vec<(Location, Width)> =
        sequence.steps.iter().flat_map(|&step| writes(step)).collect();
    written.sort_unstable();
    written.dedup();
    let widest = sequence.widest();
    for (location, width) in written {
        let keep = |to: Location, width| Move { to, from: to.into(), width };
        if !parts(location, width).all(|part| is_free(&part)) {
            claims.extend(parts(location, width).filter(is_free).map(|byte| keep(byte, Width::W8)));
        } else if let Some(capacity) = location.capacity() {
            claims.push(keep(location, capacity.min(widest)));
        } else {
            claims.push(keep(location, width));
        }
    }
    claims
}

/// Splits a location into the units that can overlap: a whole register, or each byte of a slot.
fn parts(location: Location, width: Width) -> impl Iterator<Item = Location> {
    let count = if let Location::Stack(_) = location { width.bytes() as i32 } else { 1 };
    (0..count).map(move |index| match location {
        Location::Stack(offset) => Location::Stack(offset + index),
        register => register,
    })
}

fn writes(step: Step) -> impl Iterator<Item = (Location, Width)> {
    let Move { to, width, .. } = step.operands();
    let other = if let Step::Swap(_, other, _) = step { Some(other) } else { None };
    [to].into_iter().chain(other).map(move |location| (location, width))
}
