//! Tries to prove what the tool did to the programs of a batch.

use phizz_case::{CaseFile, Failure, FailureKind, Input, Isolated, Oracle, WORKER_MEMORY};
use phizz_ir::{Datum, Global, Module, Type};
use phizz_process::Progress;
use phizz_smt::Budget;
use phizz_smt::edit::{self, EditVerdict};
use serde::{Deserialize, Serialize};

use super::TextTester;
use crate::subject::Proving;
use crate::tally::{EDIT_OPTIONS, ProofCounts, load_z3};

/// The budget for one edit, where proofs are the point of the check.
const THOROUGH: Budget = Budget(300_000);

/// A counterexample, in the names that the batch gave the program.
#[derive(Serialize, Deserialize)]
struct Refutation {
    failure: Failure,
    /// The bytes that the caller has put at the start of exported globals.
    globals: Vec<(String, Vec<u8>)>,
}

/// Proves edits in a worker, since Z3 may run out of memory. That is forked for one batch, since no text keeps all
/// that was read.
pub(super) struct Prover<'a>(Isolated<'a, usize, (ProofCounts, Option<Refutation>)>);

impl<'a> Prover<'a> {
    /// Each edit has a program before `tool` and after.
    pub(super) fn new(tool: &'a str, edits: &'a [Option<[Module; 2]>], proving: Proving) -> Self {
        let options = match proving {
            Proving::All => edit::Options { budget: THOROUGH, ..EDIT_OPTIONS },
            _ => EDIT_OPTIONS,
        };
        let prove = move |index: usize, _: &Progress| {
            let [before, after] = edits[index].as_ref().expect("only an edit is proved");
            let attempt = edit::prove(before, after, &options);
            let verdict = attempt.map_or(EditVerdict::Unknown, |attempt| attempt.verdict);
            let counts = ProofCounts::of(&verdict);
            let EditVerdict::Refuted(found) = verdict else { return Ok((counts, None)) };
            let failure = Failure::refuted(tool, before, &found);
            let globals =
                found.world.globals.into_iter().map(|(name, bytes)| (name.to_string(), bytes));
            Ok((counts, Some(Refutation { failure, globals: globals.collect() })))
        };
        Prover(Isolated::new(WORKER_MEMORY, move || prove))
    }
}

impl TextTester<'_> {
    /// Proves the edit of `case`, which `prover` has at `index`. If that is refuted, `case` becomes the counterexample.
    pub(super) fn prove(
        &mut self,
        Prover(prover): &mut Prover<'_>,
        index: usize,
        case: &mut CaseFile,
    ) -> anyhow::Result<(ProofCounts, Option<Failure>)> {
        load_z3()?;
        let unknown = (ProofCounts::of(&EditVerdict::Unknown), None);
        let (counts, found) = prover.ask(&index)?.unwrap_or(unknown);
        Ok((counts, found.map(|found| self.replay(case, found)).transpose()?))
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
        let manner = self.pass.manner(Some(&found.failure), false);
        let failure = self
            .failure(case, &manner)?
            .unwrap_or(Failure { kind: FailureKind::RefutedProof, ..found.failure });
        Ok(Failure { oracle: Oracle::EditProver, ..failure })
    }
}

/// Makes `bytes` the start of a global's initial value. A pass cannot rely on an exported global's initial
/// value, so this is the same as a caller writing them.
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
