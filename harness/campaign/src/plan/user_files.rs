//! Turns the user's own test files into programs for a campaign to start from.

use std::path::Path;

use anyhow::ensure;
use phizz_case::{Language, import, programs_under, read_program};
use phizz_formats::Reading;
use phizz_ir::{Builder, Datum, FuncId, Function, Global, Linkage, Module, Op, Symbol, Type};
use phizz_passes::deconstruct::to_ordered_form;
use phizz_subjects::Dialect;

use super::Plan;
use super::attendance::UserFunction;

impl Plan {
    /// Adds each exported function under `path` as a program, and says how many that is. `left_out` is told
    /// of those that cannot be used.
    pub fn start_from(
        &mut self,
        path: &Path,
        left_out: &mut dyn FnMut(String),
    ) -> anyhow::Result<usize> {
        let earlier = self.files.len();
        for path in programs_under(path)? {
            let (text, language) = read_program(&path, None)?;
            let language = language.unwrap_or(Language::Ssa);
            let file = path.display().to_string();
            let imported = match import(&text, language, Reading::Loose) {
                Ok(imported) => imported,
                Err(error) => {
                    let why = error.with_line(&text);
                    left_out(format!("{file}: left out: {why}"));
                    self.attendance.leave_out(UserFunction { file, function: None }, why);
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
                let origin =
                    UserFunction { file: file.clone(), function: Some(function.name.to_string()) };
                let program =
                    imported.part(&[Symbol::Function(id)]).map_err(|why| why.with_line(&text));
                match program.and_then(|program| {
                    fit(program, &function.name, &self.subject.description().dialect)
                }) {
                    Ok(program) => {
                        self.files.push(program);
                        self.attendance.take(origin);
                    }
                    Err(why) => {
                        left_out(format!("{file}: left out: @{}: {why}", function.name));
                        self.attendance.leave_out(origin, why);
                    }
                }
            }
        }
        let count = self.files.len() - earlier;
        ensure!(count > 0, "there is no program that can be used in {}", path.display());
        Ok(count)
    }
}

/// Exports `entry` and nothing else. The error says why the program cannot be written in `dialect`.
fn fit(mut program: Module, entry: &str, dialect: &Dialect) -> Result<Module, String> {
    for function in program.functions.values_mut() {
        function.linkage =
            if &*function.name == entry { Linkage::Exported } else { Linkage::Internal };
        if function.form() == phizz_ir::Form::Graph {
            to_ordered_form(function);
        }
    }
    let id = program.function_named(entry).expect("it is the root");
    if !program.functions[id].param_types().all(Type::is_int) {
        add_caller(&mut program, id);
    }
    dialect.admit(&program).map_err(|why| why.to_string())?;
    Ok(program)
}

/// Inputs are only integers, so a function that takes pointers gets a caller. That passes a pointer into
/// the middle of a new global for each of them.
fn add_caller(program: &mut Module, callee: FuncId) {
    const WORDS: u128 = 16;
    let function = program.functions[callee].clone();
    let numbers: Vec<Type> = function.param_types().filter(|ty| ty.is_int()).collect();
    let mut code = Builder::new(Function::new(
        &format!("{}.caller", function.name),
        &numbers,
        function.result_types(),
    ));
    let (mut passed, mut operands) = (
        code.function.params().to_vec().into_iter(),
        vec![code.address_of(Symbol::Function(callee))],
    );
    for (index, ty) in function.param_types().enumerate() {
        operands.extend(if ty.is_int() {
            passed.next()
        } else {
            let word = |place: u128| {
                Datum::Int(
                    Type::I64,
                    (place + 1 + WORDS * index as u128).wrapping_mul(0x9E37_79B9_7F4A_7C15)
                        & Type::I64.mask(),
                )
            };
            let global = Global::new(
                format!("{}.argument{index}", function.name),
                Linkage::Exported,
                (0..WORDS).map(word).collect(),
            );
            let start = code.address_of(Symbol::Global(program.globals.push(global)));
            Some(code.offset(start, 4 * WORDS as i128))
        });
    }
    let results = code.values(Op::Call, function.result_types(), &operands);
    code.terminate(Op::Return, &results, &[]);
    code.function.linkage = Linkage::Exported;
    program.functions.push(code.function);
}
