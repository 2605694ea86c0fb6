//! Checks that a candidate is a valid case before it is tested, and defines what "smaller" means.

use phizz_case::{CaseFile, Language, Reference};
use phizz_ir::moves::{Location, Source};
use phizz_ir::{Constant, Datum, Function, Linkage, Module, Op, Type, Value, verify};
use phizz_passes::optimize::Pass;

use crate::numbers::{MAX_MAGNITUDE, magnitude};

/// The fuel for each run of the original case.
const FUEL: u64 = 200_000_000;

#[derive(Clone)]
pub(crate) struct Candidate {
    pub(crate) file: CaseFile,
    pub(crate) text: String,
    pub(crate) size: Size,
}

impl AsRef<str> for Candidate {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// The size of a case, compared field by field. An edit must lower it, so a reduction ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Size {
    runs: usize,
    passes: usize,
    registers: usize,
    instructions: usize,
    edges: usize,
    declarations: usize,
    /// A score for large numbers, wide types, non-default settings and non-constant operands.
    detail: usize,
    characters: usize,
}

/// The conditions that every candidate of one reduction must meet.
pub(crate) struct Requirements<'a> {
    pub(crate) language: Language,
    passes: &'a [Pass],
    /// About twice the fuel of the original case's longest run.
    pub(crate) fuel: u64,
    /// A case that was undefined to begin with cannot be asked to stay defined.
    must_be_defined: bool,
    /// Nor can one that never ends be asked to.
    must_end: bool,
}

impl<'a> Requirements<'a> {
    pub(crate) fn of(file: &CaseFile, language: Language, passes: &'a [Pass]) -> Requirements<'a> {
        let reference = Reference::stated(file, FUEL);
        let samples = &reference.samples;
        let steps = samples.iter().map(|sample| sample.steps).max().unwrap_or(0);
        Requirements {
            language,
            passes,
            fuel: 2 * steps + 1000,
            must_be_defined: samples.len() == file.runs.len(),
            must_end: reference.finite().len() == samples.len(),
        }
    }

    pub(crate) fn parse(&self, text: &str) -> Option<CaseFile> {
        CaseFile::parse_with(text, self.language, self.passes).ok()
    }

    /// Makes `file` a candidate if it meets the requirements, and recomputes its expected results.
    pub(crate) fn admit(&self, mut file: CaseFile) -> Option<Candidate> {
        if self.language == Language::Tiger {
            file.module = phizz_tiger::lower(file.source.as_ref()?).ok()?;
        }
        verify(&file.module).ok()?;
        file.runs.iter().try_for_each(|(input, _)| input.callee(&file.module).map(drop))?;
        if self.must_be_defined {
            let reference = Reference::stated(&file, self.fuel);
            let fit = if self.must_end { reference.finite() } else { &reference.samples };
            if fit.len() != file.runs.len() {
                return None;
            }
            file.runs = reference.stated_runs();
        } else {
            file.runs.iter_mut().for_each(|(_, expectation)| *expectation = None);
        }
        Some(self.as_it_is(file))
    }

    pub(crate) fn as_it_is(&self, file: CaseFile) -> Candidate {
        let text = file.to_text(self.language).expect("a Tiger case has its source");
        Candidate { size: Size::of(&file, &text), file, text }
    }
}

impl Size {
    fn of(file: &CaseFile, text: &str) -> Size {
        let (module, config) = (&file.module, file.config.as_ref());
        let over_functions =
            |measure: fn(&Function) -> usize| module.functions.values().map(measure).sum::<usize>();
        let arguments = file.runs.iter().flat_map(|(input, _)| &input.arguments);
        let moves =
            file.move_problems.iter().flat_map(|move_problem| &move_problem.0.want).map(|wanted| {
                let sources = [wanted.to.into(), wanted.from].into_iter();
                64 - wanted.width.bits() as usize
                    + sources
                        .filter(|source| !matches!(source, Source::Location(Location::Register(_))))
                        .count()
            });
        Size {
            runs: file.runs.len() + file.move_problems.len(),
            passes: config.map_or(0, |config| config.passes.len() + usize::from(config.phi_edits)),
            registers: config.map_or(0, |config| config.backend.registers.count()),
            instructions: file.size(),
            edges: over_functions(|function| {
                function
                    .cfg()
                    .blocks()
                    .iter()
                    .map(|&block| function.cfg().out_edges(block).len())
                    .sum()
            }),
            declarations: module.globals.len()
                + over_functions(|function| {
                    function.data_params().len()
                        + function.result_types().len()
                        + function.slots().len()
                }),
            detail: over_functions(detail)
                + data(module)
                + arguments.map(|&(ty, bits)| magnitude(ty, bits)).sum::<usize>()
                + config.map_or(0, |config| config.notable_settings().len())
                + moves
                    .chain(
                        file.move_problems.iter().map(|move_problem| move_problem.0.scratch.len()),
                    )
                    .sum::<usize>(),
            characters: text.len(),
        }
    }
}

fn detail(function: &Function) -> usize {
    /// This exceeds the magnitude of any constant, so a constant always counts as simpler.
    const VARIABLE: usize = MAX_MAGNITUDE + 1;
    /// This exceeds the magnitude of any lane's number, so an `extract` counts as simpler.
    const REDUCTION: usize = 8;
    let operand = |&value: &Value| match function.as_constant(value) {
        Some(Constant::Int(bits)) => magnitude(function.ty(value), bits),
        _ => VARIABLE + usize::from(function.definition(value).is_some()),
    };
    let results = function.insts().flat_map(|inst| function.results(inst)).chain(function.params());
    let width = |ty: Type| ty.total_width() as usize + usize::from(ty.is_vector());
    let widths = results.map(|&value| width(function.ty(value)));
    function
        .insts()
        .flat_map(|inst| function.operands(inst))
        .map(|value| operand(value) + function.ty(*value).lane_count() - 1)
        .chain(widths)
        .chain(function.insts().map(|inst| {
            function.flags(inst).iter().count()
                + if let Op::Reduce(_) = function.op(inst) { REDUCTION } else { 0 }
                + usize::from(matches!(
                    function.op(inst),
                    Op::CallPure | Op::CallIndirect | Op::Trap(_) | Op::Divide(_)
                ))
        }))
        .chain([usize::from(function.is_pure), function.restricted.len()])
        .sum()
}

fn data(module: &Module) -> usize {
    let exports =
        module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported).count();
    let pieces = module.globals.values().flat_map(|global| &global.data);
    exports
        + module.classes().map(|(_, class)| class.methods.len()).sum::<usize>()
        + pieces
            .map(|datum| datum.size() + usize::from(!matches!(datum, Datum::Zero(_))))
            .sum::<usize>()
}
