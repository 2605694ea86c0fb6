//! Describes what went wrong in one case, and which stage is to blame.

use std::fmt;

use phizz_interpreter::{Behaviour, Counterexample, Difference, Ending, Limit, World};
use phizz_ir::{Module, VerifyError};
use phizz_process::{Cause, Death};
use serde::{Deserialize, Serialize};

use crate::{CaseFile, Diff, Input};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The results, the output or the exported globals differ.
    WrongResult,
    /// One run traps and the other does not, or they trap differently.
    WrongTrap,
    /// The original is defined, and what a pass made of it is not.
    UndefinedBehaviour,
    /// Machine code broke the calling convention, or wrote outside its objects.
    Corruption,
    /// Machine code faulted, or a compiler panicked or ran out of stack or memory.
    Crash,
    /// Compiled code, or a compiler, does not stop.
    Hang,
    InvalidIr,
    /// A prover found what testing had not.
    RefutedProof,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What noticed a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Oracle {
    Verifier,
    /// The interpreter, on what the passes made of the program.
    Interpreter,
    /// A run of machine code, compared with the interpreter.
    MachineCode,
    MoveProver,
    EditProver,
    /// A compiler crashed or did not stop.
    Watchdog,
}

impl fmt::Display for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The first value that a stage computes wrongly. It has the name that it had before that stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrongValue {
    pub function: String,
    pub name: String,
    /// How many times it was right before it went wrong.
    pub right_before: usize,
    pub expected: String,
    pub actual: String,
}

