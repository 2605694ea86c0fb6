//! Generates calls.
//!
//! A function calls only the functions that were written before it, or itself with a smaller depth, so
//! every chain of calls ends.

use phizz_ir::{Binary, FloatOp, Op, Symbol, Type, Value};

use super::function::{Recursion, Writer};
use super::lanes::Recipe;
use super::{Callee, Conduct, Signature};
use crate::Feature;

/// Roughly the most instructions that one call site may run, counting every trip of the loops around it.
const SITE_BUDGET: usize = 1500;

const MAX_RECURSIVE_SITES: usize = 2;

/// A slot whose address is in a global for the time of a call.
struct Loan {
    slot: Value,
    cell: Value,
    replaced: Value,
}

impl Writer<'_, '_, '_> {
    pub(super) fn call_something(&mut self) {
        let may_recurse = self.frequency == 1
            && self.recursion.as_ref().is_some_and(|r| r.sites < MAX_RECURSIVE_SITES);
        if may_recurse && self.dice.chance(60) {
            return self.recurse();
        }
        let callees = &self.plan.callees;
        let affordable =
            (0..callees.len()).filter(|&index| callees[index].cost * self.frequency <= SITE_BUDGET);
        match self.dice.among(affordable) {
            Some(index) => self.call(index),
            None => self.update_lane(),
        }
    }

    /// Adds the calls that are still missing, so that no function is left that never runs.
    pub(super) fn make_missing_calls(&mut self, is_main: bool) {
        if self.recursion.as_ref().is_some_and(|recursion| recursion.sites == 0) {
            self.recurse();
        }
        if !self.instances.is_empty() {
            self.call_method();
        }
        for index in 0..self.plan.callees.len() {
            if is_main && !self.plan.callees[index].is_called {
                self.call(index);
            }
        }
    }

    /// Emits the arguments of a plain call, and returns it with the types of its results.
    pub(super) fn direct_call(&mut self) -> Option<(Recipe, Vec<Type>)> {
        let is_plain = |callee: &&Callee| {
            callee.signature.restricted.is_none() && self.can_afford(callee.cost)
        };
        let callees = Vec::from_iter(self.plan.callees.iter().filter(is_plain).cloned());
        let Callee { id, signature, cost, .. } = self.dice.among(callees.into_iter())?;
        self.cost += cost * self.frequency;
        let operands =
            [vec![self.code.address_of(Symbol::Function(id))], self.arguments(&signature.params)];
        Some((Recipe::new(Op::Call, &operands.concat()), signature.results))
    }

    fn call(&mut self, index: usize) {
        let callee = self.plan.callees[index].clone();
        self.plan.callees[index].is_called = true;
        self.cost += callee.cost * self.frequency;
        let address = self.code.address_of(Symbol::Function(callee.id));
        if !(self.has(Feature::IndirectCalls) && self.dice.chance(70)) {
            let is_pure = callee.signature.conduct == Conduct::Pure && self.dice.chance(85);
            return self.call_through(
                if is_pure { Op::CallPure } else { Op::Call },
                address,
                &callee.signature,
            );
        }
        let twins = self
            .plan
            .callees
            .iter()
            .filter(|other| other.signature == callee.signature && other.cost <= SITE_BUDGET);
        let other = self.dice.among(twins).map_or(callee.id, |twin| twin.id);
        let (condition, other) = (self.condition(0), self.code.address_of(Symbol::Function(other)));
        let address = self.code.select(condition, address, other);
        self.call_through(Op::CallIndirect, address, &callee.signature);
    }

    pub(super) fn can_afford(&self, cost: usize) -> bool {
        cost * self.frequency <= SITE_BUDGET
    }

    pub(super) fn call_through(&mut self, op: Op, address: Value, signature: &Signature) {
        let mut arguments = self.arguments(&signature.params);
        let lent = signature.restricted.map(|index| {
            arguments[index] = self.unshared_pointer();
            arguments[index]
        });
        let loan = (op != Op::CallPure).then(|| self.lend_through_a_global()).flatten();
        let mut call = Recipe::new(op, &[&[address], &arguments[..]].concat());
        let odds = match signature.conduct {
            Conduct::Throws if self.throws => 35,
            Conduct::Throws => 100,
            _ => self.weigh(Feature::Exceptions, 25),
        };
        let repeats = self.has(Feature::Redundancy) && self.frequency == 1 && self.dice.chance(30);
        for _ in 0..=usize::from(repeats) {
            let results = match op {
                Op::CallPure => {
                    vec![self.emit(signature.results[0], Recipe::new(op, &call.operands))]
                }
                _ if self.dice.chance(odds) => self.attempt_and_recover(&call, &signature.results),
                _ => self.code.values(op, &signature.results, &call.operands),
            };
            self.use_results(results);
            let changed = &mut call.operands[self.dice.range(1..=arguments.len())];
            if repeats && self.code.ty(*changed).is_int() && self.dice.chance(60) {
                *changed = self.constant(self.code.ty(*changed));
            }
        }
        loan.iter().for_each(|loan| self.code.effect(Op::Store, &[loan.cell, loan.replaced]));
        let lent = lent.into_iter().chain(loan.map(|loan| loan.slot));
        for (start, offset) in lent.flat_map(|start| [(start, 0), (start, 8)]) {
            let address = self.displace(start, offset);
            let word = self.code.value(Op::Load, Type::I64, &[address]);
            self.mix(word);
        }
    }

    /// Perhaps stores the address of a new slot where a callee finds it. A trap would leave it there, dangling.
    fn lend_through_a_global(&mut self) -> Option<Loan> {
        let has = |feature: Feature| self.plan.features.has(feature);
        let is_safe = !has(Feature::Traps) && !has(Feature::Exceptions);
        let is_possible = is_safe && self.has(Feature::Pointers) && self.has(Feature::Bytes);
        let cell = self.pointer_cell().filter(|_| is_possible && self.dice.chance(25))?;
        let (slot, replaced) =
            (self.unshared_pointer(), self.code.value(Op::Load, Type::Ptr, &[cell]));
        self.code.effect(Op::Store, &[cell, slot]);
        Some(Loan { slot, cell, replaced })
    }

    fn recurse(&mut self) {
        self.recursion.as_mut().expect("the function has a depth guard").sites += 1;
        let operands = self.own_call();
        let results = self.call_itself(&operands);
        self.use_results(results);
    }

    /// The call may have a handler, which returns at once.
    fn call_itself(&mut self, operands: &[Value]) -> Vec<Value> {
        let types = self.result_types();
        if !(self.has(Feature::Exceptions) && self.dice.chance(60)) {
            return self.code.values(Op::Call, &types, operands);
        }
        // The handler runs only if a deeper call throws.
        let (Recipe { op, operands: fragile }, results) = self.fragile_operation();
        self.code.values(op, &results, &fragile);
        let handler = self.code.function.add_block();
        let fallbacks = Vec::from_iter(types.iter().map(|&ty| self.constant(ty)));
        self.code.function.terminate(handler, Op::Return, &fallbacks, &[]);
        self.attempt(&Recipe::new(Op::Call, operands), &types, handler).1
    }

    /// Builds the operands of a recursive call whose depth is one less.
    fn own_call(&mut self) -> Vec<Value> {
        let &Recursion { own_id, depth, .. } =
            self.recursion.as_ref().expect("the function has a depth guard");
        let params: Vec<Type> = self.code.function.param_types().collect();
        let first = [
            self.code.address_of(Symbol::Function(own_id)),
            self.code.binary_with(Binary::Sub, depth, 1),
        ];
        let mut operands = [&first[..], &self.arguments(&params[1..])].concat();
        // Passing its own pointers along keeps the `restrict` promise true.
        for (operand, &param) in operands[1..].iter_mut().zip(self.code.function.params()) {
            if !self.code.function.restricted.is_empty() && self.code.ty(param) == Type::Ptr {
                *operand = param;
            }
        }
        operands
    }

    /// Ends a recursive function with a call of itself, and returns the new results. Each of `results` is
    /// passed as an argument, combined with what the call returns, or returned in place of that.
    pub(super) fn call_in_tail_position(&mut self, results: Vec<Value>) -> Vec<Value> {
        if !self.recursion.as_ref().is_some_and(|recursion| recursion.ends_in_a_call) {
            return results;
        }
        let (mut operands, mut next) = (self.own_call(), 2);
        let kept = |&result: &Value| {
            let place = (next..operands.len())
                .find(|&index| self.code.ty(operands[index]) == self.code.ty(result));
            let Some(place) = place.filter(|_| self.dice.chance(50)) else { return Some(result) };
            (operands[place], next) = (result, place + 1);
            None
        };
        let kept = Vec::from_iter(results.iter().map(kept));
        let returned = self.call_itself(&operands);
        let combine = |(returned, kept): (Value, Option<Value>)| {
            let Some(kept) = kept else { return returned };
            if self.dice.chance(15) {
                return kept;
            } else if self.code.ty(kept).float_kind().is_some() {
                return self
                    .code
                    .float_op(self.dice.pick(&[FloatOp::Add, FloatOp::Mul]), &[kept, returned]);
            }
            let op = self.dice.weighted(&[
                (4, Binary::Add),
                (3, Binary::Xor),
                (1, Binary::Sub),
                (1, Binary::Mul),
            ]);
            if self.dice.chance(50) {
                self.code.binary(op, kept, returned)
            } else {
                self.code.binary(op, returned, kept)
            }
        };
        returned.into_iter().zip(kept).map(combine).collect()
    }

    /// Picks arguments. Most are existing variables in any order, so that the call has to shuffle registers.
    fn arguments(&mut self, types: &[Type]) -> Vec<Value> {
        let (constants, mut arguments) = (self.dice.pick(&[8, 8, 8, 70]), Vec::new());
        for &ty in types {
            let earlier = arguments.iter().copied().rfind(|&other| self.code.ty(other) == ty);
            let repeats = self.dice.chance(if ty == Type::Ptr { 35 } else { 5 });
            arguments.push(match ty {
                _ if repeats && let Some(earlier) = earlier => earlier,
                Type::Ptr => self.pointer_to_lend(),
                _ if self.dice.chance(constants) => self.constant(ty),
                _ if self.dice.chance(20) => self.input(ty),
                _ => self.variable(ty),
            });
        }
        arguments
    }

    fn use_results(&mut self, mut results: Vec<Value>) {
        if let [a, b, ..] = results[..]
            && self.code.ty(a) == self.code.ty(b)
            && self.dice.chance(20)
        {
            results.push(self.either([a, b]));
        }
        let are_assigned = self.dice.chance(35);
        for result in results {
            if self.has(Feature::DeadCode) && self.dice.chance(20) {
                continue;
            }
            if are_assigned { self.assign(result) } else { self.mix(result) }
        }
    }
}
