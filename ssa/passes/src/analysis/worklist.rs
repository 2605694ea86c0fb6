//! A set of small numbers that gives up the least one first. It is a heap of words of bits, so for a small
//! function the heap has next to nothing to sort.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

const WORD: usize = u64::BITS as usize;

pub(crate) struct Worklist {
    /// A bit for each number.
    words: Vec<u64>,
    /// The indices of the words that are not zero.
    occupied: BinaryHeap<Reverse<usize>>,
}

impl Worklist {
    /// An empty list for numbers below `count`.
    pub(crate) fn new(count: usize) -> Worklist {
        Worklist { words: vec![0; count.div_ceil(WORD)], occupied: BinaryHeap::new() }
    }

    #[inline]
    pub(crate) fn contains(&self, number: usize) -> bool {
        self.words[number / WORD] >> (number % WORD) & 1 == 1
    }

    #[inline]
    pub(crate) fn insert(&mut self, number: usize) {
        let word = &mut self.words[number / WORD];
        if *word == 0 {
            self.occupied.push(Reverse(number / WORD));
        }
        *word |= 1 << (number % WORD);
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<usize> {
        let &Reverse(index) = self.occupied.peek()?;
        let word = &mut self.words[index];
        let least = index * WORD + word.trailing_zeros() as usize;
        *word &= *word - 1;
        if *word == 0 {
            self.occupied.pop();
        }
        Some(least)
    }
}
