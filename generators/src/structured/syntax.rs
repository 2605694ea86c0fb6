//! Provides shorthand for building Tiger syntax trees.

use phizz_tiger::ast::{Decl, Expr, ExprKind, Operator};

/// Builds a literal from the low 64 bits of `number`.
pub(super) fn int(number: i128) -> Expr {
    ExprKind::Int(number as i64).into()
}

pub(super) fn variable(name: &str) -> Expr {
    ExprKind::Variable(name.into()).into()
}

pub(super) fn binary(operator: Operator, lhs: Expr, rhs: Expr) -> Expr {
    ExprKind::Binary(operator, lhs, rhs).into()
}

pub(super) fn assign(target: Expr, value: Expr) -> Expr {
    ExprKind::Assign { target, value }.into()
}

pub(super) fn choice(condition: Expr, then: Expr, otherwise: Option<Expr>) -> Expr {
    ExprKind::If { condition, then, otherwise }.into()
}

pub(super) fn call(name: &str, arguments: Vec<Expr>) -> Expr {
    ExprKind::Call { callee: name.into(), arguments }.into()
}

pub(super) fn sequence(mut items: Vec<Expr>) -> Expr {
    if items.len() == 1 { items.remove(0) } else { ExprKind::Sequence(items).into() }
}

pub(super) fn var(name: &str, init: Expr) -> Decl {
    Decl::Var { name: name.into(), ty: None, init }
}

/// `let var name := init in body end`
pub(super) fn with(name: &str, init: Expr, body: Vec<Expr>) -> Expr {
    ExprKind::Let { decls: vec![var(name, init)], body }.into()
}

/// Combines two values asymmetrically, so that swapping them changes the result.
pub(super) fn hash(total: Expr, value: Expr) -> Expr {
    binary(Operator::Add, binary(Operator::Mul, total, int(31)), value)
}

/// Builds the remainder of a variable, for which Tiger has no operator. It has the variable's sign.
pub(super) fn remainder(name: &str, divisor: i128) -> Expr {
    let quotient = binary(Operator::Div, variable(name), int(divisor));
    binary(Operator::Sub, variable(name), binary(Operator::Mul, quotient, int(divisor)))
}
