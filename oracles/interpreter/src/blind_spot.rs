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
//! Any other unmodelled construct rules out both verdicts.

use std::fmt;

use phizz_ir::{Linkage, Module, Omission, Symbol};
use rustc_hash::FxHashMap;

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
        let roots = |module: &Module| -> Vec<Symbol> {
            module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported).collect()
        };
        first(after, true, roots(after), Omission::Guarantee)
            .or_else(|| first(before, false, roots(before), Omission::Promise))
            .or_else(|| changed_interface(before, after))
    }

    /// Finds an unmodelled construct that could excuse a difference seen in a call of `entries`.
    pub fn against_refutation(
        before: &Module,
        after: &Module,
        entries: [Symbol; 2],
    ) -> Option<BlindSpot> {
        // Every exported global is compared, whether the function uses it or not.
        let roots = |module: &Module, entry: Symbol| -> Vec<Symbol> {
            let globals = module.globals.keys().map(Symbol::Global);
            globals
                .filter(|&symbol| module.linkage(symbol) == Linkage::Exported)
                .chain([entry])
                .collect()
        };
        first(before, false, roots(before, entries[0]), Omission::Guarantee)
            .or_else(|| first(after, true, roots(after, entries[1]), Omission::Promise))
    }
}

/// The earliest unmodelled construct reachable from `roots`, skipping those of the `harmless` kind.
fn first(
    module: &Module,
    is_in_edit: bool,
    roots: Vec<Symbol>,
    harmless: Omission,
) -> Option<BlindSpot> {
    if module.symbols().all(|symbol| module.notes(symbol).unmodelled.is_empty()) {
        return None;
    }
    let reached = module.reached_from(roots);
    let constructs = reached.iter().flat_map(|&symbol| &module.notes(symbol).unmodelled);
    let construct = constructs
        .filter(|construct| construct.omission != harmless)
        .min_by_key(|construct| construct.line)?;
    Some(BlindSpot { what: construct.what.clone(), line: construct.line, is_in_edit })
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
