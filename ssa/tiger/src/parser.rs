//! Parses Tiger by recursive descent.
//!
//! The parser limits the height of the tree, so code that walks the tree can recurse without overflowing
//! the stack.

use phizz_ir::{SourceError, Span};

use super::MAX_NESTING;
use super::ast::{Decl, Expr, ExprKind, FunctionDecl, Name, Operator, Program};
use super::lexer::{Lexer, Token};

type Parsed<T> = Result<T, SourceError>;

/// Reads a program. Names and types are checked when it is [lowered](super::lower).
pub fn parse(text: &str) -> Parsed<Program> {
    let mut lexer = Lexer::new(text);
    let (token, span) = lexer.next()?;
    let mut parser = Parser { text, lexer, token, span, consumed: 0, depth: 0, deepest: 0 };
    let program = match parser.decls()? {
        decls if decls.is_empty() => Program::Expression(parser.expr()?),
        decls => Program::Declarations(decls),
    };
    if parser.token != Token::End {
        return Err(parser.expected("the end of the program"));
    }
    Ok(program)
}

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    token: Token<'a>,
    span: Span,
    /// Where the previous token ended.
    consumed: usize,
    /// The level of the expression being read.
    depth: usize,
    /// The level of the deepest leaf in the operand being read.
    deepest: usize,
}

