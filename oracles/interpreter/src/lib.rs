//! The reference interpreter, which defines what a program means, in both forms and at any width.
//!
//! It tracks unknown values bit by bit, checks every access against its object and every π against
//! its claim, and stops at the first undefined behaviour. A function in graph form runs in a seeded
//! random order over one real memory, so a missing dependency shows. Calls use the interpreter's
//! own stack, so deep recursion cannot overflow the host's.
//!
//! An oracle that shared code with the compiler would share its bugs. So this crate uses only the
//! IR, and does its own arithmetic and its own scheduling.

#![forbid(unsafe_code)]

mod address_space;
pub mod arithmetic;
mod behaviour;
mod blind_spot;
mod choice;
mod code;
mod coverage;
pub mod derived;
pub mod float;
mod freedom;
mod lowering;
mod machine;
mod memory;
mod options;
mod order;
mod scout;
mod trace;
mod trial;
mod unknown;
mod vigil;
mod world;

use address_space::AddressSpace;
pub use behaviour::{
    Behaviour, Bits, Contents, Dealings, Departure, Difference, Ending, GlobalState, Limit,
    Observed, ObservedCall, Pointer, Seen, Uncertainty,
};
pub use blind_spot::BlindSpot;
use choice::Choice;
use code::Code;
pub use coverage::Coverage;
pub use lowering::lowered;
use machine::{Machine, Mode, Scout};
pub use order::Orderer;
use phizz_ir::{FuncId, Module, Semantics, TrapKind};
pub use scout::{Clue, Deed, Inventor, Scouted, Stake};
pub use trace::{Divergence, Event, Point, first_divergence};
pub use trial::{Counterexample, Ruling, Trial};
pub use world::{
    Answer, Argument, Cell, EarlierCall, Exit, Lent, Occasion, Place, Root, Route, When, World,
};

const OTHER_ORDERS: u64 = 16;
const UNSTEADY: &str = "depends on where objects are in memory";
/// What a run that [is loose](Run::is_loose) does.
const LOOSE: &str = "has a result that fast-math flags leave open";

/// A verified module, ready to be run many times.
pub struct Interpreter<'a> {
    code: Code<'a>,
    /// The same code in other instruction orders, all of which must behave alike.
    reordered: Vec<Code<'a>>,
    module: &'a Module,
}

/// The outcome of one call, with statistics about it.
pub struct Run {
    pub behaviour: Behaviour,
    /// The fuel used: one unit for each instruction other than a Φ.
    pub steps: u64,
    /// The work that the run took, in steps. That includes making and comparing its objects.
    pub cost: u64,
    /// A generous bound on the bytes of stack and heap that a compiled version of the call would need.
    pub footprint: u64,
    /// Whether the run met unknown bits for which a value could be chosen, as at a `freeze`.
    pub has_chosen: bool,
    /// Whether a fast-math flag left some result wholly open, so that agreeing with this run shows little.
    pub is_loose: bool,
    /// In LLVM IR, how many bits it would take to say what each `freeze` chose and which allocations failed.
    pub freedom: u32,
    /// Whether the program looked at the bits of an address.
    pub saw_addresses: bool,
    /// Whether the run used up its fuel and was shown never to end. Only
    /// [`Interpreter::run_against`] checks this.
    pub is_endless: bool,
    pub coverage: Coverage,
    /// How it was told to choose.
    choice: Option<Choice>,
}

