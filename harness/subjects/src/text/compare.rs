//! Compares each program that the tool was given with what the tool made of it, by running both.

use std::cell::LazyCell;

use phizz_case::{Diff, FUEL, Failure, FailureKind, Input, Language, Oracle, Sample, import};
use phizz_formats::{Imported, Reading};
use phizz_interpreter::{Argument, Behaviour, BlindSpot, Ending, Interpreter, World};
use phizz_ir::{FuncId, Function, Linkage, Module, SourceError, Symbol};
use rustc_hash::FxHashMap;

use super::examine::{Comparison, unreadable};
use super::{TextPass, poison};
use crate::batch::Batch;
use crate::command::{printable, without_particulars};
use crate::transform::{LOST_EXPORT, Setback};

/// The steps of the original after which no more calls with poison or `undef` arguments are tried.
const VAGUE_STEPS: u64 = 4000;

/// One side of a batch: the tool's input or its output, as it was read.
struct Side<'a> {
    text: &'a str,
    imported: &'a Imported,
    symbols: FxHashMap<&'a str, Symbol>,
    /// Where every call goes through one `@main`, one interpreter serves them all.
    shared: Option<Interpreter<'a>>,
}

/// One program, before the tool and after, ready to be run.
struct Contest<'a> {
    pass: &'a TextPass,
    tries_undef: bool,
    modules: [&'a Module; 2],
    interpreters: [&'a Interpreter<'a>; 2],
}

/// Compares each program of `batch`. `read` holds the tool's input and then its output. `earlier` is its output before a patch.
pub(super) fn comparisons(
    pass: &TextPass,
    tries_undef: bool,
    batch: &Batch<'_>,
    read: [(&str, &Imported); 2],
    earlier: Option<&Imported>,
) -> Vec<Comparison> {
    let sides = read.map(|(text, imported)| Side::new(text, imported, batch.has_dispatcher));
    // An exact reading adds checks that the pass did not write, so the edit comes from a plain reading.
    let plain = LazyCell::new(|| {
        read.map(|(text, _)| import(text, pass.dialect().language, Reading::Plain).ok())
    });
    let edit_of = |names: &[&str]| {
        let [old, new] = (plain.each_ref())
            .map(|imported| Side::new("", imported.as_ref()?, false).part(names).ok());
        Some(Diff::between(&old?, &new?))
    };
    let earlier = earlier.map(|imported| Side::new("", imported, false));
    let comparison = |index| {
        let sides = (&sides, earlier.as_ref());
        compare(pass, tries_undef, batch, index, sides, &edit_of).unwrap_or_else(|setback| {
            Comparison { setback: Some(*setback), ..Comparison::default() }
        })
    };
    (0..batch.cases.len()).map(comparison).collect()
}

