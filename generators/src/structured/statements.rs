//! Generates the Tiger expressions that have no value, such as assignments and loops.

use phizz_ir::Type;
use phizz_tiger::ast::{Expr, ExprKind, Operator};

use super::syntax::{self, assign, binary, choice, int, sequence, variable};
use super::{ScalarKind, Writer};
use crate::{Feature, constants};

/// Loops stop nesting once their body would run this often.
const MAX_FREQUENCY: usize = 30;

#[derive(Clone, Copy)]
enum Kind {
    Update,
    Overwrite,
    Swap,
    Print,
    Store,
    Dead,
    Break,
    If,
    For,
    While,
    Let,
}

#[derive(Clone, Copy)]
enum Limits {
    Constant,
    FromData,
    AtBoundary,
}

impl Writer<'_, '_, '_> {
    /// Builds at least one statement, with about `size` instructions in all.
    pub(super) fn statements(&mut self, size: usize) -> Vec<Expr> {
        let end = self.written + size;
        let mut statements = vec![self.statement(size)];
        while self.written < end {
            statements.push(self.statement(end - self.written));
        }
        statements
    }

    fn body(&mut self, room: usize) -> Expr {
        let size = self.dice.range(1..=(room * 2 / 3).clamp(1, 60));
        sequence(self.statements(size))
    }

    fn statement(&mut self, room: usize) -> Expr {
        let features = self.features;
        let nests = usize::from(room > 8);
        let loops =
            features.weigh(Feature::Loops, nests * usize::from(self.frequency < MAX_FREQUENCY));
        let kind = self.dice.weighted(&[
            (36, Kind::Update),
            (5, Kind::Overwrite),
            (features.weigh(Feature::Permutations, 8), Kind::Swap),
            (features.weigh(Feature::Output, 6), Kind::Print),
            (features.weigh(Feature::Memory, 9), Kind::Store),
            (features.weigh(Feature::DeadCode, 4), Kind::Dead),
            (3 * usize::from(self.in_loop), Kind::Break),
            (20 * nests, Kind::If),
            (11 * loops, Kind::For),
            (9 * loops, Kind::While),
            (3 * nests, Kind::Let),
        ]);
        self.spend(2);
        match kind {
            Kind::Update => {
                let depth = self.dice.pick(&[1, 1, 2, 0]);
                let value = self.expression(depth);
                self.mix(value)
            }
            Kind::Overwrite => {
                let target = self.target();
                sequence(vec![
                    self.mix(variable(&target)),
                    assign(variable(&target), self.operand(1)),
                ])
            }
            Kind::Swap => {
                let (first, second, parked) = (self.target(), self.target(), self.fresh("t"));
                let moves = vec![
                    assign(variable(&first), variable(&second)),
                    assign(variable(&second), variable(&parked)),
                ];
                syntax::with(&parked, variable(&first), moves)
            }
            Kind::Print => syntax::call("print", vec![self.operand(1)]),
            Kind::Store => assign(self.element(0), self.operand(1)),
            Kind::Dead => syntax::with(&self.fresh("unused"), self.expression(1), Vec::new()),
            Kind::Break => choice(self.condition(1), ExprKind::Break.into(), None),
            Kind::If => {
                let (condition, then) = (self.condition(1), self.body(room / 2));
                choice(condition, then, self.dice.chance(55).then(|| self.body(room / 2)))
            }
            Kind::For => self.for_loop(room),
            Kind::While => self.while_loop(room),
            Kind::Let => {
                let target = self.target();
                let update = |_: &mut Self, total| {
                    assign(variable(&target), binary(Operator::Add, variable(&target), total))
                };
                self.block(room / 2, self.scalars.len(), update)
            }
        }
    }

    fn target(&mut self) -> String {
        self.scalar_name(|kind| kind == ScalarKind::Assignable)
            .expect("every function has a second parameter")
    }

    fn mix(&mut self, value: Expr) -> Expr {
        let (target, operator) = (self.target(), self.dice.pick(&[Operator::Add, Operator::Sub]));
        let cancels = matches!(&*value.kind, ExprKind::Variable(name) if name.text == target);
        assign(
            variable(&target),
            binary(operator, variable(&target), if cancels { self.constant() } else { value }),
        )
    }

    fn loop_body(&mut self, trips: usize, room: usize) -> Expr {
        let outer = (self.frequency, std::mem::replace(&mut self.in_loop, true));
        self.frequency *= trips;
        self.spend(5);
        let body = self.body(room);
        (self.frequency, self.in_loop) = outer;
        body
    }

    fn for_loop(&mut self, room: usize) -> Expr {
        let trips = self.dice.range(2..=5);
        let (from, to, kind) = match self.dice.weighted(&[
            (5, Limits::Constant),
            (3, Limits::FromData),
            (2, Limits::AtBoundary),
        ]) {
            Limits::FromData => (int(1), self.bounded(trips + 1), ScalarKind::Index(trips)),
            Limits::AtBoundary => {
                let last = constants::boundary(self.dice, Type::I64) as i64;
                (
                    int(last.saturating_sub(trips as i64 - 1).into()),
                    int(last.into()),
                    ScalarKind::ReadOnly,
                )
            }
            Limits::Constant => (int(0), int(trips as i128 - 1), ScalarKind::Index(trips - 1)),
        };
        self.scoped(|this| {
            let counter = this.declare("i", kind).as_str().into();
            ExprKind::For { counter, from, to, body: this.loop_body(trips, room) }.into()
        })
    }

    fn while_loop(&mut self, room: usize) -> Expr {
        let trips = self.dice.range(2..=5);
        self.scoped(|this| {
            let fuel = this.declare("n", ScalarKind::ReadOnly);
            let mut condition = binary(Operator::Gt, variable(&fuel), int(0));
            if this.dice.chance(35) {
                condition = binary(Operator::And, condition, this.condition(0));
            }
            let step = assign(variable(&fuel), binary(Operator::Sub, variable(&fuel), int(1)));
            let mut body = vec![this.loop_body(trips, room), step];
            this.dice.shuffle(&mut body);
            syntax::with(
                &fuel,
                int(trips as i128),
                vec![ExprKind::While { condition, body: sequence(body) }.into()],
            )
        })
    }
}
