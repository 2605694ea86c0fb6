//! Splits LLVM IR into tokens, and provides a cursor that can be copied to look ahead.

use phizz_ir::{SourceError, Span};

use crate::{Parsed, span_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `name:`
    Label,
    /// `!name`, or a bare `!`
    Metadata,
    /// `#0`, `$comdat` and their like
    Other,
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
    pub(super) starts_line: bool,
    pub(super) line: u32,
}

pub(super) fn tokenize(source: &str) -> Parsed<Vec<Token<'_>>> {
    let bytes = source.as_bytes();
    let until = |from: usize, is_end: fn(u8) -> bool| {
        bytes[from..]
            .iter()
            .position(|&byte| is_end(byte))
            .map_or(bytes.len(), |length| from + length)
    };
    // Returns the text of the name or string at `from`, and where it ends.
    let name = |from: usize| -> Parsed<(&str, usize)> {
        if bytes.get(from) != Some(&b'"') {
            let end = until(from, |byte| {
                !byte.is_ascii_alphanumeric()
                    && !matches!(byte, b'-' | b'$' | b'.' | b'_' | b'+' | b'\\')
            });
            return Ok((&source[from..end], end));
        }
        match until(from + 1, |byte| byte == b'"') {
            end if end == bytes.len() => {
                Err(SourceError::new(&(from..from + 1), "this string has no end"))
            }
            end => Ok((&source[from + 1..end], end + 1)),
        }
    };

    let (mut tokens, mut at, mut starts_line) = (Vec::with_capacity(bytes.len() / 4), 0, true);
    let mut line = 1;
    while let Some(&byte) = bytes.get(at) {
        let (kind, (text, end)) = match byte {
            b';' | b'\n' | b' ' | b'\t' | b'\r' => {
                starts_line |= byte == b'\n';
                line += u32::from(byte == b'\n');
                at = if byte == b';' { until(at, |byte| byte == b'\n') } else { at + 1 };
                continue;
            }
            b'%' => (Kind::Local, name(at + 1)?),
            b'@' => (Kind::Global, name(at + 1)?),
            b'!' => (Kind::Metadata, name(at + 1)?),
            b'#' | b'^' | b'$' => (Kind::Other, name(at + 1)?),
            b'=' | b',' | b'*' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' | b'|'
            | b':' => (Kind::Punctuation, (&source[at..at + 1], at + 1)),
            _ => match name(at)? {
                (_, end) if end == at => {
                    let stray = source[at..].chars().next().unwrap_or_default();
                    return Err(SourceError::new(
                        &(at..at + stray.len_utf8()),
                        format!("{stray:?} is not part of LLVM IR"),
                    ));
                }
                (text, end) if bytes.get(end) == Some(&b':') => (Kind::Label, (text, end + 1)),
                found => (if byte == b'"' { Kind::String } else { Kind::Word }, found),
            },
        };
        tokens.push(Token { kind, text, starts_line: std::mem::take(&mut starts_line), line });
        line += text.matches('\n').count() as u32;
        at = end;
    }
    let end = source.trim_end().len();
    tokens.push(Token { kind: Kind::End, text: &source[end..end], starts_line: true, line });
    Ok(tokens)
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    source: &'a str,
    /// The remaining tokens. The last is `End`, which is never consumed.
    rest: &'a [Token<'a>],
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a str, tokens: &'a [Token<'a>]) -> Cursor<'a> {
        Cursor { source, rest: tokens }
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.rest[0]
    }

    pub(super) fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.rest = &self.rest[usize::from(token.kind != Kind::End)..];
        token
    }

    /// The next token, if it is a keyword or punctuation.
    pub(super) fn keyword(&self) -> &'a str {
        let token = self.peek();
        if matches!(token.kind, Kind::Word | Kind::Punctuation) { token.text } else { "" }
    }

    pub(super) fn eat(&mut self, keyword: &str) -> bool {
        (self.keyword() == keyword).then(|| self.next()).is_some()
    }

    pub(super) fn expect(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    pub(super) fn take(&mut self, kind: Kind, what: &str) -> Parsed<&'a str> {
        if self.peek().kind == kind { Ok(self.next().text) } else { Err(self.expected(what)) }
    }

    pub(super) fn count(&mut self) -> Parsed<u64> {
        let count = self.keyword().parse().map_err(|_| self.expected("a number"))?;
        self.next();
        Ok(count)
    }

    /// Consumes a comma if another operand follows it, but not if an alignment or metadata does.
    pub(super) fn eat_comma(&mut self) -> bool {
        let mut after = *self;
        let goes_on = after.eat(",")
            && after.peek().kind != Kind::Metadata
            && !matches!(after.keyword(), "align" | "addrspace");
        goes_on && self.eat(",")
    }

    /// Reads items separated by commas, up to and including `close`.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips one token, or a whole bracketed group.
    pub(super) fn skip(&mut self) -> Parsed<()> {
        let (start, mut depth) = (*self, 0);
        loop {
            match (self.peek().kind, self.next().text) {
                (Kind::Punctuation, "(" | "[" | "{" | "<") => depth += 1,
                (Kind::Punctuation, ")" | "]" | "}" | ">") => depth -= 1,
                (Kind::End, _) if depth > 0 => {
                    return Err(start.error("this bracket is never closed"));
                }
                (Kind::End, _) => return Err(self.expected("more")),
                _ => {}
            }
            if depth <= 0 {
                return Ok(());
            }
        }
    }

    /// Like [`skip`](Cursor::skip), but returns the text of the skipped tokens.
    pub(super) fn take_group(&mut self) -> Parsed<String> {
        let start = self.rest;
        self.skip()?;
        Ok(start[..start.len() - self.rest.len()].iter().map(|token| token.text).collect())
    }

    pub(super) fn skip_line(&mut self) -> Parsed<()> {
        while !self.peek().starts_line {
            self.skip()?;
        }
        Ok(())
    }

    pub(super) fn span(&self) -> Span {
        span_of(self.source, self.peek().text)
    }

    pub(super) fn error(&self, message: impl Into<String>) -> SourceError {
        SourceError::new(&self.span(), message)
    }

    pub(super) fn unsupported(&self, what: impl std::fmt::Display) -> SourceError {
        SourceError::unsupported(&self.span(), what)
    }

    pub(super) fn expected(&self, what: &str) -> SourceError {
        match self.peek() {
            Token { kind: Kind::End, .. } => {
                self.error(format!("the file ends where {what} should be"))
            }
            token => self.error(format!("expected {what}, found `{:.40}`", token.text)),
        }
    }
}

/// Decodes a string, in which an escape such as `\0A` is one byte.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let byte = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = if byte.is_some() {
            &escaped[2..]
        } else {
            escaped.strip_prefix('\\').unwrap_or(escaped)
        };
    }
    bytes.extend(rest.bytes());
    bytes
}
