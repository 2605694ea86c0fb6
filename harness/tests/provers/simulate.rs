//! Move sequences run on numbers, written apart from the prover so as to check it.

use std::collections::BTreeMap;

use phizz_ir::moves::{Location, Move, Sequence, Source, Step, Width};

/// A byte of a register, or of the stack.
type Cell = (Option<Location>, i32);

/// The first `bytes` bytes of `location`, or as many as it has.
fn cells(location: Location, bytes: u32) -> impl Iterator<Item = Cell> {
    let most = if let Location::Register(_) = location { 8 } else { 16 };
    (0..bytes.min(most) as i32).map(move |index| match location {
        Location::Stack(offset) => (None, offset + index),
        register => (Some(register), index),
    })
}

fn read(state: &BTreeMap<Cell, u8>, source: Source, width: Width) -> Vec<u8> {
    match source {
        Source::Constant(bits) => u128::from(bits).to_le_bytes()[..width.bytes() as usize].to_vec(),
        Source::Location(location) => {
            let bytes = cells(location, width.bytes()).map(|cell| *state.get(&cell).unwrap_or(&0));
            bytes.chain([0; 8]).take(width.bytes() as usize).collect()
        }
    }
}

fn write(state: &mut BTreeMap<Cell, u8>, location: Location, mut bytes: Vec<u8>) {
    if !matches!(location, Location::Stack(_)) && bytes.len() >= 4 {
        bytes.resize(16, 0);
    }
    state.extend(cells(location, 16).zip(bytes));
}

pub(crate) fn fails_from(sequence: &Sequence, values: &[(Location, u128)]) -> bool {
    let size = if sequence.moves().any(|step| step.width == Width::W128) { 16 } else { 8 };
    let mut start = BTreeMap::new();
    values.iter().for_each(|&(location, bits)| {
        write(&mut start, location, bits.to_le_bytes()[..size].to_vec())
    });
    let mut end = start.clone();
    for &step in &sequence.steps {
        let Move { to, from, width } = step.operands();
        let (old, new) = (read(&end, to.into(), width), read(&end, from, width));
        let mixed = old.iter().zip(&new).map(|(a, b)| a ^ b).collect();
        write(&mut end, to, if matches!(step, Step::Xor(_)) { mixed } else { new });
        if let Step::Swap(_, other, _) = step {
            write(&mut end, other, old);
        }
    }
    let owned = |location: Location, slot_bytes: u32| {
        cells(location, if let Location::Stack(_) = location { slot_bytes } else { 16 })
    };
    let claimed = |wanted: &Move| owned(wanted.to, wanted.width.bytes());
    let scratch = sequence.scratch.iter().flat_map(|&location| owned(location, 8));
    let may_change: Vec<Cell> = sequence.want.iter().flat_map(claimed).chain(scratch).collect();
    sequence.want.iter().any(|wanted| {
        read(&end, wanted.to.into(), wanted.width) != read(&start, wanted.from, wanted.width)
    }) || end
        .iter()
        .any(|(cell, byte)| !may_change.contains(cell) && start.get(cell).unwrap_or(&0) != byte)
}

pub(crate) fn fails_a_test(sequence: &Sequence) -> bool {
    let mut random = fastrand::Rng::with_seed(1);
    let moves =
        sequence.want.iter().copied().chain(sequence.steps.iter().map(|step| step.operands()));
    let value = |source: Source| {
        if let Source::Location(location) = source {
            Some((location, random.u128(..)))
        } else {
            None
        }
    };
    let values: Vec<(Location, u128)> =
        moves.flat_map(|step| [step.to.into(), step.from]).filter_map(value).collect();
    fails_from(sequence, &values)
}
