//! `phizz prove edit`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use clap::Args;
use phizz_generators::InputSource;
use phizz_ir::{FuncId, Linkage, Module};
use phizz_oracles::interpreter::Interpreter;
use phizz_oracles::smt::Budget;
use phizz_oracles::smt::edit::{self, Method, Options, Outcome};
use phizz_oracles::{Behaviour, Ending, Limit};
use phizz_passes::plant::Plants;
use serde::{Deserialize, Serialize};

use super::{Answer, Flags, Verdict};
use crate::case::{Expectation, Input, Language};
use crate::check::{Failure, Oracle, Reference, Sample, isolated, stage};
use crate::cli::load::load;
use crate::cli::run::DEFAULT_FUEL;
use crate::wording::counted;

/// How many times inputs are chosen for testing each function.
const ROUNDS: u64 = 8;

/// What the original may spend on an input. The edit gets far more, before it is said to hang.
const FUEL: u64 = 10_000_000;

#[derive(Args)]
pub(in crate::cli) struct Edit {
    /// The original
    #[arg(value_hint = clap::ValueHint::FilePath)]
    before: PathBuf,
    /// What the edit made of it
    #[arg(value_hint = clap::ValueHint::FilePath)]
    after: PathBuf,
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
    counterexample: Option<Counterexample>,
}

#[derive(Serialize, Deserialize)]
struct Counterexample {
    function: String,
    args: Vec<String>,
    before: String,
    after: String,
}

impl Edit {
    pub(super) fn answer(&self) -> anyhow::Result<Answer<Details>> {
        ensure!(
            self.before.as_os_str() != "-" || self.after.as_os_str() != "-",
            "only one of the two can be standard input"
        );
        self.flags.check_output(&[&self.before, &self.after])?;
        let (mut before, mut after) =
            (load(&self.before, self.format)?, load(&self.after, self.format)?);
        export_if_nothing_is(&mut before.module, &mut after.module);
        edit::check_interfaces(&before.module, &after.module)?;
        let stated: Vec<Input> =
            before.runs.into_iter().chain(after.runs).map(|(input, _)| input).collect();
        let answer = isolated(&before.module, Plants::default(), |_, watch| {
            watch.untimed(stage::PROVER);
            Ok(self.compare(&before.module, &after.module, &stated))
        })?;
        answer.map_err(|failure| anyhow!(failure.message))
    }

    fn compare(&self, before: &Module, after: &Module, stated: &[Input]) -> Answer<Details> {
        let functions = before
            .exported_functions()
            .map(|(_, function)| (function.name.to_string(), 0))
            .collect();
        let mut details = Details { functions, ..Details::default() };
        let mut difference = test(
            before,
            after,
            stated.iter().cloned().chain(suggested_inputs(before, after)),
            &mut details,
        );
        let keep_queries = self.flags.emit_smt.is_some();
        let options =
            Options { budget: Budget(self.flags.budget), bound: self.bound, keep_queries };
        let prove =
            || edit::prove(before, after, &options).expect("the interfaces have been checked");
        let Outcome { verdict, obstacle, queries } = if difference.is_none() || keep_queries {
            prove()
        } else {
            Outcome { verdict: edit::Verdict::Unknown, obstacle: None, queries: String::new() }
        };
        if let (None, edit::Verdict::Refuted(found)) = (&difference, &verdict) {
            let input = Input::new(before, found.function, found.arguments.clone());
            difference = test(before, after, [input].into_iter(), &mut details);
        }

        let untested: Vec<String> = details
            .functions
            .iter()
            .filter(|&(_, &count)| count == 0)
            .map(|(name, _)| format!("@{name}"))
            .collect();
        let but = if untested.is_empty() {
            String::new()
        } else {
            format!(" (none of them for {})", untested.join(", "))
        };
        let tested = counted(details.tested, "input") + &but;
        let stuck = format!("\n  induction failed {}", obstacle.as_deref().unwrap_or_default());
        let (verdict, message) = match (difference, verdict) {
            (Some((message, example)), _) => {
                details.counterexample = Some(example);
                (Verdict::Refuted, message)
            }
            (None, edit::Verdict::Proved(method)) => {
                let how = if method == Method::Exhaustion { "exhaustion" } else { "induction" };
                details.method = Some(how.to_owned());
                let caveat = if details.tested == 0 {
                    "; but BEFORE is defined on no input that was tried"
                } else {
                    ""
                };
                (Verdict::Proved, format!("for every input, by {how}{caveat}"))
            }
            (None, edit::Verdict::Bounded { steps }) => {
                (details.bound, details.obstacle) = (Some(steps), obstacle);
                let steps = counted(steps, "step");
                (
                    Verdict::Bounded,
                    format!(
                        "this is not a proof. There is no difference on {tested}, or in any run of up to {steps}{stuck}"
                    ),
                )
            }
            (None, _) => {
                details.obstacle = obstacle;
                (
                    Verdict::Unknown,
                    format!("there is no difference on {tested}, and no proof{stuck}"),
                )
            }
        };
        Answer { verdict, message, details, queries }
    }
}

