//! Rewrites [derived](Derived) operations, and those with [`Flags`], as sequences of basic ones.
//!
//! For example, `smin %a, %b` becomes an `slt` and a `select`.

use std::borrow::Cow;

use crate::{
    Binary, Builder, Cond, Constant, Derived, Division, Flags, Function, Module, Op, Operation,
    Type, Unary, Value,
};

/// What expansion does with claims, such as `nsw`, that can only make a program less defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claims {
    /// They are dropped, which a compiler is always allowed to do.
    Dropped,
    /// Each becomes an explicit test that gives the same poison or undefined behaviour. `inbounds` is
    /// still dropped, because no basic operation can see an object's bounds. Operations on floats stay as
    /// they are, because no basic operation has their choice of results.
    Kept,
}

impl Claims {
    fn leaves_alone(self, operation: Operation) -> bool {
        let is_float = matches!(operation.op, Op::Float(_) | Op::FloatConvert(_) | Op::FloatClass)
            || operation.flags.intersects(Flags::FAST_MATH);
        operation.is_basic() || is_float && self == Claims::Kept
    }
}

impl Module {
    /// The same module in [basic](Operation::is_basic) operations. Vectors stay vectors.
    pub fn expanded(&self, claims: Claims) -> Cow<'_, Module> {
        if self.operations().all(|operation| claims.leaves_alone(operation)) {
            return Cow::Borrowed(self);
        }
        let mut module = self.clone();
        module.functions.values_mut().for_each(|function| function.expand(claims));
        Cow::Owned(module)
    }
}

impl Function {
    pub fn expand(&mut self, claims: Claims) {
        if !self.insts().all(|inst| claims.leaves_alone(self.operation(inst))) {
            self.lower(|code, operation, operands, ty| {
                (!claims.leaves_alone(operation))
                    .then(|| code.expand(operation, ty, operands, claims))
            });
        }
    }
}

impl Builder {
    /// Emits basic operations that compute what `operation` does, a value of type `ty`.
    pub fn expand(
        &mut self,
        operation: impl Into<Operation>,
        ty: Type,
        operands: &[Value],
        claims: Claims,
    ) -> Value {
        let operation @ Operation { op, flags } = operation.into();
        let mut value = match op {
            _ if claims.leaves_alone(operation) => return self.value(operation, ty, operands),
            Op::Derived(Derived::Noundef) => self.noundef(operands[0], claims),
            Op::Derived(op) => self.derived(op, operands),
            Op::Float(op) => self.expand_float(op, operands),
            Op::FloatClass => self.classify(operands[0], operands[1]),
            _ => self.value(op, ty, operands),
        };
        for promise in flags.iter().filter(|_| claims == Claims::Kept) {
            if let Some(is_broken) = self.breach(op, promise, ty, operands) {
                value = self.poison_if(is_broken, value);
            }
        }
        value
    }

    fn noundef(&mut self, value: Value, claims: Claims) -> Value {
        if claims == Claims::Kept {
            let ty = self.ty(value);
            let bits =
                if ty.float_kind().is_some() { self.bitcast(value, ty.as_bits()) } else { value };
            // `x == x` is unknown if `x` is, and dividing by an unknown value is undefined.
            let is_known = self.compare(Cond::Eq, bits, bits);
            self.value(Op::DivideUnchecked(Division::Udiv), self.ty(is_known), &[is_known; 2]);
        }
        value
    }

    pub fn poison_if(&mut self, condition: Value, value: Value) -> Value {
        let poison = self.function.constant(self.ty(value), Constant::Poison);
        self.select(condition, poison, value)
    }

