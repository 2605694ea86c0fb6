//! Flattens a function into one list of actions, in which every possible trap and every need for a
//! known value is explicit. Blocks are in reverse post-order, so a lower position is earlier in the
//! control flow.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use phizz_interpreter::Orderer;
use phizz_ir::text::Names;
use phizz_ir::{
    Block, Cond, Derived, Edge, Effect, FiniteLoops, Foreign, Function, Inst, Op, Semantics,
    TrapKind, Type, Value,
};
use rustc_hash::FxHashMap;

use super::prepare::Frame;
use super::value_set::ValueSet;
use super::walk::Passage;

pub(super) type Position = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// It is undefined for this operand to be unknown.
    Require(Value),
    /// The instruction traps in this way, or goes on.
    Guard(Inst, TrapKind),
    /// Behaviour is undefined if the instruction would trap in this way.
    Assume(Inst, TrapKind),
    Run(Inst),
    Trap(TrapKind),
    /// A loop that makes no decision and has no effect on the outside.
    Spin,
}

pub(super) struct Routine<'a> {
    pub(super) function: &'a Function,
    pub(super) side: usize,
    pub(super) frame: Frame,
    pub(super) actions: Vec<(Action, Block)>,
    pub(super) starts: SecondaryMap<Block, Position>,
    /// What kind of join each block is, if it is one.
    pub(super) passages: SecondaryMap<Block, Option<Passage>>,
    /// The edges that go round a loop which the function promises to leave.
    pub(super) finite_edges: Vec<Edge>,
    /// The index of the out-edge that each case of each switch takes.
    pub(super) cases: FxHashMap<(Inst, u128), usize>,
    /// The integers that are more than compared with zero, if the function is of LLVM IR.
    pub(super) telling: EntitySet<Value>,
    /// The values that some effect or decision depends on, if the function has floats.
    pub(super) needed: EntitySet<Value>,
    live_out: SecondaryMap<Block, ValueSet>,
}

