//! `phizz opt`

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use phizz_ir::runtime::check_supported;
use phizz_ir::{Function, Module};
use phizz_passes::analysis::{Analyses, Scheduler};
use phizz_passes::construct::Construction;
use phizz_passes::optimize::{Pass, Run};
use phizz_passes::rewrite::{Rules, simplify};

use super::load::{Source, load_rules};
use super::{CONSTRUCT, PlantFlag, Status, pass_parser, passes, print, say};
use crate::case::{CaseFile, Config, Deconstruction, Form, Language};
use crate::check::{Compiler, isolated};
use crate::disassemble::disassemble;
use crate::draw;

const DECONSTRUCT: &str = phizz_x64::Stage::Deconstruct.name();

#[derive(Args)]
pub(super) struct Opt {
    #[command(flatten)]
    source: Source,

    /// Construct SSA and then run these, in order; `construct` alone runs none, and `deconstruct`
    /// leaves SSA at the end [default: what the file states, or else leave the program as it is]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT, DECONSTRUCT]))]
    passes: Option<Vec<String>>,

    /// How to build SSA [default: what the file states, or else frontiers]
    #[arg(long, value_name = "METHOD", value_parser = construction_parser())]
    construct: Option<Construction>,
    /// After the passes, apply the rewrite rules in this file, with constant folding and removal of dead operations
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    rules: Option<PathBuf>,
    #[command(flatten)]
    plant: PlantFlag,
    /// What to print
    #[arg(long, value_name = "FORMAT", default_value = "ssa")]
    emit: Emit,
    /// For LLVM, Bril and Cranelift [default: SSA, and for Bril variables]
    #[arg(long)]
    form: Option<Form>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    /// phizz IR
    Ssa,
    /// Tiger, for a Tiger program and no passes
    Tiger,
    /// LLVM IR text
    Llvm,
    /// Bril text
    Bril,
    /// Bril JSON
    #[value(alias = "bril-json")]
    Json,
    /// Cranelift IR
    Clif,
    /// The x86-64 code, disassembled
    Asm,
    /// The control-flow graphs, for Graphviz
    Dot,
    /// The control-flow graphs, drawn
    Svg,
}

fn construction_parser() -> impl TypedValueParser<Value = Construction> {
    let named = |name: String| {
        Construction::ALL
            .into_iter()
            .find(|method| method.name() == name)
            .ok_or("no such construction")
    };
    PossibleValuesParser::new(Construction::ALL.map(Construction::name)).try_map(named)
}

fn rules_as_a_pass(path: &Path) -> anyhow::Result<Pass> {
    let rules: Rules<'static> = load_rules(path)?.into_iter().collect();
    let run = Box::leak(Box::new(move |function: &mut Function, analyses: &mut Analyses| {
        simplify(function, analyses, &rules)
    }));
    Ok(Pass { name: "rules", summary: "", rules: Vec::new, run: Run::EachFunction(run) })
}

impl Opt {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let (mut file, ..) = self.source.read()?;
        let transforms = self.passes.is_some()
            || self.construct.is_some()
            || self.rules.is_some()
            || file.config.is_some()
            || self.emit == Emit::Asm;
        let mut config =
            file.config.take().unwrap_or(Config { passes: Vec::new(), ..Config::default() });
        if let Some(names) = &self.passes {
            let leaves_ssa = names.iter().position(|name| name == DECONSTRUCT);
            ensure!(
                leaves_ssa.is_none_or(|index| index + 1 == names.len()),
                "passes need SSA, so `{DECONSTRUCT}` has to come last"
            );
            config.deconstruction =
                if leaves_ssa.is_some() { Deconstruction::Early } else { Deconstruction::Late };
            (config.passes, config.phi_edits) = (passes(names), false);
        }
        config.construction = self.construct.unwrap_or(config.construction);
        config.passes.extend(self.rules.as_deref().map(rules_as_a_pass).transpose()?);
        match self.emit {
            Emit::Tiger
                if self.passes.is_some()
                    || self.construct.is_some()
                    || self.rules.is_some()
                    || file.source.is_none() =>
            {
                bail!("only a Tiger program that no pass has run on can be printed as Tiger");
            }
            Emit::Asm => {
                check_supported(&file.module).context("this program cannot be compiled")?
            }
            _ => {}
        }
        let result = isolated(&file.module, self.plant.plants(), |checker, watch| {
            let module = if transforms {
                checker.optimize(&file.module, &config, watch)?
            } else {
                file.module.clone()
            };
            if self.emit == Emit::Asm {
                let (image, executable) =
                    checker.compile(Compiler::Native, &module, &config, watch)?;
                return Ok(Ok(disassemble(&module, &image, &executable)));
            }
            watch.untimed("printer");
            Ok(self.render(&file, module))
        })?;
        match result {
            Ok(text) => print(text.map_err(anyhow::Error::msg)?).map(|()| Status::Clean),
            Err(failure) => {
                say(failure);
                Ok(Status::Finding)
            }
        }
    }

    fn render(&self, file: &CaseFile, mut module: Module) -> Result<String, String> {
        // Any order would mean the same, but people read from the top.
        module
            .functions
            .values_mut()
            .filter(|function| function.form() == phizz_ir::Form::Graph)
            .for_each(Scheduler::sort);
        let language = match self.emit {
            Emit::Dot => return Ok(draw::dot(&module)),
            Emit::Svg => {
                let too_many = || {
                    format!(
                        "an SVG can have up to {} blocks; --emit dot has no limit",
                        draw::MAX_SVG_BLOCKS
                    )
                };
                return draw::svg(&draw::Graph::of(&module)).ok_or_else(too_many);
            }
            Emit::Ssa | Emit::Asm => Language::Ssa,
            Emit::Tiger => Language::Tiger,
            Emit::Llvm => Language::Llvm,
            Emit::Bril => Language::Bril,
            Emit::Json => Language::BrilJson,
            Emit::Clif => Language::Clif,
        };
        CaseFile { module, ..file.clone() }
            .write(language, self.form.unwrap_or(language.default_form()))
            .map_err(|why| why.to_string())
    }
}
