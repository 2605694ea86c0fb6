//! Points a message at the text that it is about.

use std::fmt::Display;

use phizz_ir::{SourceError, Span};
use phizz_llvm::Place;

/// An instruction or a definition in the source text.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) text: &'a str,
    pub(super) place: Place,
}

impl<'a> Site<'a> {
    /// Narrows the site to where `word` first stands in it, if it does.
    pub(super) fn on(self, word: impl Display) -> Site<'a> {
        let (word, whole) = (word.to_string(), self.text.get(self.span()).unwrap_or_default());
        let goes_on = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '%' | '@');
        let stands_alone = |&(start, _): &(usize, &str)| {
            !whole[..start].ends_with(goes_on) && !whole[start + word.len()..].starts_with(goes_on)
        };
        let Some((offset, _)) = whole.match_indices(&word).find(stands_alone) else { return self };
        let start = self.place.start + offset as u32;
        let line = self.place.line + whole[..offset].matches('\n').count() as u32;
        Site { place: Place { start, end: start + word.len() as u32, line }, ..self }
    }

    pub(super) fn span(self) -> Span {
        self.place.span()
    }

    pub(super) fn line(self) -> usize {
        self.place.line as usize
    }

    pub(super) fn error(self, message: impl Into<String>) -> SourceError {
        SourceError::new(&self.span(), message)
    }

    pub(super) fn unsupported(self, what: impl Display) -> SourceError {
        SourceError::unsupported(&self.span(), what)
    }

    /// Reports that the keyword or the name `word` is unsupported.
    pub(super) fn unsupported_word(self, word: impl Display) -> SourceError {
        self.on(&word).unsupported(format_args!("`{word}`"))
    }
}
