//! `phizz opt` transforms one program, and prints or draws the result.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::builder::TypedValueParser;
use clap::{Args, ValueEnum};
use phizz_case::{CaseFile, Config, Deconstruction, Language, SsaStyle, isolated};
use phizz_ir::runtime::check_supported;
use phizz_ir::{Function, Module};
use phizz_passes::analysis::print::{PRINTERS, Printer};
use phizz_passes::analysis::{Analyses, Scheduler};
use phizz_passes::construct::Construction;
use phizz_passes::optimize::{Pass, Run};
use phizz_passes::rewrite::{Rules, simplify};
use phizz_subjects::built_in::{Compiler, Differential, Snapshots, disassemble};
use phizz_subjects::draw;
use phizz_subjects::draw::{Graph, View};
use phizz_x64::inspect::listing;

use super::flags::{CONSTRUCT, PlantFlag, one_of, pass_parser, passes};
use super::load::{Source, load_rules};
use super::{Status, print, say};

const LOWER: &str = phizz_passes::lower::STAGE;
const DECONSTRUCT: &str = phizz_x64::Stage::Deconstruct.name();

#[derive(Args)]
pub(super) struct Opt {
    #[command(flatten)]
    source: Source,

    /// Construct SSA and then run these, in order; `construct` alone runs none. After them all, `lower` spells out
    /// exceptions and classes, and `deconstruct` leaves SSA [default: what the file states, or else leave the program as it is]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT, LOWER, DECONSTRUCT]))]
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
    form: Option<SsaStyle>,
    /// What a drawing shows, where --emit asks for one
    #[arg(long, value_name = "VIEW", default_value = "cfg")]
    graph: View,
    /// Go on into the back end, and print or draw the machine form as this stage leaves it
    #[arg(long, value_name = "STAGE", value_parser = machine_stage_parser(), group = "subject")]
    after: Option<phizz_x64::Stage>,
    /// Print these analyses of the result, and not the program; see `phizz list analyses`
    #[arg(long, value_name = "ANALYSIS,...", value_delimiter = ',', hide_possible_values = true, value_parser = printer_parser(), group = "subject", conflicts_with = "emit")]
    print: Vec<&'static Printer>,
    /// Print each stage that created, changed or replaced this value, and not the program
    #[arg(long, value_name = "[@FUNCTION:]%NAME", group = "subject", conflicts_with = "emit")]
    history: Option<String>,
    /// With --history, stop under gdb inside each pass as it edits the value's instruction
    #[arg(long, requires = "history")]
    stop: bool,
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
    /// A drawing, for Graphviz
    Dot,
    /// A drawing, for yComp
    Vcg,
    /// A drawing, laid out
    Svg,
    /// A drawing, laid out for LaTeX
    Tikz,
}

impl Emit {
    fn language(self) -> Option<Language> {
        match self {
            Emit::Ssa => Some(Language::Ssa),
            Emit::Tiger => Some(Language::Tiger),
            Emit::Llvm => Some(Language::Llvm),
            Emit::Bril => Some(Language::Bril),
            Emit::Json => Some(Language::BrilJson),
            Emit::Clif => Some(Language::Clif),
            Emit::Asm | Emit::Dot | Emit::Vcg | Emit::Svg | Emit::Tikz => None,
        }
    }

    fn draw(self, graph: &Graph) -> Result<String, String> {
        let drawn = match self {
            Emit::Vcg => Some(draw::vcg(graph)),
            Emit::Svg => draw::svg(graph),
            Emit::Tikz => draw::tikz(graph),
            _ => Some(draw::dot(graph)),
        };
        drawn.ok_or(format!(
            "up to {} nodes can be laid out; --emit dot has no limit",
            draw::MAX_LAID_OUT_NODES
        ))
    }
}

fn construction_parser() -> impl TypedValueParser<Value = Construction> {
    one_of(Construction::ALL, Construction::name)
}

/// Takes the stages that leave the machine form. Later ones leave real instructions, which `--emit asm` shows.
fn machine_stage_parser() -> impl TypedValueParser<Value = phizz_x64::Stage> {
    one_of(
        phizz_x64::Stage::ALL.into_iter().filter(|&stage| stage.has_machine_form()),
        phizz_x64::Stage::name,
    )
}

fn printer_parser() -> impl TypedValueParser<Value = &'static Printer> {
    one_of(PRINTERS, |printer| printer.name)
}

fn rules_as_a_pass(path: &Path) -> anyhow::Result<Pass> {
    let rules: Rules<'static> = load_rules(path)?.into_iter().collect();
    let run = Box::leak(Box::new(move |function: &mut Function, analyses: &mut Analyses| {
        simplify(function, analyses, &rules)
    }));
    Ok(Pass { name: "rules", summary: "", rewrite_kinds: Vec::new, run: Run::EachFunction(run) })
}

