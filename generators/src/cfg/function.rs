//! Generates one function, by writing a prologue and then each node of its [shape](super::shape) in turn.

use phizz_ir::{
    Binary, Block, Builder, Cond, Constant, Edge, FuncId, Function, Inst, Op, Type, Value,
};

use super::aggregates::Array;
use super::conditions::Lesson;
use super::lanes::{Lane, LaneInfo, Role, Scope};
use super::loops::Counting;
use super::memory::Object;
use super::shape::{Arrival, Shape};
use super::{Conduct, Plan};
use crate::dice::Dice;
use crate::{Feature, constants};

/// The state of the function being written. Its methods are spread over this module's files.
pub(super) struct Writer<'w, 'a, 'data> {
    pub(super) dice: &'w mut Dice<'a, 'data>,
    pub(super) plan: &'w mut Plan,
    pub(super) code: Builder,
    pub(super) lanes: Vec<LaneInfo>,
    pub(super) scope: Scope,
    pub(super) objects: Vec<Object>,
    /// The address of each variable that lives in a slot, and its type.
    pub(super) stack_variables: Vec<(Value, Type)>,
    /// The address and the type of each of the [busy cells](Feature::BusyCells).
    pub(super) cells: Vec<(Value, Type)>,
    /// The arrays of scalars that the variables in slots are part of.
    pub(super) arrays: Vec<Array>,
    /// The address of each class instance, and its declared class.
    pub(super) instances: Vec<(Value, usize)>,
    /// A flag, and a lane that is unset unless the flag is 1.
    pub(super) partly_set: Option<(Lane, Lane)>,
    pub(super) recursion: Option<Recursion>,
    /// Whether its callers expect it to trap.
    pub(super) throws: bool,
    /// How many times the current node can run in one call.
    pub(super) frequency: usize,
    /// About how many instructions one call can run.
    pub(super) cost: usize,
}

pub(super) struct Recursion {
    pub(super) own_id: FuncId,
    /// How many more levels of recursion are allowed. It is never zero where it is used.
    pub(super) depth: Value,
    pub(super) sites: usize,
    /// Whether it also calls itself just before some returns.
    pub(super) ends_in_a_call: bool,
}

/// The deepest that recursion goes.
const MAX_RECURSION: usize = 3;

/// What is known of each node's block as the walk goes on.
pub(super) struct Layout {
    pub(super) shape: Shape,
    pub(super) blocks: Vec<Block>,
    pub(super) incoming: Vec<Vec<(Edge, Scope)>>,
    pub(super) phis: Vec<Vec<(Lane, Inst)>>,
    /// What is learnt on each edge out of a branch on a new comparison.
    pub(super) lessons: Vec<(Edge, Lesson)>,
    /// The counter and the limit for each depth of counted loop.
    pub(super) counters: Vec<(Lane, Lane)>,
    /// How each loop counts. An entry is filled in when the loop's preheader is written.
    pub(super) countings: Vec<Option<Counting>>,
    pub(super) fuels: Vec<Lane>,
}

/// Returns the function, and about how many instructions a call of it can run.
pub(super) fn generate(
    dice: &mut Dice<'_, '_>,
    plan: &mut Plan,
    id: FuncId,
    (header, conduct): (Function, Conduct),
    size: usize,
    is_main: bool,
) -> (Function, usize) {
    let length = (size / dice.range(9..=22)).max(1) + dice.range(0..=2);
    let shape = Shape::draw(dice, plan.features, length);
    let mut writer = Writer {
        dice,
        plan,
        code: Builder::new(header),
        lanes: Vec::new(),
        scope: Scope::default(),
        objects: Vec::new(),
        stack_variables: Vec::new(),
        cells: Vec::new(),
        arrays: Vec::new(),
        instances: Vec::new(),
        partly_set: None,
        recursion: None,
        throws: conduct == Conduct::Throws,
        frequency: 1,
        cost: 0,
    };
    if !is_main && writer.has(Feature::Recursion) && writer.dice.chance(70) {
        writer.guard_recursion(id);
    }
    let mut layout = writer.prologue(shape, size);
    writer.body(&mut layout, size, is_main);
    if writer.has(Feature::ShuffledBlocks) {
        writer.code.function.permute_layout(|blocks| writer.dice.shuffle(blocks));
    }
    let sites = writer.recursion.map_or(0, |recursion| recursion.sites);
    let calls: usize = (0..MAX_RECURSION as u32).map(|level| sites.pow(level)).sum();
    (writer.code.function, writer.cost * calls)
}

