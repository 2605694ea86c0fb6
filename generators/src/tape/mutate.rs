//! Changes to a tape that keep its records whole.

use arbitrary::Unstructured;

use super::{HEADER_BYTES, MOST_RECORDS, RECORD_BYTES};
use crate::dice::Dice;

/// Each change takes this many records at most.
const LONGEST_RUN: usize = 4;

/// Adds, drops, repeats or moves a few records, or changes one field or one setting.
pub fn mutate(tape: &mut Vec<u8>, bytes: &mut Unstructured<'_>) {
    let dice = &mut Dice::new(bytes);
    let count = tape.len().saturating_sub(HEADER_BYTES).div_ceil(RECORD_BYTES).min(MOST_RECORDS);
    let offset = |record: usize| HEADER_BYTES + record * RECORD_BYTES;
    tape.resize(offset(count), 0);
    let (start, length) = (dice.range(0..=count), dice.range(1..=LONGEST_RUN));
    let run = offset(start)..offset(count.min(start + length));
    let inserted: Vec<u8> = match dice.weighted(&[
        (5, 0),
        (3, 1),
        (4 * usize::from(!run.is_empty()), 2),
        (2, 3),
        (1, 4),
        (1, 5),
    ]) {
        0 => (0..length * RECORD_BYTES).map(|_| dice.bits() as u8).collect(),
        1 => return tape[dice.below(HEADER_BYTES)] = dice.bits() as u8,
        2 => return tape[run.start + dice.below(RECORD_BYTES)] = dice.bits() as u8,
        3 => return drop(tape.drain(run)),
        4 => tape[run].to_vec(),
        _ => tape.drain(run).collect(),
    };
    let place = offset(dice.range(0..=(tape.len() - HEADER_BYTES) / RECORD_BYTES));
    tape.splice(place..place, inserted);
}
