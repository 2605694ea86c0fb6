//! `sccp`: sparse conditional constant propagation (Wegman and Zadeck, "Constant Propagation with
//! Conditional Branches"), over Zadeck's richer lattice of ranges.
//!
//! The analysis is optimistic: it assumes that a value is never computed and an edge never runs, until
//! it finds otherwise. Its answers are sound only at the fixed point, so nothing is rewritten before
//! then. A π narrows its operand, so after `insert-pi` this pass removes null and bounds checks that a
//! branch has settled.
//!
//! The lattice has five [levels](Level), and a Φ descends at least one each time that it changes. Every
//! cycle of values has a Φ, so this bounds the work. [`Level::lower`] gives the widening rule.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Edge, Function, Inst, Op, Value, side_table};
use smallvec::SmallVec;

use super::settle::{Knowledge, Names, Settlement};
use crate::analysis::{
    Analyses, Dominators, Range, Scheduler, Uses, Worklist, possible_edges, transfer,
    with_operand_ranges,
};
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    PROPAGATED_CONSTANT "propagated constant";
    REDUNDANT_CHECK "redundant check";
    DIVISION_CANNOT_TRAP "division that cannot trap";
    EDGE_NEVER_RUNS "edge that never runs";
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let names = Names {
        value: PROPAGATED_CONSTANT,
        check: REDUNDANT_CHECK,
        division: DIVISION_CANNOT_TRAP,
        edge: EDGE_NEVER_RUNS,
    };
    Solution::of(function, &analyses.dominators(function.cfg())).settle(function, analyses, names);
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Level {
    #[default]
    Top,
    Constant,
    /// The range has grown from a constant at one end, and the other end is still that constant.
    HalfRange,
    /// A range or an anti-range.
    Range,
    Bottom,
}

impl Level {
    /// The next level and range of a Φ that was `old` and must now cover `new` too. When a half range
    /// grows, the end that moved is widened to its signed limit. When a range grows, it becomes bottom.
    /// So an `i8` counter goes from 0 to 0..=1, then to 0..=127, and then to any value.
    fn lower(self, old: Option<Range>, new: Range) -> (Level, Range) {
        let Some(old) = old else {
            return (if new.constant().is_some() { Level::Constant } else { Level::Range }, new);
        };
        let (ty, both) = (old.ty(), old.hull(new));
        let ((low, high), (min, max)) = (both.ends(), Range::full(ty).bounds(true));
        let (low_stays, high_stays) = (low == old.ends().0, high == old.ends().1);
        match self {
            Level::Constant if low_stays || high_stays => (Level::HalfRange, both),
            Level::Constant => (Level::Range, both),
            Level::HalfRange => {
                let (low, high) =
                    (if low_stays { low } else { min }, if high_stays { high } else { max });
                (Level::Range, both.hull(Range::new(ty, low, high)))
            }
            _ if planted(Bug::RangeStopsGrowing) => (Level::Range, old),
            _ => (Level::Bottom, Range::full(ty)),
        }
    }
}

/// The edges that can run, and the range of each value.
pub(super) struct Solution {
    /// The reachable instructions, in the order of the dominator tree.
    pub(super) order: Vec<Inst>,
    /// The range of each value. `None` is top, which means that the value is never computed.
    pub(super) ranges: SecondaryMap<Value, Option<Range>>,
    pub(super) executable: EntitySet<Edge>,
    reached: EntitySet<Block>,
}

impl Knowledge for Solution {
    fn range(&self, function: &Function, value: Value) -> Option<Range> {
        if function.definition(value).is_some() {
            self.ranges[value]
        } else {
            Some(Range::of(function, value))
        }
    }
}

impl Solution {
    pub(super) fn of(function: &Function, dominators: &Dominators) -> Solution {
        let order = Scheduler::default().all(function, dominators.preorder());
        let mut places = side_table(function.inst_capacity());
        order.iter().enumerate().for_each(|(place, &inst)| places[inst] = place);
        let uses = Uses::of(function, &order);
        let solution = Solution {
            order,
            ranges: side_table(function.value_capacity()),
            executable: EntitySet::new(),
            reached: EntitySet::new(),
        };
        let mut solver = Solver {
            function,
            solution,
            uses,
            places,
            levels: side_table(function.inst_capacity()),
            worklists: [(); 2].map(|()| Worklist::new(function.inst_capacity())),
        };
        solver.reach(function.cfg().entry());
        while let Some(place) = solver.worklists.iter_mut().rev().find_map(Worklist::pop) {
            solver.visit(solver.solution.order[place]);
        }
        solver.solution
    }

