//! Proves an edit as a chain of smaller ones, such as the passes of a pipeline.
//!
//! Refinement is transitive, so the versions in between may be anything at all. Each link is proved, and a version
//! that is of no help is skipped.
//!
//! A callee that is [judged apart](phizz_ir::Noted::is_judged_apart) must mean the same in every link. So if the edit
//! still calls it, each version gets the one declaration that the original vouches for. Any other is proved along
//! with its caller.

use std::collections::VecDeque;
use std::sync::Arc;

use phizz_ir::{Function, Linkage, Module, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::prepare::{declarations, roots};
use super::{EditVerdict, Method, Mismatch, Options, ProofAttempt, prove};

/// How many steps one link may span.
const LONGEST_LINK: usize = 3;

/// The module as some step of an edit has left it.
pub struct Step {
    /// What made the step, such as the name of a pass.
    pub name: String,
    pub module: Module,
}

/// Tries to prove that `after` refines `before`, by way of `steps`. It refutes nothing, since a step may be a wrong
/// guess. The obstacle starts with the name of the first step that was not proved.
pub fn prove_in_steps(
    [before, after]: [&Module; 2],
    steps: impl Iterator<Item = Step>,
    options: &Options,
) -> ProofAttempt {
    let declared = declarations(before, &outside_callees(after));
    let mut steps = steps.map(|step| Step { module: declaring(&step.module, &declared), ..step });
    let last = Step { name: "the last step".to_owned(), module: declaring(after, &declared) };
    let (mut reached, mut ahead) = (declaring(before, &declared), VecDeque::new());
    let (mut method, mut queries) = (Method::Congruence, String::new());
    loop {
        ahead.extend(steps.by_ref().take(LONGEST_LINK - ahead.len()));
        let mut first_failure = None;
        let link = ahead.iter().chain([&last]).take(LONGEST_LINK).position(|step| {
            let attempt = prove(&reached, &step.module, options);
            if let Ok(ProofAttempt { verdict: EditVerdict::Proved(own), queries: more, .. }) =
                &attempt
            {
                (method, queries) = (method.max(*own), std::mem::take(&mut queries) + more);
                return true;
            }
            first_failure.get_or_insert_with(|| failure(&step.name, attempt));
            false
        });
        match link {
            None => return first_failure.expect("a link was tried"),
            Some(index) if index == ahead.len() => {
                return ProofAttempt::new(EditVerdict::Proved(method), queries);
            }
            Some(index) => reached = ahead.drain(..=index).next_back().expect("it is there").module,
        }
    }
}

/// The functions judged apart that the rest of the `edit` refers to.
pub fn outside_callees(edit: &Module) -> FxHashSet<Arc<str>> {
    let (mut pending, mut seen) = (Vec::from_iter(roots(edit)), FxHashSet::default());
    let is_apart = |&symbol: &Symbol| edit.notes(symbol).is_judged_apart;
    while let Some(symbol) = pending.pop() {
        if seen.insert(symbol) && !is_apart(&symbol) {
            pending.extend(edit.mentions(symbol));
        }
    }
    seen.into_iter().filter(is_apart).map(|symbol| edit.name(symbol).clone()).collect()
}

/// A copy of `module` with each of the `declared` functions in place of its namesake.
fn declaring(module: &Module, declared: &FxHashMap<Arc<str>, Function>) -> Module {
    let mut module = module.clone();
    for function in module.functions.values_mut() {
        match declared.get(&function.name) {
            Some(own) if own.has_signature_of(function) => *function = own.clone(),
            _ if function.notes.is_judged_apart && !function.notes.is_declared => {
                function.notes.is_judged_apart = false
            }
            _ => {}
        }
    }
    // What one version declares is checked against the declaration in the one before, used or not.
    let declarations = module.symbols().filter(|&symbol| module.notes(symbol).is_declared);
    let mut part = module.part(roots(&module).chain(declarations));
    // A declared callee may call back, and so see whatever is not constant.
    for global in part.globals.values_mut().filter(|_| !declared.is_empty()) {
        let notes = &global.notes;
        if global.linkage == Linkage::Internal
            && !(notes.is_constant || notes.is_declared || notes.is_library)
        {
            global.open();
        }
    }
    part
}

fn failure(step: &str, attempt: Result<ProofAttempt, Mismatch>) -> ProofAttempt {
    let why = match attempt {
        Err(mismatch) => mismatch.to_string(),
        Ok(ProofAttempt { unmodelled, obstacle, .. }) => {
            obstacle.or(unmodelled).unwrap_or_else(|| "the two may differ".to_owned())
        }
    };
    let obstacle = Some(format!("at {step}: {why}"));
    ProofAttempt { obstacle, ..ProofAttempt::new(EditVerdict::Unknown, String::new()) }
}
