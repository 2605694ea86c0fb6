//! `phizz list` prints the names that flags take.

use clap::{Args, ValueEnum};
use phizz_generators::Feature;
use phizz_ir::Op;
use phizz_passes::analysis::print::PRINTERS;
use phizz_passes::optimize::PASSES;
use phizz_passes::plant::Bug;

use super::{Status, print};

#[derive(Args)]
pub(super) struct List {
    what: Topic,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    /// What `--passes` takes
    Passes,
    /// What `--plant` takes
    Bugs,
    /// What `--without` takes
    Features,
    /// The instructions of the IR
    Operations,
    /// What `opt --print` takes
    Analyses,
}

impl List {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let rows: Vec<(&str, String)> = match self.what {
            Topic::Passes => PASSES.iter().map(|pass| (pass.name, pass.summary.into())).collect(),
            Topic::Bugs => Bug::ALL
                .iter()
                .map(|bug| bug.info())
                .map(|bug| (bug.name, format!("{:<18}{} ({})", bug.stage, bug.summary, bug.source)))
                .collect(),
            Topic::Features => Feature::ALL
                .iter()
                .map(|feature| (feature.name(), feature.summary().into()))
                .collect(),
            Topic::Analyses => {
                PRINTERS.iter().map(|printer| (printer.name, printer.summary.into())).collect()
            }
            Topic::Operations => {
                Op::ALL.iter().map(|op| (op.name(), op.info().summary.into())).collect()
            }
        };
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        print(
            rows.iter()
                .map(|(name, summary)| format!("{name:width$}  {summary}\n"))
                .collect::<String>(),
        )?;
        Ok(Status::Clean)
    }
}
