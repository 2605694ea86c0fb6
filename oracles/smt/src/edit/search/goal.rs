//! Decides which results of the original's `freeze` the solver may choose so as to meet a goal.
//!
//! The original may look ahead at all that the edit does, but it makes each choice only once. So a
//! choice is open only while nothing rests on it except the goal.

use crate::edit::term::{Kind, Term, Terms};

/// The `choices` that occur in `goals` on the original's side of a refinement, and nowhere else in those
/// or in `facts`.
pub(super) fn open_choices(
    choices: &[Term],
    facts: &[Term],
    goals: &[Term],
    terms: &Terms,
) -> Vec<Term> {
    if choices.is_empty() {
        return Vec::new();
    }
    let fixed =
        |&goal: &Term| if terms[goal].kind == Kind::Refines { terms[goal].args[1] } else { goal };
    let fixed = terms.reachable(goals.iter().map(fixed).chain(facts.iter().copied()), |_| true);
    let all = terms.reachable(goals.iter().copied(), |_| true);
    let is_open =
        |choice: &Term| all.binary_search(choice).is_ok() && fixed.binary_search(choice).is_err();
    choices.iter().copied().filter(is_open).collect()
}
