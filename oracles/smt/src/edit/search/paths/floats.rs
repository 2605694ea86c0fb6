//! Lets the original make its choices about floats so as to meet the goals of a path.

use phizz_ir::{Binary, Cond, Op, Type};
use rustc_hash::FxHashMap;

use super::{Path, Search};
use crate::edit::aliases::Aliases;
use crate::edit::align::{Choices, Means, align};
use crate::edit::encode::Choosing;
use crate::edit::evaluate::Sample;
use crate::edit::floats::{OpenChoices, attainment};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::search::run::World;
use crate::edit::term::{Kind, Term, Terms};

const SAMPLES: u64 = 64;

impl<'a, W: World<'a>> Search<'a, '_, W> {
    /// Returns `true` if `goals` are shown to hold, and otherwise replaces them by easier ones that are enough.
    ///
    /// The values are first matched one by one, so that many lanes make many small questions and not one large one.
    pub(super) fn choose_floats(&mut self, path: &mut Path<'a, W>, goals: &mut Vec<Term>) -> bool {
        let terms = &mut self.terms;
        if !terms.has_floats() {
            return false;
        }
        let parts = terms.reachable(goals.iter().copied(), |it| terms[it].kind != Kind::Refines);
        let (refinements, others): (Vec<Term>, Vec<Term>) =
            parts.iter().partition(|&&part| terms[part].kind == Kind::Refines);
        let [old, new] =
            [0, 1].map(|side| Vec::from_iter(refinements.iter().map(|&it| terms[it].args[side])));

        // A choice that the edit has made too may have met a goal already, so evidently that it is not listed.
        let mut open = OpenChoices::from_iter(path.runs[BEFORE].wishes.iter().copied());
        open.close(&path.runs[AFTER].wishes);
        open.close(&others);
        open.close(&terms.reachable(new.iter().copied(), |_| true));
        open.close_behind(path.facts.iter().copied(), terms);
        if terms.reachable(old.iter().copied(), |_| true).iter().any(|&it| open.contains(it)) {
            path.owed.clone_from(goals);
        }

        let (facts, hints) = (
            path.facts.iter().copied().collect(),
            old.iter().copied().zip(new.iter().copied()).collect(),
        );
        let mut choices = Choices { freezes: Vec::new(), floats: open.clone() };
        let mut aliases =
            Aliases { lemmas: Some((self.lemmas, &facts)), ..Aliases::plain(terms, &[]) };
        let means = Means { simplifies: true, ..Means::default() };
        let images = align(&mut aliases, [&old, &new], &hints, &mut choices, means);
        let mut aligned = with_images(goals, &parts, &images, terms);
        attain(&mut aligned, choices.floats, terms);
        attain(goals, open, terms);
        // Matching is greedy, so it may have made a bad choice.
        let goal = aligned.iter().copied().reduce(|all, next| terms.binary(Binary::And, all, next));
        goal.is_none()
            || aligned != *goals && self.ask(path, &path.facts, goal, Choosing::Listed) == Ok(None)
    }
}

/// The first of a few samples in which the path is taken and `goal` fails. The solver is slow to find even a
/// common difference in rounding.
pub(super) fn failing_sample(facts: &[Term], goal: Term, terms: &Terms) -> Option<Sample> {
    (1..=SAMPLES).map(Sample::new).find_map(|mut sample| {
        let mut holds = |fact: Term| sample.value(terms, fact) == [1];
        (!holds(goal) && facts.iter().all(|&fact| holds(fact))).then_some(sample)
    })
}

/// Drops the goals that are plainly met, and gives each `open` choice to the first refinement that rests on it.
fn attain(goals: &mut Vec<Term>, mut open: OpenChoices, terms: &mut Terms) {
    goals.retain(|&goal| !is_met(goal, terms));
    for goal in goals {
        if let (Kind::Refines, &[old, new]) = (terms[*goal].kind, &terms[*goal].args[..]) {
            let made;
            (*goal, made) = attainment([old, new], &open, terms);
            open.close(&made);
        }
    }
}

/// `goals`, with the original's side of each refinement replaced by its image. `parts` lists their terms down to
/// the refinements.
fn with_images(
    goals: &[Term],
    parts: &[Term],
    images: &FxHashMap<Term, Term>,
    terms: &mut Terms,
) -> Vec<Term> {
    let mut rebuilt: FxHashMap<Term, Term> = FxHashMap::default();
    for &part in parts {
        let image = match (terms[part].kind, &terms[part].args[..]) {
            (Kind::Refines, &[old, new]) => {
                terms.fact(Kind::Refines, &[*images.get(&old).unwrap_or(&old), new])
            }
            _ => terms.rebuild(part, |arg| rebuilt[&arg]),
        };
        rebuilt.insert(part, image);
    }
    goals.iter().map(|goal| rebuilt[goal]).collect()
}

/// Whether `goal` is evident, or only excuses or makes conditional one that is.
fn is_met(goal: Term, terms: &Terms) -> bool {
    terms.is_evident(goal)
        || match (terms[goal].kind, &terms[goal].args[..]) {
            (Kind::Pure(Op::Binary(Binary::Or) | Op::Compare(Cond::Ule), _), &[_, inner]) => {
                terms[inner].ty == Type::I1 && is_met(inner, terms) && terms.is_known(goal)
            }
            _ => false,
        }
}
