//! Runs the original and the edit on the same input, and reports a difference only if it is certain.
//!
//! The original must be defined on the input, the edit must not be merely slow, and no unmodelled
//! construct may excuse the difference.

use std::cell::Cell;

use phizz_ir::{FuncId, Global, Module, Semantics};

use crate::memory::MAX_LIVE_BYTES;
use crate::{
    Behaviour, BlindSpot, Coverage, Ending, Interpreter, LOOSE, Limit, Run, UNSTEADY, World,
};

/// The edit gets this many times the fuel that the original used, and some to spare.
const SLOWDOWN: u64 = 100;
/// The stack and heap that the original may use. A search tries many sizes, and large ones only take time.
const MAX_BYTES: usize = 8 << 20;
/// The steps after which an original that is still running is looked at for an endless loop.
const WARM_UP: u64 = 2_000;

pub struct Trial<'a> {
    modules: [&'a Module; 2],
    pub original: Interpreter<'a>,
    pub edited: Interpreter<'a>,
    spent: Cell<u64>,
}

pub enum Ruling {
    /// The original is undefined here, or does not end soon, so nothing is asked of the edit.
    Discarded,
    /// The edit ran out of a resource, or its behaviour depends on a choice or on addresses. It ends so.
    Undecided(Ending),
    /// They agree. This is what ran of the edit.
    Agrees(Coverage),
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
    /// How many behaviours the original may have. `before` is one of them, and none allows the edit's.
    pub options: usize,
}

impl<'a> Trial<'a> {
    /// The fuel that [`run`](Trial::run) gives the original.
    pub const FUEL: u64 = 10_000_000;

    pub fn new(before: &'a Module, after: &'a Module) -> Trial<'a> {
        let globals: usize = before.globals.values().map(Global::least_size).sum();
        Trial {
            modules: [before, after],
            original: Interpreter::of_original(before, 0)
                .with_memory(globals.saturating_add(MAX_BYTES).min(MAX_LIVE_BYTES)),
            edited: Interpreter::new(after, 0),
            spent: Cell::new(0),
        }
    }

    /// The work that has been done so far, in steps.
    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn spend(&self, run: &Run) {
        self.spent.update(|spent| spent + run.cost);
    }

    /// `entries` holds the function's id in the original and in the edit.
    pub fn run(&self, entries: [FuncId; 2], world: &World) -> Ruling {
        self.judge(entries, world, &self.run_original(entries[0], world, Trial::FUEL), Trial::FUEL)
    }

    /// Runs the original. An endless loop is a behaviour like any other, unless a promise rules it out.
    pub fn run_original(&self, function: FuncId, world: &World, fuel: u64) -> Run {
        let mut run = self.original.run_in(function, world, fuel);
        self.spend(&run);
        if run.behaviour.ending == Ending::Exhausted(Limit::Fuel)
            && self.original.spins(function, world, WARM_UP)
        {
            let behaviour = &mut run.behaviour;
            (behaviour.ending, run.steps) = (Ending::Endless, WARM_UP);
            behaviour.globals.clear();
        }
        run
    }

    /// Like [`run`](Trial::run), where the original has run already. The edit gets `spare` more fuel than
    /// its share.
    pub fn judge(&self, entries: [FuncId; 2], world: &World, before: &Run, spare: u64) -> Ruling {
        let mut ruling = Ruling::Discarded;
        if before.behaviour.is_defined() {
            let fuel = SLOWDOWN * before.steps + spare;
            let after = self.edited.run_against(&before.behaviour, entries[1], world, fuel);
            ruling = self.rule(entries, world, before, after);
        }
        match ruling {
            Ruling::Differs(_) | Ruling::Excused(_) => ruling,
            _ => self.judge_options(entries, world, before).unwrap_or(ruling),
        }
    }

    pub(crate) fn rule(
        &self,
        entries: [FuncId; 2],
        world: &World,
        before: &Run,
        after: Run,
    ) -> Ruling {
        self.spend(&after);
        let (old, new) = (&before.behaviour, &after.behaviour);
        let is_spent = new.ending == Ending::Exhausted(Limit::Fuel);
        let may_agree = is_spent
            && (!after.is_endless || matches!(old.ending, Ending::Held(_) | Ending::Endless));
        if may_agree || !new.is_decisive() {
            return Ruling::Undecided(after.behaviour.ending);
        } else if old.difference(new).is_none() && before.is_loose {
            return Ruling::Undecided(Ending::Undecided(LOOSE.to_owned()));
        } else if old.difference(new).is_none() {
            return Ruling::Agrees(after.coverage);
        } else if !self.original.is_steady(entries[0], world, before, None)
            || !self.edited.is_steady(entries[1], world, &after, Some(&old.dealings))
        {
            return Ruling::Undecided(Ending::Undecided(UNSTEADY.to_owned()));
        }
        let entered = [
            self.original.functions_entered(&before.coverage),
            self.edited.functions_entered(&after.coverage),
        ];
        let is_library = |&id: &FuncId| self.modules[0].functions[id].notes.is_library;
        // Passes compare or search several bytes at once, even past a byte that would end a string.
        if world.has_poison_in_memory() && entered[0].iter().any(is_library) {
            return Ruling::Undecided(Ending::Undecided(
                "may read poison past the end of a string".to_owned(),
            ));
        }
        // The only guarantee that Cranelift gives is that a bad access traps.
        let needs_guarantees = self.modules[1].semantics != Semantics::Cranelift
            || matches!(
                (&old.ending, &new.ending),
                (Ending::Trapped(_) | Ending::Exited(_), Ending::Undefined(_))
            );
        match BlindSpot::in_runs(self.modules, entered, needs_guarantees) {
            Some(spot) => Ruling::Excused(spot),
            None => Ruling::Differs(Box::new(Counterexample {
                function: entries[0],
                world: world.clone(),
                before: old.clone(),
                after: after.behaviour,
                options: 1,
            })),
        }
    }
}
