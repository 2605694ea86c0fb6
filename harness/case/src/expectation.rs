//! Represents the right answer for an input, as a file states it.
//!
//! That is the results, such as `77, -1`, a trap, such as `trap bounds`, or `endless`. It may be followed by the
//! output, as in `output "1\n2\n"`. A vector is stated lane by lane, and `nan` stands for any NaN.

use std::fmt;

use phizz_interpreter::{Behaviour, Difference, Ending, Observed, Uncertainty};
use phizz_ir::{FloatClasses, TrapKind, Type, did_you_mean};

use super::failure::global_at;
use super::input::{lanes_of, parse_value};

const ENDLESS: &str = "endless";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expectation {
    /// Both parts are normalized to the form that phizz writes.
    Exactly {
        ending: String,
        output: String,
    },
    /// The contents of a file beside the program. That is its output, and may end with the `=>` line that
    /// `phizz run` adds.
    Prints(String),
    OtherThan(Box<Expectation>),
}

/// Appends a line such as `=> 77` or `=> trap bounds` to the output.
pub fn with_ending(mut output: Vec<u8>, ending: &str) -> Vec<u8> {
    if !ending.is_empty() {
        output.extend(output.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
        output.extend(format!("=> {ending}\n").bytes());
    }
    output
}

fn ending_of(behaviour: &Behaviour, show: fn(&Observed) -> String) -> String {
    match &behaviour.ending {
        Ending::Returned(results) => results.iter().map(show).collect::<Vec<_>>().join(", "),
        Ending::Trapped(kind) => format!("trap {}", kind.name()),
        Ending::Endless => ENDLESS.to_owned(),
        other => other.to_string(),
    }
}

/// Whether `behaviour` may end as `stated`.
fn is_ending(stated: &str, behaviour: &Behaviour) -> bool {
    match &behaviour.ending {
        Ending::Returned(results) if results.len() == stated.split(", ").count() => {
            stated.split(", ").zip(results).all(|(stated, result)| is_result(stated, result))
        }
        _ => stated == ending_of(behaviour, Observed::to_string),
    }
}

/// A float whose bits are partly left open, as a NaN's are, meets a statement of any value that it may have.
fn is_result(stated: &str, result: &Observed) -> bool {
    let may_be = match *result {
        Observed::Int(Type::Float(kind), bits) if bits.unknown == 0 => {
            stated == "nan" && kind.is(FloatClasses::NAN, bits.value)
        }
        Observed::Int(ty @ Type::Float(kind), bits)
            if bits.uncertainty == Uncertainty::Chosen && bits.unknown != ty.mask() =>
        {
            // A NaN that may be signalling has its whole fraction open, but is still no infinity.
            let is_nan = bits.unknown & kind.quiet_bit() != 0;
            let stated =
                kind.parse(stated).filter(|&it| !(is_nan && kind.is(FloatClasses::INFINITY, it)));
            stated.is_some_and(|stated| stated & !bits.unknown == bits.value)
        }
        _ => false,
    };
    may_be || stated == result.to_string()
}

impl Expectation {
    pub fn of(behaviour: &Behaviour) -> Expectation {
        Expectation::showing(behaviour, Observed::to_string)
    }

    /// Describes the right behaviour and a wrong one. Each says why a result is unknown, and what it leaves in a global if
    /// that is where they differ.
    pub fn describe(both: [&Behaviour; 2]) -> [String; 2] {
        let difference = both[0].difference(both[1]);
        both.map(|behaviour| {
            let stated =
                Expectation::showing(behaviour, |result| format!("{result:#}")).to_string();
            let Some(Difference::Global { name, offset }) = &difference else { return stated };
            let left = format!("{} at @{name}+{offset}", global_at(behaviour, name, *offset));
            if stated.is_empty() { left } else { format!("{stated}, with {left}") }
        })
    }

    fn showing(behaviour: &Behaviour, show: fn(&Observed) -> String) -> Expectation {
        Expectation::Exactly {
            ending: ending_of(behaviour, show),
            output: behaviour.output.escape_ascii().to_string(),
        }
    }

    pub(crate) fn returns(types: &[Type], results: &[u128]) -> Expectation {
        let numbers: Vec<String> = lanes_of(types.iter().copied())
            .into_iter()
            .zip(results)
            .map(|(ty, &bits)| ty.format(bits & ty.mask()))
            .collect();
        Expectation::Exactly { ending: numbers.join(", "), output: String::new() }
    }

    /// The bits of each lane of the results, if they are plain numbers and nothing else is expected.
    pub(crate) fn bits(&self, types: &[Type]) -> Option<Vec<u128>> {
        let Expectation::Exactly { ending, output } = self else { return None };
        let (lanes, results) = (lanes_of(types.to_vec()), ending.split_terminator(", "));
        let is_plain = output.is_empty() && results.clone().count() == lanes.len();
        let number = |(ty, text): (Type, &str)| ty.parse(text).filter(|_| ty != Type::Ptr);
        is_plain.then(|| lanes.into_iter().zip(results).map(number).collect())?
    }

    pub fn is_endless(&self) -> bool {
        matches!(self, Expectation::Exactly { ending, .. } if ending == ENDLESS)
    }

    /// Whether a result is stated as `nan`.
    pub(crate) fn has_any_nan(&self) -> bool {
        matches!(self, Expectation::Exactly { ending, .. } if ending.split(", ").any(|it| it == "nan"))
    }

    /// Trailing newlines in a file of output are ignored, since an editor may add or drop one.
    pub fn is_met_by(&self, behaviour: &Behaviour) -> bool {
        match self {
            Expectation::Exactly { ending, output } => {
                *output == behaviour.output.escape_ascii().to_string()
                    && is_ending(ending, behaviour)
            }
            Expectation::OtherThan(other) => !other.is_met_by(behaviour),
            Expectation::Prints(text) => {
                let is_same = |output: &[u8]| {
                    String::from_utf8_lossy(output).trim_end_matches('\n')
                        == text.trim_end_matches('\n')
                };
                is_same(&behaviour.output)
                    || is_same(&with_ending(
                        behaviour.output.clone(),
                        &ending_of(behaviour, Observed::to_string),
                    ))
            }
        }
    }

    pub(crate) fn parse(text: &str, result_types: &[Type]) -> Result<Expectation, String> {
        let (ending, output) = match text.split_once('"') {
            Some((before, rest)) => (
                before.trim_end().strip_suffix("output").ok_or("only `output` takes text")?.trim(),
                rest.strip_suffix('"').ok_or("the output has no closing `\"`")?,
            ),
            None => (text, ""),
        };
        let ending = match ending.strip_prefix("trap").map(str::trim) {
            Some(kind) if TrapKind::ALL.iter().any(|known| known.name() == kind) => {
                format!("trap {kind}")
            }
            Some(kind) => {
                return Err(format!(
                    "there is no trap `{kind}`{}",
                    did_you_mean(kind, TrapKind::ALL.map(TrapKind::name))
                ));
            }
            None if ending == ENDLESS => ending.to_owned(),
            None => parse_results(ending, &lanes_of(result_types.iter().copied()))?,
        };
        Ok(Expectation::Exactly { ending, output: output.to_owned() })
    }
}

fn parse_results(text: &str, types: &[Type]) -> Result<String, String> {
    let results: Vec<&str> =
        text.split(',').map(str::trim).filter(|result| !result.is_empty()).collect();
    if results.len() != types.len() {
        return Err(format!(
            "this states {} results, and the function has {}",
            results.len(),
            types.len()
        ));
    }
    let normal = |(&ty, &result): (&Type, &&str)| match result {
        _ if ty == Type::Ptr || result == "unknown" => Ok(result.to_owned()),
        _ => parse_value(ty, result).map(|bits| ty.format(bits)),
    };
    Ok(types.iter().zip(&results).map(normal).collect::<Result<Vec<_>, _>>()?.join(", "))
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Expectation::Exactly { ending, output } if output.is_empty() => f.write_str(ending),
            Expectation::Exactly { ending, output } if ending.is_empty() => {
                write!(f, "output \"{output}\"")
            }
            Expectation::Exactly { ending, output } => write!(f, "{ending} output \"{output}\""),
            Expectation::Prints(text) => write!(f, "output \"{}\"", text.as_bytes().escape_ascii()),
            Expectation::OtherThan(other) => write!(f, "anything but {other}"),
        }
    }
}
