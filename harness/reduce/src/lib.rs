//! Shrinks a failing case, by delta debugging over edits to its IR or its source.
//!
//! A candidate must verify, be defined and terminate on its inputs, and be smaller than the best
//! case so far. Only then is a [`Judge`] asked whether it still fails. The judge gets exactly the
//! text that would be saved, so the saved case fails as the candidate did. Candidates are tested in
//! parallel and the first in order wins, so the result does not depend on the number of cores.
//!
//! [`llvm`] shrinks a module of LLVM IR as it is written, with the same judges.

#![forbid(unsafe_code)]

mod candidate;
mod command;
mod crew;
mod edits;
pub mod llvm;
mod numbers;
mod observe;
mod tidy;
mod trust;

use std::sync::atomic::Ordering::Relaxed;

use candidate::{Candidate, Requirements};
pub use command::TestCommand;
use crew::Crew;
use edits::{Context, Edit, Family};
use observe::Observations;
use phizz_case::{CaseFile, Failure, FailureKind, Language};
use phizz_passes::optimize::Pass;
use phizz_process::Stop;
use phizz_x64::Bank;
pub use trust::Trust;

/// The most chunks that a family's edits are split into, for each round. Coarse rounds come first,
/// so that the many fine steps are taken on a program that is already small.
const ROUNDS: [usize; 4] = [2, 6, 24, usize::MAX];

/// A sampled family with more edits than this has a few of them tried in each round.
const MANY: usize = 100;

/// Decides whether a candidate still fails. Each thread has its own.
pub trait Judge: Send {
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Judgement>;

    /// Returns the same case with its program replaced by the IR that the guilty stage receives.
    fn advance(&mut self, _text: &str) -> anyhow::Result<Option<String>> {
        Ok(None)
    }
}

pub enum Judgement {
    Passes,
    /// The candidate still fails. There are no details if the judge is an outside command.
    Fails(Option<Box<Failure>>),
}

/// How a reduction is run.
#[derive(Clone, Copy)]
pub struct ReduceOptions<'a> {
    pub language: Language,
    pub jobs: usize,
    pub stop: &'a Stop,
}

pub struct Reducer<'a, J> {
    crew: Crew<J>,
    requirements: Requirements<'a>,
    stop: &'a Stop,
    best: Candidate,
    failure: Option<Box<Failure>>,
    seen: Observations,
    /// Whether to remove the dead code that an edit leaves. This is off if the failure needs dead code.
    tidies: bool,
    /// Whether to try only candidates that leave dead code, and to keep that code.
    leaves_dead_code: bool,
    improved: &'a mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
}

