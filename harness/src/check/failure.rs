//! What went wrong in one case.

use std::fmt;

use phizz_interpreter::{Behaviour, Counterexample, Difference, Ending, Limit, World};
use phizz_ir::{Module, VerifyError};
use phizz_process::{Cause, Death};
use serde::{Deserialize, Serialize};

use crate::case::Input;
use crate::finding::Edit;







#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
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

impl fmt::Display for Kind {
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
    /// Machine code, held to the interpreter.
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

/// The first value that a stage makes go wrong, named as it was before that stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrongValue {
    pub function: String,
    pub name: String,
    /// How many times it was right first.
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
    pub kind: Kind,
    pub oracle: Oracle,
    /// The pass, or other stage, that is to blame.
    pub stage: String,
    /// The part of that stage, whatever the program: the guilty rule, say, or where it panicked.
    /// Failures with one stage and one site are taken for one bug.
    pub site: String,
    pub message: String,
    /// The input that shows it, if it takes a run to.
    pub input: Option<Input>,
    pub wrong_value: Option<WrongValue>,
    /// What the pass did, if the result is wrong and there is no rule to name. A check groups by this.
    #[serde(default)]
    pub(crate) edit: Option<Edit>,
}

impl Failure {
    pub(crate) fn new(kind: Kind, oracle: Oracle, stage: &str, message: String) -> Failure {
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

    pub(crate) fn at(self, site: impl Into<String>) -> Failure {
        Failure { site: site.into(), ..self }
    }

    pub(crate) fn is_same_bug(&self, other: &Failure) -> bool {
        (&self.stage, &self.site) == (&other.stage, &other.site)
    }

    /// The same for every failure of one bug, and on one line.
    pub(crate) fn group(&self) -> String {
        format!("{}: {}", self.stage, self.site).split_whitespace().collect::<Vec<&str>>().join(" ")
    }

    /// And not that of the code which it made.
    pub(crate) fn is_a_compilers_hang(&self) -> bool {
        self.kind == Kind::Hang && self.input.is_none()
    }

    /// "wrong-result in gvn (repeated load or check)"
    pub(crate) fn title(&self) -> String {
        title(self.kind, &self.stage, &self.site)
    }

    pub(crate) fn invalid(stage: &str, error: &VerifyError) -> Failure {
        Failure::new(Kind::InvalidIr, Oracle::Verifier, stage, error.to_string()).at(error.check)
    }

    pub(crate) fn lost_export(stage: &str, input: &Input) -> Failure {
        Failure::new(
            Kind::InvalidIr,
            Oracle::Verifier,
            stage,
            format!("@{} is gone, or has other parameters", input.function),
        )
    }

    /// A worker that ended in the middle of a stage.
    pub(crate) fn died(Death { stage, cause }: &Death) -> Failure {
        let kind = if *cause == Cause::Timeout { Kind::Hang } else { Kind::Crash };
        let site = match cause {
            Cause::Panic(report) => report.split(": ").next().unwrap_or(report).to_owned(),
            _ => cause.to_string(),
        };
        Failure::new(kind, Oracle::Watchdog, stage, format!("{stage} {cause}")).at(site)
    }

    /// What the edit prover has shown of `before`.
    pub(crate) fn refuted(stage: &str, before: &Module, found: &Counterexample) -> Failure {
        let call = (&Input::new(before, found.function, found.world.numbers()), &found.world);
        Failure::in_world(Oracle::EditProver, stage, call, &found.before, &found.after)
            .expect("a counterexample has been replayed")
    }

    /// How `actual` departs from `expected` on this call, if it does.
    pub(crate) fn in_world(
        oracle: Oracle,
        stage: &str,
        (input, world): (&Input, &World),
        expected: &Behaviour,
        actual: &Behaviour,
    ) -> Option<Failure> {
        let difference = &expected.difference(actual)?;
        let kind = match (&actual.ending, difference) {
            (Ending::Undefined(_), _) => Kind::UndefinedBehaviour,
            (Ending::Crashed(_), _) => Kind::Crash,
            (Ending::Corrupted(_), _) => Kind::Corruption,
            (Ending::Exhausted(Limit::Output), _) => Kind::WrongResult,
            (Ending::Exhausted(_), _) => Kind::Hang,
            (_, Difference::Ending) => Kind::WrongTrap,
            _ => Kind::WrongResult,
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
        };
        let when = match oracle {
            Oracle::Interpreter => "after the pass",
            Oracle::EditProver => "after the edit",
            _ => "once compiled",
        };
        let message = format!("{} {should}, but {when} it {does}", input.shown_in(world));
        Some(Failure { input: Some(input.clone()), ..Failure::new(kind, oracle, stage, message) })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.title(), self.message)?;
        self.wrong_value.iter().try_for_each(|value| write!(f, "\n  first wrong value: {value}"))
    }
}

pub(crate) fn title(kind: Kind, stage: &str, site: &str) -> String {
    if site.is_empty() {
        format!("{kind} in {stage}")
    } else {
        format!("{kind} in {stage} ({site})")
    }
}

/// The first line on which two outputs differ, from each.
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

fn global_at(behaviour: &Behaviour, name: &str, offset: usize) -> String {
    let Some(global) = behaviour.globals.iter().find(|global| &*global.name == name) else {
        return "no such global".to_owned();
    };
    match (global.pointer_at(offset), global.bytes.get(offset)) {
        (Some(pointer), _) => format!("{pointer:#}"),
        (None, Some(byte)) if byte.unknown == 0 => format!("{:#04x}", byte.value),
        (None, Some(byte)) => byte.uncertainty.noun().to_owned(),
        (None, None) => "a shorter global".to_owned(),
    }
}
