//! One small expression over a few parameters, perhaps round a branch or a loop.
//!
//! A peephole needs several particular operations side by side, on the same values and on related
//! constants. Here there is little else, so such neighbours meet far more often than in a whole program.

use phizz_ir::{
    Binary, Block, Builder, Cond, Division, Function, Linkage, Module, Op, Pattern, Type, Unary,
    Value,
};

use crate::counting::{Count, any_cond};
use crate::dice::Dice;
use crate::vocabulary::{derived_operation, guarded_promise};
use crate::{Feature, Features, constants};

#[derive(Clone, Copy)]
enum Kind {
    Binary(Binary),
    Unary(Unary),
    Select,
    Convert,
    Divide,
    Derived,
    Promise,
}

struct Writer<'w, 'a, 'data> {
    dice: &'w mut Dice<'a, 'data>,
    features: Features,
    code: Builder,
    types: Vec<Type>,
    /// Each snippet favours a few kinds of operation.
    kinds: Vec<(usize, Kind)>,
    /// The values that dominate this point. The first is used the most.
    scope: Vec<Value>,
    numbers: Vec<i128>,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features) -> Module {
    let types = draw_types(dice, features);
    let params: Vec<Type> = (0..dice.range(1..=3))
        .map(|index| if index == 0 || dice.chance(70) { types[0] } else { dice.pick(&types) })
        .collect();
    let result = if dice.chance(15) { Type::I1 } else { dice.pick(&types) };
    let mut function = Function::new("main", &params, &[result]);
    function.linkage = Linkage::Exported;

    let (scope, kinds) = (function.params().to_vec(), draw_kinds(dice, features, types.len() > 1));
    let mut writer = Writer {
        dice,
        features,
        code: Builder::new(function),
        types,
        kinds,
        scope,
        numbers: Vec::new(),
    };
    let value =
        match writer.dice.weighted(&[(11, 0), (3, 1), (features.weigh(Feature::Loops, 7), 2)]) {
            0 => {
                let depth = writer.dice.pick(&[2, 2, 3, 3, 4]);
                writer.expression(result, depth)
            }
            1 => writer.diamond(result),
            _ => writer.counted_loop(result),
        };
    writer.code.terminate(Op::Return, &[value], &[]);
    let mut module = Module::default();
    module.functions.push(writer.code.function);
    module
}

fn draw_types(dice: &mut Dice<'_, '_>, features: Features) -> Vec<Type> {
    let (narrow, odd) =
        (features.weigh(Feature::NarrowInts, 4), features.weigh(Feature::OddWidths, 1));
    let widths = [
        (2, 64),
        (features.weigh(Feature::Int32, 4), 32),
        (narrow, 16),
        (narrow, 8),
        (odd, 3),
        (odd, 5),
        (odd, 12),
        (odd, 33),
    ];
    let mut types: Vec<Type> = Vec::new();
    for _ in 0..dice.pick(&[1, 1, 2, 3, 4]) {
        let ty = Type::Int(dice.weighted(&widths));
        types.extend((!types.contains(&ty)).then_some(ty));
    }
    types
}

fn draw_kinds(
    dice: &mut Dice<'_, '_>,
    features: Features,
    has_many_types: bool,
) -> Vec<(usize, Kind)> {
    use Binary::*;
    let (shifts, counts) =
        (features.weigh(Feature::Shifts, 2), features.weigh(Feature::BitCounts, 1));
    let binary = [
        (4, Add),
        (3, Sub),
        (2, Mul),
        (3, And),
        (3, Or),
        (3, Xor),
        (shifts, Shl),
        (shifts, Lshr),
        (shifts, Ashr),
        (shifts / 2, Rotl),
    ];
    let unary = [
        (1, Unary::Neg),
        (2, Unary::Not),
        (counts, Unary::Clz),
        (counts, Unary::Ctz),
        (counts, Unary::Popcnt),
    ];
    let others = [
        (7, Kind::Select),
        (if has_many_types { 12 } else { 2 }, Kind::Convert),
        (features.weigh(Feature::Division, 4), Kind::Divide),
        (features.weigh(Feature::DerivedOperations, 6), Kind::Derived),
        (features.weigh(Feature::Promises, 2), Kind::Promise),
    ];
    let kinds = binary
        .map(|(weight, op)| (weight, Kind::Binary(op)))
        .into_iter()
        .chain(unary.map(|(weight, op)| (weight, Kind::Unary(op))));
    let favour = |(weight, kind): (usize, Kind)| (weight * dice.pick(&[1, 0, 0, 1, 3, 10]), kind);
    kinds.chain(others).map(favour).chain([(1, Kind::Binary(Add))]).collect()
}

