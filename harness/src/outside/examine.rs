//! One run of the tool on a batch, and what it shows of each program.

use std::time::Duration;

use anyhow::{Context, anyhow};
use phizz_formats::{Imported, Reading};
use phizz_ir::{Linkage, Module, SourceError, Symbol};
use phizz_oracles::interpreter::Interpreter;
use phizz_oracles::{Behaviour, Ending};
use rustc_hash::FxHashMap;

use super::batch::Batch;
use super::tool::{Runner, printable, without_particulars};
use super::{Outside, Tool, poison};
use crate::case::{CaseFile, Language, import};
use crate::check::{FUEL, Failure, Kind, Oracle, Sample};

pub(super) const LOST_EXPORT: &str = "lost export";

/// A batch gets one program's time again for each so many programs.
const PROGRAMS_PER_TIMEOUT: u32 = 64;

pub(crate) struct Examiner<'a> {
    pub(super) outside: &'a Outside,
    pub(super) runner: Runner<'a>,
    /// The outside pass's own, unless it is being bisected.
    pub(super) tool: Tool,
    /// What the tool may take on one program.
    pub(super) timeout: Duration,
}

pub(super) struct Examination {
    /// What the tool wrote, and said.
    pub(super) output: String,
    pub(super) errors: String,
    /// For each program, unless the whole batch came to nothing.
    pub(super) outcomes: Result<Vec<Outcome>, Setback>,
}

pub(super) enum Setback {
    Failure(Failure),
    /// Why the tool's answer cannot be judged.
    Unsupported(String),
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) setback: Option<Setback>,
    /// The program before and after, if the tool changed it.
    pub(super) edit: Option<[Module; 2]>,
    pub(super) compared: u64,
    pub(super) undecided: u64,
    /// Inputs on which the text that the tool was given is undefined.
    pub(super) discarded: u64,
    /// The run that went wrong, as it should have been and as it was.
    pub(super) evidence: Option<(Sample, Behaviour)>,
    /// Where the poison arose, if that is all that is wrong with it.
    pub(super) poison: Option<poison::Origin>,
}

/// A batch as it was read, before the tool or after.
struct Side<'a> {
    imported: &'a Imported,
    symbols: FxHashMap<&'a str, Symbol>,
    /// Where every call goes through one `@main`, one interpreter serves them all.
    shared: Option<Interpreter<'a>>,
}

impl Examination {
    /// The outcome for a batch of one.
    pub(super) fn into_outcome(self) -> Outcome {
        self.outcomes.map_or_else(
            |setback| Outcome { setback: Some(setback), ..Outcome::default() },
            |mut outcomes| outcomes.swap_remove(0),
        )
    }
}

impl Setback {
    pub(super) fn is_hang(&self) -> bool {
        matches!(self, Setback::Failure(failure) if failure.is_a_compilers_hang())
    }
}

impl Outcome {
    pub(super) fn failure(&self) -> Option<&Failure> {
        if let Some(Setback::Failure(failure)) = &self.setback { Some(failure) } else { None }
    }
}

