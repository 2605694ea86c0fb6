//! Defines what can be observed of a run, and when two runs differ.
//!
//! The comparison is refinement, not equality: an unknown bit in the expected run allows any bit in
//! the actual run, but a known bit may not become unknown.

mod dealings;
mod values;

use std::fmt;
use std::sync::Arc;

pub use dealings::{Dealings, Departure, ObservedCall, Seen};
use phizz_ir::TrapKind;
pub use values::{Bits, Contents, Observed, Pointer, Uncertainty};

/// Everything that a transform must preserve of one call. Addresses, step counts and stack depth
/// are not part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub ending: Ending,
    pub output: Vec<u8>,
    /// The exported globals, as the run left them.
    pub globals: Vec<GlobalState>,
    pub dealings: Dealings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalState {
    pub name: Arc<str>,
    pub contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned(Vec<Observed>),
    Trapped(TrapKind),
    /// An imported program exited with a status that does not stand for a trap.
    Exited(i128),
    /// An imported program aborted. Its memory is then not observed.
    Aborted,
    /// An exception left the function.
    Unwound,
    /// One of the world's functions, which has this name, never came back.
    Held(Arc<str>),
    /// The program goes round a loop for ever, with no effect. Its memory is then not observed.
    Endless,
    /// The program did something undefined, so nothing is known of what it should do.
    Undefined(String),
    /// What happens depends on what `freeze` chose, or on addresses.
    Undecided(String),
    Exhausted(Limit),
    /// Machine code crashed.
    Crashed(String),
    /// Machine code broke the calling convention or wrote outside its objects.
    Corrupted(String),
}

/// A resource that a run can use up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Fuel,
    Stack,
    Heap,
    Output,
}

/// The first difference between a run and the expected behaviour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The runs ended differently: for example, only one returned, or their traps differ.
    Ending,
    Output,
    Result(usize),
    Global {
        name: Arc<str>,
        offset: usize,
    },
    Dealings(Departure),
}

impl Behaviour {
    /// Whether the run ended in a way that the IR defines, so that it can serve as a reference.
    pub fn is_defined(&self) -> bool {
        matches!(
            self.ending,
            Ending::Returned(_)
                | Ending::Trapped(_)
                | Ending::Exited(_)
                | Ending::Aborted
                | Ending::Unwound
                | Ending::Held(_)
                | Ending::Endless
        )
    }

    /// Whether this run of a transformed program can be compared with the reference. Running out of
    /// stack or heap proves nothing, because no amount of memory is guaranteed.
    pub fn is_decisive(&self) -> bool {
        !matches!(self.ending, Ending::Undecided(_) | Ending::Exhausted(Limit::Stack | Limit::Heap))
    }

    /// Treats what `freeze` chose as unset, so that it no longer gets the benefit of the doubt.
    #[must_use]
    pub fn without_choices(mut self) -> Behaviour {
        self.ending = match self.ending {
            Ending::Returned(results) => {
                Ending::Returned(results.iter().map(Observed::without_choices).collect())
            }
            Ending::Undecided(what) => Ending::Undefined(what),
            other => other,
        };
        self.globals
            .iter_mut()
            .flat_map(|global| &mut global.contents.bytes)
            .for_each(|byte| byte.uncertainty = byte.uncertainty.without_choices());
        self
    }

    /// The first way in which `actual` differs from this behaviour, which must be defined.
    pub fn difference(&self, actual: &Behaviour) -> Option<Difference> {
        if let Some(departure) = self.dealings.departure_so_far(&actual.dealings) {
            return Some(Difference::Dealings(departure));
        }
        if (&self.ending, &actual.ending) == (&Ending::Endless, &Ending::Exhausted(Limit::Fuel)) {
            return (!self.output.starts_with(&actual.output)).then_some(Difference::Output);
        }
        let (expected_results, results): (&[Observed], &[Observed]) =
            match (&self.ending, &actual.ending) {
                (Ending::Returned(expected), Ending::Returned(results))
                    if expected.len() == results.len() =>
                {
                    (expected, results)
                }
                (expected, ending) if expected == ending => (&[], &[]),
                _ => return Some(Difference::Ending),
            };
        if self.output != actual.output {
            return Some(Difference::Output);
        }
        if let Some(index) = expected_results.iter().zip(results).position(|(a, b)| !a.allows(b)) {
            return Some(Difference::Result(index));
        }
        let in_globals = self.globals.iter().enumerate().find_map(|(index, expected)| {
            let is_same = |global: &&GlobalState| global.name == expected.name;
            let found = actual
                .globals
                .get(index)
                .filter(is_same)
                .or_else(|| actual.globals.iter().find(is_same));
            let offset = found
                .map_or(Some(0), |actual| expected.contents.first_difference(&actual.contents))?;
            Some(Difference::Global { name: expected.name.clone(), offset })
        });
        in_globals
            .or_else(|| self.dealings.final_departure(&actual.dealings).map(Difference::Dealings))
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Limit::Fuel => "fuel",
            Limit::Stack => "stack",
            Limit::Heap => "heap",
            Limit::Output => "room for output",
        })
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Returned(results) if results.is_empty() => f.write_str("returns"),
            Ending::Returned(results) => {
                write!(
                    f,
                    "returns {}",
                    results
                        .iter()
                        .map(|result| format!("{result:#}"))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Ending::Trapped(kind) => write!(f, "traps ({})", kind.name()),
            Ending::Exited(status) => write!(f, "exits with {status}"),
            Ending::Aborted => f.write_str("aborts"),
            Ending::Unwound => f.write_str("unwinds"),
            Ending::Held(callee) => write!(f, "never comes back from {callee}"),
            Ending::Endless => f.write_str("never ends"),
            Ending::Undefined(what) => write!(f, "is undefined: it {what}"),
            Ending::Undecided(what) => write!(f, "decides nothing: it {what}"),
            Ending::Exhausted(limit) => write!(f, "runs out of {limit}"),
            Ending::Crashed(what) => write!(f, "crashes: {what}"),
            Ending::Corrupted(what) => f.write_str(what),
        }
    }
}
