//! Proves parallel moves and edits correct for every input, with Z3. `docs/proofs.md` says what
//! each verdict means.

#![forbid(unsafe_code)]

mod connectives;
pub mod edit;
pub mod moves;

pub use phizz_z3::{VERSION as Z3_VERSION, load as load_z3};

/// How much work the solver may do, in its own resource units. They count steps and not time, so a
/// verdict repeats. A million take about a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget(pub u32);

impl Budget {
    pub const DEFAULT: Budget = Budget(20_000_000);
}

struct OutOfBudget;

/// Loads Z3 or panics. Call this before any use of Z3. To get an error instead, call [`load_z3`] first.
fn require_z3() {
    load_z3().unwrap_or_else(|why| panic!("cannot load Z3: {why}"));
}
