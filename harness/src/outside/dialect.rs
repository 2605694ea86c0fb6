//! What a format can say, and a generated program put in those terms.

use phizz_formats::{Reading, Unsayable, bril};
use phizz_formats::llvm::{Pointers, self};
use phizz_generators::{Feature, Options};
use phizz_interpreter::Interpreter;
use phizz_ir::{Binary, Conversion, Inst, Linkage, Module, Op, Type};

use crate::case::{CaseFile, Form, Input, Language, export, import, in_form};
use crate::check::FUEL;



#[derive(Clone)]
pub(crate) struct Dialect {
    pub(crate) language: Language,
    pub(crate) form: Form,
    /// The operations whose promises an older LLVM does not read.
    pub(crate) too_new: Vec<Op>,
    /// The kind that this LLVM reads.
    pub(crate) pointers: Pointers,
}

/// Has the generators make only what `language` can say, and all that it has beyond our own IR.
pub(crate) fn restrict(options: &mut Options, language: Language, form: Form) {
    use Feature::*;
    let has_memory = options.allowed.has(Memory);
    let (lacks, has): (&[Feature], &[(Feature, u8)]) = match language {
        Language::Ssa | Language::Tiger => (&[], &[]),
        // Tiger's static links are pointers, and so are callees that vary.
        Language::Llvm => (
            if has_memory { &[] } else { &[Structured, IndirectCalls] },
            &[(DerivedOperations, 45), (Promises, 50), (OddWidths, 15)],
        ),
        Language::Clif => (&[Globals, Heap, Output, UnknownValues], &[(DerivedOperations, 50)]),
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
            ],
            &[],
        ),
    };
    let no_heap = (language.is_bril() && !options.allowed.has(Heap)).then_some(Memory);
    let no_ssa = (form == Form::Variables && language != Language::Tiger && !language.is_bril())
        .then_some([Ssa, Snippets]);
    let high_level =
        language.is_foreign().then_some([PureFunctions, Restrict, Classes, Exceptions]);
    let unwanted = lacks
        .iter()
        .copied()
        .chain(high_level.into_iter().flatten())
        .chain(no_heap)
        .chain(no_ssa.into_iter().flatten());
    options.allowed = unwanted.fold(options.allowed, |allowed, feature| allowed.without(feature));
    has.iter().for_each(|&(feature, percent)| options.odds[feature] = percent);
}

impl Dialect {
    /// Their promises came with LLVM 18 and 19.
    pub(crate) const RECENT: [Op; 3] =
        [Op::Binary(Binary::Or), Op::Convert(Conversion::Zext), Op::Convert(Conversion::Trunc)];

    pub(super) fn write(&self, module: &Module) -> Result<String, Unsayable> {
        match self.language {
            Language::Llvm => {
                llvm::write_with(&in_form(module, self.language, self.form), self.pointers)
            }
            _ => export(module, self.language, self.form),
        }
    }

    /// The language that findings are saved in. People keep Bril as text.
    pub(super) fn saved_language(&self) -> Language {
        if self.language.is_bril() { Language::Bril } else { self.language }
    }

    /// `case` with its runs, as a finding saves it.
    pub(super) fn write_case(&self, case: &CaseFile) -> Result<String, Unsayable> {
        match self.saved_language() {
            Language::Llvm => Ok(case.directives(Language::Llvm) + &self.write(&case.module)?),
            language => case.write(language, self.form),
        }
    }

    /// Whether the format can say `case`, and by its own rules defines it on some input.
    pub(super) fn is_ever_defined(&self, case: &CaseFile) -> bool {
        let text = self.write(&case.module).ok();
        let imported = text.and_then(|text| import(&text, self.language, Reading::Exact).ok());
        imported.is_some_and(|imported| {
            let interpreter = Interpreter::new(&imported.module, 0);
            let mut calls =
                case.runs.iter().filter_map(|(input, _)| input.translated(&imported.module));
            calls.any(|(id, input)| interpreter.run(id, &input.bits(), FUEL).behaviour.is_defined())
        })
    }

    /// Makes `case` one that the format's own tools can run.
    pub(crate) fn adapt(&self, case: &mut CaseFile) {
        for function in case.module.functions.values_mut() {
            let too_new: Vec<Inst> = function
                .insts()
                .filter(|&inst| self.too_new.contains(&function.op(inst).plain()))
                .collect();
            too_new.into_iter().for_each(|inst| function.set_op(inst, function.op(inst).plain()));
        }
        if self.language.is_bril() {
            start_at_main(case);
        } else if self.language == Language::Llvm {
            // To LLVM and to `lli`, `main` is C's.
            rename(case, "main", &unused_name(&case.module, "f"));
        }
    }
}

/// A Bril program is one function called from outside, with numbers that a double holds.
fn start_at_main(case: &mut CaseFile) {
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
        for (ty, bits) in arguments
            .iter_mut()
            .filter(|(ty, bits)| ty.to_number(*bits).unsigned_abs() > bril::LARGEST_LITERAL)
        {
            // Of its 64 bits, the top 53 fit a double.
            (*bits, *expectation) = ((ty.to_number(*bits) >> 11) as u128 & Type::I64.mask(), None);
        }
    }
}

fn unused_name(module: &Module, stem: &str) -> String {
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
