//! `phizz prove rules`

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use phizz_case::{Expectation, Isolated, LARGE_WORKER_MEMORY, stage};
use phizz_ir::Type;
use phizz_passes::rewrite::{Rule, Unknowns, built_in_rules};
use phizz_process::Progress;
use phizz_smt::Budget;
use phizz_smt::edit::{self, Options};
use phizz_support::wording::counted;
use serde::{Deserialize, Serialize};

use super::{Answer, Flags, ProofVerdict};
use crate::cli::load::load_rules;
use crate::cli::say;

#[derive(Args)]
pub(in crate::cli) struct ProveRules {
    /// A file of rules [default: those of the `rewrite` pass]
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// The integer widths to prove each rule at, in every mix that it can have
    #[arg(long, value_name = "BITS,...", value_delimiter = ',', default_value = "1,3,8,16,32,64", value_parser = clap::value_parser!(u8).range(1..=i64::from(Type::MAX_WIDTH)))]
    widths: Vec<u8>,
    #[command(flatten)]
    pub(super) flags: Flags,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RuleDetails {
    rules: Vec<Row>,
}

/// The types that a rule is proved or not at are written `i8`, or `i32 i8` if it has two.
#[derive(Serialize, Deserialize)]
struct Row {
    name: String,
    verdict: ProofVerdict,
    proved: Vec<String>,
    unknown: Vec<String>,
    /// Those of the unknown at which it is proved for operands with no unset bits and no poison.
    proved_for_numbers: Vec<String>,
    counterexample: Option<RuleCounterexample>,
}

#[derive(Serialize, Deserialize)]
struct RuleCounterexample {
    types: String,
    /// `x.unset` has the bits of `x` that are unset, and `x.poison` is 1 if it is poison.
    values: BTreeMap<String, String>,
    before: String,
    after: String,
}

#[derive(Serialize, Deserialize)]
enum InstanceResult {
    Proved { queries: String },
    ProvedForNumbers,
    Refuted(RuleCounterexample),
    Unknown,
}

impl ProveRules {
    pub(super) fn answer(&self) -> anyhow::Result<Answer<RuleDetails>> {
        self.flags.check_output(&Vec::from_iter(self.file.as_deref()))?;
        let rules = self.file.as_deref().map_or_else(|| Ok(built_in_rules()), load_rules)?;
        let mut widths = self.widths.clone();
        widths.sort_unstable();
        widths.dedup();
        let prove = |(index, types): (usize, Vec<Type>), progress: &Progress| {
            progress.enter(stage::PROVER, None);
            Ok(self.prove(&rules[index], &types))
        };
        let mut prover = Isolated::new(LARGE_WORKER_MEMORY, || prove);
        let (mut rows, mut all_queries) = (Vec::new(), String::new());
        for (index, rule) in rules.iter().enumerate() {
            let mut row = Row {
                name: rule.name.to_owned(),
                verdict: ProofVerdict::Unknown,
                proved: Vec::new(),
                unknown: Vec::new(),
                proved_for_numbers: Vec::new(),
                counterexample: None,
            };
            for types in rule.instances(&widths) {
                let shown = shown_types(rule, &types);
                // A worker that runs out of memory has proved nothing.
                match prover.ask(&(index, types))?.unwrap_or(InstanceResult::Unknown) {
                    InstanceResult::Proved { queries } => {
                        all_queries += &queries;
                        row.proved.push(shown);
                    }
                    InstanceResult::Refuted(example) => {
                        row.counterexample = row.counterexample.or(Some(example))
                    }
                    InstanceResult::ProvedForNumbers => {
                        row.unknown.push(shown.clone());
                        row.proved_for_numbers.push(shown);
                    }
                    InstanceResult::Unknown => row.unknown.push(shown),
                }
            }
            row.verdict = match (&row.counterexample, &row.proved[..], &row.unknown[..]) {
                (Some(_), ..) => ProofVerdict::Refuted,
                (None, [_, ..], []) => ProofVerdict::Proved,
                _ => ProofVerdict::Unknown,
            };
            say(row.line());
            rows.push(row);
        }
        Ok(conclude(rows, all_queries))
    }

