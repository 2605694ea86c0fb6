//! Replays a wrong sequence on concrete numbers, to explain which location ends wrong and which
//! step is at fault.

use std::collections::BTreeMap;
use std::fmt;

use phizz_ir::moves::{Location, Move, MoveFile, Sequence, Source, Step, Width};

use super::{parts, writes};

/// How a sequence goes wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refutation {
    /// The location that ends wrong, and what it should hold. A location that should have been left
    /// alone is its own source.
    pub wanted: Move,
    /// The constants and old values whose exclusive or the location ends with. This is empty if no
    /// one or two of them explain its value.
    pub holds: Vec<Source>,
    /// The index of the step that spoiled the location, or `None` if no step writes it.
    pub step: Option<usize>,
    /// An initial state that shows the error. It gives each register that the sequence names, and
    /// the 8 bytes at each slot, or 16 if some move has 128 bits.
    pub start: Vec<(Location, u128)>,
    /// The value that the location should end with from that state. `actual` is the value that it gets.
    pub expected: u128,
    pub actual: u128,
}

/// The value of each register and of each byte of the stack. A missing entry is zero.
#[derive(Clone, Default)]
pub(super) struct State(BTreeMap<Location, u128>);

fn mask(width: Width) -> u128 {
    u128::MAX >> (128 - width.bits())
}

impl State {
    pub(super) fn set(&mut self, location: Location, bytes: u32, value: u128) {
        if let Some(capacity) = location.capacity() {
            self.0.insert(location, value & mask(capacity));
        } else {
            let values = value.to_le_bytes().map(u128::from);
            self.0.extend(parts(location, Width::W128).take(bytes as usize).zip(values));
        }
    }

    fn read(&self, source: Source, width: Width) -> u128 {
        let whole = match source {
            Source::Constant(bits) => bits.into(),
            Source::Location(location) => (parts(location, width).enumerate())
                .fold(0, |value, (index, part)| {
                    value | self.0.get(&part).unwrap_or(&0) << (8 * index)
                }),
        };
        whole & mask(width)
    }

    fn write(&mut self, location: Location, width: Width, value: u128) {
        let keeps = location.capacity().filter(|_| width < Width::W32);
        let kept = keeps.map_or(0, |capacity| self.read(location.into(), capacity));
        self.set(location, width.bytes(), kept & !mask(width) | value);
    }

    fn run(&mut self, step: Step) {
        let Move { to, from, width } = step.operands();
        let (old, value) = (self.read(to.into(), width), self.read(from, width));
        self.write(to, width, if let Step::Xor(_) = step { old ^ value } else { value });
        if let Step::Swap(_, other, _) = step {
            self.write(other, width, old);
        }
    }
}

impl Refutation {
    /// Random values tell every location apart, so they are tried before the solver's `witness`.
    pub(super) fn find(sequence: &Sequence, claims: &[Move], witness: State) -> Option<Refutation> {
        let moves = claims.iter().copied().chain(sequence.steps.iter().map(|step| step.operands()));
        let mut sources: Vec<Source> = Vec::new();
        let mut seen = rustc_hash::FxHashSet::default();
        sources.extend(moves.flat_map(|m| [m.to.into(), m.from]).filter(|&s| seen.insert(s)));
        let (mut unrelated, mut random) = (State::default(), fastrand::Rng::with_seed(0));
        let widest = sequence.widest();
        for &source in &sources {
            if let Source::Location(location) = source {
                let low = u128::from(random.u64(..));
                let high = if widest == Width::W128 { u128::from(random.u64(..)) } else { 0 };
                unrelated.set(location, widest.bytes(), high << 64 | low);
            }
        }
        [unrelated, witness].iter().find_map(|start| Self::from(sequence, claims, &sources, start))
    }

