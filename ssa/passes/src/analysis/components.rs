//! Strongly connected components (Tarjan, "Depth-First Search and Linear Graph Algorithms").

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The number of a node whose component is finished. It is too large to lower any other node's low
/// link.
const FINISHED: usize = usize::MAX;

/// The components of the graph on `nodes`, in reverse topological order. Successors that are not among
/// `nodes` are ignored.
pub fn strongly_connected<N: Copy + Eq + Hash, I: Iterator<Item = N>>(
    nodes: &[N],
    mut successors: impl FnMut(N) -> I,
) -> Vec<Vec<N>> {
    // A node's number is its place in `open`.
    let mut numbers: FxHashMap<N, Option<usize>> = nodes.iter().map(|&node| (node, None)).collect();
    let (mut components, mut open) = (Vec::with_capacity(nodes.len()), Vec::new());
    let mut path: Vec<(usize, usize, I)> = Vec::new();
    let mut roots = nodes.iter().copied();
    loop {
        let next = match path.last_mut() {
            Some((.., rest)) => rest.next(),
            None if let Some(root) = roots.next() => Some(root),
            None => return components,
        };
        let reached = match next.map(|node| (node, numbers.get_mut(&node))) {
            Some((node, Some(number @ None))) => {
                *number = Some(open.len());
                path.push((open.len(), open.len(), successors(node)));
                open.push(node);
                continue;
            }
            Some((_, number)) => number.and_then(|number| *number).unwrap_or(FINISHED),
            None => {
                let (own, lowest, _) = path.pop().expect("its successors have just run out");
                if own == lowest {
                    numbers.extend(open[own..].iter().map(|&node| (node, Some(FINISHED))));
                    components.push(open.split_off(own));
                }
                lowest
            }
        };
        if let Some((_, lowest, _)) = path.last_mut() {
            *lowest = reached.min(*lowest);
        }
    }
}