fn compare(
    pass: &TextPass,
    tries_undef: bool,
    batch: &Batch<'_>,
    index: usize,
    ([before, after], earlier): (&[Side<'_>; 2], Option<&Side<'_>>),
    edit_of: &dyn Fn(&[&str]) -> Option<Diff>,
) -> Result<Comparison, Box<Setback>> {
    let (case, name, prefix) = (batch.cases[index], pass.name(), batch.prefix(index));
    let exported =
        case.module.symbols().filter(|&symbol| case.module.linkage(symbol) == Linkage::Exported);
    let names =
        Vec::from_iter(exported.map(|symbol| format!("{prefix}{}", case.module.name(symbol))));
    let names = Vec::from_iter(
        names.iter().map(String::as_str).filter(|name| before.symbols.contains_key(name)),
    );
    let part = |side: &Side<'_>| side.part(&names).map_err(|why| unreadable(name, why, side.text));
    let (old, new) = (part(before)?, part(after)?);
    if let Some(lost) = names.iter().find(|name| !after.exports(name)) {
        let message = format!("@{} is gone, or no longer exported", &lost[prefix.len()..]);
        let failure = Failure::new(FailureKind::InvalidIr, Oracle::Verifier, name, message);
        return Err(Setback::Failure(failure.at(LOST_EXPORT)).into());
    }
    let earlier = earlier.and_then(|side| Some(side.identity(&side.part(&names).ok()?)));
    if earlier.is_some_and(|earlier| earlier == after.identity(&new)) {
        return Ok(Comparison::as_before());
    }

    let own;
    let contest = match (&before.shared, &after.shared) {
        (Some(original), Some(changed)) => Contest {
            pass,
            tries_undef,
            modules: [&before.imported.module, &after.imported.module],
            interpreters: [original, changed],
        },
        _ => {
            own = [&old, &new].map(|part| Interpreter::new(part, 0));
            Contest { pass, tries_undef, modules: [&old, &new], interpreters: own.each_ref() }
        }
    };
    let inputs = case.runs.iter().map(|(input, _)| batch.input(index, input));
    let mut comparison = contest.hold(inputs)?;
    let unseen = match &comparison.evidence {
        Some((sample, _)) => contest.excuse(&sample.input),
        None => BlindSpot::against_testing(&old, &new),
    };
    if let Some(spot) = unseen {
        let text = if spot.is_in_edit { after.text } else { before.text };
        let line = text.lines().nth(spot.line.saturating_sub(1)).unwrap_or_default().trim();
        let why = printable(&format!("{spot}: `{line:.100}`"));
        (comparison.setback, comparison.evidence) = (Some(Setback::Unsupported(why)), None);
    } else if let Some((sample, actual)) = &comparison.evidence {
        let mut failure = sample.failure(Oracle::Interpreter, name, actual).expect("it went wrong");
        if pass.dialect().language == Language::Llvm
            && let Some(origin) = poison::origin(contest.modules[1], sample, after.text)
        {
            (failure, comparison.poison) = (origin.explain(failure), Some(origin));
        }
        let edit = edit_of(&names).unwrap_or_else(|| Diff::between(&old, &new));
        failure.edit = Some(match &actual.ending {
            Ending::Undefined(what) if failure.site.is_empty() => {
                let (deed, _place) = what.split_once(", in block").unwrap_or((what, ""));
                edit.or_forbidding(without_particulars(deed))
            }
            _ => edit,
        });
        comparison.setback = Some(Setback::Failure(failure));
    }
    let has_changed = earlier.is_some() || before.identity(&old) != after.identity(&new);
    comparison.edit = has_changed.then(|| [old.clone(), new.clone()]);
    Ok(comparison)
}

impl Contest<'_> {
    /// Runs both sides on `inputs`, and then with poison for arguments, until a run goes wrong.
    fn hold(&self, inputs: impl Iterator<Item = Input>) -> Result<Comparison, Box<Setback>> {
        let (mut comparison, mut defined) = (Comparison::default(), Vec::new());
        for (callee, input) in inputs.filter_map(|input| input.translated(self.modules[0])) {
            let sample = self.sample(callee, &input, None);
            if !sample.behaviour.is_defined() {
                comparison.tally.discarded += 1;
                continue;
            }
            let lost = || Failure::lost_export(self.pass.name(), &input).at(LOST_EXPORT);
            let edited = input.callee(self.modules[1]).ok_or_else(|| Setback::Failure(lost()))?;
            let actual = sample.rerun(self.interpreters[1], edited, sample.generous_fuel());
            comparison.tally.count_run(&sample, &actual);
            if sample.is_failed_by(&actual) {
                return Ok(Comparison { evidence: Some((sample, actual)), ..comparison });
            }
            defined.push(([callee, edited], input));
        }
        Ok(Comparison { evidence: self.vague_difference(&defined), ..comparison })
    }

    fn vague_difference(&self, calls: &[([FuncId; 2], Input)]) -> Option<(Sample, Behaviour)> {
        let (module, mut steps) = (self.modules[0], 0);
        for ([callee, edited], input) in calls {
            let (world, function) = (World::of(&input.bits()), &module.functions[*callee]);
            let vague =
                [Argument::Poison].into_iter().chain(self.tries_undef.then_some(Argument::Undef));
            for world in vague.flat_map(|own| world.with_each(own, module, function)) {
                let sample = self.sample(*callee, input, Some(world));
                steps += sample.steps;
                if sample.behaviour.is_defined()
                    && let actual =
                        sample.rerun(self.interpreters[1], *edited, sample.generous_fuel())
                    && sample.is_failed_by(&actual)
                {
                    return Some((sample, actual));
                }
            }
            if steps > VAGUE_STEPS {
                break;
            }
        }
        None
    }

    fn sample(&self, callee: FuncId, input: &Input, vague: Option<World>) -> Sample {
        let world = vague.clone().unwrap_or_else(|| World::of(&input.bits()));
        let run = self.interpreters[0].run_or_spin(callee, &world, FUEL);
        let mut sample = Sample::new(input.clone(), run);
        sample.vague = vague;
        // In other formats, as after `llvm.trap`, nothing looks at memory once a program has trapped.
        if self.pass.dialect().language.is_foreign()
            && matches!(sample.behaviour.ending, Ending::Trapped(_))
        {
            sample.behaviour.globals.clear();
        }
        sample
    }

    /// Finds an unmodelled construct that might allow the difference seen on `input`.
    fn excuse(&self, input: &Input) -> Option<BlindSpot> {
        let [old, new] = self.modules.map(|module| input.callee(module).map(Symbol::Function));
        BlindSpot::against_refutation(self.modules[0], self.modules[1], [old?, new?])
    }
}

impl<'a> Side<'a> {
    fn new(text: &'a str, imported: &'a Imported, has_dispatcher: bool) -> Side<'a> {
        let module = &imported.module;
        let symbols = module.symbols().map(|symbol| (&**module.name(symbol), symbol)).collect();
        Side {
            text,
            imported,
            symbols,
            shared: has_dispatcher.then(|| Interpreter::new(module, 0)),
        }
    }

    /// Whether `name` is still exported. Not every format can mark a function so, so any function counts.
    fn exports(&self, name: &str) -> bool {
        self.symbols.get(name).is_some_and(|&symbol| {
            matches!(symbol, Symbol::Function(_))
                || self.imported.module.linkage(symbol) == Linkage::Exported
        })
    }

    /// A hash of a program, and one of its opcodes as they were written, which tells apart some that are read as the same IR.
    fn identity(&self, part: &Module) -> [u64; 2] {
        let of = |function: &Function| match self.symbols.get(&*function.name) {
            Some(&Symbol::Function(id)) => self.imported.opcodes[id],
            _ => 0,
        };
        [part.fingerprint(), part.functions.values().map(of).fold(0, u64::wrapping_add)]
    }

    /// A module with the symbols of these `names`, exported, and everything that they use.
    fn part(&self, names: &[&str]) -> Result<Module, &'a SourceError> {
        let roots: Vec<Symbol> =
            names.iter().filter_map(|name| self.symbols.get(name)).copied().collect();
        let mut part = self.imported.part(&roots)?;
        for function in
            part.functions.values_mut().filter(|function| names.contains(&&*function.name))
        {
            function.linkage = Linkage::Exported;
        }
        Ok(part)
    }
}
