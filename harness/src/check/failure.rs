//! What went wrong in one case.

use std::fmt;

use phizz_ir::VerifyError;
use phizz_oracles::{Behaviour, Difference, Ending, Limit};
use phizz_sandbox::{Cause, Death};
use serde::{Deserialize, Serialize};

use crate::case::Input;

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    /// The pass, or other stage, that is to blame.
    pub(crate) stage: String,
    pub(crate) message: String,
    /// What tells this failure from others of its kind in its stage, whatever the program.
    pub(crate) detail: String,
    /// The input that shows it, if it takes a run to.
    pub(crate) input: Option<Input>,
}

impl Failure {
    pub(crate) fn new(kind: Kind, stage: &str, message: String) -> Failure {
        Failure { kind, stage: stage.to_owned(), message, detail: String::new(), input: None }
    }

    pub(crate) fn invalid(stage: &str, error: &VerifyError) -> Failure {
        Failure {
            detail: without_particulars(&error.message),
            ..Failure::new(Kind::InvalidIr, stage, error.to_string())
        }
    }

    pub(super) fn lost_export(input: &Input) -> Failure {
        Failure::new(
            Kind::InvalidIr,
            "",
            format!("@{} is gone, or has other parameters", input.function),
        )
    }

    /// A worker that ended in the middle of a stage.
    pub(crate) fn died(Death { stage, cause }: &Death) -> Failure {
        let kind = if *cause == Cause::Timeout { Kind::Hang } else { Kind::Crash };
        let detail = match cause {
            Cause::Panic(report) => report.split(": ").next().unwrap_or(report).to_owned(),
            _ => cause.to_string(),
        };
        Failure { detail, ..Failure::new(kind, stage, format!("{stage} {cause}")) }
    }

    /// How `actual` departs from `expected`, if it does.
    pub(crate) fn between(
        stage: &str,
        input: &Input,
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
        let message = format!("{input} {should}, but once compiled it {does}");
        Some(Failure { input: Some(input.clone()), ..Failure::new(kind, stage, message) })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}: {}", self.kind, self.stage, self.message)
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
        (Some(pointer), _) => pointer.to_string(),
        (None, Some(byte)) if byte.unknown == 0 => format!("{:#04x}", byte.value),
        (None, Some(_)) => "an unknown byte".to_owned(),
        (None, None) => "a shorter global".to_owned(),
    }
}

/// The wording of a verifier message, less the names and numbers of one program.
fn without_particulars(message: &str) -> String {
    let is_general =
        |word: &&str| word.trim_end_matches([',', ':']).chars().all(char::is_alphabetic);
    let mut words: Vec<&str> = message.split(' ').collect();
    // A block's name can be a plain word, and follows one of these.
    for index in (1..words.len()).rev() {
        if matches!(words[index - 1], "in" | "dominate" | "block") {
            words.remove(index);
        }
    }
    words.into_iter().filter(is_general).collect::<Vec<_>>().join(" ")
}
