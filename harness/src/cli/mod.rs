//! The command line. Each command has a file of its own, and this one has what all of them share.

mod campaign;
mod check;
mod corpus;
mod findings;
mod flags;
mod fuzz;
mod generate;
mod hunt;
mod junit;
mod list;
mod load;
mod log;
mod opt;
mod progress;
mod prove;
mod reduce;
mod replay;
mod report;
mod run;
mod score;
mod triage;
mod validate;
mod verdict;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use phizz_process::Stop;
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// Differential fuzzing and verification for SSA transforms
#[derive(Parser)]
#[command(name = "phizz", version = version(), propagate_version = true)]
#[command(after_help = "Exit status: 0 clean, 1 a finding, 2 bad usage or input, 3 inconclusive.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: log::LogFlag,
}

#[derive(Subcommand)]
enum Command {
    /// Run a campaign on the built-in pipeline
    Fuzz(fuzz::Fuzz),
    /// Give a verdict on one pass: a built-in one, or any command; or on a back end
    Check(check::CheckCommand),
    /// Check a whole compiler in many ways, and spend the time where findings are new
    Hunt(hunt::HuntCommand),
    /// Give your own LLVM files to a pass, and prove or test what it makes of each function
    Validate(validate::Validate),
    /// Run a program, and compare the engines on it
    Run(run::RunCommand),
    /// Print one generated program
    Gen(generate::Generate),
    /// Transform a program and print it
    Opt(opt::Opt),
    /// Prove a move sequence or an edit right, or find where it is wrong
    #[command(subcommand)]
    Prove(prove::Prove),
    /// Shrink a failing case
    Reduce(reduce::Reduce),
    /// Run files and folders against their stated results, on every engine
    Replay(replay::Replay),
    /// Write a campaign's page, and print its summary
    Report(report::ReportCommand),
    /// Join the shards of a campaign
    Merge(report::Merge),
    /// Say which of a campaign's findings are gone, after a fix
    Recheck(findings::Recheck),
    /// Accept findings as known, so that only new ones fail a job
    Accept(findings::Accept),
    /// Turn what libFuzzer saved into blamed, reduced findings
    Triage(triage::Triage),
    /// Keep findings as regression tests, or minimize a guided campaign's corpus
    #[command(subcommand)]
    Corpus(corpus::Corpus),
    /// Measure the harness on the planted bugs
    Score(score::Score),
    /// List passes, planted bugs, generator features, IR operations or analyses
    List(list::List),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn version() -> String {
    let (cranelift, z3) = (phizz_cranelift::VERSION, phizz_smt::Z3_VERSION);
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
    let Cli { command, log } = Cli::parse();
    // With a handler, a write past `ulimit -f` fails as on a full disk, and does not end the process.
    let _ = signal_hook::flag::register(SIGXFSZ, Stop::default());
    let status = log.start().and_then(|()| run(command)).unwrap_or_else(|error| {
        complain(&error);
        Status::BadInput
    });
    ExitCode::from(status as u8)
}

fn run(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Fuzz(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Hunt(command) => command.run(),
        Command::Validate(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Gen(command) => command.run(),
        Command::Opt(command) => command.run(),
        Command::Prove(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Reduce(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Recheck(command) => command.run(),
        Command::Accept(command) => command.run(),
        Command::Triage(command) => command.run(),
        Command::Corpus(command) => command.run(),
        Command::Score(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "phizz", &mut script);
            print(script).map(|()| Status::Clean)
        }
    }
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

fn warn(message: String) {
    say(format_args!("warning: {message}"));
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

/// The first signal ends the work cleanly, and a second ends the process.
fn stop_on_signal() -> anyhow::Result<Stop> {
    let stop = Stop::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    // Under `nohup` it has to go on.
    if !phizz_process::is_ignored(SIGHUP) {
        signal_hook::flag::register(SIGHUP, stop.clone())?;
    }
    Ok(stop)
}
