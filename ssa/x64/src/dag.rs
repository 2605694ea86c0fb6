//! List scheduling, for the machine form and for real instructions alike.

use rustc_hash::FxHashMap;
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

/// A step waits for the last write of what it reads or writes, and for the reads of what it writes.
pub(crate) struct Dag {
    waiters: Vec<SmallVec<[usize; 4]>>,
    /// How many steps each waits for.
    awaited: Vec<usize>,
    /// The cycles on the longest path from each.
    pub(crate) heights: Vec<u32>,
}

impl Dag {
    pub(crate) fn of(steps: &[Step]) -> Dag {
        let mut dag = Dag {
            waiters: vec![SmallVec::new(); steps.len()],
            awaited: vec![0; steps.len()],
            heights: vec![0; steps.len()],
        };
        let mut touched: FxHashMap<u32, (Option<usize>, SmallVec<[usize; 4]>)> =
            FxHashMap::default();
        for (index, step) in steps.iter().enumerate() {
            for &read in &step.reads {
                let (writer, readers) = touched.entry(read).or_default();
                dag.order(*writer, index);
                readers.push(index);
            }
            for &written in &step.writes {
                let (writer, readers) = touched.entry(written).or_default();
                dag.order(readers.drain(..).chain(writer.replace(index)), index);
            }
        }
        for (index, step) in steps.iter().enumerate().rev() {
            dag.heights[index] = step.latency
                + dag.waiters[index].iter().map(|&waiter| dag.heights[waiter]).max().unwrap_or(0);
        }
        dag
    }

    fn order(&mut self, earlier: impl IntoIterator<Item = usize>, later: usize) {
        for earlier in earlier.into_iter().filter(|&earlier| earlier != later) {
            self.waiters[earlier].push(later);
            self.awaited[later] += 1;
        }
    }

    /// Each step once. `choose` picks one of those that are ready.
    pub(crate) fn list(&self, mut choose: impl FnMut(&[usize]) -> usize) -> Vec<usize> {
        let (mut awaited, mut order) =
            (self.awaited.clone(), Vec::with_capacity(self.awaited.len()));
        let mut ready = Vec::from_iter((0..awaited.len()).filter(|&step| awaited[step] == 0));
        while !ready.is_empty() {
            let chosen = choose(&ready);
            ready.retain(|&step| step != chosen);
            order.push(chosen);
            for &waiter in &self.waiters[chosen] {
                awaited[waiter] -= 1;
                ready.extend((awaited[waiter] == 0).then_some(waiter));
            }
        }
        order
    }

    /// The longest path first.
    pub(crate) fn by_critical_path(&self) -> Vec<usize> {
        self.list(|ready| best(ready, |step| self.heights[step].into()))
    }
}

/// The step with the highest score, and among equals the first.
pub(crate) fn best(ready: &[usize], score: impl Fn(usize) -> i64) -> usize {
    ready.iter().copied().min_by_key(|&step| (-score(step), step)).expect("some step is ready")
}
