//! Describes the exact language that a subject reads, and adapts generated programs to it.

mod driver;
mod probe;
mod promises;
mod running_test;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
pub(crate) use driver::Driver;
pub use driver::add_driver;
use phizz_case::{
    CaseFile, FUEL, Input, Language, Reference, Sample, SsaStyle, export, import, in_form,
};
use phizz_formats::llvm::{self, Pointers};
use phizz_formats::{Imported, Reading, Unsayable, bril, clif};
use phizz_generators::{Feature, Options};
use phizz_interpreter::Interpreter;
use phizz_ir::{Binary, Convention, Conversion, Function, Inst, Linkage, Module, Op, Type};
pub(crate) use probe::{ACCESS, ADDITION, with_errors};
pub(crate) use promises::add_promises;
pub use running_test::RunningTest;

/// Whether a subject has been seen to write vector code for scalar code.
#[derive(Clone, Copy)]
pub enum Vectorizing {
    Never,
    AmongOtherThings,
    Only,
}

impl Vectorizing {
    /// The odds that change for such a subject.
    fn odds(self) -> &'static [(Feature, u8)] {
        use Feature::*;
        match self {
            Vectorizing::Never => &[],
            Vectorizing::AmongOtherThings => &[(Kernels, 60)],
            // A vectorizer changes few programs but kernels, so it gets mostly those.
            Vectorizing::Only => &[
                (Kernels, 95),
                (Structured, 4),
                (Variables, 10),
                (Ssa, 10),
                (Sheets, 4),
                (Miniatures, 4),
                (Snippets, 26),
                (Promises, 75),
            ],
        }
    }
}

#[derive(Clone)]
pub struct Dialect {
    pub language: Language,
    pub style: SsaStyle,
    /// The operations whose promises an older LLVM does not read.
    pub too_new: Vec<Op>,
    /// This LLVM has been seen to read what that release brought.
    pub release: u32,
    /// The kind of pointer that this LLVM reads.
    pub pointers: Pointers,
    pub vectorizing: Vectorizing,
    /// There is one if the subject is a back end.
    pub convention: Option<Convention>,
    /// A pass never sees the arguments, so they need not suit the format's own tools.
    pub(crate) is_for_a_pass: bool,
}

impl Dialect {
    /// The flags of these operations came with LLVM 18 and 19.
    pub const RECENT: [Op; 3] =
        [Op::Binary(Binary::Or), Op::Convert(Conversion::Zext), Op::Convert(Conversion::Trunc)];

    pub fn new(language: Language, style: SsaStyle) -> Dialect {
        Dialect {
            language,
            style,
            too_new: Vec::new(),
            release: 14,
            pointers: Pointers::Opaque,
            vectorizing: Vectorizing::Never,
            convention: None,
            is_for_a_pass: false,
        }
    }

    /// Restricts the generators to what the language can express, and turns on the features that only it
    /// has.
    pub fn restrict(&self, options: &mut Options) {
        use Feature::*;
        let Dialect { language, style, .. } = *self;
        let has_memory = options.allowed.has(Memory);
        let (lacks, has): (&[Feature], &[(Feature, u8)]) = match language {
            Language::Ssa | Language::Tiger => (&[], &[]),
            // Without memory there must be no pointers, which Tiger's static links and indirect calls need.
            Language::Llvm => (
                if has_memory { &[FloatOutput] } else { &[FloatOutput, Structured, IndirectCalls] },
                &[
                    (DerivedOperations, 45),
                    (Promises, 50),
                    (OddWidths, 15),
                    (OddFloats, 15),
                    (X87Floats, 100),
                    (FastMath, 40),
                    (Kernels, 15),
                ],
            ),
            Language::Clif => (
                &[Globals, Heap, Output, UnknownValues],
                &[(DerivedOperations, 50), (BusyCells, 50)],
            ),
            Language::Bril | Language::BrilJson => (
                &[
                    MultipleResults,
                    Int32,
                    Bitwise,
                    Bytes,
                    Globals,
                    NarrowInts,
                    Shifts,
                    BitCounts,
                    Traps,
                    Claims,
                    UnknownValues,
                    IndirectCalls,
                    FloatFunctions,
                    Vectors,
                ],
                &[],
            ),
        };
        let no_heap = (language.is_bril() && !options.allowed.has(Heap)).then_some(Memory);
        let no_ssa =
            (style == SsaStyle::Variables && language != Language::Tiger && !language.is_bril())
                .then_some([Ssa, Snippets, Sheets, Miniatures]);
        let high_level = language.is_foreign().then_some([
            PureFunctions,
            Restrict,
            Classes,
            Exceptions,
            ComputedAddresses,
        ]);
        let unwanted = lacks
            .iter()
            .copied()
            .chain(high_level.into_iter().flatten())
            .chain(no_heap)
            .chain(no_ssa.into_iter().flatten());
        options.allowed =
            unwanted.fold(options.allowed, |allowed, feature| allowed.without(feature));
        let odds = has.iter().chain(self.vectorizing.odds());
        odds.for_each(|&(feature, percent)| options.odds[feature] = percent);
    }

