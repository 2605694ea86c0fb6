//! Represents Boolean functions as reduced ordered binary decision diagrams (Brace, Rudell and Bryant,
//! "Efficient Implementation of a BDD Package"), so that equal functions have equal numbers.
//!
//! A diagram can grow exponentially, so all work is [metered](Diagrams::within).

use std::hash::BuildHasher;
use std::ops::Not;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// How many results are remembered.
const RECENT: usize = 1 << 12;

/// A Boolean function. The lowest bit says whether its node is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Bit(u32);

impl Bit {
    pub(super) const NO: Bit = Bit(0);
    pub(super) const YES: Bit = Bit(1);

    pub(super) fn of(truth: bool) -> Bit {
        Bit(truth.into())
    }

    pub(super) fn constant(self) -> Option<bool> {
        (self.0 < 2).then_some(self == Bit::YES)
    }

    /// A constant if this is `condition` or its opposite, and `condition` is known to be `truth`.
    pub(super) fn given(self, condition: Bit, truth: bool) -> Bit {
        if self == condition || self == !condition {
            Bit::of(truth == (self == condition))
        } else {
            self
        }
    }

    pub(super) fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub(super) fn negated_if(self, condition: bool) -> Bit {
        Bit(self.0 ^ u32::from(condition))
    }
}

impl Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        self.negated_if(true)
    }
}

/// A test of one variable. Higher levels are tested first, and `otherwise` is never negated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    level: u32,
    then: Bit,
    otherwise: Bit,
}

/// The value of each variable, by level.
#[derive(Default)]
pub(super) struct Example(FxHashMap<u32, bool>);

impl Example {
    /// A variable that does not matter gets a value at random, since that meets most premises.
    fn value(&self, level: u32) -> bool {
        self.0.get(&level).copied().unwrap_or_else(|| fastrand::Rng::with_seed(level.into()).bool())
    }
}

pub(super) struct Diagrams {
    nodes: Vec<Node>,
    numbers: FxHashMap<Node, Bit>,
    /// Recent choices and their results, each at its hash. A later one may take the place of an earlier.
    recent: Vec<([Bit; 3], Bit)>,
    steps: usize,
    /// Once there have been more steps than this, every result is meaningless.
    limit: usize,
}

impl Diagrams {
    pub(super) fn new() -> Diagrams {
        let nodes = vec![Node { level: 0, then: Bit::NO, otherwise: Bit::NO }];
        let (numbers, recent) = (FxHashMap::default(), vec![([Bit::NO; 3], Bit::NO); RECENT]);
        Diagrams { nodes, numbers, recent, steps: 0, limit: 0 }
    }

    pub(super) fn steps(&self) -> usize {
        self.steps
    }

    /// Returns the result of `work`, unless that takes more than `allowed` steps. Functions may be combined
    /// only in here.
    pub(super) fn within<T>(
        &mut self,
        allowed: usize,
        work: impl FnOnce(&mut Metered<'_>) -> T,
    ) -> Option<T> {
        self.limit = self.steps + allowed;
        let result = work(&mut Metered(self));
        (self.steps <= self.limit).then_some(result)
    }

    /// The variable at `level`, which must not be 0.
    pub(super) fn variable(&mut self, level: u32) -> Bit {
        self.node(level, Bit::YES, Bit::NO)
    }

    /// Values for the variables under which `bit`, which must not be [`Bit::NO`], is true.
    pub(super) fn example(&self, mut bit: Bit) -> Example {
        let mut example = Example::default();
        while bit.constant().is_none() {
            let level = self.root(bit).level;
            let [then, otherwise] = self.branches(bit, level);
            let value = otherwise == Bit::NO || then != Bit::NO && example.value(level);
            example.0.insert(level, value);
            bit = if value { then } else { otherwise };
        }
        example
    }

    pub(super) fn holds_in(&self, mut bit: Bit, example: &Example) -> bool {
        while bit.constant().is_none() {
            let level = self.root(bit).level;
            bit = self.branches(bit, level)[usize::from(!example.value(level))];
        }
        bit == Bit::YES
    }

    /// Whether `bit` depends on more than two variables along some path.
    pub(super) fn is_complex(&self, bit: Bit) -> bool {
        let below = |bit: Bit| [self.root(bit).then, self.root(bit).otherwise];
        below(bit).into_iter().flat_map(below).any(|bit| bit.constant().is_none())
    }

    fn node(&mut self, level: u32, then: Bit, otherwise: Bit) -> Bit {
        if then == otherwise {
            return then;
        }
        let flips = otherwise.is_negated();
        let node =
            Node { level, then: then.negated_if(flips), otherwise: otherwise.negated_if(flips) };
        let number = self.numbers.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Bit(2 * (self.nodes.len() as u32 - 1))
        });
        number.negated_if(flips)
    }

    fn root(&self, bit: Bit) -> Node {
        self.nodes[bit.0 as usize / 2]
    }

    /// What `bit` becomes if the variable at `level`, which no other comes before, is true and is false.
    fn branches(&self, bit: Bit, level: u32) -> [Bit; 2] {
        match self.root(bit) {
            root if root.level == level => {
                [root.then, root.otherwise].map(|branch| branch.negated_if(bit.is_negated()))
            }
            _ => [bit, bit],
        }
    }

    fn choose(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        let (then, otherwise) = (then.given(condition, true), otherwise.given(condition, false));
        match (condition, then, otherwise) {
            (Bit::YES, ..) => return then,
            (Bit::NO, ..) => return otherwise,
            (_, Bit::YES, Bit::NO) => return condition,
            (_, Bit::NO, Bit::YES) => return !condition,
            _ if then == otherwise || self.steps > self.limit => return then,
            _ if condition.is_negated() => return self.choose(!condition, otherwise, then),
            _ if then.is_negated() => return !self.choose(condition, !then, !otherwise),
            _ => {}
        }
        let key = [condition, then, otherwise];
        let place = FxBuildHasher.hash_one(key) as usize % RECENT;
        if self.recent[place].0 == key {
            return self.recent[place].1;
        }
        self.steps += 1;
        let level = key.iter().fold(0, |highest, &bit| highest.max(self.root(bit).level));
        let [[c1, c0], [t1, t0], [o1, o0]] = key.map(|bit| self.branches(bit, level));
        let (high, low) = (self.choose(c1, t1, o1), self.choose(c0, t0, o0));
        let result = self.node(level, high, low);
        if self.steps <= self.limit {
            self.recent[place] = (key, result);
        }
        result
    }
}

/// The operations on functions, for use [within](Diagrams::within) a limit.
pub(super) struct Metered<'a>(&'a mut Diagrams);

impl Metered<'_> {
    pub(super) fn choose(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        self.0.choose(condition, then, otherwise)
    }

    pub(super) fn and(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a.min(b), a.max(b), Bit::NO)
    }

    pub(super) fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub(super) fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a.min(b), !a.max(b), a.max(b))
    }

    pub(super) fn any(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        bits.into_iter().fold(Bit::NO, |any, bit| self.or(any, bit))
    }
}
