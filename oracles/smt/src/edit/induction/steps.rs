//! Moves the two sides along one path: which of them goes next, and what must agree when both do.

use phizz_ir::{Binary, Foreign, Op, Semantics};
use rustc_hash::FxHashSet;

use super::path::Path;
use super::{Attempt, Induction, Snag};
use crate::edit::bounds::Bounds;
use crate::edit::conditions::outcomes;
use crate::edit::facts::Facts;
use crate::edit::lemma::Reach;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Kind, Term};
use crate::edit::walk::{Effect, Stop};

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
        // While the original is catching up, the two are not expected to hold the same.
        let is_behind = self.is_behind(path) && matches!(stops[BEFORE], Stop::Decide { .. });
        if !is_behind && !are_identical(&stops) && self.reconcile(path) {
            stops = self.stops(path);
        }
        match stops {
            [Stop::Unreachable, _] | [Stop::Spin, Stop::Spin] => Ok(()),
            [Stop::Effect(Effect { op: Op::Foreign(Foreign::Unsupported), .. }), _] => {
                Err(Snag::Said("an instruction is not modelled"))
            }
            [Stop::Spin, _] if self.loops_end && self.terms.semantics == Semantics::Llvm => Ok(()),
            [ours, Stop::Effect(call)]
                if path.lag < MAX_LAG && self.asks_alone(path, AFTER, &call, &ours) =>
            {
                Ok(())
            }
            [Stop::Decide { subject, cases }, Stop::Decide { subject: theirs, cases: more }]
                if subject == theirs && !self.is_behind(path) =>
            {
                // What the edit has hoisted above the decision may be shown once the original gets there.
                if let Err(snag) = self.discharge(path)
                    && (!self.tactic.lemmas || path.has_repeated_requirements())
                {
                    return Err(snag);
                }
                let ours: FxHashSet<u128> = cases.iter().copied().collect();
                let extra = more.iter().filter(|case| !ours.contains(case));
                self.fork(
                    path,
                    &[AFTER, BEFORE],
                    subject,
                    &cases.iter().chain(extra).copied().collect::<Vec<_>>(),
                )
            }
            [_, Stop::Decide { subject, cases }] if self.edit_may_lead(path) => {
                self.fork(path, &[AFTER], subject, &cases)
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
            [Stop::Effect(call), theirs] if self.asks_alone(path, BEFORE, &call, &theirs) => Ok(()),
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

    fn is_behind(&self, path: &Path) -> bool {
        self.tactic.follows_the_edit && path.debt > 0
    }

    /// Whether the edit should decide first, and is shown to be defined up to there.
    fn edit_may_lead(&mut self, path: &mut Path) -> bool {
        self.tactic.follows_the_edit
            && path.debt <= 0
            && path.lag < MAX_LAG
            && self.close_known_requirements(path, Reach::Glance)
    }

    fn fork(&mut self, path: &Path, sides: &[usize], subject: Term, cases: &[u128]) -> Attempt {
        let mut possible = outcomes(subject, cases, path.facts(), &mut self.terms);
        if self.tactic.intervals {
            let mut bounds = Bounds::under(&self.terms, path.facts());
            possible.retain(|(_, learned)| !learned.iter().any(|&fact| bounds.rule_out(fact)));
        }
        // The other side may have dropped this decision because it can go only one way.
        if possible.len() > 1 && (sides.len() == 1 || self.tactic.peels) {
            let facts: Facts = path.facts().collect();
            possible.retain(|(_, learned)| !self.is_ruled_out(&facts, learned, Reach::Glance));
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
            // An original that is catching up is expected to stay in its loop, so a way out is worth more effort.
            if forks > path.forks
                && self.is_behind(path)
                && self.loops_of(path).any(|head| self.loops_of(&next).all(|own| own != head))
                && self.is_ruled_out(&path.facts().collect(), &learned, Reach::Everything)
            {
                continue;
            }
            if sides == [BEFORE] && !self.tactic.follows_the_edit {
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
                possible.retain(|(_, learned)| !self.is_ruled_out(&facts, learned, Reach::Glance));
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

    fn is_ruled_out(&mut self, facts: &Facts, outcome: &[Term], reach: Reach) -> bool {
        let all =
            outcome.iter().copied().reduce(|all, next| self.terms.binary(Binary::And, all, next));
        let Some(goal) = all.map(|all| self.terms.fact(Kind::Is(0), &[all])) else { return false };
        self.lemmas.imply(&mut self.terms, facts, goal, reach)
    }
}

fn are_identical([ours, theirs]: &[Stop; 2]) -> bool {
    std::mem::discriminant(ours) == std::mem::discriminant(theirs) && ours.terms() == theirs.terms()
}
