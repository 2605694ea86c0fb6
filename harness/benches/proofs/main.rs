//! What the provers prove and what it costs.
//!
//! `cargo bench --bench proofs -- [edits [STAGE...] | opt [PASS...] | moves | damage | llvm] [COUNT [FIRST]]`

mod damage;
#[path = "../../tests/provers/llvm_damage.rs"]
mod llvm_damage;
mod opt;
#[path = "../../tests/provers/simulate.rs"]
mod simulate;
mod stages;

use phizz_smt::edit::EditVerdict;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const SEED: u64 = 1;

/// Z3 does not count all that it builds, so the provers always run under a memory limit.
const MEMORY: u64 = 4 << 30;

/// What the command line asks of one part.
struct Request {
    count: Option<usize>,
    /// The number of the first program to damage, so that a long run can be made in parts.
    first: u64,
    names: Vec<String>,
}

impl Request {
    fn includes(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|own| own == name)
    }
}

type Part = fn(&Request);

fn main() {
    setrlimit(Resource::Data, Rlimit { current: Some(MEMORY), ..getrlimit(Resource::Data) })
        .expect("a limit can be lowered");
    let mut words = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let wanted = words.next();
    let (counts, names): (Vec<String>, _) = words.partition(|word| word.parse::<usize>().is_ok());
    let number = |index: usize| counts.get(index)?.parse::<usize>().ok();
    let request = Request { count: number(0), first: number(1).unwrap_or(0) as u64, names };
    let parts: [(&str, Part); _] = [
        ("edits", stages::rates),
        ("opt", opt::rates),
        ("moves", damage::to_moves),
        ("damage", damage::to_edits),
        ("llvm", damage::to_llvm_text),
    ];
    // Z3 recurses deeply, so these threads have the stacks that phizz gives its own.
    let threads = phizz_process::thread_pool(0).expect("threads can be started");
    for (name, part) in parts {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            threads.install(|| part(&request));
        }
    }
}

/// How many edits were proved, refuted, bounded and unknown.
type Verdicts = [usize; 4];

fn rank(verdict: &EditVerdict) -> usize {
    match verdict {
        EditVerdict::Proved(_) => 0,
        EditVerdict::Refuted(_) => 1,
        EditVerdict::Bounded { .. } => 2,
        EditVerdict::Unknown => 3,
    }
}
