//! `phizz prove edit`

mod sides;
mod testing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use clap::Args;
use phizz_case::{Expectation, Failure, Input, Language, isolated, stage};
use phizz_passes::plant::Plants;
use phizz_smt::Budget;
use phizz_smt::edit::{self, Method, Options, ProofAttempt};
use phizz_support::wording::counted;
use serde::{Deserialize, Serialize};
use sides::{Pair, Side};
use testing::{Tested, test};

use super::{Answer, Flags, ProofVerdict};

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

#[derive(Serialize, Deserialize)]
struct Counterexample {
    function: String,
    args: Vec<String>,
    /// The bytes that the caller has put at the start of exported globals.
    globals: BTreeMap<String, Vec<u8>>,
    before: String,
    after: String,
}

impl ProveEdit {
    pub(super) fn answer(&self) -> anyhow::Result<Answer<Details>> {
        let paths: Vec<&Path> =
            [&self.before].into_iter().chain(&self.after).map(PathBuf::as_path).collect();
        ensure!(paths != [Path::new("-"); 2], "only one of the two can be standard input");
        self.flags.check_output(&paths)?;
        let first = Side::read(&self.before, self.format)?;
        let pairs = match &self.after {
            Some(after) => vec![Pair::of_files(first, Side::read(after, self.format)?)?],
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

    fn compare(&self, pair: &Pair) -> Answer<Details> {
        let Tested { functions, difference, excuse } = test(pair);
        let keep_queries = self.flags.emit_smt.is_some();
        let options =
            Options { budget: Budget(self.flags.budget), bound: self.bound, keep_queries };
        let ProofAttempt { verdict, obstacle, unmodelled, queries } =
            if pair.can_be_run() && (difference.is_none() && excuse.is_none() || keep_queries) {
                edit::prove(&pair.before, &pair.after, &options)
                    .expect("the interfaces have been checked")
            } else {
                ProofAttempt {
                    verdict: edit::EditVerdict::Unknown,
                    obstacle: None,
                    unmodelled: None,
                    queries: String::new(),
                }
            };
        let unmodelled =
            excuse.as_ref().or(pair.blind_spot.as_ref()).map(ToString::to_string).or(unmodelled);
        let mut details =
            Details { tested: functions.values().sum(), functions, ..Details::default() };
        let tested = details.tested_inputs();
        let stuck = obstacle
            .as_ref()
            .map(|obstacle| format!("\n  induction failed {obstacle}"))
            .unwrap_or_default();
        let (verdict, message) = match (
            difference.map_or(verdict, edit::EditVerdict::Refuted),
            &unmodelled,
        ) {
            (edit::EditVerdict::Refuted(found), _) => {
                details.counterexample = Some(Counterexample::of(pair, &found));
                (ProofVerdict::Refuted, Failure::refuted("", &pair.before, &found).message)
            }
            (_, Some(what)) => {
                let seen = match excuse {
                    Some(_) => "the two differ on an input, but that may allow it".to_owned(),
                    None => format!("there is no difference on {tested}"),
                };
                (details.obstacle, details.unmodelled) = (obstacle, unmodelled.clone());
                (ProofVerdict::Unknown, format!("{what}\n  {seen}"))
            }
            (edit::EditVerdict::Proved(method), None) => {
                let how = if method == Method::Exhaustion { "exhaustion" } else { "induction" };
                details.method = Some(how.to_owned());
                (ProofVerdict::Proved, format!("for every input, by {how}"))
            }
            (edit::EditVerdict::Bounded { steps }, None) => {
                (details.bound, details.obstacle) = (Some(steps), obstacle);
                let steps = counted(steps, "step");
                (
                    ProofVerdict::Bounded,
                    format!(
                        "this is not a proof. There is no difference on {tested}, or in any run of up to {steps}{stuck}"
                    ),
                )
            }
            (edit::EditVerdict::Unknown, None) => {
                details.obstacle = obstacle;
                (
                    ProofVerdict::Unknown,
                    format!("there is no difference on {tested}, and no proof{stuck}"),
                )
            }
        };
        Answer { verdict, message, details, queries }
    }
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

impl Counterexample {
    fn of(pair: &Pair, found: &phizz_interpreter::Counterexample) -> Counterexample {
        let input = Input::new(&pair.before, found.function, found.world.numbers());
        Counterexample {
            function: input.function.to_string(),
            args: input.arguments_given(&found.world),
            globals: found
                .world
                .globals
                .iter()
                .map(|(name, bytes)| (name.to_string(), bytes.clone()))
                .collect(),
            before: Expectation::describe(&found.before),
            after: Expectation::describe(&found.after),
        }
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
