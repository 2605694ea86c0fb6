//! Generates programs as raw control-flow graphs, either over mutable variables or directly in SSA.
//!
//! A function starts as a [shape](shape) of empty nodes. Those are filled with statements that update a
//! fixed set of variables, called [lanes](lanes). Most updates mix a new value into the old one with an
//! invertible operation, and every lane ends up in a result or in the output. So a wrong value anywhere
//! is likely to be seen.

mod aggregates;
mod calls;
mod classes;
mod conditions;
mod control;
mod endless;
mod exceptions;
mod expressions;
mod function;
mod guards;
mod lanes;
mod loops;
mod maze;
mod memory;
mod numeric;
mod ranges;
mod shape;
mod statements;
mod tight_loops;
mod twins;

use phizz_ir::{
    Binary, Datum, FuncId, Function, Global, GlobalId, Linkage, Module, Op, Symbol, Type,
};

use crate::dice::Dice;
use crate::formula::Palette;
use crate::{Feature, Features, constants};

/// What the functions of one program share.
struct Plan {
    features: Features,
    /// The integer types in use. The first is the widest, and a repeated type is picked more often.
    types: Vec<Type>,
    binary_ops: Vec<(usize, Binary)>,
    /// What floats and vectors are made with, if the program has any.
    palette: Option<Palette>,
    chain_palette: Palette,
    /// Globals that hold plain bytes, and their sizes.
    objects: Vec<(GlobalId, u32)>,
    /// A global that always holds a pointer into one of `objects`, or into a slot of a call in progress.
    pointer_cell: Option<GlobalId>,
    callees: Vec<Callee>,
    classes: classes::Hierarchy,
    /// These pick two kinds of statement, which make up `theme_percent` of them all.
    themes: [usize; 2],
    theme_percent: usize,
}

#[derive(Clone, PartialEq)]
struct Signature {
    params: Vec<Type>,
    results: Vec<Type>,
    /// The index of a `restrict` parameter.
    restricted: Option<usize>,
    conduct: Conduct,
}

#[derive(Clone, Copy, PartialEq)]
enum Conduct {
    Ordinary,
    Pure,
    /// The function often traps, and most of its callers catch that.
    Throws,
}

#[derive(Clone)]
struct Callee {
    id: FuncId,
    signature: Signature,
    /// About how many instructions a call can run.
    cost: usize,
    is_called: bool,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features, size: usize) -> Module {
    let mut module = Module::default();
    let mut plan = Plan::draw(dice, features);
    if features.has(Feature::Globals) {
        plan.add_globals(dice, &mut module);
    }
    let has_chain = features.has(Feature::Classes) || features.has(Feature::Exceptions);
    let helpers = if features.has(Feature::Calls) {
        dice.range(1..=2 + size / 300) + usize::from(has_chain)
    } else {
        0
    };
    for index in 0..=helpers {
        let is_main = index == helpers;
        let (name, share) = match (is_main, helpers) {
            (true, 0) => ("main".to_owned(), size),
            (true, _) => ("main".to_owned(), size / 2),
            (false, _) => (format!("f{index}"), size / 3 / helpers),
        };
        let wants_twins = features.has(Feature::IndirectCalls) || features.has(Feature::Classes);
        let signature = match plan.callees.last() {
            Some(twin) if !is_main && wants_twins && dice.chance(70) => twin.signature.clone(),
            _ => plan.signature(dice, is_main),
        };
        let mut header = signature.header(&name);
        if is_main
            || !signature.params.contains(&Type::Ptr)
                && signature.conduct != Conduct::Throws
                && dice.chance(15)
        {
            header.linkage = Linkage::Exported;
        }
        if is_main && features.has(Feature::Classes) {
            plan.classes = classes::Hierarchy::draw(dice, &plan, &mut module);
        }
        let id = module.functions.next_key();
        plan.features = signature.conduct.features(features);
        let (function, cost) =
            function::generate(dice, &mut plan, id, (header, signature.conduct), share, is_main);
        plan.features = features;
        module.functions.push(function);
        plan.callees.push(Callee { id, signature, cost, is_called: false });
    }
    module
}

impl Signature {
    fn header(&self, name: &str) -> Function {
        let mut function = Function::new(name, &self.params, &self.results);
        function.is_pure = self.conduct == Conduct::Pure;
        function.restricted = Vec::from_iter(self.restricted.map(|index| function.params()[index]));
        function
    }
}

impl Conduct {
    /// The features to write a function of this kind with, in a program that has `features`.
    fn features(self, features: Features) -> Features {
        use Feature::*;
        match self {
            Conduct::Ordinary => features,
            Conduct::Throws => features.with(Traps),
            Conduct::Pure => [
                Memory,
                Pointers,
                Output,
                Traps,
                Exceptions,
                Division,
                Calls,
                Recursion,
                EndlessLoops,
            ]
            .into_iter()
            .fold(features, Features::without),
        }
    }
}

