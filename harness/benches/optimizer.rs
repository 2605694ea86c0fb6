//! What the optimizer is worth, on a folder of Bril programs: `cargo bench --bench optimizer -- DIR`.
//!
//! Instructions are those that the interpreter executes once the code has left SSA, so the copies that
//! Φs become are counted. Run time is that of machine code in a loop that calls the program again and again.

use std::path::PathBuf;
use std::time::Duration;

use phizz_case::{CaseFile, Config, Deconstruction, Input, Language};
use phizz_execute::{Call, Exit, Image, Runner};
use phizz_interpreter::{Interpreter, lowered};
use phizz_ir::runtime::Executable;
use phizz_ir::{Binary, Builder, Claims, Cond, FuncId, Function, Module, Op, Symbol, Type};
use phizz_passes::optimize::{PASSES, Pass};
use phizz_process::cpu_time;
use phizz_subjects::pipeline::{Pipeline, Stage};
use phizz_x64::Options;

/// A program is repeated until it has run about this many instructions, as written.
const TIMED_STEPS: u64 = 40_000_000;
const MOST_REPEATS: u64 = 300_000;
const ROUNDS: usize = 3;
const FUEL: u64 = 1 << 32;

const COLUMNS: [&str; 3] = ["of written", "of copy-prop", "time/Cranelift"];

fn compiled(module: &Module, passes: Vec<Pass>, deconstruction: Deconstruction) -> Module {
    let config = Config { passes, deconstruction, ..Config::default() };
    let mut pipeline = Pipeline::new(module, &config);
    Stage::all(&config).for_each(|stage| drop(pipeline.run(stage)));
    pipeline.module
}

fn callee(module: &Module, input: &Input) -> FuncId {
    module.function_named(&input.function).expect("exports stay")
}

fn steps(module: &Module, input: &Input) -> u64 {
    let run = Interpreter::new(module, 0).run(callee(module, input), &input.bits(), FUEL);
    assert!(run.behaviour.is_defined(), "{input} {}", run.behaviour.ending);
    run.steps
}

/// `module`, with a last function that makes the call so many times.
fn repeating(module: &Module, input: &Input, times: u64) -> Module {
    let (id, mut code) = (callee(module, input), Builder::new(Function::new("repeat", &[], &[])));
    let [trip, done] = [(); 2].map(|()| code.function.add_block());
    let (times, one) = (code.int(Type::I64, times.into()), code.int(Type::I64, 1));
    let left = code.value(Op::Copy, Type::I64, &[times]);
    code.jump(trip);
    code.block = trip;
    let mut operands = vec![code.address_of(Symbol::Function(id))];
    operands.extend(input.arguments.iter().map(|&(ty, bits)| code.function.int(ty, bits)));
    code.values(Op::Call, module.functions[id].result_types(), &operands);
    code.assign(left, Op::Binary(Binary::Sub), &[left, one]);
    let goes_on = code.compare_with(Cond::Ne, left, 0);
    code.branch(goes_on, trip, done);
    code.function.terminate(done, Op::Return, &[], &[]);
    let mut module = module.clone();
    module.functions.push(code.function);
    module
}

/// The least processor time that the last function takes.
fn run_time(module: &Module, compile: impl FnOnce(&Image) -> Executable) -> f64 {
    let image = Image::new(module);
    let function = module.functions.keys().next_back().expect("there is a function");
    let (executable, call) = (compile(&image), Call { function, arguments: &[] });
    let round = |_| {
        let (start, patience) = (cpu_time(), Duration::from_secs(60));
        let outcomes = Runner::default()
            .run(module, &image, &executable, &[call], patience, usize::MAX)
            .expect("the sandbox works");
        assert_eq!(outcomes[0].exit, Exit::Returned(Vec::new()));
        (cpu_time() - start).as_secs_f64()
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

fn ratios(CaseFile { module, runs, .. }: &CaseFile) -> [f64; 3] {
    let no_arguments = || {
        Input::new(
            module,
            module.function_named("main").expect("a Bril program has a `main`"),
            Vec::new(),
        )
    };
    let input = &runs.first().map_or_else(no_arguments, |(input, _)| input.clone());
    let copy_prop = PASSES.iter().copied().filter(|pass| pass.name == "copy-prop").collect();
    let [plain, optimized] = [copy_prop, PASSES.to_vec()]
        .map(|passes| steps(&compiled(module, passes, Deconstruction::Early), input) as f64);
    let written = steps(module, input);
    let times = (TIMED_STEPS / written).clamp(1, MOST_REPEATS);

    let ours = repeating(&compiled(module, PASSES.to_vec(), Deconstruction::Late), input, times);
    let options = Options { layout: true, peephole: true, ..Options::default() };
    let ours = run_time(&ours, |image| {
        phizz_x64::compile(&ours, &options, &image.addresses, |_| ()).executable
    });
    let theirs = repeating(&lowered(module, Claims::Dropped), input, times);
    let theirs = run_time(&theirs, |image| {
        phizz_cranelift::Compiler::default()
            .compile(&theirs, phizz_cranelift::Settings::default(), &image.addresses)
            .expect("Cranelift takes it")
    });
    [optimized / written as f64, optimized / plain, ours / theirs]
}

fn main() {
    let folders = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let entries = folders.flat_map(|folder| std::fs::read_dir(folder).expect("it is a folder"));
    let mut paths: Vec<PathBuf> =
        entries.map(|entry| entry.expect("it can be read").path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "bril"));
    paths.sort();
    assert!(!paths.is_empty(), "give the absolute path of a folder of `.bril` files");

    let show = |name: &str, row: [f64; 3]| {
        println!("{name:<28}{}", row.map(|ratio| format!("{ratio:>16.3}")).concat())
    };
    println!("{:<28}{}", "", COLUMNS.map(|column| format!("{column:>16}")).concat());
    let mut logarithms = [0.0; 3];
    for path in &paths {
        let text = std::fs::read_to_string(path).expect("it is text");
        let row = ratios(&CaseFile::parse(&text, Language::Bril).expect("phizz reads it"));
        show(&path.file_stem().unwrap_or_default().to_string_lossy(), row);
        logarithms.iter_mut().zip(row).for_each(|(sum, ratio)| *sum += ratio.ln());
    }
    let means = logarithms.map(|sum| (sum / paths.len() as f64).exp());
    show(&format!("geometric mean of {}", paths.len()), means);
}
