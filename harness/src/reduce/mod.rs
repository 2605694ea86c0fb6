//! Shrinks a failing case, by delta debugging over edits to its IR or its source.
//!
//! A candidate has to verify, be defined and end on its inputs, and be smaller, before a [`Judge`] is
//! asked whether it still fails. The judge gets the very text that would be saved. Candidates are
//! tried on every core and the first in order wins, so the result does not depend on the cores.

mod candidate;
mod command;
mod compilers;
mod crew;
mod edits;
mod lines;
mod observe;
mod tidy;
mod trust;

use std::sync::atomic::Ordering::Relaxed;

use candidate::{Candidate, Rules};
pub(crate) use command::TestCommand;
pub use compilers::{Reduction, Subject};
use crew::Crew;
use edits::{Context, Edit, Family};
pub(crate) use lines::delete_lines;
use observe::Observations;
use phizz_passes::optimize::Pass;
use phizz_x64::RegSet;
pub(crate) use trust::Trust;

use crate::campaign::Stop;
use crate::case::{CaseFile, Language};
use crate::check::Failure;

/// How many pieces a family's edits are tried in, round by round. Coarse rounds come first, so that
/// the many fine steps are taken on a program that is already small.
const ROUNDS: [usize; 4] = [2, 6, 24, usize::MAX];

/// Decides whether a candidate still fails. Each thread has its own.
pub(crate) trait Judge: Send {
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Verdict>;

    /// The same case, but starting from what the stages before the guilty one make of its program.
    fn advance(&mut self, _text: &str) -> anyhow::Result<Option<String>> {
        Ok(None)
    }
}

pub(crate) enum Verdict {
    Passes,
    /// An outside command does not say how.
    Fails(Option<Box<Failure>>),
}

/// How a reduction is run.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub language: Language,
    pub jobs: usize,
    pub stop: &'a Stop,
}

pub(crate) struct Reducer<'a, J> {
    crew: Crew<J>,
    rules: Rules<'a>,
    stop: &'a Stop,
    best: Candidate,
    failure: Option<Box<Failure>>,
    seen: Observations,
    /// Whether what an edit leaves unused can go with it. A bug may need dead code.
    tidies: bool,
    /// Whether to try only the candidates that leave something unused, and to let it stay.
    leaves_dead_code: bool,
    improved: &'a mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
}

