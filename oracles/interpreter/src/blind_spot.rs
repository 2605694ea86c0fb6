//! Decides which verdicts are ruled out by constructs that the oracles do not model.
//!
//! A *promise* can only make a program less defined, and a *guarantee* can only make it more
//! defined. Ignoring either is sound for one verdict and not for the other:
//!
//! ```text
//! ignored      in the original           in the edit
//! a promise    rules out a refutation    rules out a proof
//! a guarantee  rules out a proof         rules out a refutation
//! ```
//!
//! An instruction that stops any run that reaches it rules out only a proof. Any other unmodelled construct
//! rules out both verdicts.

use std::fmt;

use phizz_ir::{FuncId, Global, Linkage, Module, Omission, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

/// An edit may remove this attribute from an export, but may not add it.
const MERGEABLE: &str = "unnamed_addr";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlindSpot {
    pub what: String,
    pub line: usize,
    /// Whether `line` is in the edit rather than in the original.
    pub is_in_edit: bool,
}

impl BlindSpot {
    /// Finds an unmodelled construct that could make the edit wrong even if the modelled part is right.
    pub fn against_proof(before: &Module, after: &Module) -> Option<BlindSpot> {
        BlindSpot::against_agreement(before, after, Some(Omission::InductivePromise))
    }

    /// Like [`against_proof`](BlindSpot::against_proof), for a proof that does without induction.
    pub fn against_search(before: &Module, after: &Module) -> Option<BlindSpot> {
        BlindSpot::against_agreement(before, after, None)
    }

    /// Finds an unmodelled construct that could hide a difference from a test.
    pub fn against_testing(before: &Module, after: &Module) -> Option<BlindSpot> {
        BlindSpot::against_agreement(before, after, Some(Omission::Proof))
    }

    fn against_agreement(
        before: &Module,
        after: &Module,
        harmless: Option<Omission>,
    ) -> Option<BlindSpot> {
        use Omission::{Guarantee, InductivePromise, Promise};
        let [old, new] = [before, after].map(suspects);
        let besides = |others: &[Omission]| Vec::from_iter(others.iter().copied().chain(harmless));
        // What also keeps a run from going on is the more useful thing to name.
        let mild = besides(&[Guarantee, Promise, InductivePromise]);
        first(after, true, &new, &mild)
            .or_else(|| first(before, false, &old, &mild))
            .or_else(|| first(after, true, &new, &besides(&[Guarantee])))
            .or_else(|| first(before, false, &old, &besides(&[Promise, InductivePromise])))
            .or_else(|| changed_interface(before, after))
            .or_else(|| changed_threading(before, after))
    }

    /// Finds an unmodelled construct that could excuse a difference seen in a call of `entries`.
    pub fn against_refutation(
        before: &Module,
        after: &Module,
        entries: [Symbol; 2],
    ) -> Option<BlindSpot> {
        let functions = |module: &Module, entry: Symbol| -> Vec<FuncId> {
            let id = |symbol| if let Symbol::Function(id) = symbol { Some(id) } else { None };
            module
                .reached_from(exported_globals(module).chain([entry]))
                .into_iter()
                .filter_map(id)
                .collect()
        };
        BlindSpot::in_runs(
            [before, after],
            [functions(before, entries[0]), functions(after, entries[1])],
            true,
        )
    }

    /// Finds an unmodelled construct that could excuse a difference between two runs, which entered only
    /// these functions. `needs_guarantees` says whether a guarantee in the edit could matter.
    pub(crate) fn in_runs(
        [before, after]: [&Module; 2],
        entered: [Vec<FuncId>; 2],
        needs_guarantees: bool,
    ) -> Option<BlindSpot> {
        use Omission::{Guarantee, InductivePromise, Instruction, Promise, Proof};
        let [old, new] = [involved(before, &entered[0]), involved(after, &entered[1])];
        let harmless: &[Omission] = if needs_guarantees {
            &[Promise, InductivePromise, Instruction, Proof]
        } else {
            &[Promise, InductivePromise, Instruction, Proof, Guarantee]
        };
        first(before, false, &old, &[Guarantee, Instruction, Proof])
            .or_else(|| first(after, true, &new, harmless))
            .or_else(|| moved_definition([before, after], &new))
    }
}

/// The symbols whose unmodelled constructs bear on a proof. Most modules have no such construct, and are
/// not searched.
fn suspects(module: &Module) -> Vec<Symbol> {
    if module.symbols().all(|symbol| module.notes(symbol).unmodelled.is_empty()) {
        return Vec::new();
    }
    module.reached_from(module.symbols().filter(|&symbol| {
        module.linkage(symbol) == Linkage::Exported || module.notes(symbol).acts_unseen
    }))
}

/// Every exported global is compared, whether the function uses it or not.
fn exported_globals(module: &Module) -> impl Iterator<Item = Symbol> {
    let globals = module.globals.keys().map(Symbol::Global);
    globals.filter(|&symbol| module.linkage(symbol) == Linkage::Exported)
}

/// The functions that were `entered`, and the globals that they or the comparison may have used.
fn involved(module: &Module, entered: &[FuncId]) -> Vec<Symbol> {
    let entered = entered.iter().copied().map(Symbol::Function);
    let mut pending = Vec::from_iter(entered.chain(exported_globals(module)));
    let mut found = FxHashSet::default();
    while let Some(symbol) = pending.pop() {
        if found.insert(symbol) {
            pending.extend(
                module.mentions(symbol).into_iter().filter(|it| matches!(it, Symbol::Global(_))),
            );
        }
    }
    found.into_iter().collect()
}

/// The earliest unmodelled construct in `symbols`, skipping those of the `harmless` kinds.
fn first(
    module: &Module,
    is_in_edit: bool,
    symbols: &[Symbol],
    harmless: &[Omission],
) -> Option<BlindSpot> {
    let constructs = symbols.iter().flat_map(|&symbol| &module.notes(symbol).unmodelled);
    let construct = constructs
        .filter(|construct| !harmless.contains(&construct.omission))
        .min_by_key(|construct| construct.line)?;
    Some(BlindSpot { what: construct.what.clone(), line: construct.line, is_in_edit })
}

/// Finds one of the edit's `symbols` that is defined on one side and only declared on the other, as happens
/// to an `available_externally` one. The world does not know that it should act as that definition does.
fn moved_definition([before, after]: [&Module; 2], symbols: &[Symbol]) -> Option<BlindSpot> {
    let is_declared: FxHashMap<&str, bool> =
        before.symbols().map(|old| (&**before.name(old), before.notes(old).is_declared)).collect();
    let has_moved =
        |&new: &Symbol| is_declared.get(&**after.name(new)) == Some(&!after.notes(new).is_declared);
    let moved = symbols.iter().copied().filter(has_moved).min()?;
    let what = format!("`@{}`, which only one side defines,", after.name(moved));
    Some(BlindSpot { what, line: after.notes(moved).line, is_in_edit: true })
}

/// Whether each thread has its own copy matters for an internal global too.
fn changed_threading(before: &Module, after: &Module) -> Option<BlindSpot> {
    let is_local = |global: &Global| {
        global.notes.interface.iter().any(|word| word.starts_with("thread_local"))
    };
    let was_local: FxHashMap<&str, bool> =
        before.globals.values().map(|old| (&*old.name, is_local(old))).collect();
    let changed =
        after.globals.values().find(|new| was_local.get(&*new.name) == Some(&!is_local(new)))?;
    let what = format!("changing whether `@{}` is `thread_local`", changed.name);
    Some(BlindSpot { what, line: changed.notes.line, is_in_edit: true })
}

fn changed_interface(before: &Module, after: &Module) -> Option<BlindSpot> {
    let edited: FxHashMap<&str, Symbol> =
        after.symbols().map(|symbol| (&**after.name(symbol), symbol)).collect();
    let mut exports =
        before.symbols().filter(|&symbol| before.linkage(symbol) == Linkage::Exported);
    exports.find_map(|symbol| {
        let name = before.name(symbol);
        let (old, new) = (before.notes(symbol), after.notes(*edited.get(&**name)?));
        let added = new.interface.iter().find(|word| !old.interface.contains(word));
        let dropped =
            old.interface.iter().find(|word| !new.interface.contains(word) && *word != MERGEABLE);
        let what = match (added, dropped) {
            (Some(word), _) => format!("adding `{word}` to the export `@{name}`"),
            (_, Some(word)) => format!("taking `{word}` from the export `@{name}`"),
            _ if new.alignment() < old.alignment() => {
                format!("lowering the alignment of the export `@{name}`")
            }
            _ => return None,
        };
        Some(BlindSpot { what, line: new.line, is_in_edit: true })
    })
}

impl fmt::Display for BlindSpot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = if self.is_in_edit { "edit" } else { "original" };
        write!(f, "line {} of the {side}: {} is not modelled", self.line, self.what)
    }
}
