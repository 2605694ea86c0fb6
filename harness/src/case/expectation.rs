//! The right answer for an input, as a file states it: `77, -1`, or `trap bounds`, and then
//! perhaps `output "1\n2\n"`.

use std::fmt;

use phizz_ir::{TrapKind, Type, did_you_mean};
use phizz_oracles::{Behaviour, Ending, Observed};

use super::input::parse_value;

/// Both parts are text in the one form that phizz writes, so they compare as strings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    ending: String,
    output: String,
}

impl Expectation {
    pub(crate) fn of(behaviour: &Behaviour) -> Expectation {
        let ending = match &behaviour.ending {
            Ending::Returned(results) => {
                results.iter().map(Observed::to_string).collect::<Vec<_>>().join(", ")
            }
            Ending::Trapped(kind) => format!("trap {}", kind.name()),
            other => other.to_string(),
        };
        Expectation { ending, output: behaviour.output.escape_ascii().to_string() }
    }

    pub(super) fn parse(text: &str, result_types: &[Type]) -> Result<Expectation, String> {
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
            None => parse_results(ending, result_types)?,
        };
        Ok(Expectation { ending, output: output.to_owned() })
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
        _ => parse_value(ty, result).map(|bits| ty.to_number(bits).to_string()),
    };
    Ok(types.iter().zip(&results).map(normal).collect::<Result<Vec<_>, _>>()?.join(", "))
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&*self.ending, &*self.output) {
            (ending, "") => f.write_str(ending),
            ("", output) => write!(f, "output \"{output}\""),
            (ending, output) => write!(f, "{ending} output \"{output}\""),
        }
    }
}
