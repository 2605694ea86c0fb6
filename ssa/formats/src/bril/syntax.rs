//! Represents a Bril program independently of its notation. The fields are named as in the JSON.

use phizz_ir::Span;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "I: Deserialize<'de>"))]
pub(super) struct Func<I = Instr> {
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) args: Vec<Arg>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(super) ty: Option<Ty>,
    #[serde(default = "Vec::new")]
    pub(super) instrs: Vec<I>,
    #[serde(skip)]
    pub(super) span: Span,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Arg {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) ty: Ty,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Ty {
    Plain(String),
    Pointer { ptr: Box<Ty> },
}

/// An instruction, or a label.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Instr {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) label: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) op: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) dest: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(super) ty: Option<Ty>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) args: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) funcs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) labels: Vec<String>,
    /// The literal is kept as text, so that no digit is lost.
    #[serde(with = "literal", skip_serializing_if = "Option::is_none")]
    pub(super) value: Option<String>,
    #[serde(skip)]
    pub(super) span: Span,
}

mod literal {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
    use serde_json::value::RawValue;

    pub(super) fn serialize<S: Serializer>(
        text: &Option<String>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        RawValue::from_string(text.clone().unwrap_or_default())
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<String>, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Some(raw.get().to_owned()))
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Ty::Plain(name) => f.write_str(name),
            Ty::Pointer { ptr } => write!(f, "ptr<{ptr}>"),
        }
    }
}
