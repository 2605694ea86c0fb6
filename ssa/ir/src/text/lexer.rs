//! Splits text into tokens. Line ends are tokens, since an instruction takes one line.

use crate::{SourceError, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword, an operation, a type, a label or a number.
    Word(&'a str),
    /// `%name`
    Value(&'a str),
    /// `@name`
    Symbol(&'a str),
    /// `$name`
    Slot(&'a str),
    Arrow,
    Punct(char),
    LineEnd,
    End,
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_name_char)
}

fn starts_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        || text.starts_with("inf")
        || text.starts_with("nan")
}

fn can_be_quoted(c: char) -> bool {
    c != '"' && !c.is_control()
}

/// Whether a function or a global can have this name.
pub(crate) fn is_symbol_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(can_be_quoted)
}

/// `@name`, or `@"name"` if it is unusual.
pub(super) fn with_sigil(name: &str) -> String {
    if is_name(name) { format!("@{name}") } else { format!("@\"{name}\"") }
}

/// Parses a decimal or `0x` number. Returns whether it is negative, and its magnitude.
pub fn parse_number(text: &str) -> Option<(bool, u128)> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    let (radix, digits) = match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(digits) => (16, digits),
        None => (10, digits),
    };
    if !digits.starts_with(|c: char| c.is_digit(radix)) {
        return None;
    }
    Some((negative, u128::from_str_radix(&digits.replace('_', ""), radix).ok()?))
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Lexer<'a> {
        Lexer { text, position: 0 }
    }

    pub(super) fn next(&mut self) -> Result<(Token<'a>, Span), SourceError> {
        // A byte-order mark counts as space anywhere, since files may have been concatenated.
        self.take_while(|c| c != '\n' && c != '\r' && c.is_whitespace() || c == '\u{feff}');
        if self.text[self.position..].starts_with(';') {
            self.take_while(|c| c != '\n' && c != '\r');
        }
        let start = self.position;
        let Some(first) = self.text[start..].chars().next() else {
            let end = self.text.trim_end().len();
            return Ok((Token::End, end..end));
        };
        self.position += first.len_utf8();
        let rest = &self.text[self.position..];
        let token = match first {
            '\n' | '\r' => return Ok((Token::LineEnd, start..start)),
            '%' => Token::Value(self.name(start)?),
            '@' if rest.starts_with('"') => Token::Symbol(self.quoted_name(start)?),
            '@' => Token::Symbol(self.name(start)?),
            '$' => Token::Slot(self.name(start)?),
            '-' if rest.starts_with('>') => {
                self.position += 1;
                Token::Arrow
            }
            c if is_name_char(c) || c == '-' && starts_number(rest) => {
                self.take_while(is_name_char);
                self.take_exponent(start);
                Token::Word(&self.text[start..self.position])
            }
            '(' | ')' | '[' | ']' | '{' | '}' | ',' | ':' | '=' | '+' | '-' => Token::Punct(first),
            _ => {
                let message = format!("unexpected character `{}`", first.escape_debug());
                return Err(SourceError::new(&(start..self.position), message));
            }
        };
        Ok((token, start..self.position))
    }

    /// Takes the signed exponent of a number such as `1e-9`, if the word from `start` is the rest of one.
    fn take_exponent(&mut self, start: usize) {
        let (word, rest) = self.text[start..].split_at(self.position - start);
        let is_mantissa =
            word.strip_suffix(['e', 'E']).is_some_and(|digits| digits.parse::<f64>().is_ok());
        if is_mantissa && rest.starts_with(['+', '-']) {
            self.position += 1;
            self.take_while(is_name_char);
        }
    }

    fn name(&mut self, sigil: usize) -> Result<&'a str, SourceError> {
        match self.take_while(is_name_char) {
            "" => {
                let message =
                    format!("expected a name after `{}`", &self.text[sigil..self.position]);
                Err(SourceError::new(&(sigil..self.position), message))
            }
            name => Ok(name),
        }
    }

    fn quoted_name(&mut self, sigil: usize) -> Result<&'a str, SourceError> {
        self.position += 1;
        let name = self.take_while(can_be_quoted);
        if name.is_empty() || !self.text[self.position..].starts_with('"') {
            return Err(SourceError::new(&(sigil..self.position), "expected a name and then `\"`"));
        }
        self.position += 1;
        Ok(name)
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.position..];
        let length = rest.find(|c| !keep(c)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }
}
