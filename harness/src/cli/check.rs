//! `phizz check` runs a campaign on one pass, which is built in or an outside command, or on a back end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use phizz_case::{Language, SsaStyle, pass_named, stage};
use phizz_passes::optimize::PASSES;
use phizz_process::shell::files_named_by;
use phizz_subjects::{BackEnd, BuiltIn, Subject, TextPass};

use super::Status;
use super::campaign::CampaignFlags;
use super::flags::{BackEndFlags, GeneratorFlags, PlantFlag, parse_duration};

/// A check with no budget runs this many cases, unless `--from` needs more.
const DEFAULT_CASES: u64 = 10_000;

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).args(["pass", "cmd", "backend"]))]
#[command(group = ArgGroup::new("command").args(["cmd", "backend"]).requires("format"))]
pub(super) struct CheckCommand {
    /// A built-in pass, or `cranelift` for Cranelift's optimizer
    #[arg(long, value_name = "NAME", value_parser = subject_parser())]
    pass: Option<String>,
    /// A shell command that reads a module on standard input and writes one to standard output
    #[arg(long, value_name = "COMMAND", conflicts_with = "plant")]
    cmd: Option<String>,
    #[command(flatten)]
    back_end: BackEndFlags,
    /// What the command reads; Bril is JSON
    #[arg(long)]
    format: Option<Language>,
    /// What the pass is given [default: SSA, and for Bril variables]
    #[arg(long)]
    form: Option<SsaStyle>,
    /// What the command may take on one program [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "command")]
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

/// What is checked. All but a built-in pass have to be probed first.
enum Checked {
    BuiltIn(Arc<BuiltIn>),
    Pass(TextPass),
    BackEnd(BackEnd),
}

impl Checked {
    fn subject(&self) -> Arc<dyn Subject> {
        match self {
            Checked::BuiltIn(pass) => pass.clone(),
            Checked::Pass(pass) => Arc::new(pass.clone()),
            Checked::BackEnd(back_end) => Arc::new(back_end.clone()),
        }
    }
}

impl CheckCommand {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut checked = self.checked()?;
        let mut plan = self.generator.plan(self.campaign.seed()?, checked.subject())?;
        let command = self.cmd.as_ref().or(self.back_end.backend.as_ref());
        let scripts = command.map(|command| files_named_by(command)).unwrap_or_default();
        let from = self.campaign.start_from(&mut plan, &self.from, &scripts)?;
        // The command is not run until all of the flags are known to be good.
        match &mut checked {
            Checked::BuiltIn(_) => {}
            Checked::Pass(pass) => pass.probe(plan.generator.allowed)?,
            Checked::BackEnd(back_end) => back_end.probe(plan.generator.allowed)?,
        }
        plan.replace_subject(checked.subject());
        let cases = DEFAULT_CASES.max(plan.cases_for_every_turn());
        self.campaign.run(plan, from, Some(cases))
    }

    fn checked(&self) -> anyhow::Result<Checked> {
        let own = if self.pass.as_deref() == Some(stage::CRANELIFT) {
            Language::Clif
        } else {
            Language::Ssa
        };
        let language = self.format.unwrap_or(own);
        let form = self.form.unwrap_or(language.default_style());
        if let Some(back_end) = self.back_end.subject("", language, form, self.timeout)? {
            return Ok(Checked::BackEnd(back_end));
        }
        let mut pass = match (&self.cmd, self.pass.as_deref().unwrap_or_default()) {
            (Some(command), _) if command.trim().is_empty() => bail!("the command is empty"),
            (Some(_), _) if language == Language::Tiger => {
                bail!("a pass takes IR: `ssa`, `llvm`, `bril` or `clif`")
            }
            (Some(command), _) => TextPass::command(command, language, form),
            (None, name) if language != own => {
                bail!("`{name}` has a format of its own; --format is for --cmd")
            }
            (None, stage::CRANELIFT) => TextPass::cranelift(form),
            (None, name) if form == SsaStyle::Variables => bail!("`{name}` takes only SSA"),
            (None, name) => {
                let pass = pass_named(name, PASSES).map_err(anyhow::Error::msg)?;
                return Ok(Checked::BuiltIn(Arc::new(BuiltIn::pass(pass, self.plant.plants()))));
            }
        };
        pass.timeout = self.timeout.unwrap_or(pass.timeout);
        Ok(Checked::Pass(pass))
    }
}
