//! Counts what a campaign has done. A clean run means only as much as these say.
//!
//! Counts can be added in any order, so merged shards give the same as one run.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use phizz_case::Reference;
use phizz_generators::Features;
use phizz_passes::meter::RewriteKind;
use phizz_subjects::{Proofs, TestResult};
use phizz_validate::{Screening, Suspicion};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// How many reasons for unsupported cases are kept.
const EXAMPLES: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub programs: u64,
    pub cases: u64,
    /// Inputs tried, over all programs.
    pub inputs: u64,
    /// Inputs on which the original was undefined or ran out of fuel.
    pub discarded: u64,
    /// The size of the generated program, summed over cases.
    pub instructions: u64,
    /// Instructions that ran on some compared input. Each counts once for each case.
    pub executed_instructions: u64,
    /// Cases in which some compared input goes round a loop.
    pub looping_cases: u64,
    /// Runs of compiled or transformed code that were held to the original's.
    pub comparisons: u64,
    /// Runs that show nothing, because they met a limit or depended on a free choice.
    pub undecided: u64,
    /// Cases in which an outside pass wrote something that phizz has no meaning for, and a few of the reasons.
    pub unsupported: u64,
    pub unsupported_examples: Vec<String>,
    /// Cases that the pass changed, in which no run was decided and nothing was proved, and the first of them.
    pub unjudged: u64,
    pub first_unjudged: Option<u64>,
    /// Cases whose machine code was lifted and interpreted, because the host cannot run it.
    pub lifted: u64,
    /// Programs that are the user's own, or mutants of them.
    pub from_files: u64,
    /// Programs that a guided campaign bred from its corpus.
    pub mutants: u64,
    /// Mutants in LLVM text that are invalid, not modelled, or undefined on every input that was tried.
    pub useless_mutants: u64,
    /// Cases on which a patched pass fails, and on which it failed before the patch too.
    pub failed_before: u64,
    /// Workers that died on a job which then ran without trouble.
    pub unexplained_deaths: u64,
    pub passes: BTreeMap<String, PassCounts>,
    /// How many rewrites of each kind our own compiler made.
    #[serde(rename = "rules")]
    pub rewrites: BTreeMap<String, u64>,
    pub proofs: Proofs,
    /// How many programs had each feature.
    pub features: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassCounts {
    pub ran: u64,
    pub changed: u64,
}

impl Counts {
    /// `wasted_inputs` were tried on a mutant that gave way to this program.
    pub(super) fn count_program(
        &mut self,
        reference: &Reference<'_>,
        wasted_inputs: usize,
        features: Features,
    ) {
        self.inputs += (reference.tried + wasted_inputs) as u64;
        self.discarded += (reference.discarded + wasted_inputs) as u64;
        self.count_features(features);
    }

    /// Counts a program that is LLVM text, and its one case.
    pub(super) fn count_unit(
        &mut self,
        screening: &Screening,
        result: &TestResult,
        features: Features,
    ) {
        self.inputs += result.tally.compared;
        self.useless_mutants += u64::from(screening.suspicion == Suspicion::Useless);
        self.instructions += screening.instructions as u64;
        self.executed_instructions += screening.executed as u64;
        self.looping_cases += u64::from(screening.iterates);
        self.count_features(features);
        self.count_result(result);
    }

    fn count_features(&mut self, features: Features) {
        self.programs += 1;
        for feature in features.iter() {
            add(&mut self.features, feature.name(), 1);
        }
    }

    pub(super) fn count_case(&mut self, reference: &Reference<'_>, result: &TestResult) {
        self.instructions += reference.module.instruction_count() as u64;
        if result.tally.compared > 0 {
            self.executed_instructions += reference.executed as u64;
            self.looping_cases += u64::from(reference.iterates);
        }
        self.count_result(result);
    }

    /// Counts a case, but nothing about its program.
    pub(super) fn count_result(&mut self, result: &TestResult) {
        let tally = &result.tally;
        self.cases += 1;
        self.comparisons += tally.compared;
        self.undecided += tally.undecided;
        self.discarded += tally.discarded;
        self.lifted += u64::from(tally.is_lifted);
        self.failed_before += u64::from(tally.failed_before);
        self.unsupported += u64::from(result.unsupported.is_some());
        self.keep_examples(result.unsupported.as_slice());
        self.proofs.add(tally.proofs);
        let mut fired: FxHashMap<RewriteKind, u64> = FxHashMap::default();
        for run in tally.rewrites.chunk_by(PartialEq::eq) {
            *fired.entry(run[0]).or_default() += run.len() as u64;
        }
        fired.into_iter().for_each(|(kind, count)| add(&mut self.rewrites, kind, count));
        for &(pass, changed) in &tally.passes {
            // A case that fails with or without a patch shows nothing about that.
            let changed = (changed && !tally.failed_before).into();
            add(&mut self.passes, pass, PassCounts { ran: 1, changed });
        }
    }

    pub(super) fn count_unjudged(&mut self, case: u64) {
        self.unjudged += 1;
        self.first_unjudged.get_or_insert(case);
    }

    /// Keeps one example of each unsupported thing. A reason reads `line number: the thing: the line`.
    fn keep_examples(&mut self, reasons: &[String]) {
        let thing = |reason: &String| reason.split(": ").nth(1).map(str::to_owned);
        if !reasons.is_empty() {
            let examples = &mut self.unsupported_examples;
            examples.extend_from_slice(reasons);
            examples.sort_by_cached_key(|reason| (thing(reason), reason.clone()));
            examples.dedup_by_key(|reason| thing(reason));
            examples.truncate(EXAMPLES);
        }
    }

    pub fn add(&mut self, other: &Counts) {
        self.programs += other.programs;
        self.cases += other.cases;
        self.inputs += other.inputs;
        self.discarded += other.discarded;
        self.instructions += other.instructions;
        self.executed_instructions += other.executed_instructions;
        self.looping_cases += other.looping_cases;
        self.comparisons += other.comparisons;
        self.undecided += other.undecided;
        self.unsupported += other.unsupported;
        self.keep_examples(&other.unsupported_examples);
        self.lifted += other.lifted;
        self.unjudged += other.unjudged;
        self.first_unjudged = self.first_unjudged.into_iter().chain(other.first_unjudged).min();
        self.from_files += other.from_files;
        self.mutants += other.mutants;
        self.useless_mutants += other.useless_mutants;
        self.failed_before += other.failed_before;
        other.rewrites.iter().for_each(|(name, &count)| add(&mut self.rewrites, name, count));
        self.unexplained_deaths += other.unexplained_deaths;
        self.proofs.add(other.proofs);
        other.passes.iter().for_each(|(name, &counts)| add(&mut self.passes, name, counts));
        other.features.iter().for_each(|(name, &count)| add(&mut self.features, name, count));
    }
}

impl AddAssign for PassCounts {
    fn add_assign(&mut self, other: PassCounts) {
        self.ran += other.ran;
        self.changed += other.changed;
    }
}

/// Most names are there already, and need no copy.
fn add<T: AddAssign>(map: &mut BTreeMap<String, T>, name: &str, amount: T) {
    match map.get_mut(name) {
        Some(total) => *total += amount,
        None => drop(map.insert(name.to_owned(), amount)),
    }
}
