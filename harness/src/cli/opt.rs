//! `phizz opt`

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueEnum};
use phizz_ir::runtime::check_supported;
use phizz_ir::{Form, Module};
use phizz_passes::analysis::Scheduler;

use super::load::Source;
use super::{CONSTRUCT, PlantFlag, Status, pass_parser, passes, print, say};
use crate::case::{CaseFile, Config, Deconstruction, Language};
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

    #[command(flatten)]
    plant: PlantFlag,
    /// What to print
    #[arg(long, value_name = "FORMAT", default_value = "ssa")]
    emit: Emit,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    /// phizz IR
    Ssa,
    /// Tiger, for a Tiger program and no passes
    Tiger,
    /// The x86-64 code, disassembled
    Asm,
    /// The control-flow graphs, for Graphviz
    Dot,
    /// The control-flow graphs, drawn
    Svg,
}

impl Opt {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut file = self.source.load()?;
        let transforms = self.passes.is_some() || file.config.is_some() || self.emit == Emit::Asm;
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
        match self.emit {
            Emit::Tiger if self.passes.is_some() || file.source.is_none() => {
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
                return Ok(Some(disassemble(&module, &image, &executable)));
            }
            watch.untimed("printer");
            Ok(self.render(&file, module))
        })?;
        match result {
            Ok(Some(text)) => print(text).map(|()| Status::Clean),
            Ok(None) => bail!(
                "an SVG can have up to {} blocks; --emit dot has no limit",
                draw::MAX_SVG_BLOCKS
            ),
            Err(failure) => {
                say(failure);
                Ok(Status::Finding)
            }
        }
    }

    fn render(&self, file: &CaseFile, mut module: Module) -> Option<String> {
        // Any order would mean the same, but people read from the top.
        module
            .functions
            .values_mut()
            .filter(|function| function.form() == Form::Graph)
            .for_each(Scheduler::sort);
        match self.emit {
            Emit::Dot => Some(draw::dot(&module)),
            Emit::Svg => draw::svg(&draw::Graph::of(&module)),
            Emit::Tiger => file.to_text(Language::Tiger),
            _ => CaseFile { module, ..file.clone() }.to_text(Language::Ssa),
        }
    }
}
