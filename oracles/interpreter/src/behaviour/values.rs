//! Defines the values and the memory that can be observed, and when one allows another.

use std::fmt;
use std::sync::Arc;

use phizz_ir::Type;

/// The reason that bits are unknown. When two reasons combine, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits<T> {
    pub value: T,
    pub unknown: T,
    pub uncertainty: Uncertainty,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Observed {
    /// The bits of an integer or a float.
    Int(Type, Bits<u128>),
    Pointer(Pointer),
}

/// An address, in a form that can be compared between the interpreter and machine code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pointer {
    /// Points `offset` bytes from the start of an object. Only exported objects have a name.
    Into {
        name: Option<Arc<str>>,
        offset: i64,
    },
    /// Points into the object with this index in the world's list.
    Lent {
        object: usize,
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

/// A stretch of memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The bytes of a stored pointer count as unknown here, unless the world has fixed its address.
    pub bytes: Vec<Bits<u8>>,
    /// Each of those pointers and its offset.
    pub pointers: Vec<(usize, Pointer)>,
}

impl Uncertainty {
    pub(crate) fn is_a_choice(self) -> bool {
        matches!(self, Uncertainty::Chosen | Uncertainty::Suspect)
    }

    /// Whether bits that are unknown for the reason `self` may become unknown for the reason `actual`.
    fn allows(self, actual: Uncertainty) -> bool {
        actual <= self || self == Uncertainty::Suspect || actual.is_a_choice()
    }

    pub(super) fn without_choices(self) -> Uncertainty {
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
            | (Pointer::Somewhere, Pointer::Into { .. } | Pointer::Lent { .. }) => true,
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

impl Contents {
    pub fn pointer_at(&self, offset: usize) -> Option<&Pointer> {
        let index = self.pointers.binary_search_by_key(&offset, |&(at, _)| at).ok()?;
        Some(&self.pointers[index].1)
    }

    /// The pointer or the integer that these few bytes are.
    pub(crate) fn as_value(&self) -> Observed {
        let join = |higher: Bits<u128>, byte: &Bits<u8>| Bits {
            value: higher.value << 8 | u128::from(byte.value),
            unknown: higher.unknown << 8 | u128::from(byte.unknown),
            uncertainty: higher.uncertainty.max(byte.uncertainty),
        };
        match self.pointer_at(0) {
            Some(pointer) => Observed::Pointer(pointer.clone()),
            None => Observed::Int(
                Type::Int(8 * self.bytes.len() as u8),
                self.bytes.iter().rfold(Bits::default(), join),
            ),
        }
    }

    /// Describes what lies at `offset`, for a message.
    pub fn describe(&self, offset: usize) -> String {
        match (self.pointer_at(offset), self.bytes.get(offset)) {
            (Some(pointer), _) => format!("{pointer:#}"),
            (None, Some(byte)) if byte.unknown == 0 => format!("{:#04x}", byte.value),
            (None, Some(byte)) => byte.uncertainty.noun().to_owned(),
            (None, None) => "no memory".to_owned(),
        }
    }

    /// The offset of something in `actual` that this state does not allow.
    pub(super) fn first_difference(&self, actual: &Contents) -> Option<usize> {
        // Arithmetic on `undef` can leave a few bits of an address known, and a pointer does not show its own.
        let may_be_address = |offset: usize, own: Bits<u8>| {
            let holds = |start: usize| actual.pointer_at(start).is_some();
            own.uncertainty == Uncertainty::Undef
                && own.uncertainty.allows(actual.bytes[offset].uncertainty)
                && (offset.saturating_sub(7)..=offset).any(holds)
        };
        let mut pairs = self.bytes.iter().zip(&actual.bytes).enumerate();
        let byte =
            pairs.position(|(at, (&own, &byte))| !own.allows(byte) && !may_be_address(at, own));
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

/// The alternate form says why a value is unknown.
impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Observed::Int(ty, bits) if bits.unknown == 0 => f.write_str(&ty.format(bits.value)),
            Observed::Int(Type::Float(kind), bits) if bits.value & kind.nan() == kind.nan() => {
                f.write_str("nan")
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
            Pointer::Lent { object, offset: 0 } => write!(f, "obj{object}"),
            Pointer::Lent { object, offset } => write!(f, "obj{object}{offset:+}"),
            Pointer::Raw(0) => f.write_str("null"),
            Pointer::Raw(address) => write!(f, "{address:#x}"),
            Pointer::Somewhere => f.write_str("an object's address"),
            Pointer::Dangling if f.alternate() => f.write_str("a dangling pointer"),
            Pointer::Unknown(uncertainty) if f.alternate() => f.write_str(uncertainty.noun()),
            Pointer::Dangling | Pointer::Unknown(_) => f.write_str("unknown"),
        }
    }
}
