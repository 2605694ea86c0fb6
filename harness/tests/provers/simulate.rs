//! Move sequences run on numbers, written apart from the prover so as to check it.

use std::collections::BTreeMap;

use phizz_ir::moves::{Location, Move, Sequence, Source, Step, Width};

/// A byte of a register, or of the stack.
type Cell = (Option<u32>, i32);

fn cells(location: Location, bytes: u32) -> impl Iterator<Item = Cell> {
    (0..bytes as i32).map(move |index| match location {
        Location::Register(number) => (Some(number), index),
        Location::Stack(offset) => (None, offset + index),
    })
}

fn read(state: &BTreeMap<Cell, u8>, source: Source, width: Width) -> Vec<u8> {
    match source {
        Source::Constant(bits) => bits.to_le_bytes()[..width.bytes() as usize].to_vec(),
        Source::Location(location) => {
            cells(location, width.bytes()).map(|cell| *state.get(&cell).unwrap_or(&0)).collect()
        }
    }
}

fn write(state: &mut BTreeMap<Cell, u8>, location: Location, mut bytes: Vec<u8>) {
    if matches!(location, Location::Register(_)) && bytes.len() == 4 {
        bytes.resize(8, 0);
    }
    state.extend(cells(location, 8).zip(bytes));
}

pub(crate) fn fails_from(sequence: &Sequence, values: &[(Location, u64)]) -> bool {
    let mut start = BTreeMap::new();
    values
        .iter()
        .for_each(|&(location, bits)| write(&mut start, location, bits.to_le_bytes().to_vec()));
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
    let claimed = |wanted: &Move| {
        cells(wanted.to, if let Location::Stack(_) = wanted.to { wanted.width.bytes() } else { 8 })
    };
    let scratch = sequence.scratch.iter().flat_map(|&location| cells(location, 8));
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
            Some((location, random.u64(..)))
        } else {
            None
        }
    };
    let values: Vec<(Location, u64)> =
        moves.flat_map(|step| [step.to.into(), step.from]).filter_map(value).collect();
    fails_from(sequence, &values)
}
