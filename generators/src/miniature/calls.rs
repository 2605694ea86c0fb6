//! Generates the signatures of miniatures, and their calls.
//!
//! A function calls only those that were written before it, or itself with a smaller count, so every chain of calls ends.

use phizz_ir::{Binary, Cond, Datum, FuncId, Function, Inst, Op, Symbol, Type, Value};

use super::{Plan, Writer};
use crate::Feature;
use crate::dice::Dice;

/// Roughly the most instructions that one call may run, counting every trip of the loops around it.
const SITE_BUDGET: usize = 500;

/// About what `main` spends on each miniature.
pub(super) const INSTRUCTIONS_OF_A_CALL: usize = 6;

/// What a function may take for granted of a parameter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Number,
    /// A number from 0 to the program's greatest count.
    Count,
    Pointer,
}

#[derive(Clone, PartialEq)]
pub(super) struct Signature {
    pub(super) params: Vec<Role>,
    pub(super) results: Vec<Type>,
    /// Whether its one pointer is `restrict`.
    is_restricted: bool,
}

#[derive(Clone)]
pub(super) struct Callee {
    id: FuncId,
    signature: Signature,
    /// About how many instructions a call can run.
    cost: usize,
    may_trap: bool,
    may_return: bool,
    has_memory: bool,
}

impl Signature {
    pub(super) fn of(params: Vec<Role>, results: Vec<Type>) -> Signature {
        Signature { params, results, is_restricted: false }
    }

    /// It is often an earlier function's, so that one can be called in place of the other.
    pub(super) fn draw(dice: &mut Dice<'_, '_>, plan: &Plan) -> Signature {
        if let Some(twin) = dice.among(plan.callees.iter()).filter(|_| dice.chance(30)) {
            return twin.signature.clone();
        }
        let (features, ty) = (plan.features, plan.ty);
        let pointers = if plan.has_pointers() { dice.pick(&[0, 0, 0, 1, 1, 2]) } else { 0 };
        let mut params = vec![Role::Number; dice.pick(&[1, 1, 2, 2, 2, 3])];
        params.extend(dice.chance(65).then_some(Role::Count));
        params.extend(vec![Role::Pointer; pointers]);
        dice.shuffle(&mut params);
        let numbers = [ty, ty];
        let results = dice.weighted::<&[Type]>(&[
            (14, &numbers[..1]),
            (2, &[Type::I1]),
            (features.weigh(Feature::MultipleResults, 2), &numbers),
            (5 * pointers.min(1), &[Type::Ptr]),
            (4 * pointers.min(1), &[]),
        ]);
        let is_restricted = pointers == 1 && features.has(Feature::Restrict) && dice.chance(60);
        Signature { params, results: results.to_vec(), is_restricted }
    }

    /// `ty` is the type of the numbers.
    pub(super) fn header(&self, name: &str, ty: Type) -> Function {
        let type_of = |&role: &Role| if role == Role::Pointer { Type::Ptr } else { ty };
        let mut function =
            Function::new(name, &Vec::from_iter(self.params.iter().map(type_of)), &self.results);
        let pointers = function.params().iter().copied().filter(|&it| function.ty(it) == Type::Ptr);
        function.restricted = pointers.filter(|_| self.is_restricted).collect();
        function
    }
}

