//! Compares an engine's replies with what the interpreter does on the same text that the engine was given.

use std::time::Duration;

use phizz_case::{
    CaseFile, Diff, Failure, FailureKind, Isolated, LARGE_WORKER_MEMORY, Oracle, Sample, Watch,
    stage,
};
use phizz_formats::Reading;
use phizz_interpreter::{Behaviour, Bits, Ending, Observed};
use phizz_ir::{Linkage, TrapKind, Type};
use phizz_process::{Progress, cpu_time};

use super::{Call, EngineSubject, Reply, Task};
use crate::coverage::CoveragePoint;
use crate::dialect::defined_runs;
use crate::subject::{Case, TestResult, Tester};
use crate::tally::Tally;

/// The processor time that an engine gets for one program.
const TIME: Duration = Duration::from_secs(10);
/// In haste it gets this many times the longest that it has taken, and a little more.
const HASTY_FACTOR: u32 = 20;
const HASTY_SPARE: Duration = Duration::from_millis(50);

/// The engine's answer, and the processor time that it took.
type Timed = (Result<Vec<Reply>, String>, Duration);

pub(super) struct EngineTester<'a> {
    subject: &'a EngineSubject,
    passes: Vec<String>,
    worker: Isolated<'a, (Task, Duration), Timed>,
    longest: Option<Duration>,
}

/// What one task has shown.
#[derive(Default)]
pub(super) struct TaskResult {
    failure: Option<Failure>,
    /// What the failing call should do, and what it does.
    pub(super) evidence: Option<[Behaviour; 2]>,
    unsupported: Option<String>,
    tally: Tally,
}

