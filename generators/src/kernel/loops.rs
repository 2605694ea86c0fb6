//! Generates a counted loop over arrays, with reductions, conditional statements and early exits.

use phizz_ir::{Binary, Block, Cond, Division, Flags, Op, Type, Value};

use super::Writer;
use super::arrays::Base;
use crate::Feature;

#[derive(Clone, Copy)]
enum Statement {
    Store,
    ConditionalStore,
    /// A load or a division that runs only under a condition.
    Guarded,
    Reduction,
    /// Remembers something of the last trip on which a condition held.
    LastMatch,
    /// Uses a value from the trip before.
    Recurrence,
    Gather,
    /// A store whose address is the same on every trip, or comes from the data.
    Scatter,
    /// A second counter, with a step of its own.
    Induction,
}

/// The loop that is being written.
struct Loop {
    preheader: Block,
    header: Block,
    counter: Value,
    /// The greatest value of the counter.
    most: usize,
    /// Each Φ of the header, and its value for the next trip.
    carried: Vec<(Value, Value)>,
    /// The values that are used after the loop, each with what stands for it if the loop is skipped.
    live_out: Vec<(Value, Value)>,
}

impl Writer<'_, '_, '_> {
    pub(super) fn counted_loop(&mut self) {
        let ty = if self.features.has(Feature::Int32) && self.dice.chance(30) {
            Type::I32
        } else {
            Type::I64
        };
        let mask = self.dice.pick(&[31, 63, 63]);
        let (limit, most) = if self.dice.chance(30) {
            let trips = self.dice.pick(&[16, 32, 8, 17, 24, 33, 35, 47, 64]);
            (self.code.int(ty, trips as i128), trips - 1)
        } else {
            let count = self.code.resize(self.code.function.params()[0], ty, false);
            (self.code.binary_with(Binary::And, count, mask as i128), mask - 1)
        };
        let [preheader, header, exit] = [(); 3].map(|()| self.code.function.add_block());
        let (guard, outer) = (self.code.block, self.leaves.clone());
        let counts_down = self.dice.chance(15);
        let start = if counts_down {
            self.code.binary_with(Binary::Sub, limit, 1)
        } else {
            self.code.int(ty, 0)
        };
        self.code.function.terminate(preheader, Op::Jump, &[], &[header]);
        self.code.block = header;
        let counter = self.phi(&[start]);
        let mut this =
            Loop { preheader, header, counter, most, carried: Vec::new(), live_out: Vec::new() };

        let early_exit = self.body(&mut this);
        let goes_on = self.step(&mut this, counts_down, limit);
        let leaves_by = self.close(&this, goes_on);

        // Only a block that the loop alone leads to may be its exit.
        let last_values = Vec::from_iter(this.live_out.iter().map(|&(last, _)| last));
        let skipped = Vec::from_iter(this.live_out.iter().map(|&(_, skipped)| skipped));
        let mut ways = vec![(leaves_by, last_values)];
        ways.extend(early_exit.map(|(block, found)| (block, [&[found], &skipped[1..]].concat())));
        self.code.block = guard;
        if self.code.function.is_constant(limit) {
            self.code.jump(preheader);
        } else {
            let is_entered = self.code.compare_with(Cond::Sgt, limit, 0);
            self.code.branch(is_entered, preheader, exit);
        }
        ways.iter().for_each(|&(block, _)| {
            _ = self.code.function.terminate(block, Op::Jump, &[], &[exit])
        });
        (self.code.block, self.leaves) = (exit, outer);
        for (index, &skipped) in skipped.iter().enumerate() {
            let on_skip = (!self.code.function.is_constant(limit)).then_some(skipped);
            let result = self.phi(&Vec::from_iter(
                on_skip.into_iter().chain(ways.iter().map(|way| way.1[index])),
            ));
            self.results.push(result);
        }
    }

    /// Writes the loads and the statements. A loop that searches stores nothing, and this returns the block by
    /// which it leaves early, with the first of its live-out values there.
    fn body(&mut self, this: &mut Loop) -> Option<(Block, Value)> {
        for _ in 0..self.dice.pick(&[1, 2, 2, 3]) {
            let ty = self.element_type();
            let address = self.stream(this, ty);
            let loaded = self.code.value(Op::Load, ty, &[address]);
            self.leaves.extend([loaded; 2]);
        }
        self.leaves.extend(self.dice.chance(30).then_some(this.counter));
        if self.dice.chance(8) {
            let [found, onward] = [(); 2].map(|()| self.code.function.add_block());
            let (conditions, none) = (
                [(); 2].map(|()| self.formula().of(Type::I1, 1)),
                self.code.int(self.code.ty(this.counter), -1),
            );
            let is_found = self.code.binary(Binary::And, conditions[0], conditions[1]);
            self.code.branch(is_found, found, onward);
            self.code.block = onward;
            this.live_out.push((none, none));
            return Some((found, this.counter));
        }
        let first = self.dice.weighted(&[
            (6, Statement::Store),
            (2, Statement::ConditionalStore),
            (4, Statement::Reduction),
        ]);
        let mut statements = vec![first];
        for _ in 0..self.dice.pick(&[0, 0, 1, 1, 2]) {
            statements.insert(
                0,
                self.dice.weighted(&[
                    (5, Statement::Store),
                    (2, Statement::ConditionalStore),
                    (3, Statement::Guarded),
                    (5, Statement::Reduction),
                    (2, Statement::LastMatch),
                    (2, Statement::Recurrence),
                    (1, Statement::Gather),
                    (1, Statement::Scatter),
                    (2, Statement::Induction),
                ]),
            );
        }
        statements.into_iter().for_each(|statement| self.statement(this, statement));
        None
    }

    /// Steps the counter, and returns whether the loop goes on.
    fn step(&mut self, this: &mut Loop, counts_down: bool, limit: Value) -> Value {
        let (ty, step) = (
            self.code.ty(limit),
            if counts_down { -1 } else { self.dice.pick(&[1, 1, 1, 1, 1, 1, 2]) },
        );
        let (add, amount) =
            (Op::Binary(Binary::Add).with(self.promise(Flags::NSW)), self.code.int(ty, step));
        let next = self.code.value(add, ty, &[this.counter, amount]);
        this.carried.push((this.counter, next));
        match step {
            -1 => self.code.compare_with(Cond::Sgt, this.counter, 0),
            1 => self.code.compare(self.dice.pick(&[Cond::Slt, Cond::Ult, Cond::Ne]), next, limit),
            _ => self.code.compare(Cond::Slt, next, limit),
        }
    }

    /// Adds the back edge, and returns the block that the loop leaves by.
    fn close(&mut self, this: &Loop, goes_on: Value) -> Block {
        let done = self.code.function.add_block();
        self.code.branch(goes_on, this.header, done);
        let function = &mut self.code.function;
        let back_edge = function.cfg().out_edges(self.code.block)[0];
        for &(phi, next) in &this.carried {
            function.set_phi_input(function.definition(phi).expect("it is a Φ"), back_edge, next);
        }
        done
    }

    /// Writes code in another block than the current one.
    fn within<T>(&mut self, block: Block, write: impl FnOnce(&mut Self) -> T) -> T {
        let current = std::mem::replace(&mut self.code.block, block);
        let result = write(self);
        self.code.block = current;
        result
    }

    fn invariant_base(&mut self, this: &Loop, ty: Type) -> Base {
        self.within(this.preheader, |writer| writer.base(ty))
    }

    /// The address of an element that moves with the counter.
    fn stream(&mut self, this: &mut Loop, ty: Type) -> Value {
        let base = self.invariant_base(this, ty);
        if self.dice.chance(10) {
            self.arrays.reserve(&base, this.most + 1);
            let pointer = self.within(this.header, |writer| writer.phi(&[base.pointer]));
            let (step, size) = (
                Op::PtrAdd.with(self.promise(Flags::INBOUNDS)),
                self.code.int(Type::I64, ty.bytes().into()),
            );
            this.carried.push((
                pointer,
                self.within(this.header, |writer| {
                    writer.code.value(step, Type::Ptr, &[pointer, size])
                }),
            ));
            return pointer;
        }
        self.element_of(this, &base)
    }

    fn element_of(&mut self, this: &Loop, base: &Base) -> Value {
        let (stride, offset) = (
            self.dice.weighted(&[(20, 1), (3, 2), (1, 3)]),
            self.dice.pick(&[0, 0, 0, 0, 0, 1, 2, 8]),
        );
        let (ty, mut index) = (self.code.ty(this.counter), this.counter);
        let apply = |writer: &mut Self, op: Binary, operands: [Value; 2]| {
            let operation = Op::Binary(op).with(writer.promise(Flags::NSW));
            writer.code.value(operation, ty, &operands)
        };
        if self.dice.chance(6) {
            let most = self.code.int(ty, this.most as i128);
            index = apply(self, Binary::Sub, [most, index]);
        }
        for (op, number, neutral) in [(Binary::Mul, stride, 1), (Binary::Add, offset, 0)] {
            let constant = self.code.int(ty, number as i128);
            index = if number == neutral { index } else { apply(self, op, [index, constant]) };
        }
        self.address(base, index, this.most * stride + offset)
    }

    /// Adds a Φ to the header, whose value on the first trip is a parameter or a constant.
    fn carry(&mut self, this: &Loop, ty: Type) -> (Value, Value) {
        let alike = self.code.function.params()[2..]
            .iter()
            .copied()
            .find(|&param| self.code.ty(param) == ty);
        let start =
            alike.filter(|_| self.dice.chance(40)).unwrap_or_else(|| self.formula().constant(ty));
        (self.within(this.header, |writer| writer.phi(&[start])), start)
    }

    /// Runs what `write` emits only if `condition` holds. If that gives a value, so does this, and it is
    /// `otherwise` where the condition fails.
    fn when(
        &mut self,
        condition: Value,
        otherwise: Option<Value>,
        write: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        let [then, join] = [(); 2].map(|()| self.code.function.add_block());
        self.code.branch(condition, then, join);
        self.code.block = then;
        let value = write(self);
        self.code.jump(join);
        self.code.block = join;
        Some(self.phi(&[otherwise?, value?]))
    }

    fn store(&mut self, this: &mut Loop, ty: Type) {
        let (value, address) = (self.expression(ty), self.stream(this, ty));
        self.code.effect(Op::Store, &[address, value]);
    }

    fn statement(&mut self, this: &mut Loop, statement: Statement) {
        let ty = self.element_type();
        match statement {
            Statement::Store => self.store(this, ty),
            Statement::ConditionalStore => {
                let condition = self.formula().of(Type::I1, 1);
                self.when(condition, None, |writer| {
                    writer.store(this, ty);
                    None
                });
            }
            Statement::Guarded => {
                let value = self.guarded(this, ty);
                self.leaves.extend([value; 2]);
            }
            Statement::Reduction => self.reduction(this, ty),
            Statement::LastMatch => {
                let kept =
                    if self.dice.chance(60) { this.counter } else { self.dice.pick(&self.leaves) };
                let ((last, start), condition) =
                    (self.carry(this, self.code.ty(kept)), self.formula().of(Type::I1, 1));
                let next = self.code.select(condition, kept, last);
                this.carried.push((last, next));
                this.live_out.push((next, start));
            }
            Statement::Recurrence => {
                let ((previous, start), value) = (self.carry(this, ty), self.expression(ty));
                this.carried.push((previous, value));
                this.live_out.extend(
                    self.dice.chance(40).then(|| (self.dice.pick(&[previous, value]), start)),
                );
                self.leaves.extend([previous; 2]);
            }
            Statement::Gather | Statement::Scatter => {
                let (base, raw) = (self.invariant_base(this, ty), self.formula().leaf(Type::I64));
                let index = if self.dice.chance(30) {
                    self.code.int(Type::I64, 3)
                } else {
                    self.code.binary_with(Binary::And, raw, 15)
                };
                let address = self.address(&base, index, 15);
                if let Statement::Scatter = statement {
                    let value = self.expression(ty);
                    return self.code.effect(Op::Store, &[address, value]);
                }
                let loaded = self.code.value(Op::Load, ty, &[address]);
                self.leaves.extend([loaded; 2]);
            }
            Statement::Induction => {
                let ty = if ty.is_int() { ty } else { self.code.ty(this.counter) };
                let ((own, start), step) = (self.carry(this, ty), self.formula().constant(ty));
                let next = self.code.binary(Binary::Add, own, step);
                this.carried.push((own, next));
                this.live_out
                    .extend(self.dice.chance(40).then(|| (self.dice.pick(&[own, next]), start)));
                self.leaves.extend([own; 2]);
            }
        }
    }

    /// A value that a vectorizer may compute only in the lanes where its guard holds.
    fn guarded(&mut self, this: &mut Loop, ty: Type) -> Value {
        let otherwise = self.formula().leaf(ty);
        let value = if ty.is_int() && self.features.has(Feature::Division) && self.dice.chance(50) {
            let (operands, op) = (
                [(); 2].map(|()| self.formula().leaf(ty)),
                self.dice.pick(&[Division::Udiv, Division::Urem, Division::Sdiv, Division::Srem]),
            );
            let is_safe = self.code.compare_with(
                if op.is_signed() { Cond::Sgt } else { Cond::Ne },
                operands[1],
                0,
            );
            self.when(is_safe, Some(otherwise), |writer| {
                Some(writer.code.value(Op::DivideUnchecked(op), ty, &operands))
            })
        } else {
            // The array ends where the guard says, so a load that ignores the guard leaves it.
            let (base, length) = (self.invariant_base(this, ty), self.dice.range(1..=this.most));
            let is_inside = self.code.compare_with(Cond::Ult, this.counter, length as i128);
            self.when(is_inside, Some(otherwise), |writer| {
                let address = writer.address(&base, this.counter, length - 1);
                Some(writer.code.value(Op::Load, ty, &[address]))
            })
        };
        value.expect("both ways have a value")
    }

    fn reduction(&mut self, this: &mut Loop, ty: Type) {
        let (fold, term, (total, start)) = match self.loose_sum(ty) {
            Some(fold) => {
                let (base, zero) =
                    (self.tame_base(ty), self.code.float(ty, self.dice.pick(&[0.0, -0.0, 5.0])));
                let address = self.element_of(this, &base);
                (
                    fold,
                    self.code.value(Op::Load, ty, &[address]),
                    (self.within(this.header, |writer| writer.phi(&[zero])), zero),
                )
            }
            None => (self.fold(ty), self.expression(ty), self.carry(this, ty)),
        };
        let next = match self.dice.chance(20).then(|| self.formula().of(Type::I1, 1)) {
            Some(condition) if self.dice.chance(50) => self
                .when(condition, Some(total), |writer| Some(writer.apply(fold, total, term)))
                .expect("both ways have a value"),
            Some(condition) => {
                let updated = self.apply(fold, total, term);
                self.code.select(condition, updated, total)
            }
            None => self.apply(fold, total, term),
        };
        this.carried.push((total, next));
        this.live_out.push((next, start));
    }
}
