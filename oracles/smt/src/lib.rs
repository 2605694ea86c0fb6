//! Checks that cover every input, with Z3. `docs/proofs.md` says what a verdict means.

#![forbid(unsafe_code)]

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

/// Comes before each use of Z3. A caller that wants an error and not a panic calls [`load_z3`] first.
fn require_z3() {
    load_z3().unwrap_or_else(|why| panic!("cannot load Z3: {why}"));
}
