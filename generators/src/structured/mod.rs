//! Generates structured programs, as Tiger syntax trees.
//!
//! Every program ends: a `for` has few trips, a `while` counts down a variable of its own, and a
//! recursive function counts down its first parameter. Each variable is mixed into another before its
//! scope ends, so a wrong value is likely to be seen.

mod expressions;
mod statements;
mod syntax;

use phizz_tiger::ast::{Decl, Expr, ExprKind, FunctionDecl, Operator, Program};
use syntax::{binary, choice, int, variable};

use crate::dice::Dice;
use crate::{Feature, Features, constants};

const ARRAY_TYPE: &str = "ints";

/// Recursion starts only from a depth below this.
const MAX_RECURSION: i128 = 4;

#[derive(Clone)]
struct Scalar {
    name: String,
    kind: ScalarKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScalarKind {
    Assignable,
    ReadOnly,
    /// A `for` counter that stays between 0 and this number.
    Index(usize),
}

#[derive(Clone)]
struct Array {
    name: String,
    length: usize,
}

#[derive(Clone)]
struct Callee {
    name: String,
    params: usize,
    /// About how many instructions a call can run.
    cost: usize,
    is_called: bool,
}

struct Writer<'w, 'a, 'data> {
    dice: &'w mut Dice<'a, 'data>,
    features: Features,
    scalars: Vec<Scalar>,
    arrays: Vec<Array>,
    callees: Vec<Callee>,
    /// Recent expressions, each with how many names had been declared when it was written.
    history: Vec<(Expr, usize)>,
    names: usize,
    /// About how many instructions have been written.
    written: usize,
    /// How many times the current expression can run in one call.
    frequency: usize,
    cost: usize,
    in_loop: bool,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features, size: usize) -> Program {
    let mut writer = Writer {
        dice,
        features,
        scalars: Vec::new(),
        arrays: Vec::new(),
        callees: Vec::new(),
        history: Vec::new(),
        names: 0,
        written: 0,
        frequency: 1,
        cost: 0,
        in_loop: false,
    };
    let mut decls = if features.has(Feature::Memory) { writer.globals() } else { Vec::new() };
    let helpers = if features.has(Feature::Calls) { writer.dice.range(1..=2) } else { 0 };
    for _ in 0..helpers {
        let name = writer.fresh("f");
        decls.push(writer.function(name, size / 4 / helpers));
    }
    decls.push(writer.function("main".to_owned(), size.saturating_sub(writer.written)));
    Program::Declarations(decls)
}