impl<'a, J: Judge> Reducer<'a, J> {
    /// `file` must be known to fail. `improved` is called with each case that is adopted, and its text.
    pub fn new(
        file: &CaseFile,
        passes: &'a [Pass],
        options: ReduceOptions<'a>,
        judge: impl FnMut() -> anyhow::Result<J>,
        improved: &'a mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reducer<'a, J>> {
        let requirements = Requirements::of(file, options.language, passes);
        let best =
            requirements.admit(file.clone()).unwrap_or_else(|| requirements.as_it_is(file.clone()));
        let (crew, seen) = (Crew::new(options.jobs, judge)?, Observations::default());
        let mut reducer = Reducer {
            crew,
            requirements,
            stop: options.stop,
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

    /// Returns the smallest case found and the number of tests made. `failure` describes how the
    /// original fails, if that is known.
    pub fn run(mut self, failure: Option<Failure>) -> anyhow::Result<(CaseFile, u64)> {
        self.failure = failure.map(Box::new);
        for pieces in ROUNDS {
            if pieces == ROUNDS[1] {
                self.crowd()?;
            }
            while self.round(pieces)? && pieces == usize::MAX {}
        }
        while self.round_with_dead_code()? || self.detour()? {
            while self.round(usize::MAX)? {}
        }
        // Registers were removed only to help the reduction, so restore them if the case still fails.
        for bank in Bank::ALL {
            let mut plain = self.best.file.clone();
            if let Some(config) = &mut plain.config {
                config.backend.registers = config.backend.registers | bank.registers();
                self.try_instead(plain)?;
            }
        }
        let mut renumbered = self.best.file.clone();
        tidy::renumber(&mut renumbered.module);
        self.try_instead(renumbered)?;
        Ok((self.best.file, self.crew.tests()))
    }

    /// Tries every family once, and returns whether there was any progress.
    fn round(&mut self, pieces: usize) -> anyhow::Result<bool> {
        let has_advanced = self.requirements.language == Language::Ssa && self.advance()?;
        let before = self.best.size;
        for family in edits::families(self.requirements.language) {
            if self.is_stopped() {
                return Ok(false);
            }
            if self.requirements.language == Language::Ssa && !self.tidies {
                // With `tidies` on, an edit that does nothing asks whether tidying alone keeps the
                // failure.
                self.tidies = true;
                self.tidies = !tidy::tidy(&mut self.best.file.module.clone())
                    || self.first(&[&[edits::edit(|_| Some(()))]])?.is_some();
            }
            self.family(family, pieces)?;
        }
        Ok(has_advanced || self.best.size < before)
    }

    /// Retries removals without tidying, since the failure may have needed the dead code that went
    /// with them.
    fn round_with_dead_code(&mut self) -> anyhow::Result<bool> {
        let before = self.best.size;
        if self.tidies {
            (self.tidies, self.leaves_dead_code) = (false, true);
            edits::removals(false).iter().try_for_each(|family| self.family(family, usize::MAX))?;
            self.leaves_dead_code = false;
        }
        Ok(self.best.size < before)
    }

    /// Tries hiding a constant from an optimizer that folds away every smaller case, as by
    /// unrolling a short loop. That makes the case larger, so it is kept only if coarse removals
    /// then more than make up for it.
    fn detour(&mut self) -> anyhow::Result<bool> {
        if self.requirements.language != Language::Ssa {
            return Ok(false);
        }
        let (start, failure) = (self.best.clone(), self.failure.clone());
        for hide in self.edits(&edits::HIDING) {
            if self.is_stopped() {
                break;
            }
            let Some(file) = edits::apply(&start.file, &[hide]) else { continue };
            if !self.try_instead(file)? {
                continue;
            }
            self.tidies = true;
            edits::removals(true).iter().try_for_each(|family| self.family(family, ROUNDS[1]))?;
            if self.best.size < start.size {
                return Ok(true);
            }
            self.improve(start.clone(), failure.clone())?;
        }
        self.tidies = true;
        self.family(&edits::HIDING_AND_FOLDING, usize::MAX)?;
        Ok(self.best.size < start.size)
    }

    /// A register that is not preserved shows only if the code uses it. That takes many live values, or a few and a call.
    /// So this adds calls, and keeps the outcome if the case then shrinks.
    fn crowd(&mut self) -> anyhow::Result<()> {
        let (start, failure) = (self.best.clone(), self.failure.clone());
        let is_corruption = failure.as_ref().is_some_and(|it| it.kind == FailureKind::Corruption);
        if !is_corruption || !self.try_instead(edits::crowd_with_calls(&start.file))? {
            return Ok(());
        }
        self.tidies = true;
        edits::THINNING.iter().try_for_each(|family| self.family(family, ROUNDS[2]))?;
        if self.best.size >= start.size {
            self.improve(start, failure)?;
        }
        Ok(())
    }

    /// Tries a family's edits in ever smaller chunks, until there would be more than `pieces` chunks.
    fn family(&mut self, family: &Family, pieces: usize) -> anyhow::Result<()> {
        let mut edits = self.edits(family);
        while family.is_sampled && edits.len() > MANY && self.sample(&edits, pieces)? {
            edits = self.edits(family);
        }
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

    /// Tries a few evenly spaced edits, and returns whether one was adopted. On a long chain of
    /// calls this is a bisection, where trying each edit in turn would take quadratic time.
    fn sample(&mut self, edits: &[Edit], pieces: usize) -> anyhow::Result<bool> {
        let stride = edits.len().div_ceil(pieces.min(ROUNDS[2]) + 1);
        Ok(self.first(&Vec::from_iter(edits.chunks(1).step_by(stride).skip(1)))?.is_some())
    }

    fn edits(&self, family: &Family) -> Vec<Edit> {
        if self.is_stopped() {
            return Vec::new();
        }
        let file = &self.best.file;
        let entry = file.runs.first().and_then(|(input, _)| input.callee(&file.module));
        (family.edits)(&Context { file, seen: &self.seen, failure: self.failure.as_deref(), entry })
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Adopts the first of `chunks` that gives a smaller failing case, and returns its index.
    fn first(&mut self, chunks: &[&[Edit]]) -> anyhow::Result<Option<usize>> {
        let (best, requirements, tidies, stop) =
            (&self.best, &self.requirements, self.tidies, self.stop);
        let leaves_dead_code = self.leaves_dead_code;
        let build = |index: usize| {
            let mut file = edits::apply(&best.file, chunks[index])?;
            if tidies {
                tidy::tidy(&mut file.module);
            }
            let is_new = !leaves_dead_code || tidy::tidy(&mut file.module.clone());
            is_new.then(|| requirements.admit(file))?.filter(|candidate| candidate.size < best.size)
        };
        let found =
            self.crew.first(chunks.len(), requirements.language, || stop.load(Relaxed), build)?;
        let Some((index, candidate, failure)) = found else { return Ok(None) };
        self.improve(candidate, failure)?;
        Ok(Some(index))
    }

    /// Tries to restart from the IR that the guilty stage receives, which is in SSA and needs no
    /// earlier pass.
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
            .and_then(|text| self.requirements.parse(&text));
        let best = &self.best.file;
        match advanced.filter(|file| passes(file) < passes(best) || is_ssa(file) && !is_ssa(best)) {
            Some(file) => self.try_instead(file),
            None => Ok(false),
        }
    }

    /// Adopts `file` if it fails, smaller or not.
    fn try_instead(&mut self, file: CaseFile) -> anyhow::Result<bool> {
        self.tidies = false;
        let (requirements, stop) = (&self.requirements, self.stop);
        let found = self.crew.first(
            1,
            requirements.language,
            || stop.load(Relaxed),
            |_| requirements.admit(file.clone()),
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

    /// Makes `candidate` the best case. Its text is parsed again, so that edits see the same
    /// numbering and names as the judge did.
    fn adopt(&mut self, candidate: Candidate, failure: Option<Box<Failure>>) -> anyhow::Result<()> {
        let file = self.requirements.parse(&candidate.text).ok_or_else(|| {
            anyhow::anyhow!("a reduced case does not read back:\n{}", candidate.text)
        })?;
        self.seen = Observations::of(&file, self.requirements.fuel);
        (self.best, self.failure) = (Candidate { file, ..candidate }, failure);
        Ok(())
    }
}
