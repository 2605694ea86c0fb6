//! Stores the operands or the results of all a function's instructions in one vector.
//!
//! Reading an instruction's operands is the commonest thing that a pass does. An `EntityList` keeps its length
//! in the pool, which costs a second load each time, and takes four words even for one result.

use std::ops::{Index, IndexMut, Range};

use crate::Value;

/// A list in a [`Pool`]. A copy of it shares its storage.
#[derive(Clone, Copy, Default)]
pub(crate) struct ValueList {
    start: u32,
    length: u32,
    capacity: u32,
}

impl ValueList {
    #[inline]
    fn span(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

/// A list that outgrows its room moves to the end and at least doubles. So it never leaves more behind than it has.
#[derive(Clone, Default)]
pub(crate) struct Pool(Vec<Value>);

impl Pool {
    pub(crate) fn reserve_for(&mut self, other: &Pool) {
        self.0.reserve(other.0.len());
    }

    #[inline]
    pub(crate) fn set(&mut self, list: &mut ValueList, values: &[Value]) {
        list.length = 0;
        self.extend(list, values.iter().copied());
    }

    pub(crate) fn extend(
        &mut self,
        list: &mut ValueList,
        values: impl ExactSizeIterator<Item = Value>,
    ) {
        let (old, length) = (list.span(), list.length + values.len() as u32);
        if length <= list.capacity {
            self.0[old.end..].iter_mut().zip(values).for_each(|(place, value)| *place = value);
        } else {
            (list.start, list.capacity) = (self.0.len() as u32, length.max(2 * list.capacity));
            if !old.is_empty() {
                self.0.extend_from_within(old);
            }
            self.0.extend(values);
            let filler = self.0[list.start as usize];
            self.0.resize((list.start + list.capacity) as usize, filler);
        }
        list.length = length;
    }

    pub(crate) fn swap_remove(&mut self, list: &mut ValueList, index: usize) {
        self[*list].swap(index, list.length as usize - 1);
        list.length -= 1;
    }
}

impl Index<ValueList> for Pool {
    type Output = [Value];

    #[inline]
    fn index(&self, list: ValueList) -> &[Value] {
        &self.0[list.span()]
    }
}

impl IndexMut<ValueList> for Pool {
    #[inline]
    fn index_mut(&mut self, list: ValueList) -> &mut [Value] {
        &mut self.0[list.span()]
    }
}
