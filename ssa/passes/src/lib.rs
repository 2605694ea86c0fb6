//! The middle of the compiler under test: into SSA, through the optimizer, and out again.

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

/// A copy of a short list, to walk while its function is edited. It seldom needs the heap.
fn snapshot<T: Copy>(items: &[T]) -> smallvec::SmallVec<[T; 8]> {
    smallvec::SmallVec::from_slice(items)
}
