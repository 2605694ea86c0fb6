//! What case number N is. It follows from the plan and N alone: no thread, clock or earlier case
//! has any say.

use arbitrary::Unstructured;
use phizz_generators::{Options, Program, generate};
use phizz_passes::optimize::{PASSES, Pass};

use crate::case::Config;
use crate::check::Reference;

/// Compiling with Cranelift and choosing inputs are shared among this many configurations.
pub(crate) const CASES_PER_PROGRAM: u64 = 4;

/// Enough for every candidate input of a function with many parameters.
const INPUT_ENTROPY: usize = 4096;

#[derive(Clone)]
pub struct Plan {
    pub seed: u64,
    pub generator: Options,
    /// The passes that configurations draw from.
    pub passes: Vec<Pass>,
}

/// A generated program, and the bytes that its inputs come from.
pub struct Trial {
    pub program: Program,
    input_bytes: Vec<u8>,
}

impl Trial {
    pub fn reference(&self) -> Reference<'_> {
        Reference::explore(&self.program.module, &mut Unstructured::new(&self.input_bytes))
    }
}

/// What random numbers are for. Each use has a stream of its own.
#[derive(Clone, Copy)]
enum Stream {
    Program,
    Inputs,
    Config,
}

impl Plan {
    /// The default campaign.
    pub fn new(seed: u64) -> Plan {
        Plan { seed, generator: Options::default(), passes: PASSES.to_vec() }
    }

    pub fn trial(&self, program: u64) -> Trial {
        let bytes = |stream: Stream, length: usize| {
            let mut bytes = vec![0; length];
            self.random(stream, program).fill(&mut bytes);
            bytes
        };
        let program_bytes = bytes(Stream::Program, self.generator.entropy_needed());
        let program = generate(&mut Unstructured::new(&program_bytes), &self.generator);
        Trial { program, input_bytes: bytes(Stream::Inputs, INPUT_ENTROPY) }
    }

    pub fn config(&self, case: u64) -> Config {
        Config::draw(&mut self.random(Stream::Config, case), &self.passes)
    }

    /// Each part is hashed in, so that nearby seeds and numbers give unrelated streams.
    fn random(&self, stream: Stream, number: u64) -> fastrand::Rng {
        let mix = |state: u64, part: u64| fastrand::Rng::with_seed(state ^ part).u64(..);
        fastrand::Rng::with_seed([self.seed, stream as u64, number].into_iter().fold(0, mix))
    }
}
