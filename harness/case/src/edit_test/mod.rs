//! Tests an edit of one function, by running both sides in many worlds.
//!
//! The search starts from worlds with random arguments. It mends those in which the original is undefined,
//! keeps those that reach new code, and changes them toward the edges that no run has taken yet. Every
//! world in which the original is defined is then given to the edit.

mod leads;
mod simplify;

use arbitrary::Unstructured;
use leads::Leads;
use phizz_generators::{WorldMaker, WorldSource};
use phizz_interpreter::{
    BlindSpot, Counterexample, Coverage, Ending, Limit, Ruling, Scouted, Trial, World,
};
use phizz_ir::{FuncId, Module};
use rustc_hash::{FxHashMap, FxHashSet};

/// A function gets `ROUNDS`, and `ROUNDS_PER_INSTRUCTION` more for each of its instructions, up to a limit.
const ROUNDS: usize = 240;
const ROUNDS_PER_INSTRUCTION: usize = 6;
const MAX_ROUNDS: usize = 3000;
/// The steps that all runs may take together.
const MAX_STEPS: u64 = 6_000_000;
/// The steps of one run. If no world has been compared after `PATIENCE` rounds, runs get `LONG_FUEL`.
const FUEL: u64 = 20_000;
const LONG_FUEL: u64 = 1_000_000;
const PATIENCE: usize = 32;
/// How often one round tries to mend its world.
const MENDS: usize = 6;
/// The search ends after this many rounds in a row whose worlds had been tried before.
const MAX_REPEATS: usize = 40;
/// How many runs that use up their fuel are looked at for an endless loop.
const MAX_SPINS: usize = 4;
const ENTROPY: usize = 1 << 16;

#[derive(Default)]
pub struct Tested {
    /// The worlds in which the original was defined, and the two were compared.
    pub compared: u64,
    /// The blocks of the original function, and how many of them ran in those worlds.
    pub blocks: usize,
    pub blocks_run: usize,
    pub difference: Option<Box<Counterexample>>,
    /// What kept a difference from counting.
    pub excuse: Option<BlindSpot>,
    /// If no world was compared, the most common reason.
    pub hindrance: Option<String>,
}

struct Search<'a> {
    trial: Trial<'a>,
    entries: [FuncId; 2],
    leads: Leads,
    random: fastrand::Rng,
    tested: Tested,
    /// What has run in the worlds that were compared.
    coverage: Coverage,
    tried: FxHashSet<World>,
    repeats: usize,
    spins: usize,
    hindrances: FxHashMap<String, usize>,
    fuel: u64,
}

/// `entries` holds the function's id in the original and in the edit. `stated` holds arguments to try first.
pub fn test_edit(modules: [&Module; 2], entries: [FuncId; 2], stated: &[Vec<u128>]) -> Tested {
    let (trial, source) =
        (Trial::new(modules[0], modules[1]), WorldSource::new(modules, entries[0]));
    let function = &modules[0].functions[entries[0]];
    let mut search = Search {
        leads: Leads::new(trial.original.edges_of(entries[0])),
        trial,
        entries,
        random: fastrand::Rng::with_seed(0),
        tested: Tested::default(),
        coverage: Coverage::default(),
        tried: FxHashSet::default(),
        repeats: 0,
        spins: 0,
        hindrances: FxHashMap::default(),
        fuel: FUEL,
    };
    stated.iter().for_each(|arguments| search.compare(World::of(arguments), Trial::FUEL));
    let budget = search.trial.spent() + MAX_STEPS;

    let mut entropy = vec![0; ENTROPY];
    search.random.fill(&mut entropy);
    let rounds = (ROUNDS + ROUNDS_PER_INSTRUCTION * function.insts().count()).min(MAX_ROUNDS);
    for round in 0..rounds {
        if search.tested.difference.is_some()
            || search.trial.spent() > budget
            || search.repeats > MAX_REPEATS
        {
            break;
        }
        let mut bytes = Unstructured::new(&entropy[search.random.usize(..ENTROPY / 2)..]);
        search.fuel =
            if search.tested.compared == 0 && round >= PATIENCE { LONG_FUEL } else { FUEL };
        search.round(&mut source.maker(&mut bytes));
    }
    if search.tested.compared == 0 && search.tested.difference.is_none() {
        search.compare(World::of(&vec![0; function.param_types().len()]), Trial::FUEL);
    }
    search.conclude(function.cfg().blocks().len())
}