    /// Emits a test of whether `operands` break `promise` of `op`, whose result has
    /// type `ty`. Returns `None` for `inbounds` and for promises about floats, which have no test here.
    pub fn breach(
        &mut self,
        op: Op,
        promise: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Option<Value> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let is_signed = promise == Flags::NSW;
        Some(match (promise, op) {
            (Flags::INBOUNDS, _) | (Flags::BOUNDED, Op::FloatConvert(_)) => return None,
            _ if Flags::FAST_MATH.contains(promise) => return None,
            (Flags::BOUNDED, _) => self.compare_with(Cond::Ugt, b, i128::from(ty.width() - 1)),
            (Flags::NNEG, _) => self.is_negative(a),
            (Flags::NONZERO, _) => self.compare_with(Cond::Eq, a, 0),
            (Flags::DISJOINT, _) => {
                let shared = self.binary(Binary::And, a, b);
                self.compare_with(Cond::Ne, shared, 0)
            }
            (_, Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul))) => {
                self.overflows(op, is_signed, a, b)
            }
            // The only derived operation with a promise is `abs`, and MIN breaks it.
            (_, Op::Derived(_)) => self.compare_with(Cond::Eq, a, -1 << (ty.width() - 1)),
            // The other promises hold exactly when undoing the operation gives the operand back.
            _ => {
                let result = self.value(op, ty, operands);
                let undone = match op {
                    Op::Binary(Binary::Shl) if is_signed => self.binary(Binary::Ashr, result, b),
                    Op::Binary(Binary::Shl) => self.binary(Binary::Lshr, result, b),
                    Op::Binary(_) => self.binary(Binary::Shl, result, b),
                    Op::DivideUnchecked(_) => self.binary(Binary::Mul, result, b),
                    _ => self.resize(result, self.ty(a), is_signed),
                };
                self.compare(Cond::Ne, undone, a)
            }
        })
    }

    fn derived(&mut self, op: Derived, operands: &[Value]) -> Value {
        let (a, b) = (operands[0], operands[1.min(operands.len() - 1)]);
        match op {
            Derived::Smin => self.pick(Cond::Slt, a, b),
            Derived::Smax => self.pick(Cond::Sgt, a, b),
            Derived::Umin => self.pick(Cond::Ult, a, b),
            Derived::Umax => self.pick(Cond::Ugt, a, b),
            Derived::Abs => {
                let (is_negative, negated) = (self.is_negative(a), self.unary(Unary::Neg, a));
                self.select(is_negative, negated, a)
            }
            Derived::Bswap => self.reverse(a, 8),
            Derived::Bitrev => self.reverse(a, 1),
            Derived::Smulhi => self.signed_high_product(a, b),
            Derived::Umulhi => self.high_product(a, b),
            Derived::Fshl => self.funnel([Binary::Shl, Binary::Lshr], a, b, operands[2]),
            Derived::Fshr => self.funnel([Binary::Lshr, Binary::Shl], b, a, operands[2]),
            Derived::SaddSat => self.saturated(Binary::Add, true, a, b),
            Derived::UaddSat => self.saturated(Binary::Add, false, a, b),
            Derived::SsubSat => self.saturated(Binary::Sub, true, a, b),
            Derived::UsubSat => self.saturated(Binary::Sub, false, a, b),
            _ => {
                let (op, promise) = op.overflow().expect("only tests of overflow are left");
                self.overflows(op, promise == Flags::NSW, a, b)
            }
        }
    }

    fn is_negative(&mut self, value: Value) -> Value {
        self.compare_with(Cond::Slt, value, 0)
    }

    /// All ones if `value` is negative, and otherwise zero.
    fn sign(&mut self, value: Value) -> Value {
        self.binary_with(Binary::Ashr, value, i128::from(self.ty(value).width() - 1))
    }

    fn pick(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let is_first = self.compare(cond, a, b);
        self.select(is_first, a, b)
    }

    /// Reverses the order of the whole groups of `group` bits.
    fn reverse(&mut self, value: Value, group: u32) -> Value {
        let ty = self.ty(value);
        let groups = ty.width() / group;
        // The zero is computed from `value`, so that poison spreads even if there is no whole group.
        let nothing = self.binary_with(Binary::And, value, 0);
        (0..groups).fold(nothing, |reversed, index| {
            let lowered = self.binary_with(Binary::Lshr, value, (index * group).into());
            let piece = self.binary_with(Binary::And, lowered, (1 << group) - 1);
            let placed =
                self.binary_with(Binary::Shl, piece, ((groups - 1 - index) * group).into());
            self.binary(Binary::Or, reversed, placed)
        })
    }

    /// Shifts `kept` one way, and fills the gap by shifting `filler` the other.
    fn funnel(
        &mut self,
        [way, back]: [Binary; 2],
        kept: Value,
        filler: Value,
        count: Value,
    ) -> Value {
        let ty = self.ty(kept);
        let ones = self.int(ty, -1);
        let rotate = if back == Binary::Lshr { Binary::Rotl } else { Binary::Rotr };
        let (shifted, taken) = (self.binary(way, kept, count), self.binary(way, ones, count));
        let (rotated, gap) = (self.binary(rotate, filler, count), self.unary(Unary::Not, taken));
        let filling = self.binary(Binary::And, rotated, gap);
        self.binary(Binary::Or, shifted, filling)
    }

    /// Computes the high half of a product by long multiplication, so that no wide type is needed.
    fn high_product(&mut self, a: Value, b: Value) -> Value {
        let (ty, width) = (self.ty(a), self.ty(a).width());
        if width <= 32 {
            let [a, b] = [a, b].map(|value| self.resize(value, ty.with_lane(Type::I64), false));
            let product = self.binary(Binary::Mul, a, b);
            let high = self.binary_with(Binary::Lshr, product, width.into());
            return self.resize(high, ty, false);
        }
        if width % 2 == 1 {
            let [a, b] = [a, b]
                .map(|value| self.resize(value, ty.with_lane(Type::Int(width as u8 + 1)), false));
            let doubled = self.binary(Binary::Add, a, a);
            let high = self.high_product(doubled, b);
            return self.resize(high, ty, false);
        }
        let half = i128::from(width / 2);
        let split = |code: &mut Builder, value: Value| {
            let low = code.binary_with(Binary::And, value, (1 << half) - 1);
            (low, code.binary_with(Binary::Lshr, value, half))
        };
        let multiply_add = |code: &mut Builder, a: Value, b: Value, addend: Value| {
            let product = code.binary(Binary::Mul, a, b);
            code.binary(Binary::Add, product, addend)
        };
        let ((a_low, a_high), (b_low, b_high)) = (split(self, a), split(self, b));
        let lowest = self.binary(Binary::Mul, a_low, b_low);
        let carry = self.binary_with(Binary::Lshr, lowest, half);
        let first = multiply_add(self, a_high, b_low, carry);
        let (middle, first_carry) = split(self, first);
        let second = multiply_add(self, a_low, b_high, middle);
        let second_carry = self.binary_with(Binary::Lshr, second, half);
        let carries = self.binary(Binary::Add, first_carry, second_carry);
        multiply_add(self, a_high, b_high, carries)
    }

    fn signed_high_product(&mut self, a: Value, b: Value) -> Value {
        let unsigned = self.high_product(a, b);
        [(a, b), (b, a)].into_iter().fold(unsigned, |high, (one, other)| {
            let sign = self.sign(one);
            let excess = self.binary(Binary::And, sign, other);
            self.binary(Binary::Sub, high, excess)
        })
    }

    fn overflows(&mut self, op: Binary, is_signed: bool, a: Value, b: Value) -> Value {
        match (op, is_signed) {
            (Binary::Sub, false) => self.compare(Cond::Ult, a, b),
            (Binary::Add, false) => {
                let sum = self.binary(op, a, b);
                self.compare(Cond::Ult, sum, a)
            }
            (Binary::Mul, false) => {
                let high = self.high_product(a, b);
                self.compare_with(Cond::Ne, high, 0)
            }
            (Binary::Mul, true) => {
                let (high, low) = (self.signed_high_product(a, b), self.binary(op, a, b));
                let sign = self.sign(low);
                self.compare(Cond::Ne, high, sign)
            }
            // A signed result has overflowed if it moved away from `a` in the wrong direction.
            _ => {
                let result = self.binary(op, a, b);
                let cond = if op == Binary::Add { Cond::Slt } else { Cond::Sgt };
                let (has_moved, should_move) = (self.compare(cond, result, a), self.is_negative(b));
                self.binary(Binary::Xor, has_moved, should_move)
            }
        }
    }

    fn saturated(&mut self, op: Binary, is_signed: bool, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let limit = if is_signed {
            let sign = self.sign(a);
            self.binary_with(Binary::Xor, sign, (ty.mask() / 2) as i128)
        } else {
            self.int(ty, if op == Binary::Add { -1 } else { 0 })
        };
        let (wraps, result) = (self.overflows(op, is_signed, a, b), self.binary(op, a, b));
        self.select(wraps, limit, result)
    }
}
