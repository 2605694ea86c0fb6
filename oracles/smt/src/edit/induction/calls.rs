//! Takes the two sides through calls and other effects.
//!
//! Both make an effect together, with the same operands and memory, and then get the same arbitrary results. The
//! exception is a *query*: a call that only reads, and is sure to return. Its results are terms like any other, so the
//! original may make one alone. So may the edit, but it then owes a proof that the original asks the same.
//!
//! A callee cannot change an object whose address the original keeps to itself, or the original would be undefined.

use phizz_ir::{Access, Acts, Conduct, Foreign, Op, Semantics, Type};

use super::path::Path;
use super::{Attempt, Induction, Snag};
use crate::edit::aliases::{Aliases, Cell, HORIZON};
use crate::edit::bounds::claims;
use crate::edit::claims::{Site, keeps_tags, own_callee};
use crate::edit::interval::Interval;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::prepare::is_secret;
use crate::edit::term::{Certainty, Kind, Pedigree, Term};
use crate::edit::walk::{Effect, Observer, Stop, Walker};
use crate::edit::writes::NEAR;

impl<'a> Induction<'a, '_> {
    /// Lets the original run the body of its `call`, if it has a copy of that and the edit is not about to make the
    /// same call.
    pub(super) fn steps_into(&mut self, path: &mut Path, call: &Effect, theirs: &Stop) -> bool {
        let Some(&body) = self.bodies.and_then(|bodies| bodies.get(&call.inst)) else {
            return false;
        };
        match theirs {
            Stop::Effect(other) if other.operands.first() == call.operands.first() => return false,
            Stop::Decide { subject, .. } if self.terms.constant(*subject).is_some() => {
                return false;
            }
            _ => {}
        }
        self.step(path, BEFORE, |walker, cursor, stepper| walker.jump(cursor, body, stepper));
        self.paths.push(path.clone());
        true
    }

    fn site(&self, side: usize, call: &Effect) -> Site<'a> {
        let Walker { routine, pairing } = &self.walkers[side];
        Site::new(pairing, side, routine.function, call, &self.terms)
    }

    /// What the callee promises, if `call` is a query.
    fn query(&self, side: usize, call: &Effect) -> Option<Conduct> {
        (call.op == Op::Call && self.terms.semantics == Semantics::Llvm).then_some(())?;
        let site = self.site(side, call);
        let promised = site.promised();
        let is_query = promised.spares_everywhere().contains(Access::WRITE)
            && promised.never.contains(Acts::STAY | Acts::UNWIND)
            && !(promised.never.contains(Acts::SHARE_RESULT) && call.results.contains(&Type::Ptr));
        (is_query && site.is_consistent()).then_some(promised)
    }

    /// Lets `side` make its `call` alone, if that is a query and the other side is not about to make the same.
    pub(super) fn asks_alone(
        &mut self,
        path: &mut Path,
        side: usize,
        call: &Effect,
        other: &Stop,
    ) -> bool {
        let is_shared =
            matches!(other, Stop::Effect(other) if other.operands.first() == call.operands.first());
        let Some(promised) = self.query(side, call).filter(|_| !is_shared) else { return false };
        // The original's call may claim less, and so only the declaration can vouch for the edit's.
        let tags = &self.walkers[AFTER].routine.function.notes.field_tags;
        if side == AFTER
            && (tags.contains_key(&call.inst)
                || !self.site(AFTER, call).is_kept_by(&Conduct::default()))
        {
            return false;
        }
        self.ask(path, side, call, &promised, true);
        self.paths.push(path.clone());
        true
    }

    fn ask(
        &mut self,
        path: &mut Path,
        side: usize,
        call: &Effect,
        promised: &Conduct,
        is_alone: bool,
    ) {
        let mut question = call.operands.to_vec();
        if !(promised.spares_arguments & promised.spares_elsewhere()).contains(Access::READ) {
            question.push(path.cursors[side].memory);
        }
        question.extend((!promised.spares_hidden.contains(Access::READ)).then_some(path.hidden));
        let answer =
            |(index, &ty): (u32, &Type)| self.terms.make(Kind::Answer(index), ty, &question);
        let results = Vec::from_iter((0..).zip(&call.results).map(answer));
        let mut facts = vec![self.terms.fact(Kind::Asked, &[&[path.heap], &question[..]].concat())];
        if side == BEFORE && promised.never.contains(Acts::BE_VAGUE) {
            facts.extend(results.iter().map(|&result| self.terms.fact(Kind::Known, &[result])));
        }
        // Each call may take `undef` for another number, and so an answer cannot be used again.
        if is_alone && side == AFTER {
            let vague =
                call.operands.iter().filter(|&&it| self.terms.certainty(it) == Certainty::Any);
            let vague = Vec::from_iter(vague.copied());
            facts.extend(vague.into_iter().map(|it| self.terms.fact(Kind::Known, &[it])));
        }
        self.step(path, side, |walker, cursor, stepper| {
            (0..)
                .zip(facts)
                .for_each(|(index, fact)| stepper.require((cursor.position, index), fact));
            walker.resume(cursor, &results, stepper)
        });
    }

    /// What the callee of the original's call promises, unless the edit claims more of one outside the module.
    fn promised(&self, calls: [&Effect; 2]) -> Option<Conduct> {
        let [ours, theirs] = [BEFORE, AFTER].map(|side| self.site(side, calls[side]));
        let Walker { routine, pairing } = &self.walkers[AFTER];
        let is_own =
            own_callee(pairing.modules[AFTER], routine.function, calls[AFTER].inst).is_some();
        Some(ours.promised()).filter(|promised| is_own || theirs.is_kept_by(promised))
    }

    /// Notes that `memory`, which a call leaves, still has what was put in objects that the callee cannot reach.
    fn keep_secrets(&mut self, path: &mut Path, memory: Term) {
        let (terms, older) = (&self.terms, path.cursors[AFTER].memory);
        let is_secret = |address: Term| {
            let (stem, offset) = terms.stem(address);
            self.secrets.contains(&stem) && offset < NEAR
        };
        let writes = terms.writes(older).take(HORIZON).map(|write| (write.start, write.value));
        let known = writes.chain(path.cells.iter().map(|cell| (cell.address, cell.value)));
        let known = known.filter(|it| is_secret(it.0)).map(|(address, it)| (address, terms[it].ty));
        for (address, ty) in Vec::from_iter(known) {
            let value = Aliases::plain(&mut self.terms, &path.cells).recall(older, address, ty);
            let cell = Cell { memory, address, value };
            path.cells.extend((!path.cells.contains(&cell)).then_some(cell));
        }
    }

    /// Performs an effect on both sides, and gives both the same arbitrary results.
    pub(super) fn take_effect(
        &mut self,
        path: &mut Path,
        effects @ [ours, theirs]: [&Effect; 2],
    ) -> Attempt {
        use Foreign::{Reallocate, VolatileLoad, VolatileStore};
        let op = ours.op;
        self.agree(path, &ours.operands, &theirs.operands)?;
        // Discharge the edit's requirements now. A call or an endless loop may keep the
        // original from ever reaching the same requirements.
        if op == Op::Call || self.terms.semantics != Semantics::Phizz {
            self.discharge(path)?;
        }
        let promised = match op {
            Op::Call => {
                self.promised(effects).ok_or(Snag::Said("the edit claims more of the callee"))?
            }
            _ => Conduct::default(),
        };
        let functions = self.walkers.each_ref().map(|walker| walker.routine.function);
        if !keeps_tags(functions, [ours.inst, theirs.inst]) {
            return Err(Snag::Said("the edit claims more of the memory's type"));
        }
        let spared = promised.spares_arguments & promised.spares_elsewhere();
        let is_blind = spared == Access::all() && promised.never.contains(Acts::UNWIND);
        let makes_an_object =
            promised.never.contains(Acts::SHARE_RESULT) && ours.results.contains(&Type::Ptr);
        if matches!(op, Op::Call | Op::Foreign(VolatileLoad | VolatileStore | Reallocate))
            && (!is_blind || makes_an_object)
        {
            self.memories_agree(path, false)?;
            let memory = match spared.contains(Access::WRITE) && !makes_an_object {
                true => path.cursors[AFTER].memory,
                false => self.terms.variable(Type::Mem, Certainty::Any),
            };
            self.keep_secrets(path, memory);
            path.cursors.iter_mut().for_each(|cursor| cursor.memory = memory);
        }
        if let Some(promised) =
            self.query(BEFORE, ours).filter(|_| self.site(AFTER, theirs).is_consistent())
        {
            // The edit's operands have been shown to refine the original's.
            let asked = Effect {
                operands: theirs.operands.clone(),
                results: ours.results.clone(),
                ..*ours
            };
            self.ask(path, AFTER, theirs, &promised, false);
            self.ask(path, BEFORE, &asked, &promised, false);
            self.paths.push(path.clone());
            return Ok(());
        }
        if self.terms.semantics == Semantics::Llvm
            && !promised.spares_hidden.contains(Access::WRITE)
        {
            path.hidden = self.terms.variable(Type::Mem, Certainty::Any);
        }
        if op == Op::Free && path.cursors[BEFORE].memory != path.cursors[AFTER].memory {
            self.reconcile(path);
            self.settle_at_release(path, theirs.operands[0]);
        }
        // An allocation makes no valid address invalid, so what is known of the heap still holds.
        if matches!(op, Op::Call | Op::Free | Op::Foreign(_))
            && op.effect() == phizz_ir::Effect::Writes
            && !promised.never.contains(Acts::FREE)
        {
            path.heap = self.terms.variable(Type::Mem, Certainty::Any);
        }
        let is_known =
            matches!(op, Op::Alloc | Op::Foreign(Reallocate | Foreign::Alloca | Foreign::Unwound))
                || promised.never.contains(Acts::BE_VAGUE);
        let certainty = if is_known { Certainty::Known } else { Certainty::Any };
        let results: Vec<Term> =
            ours.results.iter().map(|&ty| self.terms.variable(ty, certainty)).collect();
        if op == Op::Alloc && self.tactic.lemmas {
            self.terms.set_pedigree(results[0], Pedigree::Sole);
            self.secrets.extend(is_secret(functions[BEFORE], ours.inst).then_some(results[0]));
        }
        // Only in LLVM IR can an allocation fail.
        if op == Op::Alloc && self.tactic.intervals && self.terms.semantics != Semantics::Llvm {
            path.intervals.extend(claims(
                &mut self.terms,
                results[0],
                Interval::nonzero(Type::Ptr),
            ));
        }
        for side in [AFTER, BEFORE] {
            self.step(path, side, |walker, cursor, stepper| {
                walker.resume(cursor, &results, stepper)
            });
        }
        self.paths.push(path.clone());
        Ok(())
    }
}