impl<'a> EngineTester<'a> {
    pub(super) fn new(subject: &'a EngineSubject) -> EngineTester<'a> {
        let run = move |(task, time): (Task, Duration), progress: &Progress| {
            progress.enter(subject.name(), Some(time));
            let start = cpu_time();
            Ok((subject.engine.run(&task), cpu_time() - start))
        };
        let worker = Isolated::new(LARGE_WORKER_MEMORY, move || run);
        EngineTester { subject, passes: subject.engine.passes(), worker, longest: None }
    }

    /// Runs `case` with only the first `passes` of the engine's passes.
    pub(super) fn judge(
        &mut self,
        case: &CaseFile,
        passes: usize,
        is_hasty: bool,
    ) -> anyhow::Result<TaskResult> {
        let (name, mut result) = (self.subject.name(), TaskResult::default());
        let dialect = &self.subject.description.dialect;
        let (program, imported) = dialect.read_back(&case.module, Reading::Exact)?;
        let (module, samples) = (
            &imported.module,
            defined_runs(&imported.module, case.runs.iter().map(|(input, _)| input)),
        );
        result.tally.discarded = (case.runs.len() - samples.len()) as u64;
        if module.globals.values().any(|global| global.linkage == Linkage::Exported) {
            result.unsupported = Some("an engine does not report exported globals".to_owned());
            return Ok(result);
        }
        let calls = samples.iter().map(|sample| Call::of(&sample.input)).collect();
        let task =
            Task { program, calls, passes: self.passes.iter().take(passes).cloned().collect() };
        let refusal = |why: String| {
            let message = format!("{name} refused the program: {why}");
            Failure::new(FailureKind::Crash, Oracle::Watchdog, name, message).at("refusal")
        };
        let hasty =
            self.longest.filter(|_| is_hasty).map(|longest| longest * HASTY_FACTOR + HASTY_SPARE);
        let answer = self.worker.ask(&(task, hasty.map_or(TIME, |hasty| hasty.min(TIME))))?;
        self.longest = self.longest.max(answer.as_ref().ok().map(|&(_, time)| time));
        let replies = match answer.and_then(|(answer, _)| answer.map_err(refusal)) {
            Ok(replies) => replies,
            Err(failure) => return Ok(TaskResult { failure: Some(failure), ..result }),
        };
        let (given, asked) = (replies.len(), samples.len());
        anyhow::ensure!(given == asked, "{name} gave {given} replies to {asked} calls");
        for (sample, reply) in samples.into_iter().zip(replies) {
            let callee = sample.input.callee(module).expect("the call was read for this module");
            let types = phizz_case::lanes_of(module.functions[callee].result_types().to_vec());
            let actual = match behaviour_of(reply, &types, &sample) {
                Ok(actual) => actual,
                Err(why) => return Ok(TaskResult { unsupported: Some(why), ..result }),
            };
            result.tally.count_run(&sample, &actual);
            if let Some(failure) = sample.failure(Oracle::MachineCode, name, &actual) {
                // There is no edit to see, so bugs are told apart by the operations of their reduced cases.
                let edit = Some(Diff::of_program(&dialect.as_given(case)?.module));
                result.failure = Some(Failure { edit, ..failure });
                return Ok(TaskResult { evidence: Some([sample.behaviour, actual]), ..result });
            }
        }
        Ok(result)
    }

    /// Blames `failure` on the first pass with which `case` fails, or else on the engine as a whole.
    fn bisect(&mut self, case: &CaseFile, failure: Failure) -> anyhow::Result<Failure> {
        let is_hasty = failure.is_a_compilers_hang();
        let (mut right, mut wrong) = (0, self.passes.len());
        while right < wrong {
            let middle = usize::midpoint(right, wrong);
            let fails = self.judge(case, middle, is_hasty)?.failure.is_some();
            if fails { wrong = middle } else { right = middle + 1 }
        }
        let stage = wrong.checked_sub(1).map_or(self.subject.name(), |last| &self.passes[last]);
        Ok(Failure { stage: stage.to_owned(), ..failure })
    }

    fn test_one(&mut self, case: &Case<'_>) -> anyhow::Result<TestResult> {
        let file = case.in_dialect(&self.subject.description.dialect);
        let TaskResult { failure, unsupported, mut tally, .. } =
            self.judge(&file, usize::MAX, false)?;
        tally.passes.push((self.subject.name(), tally.compared + tally.undecided > 0));
        tally.coverage.extend(CoveragePoint::of_phis(&file.module));
        let failure = failure.map(|failure| self.bisect(&file, failure)).transpose()?;
        Ok(TestResult { failures: Vec::from_iter(failure.zip(Some(file))), unsupported, tally })
    }
}

impl Tester for EngineTester<'_> {
    fn test(&mut self, cases: &[Case<'_>], progress: &Progress) -> anyhow::Result<Vec<TestResult>> {
        progress.enter(stage::INTERPRETER, None);
        cases.iter().map(|case| self.test_one(case)).collect()
    }

    /// A failure is taken to be of the `sought` stage, since bisecting would take several more runs.
    fn failures(
        &mut self,
        file: &CaseFile,
        sought: Option<&Failure>,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>> {
        watch.untimed(stage::INTERPRETER);
        let dialect = &self.subject.description.dialect;
        let case = dialect.adapted(file);
        if dialect.write(&case.module).is_err() {
            return Ok(Vec::new());
        }
        let mut failure = self.judge(&case, usize::MAX, watch.is_hasty)?.failure;
        if let Some((failure, sought)) = failure.as_mut().zip(sought) {
            failure.stage.clone_from(&sought.stage);
        }
        Ok(Vec::from_iter(failure))
    }

    fn blame(
        &mut self,
        file: &CaseFile,
        failure: Failure,
        _: &Watch<'_>,
    ) -> anyhow::Result<Failure> {
        self.bisect(&self.subject.description.dialect.adapted(file), failure)
    }
}

/// Puts a reply in the interpreter's terms. A reply says nothing of the kind of a trap, of output before a
/// trap, or of what a pointer points at, so those are taken to be as `sample` has them.
fn behaviour_of(reply: Reply, types: &[Type], sample: &Sample) -> Result<Behaviour, String> {
    let expected = &sample.behaviour;
    let result = |(index, (&ty, number)): (usize, (&Type, i128))| match &expected.ending {
        Ending::Returned(results) if ty == Type::Ptr => results[index].clone(),
        _ => Observed::Int(ty, Bits { value: number as u128 & ty.mask(), ..Bits::default() }),
    };
    Ok(match reply {
        Reply::Unsupported(why) => return Err(why),
        Reply::Trapped if matches!(expected.ending, Ending::Trapped(_)) => expected.clone(),
        Reply::Trapped => {
            Behaviour { ending: Ending::Trapped(TrapKind::ALL[0]), ..expected.clone() }
        }
        Reply::Returned { results, .. } if results.len() != types.len() => {
            return Err(format!("{} results came back from {}", results.len(), sample.input));
        }
        Reply::Returned { results, output } => {
            let ending =
                Ending::Returned(types.iter().zip(results).enumerate().map(result).collect());
            Behaviour { ending, output, globals: Vec::new(), dealings: Default::default() }
        }
    })
}
