//! Writes a Tiger tree as source that parses back to the same tree.

use std::fmt::{self, Display, Formatter};

use super::ast::{Decl, Expr, ExprKind, Name, Program};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::default();
        match self {
            Program::Expression(expr) => printer.expr(expr),
            Program::Declarations(decls) => {
                for (index, decl) in decls.iter().enumerate() {
                    let gap = if matches!(decl, Decl::Function(_)) { "\n\n" } else { "\n" };
                    printer.text(if index == 0 { "" } else { gap });
                    printer.decl(decl);
                }
            }
        }
        writeln!(f, "{}", printer.out)
    }
}

#[derive(Default)]
struct Printer {
    out: String,
    indent: usize,
}

impl Printer {
    fn decl(&mut self, decl: &Decl) {
        let annotation =
            |ty: &Option<Name>| ty.as_ref().map_or(String::new(), |t| format!(": {}", t.text));
        match decl {
            Decl::Type { name, is_array, of } => {
                let array = if *is_array { "array of " } else { "" };
                self.text(&format!("type {} = {array}{}", name.text, of.text));
            }
            Decl::Var { name, ty, init } => {
                self.after(&format!("var {}{} := ", name.text, annotation(ty)), init);
            }
            Decl::Function(function) => {
                let params =
                    function.params.iter().map(|(name, ty)| format!("{}: {}", name.text, ty.text));
                let params = params.collect::<Vec<_>>().join(", ");
                let result = annotation(&function.result);
                self.text(&format!("function {}({params}){result} =", function.name.text));
                self.lines(std::slice::from_ref(&function.body), "", Self::expr);
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match &*expr.kind {
            ExprKind::Int(number) => self.text(&number.to_string()),
            ExprKind::String(bytes) => self.string(bytes),
            ExprKind::Variable(name) => self.text(&name.text),
            ExprKind::Index { array, index } => {
                self.expr(array);
                self.after("[", index);
                self.text("]");
            }
            ExprKind::Assign { target, value } => {
                self.expr(target);
                self.after(" := ", value);
            }
            ExprKind::Negate(operand) => {
                self.text("-");
                let is_literal = matches!(*operand.kind, ExprKind::Int(_));
                self.wrapped(operand, is_literal || precedence(operand) < u8::MAX);
            }
            ExprKind::Binary(operator, lhs, rhs) => {
                let level = operator.precedence();
                self.wrapped(lhs, precedence(lhs) < level + u8::from(operator.is_comparison()));
                self.text(&format!(" {} ", operator.symbol()));
                self.wrapped(rhs, precedence(rhs) <= level);
            }
            ExprKind::Call { callee, arguments } => {
                self.text(&format!("{}(", callee.text));
                for (index, argument) in arguments.iter().enumerate() {
                    self.after(if index == 0 { "" } else { ", " }, argument);
                }
                self.text(")");
            }
            ExprKind::NewArray { ty, length, fill } => {
                self.after(&format!("{}[", ty.text), length);
                self.after("] of ", fill);
            }
            ExprKind::Sequence(items) => match &items[..] {
                [] => self.text("()"),
                [only] => self.wrapped(only, precedence(only) < u8::MAX),
                _ => {
                    self.text("(");
                    self.lines(items, ";", Self::expr);
                    self.line(")");
                }
            },
            ExprKind::If { condition, then, otherwise } => {
                self.after("if ", condition);
                self.text(" then ");
                self.wrapped(then, otherwise.is_some() && would_take_else(then));
                if let Some(otherwise) = otherwise {
                    self.after(" else ", otherwise);
                }
            }
            ExprKind::While { condition, body } => {
                self.after("while ", condition);
                self.after(" do ", body);
            }
            ExprKind::For { counter, from, to, body } => {
                self.after(&format!("for {} := ", counter.text), from);
                self.after(" to ", to);
                self.after(" do ", body);
            }
            ExprKind::Break => self.text("break"),
            ExprKind::Let { decls, body } => {
                self.text("let");
                self.lines(decls, "", Self::decl);
                self.line("in");
                self.lines(body, ";", Self::expr);
                self.line("end");
            }
        }
    }

    fn string(&mut self, bytes: &[u8]) {
        self.text("\"");
        for &byte in bytes {
            match byte {
                b'\n' => self.text("\\n"),
                b'"' | b'\\' => self.out.extend(['\\', byte.into()]),
                b' '..=b'~' => self.out.push(byte.into()),
                _ => self.text(&format!("\\{byte:03}")),
            }
        }
        self.text("\"");
    }

    fn wrapped(&mut self, expr: &Expr, parenthesize: bool) {
        self.after(if parenthesize { "(" } else { "" }, expr);
        self.text(if parenthesize { ")" } else { "" });
    }

    fn after(&mut self, text: &str, expr: &Expr) {
        self.text(text);
        self.expr(expr);
    }

    /// Prints each item on its own line, indented by one more level.
    fn lines<T>(&mut self, items: &[T], separator: &str, print: fn(&mut Self, &T)) {
        self.indent += 1;
        for (index, item) in items.iter().enumerate() {
            self.text(if index == 0 { "" } else { separator });
            self.line("");
            print(self, item);
        }
        self.indent -= 1;
    }

    fn line(&mut self, text: &str) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.indent));
        self.text(text);
    }

    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }
}

/// How tightly `expr` binds. A form such as `if`, which extends as far right as it can, has 0.
fn precedence(expr: &Expr) -> u8 {
    use ExprKind::*;
    match &*expr.kind {
        Binary(operator, ..) => operator.precedence(),
        Assign { .. } | NewArray { .. } | If { .. } | While { .. } | For { .. } => 0,
        _ => u8::MAX,
    }
}

/// Whether `expr` ends in an `if` that an `else` written after it would attach to.
fn would_take_else(expr: &Expr) -> bool {
    match &*expr.kind {
        ExprKind::If { otherwise: None, .. } => true,
        ExprKind::If { otherwise: Some(last), .. }
        | ExprKind::Assign { value: last, .. }
        | ExprKind::NewArray { fill: last, .. }
        | ExprKind::While { body: last, .. }
        | ExprKind::For { body: last, .. } => would_take_else(last),
        _ => false,
    }
}
