//! Tracks, in a [scouting run](crate::scout), which parts of the world each value comes from.

mod answers;
mod cells;

use phizz_ir::{Binary, Cond, Foreign, Op, Type};
use rustc_hash::FxHashMap;

use super::Machine;
use crate::code::Step;
use crate::memory::Kind;
use crate::scout::{Origin, Origins};
use crate::unknown::Val;
use crate::vigil::Tag;
use crate::{Argument, Clue, Deed, Inventor, Place, Run, Scouted, Stake, Stop};

/// How many more objects one run may add to the world.
pub(super) const SPARE_OBJECTS: usize = 96;
/// How often one instruction gives clues. A loop would otherwise drown the others.
const CLUES_PER_STEP: u8 = 3;
/// How many comparisons of comparisons are looked through.
const MAX_DEPTH: u32 = 3;

pub(crate) struct Scout<'a> {
    inventor: &'a mut dyn Inventor,
    origins: Vec<Origin>,
    clues: Vec<Clue>,
    visits: FxHashMap<usize, u8>,
    /// What the current step depends on, and what the last two branches did.
    latest: Origins,
    forks: [Origins; 2],
    lacks_an_object: bool,
    /// The last call that the world answered.
    last_answer: Option<usize>,
    shadow: cells::Shadow,
    /// The answers from this one on were invented in this run.
    first_new_answer: usize,
}

