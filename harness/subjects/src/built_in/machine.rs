//! Runs machine code in the sandbox, and converts the outcome to a [`Behaviour`] that can be compared
//! with the interpreter's.

use std::io;
use std::time::Duration;

use phizz_case::{Allowance, Input, Sample};
use phizz_execute::{Call, CallResult, Exit, Image, Resource, Runner};
use phizz_interpreter::{
    Behaviour, Bits, Contents, Dealings, Ending, GlobalState, Limit, Observed, Pointer,
};
use phizz_ir::runtime::{Executable, MAX_OUTPUT_BYTES};
use phizz_ir::{Linkage, Module, Type};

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

    /// Converts an outcome. Raw bytes do not show which are pointers, so `expected` says where to look.
    fn observe(
        &self,
        outcome: CallResult,
        result_types: &[Type],
        expected: Option<&Behaviour>,
    ) -> Behaviour {
        let expected_pointer = |index: usize| match &expected?.ending {
            Ending::Returned(results)
                if let Some(Observed::Pointer(pointer)) = results.get(index) =>
            {
                Some(pointer)
            }
            _ => None,
        };
        let result = |(index, (ty, &bits)): (usize, (Type, &u64))| match ty {
            Type::Ptr => {
                Observed::Pointer(self.pointer(bits, &outcome.heap, expected_pointer(index)))
            }
            // The rest of an `i1`'s byte is kept, since the ABI wants it to be zero.
            Type::I1 => {
                Observed::Int(ty, Bits { value: u128::from(bits as u8), ..Bits::default() })
            }
            _ => Observed::Int(ty, Bits { value: u128::from(bits) & ty.mask(), ..Bits::default() }),
        };
        let ending = match outcome.exit {
            Exit::Returned(results) => Ending::Returned(
                result_types
                    .iter()
                    .flat_map(|ty| ty.lanes())
                    .zip(&results)
                    .enumerate()
                    .map(result)
                    .collect(),
            ),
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
        let globals = exported.zip(&outcome.globals).map(|(global, bytes)| {
            let states = expected.iter().flat_map(|expected| &expected.globals);
            let pointers = states
                .filter(|state| state.name == global.name)
                .flat_map(|state| &state.contents.pointers);
            let read = |(offset, pointer): &(usize, Pointer)| {
                let address = u64::from_le_bytes(*bytes.get(*offset..)?.first_chunk()?);
                Some((*offset, self.pointer(address, &outcome.heap, Some(pointer))))
            };
            let contents = Contents {
                bytes: bytes.iter().map(|&value| Bits { value, ..Bits::default() }).collect(),
                pointers: pointers.filter_map(read).collect(),
            };
            GlobalState { name: global.name.clone(), contents }
        });
        let dealings = Dealings::default();
        Behaviour { ending, globals: globals.collect(), output: outcome.output, dealings }
    }

    /// An address outside its object could be mistaken for one in another object, so `expected` is tried first.
    fn pointer(&self, address: u64, heap: &[(u64, u64)], expected: Option<&Pointer>) -> Pointer {
        let symbols = self.module.symbols().map(|symbol| {
            let object = self.image.object(self.executable, symbol);
            let is_exported = self.module.linkage(symbol) == Linkage::Exported;
            (is_exported.then(|| self.module.name(symbol).clone()), object.address, object.size)
        });
        let mut inside = None;
        for (name, start, size) in
            symbols.chain(heap.iter().map(|&(start, size)| (None, start, size)))
        {
            let offset = address.wrapping_sub(start);
            let reading = Pointer::Into { name, offset: offset as i64 };
            if Some(&reading) == expected {
                return reading;
            }
            inside = inside.or((offset <= size).then_some(reading));
        }
        inside.filter(|_| expected != Some(&Pointer::Raw(address))).unwrap_or(Pointer::Raw(address))
    }
}
