//! Runs and reduces one failing case, with the subject's own tester as the judge.
//!
//! A candidate counts only if it fails in the same way, and at the same site of the same stage. Otherwise a
//! reduction could slide from one bug to another.

use std::sync::atomic::Ordering::Relaxed;

use phizz_case::{
    CaseFile, Failure, FailureKind, Isolated, LARGE_WORKER_MEMORY, Language, Reduction, Watch,
};
use phizz_process::{Progress, Stop};
use phizz_reduce::{Judge, Judgement, ReduceOptions, Reducer};
use phizz_subjects::{Subject, Tester};
use serde::{Deserialize, Serialize};

/// A reduced case has to fail this many times in a row, or it is called flaky.
const REPEATS: usize = 6;

#[derive(Clone, Copy)]
pub struct Inquiry<'a> {
    pub subject: &'a dyn Subject,
    pub options: ReduceOptions<'a>,
}

/// What a worker is asked about the case in `text`.
#[derive(Serialize, Deserialize)]
struct Question {
    text: String,
    language: Language,
    is_hasty: bool,
    topic: Topic,
}

/// Each stands for the method of [`Tester`] that has its name.
#[derive(Serialize, Deserialize)]
enum Topic {
    Failures { sought: Option<Failure> },
    Blame(Failure),
    Advance { guilty: String },
}

#[derive(Default, Serialize, Deserialize)]
struct Observation {
    failures: Vec<Failure>,
    advanced: Option<String>,
}

/// A tester in a worker process.
struct RemoteTester<'a> {
    worker: Isolated<'a, Question, Observation>,
    stop: &'a Stop,
}

struct SameFailure<'a> {
    tester: RemoteTester<'a>,
    target: &'a Failure,
    is_hasty: bool,
}

impl<'a> Inquiry<'a> {
    /// Gives each way in which `file` fails. If one failure is `sought`, others may be missed.
    pub fn failures(
        self,
        file: &CaseFile,
        sought: Option<&Failure>,
    ) -> anyhow::Result<Vec<Failure>> {
        self.ask(&mut self.tester(), file, false, Topic::Failures { sought: sought.cloned() })
    }

    /// Shrinks `file`, which has been seen to give `failure`. `improved` is told of each smaller case.
    pub fn reduce(
        self,
        file: &CaseFile,
        failure: &Failure,
        improved: &mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reduction> {
        let (description, mut tester, mut file) =
            (self.subject.description(), self.tester(), file.clone());
        file.lead_with(failure);
        // A prover's counterexample becomes an input, and so the rest of the way is testing.
        if let Some(input) =
            failure.input.as_ref().filter(|input| input.callee(&file.module).is_some())
        {
            file.runs = vec![(input.clone(), None)];
        }
        // Haste can take what is only slow for a hang. If that has misled the search, it starts again.
        for is_hasty in [true, false] {
            let Some(target) = self.recurrence(&mut tester, &file, failure, is_hasty)? else {
                continue;
            };
            let judge = || Ok(SameFailure { tester: self.tester(), target: &target, is_hasty });
            let reducer = Reducer::new(&file, &description.passes, self.options, judge, improved)?;
            let (reduced, tests) = reducer.run(Some(target.clone()))?;
            let confirmed = self.confirm(&mut tester, &reduced, &target)?;
            if let Some(failure) = confirmed.or(self.is_stopped().then_some(target)) {
                let file = description.dialect.adapted(&reduced);
                return Ok(Reduction { file, failure, is_flaky: false, tests });
            }
        }
        Ok(Reduction { is_flaky: !self.is_stopped(), ..Reduction::none(file, failure.clone()) })
    }

    pub fn is_stopped(self) -> bool {
        self.options.stop.load(Relaxed)
    }

    /// Gives the failure of a reduced case, blamed afresh, if it comes every time.
    fn confirm(
        self,
        tester: &mut RemoteTester<'_>,
        file: &CaseFile,
        target: &Failure,
    ) -> anyhow::Result<Option<Failure>> {
        let Some(failure) = self.recurrence(tester, file, target, false)? else { return Ok(None) };
        for _ in 1..REPEATS {
            // A hang has had its full time once, and that is enough.
            if self.recurrence(tester, file, target, target.kind == FailureKind::Hang)?.is_none() {
                return Ok(None);
            }
        }
        let is_hasty = failure.is_a_compilers_hang();
        Ok(self.ask(tester, file, is_hasty, Topic::Blame(failure))?.pop())
    }

    fn recurrence(
        self,
        tester: &mut RemoteTester<'_>,
        file: &CaseFile,
        sought: &Failure,
        is_hasty: bool,
    ) -> anyhow::Result<Option<Failure>> {
        let failures =
            self.ask(tester, file, is_hasty, Topic::Failures { sought: Some(sought.clone()) })?;
        Ok(failures.into_iter().find(|again| again.is_same_bug(sought) || again.may_cause(sought)))
    }

    fn ask(
        self,
        tester: &mut RemoteTester<'_>,
        file: &CaseFile,
        is_hasty: bool,
        topic: Topic,
    ) -> anyhow::Result<Vec<Failure>> {
        let language = self.options.language;
        let text = file.to_text(language).expect("a Tiger case has its source");
        Ok(tester.ask(&Question { text, language, is_hasty, topic })?.failures)
    }

    fn tester(self) -> RemoteTester<'a> {
        let subject = self.subject;
        let start = move || {
            let mut tester = subject.tester();
            move |question: Question, progress: &Progress| {
                answer(subject, &mut *tester, question, progress)
            }
        };
        RemoteTester { worker: Isolated::new(LARGE_WORKER_MEMORY, start), stop: self.options.stop }
    }
}

