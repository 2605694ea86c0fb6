//! Gives one module to one pass, and judges its functions.
//!
//! An exported function is judged on the module as it is. A pass may delete an internal function, change its
//! parameters or fit it to its callers, so calling one directly proves nothing. Those are judged on a
//! second run of the pass, on a copy of the module in which they are exported.

use phizz_case::Input;
use phizz_process::shell::Shell;
use phizz_subjects::{LlvmPass, Setback};

use crate::judge::judge;
use crate::program::Translation;
use crate::{Fault, Program, Row, Verdict};

pub struct Examination {
    pass: LlvmPass,
    original: Run,
    copy: Option<Run>,
}

/// What one run of the pass made, or else why there is nothing to judge.
type Run = Result<Translation, Mishap>;

struct Mishap {
    reason: String,
    /// There is none if the pass is not to blame.
    fault: Option<Fault>,
}

impl Examination {
    pub fn new(pass: LlvmPass, program: &Program) -> anyhow::Result<Examination> {
        let original = run(&pass, program)?;
        let copy = original.as_ref().ok().and_then(|_| program.with_internals_exported());
        let copy = copy.map(|copy| run(&pass, &copy)).transpose()?;
        Ok(Examination { pass, original, copy })
    }

    /// Why the pass gave no module that can be judged, if it did not.
    pub fn setback(&self) -> Option<(String, Option<&Fault>)> {
        match (&self.original, &self.copy) {
            (Err(Mishap { reason, fault }), _) => Some((reason.clone(), fault.as_ref())),
            (_, Some(Err(Mishap { reason, fault }))) => {
                let reason = format!("on a copy with its internal symbols exported, {reason}");
                Some((reason, fault.as_ref()))
            }
            _ => None,
        }
    }

    /// Tests `function`, and then tries to prove it if there is a `budget`.
    pub fn row(&self, function: &str, budget: u32) -> anyhow::Result<Row> {
        let mut row = self.judge_on_best_run(function, budget)?;
        row.name = function.to_owned();
        if let Some(fault) = &mut row.fault {
            row.pass = fault.blame(&self.pass, budget)?;
        }
        Ok(row)
    }

    fn judge_on_best_run(&self, function: &str, budget: u32) -> anyhow::Result<Row> {
        let on = |run: &Run| match run {
            Ok(translation) => {
                let call = Input { function: function.into(), arguments: Vec::new() };
                let mut row = judge(translation, &call, budget, Some(&self.pass))?;
                row.fault.iter_mut().for_each(|fault| fault.describe_change(translation));
                anyhow::Ok(row)
            }
            Err(mishap) => Ok(Row::default().with(Verdict::Unknown, mishap.reason.clone())),
        };
        let (Ok(translation), Some(copy)) = (&self.original, &self.copy) else {
            return on(&self.original);
        };
        let on_copy = || on(copy).map(|row| Row { on_copy: true, ..row });
        if !translation.keeps_export(function) {
            return on_copy();
        }
        let row = on(&self.original)?;
        // Only in the copy can a test set the internal variables, and see what is written to them.
        let is_open = matches!(row.verdict, Verdict::Bounded | Verdict::Unknown);
        if is_open && translation.shares_state(function) {
            let second = on_copy()?;
            if second.verdict == Verdict::Refuted {
                return Ok(second);
            }
        }
        Ok(row)
    }
}

fn run(pass: &LlvmPass, program: &Program) -> anyhow::Result<Run> {
    let shell = &mut Shell::default();
    let output = pass.run(shell, &program.text)?;
    Ok(match output.text.and_then(|edited| Translation::new(program, &edited, pass.name())) {
        Ok(translation) => {
            Ok(translation.against(pass.earlier_answer(shell, &program.text)?.as_deref()))
        }
        Err(Setback::Unsupported(reason)) => Err(Mishap { reason, fault: None }),
        Err(Setback::Failure(failure)) => {
            let mut fault = Fault { text: program.text.clone(), failure };
            let place = fault.blame(pass, 0)?.map_or(String::new(), |pass| format!("in {pass}, "));
            Err(Mishap { reason: place + &fault.failure.message, fault: Some(fault) })
        }
    })
}
