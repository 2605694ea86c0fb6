//! `phizz prove edit`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use clap::Args;
use phizz_case::{Language, isolated, stage};
use phizz_passes::plant::Plants;
use phizz_smt::Budget;
use phizz_smt::edit::Options;
use phizz_support::wording::counted;
use phizz_validate::edit::{Counterexample, Outcome, Pair, Proof, Side, Tests};
use serde::{Deserialize, Serialize};

use super::{Answer, Flags, ProofVerdict};
use crate::cli::load::{diagnose, read_source};

#[derive(Args)]
pub(in crate::cli) struct ProveEdit {
    /// The original; or one file in which each `@src…` has its `@tgt…`
    #[arg(value_hint = clap::ValueHint::FilePath)]
    before: PathBuf,
    /// What the edit made of it
    #[arg(value_hint = clap::ValueHint::FilePath)]
    after: Option<PathBuf>,
    /// The files' format, where their extensions do not say
    #[arg(long)]
    format: Option<Language>,
    /// If induction fails, search runs of up to this many steps for a difference
    #[arg(long, value_name = "STEPS", default_value_t = Options::default().bound)]
    bound: u64,
    #[command(flatten)]
    pub(super) flags: Flags,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Details {
    /// Inputs on which the two were run and compared.
    tested: u64,
    /// How many of those each exported function had.
    functions: BTreeMap<String, u64>,
    method: Option<String>,
    bound: Option<u64>,
    /// Where induction got stuck.
    obstacle: Option<String>,
    /// What is not modelled, if that rules out a verdict.
    unmodelled: Option<String>,
    counterexample: Option<Counterexample>,
}

impl ProveEdit {
    pub(super) fn answer(&self) -> anyhow::Result<Answer<Details>> {
        let paths: Vec<&Path> =
            [&self.before].into_iter().chain(&self.after).map(PathBuf::as_path).collect();
        ensure!(paths != [Path::new("-"); 2], "only one of the two can be standard input");
        self.flags.check_output(&paths)?;
        let first = self.side(&self.before)?;
        let pairs = match &self.after {
            Some(after) => vec![Pair::of_files(first, self.side(after)?)?],
            None => first.pairs(&self.before)?,
        };
        let judge = |pair: &Pair| {
            let answer = isolated(&pair.before, Plants::default(), |watch| {
                watch.untimed(stage::PROVER);
                Ok(self.compare(pair))
            })?;
            answer
                .map(|answer| (pair.name.clone(), answer))
                .map_err(|failure| anyhow!(failure.message))
        };
        Ok(together(pairs.iter().map(judge).collect::<anyhow::Result<_>>()?))
    }

    fn side(&self, path: &Path) -> anyhow::Result<Side> {
        let (text, language) = read_source(path, self.format)?;
        Ok(Side::read_with_runs(&text, language).map_err(|error| diagnose(path, &text, &error))?)
    }

    fn compare(&self, pair: &Pair) -> Answer<Details> {
        let (tests, keep_queries) = (pair.test(), self.flags.emit_smt.is_some());
        let options =
            Options { budget: Budget(self.flags.budget), bound: self.bound, keep_queries };
        let needs_prover = !tests.saw_a_difference() || keep_queries;
        let proof = if needs_prover { pair.prove(&options) } else { Proof::default() };
        explain(tests, proof)
    }
}

fn explain(
    tests: Tests,
    Proof { outcome, obstacle, unmodelled, queries }: Proof,
) -> Answer<Details> {
    let mut details =
        Details { tested: tests.compared(), functions: tests.functions, ..Details::default() };
    let hindrance = tests.hindrance.map(|why| format!(" ({why})")).unwrap_or_default();
    let tested = match details.tested {
        0 => format!("no input could be compared{hindrance}"),
        _ => format!("there is no difference on {}{hindrance}", details.tested_inputs()),
    };
    let stuck = obstacle
        .as_ref()
        .map(|obstacle| format!("\n  induction failed {obstacle}"))
        .unwrap_or_default();
    let is_excused = tests.excuse.is_some();
    let outcome = tests.refutation.map_or(outcome, Outcome::Refuted);
    let (verdict, message) = match (outcome, tests.excuse.or(unmodelled)) {
        (Outcome::Refuted(refutation), _) => {
            details.counterexample = Some(refutation.counterexample);
            (ProofVerdict::Refuted, refutation.message)
        }
        (_, Some(what)) => {
            let message = if is_excused {
                format!("{what}\n  the two differ on an input, but that may allow it")
            } else {
                format!("{what}\n  {tested}")
            };
            (details.obstacle, details.unmodelled) = (obstacle, Some(what));
            (ProofVerdict::Unknown, message)
        }
        (Outcome::Proved { method }, None) => {
            let message = format!("for every input, by {method}");
            details.method = Some(method);
            (ProofVerdict::Proved, message)
        }
        (Outcome::Bounded { steps }, None) => {
            (details.bound, details.obstacle) = (Some(steps), obstacle);
            let steps = counted(steps, "step");
            let seen = format!("No run of up to {steps} differs, and {tested}");
            (ProofVerdict::Bounded, format!("this is not a proof. {seen}{stuck}"))
        }
        (Outcome::Unknown, None) => {
            details.obstacle = obstacle;
            (ProofVerdict::Unknown, format!("no proof was found, and {tested}{stuck}"))
        }
    };
    Answer { verdict, message, details, queries }
}

impl Details {
    fn tested_inputs(&self) -> String {
        let untested = self.functions.iter().filter(|&(_, &count)| count == 0);
        let untested: Vec<String> = untested.map(|(name, _)| format!("@{name}")).collect();
        let but = if untested.is_empty() {
            String::new()
        } else {
            format!(" (none of them for {})", untested.join(", "))
        };
        counted(self.tested, "input") + &but
    }
}

/// The verdict and the details are those of the worst pair, and the message has a line for each.
fn together(mut answers: Vec<(String, Answer<Details>)>) -> Answer<Details> {
    let rank = |verdict: ProofVerdict| {
        [ProofVerdict::Refuted, ProofVerdict::Unknown, ProofVerdict::Bounded]
            .iter()
            .take_while(|&&worse| worse != verdict)
            .count()
    };
    let line = |(name, answer): &(String, Answer<Details>)| {
        format!("\n  @{}: {}: {}", name, answer.verdict, answer.message.replace('\n', "\n  "))
    };
    let (count, lines) = (answers.len(), answers.iter().map(line).collect::<String>());
    let queries: String = answers.iter().map(|(_, answer)| answer.queries.as_str()).collect();
    answers.sort_by_key(|(_, answer)| rank(answer.verdict));
    let mut answers = answers.into_iter().map(|(_, answer)| answer);
    let mut worst = answers.next().expect("there is a pair");
    let mut alike = 1;
    for Answer { verdict, details, .. } in answers {
        alike += usize::from(verdict == worst.verdict);
        worst.details.tested += details.tested;
        worst.details.functions.extend(details.functions);
    }
    let message =
        if count == 1 { worst.message } else { format!("{alike} of {count} pairs{lines}") };
    Answer { message, queries, ..worst }
}
