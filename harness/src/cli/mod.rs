//! The command line. Each command has a file; this one has what they share.

mod fuzz;
mod generate;
mod list;
mod load;
mod opt;
mod progress;
mod prove;
mod replay;
mod run;
mod summary;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand};
use phizz_generators::{Feature, Options};
use phizz_ir::Module;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_sandbox::{Reply, Worker};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::campaign::WORKER_MEMORY;
use crate::check::{Checker, Failure, Problem, Watch};
use crate::pipeline::Stage;

/// Differential fuzzing and verification for SSA transforms
#[derive(Parser)]
#[command(name = "phizz", version = version(), propagate_version = true)]
#[command(after_help = "Exit status: 0 clean, 1 a finding, 2 bad usage or input, 3 inconclusive.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a campaign on the built-in pipeline
    Fuzz(fuzz::Fuzz),
    /// Run a program, and compare the engines on it
    Run(run::Run),
    /// Print one generated program
    Gen(generate::Generate),
    /// Transform a program and print it
    Opt(opt::Opt),
    /// Prove a move sequence or an edit right, or find where it is wrong
    #[command(subcommand)]
    Prove(prove::Prove),
    /// Run files and folders against their stated results, on every engine
    Replay(replay::Replay),
    /// List passes, generator features or IR operations
    List(list::List),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn version() -> String {
    let (cranelift, z3) = (phizz_oracles::cranelift::VERSION, phizz_oracles::smt::z3_version());
    format!("{} (Cranelift {cranelift}, Z3 {z3})", env!("CARGO_PKG_VERSION"))
}

/// How a command ended. Scripts rely on the numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Clean = 0,
    Finding = 1,
    BadInput = 2,
    Inconclusive = 3,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Fuzz(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Gen(command) => command.run(),
        Command::Opt(command) => command.run(),
        Command::Prove(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "phizz", &mut script);
            print(script).map(|()| Status::Clean)
        }
    };
    let status = result.unwrap_or_else(|error| {
        complain(&error);
        Status::BadInput
    });
    ExitCode::from(status as u8)
}

fn complain(error: &anyhow::Error) {
    match error.downcast_ref::<load::Diagnostic>() {
        Some(diagnostic) => say(diagnostic),
        None => say(format_args!("error: {error:#}")),
    }
}

/// Writes a line to standard error, in colour only for a terminal.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(anstream::stderr(), "{message}");
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// Does `work` on `module` in a worker, so that a compiler that crashes or hangs is a failure too.
fn isolated<T: Serialize + DeserializeOwned>(
    module: &Module,
    work: impl Fn(&mut Checker, &Watch<'_>) -> Result<T, Problem>,
) -> anyhow::Result<Result<T, Failure>> {
    // Real programs may fill the interpreter's heap and stack, which a generated one never does.
    let mut worker = Worker::spawn(8 * WORKER_MEMORY, |(), progress| {
        match work(&mut Checker::default(), &Watch::new(progress, module.instruction_count())) {
            Ok(done) => Ok(Ok(done)),
            Err(Problem::Failure(failure)) => Ok(Err(failure)),
            Err(Problem::Sandbox(error)) => Err(error.to_string()),
        }
    })
    .context("cannot start a worker process")?;
    match worker.call(&(), || false) {
        Reply::Answered(answer) => answer.map_err(|message| anyhow!(message)),
        Reply::Died(death) => Ok(Err(Failure::died(&death))),
        Reply::Cancelled => unreachable!("nothing cancels it"),
    }
}

/// Reads a pass's name, or one of `others`.
fn pass_parser(others: &[&'static str]) -> PossibleValuesParser {
    let passes = PASSES.iter().map(|pass| PossibleValue::new(pass.name));
    PossibleValuesParser::new(
        passes.chain(others.iter().map(|&name| PossibleValue::new(name).hide(true))),
    )
}

/// It always comes first, so naming it adds no pass.
const CONSTRUCT: &str = Stage::Construct.name();

fn passes(names: &[String]) -> Vec<Pass> {
    names.iter().filter_map(|name| crate::case::pass_named(name).ok()).collect()
}

/// The flags that say what to generate.
#[derive(Args)]
struct GeneratorFlags {
    /// Leave these out of every program; see `phizz list features`
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', hide_possible_values = true, value_parser = feature_parser())]
    without: Vec<Feature>,

    /// Roughly how many instructions a program has
    #[arg(long, value_name = "N", default_value_t = Options::default().size as u32, value_parser = clap::value_parser!(u32).range(1..=20_000))]
    size: u32,
}

fn feature_parser() -> impl TypedValueParser<Value = Feature> {
    let named = |name: String| {
        Feature::ALL.iter().copied().find(|feature| feature.name() == name).ok_or("no such feature")
    };
    PossibleValuesParser::new(Feature::ALL.iter().map(|feature| feature.name())).try_map(named)
}

impl GeneratorFlags {
    fn options(&self) -> anyhow::Result<Options> {
        let allowed = self
            .without
            .iter()
            .fold(Options::default().allowed, |allowed, &feature| allowed.without(feature));
        let sources = Feature::SOURCES.map(Feature::name).join(", ");
        anyhow::ensure!(
            Feature::SOURCES.into_iter().any(|source| allowed.has(source)),
            "nothing can be generated without every source of programs ({sources})"
        );
        Ok(Options { allowed, size: self.size as usize })
    }
}

/// A seed for a run that was given none. It is short, since people pass it on.
fn fresh_seed() -> u64 {
    use std::hash::BuildHasher;
    std::hash::RandomState::new().hash_one(()) % 1_000_000_000
}