    pub(super) fn is_reached(&self, function: &Function, inst: Inst) -> bool {
        function.block_of(inst).is_some_and(|block| self.reached.contains(block))
    }

    /// Computes the range of a result of `inst` from those of its operands. `inst` must not be a Φ.
    pub(super) fn evaluate(&self, function: &Function, inst: Inst, result: Value) -> Option<Range> {
        let (ty, range) = (function.ty(result), |operand| self.range(function, operand));
        let apply = |operands: &[Range]| transfer(function.op(inst), ty, operands);
        // An operation that always traps still yields a value if the trap is caught.
        with_operand_ranges(function.data_operands(inst), range, apply)?
            .or_else(|| function.is_caught(inst).then(|| Range::full(ty)))
    }

    pub(super) fn settle(&self, function: &mut Function, analyses: &mut Analyses, names: Names) {
        let mut settlement = Settlement::new(names);
        for &inst in &self.order {
            if self.is_reached(function, inst) {
                let result =
                    function.data_results(inst).first().and_then(|&result| self.ranges[result]);
                settlement.consider(function, inst, result, self);
            }
        }
        settlement.apply(function, analyses);
    }
}

struct Solver<'a> {
    function: &'a Function,
    solution: Solution,
    uses: Uses,
    places: SecondaryMap<Inst, usize>,
    levels: SecondaryMap<Inst, Level>,
    /// The places of the instructions that wait for a visit. The second list holds the users of a bottom value.
    /// They come first, which lets them skip the levels in between. Each list goes in program order, so the work
    /// stays in one part of the function until that part is done.
    worklists: [Worklist; 2],
}

impl Solver<'_> {
    fn queue(&mut self, inst: Inst, uses_bottom: bool) {
        let place = self.places[inst];
        if self.solution.is_reached(self.function, inst)
            && !self.worklists.iter().any(|list| list.contains(place))
        {
            self.worklists[usize::from(uses_bottom)].insert(place);
        }
    }

    /// Notes that one more edge into `block` can run.
    fn reach(&mut self, block: Block) {
        let function = self.function;
        if self.solution.reached.insert(block) {
            function.block_insts(block).for_each(|inst| self.queue(inst, false));
        } else if !planted(Bug::LateEdgeIgnored) {
            function.phis(block).iter().for_each(|&phi| self.queue(phi, false));
        }
    }

    fn visit(&mut self, inst: Inst) {
        let (function, cfg) = (self.function, self.function.cfg());
        let block = function.block_of(inst).expect("the instruction is in a block");
        let edges: SmallVec<[Edge; 2]> = match (function.op(inst), function.operands(inst).first())
        {
            (Op::Jump | Op::Try, _) => cfg.out_edges(block).into(),
            (Op::Branch | Op::Switch, Some(&subject)) => {
                let edges = self
                    .solution
                    .range(function, subject)
                    .into_iter()
                    .flat_map(|range| possible_edges(function, block, range));
                edges.filter_map(|(edge, is_possible)| is_possible.then_some(edge)).collect()
            }
            _ => {
                return function
                    .data_results(inst)
                    .iter()
                    .for_each(|&result| self.update(inst, block, result));
            }
        };
        let is_decided = edges.len() < cfg.out_edges(block).len();
        for edge in edges {
            if is_decided && planted(Bug::KnownEdgeNotMarked)
                || self.solution.executable.insert(edge)
            {
                self.reach(cfg.target(edge));
            }
        }
    }

    fn update(&mut self, inst: Inst, block: Block, result: Value) {
        let (function, solution) = (self.function, &self.solution);
        let old = solution.ranges[result];
        let new = if old.is_some_and(Range::is_full) {
            return;
        } else if function.op(inst) == Op::Phi {
            let edges = function
                .cfg()
                .in_edges(block)
                .iter()
                .filter(|&&edge| solution.executable.contains(edge));
            let merged = edges
                .filter_map(|&edge| solution.range(function, function.phi_input(inst, edge)))
                .reduce(Range::hull);
            let Some(merged) = merged.filter(|&merged| old.is_none_or(|old| !old.covers(merged)))
            else {
                return;
            };
            let lowered;
            (self.levels[inst], lowered) = self.levels[inst].lower(old, merged);
            Some(lowered)
        } else {
            let is_final = |old: &Range| old.constant().is_some() && planted(Bug::ConstantIsFinal);
            old.filter(is_final).or_else(|| solution.evaluate(function, inst, result))
        };
        if new != old {
            self.solution.ranges[result] = new;
            let is_bottom = new.is_some_and(Range::is_full);
            for index in 0..self.uses.users(result).len() {
                self.queue(self.uses.users(result)[index], is_bottom);
            }
        }
    }
}
