//! Moves the two sides along one path: which of them goes next, and what must agree when both do.

use phizz_ir::{Access, Acts, Binary, Conduct, Foreign, Op, Semantics, Type};
use rustc_hash::FxHashSet;

use super::path::Path;
use super::{Attempt, Induction, Snag};
use crate::edit::bounds::{Bounds, claims};
use crate::edit::claims::{Site, keeps_tags, own_callee};
use crate::edit::conditions::outcomes;
use crate::edit::facts::Facts;
use crate::edit::interval::Interval;
use crate::edit::lemma::Reach;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Certainty, Kind, Pedigree, Term};
use crate::edit::walk::{Effect, Stop, Walker};

/// How many decisions the edit may make while the original waits.
const MAX_LAG: u32 = 64;

impl Induction<'_, '_> {
    /// Takes one step, and queues whatever paths come of it.
    pub(super) fn extend(&mut self, path: &mut Path) -> Attempt {
        let mut stops = self.stops(path);
        let edit_spins = matches!(stops[AFTER], Stop::Spin);
        if edit_spins && !self.loops_end {
            self.discharge(path)?;
        }
        if self.is_cut_point(path, &stops) {
            self.cut(path, edit_spins);
            return Ok(());
        }
        if !are_identical(&stops) && self.reconcile(path) {
            stops = self.stops(path);
        }
        match stops {
            [Stop::Unreachable, _] | [Stop::Spin, Stop::Spin] => Ok(()),
            [Stop::Effect(Effect { op: Op::Foreign(Foreign::Unsupported), .. }), _] => {
                Err(Snag::Said("an instruction is not modelled"))
            }
            [Stop::Spin, _] if self.loops_end && self.terms.semantics == Semantics::Llvm => Ok(()),
            [Stop::Decide { subject, cases }, Stop::Decide { subject: theirs, cases: more }]
                if subject == theirs =>
            {
                self.discharge(path)?;
                let ours: FxHashSet<u128> = cases.iter().copied().collect();
                let extra = more.iter().filter(|case| !ours.contains(case));
                self.fork(
                    path,
                    &[AFTER, BEFORE],
                    subject,
                    &cases.iter().chain(extra).copied().collect::<Vec<_>>(),
                )
            }
            // Once out of step, each place in one side may meet each place in the other. A lemma may
            // keep them in step, so in a large function that is tried first.
            [Stop::Decide { subject, .. }, _]
                if self.tactic.forgets
                    && !self.tactic.lemmas
                    && self.terms.constant(subject).is_none() =>
            {
                Err(Snag::Said("the two decide different things"))
            }
            [Stop::Decide { subject, cases }, _] => self.fork(path, &[BEFORE], subject, &cases),
            [Stop::Effect(call), theirs] if self.steps_into(path, &call, &theirs) => Ok(()),
            [_, Stop::Decide { subject, cases }] if path.lag < MAX_LAG => {
                self.discharge(path)?;
                self.fork(path, &[AFTER], subject, &cases)
            }
            [Stop::Effect(ours), Stop::Effect(theirs)]
                if (ours.op, &ours.results) == (theirs.op, &theirs.results) =>
            {
                self.take_effect(path, [&ours, &theirs])
            }
            [Stop::Return(results), Stop::Return(theirs)] => {
                self.discharge(path)?;
                self.agree(path, &results, &theirs)?;
                self.memories_agree(path, true)
            }
            [Stop::Trap(kind), Stop::Trap(theirs)] if kind == theirs => {
                self.discharge(path)?;
                // In LLVM this is an `exit`, whose handlers may still see a slot.
                self.memories_agree(path, self.terms.semantics != Semantics::Llvm)
            }
            [Stop::Exit(op, status), Stop::Exit(their_op, theirs)] if op == their_op => {
                self.discharge(path)?;
                self.agree(path, &[status], &[theirs])?;
                if op == Foreign::Abort { Ok(()) } else { self.memories_agree(path, false) }
            }
            _ => Err(Snag::Said("the two do different things")),
        }
    }