impl fmt::Display for WrongValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WrongValue { function, name, right_before, expected, actual } = self;
        write!(f, "{name} in @{function} should be {expected}, but is {actual}")?;
        match right_before {
            0 => Ok(()),
            1 => write!(f, ", after being right once"),
            times => write!(f, ", after being right {times} times"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub oracle: Oracle,
    /// The pass, or other stage, that is to blame.
    pub stage: String,
    /// The part of the stage that is at fault, such as a rule or the place of a panic. It does not depend
    /// on the program, and failures with the same stage and site count as one bug.
    pub site: String,
    pub message: String,
    /// The input that shows the failure, if it takes a run to show it.
    pub input: Option<Input>,
    pub wrong_value: Option<Box<WrongValue>>,
    /// What the pass did, if a result is wrong and no rule can be named. A check groups findings by this.
    #[serde(default)]
    pub edit: Option<Diff>,
}

/// A failure is also an error, so that `?` can end a check with it. [`Failure::caught`] recovers it.
impl std::error::Error for Failure {}

/// The result of reducing a failing case.
pub struct Reduction {
    pub file: CaseFile,
    pub failure: Failure,
    /// The failure did not come back every time, so `file` is as it was given.
    pub is_flaky: bool,
    /// How many candidates were tested.
    pub tests: u64,
}

impl Reduction {
    /// The result for a case that was not reduced.
    pub fn none(file: CaseFile, failure: Failure) -> Reduction {
        Reduction { file, failure, is_flaky: false, tests: 0 }
    }
}

impl Failure {
    /// The site of a difference that shows only if an argument is `undef`.
    pub const UNDEF_ARGUMENT: &str = "undef argument";

    /// Separates a failure of the case from an error that says nothing about it, such as a sandbox that
    /// cannot be set up.
    pub fn caught<T>(result: anyhow::Result<T>) -> anyhow::Result<Result<T, Failure>> {
        result.map(Ok).or_else(|error| error.downcast().map(Err))
    }

    pub fn new(kind: FailureKind, oracle: Oracle, stage: &str, message: String) -> Failure {
        Failure {
            kind,
            oracle,
            stage: stage.to_owned(),
            site: String::new(),
            message,
            input: None,
            wrong_value: None,
            edit: None,
        }
    }

    pub fn at(self, site: impl Into<String>) -> Failure {
        Failure { site: site.into(), ..self }
    }

    pub fn is_same_bug(&self, other: &Failure) -> bool {
        (&self.stage, &self.site) == (&other.stage, &other.site)
    }

    /// Whether another command fails on the same case in the same way: both give a wrong run, or else the same crash.
    pub fn is_like(&self, other: &Failure) -> bool {
        match other.input {
            Some(_) => self.input.is_some(),
            None => (self.kind, &self.site) == (other.kind, &other.site),
        }
    }

    /// Whether this may be the cause of `effect`. Undefined behaviour, poison, a trap or an endless loop often
    /// just follows from a wrong value or a broken convention, and that can be shown with less code.
    pub fn may_cause(&self, effect: &Failure) -> bool {
        let is_wrong_value = self.kind == FailureKind::WrongResult
            && (self.site.is_empty() || self.site == effect.site);
        effect.edit.is_some()
            && self.stage == effect.stage
            && (is_wrong_value || self.kind == FailureKind::Corruption)
    }

    /// One line that is the same for every failure of one bug.
    pub fn group(&self) -> String {
        format!("{}: {}", self.stage, self.site).split_whitespace().collect::<Vec<&str>>().join(" ")
    }

    /// Whether the compiler itself does not finish, as opposed to the code that it made.
    pub fn is_a_compilers_hang(&self) -> bool {
        self.kind == FailureKind::Hang && self.input.is_none()
    }

    /// For example, "wrong-result in gvn (repeated load or check)".
    pub fn title(&self) -> String {
        title(self.kind, &self.stage, &self.site)
    }

    pub fn invalid(stage: &str, error: &VerifyError) -> Failure {
        Failure::new(FailureKind::InvalidIr, Oracle::Verifier, stage, error.to_string())
            .at(error.check)
    }

    pub fn lost_export(stage: &str, input: &Input) -> Failure {
        Failure::new(
            FailureKind::InvalidIr,
            Oracle::Verifier,
            stage,
            format!("@{} is gone, or has other parameters", input.function),
        )
    }

    /// The failure for a worker that died in the middle of a stage.
    pub fn died(Death { stage, cause }: &Death) -> Failure {
        let kind = if *cause == Cause::Timeout { FailureKind::Hang } else { FailureKind::Crash };
        let site = match cause {
            Cause::Panic(report) => report.split(": ").next().unwrap_or(report).to_owned(),
            _ => cause.to_string(),
        };
        Failure::new(kind, Oracle::Watchdog, stage, format!("{stage} {cause}")).at(site)
    }

    /// The failure for a counterexample that the edit prover found to an edit of `before`.
    pub fn refuted(stage: &str, before: &Module, found: &Counterexample) -> Failure {
        let call = (&Input::new(before, found.function, found.world.numbers()), &found.world);
        let failure =
            Failure::in_world(Oracle::EditProver, stage, call, &found.before, &found.after);
        let mut failure = failure.expect("a counterexample has been replayed");
        if found.options > 1 {
            failure.message += &format!(
                "\n  the original has {} behaviours here, and none allows that",
                found.options
            );
        }
        failure
    }

    /// How `actual` departs from `expected` on this call, if it does.
    pub fn in_world(
        oracle: Oracle,
        stage: &str,
        (input, world): (&Input, &World),
        expected: &Behaviour,
        actual: &Behaviour,
    ) -> Option<Failure> {
        let difference = &expected.difference(actual)?;
        let kind = match (&actual.ending, difference) {
            (_, Difference::Dealings(_)) => FailureKind::WrongResult,
            (Ending::Undefined(_), _) => FailureKind::UndefinedBehaviour,
            (Ending::Crashed(_), _) => FailureKind::Crash,
            (Ending::Corrupted(_), _) => FailureKind::Corruption,
            (Ending::Exhausted(Limit::Output), _) => FailureKind::WrongResult,
            (Ending::Exhausted(_), _) => FailureKind::Hang,
            (_, Difference::Ending) if expected.ending != Ending::Endless => FailureKind::WrongTrap,
            _ => FailureKind::WrongResult,
        };
        let (should, does) = match difference {
            Difference::Ending if actual.ending != Ending::Exhausted(Limit::Output) => {
                (expected.ending.to_string(), actual.ending.to_string())
            }
            Difference::Result(_) => (expected.ending.to_string(), actual.ending.to_string()),
            Difference::Ending | Difference::Output => {
                differing_output(&expected.output, &actual.output)
            }
            Difference::Global { name, offset } => {
                let [should, does] =
                    [expected, actual].map(|behaviour| global_at(behaviour, name, *offset));
                (format!("leaves {should} at @{name}+{offset}"), format!("leaves {does}"))
            }
            Difference::Dealings(departure) => {
                expected.dealings.describe(&actual.dealings, departure)
            }
        };
        let when = match oracle {
            Oracle::Interpreter => "after the pass",
            Oracle::EditProver => "after the edit",
            _ => "once compiled",
        };
        let mut message = format!("{} {should}, but {when} it {does}", input.shown_in(world));
        message.extend(world.lines().iter().map(|line| format!("\n  {line}")));
        Some(Failure { input: Some(input.clone()), ..Failure::new(kind, oracle, stage, message) })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.title(), self.message)?;
        self.wrong_value.iter().try_for_each(|value| write!(f, "\n  first wrong value: {value}"))
    }
}

pub fn title(kind: FailureKind, stage: &str, site: &str) -> String {
    if site.is_empty() {
        format!("{kind} in {stage}")
    } else {
        format!("{kind} in {stage} ({site})")
    }
}

/// Describes the first line on which two outputs differ, as each of them has it.
fn differing_output(expected: &[u8], actual: &[u8]) -> (String, String) {
    let common = std::iter::zip(expected, actual).take_while(|(a, b)| a == b).count();
    let start =
        expected[..common].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    let start = start.max(common.saturating_sub(40));
    let line = |output: &[u8]| match output[start..].split_inclusive(|&byte| byte == b'\n').next() {
        Some(line) => format!("prints \"{}\"", line[..line.len().min(80)].escape_ascii()),
        None => "prints nothing more".to_owned(),
    };
    let number = 1 + expected[..start].iter().filter(|&&byte| byte == b'\n').count();
    (format!("{} on line {number}", line(expected)), line(actual))
}

pub(crate) fn global_at(behaviour: &Behaviour, name: &str, offset: usize) -> String {
    let global = behaviour.globals.iter().find(|global| &*global.name == name);
    global.map_or_else(|| "no such global".to_owned(), |global| global.contents.describe(offset))
}
