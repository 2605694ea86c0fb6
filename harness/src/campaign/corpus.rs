//! The programs that a guided campaign keeps, and which of them each new one is bred from.
//!
//! A program sees only what was kept some way before it. So jobs seldom wait for each other, and the
//! campaign still follows from its seed alone, however it is shared out or interrupted.

use std::hash::BuildHasher;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::plan::Stream;
use super::{Lineage, Parents, Plan};

/// No more are kept once there are this many.
pub(super) const MOST_KEPT: usize = 4096;

/// How far back a program looks at first, and at most.
const SHORTEST_LAG: u64 = 8;
const LONGEST_LAG: u64 = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kept {
    /// Its file is named after this.
    pub(crate) hash: u64,
    /// The number that it had as a program, unless it is one of the user's own.
    pub(super) program: Option<u64>,
    #[serde(skip)]
    pub(crate) text: Arc<str>,
}

impl Kept {
    pub(crate) fn new(text: String, program: Option<u64>) -> Kept {
        Kept { hash: FxBuildHasher.hash_one(&text), program, text: text.into() }
    }
}

/// The corpus, as the threads that hand out jobs see it.
pub(super) struct Pool {
    /// In order of program, and how many of this shard's programs have had their chance to be there.
    state: Mutex<(Vec<Kept>, u64)>,
    advanced: Condvar,
}

impl Pool {
    pub(super) fn new(kept: &[Kept], recorded: u64) -> Pool {
        Pool { state: Mutex::new((kept.to_vec(), recorded)), advanced: Condvar::new() }
    }

    /// One more program has been recorded, and `kept` is the corpus after it.
    pub(super) fn advance(&self, kept: &[Kept]) {
        let (known, recorded) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        known.extend_from_slice(&kept[known.len()..]);
        *recorded += 1;
        self.advanced.notify_all();
    }

    /// Gives `lineage` parents, for half of the programs. There is nothing if the campaign is over first.
    pub(super) fn adopt(
        &self,
        plan: &Plan,
        program: u64,
        lineage: Lineage,
        is_over: impl Fn() -> bool,
    ) -> Option<Lineage> {
        let (mut random, shards) =
            (plan.random(Stream::Breeding, !program), u64::from(plan.shard.count));
        if !plan.is_guided || random.bool() {
            return Some(lineage);
        }
        let horizon =
            (program / shards).saturating_sub(LONGEST_LAG.min(SHORTEST_LAG + program / shards / 8));
        let mut state = self.state.lock().ok()?;
        while state.1 < horizon {
            state = self
                .advanced
                .wait_timeout(state, Duration::from_millis(50))
                .ok()
                .filter(|_| !is_over())?
                .0;
        }
        let seen = &state.0[..state
            .0
            .partition_point(|kept| kept.program.is_none_or(|program| program / shards < horizon))];
        // The user's files, and the latest and so rarest finds, would otherwise be lost among the rest.
        let files = &seen[..seen.partition_point(|kept| kept.program.is_none())];
        let favoured =
            if files.is_empty() || random.bool() { &seen[seen.len() * 7 / 8..] } else { files };
        let hosts = if random.bool() { favoured } else { seen };
        let parents = random.choice(hosts).zip(random.choice(seen)).map(|(host, donor)| Parents {
            host: Arc::clone(&host.text),
            donor: Some(Arc::clone(&donor.text)),
            is_a_file: host.program.is_none(),
        });
        Some(Lineage { parents, ..lineage })
    }
}
