//! Simplifies a Tiger program's source.
//!
//! A node is identified by its span in the original text, which edits to other nodes do not change.
//! Edits ignore types, because lowering rejects any candidate that is no longer well typed.

use phizz_ir::Span;
use phizz_tiger::ast::{Decl, Expr, ExprKind, Program};

use super::{Context, Edit, edit};

fn parts(expr: &mut Expr) -> Vec<&mut Expr> {
    match &mut *expr.kind {
        ExprKind::Int(_) | ExprKind::String(_) | ExprKind::Variable(_) | ExprKind::Break => {
            Vec::new()
        }
        ExprKind::Negate(operand) => vec![operand],
        ExprKind::Index { array: a, index: b }
        | ExprKind::Assign { target: a, value: b }
        | ExprKind::Binary(_, a, b)
        | ExprKind::NewArray { length: a, fill: b, .. }
        | ExprKind::While { body: a, condition: b } => vec![a, b],
        ExprKind::Call { arguments: items, .. } | ExprKind::Sequence(items) => {
            items.iter_mut().collect()
        }
        ExprKind::If { condition, then, otherwise } => {
            [then].into_iter().chain(otherwise).chain([condition]).collect()
        }
        ExprKind::For { from, to, body, .. } => vec![body, from, to],
        ExprKind::Let { decls, body } => body.iter_mut().chain(bodies(decls)).collect(),
    }
}

fn bodies(decls: &mut [Decl]) -> impl Iterator<Item = &mut Expr> {
    decls.iter_mut().filter_map(|decl| match decl {
        Decl::Type { .. } => None,
        Decl::Var { init, .. } => Some(init),
        Decl::Function(function) => Some(&mut function.body),
    })
}

/// Visits each expression before its parts, until `visit` has an answer.
fn find<T>(program: &mut Program, mut visit: impl FnMut(&mut Expr) -> Option<T>) -> Option<T> {
    let mut pending: Vec<&mut Expr> = match program {
        Program::Expression(expr) => vec![expr],
        Program::Declarations(decls) => bodies(decls).collect(),
    };
    while let Some(expr) = pending.pop() {
        if let found @ Some(_) = visit(expr) {
            return found;
        }
        pending.extend(parts(expr).into_iter().rev());
    }
    None
}

/// Creates an edit for each span that `spans` yields for some expression. The edit applies `change`
/// to the first expression that accepts that span.
fn edits(
    context: &Context<'_>,
    spans: impl Fn(&mut Expr) -> Vec<Span>,
    change: fn(&mut Expr, &Span) -> Option<()>,
) -> Vec<Edit> {
    let mut found = Vec::new();
    if let Some(mut program) = context.file.source.clone() {
        find(&mut program, |expr| -> Option<()> {
            found.extend(spans(expr));
            None
        });
    }
    found
        .into_iter()
        .map(|span| edit(move |file| find(file.source.as_mut()?, |expr| change(expr, &span))))
        .collect()
}

fn statements(expr: &mut Expr) -> Option<&mut Vec<Expr>> {
    match &mut *expr.kind {
        ExprKind::Sequence(items) | ExprKind::Let { body: items, .. } => Some(items),
        _ => None,
    }
}

pub(super) fn drop_statements(context: &Context<'_>) -> Vec<Edit> {
    let spans = |expr: &mut Expr| {
        statements(expr).into_iter().flatten().map(|item| item.span.clone()).collect()
    };
    edits(context, spans, |expr, span| {
        let items = statements(expr)?;
        items.iter().position(|item| item.span == *span).map(|index| drop(items.remove(index)))
    })
}

fn name_of(decl: &Decl) -> Span {
    match decl {
        Decl::Type { name, .. } | Decl::Var { name, .. } => name.span.clone(),
        Decl::Function(function) => function.name.span.clone(),
    }
}

fn remove(decls: &mut Vec<Decl>, span: &Span) -> Option<()> {
    decls.iter().position(|decl| name_of(decl) == *span).map(|index| drop(decls.remove(index)))
}

pub(super) fn drop_declarations(context: &Context<'_>) -> Vec<Edit> {
    let spans = |expr: &mut Expr| {
        if let ExprKind::Let { decls, .. } = &*expr.kind {
            decls.iter().map(name_of).collect()
        } else {
            Vec::new()
        }
    };
    let mut all = edits(context, spans, |expr, span| {
        if let ExprKind::Let { decls, .. } = &mut *expr.kind { remove(decls, span) } else { None }
    });
    if let Some(Program::Declarations(decls)) = &context.file.source {
        all.extend(decls.iter().map(name_of).map(|span| {
            edit(move |file| {
                if let Some(Program::Declarations(decls)) = &mut file.source {
                    remove(decls, &span)
                } else {
                    None
                }
            })
        }));
    }
    all
}

pub(super) fn replace_by_literal(context: &Context<'_>) -> Vec<Edit> {
    let spans = |expr: &mut Expr| match *expr.kind {
        ExprKind::Int(0 | 1)
        | ExprKind::Assign { .. }
        | ExprKind::While { .. }
        | ExprKind::For { .. } => Vec::new(),
        _ => vec![expr.span.clone()],
    };
    edits(context, spans, |expr, span| (expr.span == *span).then(|| *expr.kind = ExprKind::Int(1)))
}

pub(super) fn replace_by_part<const INDEX: usize>(context: &Context<'_>) -> Vec<Edit> {
    let spans = |expr: &mut Expr| {
        Vec::from_iter(Some(expr.span.clone()).filter(|_| parts(expr).len() > INDEX))
    };
    edits(context, spans, |expr, span| {
        if expr.span != *span {
            return None;
        }
        *expr = parts(expr).get(INDEX).map(|part| (**part).clone())?;
        Some(())
    })
}