impl<'a> Examiner<'a> {
    pub(crate) fn new(
        outside: &'a Outside,
        is_cancelled: &'a (dyn Fn() -> bool + Sync),
    ) -> Examiner<'a> {
        Examiner {
            outside,
            runner: Runner::new(outside, is_cancelled),
            tool: outside.tool.clone(),
            timeout: outside.timeout,
        }
    }

    /// How `case` fails on its own, if it does. One that the format cannot say does not.
    pub(super) fn failure(&mut self, case: &CaseFile) -> anyhow::Result<Option<Failure>> {
        if self.outside.dialect.write(&case.module).is_err() {
            return Ok(None);
        }
        Ok(self.examine(&[case])?.into_outcome().failure().cloned())
    }

    pub(super) fn examine(&mut self, cases: &[&CaseFile]) -> anyhow::Result<Examination> {
        let (dialect, name) = (&self.outside.dialect, self.outside.name());
        let batch = Batch::new(cases, dialect.language);
        let input = dialect.write(&batch.module)?;
        let before = import(&input, dialect.language, Reading::Strict).and_then(|before| {
            before.gaps.first().map(|(_, why)| why.clone()).map_or(Ok(before), Err)
        });
        let before = before.map_err(|error| anyhow!(error.with_line(&input)));
        let before = before.context("phizz cannot read a program that it wrote")?;

        let timeout = self.timeout.saturating_mul(1 + cases.len() as u32 / PROGRAMS_PER_TIMEOUT);
        let answer = self.runner.run(&self.tool, &input, timeout)?;
        let output = answer.text.clone().unwrap_or_default();
        let after = answer.text.map_err(Setback::Failure).and_then(|_| {
            let after = import(&output, dialect.language, Reading::Strict)
                .map_err(|error| unreadable(name, &error, &output))?;
            let gap = after
                .gaps
                .first()
                .filter(|_| batch.has_dispatcher)
                .map(|(_, why)| unreadable(name, why, &output));
            gap.map_or(Ok(after), Err)
        });
        let outcomes = after.map(|after| {
            let sides = [&before, &after].map(|imported| Side::new(imported, batch.has_dispatcher));
            (0..cases.len()).map(|index| self.compare(&batch, index, &sides, &output)).collect()
        });
        Ok(Examination { output, errors: printable(&answer.errors), outcomes })
    }

    fn compare(
        &self,
        batch: &Batch<'_>,
        index: usize,
        [before, after]: &[Side<'_>; 2],
        output: &str,
    ) -> Outcome {
        let (case, name, prefix) = (batch.cases[index], self.outside.name(), batch.prefix(index));
        let exported = case
            .module
            .symbols()
            .filter(|&symbol| case.module.linkage(symbol) == Linkage::Exported);
        let names: Vec<String> =
            exported.map(|symbol| format!("{prefix}{}", case.module.name(symbol))).collect();
        let names: Vec<&str> = names
            .iter()
            .map(String::as_str)
            .filter(|name| before.symbols.contains_key(name))
            .collect();
        let (old, new) = match before.part(&names).and_then(|old| Ok((old, after.part(&names)?))) {
            Ok(parts) => parts,
            Err(why) => {
                return Outcome {
                    setback: Some(unreadable(name, why, output)),
                    ..Outcome::default()
                };
            }
        };

        if let Some(lost) = names.iter().find(|name| !after.exports(name)) {
            let message = format!("@{} is gone, or no longer exported", &lost[prefix.len()..]);
            let failure =
                Failure::new(Kind::InvalidIr, Oracle::Verifier, name, message).at(LOST_EXPORT);
            return Outcome { setback: Some(Setback::Failure(failure)), ..Outcome::default() };
        }
        let mut outcome = Outcome::default();
        let own =
            [&old, &new].map(|part| (!batch.has_dispatcher).then(|| Interpreter::new(part, 0)));
        let [(original, old_module), (changed, new_module)] =
            [(before, &own[0], &old), (after, &own[1], &new)].map(|(side, own, part)| {
                own.as_ref().map_or_else(
                    || (side.shared.as_ref(), &side.imported.module),
                    |own| (Some(own), part),
                )
            });
        for (input, _) in &case.runs {
            let Some(((callee, input), (original, changed))) =
                batch.input(index, input).translated(old_module).zip(original.zip(changed))
            else {
                continue;
            };
            let sample = Sample::new(input.clone(), original.run(callee, &input.bits(), FUEL));
            if !sample.behaviour.is_defined() {
                outcome.discarded += 1;
                continue;
            }
            let Some(callee) = input.callee(new_module) else {
                outcome.setback =
                    Some(Setback::Failure(Failure::lost_export(name, &input).at(LOST_EXPORT)));
                break;
            };
            let sample = self.as_observed(sample);
            let actual = sample.rerun(changed, callee, sample.generous_fuel());
            if sample.is_decided_by(&actual) {
                outcome.compared += 1;
            } else {
                outcome.undecided += 1;
            }
            if let Some(mut failure) = sample.failure(Oracle::Interpreter, name, &actual) {
                if self.outside.dialect.language == Language::Llvm
                    && let Some(origin) = poison::origin(new_module, &sample, output)
                {
                    (failure, outcome.poison) = (origin.explain(failure), Some(origin));
                }
                (outcome.setback, outcome.evidence) =
                    (Some(Setback::Failure(failure)), Some((sample, actual)));
                break;
            }
        }
        drop(own);
        let has_changed =
            old.fingerprint() != new.fingerprint() || before.opcodes(&old) != after.opcodes(&new);
        outcome.edit = has_changed.then_some([old, new]);
        outcome
    }

    /// In other formats, as after `llvm.trap`, nothing looks at memory once a program has trapped.
    fn as_observed(&self, mut sample: Sample) -> Sample {
        if self.outside.dialect.language.is_foreign()
            && matches!(sample.behaviour.ending, Ending::Trapped(_))
        {
            sample.behaviour.globals.clear();
        }
        sample
    }
}

fn unreadable(tool: &str, error: &SourceError, output: &str) -> Setback {
    if error.is_unsupported {
        let start = output[..error.span.start].rfind('\n').map_or(0, |end| end + 1);
        let line = output[start..].lines().next().unwrap_or_default();
        return Setback::Unsupported(printable(&format!(
            "{}: `{:.100}`",
            error.with_line(output),
            line.trim()
        )));
    }
    let message =
        printable(&format!("what {tool} writes is not valid, at {}", error.with_line(output)));
    Setback::Failure(
        Failure::new(Kind::InvalidIr, Oracle::Verifier, tool, message)
            .at(without_particulars(&error.message)),
    )
}

impl<'a> Side<'a> {
    fn new(imported: &'a Imported, has_dispatcher: bool) -> Side<'a> {
        let module = &imported.module;
        let symbols = module.symbols().map(|symbol| (&**module.name(symbol), symbol)).collect();
        Side { imported, symbols, shared: has_dispatcher.then(|| Interpreter::new(module, 0)) }
    }

    /// Not every format can say that a function is exported, so it need only be there.
    fn exports(&self, name: &str) -> bool {
        self.symbols.get(name).is_some_and(|&symbol| {
            matches!(symbol, Symbol::Function(_))
                || self.imported.module.linkage(symbol) == Linkage::Exported
        })
    }

    /// A sum over the opcodes as they were written, which tells apart some that are read as the same IR.
    fn opcodes(&self, part: &Module) -> u64 {
        let of = |function: &phizz_ir::Function| match self.symbols.get(&*function.name) {
            Some(&Symbol::Function(id)) => self.imported.opcodes[id],
            _ => 0,
        };
        part.functions.values().map(of).fold(0, u64::wrapping_add)
    }

    /// Those of `names` that are there, exported, and all that they lead to.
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
