//! Gives the two sides of an induction the same variable for the same choice, whichever of them comes to it first.
//!
//! The original may copy any choice of the edit's. The edit needs a variable of which nothing is known, so it may
//! take over only one that is still [open](OpenChoices).

use phizz_ir::{Inst, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{OpenChoices, is_on_floats};
use crate::edit::routine::Routine;
use crate::edit::term::{Certainty, Kind, Term, Terms};
use crate::edit::walk::Cursor;

/// The instructions on floats that the edit has kept, though it may have moved them.
pub(in crate::edit) struct Namesakes {
    /// The edit's result for each of the original's.
    of: FxHashMap<Value, Value>,
    kept: FxHashSet<Value>,
}

impl Namesakes {
    pub(in crate::edit) fn new(routines: [&Routine<'_>; 2]) -> Namesakes {
        let [ours, theirs] = routines.map(|Routine { function, needed, .. }| {
            let name = |value: Value| function.label(value).ok_or(value);
            // A name may be only a number, which an edit can give to something else.
            let described = |inst: Inst| {
                let (operation, &result) =
                    (function.operation(inst), function.data_results(inst).first()?);
                (needed.contains(result) && is_on_floats(operation, function.ty(result)))
                    .then_some(())?;
                let first = function.operands(inst).iter().find(|&&it| !function.is_constant(it));
                Some(((name(result), operation.op, first.copied().map(name)), result))
            };
            FxHashMap::from_iter(
                function.insts().take_while(|_| !needed.is_empty()).filter_map(described),
            )
        });
        let of = FxHashMap::from_iter(
            ours.iter().filter_map(|(key, &value)| Some((value, *theirs.get(key)?))),
        );
        Namesakes { kept: of.values().copied().collect(), of }
    }
}

/// The choices about floats on one path.
#[derive(Clone, Default)]
pub(in crate::edit) struct Wishes {
    of_edit: Vec<Wish>,
    pub(in crate::edit) open: OpenChoices,
}

#[derive(Clone, Copy)]
struct Wish {
    question: Term,
    variable: Term,
    result: Value,
    /// Whether the original has chosen the same.
    is_shared: bool,
}

impl Wishes {
    pub(in crate::edit) fn with_open(open: OpenChoices) -> Wishes {
        Wishes { of_edit: Vec::new(), open }
    }

    /// The variable for a choice that the edit makes in computing `result`. No decision may rest on an open choice.
    pub(in crate::edit) fn for_edit(
        &mut self,
        question: Term,
        result: Value,
        original: &Cursor,
        terms: &mut Terms,
    ) -> Term {
        let held = original.values.values().copied().chain([original.memory]);
        let held = held.take_while(|_| !self.open.is_empty());
        let oldest = terms[question].args[0];
        let steps = terms.reachable(held, |term| term > oldest);
        let open = answers(question, &steps, terms).find(|&wish| self.open.contains(wish));
        self.open.close(open.as_slice());
        let variable = open.unwrap_or_else(|| terms.variable(terms[question].ty, Certainty::Known));
        self.of_edit.push(Wish { question, variable, result, is_shared: open.is_some() });
        variable
    }

    /// The variable for a choice that the original makes in computing `result`.
    pub(in crate::edit) fn for_original(
        &mut self,
        question: Term,
        result: Value,
        names: &Namesakes,
        edit: &Cursor,
        terms: &mut Terms,
    ) -> Term {
        self.copy(question, result, names, edit, terms).unwrap_or_else(|| {
            let variable = terms.variable(terms[question].ty, Certainty::Known);
            self.open.open(variable);
            variable
        })
    }

    /// The edit's answer to `question`, if it gave one on this path or holds a float that rests on one.
    fn copy(
        &mut self,
        question: Term,
        result: Value,
        names: &Namesakes,
        edit: &Cursor,
        terms: &Terms,
    ) -> Option<Term> {
        // If the edit has kept two instructions that are alike, each must be matched with its own.
        let namesake = names.of.get(&result).copied();
        let may_match =
            |value: Value| namesake.is_none_or(|it| it == value || !names.kept.contains(&value));
        let alike = self
            .of_edit
            .iter_mut()
            .filter(|wish| wish.question == question && may_match(wish.result));
        if let Some(wish) = alike.min_by_key(|wish| (Some(wish.result) != namesake, wish.is_shared))
        {
            wish.is_shared = true;
            return Some(wish.variable);
        }
        let answer_in = |held: Vec<Term>| {
            let steps = terms.reachable(held, |term| matches!(terms[term].kind, Kind::Float(_)));
            answers(question, &steps, terms).last()
        };
        let others =
            edit.values.iter().filter(|&(&value, _)| may_match(value)).map(|(_, &term)| term);
        answer_in(Vec::from_iter(namesake.and_then(|it| edit.values.get(&it).copied())))
            .or_else(|| answer_in(others.collect()))
    }
}

/// The wishes of those of `steps` that ask `question`.
fn answers(question: Term, steps: &[Term], terms: &Terms) -> impl Iterator<Item = Term> {
    steps.iter().filter_map(move |&step| {
        let ((&wish, operands), asked) = (terms[step].args.split_last()?, &terms[question]);
        // A step that nothing needs has made no wish.
        let is_answer = terms[step].kind == asked.kind && terms.constant(wish).is_none();
        (is_answer && asked.args.starts_with(operands)).then_some(wish)
    })
}
