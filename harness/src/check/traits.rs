//! What a case reaches in the compiler, as far as that tells one program from another.
//!
//! There are only so many traits, since every count in one is capped. So a campaign's set of them stays
//! small however long it runs.

use std::hash::{BuildHasher, Hash};

use phizz_ir::moves::{Location, Sequence, Source, Step, Width};
use phizz_ir::{Block, Function, Inst, Module, Value};
use phizz_passes::deconstruct::Strategy;
use phizz_passes::meter::RewriteKind;
use phizz_x64::SpillPattern;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

/// A family in the top two bits, and a hash below them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Trait(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Family {
    /// A rule that fires about so often, or straight after another.
    Rules,
    Phis,
    Moves,
    Spills,
}

impl Family {
    pub(crate) const ALL: [Family; 4] =
        [Family::Rules, Family::Phis, Family::Moves, Family::Spills];

    pub(crate) fn name(self) -> &'static str {
        ["rule firings", "Φ shapes", "move shapes", "spill patterns"][self as usize]
    }
}

/// 0, 1, 2 or 3, 4 to 7, and so on up to a cap.
fn magnitude(count: usize) -> u32 {
    (usize::BITS - count.leading_zeros()).min(4)
}

impl Trait {
    fn new(family: Family, what: impl Hash) -> Trait {
        Trait((family as u32) << 30 | (FxBuildHasher.hash_one(what) >> 34) as u32)
    }

    pub(crate) fn family(self) -> Family {
        Family::ALL[self.0 as usize >> 30]
    }

    pub(super) fn of_rules(log: &[RewriteKind]) -> impl Iterator<Item = Trait> {
        let runs = log.chunk_by(PartialEq::eq);
        let pairs = runs
            .clone()
            .zip(runs.clone().skip(1))
            .map(|(first, second)| Trait::new(Family::Rules, (first[0], second[0])));
        runs.map(|run| Trait::new(Family::Rules, (run[0], magnitude(run.len())))).chain(pairs)
    }

    pub(super) fn of_phis(module: &Module) -> impl Iterator<Item = Trait> {
        module.functions.values().flat_map(|function| {
            let blocks = function.cfg().blocks().iter();
            blocks.flat_map(move |&block| {
                function.phis(block).iter().map(move |&phi| Trait::of_phi(function, block, phi))
            })
        })
    }

    fn of_phi(function: &Function, block: Block, phi: Inst) -> Trait {
        let (cfg, inputs, result) = (function.cfg(), function.operands(phi), function.result(phi));
        let is_sibling = |&input: &Value| {
            input != result
                && function.definition(input).is_some_and(|inst| {
                    function.block_of(inst) == Some(block) && function.op(inst) == function.op(phi)
                })
        };
        let shape = [
            inputs.iter().any(|&input| function.is_constant(input)),
            inputs.contains(&result),
            inputs.iter().any(is_sibling),
            inputs.windows(2).any(|pair| pair[0] == pair[1]),
            cfg.in_edges(block).iter().any(|&edge| cfg.is_critical(edge)),
            cfg.in_edges(block).windows(2).any(|pair| cfg.source(pair[0]) == cfg.source(pair[1])),
        ];
        Trait::new(Family::Phis, (function.ty(result), magnitude(inputs.len()), shape))
    }

    pub(super) fn of_moves(
        Sequence { want, steps, scratch }: &Sequence,
        strategy: Strategy,
    ) -> Trait {
        let is_slot = |location| matches!(location, Location::Stack(_));
        let shape = [
            want.iter().any(|step| {
                is_slot(step.to) && matches!(step.from, Source::Location(from) if is_slot(from))
            }),
            want.iter().any(|step| matches!(step.from, Source::Constant(_))),
            want.iter().any(|step| step.width != Width::W64),
            steps.iter().any(|step| !matches!(step, Step::Mov(_))),
            scratch.iter().copied().all(is_slot),
        ];
        Trait::new(
            Family::Moves,
            (
                strategy.name(),
                magnitude(want.len()),
                magnitude(steps.len().saturating_sub(want.len())),
                shape,
            ),
        )
    }

    pub(super) fn of_spill(pattern: &SpillPattern) -> Trait {
        Trait::new(Family::Spills, pattern)
    }
}