impl Writer<'_, '_, '_> {
    pub(super) fn has(&self, feature: Feature) -> bool {
        self.plan.features.has(feature)
    }

    pub(super) fn weigh(&self, feature: Feature, weight: usize) -> usize {
        self.plan.features.weigh(feature, weight)
    }

    pub(super) fn written(&self) -> usize {
        self.code.function.inst_capacity()
    }

    /// Emits a return for when the low bits of the first parameter are zero. Those bits are the depth, so
    /// recursion is bounded for any argument.
    fn guard_recursion(&mut self, own_id: FuncId) {
        let params = self.code.function.params().to_vec();
        let depth = self.code.binary_with(Binary::And, params[0], MAX_RECURSION as i128);
        let at_bottom = self.code.compare_with(Cond::Eq, depth, 0);
        let [bottom, body] = [(); 2].map(|()| self.code.function.add_block());
        self.code.branch(at_bottom, bottom, body);
        self.code.block = bottom;
        let result_types = self.result_types();
        let result = |ty: Type| {
            let passed = params.iter().copied().rfind(|&param| self.code.ty(param) == ty);
            passed.unwrap_or_else(|| self.constant(ty))
        };
        let results: Vec<Value> = result_types.into_iter().map(result).collect();
        self.code.terminate(Op::Return, &results, &[]);
        self.code.block = body;
        let ends_in_a_call = self.has(Feature::TailCalls);
        self.recursion =
            Some(Recursion { own_id, depth, sites: ends_in_a_call.into(), ends_in_a_call });
    }

    fn prologue(&mut self, shape: Shape, size: usize) -> Layout {
        if self.has(Feature::Memory) {
            self.note_globals();
        }
        for param in self.code.function.params().to_vec() {
            self.add_lane(Role::of(self.code.ty(param)), param);
        }
        if self.has(Feature::Memory) && self.objects.is_empty() {
            self.add_first_object();
        }
        let extra = if self.has(Feature::RegisterPressure) {
            self.dice.range(4..=12).min(size / 8)
        } else {
            self.dice.range(0..=2)
        };
        let result_types = self.result_types();
        for index in 0..result_types.len() + extra {
            let ty = result_types
                .get(index)
                .copied()
                .unwrap_or_else(|| self.dice.pick(&self.plan.types));
            let needed = result_types.iter().take(index + 1).filter(|&&other| other == ty).count();
            if index >= result_types.len()
                || self.lanes.iter().filter(|info| info.ty == ty).count() < needed
            {
                if !ty.is_int() {
                    self.add_numeric_lane(ty);
                    continue;
                }
                let initial =
                    if self.dice.chance(55) { self.expression(ty, 1) } else { self.constant(ty) };
                self.add_lane(Role::Data, initial);
            }
        }
        if self.plan.palette.is_some() {
            self.add_numeric_lanes(size);
        }
        if self.has(Feature::Memory) {
            self.add_locals_and_pointers();
        }
        self.add_instances();
        if self.has(Feature::UnknownValues) {
            let ty = self.dice.pick(&self.plan.types);
            let clear = self.code.int(Type::I1, 0);
            let flag = self.add_lane(Role::Private, clear);
            let unset = self.code.function.constant(ty, Constant::Unset);
            self.partly_set = Some((flag, self.add_unassigned_lane(unset)));
        }

        let depths = shape.loops.iter().map(|l| l.depth + 1).max().unwrap_or(0);
        let counters = (0..depths).map(|_| self.add_counter()).collect();
        let fuels = shape.fuels.iter().map(|&fuel| {
            let fuel = self
                .code
                .int(if self.has(Feature::Int32) { Type::I32 } else { Type::I64 }, fuel as i128);
            self.add_lane(Role::Private, fuel)
        });
        let fuels = fuels.collect();
        let later = (1..shape.nodes.len()).map(|_| self.code.function.add_block());
        let blocks: Vec<Block> = [self.code.block].into_iter().chain(later).collect();
        let (incoming, phis) = (vec![Vec::new(); blocks.len()], vec![Vec::new(); blocks.len()]);
        Layout {
            countings: vec![None; shape.loops.len()],
            shape,
            blocks,
            incoming,
            phis,
            lessons: Vec::new(),
            counters,
            fuels,
        }
    }

    /// Adds a private lane that starts unset. Outside SSA, that is a variable that is not assigned yet.
    fn add_unassigned_lane(&mut self, unset: Value) -> Lane {
        let ty = self.code.ty(unset);
        self.lanes.push(LaneInfo { ty, role: Role::Private });
        self.scope.lanes.push(if self.is_ssa() { unset } else { self.code.function.add_value(ty) });
        self.lanes.len() - 1
    }

    fn body(&mut self, layout: &mut Layout, size: usize, is_main: bool) {
        let arrivals = layout.shape.arrivals();
        let last = arrivals.len() - 1;
        for (node, &arrival) in arrivals.iter().enumerate() {
            let start = self.written();
            self.code.block = layout.blocks[node];
            self.frequency = layout.shape.nodes[node].frequency;
            if node > 0 {
                self.enter(layout, node, arrival);
            }
            // Share the remaining size among the remaining nodes, leaving room for their terminators.
            let share = (size.saturating_sub(self.written()) / (last - node + 2)).saturating_sub(2);
            let is_empty = self.dice.chance(12);
            let end =
                self.written() + if is_empty { 0 } else { self.dice.range(1..=2 * share + 1) };
            // A statement may write no instruction, so the number of statements is bounded too.
            for _ in self.written()..end {
                if self.written() < end {
                    self.statement();
                }
            }
            if node == last {
                self.make_missing_calls(is_main);
            }
            self.leave(layout, node);
            self.cost += (self.written() - start) * self.frequency;
        }
    }

    fn enter(&mut self, layout: &mut Layout, node: usize, arrival: Arrival) {
        let incoming = std::mem::take(&mut layout.incoming[node]);
        let counter = layout
            .shape
            .loops
            .iter()
            .find(|l| l.header == node)
            .map(|l| layout.counters[l.depth].0);
        layout.phis[node] = self.join(&incoming, arrival, counter);
        if let ([(only, _)], Arrival::Forward) = (&incoming[..], arrival)
            && let Some(&(_, lesson)) = layout.lessons.iter().rfind(|(edge, _)| edge == only)
        {
            self.apply_lesson(lesson);
        }
    }

    pub(super) fn result_types(&self) -> Vec<Type> {
        self.code.function.result_types().to_vec()
    }

    pub(super) fn constant(&mut self, ty: Type) -> Value {
        let number = constants::interesting(self.dice, ty);
        self.code.int(ty, number)
    }
}
