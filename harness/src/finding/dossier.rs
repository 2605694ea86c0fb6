//! Everything that a finding's page shows. Each piece is made in a worker of its own, so a compiler
//! that crashes costs only the pieces from there on.

use phizz_execute::Image;
use phizz_formats::Reading;
use phizz_interpreter::{Behaviour, Interpreter};
use phizz_ir::{Form, Module, verify};
use phizz_ir::runtime::check_supported;
use phizz_passes::analysis::Scheduler;
use phizz_passes::plant::Plants;
use phizz_x64::inspect::listing;
use serde::{Deserialize, Serialize};

use crate::case::{CaseFile, Config, Expectation, Language, import};
use crate::check::{Checker, Compiler, Oracle, Problem, Reference, Sample, Watch, isolated, stage};
use crate::disassemble::disassemble;
use crate::draw::{Graph, View, self};
use crate::pipeline::{Pipeline, Stage};
use crate::reduce::Reduction;
use super::Finding;





/// The case is known to end, so this only has to be enough.
const FUEL: u64 = 500_000_000;

pub(crate) struct Dossier {
    pub(super) outcomes: Vec<Outcome>,
    /// The program, and then what each stage makes of it.
    pub(super) columns: Vec<Column>,
    /// The index of the guilty column, if the stage to blame has one.
    pub(super) guilty: Option<usize>,
    pub(super) disassembly: Option<String>,
}

/// What one engine does with the input.
#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) engine: String,
    pub(super) result: String,
    /// How it differs from the reference, if it does.
    pub(super) difference: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) text: String,
    /// Whether its lines can be compared with those of the column before.
    pub(super) is_comparable: bool,
    pub(super) svg: Option<String>,
}

struct Gatherer<'a> {
    file: &'a CaseFile,
    config: Config,
    plants: Plants,
}

impl Dossier {
    pub(crate) fn gather(
        Reduction { file, failure, .. }: &Reduction,
        plants: Plants,
    ) -> anyhow::Result<Dossier> {
        let gatherer = Gatherer { file, config: file.config.clone().unwrap_or_default(), plants };
        let (mut columns, is_whole) = gatherer.ir_columns()?;
        let is_compiled =
            is_whole && !file.module.functions.is_empty() && check_supported(&file.module).is_ok();
        let disassembly = if is_compiled { gatherer.machine_columns(&mut columns)? } else { None };
        columns.extend(gatherer.drill_column()?);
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
        let outcomes = sample.map_or(Ok(Vec::new()), |sample| gatherer.outcomes(sample))?;
        Ok(Dossier { outcomes, columns, guilty, disassembly })
    }

    /// For text that crashes a reader, of which there is nothing more to show.
    pub(crate) fn of_text(text: String) -> Dossier {
        Dossier {
            outcomes: Vec::new(),
            columns: vec![Column::plain("input", text)],
            guilty: None,
            disassembly: None,
        }
    }

    /// For an outside pass, of which only the text before and after is known.
    pub(crate) fn of_edit(
        finding: &Finding,
        before: String,
        after: String,
        language: Language,
    ) -> Dossier {
        let column = |name: &str, text: String| {
            let svg = import(&text, language, Reading::Plain)
                .ok()
                .and_then(|imported| draw::svg(&Graph::of(&imported.module, View::Cfg)));
            Column { is_comparable: true, svg, ..Column::plain(name, text) }
        };
        let outcome = |engine: &str, result: &Option<String>, difference: Option<String>| {
            Some(Outcome { engine: engine.to_owned(), result: result.clone()?, difference })
        };
        let outcomes = [
            outcome("Interpreter, on the input", &finding.expected, None),
            outcome("Interpreter, after the pass", &finding.actual, Some(finding.message.clone())),
        ];
        let mut columns = vec![column("input", before)];
        columns.push(if after.is_empty() {
            Column::plain(&finding.pass, finding.message.clone())
        } else {
            column(&finding.pass, after)
        });
        columns
            .extend(finding.stderr.clone().map(|errors| Column::plain("standard error", errors)));
        Dossier {
            outcomes: outcomes.into_iter().flatten().collect(),
            columns,
            guilty: Some(1),
            disassembly: None,
        }
    }
}

