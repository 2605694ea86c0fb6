//! Imports and exports cases in any format, including LLVM IR, Bril and Cranelift IR.

use std::borrow::Cow;

use phizz_formats::bril::{self, Phis};
use phizz_formats::{Imported, Reading, Stated, Unsayable, clif, llvm};
use phizz_ir::{
    Claims, Convention, FuncId, Linkage, Module, SourceError, Symbol, first_non_ssa_use, text,
};
use phizz_passes::analysis::{Analyses, Scheduler};
use phizz_passes::construct::{Construction, construct};
use phizz_passes::deconstruct::to_ordered_form;

use crate::{CaseFile, Expectation, Input, Language, SsaStyle};

/// Reads the program in `text`. An unsupported function or global is recorded as a gap instead of failing.
pub fn import(text: &str, language: Language, reading: Reading) -> Result<Imported, SourceError> {
    let module = match language {
        Language::Llvm => return llvm::read(text, reading),
        Language::Bril | Language::BrilJson => return bril::read(text, reading),
        Language::Clif => return clif::read(text, reading),
        Language::Ssa => text::parse(text)?,
        Language::Tiger => phizz_tiger::lower(&phizz_tiger::parse(text)?)?,
    };
    Ok(Imported { module, ..Imported::default() })
}

/// Writes the program without its runs. IR cannot be turned into Tiger, so that gives phizz IR.
pub fn export(module: &Module, language: Language, form: SsaStyle) -> Result<String, Unsayable> {
    let module = &*in_form(module, language, form);
    let phis = match form {
        SsaStyle::Variables => Phis::Copies,
        SsaStyle::Ssa => Phis::SetAndGet,
        SsaStyle::Phi => Phis::Phi,
    };
    match language {
        Language::Ssa | Language::Tiger => Ok(module.to_string()),
        Language::Llvm => llvm::write(module),
        Language::Bril => bril::write_text(module, phis),
        Language::BrilJson => bril::write_json(module, phis),
        Language::Clif => Ok(clif::write(module, None)?.join("\n")),
    }
}

/// Converts `module` to the form that a writer needs. Other formats take ordered form, and in phizz IR,
/// SSA means graph form.
pub fn in_form(module: &Module, language: Language, form: SsaStyle) -> Cow<'_, Module> {
    let mut changed = Cow::Borrowed(module);
    if language.is_foreign() && module.is_high_level() {
        changed.to_mut().lower_high_level(
            Claims::Dropped,
            &module.mentioned_functions(),
            Scheduler::sort,
        );
    }
    for id in module.functions.keys() {
        let function = &changed.functions[id];
        let is_graph = function.form() == phizz_ir::Form::Graph;
        let needs_ssa = form != SsaStyle::Variables
            && !is_graph
            && (!language.is_foreign() || first_non_ssa_use(function).is_some());
        if needs_ssa {
            construct(
                &mut changed.to_mut().functions[id],
                Construction::default(),
                &mut Analyses::default(),
            );
        }
        if language.is_foreign() && (is_graph || needs_ssa) {
            to_ordered_form(&mut changed.to_mut().functions[id]);
        }
    }
    changed
}

impl CaseFile {
    /// Reads a file in another format, and fails if any part of it is unsupported.
    pub(crate) fn imported(
        text: &str,
        language: Language,
        reading: Reading,
    ) -> Result<CaseFile, SourceError> {
        let Imported { module, gaps, runs, .. } = import(text, language, reading)?;
        if let Some((_, why)) = gaps.into_iter().min_by_key(|(_, why)| why.span.start) {
            return Err(why);
        }
        let runs = runs.into_iter().map(|run| {
            let types = module.functions[run.function].result_types();
            let expectation = match run.results {
                Stated::Nothing => None,
                Stated::Equal(bits) => Some(Expectation::returns(types, &bits)),
                Stated::NotEqual(bits) => {
                    Some(Expectation::OtherThan(Box::new(Expectation::returns(types, &bits))))
                }
            };
            (Input::new(&module, run.function, run.arguments), expectation)
        });
        let runs = runs.collect();
        // Drop unused internal globals, such as a format string whose `printf` has been translated.
        let is_kept = |&symbol: &Symbol| {
            matches!(symbol, Symbol::Function(_)) || module.linkage(symbol) == Linkage::Exported
        };
        Ok(CaseFile {
            module: module.part(module.symbols().filter(is_kept)),
            runs,
            ..CaseFile::default()
        })
    }

    /// Writes the program, with its runs in the notation that the language's own tools expect.
    pub fn write(&self, language: Language, form: SsaStyle) -> Result<String, Unsayable> {
        Ok(match language {
            Language::Ssa | Language::Tiger => {
                self.to_text(language).unwrap_or_else(|| self.to_string())
            }
            Language::Llvm => self.directives(language) + &export(&self.module, language, form)?,
            Language::Bril | Language::BrilJson => {
                self.bril_arguments(language) + &export(&self.module, language, form)?
            }
            Language::Clif => self.clif_test(form, None)?,
        })
    }

    /// Writes a file that `clif-util test` runs, optimized.
    pub fn clif_test(
        &self,
        form: SsaStyle,
        convention: Option<Convention>,
    ) -> Result<String, Unsayable> {
        let functions = clif::write(&in_form(&self.module, Language::Clif, form), convention)?;
        let with_runs = |(id, text): (FuncId, String)| format!("\n{text}{}", self.clif_runs(id));
        Ok(format!(
            "test interpret\ntest run\nset opt_level=speed\nset enable_multi_ret_implicit_sret\ntarget {}\n{}",
            convention.map(|it| it.target).unwrap_or_default(),
            String::from_iter(self.module.functions.keys().zip(functions).map(with_runs))
        ))
    }

    fn bril_arguments(&self, language: Language) -> String {
        let input = self
            .runs
            .iter()
            .map(|(input, _)| input)
            .find(|input| &*input.function == "main" && !input.arguments.is_empty());
        input.map_or(String::new(), |input| {
            language.comment(&format!("ARGS: {}", input.arguments_in(language).join(" ")))
        })
    }

    /// Writes the run lines of a function. Cranelift cannot expect a trap, so that becomes a plain comment. Nor
    /// can it expect just any NaN, so such a result is only printed.
    fn clif_runs(&self, id: FuncId) -> String {
        let function = &self.module.functions[id];
        let line = |(input, expectation): &(Input, Option<Expectation>)| {
            let arguments = clif::literals(function.param_types(), &input.bits()).join(", ");
            let call = format!("{}({arguments})", clif::function_name(&self.module, id));
            let (relation, stated) = match expectation {
                Some(Expectation::OtherThan(results)) => ("!=", &**results),
                Some(expectation) => ("==", expectation),
                None => return format!("; print: {call}\n"),
            };
            let types = function.result_types();
            let results = stated.bits(types).map(|bits| clif::literals(types.to_vec(), &bits));
            match results.as_deref() {
                _ if stated.has_any_nan() => format!("; print: {call}\n"),
                Some([result]) => format!("; run: {call} {relation} {result}\n"),
                Some(results) => format!("; run: {call} {relation} [{}]\n", results.join(", ")),
                None => format!("; {call} gives {stated}\n"),
            }
        };
        self.runs
            .iter()
            .filter(|(input, _)| input.callee(&self.module) == Some(id))
            .map(line)
            .collect()
    }
}