    fn fork(&mut self, path: &Path, sides: &[usize], subject: Term, cases: &[u128]) -> Attempt {
        let mut possible = outcomes(subject, cases, path.facts(), &mut self.terms);
        if self.tactic.intervals {
            let mut bounds = Bounds::under(&self.terms, path.facts());
            possible.retain(|(_, learned)| !learned.iter().any(|&fact| bounds.rule_out(fact)));
        }
        // The other side may have dropped this decision because it can go only one way.
        if let ([_], [_, _, ..]) = (sides, &possible[..]) {
            let facts: Facts = path.facts().collect();
            possible.retain(|(_, learned)| !self.is_ruled_out(&facts, learned));
        }
        let forks = path.forks + u32::from(possible.len() > 1);
        for (outcome, learned) in possible {
            let mut next = path.clone();
            next.has_parted |= forks > path.forks && sides.len() == 1;
            next.forks = forks;
            match sides {
                [AFTER] => self.learn_from_edit(&mut next, subject, &learned),
                _ => next.learn(BEFORE, &learned),
            }
            for &side in sides {
                self.step(&mut next, side, |walker, cursor, stepper| {
                    walker.decide(cursor, outcome, stepper)
                });
            }
            if sides == [BEFORE] {
                self.catch_up(&mut next, self.terms.constant(subject).is_some());
            }
            self.paths.push(next);
        }
        Ok(())
    }

    /// Advances the edit through each decision that the original's have settled.
    fn catch_up(&mut self, path: &mut Path, mut was_constant: bool) {
        while path.lag < MAX_LAG
            && let [ours, Stop::Decide { subject, cases }] = self.stops(path)
        {
            if self.terms.constant(subject).is_some() {
                self.had_a_choice |= was_constant;
                if !std::mem::take(&mut was_constant) || !self.tactic.in_step {
                    return;
                }
            } else if was_constant || ours.terms() == [subject] {
                return;
            }
            let mut possible = outcomes(subject, &cases, path.facts(), &mut self.terms);
            if possible.len() > 1 {
                let facts: Facts = path.facts().collect();
                possible.retain(|(_, learned)| !self.is_ruled_out(&facts, learned));
            }
            let [(outcome, ref learned)] = possible[..] else { return };
            if self.discharge(path).is_err() {
                return;
            }
            self.learn_from_edit(path, subject, learned);
            self.step(path, AFTER, |walker, cursor, stepper| {
                walker.decide(cursor, outcome, stepper)
            });
        }
    }

    /// Notes the `outcome` of a decision of the edit's, whose `subject` has been shown to be known.
    fn learn_from_edit(&mut self, path: &mut Path, subject: Term, outcome: &[Term]) {
        let is_known = self.terms.fact(Kind::Known, &[subject]);
        path.learn(AFTER, &[outcome, &[is_known]].concat());
    }

    fn is_ruled_out(&mut self, facts: &Facts, outcome: &[Term]) -> bool {
        let all =
            outcome.iter().copied().reduce(|all, next| self.terms.binary(Binary::And, all, next));
        let Some(goal) = all.map(|all| self.terms.fact(Kind::Is(0), &[all])) else { return false };
        self.lemmas.imply(&mut self.terms, facts, goal, Reach::Glance)
    }

    /// Lets the original run the body of its `call`, if it has a copy of that and the edit is not about to make the
    /// same call.
    fn steps_into(&mut self, path: &mut Path, call: &Effect, theirs: &Stop) -> bool {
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

    /// What the callee of the original's call promises, unless the edit claims more of one outside the module.
    fn promised(&self, calls: [&Effect; 2]) -> Option<Conduct> {
        let [ours, theirs] = [BEFORE, AFTER].map(|side| {
            let Walker { routine, pairing } = &self.walkers[side];
            Site::new(pairing, side, routine.function, calls[side], &self.terms)
        });
        let Walker { routine, pairing } = &self.walkers[AFTER];
        let is_own =
            own_callee(pairing.modules[AFTER], routine.function, calls[AFTER].inst).is_some();
        Some(ours.promised()).filter(|promised| is_own || theirs.is_kept_by(promised))
    }

    /// Performs an effect on both sides, and gives both the same arbitrary results.
    fn take_effect(&mut self, path: &mut Path, effects @ [ours, theirs]: [&Effect; 2]) -> Attempt {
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
        let spared = promised.spares_arguments & promised.spares_other;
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
            path.cursors.iter_mut().for_each(|cursor| cursor.memory = memory);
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
            matches!(op, Op::Alloc | Op::Foreign(Reallocate | Foreign::Alloca | Foreign::Unwound));
        let certainty = if is_known { Certainty::Known } else { Certainty::Any };
        let results: Vec<Term> =
            ours.results.iter().map(|&ty| self.terms.variable(ty, certainty)).collect();
        if op == Op::Alloc && self.tactic.lemmas {
            self.terms.set_pedigree(results[0], Pedigree::Sole);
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

fn are_identical([ours, theirs]: &[Stop; 2]) -> bool {
    std::mem::discriminant(ours) == std::mem::discriminant(theirs) && ours.terms() == theirs.terms()
}
