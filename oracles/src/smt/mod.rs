//! Checks that cover every input, with Z3. `docs/proofs.md` says what a verdict means.

pub mod edit;
pub mod moves;

/// How much work the solver may do, in its own resource units. They count steps and not time, so a
/// verdict repeats. A million take about a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget(pub u32);

impl Budget {
    pub const DEFAULT: Budget = Budget(20_000_000);
}

struct OutOfBudget;

/// The version of Z3 that is loaded.
pub fn z3_version() -> &'static str {
    z3::full_version().trim_start_matches("Z3 ")
}
