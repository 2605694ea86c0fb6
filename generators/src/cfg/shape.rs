//! Decides the control flow of a function before any instruction is written.
//!
//! The nodes form a line, and most edges go forward along it. There are two kinds of backward edge. One
//! is from the latch of a counted loop, which is entered only from its preheader. The other is guarded by
//! a *fuel* counter that is set once per call. So every function ends, even though its loops may overlap
//! and have several entries.

use crate::dice::Dice;
use crate::{Feature, Features};

/// How deeply counted loops nest.
pub(super) const MAX_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Jump,
    Branch,
    /// The first target is the default.
    Switch,
    Return,
    Trap,
    /// The second target is the handler.
    Try,
    /// Goes back to the first target while fuel lasts, and otherwise on to the second.
    Retreat,
    /// Tests this loop's counter: the first target stays in the loop and the second leaves.
    Test(usize),
    /// Steps this loop's counter and goes to its header.
    Step(usize),
    StepAndTest(usize),
}

pub(super) struct Node {
    pub(super) exit: Exit,
    pub(super) targets: Vec<usize>,
    /// How many times it can run in one call.
    pub(super) frequency: usize,
}

/// A counted loop over the nodes from `header` to `latch`. The node before `header` is its preheader.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub(super) header: usize,
    pub(super) latch: usize,
    pub(super) depth: usize,
    pub(super) trips: usize,
    pub(super) tests_first: bool,
}

impl Loop {
    fn contains(&self, node: usize) -> bool {
        (self.header..=self.latch).contains(&node)
    }
}

/// The kind of edges that lead into a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    Forward,
    /// It has backward edges, all from nodes that it dominates.
    Header,
    /// It has backward edges from nodes that may be reached without passing through it.
    Tangled,
}

pub(super) struct Shape {
    pub(super) nodes: Vec<Node>,
    pub(super) loops: Vec<Loop>,
    /// The initial value of each fuel counter, which is how many times it lets a `Retreat` go back.
    pub(super) fuels: Vec<usize>,
}

impl Shape {
    pub(super) fn draw(dice: &mut Dice<'_, '_>, features: Features, length: usize) -> Shape {
        let mut shape = Shape { nodes: Vec::new(), loops: Vec::new(), fuels: Vec::new() };
        if features.has(Feature::Loops) {
            shape.place_loops(dice, 0, length - 1, 0);
        }
        let mut reached = vec![false; length + 1];
        for index in 0..length {
            let (exit, targets) = match shape.loop_exit(index) {
                _ if index == length - 1 => (Exit::Return, Vec::new()),
                Some(fixed) => fixed,
                None => shape.free_exit(dice, features, index, length, reached[index + 1]),
            };
            targets.iter().for_each(|&target| reached[target] = true);
            let frequency =
                shape.loops.iter().filter(|l| l.contains(index)).map(|l| l.trips + 1).product();
            shape.nodes.push(Node { exit, targets, frequency });
        }
        shape.add_fuel(dice);
        shape
    }

    /// Places loops whose preheader is `first` or later, and whose latch is before `end`.
    fn place_loops(&mut self, dice: &mut Dice<'_, '_>, mut first: usize, end: usize, depth: usize) {
        while first + 1 < end && depth < MAX_DEPTH {
            if !dice.chance([35, 25, 20][depth]) {
                first += 1;
                continue;
            }
            let header = first + 1;
            let latch = (header + dice.pick(&[0, 1, 1, 2, 3, 4, 5, 7])).min(end - 1);
            let trips = if depth == 0 && dice.chance(8) {
                dice.range(8..=18)
            } else {
                dice.range(2..=[6, 4, 3][depth])
            };
            self.loops.push(Loop {
                header,
                latch,
                depth,
                trips,
                tests_first: latch > header && dice.chance(50),
            });
            self.place_loops(dice, header, latch, depth + 1);
            first = latch + 1;
        }
    }

    fn loop_exit(&self, node: usize) -> Option<(Exit, Vec<usize>)> {
        self.loops.iter().enumerate().find_map(|(id, l)| match l.tests_first {
            true if node == l.header => Some((Exit::Test(id), vec![node + 1, l.latch + 1])),
            true if node == l.latch => Some((Exit::Step(id), vec![l.header])),
            false if node == l.latch => Some((Exit::StepAndTest(id), vec![l.header, node + 1])),
            _ => None,
        })
    }

