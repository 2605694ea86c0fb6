//! Parses tokens into a [`syntax`](super::syntax) tree. The grammar does not nest, so no input can
//! overflow the stack.

use super::VERSION;
use super::layouts::Layouts;
use super::lexer::{Lexer, Token, parse_number};
use super::syntax::{Block, Datum, File, Function, Global, Inst, Name, Operand, OperandKind};
use crate::{Linkage, Op, Operation, SourceError, Span, Type, did_you_mean};

type Parsed<T> = Result<T, SourceError>;

pub(super) fn parse(text: &str) -> Parsed<File<'_>> {
    let mut lexer = Lexer::new(text);
    let (token, span) = lexer.next()?;
    Parser { text, lexer, token, span, consumed: 0, layouts: Layouts::default() }.file()
}

/// The bits of a literal of type `ty`.
pub(super) fn fit(ty: Type, negative: bool, magnitude: u128, span: &Span) -> Parsed<u128> {
    ty.from_number(negative, magnitude).ok_or_else(|| {
        let sign = if negative { "-" } else { "" };
        SourceError::new(span, format!("{sign}{magnitude} does not fit in {ty}"))
    })
}

pub(super) fn float(ty: Type, text: &str, span: &Span) -> Parsed<u128> {
    ty.parse(text)
        .ok_or_else(|| SourceError::new(span, format!("`{text:.40}` is not a number of type {ty}")))
}

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    token: Token<'a>,
    span: Span,
    /// Where the previous token ended.
    consumed: usize,
    layouts: Layouts<'a>,
}

