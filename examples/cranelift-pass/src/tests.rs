use cranelift_codegen::data_value::DataValue;
use cranelift_interpreter::environment::FunctionStore;
use cranelift_interpreter::interpreter::{Interpreter, InterpreterState};
use cranelift_interpreter::step::ControlFlow;
use cranelift_reader::{ParseError, parse_functions};
use phizz::engine::{Call, Engine, Reply, Task};
use phizz::{Check, TextFormat, Verdict};

use super::*;

type Pass = fn(&mut Function);

/// The first way: phizz gets the pass's output as text, and interprets and proves that itself.
fn as_text(pass: Pass) -> Check {
    Check::text(TextFormat::Clif, move |text| {
        let mut functions = parse_functions(text)?;
        functions.iter_mut().for_each(pass);
        Ok::<String, ParseError>(functions.iter().map(Function::to_string).collect())
    })
}

#[test]
fn the_pass_is_right() {
    as_text(constants_to_the_right).assert_clean();
}

#[test]
fn the_first_try_is_wrong_on_equal_numbers() {
    let out = tempfile::tempdir().unwrap();
    let report = as_text(first_try).cases(100).out(out.path()).run().unwrap();
    println!("{report}");

    assert_eq!(report.verdict(), Verdict::Findings);
    assert!(report.findings().iter().all(|finding| finding.program().contains("icmp")));
}

/// The second way: phizz sees only results. This engine runs some passes, and then Cranelift's interpreter.
struct Pipeline(&'static [(&'static str, Pass)]);

impl Engine for Pipeline {
    fn passes(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.to_string()).collect()
    }

    fn run(&self, task: &Task) -> Result<Vec<Reply>, String> {
        let mut functions = parse_functions(&task.program).map_err(|error| error.to_string())?;
        for &(_, pass) in &self.0[..task.passes.len()] {
            functions.iter_mut().for_each(pass);
        }
        let mut store = FunctionStore::default();
        functions.iter().for_each(|function| store.add(function.name.to_string(), function));
        Ok(task.calls.iter().map(|call| interpret(&store, call)).collect())
    }
}

fn interpret(store: &FunctionStore<'_>, call: &Call) -> Reply {
    let name = format!("%{}", call.function);
    let params = &store.get_by_name(&name).unwrap().signature.params;
    let arguments = std::iter::zip(params, &call.arguments)
        .map(|(param, &number)| DataValue::from_integer(number, param.value_type).unwrap());
    let mut interpreter =
        Interpreter::new(InterpreterState::default().with_function_store(store.clone()));
    match interpreter.call_by_name(&name, &Vec::from_iter(arguments)) {
        Ok(ControlFlow::Return(results)) => {
            Reply::Returned { results: results.iter().map(number).collect(), output: Vec::new() }
        }
        Ok(ControlFlow::Trap(_)) => Reply::Trapped,
        other => Reply::Unsupported(format!("{other:?}")),
    }
}

fn number(value: &DataValue) -> i128 {
    let mut bytes = [0; 16];
    value.write_to_slice_le(&mut bytes);
    i128::from_le_bytes(bytes)
}

fn through_engine(passes: &'static [(&'static str, Pass)]) -> Check {
    Check::engine(TextFormat::Clif, Pipeline(passes)).cases(200)
}

#[test]
fn the_engine_agrees_with_phizz() {
    through_engine(&[("swap", constants_to_the_right)]).assert_clean();
}

#[test]
fn the_guilty_pass_of_an_engine_is_named() {
    let out = tempfile::tempdir().unwrap();
    let check = through_engine(&[
        ("nothing", |_| ()),
        ("first-try", first_try),
        ("swap", constants_to_the_right),
    ]);
    let report = check.cases(100).out(out.path()).run().unwrap();
    println!("{report}");

    assert_eq!(report.verdict(), Verdict::Findings);
    assert!(report.findings().iter().all(|finding| finding.pass() == "first-try"));
}
