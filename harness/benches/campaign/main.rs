//! What a campaign costs, beside its floor and its peers: `cargo bench --bench campaign [PART...]`.
//!
//! Every time is processor time, children included. The peers need `csmith`, `gcc` and `llvm-reduce-19`.

mod csmith;
mod profile;
mod rate;
mod reducers;
mod worth;

use std::path::Path;
use std::process::{Command, Output, Stdio};

use phizz_process::{CachingAllocator, cpu_time};

/// As the binary has.
#[global_allocator]
static ALLOCATOR: CachingAllocator = CachingAllocator;

const PHIZZ: &str = env!("CARGO_BIN_EXE_phizz");
const SEED: u64 = 1;

const PARTS: [(&str, fn()); 8] = [
    ("rate", rate::campaign),
    ("shares", rate::shares),
    ("floor", rate::cranelift_alone),
    ("size", rate::large_programs),
    ("proofs", rate::proofs),
    ("worth", worth::sensitivity),
    ("csmith", csmith::with_gcc),
    ("reduce", reducers::side_by_side),
];

fn main() {
    let wanted = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let names = PARTS.map(|(name, _)| name);
    assert!(wanted.iter().all(|word| names.contains(&&**word)), "the parts are {names:?}");
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n== {name}");
            part();
        }
    }
}

fn run(folder: &Path, words: &[&str]) -> Output {
    let output =
        Command::new(words[0]).args(&words[1..]).current_dir(folder).stdin(Stdio::null()).output();
    output.unwrap_or_else(|error| panic!("cannot run {}: {error}", words[0]))
}

/// What `work` gives, and the seconds that it takes.
fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = cpu_time();
    (work(), (cpu_time() - start).as_secs_f64())
}

fn show(name: &str, figure: impl std::fmt::Display) {
    println!("{name:<44}{figure}");
}
