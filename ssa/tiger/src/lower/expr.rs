//! Lowers the expressions that compute values: variables, arithmetic, arrays and calls.

use phizz_ir::{
    Binary, Cond, Conversion, Division, Format, Op, SourceError, Symbol, Type, Unary, Value,
};

use super::scope::{Binding, Ty, Variable};
use super::{CELL_BYTES, Lowered, Lowering, Typed};
use crate::ast::{Expr, ExprKind, Name, Operator};

impl<'a> Lowering<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Lowered<Typed> {
        let int = |value| Typed::new(Ty::Int, value);
        match &*expr.kind {
            ExprKind::Int(number) => Ok(int(self.code().int(Type::I64, (*number).into()))),
            ExprKind::String(_) => {
                Err(SourceError::new(&expr.span, "a string may only be the argument of `print`"))
            }
            ExprKind::Variable(name) => {
                let Variable { ty, place, .. } = self.variable(name)?;
                Ok(Typed::new(ty, self.current.read(place, ty.stored())))
            }
            ExprKind::Index { array, index } => {
                let (ty, address) = self.element(array, index)?;
                Ok(Typed::new(ty, self.code().value(Op::Load, ty.stored(), &[address])))
            }
            ExprKind::Assign { target, value } => self.assign(target, value).map(|()| Typed::UNIT),
            ExprKind::Negate(operand) => {
                let operand = self.value_of(operand, Ty::Int)?;
                Ok(int(self.code().value(Op::Unary(Unary::Neg), Type::I64, &[operand])))
            }
            ExprKind::Binary(operator, lhs, rhs) => self.binary(*operator, lhs, rhs).map(int),
            ExprKind::Call { callee, arguments } => self.call(callee, arguments),
            ExprKind::NewArray { ty, length, fill } => self.new_array(ty, length, fill),
            ExprKind::Sequence(items) => self.sequence(items),
            ExprKind::If { condition, then, otherwise } => {
                self.choice(condition, then, otherwise.as_ref())
            }
            ExprKind::While { condition, body } => self.while_loop(condition, body),
            ExprKind::For { counter, from, to, body } => self.for_loop(counter, from, to, body),
            ExprKind::Break => self.leave_loop(expr),
            ExprKind::Let { decls, body } => {
                let mark = self.scope.mark();
                self.local_decls(decls)?;
                self.sequence(body).inspect(|_| self.scope.restore(mark))
            }
        }
    }

    /// Lowers an expression that must have a value.
    pub(super) fn value(&mut self, expr: &'a Expr) -> Lowered<(Ty, Value)> {
        match self.expr(expr)? {
            Typed { ty, value: Some(value) } => Ok((ty, value)),
            _ => Err(SourceError::new(&expr.span, "expected a value, but this has none")),
        }
    }

    pub(super) fn value_of(&mut self, expr: &'a Expr, expected: Ty) -> Lowered<Value> {
        let (ty, value) = self.value(expr)?;
        self.check(expr, ty, expected).map(|()| value)
    }

    pub(super) fn check(&self, expr: &Expr, found: Ty, expected: Ty) -> Lowered<()> {
        if found == expected {
            return Ok(());
        }
        let (expected, found) = (self.scope.describe(expected), self.scope.describe(found));
        Err(SourceError::new(&expr.span, format!("expected {expected}, but this gives {found}")))
    }

    /// Copies `value` if the `later` code might assign it before it is used, as in `a + (a := 1; 2)`.
    pub(super) fn hold(&mut self, value: Value, later: &[Expr]) -> Value {
        if self.code().function.is_constant(value) || !later.iter().any(may_assign) {
            return value;
        }
        let ty = self.code().ty(value);
        self.code().value(Op::Copy, ty, &[value])
    }

    /// Lowers two integer expressions, from left to right.
    pub(super) fn int_pair(&mut self, first: &'a Expr, second: &'a Expr) -> Lowered<[Value; 2]> {
        let value = self.value_of(first, Ty::Int)?;
        Ok([self.hold(value, std::slice::from_ref(second)), self.value_of(second, Ty::Int)?])
    }

    fn sequence(&mut self, items: &'a [Expr]) -> Lowered<Typed> {
        items.iter().try_fold(Typed::UNIT, |_, item| self.expr(item))
    }

    fn variable(&self, name: &Name) -> Lowered<Variable> {
        match self.scope.values.find(name)? {
            Binding::Variable(variable) => Ok(variable),
            Binding::Function(_) => {
                Err(SourceError::new(&name.span, format!("`{}` is a function; call it", name.text)))
            }
        }
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr) -> Lowered<()> {
        match &*target.kind {
            ExprKind::Index { array, index } => {
                let (ty, address) = self.element(array, index)?;
                let value = self.value_of(value, ty)?;
                self.code().effect(Op::Store, &[address, value]);
            }
            ExprKind::Variable(name)
                if let Variable { ty, place, assignable: true } = self.variable(name)? =>
            {
                let value = self.value_of(value, ty)?;
                self.current.write(place, value);
            }
            _ => {
                let message = "a `for` counter or a top-level array cannot be assigned";
                return Err(SourceError::new(&target.span, message));
            }
        }
        Ok(())
    }

    fn binary(&mut self, operator: Operator, lhs: &'a Expr, rhs: &'a Expr) -> Lowered<Value> {
        let op = match operator {
            Operator::Add => Op::Binary(Binary::Add),
            Operator::Sub => Op::Binary(Binary::Sub),
            Operator::Mul => Op::Binary(Binary::Mul),
            Operator::Div => Op::Divide(Division::Sdiv),
            Operator::And | Operator::Or => return self.short_circuit(operator, lhs, rhs),
            _ => {
                let holds = self.comparison(operator, lhs, rhs)?;
                return Ok(self.code().value(Op::Convert(Conversion::Zext), Type::I64, &[holds]));
            }
        };
        let operands = self.int_pair(lhs, rhs)?;
        Ok(self.code().value(op, Type::I64, &operands))
    }

    /// Lowers a comparison. Arrays can be compared only for identity.
    pub(super) fn comparison(
        &mut self,
        operator: Operator,
        lhs: &'a Expr,
        rhs: &'a Expr,
    ) -> Lowered<Value> {
        let cond = match operator {
            Operator::Lt => Cond::Slt,
            Operator::Le => Cond::Sle,
            Operator::Gt => Cond::Sgt,
            Operator::Ge => Cond::Sge,
            Operator::Ne => Cond::Ne,
            _ => Cond::Eq,
        };
        let (ty, first) = self.value(lhs)?;
        if cond.is_signed() {
            self.check(lhs, ty, Ty::Int)?;
        }
        let first = self.hold(first, std::slice::from_ref(rhs));
        let second = self.value_of(rhs, ty)?;
        Ok(self.code().compare(cond, first, second))
    }

    /// The type that `name` stands for, and that of its elements.
    pub(super) fn array_type(&self, name: &Name) -> Lowered<(Ty, Ty)> {
        match self.scope.types.find(name)? {
            Ty::Array(index) => Ok((Ty::Array(index), self.scope.arrays[index].1)),
            _ => Err(SourceError::new(&name.span, format!("`{}` is not an array type", name.text))),
        }
    }

    /// The type and the address of an element, after the bounds check.
    fn element(&mut self, array: &'a Expr, index: &'a Expr) -> Lowered<(Ty, Value)> {
        let (Ty::Array(ty), base) = self.value(array)? else {
            return Err(SourceError::new(&array.span, "expected an array, but this gives an int"));
        };
        let base = self.hold(base, std::slice::from_ref(index));
        let index = self.value_of(index, Ty::Int)?;
        let code = self.code();
        let length = code.value(Op::Load, Type::I64, &[base]);
        code.effect(Op::CheckBounds, &[index, length]);
        let offset = code.binary_with(Binary::Mul, index, CELL_BYTES.into());
        let address = code.value(Op::PtrAdd, Type::Ptr, &[base, offset]);
        let address = code.offset(address, CELL_BYTES.into());
        Ok((self.scope.arrays[ty].1, address))
    }

    fn new_array(&mut self, ty: &Name, length: &'a Expr, fill: &'a Expr) -> Lowered<Typed> {
        /// The smallest length that is rejected, so that the size cannot overflow. The check is unsigned,
        /// so it rejects negative lengths too.
        const TOO_LONG: i128 = 1 << 59;
        let (ty, element) = self.array_type(ty)?;
        let length = self.value_of(length, Ty::Int)?;
        let length = self.hold(length, std::slice::from_ref(fill));
        let fill = self.value_of(fill, element)?;
        let code = self.code();
        let too_long = code.int(Type::I64, TOO_LONG);
        code.effect(Op::CheckBounds, &[length, too_long]);
        let offset = code.binary_with(Binary::Mul, length, CELL_BYTES.into());
        let size = code.binary_with(Binary::Add, offset, CELL_BYTES.into());
        let array = code.value(Op::Alloc, Type::Ptr, &[size]);
        code.effect(Op::Store, &[array, length]);

        let [test, body, done] = [(); 3].map(|()| code.function.add_block());
        code.jump(test);
        code.block = test;
        let more = code.compare_with(Cond::Ne, offset, 0);
        code.branch(more, body, done);
        code.block = body;
        let address = code.value(Op::PtrAdd, Type::Ptr, &[array, offset]);
        code.effect(Op::Store, &[address, fill]);
        let step = code.int(Type::I64, CELL_BYTES.into());
        code.assign(offset, Op::Binary(Binary::Sub), &[offset, step]);
        code.jump(test);
        code.block = done;
        Ok(Typed::new(ty, array))
    }

    fn call(&mut self, name: &Name, arguments: &'a [Expr]) -> Lowered<Typed> {
        if self.scope.values.get(&name.text).is_none() && self.built_in(name, arguments)? {
            return Ok(Typed::UNIT);
        }
        let Binding::Function(callee) = self.scope.values.find(name)? else {
            return Err(SourceError::new(&name.span, format!("`{}` is not a function", name.text)));
        };
        check_arity(name, arguments, callee.params.len())?;
        let mut operands = vec![self.code().address_of(Symbol::Function(callee.id))];
        if callee.level > 0 {
            operands.push(self.current.frame_at(callee.level));
        }
        let last_assigning = arguments.iter().rposition(may_assign).unwrap_or(0);
        for (index, (argument, &ty)) in arguments.iter().zip(&callee.params).enumerate() {
            let value = self.value_of(argument, ty)?;
            let later = if index < last_assigning { &arguments[last_assigning..] } else { &[] };
            operands.push(self.hold(value, later));
        }
        let results = self.code().values(Op::Call, callee.result.to_ir().as_slice(), &operands);
        Ok(Typed { ty: callee.result, value: results.first().copied() })
    }

    /// Lowers the call if `name` is a built-in function, and returns whether it is.
    fn built_in(&mut self, name: &Name, arguments: &'a [Expr]) -> Lowered<bool> {
        let format = match &*name.text {
            "print" => Format::Line,
            "print_int" | "printi" => Format::Decimal,
            _ => return Ok(false),
        };
        check_arity(name, arguments, 1)?;
        if let (Format::Line, ExprKind::String(bytes)) = (format, &*arguments[0].kind) {
            for &byte in bytes {
                let byte = self.code().int(Type::I8, byte.into());
                self.code().effect(Op::Output(Format::Byte), &[byte]);
            }
        } else {
            let number = self.value_of(&arguments[0], Ty::Int)?;
            self.code().effect(Op::Output(format), &[number]);
        }
        Ok(true)
    }
}

fn check_arity(name: &Name, arguments: &[Expr], expected: usize) -> Lowered<()> {
    if arguments.len() == expected {
        return Ok(());
    }
    let plural = if expected == 1 { "" } else { "s" };
    let message =
        format!("`{}` takes {expected} argument{plural}, not {}", name.text, arguments.len());
    Err(SourceError::new(&name.span, message))
}

/// Whether `expr` might assign a variable that is not in memory. A callee cannot do that.
fn may_assign(expr: &Expr) -> bool {
    match &*expr.kind {
        ExprKind::Int(_) | ExprKind::Variable(_) => false,
        ExprKind::Negate(operand) => may_assign(operand),
        ExprKind::Binary(_, first, second) | ExprKind::Index { array: first, index: second } => {
            may_assign(first) || may_assign(second)
        }
        ExprKind::Call { arguments, .. } => arguments.iter().any(may_assign),
        _ => true,
    }
}
