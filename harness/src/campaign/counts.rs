//! What a campaign has done. A clean run means only as much as these say.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use phizz_generators::Features;
use phizz_passes::meter::RewriteKind;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::check::{Proofs, Reference, Tally};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub programs: u64,
    pub cases: u64,
    /// Inputs tried, over all programs.
    pub inputs: u64,
    /// Those on which the original was undefined or ran out of fuel.
    pub discarded: u64,
    /// The size of the generated program, summed over cases.
    pub instructions: u64,
    /// Those that ran on some compared input, each once for each case.
    pub executed_instructions: u64,
    /// Cases in which some compared input goes round a loop.
    pub looping_cases: u64,
    /// Runs of compiled or transformed code that were held to the original's.
    pub comparisons: u64,
    /// Such runs that met a limit or depended on a free choice, and so show nothing.
    pub undecided: u64,
    /// Cases in which an outside pass wrote something that phizz has no meaning for, and the first few reasons.
    pub unsupported: u64,
    pub unsupported_examples: Vec<String>,
    /// Cases that the pass changed, in which no run was decided and nothing was proved, and the first of them.
    pub unjudged: u64,
    pub first_unjudged: Option<u64>,
    /// Programs that are the user's own, or mutants of them.
    pub from_files: u64,
    /// Programs that a guided campaign bred from its corpus.
    pub mutants: u64,
    /// Workers that died on a job which then ran without trouble.
    pub unexplained_deaths: u64,
    pub passes: BTreeMap<String, PassCounts>,
    /// How many rewrites each rule made.
    pub rules: BTreeMap<String, u64>,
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
    pub(crate) fn count_program(&mut self, inputs: usize, discarded: usize, features: Features) {
        self.programs += 1;
        self.inputs += inputs as u64;
        self.discarded += discarded as u64;
        for feature in features.iter() {
            add(&mut self.features, feature.name(), 1);
        }
    }

    pub(super) fn count_case(&mut self, reference: &Reference<'_>, tally: Tally) {
        self.cases += 1;
        self.instructions += reference.module.instruction_count() as u64;
        if tally.compared > 0 {
            self.executed_instructions += reference.executed as u64;
            self.looping_cases += u64::from(reference.iterates);
        }
        self.comparisons += tally.compared;
        self.undecided += tally.undecided;
        self.proofs.add(tally.proofs);
        let mut fired: FxHashMap<RewriteKind, u64> = FxHashMap::default();
        for run in tally.rules.chunk_by(PartialEq::eq) {
            *fired.entry(run[0]).or_default() += run.len() as u64;
        }
        fired.into_iter().for_each(|(rule, count)| add(&mut self.rules, rule, count));
        for (pass, changed) in tally.passes {
            add(&mut self.passes, pass, PassCounts { ran: 1, changed: changed.into() });
        }
    }

    pub(crate) fn count_outside_case(
        &mut self,
        pass: &str,
        instructions: usize,
        changed: bool,
        compared: u64,
        undecided: u64,
    ) {
        self.cases += 1;
        self.instructions += instructions as u64;
        self.comparisons += compared;
        self.undecided += undecided;
        add(&mut self.passes, pass, PassCounts { ran: 1, changed: changed.into() });
    }

    pub(crate) fn count_unsupported(&mut self, why: String) {
        self.unsupported += 1;
        self.note_unsupported(why);
    }

    pub(crate) fn count_unjudged(&mut self, case: u64) {
        self.unjudged += 1;
        self.first_unjudged.get_or_insert(case);
    }

    /// Keeps one example of each thing. A reason reads `line number: what is unsupported: the line`.
    fn note_unsupported(&mut self, why: String) {
        const EXAMPLES: usize = 5;
        let what = |why: &str| why.split(": ").nth(1).map(str::to_owned);
        if self.unsupported_examples.len() < EXAMPLES
            && self.unsupported_examples.iter().all(|known| what(known) != what(&why))
        {
            self.unsupported_examples.push(why);
        }
    }

    pub(crate) fn add(&mut self, other: &Counts) {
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
        other.unsupported_examples.iter().for_each(|why| self.note_unsupported(why.clone()));
        self.unjudged += other.unjudged;
        self.first_unjudged = self.first_unjudged.or(other.first_unjudged);
        self.from_files += other.from_files;
        self.mutants += other.mutants;
        other.rules.iter().for_each(|(name, &count)| add(&mut self.rules, name, count));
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
