//! Checks `!alias.scope` and `!noalias`: two accesses that they keep apart may not meet at a byte that one of
//! them writes, within one instance of their scopes.
//!
//! An instance starts where its scope is declared. A vectorizer declares none. It compares some addresses
//! before its loop, and means its scopes to hold until that is done again. The scopes of a call are those of every access
//! that it makes.

use std::ops::Range;

use phizz_ir::{Access, ScopeTag};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::exclusive::Clash;
use super::types::words;
use crate::Stop;

/// An access is recorded once for each, so deep recursion would take quadratic time.
const MOST_NESTED_CALLS: usize = 64;

/// The latest access of some bytes of one word, with one tag.
struct Use<'a> {
    tag: &'a ScopeTag,
    access: Access,
    bytes: u8,
    time: u64,
}

/// A call in progress that has scopes.
#[derive(Clone, Copy)]
pub(crate) struct ScopedCall<'a> {
    /// The serial of its caller, and how many calls enclose that.
    pub(crate) caller: u64,
    pub(crate) depth: usize,
    pub(crate) tag: &'a ScopeTag,
}

/// Scopes belong to one call, so each key starts with the serial of that.
#[derive(Default)]
pub(crate) struct ScopeHistory<'a> {
    uses: FxHashMap<(u64, u64), SmallVec<[Use<'a>; 1]>>,
    starts: FxHashMap<(u64, u64), u64>,
    /// When the scopes that are not declared started.
    undeclared_start: u64,
    now: u64,
    calls: Vec<ScopedCall<'a>>,
}

impl<'a> ScopeHistory<'a> {
    pub(crate) fn start(&mut self, call: u64, scope: u64) {
        self.starts.insert((call, scope), self.now);
    }

    #[inline]
    pub(crate) fn start_undeclared(&mut self) {
        self.undeclared_start = self.now;
    }

    pub(crate) fn enter(&mut self, call: ScopedCall<'a>) -> Result<(), Stop> {
        self.calls.push(call);
        match self.calls.len() {
            ..=MOST_NESTED_CALLS => Ok(()),
            _ => Err(Stop::Undecided("nests very many calls that have `!noalias`")),
        }
    }

    /// Ends the calls that were made from `depth` or deeper.
    pub(crate) fn leave(&mut self, depth: usize) {
        while self.calls.pop_if(|call| call.depth >= depth).is_some() {}
    }

    pub(crate) fn is_in_call(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Records an access as one of each call in progress.
    pub(super) fn record_for_calls(&mut self, bytes: &Range<u64>, access: Access) -> Clash {
        (0..self.calls.len()).fold(Clash::None, |worst, index| {
            let ScopedCall { caller, tag, .. } = self.calls[index];
            worst.max(self.record(caller, bytes, access, tag))
        })
    }

    pub(super) fn record(
        &mut self,
        call: u64,
        bytes: &Range<u64>,
        access: Access,
        tag: &'a ScopeTag,
    ) -> Clash {
        self.now += 1;
        let mut worst = Clash::None;
        for (word, bytes) in words(bytes) {
            let uses = self.uses.entry((call, word)).or_default();
            for other in uses.iter().filter(|other| other.bytes & bytes != 0) {
                let start = |scope: u64| {
                    self.starts.get(&(call, scope)).copied().unwrap_or(self.undeclared_start)
                };
                let keeps_apart = |one: &ScopeTag, two: &ScopeTag| {
                    let is_barred =
                        |scope: &u64| two.apart_from.contains(scope) && start(*scope) < other.time;
                    one.within.iter().any(|scopes| scopes.iter().all(is_barred))
                };
                let clash = match (other.access == Access::WRITE, access == Access::WRITE) {
                    (true, _) => Clash::WithWrite,
                    (_, true) => Clash::Possible,
                    _ => Clash::None,
                };
                if clash > worst && (keeps_apart(tag, other.tag) || keeps_apart(other.tag, tag)) {
                    worst = clash;
                }
            }
            uses.retain(|other| (other.tag, other.access, other.bytes) != (tag, access, bytes));
            uses.push(Use { tag, access, bytes, time: self.now });
        }
        worst
    }
}
