//! Defines a *scouting* run, which fills in a world as the program asks for it.
//!
//! The run starts from a world that may have nothing but arguments. When the program first reads a cell or
//! calls a function, an [`Inventor`] supplies a value, and that is added to the world. The run also reports
//! which parts of the world its branches depended on, so that a search can change them.
//!
//! Nothing here has to be exact. A verdict rests only on ordinary runs in the finished world.

use phizz_ir::Type;

use crate::{Argument, Place, Run, World};

/// The source of a scouting run's free choices.
pub trait Inventor {
    /// A value for the world to supply. It may add an object to `world`.
    fn value(&mut self, ty: Type, world: &mut World) -> Argument;

    /// Whether to do something that is allowed, and if so, in which of `ways` ways.
    fn dare(&mut self, deed: Deed, ways: usize) -> Option<usize>;
}

/// Something that may happen. All but the last are done by one of the world's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Peek,
    Write,
    /// Turn out to have changed a value that the program is about to read.
    Overwrite,
    PassBack,
    /// Unwind or never return.
    Leave,
    /// Have a `freeze` choose ones, and not zeros.
    Choose,
}

pub struct Scouted {
    pub run: Run,
    pub world: World,
    /// The places whose values the run used, in order.
    pub places: Vec<Place>,
    pub clues: Vec<Clue>,
    /// The places that the last instruction depended on, which are to blame if it was undefined.
    pub suspects: Vec<Place>,
    /// Whether that instruction used an integer as an address, and it was the address of no object.
    pub lacked_an_object: bool,
}

/// A comparison of `has`, which was computed from `place`, with `wants`.
#[derive(Clone, Copy, Debug)]
pub struct Clue {
    pub place: Place,
    pub has: Argument,
    pub wants: Argument,
    pub stake: Stake,
}

/// What a different result of a comparison would change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stake {
    /// Only the result of the comparison, whose step has this number.
    Value(usize),
    /// The run would take this edge, as [`Coverage`](crate::Coverage) numbers them.
    Edge(usize),
    /// The run might be defined.
    Survival,
}

/// Up to two numbers of [`Origin`]s, from 1. A first number of 0 means that there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origins(pub(crate) [u16; 2]);

impl Origins {
    #[must_use]
    pub(crate) fn and(self, other: Origins) -> Origins {
        match (self.0, other.0) {
            ([0, _], _) => other,
            ([first, _], [second, _]) if second != 0 && second != first => Origins([first, second]),
            ([first, 0], [_, second]) => Origins([first, second]),
            _ => self,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Place(Place),
    /// A comparison of two values.
    Test([(Origins, Argument); 2]),
}
