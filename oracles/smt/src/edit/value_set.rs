//! A sparse bit set of values. One dense set for each block would take quadratic memory.

use cranelift_entity::EntityRef;
use phizz_ir::Value;

/// Holds the words that are not zero, sorted by their index.
#[derive(Clone, Default)]
pub(super) struct ValueSet(Vec<(usize, u64)>);

impl ValueSet {
    /// Returns whether `value` is new.
    pub(super) fn insert(&mut self, value: Value) -> bool {
        self.insert_word(word_of(value))
    }

    /// Adds all of `other`, and returns whether any of it was new.
    pub(super) fn absorb(&mut self, other: &ValueSet) -> bool {
        other.0.iter().fold(false, |has_grown, &word| self.insert_word(word) | has_grown)
    }

    pub(super) fn remove(&mut self, value: Value) {
        let (index, bit) = word_of(value);
        if let Ok(place) = self.find(index) {
            self.0[place].1 &= !bit;
            if self.0[place].1 == 0 {
                self.0.remove(place);
            }
        }
    }

    /// The values, in order.
    pub(super) fn iter(&self) -> impl Iterator<Item = Value> {
        self.0.iter().flat_map(|&(index, bits)| {
            std::iter::successors(Some(bits), |bits| {
                Some(bits & (bits - 1)).filter(|&rest| rest != 0)
            })
            .map(move |bits| Value::new(64 * index + bits.trailing_zeros() as usize))
        })
    }

    fn insert_word(&mut self, (index, bits): (usize, u64)) -> bool {
        let place = self.find(index).unwrap_or_else(|place| {
            self.0.insert(place, (index, 0));
            place
        });
        let is_new = bits & !self.0[place].1 != 0;
        self.0[place].1 |= bits;
        is_new
    }

    fn find(&self, index: usize) -> Result<usize, usize> {
        self.0.binary_search_by_key(&index, |&(index, _)| index)
    }
}

fn word_of(value: Value) -> (usize, u64) {
    (value.index() / 64, 1 << (value.index() % 64))
}
