//! A case that has failed, as a worker reports it and as a record keeps it until it is looked into.

use phizz_case::{CaseFile, Failure, Language};
use phizz_validate::Fault;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct FailedCase {
    pub case: u64,
    pub failure: Failure,
    /// The case as `.ssa` text, and then as Tiger if it was written in that. A [`Fault`] has only its LLVM IR,
    /// and there is no text if the generator itself failed.
    pub files: Vec<(Language, String)>,
}

impl FailedCase {
    pub fn new(case: u64, failure: Failure, mut file: CaseFile) -> FailedCase {
        file.lead_with(&failure);
        let with_text = |language: Language| Some((language, file.to_text(language)?));
        let files = [Language::Ssa, Language::Tiger].into_iter().filter_map(with_text).collect();
        FailedCase { case, failure, files }
    }

    pub(crate) fn of_fault(case: u64, Fault { text, failure }: Fault) -> FailedCase {
        FailedCase { case, failure, files: vec![(Language::Llvm, text.to_string())] }
    }

    /// There is one if the subject was given the user's own text.
    pub(crate) fn fault(&self) -> Option<Fault> {
        let (_, text) = self.files.first().filter(|(language, _)| *language == Language::Llvm)?;
        Some(Fault { text: text.as_str().into(), failure: self.failure.clone() })
    }
}
