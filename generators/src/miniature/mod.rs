//! Generates *miniatures*: functions of a few statements each, like the test that comes with a bug report.
//!
//! A miniature has two or three variables, constants and kinds of operation, and nothing that only serves to show its values. So
//! the same value turns up in a test, a check and a Φ, and a pass finds the bare shapes that it looks for. One `main` calls them
//! all. It keeps what they take for granted, such as a small count, so that they need no masks of their own.

mod calls;
mod control;
mod flow;
mod loops;
mod pointers;
mod statements;
mod terms;

use std::ops::RangeInclusive;

use calls::{Callee, Role, Signature};
use flow::{Arrivals, Label};
use loops::Loop;
use phizz_ir::{Binary, Builder, Function, GlobalId, Linkage, Module, Op, Type, Value};
use pointers::Object;
use statements::Kind;
use terms::Atom;

use crate::dice::Dice;
use crate::formula::Palette;
use crate::{Feature, Features};

/// The parameters of `main`. Miniatures get the first few as they are, and counts that are made from the rest.
const NUMBERS: usize = 4;
const COUNTS: usize = 2;

/// What the functions of one program share.
struct Plan {
    features: Features,
    /// The type of every number.
    ty: Type,
    palette: Palette,
    /// The greatest count. It is one less than a power of two.
    most: i128,
    /// Whether every pointer leads into a slot or the heap, as `restrict` requires.
    is_on_stack: bool,
    module: Module,
    callees: Vec<Callee>,
    /// The global that was last used as an object.
    latest_global: Option<GlobalId>,
}

/// The state of the function being written. Its methods are spread over this module's files.
struct Writer<'w, 'a, 'data> {
    dice: &'w mut Dice<'a, 'data>,
    plan: &'w mut Plan,
    code: Builder,
    signature: Signature,

    kinds: Vec<(usize, Kind)>,
    operations: Vec<Binary>,
    constants: Vec<Value>,
    objects: Vec<Object>,
    allocations: Vec<Value>,
    /// How many more statements may be written.
    budget: usize,

    /// The value of each variable. The counters of the loops that are open come last.
    variables: Vec<Value>,
    /// The variable that was last assigned a number, and the two sides of the last comparison.
    latest: usize,
    compared: Option<[Atom; 2]>,
    /// What the last index was checked against.
    length: Option<Atom>,
    /// Values that are known to be among a few numbers.
    ranges: Vec<(Value, RangeInclusive<i128>)>,

    labels: Vec<Arrivals>,
    /// Whether the current block can still take code.
    is_open: bool,
    loops: Vec<Loop>,
    handler: Option<Label>,
    /// How many more places may call the function itself.
    recursions: usize,
    /// About how many instructions a call runs, besides running each of its own once.
    cost: usize,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features, size: usize) -> Module {
    let mut plan = Plan::draw(dice, features);
    let mut written = 0;
    while written < size.max(1) {
        // A trap that `main` cannot catch ends the run, so only the last miniatures may have one.
        let may_trap = features.has(Feature::Exceptions) || 3 * written >= 2 * size;
        plan.features = if may_trap { features } else { features.without(Feature::Traps) };
        plan.palette.features = plan.features;
        let signature = Signature::draw(dice, &plan);
        let header = signature.header(&format!("f{}", plan.callees.len()), plan.ty);
        let (function, callee) = Writer::new(dice, &mut plan, header, signature).miniature();
        written += function.insts().count() + calls::INSTRUCTIONS_OF_A_CALL;
        plan.module.functions.push(function);
        plan.callees.push(callee);
    }
    let signature = Signature::of(vec![Role::Number; NUMBERS + COUNTS], vec![plan.ty]);
    let header = signature.header("main", plan.ty);
    let main = Writer::new(dice, &mut plan, header, signature).main();
    plan.module.functions.push(main);
    plan.module
}

