//! Runs the programs that are LLVM text. They are screened together, and any that stays open is then judged as one of the
//! user's own would be.

use phizz_case::Failure;
use phizz_generators::Unit;
use phizz_subjects::{CoveragePoint, Listener, LlvmPass, TestResult};
use phizz_validate::{Fault, Program, Screen, Screening, Suspicion};
use rustc_hash::FxHashSet;

use super::written::Examiner;
use crate::plan::{FunctionStatus, WrittenFunction};

/// What came of one unit.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) screening: Screening,
    pub(super) result: TestResult,
    pub(super) fault: Option<Fault>,
    /// What the pass made of it, if a guided campaign may want to keep that.
    pub(super) output: Option<Unit>,
}

impl Examiner<'_> {
    /// Each unit comes with its number. If there is only one and it is known to end in a `fatal` failure, it is not run again.
    pub(super) fn run_units(
        &mut self,
        numbered: &[(u64, &Unit)],
        fatal: Option<Failure>,
    ) -> anyhow::Result<Vec<Outcome>> {
        let (Some(pass), [(_, first), ..]) = (self.plan.subject.llvm_pass(), numbered) else {
            return Ok(Vec::new());
        };
        if let Some(failure) = fatal {
            let fault = Some(Fault { text: first.to_string().into(), failure });
            return Ok(vec![Outcome { fault, ..Outcome::default() }]);
        }
        let mut listener = self.plan.is_guided.then(|| Listener::new(&pass)).transpose()?;
        let units = Vec::from_iter(numbered.iter().map(|&(_, unit)| unit));
        let mut outcomes = Vec::from_iter(units.iter().map(|_| Outcome::default()));
        for indices in Unit::batches(&units) {
            let batch = Vec::from_iter(indices.iter().map(|&index| units[index]));
            let mut screened = Vec::from_iter(batch.iter().map(|_| Outcome::default()));
            self.screen(&pass, listener.as_mut(), &batch, &mut screened)?;
            indices.into_iter().zip(screened).for_each(|(index, own)| outcomes[index] = own);
        }
        for (&(number, unit), outcome) in numbered.iter().zip(&mut outcomes) {
            self.conclude(&pass, number, unit, outcome)?;
        }
        Ok(outcomes)
    }

    /// If the pass fails on all of `units` together, they are split until the guilty ones stand alone.
    fn screen(
        &mut self,
        pass: &LlvmPass,
        mut listener: Option<&mut Listener>,
        units: &[&Unit],
        outcomes: &mut [Outcome],
    ) -> anyhow::Result<()> {
        let talker = listener.as_ref().map_or(pass, |listener| &listener.pass);
        let screen = match Screen::new(talker, &mut self.shell, units)? {
            Ok(screen) => screen,
            Err(_) if units.len() == 1 => return Ok(()),
            Err(setback) => {
                let length = if setback.is_hang() { 1 } else { units.len().div_ceil(2) };
                let mut pieces = units.chunks(length).zip(outcomes.chunks_mut(length));
                return pieces.try_for_each(|(units, outcomes)| {
                    self.screen(pass, listener.as_deref_mut(), units, outcomes)
                });
            }
        };
        for (index, outcome) in outcomes.iter_mut().enumerate() {
            outcome.screening = screen.screening(index);
        }
        let Some(listener) = listener else { return Ok(()) };
        let news = &listener.heard(&screen.errors)? - &self.reported;
        self.credit(listener, news, units, outcomes)?;
        for (index, Outcome { screening, output, .. }) in outcomes.iter_mut().enumerate() {
            let has_news = screening.coverage.iter().any(|point| !self.reported.contains(point));
            *output = (has_news && screening.is_changed).then(|| screen.output(index)).flatten();
        }
        Ok(())
    }

    /// A run's signals do not say which unit they are about. So each of the `news` goes to the first unit that shows it,
    /// which halving finds. What neither half shows goes to the first of all.
    fn credit(
        &mut self,
        listener: &mut Listener,
        mut news: FxHashSet<CoveragePoint>,
        units: &[&Unit],
        outcomes: &mut [Outcome],
    ) -> anyhow::Result<()> {
        let length = units.len().div_ceil(2);
        for (half, outcomes) in units.chunks(length).zip(outcomes.chunks_mut(length)) {
            if units.len() > 1 && !news.is_empty() {
                let text = Unit::link(half).0.to_string();
                let errors = listener.pass.run(&mut self.shell, &text)?.errors;
                let heard = listener.heard(&errors)?;
                let own = news.extract_if(|point| heard.contains(point)).collect();
                self.credit(listener, own, half, outcomes)?;
            }
        }
        outcomes[0].screening.coverage.extend(news);
        Ok(())
    }

    /// Examines `unit` alone, unless screening has settled it.
    fn conclude(
        &mut self,
        pass: &LlvmPass,
        number: u64,
        unit: &Unit,
        Outcome { screening, result, fault, .. }: &mut Outcome,
    ) -> anyhow::Result<()> {
        let wants_proof = screening.is_changed && self.plan.proving.includes_outside_edit(number);
        if screening.suspicion == Suspicion::Open || wants_proof {
            let (text, name) = (unit.to_string().into(), Program::name_of(unit.entry()));
            let function = WrittenFunction { text, name, gap: None, leads_its_file: true };
            let status;
            (*result, status, *fault) = self.examine(number, &function)?;
            let is_refused = fault.as_ref().is_some_and(|fault| fault.function().is_none());
            let is_invalid = is_refused && !pass.finds_valid(&mut self.shell, &function.text)?;
            if is_invalid || status == FunctionStatus::Undefined && fault.is_none() {
                (*result, *fault) = Default::default();
                *screening = Screening { suspicion: Suspicion::Useless, ..Screening::default() };
            }
        } else {
            result.tally.compared = screening.compared;
        }
        // A pass respells what it reads, so the texts may differ although nothing has changed.
        let is_changed = screening.is_changed || fault.is_some();
        result.tally.passes = vec![(self.plan.focus().unwrap_or_default(), is_changed)];
        result.tally.coverage = std::mem::take(&mut screening.coverage);
        Ok(())
    }
}
