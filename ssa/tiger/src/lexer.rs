//! Splits Tiger source into tokens.

use phizz_ir::{SourceError, Span};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword or a punctuation mark.
    Fixed(&'static str),
    Name(&'a str),
    /// The magnitude is unsigned, so that the most negative integer can be written.
    Int(u64),
    String(Vec<u8>),
    End,
}

const KEYWORDS: [&str; 17] = [
    "array", "break", "do", "else", "end", "for", "function", "if", "in", "let", "nil", "of",
    "then", "to", "type", "var", "while",
];

/// Longer marks come before their prefixes, so that `<=` is not read as `<`.
const MARKS: [&str; 23] = [
    ":=", "<>", "<=", ">=", ",", ":", ";", "(", ")", "[", "]", "{", "}", ".", "+", "-", "*", "/",
    "=", "<", ">", "&", "|",
];

pub(super) struct Lexer<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Lexer<'a> {
        Lexer { text, position: 0 }
    }

    pub(super) fn next(&mut self) -> Result<(Token<'a>, Span), SourceError> {
        self.skip_space()?;
        let start = self.position;
        let Some(first) = self.rest().chars().next() else {
            let end = self.text.trim_end().len();
            return Ok((Token::End, end..end));
        };
        let token = if first.is_ascii_digit() {
            let digits = self.take_while(|c| c.is_ascii_digit());
            Token::Int(
                digits.parse().map_err(|_| self.error(start, "this does not fit in 64 bits"))?,
            )
        } else if first.is_alphabetic() || first == '_' {
            let word = self.take_while(|c| c.is_alphanumeric() || c == '_');
            KEYWORDS
                .into_iter()
                .find(|&keyword| keyword == word)
                .map_or(Token::Name(word), Token::Fixed)
        } else if self.eat("\"") {
            Token::String(self.string(start)?)
        } else if let Some(mark) = MARKS.into_iter().find(|mark| self.eat(mark)) {
            Token::Fixed(mark)
        } else {
            self.bump();
            return Err(
                self.error(start, &format!("unexpected character `{}`", first.escape_debug()))
            );
        };
        Ok((token, start..self.position))
    }

    /// Skips white space and comments, which may nest.
    fn skip_space(&mut self) -> Result<(), SourceError> {
        loop {
            self.take_while(|c| c.is_whitespace() || c == '\u{feff}');
            let start = self.position;
            if !self.eat("/*") {
                return Ok(());
            }
            let mut depth = 1_usize;
            while depth > 0 {
                if self.eat("/*") {
                    depth += 1;
                } else if self.eat("*/") {
                    depth -= 1;
                } else if self.bump().is_none() {
                    return Err(SourceError::new(
                        &(start..start + 2),
                        "this comment is never closed",
                    ));
                }
            }
        }
    }

    fn string(&mut self, start: usize) -> Result<Vec<u8>, SourceError> {
        let mut bytes = Vec::new();
        loop {
            let at = self.position;
            match self.bump() {
                Some('"') => return Ok(bytes),
                None | Some('\n' | '\r') => {
                    return Err(SourceError::new(
                        &(start..at),
                        "this string is not closed on its line",
                    ));
                }
                Some('\\') => bytes.push(self.escape().ok_or_else(|| {
                    self.error(at, r#"the escapes are \n, \t, \", \\ and three decimal digits"#)
                })?),
                Some(_) => bytes.extend(self.text[at..self.position].bytes()),
            }
        }
    }

    fn escape(&mut self) -> Option<u8> {
        if let Some(digits) = self.rest().get(..3).filter(|d| d.bytes().all(|b| b.is_ascii_digit()))
        {
            self.position += 3;
            return digits.parse().ok();
        }
        match self.bump()? {
            'n' => Some(b'\n'),
            't' => Some(b'\t'),
            c @ ('"' | '\\') => Some(c as u8),
            _ => None,
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn bump(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.position += c.len_utf8())
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.position += if found { prefix.len() } else { 0 };
        found
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !keep(c)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    fn error(&self, start: usize, message: &str) -> SourceError {
        SourceError::new(&(start..self.position), message)
    }
}
