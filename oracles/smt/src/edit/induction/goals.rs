//! Shows what a step needs: that values agree, that memories agree, and that the edit is defined.

use phizz_ir::{Binary, Flags, Op, Semantics, Type};
use rustc_hash::FxHashMap;

use super::path::Path;
use super::{Attempt, Induction, Snag};
use crate::edit::facts::Facts;
use crate::edit::lemma::Reach;
use crate::edit::object::Role;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Certainty, Kind, Term, Terms};

/// How many bytes may be shown to be valid by several accesses together.
const LONGEST_SPAN: u32 = 256;

/// The original's accesses, by their heap and the [stem](Terms::stem) of their address.
type Accesses = FxHashMap<[Term; 2], Vec<Term>>;

impl Induction<'_, '_> {
    /// Shows that each operand of the edit's refines the original's.
    pub(super) fn agree(&mut self, path: &Path, ours: &[Term], theirs: &[Term]) -> Attempt {
        let mut is_refined = |index: usize| {
            let pair = ours.get(index).zip(theirs.get(index));
            pair.is_some_and(|(&old, &new)| {
                self.terms[old].ty == self.terms[new].ty && {
                    let goal = self.terms.fact(Kind::Refines, &[old, new]);
                    self.follows(path, goal)
                }
            })
        };
        (0..ours.len().max(theirs.len()))
            .find(|&index| !is_refined(index))
            .map_or(Ok(()), |index| Err(Snag::Operand(index)))
    }

    /// Shows that the two memories agree at an arbitrary address. Once the function has ended, its
    /// slots do not count.
    pub(super) fn memories_agree(&mut self, path: &mut Path, has_ended: bool) -> Attempt {
        let is_plain = |path: &Path| path.cursors[BEFORE].memory == path.cursors[AFTER].memory;
        if !is_plain(path) {
            self.reconcile(path);
        }
        if !is_plain(path) && has_ended {
            self.settle_at_end(path);
        }
        if is_plain(path) {
            return Ok(());
        }
        let address = self.terms.variable(Type::Ptr, Certainty::Known);
        let bytes = path
            .cursors
            .each_ref()
            .map(|cursor| self.terms.make(Kind::Byte, Type::I8, &[cursor.memory, address]));
        let mut goal = self.terms.fact(Kind::Refines, &bytes);
        let mentioned = self.terms.reachable(bytes, |_| has_ended);
        for term in mentioned {
            if let Kind::Address(slot) = self.terms[term].kind
                && slot.is_slot()
            {
                let size = self.terms.int(Type::I64, slot.size.unwrap_or(0).into());
                let is_dead = self.terms.is_within(address, slot, size);
                goal = self.terms.binary(Binary::Or, goal, is_dead);
            }
        }
        self.follows(path, goal).then_some(()).ok_or(Snag::Said("memory may differ"))
    }

    /// Shows that what the edit has done so far is defined.
    pub(super) fn discharge(&mut self, path: &mut Path) -> Attempt {
        if self.close_known_requirements(path, Reach::Difference) {
            return Ok(());
        }
        self.reconcile(path);
        if self.close_known_requirements(path, Reach::Glance) {
            return Ok(());
        }
        let facts: Facts = path.facts().collect();
        while let Some((&(_, position, _), &requirement)) = path.open.first_key_value() {
            if !self.lemmas.imply(&mut self.terms, &facts, requirement, Reach::Everything) {
                return Err(Snag::Requirement(position));
            }
            path.open.pop_first();
        }
        Ok(())
    }

    /// Closes the requirements that are shown to be met within `reach`. Returns whether none is left.
    pub(super) fn close_known_requirements(&mut self, path: &mut Path, reach: Reach) -> bool {
        if path.open.is_empty() {
            return true;
        }
        let (facts, mut accesses): (Facts, Option<Accesses>) = (path.facts().collect(), None);
        path.open.retain(|_, &mut goal| {
            let is_met = match self.terms[goal].kind {
                Kind::Valid { .. } if !facts.contains(goal) => {
                    let accesses = accesses.get_or_insert_with(|| accesses_in(&facts, &self.terms));
                    is_accessed(goal, accesses, &self.terms)
                        || self.is_inside_an_object(goal, &facts, reach)
                }
                _ if !facts.contains(goal) && awaits_an_access(goal, &facts, &self.terms) => false,
                Kind::Asked => facts.contains(goal),
                Kind::Accessed { .. } => {
                    self.lemmas.imply(&mut self.terms, &facts, goal, Reach::Difference)
                }
                _ => self.lemmas.imply(&mut self.terms, &facts, goal, reach),
            };
            !is_met
        });
        path.open.is_empty()
    }