    /// Draws the exit of a node. It must lead to the next node, unless some other edge already does.
    fn free_exit(
        &self,
        dice: &mut Dice<'_, '_>,
        features: Features,
        node: usize,
        length: usize,
        next_is_reached: bool,
    ) -> (Exit, Vec<usize>) {
        let may_skip = usize::from(next_is_reached);
        let exit = dice.weighted(&[
            (8 + 40 * may_skip, Exit::Jump),
            (50, Exit::Branch),
            (features.weigh(Feature::Switches, 18), Exit::Switch),
            (features.weigh(Feature::Gotos, 24), Exit::Retreat),
            (features.weigh(Feature::Exceptions, 25), Exit::Try),
            (4 * may_skip, Exit::Return),
            (features.weigh(Feature::Traps, 2 * may_skip), Exit::Trap),
        ]);
        let ahead = |dice: &mut Dice<'_, '_>, nearest: usize| {
            let reach = dice.pick(&[0, 0, 1, 1, 2, 3, 5]);
            // An edge out of a loop cuts its trips short, so most stay inside.
            let may_leave = dice.chance(35);
            let is_fine =
                |&to: &usize| self.may_go(node, to) && (may_leave || self.may_go(to, node));
            dice.among((node + nearest..length.min(node + nearest + reach + 1)).filter(is_fine))
                .unwrap_or(node + 1)
        };
        let mut targets = match exit {
            Exit::Jump if next_is_reached => vec![ahead(dice, 2)],
            Exit::Jump => vec![node + 1],
            Exit::Branch | Exit::Try => {
                let nearest = if dice.chance(6) { 1 } else { 2 };
                vec![node + 1, ahead(dice, nearest)]
            }
            Exit::Switch => {
                let cases = match features.has(Feature::JumpTables) {
                    true => dice.pick(&[15, 7, 13, 24, 31]),
                    false => dice.pick(&[2, 3, 4, 5, 7, 1, 0]),
                };
                std::iter::once(node + 1).chain((0..cases).map(|_| ahead(dice, 1))).collect()
            }
            Exit::Retreat => {
                let earliest = node.saturating_sub(dice.pick(&[1, 2, 3, 5, 8, 0])).max(1);
                let open = |&to: &usize| self.may_go(node, to);
                // If a forward edge jumps over the target, the new loop has a second entry and is
                // irreducible.
                let is_leapt = |&to: &usize| {
                    self.nodes[..to]
                        .iter()
                        .rev()
                        .take(8)
                        .flat_map(|from| &from.targets)
                        .any(|&past| to < past && past <= node)
                };
                let tangled =
                    dice.among((node.saturating_sub(8).max(1)..node).filter(open).filter(is_leapt));
                // An edge to the header of a counted loop is a second latch.
                let header = self.loops.iter().rfind(|l| l.contains(node)).map(|l| l.header);
                let special = header.filter(|_| dice.chance(45)).or(tangled);
                return match special.or_else(|| dice.among((earliest..=node).filter(open))) {
                    Some(back) => (exit, vec![back, node + 1]),
                    None => (Exit::Jump, vec![node + 1]),
                };
            }
            _ => Vec::new(),
        };
        dice.shuffle(&mut targets);
        (exit, targets)
    }

    /// Whether an edge is allowed, which means that it does not enter a counted loop from outside.
    fn may_go(&self, from: usize, to: usize) -> bool {
        self.loops.iter().all(|l| !l.contains(to) || l.contains(from))
    }

    fn add_fuel(&mut self, dice: &mut Dice<'_, '_>) {
        let retreats = self.nodes.iter().enumerate().filter(|(_, node)| node.exit == Exit::Retreat);
        let spans: Vec<_> = retreats.map(|(index, node)| node.targets[0]..=index).collect();
        self.fuels =
            spans.iter().take(2 + self.nodes.len() / 50).map(|_| dice.range(2..=6)).collect();
        let repeats = 1 + self.fuels.iter().sum::<usize>();
        for (index, node) in self.nodes.iter_mut().enumerate() {
            if spans.iter().any(|span| span.contains(&index)) {
                node.frequency *= repeats;
            }
        }
    }

    pub(super) fn arrivals(&self) -> Vec<Arrival> {
        let mut sources: Vec<Vec<usize>> = vec![Vec::new(); self.nodes.len()];
        for (from, node) in self.nodes.iter().enumerate() {
            node.targets.iter().for_each(|&to| sources[to].push(from));
        }
        let arrival = |node: usize| match sources[node].last() {
            Some(&last) if last >= node => {
                let mut entries = sources[node + 1..last + 1].iter().flatten();
                if entries.all(|from| (node..=last).contains(from)) {
                    Arrival::Header
                } else {
                    Arrival::Tangled
                }
            }
            _ => Arrival::Forward,
        };
        (0..self.nodes.len()).map(arrival).collect()
    }
}
