//! What the provers prove and what it costs.
//!
//! `cargo bench --bench proofs -- [edits [STAGE...] | opt [PASS...] | moves | damage | llvm] [COUNT]`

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
    let request = Request { count: counts.first().and_then(|count| count.parse().ok()), names };
    let parts: [(&str, Part); _] = [
        ("edits", stages::rates),
        ("opt", opt::rates),
        ("moves", damage::to_moves),
        ("damage", damage::to_edits),
        ("llvm", damage::to_llvm_text),
    ];
    for (name, part) in parts {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            part(&request);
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
