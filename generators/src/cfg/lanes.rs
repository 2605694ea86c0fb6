//! Tracks the variables of the function being generated, which are called *lanes*.
//!
//! In a program with mutable variables, a lane is one IR value that is assigned repeatedly. In SSA, a
//! lane only records which value is current, and a join gets a Φ for it. The rest of the generator works
//! the same way for both.

use phizz_ir::{Edge, Inst, Op, Type, Value};

use super::function::Writer;
use super::shape::Arrival;
use crate::Feature;

/// How many dominating instructions are remembered, to be reused or repeated.
const HISTORY: usize = 32;

pub(super) type Lane = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// An integer that statements update and the function's end observes.
    Data,
    /// A float or a vector, which statements update and the function's end observes.
    Numeric,
    /// A pointer that is followed by a whole [window](super::memory::WINDOW) of initialized bytes.
    Pointer,
    /// A loop's counter or limit: statements read it, and only its loop writes it.
    Counter,
    /// A variable that only one idiom uses, such as a fuel counter. It gets a Φ at every loop header.
    Private,
}

impl Role {
    /// The role of a variable that holds a parameter or a result.
    pub(super) fn of(ty: Type) -> Role {
        match ty {
            Type::Int(_) => Role::Data,
            Type::Ptr => Role::Pointer,
            _ => Role::Numeric,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct LaneInfo {
    pub(super) ty: Type,
    pub(super) role: Role,
}

/// What can be used at some point of the function.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) lanes: Vec<Value>,
    /// Dominating instructions that can safely run again, and whose results are fully known.
    pub(super) history: Vec<Inst>,
    /// The address and the type of the last load or store.
    pub(super) accessed: Option<(Value, Type)>,
}

/// An instruction that has not been written yet.
pub(super) struct Recipe {
    pub(super) op: Op,
    pub(super) operands: Vec<Value>,
}

impl Recipe {
    pub(super) fn new(op: Op, operands: &[Value]) -> Recipe {
        Recipe { op, operands: operands.to_vec() }
    }
}

impl Writer<'_, '_, '_> {
    pub(super) fn is_ssa(&self) -> bool {
        self.has(Feature::Ssa)
    }

    pub(super) fn add_lane(&mut self, role: Role, initial: Value) -> Lane {
        let ty = self.code.ty(initial);
        // Sometimes use the parameter itself as the variable, so that parameters get assigned too.
        let is_variable = self.code.function.params().contains(&initial)
            && (ty != Type::Ptr || self.code.function.restricted.is_empty())
            && self.dice.chance(40);
        let value = if self.is_ssa() || is_variable {
            initial
        } else {
            self.code.value(Op::Copy, ty, &[initial])
        };
        self.lanes.push(LaneInfo { ty, role });
        self.scope.lanes.push(value);
        self.lanes.len() - 1
    }

    pub(super) fn get(&self, lane: Lane) -> Value {
        self.scope.lanes[lane]
    }

    pub(super) fn pick_lane(&mut self, wanted: impl Fn(Lane, LaneInfo) -> bool) -> Option<Lane> {
        let lanes = &self.lanes;
        self.dice.among((0..lanes.len()).filter(|&lane| wanted(lane, lanes[lane])))
    }

    pub(super) fn data_lane(&mut self) -> Lane {
        self.pick_lane(|_, info| info.role == Role::Data).expect("every function has a parameter")
    }

    /// Writes `recipe` with a fresh result.
    pub(super) fn emit(&mut self, ty: Type, recipe: Recipe) -> Value {
        let result = self.code.function.add_value(ty);
        self.write(result, recipe);
        result
    }

    /// Writes `recipe` with its result in `lane`.
    pub(super) fn update(&mut self, lane: Lane, recipe: Recipe) {
        if self.is_ssa() {
            self.scope.lanes[lane] = self.code.function.add_value(self.lanes[lane].ty);
        }
        self.write(self.get(lane), recipe);
    }

    /// Makes `value` the lane's value, which in SSA needs no instruction.
    pub(super) fn set(&mut self, lane: Lane, value: Value) {
        if self.is_ssa() && !self.dice.chance(15) {
            self.scope.lanes[lane] = value;
        } else {
            self.update(lane, Recipe::new(Op::Copy, &[value]));
        }
    }

    fn write(&mut self, result: Value, Recipe { op, operands }: Recipe) {
        let inst = self.code.function.append(self.code.block, op, &operands, &[result]);
        if op != Op::Copy && self.code.ty(result).is_int() {
            self.remember(inst);
        }
    }

    fn remember(&mut self, inst: Inst) {
        if self.scope.history.len() == HISTORY {
            self.scope.history.remove(0);
        }
        self.scope.history.push(inst);
    }

    pub(super) fn recall(&mut self, wanted: impl Fn(Op, Type) -> bool) -> Option<Inst> {
        let function = &self.code.function;
        let fits = |&inst: &Inst| wanted(function.op(inst), function.ty(function.result(inst)));
        self.dice.among(self.scope.history.iter().copied().filter(fits))
    }

    /// Merges the scopes of the `incoming` edges at the start of the current block. Returns the new Φs,
    /// which edges that are added later must give inputs to. If the block is the header of a counted
    /// loop, `counter` is that loop's lane.
    pub(super) fn join(
        &mut self,
        incoming: &[(Edge, Scope)],
        arrival: Arrival,
        counter: Option<Lane>,
    ) -> Vec<(Lane, Inst)> {
        self.scope = incoming[0].1.clone();
        let reaches_by_all =
            |inst: &Inst| incoming[1..].iter().all(|(_, scope)| scope.history.contains(inst));
        self.scope.history.retain(|inst| arrival != Arrival::Tangled && reaches_by_all(inst));
        let is_shared =
            |last: &mut _| incoming.iter().all(|(_, scope)| scope.accessed == Some(*last));
        self.scope.accessed.take_if(|last| arrival == Arrival::Tangled || !is_shared(last));
        let mut phis = Vec::new();
        // Ordered form allows a Φ on a mutable variable, so test that SSA construction handles one.
        if !self.is_ssa() && self.dice.chance(10) {
            let lane = self.data_lane();
            let variable = self.get(lane);
            let phi = self.code.function.add_phi(self.code.block, variable);
            self.code.function.map_operands(phi, |_| variable);
            phis.push((lane, phi));
        }
        for lane in (0..self.lanes.len())
            .filter(|_| self.plan.features.has(Feature::Ssa))
            .collect::<Vec<Lane>>()
        {
            let LaneInfo { ty, role } = self.lanes[lane];
            let differs = incoming.iter().any(|(_, scope)| scope.lanes[lane] != self.get(lane));
            let is_carried = match (arrival, role) {
                (Arrival::Forward, _) => self.dice.chance(2),
                (Arrival::Header, Role::Data | Role::Numeric | Role::Pointer) => {
                    self.dice.chance(75)
                }
                (Arrival::Header, Role::Counter) => counter == Some(lane),
                (Arrival::Header, Role::Private) | (Arrival::Tangled, _) => true,
            };
            if differs || is_carried {
                let result = self.code.function.add_value(ty);
                let phi = self.code.function.add_phi(self.code.block, result);
                for (edge, scope) in incoming {
                    self.code.function.set_phi_input(phi, *edge, scope.lanes[lane]);
                }
                self.scope.lanes[lane] = result;
                phis.push((lane, phi));
                if role == Role::Data {
                    self.remember(phi);
                }
            }
        }
        phis
    }
}
