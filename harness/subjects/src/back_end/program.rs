//! Runs one program of a loaded object on its inputs, and compares each run with the interpreter's.

use std::time::Duration;

use phizz_case::{Failure, FailureKind, Input, Language, Oracle, Sample, lanes_of};
use phizz_formats::llvm::exit_status;
use phizz_guest::{Call, End, Guest};
use phizz_interpreter::{Behaviour, BlindSpot, Ending, Limit, Observed};
use phizz_ir::{Linkage, Module, Symbol, TrapKind};

use super::BackEnd;
use super::entry::{Entry, bytes_of, results_in};
use super::examine::Manner;
use crate::dialect::defined_runs;
use crate::observe::{Object, Observer};
use crate::tally::Tally;
use crate::transform::{LOST_EXPORT, Setback};

/// A call may take this much processor time, in which qemu also has to translate it.
const BASE_TIME: Duration = Duration::from_millis(25);
const TIME_PER_STEP: Duration = Duration::from_micros(20);
/// One that takes longer gets this many times as much, before it counts as a hang.
const RETRY_FACTOR: u32 = 10;

pub(super) struct Program<'a> {
    pub(super) back_end: &'a BackEnd,
    pub(super) manner: &'a Manner,
    /// The program as it was read back, with the `prefix` that its names have in the object.
    pub(super) module: Module,
    pub(super) prefix: &'a str,
    pub(super) entries: &'a [Entry],
}

/// What running one program has shown.
#[derive(Default)]
pub(super) struct Verdict {
    pub(super) setback: Option<Setback>,
    /// The run that went wrong, as it should have been and as it was.
    pub(super) evidence: Option<(Sample, Behaviour)>,
    pub(super) tally: Tally,
}

impl Verdict {
    pub(super) fn of(setback: Setback) -> Verdict {
        Verdict { setback: Some(setback), ..Verdict::default() }
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        self.setback.as_ref()?.failure()
    }
}

impl AsMut<Option<Setback>> for Verdict {
    fn as_mut(&mut self) -> &mut Option<Setback> {
        &mut self.setback
    }
}

