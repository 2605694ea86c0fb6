//! Our own checks as the judge: a candidate has to fail in the same way, at the same site of the same
//! stage.

use std::sync::atomic::Ordering::Relaxed;

use phizz_ir::Form;
use phizz_passes::construct::Construction;
use phizz_passes::deconstruct::to_ordered_form;
use phizz_passes::optimize::Pass;
use phizz_passes::plant::Plants;
use phizz_process::Progress;
use serde::{Deserialize, Serialize};

use crate::campaign::Stop;
use crate::case::{CaseFile, Language};
use crate::check::{Checker, Failure, Isolated, LARGE_WORKER_MEMORY, Oracle, Problem, Reference, Scope, Watch, stage};
use crate::pipeline::{Pipeline, Stage};
use super::{Judge, Reducer, Setting, Verdict};




/// How many times in a row a reduced case has to fail, not to be called flaky.
const REPEATS: usize = 6;

/// A candidate is known to end, so this only has to be enough.
const FUEL: u64 = 500_000_000;

/// The compiler under test.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// Every pass that a case may name.
    pub passes: &'a [Pass],
    pub plants: Plants,
}

pub struct Reduction {
    pub file: CaseFile,
    pub failure: Failure,
    /// The failure did not come back every time, so `file` is as it was given.
    pub is_flaky: bool,
    pub tests: u64,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Check { text: String, language: Language, scope: Scope, is_hasty: bool },
    Advance { text: String, to: String },
}

#[derive(Serialize, Deserialize)]
enum Response {
    Failures(Vec<Failure>),
    Text(Option<String>),
}

type Work<'a> =
    Box<dyn Fn(&mut Checker, Request, &Progress) -> Result<Response, Problem> + Send + 'a>;

struct Examiner<'a> {
    worker: Isolated<Request, Response, Work<'a>>,
    stop: &'a Stop,
}

struct SameFailure<'a> {
    examiner: Examiner<'a>,
    target: &'a Failure,
    is_hasty: bool,
}

impl<'a> Subject<'a> {
    /// Every way in which `file` fails.
    pub fn failures(self, file: &CaseFile, setting: Setting<'a>) -> anyhow::Result<Vec<Failure>> {
        self.examiner(setting.stop).failures(
            &text_of(file, setting),
            setting.language,
            Scope::Everything,
            false,
        )
    }

