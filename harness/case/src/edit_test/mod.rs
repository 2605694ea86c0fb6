//! Tests an edit of one function, by running both sides in many worlds.
//!
//! The search starts from worlds with random arguments. It mends those in which the original is undefined,
//! keeps those that reach new code on either side, and changes them toward what no run has done yet. Every
//! world in which the original is defined is then given to the edit.

mod leads;
mod simplify;

use arbitrary::Unstructured;
use leads::Leads;
use phizz_generators::{WorldMaker, WorldSource};
use phizz_interpreter::{
    Argument, BlindSpot, Counterexample, Ending, Limit, Ruling, Scouted, Trial, World,
};
use phizz_ir::{FuncId, Module};
use rustc_hash::{FxHashMap, FxHashSet};

const ORIGINAL: usize = 0;
const EDIT: usize = 1;

/// A pair gets `ROUNDS`, and `ROUNDS_PER_INSTRUCTION` more for each of its instructions, up to a limit.
const ROUNDS: usize = 240;
const ROUNDS_PER_INSTRUCTION: usize = 8;
const MAX_ROUNDS: usize = 6000;
/// A brief test has this many rounds, divided by the number of instructions, but within these limits.
const BRIEF_WORK: usize = 1200;
const BRIEF_ROUNDS: [usize; 2] = [16, 80];
/// The steps that all runs may take together, and that they may take since one last reached new code.
const MAX_STEPS: u64 = 12_000_000;
const MAX_STALE_STEPS: u64 = 2_000_000;
/// A hasty test gives no run more than `FUEL`, and has this many steps in all.
const HASTY_STEPS: u64 = 300_000;
/// The steps of one run. Most get less, since a run that is much longer than any useful one seldom ends. If
/// no world has been compared after `PATIENCE` rounds, some runs get `LONG_FUEL`.
const LEAST_FUEL: u64 = 2_000;
const FUEL: u64 = 20_000;
const LONG_FUEL: u64 = 1_000_000;
const PATIENCE: usize = 32;
/// How often one round tries to mend its world.
const MENDS: usize = 6;
/// The search ends after this many rounds in a row whose worlds had been tried before.
const MAX_REPEATS: usize = 40;
/// So many runs that use up their fuel are given this much, and are looked at for an endless loop.
const LONG_RUNS: usize = 3;
const LONG_RUN_FUEL: u64 = 500_000;
const ENTROPY: usize = 1 << 16;

#[derive(Default)]
pub struct Tested {
    /// The worlds in which the original was defined, and the two were compared.
    pub compared: u64,
    /// Those in which it was defined, but which show nothing.
    pub undecided: u64,
    /// The blocks of the original function, and how many of them ran in those worlds.
    pub blocks: usize,
    pub blocks_run: usize,
    /// The instructions of the original module that ran in them, and whether one went round a loop.
    pub executed: usize,
    pub iterates: bool,
    pub difference: Option<Box<Counterexample>>,
    /// What kept a difference from counting.
    pub excuse: Option<BlindSpot>,
    /// If no world was compared, the most common reason.
    pub hindrance: Option<String>,
}

struct Search<'a> {
    trial: Trial<'a>,
    entries: [FuncId; 2],
    leads: [Leads; 2],
    random: fastrand::Rng,
    tested: Tested,
    tried: FxHashSet<World>,
    repeats: usize,
    long_runs: usize,
    /// The steps that had been spent when a comparison last reached new code.
    last_news: u64,
    /// The most steps that the original has taken to reach new code.
    longest_news: u64,
    hindrances: FxHashMap<String, usize>,
    fuel: u64,
    is_hasty: bool,
    /// Whether arguments may be `undef`.
    tries_undef: bool,
    /// A difference that needs such an argument. LLVM has many of those, so the search goes on for one that does not.
    lesser_difference: Option<Box<Counterexample>>,
}