impl Writer<'_, '_, '_> {
    fn diamond(&mut self, result: Type) -> Value {
        let (ty, condition) = (self.dice.pick(&self.types), self.expression(Type::I1, 2));
        let [then, otherwise, join] = [(); 3].map(|()| self.code.function.add_block());
        self.code.branch(condition, then, otherwise);
        let inputs = [then, otherwise].map(|block| {
            let outer = self.scope.clone();
            self.code.block = block;
            let value = self.operand(ty, 2);
            self.code.jump(join);
            self.scope = outer;
            value
        });
        self.code.block = join;
        let merged = self.code.function.add_value(ty);
        self.add_phi(join, merged, inputs);
        self.scope.insert(self.dice.pick(&[0, 0, 1]), merged);
        self.expression(result, 2)
    }

    /// One block that goes round, with a counter and perhaps a running value.
    fn counted_loop(&mut self, result: Type) -> Value {
        let (ty, trips, tests_old_value) =
            (self.types[0], self.dice.pick(&[1, 1, 2, 3, 5, 9, 40]), self.dice.chance(30));
        let mut count = Count::draw(self.dice, ty, trips, tests_old_value);
        let limit = if self.dice.chance(25) && ty.width() > 4 {
            count = Count {
                start: self.dice.pick(&[0, 0, 1, -3]),
                step: self.dice.pick(&[1, 1, 2]),
                cond: Cond::Slt,
                ..count
            };
            self.code.binary_with(Binary::And, self.scope[0], 7)
        } else {
            self.code.int(ty, count.limit)
        };
        let (start, first) = (self.code.int(ty, count.start), self.operand(result, 0));
        let [body, exit] = [(); 2].map(|()| self.code.function.add_block());
        self.code.jump(body);
        self.code.block = body;

        let (counter, running) =
            (self.code.function.add_value(ty), self.code.function.add_value(result));
        let is_carried = self.dice.chance(50);
        // A closed form can be found only for what depends on little but the counter.
        self.scope.truncate(self.dice.pick(&[0, 1, 3]));
        self.scope.splice(0..0, [counter].into_iter().chain(is_carried.then_some(running)));
        let depth = self.dice.pick(&[1, 2, 3, 3, 4]);
        let value = self.expression(result, depth);
        let next = self.code.binary_with(Binary::Add, counter, count.step);
        let goes_on = if self.features.has(Feature::ConstantConditions) && self.dice.chance(30) {
            self.code.int(Type::I1, 0)
        } else {
            self.code.compare(count.cond, if tests_old_value { counter } else { next }, limit)
        };
        self.code.branch(goes_on, body, exit);
        self.add_phi(body, counter, [start, next]);
        if is_carried {
            self.add_phi(body, running, [first, value]);
        }

        self.code.block = exit;
        self.scope.splice(0..0, [value, next]);
        if self.dice.chance(70) { value } else { self.expression(result, 2) }
    }

    fn add_phi(&mut self, block: Block, result: Value, inputs: [Value; 2]) {
        let phi = self.code.function.add_phi(block, result);
        self.code.function.rewrite(phi, Op::Phi, &inputs, &[result]);
    }

    fn expression(&mut self, ty: Type, depth: usize) -> Value {
        if depth == 0 {
            return self.leaf(ty);
        }
        let value =
            if ty == Type::I1 { self.condition(depth - 1) } else { self.operation(ty, depth - 1) };
        // Most rewrites want an inner value to have no other use, and some go wrong when it has.
        self.scope.extend(self.dice.chance(20).then_some(value));
        value
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let alike = self.scope.iter().copied().filter(|&value| self.code.ty(value) == ty);
        match if self.dice.chance(45) { alike.clone().next() } else { self.dice.among(alike) } {
            Some(value) => value,
            None if ty == Type::I1 => self.condition(0),
            None => {
                let source =
                    if self.dice.chance(50) { self.scope[0] } else { self.dice.pick(&self.scope) };
                self.code.resize(source, ty, self.dice.chance(50))
            }
        }
    }

    fn operand(&mut self, ty: Type, depth: usize) -> Value {
        match self.dice.weighted(&[(3, 0), (3, 1), (4, 2)]) {
            0 => self.leaf(ty),
            1 => self.constant(ty),
            _ => self.expression(ty, depth),
        }
    }

    fn constant(&mut self, ty: Type) -> Value {
        let number = match self.dice.among(self.numbers.iter()).filter(|_| self.dice.chance(40)) {
            Some(&known) => self.dice.pick(&[
                known,
                known,
                known + 1,
                known - 1,
                -known,
                !known,
                known / 2,
                1 << (known & 63),
            ]),
            None => constants::interesting(self.dice, ty),
        };
        self.numbers.push(ty.to_number(number as u128 & ty.mask()));
        self.code.int(ty, number)
    }

    /// Now and then the second is the first again, computed afresh with one operand changed or none.
    fn pair(&mut self, ty: Type, depth: usize) -> [Value; 2] {
        let depth_of_first = if self.dice.chance(75) { depth } else { 0 };
        let first = self.expression(ty, depth_of_first);
        let function = &self.code.function;
        let is_total = |&inst: &_| {
            matches!(
                function.op(inst),
                Op::Binary(_) | Op::Convert(_) | Op::Compare(_) | Op::Derived(_)
            )
        };
        let Some(inst) =
            function.definition(first).filter(is_total).filter(|_| self.dice.chance(25))
        else {
            return [first, self.operand(ty, depth)];
        };
        let (op, mut operands) = (function.op(inst), function.operands(inst).to_vec());
        if self.dice.chance(if operands.len() > 1 { 85 } else { 50 }) {
            let index = self.dice.below(operands.len());
            operands[index] = self.operand(self.code.ty(operands[index]), 0);
        }
        [first, self.code.value(op, ty, &operands)]
    }

    fn condition(&mut self, depth: usize) -> Value {
        let own = self.code.ty(self.scope[0]);
        let ty =
            if own != Type::I1 && self.dice.chance(60) { own } else { self.dice.pick(&self.types) };
        let logic = if depth > 0 { 5 } else { 0 };
        match self.dice.weighted(&[
            (16, 0),
            (logic, 1),
            (logic / 2, 2),
            (self.features.weigh(Feature::DerivedOperations, 1), 3),
        ]) {
            0 => {
                let [a, b] = if self.dice.chance(60) {
                    [self.expression(ty, depth), self.constant(ty)]
                } else {
                    self.pair(ty, depth)
                };
                self.code.compare(any_cond(self.dice), a, b)
            }
            1 => {
                let [a, b] = self.pair(Type::I1, depth);
                self.code.binary(
                    self.dice.pick(&[
                        Binary::And,
                        Binary::Or,
                        Binary::And,
                        Binary::Or,
                        Binary::Xor,
                    ]),
                    a,
                    b,
                )
            }
            // As `&&` or `||`, it stops the poison that `and` and `or` let through.
            2 => {
                let ([a, b], decided) = (self.pair(Type::I1, depth), self.dice.chance(50));
                let answer = self.code.int(Type::I1, decided.into());
                if decided {
                    self.code.select(a, answer, b)
                } else {
                    self.code.select(a, b, answer)
                }
            }
            _ => {
                let ((op, _), operands) =
                    (derived_operation(self.dice, Pattern::Is(Type::I1)), self.pair(ty, depth));
                self.code.value(op, Type::I1, &operands)
            }
        }
    }

    fn operation(&mut self, ty: Type, depth: usize) -> Value {
        let (op, operands) = match self.dice.weighted(&self.kinds) {
            Kind::Binary(op @ (Binary::Shl | Binary::Lshr | Binary::Ashr | Binary::Rotl))
                if self.dice.chance(65) =>
            {
                let (value, count) =
                    (self.expression(ty, depth), self.dice.below(ty.width() as usize) as i128);
                let count = self.dice.pick(&[count, count, count % 4, i128::from(ty.width()) - 1]);
                self.numbers.push(count);
                (Op::Binary(op), vec![value, self.code.int(ty, count)])
            }
            Kind::Binary(op) => {
                let [a, b] = self.pair(ty, depth);
                (Op::Binary(op), if self.dice.chance(15) { vec![b, a] } else { vec![a, b] })
            }
            Kind::Unary(op) => (Op::Unary(op), vec![self.expression(ty, depth)]),
            Kind::Select => {
                let inner = if self.dice.chance(35) { depth } else { 0 };
                (
                    Op::Select,
                    vec![
                        self.expression(Type::I1, 1 + inner),
                        self.operand(ty, depth),
                        self.operand(ty, depth),
                    ],
                )
            }
            Kind::Convert => {
                let other =
                    self.dice.among(self.types.iter().copied().filter(|&other| other != ty));
                let other = other.filter(|_| self.dice.chance(85)).unwrap_or(Type::I1);
                let value = self.expression(other, depth);
                return self.code.resize(value, ty, self.dice.chance(50));
            }
            Kind::Divide => self.division(ty, depth),
            Kind::Derived => {
                let ((op, count), [a, b]) =
                    (derived_operation(self.dice, Pattern::Int), self.pair(ty, depth));
                (op, [a, b, self.operand(ty, 0)][..count].to_vec())
            }
            Kind::Promise => {
                let op = self.dice.pick(&[
                    Binary::Add,
                    Binary::Sub,
                    Binary::Mul,
                    Binary::Or,
                    Binary::Xor,
                    Binary::Shl,
                    Binary::Lshr,
                ]);
                let (operands, fallback) = (self.pair(ty, depth), self.operand(ty, 0));
                match guarded_promise(&mut self.code, self.dice, op, operands, fallback) {
                    Some(choice) => (Op::Select, choice.to_vec()),
                    None => (Op::Freeze, vec![operands[0]]),
                }
            }
        };
        self.code.value(op, ty, &operands)
    }

    fn division(&mut self, ty: Type, depth: usize) -> (Op, Vec<Value>) {
        let op = self.dice.pick(&[Division::Sdiv, Division::Udiv, Division::Srem, Division::Urem]);
        let [dividend, mut divisor] = self.pair(ty, depth);
        let is_safe = |bits: u128| bits != 0 && bits != ty.mask();
        while !self.features.has(Feature::Traps)
            && !self.code.function.as_int(divisor).is_some_and(is_safe)
        {
            divisor = if self.dice.chance(90) { self.constant(ty) } else { self.code.int(ty, 3) };
        }
        (Op::Divide(op), vec![dividend, divisor])
    }
}