impl Program<'_> {
    pub(super) fn judge(&self, guest: &mut Guest, inputs: &[Input]) -> anyhow::Result<Verdict> {
        let (name, module) = (self.back_end.name(), &self.module);
        let exports =
            module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported);
        let entries = self.entries.iter().map(|entry| format!("{}{}", self.prefix, entry.name));
        let mut needed = exports.map(|symbol| module.name(symbol).to_string()).chain(entries);
        if let Some(lost) = needed.find(|name| guest.image().symbol(name).is_none()) {
            if lost.contains('\\') {
                let why = format!("the name `{}` has escapes", &lost[self.prefix.len()..]);
                return Ok(Verdict::of(Setback::Unsupported(why)));
            }
            let message =
                format!("what {name} writes does not define `{}`", &lost[self.prefix.len()..]);
            let failure = Failure::new(FailureKind::InvalidIr, Oracle::Verifier, name, message);
            return Ok(Verdict::of(Setback::Failure(failure.at(LOST_EXPORT))));
        }
        let (samples, mut verdict) = (defined_runs(module, inputs.iter()), Verdict::default());
        verdict.tally.discarded = (inputs.len() - samples.len()) as u64;
        let exported = |name: &str| {
            let symbol = module.symbols().find(|&symbol| **module.name(symbol) == *name)?;
            (module.linkage(symbol) == Linkage::Exported).then(|| module.name(symbol).clone())
        };
        let symbols = guest.image().symbols(self.prefix);
        let symbols = Vec::from_iter(symbols.map(|(name, range)| (exported(name), range)));
        for sample in samples {
            let mut actual = self.run(guest, &symbols, &sample, 1)?;
            if actual.as_ref().is_ok_and(|it| it.ending == Ending::Exhausted(Limit::Fuel))
                && !self.manner.is_hasty
            {
                actual = self.run(guest, &symbols, &sample, RETRY_FACTOR)?;
            }
            let actual = match actual {
                Ok(actual) => actual,
                Err(why) => {
                    return Ok(Verdict { setback: Some(Setback::Unsupported(why)), ..verdict });
                }
            };
            verdict.tally.count_run(&sample, &actual);
            if let Some(failure) = sample.failure(Oracle::MachineCode, name, &actual) {
                let doubt = guest.doubt(self.prefix).map(Setback::Unsupported);
                verdict.setback = doubt.or_else(|| Some(self.setback(failure, &sample, &actual)));
                verdict.evidence = Some((sample, actual));
                break;
            }
        }
        Ok(verdict)
    }

    fn setback(&self, failure: Failure, sample: &Sample, actual: &Behaviour) -> Setback {
        let entry = Symbol::Function(sample.input.callee(&self.module).expect("it has been run"));
        match (
            BlindSpot::against_refutation(&self.module, &self.module, [entry; 2]),
            &actual.ending,
        ) {
            (Some(spot), _) => Setback::Unsupported(spot.to_string()),
            // What is in brackets, such as the name of a register, varies from one program to the next.
            (None, Ending::Corrupted(what)) => {
                Setback::Failure(failure.at(what.split(" (").next().unwrap_or(what)))
            }
            (None, _) => Setback::Failure(failure),
        }
    }

    /// The inner error says why the run cannot be judged.
    fn run(
        &self,
        guest: &mut Guest,
        symbols: &[Object],
        sample: &Sample,
        patience: u32,
    ) -> anyhow::Result<Result<Behaviour, String>> {
        let (input, expected) = (&sample.input, &sample.behaviour);
        let entry = self
            .entries
            .iter()
            .find(|entry| input.function[self.prefix.len()..] == *entry.function);
        let entry = entry.expect("each function that is called has an entry");
        let callee =
            &self.module.functions[input.callee(&self.module).expect("it has been interpreted")];
        let lanes = lanes_of(callee.result_types().to_vec());
        let (arguments, mut buffer) = entry.split(&input.arguments);
        // The results start as junk, in case one is never stored.
        buffer.resize(buffer.len() + bytes_of(&lanes), 0xA9);
        let outcome = guest.call(&Call {
            function: &format!("{}{}", self.prefix, entry.name),
            arguments,
            buffer: (!entry.is_direct()).then_some(buffer),
            result: lanes.first().copied().filter(|_| entry.is_direct()),
            is_result_open: matches!(&expected.ending, Ending::Returned(results) if !results.iter().all(Observed::is_known)),
            extension: self.manner.extension,
            prefix: self.prefix,
            time: (BASE_TIME + TIME_PER_STEP * sample.steps as u32) * patience,
            max_output: sample.allowance().output,
        })?;

        let heap = outcome.heap.into_iter().map(|range| (None, range));
        let objects = symbols.iter().cloned().chain(heap).collect();
        let observer = Observer { objects, expected: Some(expected) };
        let ending = match outcome.end {
            End::Unsupported(why) => return Ok(Err(why)),
            End::Returned(result) => {
                let results = if entry.is_direct() {
                    Vec::from_iter(result)
                } else {
                    results_in(&outcome.buffer, &lanes)
                };
                observer.returned(lanes.into_iter().zip(results))
            }
            // An object does not say which of Cranelift's traps is which.
            End::Trapped(_)
                if self.back_end.language() == Language::Clif
                    && matches!(expected.ending, Ending::Trapped(_)) =>
            {
                expected.ending.clone()
            }
            End::Trapped(what) => Ending::Crashed(what),
            End::Other(Ending::Exited(status)) => {
                let trap =
                    TrapKind::ALL.into_iter().find(|&kind| status == exit_status(kind).into());
                trap.map_or(Ending::Exited(status), Ending::Trapped)
            }
            End::Other(ending) => ending,
        };
        let mut globals = Vec::new();
        for (name, range) in expected
            .globals
            .iter()
            .filter_map(|it| Some((&it.name, guest.image().symbol(&it.name)?)))
        {
            globals.push(observer.global(name, &guest.read(range)));
        }
        Ok(Ok(Behaviour {
            ending,
            output: outcome.output,
            globals,
            dealings: expected.dealings.clone(),
        }))
    }
}
