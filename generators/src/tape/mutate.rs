//! Mutates a tape in ways that keep its records aligned.

use arbitrary::Unstructured;

use super::{HEADER_BYTES, MOST_RECORDS, RECORD_BYTES};
use crate::dice::Dice;

/// The most records that one change affects.
const LONGEST_RUN: usize = 4;

#[derive(Clone, Copy)]
enum Change {
    Add,
    Setting,
    Field,
    Drop,
    Repeat,
    Move,
}

/// Adds, drops, repeats or moves a few records, or changes one field or one setting.
pub fn mutate(tape: &mut Vec<u8>, bytes: &mut Unstructured<'_>) {
    let dice = &mut Dice::new(bytes);
    let count = tape.len().saturating_sub(HEADER_BYTES).div_ceil(RECORD_BYTES).min(MOST_RECORDS);
    let offset = |record: usize| HEADER_BYTES + record * RECORD_BYTES;
    tape.resize(offset(count), 0);
    let (start, length) = (dice.range(0..=count), dice.range(1..=LONGEST_RUN));
    let run = offset(start)..offset(count.min(start + length));
    let inserted: Vec<u8> = match dice.weighted(&[
        (5, Change::Add),
        (3, Change::Setting),
        (4 * usize::from(!run.is_empty()), Change::Field),
        (2, Change::Drop),
        (1, Change::Repeat),
        (1, Change::Move),
    ]) {
        Change::Add => (0..length * RECORD_BYTES).map(|_| dice.bits() as u8).collect(),
        Change::Setting => return tape[dice.below(HEADER_BYTES)] = dice.bits() as u8,
        Change::Field => return tape[run.start + dice.below(RECORD_BYTES)] = dice.bits() as u8,
        Change::Drop => return drop(tape.drain(run)),
        Change::Repeat => tape[run].to_vec(),
        Change::Move => tape.drain(run).collect(),
    };
    let place = offset(dice.range(0..=(tape.len() - HEADER_BYTES) / RECORD_BYTES));
    tape.splice(place..place, inserted);
}
