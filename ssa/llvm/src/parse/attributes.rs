//! Parses attributes and flags. A list of them ends at a word that is known to start something else, so
//! the words in it need not be known.

use super::instructions::starts_instruction;
use super::types::starts_type;
use super::values::starts_value;
use super::{Kind, Parsed, Parser};
use crate::{Argument, Attribute, Text};

/// Whether `word` starts whatever may follow a definition or an instruction.
fn starts_next(word: &str) -> bool {
    starts_instruction(word)
        || matches!(word, "define" | "declare" | "attributes" | "target" | "source_filename")
        || matches!(word, "module" | "uselistorder" | "uselistorder_bb" | "to")
}

impl Parser<'_> {
    /// Reads the attributes or flags before a type.
    pub(super) fn leading_attributes(&mut self) -> Parsed<Vec<Attribute>> {
        self.attributes(starts_type)
    }

    /// Reads the attributes between a type and a value.
    pub(super) fn parameter_attributes(&mut self) -> Parsed<Vec<Attribute>> {
        self.attributes(|word| starts_value(word) || starts_type(word))
    }

    /// Reads the attributes that end a definition or an instruction.
    pub(super) fn trailing_attributes(&mut self) -> Parsed<Vec<Attribute>> {
        self.attributes(starts_next)
    }

    /// Reads the flags of a constant expression, which a parenthesis follows.
    pub(super) fn expression_flags(&mut self) -> Parsed<Vec<Attribute>> {
        let mut flags = Vec::new();
        while self.peek().kind == Kind::Word {
            flags.push(match self.keyword() {
                "inrange" => self.keyword_attribute()?,
                _ => Attribute::Keyword(self.word()?, Argument::None),
            });
        }
        Ok(flags)
    }

    /// Reads keywords with their arguments, up to one that `ends` the list.
    pub(super) fn keywords(&mut self, ends: impl Fn(&str) -> bool) -> Parsed<Vec<Attribute>> {
        let mut keywords = Vec::new();
        while self.peek().kind == Kind::Word && !ends(self.keyword()) {
            keywords.push(self.keyword_attribute()?);
        }
        Ok(keywords)
    }

    fn attributes(&mut self, ends: impl Fn(&str) -> bool) -> Parsed<Vec<Attribute>> {
        let mut attributes = Vec::new();
        loop {
            let token = self.peek();
            attributes.push(match token.kind {
                Kind::Word if !ends(token.text) => self.keyword_attribute()?,
                Kind::Hash if !token.text.starts_with("dbg_") => {
                    Attribute::Group(self.number_of(Kind::Hash)?)
                }
                Kind::String => {
                    let key = self.string()?;
                    Attribute::String(key, self.eat("=").then(|| self.string()).transpose()?)
                }
                _ => return Ok(attributes),
            });
        }
    }

    pub(super) fn keyword_attribute(&mut self) -> Parsed<Attribute> {
        if !self.keyword().starts_with(|first: char| first.is_ascii_alphabetic()) {
            return Err(self.expected("a keyword"));
        }
        let keyword = self.word()?;
        let argument = match keyword.as_str() {
            "section" | "partition" | "gc" | "code_model" => Argument::String(self.string()?),
            "personality" | "prefix" | "prologue" => Argument::Operand(self.operand()?.into()),
            _ if self.eat("=") => Argument::Assigned(self.number()?),
            "align" | "cc" if self.keyword() != "(" => Argument::Number(self.number()?),
            _ if !self.eat("(") => Argument::None,
            "byval" | "byref" | "sret" | "inalloca" | "preallocated" | "elementtype" => {
                Argument::Type(self.before(")", Self::ty)?)
            }
            "comdat" => {
                Argument::Comdat(self.before(")", |parser| parser.name(Kind::Comdat, "a `$name`"))?)
            }
            _ => Argument::List(self.list(")", Self::item)?),
        };
        Ok(Attribute::Keyword(keyword, argument))
    }

    /// Reads up to a comma or a closing parenthesis that is not nested, and spaces it as LLVM does.
    pub(super) fn item(&mut self) -> Parsed<Text> {
        let (mut item, mut depth) = (String::new(), 0);
        loop {
            match self.keyword() {
                "," | ")" if depth == 0 => return Ok(item.as_str().into()),
                _ if self.peek().kind == Kind::End => return Err(self.expected("`)`")),
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            let is_attached = item.ends_with('(') || matches!(self.keyword(), "," | ")" | ":");
            item.extend((!item.is_empty() && !is_attached).then_some(' '));
            item.push_str(&self.source[self.next().place.span()]);
        }
    }
}