impl Plan {
    fn draw(dice: &mut Dice<'_, '_>, features: Features) -> Plan {
        let mut types = dice
            .pick::<&[Type]>(&[
                &[Type::I64],
                &[Type::I64, Type::I32],
                &[Type::I64, Type::I32],
                &[Type::I32],
            ])
            .to_vec();
        if !features.has(Feature::Int32) {
            types = vec![Type::I64];
        }
        if features.has(Feature::NarrowInts) {
            types.push(dice.pick(&[Type::I8, Type::I16]));
            types.extend(
                (0..dice.range(0..=3))
                    .map(|_| dice.pick(&[Type::I8, Type::I16, Type::I32, Type::I1])),
            );
        }
        let weigh = |op: &Op| {
            let &Op::Binary(op) = op else { return None };
            let weight = match op {
                Binary::Add | Binary::Sub => dice.range(2..=5),
                Binary::Mul | Binary::And | Binary::Or | Binary::Xor => dice.range(0..=3),
                _ => features.weigh(Feature::Shifts, dice.range(0..=2)),
            };
            Some((weight, op))
        };
        let binary_ops = Op::ALL.iter().filter_map(weigh).collect();
        let is_numeric = features.has(Feature::Floats) || features.has(Feature::Vectors);
        Plan {
            features,
            palette: is_numeric.then(|| Palette::draw(dice, features, &types)),
            chain_palette: Palette::draw(dice, features, &types),
            types,
            binary_ops,
            objects: Vec::new(),
            pointer_cell: None,
            callees: Vec::new(),
            classes: classes::Hierarchy::default(),
            themes: [(); 2].map(|()| dice.below(120)),
            theme_percent: dice.pick(&[0, 40, 75]),
        }
    }

    fn add_globals(&mut self, dice: &mut Dice<'_, '_>, module: &mut Module) {
        for index in 0..dice.range(1..=2) {
            let size = memory::WINDOW + dice.pick(&[0, 8, 16, 24]);
            let word =
                |_| Datum::Int(Type::I64, constants::random(dice) as u128 & Type::I64.mask());
            let data = (0..size / 8).map(word).collect();
            let linkage =
                if index > 0 && dice.chance(40) { Linkage::Internal } else { Linkage::Exported };
            self.objects
                .push((module.globals.push(Global::new(format!("g{index}"), linkage, data)), size));
        }
        if self.features.has(Feature::Pointers) && dice.chance(50) {
            let (object, size) = dice.pick(&self.objects);
            let data = vec![Datum::Address(
                Symbol::Global(object),
                dice.range(0..=(size - memory::WINDOW) as usize) as i64,
            )];
            self.pointer_cell =
                Some(module.globals.push(Global::new("cell", Linkage::Exported, data)));
        }
    }

    /// Draws a signature. The first parameter and the first result have the widest type, so that mixing
    /// other values into them loses no bits.
    fn signature(&self, dice: &mut Dice<'_, '_>, is_main: bool) -> Signature {
        let features = self.features;
        let many =
            features.has(Feature::ManyArguments) && dice.chance(if is_main { 25 } else { 80 });
        let param_count =
            if many { dice.range(6..=10) } else { dice.range(if is_main { 2..=5 } else { 1..=4 }) };
        let can_be_silent = features.has(Feature::Output) || features.has(Feature::Globals);
        let several = |weight: usize| features.weigh(Feature::MultipleResults, weight);
        let result_count = dice.weighted(&[
            (8, 1),
            (several(5), 2),
            (several(2), 3),
            (several(2), 5),
            (usize::from(can_be_silent), 0),
        ]);
        let numeric = self.palette.as_ref().map(|palette| (palette, dice.pick(&[30, 50, 90])));
        let mut later = || match numeric.filter(|&(_, share)| dice.chance(share)) {
            Some((palette, _))
                if dice.chance(25)
                    && let Some(ty) = palette.wide_type(dice) =>
            {
                ty
            }
            Some((palette, _)) if let Some(ty) = palette.float_type(dice) => ty,
            _ => dice.pick(&self.types),
        };
        let mut list = |count: usize| -> Vec<Type> {
            (0..count).map(|index| if index == 0 { self.types[0] } else { later() }).collect()
        };
        // There are more registers for floats, so it takes more arguments to reach the stack.
        let param_count = param_count + if many && features.has(Feature::Floats) { 4 } else { 0 };
        let (mut params, results) = (list(param_count), list(result_count));
        let helper = |feature: Feature, weight: usize| {
            if is_main { 0 } else { features.weigh(feature, weight) }
        };
        let conduct = dice.weighted(&[
            (1, Conduct::Ordinary),
            (helper(Feature::PureFunctions, 2), Conduct::Pure),
            (helper(Feature::Exceptions, 4), Conduct::Throws),
        ]);
        if conduct == Conduct::Pure {
            return Signature { params, results: vec![self.types[0]], restricted: None, conduct };
        }
        for _ in 0..helper(Feature::Pointers, 1)
            * dice.range(helper(Feature::Restrict, 1).max(helper(Feature::Recursion, 1))..=2)
        {
            params.insert(dice.range(1..=params.len()), Type::Ptr);
        }
        let pointers = (0..params.len())
            .filter(|&index| params[index] == Type::Ptr && features.has(Feature::Restrict));
        Signature { restricted: dice.among(pointers), params, results, conduct }
    }
}
