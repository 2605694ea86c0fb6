//! Finds the variables that *escape*, which means that a nested function uses them.
//!
//! Such a variable must live in memory, where the nested function can reach it.

use rustc_hash::FxHashMap;

use super::ast::{Decl, Expr, ExprKind, Name, Program};

/// The escaping variables of a program. Each is identified by the address of its declaration in the tree.
#[derive(Default)]
pub(super) struct Escapes<'a> {
    /// The 8-byte cell that each one has in its function's frame.
    cells: FxHashMap<*const Name, u32>,
    /// How many cells the frame of each function has. `None` is the top level.
    frame_sizes: FxHashMap<Option<*const Name>, u32>,
    /// For each name, its declarations in scope and the function that each belongs to.
    scope: FxHashMap<&'a str, Vec<(&'a Name, Option<*const Name>)>>,
    declared: Vec<&'a str>,
    function: Option<*const Name>,
}

impl<'a> Escapes<'a> {
    pub(super) fn of(program: &'a Program) -> Escapes<'a> {
        let mut escapes = Escapes::default();
        match program {
            Program::Expression(expr) => escapes.expr(expr),
            Program::Declarations(decls) => decls.iter().for_each(|decl| escapes.decl(decl)),
        }
        escapes
    }

    /// The cell of the variable that `declaration` names, if it escapes.
    pub(super) fn cell(&self, declaration: &Name) -> Option<u32> {
        self.cells.get(&std::ptr::from_ref(declaration)).copied()
    }

    /// How many variables escape from the function that `declaration` names.
    pub(super) fn frame_cells(&self, declaration: &Name) -> u32 {
        self.frame_sizes.get(&Some(std::ptr::from_ref(declaration))).copied().unwrap_or(0)
    }

    fn declare(&mut self, name: &'a Name) {
        self.scope.entry(&name.text).or_default().push((name, self.function));
        self.declared.push(&name.text);
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        walk(self);
        for name in self.declared.drain(outer..) {
            self.scope.get_mut(name).and_then(Vec::pop);
        }
    }

    fn decl(&mut self, decl: &'a Decl) {
        match decl {
            Decl::Type { .. } => {}
            Decl::Var { name, init, .. } => {
                self.expr(init);
                self.declare(name);
            }
            Decl::Function(function) => self.scoped(|this| {
                let outer = this.function.replace(&function.name);
                function.params.iter().for_each(|(name, _)| this.declare(name));
                this.expr(&function.body);
                this.function = outer;
            }),
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        use ExprKind::*;
        match &*expr.kind {
            Int(_) | String(_) | Break => {}
            Variable(name) => {
                if let Some(&(declaration, owner)) =
                    self.scope.get(&*name.text).and_then(|s| s.last())
                    && owner != self.function
                {
                    self.cells.entry(declaration).or_insert_with(|| {
                        let size = self.frame_sizes.entry(owner).or_default();
                        *size += 1;
                        *size - 1
                    });
                }
            }
            Negate(operand) => self.expr(operand),
            Index { array: first, index: second }
            | Assign { target: first, value: second }
            | Binary(_, first, second)
            | NewArray { length: first, fill: second, .. }
            | While { condition: first, body: second } => self.all([first, second]),
            Call { arguments: items, .. } | Sequence(items) => self.all(items),
            If { condition, then, otherwise } => {
                self.all([condition, then].into_iter().chain(otherwise))
            }
            For { counter, from, to, body } => {
                self.all([from, to]);
                self.scoped(|this| {
                    this.declare(counter);
                    this.expr(body);
                });
            }
            Let { decls, body } => self.scoped(|this| {
                decls.iter().for_each(|decl| this.decl(decl));
                this.all(body);
            }),
        }
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }
}
