//! `phizz check` runs a campaign on one pass, which is built in or an outside command, or on a back end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use phizz_case::{Language, SsaStyle, pass_named, stage};
use phizz_generators::Features;
use phizz_passes::optimize::PASSES;
use phizz_process::shell::files_named_by;
use phizz_subjects::{BackEnd, BuiltIn, Patch, Subject, TextPass};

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
    /// The same command before a patch; only what the patch broke is then a finding
    #[arg(long, value_name = "COMMAND", requires = "command")]
    before: Option<String>,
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

    fn probe(&mut self, allowed: Features) -> anyhow::Result<()> {
        match self {
            Checked::BuiltIn(_) => Ok(()),
            Checked::Pass(pass) => pass.probe(allowed),
            Checked::BackEnd(back_end) => back_end.probe(allowed),
        }
    }

    /// The change from `before` to this.
    fn patch_of(&self, before: &Checked) -> Patch {
        let after = match (self, before) {
            (Checked::Pass(after), Checked::Pass(before)) => Arc::new(after.after(before)),
            _ => self.subject(),
        };
        Patch::new(before.subject(), after)
    }
}

impl CheckCommand {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let command = self.cmd.as_deref().or(self.back_end.backend.as_deref());
        let mut checked = self.checked(command)?;
        let before = self.before.as_deref().map(|before| self.checked(Some(before))).transpose()?;
        let mut plan = self.generator.plan(self.campaign.seed()?, checked.subject())?;
        let commands = command.into_iter().chain(self.before.as_deref());
        let scripts = Vec::from_iter(commands.flat_map(files_named_by));
        let from = self.campaign.start_from(&mut plan, &self.from, &scripts)?;
        // The command is not run until all of the flags are known to be good.
        checked.probe(plan.generator.allowed)?;
        plan.replace_subject(checked.subject());
        if let Some(mut before) = before {
            before.probe(plan.generator.allowed).context("--before")?;
            plan.replace_subject(Arc::new(checked.patch_of(&before)));
            // What a patch changes is rare, so each program that reaches it is worth breeding from.
            plan.is_guided = self.cmd.is_some();
        }
        let cases = DEFAULT_CASES.max(plan.cases_for_every_turn());
        self.campaign.run(plan, from, Some(cases))
    }

    /// What the flags describe, if `command` is the pass or the back end.
    fn checked(&self, command: Option<&str>) -> anyhow::Result<Checked> {
        let own = if self.pass.as_deref() == Some(stage::CRANELIFT) {
            Language::Clif
        } else {
            Language::Ssa
        };
        let language = self.format.unwrap_or(own);
        let form = self.form.unwrap_or(language.default_style());
        let back_end = self.back_end.with(command.filter(|_| self.cmd.is_none()));
        if let Some(back_end) = back_end.subject("", language, form, self.timeout)? {
            return Ok(Checked::BackEnd(back_end));
        }
        let mut pass = match (command, self.pass.as_deref().unwrap_or_default()) {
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