/// A file that exports nothing can only mean every function to be compared, and the globals that remain.
fn export_if_nothing_is(before: &mut Module, after: &mut Module) {
    if before.exported_functions().next().is_some() {
        return;
    }
    for function in before.functions.values_mut() {
        function.linkage = Linkage::Exported;
        after
            .functions
            .values_mut()
            .filter(|other| other.name == function.name)
            .for_each(|other| other.linkage = Linkage::Exported);
    }
    for global in before.globals.values_mut() {
        if let Some(other) = after.globals.values_mut().find(|other| other.name == global.name) {
            (global.linkage, other.linkage) = (Linkage::Exported, Linkage::Exported);
        }
    }
}

/// For each exported function, each side's own constants and branches suggest inputs.
fn suggested_inputs(before: &Module, after: &Module) -> impl Iterator<Item = Input> {
    let explore = move |(name, round): (&str, u64)| {
        let guide = if round.is_multiple_of(2) { before } else { after };
        let source = InputSource::new(guide).only(guide.function_named(name)?);
        Some(Reference::explore_seeded(guide, &source, round).samples)
    };
    let rounds = before
        .exported_functions()
        .flat_map(|(_, function)| (0..ROUNDS).map(|round| (&*function.name, round)));
    rounds.filter_map(explore).flatten().map(|sample| sample.input)
}

/// The first difference on `inputs`.
fn test(
    before: &Module,
    after: &Module,
    mut inputs: impl Iterator<Item = Input>,
    details: &mut Details,
) -> Option<(String, Counterexample)> {
    let [original, edited] = [before, after].map(|module| Interpreter::new(module, 0));
    let mut seen: Vec<Input> = Vec::new();
    inputs.find_map(|input| {
        let is_exported = |&id: &FuncId| before.functions[id].linkage == Linkage::Exported;
        let old = input.callee(before).filter(is_exported)?;
        let new = input.callee(after)?;
        if seen.contains(&input) {
            return None;
        }
        seen.push(input.clone());
        let sample = Sample::new(input.clone(), original.run(old, &input.bits(), FUEL));
        if !sample.behaviour.is_defined() {
            return None;
        }
        let actual = sample.rerun(&edited, new, sample.generous_fuel() + DEFAULT_FUEL);
        let is_undecided = matches!(
            actual.ending,
            Ending::Undecided(_) | Ending::Exhausted(Limit::Stack | Limit::Heap)
        );
        details.tested += u64::from(!is_undecided);
        *details.functions.entry(input.function.to_string()).or_default() +=
            u64::from(!is_undecided);
        describe(&input, &sample.behaviour, &actual).filter(|_| !is_undecided)
    })
}

fn describe(
    input: &Input,
    before: &Behaviour,
    after: &Behaviour,
) -> Option<(String, Counterexample)> {
    let message = Failure::between(Oracle::EditProver, "", input, before, after)?.message;
    let [before, after] = [before, after].map(|behaviour| Expectation::of(behaviour).to_string());
    Some((
        message,
        Counterexample {
            function: input.function.to_string(),
            args: input.shown_arguments(),
            before,
            after,
        },
    ))
}
