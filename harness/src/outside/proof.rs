//! Tries to prove what the tool did to one program.

use phizz_ir::{Datum, Global, Module, Type};
use phizz_passes::plant::Plants;
use phizz_process::Progress;
use phizz_smt::edit::{EditVerdict, self};
use serde::{Deserialize, Serialize};

use crate::case::{CaseFile, Input};
use crate::check::{Checker, EDIT_OPTIONS, Failure, Isolated, Kind, Oracle, Verdicts, WORKER_MEMORY, Watch, stage};
use super::Examiner;
use super::tool::Cancelled;





/// A counterexample, in the names that the batch gave the program.
#[derive(Serialize, Deserialize)]
struct Refutation {
    failure: Failure,
    /// The bytes that the caller has put at the start of exported globals.
    globals: Vec<(String, Vec<u8>)>,
}

impl Examiner<'_> {
    /// `edit` is `case` before the tool and after. If that is refuted, `case` becomes the counterexample.
    pub(super) fn prove(
        &mut self,
        case: &mut CaseFile,
        [before, after]: &[Module; 2],
    ) -> anyhow::Result<(Verdicts, Option<Failure>)> {
        let (name, none) = (self.outside.name(), Verdicts::default());
        // The worker is forked for this one proof, since text does not keep all that was read.
        let work = |_: &mut Checker, (), progress: &Progress| {
            Watch::new(progress, 0).untimed(stage::PROVER);
            Ok(match edit::prove(before, after, &EDIT_OPTIONS).map(|outcome| outcome.verdict) {
                Ok(EditVerdict::Proved(_)) => Ok(Verdicts { proved: 1, ..none }),
                Ok(EditVerdict::Bounded { .. }) => Ok(Verdicts { bounded: 1, ..none }),
                Ok(EditVerdict::Unknown) | Err(_) => Ok(Verdicts::UNKNOWN),
                Ok(EditVerdict::Refuted(found)) => Err(Refutation {
                    failure: Failure::refuted(name, before, &found),
                    globals: (found.world.globals.into_iter())
                        .map(|(name, bytes)| (name.to_string(), bytes))
                        .collect(),
                }),
            })
        };
        let answer = Isolated::new(WORKER_MEMORY, Plants::default(), work)
            .ask(&(), self.runner.is_cancelled)?
            .ok_or(Cancelled)?;
        Ok(match answer.unwrap_or(Ok(Verdicts::UNKNOWN)) {
            Ok(verdicts) => (verdicts, None),
            Err(found) => (Verdicts { refuted: 1, ..none }, Some(self.replay(case, found)?)),
        })
    }

    /// The interpreter has already seen the difference, so it stands even if the case alone does not show it again.
    fn replay(&mut self, case: &mut CaseFile, found: Refutation) -> anyhow::Result<Failure> {
        let is_called = |own: &str, in_batch: &str| {
            (in_batch.strip_suffix(own)).is_some_and(|rest| rest.is_empty() || rest.ends_with('_'))
        };
        for global in case.module.globals.values_mut() {
            if let Some((_, bytes)) =
                found.globals.iter().find(|(name, _)| is_called(&global.name, name))
            {
                start_with(global, bytes);
            }
        }
        if let Some(call) = &found.failure.input
            && let Some((id, function)) = case
                .module
                .exported_functions()
                .find(|(_, own)| is_called(&own.name, &call.function))
        {
            let arguments =
                function.param_types().zip(call.bits()).map(|(ty, bits)| bits & ty.mask());
            case.runs = vec![(Input::new(&case.module, id, arguments.collect()), None)];
        }
        self.tries_undef = true;
        let failure = self.failure(case);
        self.tries_undef = false;
        let failure = failure?.unwrap_or(Failure { kind: Kind::RefutedProof, ..found.failure });
        Ok(Failure { oracle: Oracle::EditProver, ..failure })
    }
}

/// A pass cannot rely on what an exported global is declared with, so that may stand for what a caller put there.
fn start_with(global: &mut Global, bytes: &[u8]) {
    let mut data = Vec::from_iter(bytes.iter().map(|&byte| Datum::Int(Type::I8, byte.into())));
    let mut start = 0;
    for &datum in &global.data {
        let covered = bytes.len().saturating_sub(start).min(datum.size());
        let left = (datum.size() - covered) as u32;
        start += datum.size();
        match datum {
            _ if covered == 0 => data.push(datum),
            _ if left == 0 => {}
            Datum::Int(_, bits) => data.extend(
                (covered..datum.size()).map(|byte| Datum::Int(Type::I8, bits >> (8 * byte) & 0xFF)),
            ),
            Datum::Zero(_) => data.push(Datum::Zero(left)),
            Datum::Address(..) | Datum::Unset(_) => data.push(Datum::Unset(left)),
        }
    }
    global.data = data;
}