    /// Whether the access that `requirement` asks for lies in an object that lasts, and that allows it.
    fn is_inside_an_object(&mut self, requirement: Term, facts: &Facts, reach: Reach) -> bool {
        let terms = &mut self.terms;
        let (Kind::Valid { bytes, writes }, &[_, address]) =
            (terms[requirement].kind, &terms[requirement].args[..])
        else {
            return false;
        };
        let base = terms.base(address);
        let Kind::Address(object) = terms[base].kind else { return false };
        if writes && object.role != Role::Variable {
            return false;
        } else if let Some((_, offset)) = terms.place(address) {
            return object.holds(offset, bytes);
        }
        let offset = terms.make(
            Kind::Pure(Op::Binary(Binary::Sub), Flags::NONE),
            Type::I64,
            &[address, base],
        );
        let Some(last) = object.size.and_then(|size| size.checked_sub(bytes)) else { return false };
        let [first, last] = [0, last].map(|offset| terms.int(Type::I64, offset.into()));
        // That the address is known is a requirement of its own.
        let goal = terms.fact(Kind::Within, &[offset, first, last]);
        self.lemmas.imply(terms, facts, goal, reach)
    }

    pub(super) fn follows(&mut self, path: &Path, goal: Term) -> bool {
        let is_plain = self.terms.constant(goal) == Some(1);
        let facts = if is_plain { Facts::default() } else { path.facts().collect() };
        self.lemmas.imply(&mut self.terms, &facts, goal, Reach::Everything)
    }
}

/// Whether `goal` is about a pointer of which nothing is known yet. Most likely only an access by the original can show
/// it, and a lemma would be slow to fail.
fn awaits_an_access(goal: Term, facts: &Facts, terms: &Terms) -> bool {
    let is_about_pointers = matches!(terms[goal].kind, Kind::Known | Kind::Is(_));
    let mut subjects = terms.below([goal], if is_about_pointers { 4 } else { 0 }).into_iter();
    terms.semantics == Semantics::Llvm
        && subjects.any(|term| {
            matches!(terms[term].kind, Kind::Pure(Op::PtrAdd, _))
                && terms.constant(terms[term].args[1]).is_none()
                && !matches!(terms[terms.base(term)].kind, Kind::Address(_))
                && !facts.mention(terms, term)
        })
}

fn accesses_in(facts: &Facts, terms: &Terms) -> Accesses {
    let mut accesses = Accesses::default();
    for &fact in facts.all() {
        if let (Kind::Valid { .. }, &[heap, address]) = (terms[fact].kind, &terms[fact].args[..]) {
            accesses.entry([heap, terms.stem(address).0]).or_default().push(fact);
        }
    }
    accesses
}

/// Whether the original accesses each byte that `requirement` asks for, through the same pointer.
fn is_accessed(requirement: Term, accesses: &Accesses, terms: &Terms) -> bool {
    let (Kind::Valid { bytes, writes }, &[heap, address]) =
        (terms[requirement].kind, &terms[requirement].args[..])
    else {
        return false;
    };
    let (stem, start) = terms.stem(address);
    let is_covered = |byte: u64| {
        accesses.get(&[heap, stem]).into_iter().flatten().any(|&fact| {
            let offset = start.wrapping_add(byte).wrapping_sub(terms.stem(terms[fact].args[1]).1);
            matches!(terms[fact].kind, Kind::Valid { bytes, writes: own } if offset < bytes.into() && own >= writes)
        })
    };
    (1..=LONGEST_SPAN).contains(&bytes) && (0..bytes.into()).all(is_covered)
}
