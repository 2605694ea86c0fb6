//! Solves partitioned boolean quadratic problems (Scholz and Eckstein, "Register Allocation for Irregular
//! Architectures").
//!
//! Each node of a graph picks one alternative. Each alternative has a cost, and so does each pair of
//! alternatives across an edge. A node with up to two neighbours can be folded into them without losing
//! the optimum. Only when every node has more neighbours is one decided by a local heuristic.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

pub(super) type Costs = SmallVec<[f64; 4]>;
/// The costs of an edge, with a row for each of this node's alternatives.
type Matrix = Vec<Costs>;

#[derive(Default)]
struct Node {
    costs: Costs,
    edges: BTreeMap<usize, Matrix>,
}

#[derive(Default)]
pub(super) struct Problem {
    nodes: Vec<Node>,
}

impl Problem {
    pub(super) fn add_node(&mut self, costs: Costs) -> usize {
        self.nodes.push(Node { costs, edges: BTreeMap::new() });
        self.nodes.len() - 1
    }

    /// Adds `cost` for each alternative of `node`.
    pub(super) fn add_costs(&mut self, node: usize, cost: impl Fn(usize) -> f64) {
        self.nodes[node].costs.iter_mut().enumerate().for_each(|(own, total)| *total += cost(own));
    }

    /// Adds `cost` for each pair of alternatives of two different nodes.
    pub(super) fn add_edge(&mut self, a: usize, b: usize, cost: impl Fn(usize, usize) -> f64) {
        for (own, other) in [(a, b), (b, a)] {
            let (rows, columns) = (self.nodes[own].costs.len(), self.nodes[other].costs.len());
            let matrix = self.nodes[own]
                .edges
                .entry(other)
                .or_insert_with(|| vec![Costs::from_elem(0.0, columns); rows]);
            for (row, costs) in matrix.iter_mut().enumerate() {
                for (column, total) in costs.iter_mut().enumerate() {
                    *total += if own == a { cost(row, column) } else { cost(column, row) };
                }
            }
        }
    }

    /// Returns the chosen alternative of each node.
    pub(super) fn solve(mut self) -> Vec<usize> {
        let degrees = self.nodes.iter().enumerate().map(|(index, node)| (node.edges.len(), index));
        let mut pending = BTreeSet::from_iter(degrees.filter(|&(degree, _)| degree > 0));
        let mut removed = Vec::with_capacity(pending.len());
        let alone = self
            .nodes
            .iter()
            .map(|node| if node.edges.is_empty() { node.cheapest(|_, _| 0.0).0 } else { 0 });
        let mut choices = Vec::from_iter(alone);
        while let Some(&(fewest, _)) = pending.first() {
            let (_, index) = if fewest <= 2 { pending.pop_first() } else { pending.pop_last() }
                .expect("there is a node");
            let mut node = std::mem::take(&mut self.nodes[index]);
            for &neighbour in node.edges.keys() {
                pending.remove(&(self.nodes[neighbour].edges.len(), neighbour));
                self.nodes[neighbour].edges.remove(&index);
            }
            self.fold(&mut node);
            pending.extend(
                node.edges.keys().map(|&neighbour| (self.nodes[neighbour].edges.len(), neighbour)),
            );
            removed.push((index, node));
        }

        for (index, node) in removed.into_iter().rev() {
            choices[index] = node.cheapest(|neighbour, row| row[choices[neighbour]]).0;
        }
        choices
    }

    /// Adds to the neighbours of `node` the cost that each of their choices causes at `node`.
    fn fold(&mut self, node: &mut Node) {
        let neighbours = SmallVec::<[usize; 2]>::from_iter(node.edges.keys().copied());
        if let [a, b] = neighbours[..] {
            return self.add_edge(a, b, |x, y| {
                node.cheapest(|neighbour, row| row[if neighbour == a { x } else { y }]).1
            });
        }
        if let [only] = neighbours[..] {
            return self.add_costs(only, |x| node.cheapest(|_, row| row[x]).1);
        }
        let at_best = |neighbour: usize, row: &Costs| {
            row.iter()
                .zip(&self.nodes[neighbour].costs)
                .map(|(a, b)| a + b)
                .fold(f64::INFINITY, f64::min)
        };
        let (chosen, _) = node.cheapest(at_best);
        node.costs
            .iter_mut()
            .enumerate()
            .filter(|&(own, _)| own != chosen)
            .for_each(|(_, cost)| *cost = f64::INFINITY);
        for (&neighbour, matrix) in &node.edges {
            self.nodes[neighbour]
                .costs
                .iter_mut()
                .zip(&matrix[chosen])
                .for_each(|(cost, more)| *cost += more);
        }
    }
}

impl Node {
    /// The cheapest alternative and its cost. `of_edge` gives the cost of an edge, from the neighbour and
    /// the alternative's row of the matrix.
    fn cheapest(&self, of_edge: impl Fn(usize, &Costs) -> f64) -> (usize, f64) {
        let total = |own: usize| {
            self.costs[own]
                + self
                    .edges
                    .iter()
                    .map(|(&neighbour, matrix)| of_edge(neighbour, &matrix[own]))
                    .sum::<f64>()
        };
        (0..self.costs.len())
            .map(|own| (own, total(own)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("a node has an alternative")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The graph is a ring with a chord and a tail, which folds away without the heuristic.
    #[test]
    fn a_graph_that_folds_away_is_solved_exactly() {
        const EDGES: [(usize, usize); 6] = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (3, 4)];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut costs = || [(); 3].map(|()| f64::from(random.u8(..20)));
            let (nodes, edges) =
                ([(); 5].map(|()| costs()), EDGES.map(|_| [(); 3].map(|()| costs())));
            let total = |choices: &[usize]| {
                let of_edges = EDGES
                    .iter()
                    .zip(&edges)
                    .map(|(&(a, b), matrix)| matrix[choices[a]][choices[b]]);
                nodes
                    .iter()
                    .zip(choices)
                    .map(|(costs, &choice)| costs[choice])
                    .chain(of_edges)
                    .sum::<f64>()
            };
            let mut problem = Problem::default();
            for costs in nodes {
                problem.add_node(costs.into_iter().collect());
            }
            EDGES
                .iter()
                .zip(&edges)
                .for_each(|(&(a, b), matrix)| problem.add_edge(a, b, |x, y| matrix[x][y]));
            let every = (0..3_usize.pow(5))
                .map(|number| total(&[1, 3, 9, 27, 81].map(|place| number / place % 3)));
            assert_eq!(total(&problem.solve()), every.fold(f64::INFINITY, f64::min));
        }
    }
}
