//! Words, strings and names, and the places in a file where things were written.

use std::borrow::Borrow;
use std::fmt::{self, Display, Formatter};
use std::ops::Deref;
use std::sync::Arc;

use phizz_ir::Span;

/// Declares an enum whose variants are keywords.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),* }

        impl $name {
            pub fn keyword(self) -> &'static str {
                match self { $($name::$variant => $word),* }
            }

            pub fn from_keyword(word: &str) -> Option<$name> {
                match word {
                    $($word => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

/// A keyword or the inside of a string, which is cheap to clone.
///
/// LLVM's strings are bytes. They are kept escaped as LLVM prints them, so equal bytes give equal text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<str>);

impl Text {
    pub fn from_bytes(bytes: &[u8]) -> Text {
        let mut text = String::with_capacity(bytes.len());
        for &byte in bytes {
            match byte {
                b'\\' => text.push_str("\\\\"),
                b' '..=b'~' if byte != b'"' => text.push(byte.into()),
                _ => text.push_str(&format!("\\{byte:02X}")),
            }
        }
        Text(text.into())
    }

    /// Takes the inside of a string, however it is escaped.
    pub(crate) fn from_escaped(text: &str) -> Text {
        let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'\\');
        if is_plain { text.into() } else { Text::from_bytes(&unescape(text)) }
    }

    /// The bytes that the text stands for.
    pub fn unescaped(&self) -> Vec<u8> {
        unescape(self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Decodes a string, in which an escape such as `\0A` is one byte.
fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let digits = escaped.get(..2).filter(|digits| !digits.starts_with('+'));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = match byte {
            Some(_) => &escaped[2..],
            None => escaped.strip_prefix('\\').unwrap_or(escaped),
        };
    }
    bytes.extend(rest.bytes());
    bytes
}

/// Takes text that needs no escapes, or has them already.
impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text(text.into())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

/// The name of a value, block, symbol or type, without its sigil.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    Named(Text),
    /// Something that LLVM calls unnamed. The number only has to be unique, since printing a module
    /// numbers these afresh.
    Numbered(u32),
}

impl Name {
    /// The text of the name, which is empty for a number.
    pub fn as_str(&self) -> &str {
        match self {
            Name::Named(text) => text,
            Name::Numbered(_) => "",
        }
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Name {
        Name::Named(Text::from_bytes(text.as_bytes()))
    }
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_')
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_bare = |text: &str| {
            text.starts_with(|first: char| !first.is_ascii_digit())
                && text.bytes().all(is_name_byte)
        };
        match self {
            Name::Numbered(number) => number.fmt(f),
            Name::Named(text) if is_bare(text) => f.write_str(text),
            Name::Named(text) => write!(f, "\"{text}\""),
        }
    }
}

/// Where something was written. What an edit adds has the default place, on line 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub start: u32,
    pub end: u32,
    pub line: u32,
}

impl Place {
    pub fn span(self) -> Span {
        self.start as usize..self.end as usize
    }
}
