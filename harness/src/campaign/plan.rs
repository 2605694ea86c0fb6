//! What case number N is. It follows from the plan and N alone: no thread, clock or earlier case
//! has any say.

use arbitrary::Unstructured;
use phizz_generators::{Options, Program, generate, parallel_move};
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::Plants;

use crate::case::{Config, Drill};
use crate::check::Reference;

/// Compiling with Cranelift and choosing inputs are shared among this many configurations.
pub(crate) const CASES_PER_PROGRAM: u64 = 4;

/// Enough for every candidate input of a function with many parameters.
const INPUT_ENTROPY: usize = 4096;

/// A drill has up to this many locations, and needs no more than this many bytes.
const DRILL_LOCATIONS: usize = 10;
const DRILL_ENTROPY: usize = 256;

/// One case in this many is proved, which takes about a tenth of a campaign's time.
const PROOF_INTERVAL: u64 = 256;

/// Which cases have their edits proved.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Proving {
    /// Every case
    All,
    /// A fixed share, for about a tenth of the time
    Sample,
    /// None
    Off,
}

#[derive(Clone)]
pub struct Plan {
    pub seed: u64,
    pub generator: Options,
    /// The passes that configurations draw from.
    pub passes: Vec<Pass>,
    pub proving: Proving,
    pub plants: Plants,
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
    Drill,
}

impl Plan {
    /// The default campaign.
    pub fn new(seed: u64) -> Plan {
        Plan {
            seed,
            generator: Options::default(),
            passes: PASSES.to_vec(),
            proving: Proving::Sample,
            plants: Plants::default(),
        }
    }

    pub fn trial(&self, program: u64) -> Trial {
        let program_bytes = self.bytes(Stream::Program, program, self.generator.entropy_needed());
        let input_bytes = self.bytes(Stream::Inputs, program, INPUT_ENTROPY);
        Trial {
            program: generate(&mut Unstructured::new(&program_bytes), &self.generator),
            input_bytes,
        }
    }

    pub fn config(&self, case: u64) -> Config {
        let prove = match self.proving {
            Proving::Sample => case.is_multiple_of(PROOF_INTERVAL),
            other => other == Proving::All,
        };
        Config { prove, ..Config::draw(&mut self.random(Stream::Config, case), &self.passes) }
    }

    pub fn drill(&self, case: u64) -> Drill {
        let bytes = self.bytes(Stream::Drill, case, DRILL_ENTROPY);
        Drill(parallel_move(
            &mut Unstructured::new(&bytes[1..]),
            1 + usize::from(bytes[0]) % DRILL_LOCATIONS,
        ))
    }

    fn bytes(&self, stream: Stream, number: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.random(stream, number).fill(&mut bytes);
        bytes
    }

    /// Each part is hashed in, so that nearby seeds and numbers give unrelated streams.
    fn random(&self, stream: Stream, number: u64) -> fastrand::Rng {
        let mix = |state: u64, part: u64| fastrand::Rng::with_seed(state ^ part).u64(..);
        fastrand::Rng::with_seed([self.seed, stream as u64, number].into_iter().fold(0, mix))
    }
}
