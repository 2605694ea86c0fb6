//! A function's edges and dominators. Blocks are known by their positions.
//!
//! Dominators follow Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{Function, Name};

pub struct Flow {
    pub positions: FxHashMap<Name, usize>,
    /// A block is listed once for each edge.
    pub predecessors: Vec<Vec<usize>>,
    /// The numbers, in a walk of the dominator tree, of each block and those that it dominates. An
    /// unreachable block has none.
    subtrees: Vec<Range<usize>>,
}

impl Flow {
    pub fn of(function: &Function) -> Flow {
        let names = function.blocks.iter().map(|block| block.name.clone());
        let positions: FxHashMap<Name, usize> = names.zip(0..).collect();
        let successors = Vec::from_iter(function.blocks.iter().map(|block| {
            Vec::from_iter(
                block.successors().into_iter().filter_map(|name| positions.get(name).copied()),
            )
        }));
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        let order = postorder(&successors);
        let subtrees = subtrees(&order, &immediate_dominators(&order, &predecessors));
        Flow { positions, predecessors, subtrees }
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        !self.subtrees[block].is_empty()
    }

    /// As in LLVM, every block dominates an unreachable one.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        !self.is_reachable(below) || self.subtrees[above].contains(&self.subtrees[below].start)
    }
}

fn postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; successors.len()]);
    let mut path = vec![(0, successors[0].iter())];
    is_seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
            Some(&next) => path.push((next, successors[next].iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order
}

/// The entry is its own dominator.
fn immediate_dominators(postorder: &[usize], predecessors: &[Vec<usize>]) -> Vec<Option<usize>> {
    let (mut rank, mut idoms) = (vec![0; predecessors.len()], vec![None; predecessors.len()]);
    postorder.iter().enumerate().for_each(|(place, &block)| rank[block] = place);
    idoms[0] = Some(0);
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for &block in postorder.iter().rev().skip(1) {
            let common = |mut one: usize, mut other: usize| {
                while one != other {
                    let lower = if rank[one] < rank[other] { &mut one } else { &mut other };
                    *lower = idoms[*lower].expect("it was reached through its dominators");
                }
                one
            };
            let known = predecessors[block].iter().copied().filter(|&from| idoms[from].is_some());
            let idom = known.reduce(common);
            is_changed |= std::mem::replace(&mut idoms[block], idom) != idom;
        }
    }
    idoms
}

fn subtrees(postorder: &[usize], idoms: &[Option<usize>]) -> Vec<Range<usize>> {
    let below_entry = postorder.iter().filter(|&&block| block != 0);
    let with_idoms = below_entry.filter_map(|&block| Some((block, idoms[block]?)));
    let mut sizes = vec![1; idoms.len()];
    with_idoms.clone().for_each(|(block, idom)| sizes[idom] += sizes[block]);
    let (mut subtrees, mut taken) = (vec![0..0; idoms.len()], vec![1; idoms.len()]);
    subtrees[0] = 0..sizes[0];
    for (block, idom) in with_idoms.rev() {
        let start = subtrees[idom].start + taken[idom];
        taken[idom] += sizes[block];
        subtrees[block] = start..start + sizes[block];
    }
    subtrees
}