/// This is the worker's side.
fn answer(
    subject: &dyn Subject,
    tester: &mut dyn Tester,
    question: Question,
    progress: &Progress,
) -> anyhow::Result<Observation> {
    let file =
        CaseFile::parse_with(&question.text, question.language, &subject.description().passes)?;
    let watch = Watch::new(progress, file.size());
    let watch = if question.is_hasty { watch.hasty() } else { watch };
    let mut answer = Observation::default();
    match question.topic {
        Topic::Failures { sought } => {
            answer.failures = tester.failures(&file, sought.as_ref(), &watch)?
        }
        Topic::Blame(failure) => answer.failures.push(tester.blame(&file, failure, &watch)?),
        Topic::Advance { guilty } => {
            answer.advanced = tester.advance(file, &guilty, &watch).map(|file| file.to_string());
        }
    }
    Ok(answer)
}

impl RemoteTester<'_> {
    /// The death of the worker is a failure too. The answer is empty once the inquiry has been stopped.
    fn ask(&mut self, question: &Question) -> anyhow::Result<Observation> {
        let answer = self.worker.ask_unless(question, || self.stop.load(Relaxed))?;
        let died = |death: Failure| Observation { failures: vec![death], advanced: None };
        Ok(answer.map(|answer| answer.unwrap_or_else(died)).unwrap_or_default())
    }
}

impl Judge for SameFailure<'_> {
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Judgement> {
        let (target, is_hasty) = (self.target, self.is_hasty);
        let topic = Topic::Failures { sought: Some(target.clone()) };
        let answer =
            self.tester.ask(&Question { text: text.to_owned(), language, is_hasty, topic })?;
        let is_same = |failure: &Failure| {
            failure.is_same_bug(target) && failure.kind == target.kind || failure.may_cause(target)
        };
        let same = answer.failures.into_iter().find(is_same);
        Ok(same.map_or(Judgement::Passes, |failure| Judgement::Fails(Some(Box::new(failure)))))
    }

    fn advance(&mut self, text: &str) -> anyhow::Result<Option<String>> {
        let topic = Topic::Advance { guilty: self.target.stage.clone() };
        let question =
            Question { text: text.to_owned(), language: Language::Ssa, is_hasty: false, topic };
        Ok(self.tester.ask(&question)?.advanced)
    }
}
