//! `phizz prove moves`

use std::path::PathBuf;

use clap::Args;
use phizz_ir::moves::MoveFile;
use phizz_smt::Budget;
use phizz_smt::moves::{self, Refutation};
use phizz_support::files::read_text;
use phizz_support::wording::counted;
use serde_json::{Map, Value, json};

use super::{Answer, Flags, ProofVerdict};
use crate::cli::load::diagnose;

#[derive(Args)]
pub(in crate::cli) struct ProveMoves {
    /// The move file, or `-` for standard input
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    path: PathBuf,
    #[command(flatten)]
    pub(super) flags: Flags,
}

impl ProveMoves {
    pub(super) fn answer(&self) -> anyhow::Result<Answer<Value>> {
        self.flags.check_output(&[&self.path])?;
        let text = read_text(&self.path)?;
        let file = MoveFile::parse(&text).map_err(|error| diagnose(&self.path, &text, &error))?;
        let sequence = &file.sequence;
        let (verdict, message, details) = match moves::prove(sequence, Budget(self.flags.budget))? {
            moves::MoveVerdict::Proved => {
                let (wanted, steps) = (
                    counted(sequence.want.len() as u64, "move"),
                    counted(sequence.steps.len() as u64, "step"),
                );
                (
                    ProofVerdict::Proved,
                    format!("{wanted} in {steps}, for every initial state"),
                    json!({}),
                )
            }
            moves::MoveVerdict::Refuted(refutation) => (
                ProofVerdict::Refuted,
                refutation.describe(&file),
                json!({"counterexample": counterexample(&refutation, &file)}),
            ),
            _ => (
                ProofVerdict::Unknown,
                "the solver's budget ran out; --budget raises it".to_owned(),
                json!({}),
            ),
        };
        let queries =
            self.flags.emit_smt.as_ref().map(|_| moves::to_smt(sequence)).unwrap_or_default();
        Ok(Answer { verdict, message, details, queries })
    }
}

/// Numbers are strings, since JSON readers lose bits above the 53rd.
fn counterexample(refutation: &Refutation, file: &MoveFile) -> Value {
    let hex = |bits: u128| Value::from(format!("{bits:#x}"));
    let start: Map<String, Value> = refutation
        .start
        .iter()
        .map(|&(location, bits)| (file.location(location), hex(bits)))
        .collect();
    json!({
        "location": file.location(refutation.wanted.to),
        "should_hold": refutation.describe_wanted(file),
        "holds": refutation.describe_holding(file),
        "step": refutation.step.map(|index| index + 1),
        "line": refutation.step.map(|index| file.lines[index]),
        "start": start,
        "expected": hex(refutation.expected),
        "actual": hex(refutation.actual),
    })
}
