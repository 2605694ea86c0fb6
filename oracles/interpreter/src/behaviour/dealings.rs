//! Defines what the world sees of a run besides its results: its calls, and the memory that it can reach.

use std::fmt;
use std::sync::Arc;

use phizz_ir::Familiarity;

use super::{Behaviour, Contents, Ending, Observed};
use crate::{Occasion, Route};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dealings {
    /// The volatile accesses, and the calls of functions that keep state, in order.
    pub calls: Vec<ObservedCall>,
    /// The distinct calls of functions that keep no state. An edit may make fewer, but no others.
    pub queries: Vec<Occasion>,
    /// The memory that the world can reach at the end, apart from exported globals.
    pub sight: Vec<Seen>,
    /// Whether a query has unwound.
    pub has_stateless_exception: bool,
    /// Whether a function that LLVM knows by its name has failed to return.
    pub is_left_by_library: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObservedCall {
    pub callee: Arc<str>,
    pub arguments: Vec<Observed>,
    /// The memory that the callee may read.
    pub sight: Vec<Seen>,
    pub familiarity: Familiarity,
    /// Whether it may capture a pointer that its caller has promised not to. That copy would be poison.
    pub may_break_captures: bool,
}

/// The memory at the end of a route. An edit is looked at along the same routes as its original.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub route: Route,
    pub contents: Contents,
}

/// The first way in which an edit deals otherwise with the world.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Departure {
    /// The call with this index is missing, extra, or has other arguments.
    Call(usize),
    /// The edit makes the query with this index, and the original does not.
    Query(usize),
    /// A byte differs at a call, or at the end.
    Memory { call: Option<usize>, seen: usize, offset: usize },
}

impl ObservedCall {
    pub(crate) fn departure(&self, actual: &ObservedCall, index: usize) -> Option<Departure> {
        if self.callee != actual.callee || !allow(&self.arguments, &actual.arguments) {
            return Some(Departure::Call(index));
        }
        in_memory(&self.sight, &actual.sight, Some(index))
    }
}

impl Occasion {
    /// Whether an edit that makes the call `actual` may be making this one.
    pub(crate) fn allows(&self, actual: &Occasion) -> bool {
        use crate::When::Given;
        matches!((&self.when, &actual.when), (Given(own), Given(values)) if allow(own, values))
            && self.callee == actual.callee
    }
}

fn allow(expected: &[Observed], actual: &[Observed]) -> bool {
    expected.len() == actual.len() && expected.iter().zip(actual).all(|(a, b)| a.allows(b))
}

fn in_memory(expected: &[Seen], actual: &[Seen], call: Option<usize>) -> Option<Departure> {
    expected.iter().zip(actual).enumerate().find_map(|(seen, (expected, actual))| {
        let offset = expected.contents.first_difference(&actual.contents)?;
        Some(Departure::Memory { call, seen, offset })
    })
}

impl Dealings {
    /// Finds a departure that is one however `actual` goes on.
    pub(super) fn departure_so_far(&self, actual: &Dealings) -> Option<Departure> {
        let in_calls = actual.calls.iter().enumerate().find_map(|(index, actual)| {
            let expected = self.calls.get(index);
            expected.map_or(Some(Departure::Call(index)), |call| call.departure(actual, index))
        });
        let is_new = |query: &Occasion| !self.queries.contains(query);
        in_calls.or_else(|| actual.queries.iter().position(is_new).map(Departure::Query))
    }

    pub(super) fn final_departure(&self, actual: &Dealings) -> Option<Departure> {
        let made = actual.calls.len();
        let missing = (made < self.calls.len()).then_some(Departure::Call(made));
        missing.or_else(|| in_memory(&self.sight, &actual.sight, None))
    }

    /// Names what is not modelled, and may explain why `actual` differs.
    pub(crate) fn excuse(&self, actual: &Behaviour) -> Option<String> {
        // No language throws without writing memory, so nothing says what such a throw must leave visible.
        if self.has_stateless_exception
            && matches!(actual.ending, Ending::Unwound | Ending::Held(_))
        {
            return Some("differs only where a function with no state unwinds".to_owned());
        }
        // Passes know which of those cannot unwind or stay, and promise the same of their callers.
        if self.is_left_by_library && matches!(actual.ending, Ending::Undefined(_)) {
            return Some("may rely on a function of the C library to return".to_owned());
        }
        let actual = &actual.dealings;
        let agree = |(index, (own, call)): &(usize, (&ObservedCall, &ObservedCall))| {
            own.departure(call, *index).is_none()
        };
        let agreed = self.calls.iter().zip(&actual.calls).enumerate().take_while(agree).count();
        let is_excuse = |&(index, call): &(usize, &ObservedCall)| match call.familiarity {
            Familiarity::None => false,
            Familiarity::Effects => index == agreed,
            Familiarity::Results => index <= agreed,
        };
        let mut calls = self.calls.iter().enumerate().chain(actual.calls.iter().enumerate());
        if let Some((_, call)) = calls.find(is_excuse) {
            return Some(format!("may rely on what {} does, which is not modelled", call.callee));
        }
        let doubtful = self.calls.get(agreed).filter(|call| call.may_break_captures);
        doubtful.map(|call| format!("lets {} capture a pointer, against `captures`", call.callee))
    }

    /// Describes what the original does at `departure`, and what the edit does, as two predicates.
    pub fn describe(&self, actual: &Dealings, departure: &Departure) -> (String, String) {
        match *departure {
            Departure::Call(index) => {
                let [should, does] =
                    [self, actual].map(|dealings| match dealings.calls.get(index) {
                        Some(call) => format!("makes {call} its call {}", index + 1),
                        None => format!("makes no call {}", index + 1),
                    });
                (should, does)
            }
            Departure::Query(index) => {
                (format!("never calls {}", actual.queries[index]), "does".to_owned())
            }
            Departure::Memory { call, seen, offset } => {
                let [expected, found] = [self, actual].map(|dealings| {
                    &call.map_or(&dealings.sight, |call| &dealings.calls[call].sight)[seen]
                });
                let [should, does] = [expected, found].map(|seen| seen.contents.describe(offset));
                let place = expected.route.moved(offset as i64);
                match call.map(|call| &self.calls[call]) {
                    Some(call) => {
                        (format!("has {should} at {place} for {call}"), format!("has {does}"))
                    }
                    None => (format!("leaves {should} at {place}"), format!("leaves {does}")),
                }
            }
        }
    }
}

impl fmt::Display for ObservedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<String> = self.arguments.iter().map(|value| format!("{value:#}")).collect();
        write!(f, "{}({})", self.callee, values.join(", "))
    }
}