/// `entries` holds the function's id in the original and in the edit. `stated` holds arguments to try first.
///
/// A test that `is_hasty` soon gives up on a function that runs for long, as many candidates of a reduction do.
pub fn test_edit(
    modules: [&Module; 2],
    entries: [FuncId; 2],
    stated: &[Vec<u128>],
    is_hasty: bool,
) -> Tested {
    let mut search = Search::new(Trial::new(modules[ORIGINAL], modules[EDIT]), entries);
    search.is_hasty = is_hasty;
    let whole_fuel = if is_hasty { FUEL } else { Trial::FUEL };
    for arguments in stated {
        search.compare(World::of(arguments), whole_fuel);
    }
    let functions = [ORIGINAL, EDIT].map(|side| &modules[side].functions[entries[side]]);
    let size: usize = functions.iter().map(|function| function.insts().count()).sum();
    let rounds = (ROUNDS + ROUNDS_PER_INSTRUCTION * size).min(MAX_ROUNDS);
    search.run(&WorldSource::new(modules, entries[ORIGINAL]), rounds);
    // A whole program has few inputs, and may take long.
    let parameters = crate::lanes_of(functions[ORIGINAL].param_types()).len();
    if search.tested.compared == 0 && (parameters == 0 || &*functions[ORIGINAL].name == "main") {
        search.compare(World::of(&vec![0; parameters]), whole_fuel);
    }
    search.conclude(functions[ORIGINAL].cfg().blocks().len())
}

/// Like a hasty [`test_edit`], in a few rounds and with no `undef` arguments. That suits a generated function, of which there is
/// always another.
pub fn test_edit_briefly(modules: [&Module; 2], entries: [FuncId; 2]) -> Tested {
    let mut search = Search::new(Trial::new(modules[ORIGINAL], modules[EDIT]), entries);
    (search.is_hasty, search.tries_undef) = (true, false);
    let (size, [least, most]) = (modules[ORIGINAL].instruction_count(), BRIEF_ROUNDS);
    let rounds = (BRIEF_WORK / size.max(1)).clamp(least, most);
    search.run(&WorldSource::new(modules, entries[ORIGINAL]), rounds);
    search.conclude(modules[ORIGINAL].functions[entries[ORIGINAL]].cfg().blocks().len())
}

