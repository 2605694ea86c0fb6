//! Shows that the edit has done what it must on one path, or replays an input on which it seems not to.

use phizz_interpreter::Trial;
use phizz_ir::{Binary, Op, Semantics};

use super::floats::failing_sample;
use super::{Path, Search};
use crate::edit::encode::{Choosing, Rounding};
use crate::edit::evaluate::Sample;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::search::caller::Caller;
use crate::edit::search::replay::Model;
use crate::edit::search::run::World;
use crate::edit::solver::{Answer, Question};
use crate::edit::term::{Kind, Term, Terms};
use crate::edit::walk::Stop;

const REPLAYED_STEPS_PER_UNIT: u64 = 16;
/// A replay may take a step for each unit of the budget that is left, or this many.
const LEAST_FUEL: u64 = 50_000;

impl<'a, W: World<'a>> Search<'a, '_, W> {
    /// Whether the two sides have stopped in the same way, after output of the same form. If so, the
    /// edit is required to refine each value.
    pub(super) fn are_alike(&mut self, path: &mut Path<'a, W>, [ours, theirs]: [&Stop; 2]) -> bool {
        let are_alike = match (ours, theirs) {
            (Stop::Trap(a), Stop::Trap(b)) => a == b,
            (Stop::Exit(a, _), Stop::Exit(b, _)) => a == b,
            (Stop::Effect(a), Stop::Effect(b)) => (a.op, &a.results) == (b.op, &b.results),
            _ => matches!(
                (ours, theirs),
                (Stop::Return(_), Stop::Return(_)) | (Stop::Spin, Stop::Spin)
            ),
        };
        let [old, new] = [(BEFORE, ours), (AFTER, theirs)].map(|(side, stop)| {
            // The world compares what a call passes, since that depends on the callee's attributes.
            let is_call = matches!(stop, Stop::Effect(effect) if effect.op == Op::Call);
            let values = stop.terms().iter().filter(|_| !is_call).map(|&term| (None, term));
            let output =
                path.runs[side].output.drain(..).map(|(format, term)| (Some(format), term));
            Vec::from_iter(values.chain(output))
        });
        let form = |&(format, term): &(Option<_>, Term)| (format, self.terms[term].ty);
        if !are_alike || !old.iter().map(form).eq(new.iter().map(form)) {
            return false;
        }
        let goals = old.iter().zip(&new).map(|(a, b)| self.terms.fact(Kind::Refines, &[a.1, b.1]));
        path.runs[AFTER].requirements.extend(goals);
        true
    }

    /// Shows that the edit has met its requirements so far, or that no input takes the path if the
    /// two sides cannot even be compared. The sample that steered the path is replayed first, since
    /// that often saves a query.
    pub(super) fn settle(
        &mut self,
        path: &mut Path<'a, W>,
        is_comparable: bool,
        sample: &mut Sample,
    ) -> bool {
        let mut goals = std::mem::take(&mut path.runs[AFTER].requirements);
        goals.append(&mut path.owed);
        goals.retain(|goal| !self.terms.is_evident(*goal) && !path.known.contains(goal));
        goals.sort_unstable();
        goals.dedup();
        if is_comparable
            && !goals.is_empty()
            && self.has_solver()
            && self.choose_floats(path, &mut goals)
        {
            return true;
        }
        let goal = match goals
            .iter()
            .copied()
            .reduce(|all, next| self.terms.binary(Binary::And, all, next))
        {
            None if is_comparable => return true,
            goal => goal.filter(|_| is_comparable),
        };
        let holds = self.has_solver() && self.follows(path, goal, &goals, sample);
        if !holds {
            self.give_up(path.runs[BEFORE].steps);
        }
        holds
    }

    /// Whether `goal`, which joins `goals`, holds on `path`. Each input on which it seems not to is replayed.
    fn follows(
        &mut self,
        path: &mut Path<'a, W>,
        goal: Option<Term>,
        goals: &[Term],
        sample: &mut Sample,
    ) -> bool {
        if path.inputs.answers.is_empty() {
            let on_floats = goal.filter(|_| self.terms.has_floats());
            let mut failing =
                on_floats.and_then(|goal| failing_sample(&path.facts, goal, &self.terms));
            let (sample, inputs) =
                (failing.as_mut().unwrap_or(sample), self.inputs(path, goal).into_iter());
            self.replay(
                path,
                &inputs.map(|term| (term, sample.value(&self.terms, term)[0])).collect(),
            );
        }
        match self.try_to_refute(path, &path.facts, goal, Choosing::Listed) {
            Ok(true) if !self.is_over() && self.terms.semantics == Semantics::Llvm => {}
            answer => return answer == Ok(false),
        }
        // The model may have rested on poison or `undef`, which it does not tell of.
        let inputs = self.inputs(path, goal).into_iter();
        let known = Vec::from_iter(inputs.map(|input| self.terms.fact(Kind::Known, &[input])));
        let is_vague =
            known.iter().any(|fact| !self.terms.is_evident(*fact) && !path.known.contains(fact));
        let fails_on_numbers = !is_vague
            || self.try_to_refute(
                path,
                &[&path.facts[..], &known].concat(),
                goal,
                Choosing::Listed,
            ) == Ok(true);

        let Some(goal) = goal.filter(|_| !self.is_over()) else { return false };
        let [old, new] = &path.runs;
        let own = Vec::from_iter(old.frozen.iter().copied().filter(|it| !new.frozen.contains(it)));
        let open = open_choices(&own, &path.facts, goals, &self.terms);
        if !open.is_empty() {
            path.owed.extend(goals);
            // One fixed choice can match an edit whose value may be `undef`, which the solver's cannot.
            let facts = [path.facts.clone(), choosing_zero(&open, goal, &mut self.terms)].concat();
            if self.ask(path, &facts, Some(goal), Choosing::Listed) == Ok(None) {
                return true;
            }
        } else if fails_on_numbers {
            return false;
        }
        self.try_to_refute(path, &path.facts, Some(goal), Choosing::Solved(&open)) == Ok(false)
    }

