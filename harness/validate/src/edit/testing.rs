//! Runs both sides of an edit in many worlds, which finds most differences long before a solver would.

use phizz_case::Reference;
use phizz_generators::InputSource;
use phizz_interpreter::{Argument, BlindSpot, Counterexample, Ruling, Trial, World};
use phizz_ir::{FuncId, Linkage, Module, Symbol, Type};
use rustc_hash::FxHashSet;

/// How many times inputs are chosen for each function, by each side.
const ROUNDS: u64 = 4;
/// How many of a function's inputs are also tried with poison, `undef` and other globals.
const VARIED: usize = 48;
/// How much of each global is given other contents.
const MAX_GLOBAL_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct Tested {
    pub(super) compared: u64,
    pub(super) blocks: usize,
    pub(super) blocks_run: usize,
    pub(super) difference: Option<Box<Counterexample>>,
    /// What kept a difference from counting.
    pub(super) excuse: Option<BlindSpot>,
    pub(super) hindrance: Option<String>,
}

pub(super) fn test_edit(
    [before, after]: [&Module; 2],
    [old, new]: [FuncId; 2],
    stated: &[Vec<u128>],
) -> Tested {
    let (trial, mut tested) = (Trial::new(before, after), Tested::default());
    let mut seen = FxHashSet::default();
    let zeros = vec![0; before.functions[old].param_types().len()];
    let inputs = stated
        .iter()
        .cloned()
        .chain(suggested([(before, old), (after, new)]))
        .chain([zeros])
        .filter(|bits| seen.insert(bits.clone()));
    let plain: Vec<World> = inputs.map(|bits| World::of(&bits)).collect();
    for world in plain.iter().cloned().chain(varied(before, old, &plain)) {
        let ruling = trial.run([old, new], &world);
        tested.compared += u64::from(matches!(ruling, Ruling::Agrees | Ruling::Differs(_)));
        match ruling {
            Ruling::Differs(found) => return Tested { difference: Some(found), ..tested },
            Ruling::Excused(spot) => tested.excuse = Some(spot),
            Ruling::Discarded | Ruling::Undecided | Ruling::Agrees => {}
        }
    }
    tested
}

/// Each side's own constants and branches suggest inputs.
fn suggested(sides: [(&Module, FuncId); 2]) -> impl Iterator<Item = Vec<u128>> {
    let explore = move |round: u64| {
        let (guide, function) = sides[round as usize % 2];
        Reference::explore_seeded(guide, &InputSource::new(guide).only(function), round).samples
    };
    let (module, function) = sides[0];
    let rounds =
        if module.functions[function].param_types().any(Type::is_int) { ROUNDS } else { 0 };
    // Where neither side is defined on any input so far, more rounds would only spend their fuel.
    let both = (0..rounds)
        .map(move |round| Vec::from_iter([2 * round, 2 * round + 1].into_iter().flat_map(explore)));
    both.take_while(|samples| !samples.is_empty()).flatten().map(|sample| sample.input.bits())
}

/// What else a caller may do on the same numbers. A lone `main` is called once, on the globals as they are declared.
fn varied(module: &Module, id: FuncId, plain: &[World]) -> Vec<World> {
    let (function, mut random) = (&module.functions[id], fastrand::Rng::with_seed(0));
    let is_closed = module.exported_functions().all(|(_, function)| &*function.name == "main");
    let globals =
        module.reached_from([Symbol::Function(id)]).into_iter().filter_map(|symbol| match symbol {
            Symbol::Global(id) if !is_closed => Some(&module.globals[id]),
            _ => None,
        });
    let globals = Vec::from_iter(
        globals.filter(|global| global.linkage == Linkage::Exported && !global.notes.is_constant),
    );
    let mut worlds = Vec::new();
    for (index, world) in plain.iter().cycle().take(VARIED).enumerate() {
        if index < plain.len() {
            worlds.extend(
                [Argument::Poison, Argument::Undef]
                    .into_iter()
                    .flat_map(|vague| world.with_each(vague, module, function)),
            );
        }
        let mut world = world.clone();
        for global in &globals {
            // Small numbers keep an index in range, and others reach more bits.
            let byte = |offset: usize| {
                if index % 2 == 1 {
                    random.u8(..)
                } else if offset.is_multiple_of(4) {
                    random.u8(..4)
                } else {
                    0
                }
            };
            world.write(
                &global.name,
                0,
                &Vec::from_iter((0..global.size().min(MAX_GLOBAL_BYTES)).map(byte)),
            );
        }
        worlds.extend((!globals.is_empty()).then_some(world));
    }
    worlds
}
