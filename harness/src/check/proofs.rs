//! The provers' part in checking a case.

use phizz_ir::Module;
use phizz_ir::moves::{Sequence, Step};
use phizz_smt::{Budget, edit, moves};
use phizz_x64::Stage;
use serde::{Deserialize, Serialize};

use crate::case::{Config, Drill};
use crate::pipeline::{Pipeline, self};
use super::{Checker, Failure, Kind, Oracle, Watch, stage};



/// A campaign has many edits to get through, so each gets little.
pub(crate) const EDIT_OPTIONS: edit::Options =
    edit::Options { budget: Budget(50_000), bound: 2_000, keep_queries: false };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proofs {
    pub moves: Verdicts,
    pub edits: Verdicts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdicts {
    pub proved: u64,
    pub refuted: u64,
    pub bounded: u64,
    pub unknown: u64,
}

impl Proofs {
    pub(crate) fn add(&mut self, other: Proofs) {
        self.moves.add(other.moves);
        self.edits.add(other.edits);
    }
}

impl Verdicts {
    pub(crate) const UNKNOWN: Verdicts = Verdicts { proved: 0, refuted: 0, bounded: 0, unknown: 1 };

    pub(crate) fn add(&mut self, other: Verdicts) {
        self.proved += other.proved;
        self.refuted += other.refuted;
        self.bounded += other.bounded;
        self.unknown += other.unknown;
    }
}

impl Checker {
    pub(crate) fn check_drill(
        &mut self,
        drill: &Drill,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        watch.timed(stage::MOVES);
        self.prove_moves(&[drill.resolve(config.backend.moves)], Stage::Moves, watch)
    }

    /// `asker` is to blame if what a sequence wants makes no sense.
    pub(super) fn prove_moves(
        &mut self,
        sequences: &[Sequence],
        asker: Stage,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        watch.untimed(stage::PROVER);
        let verdicts = &mut self.tally.proofs.moves;
        for sequence in sequences.iter().filter(|_| !self.skips_move_proofs) {
            let shown = || sequence.to_string().trim_end().replace('\n', "; ");
            match self.move_prover.prove(sequence) {
                Ok(moves::MoveVerdict::Proved) => verdicts.proved += 1,
                Ok(moves::MoveVerdict::Refuted(refutation)) => {
                    verdicts.refuted += 1;
                    return Err(Failure::new(
                        Kind::RefutedProof,
                        Oracle::MoveProver,
                        stage::MOVES,
                        format!("in `{}`, {refutation}", shown()),
                    )
                    .at(site(sequence, &refutation)));
                }
                Ok(_) => verdicts.unknown += 1,
                Err(conflict) => {
                    return Err(Failure::new(
                        Kind::InvalidIr,
                        Oracle::MoveProver,
                        asker.name(),
                        format!("in `{}`, {conflict}", shown()),
                    )
                    .at("shared destination"));
                }
            }
        }
        Ok(())
    }

    pub(super) fn prove_stages(
        &mut self,
        module: &Module,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        let mut pipeline = Pipeline::new(module, config);
        for stage in pipeline::Stage::all(config) {
            let before = pipeline.module.clone();
            watch.timed(stage.name());
            let has_changed = !pipeline.run(stage).is_empty();
            if self.focus.map_or(has_changed, |focus| {
                focus == stage.name() && before.fingerprint() != pipeline.module.fingerprint()
            }) {
                self.prove_edit(stage.name(), &before, &pipeline.module, watch)?;
            }
        }
        Ok(())
    }

    /// `stage` made `after` of `before`.
    fn prove_edit(
        &mut self,
        stage: &str,
        before: &Module,
        after: &Module,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        watch.untimed(stage::PROVER);
        let verdicts = &mut self.tally.proofs.edits;
        match edit::prove(before, after, &EDIT_OPTIONS).map(|outcome| outcome.verdict) {
            Ok(edit::EditVerdict::Proved(_)) => verdicts.proved += 1,
            Ok(edit::EditVerdict::Bounded { .. }) => verdicts.bounded += 1,
            Ok(edit::EditVerdict::Unknown) | Err(edit::Mismatch::NothingExported) => {
                verdicts.unknown += 1
            }
            Ok(edit::EditVerdict::Refuted(example)) => {
                verdicts.refuted += 1;
                return Err(Failure {
                    kind: Kind::RefutedProof,
                    ..Failure::refuted(stage, before, &example)
                });
            }
            Err(mismatch) => {
                return Err(Failure::new(
                    Kind::InvalidIr,
                    Oracle::Verifier,
                    stage,
                    mismatch.to_string(),
                ));
            }
        }
        Ok(())
    }
}

/// The way in which a sequence is wrong.
fn site(sequence: &Sequence, refutation: &moves::Refutation) -> &'static str {
    match refutation.step.map(|index| sequence.steps[index]) {
        None => "dropped move",
        Some(_) if !sequence.want.contains(&refutation.wanted) => "bystander overwritten",
        Some(Step::Swap(..) | Step::Xor(_)) => "swap",
        Some(_) if refutation.actual as u8 == refutation.expected as u8 => "width",
        Some(Step::Mov(step)) if sequence.scratch.contains(&step.to) => "temporary overwritten",
        Some(Step::Mov(_)) => "order",
    }
}