impl Parser<'_> {
    fn decls(&mut self) -> Parsed<Vec<Decl>> {
        let mut decls = Vec::new();
        loop {
            decls.push(if self.eat("type")? {
                self.type_decl()?
            } else if self.eat("var")? {
                let (name, ty) = (self.name()?, self.annotation()?);
                Decl::Var { name, ty, init: self.after(":=")? }
            } else if self.eat("function")? {
                Decl::Function(self.function()?)
            } else {
                return Ok(decls);
            });
        }
    }

    fn type_decl(&mut self) -> Parsed<Decl> {
        let name = self.name()?;
        self.expect("=")?;
        let is_array = self.eat("array")?;
        if is_array {
            self.expect("of")?;
        }
        Ok(Decl::Type { name, is_array, of: self.name()? })
    }

    fn function(&mut self) -> Parsed<FunctionDecl> {
        let name = self.name()?;
        self.expect("(")?;
        let params = self.list(",", ")", |parser| {
            let name = parser.name()?;
            parser.expect(":")?;
            Ok((name, parser.name()?))
        })?;
        let result = self.annotation()?;
        Ok(FunctionDecl { name, params, result, body: self.after("=")? })
    }

    fn annotation(&mut self) -> Parsed<Option<Name>> {
        if self.eat(":")? { self.name().map(Some) } else { Ok(None) }
    }

    fn expr(&mut self) -> Parsed<Expr> {
        self.binary(0)
    }

    /// An expression that follows `keyword`.
    fn after(&mut self, keyword: &'static str) -> Parsed<Expr> {
        self.expect(keyword)?;
        self.expr()
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed<Expr> {
        let start = self.span.start;
        self.depth += 1;
        let beside = std::mem::replace(&mut self.deepest, self.depth - 1);
        self.deepen()?;
        let mut lhs = self.operand()?;
        let mut compared = false;
        while let Some(operator) = self.operator().filter(|operator| operator.precedence() > floor)
        {
            if operator.is_comparison() && std::mem::replace(&mut compared, true) {
                return Err(SourceError::new(
                    &self.span,
                    "comparisons do not chain; add parentheses",
                ));
            }
            self.deepen()?;
            self.advance()?;
            let rhs = self.binary(operator.precedence())?;
            lhs = self.node(start, ExprKind::Binary(operator, lhs, rhs));
        }
        self.depth -= 1;
        self.deepest = self.deepest.max(beside);
        Ok(lhs)
    }

    /// Records that the operand read so far gets one more node above it, and checks the nesting limit.
    fn deepen(&mut self) -> Parsed<()> {
        self.deepest += 1;
        if self.deepest > MAX_NESTING {
            let message = format!("expressions nest more than {MAX_NESTING} deep");
            return Err(SourceError::new(&self.span, message));
        }
        Ok(())
    }

    fn operator(&self) -> Option<Operator> {
        Operator::ALL.into_iter().find(|operator| self.token == Token::Fixed(operator.symbol()))
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let start = self.span.start;
        let kind = match self.token {
            Token::Name(_) => return self.named(),
            Token::Int(magnitude) => self.int(magnitude.into())?,
            Token::String(ref mut bytes) => {
                let bytes = std::mem::take(bytes);
                self.advance()?;
                ExprKind::String(bytes)
            }
            Token::Fixed(first @ ("-" | "(" | "if" | "while" | "for" | "break" | "let")) => {
                self.advance()?;
                self.compound(first)?
            }
            _ => return Err(self.expected("an expression")),
        };
        Ok(self.node(start, kind))
    }

    fn int(&mut self, number: i128) -> Parsed<ExprKind> {
        let number = i64::try_from(number)
            .map_err(|_| SourceError::new(&self.span, "this does not fit in 64 bits, signed"))?;
        self.advance()?;
        Ok(ExprKind::Int(number))
    }

    /// The rest of the expression that `first` began.
    fn compound(&mut self, first: &str) -> Parsed<ExprKind> {
        Ok(match (first, &self.token) {
            ("-", &Token::Int(magnitude)) => self.int(-i128::from(magnitude))?,
            ("-", _) => ExprKind::Negate(self.binary(u8::MAX)?),
            ("(", _) => match <[Expr; 1]>::try_from(self.list(";", ")", Self::expr)?) {
                Ok([only]) => *only.kind,
                Err(items) => ExprKind::Sequence(items),
            },
            ("if", _) => {
                let (condition, then) = (self.expr()?, self.after("then")?);
                let otherwise = if self.eat("else")? { Some(self.expr()?) } else { None };
                ExprKind::If { condition, then, otherwise }
            }
            ("while", _) => ExprKind::While { condition: self.expr()?, body: self.after("do")? },
            ("for", _) => ExprKind::For {
                counter: self.name()?,
                from: self.after(":=")?,
                to: self.after("to")?,
                body: self.after("do")?,
            },
            ("let", _) => {
                let decls = self.decls()?;
                self.expect("in")?;
                ExprKind::Let { decls, body: self.list(";", "end", Self::expr)? }
            }
            _ => ExprKind::Break,
        })
    }

    /// Reads an expression that starts with a name: a call, a new array, a variable, an element or an
    /// assignment.
    fn named(&mut self) -> Parsed<Expr> {
        let start = self.span.start;
        let name = self.name()?;
        if self.eat("(")? {
            let arguments = self.list(",", ")", Self::expr)?;
            return Ok(self.node(start, ExprKind::Call { callee: name, arguments }));
        }
        let mut place = self.node(start, ExprKind::Variable(name));
        while self.eat("[")? {
            self.deepen()?;
            let index = self.expr()?;
            self.expect("]")?;
            if let ExprKind::Variable(ty) = &*place.kind
                && self.eat("of")?
            {
                let kind = ExprKind::NewArray { ty: ty.clone(), length: index, fill: self.expr()? };
                return Ok(self.node(start, kind));
            }
            place = self.node(start, ExprKind::Index { array: place, index });
        }
        if self.eat(":=")? {
            let value = self.expr()?;
            place = self.node(start, ExprKind::Assign { target: place, value });
        }
        Ok(place)
    }

    /// Items with `separator` between them, up to and including `close`.
    fn list<T>(
        &mut self,
        separator: &'static str,
        close: &'static str,
        item: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            if !items.is_empty() && !self.eat(separator)? {
                return Err(self.expected(&format!("`{separator}` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self) -> Parsed<Name> {
        let Token::Name(text) = self.token else { return Err(self.expected("a name")) };
        let name = Name { text: text.to_owned(), span: self.span.clone() };
        self.advance()?;
        Ok(name)
    }

    fn node(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind: Box::new(kind), span: start..self.consumed }
    }

    fn expect(&mut self, fixed: &'static str) -> Parsed<()> {
        if self.eat(fixed)? { Ok(()) } else { Err(self.expected(&format!("`{fixed}`"))) }
    }

    fn eat(&mut self, fixed: &'static str) -> Parsed<bool> {
        let found = self.token == Token::Fixed(fixed);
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
        let message = match self.token {
            Token::Fixed("{" | "." | "nil") => "records are not supported".to_owned(),
            Token::End => format!("expected {what}, found the end of the file"),
            _ => format!("expected {what}, found `{:.40}`", &self.text[self.span.clone()]),
        };
        SourceError::new(&self.span, message)
    }
}