    /// Shrinks `file`, which has been seen to give `failure`. `improved` is told of each smaller case.
    pub fn reduce(
        self,
        file: &CaseFile,
        failure: &Failure,
        setting: Setting<'_>,
        improved: &mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reduction> {
        let mut file = file.clone();
        // A prover's counterexample becomes an input, and so the rest of the way is testing.
        if let Some(input) = &failure.input {
            file.runs = vec![(input.clone(), None)];
        }
        let mut examiner = self.examiner(setting.stop);
        let mut recur = |file: &CaseFile, is_hasty: bool| {
            let failures = examiner.failures(
                &text_of(file, setting),
                setting.language,
                scope(failure),
                is_hasty,
            )?;
            anyhow::Ok(failures.into_iter().find(|again| again.is_same_bug(failure)))
        };
        // Haste can take what is only slow for a hang. If that has misled the search, it starts again.
        for is_hasty in [true, false] {
            let Some(target) = recur(&file, is_hasty)? else { continue };
            let judge = || {
                Ok(SameFailure { examiner: self.examiner(setting.stop), target: &target, is_hasty })
            };
            let (reduced, tests) = Reducer::new(&file, self.passes, setting, judge, improved)?
                .run(Some(target.clone()))?;
            let repeats: Option<Vec<Failure>> = (0..REPEATS)
                .map(|repeat| recur(&reduced, repeat > 0))
                .collect::<anyhow::Result<_>>()?;
            let confirmed = repeats.and_then(|repeats| repeats.into_iter().next());
            if let Some(failure) = confirmed.or(setting.stop.load(Relaxed).then_some(target)) {
                return Ok(Reduction { file: reduced, failure, is_flaky: false, tests });
            }
        }
        Ok(Reduction {
            file,
            failure: failure.clone(),
            is_flaky: !setting.stop.load(Relaxed),
            tests: 0,
        })
    }

    fn examiner(self, stop: &'a Stop) -> Examiner<'a> {
        let work: Work<'a> =
            Box::new(move |checker, request, progress| self.answer(checker, request, progress));
        Examiner { worker: Isolated::new(LARGE_WORKER_MEMORY, self.plants, work), stop }
    }

    fn answer(
        self,
        checker: &mut Checker,
        request: Request,
        progress: &Progress,
    ) -> Result<Response, Problem> {
        let read = |text: &str, language| {
            CaseFile::parse_with(text, language, self.passes).expect("phizz reads what it writes")
        };
        match request {
            Request::Check { text, language, scope, is_hasty } => {
                let file = read(&text, language);
                let watch = Watch::new(progress, file.size());
                let watch = if is_hasty { watch.hasty() } else { watch };
                watch.untimed(stage::INTERPRETER);
                checker.tally = Default::default();
                Ok(Response::Failures(checker.check_file(
                    scope,
                    &file,
                    &Reference::stated(&file, FUEL),
                    &watch,
                )?))
            }
            Request::Advance { text, to } => {
                let file = read(&text, Language::Ssa);
                let watch = Watch::new(progress, file.size());
                Ok(Response::Text(advanced(file, &to, &watch).map(|file| file.to_string())))
            }
        }
    }
}

fn text_of(file: &CaseFile, setting: Setting<'_>) -> String {
    file.to_text(setting.language).expect("a Tiger case has its source")
}

/// No more is checked than can give `failure`.
fn scope(failure: &Failure) -> Scope {
    match &*failure.stage {
        stage::CRANELIFT | stage::INTERPRETER => Scope::Everything,
        _ if failure.oracle == Oracle::MoveProver => Scope::Pipeline,
        _ if failure.oracle == Oracle::MachineCode => Scope::Code,
        _ if failure.oracle == Oracle::Interpreter => Scope::Passes,
        name if name == stage::BACK_END
            || phizz_x64::Stage::ALL.iter().any(|stage| stage.name() == name) =>
        {
            Scope::Pipeline
        }
        _ => Scope::Passes,
    }
}

/// `file` after the stages before the last `guilty` one, back in ordered form.
fn advanced(mut file: CaseFile, guilty: &str, watch: &Watch<'_>) -> Option<CaseFile> {
    let mut config = file.config.clone().filter(|_| guilty != Stage::Construct.name())?;
    let mut stages = Vec::from_iter(
        Stage::all(&config).filter(|stage| !matches!(stage, Stage::Lower | Stage::Deconstruct(_))),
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
    // The others would change it further.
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

impl Examiner<'_> {
    fn failures(
        &mut self,
        text: &str,
        language: Language,
        scope: Scope,
        is_hasty: bool,
    ) -> anyhow::Result<Vec<Failure>> {
        let request = Request::Check { text: text.to_owned(), language, scope, is_hasty };
        Ok(match self.worker.ask(&request, || self.stop.load(Relaxed))? {
            Some(Ok(Response::Failures(failures))) => failures,
            Some(Err(death)) => vec![death],
            _ => Vec::new(),
        })
    }
}

impl Judge for SameFailure<'_> {
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Verdict> {
        let failures = self.examiner.failures(text, language, scope(self.target), self.is_hasty)?;
        let same = failures
            .into_iter()
            .find(|failure| failure.is_same_bug(self.target) && failure.kind == self.target.kind);
        Ok(same.map_or(Verdict::Passes, |failure| Verdict::Fails(Some(Box::new(failure)))))
    }

    fn advance(&mut self, text: &str) -> anyhow::Result<Option<String>> {
        let request = Request::Advance { text: text.to_owned(), to: self.target.stage.clone() };
        Ok(match self.examiner.worker.ask(&request, || false)? {
            Some(Ok(Response::Text(text))) => text,
            _ => None,
        })
    }
}