    /// The weight of the source that writes LLVM IR as a front end does. That takes a recent LLVM.
    pub(crate) fn front_end_share(&self) -> u8 {
        match self.vectorizing {
            _ if !self.is_recent_llvm() => 0,
            Vectorizing::Only => 8,
            _ => 35,
        }
    }

    pub(crate) fn is_recent_llvm(&self) -> bool {
        self.language == Language::Llvm
            && self.pointers == Pointers::Opaque
            && self.too_new.is_empty()
    }

    pub fn write(&self, module: &Module) -> Result<String, Unsayable> {
        match self.language {
            Language::Llvm => llvm::write_with(
                &in_form(module, self.language, self.style),
                self.pointers,
                self.convention,
            ),
            Language::Clif => {
                Ok(clif::write(&in_form(module, self.language, self.style), self.convention)?
                    .join("\n"))
            }
            _ => export(module, self.language, self.style),
        }
    }

    /// The language that findings are saved in. People keep Bril as text.
    pub fn saved_language(&self) -> Language {
        if self.language.is_bril() { Language::Bril } else { self.language }
    }

    /// Where the reduced case of the finding in `folder` is saved.
    pub fn reduced_path(&self, folder: &Path) -> PathBuf {
        folder.join("reduced").with_extension(self.saved_language().extension())
    }

    /// Writes `case` with its runs, as a finding saves it.
    pub fn write_case(&self, case: &CaseFile) -> Result<String, Unsayable> {
        match self.saved_language() {
            Language::Llvm => Ok(case.directives(Language::Llvm) + &self.write(&case.module)?),
            Language::Clif => case.clif_test(self.style, self.convention),
            language => case.write(language, self.style),
        }
    }

    /// Writes `module`, and reads it back by the format's own rules. Returns both the text and the reading.
    pub(crate) fn read_back(
        &self,
        module: &Module,
        reading: Reading,
    ) -> anyhow::Result<(String, Imported)> {
        let text = self.write(module)?;
        self.read_own(&text, reading).map(|imported| (text, imported))
    }

    /// Reads a text that this dialect has written.
    pub(crate) fn read_own(&self, text: &str, reading: Reading) -> anyhow::Result<Imported> {
        import(text, self.language, reading)
            .and_then(|whole| whole.gaps.first().map(|(_, why)| why.clone()).map_or(Ok(whole), Err))
            .map_err(|error| anyhow!(error.with_line(text)))
            .context("phizz cannot read a program that it wrote")
    }

