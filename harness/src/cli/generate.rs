//! `phizz gen`

use clap::Args;
use phizz_generators::Feature;

use super::{GeneratorFlags, Status, fresh_seed, print, say};
use crate::campaign::Plan;
use crate::case::{CaseFile, Language};

#[derive(Args)]
pub(super) struct Generate {
    /// The campaign whose program to print [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Which of its programs, from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    program: u64,

    /// The language to print; Tiger allows only structured programs
    #[arg(long, value_name = "FORMAT", default_value = "ssa")]
    emit: Language,

    #[command(flatten)]
    generator: GeneratorFlags,
}

impl Generate {
    pub(super) fn run(mut self) -> anyhow::Result<Status> {
        if self.emit == Language::Tiger {
            self.generator.without.extend([Feature::Variables, Feature::Ssa]);
        }
        let plan = Plan {
            generator: self.generator.options()?,
            ..Plan::new(self.seed.unwrap_or_else(fresh_seed))
        };
        if self.seed.is_none() {
            say(format_args!("seed {}", plan.seed));
        }
        let trial = plan.trial(self.program);
        let runs = trial.reference().stated_runs();
        let file = CaseFile {
            module: trial.program.module,
            source: trial.program.source,
            runs,
            ..CaseFile::default()
        };
        print(file.to_text(self.emit).expect("only structured programs were allowed for Tiger"))?;
        Ok(Status::Clean)
    }
}