/// Why a run cannot go on.
#[derive(Clone, Copy)]
enum Stop {
    Trap(TrapKind),
    Exit(i128),
    Abort,
    /// An exception has been thrown, and not caught yet.
    Unwind,
    /// One of the world's functions never comes back.
    Held,
    Endless,
    Undefined(&'static str),
    /// An operation needed a known value. The message describes it, with `{}` in place of the value.
    Unknown(&'static str, Uncertainty),
    Undecided(&'static str),
    Exhausted(Limit),
}

impl<'a> Interpreter<'a> {
    /// `seed` picks the order in which graph form runs.
    pub fn new(module: &'a Module, seed: u64) -> Interpreter<'a> {
        Interpreter { code: Code::new(module, seed), reordered: Vec::new(), module }
    }

    /// Creates an interpreter for a reference program. If the program forks memory, each call is
    /// run in several orders, and is undecided unless they all agree.
    pub fn of_original(module: &'a Module, seed: u64) -> Interpreter<'a> {
        let others = if module.forks_memory() { OTHER_ORDERS } else { 0 };
        let reordered = (1..=others).map(|nth| Code::new(module, seed.wrapping_add(nth)));
        Interpreter { reordered: reordered.collect(), ..Interpreter::new(module, seed) }
    }

    /// Limits the bytes that objects may hold at one time.
    #[must_use]
    pub fn with_memory(mut self, bytes: usize) -> Interpreter<'a> {
        self.reordered.iter_mut().chain([&mut self.code]).for_each(|code| code.memory = bytes);
        self
    }

    /// Calls `function` on fresh globals, for at most `fuel` steps. `arguments` must match its
    /// parameters. A vector is passed and returned lane by lane.
    pub fn run(&self, function: FuncId, arguments: &[u128], fuel: u64) -> Run {
        self.run_in(function, &World::of(arguments), fuel)
    }

    /// Calls `function` with the arguments and globals of `world`. Values that the program leaves
    /// open stay unknown.
    pub fn run_in(&self, function: FuncId, world: &World, fuel: u64) -> Run {
        self.run_as(function, world, fuel, Mode::default())
    }

    /// Like [`run_in`](Self::run_in), but a run that is seen to go round for ever stops, as [`Ending::Endless`].
    pub fn run_or_spin(&self, function: FuncId, world: &World, fuel: u64) -> Run {
        self.run_as(function, world, fuel, Mode { notices_spins: true, ..Mode::default() })
    }

    /// Runs a transformed program, which must be right for every choice of the values that it
    /// leaves open. If it makes a choice, several are tried, and the first run that differs from
    /// `expected` is returned, if there is one.
    pub fn run_against(
        &self,
        expected: &Behaviour,
        function: FuncId,
        world: &World,
        fuel: u64,
    ) -> Run {
        let (open, count) = match self.code.module.semantics {
            Semantics::Llvm => (None, Choice::ALL.len()),
            _ => (Some(None), Choice::FEW),
        };
        let choices = open.into_iter().chain(Choice::ALL.into_iter().take(count).map(Some));
        let mut runs =
            choices.map(|choice| self.run_guided(expected, function, world, fuel, choice));
        let mut worst = runs.next().expect("there is a choice");
        let is_wrong = |run: &Run| {
            run.behaviour.is_decisive() && expected.difference(&run.behaviour).is_some()
        };
        let has_a_say = worst.has_chosen;
        while has_a_say
            && !is_wrong(&worst)
            && let Some(next) = runs.next()
        {
            worst = next;
        }
        worst
    }

    /// Runs a transformed program with one choice. It decides nothing if it differs from `expected` in a
    /// way that is not modelled.
    fn run_guided(
        &self,
        expected: &Behaviour,
        function: FuncId,
        world: &World,
        fuel: u64,
        choice: Option<Choice>,
    ) -> Run {
        let notices_spins = expected.ending == Ending::Endless;
        let mode = Mode { choice, guide: Some(&expected.dealings), script: None, notices_spins };
        let mut run = self.run_as(function, world, fuel, mode);
        if let Some(what) = expected.dealings.excuse(&run.behaviour)
            && expected.difference(&run.behaviour).is_some()
        {
            run.behaviour.ending = Ending::Undecided(what);
        }
        run
    }

    /// Whether the call is sure to come round to a state that it has been in, with no effect on the way,
    /// and is allowed to.
    fn spins(&self, function: FuncId, world: &World, fuel: u64) -> bool {
        let mut machine =
            Machine::<false>::new((&self.code, world), AddressSpace::FIRST, Mode::default());
        let run = machine.run(function, fuel);
        run.behaviour.ending == Ending::Exhausted(Limit::Fuel)
            && !run.saw_addresses
            && !run.has_chosen
            && machine.spins_lawfully()
    }

    /// Whether `run` would have been the same wherever its objects lay, as far as many samples show.
    fn is_steady(
        &self,
        function: FuncId,
        world: &World,
        run: &Run,
        guide: Option<&Dealings>,
    ) -> bool {
        let mode = Mode { choice: run.choice, guide, ..Mode::default() };
        let is_same = |space| {
            let mut machine = Machine::<false>::new((&self.code, world), space, mode);
            machine.run(function, 2 * run.steps + 1).behaviour == run.behaviour
        };
        !run.saw_addresses || AddressSpace::many().all(is_same)
    }

    fn run_as(&self, function: FuncId, world: &World, fuel: u64, mode: Mode<'_>) -> Run {
        let run_in = |code, space| {
            let mut machine = Machine::<false>::new((code, world), space, mode);
            let run = machine.run(function, fuel);
            let is_spent = run.behaviour.ending == Ending::Exhausted(Limit::Fuel);
            Run { is_endless: mode.guide.is_some() && is_spent && machine.is_endless(), ..run }
        };
        let mut run = run_in(&self.code, AddressSpace::FIRST);
        if run.behaviour.is_defined()
            && self
                .reordered
                .iter()
                .any(|code| run_in(code, AddressSpace::FIRST).behaviour != run.behaviour)
        {
            run.behaviour.ending = Ending::Undecided(
                "depends on the order of effects that fork from one memory state".to_owned(),
            );
        }
        // Looking at an address is harmless unless behaviour depends on it, so rerun with every
        // object moved.
        if run.saw_addresses
            && run.behaviour.is_defined()
            && AddressSpace::OTHERS
                .into_iter()
                .any(|space| run_in(&self.code, space).behaviour != run.behaviour)
        {
            run.behaviour.ending = Ending::Undecided(UNSTEADY.to_owned());
        }
        run
    }

    /// Calls `function` in `world`, and lets `inventor` supply whatever the world does not say yet.
    pub fn scout(
        &self,
        function: FuncId,
        world: &World,
        inventor: &mut dyn Inventor,
        fuel: u64,
    ) -> Scouted {
        let mut machine =
            Machine::<true>::new((&self.code, world), AddressSpace::FIRST, Mode::default());
        machine.scout = Some(Scout::new(inventor, world.answers.len()));
        let run = machine.run(function, fuel);
        machine.into_scouted(run)
    }

    /// Calls `function`, and records the values that it assigns and reads at each point that
    /// `wanted` accepts. A number that depends on the addresses of objects is recorded as unknown.
    pub fn trace(
        &self,
        function: FuncId,
        arguments: &[u128],
        fuel: u64,
        wanted: &dyn Fn(FuncId, Point) -> bool,
    ) -> Vec<Event> {
        let world = World::of(arguments);
        // Lanes have no place in the caller's module, so only its own scalars are recorded.
        let wanted = &|id: FuncId, point: Point| {
            point.is_scalar_of(&self.module.functions[id]) && wanted(id, point)
        };
        let trace_in = |space| {
            let mode = Mode { notices_spins: true, ..Mode::default() };
            let mut machine = Machine::<true>::new((&self.code, &world), space, mode);
            machine.wanted = wanted;
            let saw_addresses = machine.run(function, fuel).saw_addresses;
            (machine.events, saw_addresses)
        };
        let (mut events, saw_addresses) = trace_in(AddressSpace::FIRST);
        for space in AddressSpace::OTHERS.into_iter().filter(|_| saw_addresses) {
            for (event, moved) in events.iter_mut().zip(trace_in(space).0) {
                if let Observed::Int(ty, _) = event.value
                    && event.value != moved.value
                {
                    event.value = Observed::Int(
                        ty,
                        Bits { value: 0, unknown: ty.mask(), uncertainty: Uncertainty::Chosen },
                    );
                }
            }
        }
        events
    }
}
