//! Checks `!tbaa`: two accesses whose types cannot alias may not meet at a byte that one of them writes.

use std::ops::Range;

use phizz_ir::{Access, TypeTag};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::exclusive::Clash;

const WORD: u64 = 8;

/// Each word that `bytes` touches, with a bit for each byte of it that they do.
pub(super) fn words(bytes: &Range<u64>) -> impl Iterator<Item = (u64, u8)> {
    (bytes.start / WORD..bytes.end.div_ceil(WORD)).map(|word| {
        let touched = (0..WORD).filter(|byte| bytes.contains(&(word * WORD + byte)));
        (word, touched.map(|byte| 1 << byte).sum())
    })
}

/// The bytes of one word that were read, and that were written, as one type.
struct Use<'a> {
    tag: &'a TypeTag,
    read: u8,
    written: u8,
}

#[derive(Default)]
pub(super) struct TypeHistory<'a>(FxHashMap<u64, SmallVec<[Use<'a>; 1]>>);

impl<'a> TypeHistory<'a> {
    pub(super) fn record(&mut self, bytes: &Range<u64>, access: Access, tag: &'a TypeTag) -> Clash {
        let mut worst = Clash::None;
        for (word, mask) in words(bytes) {
            let (read, written) = if access == Access::WRITE { (0, mask) } else { (mask, 0) };
            let uses = self.0.entry(word).or_default();
            for other in uses.iter().filter(|other| !other.tag.may_alias(tag)) {
                if other.written & mask != 0 {
                    worst = Clash::WithWrite;
                } else if other.read & written != 0 {
                    worst = worst.max(Clash::Possible);
                }
            }
            match uses.iter_mut().find(|own| own.tag == tag) {
                Some(own) => (own.read, own.written) = (own.read | read, own.written | written),
                None => uses.push(Use { tag, read, written }),
            }
        }
        worst
    }
}
