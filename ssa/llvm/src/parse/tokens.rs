//! Splits LLVM IR into tokens.

use phizz_ir::SourceError;

use super::Parsed;
use crate::Place;
use crate::text::is_name_byte;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `name:`
    Label,
    /// `!name`. In `!7`, `!"text"` and `!{`, the `!` is punctuation.
    Metadata,
    /// `#0` or `#dbg_value`
    Hash,
    /// `^0`
    Summary,
    /// A keyword or a number.
    Word,
    String,
    Punctuation,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// The text without its sigil and its quotes.
    pub(super) text: &'a str,
    pub(super) is_quoted: bool,
    pub(super) place: Place,
}

impl<'a> Token<'a> {
    /// The text of a word or of punctuation. It is empty for any other token.
    pub(super) fn keyword(&self) -> &'a str {
        if matches!(self.kind, Kind::Word | Kind::Punctuation) { self.text } else { "" }
    }
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    line: u32,
}

/// The last token is `End`.
pub(super) fn tokenize(source: &str) -> Parsed<Vec<Token<'_>>> {
    if u32::try_from(source.len()).is_err() {
        return Err(SourceError::unsupported(&(0..0), "a file of 4 GiB or more"));
    }
    let at = source.len() - source.trim_start_matches('\u{feff}').len();
    let (mut lexer, mut tokens) =
        (Lexer { source, at, line: 1 }, Vec::with_capacity(source.len() / 4));
    while let Some(first) = lexer.skip_blanks()? {
        tokens.push(lexer.token(first)?);
    }
    let end = source.trim_end().len() as u32;
    let place = Place { start: end, end, line: lexer.line };
    tokens.push(Token { kind: Kind::End, text: "", is_quoted: false, place });
    Ok(tokens)
}

/// LLVM needs no space after a number, as in `[4x i8]`, or after an integer type, as in `i8-1`.
fn first_word(text: &str) -> &str {
    let digits = text.strip_prefix('i').unwrap_or(text);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_glued = digits.len() < text.len() || rest == "x";
    if is_glued && rest.len() < digits.len() { &text[..text.len() - rest.len()] } else { text }
}

impl<'a> Lexer<'a> {
    fn byte(&self, ahead: usize) -> Option<u8> {
        self.source.as_bytes().get(self.at + ahead).copied()
    }

    fn take_while(&mut self, goes_on: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        while self.byte(0).is_some_and(&goes_on) {
            self.at += 1;
        }
        &self.source[start..self.at]
    }

    /// Takes a string or a comment, whose opening is as long as `close`, and returns its inside.
    fn take_enclosed(&mut self, close: &str, what: &str) -> Parsed<&'a str> {
        let start = self.at + close.len();
        let endless = || SourceError::new(&(self.at..start), format!("this {what} has no end"));
        let (inside, _) = self.source[start..].split_once(close).ok_or_else(endless)?;
        self.at = start + inside.len() + close.len();
        self.line += inside.bytes().filter(|&byte| byte == b'\n').count() as u32;
        Ok(inside)
    }

    /// Returns the first byte of the next token.
    fn skip_blanks(&mut self) -> Parsed<Option<u8>> {
        loop {
            match self.byte(0) {
                Some(b' ' | b'\t' | b'\r') => self.at += 1,
                Some(b'\n') => (self.at, self.line) = (self.at + 1, self.line + 1),
                Some(b';') => _ = self.take_while(|byte| byte != b'\n'),
                Some(b'/') if self.byte(1) == Some(b'*') => {
                    _ = self.take_enclosed("*/", "comment")?
                }
                other => return Ok(other),
            }
        }
    }

    fn token(&mut self, first: u8) -> Parsed<Token<'a>> {
        let (start, line) = (self.at, self.line);
        let starts_name = |byte: u8| is_name_byte(byte) && !byte.is_ascii_digit() || byte == b'\\';
        let mut kind = match first {
            b'%' => Kind::Local,
            b'@' => Kind::Global,
            b'$' => Kind::Comdat,
            b'#' => Kind::Hash,
            b'^' => Kind::Summary,
            b'!' if self.byte(1).is_some_and(starts_name) => Kind::Metadata,
            b'"' => Kind::String,
            _ if is_name_byte(first) || first == b'+' => Kind::Word,
            _ if b"=,*()[]{}<>|:!".contains(&first) => Kind::Punctuation,
            _ => {
                let stray = self.source[start..].chars().next().unwrap_or_default();
                let span = start..start + stray.len_utf8();
                return Err(SourceError::new(&span, format!("{stray:?} is not part of LLVM IR")));
            }
        };
        self.at += usize::from(!matches!(kind, Kind::String | Kind::Word));
        let is_quoted = kind != Kind::Punctuation && self.byte(0) == Some(b'"');
        let mut text = match kind {
            _ if is_quoted => self.take_enclosed("\"", "string")?,
            Kind::Punctuation => &self.source[start..self.at],
            Kind::Word => self.take_while(|byte| is_name_byte(byte) || byte == b'+'),
            Kind::Metadata => self.take_while(|byte| is_name_byte(byte) || byte == b'\\'),
            _ => self.take_while(is_name_byte),
        };
        if matches!(kind, Kind::Word | Kind::String | Kind::Comdat) && self.byte(0) == Some(b':') {
            text = if is_quoted { text } else { &self.source[start..self.at] };
            (kind, self.at) = (Kind::Label, self.at + 1);
        } else if kind == Kind::Word {
            text = first_word(text);
            self.at = start + text.len();
        }
        let place = Place { start: start as u32, end: self.at as u32, line };
        Ok(Token { kind, text, is_quoted, place })
    }
}
