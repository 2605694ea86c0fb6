//! `phizz check`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use clap::{ArgGroup, Args};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use phizz_passes::optimize::PASSES;
use phizz_process::shell::files_named_by;

use crate::campaign::{Fingerprint, Plan, Target};
use crate::case::{Form, Language, pass_named};
use crate::check::stage;
use crate::files::programs_under_all;
use crate::outside::Outside;
use super::Status;
use super::campaign::{CampaignFlags, start_from};
use super::flags::{GeneratorFlags, PlantFlag, parse_duration};




/// What a check runs if it is given no budget, unless `--from` takes more.
const DEFAULT_CASES: u64 = 10_000;

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).args(["pass", "cmd"]))]
pub(super) struct Check {
    /// A built-in pass, or `cranelift` for Cranelift's optimizer
    #[arg(long, value_name = "NAME", value_parser = subject_parser())]
    pass: Option<String>,
    /// A shell command that reads a module on standard input and writes one to standard output
    #[arg(long, value_name = "COMMAND", requires = "format", conflicts_with = "plant")]
    cmd: Option<String>,
    /// What the command reads and writes; Bril is JSON
    #[arg(long)]
    format: Option<Language>,
    /// What the pass is given [default: SSA, and for Bril variables]
    #[arg(long)]
    form: Option<Form>,
    /// What the command may take on one program [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "cmd")]
    timeout: Option<Duration>,
    /// Also run the programs in this folder or file, and mutants of them
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::AnyPath)]
    from: Vec<PathBuf>,
    #[command(flatten)]
    campaign: CampaignFlags,
    #[command(flatten)]
    plant: PlantFlag,
    #[command(flatten)]
    generator: GeneratorFlags,
}

fn subject_parser() -> impl TypedValueParser<Value = String> {
    PossibleValuesParser::new(
        PASSES.iter().map(|pass| pass.name).chain([stage::CRANELIFT]).map(PossibleValue::new),
    )
}

impl Check {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut plan = Plan {
            plants: self.plant.plants(),
            ..Plan::checking(self.campaign.seed(), self.target()?, self.generator.allowed())
        };
        self.generator.apply(&mut plan.generator)?;
        let inputs = programs_under_all(&self.from)?;
        let scripts = self.cmd.as_deref().map(files_named_by).unwrap_or_default();
        self.campaign.check_outputs(&[&inputs[..], &scripts].concat())?;
        start_from(&self.from, &mut plan)?;
        let from = Fingerprint::of(&inputs, &plan.files)?;
        if let Target::Outside(outside) = &mut plan.target {
            outside.timeout = self.timeout.unwrap_or(outside.timeout);
            outside.probe(plan.generator.allowed)?;
        }
        let cases = DEFAULT_CASES.max(plan.cases_for_every_turn());
        self.campaign.run(plan, Some(cases), Vec::new(), from)
    }

    fn target(&self) -> anyhow::Result<Target> {
        let own = if self.pass.as_deref() == Some(stage::CRANELIFT) {
            Language::Clif
        } else {
            Language::Ssa
        };
        let language = self.format.unwrap_or(own);
        let form = self.form.unwrap_or(language.default_form());
        Ok(match (&self.cmd, self.pass.as_deref().unwrap_or_default()) {
            (Some(command), _) if command.trim().is_empty() => bail!("the command is empty"),
            (Some(_), _) if language == Language::Tiger => {
                bail!("a pass takes IR: `ssa`, `llvm`, `bril` or `clif`")
            }
            (Some(command), _) => Target::Outside(Outside::command(command, language, form)),
            (None, name) if language != own => {
                bail!("`{name}` has a format of its own; --format is for --cmd")
            }
            (None, stage::CRANELIFT) => Target::Outside(Outside::cranelift(form)),
            (None, name) if form == Form::Variables => bail!("`{name}` takes only SSA"),
            (None, name) => Target::Pass(pass_named(name, PASSES).map_err(anyhow::Error::msg)?),
        })
    }
}