impl<'a> Scout<'a> {
    pub(crate) fn new(inventor: &'a mut dyn Inventor, first_new_answer: usize) -> Scout<'a> {
        let (origins, clues, visits, latest, forks, last_answer, shadow) = Default::default();
        Scout {
            inventor,
            origins,
            clues,
            visits,
            latest,
            forks,
            lacks_an_object: false,
            last_answer,
            shadow,
            first_new_answer,
        }
    }

    /// Fills the unknown bits of `value`, so that the run can go on past a branch on it.
    pub(super) fn choose(&mut self, value: &Val) -> Val {
        let ones = self.inventor.dare(Deed::Choose, 1).map_or(0, |_| value.unknown);
        Val::known(value.bits | ones)
    }

    fn add(&mut self, origin: Origin) -> Origins {
        let Ok(number) = u16::try_from(self.origins.len() + 1) else { return Origins::default() };
        self.origins.push(origin);
        Origins([number, 0])
    }

    fn each(&self, origins: Origins) -> impl Iterator<Item = Origin> + use<> {
        let origin = |number: u16| Some(self.origins[usize::from(number.checked_sub(1)?)]);
        origins.0.map(origin).into_iter().flatten()
    }

    /// Adds the clues for a value with these `origins` that is compared with `wants`.
    fn suggest(&mut self, origins: Origins, [has, wants]: [Argument; 2], stake: Stake, depth: u32) {
        for origin in self.each(origins) {
            match origin {
                Origin::Place(place) => self.clues.push(Clue { place, has, wants, stake }),
                Origin::Test([(first, a), (second, b)]) if depth < MAX_DEPTH => {
                    self.suggest(first, [a, b], stake, depth + 1);
                    self.suggest(second, [b, a], stake, depth + 1);
                }
                Origin::Test(_) => {}
            }
        }
    }

    fn is_fresh(&mut self, pc: usize) -> bool {
        let visits = self.visits.entry(pc).or_default();
        *visits = visits.saturating_add(1);
        *visits <= CLUES_PER_STEP
    }
}

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    fn scout(&mut self) -> &mut Scout<'a> {
        self.scout.as_mut().expect("this is a scouting run")
    }

    /// Gives each argument in `in_flight` its origin.
    pub(super) fn note_arguments(&mut self, types: impl Iterator<Item = Type>) {
        let Some(scout) = &mut self.scout else { return };
        for (index, (value, ty)) in self.in_flight.iter_mut().zip(types).enumerate() {
            value.origins = scout.add(Origin::Place(Place::Argument(index, ty)));
        }
    }

    /// Prepares the world for `step`.
    pub(super) fn scout_ahead(&mut self, step: &Step) -> Result<(), Stop> {
        let [a, b, _] = self.operands_of(step);
        self.scout().latest = match step.op {
            Op::Store | Op::Foreign(Foreign::VolatileStore) => a.origins,
            _ => a.origins.and(b.origins),
        };
        let is_stray = self.memory.object_at(a.bits as u64).is_none();
        self.scout().lacks_an_object = is_stray && a.tag == Tag::WILD && !a.is_address;
        match step.op {
            Op::Branch | Op::Switch => self.note_fork(step, &a),
            _ => self.prepare_memory(step, [a, b])?,
        }
        Ok(())
    }

    fn operands_of(&self, step: &Step) -> [Val; 3] {
        let is_operand = |index: usize| index < step.arity.into();
        [0, 1, 2].map(|index| {
            if is_operand(index) { *self.get(step.operands[index]) } else { Val::default() }
        })
    }

    fn note_fork(&mut self, step: &Step, selector: &Val) {
        let (first, pc) = (step.first_edge as usize, self.frame.pc);
        let cases = self.code.list(&step.all_operands).iter().skip(1);
        let ways: Vec<(usize, u128)> = match step.op {
            Op::Branch => vec![(first + selector.bits as usize, selector.bits ^ 1)],
            _ => (first + 1..)
                .zip(cases.map(|&case| self.get(case).bits))
                .chain([(first, !selector.bits)])
                .collect(),
        };
        let scout = self.scout();
        if selector.origins != Origins::default() {
            scout.forks = [selector.origins, scout.forks[0]];
        }
        if scout.is_fresh(pc) {
            for (edge, wanted) in ways {
                let values = [selector.bits, wanted].map(Argument::Number);
                scout.suggest(selector.origins, values, Stake::Edge(edge), 0);
            }
        }
    }

    /// The origins of `result`, which `step` has just computed.
    pub(super) fn origins_of(&mut self, step: &Step, result: &Val) -> Origins {
        let ([a, b, c], pc) = (self.operands_of(step), self.frame.pc);
        let sides = [a, b].map(|value| (value.origins, self.as_argument(&value)));
        // Two pointers that are subtracted or ordered are meant to be in one object.
        if let [(_, Argument::Address { object, .. }), (_, Argument::Address { object: other, .. })] =
            sides
            && object != other
            && matches!(step.op, Op::Binary(Binary::Sub) | Op::Compare(_))
            && !matches!(step.op, Op::Compare(Cond::Eq | Cond::Ne))
            && self.scout().is_fresh(pc)
        {
            let test = self.scout().add(Origin::Test(sides));
            self.scout().suggest(test, [Argument::Undef; 2], Stake::Survival, 0);
        }
        match step.op {
            Op::Load | Op::Foreign(Foreign::VolatileLoad) => {
                self.scout().shadow.origins_at(a.bits as u64)
            }
            Op::Compare(_) | Op::FloatCompare(_)
                if a.origins.and(b.origins) != Origins::default() =>
            {
                let scout = self.scout();
                let test = scout.add(Origin::Test(sides));
                if scout.is_fresh(pc) {
                    scout.suggest(test, [Argument::Undef; 2], Stake::Value(pc), 0);
                }
                test
            }
            Op::Select if result.is_known() => result.origins.and(a.origins),
            Op::Foreign(Foreign::Unwound) => match self.scout().last_answer {
                Some(answer) => self.scout().add(Origin::Place(Place::Exit { answer })),
                None => Origins::default(),
            },
            Op::Alloc | Op::Foreign(Foreign::Alloca) => Origins::default(),
            _ => a.origins.and(b.origins).and(c.origins),
        }
    }

    /// A value, as the world would have to supply it.
    fn as_argument(&self, value: &Val) -> Argument {
        let address = value.bits as u64;
        let object = match self.memory.object_at(address) {
            Some((_, Kind::Symbol(symbol))) => self.entry_of(symbol),
            _ => self.memory.lent_at(address).filter(|&object| object < self.world.objects.len()),
        };
        match object {
            Some(object) => {
                let offset = address.wrapping_sub(self.memory.anchor(&self.world, object)) as i64;
                Argument::Address { object, offset }
            }
            None => Argument::Number(value.bits),
        }
    }

    pub(crate) fn into_scouted(mut self, run: Run) -> Scouted {
        let mut scout = self.scout.take().expect("this is a scouting run");
        let known = scout.clues.len();
        let flip = [0, 1].map(Argument::Number);
        let mut suspects = Vec::new();
        if !run.behaviour.is_defined() {
            scout.suggest(scout.latest, flip, Stake::Survival, 0);
            suspects.extend(scout.clues[known..].iter().map(|clue| clue.place));
            scout.forks.into_iter().for_each(|fork| scout.suggest(fork, flip, Stake::Survival, 0));
        }
        let place =
            |origin: &Origin| if let Origin::Place(place) = origin { Some(*place) } else { None };
        let places = scout.origins.iter().filter_map(place).collect();
        Scouted {
            run,
            world: self.world.into_owned(),
            places,
            clues: scout.clues,
            suspects,
            lacked_an_object: scout.lacks_an_object,
        }
    }
}
