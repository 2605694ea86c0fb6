//! Groups items by a small number, with a counting sort. That takes two allocations, where a list for each
//! number would take one each.

use std::ops::Index;

/// The items of each key, in the order in which they were given.
pub struct Groups<T> {
    /// Where each key's part of `items` starts.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Every key must be below `count`.
    pub fn of(count: usize, pairs: &[(u32, T)]) -> Groups<T> {
        let mut starts = vec![0; count + 1];
        pairs.iter().for_each(|&(key, _)| starts[key as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = Vec::from_iter(pairs.iter().map(|&(_, item)| item));
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Groups { starts, items }
    }
}

impl<T> Index<usize> for Groups<T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
