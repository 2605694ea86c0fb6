//! The middle end of the compiler under test.
//!
//! A function enters SSA in [`construct`], goes through the passes in [`optimize`], is [lowered](lower)
//! to what the back end accepts, and may leave SSA in [`deconstruct`]. The passes share [`analysis`],
//! [`update`] and [`rewrite`]. Two modules exist for the harness: [`meter`] lets it bisect a failure
//! down to one rewrite, and [`plant`] switches on known bugs.

#![forbid(unsafe_code)]

pub mod analysis;
pub mod construct;
pub mod deconstruct;
pub mod lower;
pub mod meter;
pub mod optimize;
pub mod plant;
pub mod rewrite;

pub mod update;

/// Copies a short list, so that it can be walked while its function is edited. The copy seldom needs
/// the heap.
fn snapshot<T: Copy>(items: &[T]) -> smallvec::SmallVec<[T; 8]> {
    smallvec::SmallVec::from_slice(items)
}
