//! Which of the user's own functions have run, and why the others have not.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Roll {
    /// One for each of the plan's files, in the same order.
    taken: Vec<(Entrant, Turn)>,
    left_out: Vec<Absentee>,
}

/// One of the user's functions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entrant {
    pub(crate) file: String,
    /// There is none if the whole file cannot be read.
    pub(crate) function: Option<String>,
}

/// What came of a function as it is written. Of two reports on it, the greater stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Turn {
    Waiting,
    Undefined,
    Unjudged,
    Ran,
}

/// A function that did not run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Absentee {
    #[serde(flatten)]
    entrant: Entrant,
    reason: String,
}

impl Roll {
    pub(crate) fn take(&mut self, entrant: Entrant) {
        self.taken.push((entrant, Turn::Waiting));
    }

    pub(crate) fn leave_out(&mut self, entrant: Entrant, reason: String) {
        self.left_out.push(Absentee { entrant, reason });
    }

    pub(super) fn record(&mut self, index: usize, turn: Turn) {
        if let Some((_, known)) = self.taken.get_mut(index) {
            *known = turn.max(*known);
        }
    }

    /// Takes in what another shard of the campaign has run.
    pub(super) fn add(&mut self, other: &Roll) {
        if self.taken.is_empty() {
            self.clone_from(other);
        }
        for (index, &(_, turn)) in other.taken.iter().enumerate() {
            self.record(index, turn);
        }
    }

    pub(super) fn ran(&self) -> u64 {
        self.taken.iter().filter(|&&(_, turn)| turn == Turn::Ran).count() as u64
    }

    /// One shard of several is not told of the functions that are waiting, since most are another's.
    pub(super) fn absentees(&self, is_whole_campaign: bool) -> Vec<Absentee> {
        let absentee = |(entrant, turn): &(Entrant, Turn)| {
            let reason = match turn {
                Turn::Waiting if is_whole_campaign => "the campaign ended before its turn",
                Turn::Undefined => {
                    "it is undefined, or does not end, on every input that was tried"
                }
                Turn::Unjudged => "what the pass made of it could not be judged",
                Turn::Waiting | Turn::Ran => return None,
            };
            Some(Absentee { entrant: entrant.clone(), reason: reason.to_owned() })
        };
        self.left_out.iter().cloned().chain(self.taken.iter().filter_map(absentee)).collect()
    }
}

/// A line for each run of functions that share a file and a reason.
pub(super) fn lines(absentees: &[Absentee]) -> impl Iterator<Item = String> {
    let is_alike =
        |a: &Absentee, b: &Absentee| (&a.entrant.file, &a.reason) == (&b.entrant.file, &b.reason);
    absentees.chunk_by(is_alike).map(|alike| {
        let functions = alike.iter().flat_map(|absentee| &absentee.entrant.function);
        let names: String = functions.map(|name| format!(" @{name}")).collect();
        format!("{}{names}: {}", alike[0].entrant.file, alike[0].reason)
    })
}
