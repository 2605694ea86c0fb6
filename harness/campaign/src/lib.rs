//! Plans, runs, groups, stores and merges the cases of any [subject](phizz_subjects::Subject).
//!
//! A [`Plan`] says what each case is. A [`Campaign`] runs those cases in worker processes, and adds their
//! results to a [`Summary`]. The first case of each bug is reduced and saved as a [`Finding`]. A [`Folder`]
//! keeps the summary between runs, and an [`Assessment`] gives the verdict.

#![forbid(unsafe_code)]

mod assessment;
mod failed_case;
mod finding;
mod folder;
mod inquiry;
mod job;
mod plan;
mod run;
mod summary;

pub use assessment::{Assessment, Gaps, Verdict};
pub use failed_case::FailedCase;
pub use finding::{Accepted, FINDINGS_FOLDER, Finding, Investigator, PAGE_FILE, REPORT_FILE};
pub use folder::{Folder, Record, ensure_empty, ensure_not_part_of, lock, merge};
pub use inquiry::Inquiry;
pub use job::{Counts, run_in_this_process};
pub use plan::{Draft, Fingerprint, Plan, Settings, Shard, UserProgram};
pub use run::{Budget, Campaign};
pub use summary::Summary;
