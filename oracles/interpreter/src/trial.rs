//! Runs the original and the edit on the same input, and reports a difference only if it is certain.
//!
//! The original must be defined on the input, the edit must not be merely slow, and no unmodelled
//! construct may excuse the difference.

use phizz_ir::{FuncId, Module};

use crate::{Behaviour, BlindSpot, Ending, Interpreter, Limit, Run, World};

/// The edit gets this many times the fuel that the original used, and some to spare.
const SLOWDOWN: u64 = 100;

pub struct Trial<'a> {
    modules: [&'a Module; 2],
    pub original: Interpreter<'a>,
    pub edited: Interpreter<'a>,
}

pub enum Ruling {
    /// The original is undefined here, or does not end soon, so nothing is asked of the edit.
    Discarded,
    /// The edit ran out of a resource, or its behaviour depends on a choice or on addresses. It ends so.
    Undecided(Ending),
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
    /// The fuel that [`run`](Trial::run) gives the original.
    pub const FUEL: u64 = 10_000_000;

    pub fn new(before: &'a Module, after: &'a Module) -> Trial<'a> {
        Trial {
            modules: [before, after],
            original: Interpreter::of_original(before, 0),
            edited: Interpreter::new(after, 0),
        }
    }

    /// `entries` holds the function's id in the original and in the edit.
    pub fn run(&self, entries: [FuncId; 2], world: &World) -> Ruling {
        self.judge(
            entries,
            world,
            &self.original.run_in(entries[0], world, Trial::FUEL),
            Trial::FUEL,
        )
    }

    /// Like [`run`](Trial::run), where the original has run already. The edit gets `spare` more fuel than
    /// its share.
    pub fn judge(&self, entries: [FuncId; 2], world: &World, before: &Run, spare: u64) -> Ruling {
        if !before.behaviour.is_defined() {
            return Ruling::Discarded;
        }
        let fuel = SLOWDOWN * before.steps + spare;
        let after = self.edited.run_against(&before.behaviour, entries[1], world, fuel);
        let is_only_slow =
            after.behaviour.ending == Ending::Exhausted(Limit::Fuel) && !after.is_endless;
        if is_only_slow || !after.behaviour.is_decisive() {
            return Ruling::Undecided(after.behaviour.ending);
        } else if before.behaviour.difference(&after.behaviour).is_none() {
            return Ruling::Agrees;
        }
        let entered = [
            self.original.functions_entered(&before.coverage),
            self.edited.functions_entered(&after.coverage),
        ];
        match BlindSpot::in_runs(self.modules, entered) {
            Some(spot) => Ruling::Excused(spot),
            None => Ruling::Differs(Box::new(Counterexample {
                function: entries[0],
                world: world.clone(),
                before: before.behaviour.clone(),
                after: after.behaviour,
            })),
        }
    }
}
