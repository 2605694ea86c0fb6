//! The original and the edit, from two files or from the `@src` and `@tgt` of one.

use std::path::Path;

use anyhow::{bail, ensure};
use phizz_case::{CaseFile, Input, Language, import};
use phizz_formats::{Imported, Reading, llvm};
use phizz_interpreter::BlindSpot;
use phizz_ir::{FuncId, Linkage, Module, Omission, SourceError, Symbol, Unmodelled};
use phizz_smt::edit::check_interfaces;
use phizz_support::files::shown;
use rustc_hash::{FxHashMap, FxHashSet};

const SOURCE: &str = "src";
const TARGET: &str = "tgt";

/// A file, as far as it could be read.
#[derive(Clone, Default)]
pub struct Side {
    pub(super) module: Module,
    stated: Vec<Input>,
    /// What keeps all of it from being read.
    refusal: Option<Unmodelled>,
    /// The value that `vscale` has, if the file uses it.
    pub(super) vscale: Option<u64>,
    /// The same file at other values of `vscale`.
    rescaled: Vec<Side>,
}

/// Two modules to compare.
#[derive(Default)]
pub struct Pair {
    /// That of its source, if it is one of those in a file.
    pub name: String,
    pub before: Module,
    pub(super) after: Module,
    /// The runs that the files state.
    pub(crate) stated: Vec<Input>,
    /// Whether its tests soon give up on long runs.
    pub(crate) is_hasty: bool,
    /// Why there can be no proof. Exports that are not modelled have been made internal, so that the rest are tested.
    pub(super) blind_spot: Option<BlindSpot>,
    /// The value that `vscale` has, if either side uses it.
    pub(super) vscale: Option<u64>,
    /// The same pair at other values of `vscale`.
    pub(super) rescaled: Vec<Pair>,
}

impl Side {
    /// Reads a program. What is unsupported is noted, and only what is wrong is an error.
    pub fn read(text: &str, language: Language) -> Result<Side, SourceError> {
        let read = import(text, language, Reading::Exact).and_then(|imported| {
            let rescaled = imported.vscale.map(|_| llvm::read_rescaled(text)).transpose()?;
            let rescaled = rescaled.into_iter().flatten().map(|other| Side::of(other, text));
            Ok(Side { rescaled: rescaled.collect(), ..Side::of(imported, text) })
        });
        read.or_else(|error| match error.is_unsupported {
            true => Ok(Side { refusal: Some(error.as_unmodelled(text)), ..Side::default() }),
            false => Err(error),
        })
    }

    fn of(Imported { mut module, gaps, vscale, .. }: Imported, text: &str) -> Side {
        for (symbol, why) in gaps {
            module.notes_mut(symbol).leave_out(why.as_unmodelled(text));
        }
        Side { module, vscale, ..Side::default() }
    }

    /// Both sides at each other value of `vscale`, if either uses it.
    pub(super) fn rescale([before, after]: [&Side; 2]) -> Vec<[Side; 2]> {
        let count = before.rescaled.len().max(after.rescaled.len());
        let at = |index: usize| {
            [before, after].map(|side| side.rescaled.get(index).unwrap_or(side).clone())
        };
        (0..count).map(at).collect()
    }

    /// Like [`read`](Self::read), but also takes the runs that the text states.
    pub fn read_with_runs(text: &str, language: Language) -> Result<Side, SourceError> {
        let side = Side::read(text, language)?;
        let stated = match CaseFile::parse(text, language) {
            Ok(file) => file.runs.into_iter().map(|(input, _)| input).collect(),
            Err(error) if error.is_unsupported => Vec::new(),
            Err(error) => return Err(error),
        };
        Ok(Side { stated, ..side })
    }

    pub(super) fn refused(&self, is_in_edit: bool) -> Option<Pair> {
        let Unmodelled { what, line, .. } = self.refusal.clone()?;
        Some(Pair { blind_spot: Some(BlindSpot { what, line, is_in_edit }), ..Pair::default() })
    }

    /// Each `@src…` with its `@tgt…`.
    pub fn pairs(&self, path: &Path) -> anyhow::Result<Vec<Pair>> {
        if let Some(refused) = self.refused(false) {
            return Ok(vec![refused]);
        }
        let with_prefix = |prefix: &str| -> Vec<(&str, FuncId)> {
            let functions = self.module.functions.iter();
            functions
                .filter_map(|(id, function)| Some((function.name.strip_prefix(prefix)?, id)))
                .collect()
        };
        let (sources, targets) = (with_prefix(SOURCE), with_prefix(TARGET));
        ensure!(
            !sources.is_empty() || !targets.is_empty(),
            "{} has no `@{SOURCE}` and `@{TARGET}`; to compare two files, give both",
            shown(path)
        );
        let partners: [FxHashMap<&str, FuncId>; 2] =
            [&sources, &targets].map(|all| all.iter().copied().collect());
        for (own, theirs, partners) in
            [(&sources, TARGET, &partners[1]), (&targets, SOURCE, &partners[0])]
        {
            if let Some(&(suffix, id)) =
                own.iter().find(|(suffix, _)| !partners.contains_key(suffix))
            {
                bail!(
                    "{} has `@{}`, and no `@{theirs}{suffix}`",
                    shown(path),
                    self.module.functions[id].name
                );
            }
        }
        sources.iter().map(|&(suffix, source)| self.pair([source, partners[1][suffix]])).collect()
    }

