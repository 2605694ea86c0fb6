//! Parses and prints Bril's text notation.

use std::fmt::Write;

use phizz_ir::{Module, SourceError, Span, Type};

use super::syntax::{Arg, Func, Instr, Ty};
use super::types::{CHAR, is_char, name_of, parse_argument};
use crate::names::commas;
use crate::{Parsed, Stated, StatedRun, span_of};

const MAX_POINTER_DEPTH: usize = 100;

/// The characters that are written with a backslash.
const ESCAPES: [(&str, char); 8] = [
    ("\\0", '\0'),
    ("\\a", '\x07'),
    ("\\b", '\x08'),
    ("\\t", '\t'),
    ("\\n", '\n'),
    ("\\v", '\x0B'),
    ("\\f", '\x0C'),
    ("\\r", '\r'),
];

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
}

pub(super) fn parse(source: &str) -> Parsed<Vec<Func>> {
    let (mut parser, mut functions) = (Parser { source, rest: source }, Vec::new());
    while !parser.peek().is_empty() {
        functions.push(parser.function()?);
    }
    Ok(functions)
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '%' | '.')
}

impl<'a> Parser<'a> {
    /// The next token, or an empty string at the end of the file.
    fn peek(&mut self) -> &'a str {
        while let Some(comment) = self.rest.trim_start().strip_prefix('#') {
            self.rest = &comment[comment.find('\n').unwrap_or(comment.len())..];
        }
        self.rest = self.rest.trim_start();
        let first = self.rest.chars().next().map_or(0, char::len_utf8);
        let length = match self.rest.chars().next() {
            Some('\'') => self
                .rest
                .char_indices()
                .skip(2)
                .take(2)
                .find(|&(_, c)| c == '\'')
                .map_or(first, |(at, _)| at + 1),
            Some(c) if is_name_char(c) || matches!(c, '@' | '-' | '+') => {
                let starts_number = |c: char| c.is_ascii_digit() || matches!(c, '-' | '+');
                let is_number = self.rest.trim_start_matches('.').starts_with(starts_number);
                let is_end = |c: char| !(is_name_char(c) || is_number && matches!(c, '-' | '+'));
                self.rest[first..].find(is_end).map_or(self.rest.len(), |length| first + length)
            }
            _ => first,
        };
        &self.rest[..length]
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        (self.peek() == token).then(|| self.next()).is_some()
    }

    fn span(&mut self) -> Span {
        let token = self.peek();
        let end = self.source.trim_end().len();
        if token.is_empty() { end..end } else { span_of(self.source, token) }
    }

    fn expected(&mut self, what: &str) -> SourceError {
        let message = match self.peek() {
            "" => format!("the file ends where {what} should be"),
            found => format!("expected {what}, found `{:.40}`", found.escape_debug()),
        };
        SourceError::new(&self.span(), message)
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn name(&mut self, sigil: &str, what: &str) -> Parsed<String> {
        let is_name =
            |name: &&str| name.starts_with(|c: char| c.is_alphabetic() || matches!(c, '_' | '%'));
        let name =
            self.peek().strip_prefix(sigil).filter(is_name).ok_or_else(|| self.expected(what))?;
        self.next();
        Ok(name.to_owned())
    }

    fn annotation(&mut self) -> Parsed<Option<Ty>> {
        if !self.eat(":") {
            return Ok(None);
        }
        let mut depth = 0;
        while depth < MAX_POINTER_DEPTH && self.eat("ptr") {
            self.expect("<")?;
            depth += 1;
        }
        let innermost = Ty::Plain(self.name("", "a type")?);
        (0..depth)
            .try_fold(innermost, |ty, _| {
                self.expect(">").map(|()| Ty::Pointer { ptr: Box::new(ty) })
            })
            .map(Some)
    }

    fn function(&mut self) -> Parsed<Func> {
        if let word @ ("from" | "struct") = self.peek() {
            return Err(SourceError::unsupported(&self.span(), format_args!("`{word}`")));
        }
        let mut function =
            Func { span: self.span(), name: self.name("@", "a function")?, ..Func::default() };
        let has_list = self.eat("(");
        while has_list && !self.eat(")") {
            if !function.args.is_empty() {
                self.expect(",")?;
            }
            let name = self.name("", "a parameter")?;
            function
                .args
                .push(Arg { name, ty: self.annotation()?.ok_or_else(|| self.expected("`:`"))? });
        }
        function.ty = self.annotation()?;
        self.expect("{")?;
        while !self.eat("}") {
            function.instrs.push(self.instr()?);
        }
        Ok(function)
    }

    fn instr(&mut self) -> Parsed<Instr> {
        let mut instr = Instr { span: self.span(), ..Instr::default() };
        if self.peek().starts_with('.') {
            instr.label = Some(self.name(".", "a label")?);
            return self.expect(":").map(|()| instr);
        }
        (instr.op, instr.ty) = (self.name("", "an instruction")?, self.annotation()?);
        if instr.ty.is_some() || self.peek() == "=" {
            self.expect("=")?;
            instr.dest = Some(std::mem::replace(&mut instr.op, self.name("", "an operation")?));
        }
        instr.value = (instr.op == "const").then(|| as_json(self.next()));
        while !self.eat(";") {
            match self.peek().chars().next() {
                Some('@') => instr.funcs.push(self.name("@", "a function")?),
                Some('.') => instr.labels.push(self.name(".", "a label")?),
                _ => instr.args.push(self.name("", "an operand or `;`")?),
            }
        }
        Ok(instr)
    }
}

