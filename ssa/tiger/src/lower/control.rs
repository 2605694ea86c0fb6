//! Lowers the expressions that branch: conditions, `if` and loops.

use phizz_ir::{Binary, Block, Cond, Op, SourceError, Type, Value};

use super::scope::Ty;
use super::{Lowered, Lowering, Typed};
use crate::ast::{Expr, ExprKind, Name, Operator};

impl<'a> Lowering<'a> {
    fn blocks<const N: usize>(&mut self, names: [&str; N]) -> [Block; N] {
        let function = &mut self.code().function;
        names.map(|name| {
            let block = function.add_block();
            function.name_block(block, name);
            block
        })
    }

    /// Goes to `then` if `condition` is not zero, and to `otherwise` if it is.
    fn branch_on(&mut self, condition: &'a Expr, then: Block, otherwise: Block) -> Lowered<()> {
        let holds = match &*condition.kind {
            ExprKind::Binary(operator @ (Operator::And | Operator::Or), lhs, rhs) => {
                let [undecided] = self.blocks(["test"]);
                match operator {
                    Operator::And => self.branch_on(lhs, undecided, otherwise)?,
                    _ => self.branch_on(lhs, then, undecided)?,
                }
                self.code().block = undecided;
                return self.branch_on(rhs, then, otherwise);
            }
            ExprKind::Binary(operator, lhs, rhs) if operator.is_comparison() => {
                self.comparison(*operator, lhs, rhs)?
            }
            _ => {
                let value = self.value_of(condition, Ty::Int)?;
                self.code().compare_with(Cond::Ne, value, 0)
            }
        };
        self.code().branch(holds, then, otherwise);
        Ok(())
    }

    /// `a & b` is `if a then b else 0`, and `a | b` is `if a then 1 else b`.
    pub(super) fn short_circuit(
        &mut self,
        operator: Operator,
        lhs: &'a Expr,
        rhs: &'a Expr,
    ) -> Lowered<Value> {
        let [undecided, join] = self.blocks(["test", "join"]);
        let decided = self.code().int(Type::I64, (operator == Operator::Or).into());
        let result = self.code().value(Op::Copy, Type::I64, &[decided]);
        match operator {
            Operator::And => self.branch_on(lhs, undecided, join)?,
            _ => self.branch_on(lhs, join, undecided)?,
        }
        self.code().block = undecided;
        let value = self.value_of(rhs, Ty::Int)?;
        self.finish_arm(Some((result, value)), join);
        Ok(result)
    }

    pub(super) fn choice(
        &mut self,
        condition: &'a Expr,
        then: &'a Expr,
        otherwise: Option<&'a Expr>,
    ) -> Lowered<Typed> {
        let Some(otherwise) = otherwise else {
            let [then_block, join] = self.blocks(["then", "join"]);
            self.branch_on(condition, then_block, join)?;
            self.statement(then_block, then)?;
            self.finish_arm(None, join);
            return Ok(Typed::UNIT);
        };
        let [then_block, else_block, join] = self.blocks(["then", "else", "join"]);
        self.branch_on(condition, then_block, else_block)?;
        self.code().block = then_block;
        let first = self.expr(then)?;
        let result = first.ty.to_ir().map(|ty| self.code().function.add_value(ty));
        self.finish_arm(result.zip(first.value), join);
        self.code().block = else_block;
        let second = self.expr(otherwise)?;
        self.check(otherwise, second.ty, first.ty)?;
        self.finish_arm(result.zip(second.value), join);
        Ok(Typed { ty: first.ty, value: result })
    }

    /// Assigns the arm's value, if it has one, then jumps to `join` and continues there.
    fn finish_arm(&mut self, assignment: Option<(Value, Value)>, join: Block) {
        let code = self.code();
        if let Some((result, value)) = assignment {
            code.assign(result, Op::Copy, &[value]);
        }
        code.jump(join);
        code.block = join;
    }

    pub(super) fn while_loop(&mut self, condition: &'a Expr, body: &'a Expr) -> Lowered<Typed> {
        let [head, body_block, done] = self.blocks(["while", "do", "done"]);
        self.finish_arm(None, head);
        self.branch_on(condition, body_block, done)?;
        self.loop_body(body_block, body, done)?;
        self.code().jump(head);
        self.code().block = done;
        Ok(Typed::UNIT)
    }

    /// The counter is tested before it is stepped, so a loop up to the largest integer ends.
    pub(super) fn for_loop(
        &mut self,
        counter: &'a Name,
        from: &'a Expr,
        to: &'a Expr,
        body: &'a Expr,
    ) -> Lowered<Typed> {
        let [first, last] = self.int_pair(from, to)?;
        let last = self.hold(last, std::slice::from_ref(body));
        let [body_block, step, done] = self.blocks(["for", "step", "done"]);
        let mark = self.scope.mark();
        let place = self.declare(counter, Ty::Int, first, false);
        let runs = self.code().compare(Cond::Sle, first, last);
        self.code().branch(runs, body_block, done);
        self.loop_body(body_block, body, done)?;
        self.scope.restore(mark);

        let current = self.current.read(place, Type::I64);
        let more = self.code().compare(Cond::Slt, current, last);
        self.code().branch(more, step, done);
        self.code().block = step;
        let next = self.code().binary_with(Binary::Add, current, 1);
        self.current.write(place, next);
        self.code().jump(body_block);
        self.code().block = done;
        Ok(Typed::UNIT)
    }

    fn loop_body(&mut self, block: Block, body: &'a Expr, exit: Block) -> Lowered<()> {
        let outer = self.current.loop_exit.replace(exit);
        self.statement(block, body)?;
        self.current.loop_exit = outer;
        Ok(())
    }

    fn statement(&mut self, block: Block, statement: &'a Expr) -> Lowered<()> {
        self.code().block = block;
        let found = self.expr(statement)?;
        self.check(statement, found.ty, Ty::Unit)
    }

    /// What follows a `break` goes in a block that nothing reaches.
    pub(super) fn leave_loop(&mut self, expr: &Expr) -> Lowered<Typed> {
        let exit = self.current.loop_exit;
        let exit =
            exit.ok_or_else(|| SourceError::new(&expr.span, "this `break` is not in a loop"))?;
        self.code().jump(exit);
        [self.code().block] = self.blocks(["unreached"]);
        Ok(Typed::UNIT)
    }
}
