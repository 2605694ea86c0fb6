//! Orders moves that happen all at once into moves that happen one at a time.
//!
//! Each location is written at most once, so the location transfer graph is a set of trees and of
//! simple cycles with trees hanging from them. A move can be made once nothing still needs its
//! destination. When only cycles remain, one value is parked in the temporary.

/// What a move reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<L> {
    Location(L),
    Constant(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move<L> {
    pub to: L,
    pub from: Source<L>,
}

/// Moves that, one after another, do what `parallel` does at once, and may spoil `temporary`.
pub fn sequence<L: Copy + Eq>(parallel: &[Move<L>], temporary: L) -> Vec<Move<L>> {
    let mut waiting = parallel.to_vec();
    waiting.retain(|step| step.from != Source::Location(step.to));
    let mut ordered = Vec::with_capacity(waiting.len() + 1);
    while let Some(first) = waiting.first() {
        let is_read =
            |location| waiting.iter().any(|other| other.from == Source::Location(location));
        if let Some(ready) = waiting.iter().position(|step| !is_read(step.to)) {
            ordered.push(waiting.swap_remove(ready));
            continue;
        }
        let parked = Source::Location(first.to);
        ordered.push(Move { to: temporary, from: parked });
        for step in waiting.iter_mut().filter(|step| step.from == parked) {
            step.from = Source::Location(temporary);
        }
    }
    ordered
}