/// Rewrites a literal as the JSON has it. Only a character differs.
fn as_json(literal: &str) -> String {
    let Some(quoted) = literal.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) else {
        return literal.to_owned();
    };
    let escape = ESCAPES.iter().find(|row| row.0 == quoted);
    serde_json::Value::from(escape.map_or(quoted.to_owned(), |row| row.1.to_string())).to_string()
}

fn as_text(literal: &str) -> String {
    match serde_json::from_str::<char>(literal) {
        Ok(c) if let Some((escape, _)) = ESCAPES.iter().find(|row| row.1 == c) => {
            format!("'{escape}'")
        }
        Ok(c) => format!("'{c}'"),
        Err(_) => literal.to_owned(),
    }
}

/// The call of `@main` that an `ARGS:` comment gives.
pub(super) fn stated_run(source: &str, module: &Module) -> Parsed<Option<StatedRun>> {
    let line =
        source.lines().find_map(|line| line.split_once('#')?.1.trim_start().strip_prefix("ARGS:"));
    let Some((line, function)) = line.zip(module.function_named("main")) else { return Ok(None) };
    let (words, types) =
        (Vec::from_iter(line.split_whitespace()), module.functions[function].param_types());
    let arguments: Option<Vec<u128>> =
        types.clone().zip(&words).map(|(ty, word)| parse_argument(ty, word)).collect();
    let arguments = arguments.filter(|_| words.len() == types.len()).ok_or_else(|| {
        let name = |ty: Type| name_of(if is_char(ty) { CHAR } else { ty }).unwrap_or("ptr");
        let types = commas(types.map(|ty| name(ty).to_owned()));
        SourceError::new(
            &span_of(source, line),
            format!("these are not arguments for `@main({types})`"),
        )
    })?;
    Ok(Some(StatedRun { function, arguments, results: Stated::Nothing }))
}

pub(super) fn print(functions: &[Func]) -> String {
    let annotation = |ty: &Option<Ty>| ty.as_ref().map_or(String::new(), |ty| format!(": {ty}"));
    let mut text = String::new();
    for function in functions {
        let params = commas(function.args.iter().map(|Arg { name, ty }| format!("{name}: {ty}")));
        let params = if params.is_empty() { params } else { format!("({params})") };
        let _ = writeln!(
            text,
            "{}@{}{params}{} {{",
            if text.is_empty() { "" } else { "\n" },
            function.name,
            annotation(&function.ty)
        );
        for instr in &function.instrs {
            let dest = instr
                .dest
                .as_ref()
                .map_or(String::new(), |dest| format!("{dest}{} = ", annotation(&instr.ty)));
            let lists =
                [(" @", &instr.funcs), (" ", &instr.args), (" .", &instr.labels)].into_iter();
            let operands = lists
                .flat_map(|(sigil, names)| names.iter().map(move |name| format!("{sigil}{name}")));
            let operands: String = operands
                .chain(instr.value.iter().map(|value| format!(" {}", as_text(value))))
                .collect();
            let _ = match &instr.label {
                Some(label) => writeln!(text, ".{label}:"),
                None => writeln!(text, "  {dest}{}{operands};", instr.op),
            };
        }
        text += "}\n";
    }
    text
}
