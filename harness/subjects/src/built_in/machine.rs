//! Runs machine code in the sandbox, and converts the outcome to a [`Behaviour`] that can be compared
//! with the interpreter's.

use std::io;
use std::time::Duration;

use phizz_case::{Allowance, Input, Sample};
use phizz_execute::{Call, CallResult, Exit, Image, Object, Resource, Runner};
use phizz_interpreter::{Behaviour, Dealings, Ending, Limit};
use phizz_ir::runtime::{Executable, MAX_OUTPUT_BYTES};
use phizz_ir::{Linkage, Module, Type};

use crate::observe::Observer;

/// The least time that a batch is allowed, however little it has to do.
const BASE_TIME: Duration = Duration::from_millis(10);

/// How many times longer a slow run is allowed on its second try, before it counts as a hang.
const RETRY_FACTOR: u32 = 20;

pub(super) struct Loaded<'a> {
    pub(super) module: &'a Module,
    pub(super) image: &'a Image,
    pub(super) executable: &'a Executable,
}

impl Loaded<'_> {
    /// Runs `samples` in order. A run that crashes or exhausts a limit may end the batch, so there may be
    /// fewer results.
    pub(super) fn run_like(
        &self,
        runner: &mut Runner,
        samples: &[Sample],
        is_patient: bool,
    ) -> io::Result<Vec<Behaviour>> {
        let calls: Vec<_> =
            samples.iter().map(|sample| (&sample.input, Some(&sample.behaviour))).collect();
        let time = BASE_TIME + samples.iter().map(|sample| sample.allowance().time).sum();
        let output = samples.iter().map(|sample| sample.allowance().output).max().unwrap_or(0);
        self.run(
            runner,
            &calls,
            Allowance {
                time: time.saturating_mul(if is_patient { RETRY_FACTOR } else { 1 }),
                output,
            },
        )
    }

    pub(super) fn run(
        &self,
        runner: &mut Runner,
        runs: &[(&Input, Option<&Behaviour>)],
        allowance: Allowance,
    ) -> io::Result<Vec<Behaviour>> {
        let arguments: Vec<Vec<u128>> = runs.iter().map(|(input, _)| input.bits()).collect();
        let calls: Vec<Call<'_>> = std::iter::zip(runs, &arguments)
            .map(|((input, _), arguments)| Call {
                function: input.callee(self.module).expect("the module has been interpreted"),
                arguments,
            })
            .collect();
        let output = allowance.output.min(MAX_OUTPUT_BYTES);
        let outcomes =
            runner.run(self.module, self.image, self.executable, &calls, allowance.time, output)?;
        let observe = |((outcome, call), &(_, expected)): (
            (CallResult, &Call<'_>),
            &(&Input, Option<&Behaviour>),
        )| {
            self.observe(outcome, self.module.functions[call.function].result_types(), expected)
        };
        Ok(outcomes.into_iter().zip(&calls).zip(runs).map(observe).collect())
    }

    fn observe(
        &self,
        outcome: CallResult,
        result_types: &[Type],
        expected: Option<&Behaviour>,
    ) -> Behaviour {
        let symbols = self.module.symbols().map(|symbol| {
            let Object { address, size, .. } = self.image.object(self.executable, symbol);
            let is_exported = self.module.linkage(symbol) == Linkage::Exported;
            (is_exported.then(|| self.module.name(symbol).clone()), address..address + size)
        });
        let heap = outcome.heap.iter().map(|&(start, size)| (None, start..start + size));
        let observer = Observer { objects: symbols.chain(heap).collect(), expected };
        // The rest of an `i1`'s byte is kept, since the ABI wants it to be zero.
        let result = |(ty, bits): (Type, u64)| (ty, u128::from(bits) & ty.mask().max(0xFF));
        let ending = match outcome.exit {
            Exit::Returned(results) => observer
                .returned(result_types.iter().flat_map(|ty| ty.lanes()).zip(results).map(result)),
            Exit::Trapped(kind) => Ending::Trapped(kind),
            Exit::Exhausted(Resource::Time) => Ending::Exhausted(Limit::Fuel),
            Exit::Exhausted(Resource::Stack) => Ending::Exhausted(Limit::Stack),
            Exit::Exhausted(Resource::Heap) => Ending::Exhausted(Limit::Heap),
            Exit::Exhausted(Resource::Output) => Ending::Exhausted(Limit::Output),
            Exit::Crashed(what) => Ending::Crashed(what),
            Exit::Corrupted(what) => Ending::Corrupted(what),
        };
        let exported =
            self.module.globals.values().filter(|global| global.linkage == Linkage::Exported);
        let globals = exported
            .zip(&outcome.globals)
            .map(|(global, bytes)| observer.global(&global.name, bytes));
        let dealings = Dealings::default();
        Behaviour { ending, globals: globals.collect(), output: outcome.output, dealings }
    }
}
