//! Defines the error that every parser returns, which points at a range of the source text.

use crate::{Omission, Unmodelled};

/// A range of bytes in source text.
pub type Span = std::ops::Range<usize>;

/// What is wrong with some source text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SourceError {
    pub span: Span,
    pub message: String,
    /// Whether the text may be valid, but uses something that phizz does not support.
    pub is_unsupported: bool,
}

const UNSUPPORTED: &str = " is unsupported";

impl SourceError {
    /// Converts an "unsupported" error in `text` to a note that the construct is not modelled.
    pub fn as_unmodelled(&self, text: &str) -> Unmodelled {
        let what = self.message.strip_suffix(UNSUPPORTED).unwrap_or(&self.message).to_owned();
        Unmodelled { what, line: self.line(text), omission: Omission::Meaning }
    }

    pub fn new(span: &Span, message: impl Into<String>) -> SourceError {
        SourceError { span: span.clone(), message: message.into(), is_unsupported: false }
    }

    /// Reports that `what` is outside the subset that phizz reads.
    pub fn unsupported(span: &Span, what: impl std::fmt::Display) -> SourceError {
        SourceError {
            is_unsupported: true,
            ..SourceError::new(span, format!("{what}{UNSUPPORTED}"))
        }
    }

    /// The message, after the number of its line in `text`.
    pub fn with_line(&self, text: &str) -> String {
        format!("line {}: {self}", self.line(text))
    }

    fn line(&self, text: &str) -> usize {
        let before = &text.as_bytes()[..self.span.start.min(text.len())];
        1 + before.iter().filter(|&&byte| byte == b'\n').count()
    }
}

/// Returns "; did you mean `x`?" if one of `known` is close to `typed`, or else an empty string.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LONGEST_COMPARED: usize = 100;
    if typed.len() > LONGEST_COMPARED {
        return String::new();
    }
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .filter(|name| name.len() <= LONGEST_COMPARED)
        .map(|name| (strsim::damerau_levenshtein(&typed, name), name))
        .filter(|&(distance, _)| distance <= (typed.len() + 1) / 3)
        .min_by_key(|&(distance, _)| distance)
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}
