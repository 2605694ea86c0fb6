//! `phizz check`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use phizz_formats::Reading;
use phizz_ir::{Linkage, Module, Symbol, Type};
use phizz_passes::deconstruct::to_ordered_form;
use phizz_passes::optimize::PASSES;

use super::campaign::{CampaignFlags, parse_duration};
use super::load::{language_of, programs_under, read_text};
use super::{GeneratorFlags, PlantFlag, Status, say};
use crate::campaign::{Plan, Target, counted};
use crate::case::{CaseFile, Form, Input, Language, import, pass_named};
use crate::check::stage;
use crate::outside::Outside;

/// What a check runs if it is given no budget.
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
        for path in &self.from {
            let programs = own_programs(path, &plan.target)?;
            plan.files.extend(programs);
        }
        if let Target::Outside(outside) = &mut plan.target {
            outside.timeout = self.timeout.unwrap_or(outside.timeout);
            outside.probe(plan.generator.allowed)?;
        }
        self.campaign.run(plan, Some(DEFAULT_CASES))
    }

    fn target(&self) -> anyhow::Result<Target> {
        let own = if self.pass.as_deref() == Some(stage::CRANELIFT) {
            Language::Clif
        } else {
            Language::Ssa
        };
        let (language, form) = (
            self.format.unwrap_or(own),
            self.form.unwrap_or(self.format.unwrap_or(own).default_form()),
        );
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

/// Each exported function under `path` that takes only integers, with all that it leads to. Whatever is
/// left out is named.
fn own_programs(path: &Path, target: &Target) -> anyhow::Result<Vec<Module>> {
    let (mut programs, mut left_out) = (Vec::new(), 0);
    let mut leave_out = |path: &Path, why: &dyn std::fmt::Display| {
        left_out += 1;
        say(format_args!("{}: left out: {why}", path.display()));
    };
    for path in programs_under(path)? {
        let (text, language) = (read_text(&path)?, language_of(&path).unwrap_or(Language::Ssa));
        let imported = match import(&text, language, Reading::Plain) {
            Ok(imported) => imported,
            Err(error) => {
                leave_out(&path, &error.with_line(&text));
                continue;
            }
        };
        let module = &imported.module;
        let has_exports = module.exported_functions().next().is_some();
        for (id, function) in module
            .functions
            .iter()
            .filter(|(_, function)| function.linkage == Linkage::Exported || !has_exports)
        {
            let program =
                imported.part(&[Symbol::Function(id)]).map_err(|why| why.with_line(&text));
            match program.and_then(|program| fit(program, &function.name, target)) {
                Ok(program) => programs.push(program),
                Err(why) => leave_out(&path, &format_args!("@{}: {why}", function.name)),
            }
        }
    }
    ensure!(!programs.is_empty(), "there is no program that can be used in {}", path.display());
    say(format_args!(
        "{}: {} to start from, {left_out} left out",
        path.display(),
        counted(programs.len() as u64, "program")
    ));
    Ok(programs)
}

/// `program` with `entry` alone exported, if the pass can be given it.
fn fit(mut program: Module, entry: &str, target: &Target) -> Result<Module, String> {
    for function in program.functions.values_mut() {
        function.linkage =
            if &*function.name == entry { Linkage::Exported } else { Linkage::Internal };
        if function.form() == phizz_ir::Form::Graph {
            to_ordered_form(function);
        }
    }
    let id = program.function_named(entry).expect("it is the root");
    if !program.functions[id].param_types().all(Type::is_int) {
        return Err("phizz has no pointer to give it".to_owned());
    }
    if let Target::Outside(outside) = target {
        let input = Input::new(&program, id, vec![0; program.functions[id].params().len()]);
        let mut case =
            CaseFile { module: program.clone(), runs: vec![(input, None)], ..CaseFile::default() };
        outside.dialect.adapt(&mut case);
        case.write(outside.dialect.language, outside.dialect.form)
            .map_err(|why| why.to_string())?;
    }
    Ok(program)
}
