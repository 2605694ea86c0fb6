//! Runs phizz's own compiler up to its back end: into SSA, through a case's passes, and sometimes out of
//! SSA.

use arbitrary::Unstructured;
use phizz_case::{Config, Deconstruction};
use phizz_generators::edit_phis;
use phizz_ir::moves::Sequence;
use phizz_ir::text::Names;
use phizz_ir::{Claims, Form, FuncId, Function, Module};
use phizz_passes::analysis::ModuleAnalyses;
use phizz_passes::construct::{self, Construction, construct};
use phizz_passes::deconstruct::{Strategy, deconstruct};
use phizz_passes::lower;
use phizz_passes::meter::RewriteKind;
use phizz_passes::optimize::{PASSES, Pass};

/// This is more random bytes than the Φ edits of one function read.
const EDIT_ENTROPY: usize = 2048;

/// A step from IR to IR.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Construct,
    Pass(Pass),
    /// Random edits that should change nothing, from this seed.
    PhiEdits(u64),
    Lower,
    Deconstruct(Strategy),
}

impl Stage {
    pub const fn name(self) -> &'static str {
        match self {
            Stage::Construct => construct::STAGE,
            Stage::Pass(pass) => pass.name,
            Stage::PhiEdits(_) => "phi-edits",
            Stage::Lower => lower::STAGE,
            Stage::Deconstruct(_) => phizz_x64::Stage::Deconstruct.name(),
        }
    }

    /// How many of the stages of `config` come before its first pass, and how many it takes to run its last.
    pub(crate) fn checkpoints(config: &Config) -> [usize; 2] {
        let before = 1 + usize::from(config.phi_edits && !config.passes.is_empty());
        [before, before + config.passes.len()]
    }

    /// The stages of `config`, in order.
    pub fn all(config: &Config) -> impl Iterator<Item = Stage> {
        let passes = config.passes.iter().copied().map(Stage::Pass);
        let edits = config.phi_edits.then_some(Stage::PhiEdits(config.seed));
        // These give the passes shapes that construction does not make.
        let first_edits = (config.phi_edits && !config.passes.is_empty())
            .then_some(Stage::PhiEdits(!config.seed));
        let is_early = config.deconstruction == Deconstruction::Early;
        [Stage::Construct]
            .into_iter()
            .chain(first_edits)
            .chain(passes)
            .chain(edits)
            .chain(config.lowers.then_some(Stage::Lower))
            .chain(is_early.then_some(Stage::Deconstruct(config.backend.moves)))
    }
}

/// A module on its way through the stages of one configuration.
#[derive(Clone)]
pub struct Pipeline {
    pub module: Module,
    /// The parallel moves that deconstruction resolved.
    pub sequences: Vec<Sequence>,
    construction: Construction,
    analyses: ModuleAnalyses,
    shuffler: Option<fastrand::Rng>,
}

impl Pipeline {
    pub fn new(module: &Module, config: &Config) -> Pipeline {
        let mut module = module.without_vectors().into_owned();
        module.functions.values_mut().for_each(|function| function.expand(Claims::Dropped));
        Pipeline {
            module,
            sequences: Vec::new(),
            construction: config.construction,
            analyses: ModuleAnalyses::new(),
            shuffler: config.shuffle.then(|| fastrand::Rng::with_seed(config.seed)),
        }
    }

    /// Runs one stage, and says which functions it changed.
    pub fn run(&mut self, stage: Stage) -> Vec<FuncId> {
        let _class = tracing::info_span!("stage", name = %stage.name()).entered();
        let before: Vec<u64> = self.module.functions.values().map(Function::revision).collect();
        match stage {
            Stage::Pass(pass) => pass.apply(&mut self.module, &mut self.analyses),
            Stage::Lower => lower::lower(&mut self.module, &mut self.analyses),
            _ => {}
        }
        let mut changed = Vec::new();
        // A pass may add functions.
        let before = before.into_iter().map(Some).chain(std::iter::repeat(None));
        for ((id, function), before) in self.module.functions.iter_mut().zip(before) {
            match stage {
                Stage::Construct => construct(function, self.construction, &mut self.analyses[id]),
                Stage::Pass(_) | Stage::Lower => {}
                Stage::PhiEdits(seed) => {
                    let mut bytes = [0; EDIT_ENTROPY];
                    fastrand::Rng::with_seed(seed).fill(&mut bytes);
                    edit_phis(function, &mut Unstructured::new(&bytes));
                }
                Stage::Deconstruct(strategy) => {
                    self.sequences.extend(deconstruct(function, strategy))
                }
            }
            changed.extend((Some(function.revision()) != before).then_some(id));
            if let (Some(random), Form::Graph) = (&mut self.shuffler, function.form()) {
                shuffle(function, random);
            }
        }
        for function in changed.iter().map(|&id| &self.module.functions[id]) {
            tracing::info!(
                "changed @{}, which now has {} instructions",
                function.name,
                function.insts().count()
            );
            tracing::trace!("\n{}", Names::new(&self.module, function));
        }
        changed
    }
}

/// Order within a block means nothing in graph form. Scrambling it catches a pass that relies on it,
/// and gives the back end a random schedule.
fn shuffle(function: &mut Function, random: &mut fastrand::Rng) {
    for index in 0..function.cfg().blocks().len() {
        let block = function.cfg().blocks()[index];
        function.permute_phis(block, |phis| random.shuffle(phis));
        function.permute_body(block, |body| random.shuffle(body));
    }
}

/// Whether one of phizz's own stages has this name.
pub fn is_stage_name(name: &str) -> bool {
    use phizz_case::stage::*;
    let passes = PASSES
        .iter()
        .map(|pass| pass.name)
        .chain(phizz_x64::Stage::ALL.map(phizz_x64::Stage::name));
    passes
        .chain([
            Stage::Construct.name(),
            Stage::PhiEdits(0).name(),
            Stage::Lower.name(),
            GENERATOR,
            INTERPRETER,
            CRANELIFT,
            PROVER,
            ANALYSES,
            BACK_END,
        ])
        .any(|own| own == name)
}

/// Each kind of rewrite that a pipeline with these passes can make, and the stage that makes it.
pub fn rewrite_kinds_of(passes: &[Pass]) -> Vec<(&'static str, RewriteKind)> {
    let stages = [(Stage::Construct.name(), construct::REWRITE_KINDS.to_vec())].into_iter();
    let stages = stages
        .chain(passes.iter().map(|pass| (pass.name, (pass.rewrite_kinds)())))
        .chain(phizz_x64::Stage::ALL.map(|stage| (stage.name(), stage.rewrite_kinds().to_vec())));
    stages.flat_map(|(stage, kinds)| kinds.into_iter().map(move |kind| (stage, kind))).collect()
}