impl<'a> Routine<'a> {
    pub(super) fn new(
        function: &'a Function,
        side: usize,
        semantics: Semantics,
        frame: Frame,
    ) -> Routine<'a> {
        let (actions, starts, passages, cases, live_out) = Default::default();
        let telling =
            if semantics == Semantics::Llvm { telling(function) } else { EntitySet::new() };
        let needed =
            if function.has_type(Type::is_float) { needed(function) } else { EntitySet::new() };
        let mut routine = Routine {
            function,
            side,
            frame,
            actions,
            starts,
            passages,
            finite_edges: Vec::new(),
            cases,
            telling,
            needed,
            live_out,
        };
        let (order, mut orderer) = (reverse_postorder(function), Orderer::eager(function));
        for &block in &order {
            routine.starts[block] = routine.actions.len();
            for inst in orderer.body(block).into_iter().chain([function.terminator(block)]) {
                spell_out(function, inst, semantics, |action| {
                    routine.actions.push((action, block))
                });
            }
            routine.index_cases(function.terminator(block));
        }
        for &block in order.iter().filter(|&&block| function.cfg().in_edges(block).len() > 1) {
            let mut sources = function.cfg().predecessors(block);
            let is_head = sources.any(|source| routine.starts[source] >= routine.starts[block]);
            routine.passages[block] = Some(if is_head { Passage::Loop } else { Passage::Join });
        }
        let cfg = function.cfg();
        let is_latch =
            |&&block: &&Block| function.notes.finite_latches.contains(&function.terminator(block));
        let is_round = |&edge: &Edge| {
            let (latch, head) = (cfg.source(edge), cfg.target(edge));
            routine.starts[head] <= routine.starts[latch] && is_only_way_in(function, head, latch)
        };
        let edges = order.iter().filter(is_latch).flat_map(|&block| cfg.out_edges(block));
        routine.finite_edges = edges.copied().filter(is_round).collect();
        let endings = TrapKind::ALL.map(Action::Trap).into_iter().chain([Action::Spin]);
        routine.actions.extend(endings.map(|action| (action, order[0])));
        routine.find_liveness(&order);
        routine
    }

    fn index_cases(&mut self, terminator: Inst) {
        if self.function.op(terminator) == Op::Switch {
            for (index, &case) in self.function.operands(terminator).iter().enumerate().skip(1) {
                self.cases
                    .extend(self.function.as_int(case).map(|bits| ((terminator, bits), index)));
            }
        }
    }

    /// The position at which the function waits after a trap or in an endless loop.
    pub(super) fn ending(&self, action: Action) -> Position {
        self.actions
            .iter()
            .rposition(|&(other, _)| other == action)
            .expect("every ending is listed")
    }

    /// Whether each trip round the blocks of `cycle` is defined if the first few are, and whether the
    /// function allows itself such a loop.
    pub(super) fn may_spin_in(&self, cycle: &[Block]) -> bool {
        let (function, conduct) = (self.function, &self.function.notes.conduct);
        let insts = || cycle.iter().flat_map(|&block| function.block_insts(block));
        let live = self.live_at(self.starts[cycle[0]]);
        let varies = insts().any(|inst| {
            matches!(function.op(inst), Op::Load | Op::Freeze)
                || function.data_results(inst).iter().any(|result| live.contains(result))
        });
        let may_fail = self.actions.iter().any(|&(action, block)| {
            let is_check = match action {
                Action::Require(value) => !function.is_constant(value),
                Action::Run(inst) => matches!(function.op(inst), Op::Pi(_)),
                _ => matches!(action, Action::Assume(..)),
            };
            is_check && cycle.contains(&block)
        });
        !(varies && may_fail || conduct.loops_end() || conduct.finite_loops != FiniteLoops::None)
    }

    /// Whether a run waits at `inst`, because that decides something or can be seen from outside.
    pub(super) fn stops_at(&self, inst: Inst) -> bool {
        is_stop(self.function.op(inst)) && !self.frame.quiet.contains(inst)
    }

    /// The type of a variable of the function's, or of one that holds a private memory.
    pub(super) fn ty(&self, variable: Value) -> Type {
        if variable.index() < self.function.value_capacity() {
            self.function.ty(variable)
        } else {
            Type::Mem
        }
    }

    /// The instruction that runs at `position`, if one does.
    pub(super) fn inst_at(&self, position: Position) -> Option<Inst> {
        if let Action::Run(inst) = self.actions[position].0 { Some(inst) } else { None }
    }

    /// Names the instruction at `position`, or the one that a check there is for.
    pub(super) fn describe(&self, position: Position, names: &Names<'_>) -> String {
        match self.actions[position] {
            (Action::Require(_), _) => self.describe(position + 1, names),
            (Action::Run(inst) | Action::Guard(inst, _) | Action::Assume(inst, _), block) => {
                let results = self.function.data_results(inst).iter();
                let result = results.copied().find(|&result| self.function.label(result).is_some());
                let assignment =
                    result.map_or(String::new(), |result| names.operand(result) + " = ");
                format!("`{assignment}{}` in {}", self.function.op(inst).name(), names.block(block))
            }
            (Action::Trap(kind), _) => format!("a trap ({})", kind.name()),
            (Action::Spin, _) => "an endless loop".to_owned(),
        }
    }

    /// Names an operand of the instruction at `position`. If the user has not, it is known by its place.
    pub(super) fn name_operand(
        &self,
        position: Position,
        index: usize,
        names: &Names<'_>,
    ) -> String {
        let operand =
            self.inst_at(position).and_then(|inst| self.function.data_operands(inst).get(index));
        match operand {
            Some(&value)
                if self.function.is_constant(value) || self.function.label(value).is_some() =>
            {
                format!("`{}`", names.operand(value))
            }
            _ => format!("operand {}", index + 1),
        }
    }

    /// The variables that may be read from `position` on, before they are assigned.
    pub(super) fn live_at(&self, position: Position) -> Vec<Value> {
        if matches!(self.actions[position].0, Action::Trap(_) | Action::Spin) {
            return Vec::new();
        }
        self.live_from(position).iter().collect()
    }

    fn live_from(&self, position: Position) -> ValueSet {
        let (function, block) = (self.function, self.actions[position].1);
        let terminator = Action::Run(function.terminator(block));
        let length = self.actions[position..].iter().position(|&(action, _)| action == terminator);
        let mut live = self.live_out[block].clone();
        for &(action, _) in self.actions[position..=position + length.unwrap_or(0)].iter().rev() {
            if let Action::Run(inst) = action {
                if let Some(&home) =
                    self.frame.homes.get(&inst).filter(|_| function.op(inst) == Op::Load)
                {
                    live.insert(home);
                }
                for &result in function.data_results(inst) {
                    live.remove(result);
                }
                for &operand in function.data_operands(inst) {
                    if !function.is_constant(operand) {
                        live.insert(operand);
                    }
                }
            }
        }
        live
    }

    fn find_liveness(&mut self, order: &[Block]) {
        let (function, cfg) = (self.function, self.function.cfg());
        let mut stale: EntitySet<Block> = EntitySet::new();
        stale.extend(order.iter().copied());
        while order.iter().any(|&block| stale.contains(block)) {
            for &block in order.iter().rev() {
                if !stale.remove(block) {
                    continue;
                }
                let mut live = self.live_from(self.starts[block]);
                for &phi in function.phis(block) {
                    live.remove(function.result(phi));
                }
                for &edge in cfg.in_edges(block) {
                    let phis = function
                        .phis(block)
                        .iter()
                        .filter(|&&phi| !function.data_results(phi).is_empty());
                    let inputs = phis.map(|&phi| function.phi_input(phi, edge));
                    let live_out = &mut self.live_out[cfg.source(edge)];
                    let mut has_grown = live_out.absorb(&live);
                    for input in inputs.filter(|&input| !function.is_constant(input)) {
                        has_grown |= live_out.insert(input);
                    }
                    stale.extend(has_grown.then_some(cfg.source(edge)));
                }
            }
        }
    }
}

