//! `phizz prove`

mod edit;
mod moves;
mod rules;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use phizz_smt::Budget;
use phizz_support::files::{check_output, write_whole};
use serde::{Deserialize, Serialize};

use super::{Status, print, print_json, say};

#[derive(Subcommand)]
pub(super) enum Prove {
    /// Check that a sequence of steps carries out a parallel move
    Moves(moves::ProveMoves),
    /// Check that AFTER behaves as BEFORE, by testing and then by proof
    Edit(edit::ProveEdit),
    /// Check rewrite rules, your own or the built-in ones, at each width
    Rules(rules::ProveRules),
}

#[derive(Args)]
struct Flags {
    /// What the solver may spend, in its own units; a million take about a second
    #[arg(long, value_name = "N", default_value_t = Budget::DEFAULT.0, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Write the queries behind the verdict as SMT-LIB; with no FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-", value_hint = clap::ValueHint::FilePath)]
    emit_smt: Option<PathBuf>,
    /// Print the verdict as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ProofVerdict {
    Proved,
    Refuted,
    Bounded,
    Unknown,
}

impl std::fmt::Display for ProofVerdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What any of the three has to say.
#[derive(Serialize, Deserialize)]
struct Answer<Details> {
    verdict: ProofVerdict,
    message: String,
    details: Details,
    queries: String,
}

impl Prove {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        match self {
            Prove::Moves(command) => command.flags.show(command.answer()?),
            Prove::Edit(command) => command.flags.show(command.answer()?),
            Prove::Rules(command) => command.flags.show(command.answer()?),
        }
    }
}

impl Flags {
    /// Refuses an `--emit-smt` that would write over one of `inputs`, or cannot be written.
    fn check_output(&self, inputs: &[&Path]) -> anyhow::Result<()> {
        let file = self.emit_smt.as_ref().filter(|path| path.as_os_str() != "-");
        file.map_or(Ok(()), |path| check_output(path, inputs))
    }

    fn show(&self, answer: Answer<impl Serialize>) -> anyhow::Result<Status> {
        let Answer { verdict, message, details, queries } = answer;
        let mut json = serde_json::to_value(details)?;
        (json["verdict"], json["message"]) =
            (serde_json::to_value(verdict)?, message.as_str().into());
        let line = format!("{verdict}: {message}");
        let mut saved = Ok(());
        match &self.emit_smt {
            Some(path) if path.as_os_str() != "-" => saved = write_whole(path, queries.as_bytes()),
            Some(_) if self.json => json["smt"] = queries.into(),
            Some(_) => {
                print(queries)?;
                say(line);
                return Ok(verdict.status());
            }
            None => {}
        }
        if self.json { print_json(&json) } else { print(line + "\n") }?;
        saved.map(|()| verdict.status())
    }
}

impl ProofVerdict {
    fn status(self) -> Status {
        match self {
            ProofVerdict::Proved => Status::Clean,
            ProofVerdict::Refuted => Status::Finding,
            ProofVerdict::Bounded | ProofVerdict::Unknown => Status::Inconclusive,
        }
    }
}
