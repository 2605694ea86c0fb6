//! Keeps the runs that are worth changing, and the clues that may lead to edges which have not run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use phizz_interpreter::{Clue, Coverage, Scouted, Stake};

/// How many clues are kept for one edge, and how often one edge is tried for.
const CLUES_PER_EDGE: usize = 12;
const MAX_TRIES: usize = 60;

pub(super) struct Leads {
    /// The edges of the function under test, which matter more than those of its callees.
    own_edges: Range<usize>,
    /// What undefined runs have reached, and what defined ones have.
    reached: [Coverage; 2],
    /// The defined runs that reached something new, and a few others.
    parents: Vec<Rc<Scouted>>,
    by_edge: BTreeMap<usize, Lead>,
}

#[derive(Default)]
struct Lead {
    clues: Vec<(Rc<Scouted>, Clue)>,
    tries: usize,
}

impl Leads {
    pub(super) fn new(own_edges: Range<usize>) -> Leads {
        let (reached, parents, by_edge) = Default::default();
        Leads { own_edges, reached, parents, by_edge }
    }

    pub(super) fn add(&mut self, scouted: Scouted, random: &mut fastrand::Rng) {
        let is_defined = scouted.run.behaviour.is_defined();
        let is_news = self.reached[usize::from(is_defined)].absorb(&scouted.run.coverage);
        if !is_news && (!is_defined || random.u8(..8) > 0) {
            return;
        }
        let scouted = Rc::new(scouted);
        self.parents.extend(is_defined.then(|| scouted.clone()));
        for &clue in &scouted.clues {
            let Stake::Edge(edge) = clue.stake else { continue };
            let clues = &mut self.by_edge.entry(edge).or_default().clues;
            if clues.len() == CLUES_PER_EDGE {
                clues.swap_remove(random.usize(..CLUES_PER_EDGE));
            }
            clues.push((scouted.clone(), clue));
        }
    }

    /// A clue for the edge that has been tried for least, among those that are not in `covered`.
    pub(super) fn next(
        &mut self,
        covered: &Coverage,
        random: &mut fastrand::Rng,
    ) -> Option<(Rc<Scouted>, Clue)> {
        let open = self.by_edge.iter_mut();
        let open = open.filter(|(edge, lead)| !covered.has_edge(**edge) && lead.tries < MAX_TRIES);
        let favours_own = random.u8(..4) > 0;
        let rank = |(edge, lead): &(&usize, &mut Lead)| {
            (favours_own && !self.own_edges.contains(edge), lead.tries)
        };
        let (_, lead) = open.min_by_key(rank)?;
        lead.tries += 1;
        random.choice(&lead.clues).cloned()
    }

    pub(super) fn any(&self, random: &mut fastrand::Rng) -> Option<Rc<Scouted>> {
        random.choice(&self.parents).cloned()
    }
}
