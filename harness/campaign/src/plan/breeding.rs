//! Makes a new program for a guided campaign, out of two that it has kept.

use arbitrary::Unstructured;
use phizz_case::{INPUT_ENTROPY, MUTANT_FUEL, Purpose, Reference, Sample, Seed, Watch, stage};
use phizz_generators::{Features, Program, Unit, edit_phis, mutate, mutate_blocks, rewire, splice};
use phizz_interpreter::{Coverage, Interpreter};
use phizz_ir::{Block, FuncId, Module, text};
use serde::{Deserialize, Serialize};

use super::{Draft, Plan, ProgramText};

/// This is more random bytes than one program's mutations read.
const ENTROPY: usize = 4096;

/// Two kept programs. The host is the one that is mutated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parents {
    pub(crate) host: ProgramText,
    /// Where spliced code comes from. With none, the host runs as it is.
    pub(crate) donor: Option<ProgramText>,
    /// Whether the host is one of the user's own.
    pub(crate) is_a_file: bool,
}

impl Parents {
    /// Counts their lines, which are at least as many as their instructions.
    pub(crate) fn size(&self) -> usize {
        self.donor.iter().chain([&self.host]).map(|it| it.text.lines().count()).sum()
    }
}

impl Plan {
    /// Splicing only adds, so without a limit the corpus would grow ever slower to run.
    pub(crate) fn largest_parent(&self) -> usize {
        2 * self.generator.size + 40
    }

    pub(crate) fn breed(&self, program: u64, parents: &Parents, watch: &Watch<'_>) -> Draft {
        let seed = Seed(self.seed);
        let entropy = seed.bytes(Purpose::Breeding, program, ENTROPY);
        let input_bytes = seed.bytes(Purpose::Inputs, program, INPUT_ENTROPY);
        let (bytes, mut chance) =
            (&mut Unstructured::new(&entropy), seed.random(Purpose::Other, program));
        let as_text = parents.host.is_unit || self.mutates_text() && chance.bool();
        if let Some(unit) = as_text.then(|| self.breed_unit(parents, bytes)).flatten() {
            let program = Program::of_unit(unit, Features::default());
            return Draft {
                program,
                bytes_used: 0,
                input_bytes,
                is_mutant: true,
                unchanged_runs: None,
            };
        }
        let (mut module, mut unchanged_runs) = (read(&parents.host), None);
        if let Some(donor) = &parents.donor {
            let donor = if donor.is_unit { &parents.host } else { donor };
            match chance.u8(..10) {
                0 | 1 => mutate(&mut module, bytes),
                2 | 3 => rewire(&mut module, bytes),
                4 | 5 => {
                    module.functions.values_mut().for_each(|function| edit_phis(function, bytes))
                }
                6 | 7 => {
                    let blocks = module.functions.iter().flat_map(|(id, function)| {
                        function.cfg().reachable_blocks().into_iter().map(move |block| (id, block))
                    });
                    let blocks: Vec<(FuncId, Block)> = blocks.collect();
                    splice(&mut module, &blocks, &read(donor), bytes);
                }
                // Change only code that some inputs never reach, which the compiler cannot know. This is
                // equivalence modulo inputs, from Le, Afshari and Su.
                _ => {
                    watch.untimed(stage::INTERPRETER);
                    let mut samples =
                        Reference::explore_mutant(&module, &mut Unstructured::new(&input_bytes))
                            .samples;
                    chance.shuffle(&mut samples);
                    samples.truncate(chance.usize(1..=8));
                    let blocks = never_entered(&module, &samples);
                    watch.timed(stage::GENERATOR);
                    mutate_blocks(&mut module, &blocks, bytes);
                    if chance.bool() {
                        splice(&mut module, &blocks, &read(donor), bytes);
                    }
                    unchanged_runs = Some(samples);
                }
            }
        }
        module.canonicalize();
        let program = Program::of(module);
        Draft {
            program,
            bytes_used: 0,
            input_bytes,
            is_mutant: parents.donor.is_some(),
            unchanged_runs,
        }
    }

    /// Mutates the host as LLVM text.
    fn breed_unit(&self, parents: &Parents, bytes: &mut Unstructured<'_>) -> Option<Unit> {
        let mut unit_of = |parent: &ProgramText| match parent.is_unit {
            true => Unit::parse(&parent.text),
            false => self.unit_of(read(parent), bytes),
        };
        let host = unit_of(&parents.host)?;
        let donor = parents.donor.as_ref().and_then(unit_of).unwrap_or_else(|| host.clone());
        Some(self.mutant_of(host, &donor, bytes))
    }
}

fn read(program: &ProgramText) -> Module {
    text::parse(&program.text).expect("the corpus has been read before")
}

fn never_entered(module: &Module, samples: &[Sample]) -> Vec<(FuncId, Block)> {
    let (interpreter, mut coverage) = (Interpreter::new(module, 0), Coverage::default());
    for (input, callee) in
        samples.iter().filter_map(|Sample { input, .. }| Some((input, input.callee(module)?)))
    {
        coverage.absorb(&interpreter.run(callee, &input.bits(), MUTANT_FUEL).coverage);
    }
    interpreter.blocks_not_reached(&coverage)
}