impl<'a> Search<'a> {
    fn new(trial: Trial<'a>, entries: [FuncId; 2]) -> Search<'a> {
        let edges =
            [trial.original.edges_of(entries[ORIGINAL]), trial.edited.edges_of(entries[EDIT])];
        Search {
            leads: edges.map(Leads::new),
            trial,
            entries,
            random: fastrand::Rng::with_seed(0),
            tested: Tested::default(),
            tried: FxHashSet::default(),
            repeats: 0,
            long_runs: 0,
            last_news: 0,
            longest_news: 0,
            hindrances: FxHashMap::default(),
            fuel: FUEL,
            is_hasty: false,
            tries_undef: true,
            lesser_difference: None,
        }
    }

    fn run(&mut self, source: &WorldSource<'_>, rounds: usize) {
        let (start, mut entropy) = (self.trial.spent(), vec![0; ENTROPY]);
        self.random.fill(&mut entropy);
        for round in 0..rounds {
            let (spent, has_compared) = (self.trial.spent(), self.tested.compared > 0);
            let patience = if has_compared { MAX_STALE_STEPS } else { MAX_STEPS / 2 };
            let is_stale = spent - self.last_news.max(start) > patience;
            if self.tested.difference.is_some()
                || is_stale
                || spent - start > if self.is_hasty { HASTY_STEPS } else { MAX_STEPS }
                || self.repeats > MAX_REPEATS
            {
                return;
            }
            self.fuel = match self.random.u8(..8) {
                0 if !has_compared && round >= PATIENCE && !self.is_hasty => LONG_FUEL,
                draw if draw == 0 || !has_compared => FUEL,
                _ => LEAST_FUEL + 2 * self.longest_news.min(FUEL),
            };
            let mut bytes = Unstructured::new(&entropy[self.random.usize(..ENTROPY / 2)..]);
            self.round(&mut source.maker(&mut bytes));
        }
    }

    fn round(&mut self, maker: &mut WorldMaker<'_, '_, '_>) {
        let (mut world, side) = self.propose(maker);
        for _ in 0..=MENDS {
            let scouted = self.scout(ORIGINAL, &world, maker);
            let is_defined = scouted.run.behaviour.is_defined();
            let is_spent = scouted.run.behaviour.ending == Ending::Exhausted(Limit::Fuel);
            if is_spent && self.long_runs < LONG_RUNS {
                self.long_runs += 1;
                let fuel = if self.is_hasty { FUEL } else { LONG_RUN_FUEL };
                self.compare(scouted.world.clone(), fuel);
                self.last_news = self.trial.spent();
            }
            if !is_defined {
                self.note_hindrance("the original", &scouted.run.behaviour.ending);
                world = maker.mend(&scouted);
            } else if self.compare(scouted.world.clone(), self.fuel) || side == EDIT {
                let edit = self.scout(EDIT, &scouted.world, maker);
                self.leads[EDIT].add(edit, &mut self.random);
            }
            self.leads[ORIGINAL].add(scouted, &mut self.random);
            if is_defined || is_spent && (self.fuel == LONG_FUEL || self.random.bool()) {
                return;
            }
        }
    }

    /// A new world or a change of an old one, and the side that suggested it.
    fn propose(&mut self, maker: &mut WorldMaker<'_, '_, '_>) -> (World, usize) {
        let side = if self.tested.compared > 0 && self.random.bool() { EDIT } else { ORIGINAL };
        let draw = self.random.u8(..100);
        let (leads, random) = (&mut self.leads[side], &mut self.random);
        let lead = match draw {
            ..45 => leads.toward_an_edge(random).or_else(|| leads.toward_a_tie(random)),
            45..60 => leads.toward_a_tie(random),
            _ => None,
        };
        let (parent, clue) = match lead {
            Some((parent, clue)) => (parent, Some(clue)),
            None if !draw.is_multiple_of(4)
                && let Some(parent) = leads.any(random) =>
            {
                let clue = random.choice(&parent.clues).copied().filter(|_| random.u8(..3) == 0);
                (parent, clue)
            }
            None => return (maker.fresh(), ORIGINAL),
        };
        let mut world = parent.world.clone();
        match clue {
            Some(clue) => maker.follow(&clue, &mut world),
            None => maker.vary(&parent.places, &mut world),
        }
        (world, side)
    }

    fn scout(&mut self, side: usize, world: &World, maker: &mut WorldMaker<'_, '_, '_>) -> Scouted {
        let interpreter = [&self.trial.original, &self.trial.edited][side];
        let scouted = interpreter.scout(self.entries[side], world, maker, self.fuel);
        self.trial.spend(&scouted.run);
        scouted
    }

    /// Returns whether the two agreed, and either reached new code.
    fn compare(&mut self, world: World, fuel: u64) -> bool {
        let has_undef = |world: &World| world.arguments.contains(&Argument::Undef);
        if has_undef(&world) && !self.tries_undef {
            return false;
        } else if self.tested.difference.is_some() || !self.tried.insert(world.clone()) {
            self.repeats += 1;
            return false;
        }
        self.repeats = 0;
        let before = self.trial.run_original(self.entries[ORIGINAL], &world, fuel);
        match self.trial.judge(self.entries, &world, &before, fuel) {
            Ruling::Discarded => self.note_hindrance("the original", &before.behaviour.ending),
            Ruling::Undecided(ending) => {
                self.tested.undecided += 1;
                self.note_hindrance("the edit", &ending);
            }
            Ruling::Excused(spot) => self.tested.excuse = Some(spot),
            Ruling::Differs(found) => {
                self.tested.compared += 1;
                self.leads[ORIGINAL].covered.absorb(&before.coverage);
                let found = simplify::simplify(&self.trial, self.entries, found, fuel);
                if has_undef(&found.world) {
                    (self.lesser_difference, self.tries_undef) = (Some(found), false);
                } else {
                    self.tested.difference = Some(found);
                }
            }
            Ruling::Agrees(coverage) => {
                self.tested.compared += 1;
                let [original, edit] = &mut self.leads;
                if original.covered.absorb(&before.coverage) | edit.covered.absorb(&coverage) {
                    self.last_news = self.trial.spent();
                    self.longest_news = self.longest_news.max(before.steps);
                    return true;
                }
            }
        }
        false
    }

    fn note_hindrance(&mut self, side: &str, ending: &Ending) {
        if self.tested.compared == 0 {
            *self.hindrances.entry(format!("{side} {ending}")).or_default() += 1;
        }
    }

    fn conclude(mut self, blocks: usize) -> Tested {
        self.tested.difference = self.tested.difference.or(self.lesser_difference);
        let unreached = self.trial.original.blocks_not_reached(&self.leads[ORIGINAL].covered);
        let missed =
            unreached.iter().filter(|&&(function, _)| function == self.entries[ORIGINAL]).count();
        let commonest = self.hindrances.into_iter().map(|(what, count)| (count, what)).max();
        let hindrance = commonest.map(|(_, what)| what).filter(|_| self.tested.compared == 0);
        let covered = &self.leads[ORIGINAL].covered;
        let (executed, iterates) =
            (self.trial.original.instructions_reached(covered), covered.iterated);
        Tested { blocks, blocks_run: blocks - missed, executed, iterates, hindrance, ..self.tested }
    }
}
