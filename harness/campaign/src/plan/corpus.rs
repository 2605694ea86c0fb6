//! The programs that a guided campaign keeps, and which of them each new program is bred from.
//!
//! A job sees only what was kept some way before it. So jobs seldom wait for each other, and the campaign
//! still follows from its seed alone.

use std::hash::BuildHasher;
use std::sync::Arc;

use phizz_case::{Purpose, Seed};
use phizz_generators::Unit;
use phizz_ir::Module;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::{Lineage, Parents, Plan, job_of};

/// No more programs are kept once there are this many.
pub(crate) const MOST_KEPT: usize = 4096;

/// A job does not see the jobs just before it. Their number grows from the first of these to the second.
const SHORTEST_LAG: u64 = 8;
const LONGEST_LAG: u64 = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Kept {
    /// Its file is named after this.
    pub hash: u64,
    /// The number that it had in the campaign. One of the user's own programs has none.
    pub(crate) program: Option<u64>,
    /// Whether it is a unit in LLVM text, and not in phizz IR.
    #[serde(default)]
    pub(crate) is_unit: bool,
    #[serde(skip)]
    pub text: Arc<str>,
}

/// A program, as it goes between a worker and the corpus.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProgramText {
    pub(crate) text: Arc<str>,
    pub(crate) is_unit: bool,
}

impl From<&Module> for ProgramText {
    fn from(module: &Module) -> ProgramText {
        ProgramText { text: module.to_string().into(), is_unit: false }
    }
}

impl From<&Unit> for ProgramText {
    fn from(unit: &Unit) -> ProgramText {
        ProgramText { text: unit.to_string().into(), is_unit: true }
    }
}

impl Kept {
    pub(crate) fn new(ProgramText { text, is_unit }: ProgramText, program: Option<u64>) -> Kept {
        Kept { hash: FxBuildHasher.hash_one(&text), program, is_unit, text }
    }

    pub(crate) fn as_parent(&self) -> ProgramText {
        ProgramText { text: self.text.clone(), is_unit: self.is_unit }
    }

    /// Whether it is one of the user's own programs.
    pub(crate) fn is_a_file(&self) -> bool {
        self.program.is_none()
    }
}

impl Plan {
    /// How many of the shard's first jobs have to be recorded before `job` can be bred.
    pub(crate) fn horizon(&self, job: u64) -> u64 {
        let place = self.shard.place_of(job);
        place.saturating_sub(LONGEST_LAG.min(SHORTEST_LAG + place / 8).min(place / 2 + 1))
    }

    /// Chooses parents for half of the programs. `corpus` has the user's own first, and then the rest in
    /// order of their number.
    pub(crate) fn parents_for(&self, lineage: &Lineage, corpus: &[Kept]) -> Option<Parents> {
        // Breeding itself uses this stream under the program's own number.
        let mut random = Seed(self.seed).random(Purpose::Breeding, !lineage.number);
        if corpus.is_empty() || lineage.file.is_some() || random.bool() {
            return None;
        }
        let shape = self.shape();
        let horizon = self.horizon(job_of(shape, lineage.number));
        let is_seen = |kept: &Kept| {
            kept.program.is_none_or(|program| self.shard.place_of(job_of(shape, program)) < horizon)
        };
        let seen = &corpus[..corpus.partition_point(is_seen)];
        // The user's files, and the latest and so rarest finds, would otherwise be lost among the rest.
        let files = &seen[..seen.partition_point(Kept::is_a_file)];
        let favoured =
            if files.is_empty() || random.bool() { &seen[seen.len() * 7 / 8..] } else { files };
        let hosts = if random.bool() { favoured } else { seen };
        let (host, donor) = random.choice(hosts).zip(random.choice(seen))?;
        Some(Parents {
            host: host.as_parent(),
            donor: Some(donor.as_parent()),
            is_a_file: host.is_a_file(),
        })
    }
}
