//! Parses metadata, attachments and debug records.

use super::types::starts_type;
use super::{Kind, Parsed, Parser};
use crate::{Attachment, DebugRecord, Field, Metadata, Text};

impl Parser<'_> {
    pub(super) fn metadata(&mut self) -> Parsed<Metadata> {
        self.nested(|parser| {
            if parser.peek().kind == Kind::Metadata {
                let kind = parser.before("(", Self::metadata_name)?;
                Ok(Metadata::Node(kind, parser.list(")", Self::field)?))
            } else if parser.eat("null") {
                Ok(Metadata::Null)
            } else if !parser.eat("!") {
                Ok(Metadata::Value(parser.operand()?.into()))
            } else if parser.eat("{") {
                parser.list("}", Self::metadata).map(Metadata::Tuple)
            } else if parser.peek().kind == Kind::String {
                parser.string().map(Metadata::String)
            } else {
                parser.number().map(Metadata::Reference)
            }
        })
    }

    pub(super) fn metadata_name(&mut self) -> Parsed<Text> {
        self.text(Kind::Metadata, "a `!name`")
    }

    fn field(&mut self) -> Parsed<Field> {
        let name = self.peek().kind == Kind::Label;
        let name = name.then(|| self.text(Kind::Label, "a field")).transpose()?;
        let value = match (self.peek().kind, self.keyword()) {
            (Kind::String, _) => Metadata::Quoted(self.string()?),
            (Kind::Word, word) if word != "null" && !starts_type(word) => self.joined_words()?,
            _ if name.as_deref() == Some("operands") && self.eat("{") => {
                Metadata::Braced(self.list("}", Self::metadata)?)
            }
            _ => self.metadata()?,
        };
        Ok(Field { name, value })
    }

    fn joined_words(&mut self) -> Parsed<Metadata> {
        if self.ahead(1).keyword() != "|" {
            return self.word().map(Metadata::Word);
        }
        let mut words = vec![self.word()?];
        while self.eat("|") {
            words.push(self.word()?);
        }
        Ok(Metadata::Word(words.join(" | ").as_str().into()))
    }

    fn attachment(&mut self) -> Parsed<Attachment> {
        Ok(Attachment { kind: self.metadata_name()?, node: self.metadata()? })
    }

    /// Reads the attachments of an instruction or a global.
    pub(super) fn attachments_after_commas(&mut self) -> Parsed<Vec<Attachment>> {
        self.after_commas(|next| next.kind == Kind::Metadata, Self::attachment)
    }

    pub(super) fn function_attachments(&mut self) -> Parsed<Vec<Attachment>> {
        let mut attachments = Vec::new();
        while self.peek().kind == Kind::Metadata {
            attachments.push(self.attachment()?);
        }
        Ok(attachments)
    }

    pub(super) fn debug_records(&mut self) -> Parsed<Vec<DebugRecord>> {
        let mut records = Vec::new();
        while self.peek().kind == Kind::Hash {
            let kind = self.before("(", |parser| parser.text(Kind::Hash, "a debug record"))?;
            records.push(DebugRecord { kind, arguments: self.list(")", Self::metadata)? });
        }
        Ok(records)
    }
}