impl Search<'_> {
    fn round(&mut self, maker: &mut WorldMaker<'_, '_, '_>) {
        let mut world = self.propose(maker);
        for _ in 0..=MENDS {
            let scouted = self.scout(&world, maker);
            let is_defined = scouted.run.behaviour.is_defined();
            let is_spent = scouted.run.behaviour.ending == Ending::Exhausted(Limit::Fuel);
            // A run that made a choice or did not end may still turn out to be defined.
            self.spins += usize::from(is_spent);
            if is_defined || scouted.run.has_chosen || is_spent && self.spins <= MAX_SPINS {
                self.compare(scouted.world.clone(), self.fuel);
            }
            if !is_defined {
                self.note_hindrance("the original", &scouted.run.behaviour.ending);
                world = maker.mend(&scouted);
            }
            self.leads.add(scouted, &mut self.random);
            if is_defined || is_spent && (self.fuel == LONG_FUEL || self.random.bool()) {
                return;
            }
        }
    }

    /// A new world, or a change of an old one.
    fn propose(&mut self, maker: &mut WorldMaker<'_, '_, '_>) -> World {
        let draw = self.random.u8(..100);
        if draw < 50
            && let Some((parent, clue)) = self.leads.next(&self.coverage, &mut self.random)
        {
            let mut world = parent.world.clone();
            maker.follow(&clue, &mut world);
            return world;
        }
        let Some(parent) = self.leads.any(&mut self.random).filter(|_| draw % 4 != 0) else {
            return maker.fresh();
        };
        if self.random.bool() {
            let mut world = parent.world.clone();
            maker.vary(&parent.places, &mut world);
            return world;
        }
        // A wrong edit often differs just where one of its own comparisons tips over.
        let edit;
        let parent = if self.random.bool() {
            edit = self.trial.edited.scout(self.entries[1], &parent.world, maker, FUEL);
            self.trial.spend(&edit.run);
            &edit
        } else {
            &*parent
        };
        let mut world = parent.world.clone();
        match self.random.choice(&parent.clues) {
            Some(clue) => maker.follow(clue, &mut world),
            None => maker.vary(&parent.places, &mut world),
        }
        world
    }

    fn scout(&mut self, world: &World, maker: &mut WorldMaker<'_, '_, '_>) -> Scouted {
        let scouted = self.trial.original.scout(self.entries[0], world, maker, self.fuel);
        self.trial.spend(&scouted.run);
        scouted
    }

    fn compare(&mut self, world: World, fuel: u64) {
        if self.tested.difference.is_some() || !self.tried.insert(world.clone()) {
            self.repeats += 1;
            return;
        }
        self.repeats = 0;
        let before = self.trial.run_original(self.entries[0], &world, fuel);
        match self.trial.judge(self.entries, &world, &before, fuel) {
            Ruling::Discarded => {
                return self.note_hindrance("the original", &before.behaviour.ending);
            }
            Ruling::Undecided(ending) => return self.note_hindrance("the edit", &ending),
            Ruling::Excused(spot) => return self.tested.excuse = Some(spot),
            Ruling::Differs(found) => {
                self.tested.difference =
                    Some(simplify::simplify(&self.trial, self.entries, found, fuel));
            }
            Ruling::Agrees => {}
        }
        self.tested.compared += 1;
        self.coverage.absorb(&before.coverage);
    }

    fn note_hindrance(&mut self, side: &str, ending: &Ending) {
        if self.tested.compared == 0 {
            *self.hindrances.entry(format!("{side} {ending}")).or_default() += 1;
        }
    }

    fn conclude(self, blocks: usize) -> Tested {
        let unreached = self.trial.original.blocks_not_reached(&self.coverage);
        let missed = unreached.iter().filter(|&&(function, _)| function == self.entries[0]).count();
        let commonest = self.hindrances.into_iter().map(|(what, count)| (count, what)).max();
        let hindrance = commonest.map(|(_, what)| what).filter(|_| self.tested.compared == 0);
        Tested { blocks, blocks_run: blocks - missed, hindrance, ..self.tested }
    }
}
