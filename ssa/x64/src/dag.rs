//! Implements list scheduling over a graph of dependences. Both the scheduler for the machine form and
//! the one for real instructions use it.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// The most steps that are scheduled together. This bounds the cost, since each choice scans the ready
/// steps.
pub(crate) const WINDOW: usize = 96;

/// One unit to schedule. The registers and other resources that it reads and writes are given as numbers.
#[derive(Default)]
pub(crate) struct Step {
    pub(crate) reads: SmallVec<[u32; 4]>,
    pub(crate) writes: SmallVec<[u32; 2]>,
    /// The latency in cycles.
    pub(crate) latency: u32,
}

/// A set of the steps in one window, with a bit for each position.
type Steps = u128;

const _: () = assert!(WINDOW <= Steps::BITS as usize);

fn members(mut steps: Steps) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (steps != 0).then(|| steps.trailing_zeros() as usize)?;
        steps &= steps - 1;
        Some(first)
    })
}

/// The dependences of a window. A step waits for the last write of anything that it reads or writes, and
/// for earlier reads of anything that it writes.
pub(crate) struct Dag(Vec<Node>);

#[derive(Clone, Copy, Default)]
struct Node {
    awaited: Steps,
    waiters: Steps,
    /// The total latency of the longest path that starts at this step.
    height: u32,
}

impl Dag {
    pub(crate) fn of(steps: &[Step]) -> Dag {
        let mut nodes = vec![Node::default(); steps.len()];
        // For each resource, its last writer and its readers since then.
        let mut touched: FxHashMap<u32, (Steps, Steps)> =
            FxHashMap::with_capacity_and_hasher(2 * steps.len(), FxBuildHasher);
        for (index, (step, node)) in steps.iter().zip(&mut nodes).enumerate() {
            for &read in &step.reads {
                let (writer, readers) = touched.entry(read).or_default();
                node.awaited |= *writer;
                *readers |= 1 << index;
            }
            for &written in &step.writes {
                let (writer, readers) =
                    touched.insert(written, (1 << index, 0)).unwrap_or_default();
                node.awaited |= writer | readers;
            }
            node.awaited &= !(1 << index);
        }
        for (index, step) in steps.iter().enumerate().rev() {
            nodes[index].height += step.latency;
            for earlier in members(nodes[index].awaited) {
                nodes[earlier].waiters |= 1 << index;
                nodes[earlier].height = nodes[earlier].height.max(nodes[index].height);
            }
        }
        Dag(nodes)
    }

    /// Orders all the steps. `choose` picks the next one from those that are ready.
    pub(crate) fn list(&self, mut choose: impl FnMut(&[usize]) -> usize) -> Vec<usize> {
        let (mut done, mut order): (Steps, _) = (0, Vec::with_capacity(self.0.len()));
        let mut ready = Vec::with_capacity(self.0.len());
        ready.extend((0..self.0.len()).filter(|&step| self.0[step].awaited == 0));
        while !ready.is_empty() {
            let chosen = choose(&ready);
            ready.retain(|&step| step != chosen);
            order.push(chosen);
            done |= 1 << chosen;
            ready.extend(
                members(self.0[chosen].waiters)
                    .filter(|&waiter| self.0[waiter].awaited & !done == 0),
            );
        }
        order
    }

    /// Orders the steps, always taking the ready one with the longest path after it.
    pub(crate) fn by_critical_path(&self) -> Vec<usize> {
        self.list(|ready| best(ready, |step| self.0[step].height.into()))
    }
}

/// The step with the highest score, and among equals the first.
pub(crate) fn best(ready: &[usize], score: impl Fn(usize) -> i64) -> usize {
    ready.iter().copied().min_by_key(|&step| (-score(step), step)).expect("some step is ready")
}
