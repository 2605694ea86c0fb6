//! List scheduling, for the machine form and for real instructions alike.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// So many steps are scheduled at a time, since each choice looks at all that are ready.
pub(crate) const WINDOW: usize = 96;

/// Something to be scheduled. It names by number whatever it reads and writes.
#[derive(Default)]
pub(crate) struct Step {
    pub(crate) reads: SmallVec<[u32; 4]>,
    pub(crate) writes: SmallVec<[u32; 2]>,
    /// In cycles.
    pub(crate) latency: u32,
}

/// Some steps of one window, by position.
type Steps = u128;

const _: () = assert!(WINDOW <= Steps::BITS as usize);

fn members(mut steps: Steps) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (steps != 0).then(|| steps.trailing_zeros() as usize)?;
        steps &= steps - 1;
        Some(first)
    })
}

/// A step waits for the last write of what it reads or writes, and for the reads of what it writes.
pub(crate) struct Dag(Vec<Node>);

#[derive(Clone, Copy, Default)]
struct Node {
    awaited: Steps,
    waiters: Steps,
    /// The cycles on the longest path from it.
    height: u32,
}

impl Dag {
    pub(crate) fn of(steps: &[Step]) -> Dag {
        let mut nodes = vec![Node::default(); steps.len()];
        // The last writer of each thing, and its readers since.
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

    /// Each step once. `choose` picks one of those that are ready.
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

    /// The longest path first.
    pub(crate) fn by_critical_path(&self) -> Vec<usize> {
        self.list(|ready| best(ready, |step| self.0[step].height.into()))
    }
}

/// The step with the highest score, and among equals the first.
pub(crate) fn best(ready: &[usize], score: impl Fn(usize) -> i64) -> usize {
    ready.iter().copied().min_by_key(|&step| (-score(step), step)).expect("some step is ready")
}
