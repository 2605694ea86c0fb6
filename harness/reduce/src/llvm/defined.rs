//! Keeps a whole program defined while it is reduced.

use phizz_case::{CaseFile, Language, Reference};
use phizz_passes::optimize::PASSES;

use crate::candidate::Requirements;
use crate::{Judge, Judgement};

/// A judge that is only asked about programs which are defined on the original's inputs, and end.
pub struct StayingDefined<'a, J> {
    judge: J,
    original: &'a CaseFile,
    fuel: u64,
}

impl<'a, J> StayingDefined<'a, J> {
    pub fn new(judge: J, original: &'a CaseFile) -> Self {
        let fuel = Requirements::of(original, Language::Ssa, PASSES).fuel;
        StayingDefined { judge, original, fuel }
    }

    /// An input whose function is gone no longer counts, but one must remain.
    pub fn admits(&self, text: &str) -> bool {
        let Ok(mut file) = CaseFile::parse(text, Language::Llvm) else { return false };
        file.runs.clone_from(&self.original.runs);
        file.runs.retain(|(input, _)| input.callee(&file.module).is_some());
        !file.runs.is_empty()
            && Reference::stated(&file, self.fuel).finite().len() == file.runs.len()
    }
}

impl<J: Judge> Judge for StayingDefined<'_, J> {
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Judgement> {
        if self.admits(text) { self.judge.test(text, language) } else { Ok(Judgement::Passes) }
    }
}
