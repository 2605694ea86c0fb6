//! Makes a pair for each function of an edited module: that function as the entry, with all that it reaches.

use std::mem::discriminant;
use std::sync::Arc;

use phizz_case::Language;
use phizz_interpreter::BlindSpot;
use phizz_ir::{Global, Linkage, Module, Omission, Symbol};
use phizz_smt::edit::{self, Options, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sides::hide_discarded;
use super::{Pair, Proof, Side};

/// A module before and after a pass.
pub(crate) struct EditedModule {
    sides: [Indexed; 2],
    /// The same edit at other values of `vscale`.
    rescaled: Vec<EditedModule>,
}

struct Indexed {
    side: Side,
    symbols: FxHashMap<Arc<str>, Symbol>,
    /// The symbols that mention each global.
    users: FxHashMap<Symbol, FxHashSet<Symbol>>,
}

/// Why a function has no pair.
pub(crate) enum Unpaired {
    Unsupported(BlindSpot),
    /// The pass removed an export, or changed its type.
    Mismatched(String),
}

impl EditedModule {
    pub(crate) fn new(before: Side, after: Side) -> EditedModule {
        let rescaled = Side::rescale([&before, &after]).into_iter();
        let rescaled = rescaled.map(|[before, after]| EditedModule::new(before, after)).collect();
        EditedModule { sides: [before, after].map(Indexed::new), rescaled }
    }

    /// The internal variables that `function` reaches, and that something else can change or read.
    /// Their first contents are only some of those that a call may find.
    pub(crate) fn shared_state(&self, function: &str) -> Vec<Arc<str>> {
        let mut names = Vec::new();
        for Indexed { side: Side { module, .. }, symbols, users } in &self.sides {
            let entry = symbols.get(function).copied();
            let is_shared = |symbol: &Symbol| {
                let notes = module.notes(*symbol);
                module.linkage(*symbol) == Linkage::Internal
                    && !(notes.is_constant || notes.is_library || notes.is_declared)
                    && users
                        .get(symbol)
                        .is_some_and(|users| users.iter().any(|&user| Some(user) != entry))
            };
            let shared = module.reached_from(entry).into_iter().filter(is_shared);
            names.extend(shared.map(|symbol| module.name(symbol).clone()));
        }
        names
    }

    /// An internal symbol that the whole module keeps, but in whose place `function` seems to use another. Its pair
    /// would take that for a new name, while the rest of the module can tell the two apart.
    pub(crate) fn displaced_symbol(&self, function: &str) -> Option<Arc<str>> {
        let reached =
            self.sides.each_ref().map(|Indexed { side: Side { module, .. }, symbols, .. }| {
                let has_identity = |&symbol: &Symbol| {
                    let notes = module.notes(symbol);
                    module.linkage(symbol) == Linkage::Internal
                        && !(notes.is_mergeable || notes.is_library || notes.is_declared)
                };
                let reached = module.reached_from(symbols.get(function).copied()).into_iter();
                FxHashMap::from_iter(
                    reached.map(|it| (module.name(it), has_identity(&it).then_some(it))),
                )
            });
        let own = |side: usize| {
            let own =
                reached[side].iter().filter(|(name, _)| !reached[1 - side].contains_key(*name));
            Vec::from_iter(own.filter_map(|(&name, &symbol)| Some((name, discriminant(&symbol?)))))
        };
        let own = [0, 1].map(own);
        let displaced = (0..2).flat_map(|side| {
            let (others, symbols) = (&own[1 - side], &self.sides[1 - side].symbols);
            own[side].iter().filter(|(name, kind)| {
                symbols.contains_key(*name) && others.iter().any(|other| other.1 == *kind)
            })
        });
        displaced.map(|&(name, _)| name.clone()).min()
    }

    /// The pair whose only exported function is `function`. The globals in `opened` are exported too.
    pub(crate) fn pair(&self, function: &str, opened: &[Arc<str>]) -> Result<Pair, Unpaired> {
        let [before, after] = &self.sides;
        if let Some(refused) = before.side.refused(false).or_else(|| after.side.refused(true)) {
            return Err(refused.unsupported());
        }
        // A global that only one side uses must still be compared.
        let mut observed = opened.to_vec();
        observed.extend(self.sides.iter().flat_map(|side| side.exported_globals_of(function)));
        let [old, new] = self.sides.each_ref().map(|side| side.part(function, &observed, opened));
        let (mut old, new) = (old?, new?);
        hide_discarded(&mut old, &after.side.module, |name| after.symbols.get(name).copied());
        let own = BlindSpot::against_proof(&old, &old);
        let mut pair =
            Pair::new(old, new, Vec::new()).map_err(|why| Unpaired::Mismatched(why.to_string()))?;
        // The user can look up a line of their own file, and not one of the edit.
        if let Some((spot, own)) = pair.blind_spot.as_mut().zip(own)
            && spot.what == own.what
        {
            *spot = BlindSpot { is_in_edit: false, ..own };
        }
        // A function that uses `vscale` has a note that says so, and so it has a blind spot.
        if pair.blind_spot.is_some() {
            let rescaled = self.rescaled.iter().map(|edit| edit.pair(function, opened));
            (pair.vscale, pair.rescaled) =
                (before.side.vscale.or(after.side.vscale), rescaled.collect::<Result<_, _>>()?);
        }
        if pair.can_be_run() { Ok(pair) } else { Err(pair.unsupported()) }
    }
}

impl Pair {
    /// The names of the symbols that the world can use.
    pub(crate) fn exports(&self) -> FxHashSet<Arc<str>> {
        let exported =
            self.before.symbols().filter(|&it| self.before.linkage(it) == Linkage::Exported);
        exported.map(|symbol| self.before.name(symbol).clone()).collect()
    }

    /// Whether a chain would cover all that the world can use. An export that is not modelled has been hidden.
    pub(crate) fn can_be_chained(&self, function: &str) -> bool {
        let is_hidden = |global: &Global| {
            global.notes.unmodelled.iter().any(|construct| construct.omission == Omission::Meaning)
        };
        self.vscale.is_none()
            && self.exports().contains(function)
            && ![&self.before, &self.after].iter().any(|side| side.globals.values().any(is_hidden))
    }

    /// The functions that are judged apart, and that the edit still uses.
    pub(crate) fn outside_callees(&self) -> FxHashSet<Arc<str>> {
        edit::outside_callees(&self.after)
    }

    /// Tries to prove the edit of `function` by way of `steps`, each a pass and the text that it left.
    pub(crate) fn prove_in_steps(
        &self,
        function: &str,
        steps: &[(String, String)],
        options: &Options,
    ) -> Proof {
        let mut globals = Vec::from_iter(self.exports());
        globals.retain(|name| &**name != function);
        let step = |(pass, text): &(String, String)| {
            let side =
                Side::read(text, Language::Llvm).ok().filter(|side| side.vscale.is_none())?;
            let module = Indexed::new(side).part(function, &globals, &[]).ok()?;
            Some(Step { name: pass.clone(), module })
        };
        let attempt = edit::prove_in_steps(
            [&self.before, &self.after],
            steps.iter().filter_map(step),
            options,
        );
        self.conclude(attempt)
    }

    /// Something in either side that is not modelled.
    pub(crate) fn unmodelled(&self) -> Option<&BlindSpot> {
        self.blind_spot.as_ref()
    }

    /// The same, if it could hide a difference from a test too.
    pub(crate) fn unmodelled_in_tests(&self) -> Option<BlindSpot> {
        self.blind_spot.as_ref().and_then(|_| BlindSpot::against_testing(&self.before, &self.after))
    }

    fn unsupported(self) -> Unpaired {
        let mismatch = || Unpaired::Mismatched("it cannot be called".to_owned());
        self.blind_spot.map_or_else(mismatch, Unpaired::Unsupported)
    }
}

impl Indexed {
    fn new(side: Side) -> Indexed {
        let module = &side.module;
        let symbols =
            module.symbols().map(|symbol| (module.name(symbol).clone(), symbol)).collect();
        let mut users: FxHashMap<Symbol, FxHashSet<Symbol>> = FxHashMap::default();
        for user in module.symbols() {
            for used in
                module.mentions(user).into_iter().filter(|used| matches!(used, Symbol::Global(_)))
            {
                users.entry(used).or_default().insert(user);
            }
        }
        Indexed { side, symbols, users }
    }

    fn exported_globals_of(&self, function: &str) -> impl Iterator<Item = Arc<str>> {
        let module = &self.side.module;
        let reached = module.reached_from(self.symbols.get(function).copied()).into_iter();
        reached
            .filter(|&symbol| {
                matches!(symbol, Symbol::Global(_)) && module.linkage(symbol) == Linkage::Exported
            })
            .map(|symbol| module.name(symbol).clone())
    }

    fn part(
        &self,
        function: &str,
        globals: &[Arc<str>],
        opened: &[Arc<str>],
    ) -> Result<Module, Unpaired> {
        let module = &self.side.module;
        let is_exported = |symbol: &&Symbol| module.linkage(**symbol) == Linkage::Exported;
        let lost =
            |name: &str| Unpaired::Mismatched(format!("the edit removes or hides `@{name}`"));
        let entry =
            *self.symbols.get(function).filter(is_exported).ok_or_else(|| lost(function))?;
        if let Some(name) = opened.iter().find(|name| !self.symbols.contains_key(*name)) {
            return Err(lost(name));
        }
        let globals = globals.iter().filter_map(|name| self.symbols.get(name).copied());
        let mut part = module.part(globals.chain([entry]));
        for other in part.functions.values_mut().filter(|other| &*other.name != function) {
            other.notes.is_judged_apart = other.linkage == Linkage::Exported;
            other.linkage = Linkage::Internal;
        }
        for global in part.globals.values_mut().filter(|global| opened.contains(&global.name)) {
            global.open();
        }
        Ok(part)
    }
}
