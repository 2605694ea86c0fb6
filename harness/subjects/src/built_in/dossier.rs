//! Gathers what a finding's page shows of phizz's own compiler.
//!
//! Each piece is made in a worker of its own, so a compiler that crashes loses only the later pieces.

use phizz_case::{
    CaseFile, Config, Expectation, Failure, Oracle, Reduction, Reference, Sample, Watch, isolated,
    stage,
};
use phizz_execute::Image;
use phizz_interpreter::{Behaviour, Interpreter};
use phizz_ir::runtime::check_supported;
use phizz_ir::{Form, Module, verify};
use phizz_passes::analysis::Scheduler;
use phizz_passes::plant::Plants;
use phizz_x64::inspect::listing;

use super::{Compiler, Differential, disassemble};
use crate::draw::{self, Graph, View};
use crate::exhibit::{Column, Dossier, EngineRow};
use crate::pipeline::{Pipeline, Stage};

/// The case is known to end, so its fuel is generous.
const FUEL: u64 = 500_000_000;

struct Gatherer<'a> {
    file: &'a CaseFile,
    config: Config,
    plants: Plants,
}

pub(super) fn gather(
    Reduction { file, failure, .. }: &Reduction,
    plants: Plants,
) -> anyhow::Result<Dossier> {
    let gatherer = Gatherer { file, config: file.config.clone().unwrap_or_default(), plants };
    let (mut columns, is_whole) = gatherer.ir_columns()?;
    let is_compiled =
        is_whole && !file.module.functions.is_empty() && check_supported(&file.module).is_ok();
    let disassembly = if is_compiled { gatherer.machine_columns(&mut columns)? } else { None };
    columns.extend(gatherer.move_problem_column()?);
    let is_guilty = |index: &usize| {
        columns[*index].name == failure.stage && columns[*index].text != columns[index - 1].text
    };
    let guilty = (1..columns.len())
        .rfind(is_guilty)
        .or(columns.iter().rposition(|column| column.name == failure.stage));

    let reference = Reference::stated(file, FUEL);
    let sample = reference
        .samples
        .iter()
        .find(|sample| failure.input.as_ref().is_none_or(|input| *input == sample.input));
    let engine_rows = sample.map_or(Ok(Vec::new()), |sample| gatherer.engine_rows(sample))?;
    Ok(Dossier { engine_rows, columns, guilty, disassembly })
}

impl Column {
    fn of(name: &str, mut module: Module) -> Column {
        let is_valid = verify(&module).is_ok();
        module
            .functions
            .values_mut()
            .filter(|function| is_valid && function.form() == Form::Graph)
            .for_each(Scheduler::sort);
        let text = module
            .to_string()
            .split_once("\n\n")
            .map_or(String::new(), |(_version, rest)| rest.to_owned());
        Column {
            is_comparable: true,
            svg: draw::svg(&Graph::of(&module, View::Cfg)),
            ..Column::plain(name, text)
        }
    }
}

