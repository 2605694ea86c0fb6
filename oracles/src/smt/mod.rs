//! Checks that cover every input, with Z3. `docs/proofs.md` says what a verdict means.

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
