//! Checks that the edit keeps the promises of its attributes, which the proof itself ignores.
//!
//! Most promises are [evident](super::survey) from the edit's text. The others carry over from the
//! original, once the proof has shown that the two make the same calls and accesses.

use cranelift_entity::PrimaryMap;
use phizz_ir::{Acts, Conduct, FiniteLoops, Foreign, FuncId, Function, Inst, Linkage, Module, Op};

use super::Method;
use super::claims::own_callee;
use super::pairing::{BEFORE, Pairing};
use super::survey::{Survey, conduct_of_call, evident};

/// An edit that makes promises.
pub(super) struct Promises<'a> {
    edit: &'a Module,
    evident: PrimaryMap<FuncId, Conduct>,
}

impl<'a> Promises<'a> {
    pub(super) fn of(edit: &'a Module) -> Option<Promises<'a>> {
        let promises = |function: &Function| {
            function.notes.conduct != Conduct::default() || !function.notes.calls.is_empty()
        };
        edit.functions.values().any(promises).then(|| Promises { edit, evident: evident(edit) })
    }

    /// Whether a promise about memory can be kept only by accessing no more than the original does.
    pub(super) fn rest_on_accesses(&self) -> bool {
        self.defined().any(|(id, function)| {
            let mut known = self.evident[id].clone();
            inherit_accesses(&mut known, &function.notes.conduct);
            known != self.evident[id]
        })
    }

    /// Whether the text of `callee` shows that it keeps its own promises, and those of its `call` in `function`.
    pub(super) fn are_evident(&self, function: &Function, call: Inst, callee: FuncId) -> bool {
        // A copy of a loop keeps its promise, and each call in the copy gets the promise not to unwind.
        let mut known = Conduct { finite_loops: FiniteLoops::All, ..self.evident[callee].clone() };
        known.never |= Acts::UNWIND;
        known.lacks(&self.edit.functions[callee].notes.conduct).is_none()
            && function.notes.calls.get(&call).is_none_or(|claimed| {
                let survey = Survey::of(self.edit, function, &self.evident);
                known.never.set(Acts::REACH_UP, !survey.may_pass_a_slot(function, call, &known));
                known.lacks(claimed).is_none()
            })
    }

    /// Describes the first promise that a proof by `method` would not show to be kept.
    pub(super) fn doubt(&self, pairing: &Pairing<'_>, method: Method) -> Option<String> {
        let (edit, known) = (self.edit, self.known(pairing, method));
        self.defined().find_map(|(id, function)| {
            let survey = Survey::of(edit, function, &self.evident);
            let of_call = |inst: Inst| {
                let claimed = function.notes.calls.get(&inst)?;
                // The proof itself has checked what is claimed of any other callee.
                let mut callee = match own_callee(edit, function, inst) {
                    Some(callee) => known[callee].clone(),
                    None => Conduct { never: Acts::all(), ..claimed.clone() },
                };
                let conduct = conduct_of_call(edit, function, inst, &self.evident);
                callee.never.set(Acts::REACH_UP, !survey.may_pass_a_slot(function, inst, &conduct));
                callee.lacks(claimed).map(|promise| format!("`{promise}` on a call in"))
            };
            let own =
                known[id].lacks(&function.notes.conduct).map(|promise| format!("`{promise}` on"));
            let promise = own.or_else(|| function.insts().find_map(of_call))?;
            Some(format!(
                "line {} of the edit: the promise {promise} `@{}` is not shown to be kept",
                function.notes.line, function.name
            ))
        })
    }

    fn defined(&self) -> impl Iterator<Item = (FuncId, &'a Function)> {
        self.edit.functions.iter().filter(|(_, function)| !function.notes.is_declared)
    }

    /// What each function is known to keep after a proof by `method`.
    fn known(&self, pairing: &Pairing<'_>, method: Method) -> PrimaryMap<FuncId, Conduct> {
        let (mut known, mentioned) = (self.evident.clone(), self.edit.mentioned_functions());
        let uses_heap = self
            .edit
            .ops()
            .any(|op| matches!(op, Op::Alloc | Op::Free | Op::Foreign(Foreign::Reallocate)));
        for &[old, new] in &pairing.functions {
            let (known, old) =
                (&mut known[new], &pairing.modules[BEFORE].functions[old].notes.conduct);
            // Only induction shows that the module's own calls pass what they did before.
            let is_entry =
                self.edit.functions[new].linkage == Linkage::Exported && !mentioned.contains(new);
            if method != Method::Exhaustion || is_entry {
                inherit_endings(known, old);
                // The search lets the edit make objects that the original does not.
                if method != Method::Exhaustion || !uses_heap {
                    known.spares_hidden |= old.spares_hidden;
                }
                if pairing.tracks_accesses {
                    inherit_accesses(known, old);
                }
            }
        }
        // Induction checks the promise of each loop, and the search has followed each loop to its end.
        let ends = method == Method::Exhaustion && self.outside_calls_return();
        for conduct in known.values_mut() {
            conduct.finite_loops = FiniteLoops::All;
            conduct.never |= if ends { Acts::SPIN } else { Acts::empty() };
        }
        known
    }

    fn outside_calls_return(&self) -> bool {
        self.defined().all(|(_, function)| {
            let is_outside = |&inst: &Inst| {
                function.op(inst).is_call() && own_callee(self.edit, function, inst).is_none()
            };
            function.insts().filter(is_outside).all(|inst| {
                conduct_of_call(self.edit, function, inst, &self.evident).never.contains(Acts::STAY)
            })
        })
    }
}

/// Adds what `old` promises about calls, and about how the function ends.
fn inherit_endings(known: &mut Conduct, old: &Conduct) {
    for (param, old) in known.params.iter_mut().zip(&old.params) {
        (param.dead_bytes, param.dies_on_unwind) = (old.dead_bytes, old.dies_on_unwind);
    }
    known.never |= old.never - Acts::REACH_UP - Acts::SHARE_RESULT - Acts::GO_WRONG - Acts::VARY;
}

/// Adds what `old` promises about memory.
fn inherit_accesses(known: &mut Conduct, old: &Conduct) {
    known.spares_arguments |= old.spares_arguments;
    known.spares_other |= old.spares_other;
    known.spares_errno |= old.spares_errno;
    for (param, old) in known.params.iter_mut().zip(&old.params) {
        param.spares |= old.spares;
        param.is_exclusive = old.is_exclusive;
    }
}
