//! Generates the terminator of each node, such as a branch, a switch or a return, and passes the
//! variables along the edges that it makes.

use phizz_ir::{Binary, Block, Cond, Edge, Format, Op, TrapKind, Type, Value};

use super::function::{Layout, Writer};
use super::lanes::{Lane, Recipe, Role, Scope};
use super::shape::Exit;
use crate::{Feature, constants};

impl Writer<'_, '_, '_> {
    pub(super) fn leave(&mut self, layout: &mut Layout, node: usize) {
        let (exit, mut targets) =
            (layout.shape.nodes[node].exit, layout.shape.nodes[node].targets.clone());
        if self.has(Feature::Permutations)
            && targets.iter().any(|&target| target <= node)
            && self.dice.chance(50)
        {
            self.permute();
        }
        if let Some(id) = layout.shape.loops.iter().position(|l| l.header == node + 1) {
            self.start_loop(layout, id);
        }
        let mut lesson = None;
        let (op, operands) = match exit {
            Exit::Jump => (Op::Jump, Vec::new()),
            Exit::Branch => {
                let condition;
                (condition, lesson) = self.branch_condition();
                (Op::Branch, vec![condition])
            }
            Exit::Try => {
                let scope = self.scope.clone();
                let source = self.attempt_check(layout.blocks[targets[1]]);
                self.hand_on(
                    layout,
                    (node, targets[1]),
                    self.code.function.cfg().out_edges(source)[1],
                    scope,
                );
                targets.truncate(1);
                (Op::Jump, Vec::new())
            }
            Exit::Switch => (Op::Switch, self.switch_operands(targets.len())),
            Exit::Return => {
                // The condition may compare pointers, so it must come before their objects are freed.
                let fork =
                    (self.has(Feature::Twins) && self.dice.chance(30)).then(|| self.condition(0));
                let mut results = self.results();
                if let Some(condition) = fork {
                    self.twins_that_return(condition, &mut results);
                }
                (Op::Return, results)
            }
            Exit::Trap => (Op::Trap(self.dice.pick(&TrapKind::ALL)), Vec::new()),
            Exit::Retreat => {
                let fuel = self.dice.pick(&layout.fuels);
                (Op::Branch, vec![self.spend(fuel)])
            }
            Exit::Test(id) => (Op::Branch, vec![self.test_counter(layout, id, &mut targets)]),
            Exit::Step(id) => {
                self.step_counter(layout, id);
                (Op::Jump, Vec::new())
            }
            Exit::StepAndTest(id) => {
                (Op::Branch, vec![self.step_and_test_counter(layout, id, &mut targets)])
            }
        };
        let blocks: Vec<Block> = targets.iter().map(|&target| layout.blocks[target]).collect();
        self.code.terminate(op, &operands, &blocks);
        if let (Some(lesson), &[then, otherwise]) =
            (lesson, self.code.function.cfg().out_edges(self.code.block))
        {
            layout.lessons.extend([(then, lesson), (otherwise, lesson.on_other_edge())]);
        }
        self.connect(layout, node, &targets);

        let onward = targets.into_iter().find(|&target| target > node);
        if let Some(target) =
            onward.filter(|_| self.has(Feature::UnreachableBlocks) && self.dice.chance(15))
        {
            self.unreachable_block(layout, node, target);
        }
    }

    /// Passes the scope along the first edges of the current block, which lead to `targets`.
    fn connect(&mut self, layout: &mut Layout, node: usize, targets: &[usize]) {
        for (index, &target) in targets.iter().enumerate() {
            let edge = self.code.function.cfg().out_edges(self.code.block)[index];
            let mut scope = self.scope.clone();
            let odds = if targets[..index].contains(&target) { 70 } else { 8 };
            if self.is_ssa() && targets.len() > 1 && self.dice.chance(odds) {
                let (lane, value) = self.edge_value();
                scope.lanes[lane] = value;
            }
            self.hand_on(layout, (node, target), edge, scope);
        }
    }

    fn hand_on(
        &mut self,
        layout: &mut Layout,
        (node, target): (usize, usize),
        edge: Edge,
        scope: Scope,
    ) {
        for &(lane, phi) in &layout.phis[target] {
            self.code.function.set_phi_input(phi, edge, scope.lanes[lane]);
        }
        if target > node {
            layout.incoming[target].push((edge, scope));
        }
    }

    /// Picks a lane and a different value for it. In SSA, a Φ input lets a single edge change a variable.
    fn edge_value(&mut self) -> (Lane, Value) {
        let lane = self.data_lane();
        let ty = self.lanes[lane].ty;
        let other =
            self.pick_lane(|other, info| other != lane && info.role == Role::Data && info.ty == ty);
        (lane, other.map(|other| self.get(other)).unwrap_or_else(|| self.constant(ty)))
    }

    fn unreachable_block(&mut self, layout: &mut Layout, node: usize, target: usize) {
        self.code.block = self.code.function.add_block();
        self.update_lane();
        if self.dice.chance(30) {
            let condition = self.condition(0);
            self.code.branch(condition, layout.blocks[target], self.code.block);
        } else {
            self.code.jump(layout.blocks[target]);
        }
        self.connect(layout, node, &[target]);
    }

    /// Decrements `fuel`, and returns a condition that can hold only while some was left.
    fn spend(&mut self, fuel: Lane) -> Value {
        let before = self.get(fuel);
        let remains = self.code.compare_with(Cond::Sgt, before, 0);
        self.add_to_lane(fuel, -1);
        if !self.dice.chance(35) {
            return remains;
        }
        let also = self.condition(0);
        self.code.binary(Binary::And, remains, also)
    }

    /// Adds a constant, or subtracts its negation.
    pub(super) fn add_to_lane(&mut self, lane: Lane, step: i128) {
        let (op, step) = if self.dice.chance(if step < 0 { 60 } else { 10 }) {
            (Binary::Sub, -step)
        } else {
            (Binary::Add, step)
        };
        let step = self.code.int(self.lanes[lane].ty, step);
        self.update(lane, Recipe::new(Op::Binary(op), &[self.get(lane), step]));
    }

    /// The selector and the cases of a switch with this many targets.
    fn switch_operands(&mut self, targets: usize) -> Vec<Value> {
        let ty = self.wide_type();
        let is_sparse = self.dice.chance(25);
        let span = targets.next_power_of_two();
        let lowest = if self.dice.chance(30) { constants::interesting(self.dice, ty) } else { 0 };
        let mut numbers: Vec<i128> = (0..span as i128).map(|number| lowest + number).collect();
        self.dice.shuffle(&mut numbers);
        let selector = if self.has(Feature::ConstantConditions) && self.dice.chance(12) {
            self.code.int(ty, self.dice.pick(&numbers))
        } else if is_sparse || self.dice.chance(25) {
            if is_sparse {
                numbers.fill_with(|| constants::interesting(self.dice, ty));
            }
            self.input(ty)
        } else {
            let value = self.variable(ty);
            let masked = self.code.binary_with(Binary::And, value, span as i128 - 1);
            if lowest == 0 { masked } else { self.code.binary_with(Binary::Add, masked, lowest) }
        };
        let mut operands = vec![selector];
        for mut number in numbers.into_iter().take(targets - 1) {
            while operands[1..].contains(&self.code.int(ty, number)) {
                number += 1;
            }
            operands.push(self.code.int(ty, number));
        }
        operands
    }

    /// Combines everything that the function has computed into its results or its output.
    fn results(&mut self) -> Vec<Value> {
        let is_data = |&lane: &Lane| matches!(self.lanes[lane].role, Role::Data | Role::Numeric);
        let mut rest: Vec<Value> =
            (0..self.lanes.len()).filter(is_data).map(|lane| self.get(lane)).collect();
        self.dice.shuffle(&mut rest);
        let take = |ty: Type| {
            let index = rest.iter().position(|&value| self.code.ty(value) == ty);
            rest.remove(index.expect("each result has a lane"))
        };
        let mut results: Vec<Value> = self.result_types().into_iter().map(take).collect();
        let mut rest = Vec::from_iter(rest.into_iter().map(|value| self.as_integer(value)));
        rest.extend(self.read_partly_set());
        rest.extend(self.last_look_at_memory());
        if results.is_empty() {
            let first = rest.remove(0);
            results.push(self.convert(first, self.plan.types[0]));
        }
        for value in rest {
            if self.has(Feature::Output) && self.dice.chance(35) {
                self.code.effect(Op::Output(Format::Line), &[value]);
            } else {
                results[0] = self.hash(results[0], value);
            }
        }
        if self.code.function.result_types().is_empty() {
            self.publish(results.remove(0));
        }
        // The call may be passed a pointer into the heap, so the heap must then be freed after it.
        let frees_last =
            self.has_heap() && self.code.function.param_types().any(|ty| ty == Type::Ptr);
        if frees_last {
            results = self.call_in_tail_position(results);
        }
        self.free_heap();
        if frees_last { results } else { self.call_in_tail_position(results) }
    }

    /// Combines two values asymmetrically, so that swapping them changes the result.
    fn hash(&mut self, total: Value, value: Value) -> Value {
        let value = self.convert(value, self.code.ty(total));
        let total = self.code.binary_with(
            Binary::Mul,
            total,
            self.dice.pick(&[3, 5, 7, 31, -3, 0x0100_0193]),
        );
        let op = self.dice.pick(&[Binary::Add, Binary::Xor, Binary::Sub]);
        self.code.binary(op, total, value)
    }
}
