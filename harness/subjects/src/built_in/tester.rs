//! Runs a campaign's cases, and a reduction's candidates, on phizz's own compiler.

use phizz_case::{CaseFile, Failure, Oracle, Reference, Watch, stage};
use phizz_ir::Form;
use phizz_passes::construct::Construction;
use phizz_passes::deconstruct::to_ordered_form;
use phizz_process::Progress;

use super::family::{MEMBERS, Member};
use super::stages::{Kinship, Shortcuts};
use super::{BuiltIn, Differential, Scope};
use crate::coverage::CoveragePoint;
use crate::pipeline::{Pipeline, Stage};
use crate::subject::{Case, Subject, TestResult, Tester};

/// A candidate is known to end, so its fuel is generous.
const FUEL: u64 = 500_000_000;

pub(super) struct BuiltInTester<'a> {
    pub(super) subject: &'a BuiltIn,
    pub(super) differential: Differential,
}

impl BuiltInTester<'_> {
    fn test_one(
        &mut self,
        case: &Case<'_>,
        &Member { ref config, inherited }: &Member,
        shortcuts: Option<&mut Shortcuts>,
        progress: &Progress,
    ) -> anyhow::Result<TestResult> {
        let (subject, differential) = (self.subject, &mut self.differential);
        let watch = Watch::new(progress, case.program.module.instruction_count());
        let scope = match subject.focus {
            Some(_) => Scope::Code,
            None if case.wants_second_opinion => Scope::Everything,
            None => Scope::Pipeline,
        };
        let with_file = |failure: Failure| {
            let file = subject.file_of(case, &failure);
            (failure, file)
        };
        let mut check = |shortcuts: Option<&mut Shortcuts>| {
            let kinship = Kinship { inherited, shortcuts };
            differential.check_among(kinship, scope, case.reference, config, &watch)
        };
        let is_quick = shortcuts.is_some();
        let mut failures = check(shortcuts)?;
        if is_quick && !failures.is_empty() {
            let careful = check(None)?;
            failures = if careful.is_empty() { failures } else { careful };
        }
        let mut failures = Vec::from_iter(failures.into_iter().map(with_file));
        if subject.focus.is_none() {
            let problem = BuiltIn::move_problem(case.seed, case.number);
            if let Some(failure) = differential.check_move_problem(&problem, config, &watch)? {
                let (config, move_problems) = (Some(config.clone()), vec![problem]);
                failures.push((failure, CaseFile { config, move_problems, ..CaseFile::default() }));
            }
        }
        let mut tally = std::mem::take(&mut differential.tally);
        tally.coverage.extend(CoveragePoint::of_rewrites(&tally.rewrites));
        Ok(TestResult { failures, unsupported: None, tally })
    }
}

impl Tester for BuiltInTester<'_> {
    fn test(&mut self, cases: &[Case<'_>], progress: &Progress) -> anyhow::Result<Vec<TestResult>> {
        let mut results = Vec::new();
        for cases in cases.chunk_by(|a, b| a.number / MEMBERS == b.number / MEMBERS) {
            let Case { seed, number, proving, is_a_retry, .. } = cases[0];
            let family = self.subject.family(seed, number / MEMBERS, proving);
            // A job that has killed its worker is run again case by case, and then the blame must be right.
            let has_shortcuts = self.subject.focus.is_none() && !is_a_retry;
            let mut shortcuts = has_shortcuts.then(Shortcuts::default);
            for case in cases {
                let member = &family[(case.number % MEMBERS) as usize];
                results.push(self.test_one(case, member, shortcuts.as_mut(), progress)?);
            }
        }
        Ok(results)
    }

    fn failures(
        &mut self,
        file: &CaseFile,
        sought: Option<&Failure>,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>> {
        watch.untimed(stage::INTERPRETER);
        let scope = sought.map_or(Scope::Everything, scope_of);
        self.differential.check_file(scope, file, &Reference::stated(file, FUEL), watch)
    }

    /// The program is returned in ordered form, since that is what the reducer edits.
    fn advance(&mut self, mut file: CaseFile, guilty: &str, watch: &Watch<'_>) -> Option<CaseFile> {
        let mut config = file.config.clone().filter(|_| guilty != Stage::Construct.name())?;
        let mut stages = Vec::from_iter(
            Stage::all(&config)
                .filter(|stage| !matches!(stage, Stage::Lower | Stage::Deconstruct(_))),
        );
        let position = stages.iter().rposition(|stage| stage.name() == guilty);
        let remaining = stages.split_off(position.unwrap_or(stages.len()));
        let mut pipeline = Pipeline::new(&file.module, &config);
        config.passes = Vec::from_iter(remaining.iter().filter_map(|&stage| match stage {
            Stage::Pass(pass) => Some(pass),
            _ => None,
        }));
        config.phi_edits = matches!(remaining[..], [Stage::PhiEdits(_)]);
        // The order that the earlier stages left is written down, and another shuffle would lose it.
        config.shuffle = false;
        // The other constructions would change the program further.
        config.construction = Construction::Frontiers;
        for stage in stages {
            watch.timed(stage.name());
            pipeline.run(stage);
        }
        phizz_ir::verify(&pipeline.module).ok()?;
        pipeline
            .module
            .functions
            .values_mut()
            .filter(|function| function.form() == Form::Graph)
            .for_each(to_ordered_form);
        (file.module, file.config) = (pipeline.module, Some(config));
        Some(file)
    }
}

/// The smallest scope that can show `failure` again.
fn scope_of(failure: &Failure) -> Scope {
    let name = failure.stage.as_str();
    let is_back_end =
        name == stage::BACK_END || phizz_x64::Stage::ALL.iter().any(|stage| stage.name() == name);
    match failure.oracle {
        _ if name == stage::CRANELIFT || name == stage::INTERPRETER => Scope::Everything,
        Oracle::MoveProver => Scope::Pipeline,
        Oracle::MachineCode => Scope::Code,
        Oracle::Interpreter if is_back_end => Scope::Code,
        Oracle::Interpreter => Scope::Passes,
        _ if is_back_end => Scope::Pipeline,
        _ => Scope::Passes,
    }
}
