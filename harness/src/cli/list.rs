//! `phizz list`

use clap::{Args, ValueEnum};
use phizz_generators::Feature;
use phizz_ir::Op;
use phizz_passes::optimize::PASSES;

use super::{Status, print};

#[derive(Args)]
pub(super) struct List {
    what: Subject,
}

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    /// What `--passes` takes
    Passes,
    /// What `--without` takes
    Features,
    /// The instructions of the IR
    Operations,
}

impl List {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let rows: Vec<(&str, &str)> = match self.what {
            Subject::Passes => PASSES.iter().map(|pass| (pass.name, pass.summary)).collect(),
            Subject::Features => {
                Feature::ALL.iter().map(|feature| (feature.name(), feature.summary())).collect()
            }
            Subject::Operations => {
                Op::ALL.iter().map(|op| (op.name(), op.info().summary)).collect()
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
