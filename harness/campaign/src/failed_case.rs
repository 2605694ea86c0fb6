//! A case that has failed, as a worker reports it and as a record keeps it until it is looked into.

use phizz_case::{CaseFile, Failure, Language};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct FailedCase {
    pub case: u64,
    pub failure: Failure,
    /// The case as `.ssa` text, and then as Tiger if it was written in that. There is no text if the
    /// generator itself failed.
    pub files: Vec<(Language, String)>,
}

impl FailedCase {
    pub fn new(case: u64, failure: Failure, mut file: CaseFile) -> FailedCase {
        file.lead_with(&failure);
        let with_text = |language: Language| Some((language, file.to_text(language)?));
        let files = [Language::Ssa, Language::Tiger].into_iter().filter_map(with_text).collect();
        FailedCase { case, failure, files }
    }
}