    /// Both sides get the same globals and declarations, and each its own function under the source's name.
    fn pair(&self, functions: [FuncId; 2]) -> anyhow::Result<Pair> {
        let (module, entries) = (&self.module, functions.map(Symbol::Function));
        let reached: FxHashSet<Symbol> = module.reached_from(entries).into_iter().collect();
        // The rest of the file may write an internal global, as any caller may write an exported one.
        let others = module.symbols().filter(|symbol| !reached.contains(symbol));
        let public: FxHashSet<&str> = others
            .flat_map(|other| module.mentions(other))
            .map(|symbol| &**module.name(symbol))
            .collect();
        let [before, after] = [0, 1].map(|side| {
            let is_common = |symbol: &Symbol| {
                matches!(symbol, Symbol::Global(_)) || module.notes(*symbol).is_declared
            };
            let common =
                module.symbols().filter(|symbol| is_common(symbol) && reached.contains(symbol));
            let mut part = module.part(common.chain([entries[side]]));
            for global in part
                .globals
                .values_mut()
                .filter(|global| public.contains(&*global.name) && !global.notes.is_constant)
            {
                global.linkage = Linkage::Exported;
            }
            for function in part.functions.values_mut() {
                function.linkage = Linkage::Internal;
                if function.name == *module.name(entries[side]) {
                    (function.name, function.linkage) =
                        (module.name(entries[0]).clone(), Linkage::Exported);
                } else if function.name == *module.name(entries[1 - side]) {
                    let what = format!(
                        "a use of `@{}` by the function that it is paired with",
                        function.name
                    );
                    let construct =
                        Unmodelled { what, line: function.notes.line, omission: Omission::Meaning };
                    function.notes.leave_out(construct);
                    function.name = module.name(entries[1]).clone();
                }
            }
            part
        });
        let rescaled = self.rescaled.iter().map(|side| side.pair(functions));
        Ok(Pair {
            name: module.name(entries[0]).to_string(),
            vscale: self.vscale,
            rescaled: rescaled.collect::<anyhow::Result<_>>()?,
            ..Pair::new(before, after, self.stated.clone())?
        })
    }
}

impl Pair {
    pub fn of_files(mut before: Side, mut after: Side) -> anyhow::Result<Pair> {
        if let Some(refused) = before.refused(false).or_else(|| after.refused(true)) {
            return Ok(refused);
        }
        let rescaled =
            Side::rescale([&before, &after]).into_iter().map(|[old, new]| Pair::of_files(old, new));
        let (vscale, rescaled) =
            (before.vscale.or(after.vscale), rescaled.collect::<anyhow::Result<_>>()?);
        export_if_nothing_is(&mut before.module, &mut after.module);
        let kept = symbols_by_name(&after.module);
        hide_discarded(&mut before.module, &after.module, |name| kept.get(name).copied());
        let stated = [before.stated, after.stated].concat();
        Ok(Pair { vscale, rescaled, ..Pair::new(before.module, after.module, stated)? })
    }

    pub(super) fn new(
        mut before: Module,
        mut after: Module,
        stated: Vec<Input>,
    ) -> anyhow::Result<Pair> {
        let is_opaque = |module: &Module, symbol: Symbol| {
            module
                .notes(symbol)
                .unmodelled
                .iter()
                .any(|construct| construct.omission == Omission::Meaning)
        };
        let edited = symbols_by_name(&after);
        let namesakes =
            before.symbols().filter_map(|old| Some((old, *edited.get(&**before.name(old))?)));
        let opaque = Vec::from_iter(
            namesakes.filter(|&(old, new)| is_opaque(&before, old) || is_opaque(&after, new)),
        );
        // What keeps a function from running is the more useful thing to name.
        let worst = (!opaque.is_empty()).then(|| BlindSpot::against_testing(&before, &after));
        let blind_spot = worst.flatten().or_else(|| BlindSpot::against_proof(&before, &after));
        for (old, new) in opaque {
            before.set_linkage(old, Linkage::Internal);
            after.set_linkage(new, Linkage::Internal);
        }
        let pair = Pair { before, after, stated, blind_spot, ..Pair::default() };
        if pair.blind_spot.is_none() || pair.can_be_run() {
            check_interfaces(&pair.before, &pair.after)?;
        }
        Ok(pair)
    }

    pub(crate) fn modules(&self) -> [&Module; 2] {
        [&self.before, &self.after]
    }

    pub(super) fn can_be_run(&self) -> bool {
        self.before.exported_functions().next().is_some()
    }
}

/// Makes internal each export that the edit was allowed to delete, and no longer defines. `find` looks a
/// name up in `after`.
pub(super) fn hide_discarded(
    before: &mut Module,
    after: &Module,
    find: impl Fn(&str) -> Option<Symbol>,
) {
    for symbol in Vec::from_iter(before.symbols()) {
        if before.notes(symbol).is_discardable
            && find(before.name(symbol)).is_none_or(|kept| after.notes(kept).is_declared)
        {
            before.set_linkage(symbol, Linkage::Internal);
        }
    }
}

fn symbols_by_name(module: &Module) -> FxHashMap<&str, Symbol> {
    module.symbols().map(|symbol| (&**module.name(symbol), symbol)).collect()
}

/// A file that exports nothing can only mean every function to be compared, and the globals that remain.
fn export_if_nothing_is(before: &mut Module, after: &mut Module) {
    if before.exported_functions().next().is_some() {
        return;
    }
    let edited = symbols_by_name(after);
    let namesakes =
        Vec::from_iter(before.symbols().map(|old| (old, edited.get(&**before.name(old)).copied())));
    for (old, new) in namesakes {
        let is_own = before.notes(old).is_library;
        if !is_own && (new.is_some() || matches!(old, Symbol::Function(_))) {
            before.set_linkage(old, Linkage::Exported);
            new.into_iter().for_each(|new| after.set_linkage(new, Linkage::Exported));
        }
    }
}