    /// `case` as the subject reads it, with the format's own operations in place of ours.
    pub fn as_given(&self, case: &CaseFile) -> anyhow::Result<CaseFile> {
        if !self.language.is_foreign() {
            return Ok(CaseFile { source: None, ..case.clone() });
        }
        let module = self.read_back(&case.module, Reading::Plain)?.1.module;
        let exports =
            module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported);
        Ok(CaseFile { module: module.part(exports), ..CaseFile::default() })
    }

    /// How many instructions `case` has once it is written.
    pub fn size_of(&self, case: &CaseFile) -> usize {
        let read = self.language.is_foreign().then(|| self.read_back(&case.module, Reading::Plain));
        read.and_then(Result::ok).map_or(case.size(), |(_, read)| read.module.instruction_count())
    }

    /// Rejects a user's program if the format cannot express it.
    pub fn admit(&self, module: &Module) -> Result<(), Unsayable> {
        let mut case = CaseFile { module: module.clone(), ..CaseFile::default() };
        self.adapt_to_run(&mut case);
        case.write(self.language, self.style).map(drop)
    }

    /// Whether the format can express a mutant, and the mutant is defined in it on at least one input.
    pub fn can_judge(&self, Reference { module, samples, .. }: &Reference<'_>) -> bool {
        if !self.language.is_foreign() {
            return !samples.is_empty();
        }
        let runs = samples.iter().map(|sample| (sample.input.clone(), None)).collect();
        let mut case = CaseFile { module: (*module).clone(), runs, ..CaseFile::default() };
        self.adapt(&mut case);
        self.read_back(&case.module, Reading::Exact).is_ok_and(|(_, Imported { module, .. })| {
            let interpreter = Interpreter::new(&module, 0);
            let mut calls = case.runs.iter().filter_map(|(input, _)| input.translated(&module));
            calls.any(|(id, input)| interpreter.run(id, &input.bits(), FUEL).behaviour.is_defined())
        })
    }

    /// Like [`adapt`](Self::adapt), but a case with no input gets zeros, so that it has somewhere to start.
    pub(crate) fn adapt_to_run(&self, case: &mut CaseFile) {
        if case.runs.is_empty() {
            let zeros = |(id, function): (_, &Function)| {
                (
                    Input::new(
                        &case.module,
                        id,
                        vec![0; phizz_case::lanes_of(function.param_types()).len()],
                    ),
                    None,
                )
            };
            case.runs = case.module.exported_functions().map(zeros).collect();
        }
        self.adapt(case);
    }

    pub fn adapted(&self, case: &CaseFile) -> CaseFile {
        let mut case = case.clone();
        self.adapt(&mut case);
        case
    }

    /// Makes `case` one that the format's own tools can run.
    pub fn adapt(&self, case: &mut CaseFile) {
        for function in case.module.functions.values_mut() {
            let too_new: Vec<Inst> = function
                .insts()
                .filter(|&inst| self.too_new.contains(&function.op(inst)))
                .collect();
            too_new.into_iter().for_each(|inst| function.set_op(inst, function.op(inst)));
        }
        if self.language.is_bril() {
            start_at_main(case, self.is_for_a_pass);
        } else if self.language == Language::Clif && self.convention.is_some() {
            case.module.functions.values_mut().for_each(clif::numeric::split_short_parameters);
        } else if self.language == Language::Llvm {
            // LLVM and `lli` give `main` its meaning in C, so the case's own is renamed.
            rename(case, "main", &unused_name(&case.module, "f"));
        }
    }
}

/// The `inputs` on which `module`, which is a case as it was read back, is defined.
pub(crate) fn defined_runs<'a>(
    module: &Module,
    inputs: impl Iterator<Item = &'a Input>,
) -> Vec<Sample> {
    let interpreter = Interpreter::of_original(module, 0);
    let samples = inputs.filter_map(|input| input.translated(module)).map(|(callee, input)| {
        let run = interpreter.run(callee, &input.bits(), FUEL);
        Sample::new(input, run)
    });
    samples.filter(|sample| sample.behaviour.is_defined()).collect()
}

/// Makes the case start at `@main`, as Bril's tools require.
fn start_at_main(case: &mut CaseFile, is_for_a_pass: bool) {
    let runs_main = case.runs.iter().any(|(input, _)| &*input.function == "main");
    if let Some(entry) =
        case.runs.first().map(|(input, _)| input.function.clone()).filter(|_| !runs_main)
    {
        rename(case, "main", &unused_name(&case.module, "f"));
        rename(case, &entry, "main");
    }
    case.runs.retain(|(input, _)| &*input.function == "main");
    for function in case.module.functions.values_mut() {
        function.linkage =
            if &*function.name == "main" { Linkage::Exported } else { Linkage::Internal };
    }
    for (Input { arguments, .. }, expectation) in &mut case.runs {
        for (ty, bits) in arguments.iter_mut() {
            if *ty == Type::F64 && f64::from_bits(*bits as u64).is_nan() {
                (*bits, *expectation) = (f64::INFINITY.to_bits().into(), None);
            } else if !is_for_a_pass && is_too_large_for_brili(*ty, *bits) {
                // Of its 64 bits, the top 53 fit a double.
                (*bits, *expectation) = ((ty.to_number(*bits) >> 11) as u128 & ty.mask(), None);
            }
        }
    }
}

fn is_too_large_for_brili(ty: Type, bits: u128) -> bool {
    ty.is_int() && ty.to_number(bits).unsigned_abs() > bril::LARGEST_LITERAL
}

/// Whether Bril's own interpreter would read these arguments exactly.
pub(crate) fn suits_brili(input: &Input) -> bool {
    !input.arguments.iter().any(|&(ty, bits)| is_too_large_for_brili(ty, bits))
}

pub(crate) fn unused_name(module: &Module, stem: &str) -> String {
    let mut names = (0..).map(|underscores| format!("{stem}{}", "_".repeat(underscores)));
    names
        .find(|name| module.symbols().all(|symbol| **module.name(symbol) != **name))
        .expect("there is no end of names")
}

fn rename(case: &mut CaseFile, old: &str, new: &str) {
    let callers = case.runs.iter_mut().map(|(input, _)| &mut input.function);
    let names =
        case.module.functions.values_mut().map(|function| &mut function.name).chain(callers);
    names.filter(|name| &***name == old).for_each(|name| *name = new.into());
}
