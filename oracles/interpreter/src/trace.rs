//! Records the values that a run assigned and read, so that two runs can be compared value by value.

use cranelift_entity::EntityRef;
use phizz_ir::{FuncId, Function, Inst, Value};
use rustc_hash::FxHashMap;

use crate::{Observed, Pointer};

/// A longer run is traced only this far.
pub(crate) const MAX_EVENTS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    /// A parameter, a Φ or a result gets its value.
    Assigned(Value),
    /// An instruction other than a Φ reads the operand with this index.
    Read(Inst, usize),
}

impl Point {
    /// Whether `function` has this point, and it has nothing to do with a vector.
    pub(crate) fn is_scalar_of(self, function: &Function) -> bool {
        match self {
            Point::Assigned(value) => value.index() < function.value_capacity(),
            Point::Read(inst, _) => {
                inst.index() < function.inst_capacity()
                    && !function.operands(inst).iter().any(|&value| function.ty(value).is_vector())
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub function: FuncId,
    pub point: Point,
    pub value: Observed,
}

/// The first point at which one run differs from another.
pub struct Divergence<'a> {
    pub expected: &'a Event,
    /// The events before `expected`.
    pub earlier: &'a [Event],
    pub actual: &'a Event,
    /// How many times the point had been passed before.
    pub occurrence: usize,
}

/// Finds the first event of `actual` whose value its counterpart in `expected` does not allow.
/// `like` maps an event to the corresponding point of `expected`, if there is one.
pub fn first_divergence<'a>(
    expected: &'a [Event],
    actual: &'a [Event],
    like: impl Fn(&Event) -> Option<Point>,
) -> Option<Divergence<'a>> {
    let mut visits: FxHashMap<(FuncId, Point), (Vec<usize>, usize)> = FxHashMap::default();
    for (index, event) in expected.iter().enumerate() {
        visits.entry((event.function, event.point)).or_default().0.push(index);
    }
    actual.iter().find_map(|actual| {
        let (events, seen) = visits.get_mut(&(actual.function, like(actual)?))?;
        let occurrence = std::mem::replace(seen, *seen + 1);
        let (expected, earlier) = expected[..=*events.get(occurrence)?].split_last()?;
        let is_wrong = match &expected.value {
            // A transform may lay out its own objects differently, so their addresses are not compared.
            Observed::Pointer(
                Pointer::Into { name: None, .. } | Pointer::Somewhere | Pointer::Raw(1..),
            ) => false,
            value => !value.allows(&actual.value.without_choices()),
        };
        is_wrong.then_some(Divergence { expected, earlier, actual, occurrence })
    })
}
