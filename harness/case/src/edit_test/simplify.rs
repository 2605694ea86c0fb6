//! Cuts the world of a counterexample down to what the difference needs.

use phizz_interpreter::{Argument, Counterexample, Exit, Ruling, Trial, World};
use phizz_ir::FuncId;

/// How many smaller worlds are tried.
const MAX_TRIES: usize = 600;

/// Makes one cut. It gets the number of the cut to make, and returns `None` if there are not so many.
type Cut = fn(&mut World, usize) -> Option<()>;

const CUTS: [Cut; 9] = [
    |world, nth| (nth < world.earlier_calls.len()).then(|| drop(world.earlier_calls.remove(nth))),
    |world, nth| (nth == 0).then(|| world.filler = 0),
    |world, nth| (nth < world.answers.len()).then(|| drop(world.answers.remove(nth))),
    |world, nth| world.answers.get_mut(nth).map(|answer| answer.writes.clear()),
    |world, nth| world.answers.get_mut(nth).map(|answer| answer.exit = Exit::Returns),
    |world, nth| world.peeks.keys().nth(nth).cloned().map(|name| drop(world.peeks.remove(&name))),
    |world, nth| world.objects.get_mut(nth).map(|object| object.cells.clear()),
    |world, nth| {
        let objects = world.objects.iter().enumerate();
        let mut cells = objects.flat_map(|(index, it)| it.cells.keys().map(move |&at| (index, at)));
        let (index, offset) = cells.nth(nth)?;
        world.objects[index].cells.remove(&offset).map(drop)
    },
    |world, nth| world.arguments.get_mut(nth).map(|argument| *argument = Argument::Number(0)),
];

pub(super) fn simplify(
    trial: &Trial<'_>,
    entries: [FuncId; 2],
    mut found: Box<Counterexample>,
    fuel: u64,
) -> Box<Counterexample> {
    let mut tries = 0;
    for cut in CUTS {
        let mut nth = 0;
        while tries < MAX_TRIES
            && let mut world = found.world.clone()
            && cut(&mut world, nth).is_some()
        {
            let ruling = (world != found.world).then(|| {
                tries += 1;
                trial.judge(entries, &world, &trial.run_original(entries[0], &world, fuel), fuel)
            });
            match ruling {
                Some(Ruling::Differs(smaller)) => found = smaller,
                _ => nth += 1,
            }
        }
    }
    found
}
