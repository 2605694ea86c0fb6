//! Implements list scheduling over a graph of dependences. Both the scheduler for the machine form and
//! the one for real instructions use it.

/// The most steps that are scheduled together. This bounds the cost, since each choice scans the ready
/// steps.
pub(crate) const WINDOW: usize = 96;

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

/// The dependences of a window of *steps*, which are the units to schedule. A step waits for the last write of
/// anything that it reads or writes, and for earlier reads of anything that it writes.
///
/// One graph serves window after window, so that its tables are allocated only once.
pub(crate) struct Dag {
    nodes: Vec<Node>,
    /// The step that is being described.
    step: Steps,
    awaited: Steps,
    /// What has been done to each register or other resource, by its number.
    resources: Vec<Resource>,
    window: u32,
    ready: Vec<usize>,
    order: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Node {
    awaited: Steps,
    waiters: Steps,
    latency: u32,
    /// The total latency of the longest path that starts at this step.
    height: u32,
}

#[derive(Clone, Copy, Default)]
struct Resource {
    /// The window that the other fields are about.
    window: u32,
    writer: Steps,
    /// The steps that have read it since then.
    readers: Steps,
}

impl Dag {
    /// An empty graph for resources with numbers below `count`.
    pub(crate) fn new(count: usize) -> Dag {
        Dag {
            nodes: Vec::with_capacity(WINDOW),
            step: 1,
            awaited: 0,
            resources: vec![Resource::default(); count],
            window: 0,
            ready: Vec::with_capacity(WINDOW),
            order: Vec::with_capacity(WINDOW),
        }
    }

    pub(crate) fn start_window(&mut self) {
        self.nodes.clear();
        (self.step, self.window) = (1, self.window + 1);
    }

    fn resource(&mut self, number: usize) -> &mut Resource {
        let resource = &mut self.resources[number];
        let kept = if resource.window == self.window { Steps::MAX } else { 0 };
        *resource = Resource {
            window: self.window,
            writer: resource.writer & kept,
            readers: resource.readers & kept,
        };
        resource
    }

    /// Notes that the present step reads a resource.
    pub(crate) fn read(&mut self, number: usize) {
        let (step, resource) = (self.step, self.resource(number));
        resource.readers |= step;
        self.awaited |= resource.writer;
    }

    pub(crate) fn write(&mut self, number: usize) {
        let (step, resource) = (self.step, self.resource(number));
        let earlier = resource.writer | resource.readers;
        (resource.writer, resource.readers) = (step, 0);
        self.awaited |= earlier;
    }

    /// Ends the present step, which takes `latency` cycles, and starts the next.
    pub(crate) fn end_step(&mut self, latency: u32) {
        let awaited = std::mem::take(&mut self.awaited) & !self.step;
        self.nodes.push(Node { awaited, waiters: 0, latency, height: 0 });
        self.step <<= 1;
    }

    /// Orders all the steps. `choose` is given those that are ready, and says which of them goes next.
    pub(crate) fn list(&mut self, mut choose: impl FnMut(&[usize]) -> usize) -> &[usize] {
        self.list_by(|_, ready| choose(ready))
    }

    /// Orders the steps, always taking the ready one with the longest path after it.
    pub(crate) fn by_critical_path(&mut self) -> &[usize] {
        self.list_by(|nodes, ready| best(ready, |step| nodes[step].height.into()))
    }

    fn list_by(&mut self, mut choose: impl FnMut(&[Node], &[usize]) -> usize) -> &[usize] {
        let Dag { nodes, ready, order, .. } = self;
        for index in (0..nodes.len()).rev() {
            nodes[index].height += nodes[index].latency;
            let (Node { awaited, height, .. }, step) = (nodes[index], 1 << index);
            for earlier in members(awaited) {
                nodes[earlier].waiters |= step;
                nodes[earlier].height = nodes[earlier].height.max(height);
            }
        }
        let mut done: Steps = 0;
        order.clear();
        ready.extend((0..nodes.len()).filter(|&step| nodes[step].awaited == 0));
        while !ready.is_empty() {
            let place = choose(nodes, ready);
            let chosen = ready.remove(place);
            order.push(chosen);
            done |= 1 << chosen;
            ready.extend(
                members(nodes[chosen].waiters).filter(|&waiter| nodes[waiter].awaited & !done == 0),
            );
        }
        order
    }
}

/// Where in `ready` the step with the highest score is. Among equals it is the first in the window.
pub(crate) fn best(ready: &[usize], score: impl Fn(usize) -> i64) -> usize {
    let rank = |place: usize| ready[place] as i64 - score(ready[place]) * WINDOW as i64;
    (0..ready.len()).min_by_key(|&place| rank(place)).expect("some step is ready")
}