impl Plan {
    fn draw(dice: &mut Dice<'_, '_>, features: Features) -> Plan {
        let types = [
            (6, Type::I64),
            (features.weigh(Feature::Int32, 8), Type::I32),
            (features.weigh(Feature::NarrowInts, 3), Type::I8),
            (features.weigh(Feature::NarrowInts, 1), Type::I16),
        ];
        let (ty, other) = (dice.weighted(&types), dice.weighted(&types));
        Plan {
            features,
            ty,
            palette: Palette::draw(dice, features, &[ty, other]),
            most: dice.pick(&[3, 7]),
            is_on_stack: !features.has(Feature::Globals) || features.has(Feature::Restrict),
            module: Module::default(),
            callees: Vec::new(),
            latest_global: None,
        }
    }

    fn has_memory(&self) -> bool {
        self.features.has(Feature::Memory) && self.features.has(Feature::Bytes)
    }

    fn has_pointers(&self) -> bool {
        self.has_memory() && self.features.has(Feature::Pointers)
    }
}

impl<'w, 'a, 'data> Writer<'w, 'a, 'data> {
    fn new(
        dice: &'w mut Dice<'a, 'data>,
        plan: &'w mut Plan,
        header: Function,
        signature: Signature,
    ) -> Self {
        let mut writer = Writer {
            dice,
            plan,
            code: Builder::new(header),
            signature,
            kinds: Vec::new(),
            operations: Vec::new(),
            constants: Vec::new(),
            objects: Vec::new(),
            allocations: Vec::new(),
            budget: 0,
            variables: Vec::new(),
            latest: 0,
            compared: None,
            length: None,
            ranges: Vec::new(),
            labels: Vec::new(),
            is_open: true,
            loops: Vec::new(),
            handler: None,
            recursions: 0,
            cost: 0,
        };
        writer.draw_vocabulary();
        writer
    }

    fn has(&self, feature: Feature) -> bool {
        self.plan.features.has(feature)
    }

    fn weigh(&self, feature: Feature, weight: usize) -> usize {
        self.plan.features.weigh(feature, weight)
    }

    fn parameters(&self, role: Role) -> Vec<Value> {
        let all = self.code.function.params().iter().zip(&self.signature.params);
        all.filter(|&(_, &own)| own == role).map(|(&value, _)| value).collect()
    }

    fn miniature(mut self) -> (Function, Callee) {
        let counts = self.parameters(Role::Count);
        self.ranges.extend(counts.iter().map(|&count| (count, 0..=self.plan.most)));
        let mut numbers = self.parameters(Role::Number).into_iter();
        for index in 0..self.dice.pick(&[2, 2, 3, 1]) {
            let given =
                numbers.next().filter(|_| self.dice.chance(if index == 0 { 70 } else { 50 }));
            let initial = given.unwrap_or_else(|| self.constant());
            self.variables.push(initial);
        }
        self.budget = self.dice.pick(&[3, 2, 3, 4, 4, 5, 6, 8, 1, 0]);
        if self.choose_kinds() {
            self.add_objects_and_pointers();
        }
        if let Some(&count) = counts.first() {
            self.allow_recursion(count);
        }
        self.sequence(usize::MAX);
        if self.is_open
            && self.dice.chance(self.weigh(Feature::Exceptions, self.weigh(Feature::Traps, 6)))
        {
            self.trap();
        } else if self.is_open {
            self.leave();
        }
        flow::remove_idle_phis(&mut self.code.function);
        let callee = self.as_callee();
        (self.code.function, callee)
    }

    fn main(mut self) -> Function {
        let params = self.parameters(Role::Number);
        for &param in &params[NUMBERS..] {
            let count = self.code.binary_with(Binary::And, param, self.plan.most);
            self.ranges.push((count, 0..=self.plan.most));
        }
        // The first variable is the sum of all results.
        self.variables = [&[self.code.int(self.plan.ty, 0)], &params[..NUMBERS]].concat();
        for index in 0..self.plan.callees.len() {
            for _ in 0..self.dice.pick(&[1, 1, 1, 1, 1, 2]) {
                self.exercise(index);
            }
        }
        self.code.terminate(Op::Return, &self.variables[..1], &[]);
        self.code.function.linkage = Linkage::Exported;
        self.code.function
    }
}
