//! Rewrites the state of a path so that the two sides hold the same terms wherever they hold the same values.

use phizz_ir::{Derived, Flags, Op, Operation, Semantics, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::pace::totals;
use super::path::{Home, Path};
use super::stores::settle;
use super::{Induction, Tactic};
use crate::edit::aliases::{Aliases, Tagged, Tags};
use crate::edit::align::{Choices, Means, align};
use crate::edit::conditions::{guard_of, without_negations};
use crate::edit::facts::Facts;
use crate::edit::lemma::Reach;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Kind, Term, Terms};
use crate::edit::writes::{NEAR, Write};

impl<'a> Induction<'a, '_> {
    /// Returns whether any value changed.
    pub(super) fn reconcile(&mut self, path: &mut Path) -> bool {
        if !self.tactic.lemmas {
            return false;
        }
        let live = self.live(path);
        let has_chosen = self.resolve_choices(path, &live);
        let [ours, mut theirs] =
            [BEFORE, AFTER].map(|side| path.state(side, &live[side]).collect::<Vec<_>>());
        let (facts, tags): (Facts, Tags<'_>) = (path.facts().collect(), self.tags(path));
        theirs.extend(path.open.values().flat_map(|&fact| &self.terms[fact].args));
        theirs.extend(self.stops(path)[AFTER].terms());
        if self.tactic.follows_the_edit {
            let (function, cursor) = (self.walkers[AFTER].routine.function, &path.cursors[AFTER]);
            theirs.extend(totals(function, cursor, &live[AFTER], &mut self.terms));
        }
        for &(counter, Operation { op, flags }, ty) in &self.widenings {
            if let Some(&wide) = path.cursors[AFTER].values.get(&counter) {
                theirs.push(self.terms.make(Kind::Pure(op, flags), ty, &[wide]));
            }
        }
        let hints = self.namesakes(path, &live);
        path.close_decided_choices(&self.terms);
        let floats = std::mem::take(&mut path.wishes.open);
        let mut choices = Choices { freezes: path.free_choices(&self.terms), floats };
        let mut aliases = Aliases {
            terms: &mut self.terms,
            cells: &path.cells,
            tags: Some(&tags),
            lemmas: Some((self.lemmas, &facts)),
        };
        let Tactic { intervals, is_patient, peels, .. } = self.tactic;
        let means =
            Means { intervals, substitutions: is_patient, simplifies: !is_patient && !peels };
        let images = align(&mut aliases, [&ours, &theirs], &hints, &mut choices, means);
        path.wishes.open = choices.floats;
        path.rewrite(BEFORE, &live[BEFORE], &mut self.terms, &images);
        for homes in self.memories(&live) {
            if let [Some(old), Some(new)] = homes {
                self.settle(path, [old, new], |_, _| false);
            }
        }
        has_chosen || images.iter().any(|(old, new)| old != new)
    }

    /// Leaves out the writes to the object that starts at `freed`.
    pub(super) fn settle_at_release(&mut self, path: &mut Path, freed: Term) {
        let is_lost = |terms: &Terms, write: &Write| match terms.semantics {
            Semantics::Llvm => terms.base(write.start) == terms.base(freed),
            _ => terms.stem(write.start).0 == freed && terms.stem(write.start).1 < NEAR,
        };
        self.settle(path, [Home::Shared; 2], is_lost);
    }

    /// Leaves out the writes to the function's own slots, which nothing can see once it has ended.
    pub(super) fn settle_at_end(&mut self, path: &mut Path) {
        let is_own = |terms: &Terms, write: &Write| {
            let is_inside = |slot| {
                terms.semantics == Semantics::Llvm
                    || terms
                        .place(write.start)
                        .is_some_and(|it| it.0 == slot && it.0.holds(it.1, write.bytes))
            };
            matches!(terms[terms.base(write.start)].kind, Kind::Address(slot) if slot.is_slot() && is_inside(slot))
        };
        self.settle(path, [Home::Shared; 2], is_own);
    }

    fn settle(
        &mut self,
        path: &mut Path,
        homes: [Home; 2],
        is_unseen: impl Fn(&Terms, &Write) -> bool,
    ) {
        let memories = [BEFORE, AFTER].map(|side| *path.memory(side, homes[side]));
        if memories[BEFORE] == memories[AFTER] {
            return;
        }
        let (facts, tags): (Facts, Tags<'_>) = (path.facts().collect(), self.tags(path));
        let lemmas = self.tactic.lemmas.then_some((&mut *self.lemmas, &facts));
        let mut aliases =
            Aliases { terms: &mut self.terms, cells: &path.cells, tags: Some(&tags), lemmas };
        if let Some(settled) = settle(&mut aliases, memories, is_unseen) {
            for side in [BEFORE, AFTER] {
                *path.memory(side, homes[side]) = settled.memory(side, &mut self.terms);
            }
        }
    }

    /// Where each side keeps each memory that either may yet read.
    pub(super) fn memories(&self, live: &[Vec<Value>; 2]) -> Vec<[Option<Home>; 2]> {
        let mut memories = std::collections::BTreeMap::from([(0, [Some(Home::Shared); 2])]);
        for side in [BEFORE, AFTER] {
            for &(home, object) in &self.walkers[side].routine.frame.contents {
                if live[side].binary_search(&home).is_ok() {
                    memories.entry(object).or_default()[side] = Some(Home::Private(home));
                }
            }
        }
        memories.into_values().collect()
    }

    /// The tagged accesses on `path`. One of the edit's counts too, since a proof requires the original to make it.
    /// Memory may take another type once it is freed or its lifetime starts again, so none from before that counts.
    pub(super) fn tags(&self, path: &Path) -> Tags<'a> {
        let mut tags = Tags::default();
        if self.walkers.iter().any(|walker| walker.routine.frame.renews_unseen) {
            return tags;
        }
        for (&(side, position, _), &fact) in path.known.iter().chain(&path.open) {
            let routine = &self.walkers[side].routine;
            if let (Kind::Valid { bytes, writes }, &[heap, address]) =
                (self.terms[fact].kind, &self.terms[fact].args[..])
                && heap == path.heap
                && let Some(inst) = routine.inst_at(position)
                && !routine.frame.homes.contains_key(&inst)
                && let Some(tag) = routine.function.notes.type_tags.get(&inst)
            {
                tags.entry(address).or_default().push(Tagged { tag, bytes, writes });
            }
        }
        tags
    }

    /// Where the edit chooses between values and the original has branched, puts the chosen value in place of the
    /// choice. A check of the edit's that cannot fail goes likewise. Returns whether there was any.
    fn resolve_choices(&mut self, path: &mut Path, live: &[Vec<Value>; 2]) -> bool {
        if !path.has_parted && self.terms.semantics != Semantics::Llvm {
            return false;
        }
        let ours =
            self.terms.reachable(path.state(BEFORE, &live[BEFORE]).chain(path.facts()), |_| true);
        let roots = path.state(AFTER, &live[AFTER]).chain(path.open.values().copied());
        let own = self.terms.reachable(roots, |term| ours.binary_search(&term).is_err());
        let (facts, mut images): (Facts, FxHashMap<Term, Term>) =
            (path.facts().collect(), FxHashMap::default());
        self.lemmas.solver.spend(ours.len() + own.len());
        for term in own.into_iter().filter(|term| ours.binary_search(term).is_err()) {
            let rebuilt = self.terms.rebuild(term, |arg| *images.get(&arg).unwrap_or(&arg));
            // The facts speak of the terms as they were.
            let chosen = self
                .chosen(term, &facts, path.has_parted)
                .map(|index| self.terms[rebuilt].args[index]);
            images.extend(Some((term, chosen.unwrap_or(rebuilt))).filter(|(old, new)| old != new));
        }
        path.rewrite(AFTER, &live[AFTER], &mut self.terms, &images);
        !images.is_empty()
    }

    /// Which of its operands `term` is, if it is a choice that `facts` settle.
    fn chosen(&mut self, term: Term, facts: &Facts, has_parted: bool) -> Option<usize> {
        use Derived::{Smax, Smin, Umax, Umin};
        let mut holds = |terms: &mut Terms, kind: Kind, args: &[Term]| {
            let goal = terms.fact(kind, args);
            self.lemmas.imply(terms, facts, goal, Reach::Glance)
        };
        let (args, terms) = (self.terms[term].args.clone(), &mut self.terms);
        match terms[term].kind {
            _ if let Some((_, truth, inner)) = guard_of(term, terms) => {
                holds(terms, Kind::Refines, &[inner, term]).then_some(2 - truth as usize)
            }
            _ if !has_parted => None,
            Kind::Pure(Op::Select, Flags::NONE) => {
                let (condition, is_negated) = without_negations(args[0], terms);
                let truth = [false, true]
                    .into_iter()
                    .find(|&it| holds(terms, Kind::Is(it.into()), &[condition]))?;
                holds(terms, Kind::Known, &[condition]).then_some(if truth == is_negated {
                    2
                } else {
                    1
                })
            }
            Kind::Pure(Op::Derived(Smin | Smax | Umin | Umax), _) => {
                (0..2).find(|&index| holds(terms, Kind::Refines, &[args[index], term]))
            }
            _ => None,
        }
    }

    /// Whether the edit holds every term that the original holds, which leaves nothing to reconcile.
    pub(super) fn has_one_state(&self, path: &Path) -> bool {
        let live = self.live(path);
        let theirs: FxHashSet<Term> = path.state(AFTER, &live[AFTER]).collect();
        path.state(BEFORE, &live[BEFORE]).all(|term| theirs.contains(&term))
    }

    /// For each of the original's live values, the term of the edit's value of the same name.
    fn namesakes(&self, path: &Path, live: &[Vec<Value>; 2]) -> FxHashMap<Term, Term> {
        let named = |side: usize| {
            let function = self.walkers[side].routine.function;
            live[side]
                .iter()
                .map(move |&value| function.label(value).ok_or(value))
                .zip(path.state(side, &live[side]))
        };
        let theirs: FxHashMap<Result<&str, Value>, Term> = named(AFTER).collect();
        named(BEFORE).filter_map(|(name, term)| Some((term, *theirs.get(&name)?))).collect()
    }
}