impl<'a, J: Judge> Reducer<'a, J> {
    /// `file` is known to fail. `improved` is told of each smaller case, and of its text.
    pub(crate) fn new(
        file: &CaseFile,
        passes: &'a [Pass],
        setting: Setting<'a>,
        judge: impl FnMut() -> anyhow::Result<J>,
        improved: &'a mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reducer<'a, J>> {
        let rules = Rules::of(file, setting.language, passes);
        let best = rules.admit(file.clone()).unwrap_or_else(|| rules.as_it_is(file.clone()));
        let (crew, seen) = (Crew::new(setting.jobs, judge)?, Observations::default());
        let mut reducer = Reducer {
            crew,
            rules,
            stop: setting.stop,
            best: best.clone(),
            failure: None,
            seen,
            tidies: false,
            leaves_dead_code: false,
            improved,
        };
        reducer.adopt(best, None)?;
        Ok(reducer)
    }

    /// The smallest case found, and how many were tested. `failure` is what is known of the first.
    pub(crate) fn run(mut self, failure: Option<Failure>) -> anyhow::Result<(CaseFile, u64)> {
        self.failure = failure.map(Box::new);
        for pieces in ROUNDS {
            while self.round(pieces)? && pieces == usize::MAX {}
        }
        while self.round_with_dead_code()? || self.detour()? {
            while self.round(usize::MAX)? {}
        }
        // What only helped the reduction along is put back, if it makes no difference.
        let mut plain = self.best.file.clone();
        if let Some(config) = &mut plain.config {
            config.backend.registers = RegSet::GENERAL;
            self.try_instead(plain)?;
        }
        let mut renumbered = self.best.file.clone();
        tidy::renumber(&mut renumbered.module);
        self.try_instead(renumbered)?;
        Ok((self.best.file, self.crew.tests()))
    }

    /// Says whether anything came of it.
    fn round(&mut self, pieces: usize) -> anyhow::Result<bool> {
        let has_advanced = self.rules.language == Language::Ssa && self.advance()?;
        let before = self.best.size;
        for family in edits::families(self.rules.language) {
            if self.rules.language == Language::Ssa && !self.tidies {
                // With `tidies` on, an edit that does nothing asks whether tidying alone keeps the failure.
                self.tidies = true;
                self.tidies = !tidy::tidy(&mut self.best.file.module.clone())
                    || self.first(&[&[edits::edit(|_| Some(()))]])?.is_some();
            }
            self.family(family, pieces)?;
        }
        Ok(has_advanced || self.best.size < before)
    }

    /// An edit may have failed only because of what went with it.
    fn round_with_dead_code(&mut self) -> anyhow::Result<bool> {
        let before = self.best.size;
        if self.tidies {
            (self.tidies, self.leaves_dead_code) = (false, true);
            edits::removals(false).iter().try_for_each(|family| self.family(family, usize::MAX))?;
            self.leaves_dead_code = false;
        }
        Ok(self.best.size < before)
    }

    /// An optimizer may fold away whatever is smaller, as it unrolls a short loop. Hiding a constant from it makes the case
    /// larger, and is kept if coarse removals then more than make up for that.
    fn detour(&mut self) -> anyhow::Result<bool> {
        if self.rules.language != Language::Ssa {
            return Ok(false);
        }
        let (start, failure) = (self.best.clone(), self.failure.clone());
        for hide in self.edits(&edits::HIDING) {
            let mut file = start.file.clone();
            if hide(&mut file).is_none() || !self.try_instead(file)? {
                continue;
            }
            self.tidies = true;
            edits::removals(true).iter().try_for_each(|family| self.family(family, ROUNDS[1]))?;
            if self.best.size < start.size {
                return Ok(true);
            }
            self.improve(start.clone(), failure.clone())?;
        }
        Ok(false)
    }

    /// Tries its edits in ever smaller chunks, for as long as those are no more than `pieces`.
    fn family(&mut self, family: &Family, pieces: usize) -> anyhow::Result<()> {
        let mut edits = self.edits(family);
        let mut chunk = if family.combines { edits.len() } else { 1 };
        while chunk > 0 && edits.len().div_ceil(chunk) <= pieces {
            let mut start = 0;
            while let Some(index) = self
                .first(&edits.get(start..).unwrap_or_default().chunks(chunk).collect::<Vec<_>>())?
            {
                (start, edits) = (start + index * chunk, self.edits(family));
            }
            chunk = if chunk == 1 { 0 } else { chunk.min(edits.len()).div_ceil(2) };
        }
        Ok(())
    }

    fn edits(&self, family: &Family) -> Vec<Edit> {
        (family.edits)(&Context {
            file: &self.best.file,
            seen: &self.seen,
            failure: self.failure.as_deref(),
        })
    }

    /// Adopts the first of `chunks` that leaves a smaller failing case, and says which that was.
    fn first(&mut self, chunks: &[&[Edit]]) -> anyhow::Result<Option<usize>> {
        let (best, rules, tidies, stop) = (&self.best, &self.rules, self.tidies, self.stop);
        let leaves_dead_code = self.leaves_dead_code;
        let build = |index: usize| {
            let mut file = best.file.clone();
            let applied = chunks[index].iter().filter(|edit| edit(&mut file).is_some()).count();
            if tidies && applied > 0 {
                tidy::tidy(&mut file.module);
            }
            let is_new = applied > 0 && (!leaves_dead_code || tidy::tidy(&mut file.module.clone()));
            is_new.then(|| rules.admit(file))?.filter(|candidate| candidate.size < best.size)
        };
        let found = self.crew.first(chunks.len(), rules.language, || stop.load(Relaxed), build)?;
        let Some((index, candidate, failure)) = found else { return Ok(None) };
        self.improve(candidate, failure)?;
        Ok(Some(index))
    }

    /// Starts from the IR that the guilty stage gets, which is in SSA and needs no earlier pass.
    fn advance(&mut self) -> anyhow::Result<bool> {
        let passes = |file: &CaseFile| {
            file.config
                .as_ref()
                .map(|config| (config.passes.len(), config.phi_edits, config.shuffle))
        };
        let is_ssa = |file: &CaseFile| file.module.functions.values().all(tidy::is_in_ssa);
        let advanced = self
            .crew
            .alone(|judge| judge.advance(&self.best.text))?
            .and_then(|text| self.rules.parse(&text));
        let best = &self.best.file;
        match advanced.filter(|file| passes(file) < passes(best) || is_ssa(file) && !is_ssa(best)) {
            Some(file) => self.try_instead(file),
            None => Ok(false),
        }
    }

    /// Adopts `file` if it fails, smaller or not.
    fn try_instead(&mut self, file: CaseFile) -> anyhow::Result<bool> {
        self.tidies = false;
        let (rules, stop) = (&self.rules, self.stop);
        let found = self.crew.first(
            1,
            rules.language,
            || stop.load(Relaxed),
            |_| rules.admit(file.clone()),
        )?;
        let Some((_, candidate, failure)) = found else { return Ok(false) };
        self.improve(candidate, failure)?;
        Ok(true)
    }

    fn improve(
        &mut self,
        candidate: Candidate,
        failure: Option<Box<Failure>>,
    ) -> anyhow::Result<()> {
        self.adopt(candidate, failure)?;
        (self.improved)(&self.best.file, &self.best.text)
    }

    /// Goes on from the text, so that edits see the numbering and the names that the judge saw.
    fn adopt(&mut self, candidate: Candidate, failure: Option<Box<Failure>>) -> anyhow::Result<()> {
        let file = self.rules.parse(&candidate.text).ok_or_else(|| {
            anyhow::anyhow!("a reduced case does not read back:\n{}", candidate.text)
        })?;
        self.seen = Observations::of(&file, self.rules.fuel);
        (self.best, self.failure) = (Candidate { file, ..candidate }, failure);
        Ok(())
    }
}