    /// Whether there is a model, which is then replayed.
    fn try_to_refute(
        &mut self,
        path: &Path<'a, W>,
        facts: &[Term],
        goal: Option<Term>,
        choosing: Choosing<'_>,
    ) -> Result<bool, ()> {
        let model = if self.is_over() { Err(()) } else { self.ask(path, facts, goal, choosing) }?;
        Ok(model.map(|model| self.replay(path, &model)).is_some())
    }

    fn replay(&mut self, path: &Path<'a, W>, model: &Model) {
        let spent = self.replayer.spent();
        let fuel = u64::from(self.lemmas.solver.left()).clamp(LEAST_FUEL, Trial::FUEL);
        self.findings.counterexample = self.replayer.replay(model, &path.inputs, &self.terms, fuel);
        self.lemmas
            .solver
            .spend(((self.replayer.spent() - spent) / REPLAYED_STEPS_PER_UNIT) as usize);
    }

    /// Finds a model in which the facts hold and the goal does not. `Err` means that the solver
    /// cannot tell.
    pub(super) fn ask(
        &mut self,
        path: &Path<'a, W>,
        facts: &[Term],
        goal: Option<Term>,
        choosing: Choosing<'_>,
    ) -> Result<Option<Model>, ()> {
        let share = if matches!(choosing, Choosing::Listed) { 2 } else { 8 };
        let limit = self.lemmas.solver.left() / share;
        self.find_model(path, Question { choosing, ..Question::new(facts, goal, limit) })
    }

    /// Finds an input on which `facts` seem to hold. To follow a path that no input takes does no harm.
    pub(super) fn steer(
        &mut self,
        path: &Path<'a, W>,
        facts: &[Term],
    ) -> Result<Option<Model>, ()> {
        let question = Question::new(facts, None, self.lemmas.solver.left() / 2);
        self.find_model(path, Question { rounding: Rounding::Sketched, ..question })
    }

    fn find_model(
        &mut self,
        path: &Path<'a, W>,
        question: Question<'_>,
    ) -> Result<Option<Model>, ()> {
        let variables = self.inputs(path, question.goal);
        let question = Question { variables: &variables, ..question };
        match self.lemmas.solver.ask(&self.terms, &question) {
            Answer::Follows => Ok(None),
            Answer::Fails(values) => Ok(Some(variables.into_iter().zip(values).collect())),
            Answer::Unknown => Err(()),
        }
    }

    /// The terms to which a [`Model`] gives values.
    fn inputs(&self, path: &Path<'a, W>, goal: Option<Term>) -> Vec<Term> {
        let has_memory = self.program.scene.premises.caller == Caller::Any;
        let used = self.terms.reachable(path.facts.iter().copied().chain(goal), |_| has_memory);
        path.inputs.among(&used, &self.terms)
    }
}

/// The original's `choices` that the solver may make so as to meet `goals`.
///
/// The original may look ahead at all that the edit does, but it makes each choice only once. So a choice
/// is open only if it occurs on the original's side of a refinement, and nowhere else.
fn open_choices(choices: &[Term], facts: &[Term], goals: &[Term], terms: &Terms) -> Vec<Term> {
    if choices.is_empty() {
        return Vec::new();
    }
    let fixed = |&goal: &Term| {
        if matches!(terms[goal].kind, Kind::Refines | Kind::Attains) {
            terms[goal].args[1]
        } else {
            goal
        }
    };
    let fixed = terms.reachable(goals.iter().map(fixed).chain(facts.iter().copied()), |_| true);
    let all = terms.reachable(goals.iter().copied(), |_| true);
    let is_open =
        |choice: &Term| all.binary_search(choice).is_ok() && fixed.binary_search(choice).is_err();
    choices.iter().copied().filter(is_open).collect()
}

/// Facts that say that each `freeze undef` in `goal` with one of the `open` choices gives zero.
fn choosing_zero(open: &[Term], goal: Term, terms: &mut Terms) -> Vec<Term> {
    let mut freezes = terms.reachable([goal], |_| true);
    freezes.retain(|&term| match (terms[term].kind, &terms[term].args[..]) {
        (Kind::Freeze, [frozen, choice]) => {
            terms[*frozen].kind == Kind::Unset && open.contains(choice)
        }
        _ => false,
    });
    freezes.into_iter().map(|freeze| terms.fact(Kind::Is(0), &[freeze])).collect()
}
