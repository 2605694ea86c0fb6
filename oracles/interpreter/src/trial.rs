//! Runs the original and the edit on the same input, and reports a difference only if it is certain.
//!
//! The original must be defined on the input, the edit must not be merely slow, and no unmodelled
//! construct may excuse the difference.

use phizz_ir::{FuncId, Module, Symbol};

use crate::{Behaviour, BlindSpot, Ending, Interpreter, Limit, World};

/// The fuel for one call of the original. The edit gets this plus `SLOWDOWN` times what the
/// original used.
const FUEL: u64 = 10_000_000;
const SLOWDOWN: u64 = 100;

pub struct Trial<'a> {
    modules: [&'a Module; 2],
    original: Interpreter<'a>,
    edited: Interpreter<'a>,
}

pub enum Ruling {
    /// The original is undefined here, or does not end soon, so nothing is asked of the edit.
    Discarded,
    /// The edit ran out of a resource, or its behaviour depends on a choice or on addresses.
    Undecided,
    Agrees,
    /// The two differ, but an unmodelled construct may allow that.
    Excused(BlindSpot),
    Differs(Box<Counterexample>),
}

/// A call on which the interpreter has shown a difference.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The function's id in the original.
    pub function: FuncId,
    pub world: World,
    pub before: Behaviour,
    pub after: Behaviour,
}

impl<'a> Trial<'a> {
    pub fn new(before: &'a Module, after: &'a Module) -> Trial<'a> {
        Trial {
            modules: [before, after],
            original: Interpreter::of_original(before, 0),
            edited: Interpreter::new(after, 0),
        }
    }

    /// `entries` holds the function's id in the original and in the edit.
    pub fn run(&self, entries: [FuncId; 2], world: &World) -> Ruling {
        let before = self.original.run_in(entries[0], world, FUEL);
        if !before.behaviour.is_defined() {
            return Ruling::Discarded;
        }
        let after = self.edited.run_against(
            &before.behaviour,
            entries[1],
            world,
            SLOWDOWN * before.steps + FUEL,
        );
        let is_only_slow =
            after.behaviour.ending == Ending::Exhausted(Limit::Fuel) && !after.is_endless;
        let (before, after) = (before.behaviour, after.behaviour);
        if is_only_slow || !after.is_decisive() {
            return Ruling::Undecided;
        } else if before.difference(&after).is_none() {
            return Ruling::Agrees;
        }
        match BlindSpot::against_refutation(
            self.modules[0],
            self.modules[1],
            entries.map(Symbol::Function),
        ) {
            Some(spot) => Ruling::Excused(spot),
            None => Ruling::Differs(Box::new(Counterexample {
                function: entries[0],
                world: world.clone(),
                before,
                after,
            })),
        }
    }
}
