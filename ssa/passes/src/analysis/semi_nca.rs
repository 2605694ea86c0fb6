//! Computes immediate dominators by Semi-NCA (Georgiadis, "Linear-Time Algorithms for Dominators and
//! Related Problems").
//!
//! It first finds Lengauer and Tarjan's semidominators. A node's immediate dominator is then the
//! nearest common ancestor of its semidominator and its depth-first parent.

/// Nodes are identified by their depth-first numbers. The root is its own parent and its own dominator.
pub(super) fn immediate_dominators<I: Iterator<Item = usize>>(
    parents: Vec<usize>,
    predecessors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let mut forest = Forest::new(&parents);
    for node in (1..parents.len()).rev() {
        let semi = predecessors(node).map(|other| forest.least_semi(other, node)).min();
        forest.link(node, semi.expect("its parent is a predecessor"));
    }
    let mut idoms = parents;
    for node in 1..idoms.len() {
        while idoms[node] > forest.semis[node] {
            idoms[node] = idoms[idoms[node]];
        }
    }
    idoms
}

/// The processed part of the depth-first tree, with its paths compressed.
struct Forest {
    ancestors: Vec<usize>,
    semis: Vec<usize>,
    /// The least semidominator from a node up to, but not including, its `ancestors` entry.
    least: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    fn new(parents: &[usize]) -> Forest {
        let own: Vec<usize> = (0..parents.len()).collect();
        Forest { ancestors: parents.to_vec(), semis: own.clone(), least: own, path: Vec::new() }
    }

    fn link(&mut self, node: usize, semi: usize) {
        self.semis[node] = semi;
        self.least[node] = semi;
    }

    /// The least candidate for the semidominator of `current` that comes through `predecessor`. Every
    /// node with a higher number than `current` has been linked.
    fn least_semi(&mut self, predecessor: usize, current: usize) -> usize {
        let mut node = predecessor;
        while self.ancestors[node] > current {
            self.path.push(node);
            node = self.ancestors[node];
        }
        while let Some(below) = self.path.pop() {
            self.least[below] = self.least[below].min(self.least[node]);
            self.ancestors[below] = self.ancestors[node];
            node = below;
        }
        self.least[predecessor]
    }
}