    fn from(
        sequence: &Sequence,
        claims: &[Move],
        sources: &[Source],
        start: &State,
    ) -> Option<Refutation> {
        let mut end = start.clone();
        sequence.steps.iter().for_each(|&step| end.run(step));
        let values = |claim: &Move| {
            (start.read(claim.from, claim.width), end.read(claim.to.into(), claim.width))
        };
        let &wanted = claims.iter().find(|claim| values(claim).0 != values(claim).1)?;
        let (expected, actual) = values(&wanted);
        let widest = sequence.widest();
        let locations = sources.iter().filter_map(|&source| match source {
            Source::Location(location) => Some((location, start.read(source, widest))),
            Source::Constant(_) => None,
        });
        Some(Refutation {
            wanted,
            holds: explain(actual, sources, |source| start.read(source, wanted.width)),
            step: spoiler(&sequence.steps, start, wanted, expected),
            start: locations.collect(),
            expected,
            actual,
        })
    }

    /// What the location holds, in words.
    pub fn describe_holding(&self, file: &MoveFile) -> String {
        let terms: Vec<String> = self.holds.iter().map(|&source| old(file, source)).collect();
        match self.actual {
            0 if terms.is_empty() => "0".to_owned(),
            low if terms.is_empty()
                && self.wanted.width == Width::W128
                && low as u64 == self.expected as u64 =>
            {
                "only its low 64 bits".to_owned()
            }
            _ if terms.is_empty() => "a mixture of bits".to_owned(),
            _ => terms.join(" xor "),
        }
    }

    /// What the location should hold, in words.
    pub fn describe_wanted(&self, file: &MoveFile) -> String {
        let bits = self.wanted.width.bits();
        let part = if bits == 64 { String::new() } else { format!("{bits} bits of ") };
        part + &old(file, self.wanted.from)
    }

    /// One sentence, with the names and line numbers of `file`.
    pub fn describe(&self, file: &MoveFile) -> String {
        let cause = self.step.map_or("no step writes it".to_owned(), |index| {
            let line =
                file.lines.get(index).map_or(String::new(), |line| format!(" on line {line}"));
            let step =
                file.sequence.steps.get(index).map(|&step| format!(", `{}`,", file.step(step)));
            format!("step {}{line}{} spoiled it", index + 1, step.unwrap_or_default())
        });
        format!(
            "{} should hold {}, but holds {}: {cause}",
            file.location(self.wanted.to),
            self.describe_wanted(file),
            self.describe_holding(file),
        )
    }
}

impl fmt::Display for Refutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&MoveFile::default()))
    }
}

fn old(file: &MoveFile, source: Source) -> String {
    let article = if let Source::Location(_) = source { "the old " } else { "" };
    format!("{article}{}", file.source(source))
}

/// Finds one of `sources` whose value is `actual`, or two whose exclusive or is.
fn explain(actual: u128, sources: &[Source], value: impl Fn(Source) -> u128) -> Vec<Source> {
    let by_value: BTreeMap<u128, Source> = sources.iter().rev().map(|&s| (value(s), s)).collect();
    let pair = |&first: &Source| Some(vec![first, *by_value.get(&(actual ^ value(first)))?]);
    let single = by_value.get(&actual).map(|&only| vec![only]);
    single.or_else(|| sources.iter().filter(|_| actual != 0).find_map(pair)).unwrap_or_default()
}

/// Traces the wrong value back to the step that overwrote the right one. If the right value was
/// never on that path, the last write is blamed for reading the wrong place.
fn spoiler(steps: &[Step], start: &State, wanted: Move, expected: u128) -> Option<usize> {
    let (mut location, mut trail) = (wanted.to, Vec::new());
    for (index, &step) in steps.iter().enumerate().rev() {
        if writes(step).any(|(at, width)| at.overlaps(width, location, wanted.width)) {
            trail.push((index, location));
            location = match step {
                Step::Mov(Move { from: Source::Location(from), .. }) => from,
                Step::Swap(a, b, _) => {
                    if location == a {
                        b
                    } else {
                        a
                    }
                }
                Step::Xor(_) => location,
                Step::Mov(_) => break,
            };
        }
    }
    let (last_write, mut culprit) = (trail.first()?.0, None);
    let mut state = start.clone();
    for (index, &step) in steps.iter().enumerate() {
        if let Some((_, location)) = trail.pop_if(|&mut (at, _)| at == index)
            && state.read(location.into(), wanted.width) == expected
        {
            culprit = Some(index);
        }
        state.run(step);
    }
    culprit.or(Some(last_write))
}