impl<'a> Parser<'a> {
    fn file(mut self) -> Parsed<File<'a>> {
        let mut file = File::default();
        self.skip_line_ends()?;
        if self.eat(Token::Word("version"))? {
            self.version()?;
        }
        while self.token != Token::End {
            let exported = self.eat(Token::Word("export"))?;
            let linkage = if exported { Linkage::Exported } else { Linkage::Internal };
            let is_pure = self.eat(Token::Word("pure"))?;
            if self.eat(Token::Word("func"))? {
                file.functions.push(Function { is_pure, ..self.function(linkage)? });
            } else if is_pure {
                return Err(self.expected("`func`"));
            } else if self.eat(Token::Word("global"))? {
                file.globals.push(self.global(linkage)?);
            } else if exported {
                return Err(self.expected("`func` or `global`"));
            } else if self.eat(Token::Word("class"))? {
                file.globals.push(self.class()?);
            } else if self.eat(Token::Word("type"))? {
                self.aggregate()?;
            } else {
                return Err(self.expected("`func`, `global`, `class` or `type`"));
            }
            self.end_line()?;
        }
        Ok(file)
    }

    fn version(&mut self) -> Parsed<()> {
        let span = self.span.clone();
        let version = self.size()?;
        if !(1..=VERSION).contains(&version) {
            let message =
                format!("this is format version {version}; this phizz reads version {VERSION}");
            return Err(SourceError::new(&span, message));
        }
        self.end_line()
    }

    fn global(&mut self, linkage: Linkage) -> Parsed<Global<'a>> {
        let name = self.symbol()?;
        let data = if self.eat(Token::Punct('='))? { self.list(Self::datum)? } else { Vec::new() };
        Ok(Global { name, linkage, data, class: None })
    }

    fn class(&mut self) -> Parsed<Global<'a>> {
        let name = self.symbol()?;
        let parent = self.eat(Token::Word("extends"))?.then(|| self.symbol()).transpose()?;
        let methods =
            if self.eat(Token::Punct('='))? { self.list(Self::symbol)? } else { Vec::new() };
        Ok(Global {
            name,
            linkage: Linkage::Internal,
            data: Vec::new(),
            class: Some((parent, methods)),
        })
    }

    /// `name = {field: type, …}` or `name = [length: type]`
    fn aggregate(&mut self) -> Parsed<()> {
        let name = self.word("the type's name")?;
        if is_reserved(name.text) {
            return Err(SourceError::new(&name.span, format!("`{}` is a type already", name.text)));
        }
        self.expect('=')?;
        if self.token == Token::Punct('[') {
            let (length, element) = self.pair(Self::size, Self::member_type)?;
            return self.layouts.declare(&name, vec![("", element)], Some(length));
        }
        self.expect('{')?;
        self.skip_line_ends()?;
        let fields = self.list(|parser| {
            let field = parser.word("a field's name")?;
            parser.expect(':')?;
            Ok((field.text, parser.member_type()?))
        })?;
        self.skip_line_ends()?;
        self.expect('}')?;
        self.layouts.declare(&name, fields, None)
    }

    fn member_type(&mut self) -> Parsed<usize> {
        match self.token {
            Token::Word(word)
                if word != "mem" && looks_like_type(word) && !self.layouts.has(word) =>
            {
                self.ty().map(|ty| self.layouts.scalar(ty))
            }
            _ => self.word("a type").and_then(|name| self.layouts.find(&name)),
        }
    }

    /// Reads a number, `sizeof` or `offsetof`, and returns whether it is negative and its magnitude. The
    /// caller must consume the last token.
    fn magnitude(&mut self) -> Parsed<Option<(bool, u128)>> {
        let Token::Word(word) = self.token else { return Ok(None) };
        if word != "sizeof" && word != "offsetof" {
            return Ok(parse_number(word));
        }
        self.advance()?;
        let Token::Word(text) = self.token else {
            return Err(self.expected("a declared type, or a member of one"));
        };
        let (size, offset) = self.layouts.locate(&Name { text, span: self.span.clone() })?;
        Ok(Some((false, if word == "sizeof" { size } else { offset }.into())))
    }

    fn datum(&mut self) -> Parsed<Datum<'a>> {
        if self.eat(Token::Word("zero"))? {
            return Ok(Datum::Plain(crate::Datum::Zero(self.size()?)));
        }
        if self.eat(Token::Word("unset"))? {
            return Ok(Datum::Plain(crate::Datum::Unset(self.size()?)));
        }
        let (span, ty) = (self.span.clone(), self.ty()?);
        if ty.is_vector() {
            return Err(SourceError::new(&span, "a global lists the lanes of a vector one by one"));
        }
        if ty == Type::Ptr && self.eat(Token::Word("null"))? {
            return Ok(Datum::Plain(crate::Datum::Int(ty, 0)));
        }
        if ty != Type::Ptr || !matches!(self.token, Token::Symbol(_)) {
            return Ok(Datum::Plain(crate::Datum::Int(ty, self.number(ty)?)));
        }
        let symbol = self.symbol()?;
        let subtract = self.eat(Token::Punct('-'))?;
        let has_offset = subtract || self.eat(Token::Punct('+'))?;
        let offset = if has_offset { self.number(Type::I64)? as i64 } else { 0 };
        Ok(Datum::Address(symbol, if subtract { offset.wrapping_neg() } else { offset }))
    }

    fn function(&mut self, linkage: Linkage) -> Parsed<Function<'a>> {
        let name = self.symbol()?;
        let params = self.parenthesized(|parser| {
            let name = parser.value_name()?;
            parser.expect(':')?;
            let is_restricted = parser.eat(Token::Word("restrict"))?;
            Ok((name, parser.ty()?, is_restricted))
        })?;
        let result_types = if self.eat(Token::Arrow)? { self.list(Self::ty)? } else { Vec::new() };
        self.skip_line_ends()?;
        self.expect('{')?;
        self.skip_line_ends()?;
        let mut function = Function {
            name,
            linkage,
            is_pure: false,
            params,
            result_types,
            slots: Vec::new(),
            blocks: Vec::new(),
        };
        while !self.eat(Token::Punct('}'))? {
            self.line(&mut function)?;
        }
        Ok(function)
    }

    fn line(&mut self, function: &mut Function<'a>) -> Parsed<()> {
        let is_label = self.lexer.clone().next().is_ok_and(|(next, _)| next == Token::Punct(':'));
        match self.token {
            Token::End => {
                return Err(self.expected(&format!("`}}` to close @{}", function.name.text)));
            }
            Token::Word(_) if is_label => {
                function.blocks.push(Block { label: Some(self.label()?), insts: Vec::new() });
                self.expect(':')?;
                return self.skip_line_ends();
            }
            Token::Word("slot") => {
                self.advance()?;
                let Token::Slot(text) = self.token else { return Err(self.expected("a `$name`")) };
                function.slots.push((self.name(text)?, self.size()?));
            }
            _ => {
                if function.blocks.is_empty() {
                    function.blocks.push(Block { label: None, insts: Vec::new() });
                }
                let inst = self.inst()?;
                function.blocks.last_mut().expect("a block was just added").insts.push(inst);
            }
        }
        if self.token == Token::Punct('}') { Ok(()) } else { self.end_line() }
    }

    fn inst(&mut self) -> Parsed<Inst<'a>> {
        let start = self.span.start;
        let mut results = Vec::new();
        if let Token::Value(_) = self.token {
            results = self.list(|parser| {
                let name = parser.value_name()?;
                Ok((name, if parser.eat(Token::Punct(':'))? { Some(parser.ty()?) } else { None }))
            })?;
            self.expect('=')?;
        }
        let Operation { op, flags } = self.operation()?;
        let mut inst =
            Inst { span: 0..0, results, op, flags, operands: Vec::new(), labels: Vec::new() };
        self.arguments(&mut inst)?;
        inst.span = start..self.consumed;
        Ok(inst)
    }

    fn operation(&mut self) -> Parsed<Operation> {
        let Token::Word(name) = self.token else { return Err(self.expected("an operation")) };
        let Some(operation) = Operation::from_name(name) else {
            let hint = match parse_number(name) {
                Some(_) => format!("; to assign a constant, write `copy {name}`"),
                None => did_you_mean(name, Op::ALL.iter().map(|op| op.name())),
            };
            return Err(SourceError::new(&self.span, format!("unknown operation `{name}`{hint}")));
        };
        if let Some(word) = (operation.flags - operation.op.allowed_flags()).words().next() {
            let message = format!("`{}` may not have the flag `{word}`", operation.op.name());
            return Err(SourceError::new(&self.span, message));
        }
        self.advance()?;
        Ok(operation)
    }

    fn arguments(&mut self, inst: &mut Inst<'a>) -> Parsed<()> {
        match inst.op {
            Op::Jump => inst.labels.push(self.label()?),
            Op::Branch => {
                inst.operands.push(self.operand()?);
                for _ in 0..2 {
                    self.expect(',')?;
                    inst.labels.push(self.label()?);
                }
            }
            Op::Try => {
                inst.labels.push(self.label()?);
                self.expect(',')?;
                inst.labels.push(self.label()?);
            }
            Op::Switch => {
                inst.operands.push(self.operand()?);
                self.expect(',')?;
                inst.labels.push(self.label()?);
                while self.eat_comma()? {
                    let (case, target) = self.pair(Self::operand, Self::label)?;
                    inst.operands.push(case);
                    inst.labels.push(target);
                }
            }
            op if op.is_call() => {
                inst.operands.push(self.operand()?);
                inst.operands.extend(self.parenthesized(Self::operand)?);
            }
            _ if matches!(self.token, Token::LineEnd | Token::End | Token::Punct('}')) => {}
            Op::Phi => {
                let inputs = self.list(|parser| parser.pair(Self::label, Self::operand))?;
                (inst.labels, inst.operands) = inputs.into_iter().unzip();
            }
            _ => inst.operands = self.list(Self::operand)?,
        }
        Ok(())
    }

    fn operand(&mut self) -> Parsed<Operand<'a>> {
        let start = self.span.start;
        let mut ty = match self.token {
            Token::Word(word) if looks_like_type(word) => Some(self.ty()?),
            _ => None,
        };
        let kind = match self.token {
            Token::Value(name) => OperandKind::Value(name),
            Token::Symbol(name) => OperandKind::Symbol(name),
            Token::Slot(name) => OperandKind::Slot(name),
            Token::Word("unset") => OperandKind::Unset,
            Token::Word("poison") => OperandKind::Poison,
            Token::Word(word @ ("null" | "false" | "true")) => {
                ty = ty.or(Some(if word == "null" { Type::Ptr } else { Type::I1 }));
                OperandKind::Number {
                    negative: false,
                    magnitude: (word == "true").into(),
                    text: None,
                }
            }
            Token::Word(word)
                if parse_number(word).is_none() && Type::F64.parse(word).is_some() =>
            {
                OperandKind::Float(word)
            }
            _ => {
                let wanted = "an operand, such as `%x` or a number of up to 128 bits";
                let text =
                    Some(&self.text[self.span.clone()]).filter(|t| parse_number(t).is_some());
                let (negative, magnitude) =
                    self.magnitude()?.ok_or_else(|| self.expected(wanted))?;
                OperandKind::Number { negative, magnitude, text }
            }
        };
        self.advance()?;
        Ok(Operand { span: start..self.consumed, ty, kind })
    }

    fn ty(&mut self) -> Parsed<Type> {
        let ty = match self.token {
            Token::Word(word) if let Some(ty) = Type::from_name(word) => ty,
            Token::Word(word) if looks_like_type(word) => {
                let message = match word.split_once('x').and_then(|(lane, _)| Type::from_name(lane))
                {
                    Some(_) => format!(
                        "a vector has 1 to {} lanes, of integers or floats",
                        Type::MAX_LANES
                    ),
                    None => format!("an integer has 1 to {} bits", Type::MAX_WIDTH),
                };
                return Err(SourceError::new(&self.span, message));
            }
            _ => return Err(self.expected("a type, such as `i32` or `ptr`")),
        };
        self.advance()?;
        Ok(ty)
    }

    fn number(&mut self, ty: Type) -> Parsed<u128> {
        if let (Type::Float(_), Token::Word(word)) = (ty, self.token) {
            let bits = float(ty, word, &self.span)?;
            return self.advance().map(|()| bits);
        }
        let (negative, magnitude) = self.magnitude()?.ok_or_else(|| self.expected("a number"))?;
        let bits = fit(ty, negative, magnitude, &self.span)?;
        self.advance()?;
        Ok(bits)
    }

    fn size(&mut self) -> Parsed<u32> {
        if matches!(self.token, Token::Word(word) if word.starts_with('-')) {
            return Err(self.expected("a number that is not negative"));
        }
        Ok(self.number(Type::I32)? as u32)
    }

    fn symbol(&mut self) -> Parsed<Name<'a>> {
        let Token::Symbol(text) = self.token else { return Err(self.expected("an `@name`")) };
        self.name(text)
    }

    fn value_name(&mut self) -> Parsed<Name<'a>> {
        let Token::Value(text) = self.token else { return Err(self.expected("a `%name`")) };
        self.name(text)
    }

    fn label(&mut self) -> Parsed<Name<'a>> {
        self.word("a block's label")
    }

    fn word(&mut self, what: &str) -> Parsed<Name<'a>> {
        match self.token {
            Token::Word(text) if !text.starts_with('-') => self.name(text),
            _ => Err(self.expected(what)),
        }
    }

    fn name(&mut self, text: &'a str) -> Parsed<Name<'a>> {
        let span = self.span.clone();
        self.advance()?;
        Ok(Name { text, span })
    }

    /// `[first: second]`
    fn pair<A, B>(
        &mut self,
        first: fn(&mut Self) -> Parsed<A>,
        second: fn(&mut Self) -> Parsed<B>,
    ) -> Parsed<(A, B)> {
        self.expect('[')?;
        let first = first(self)?;
        self.expect(':')?;
        let second = second(self)?;
        self.expect(']')?;
        Ok((first, second))
    }

    fn parenthesized<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect('(')?;
        self.skip_line_ends()?;
        let mut items = Vec::new();
        while self.token != Token::Punct(')') {
            items.push(item(self)?);
            self.skip_line_ends()?;
            if !self.eat_comma()? {
                break;
            }
        }
        self.expect(')')?;
        Ok(items)
    }

    /// One or more items with commas between them.
    fn list<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_comma()? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A line may break after a comma.
    fn eat_comma(&mut self) -> Parsed<bool> {
        let found = self.eat(Token::Punct(','))?;
        if found {
            self.skip_line_ends()?;
        }
        Ok(found)
    }

    fn end_line(&mut self) -> Parsed<()> {
        if !matches!(self.token, Token::LineEnd | Token::End) {
            return Err(self.expected("the end of the line"));
        }
        self.skip_line_ends()
    }

    fn skip_line_ends(&mut self) -> Parsed<()> {
        while self.eat(Token::LineEnd)? {}
        Ok(())
    }

    fn expect(&mut self, punct: char) -> Parsed<()> {
        if self.eat(Token::Punct(punct))? {
            Ok(())
        } else {
            Err(self.expected(&format!("`{punct}`")))
        }
    }

    fn eat(&mut self, token: Token<'_>) -> Parsed<bool> {
        let found = self.token == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn advance(&mut self) -> Parsed<()> {
        self.consumed = self.span.end;
        (self.token, self.span) = self.lexer.next()?;
        Ok(())
    }

    fn expected(&self, what: &str) -> SourceError {
        let found = match self.token {
            Token::LineEnd => "the end of the line".to_owned(),
            Token::End => "the end of the file".to_owned(),
            _ => format!("`{:.40}`", &self.text[self.span.clone()]),
        };
        SourceError::new(&self.span, format!("expected {what}, found {found}"))
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a struct or an array may not have this name. It may have that of a float or a vector.
fn is_reserved(word: &str) -> bool {
    word == "ptr" || word == "mem" || word.strip_prefix('i').is_some_and(is_digits)
}

fn looks_like_type(word: &str) -> bool {
    let lane =
        word.split_once('x').filter(|(_, count)| is_digits(count)).map_or(word, |(lane, _)| lane);
    is_reserved(lane) || Type::from_name(lane).is_some()
}
