//! Keeps track of which of the user's own functions have run, and why the others have not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Attendance {
    /// There is an entry for each of the plan's turns, in the same order.
    taken: Vec<(UserFunction, FunctionStatus)>,
    left_out: Vec<NotRun>,
    /// For some of the turns, what is not modelled. That is the reason if such a function cannot be judged.
    #[serde(default)]
    gaps: BTreeMap<usize, String>,
}

/// One of the user's functions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UserFunction {
    pub file: String,
    /// There is none if the whole file cannot be read.
    pub function: Option<String>,
}

/// What came of running a function as it is written. If two reports differ, the later variant counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FunctionStatus {
    Waiting,
    Undefined,
    Unjudged,
    Ran,
}

/// A function that did not run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NotRun {
    #[serde(flatten)]
    origin: UserFunction,
    reason: String,
}

impl Attendance {
    pub(crate) fn take(&mut self, origin: UserFunction, gap: Option<String>) {
        self.gaps.extend(gap.map(|gap| (self.taken.len(), gap)));
        self.taken.push((origin, FunctionStatus::Waiting));
    }

    pub(crate) fn leave_out(&mut self, origin: UserFunction, reason: String) {
        self.left_out.push(NotRun { origin, reason });
    }

    pub(crate) fn record(&mut self, index: usize, status: FunctionStatus) {
        if let Some((_, known)) = self.taken.get_mut(index) {
            *known = status.max(*known);
        }
    }

    /// Takes in what another shard of the campaign has run.
    pub(crate) fn add(&mut self, other: &Attendance) {
        if self.taken.is_empty() {
            self.clone_from(other);
        }
        for (index, &(_, status)) in other.taken.iter().enumerate() {
            self.record(index, status);
        }
    }

    pub(crate) fn ran(&self) -> u64 {
        self.taken.iter().filter(|&&(_, status)| status == FunctionStatus::Ran).count() as u64
    }

    /// Lists the functions that did not run. A single shard leaves out those that are still waiting, since
    /// most of them belong to other shards.
    pub(crate) fn absentees(&self, is_whole_campaign: bool) -> Vec<NotRun> {
        let absentee = |(index, (origin, status)): (usize, &(UserFunction, FunctionStatus))| {
            let reason = match status {
                FunctionStatus::Waiting if is_whole_campaign => {
                    "the campaign ended before its turn"
                }
                FunctionStatus::Undefined => {
                    "it is undefined, or does not end, on every input that was tried"
                }
                FunctionStatus::Unjudged if let Some(gap) = self.gaps.get(&index) => gap,
                FunctionStatus::Unjudged => "what the pass made of it could not be judged",
                FunctionStatus::Waiting | FunctionStatus::Ran => return None,
            };
            Some(NotRun { origin: origin.clone(), reason: reason.to_owned() })
        };
        self.left_out
            .iter()
            .cloned()
            .chain(self.taken.iter().enumerate().filter_map(absentee))
            .collect()
    }
}

impl NotRun {
    /// Gives one line for each group of neighbours that share a file and a reason.
    pub(crate) fn lines(absentees: &[NotRun]) -> impl Iterator<Item = String> {
        let is_alike =
            |a: &NotRun, b: &NotRun| (&a.origin.file, &a.reason) == (&b.origin.file, &b.reason);
        absentees.chunk_by(is_alike).map(|alike| {
            let functions = alike.iter().flat_map(|absentee| &absentee.origin.function);
            let names: String = functions.map(|name| format!(" @{name}")).collect();
            format!("{}{names}: {}", alike[0].origin.file, alike[0].reason)
        })
    }
}
