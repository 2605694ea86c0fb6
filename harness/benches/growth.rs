//! Measures how the cost of a command grows with its input: `cargo bench --bench growth [FILTER]`.
//!
//! Each row runs the release binary on one input and on one ten times as large. Neither processor
//! time nor peak memory should grow more than twenty times.

use std::path::Path;
use std::process::{Command, Stdio};

use phizz_case::{CaseFile, Language};
use phizz_process::{cpu_time, peak_memory_of_children};

#[path = "../tests/suite/large.rs"]
mod large;

/// A command's arguments, where `A` stands for the input and `B` for its edit.
type Arguments = &'static [&'static str];
type Shape = fn(usize) -> String;

const REDUCE: Arguments = &["reduce", "A", "--test", "grep -q mul"];
const PROVE_SAME: Arguments = &["prove", "edit", "A", "A"];
const PROVE_EDIT: Arguments = &["prove", "edit", "A", "B"];
const RUN: Arguments = &["run", "A", "1"];

const ROWS: [(&str, Arguments, Shape, usize); 10] = [
    ("reduce a line", REDUCE, large::line, 10_000),
    ("reduce functions", REDUCE, large::functions, 500),
    ("prove same accesses", PROVE_SAME, large::accesses, 10_000),
    ("prove edited accesses", PROVE_EDIT, large::accesses, 10_000),
    ("prove same blocks", PROVE_SAME, large::diamonds, 1_000),
    ("prove edited blocks", PROVE_EDIT, large::diamonds, 1_000),
    ("prove same switch", PROVE_SAME, large::switch, 1_000),
    ("prove edited switch", PROVE_EDIT, large::switch, 1_000),
    ("run nested loops", RUN, large::nest, 100),
    ("run nested loops", RUN, large::nest, 300),
];

/// Peak memory is known only for all of a process's children together. So for each measurement the
/// benchmark starts a copy of itself with this flag.
const MEASURE: &str = "--measure";

/// Runs phizz, and prints its seconds and its megabytes.
fn measure(arguments: &[String]) {
    let start = cpu_time();
    let output = Command::new(env!("CARGO_BIN_EXE_phizz")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    print!("{} {}", (cpu_time() - start).as_secs_f64(), peak_memory_of_children() as f64 / 1e6);
}

/// Returns the seconds and the megabytes that a command takes on `program`.
fn cost(arguments: Arguments, program: &str, language: Language, folder: &Path) -> [f64; 2] {
    let write = |name: &str, text: &str| {
        let (file, path) = (
            CaseFile::parse(text, Language::Ssa).unwrap(),
            folder.join(name).with_extension(language.extension()),
        );
        std::fs::write(&path, file.write(language, language.default_style()).unwrap()).unwrap();
        path.into_os_string()
    };
    let arguments = arguments.iter().map(|&argument| match argument {
        "A" => write("a", program),
        "B" => write("b", &program.replace(large::EDIT[0], large::EDIT[1])),
        word => word.into(),
    });
    let mut copy = Command::new(std::env::current_exe().unwrap());
    let output = copy.arg(MEASURE).args(arguments).stderr(Stdio::inherit()).output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    let figures: [&str; 2] = said.split_once(' ').expect("the command succeeds").into();
    figures.map(|figure| figure.parse().unwrap())
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let [flag, rest @ ..] = &arguments[..]
        && flag == MEASURE
    {
        return measure(rest);
    }
    let filter = arguments.iter().find(|word| !word.starts_with('-')).map_or("", String::as_str);
    let folder = tempfile::tempdir().unwrap();
    println!(
        "| command | format | size | CPU seconds | ratio | peak MB | ratio |\n|---|---|---|---|---|---|---|"
    );
    for (name, arguments, shape, size) in ROWS.into_iter().filter(|row| row.0.contains(filter)) {
        for language in [Language::Ssa, Language::Llvm] {
            let [[time, memory], [more_time, more_memory]] = [size, 10 * size]
                .map(|size| cost(arguments, &shape(size), language, folder.path()));
            println!(
                "| {name} | .{} | {size}, {} | {time:.2}, {more_time:.2} | {:.1} | {memory:.0}, {more_memory:.0} | {:.1} |",
                language.extension(),
                10 * size,
                more_time / time,
                more_memory / memory
            );
        }
    }
}