impl Writer<'_, '_, '_> {
    fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Counts instructions that the expression being written will lower to.
    fn spend(&mut self, instructions: usize) {
        self.written += instructions;
        self.cost += instructions * self.frequency;
    }

    fn declare(&mut self, stem: &str, kind: ScalarKind) -> String {
        let name = self.fresh(stem);
        self.scalars.push(Scalar { name: name.clone(), kind });
        name
    }

    fn globals(&mut self) -> Vec<Decl> {
        let mut decls =
            vec![Decl::Type { name: ARRAY_TYPE.into(), is_array: true, of: "int".into() }];
        for _ in 0..self.dice.range(0..=2) {
            let init = self.constant();
            decls.push(syntax::var(&self.declare("g", ScalarKind::Assignable), init));
        }
        let fill = int(constants::small(self.dice));
        decls.push(self.new_array(fill));
        decls
    }

    fn new_array(&mut self, fill: Expr) -> Decl {
        let (name, length) = (self.fresh("a"), self.dice.range(3..=8));
        self.arrays.push(Array { name: name.clone(), length });
        syntax::var(
            &name,
            ExprKind::NewArray { ty: ARRAY_TYPE.into(), length: int(length as i128), fill }.into(),
        )
    }

    /// Runs `write`, and then forgets whatever it declared.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let (scalars, arrays, callees, names) =
            (self.scalars.len(), self.arrays.len(), self.callees.len(), self.names);
        let written = write(self);
        self.scalars.truncate(scalars);
        self.arrays.truncate(arrays);
        self.callees.truncate(callees);
        self.history.retain(|&(_, declared)| declared <= names);
        written
    }

    fn function(&mut self, name: String, size: usize) -> Decl {
        let is_main = name == "main";
        let recurses = !is_main && self.has(Feature::Recursion) && self.dice.chance(70);
        let count =
            if self.has(Feature::ManyArguments) && self.dice.chance(60) { 6..=9 } else { 2..=4 };
        let count = self.dice.range(count);
        let outer = (
            std::mem::replace(&mut self.frequency, 1),
            std::mem::take(&mut self.cost),
            std::mem::take(&mut self.in_loop),
        );
        let (params, body) = self.scoped(|this| {
            let own = this.scalars.len();
            // The first parameter is never assigned, so it can be a recursion depth and inputs can steer it.
            let kind =
                |index| if index == 0 { ScalarKind::ReadOnly } else { ScalarKind::Assignable };
            let params: Vec<String> =
                (0..count).map(|index| this.declare("p", kind(index))).collect();
            let body = this.block(size, own, |this, mut total| {
                if recurses {
                    total = binary(Operator::Sub, total, this.recursive_call(&name, &params));
                }
                for index in (0..this.callees.len()).filter(|_| is_main) {
                    total = this.call_if_unused(index, total);
                }
                total
            });
            (params, body)
        });
        let cost = self.cost * if recurses { MAX_RECURSION as usize } else { 1 };
        (self.frequency, self.cost, self.in_loop) = outer;
        self.callees.push(Callee { name: name.clone(), params: count, cost, is_called: false });
        let params = params.iter().map(|param| (param.as_str().into(), "int".into())).collect();
        Decl::Function(FunctionDecl {
            name: name.as_str().into(),
            params,
            result: Some("int".into()),
            body,
        })
    }

    fn recursive_call(&mut self, name: &str, params: &[String]) -> Expr {
        let depth = || variable(&params[0]);
        let in_range = binary(
            Operator::And,
            binary(Operator::Gt, depth(), int(0)),
            binary(Operator::Lt, depth(), int(MAX_RECURSION)),
        );
        let mut arguments = vec![binary(Operator::Sub, depth(), int(1))];
        arguments.extend(params[1..].iter().map(|_| self.operand(0)));
        self.spend(10);
        choice(in_range, syntax::call(name, arguments), Some(self.operand(0)))
    }

    /// Builds a `let` with new variables and about `size` instructions. A hash of the scalars from index
    /// `own` on, and of everything else that it declares, is passed to `finish` to make its last
    /// expression.
    fn block(
        &mut self,
        size: usize,
        own: usize,
        finish: impl FnOnce(&mut Self, Expr) -> Expr,
    ) -> Expr {
        self.scoped(|this| {
            let (end, own_arrays, own_callees) =
                (this.written + size, this.arrays.len(), this.callees.len());
            let decls = this.declarations(size);
            let epilogue = 2 * (this.scalars.len() - own);
            let mut body = this.statements(end.saturating_sub(this.written + epilogue));

            let mut values: Vec<Expr> =
                this.scalars[own..].iter().map(|scalar| variable(&scalar.name)).collect();
            values.extend((own_arrays..this.arrays.len()).map(|array| this.element_of(array, 0)));
            this.spend(2 * values.len());
            let mut total =
                values.into_iter().reduce(syntax::hash).expect("a block declares a variable");
            for index in own_callees..this.callees.len() {
                total = this.call_if_unused(index, total);
            }
            body.push(finish(this, total));
            ExprKind::Let { decls, body }.into()
        })
    }

    fn declarations(&mut self, size: usize) -> Vec<Decl> {
        let mut decls = Vec::new();
        let most = if self.has(Feature::RegisterPressure) { (size / 10).clamp(1, 12) } else { 2 };
        for _ in 0..self.dice.range(most.div_ceil(2)..=most) {
            let init = self.operand(1);
            self.spend(1);
            decls.push(syntax::var(&self.declare("v", ScalarKind::Assignable), init));
        }
        // Filling an array takes a loop.
        if self.has(Feature::Heap) && self.has(Feature::Loops) && size > 30 && self.dice.chance(60)
        {
            let fill = self.operand(0);
            self.spend(14);
            decls.push(self.new_array(fill));
        }
        if self.has(Feature::Pointers) && self.dice.chance(30) {
            let original = self.arrays[self.dice.below(self.arrays.len())].clone();
            let name = self.fresh("a");
            decls.push(syntax::var(&name, variable(&original.name)));
            self.arrays.push(Array { name, ..original });
        }
        // A nested function forces the variables that it uses into memory.
        if self.has(Feature::Calls)
            && self.has(Feature::Memory)
            && size > 60
            && self.dice.chance(40)
        {
            let name = self.fresh("f");
            decls.push(self.function(name, size / 5));
        }
        decls
    }
}
