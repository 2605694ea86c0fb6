//! Turns the user's own test files into programs for a campaign to start from.

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use phizz_case::{Language, import, programs_under, read_program};
use phizz_formats::Reading;
use phizz_generators::Unit;
use phizz_ir::{Builder, Datum, FuncId, Function, Global, Linkage, Module, Op, Symbol, Type};
use phizz_passes::deconstruct::to_ordered_form;
use phizz_subjects::Dialect;
use phizz_validate::Program;

use super::attendance::UserFunction;
use super::{Plan, ProgramText};

/// One of the user's functions, as the subject first gets it.
#[derive(Clone)]
pub(crate) enum Turn {
    /// It goes through phizz IR, and has this index among the plan's files.
    File(usize),
    Written(WrittenFunction),
}

/// One of the user's functions, in the form in which it is mutated.
#[derive(Clone)]
pub enum UserProgram {
    Ir(Module),
    Unit(Box<Unit>),
}

impl UserProgram {
    pub(crate) fn text(&self) -> ProgramText {
        match self {
            UserProgram::Ir(module) => module.into(),
            UserProgram::Unit(unit) => unit.as_ref().into(),
        }
    }
}

/// A function of an LLVM file that the subject is given just as it is.
#[derive(Clone)]
pub(crate) struct WrittenFunction {
    pub(crate) text: Arc<str>,
    pub(crate) name: String,
    /// Something in it that phizz has no meaning for. The subject still gets it, and may crash on it.
    pub(crate) gap: Option<String>,
    /// Whether it is its file's first, and so answers for what goes wrong with the file as a whole.
    pub(crate) leads_its_file: bool,
}

/// The name of each function of a file, with what was made of it or why nothing was. The outer error is
/// about the whole file.
type Functions<T> = Result<Vec<(String, Result<T, String>)>, String>;

impl Turn {
    fn gap(&self) -> Option<String> {
        if let Turn::Written(function) = self { function.gap.clone() } else { None }
    }
}

impl Plan {
    /// Gives each function under `path` a turn, and says how many that is. `left_out` is told of those that
    /// cannot be used.
    pub fn start_from(
        &mut self,
        path: &Path,
        left_out: &mut dyn FnMut(String),
    ) -> anyhow::Result<usize> {
        let earlier = self.turns.len();
        for path in programs_under(path)? {
            let (text, language) = read_program(&path, None)?;
            let turns = self.read_turns(&text, language.unwrap_or(Language::Ssa));
            let turns = turns.map_or_else(
                |why| vec![(None, Err(why))],
                |turns| turns.into_iter().map(|(name, turn)| (Some(name), turn)).collect(),
            );
            for (function, turn) in turns {
                let origin = UserFunction { file: path.display().to_string(), function };
                match turn {
                    Ok(turn) => {
                        self.attendance.take(origin, turn.gap());
                        self.turns.push(turn);
                    }
                    Err(why) => {
                        let name = origin.function.iter().map(|name| format!("@{name}: "));
                        let name = String::from_iter(name);
                        left_out(format!("{}: left out: {name}{why}", origin.file));
                        self.attendance.leave_out(origin, why);
                    }
                }
            }
        }
        let count = self.turns.len() - earlier;
        ensure!(count > 0, "there is no program that can be used in {}", path.display());
        Ok(count)
    }

    /// It also adds the functions that can be mutated to the plan's files.
    fn read_turns(&mut self, text: &str, language: Language) -> Functions<Turn> {
        if language == Language::Llvm && self.subject.llvm_pass().is_some() {
            let program = Program::parse(text)?;
            let turns = written_turns(&program)?;
            self.files.extend(program.units().into_iter().map(Box::new).map(UserProgram::Unit));
            return Ok(turns);
        }
        let programs = programs_in(text, language, &self.subject.description().dialect);
        let mut keep = |program: Module| {
            self.files.push(UserProgram::Ir(program));
            Turn::File(self.files.len() - 1)
        };
        Ok(programs?.into_iter().map(|(name, program)| (name, program.map(&mut keep))).collect())
    }
}

fn written_turns(program: &Program) -> Functions<Turn> {
    let turn = |(index, (name, gap)): (usize, (String, Option<String>))| {
        let (text, leads_its_file) = (program.text.clone(), index == 0);
        (name.clone(), Ok(Turn::Written(WrittenFunction { text, name, gap, leads_its_file })))
    };
    Ok(program.survey()?.into_iter().enumerate().map(turn).collect())
}

/// Makes a program in phizz IR of each exported function, or of every function if none is exported.
fn programs_in(text: &str, language: Language, dialect: &Dialect) -> Functions<Module> {
    let imported = import(text, language, Reading::Loose).map_err(|why| why.with_line(text))?;
    let has_exports = imported.module.exported_functions().next().is_some();
    let program = |id: FuncId, name: &str| {
        let part = imported.part(&[Symbol::Function(id)]).map_err(|why| why.with_line(text))?;
        fit(part, name, dialect)
    };
    let functions = imported.module.functions.iter();
    let entries =
        functions.filter(|(_, function)| function.linkage == Linkage::Exported || !has_exports);
    Ok(entries.map(|(id, entry)| (entry.name.to_string(), program(id, &entry.name))).collect())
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
    if program.functions[id].param_types().any(|ty| ty == Type::Ptr) {
        add_caller(&mut program, id);
    }
    dialect.admit(&program).map_err(|why| why.to_string())?;
    Ok(program)
}

/// Inputs are only numbers, so a function that takes pointers gets a caller. That passes a pointer into
/// the middle of a new global for each of them.
fn add_caller(program: &mut Module, callee: FuncId) {
    const WORDS: u128 = 16;
    let function = program.functions[callee].clone();
    let numbers: Vec<Type> = function.param_types().filter(|&ty| ty != Type::Ptr).collect();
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
        operands.extend(if ty != Type::Ptr {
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
