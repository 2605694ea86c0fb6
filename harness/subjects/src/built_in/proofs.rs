//! Proves a case's parallel moves, and in a sample of cases each stage's edit.

use anyhow::bail;
use phizz_case::{Config, Failure, FailureKind, MoveProblem, Oracle, Watch, stage};
use phizz_ir::Module;
use phizz_ir::moves::{Sequence, Step};
use phizz_smt::edit::{self, EditVerdict, Mismatch};
use phizz_smt::moves::{MoveVerdict, Refutation};
use phizz_x64::Stage;

use super::Differential;
use crate::coverage::CoveragePoint;
use crate::pipeline::{self, Pipeline};
use crate::tally::{EDIT_OPTIONS, ProofCounts, load_z3};

impl Differential {
    pub(super) fn check_move_problem(
        &mut self,
        problem: &MoveProblem,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Option<Failure>> {
        watch.timed(stage::MOVES);
        let sequence = problem.resolve(config.backend.moves);
        Ok(Failure::caught(self.prove_moves(&sequence, Stage::Moves, watch))?.err())
    }

    /// Proves the parallel moves that the stage `asker` requested, and records their coverage.
    pub(super) fn check_moves(
        &mut self,
        sequences: &[Sequence],
        asker: Stage,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<()> {
        let shape = |sequence| CoveragePoint::of_moves(sequence, config.backend.moves);
        self.tally.coverage.extend(sequences.iter().map(shape));
        sequences.iter().try_for_each(|sequence| self.prove_moves(sequence, asker, watch))
    }

    /// `asker` is to blame if the moves that it wants contradict each other.
    fn prove_moves(
        &mut self,
        sequence: &Sequence,
        asker: Stage,
        watch: &Watch<'_>,
    ) -> anyhow::Result<()> {
        if self.skips_move_proofs {
            return Ok(());
        }
        watch.untimed(stage::PROVER);
        load_z3()?;
        let failure = |kind: FailureKind, stage: &str, why: String| {
            let shown = sequence.to_string().trim_end().replace('\n', "; ");
            Failure::new(kind, Oracle::MoveProver, stage, format!("in `{shown}`, {why}"))
        };
        let counts = &mut self.tally.proofs.moves;
        match self.move_prover.prove(sequence) {
            Ok(MoveVerdict::Proved) => counts.proved += 1,
            Ok(MoveVerdict::Refuted(why)) => {
                counts.refuted += 1;
                let failure = failure(FailureKind::RefutedProof, stage::MOVES, why.to_string());
                bail!(failure.at(site(sequence, &why)));
            }
            Ok(_) => counts.unknown += 1,
            Err(conflict) => {
                let failure = failure(FailureKind::InvalidIr, asker.name(), conflict.to_string());
                bail!(failure.at("shared destination"));
            }
        }
        Ok(())
    }

    /// Proves each stage after those that are `inherited`.
    pub(super) fn prove_stages(
        &mut self,
        module: &Module,
        config: &Config,
        inherited: usize,
        watch: &Watch<'_>,
    ) -> anyhow::Result<()> {
        let mut pipeline = Pipeline::new(module, config);
        for (index, stage) in pipeline::Stage::all(config).enumerate() {
            let before = pipeline.module.clone();
            watch.timed(stage.name());
            let has_changed = !pipeline.run(stage).is_empty() && index >= inherited;
            if self.focus.map_or(has_changed, |focus| {
                focus == stage.name() && before.fingerprint() != pipeline.module.fingerprint()
            }) {
                self.prove_edit(stage.name(), &before, &pipeline.module, watch)?;
            }
        }
        Ok(())
    }

    fn prove_edit(
        &mut self,
        stage: &str,
        before: &Module,
        after: &Module,
        watch: &Watch<'_>,
    ) -> anyhow::Result<()> {
        watch.untimed(stage::PROVER);
        load_z3()?;
        let verdict = match edit::prove(before, after, &EDIT_OPTIONS) {
            Ok(attempt) => attempt.verdict,
            Err(Mismatch::NothingExported) => EditVerdict::Unknown,
            Err(why) => bail!(Failure::new(
                FailureKind::InvalidIr,
                Oracle::Verifier,
                stage,
                why.to_string()
            )),
        };
        self.tally.proofs.edits.add(ProofCounts::of(&verdict));
        if let EditVerdict::Refuted(example) = verdict {
            bail!(Failure {
                kind: FailureKind::RefutedProof,
                ..Failure::refuted(stage, before, &example)
            });
        }
        Ok(())
    }
}

/// Classifies how a sequence is wrong.
fn site(sequence: &Sequence, refutation: &Refutation) -> &'static str {
    match refutation.step.map(|index| sequence.steps[index]) {
        None => "dropped move",
        Some(_) if !sequence.want.contains(&refutation.wanted) => "bystander overwritten",
        Some(Step::Swap(..) | Step::Xor(_)) => "swap",
        Some(_) if refutation.actual as u8 == refutation.expected as u8 => "width",
        Some(Step::Mov(step)) if sequence.scratch.contains(&step.to) => "temporary overwritten",
        Some(Step::Mov(_)) => "order",
    }
}
