//! Makes random choices from a stream of bytes.
//!
//! A choice never fails. Once the bytes run out, each gives its first option, which should be the simplest.
//!
//! Dice can have *habits*. A place in a generator then keeps coming back to the few draws that it made first. Many bugs need a
//! coincidence, such as one constant, address or condition twice, and this makes every kind of coincidence common.

use std::ops::RangeInclusive;
use std::panic::Location;

use arbitrary::Unstructured;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) struct Dice<'a, 'data> {
    bytes: &'a mut Unstructured<'data>,
    /// Whether the constants that are drawn with these dice favour [`Immediates`](crate::Feature::Immediates).
    pub(crate) favours_immediates: bool,
    habits: Option<Habits>,
}

struct Habits {
    /// The first draws that were made at each place.
    by_place: FxHashMap<(u32, u32, &'static str), SmallVec<[u16; 3]>>,
    /// How many of them are remembered, and how often in sixteen one is repeated.
    length: usize,
    strength: u16,
}

impl Habits {
    /// Returns `fresh`, or else an earlier draw of `place`. The low bits of `fresh` decide, since they hardly affect a choice.
    fn draw(&mut self, place: &'static Location<'static>, fresh: u16) -> u16 {
        let earlier =
            self.by_place.entry((place.line(), place.column(), place.file())).or_default();
        if earlier.len() < self.length {
            earlier.push(fresh);
        }
        let is_habit = fresh % 16 < self.strength && !earlier[0].is_multiple_of(4);
        if is_habit { earlier[usize::from(fresh / 16 % 16) % earlier.len()] } else { fresh }
    }
}

impl<'a, 'data> Dice<'a, 'data> {
    pub(crate) fn new(bytes: &'a mut Unstructured<'data>) -> Self {
        Dice { bytes, favours_immediates: false, habits: None }
    }

    pub(crate) fn form_habits(&mut self) {
        let (length, strength) = (self.pick(&[2, 3, 1]), self.pick(&[8, 12, 14]));
        self.habits = Some(Habits { by_place: FxHashMap::default(), length, strength });
    }

    /// Two bytes, which a choice scales to its range. The remainder of one byte would favour the low end.
    #[track_caller]
    fn draw(&mut self) -> usize {
        let (fresh, place) = (self.bytes.arbitrary().unwrap_or(0), Location::caller());
        self.habits.as_mut().map_or(fresh, |habits| habits.draw(place, fresh)).into()
    }

    #[track_caller]
    pub(crate) fn range(&mut self, range: RangeInclusive<usize>) -> usize {
        let (low, high) = range.into_inner();
        low + ((self.draw() * (high - low + 1)) >> u16::BITS)
    }

    #[track_caller]
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.range(0..=bound - 1)
    }

    /// Returns true with a probability of `percent` in a hundred.
    #[track_caller]
    pub(crate) fn chance(&mut self, percent: usize) -> bool {
        self.below(100) + percent >= 100
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.bytes.arbitrary().unwrap_or(0)
    }

    /// Makes `length` bytes for other dice, from only a few of these.
    pub(crate) fn spawn(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        fastrand::Rng::with_seed(self.bits()).fill(&mut bytes);
        bytes
    }

    #[track_caller]
    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// One of `options`, if there are any.
    #[track_caller]
    pub(crate) fn among<T>(&mut self, mut options: impl Iterator<Item = T> + Clone) -> Option<T> {
        let last = options.clone().count().checked_sub(1)?;
        options.nth(self.range(0..=last))
    }

    /// Picks one of `options` in proportion to its weight. At least one weight must be positive.
    #[track_caller]
    pub(crate) fn weighted<T: Copy>(&mut self, options: &[(usize, T)]) -> T {
        let mut draw = self.below(options.iter().map(|&(weight, _)| weight).sum());
        let mut passed = |&&(weight, _): &&(usize, T)| {
            draw.checked_sub(weight).map(|rest| draw = rest).is_none()
        };
        options.iter().find(&mut passed).expect("the draw is below the total").1
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in 1..items.len() {
            items.swap(index, index - self.range(0..=index));
        }
    }
}
