//! Judges an edit against every behaviour that its original may have, where those are few.
//!
//! An ordinary run of the original leaves what `freeze` chooses unknown, so it cannot branch on that, and
//! it forgets that two uses see one number. It also lets every allocation succeed. Here the original is run
//! once for each way of choosing. The edit is wrong if it can do something that none of those runs allows.

use phizz_ir::FuncId;

use crate::choice::{Choice, Script};
use crate::machine::Mode;
use crate::{Ruling, Run, Trial, World};

/// The most bits that the choices of one run may take, and the most steps that all its runs may take.
const MAX_FREEDOM: u32 = 9;
const MAX_STEPS: u64 = 20_000;
/// Each of the edit's first so many allocations is made to fail in turn.
const FAILURES: u32 = 3;

impl Trial<'_> {
    /// `open` is the ordinary run of the original. Returns `None` if its options cannot all be tried, or
    /// show nothing.
    pub(crate) fn judge_options(
        &self,
        entries: [FuncId; 2],
        world: &World,
        open: &Run,
    ) -> Option<Ruling> {
        let is_affordable =
            (1..=MAX_FREEDOM).contains(&open.freedom) && open.steps << open.freedom <= MAX_STEPS;
        let options = is_affordable.then(|| self.options(entries[0], world)).flatten()?;
        let (mut agreement, mut is_sure) = (None, true);
        let fills = Choice::ALL.into_iter().filter(|_| open.has_chosen);
        for choice in fills.chain((0..FAILURES).map(Choice::FailedAllocation)) {
            match self.judge_choice(entries, world, &options, choice) {
                ruling @ Ruling::Differs(_) => return Some(ruling),
                ruling @ Ruling::Agrees(_) => agreement = Some(ruling),
                _ => is_sure = false,
            }
        }
        agreement.filter(|_| is_sure)
    }

    /// One choice of the edit agrees if any of the `options` allows it, and differs if none can.
    fn judge_choice(
        &self,
        entries: [FuncId; 2],
        world: &World,
        options: &[Run],
        choice: Choice,
    ) -> Ruling {
        let mut best = None;
        for before in options {
            let after = self.edited.run_guided(
                &before.behaviour,
                entries[1],
                world,
                MAX_STEPS,
                Some(choice),
            );
            match self.rule(entries, world, before, after) {
                ruling @ Ruling::Agrees(_) => return ruling,
                Ruling::Differs(mut found) => {
                    found.options = options.len();
                    best.get_or_insert(Ruling::Differs(found));
                }
                doubt => best = Some(doubt),
            }
        }
        best.unwrap_or(Ruling::Discarded)
    }

    /// Each distinct run of the original, if all are defined.
    fn options(&self, function: FuncId, world: &World) -> Option<Vec<Run>> {
        let (mut options, mut freedom, mut fuel) = (Vec::<Run>::new(), 0, MAX_STEPS);
        let mut bits = 0;
        while bits < 1 << freedom {
            let mode = Mode { script: Some(Script::new(bits)), ..Mode::default() };
            let run = self.original.run_as(function, world, fuel, mode);
            self.spend(&run);
            (freedom, fuel, bits) = (freedom.max(run.freedom), fuel - run.steps, bits + 1);
            if !run.behaviour.is_defined() || freedom > MAX_FREEDOM {
                return None;
            } else if options.iter().all(|known| known.behaviour != run.behaviour) {
                options.push(run);
            }
        }
        Some(options)
    }
}