pub(super) fn is_stop(op: Op) -> bool {
    op.is_terminator()
        || matches!(op, Op::Output(_) | Op::Call | Op::CallIndirect | Op::Alloc | Op::Free)
        || matches!(op, Op::Foreign(Foreign::Unwound | Foreign::Exception))
        || matches!(op, Op::Foreign(_)) && op.effect() == Effect::Writes
}

fn spell_out(function: &Function, inst: Inst, semantics: Semantics, mut add: impl FnMut(Action)) {
    let (op, operands) = (function.op(inst), function.data_operands(inst));
    let traps: &[TrapKind] = match op {
        Op::Divide(division) | Op::DivideUnchecked(division) if division.is_signed() => {
            &[TrapKind::DivideByZero, TrapKind::DivideOverflow]
        }
        Op::Divide(_) | Op::DivideUnchecked(_) => &[TrapKind::DivideByZero],
        Op::CheckBounds => &[TrapKind::Bounds],
        Op::CheckNonNull => &[TrapKind::Null],
        _ => &[],
    };
    match op {
        // In LLVM a divisor may be `undef`, as long as it cannot be zero.
        Op::Divide(_) | Op::DivideUnchecked(_) if semantics != Semantics::Llvm => {
            add(Action::Require(operands[1]))
        }
        Op::Load
        | Op::Store
        | Op::Alloc
        | Op::Free
        | Op::Output(_)
        | Op::CallIndirect
        | Op::Derived(Derived::Noundef)
        | Op::Foreign(Foreign::Dereferenceable | Foreign::Exit)
        | Op::Branch
        | Op::Switch => {
            add(Action::Require(operands[0]));
        }
        _ => {}
    }
    for &kind in traps {
        let is_checked = !matches!(op, Op::DivideUnchecked(_));
        add(if is_checked { Action::Guard(inst, kind) } else { Action::Assume(inst, kind) });
    }
    add(Action::Run(inst));
}

fn telling(function: &Function) -> EntitySet<Value> {
    let tests_for_zero = |inst: Inst| {
        matches!(function.op(inst), Op::Compare(Cond::Eq | Cond::Ne))
            && function.as_int(function.operands(inst)[1]) == Some(0)
    };
    let (others, mut telling) =
        (function.insts().filter(|&inst| !tests_for_zero(inst)), EntitySet::new());
    telling.extend(others.flat_map(|inst| function.operands(inst)).copied());
    telling
}

fn needed(function: &Function) -> EntitySet<Value> {
    let (mut sources, mut pending) = (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new());
    for inst in function.insts() {
        let list = match (function.op(inst).effect(), function.data_results(inst)) {
            (Effect::None, &[result]) => &mut sources[result],
            _ => &mut pending,
        };
        list.extend(function.data_operands(inst));
    }
    let mut needed = EntitySet::new();
    while let Some(value) = pending.pop() {
        if needed.insert(value) {
            pending.append(&mut sources[value]);
        }
    }
    needed
}

/// Whether every path from the entry to `block` passes `head`. Only then is a cycle through the two a loop.
fn is_only_way_in(function: &Function, head: Block, block: Block) -> bool {
    let (cfg, mut seen, mut pending) = (function.cfg(), EntitySet::new(), vec![block]);
    while let Some(block) = pending.pop() {
        if block != head && seen.insert(block) {
            pending.extend(cfg.predecessors(block));
        }
    }
    !seen.contains(cfg.entry())
}

pub(super) fn reverse_postorder(function: &Function) -> Vec<Block> {
    let cfg = function.cfg();
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    let mut path = vec![(cfg.entry(), 0)];
    while let Some((block, next)) = path.last_mut() {
        let target = cfg.out_edges(*block).iter().rev().nth(*next).map(|&edge| cfg.target(edge));
        *next += 1;
        match target {
            Some(target) => path.extend(seen.insert(target).then_some((target, 0))),
            None => order.extend(path.pop().map(|(block, _)| block)),
        }
    }
    order.reverse();
    order
}
