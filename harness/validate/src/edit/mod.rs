//! Judges one edit: first by running both sides, and then by proof.
//!
//! Testing finds most differences long before a solver would. Each half gives a result that can be sent
//! from a worker process.

mod functions;
mod sides;

use std::collections::BTreeMap;

pub(crate) use functions::{EditedModule, Unpaired};
use phizz_case::{Expectation, Failure, FailureKind, Input, test_edit};
use phizz_smt::edit::{self, EditVerdict, Method, Options, ProofAttempt};
use serde::{Deserialize, Serialize};
pub use sides::{Pair, Side};

/// What running both sides showed.
#[derive(Default, Serialize, Deserialize)]
pub struct Tests {
    /// For each exported function, the inputs on which the two were run and compared.
    pub functions: BTreeMap<String, u64>,
    /// The blocks of the original's exported functions, and how many of them ran on those inputs.
    pub blocks: usize,
    pub blocks_run: usize,
    pub refutation: Option<Refutation>,
    /// What is not modelled, if that kept a difference from counting.
    pub excuse: Option<String>,
    /// Why the original was defined on no input.
    pub hindrance: Option<String>,
}

/// What the prover showed.
#[derive(Default, Serialize, Deserialize)]
pub struct Proof {
    pub outcome: Outcome,
    /// Where induction got stuck.
    pub obstacle: Option<String>,
    /// What is not modelled, if that rules out a proof.
    pub unmodelled: Option<String>,
    /// The solver's queries, if they were asked for.
    pub queries: String,
}

#[derive(Default, Serialize, Deserialize)]
pub enum Outcome {
    Proved {
        method: String,
    },
    Refuted(Refutation),
    /// No run of up to this many steps shows a difference.
    Bounded {
        steps: u64,
    },
    #[default]
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Refutation {
    pub kind: FailureKind,
    /// The difference, as a sentence.
    pub message: String,
    pub counterexample: Counterexample,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Counterexample {
    pub function: String,
    pub args: Vec<String>,
    /// The bytes that the caller has put at the start of exported globals.
    pub globals: BTreeMap<String, Vec<u8>>,
    /// The memory and the answers that the caller supplies, a line for each.
    pub world: Vec<String>,
    pub before: String,
    pub after: String,
}

impl Tests {
    pub fn compared(&self) -> u64 {
        self.functions.values().sum()
    }

    /// Whether the two sides were seen to differ, after which no proof can succeed.
    pub fn saw_a_difference(&self) -> bool {
        self.refutation.is_some() || self.excuse.is_some()
    }
}

impl Pair {
    /// Tests each exported function at each value of `vscale`, until one differs.
    pub fn test(&self) -> Tests {
        let mut tests = self.test_as_scaled();
        for other in &self.rescaled {
            if !tests.saw_a_difference() {
                let Tests { functions, refutation, excuse, .. } = other.test();
                functions
                    .into_iter()
                    .for_each(|(name, count)| *tests.functions.entry(name).or_default() += count);
                (tests.refutation, tests.excuse) = (refutation, excuse);
            }
        }
        tests
    }

    fn test_as_scaled(&self) -> Tests {
        let Pair { before, after, stated, .. } = self;
        let untested =
            before.exported_functions().map(|(_, function)| (function.name.to_string(), 0));
        let mut tests = Tests { functions: untested.collect(), ..Tests::default() };
        for (old, function) in before.exported_functions() {
            let new =
                after.function_named(&function.name).expect("the interfaces have been checked");
            let stated = stated.iter().filter(|input| input.callee(before) == Some(old));
            let stated = Vec::from_iter(stated.map(Input::bits));
            let tested = test_edit([before, after], [old, new], &stated, self.is_hasty);
            tests.functions.insert(function.name.to_string(), tested.compared);
            tests.blocks += tested.blocks;
            tests.blocks_run += tested.blocks_run;
            tests.excuse = tests.excuse.or(tested.excuse.map(|spot| spot.to_string()));
            tests.hindrance = tests.hindrance.or(tested.hindrance);
            if let Some(found) = tested.difference {
                return Tests { refutation: Some(self.refutation(&found)), ..tests };
            }
        }
        tests
    }

    pub fn prove(&self, options: &Options) -> Proof {
        let blind_spot = self.blind_spot.as_ref().map(ToString::to_string);
        if !self.can_be_run() {
            return Proof { unmodelled: blind_spot, ..Proof::default() };
        }
        let attempt = edit::prove(&self.before, &self.after, options)
            .expect("the interfaces have been checked");
        let mut proof = self.conclude(attempt);
        if blind_spot.is_some() && !matches!(proof.outcome, Outcome::Refuted(_)) {
            proof.outcome = Outcome::Unknown;
        }
        Proof { unmodelled: blind_spot.or(proof.unmodelled), ..proof }
    }

    fn conclude(&self, attempt: ProofAttempt) -> Proof {
        let ProofAttempt { verdict, obstacle, unmodelled, queries } = attempt;
        let outcome = match verdict {
            EditVerdict::Refuted(found) => Outcome::Refuted(self.refutation(&found)),
            EditVerdict::Proved(Method::Exhaustion) => {
                Outcome::Proved { method: "exhaustion".to_owned() }
            }
            EditVerdict::Proved(_) => Outcome::Proved { method: "induction".to_owned() },
            EditVerdict::Bounded { steps } => Outcome::Bounded { steps },
            EditVerdict::Unknown => Outcome::Unknown,
        };
        Proof { outcome, obstacle, unmodelled, queries }
    }

    fn refutation(&self, found: &phizz_interpreter::Counterexample) -> Refutation {
        let input = Input::new(&self.before, found.function, found.world.numbers());
        let globals = found.world.globals.iter();
        let scale = self.vscale.map(|vscale| format!("vscale is {vscale}"));
        let [before, after] = Expectation::describe([&found.before, &found.after]);
        let counterexample = Counterexample {
            function: input.function.to_string(),
            args: input.arguments_given(&found.world),
            globals: globals.map(|(name, bytes)| (name.to_string(), bytes.clone())).collect(),
            world: found.world.lines().into_iter().chain(scale.clone()).collect(),
            before,
            after,
        };
        let Failure { kind, message, .. } = Failure::refuted("", &self.before, found);
        let message =
            scale.into_iter().fold(message, |message, line| format!("{message}\n  {line}"));
        Refutation { kind, message, counterexample }
    }
}
