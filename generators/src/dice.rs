//! Makes random choices from a stream of bytes.
//!
//! A choice never fails. Once the bytes run out, each gives its first option, which should be the simplest.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;

pub(crate) struct Dice<'a, 'data> {
    bytes: &'a mut Unstructured<'data>,
    /// Whether the constants that are drawn with these dice favour [`Immediates`](crate::Feature::Immediates).
    pub(crate) favours_immediates: bool,
}

impl<'a, 'data> Dice<'a, 'data> {
    pub(crate) fn new(bytes: &'a mut Unstructured<'data>) -> Self {
        Dice { bytes, favours_immediates: false }
    }

    pub(crate) fn range(&mut self, range: RangeInclusive<usize>) -> usize {
        let (low, high) = range.into_inner();
        // Scale two bytes to the range, because the remainder of one byte would favour the low end.
        let draw = usize::from(self.bytes.arbitrary::<u16>().unwrap_or(0));
        low + ((draw * (high - low + 1)) >> u16::BITS)
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.range(0..=bound - 1)
    }

    /// Returns true with a probability of `percent` in a hundred.
    pub(crate) fn chance(&mut self, percent: usize) -> bool {
        usize::from(self.bytes.arbitrary::<u8>().unwrap_or(0)) * 100 / 256 + percent >= 100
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

    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// One of `options`, if there are any.
    pub(crate) fn among<T>(&mut self, mut options: impl Iterator<Item = T> + Clone) -> Option<T> {
        let last = options.clone().count().checked_sub(1)?;
        options.nth(self.range(0..=last))
    }

    /// Picks one of `options` in proportion to its weight. At least one weight must be positive.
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