    /// Numbers alone go first. They are far easier, and a counterexample among them is the one to show.
    fn prove(&self, rule: &Rule<'_>, types: &[Type]) -> InstanceResult {
        let options = Options {
            budget: Budget(self.flags.budget),
            keep_queries: self.flags.emit_smt.is_some(),
            ..Options::default()
        };
        let attempt = |unknowns: Unknowns| {
            let [before, after] = rule.sides(types, unknowns);
            let outcome =
                edit::prove(&before, &after, &options).expect("both sides have one signature");
            let edit::EditVerdict::Refuted(found) = outcome.verdict else {
                return if let edit::EditVerdict::Proved(_) = outcome.verdict {
                    InstanceResult::Proved { queries: outcome.queries }
                } else {
                    InstanceResult::Unknown
                };
            };
            let function = &before.functions[found.function];
            let value = |(&param, bits)| {
                Some((function.label(param)?.to_owned(), function.ty(param).format(bits)))
            };
            let values =
                function.params().iter().zip(found.world.numbers()).filter_map(value).collect();
            let [before, after] = Expectation::describe([&found.before, &found.after]);
            InstanceResult::Refuted(RuleCounterexample {
                types: shown_types(rule, types),
                values,
                before,
                after,
            })
        };
        match attempt(Unknowns::None) {
            InstanceResult::Proved { .. } => match attempt(Unknowns::Any) {
                InstanceResult::Unknown => InstanceResult::ProvedForNumbers,
                outcome => outcome,
            },
            outcome => outcome,
        }
    }
}

fn shown_types(rule: &Rule<'_>, types: &[Type]) -> String {
    let varying = Vec::from_iter(rule.varying(types).iter().map(Type::to_string));
    if varying.is_empty() { types[0].to_string() } else { varying.join(" ") }
}

impl Row {
    fn line(&self) -> String {
        let what = match (&self.counterexample, &self.proved[..], &self.unknown[..]) {
            (Some(RuleCounterexample { types, values, before, after }), ..) => {
                let values =
                    Vec::from_iter(values.iter().map(|(name, value)| format!("{name} = {value}")))
                        .join(", ");
                format!("refuted at {types}: with {values}, {before} becomes {after}")
            }
            (None, [], []) => "fits none of these widths".to_owned(),
            (None, _, []) => "proved".to_owned(),
            (None, proved, unknown) => {
                let rest = unknown.iter().map(|types| {
                    if self.proved_for_numbers.contains(types) {
                        format!("at {types} for numbers only")
                    } else {
                        format!("unknown at {types}")
                    }
                });
                format!(
                    "proved at {} of {}; {}",
                    proved.len(),
                    proved.len() + unknown.len(),
                    Vec::from_iter(rest).join(", ")
                )
            }
        };
        format!("{:<24} {what}", self.name)
    }
}

fn conclude(rules: Vec<Row>, queries: String) -> Answer<RuleDetails> {
    let count = |verdict: ProofVerdict| rules.iter().filter(|row| row.verdict == verdict).count();
    let (all, unknown) = (counted(rules.len() as u64, "rule"), count(ProofVerdict::Unknown));
    let (verdict, message) = match count(ProofVerdict::Refuted) {
        0 if unknown == 0 => (ProofVerdict::Proved, format!("{all}, at every width asked for")),
        0 => (
            ProofVerdict::Unknown,
            format!(
                "{} of {all} proved at every width asked for, and none refuted",
                rules.len() - unknown
            ),
        ),
        refuted => (ProofVerdict::Refuted, format!("{refuted} of {all}")),
    };
    Answer { verdict, message, details: RuleDetails { rules }, queries }
}