impl Opt {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let (mut file, ..) = self.source.read()?;
        let is_compiled = self.emit == Emit::Asm || self.after.is_some();
        let is_asked = self.passes.is_some() || self.construct.is_some() || self.rules.is_some();
        let transforms = is_asked || is_compiled || file.config.is_some() || !self.print.is_empty();
        let mut config = self.configure(file.config.take())?;
        config.lowers = is_compiled
            || config.deconstruction == Deconstruction::Early
            || self.passes.iter().flatten().any(|name| name == LOWER);
        if self.emit == Emit::Tiger && (is_asked || file.source.is_none()) {
            bail!("only a Tiger program that no pass has run on can be printed as Tiger");
        }
        if self.after.is_some()
            && (self.emit == Emit::Asm
                || self.emit.language().is_some_and(|language| language != Language::Ssa))
        {
            bail!("the machine form can be drawn, or printed as it is, and has no other format");
        }
        if is_compiled {
            check_supported(&file.module).context("this program cannot be compiled")?;
        }
        let result = isolated(&file.module, self.plant.plants(), |watch| {
            let mut differential = Differential::default();
            if let Some(name) = &self.history {
                let snapshots = Snapshots::take(&file.module, &config, |stage| watch.timed(stage));
                watch.untimed("printer");
                return Ok(snapshots.find(name).map(|node| snapshots.history(node)));
            }
            let module = if transforms {
                differential.optimize(&file.module, &[], &config, watch)?
            } else {
                file.module.clone()
            };
            if self.emit == Emit::Asm {
                let code = differential.compile(Compiler::Native, &module, &config, watch)?;
                return Ok(Ok(disassemble(&module, &code.image, &code.executable)));
            }
            watch.untimed("printer");
            Ok(self.render(&file, module, &config))
        })?;
        let status = match result {
            Ok(text) => print(text.map_err(anyhow::Error::msg)?).map(|()| Status::Clean)?,
            Err(failure) => {
                say(failure);
                Status::Finding
            }
        };
        // A debugger does not follow a worker, so the passes run again in this process.
        if let Some(name) = self.history.filter(|_| self.stop && status == Status::Clean) {
            self.plant.plants().plant();
            let snapshots = Snapshots::take(&file.module, &config, |_| ());
            snapshots.stop_at_edits(snapshots.find(&name).map_err(anyhow::Error::msg)?, &config);
        }
        Ok(status)
    }

    fn configure(&self, stated: Option<Config>) -> anyhow::Result<Config> {
        let mut config = stated.unwrap_or(Config { passes: Vec::new(), ..Config::default() });
        if let Some(names) = &self.passes {
            let leaves_ssa = names.iter().position(|name| name == DECONSTRUCT);
            ensure!(
                leaves_ssa.is_none_or(|index| index + 1 == names.len()),
                "passes need SSA, so `{DECONSTRUCT}` has to come last"
            );
            ensure!(
                leaves_ssa.is_none() || self.print.is_empty(),
                "analyses need SSA, so leave out `{DECONSTRUCT}`"
            );
            config.deconstruction =
                if leaves_ssa.is_some() { Deconstruction::Early } else { Deconstruction::Late };
            (config.passes, config.phi_edits) = (passes(names), false);
        }
        if !self.print.is_empty() {
            config.deconstruction = Deconstruction::Late;
        }
        config.construction = self.construct.unwrap_or(config.construction);
        config.passes.extend(self.rules.as_deref().map(rules_as_a_pass).transpose()?);
        Ok(config)
    }

    fn render(
        &self,
        file: &CaseFile,
        mut module: Module,
        config: &Config,
    ) -> Result<String, String> {
        if let Some(stage) = self.after {
            let listing = listing(&module, &config.backend, stage);
            return if self.emit == Emit::Ssa {
                Ok(listing.text())
            } else {
                self.emit.draw(&Graph::of_machine(listing, self.graph))
            };
        }
        // Any order would mean the same, but people read from the top.
        module
            .functions
            .values_mut()
            .filter(|function| function.form() == phizz_ir::Form::Graph)
            .for_each(Scheduler::sort);
        if !self.print.is_empty() {
            return Ok(self.print.iter().map(|printer| printer.print(&module)).collect());
        }
        let Some(language) = self.emit.language() else {
            return self.emit.draw(&Graph::of(&module, self.graph));
        };
        CaseFile { module, ..file.clone() }
            .write(language, self.form.unwrap_or(language.default_style()))
            .map_err(|why| why.to_string())
    }
}
