//! Records what a case reaches in the compiler under test, such as a kind of rewrite or a shape of Φ.
//!
//! A guided campaign keeps each program that reaches a new point. Every count within a point is capped,
//! so the set of points stays small however long the campaign runs.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use phizz_ir::moves::{Location, Sequence, Source, Step, Width};
use phizz_ir::{Block, Function, Inst, Module, Operation, Value};
use phizz_passes::deconstruct::Strategy;
use phizz_passes::meter::RewriteKind;
use phizz_x64::SpillPattern;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

/// Its kind is in the top two bits, and a hash of its details is below them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CoveragePoint(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageKind {
    /// A kind of rewrite, with roughly how often it fired in a row.
    Rules,
    Phis,
    Moves,
    Spills,
}

impl CoverageKind {
    pub const ALL: [CoverageKind; 4] =
        [CoverageKind::Rules, CoverageKind::Phis, CoverageKind::Moves, CoverageKind::Spills];

    pub fn name(self) -> &'static str {
        ["rule firings", "Φ shapes", "move shapes", "spill patterns"][self as usize]
    }
}

/// Buckets a count as 0, 1, 2 to 3, 4 to 7, or 8 and more.
fn magnitude(count: usize) -> u32 {
    (usize::BITS - count.leading_zeros()).min(4)
}

impl CoveragePoint {
    fn new(kind: CoverageKind, what: impl Hash) -> CoveragePoint {
        CoveragePoint((kind as u32) << 30 | (FxBuildHasher.hash_one(what) >> 34) as u32)
    }

    pub fn kind(self) -> CoverageKind {
        CoverageKind::ALL[self.0 as usize >> 30]
    }

    pub(crate) fn of_rewrites(log: &[RewriteKind]) -> impl Iterator<Item = CoveragePoint> {
        let runs = log.chunk_by(PartialEq::eq);
        runs.map(|run| CoveragePoint::new(CoverageKind::Rules, (run[0], magnitude(run.len()))))
    }

    /// An outside pass does not name its rewrites, so the operations that it adds and removes stand for them.
    pub fn of_edit(before: &Module, after: &Module) -> Vec<CoveragePoint> {
        let mut growth: BTreeMap<(&str, u16), isize> = BTreeMap::new();
        for (module, sign) in [(before, -1), (after, 1)] {
            for Operation { op, flags } in module.operations() {
                *growth.entry((op.name(), flags.bits())).or_default() += sign;
            }
        }
        let mut points = Vec::new();
        for (&name, &count) in growth.iter().filter(|&(_, &count)| count != 0) {
            let change = (name, count > 0, magnitude(count.unsigned_abs()));
            points.push(CoveragePoint::new(CoverageKind::Rules, change));
            let added = growth.iter().filter(|&(_, &other)| count < 0 && other > 0);
            points
                .extend(added.map(|(new, _)| CoveragePoint::new(CoverageKind::Rules, (name, new))));
        }
        points
    }

    /// Something that an outside pass has said or counted.
    pub(crate) fn of_signal(signal: impl Hash) -> CoveragePoint {
        CoveragePoint::new(CoverageKind::Rules, signal)
    }

    pub(crate) fn of_phis(module: &Module) -> impl Iterator<Item = CoveragePoint> {
        module.functions.values().flat_map(|function| {
            let blocks = function.cfg().blocks().iter();
            blocks.flat_map(move |&block| {
                function
                    .phis(block)
                    .iter()
                    .map(move |&phi| CoveragePoint::of_phi(function, block, phi))
            })
        })
    }

    fn of_phi(function: &Function, block: Block, phi: Inst) -> CoveragePoint {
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
        CoveragePoint::new(
            CoverageKind::Phis,
            (function.ty(result), magnitude(inputs.len()), shape),
        )
    }

    pub(crate) fn of_moves(
        Sequence { want, steps, scratch }: &Sequence,
        strategy: Strategy,
    ) -> CoveragePoint {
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
        CoveragePoint::new(
            CoverageKind::Moves,
            (
                strategy.name(),
                magnitude(want.len()),
                magnitude(steps.len().saturating_sub(want.len())),
                shape,
            ),
        )
    }

    pub(crate) fn of_spill(pattern: &SpillPattern) -> CoveragePoint {
        CoveragePoint::new(CoverageKind::Spills, pattern)
    }
}
