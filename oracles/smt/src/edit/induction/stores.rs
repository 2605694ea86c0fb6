//! Brings two memories into one form: the writes that both sides have made, and on top those that only one has.
//!
//! ```text
//! original:  m, a ← 1, b ← x, a ← 2        shared:   m, b ← x
//! edit:      m, b ← x                      pending:  a ← 2, in the original
//! ```
//!
//! A write is dropped only if later ones cover it, and moves only past writes that it misses. So the edit's memory
//! keeps its contents. The original's may also lose a write that leaves it no more defined than it was.

use phizz_ir::Type;

use crate::edit::aliases::{Aliases, HORIZON};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Kind, Term, Terms};
use crate::edit::writes::Write;

/// Two memories, as what they share and the writes of each that follow.
pub(super) struct Settled {
    pub(super) shared: Term,
    /// Each is a memory that ends in that write. The oldest comes first.
    pub(super) pending: [Vec<Term>; 2],
}

impl Settled {
    pub(super) fn memory(&self, side: usize, terms: &mut Terms) -> Term {
        self.pending[side].iter().fold(self.shared, |older, &write| redone(write, older, terms))
    }
}

/// Settles the two `memories`, unless they part too long ago. A write for which `is_unseen` holds is left out.
pub(super) fn settle(
    aliases: &mut Aliases<'_>,
    memories: [Term; 2],
    is_unseen: impl Fn(&Terms, &Write) -> bool,
) -> Option<Settled> {
    let (mut shared, histories) = since_parting(aliases.terms, memories)?;
    let [mut ours, mut theirs] = histories.map(|mut history| {
        history.retain(|&memory| !is_unseen(aliases.terms, &write_of(memory, aliases.terms)));
        without_covered(&history, aliases.terms)
    });
    loop {
        for write in std::mem::take(&mut theirs) {
            let is_partner = |&index: &usize| {
                is_refined(aliases, ours[index], write)
                    && can_overtake(aliases, ours[index], &ours[..index])
            };
            match (0..ours.len()).find(is_partner).filter(|_| can_overtake(aliases, write, &theirs))
            {
                Some(index) => {
                    ours.remove(index);
                    shared = redone(write, shared, aliases.terms);
                }
                None => theirs.push(write),
            }
        }
        let count = ours.len();
        drop_idle(aliases, shared, &mut ours);
        if ours.len() == count {
            break;
        }
    }
    // With the same order on each arrival, the pending writes make a pattern.
    let pending = [ours, theirs].map(|mut writes| {
        let place =
            |aliases: &Aliases<'_>, write: Term| aliases.terms.stem(aliases.terms[write].args[1]);
        for end in 1..writes.len() {
            for at in (1..=end).rev() {
                if place(aliases, writes[at - 1]) <= place(aliases, writes[at])
                    || !can_overtake(aliases, writes[at], &writes[at - 1..at])
                {
                    break;
                }
                writes.swap(at - 1, at);
            }
        }
        writes
    });
    Some(Settled { shared, pending })
}

/// The latest memory that both come from, and each one's history since.
pub(super) fn since_parting(
    terms: &Terms,
    mut memories: [Term; 2],
) -> Option<(Term, [Vec<Term>; 2])> {
    let mut histories: [Vec<Term>; 2] = Default::default();
    while memories[BEFORE] != memories[AFTER] {
        let side =
            usize::from(terms.write_count(memories[AFTER]) > terms.write_count(memories[BEFORE]));
        (histories[side].len() < 2 * HORIZON).then_some(())?;
        histories[side].push(memories[side]);
        memories[side] = terms.latest_write(memories[side])?.older;
    }
    histories.iter_mut().for_each(|history| history.reverse());
    Some((memories[BEFORE], histories))
}

fn write_of(memory: Term, terms: &Terms) -> Write {
    terms.latest_write(memory).expect("it ends in a write")
}

/// Makes the latest write of `memory` again, on `older`.
fn redone(memory: Term, older: Term, terms: &mut Terms) -> Term {
    let Write { start, value, .. } = write_of(memory, terms);
    terms.make(terms[memory].kind, Type::Mem, &[older, start, value])
}

/// The writes of which later ones leave some byte.
fn without_covered(history: &[Term], terms: &Terms) -> Vec<Term> {
    let shows = |&(index, &memory): &(usize, &Term)| {
        let own = write_of(memory, terms);
        let later = history[index + 1..].iter().map(|&later| write_of(later, terms));
        let mut spans = Vec::from_iter(later.filter_map(|later| {
            let start = i128::from(terms.distance(own.start, later.start)? as i64);
            Some((start, start + i128::from(later.bytes)))
        }));
        spans.sort_unstable();
        let reach = |covered: i128, (start, end): (i128, i128)| {
            if start <= covered { covered.max(end) } else { covered }
        };
        spans.into_iter().fold(0, reach) < own.bytes.into()
    };
    history.iter().enumerate().filter(shows).map(|(_, &memory)| memory).collect()
}

/// Drops each of the original's `writes` that is of poison, or of what is there already.
fn drop_idle(aliases: &mut Aliases<'_>, shared: Term, writes: &mut Vec<Term>) {
    let mut memory = shared;
    writes.retain(|&write| {
        let Write { start, bytes, value, .. } = write_of(write, aliases.terms);
        let (ty, is_store) = (aliases.terms[value].ty, aliases.terms[write].kind == Kind::Store);
        let may_be_there = is_store
            && ty.width() == 8 * bytes
            && (aliases.terms[value].kind == Kind::Load
                || aliases.cells.iter().any(|cell| cell.value == value)
                || aliases.terms.writes(memory).take(HORIZON).any(|older| older.value == value));
        let is_idle = aliases.terms[value].kind == Kind::Poison
            || aliases.terms[value].kind == Kind::Unset
                && aliases.terms[memory].kind == Kind::Unset
            || may_be_there && aliases.recall(memory, start, ty) == value;
        if !is_idle {
            memory = redone(write, memory, aliases.terms);
        }
        !is_idle
    });
}

/// Whether the edit's write `new` may stand for the original's `old`.
fn is_refined(aliases: &mut Aliases<'_>, old: Term, new: Term) -> bool {
    let terms = &mut *aliases.terms;
    let (ours, theirs) = (write_of(old, terms), write_of(new, terms));
    let distance = terms.distance(ours.start, theirs.start);
    if terms[old].kind != terms[new].kind
        || terms[ours.value].ty != terms[theirs.value].ty
        || distance.is_some_and(|bytes| bytes != 0)
    {
        return false;
    }
    let [value, address] = [[ours.value, theirs.value], [ours.start, theirs.start]]
        .map(|pair| terms.fact(Kind::Refines, &pair));
    aliases.shows(value) && (distance.is_some() || aliases.shows(address))
}

fn can_overtake(aliases: &mut Aliases<'_>, write: Term, earlier: &[Term]) -> bool {
    let Write { start, bytes, .. } = write_of(write, aliases.terms);
    earlier.iter().all(|&other| aliases.misses(&write_of(other, aliases.terms), start, bytes))
}
