//! Defines what can be observed of a run, and when two runs differ.
//!
//! The comparison is refinement, not equality: an unknown bit in the expected run allows any bit in
//! the actual run, but a known bit may not become unknown.

use std::fmt;
use std::sync::Arc;

use phizz_ir::{TrapKind, Type};

/// Everything that a transform must preserve of one call. Addresses, step counts and stack depth
/// are not part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub ending: Ending,
    pub output: Vec<u8>,
    /// The exported globals, as the run left them.
    pub globals: Vec<GlobalState>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned(Vec<Observed>),
    Trapped(TrapKind),
    /// An imported program exited with a status that does not stand for a trap.
    Exited(i128),
    /// An imported program aborted. Its memory is then not observed.
    Aborted,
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

/// The reason that bits are unknown. When two reasons combine, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uncertainty {
    #[default]
    None,
    Unset,
    /// The bits have a fixed value that the program does not determine: `freeze` chose it, or it
    /// depends on the addresses of objects.
    Chosen,
    /// LLVM's `undef`, which may be a different number at each use.
    Undef,
    /// The value is poison under some choices only, so it is no evidence for or against an edit.
    Suspect,
    Poison,
}

/// A number with a mask of unknown bits. The unknown bits are zero in `value`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits<T> {
    pub value: T,
    pub unknown: T,
    pub uncertainty: Uncertainty,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observed {
    Int(Type, Bits<u128>),
    Pointer(Pointer),
}

/// An address, in a form that can be compared between the interpreter and machine code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pointer {
    /// Points `offset` bytes from the start of an object. Only exported objects have a name.
    Into {
        name: Option<Arc<str>>,
        offset: i64,
    },
    /// An address that belongs to no object, such as `null`.
    Raw(u64),
    /// Points into an object that an edit of an imported program may split, merge or move.
    Somewhere,
    /// Points into an object whose life has ended. It cannot be used, so any pointer may replace it.
    Dangling,
    Unknown(Uncertainty),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalState {
    pub name: Arc<str>,
    /// The bytes of a stored pointer count as unknown here.
    pub bytes: Vec<Bits<u8>>,
    /// Each stored pointer and its offset.
    pub pointers: Vec<(usize, Pointer)>,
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
}

impl Uncertainty {
    pub(crate) fn is_a_choice(self) -> bool {
        matches!(self, Uncertainty::Chosen | Uncertainty::Suspect)
    }

    /// Whether bits that are unknown for the reason `self` may become unknown for the reason `actual`.
    fn allows(self, actual: Uncertainty) -> bool {
        actual <= self || self == Uncertainty::Suspect || actual.is_a_choice()
    }

    fn without_choices(self) -> Uncertainty {
        if self.is_a_choice() { Uncertainty::Unset } else { self }
    }

    /// The words that messages use for a value with this uncertainty.
    pub fn noun(self) -> &'static str {
        match self {
            Uncertainty::Unset => "an unset value",
            Uncertainty::Undef => "undef",
            Uncertainty::Poison => "poison",
            Uncertainty::Suspect => "what may be poison",
            Uncertainty::None | Uncertainty::Chosen => "an arbitrary value",
        }
    }
}

impl<T: Copy + Into<u128>> Bits<T> {
    /// An unknown bit may become known, and a known one may not become unknown.
    fn allows(self, actual: Bits<T>) -> bool {
        let wrong = self.value.into() ^ actual.value.into();
        let wrong = if actual.uncertainty.is_a_choice() {
            wrong & !actual.unknown.into()
        } else {
            wrong | actual.unknown.into()
        };
        wrong & !self.unknown.into() == 0 && self.uncertainty.allows(actual.uncertainty)
    }
}

impl Pointer {
    fn allows(&self, actual: &Pointer) -> bool {
        match (self, actual) {
            (Pointer::Unknown(own), Pointer::Unknown(actual)) => own.allows(*actual),
            (Pointer::Unknown(_) | Pointer::Dangling, _)
            | (Pointer::Somewhere, Pointer::Into { .. }) => true,
            (_, Pointer::Unknown(uncertainty)) => uncertainty.is_a_choice(),
            _ => self == actual,
        }
    }

    fn without_choices(&self) -> Pointer {
        if let Pointer::Unknown(uncertainty) = self {
            Pointer::Unknown(uncertainty.without_choices())
        } else {
            self.clone()
        }
    }
}

impl Observed {
    pub fn is_known(&self) -> bool {
        match self {
            Observed::Int(_, bits) => bits.unknown == 0,
            Observed::Pointer(pointer) => {
                !matches!(pointer, Pointer::Unknown(_) | Pointer::Dangling)
            }
        }
    }

