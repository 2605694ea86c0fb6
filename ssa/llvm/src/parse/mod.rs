//! Parses a module by recursive descent. Like LLVM's parser, it pays no attention to line breaks.

mod attributes;
mod definitions;
mod instructions;
mod metadata;
mod tokens;
mod types;
mod values;

use std::str::FromStr;

use phizz_ir::SourceError;
use rustc_hash::FxHashMap;
use tokens::{Kind, Token};

use crate::{Module, Name, Place, Text};

type Parsed<T> = Result<T, SourceError>;

/// How deeply types, constants and metadata may nest. It keeps every recursion over a module shallow.
const MAX_DEPTH: u32 = 100;

pub fn parse(source: &str) -> Result<Module, SourceError> {
    let tokens = tokens::tokenize(source)?;
    let mut parser = Parser {
        source,
        tokens: &tokens,
        position: 0,
        depth: 0,
        has_opaque_pointers: false,
        texts: FxHashMap::default(),
        module: Module::default(),
    };
    parser.definitions()?;
    // Later versions still read `T*`, as another way to write `ptr`.
    parser.module.has_typed_pointers &= !parser.has_opaque_pointers;
    Ok(parser.module)
}

struct Parser<'a> {
    source: &'a str,
    tokens: &'a [Token<'a>],
    position: usize,
    depth: u32,
    has_opaque_pointers: bool,
    /// Equal words share their text.
    texts: FxHashMap<&'a str, Text>,
    module: Module,
}

impl<'a> Parser<'a> {
    fn ahead(&self, count: usize) -> &'a Token<'a> {
        &self.tokens[(self.position + count).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &'a Token<'a> {
        &self.tokens[self.position]
    }

    fn keyword(&self) -> &'a str {
        self.peek().keyword()
    }

    fn next(&mut self) -> &'a Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, keyword: &str) -> bool {
        let is_next = self.keyword() == keyword;
        self.position += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    /// Expects `keyword`, and then reads something.
    fn after<T>(&mut self, keyword: &str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect(keyword)?;
        read(self)
    }

    /// Reads something, and then expects `keyword`.
    fn before<T>(&mut self, keyword: &str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let item = read(self)?;
        self.expect(keyword).map(|()| item)
    }

    fn text(&mut self, kind: Kind, what: &str) -> Parsed<Text> {
        if self.peek().kind != kind {
            return Err(self.expected(what));
        }
        let Token { text, is_quoted, .. } = *self.next();
        if is_quoted {
            return Ok(Text::from_escaped(text));
        }
        Ok(self.texts.entry(text).or_insert_with(|| text.into()).clone())
    }

    fn word(&mut self) -> Parsed<Text> {
        self.text(Kind::Word, "a keyword")
    }

    fn string(&mut self) -> Parsed<Text> {
        self.text(Kind::String, "a string")
    }

    fn name(&mut self, kind: Kind, what: &str) -> Parsed<Name> {
        let token = self.peek();
        if token.kind == kind && !token.is_quoted {
            if token.text.is_empty() {
                return Err(self.expected(what));
            }
            if token.text.bytes().all(|byte| byte.is_ascii_digit()) {
                // Half of the range is left for the numbers that follow.
                return self.number_of::<i32>(kind).map(|number| Name::Numbered(number as u32));
            }
        }
        self.text(kind, what).map(Name::Named)
    }

    fn number_of<T: FromStr>(&mut self, kind: Kind) -> Parsed<T> {
        let token = self.peek();
        match token.text.parse() {
            Ok(number) if token.kind == kind => {
                self.next();
                Ok(number)
            }
            Err(_) if token.kind == kind && token.text.parse::<u128>().is_ok() => {
                Err(self.error("this number is too large"))
            }
            _ => Err(self.expected("a number")),
        }
    }

    fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.number_of(Kind::Word)
    }

    /// Reads items separated by commas, up to and including `close`.
    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a list in parentheses, and says whether it ends with `...`.
    fn variadic_list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<(Vec<T>, bool)> {
        self.expect("(")?;
        let mut items = Vec::new();
        let entries = self.list(")", |parser| {
            if parser.keyword() == "..." && parser.ahead(1).keyword() == ")" {
                return parser.expect("...");
            }
            item(parser).map(|item| items.push(item))
        })?;
        let is_variadic = entries.len() > items.len();
        Ok((items, is_variadic))
    }

    /// Reads items for as long as the next token is a comma and the one after it is `wanted`.
    fn after_commas<T>(
        &mut self,
        wanted: impl Fn(&Token<'a>) -> bool,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while wanted(self.ahead(1)) && self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Runs `read` one nesting level deeper, or fails at the limit.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.check_depth(1)?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn check_depth(&self, more: u32) -> Parsed<()> {
        if self.depth + more > MAX_DEPTH {
            let what = format_args!("nesting over {MAX_DEPTH} deep");
            return Err(SourceError::unsupported(&self.peek().place.span(), what));
        }
        Ok(())
    }

    /// The place from `start` to the end of the last token that was read.
    fn since(&self, start: Place) -> Place {
        Place { end: self.tokens[self.position.saturating_sub(1)].place.end, ..start }
    }

    fn error(&self, message: impl Into<String>) -> SourceError {
        SourceError::new(&self.peek().place.span(), message)
    }

    fn expected(&self, what: &str) -> SourceError {
        let found = &self.source[self.peek().place.span()];
        match self.peek().kind {
            Kind::End => self.error(format!("the file ends where {what} should be")),
            _ => self.error(format!("expected {what}, found `{found:.40}`")),
        }
    }
}