impl Writer<'_, '_, '_> {
    /// Describes the finished function to those that come after it.
    pub(super) fn as_callee(&self) -> Callee {
        let (function, id) = (&self.code.function, self.plan.module.functions.next_key());
        let has = |wanted: &dyn Fn(Op) -> bool| function.insts().any(|it| wanted(function.op(it)));
        let is_recursive = |&inst: &Inst| {
            function.operands(inst).first().is_some_and(|&it| function.as_function(it) == Some(id))
        };
        let sites = function.insts().filter(is_recursive).count();
        let calls: usize = (0..=self.plan.most as u32).map(|level| sites.pow(level)).sum();
        Callee {
            id,
            signature: self.signature.clone(),
            cost: (self.cost + function.inst_capacity()) * calls,
            may_trap: self.has(Feature::Traps)
                && has(&|op| op.is_fragile() || matches!(op, Op::Trap(_))),
            may_return: has(&|op| op == Op::Return),
            has_memory: !self.objects.is_empty(),
        }
    }

    /// Perhaps returns early if `count` is small, after which the function can call itself.
    pub(super) fn allow_recursion(&mut self, count: Value) {
        if !self.dice.chance(self.weigh(Feature::Recursion, 30)) {
            return;
        }
        let (cond, bound) =
            self.dice.pick(&[(Cond::Eq, 0), (Cond::Eq, 0), (Cond::Sle, 0), (Cond::Ult, 2)]);
        let (is_last, ways) =
            (self.code.compare_with(cond, count, bound), [(); 2].map(|()| self.label()));
        self.terminate(Op::Branch, &[is_last], &ways);
        self.enter(ways[0]);
        match self.dice.chance(self.weigh(Feature::Traps, 15)) {
            true => self.trap(),
            false => self.leave(),
        }
        self.enter(ways[1]);
        self.recursions = if self.plan.most > 3 { 1 } else { 2 };
    }

    pub(super) fn count(&mut self) -> Value {
        self.bounded_by(self.plan.most)
    }

    /// A number from 0 to `most`, which is one less than a power of two.
    pub(super) fn bounded_by(&mut self, most: i128) -> Value {
        let fitting =
            self.ranges.iter().filter(|(_, range)| *range.start() >= 0 && *range.end() <= most);
        match self.dice.among(fitting).map(|&(value, _)| value) {
            _ if self.dice.chance(12) => {
                self.code.int(self.plan.ty, self.dice.range(0..=most as usize) as i128)
            }
            Some(value) => value,
            None => {
                let value = self.unknown();
                self.code.binary_with(Binary::And, value, most)
            }
        }
    }

    /// Calls this function or an earlier one, if there is any that suits.
    pub(super) fn call_something(&mut self) -> Option<Vec<Value>> {
        // Most calls are of a function that can disturb what is around them.
        let is_picky = self.dice.chance(75);
        let (catches, has_memory) =
            (is_picky && self.handler.is_some(), is_picky && !self.objects.is_empty());
        let disturbs =
            |it: &Callee| if catches { it.may_trap } else { !has_memory || it.has_memory };
        self.recurse()
            .or_else(|| self.call_such_as(disturbs))
            .or_else(|| self.call_such_as(|_| true))
    }

    /// Calls a function whose results this one could return.
    pub(super) fn call_alike(&mut self) -> Option<Vec<Value>> {
        let results = self.signature.results.clone();
        self.recurse().or_else(|| self.call_such_as(|it| it.signature.results == results))
    }

    pub(super) fn call_for_a_pointer(&mut self) -> Option<Value> {
        Some(self.call_such_as(|it| it.may_return && it.signature.results == [Type::Ptr])?[0])
    }

    fn recurse(&mut self) -> Option<Vec<Value>> {
        self.recursions = self.recursions.checked_sub(1).filter(|_| self.loops.is_empty())?;
        let mut operands =
            vec![self.code.address_of(Symbol::Function(self.plan.module.functions.next_key()))];
        for (param, role) in
            self.code.function.params().to_vec().into_iter().zip(self.signature.params.clone())
        {
            operands.push(match role {
                Role::Count => self.code.binary_with(Binary::Sub, param, 1),
                _ if self.dice.chance(40) => param,
                Role::Number => self.term(param),
                Role::Pointer => self.pointer(),
            });
        }
        Some(self.fragile(Op::Call, &self.signature.results.clone(), &operands))
    }

    fn call_such_as(&mut self, suits: impl Fn(&Callee) -> bool) -> Option<Vec<Value>> {
        let (frequency, has_pointers) = (self.frequency(), !self.objects.is_empty());
        let is_possible = |callee: &&Callee| {
            callee.cost * frequency <= SITE_BUDGET
                && (has_pointers || !callee.signature.params.contains(&Role::Pointer))
                && suits(callee)
        };
        let may_call = self.has(Feature::Calls);
        let callee = self
            .dice
            .among(self.plan.callees.iter().filter(is_possible))
            .filter(|_| may_call)?
            .clone();
        self.cost += callee.cost * frequency;
        let (op, results) = self.call(&callee, Self::operand);
        if op == Op::Call && !callee.may_return && self.has(Feature::Claims) {
            self.terminate(Op::Unreachable, &[], &[]);
            return Some(Vec::new());
        }
        Some(results)
    }

    /// Returns the kind of call that it made, and the results. `number` gives an argument that may be anything.
    fn call(&mut self, callee: &Callee, number: fn(&mut Self) -> Value) -> (Op, Vec<Value>) {
        let (op, address) = match self.dice.chance(self.weigh(Feature::IndirectCalls, 25)) {
            true => (Op::CallIndirect, self.address_of_a_twin(callee)),
            false => (Op::Call, self.code.address_of(Symbol::Function(callee.id))),
        };
        let mut operands = vec![address];
        for role in &callee.signature.params {
            operands.push(match role {
                Role::Number => number(self),
                Role::Count => self.count(),
                Role::Pointer => self.pointer(),
            });
        }
        (op, self.fragile(op, &callee.signature.results, &operands))
    }

    /// The address of `callee`, or of another function that can stand in for it.
    fn address_of_a_twin(&mut self, callee: &Callee) -> Value {
        let is_a_twin = |other: &&Callee| {
            other.signature == callee.signature
                && other.id != callee.id
                && other.cost <= callee.cost.max(SITE_BUDGET / self.frequency())
        };
        let twins = Vec::from_iter(self.plan.callees.iter().filter(is_a_twin).map(|twin| twin.id));
        let twin = self.dice.among(twins.into_iter());
        let own = self.address_of(callee.id);
        let Some(twin) = twin else { return own };
        let (other, condition) = (self.address_of(twin), self.test());
        self.code.select(condition, own, other)
    }

    /// A function's address, which is a constant or is loaded from a global.
    fn address_of(&mut self, id: FuncId) -> Value {
        if !(self.plan.has_memory() && self.has(Feature::Globals) && self.dice.chance(45)) {
            return self.code.address_of(Symbol::Function(id));
        }
        let table = self.table(vec![Datum::Address(Symbol::Function(id), 0)]);
        self.code.value(Op::Load, Type::Ptr, &[table])
    }

    /// In `main`, calls a miniature and adds all that comes of it to the first variable.
    pub(super) fn exercise(&mut self, index: usize) {
        let callee = self.plan.callees[index].clone();
        self.objects.clear();
        if callee.signature.params.contains(&Role::Pointer) {
            (0..self.dice.range(1..=2)).for_each(|_| self.add_object(false));
        }
        let join = self.label();
        self.handler = Some(join).filter(|_| callee.may_trap && self.has(Feature::Exceptions));
        let number = |writer: &mut Self| match writer.dice.chance(6) {
            true => writer.constant(),
            false => writer.dice.pick(&writer.variables[1..]),
        };
        let mut results = self.call(&callee, number).1;
        // Without this, a trap would look like a result of 0.
        results.extend(self.handler.map(|_| self.code.int(self.plan.ty, 77)));
        self.add_up(results);
        self.enter(join);
        let contents = self.slot_contents();
        self.add_up(contents);
    }

    fn add_up(&mut self, values: Vec<Value>) {
        for value in values {
            let number = match self.code.ty(value) {
                Type::Ptr => self.code.value(Op::Load, self.plan.ty, &[value]),
                _ => self.code.resize(value, self.plan.ty, false),
            };
            let op = self.dice.pick(&[Binary::Add, Binary::Sub, Binary::Xor]);
            self.variables[0] = self.code.binary(op, self.variables[0], number);
        }
    }
}