    /// Returns this value with its chosen bits treated as unset.
    pub(crate) fn without_choices(&self) -> Observed {
        match *self {
            Observed::Int(ty, bits) => {
                Observed::Int(ty, Bits { uncertainty: bits.uncertainty.without_choices(), ..bits })
            }
            Observed::Pointer(ref pointer) => Observed::Pointer(pointer.without_choices()),
        }
    }

    pub(crate) fn allows(&self, actual: &Observed) -> bool {
        match (self, actual) {
            (Observed::Int(ty, bits), Observed::Int(actual_ty, actual)) => {
                ty == actual_ty && bits.allows(*actual)
            }
            (Observed::Pointer(pointer), Observed::Pointer(actual)) => pointer.allows(actual),
            _ => false,
        }
    }
}

impl GlobalState {
    pub fn pointer_at(&self, offset: usize) -> Option<&Pointer> {
        let index = self.pointers.binary_search_by_key(&offset, |&(at, _)| at).ok()?;
        Some(&self.pointers[index].1)
    }

    /// The offset of something in `actual` that this state does not allow.
    fn first_difference(&self, actual: &GlobalState) -> Option<usize> {
        let byte = self.bytes.iter().zip(&actual.bytes).position(|(own, &byte)| !own.allows(byte));
        let missing = Some(actual.bytes.len()).filter(|&length| length < self.bytes.len());
        let pointer = |(offset, expected): &&(usize, Pointer)| {
            let is_open = |bytes: &[Bits<u8>]| {
                bytes.iter().take(8).any(|byte| byte.uncertainty.is_a_choice())
            };
            match actual.pointer_at(*offset) {
                Some(actual) => !expected.allows(actual),
                None => {
                    *expected != Pointer::Dangling
                        && !actual.bytes.get(*offset..).is_some_and(is_open)
                }
            }
        };
        byte.or(missing).or_else(|| Some(self.pointers.iter().find(pointer)?.0))
    }
}

impl Behaviour {
    /// Whether the run ended in a way that the IR defines, so that it can serve as a reference.
    pub fn is_defined(&self) -> bool {
        matches!(
            self.ending,
            Ending::Returned(_) | Ending::Trapped(_) | Ending::Exited(_) | Ending::Aborted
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
            .flat_map(|global| &mut global.bytes)
            .for_each(|byte| byte.uncertainty = byte.uncertainty.without_choices());
        self
    }

    /// The first way in which `actual` differs from this behaviour, which must be defined.
    pub fn difference(&self, actual: &Behaviour) -> Option<Difference> {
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
        self.globals.iter().enumerate().find_map(|(index, expected)| {
            let is_same = |global: &&GlobalState| global.name == expected.name;
            let found = actual
                .globals
                .get(index)
                .filter(is_same)
                .or_else(|| actual.globals.iter().find(is_same));
            let offset = found.map_or(Some(0), |actual| expected.first_difference(actual))?;
            Some(Difference::Global { name: expected.name.clone(), offset })
        })
    }
}

/// The alternate form says why a value is unknown.
impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Observed::Int(ty, bits) if bits.unknown == 0 => {
                write!(f, "{}", ty.to_number(bits.value))
            }
            Observed::Int(..) if !f.alternate() => f.write_str("unknown"),
            Observed::Int(ty, bits) if bits.unknown == ty.mask() => {
                f.write_str(bits.uncertainty.noun())
            }
            Observed::Int(_, Bits { value, unknown, uncertainty }) => {
                write!(f, "{value:#x} with {} in the bits {unknown:#x}", uncertainty.noun())
            }
            Observed::Pointer(pointer) => pointer.fmt(f),
        }
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Pointer::Into { name: Some(name), offset } => write!(f, "@{name}{offset:+}"),
            Pointer::Into { name: None, offset } => write!(f, "object{offset:+}"),
            Pointer::Raw(0) => f.write_str("null"),
            Pointer::Raw(address) => write!(f, "{address:#x}"),
            Pointer::Somewhere => f.write_str("an object's address"),
            Pointer::Dangling if f.alternate() => f.write_str("a dangling pointer"),
            Pointer::Unknown(uncertainty) if f.alternate() => f.write_str(uncertainty.noun()),
            Pointer::Dangling | Pointer::Unknown(_) => f.write_str("unknown"),
        }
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
            Ending::Undefined(what) => write!(f, "is undefined: it {what}"),
            Ending::Undecided(what) => write!(f, "decides nothing: it {what}"),
            Ending::Exhausted(limit) => write!(f, "runs out of {limit}"),
            Ending::Crashed(what) => write!(f, "crashes: {what}"),
            Ending::Corrupted(what) => f.write_str(what),
        }
    }
}