impl Gatherer<'_> {
    /// The module after the first `count` stages.
    fn after(&self, count: usize, watch: &Watch<'_>) -> Module {
        let mut pipeline = Pipeline::new(&self.file.module, &self.config);
        for stage in Stage::all(&self.config).take(count) {
            watch.timed(stage.name());
            pipeline.run(stage);
        }
        watch.untimed("printer");
        pipeline.module
    }

    /// Builds a column for the input and for each stage, and returns whether every stage gave valid IR.
    fn ir_columns(&self) -> anyhow::Result<(Vec<Column>, bool)> {
        let mut columns = Vec::new();
        let names = ["input"].into_iter().chain(Stage::all(&self.config).map(Stage::name));
        for (count, name) in names.enumerate().filter(|_| !self.file.module.functions.is_empty()) {
            let made = isolated(&self.file.module, self.plants, |watch| {
                let module = self.after(count, watch);
                Ok((verify(&module).is_ok(), Column::of(name, module)))
            })?;
            let (is_valid, column) =
                made.unwrap_or_else(|death| (false, Column::plain(name, death.message)));
            columns.push(column);
            if !is_valid {
                return Ok((columns, false));
            }
        }
        Ok((columns, true))
    }

    /// Returns the disassembly, if the back end gets that far.
    fn machine_columns(&self, columns: &mut Vec<Column>) -> anyhow::Result<Option<String>> {
        let options = &self.config.backend;
        for stage in phizz_x64::Stage::ALL.into_iter().filter(|&stage| options.runs(stage)) {
            let made = isolated(&self.file.module, self.plants, |watch| {
                let module = self.after(usize::MAX, watch);
                watch.timed(stage.name());
                if !stage.has_machine_form() {
                    let image = Image::new(&module);
                    let compiled = phizz_x64::compile(
                        &module,
                        &options.up_to(stage),
                        &image.addresses,
                        |_| (),
                    );
                    let text = disassemble(&module, &image, &compiled.executable);
                    return Ok(Column {
                        is_comparable: stage > phizz_x64::Stage::Encode,
                        ..Column::plain(stage.name(), text)
                    });
                }
                let listing = listing(&module, options, stage);
                let text = listing.text();
                watch.untimed("printer");
                Ok(Column {
                    is_comparable: !matches!(
                        stage,
                        phizz_x64::Stage::Select | phizz_x64::Stage::Allocate
                    ),
                    svg: draw::svg(&Graph::of_machine(listing, View::Cfg)),
                    ..Column::plain(stage.name(), text)
                })
            })?;
            match made {
                Ok(column) => columns.push(column),
                Err(death) => {
                    columns.push(Column::plain(stage.name(), death.message));
                    return Ok(None);
                }
            }
        }
        Ok(columns.last().map(|column| column.text.clone()))
    }

    fn move_problem_column(&self) -> anyhow::Result<Vec<Column>> {
        let Some(move_problem) = self.file.move_problems.first() else { return Ok(Vec::new()) };
        let resolved = isolated(&self.file.module, self.plants, |watch| {
            watch.timed(stage::MOVES);
            Ok(move_problem.resolve(self.config.backend.moves).to_string())
        })?;
        Ok(vec![
            Column::plain("input", move_problem.0.to_string()),
            Column::plain(stage::MOVES, resolved.unwrap_or_else(|death| death.message)),
        ])
    }

    fn engine_rows(&self, sample: &Sample) -> anyhow::Result<Vec<EngineRow>> {
        type Engine<'e> =
            &'e (dyn Fn(&mut Differential, &Watch<'_>) -> anyhow::Result<Behaviour> + Sync);
        let (module, config) = (&self.file.module, &self.config);
        let reference: Engine<'_> = &|_, _| Ok(sample.behaviour.clone());
        let cranelift: Engine<'_> = &|differential, watch| {
            differential.engines.run_sample(Compiler::Cranelift, module, sample, config, watch)
        };
        let optimized: Engine<'_> = &|differential, watch| {
            let optimized = differential.optimize(module, &[], config, watch)?;
            let callee = sample
                .input
                .callee(&optimized)
                .ok_or_else(|| Failure::lost_export(stage::INTERPRETER, &sample.input))?;
            watch.untimed(stage::INTERPRETER);
            let interpreter = Interpreter::new(&optimized, config.seed);
            Ok(sample.repeat(&interpreter, callee, sample.generous_fuel()))
        };
        let native: Engine<'_> = &|differential, watch| {
            let optimized = differential.optimize(module, &[], config, watch)?;
            differential.engines.run_sample(Compiler::Native, &optimized, sample, config, watch)
        };
        let engines = [
            ("Interpreter, on the input", reference),
            ("Interpreter, after the passes", optimized),
            ("Cranelift", cranelift),
            ("Native code", native),
        ];
        let outcome = |(engine, run): (&str, Engine<'_>)| {
            let ran = isolated(module, self.plants, |watch| {
                let actual = run(&mut Differential::default(), watch)?;
                let shown =
                    Some(Expectation::of(&actual).to_string()).filter(|shown| !shown.is_empty());
                Ok((
                    shown.unwrap_or_else(|| actual.ending.to_string()),
                    sample.failure(Oracle::MachineCode, "", &actual).map(|failure| failure.message),
                ))
            })?;
            let (result, difference) =
                ran.unwrap_or_else(|failure| ("did not run".to_owned(), Some(failure.message)));
            Ok(EngineRow { engine: engine.to_owned(), result, difference })
        };
        // The last two engines need a program that can be compiled and that ends, and a host that can run it.
        let can_run = phizz_execute::is_available()
            && check_supported(module).is_ok()
            && !sample.is_endless();
        let usable = if can_run { engines.len() } else { 2 };
        engines.into_iter().take(usable).map(outcome).collect()
    }
}
