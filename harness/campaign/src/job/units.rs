//! Runs the programs that are generated as LLVM text. They are screened together, and any that is not cleared is then
//! judged as one of the user's own would be.

use phizz_case::Failure;
use phizz_formats::llvm::header;
use phizz_generators::Unit;
use phizz_ir::Target;
use phizz_process::shell::Shell;
use phizz_subjects::{LlvmPass, TestResult};
use phizz_validate::{Fault, Screening, screen};

use super::written::Examiner;
use crate::plan::WrittenFunction;

/// What came of one unit.
pub(super) struct Outcome {
    pub(super) screening: Screening,
    pub(super) result: TestResult,
    pub(super) fault: Option<Fault>,
}

fn link(units: &[&Unit]) -> (String, Vec<String>) {
    let (text, entries) = Unit::link(units);
    (header(Target::default()) + &text, entries)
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
            let (screening, result) = Default::default();
            return Ok(vec![Outcome {
                screening,
                result,
                fault: Some(Fault { text: link(&[first]).0.into(), failure }),
            }]);
        }
        let units = Vec::from_iter(numbered.iter().map(|&(_, unit)| unit));
        let screenings = screen_all(&pass, &mut self.shell, &units)?;
        let conclude = |(&(number, unit), screening): (&(u64, &Unit), Screening)| {
            let wants_proof =
                screening.is_changed && self.plan.proving.includes_outside_edit(number);
            let (mut result, mut fault) = (TestResult::default(), None);
            if screening.is_cleared && !wants_proof {
                result.tally.compared = screening.compared;
            } else {
                let (text, mut entries) = link(&[unit]);
                let function = WrittenFunction {
                    text: text.into(),
                    name: entries.remove(0),
                    gap: None,
                    leads_its_file: true,
                };
                (result, _, fault) = self.examine(number, &function)?;
            }
            // A pass respells what it reads, so the texts may differ although nothing has changed.
            result.tally.passes = vec![(
                self.plan.focus().unwrap_or_default(),
                screening.is_changed || fault.is_some(),
            )];
            Ok(Outcome { screening, result, fault })
        };
        numbered.iter().zip(screenings).map(conclude).collect()
    }
}

/// If the pass fails on all of `units` together, they are split until the guilty ones stand alone.
fn screen_all(
    pass: &LlvmPass,
    shell: &mut Shell,
    units: &[&Unit],
) -> anyhow::Result<Vec<Screening>> {
    let (text, entries) = link(units);
    let length = match screen(pass, shell, &text, &entries)? {
        Ok(screenings) => return Ok(screenings),
        Err(_) if units.len() == 1 => return Ok(vec![Screening::default()]),
        Err(setback) if setback.is_hang() => 1,
        Err(_) => units.len().div_ceil(2),
    };
    let mut screenings = Vec::new();
    for piece in units.chunks(length) {
        screenings.extend(screen_all(pass, shell, piece)?);
    }
    Ok(screenings)
}
