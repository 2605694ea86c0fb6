//! Counts what testing one case did, besides passing or failing. These counts say how much a clean run
//! means.

use phizz_case::Sample;
use phizz_interpreter::Behaviour;
use phizz_passes::meter::RewriteKind;
use phizz_smt::edit::EditVerdict;
use phizz_smt::{Budget, edit};
use serde::{Deserialize, Serialize};

use crate::coverage::CoveragePoint;

/// A campaign has many edits to prove, so each gets a small budget.
pub(crate) const EDIT_OPTIONS: edit::Options =
    edit::Options { budget: Budget(50_000), bound: 2_000, keep_queries: false };

#[derive(Default)]
pub struct Tally {
    /// Each pass that ran, and whether it changed anything.
    pub passes: Vec<(&'static str, bool)>,
    /// Each rewrite that our own compiler made, in order.
    pub rewrites: Vec<RewriteKind>,
    pub coverage: Vec<CoveragePoint>,
    /// Runs that were compared with the reference.
    pub compared: u64,
    /// Runs that show nothing, because they met a limit or depended on a free choice.
    pub undecided: u64,
    /// Inputs on which the program is undefined by the rules of the subject's own format.
    pub discarded: u64,
    pub proofs: Proofs,
    /// Whether the back end's output was interpreted, because this host cannot run it.
    pub is_lifted: bool,
    /// Whether a patched subject treats the case just as it did before, so that nothing was run.
    pub is_as_before: bool,
    /// Whether it fails on the case, but did so before too.
    pub failed_before: bool,
}

impl Tally {
    pub(crate) fn count_run(&mut self, sample: &Sample, actual: &Behaviour) {
        let is_decided = sample.is_decided_by(actual) && !sample.is_loose;
        *if is_decided { &mut self.compared } else { &mut self.undecided } += 1;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proofs {
    pub moves: ProofCounts,
    pub edits: ProofCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofCounts {
    pub proved: u64,
    pub refuted: u64,
    pub bounded: u64,
    pub unknown: u64,
}

impl Proofs {
    pub fn add(&mut self, other: Proofs) {
        self.moves.add(other.moves);
        self.edits.add(other.edits);
    }
}

impl ProofCounts {
    pub(crate) fn of(verdict: &EditVerdict) -> ProofCounts {
        let none = ProofCounts::default();
        match verdict {
            EditVerdict::Proved(_) => ProofCounts { proved: 1, ..none },
            EditVerdict::Refuted(_) => ProofCounts { refuted: 1, ..none },
            EditVerdict::Bounded { .. } => ProofCounts { bounded: 1, ..none },
            EditVerdict::Unknown => ProofCounts { unknown: 1, ..none },
        }
    }

    pub(crate) fn add(&mut self, other: ProofCounts) {
        self.proved += other.proved;
        self.refuted += other.refuted;
        self.bounded += other.bounded;
        self.unknown += other.unknown;
    }
}

/// Call this before a proof, so that a Z3 which cannot be loaded is an error and not a crash.
pub(crate) fn load_z3() -> anyhow::Result<()> {
    phizz_smt::load_z3().map_err(|why| anyhow::anyhow!("cannot load Z3: {why}"))
}
