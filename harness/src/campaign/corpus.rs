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

    /// Whether it is one of the user's own.
    pub(crate) fn is_a_file(&self) -> bool {
        self.program.is_none()
    }
}

/// The corpus, as the threads that hand out jobs see it.
pub(super) struct Pool {
    state: Mutex<State>,
    advanced: Condvar,
}

struct State {
    /// The user's own, and then the rest in order of program.
    kept: Vec<Kept>,
    /// How many of this shard's programs have had their chance to be kept.
    recorded: u64,
}

impl Pool {
    pub(super) fn new(kept: &[Kept], recorded: u64) -> Pool {
        Pool {
            state: Mutex::new(State { kept: kept.to_vec(), recorded }),
            advanced: Condvar::new(),
        }
    }

    /// One more program has been recorded, and `corpus` is as that left it.
    pub(super) fn advance(&self, corpus: &[Kept]) {
        let State { kept, recorded } =
            &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend_from_slice(&corpus[kept.len()..]);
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
        // `Plan::breed` has this stream under the program's own number.
        let mut random = plan.random(Stream::Breeding, !program);
        if !plan.is_guided || lineage.is_from_a_file() || random.bool() {
            return Some(lineage);
        }
        let place_in_shard = |program: u64| program / u64::from(plan.shard.count);
        let place = place_in_shard(program);
        let horizon = place.saturating_sub(LONGEST_LAG.min(SHORTEST_LAG + place / 8));
        let mut state = self.state.lock().ok()?;
        while state.recorded < horizon {
            (state, _) = self.advanced.wait_timeout(state, Duration::from_millis(50)).ok()?;
            if is_over() {
                return None;
            }
        }
        let is_seen =
            |kept: &Kept| kept.program.is_none_or(|program| place_in_shard(program) < horizon);
        let seen = &state.kept[..state.kept.partition_point(is_seen)];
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
