//! Joins any number of conditions. Z3 would print a join of fewer than two as SMT-LIB that other solvers refuse.

use z3::ast::Bool;

pub(crate) fn any_of<T: Into<Bool> + Clone>(conditions: &[T]) -> Bool {
    match conditions {
        [] => Bool::from_bool(false),
        [only] => only.clone().into(),
        _ => Bool::or(conditions),
    }
}

pub(crate) fn all_of<T: Into<Bool> + Clone>(conditions: &[T]) -> Bool {
    match conditions {
        [] => Bool::from_bool(true),
        [only] => only.clone().into(),
        _ => Bool::and(conditions),
    }
}
