//! Generates the Tiger expressions that have a value.

use phizz_ir::Type;
use phizz_tiger::ast::{Expr, ExprKind, Operator};

use super::syntax::{self, binary, choice, int, variable};
use super::{ScalarKind, Writer};
use crate::{Feature, constants};

/// Roughly the most instructions that one call site may run, counting every trip of the loops around it.
const SITE_BUDGET: usize = 1500;

const HISTORY: usize = 8;

const ORDERINGS: [Operator; 4] = [Operator::Lt, Operator::Le, Operator::Gt, Operator::Ge];

#[derive(Clone, Copy)]
enum Kind {
    Arithmetic,
    Negate,
    Divide,
    Condition,
    Choice,
    Element,
    Call,
    Repeat,
}

#[derive(Clone, Copy)]
enum Operand {
    Variable,
    Constant,
    Deeper,
}

#[derive(Clone, Copy)]
enum Condition {
    Order,
    Steered,
    Remainder,
    Logic,
    Constant,
}

impl Writer<'_, '_, '_> {
    pub(super) fn constant(&mut self) -> Expr {
        int(constants::interesting(self.dice, Type::I64))
    }

    pub(super) fn scalar_name(&mut self, wanted: impl Fn(ScalarKind) -> bool) -> Option<String> {
        let names = self.scalars.iter().filter(|scalar| wanted(scalar.kind));
        self.dice.among(names).map(|scalar| scalar.name.clone())
    }

    fn any_name(&mut self) -> String {
        self.scalar_name(|_| true).expect("every function has parameters")
    }

    pub(super) fn operand(&mut self, depth: usize) -> Expr {
        match self.dice.weighted(&[
            (4, Operand::Variable),
            (2, Operand::Constant),
            (3, Operand::Deeper),
        ]) {
            Operand::Constant => self.constant(),
            Operand::Deeper => self.expression(depth),
            Operand::Variable => self.expression(0),
        }
    }

    pub(super) fn expression(&mut self, depth: usize) -> Expr {
        let Some(depth) = depth.checked_sub(1) else { return variable(&self.any_name()) };
        let kind = self.dice.weighted(&[
            (40, Kind::Arithmetic),
            (3, Kind::Negate),
            (self.features.weigh(Feature::Division, 9), Kind::Divide),
            (4, Kind::Condition),
            (6, Kind::Choice),
            (self.features.weigh(Feature::Memory, 10), Kind::Element),
            (self.features.weigh(Feature::Calls, 8), Kind::Call),
            (self.features.weigh(Feature::Redundancy, 12), Kind::Repeat),
        ]);
        self.spend(1);
        match kind {
            Kind::Repeat if let Some((earlier, _)) = self.dice.among(self.history.iter()) => {
                earlier.clone()
            }
            Kind::Call if let Some(call) = self.affordable_call() => call,
            Kind::Arithmetic | Kind::Repeat | Kind::Call => {
                let operator = self.dice.pick(&[Operator::Add, Operator::Sub, Operator::Mul]);
                let expr = binary(operator, self.expression(depth), self.operand(depth));
                // Only the simplest expressions are remembered, so repeating one adds no call or loop.
                if depth == 0 {
                    self.history.truncate(HISTORY - 1);
                    self.history.insert(0, (expr.clone(), self.names));
                }
                expr
            }
            Kind::Negate => ExprKind::Negate(self.expression(depth)).into(),
            Kind::Divide => {
                let may_trap = self.has(Feature::Traps) && self.dice.chance(35);
                let number = constants::interesting(self.dice, Type::I64) as i64;
                let divisor = if may_trap {
                    self.expression(0)
                } else {
                    int(if matches!(number, 0 | -1) { 3 } else { number.into() })
                };
                binary(Operator::Div, self.expression(depth), divisor)
            }
            Kind::Condition => self.condition(1),
            Kind::Choice => {
                self.spend(4);
                choice(self.condition(0), self.operand(depth), Some(self.operand(0)))
            }
            Kind::Element => self.element(depth),
        }
    }

    pub(super) fn condition(&mut self, depth: usize) -> Expr {
        self.spend(2);
        let any_comparison =
            self.dice.among(Operator::ALL.into_iter().filter(|operator| operator.is_comparison()));
        let any_comparison = any_comparison.expect("there are comparisons");
        let constant_weight = self.features.weigh(Feature::ConstantConditions, 2);
        match self.dice.weighted(&[
            (6, Condition::Order),
            (5, Condition::Steered),
            (self.features.weigh(Feature::Division, 3), Condition::Remainder),
            (3 * depth, Condition::Logic),
            (constant_weight, Condition::Constant),
        ]) {
            Condition::Steered
                if let Some(steered) = self.scalar_name(|kind| kind != ScalarKind::Assignable) =>
            {
                binary(any_comparison, variable(&steered), int(constants::small(self.dice)))
            }
            Condition::Remainder => {
                self.spend(3);
                syntax::remainder(&self.any_name(), self.dice.pick(&[2, 2, 3]))
            }
            Condition::Logic => binary(
                self.dice.pick(&[Operator::And, Operator::Or]),
                self.condition(depth - 1),
                self.condition(0),
            ),
            Condition::Constant => binary(any_comparison, self.constant(), self.constant()),
            Condition::Order | Condition::Steered => {
                let bound = if self.dice.chance(50) {
                    self.expression(0)
                } else {
                    int(constants::small(self.dice))
                };
                let depth = usize::from(self.dice.chance(25));
                binary(self.dice.pick(&ORDERINGS), self.expression(depth), bound)
            }
        }
    }

    pub(super) fn element(&mut self, depth: usize) -> Expr {
        let array = self.dice.below(self.arrays.len());
        self.element_of(array, depth)
    }

    /// Builds an element of `array`. The index is in bounds, unless traps are allowed.
    pub(super) fn element_of(&mut self, array: usize, depth: usize) -> Expr {
        let (name, length) = (self.arrays[array].name.clone(), self.arrays[array].length);
        let slack = self.features.weigh(Feature::Traps, usize::from(self.dice.chance(25)));
        let counter = self.scalar_name(
            |kind| matches!(kind, ScalarKind::Index(highest) if highest < length + slack),
        );
        self.spend(6);
        let index = match counter {
            Some(counter) if self.dice.chance(75) => variable(&counter),
            _ if depth > 0 || self.dice.chance(25) => self.bounded(length + slack),
            _ => int(self.dice.below(length) as i128),
        };
        ExprKind::Index { array: variable(&name), index }.into()
    }

    /// Builds an expression that depends on the data and lies in `0..bound`.
    pub(super) fn bounded(&mut self, bound: usize) -> Expr {
        let (name, highest) = (self.any_name(), bound as i128 - 1);
        self.spend(9);
        if !self.has(Feature::Division) {
            let below = binary(Operator::Lt, variable(&name), int(0));
            let outside =
                binary(Operator::Or, below, binary(Operator::Gt, variable(&name), int(highest)));
            return choice(outside, int(highest), Some(variable(&name)));
        }
        let rest = self.fresh("r");
        let negated = ExprKind::Negate(variable(&rest)).into();
        let magnitude =
            choice(binary(Operator::Lt, variable(&rest), int(0)), negated, Some(variable(&rest)));
        syntax::with(&rest, syntax::remainder(&name, bound as i128), vec![magnitude])
    }

    fn affordable_call(&mut self) -> Option<Expr> {
        let affordable = (0..self.callees.len())
            .filter(|&index| self.callees[index].cost * self.frequency <= SITE_BUDGET);
        self.dice.among(affordable).map(|index| self.call(index))
    }

    /// Adds a call of the function at `index` to `total`, if nothing has called it yet.
    pub(super) fn call_if_unused(&mut self, index: usize, total: Expr) -> Expr {
        if self.callees[index].is_called {
            total
        } else {
            binary(Operator::Add, total, self.call(index))
        }
    }

    fn call(&mut self, index: usize) -> Expr {
        self.callees[index].is_called = true;
        let callee = self.callees[index].clone();
        self.cost += callee.cost * self.frequency;
        let depth = (self.has(Feature::Recursion) && self.dice.chance(70))
            .then(|| int(self.dice.range(1..=3) as i128));
        let mut arguments: Vec<Expr> = depth.into_iter().collect();
        arguments.resize_with(callee.params, || self.operand(0));
        syntax::call(&callee.name, arguments)
    }
}