impl Column {
    fn plain(name: &str, text: String) -> Column {
        Column { name: name.to_owned(), text, is_comparable: false, svg: None }
    }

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
    /// The module after so many stages.
    fn after(&self, count: usize, watch: &Watch<'_>) -> Module {
        let mut pipeline = Pipeline::new(&self.file.module, &self.config);
        for stage in Stage::all(&self.config).take(count) {
            watch.timed(stage.name());
            pipeline.run(stage);
        }
        watch.untimed("printer");
        pipeline.module
    }

    /// Also says whether every stage gave valid IR.
    fn ir_columns(&self) -> anyhow::Result<(Vec<Column>, bool)> {
        let mut columns = Vec::new();
        let names = ["input"].into_iter().chain(Stage::all(&self.config).map(Stage::name));
        for (count, name) in names.enumerate().filter(|_| !self.file.module.functions.is_empty()) {
            let made = isolated(&self.file.module, self.plants, |_, watch| {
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
            let made = isolated(&self.file.module, self.plants, |_, watch| {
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

    fn drill_column(&self) -> anyhow::Result<Vec<Column>> {
        let Some(drill) = self.file.drills.first() else { return Ok(Vec::new()) };
        let resolved = isolated(&self.file.module, self.plants, |_, watch| {
            watch.timed(stage::MOVES);
            Ok(drill.resolve(self.config.backend.moves).to_string())
        })?;
        Ok(vec![
            Column::plain("input", drill.0.to_string()),
            Column::plain(stage::MOVES, resolved.unwrap_or_else(|death| death.message)),
        ])
    }

    fn outcomes(&self, sample: &Sample) -> anyhow::Result<Vec<Outcome>> {
        type Engine<'e> = &'e dyn Fn(&mut Checker, &Watch<'_>) -> Result<Behaviour, Problem>;
        let (module, config) = (&self.file.module, &self.config);
        let reference: Engine<'_> = &|_, _| Ok(sample.behaviour.clone());
        let cranelift: Engine<'_> = &|checker, watch| {
            checker.run_sample(Compiler::Cranelift, module, sample, config, watch)
        };
        let optimized: Engine<'_> = &|checker, watch| {
            let optimized = checker.optimize(module, &[], config, watch)?;
            let callee = sample.input.callee(&optimized).ok_or_else(|| {
                crate::check::Failure::lost_export(stage::INTERPRETER, &sample.input)
            })?;
            watch.untimed(stage::INTERPRETER);
            Ok(Interpreter::new(&optimized, config.seed)
                .run(callee, &sample.input.bits(), sample.generous_fuel())
                .behaviour)
        };
        let native: Engine<'_> = &|checker, watch| {
            let optimized = checker.optimize(module, &[], config, watch)?;
            checker.run_sample(Compiler::Native, &optimized, sample, config, watch)
        };
        let engines = [
            ("Interpreter, on the input", reference),
            ("Interpreter, after the passes", optimized),
            ("Cranelift", cranelift),
            ("Native code", native),
        ];
        let outcome = |(engine, run): (&str, Engine<'_>)| {
            let ran = isolated(module, self.plants, |checker, watch| {
                let actual = run(checker, watch)?;
                let shown =
                    Some(Expectation::of(&actual).to_string()).filter(|shown| !shown.is_empty());
                Ok((
                    shown.unwrap_or_else(|| actual.ending.to_string()),
                    sample.failure(Oracle::MachineCode, "", &actual).map(|failure| failure.message),
                ))
            })?;
            let (result, difference) =
                ran.unwrap_or_else(|failure| ("did not run".to_owned(), Some(failure.message)));
            Ok(Outcome { engine: engine.to_owned(), result, difference })
        };
        // The last two need a program that can be compiled.
        let usable = if check_supported(module).is_ok() { engines.len() } else { 2 };
        engines.into_iter().take(usable).map(outcome).collect()
    }
}
