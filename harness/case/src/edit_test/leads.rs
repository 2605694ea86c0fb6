//! Keeps the runs of one side that are worth changing, and the clues that may lead somewhere new.
//!
//! There are two kinds of goal. One is an edge that has not run. The other is a comparison of equal values,
//! since a wrong edit often differs only where one of its comparisons tips over.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use phizz_interpreter::{Argument, Clue, Coverage, Scouted, Stake};

/// How many clues are kept for one goal, and how often one is tried for.
const CLUES_PER_GOAL: usize = 12;
const TRIES_PER_EDGE: usize = 60;
const TRIES_PER_TIE: usize = 16;
/// A comparison is left alone once this many defined runs have had a tie there.
const ENOUGH_TIES: usize = 3;

pub(super) struct Leads {
    /// The edges of the function under test, which matter more than those of its callees.
    own_edges: Range<usize>,
    /// What has run in the worlds that were compared.
    pub(super) covered: Coverage,
    /// What undefined runs have reached, and what defined ones have.
    reached: [Coverage; 2],
    /// The defined runs that reached something new, and a few others.
    parents: Vec<Rc<Scouted>>,
    edges: BTreeMap<usize, Goal>,
    ties: BTreeMap<usize, Goal>,
}

#[derive(Default)]
struct Goal {
    clues: Vec<(Rc<Scouted>, Clue)>,
    tries: usize,
    hits: usize,
}

impl Leads {
    pub(super) fn new(own_edges: Range<usize>) -> Leads {
        let (covered, reached, parents, edges, ties) = Default::default();
        Leads { own_edges, covered, reached, parents, edges, ties }
    }

    pub(super) fn add(&mut self, scouted: Scouted, random: &mut fastrand::Rng) {
        let is_defined = scouted.run.behaviour.is_defined();
        let mut is_news = self.reached[usize::from(is_defined)].absorb(&scouted.run.coverage);
        for clue in scouted.clues.iter().filter(|clue| is_defined && clue.has == clue.wants) {
            if let Stake::Value(step) = clue.stake {
                let goal = self.ties.entry(step).or_default();
                is_news |= goal.hits == 0;
                goal.hits += 1;
            }
        }
        if !is_news && (!is_defined || random.u8(..8) > 0) {
            return;
        }
        let scouted = Rc::new(scouted);
        self.parents.extend(is_defined.then(|| scouted.clone()));
        for &clue in &scouted.clues {
            let goal = match clue.stake {
                Stake::Edge(edge) => self.edges.entry(edge),
                // An address has no tie with a number, unless it becomes null.
                Stake::Value(step)
                    if is_defined && is_address(clue.has) == is_address(clue.wants) =>
                {
                    self.ties.entry(step)
                }
                _ => continue,
            };
            let clues = &mut goal.or_default().clues;
            if clues.len() == CLUES_PER_GOAL {
                clues.swap_remove(random.usize(..CLUES_PER_GOAL));
            }
            clues.push((scouted.clone(), clue));
        }
    }

    /// A clue for the edge that has been tried for least, among those that have not run.
    pub(super) fn toward_an_edge(
        &mut self,
        random: &mut fastrand::Rng,
    ) -> Option<(Rc<Scouted>, Clue)> {
        let open = self.edges.iter_mut();
        let open = open
            .filter(|(edge, goal)| !self.covered.has_edge(**edge) && goal.tries < TRIES_PER_EDGE);
        let favours_own = random.u8(..4) > 0;
        let rank = |(edge, goal): &(&usize, &mut Goal)| {
            (favours_own && !self.own_edges.contains(edge), goal.tries)
        };
        open.min_by_key(rank)?.1.attempt(random)
    }

    pub(super) fn toward_a_tie(
        &mut self,
        random: &mut fastrand::Rng,
    ) -> Option<(Rc<Scouted>, Clue)> {
        let is_open = |goal: &&mut Goal| goal.hits < ENOUGH_TIES && goal.tries < TRIES_PER_TIE;
        self.ties.values_mut().filter(is_open).min_by_key(|goal| goal.tries)?.attempt(random)
    }

    pub(super) fn any(&self, random: &mut fastrand::Rng) -> Option<Rc<Scouted>> {
        cheaper_of_two(&self.parents, |parent| parent, random).cloned()
    }
}

impl Goal {
    fn attempt(&mut self, random: &mut fastrand::Rng) -> Option<(Rc<Scouted>, Clue)> {
        self.tries += 1;
        cheaper_of_two(&self.clues, |(parent, _)| parent, random).cloned()
    }
}

/// Long runs and large objects are passed on to a world's children, and would use up the budget.
fn cheaper_of_two<'a, T>(
    items: &'a [T],
    parent: fn(&T) -> &Scouted,
    random: &mut fastrand::Rng,
) -> Option<&'a T> {
    let both = [random.choice(items)?, random.choice(items)?];
    both.into_iter().min_by_key(|item| parent(item).run.cost.max(1000).ilog2())
}

fn is_address(value: Argument) -> bool {
    matches!(value, Argument::Address { .. })
}
