//! Runs the original and the edit in one world, and says only what is sure.

use phizz_ir::{FuncId, Module, Symbol};

use crate::{Behaviour, BlindSpot, Ending, Interpreter, Limit, World};

/// What the original may spend on one call. The edit gets that, and a multiple of what the original used.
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
    /// The edit ran out of something, or what it does depends on where objects are.
    Undecided,
    Agrees,
    /// They differ, but something that is not modelled may allow that.
    Excused(BlindSpot),
    Differs(Box<Counterexample>),
}

/// A call on which the interpreter has shown a difference.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The function, in the original.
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

    /// `entries` are the function in the original and in the edit.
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
