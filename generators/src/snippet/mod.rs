//! Generates *snippets*: a few small expressions over a few parameters, sometimes with a branch or a loop.
//!
//! A peephole rule fires only when several particular operations meet, on the same values and with
//! related constants. A snippet has little else in it, so that happens far more often than in a whole
//! program.

mod expressions;
mod numeric;
mod style;

use phizz_ir::{Binary, Block, Builder, Cond, Function, Linkage, Module, Op, Type, Value};
use style::Style;

use crate::counting::Count;
use crate::dice::Dice;
use crate::formula::{Chain, Formula, Palette};
use crate::{Feature, Features};

struct Writer<'w, 'a, 'data> {
    dice: &'w mut Dice<'a, 'data>,
    features: Features,
    code: Builder,
    /// Each type that may be used, and its weight.
    types: Vec<(usize, Type)>,
    style: Style,
    /// What its chains are made with.
    palette: Palette,
    /// The values that dominate this point. The first is the snippet's main variable, which is used the
    /// most.
    scope: Vec<Value>,
    /// The constants so far, to which later ones are often related.
    numbers: Vec<i128>,
}

#[derive(Clone, Copy)]
enum Setting {
    Straight,
    Diamond,
    Loop,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features) -> Module {
    let (narrow, odd) =
        (features.weigh(Feature::NarrowInts, 8), features.weigh(Feature::OddWidths, 2));
    let widths = [
        (4, 64),
        (features.weigh(Feature::Int32, 6), 32),
        (narrow * 3 / 4, 16),
        (narrow, 8),
        (odd, 3),
        (odd, 5),
        (odd, 12),
        (odd, 33),
    ];
    let types: Vec<(usize, Type)> =
        widths.into_iter().map(|(weight, width)| (weight, Type::Int(width))).collect();
    let count = if features.has(Feature::MultipleResults) { dice.pick(&[1, 2, 3, 4]) } else { 1 };
    let (Builder { mut function, block }, results) =
        if features.has(Feature::Floats) || features.has(Feature::Vectors) {
            let integers = [(); 2].map(|()| dice.weighted(&types));
            numeric::generate(dice, features, &integers, count)
        } else {
            on_integers(dice, features, types, count)
        };
    function.linkage = Linkage::Exported;
    function.set_result_types(
        &results.iter().map(|&result| function.ty(result)).collect::<Vec<Type>>(),
    );
    function.terminate(block, Op::Return, &results, &[]);
    let mut module = Module::default();
    module.functions.push(function);
    module
}

/// Returns the function, and its `count` results.
fn on_integers(
    dice: &mut Dice<'_, '_>,
    features: Features,
    types: Vec<(usize, Type)>,
    count: usize,
) -> (Builder, Vec<Value>) {
    let own = dice.weighted(&types);
    let params: Vec<Type> = (0..dice.range(1..=3))
        .map(|index| if index == 0 || dice.chance(80) { own } else { dice.weighted(&types) })
        .collect();
    let function = Function::new("main", &params, &[]);
    let (scope, style) = (function.params().to_vec(), Style::draw(dice, features));
    let others = [(); 2].map(|()| dice.weighted(&types));
    let palette = Palette::draw(dice, features, &[own, others[0], others[1]]);
    let mut writer = Writer {
        dice,
        features,
        code: Builder::new(function),
        types,
        style,
        palette,
        scope,
        numbers: Vec::new(),
    };
    let results = match writer.dice.weighted(&[
        (10, Setting::Straight),
        (3, Setting::Diamond),
        (features.weigh(Feature::Loops, 7), Setting::Loop),
    ]) {
        Setting::Straight => writer.roots(count),
        Setting::Diamond => writer.diamond(count),
        Setting::Loop => writer.counted_loop(count),
    };
    (writer.code, results)
}

impl Writer<'_, '_, '_> {
    /// Emits `count` complete expressions, each in a new style.
    fn roots(&mut self, count: usize) -> Vec<Value> {
        let root = |_| {
            self.style = Style::draw(self.dice, self.features);
            let ty = match self.code.ty(self.scope[0]) {
                _ if self.dice.chance(15) => Type::I1,
                own if self.style.conversions > 0 => self.other_type(own, true),
                own => own,
            };
            let (depth, outer) = (self.dice.pick(&[2, 2, 3, 3, 4]), self.scope.len());
            let (start, own) = (self.scope[0], self.code.ty(self.scope[0]));
            let value =
                if self.features.has(Feature::Chains) && own != Type::I1 && self.dice.chance(40) {
                    let (leaves, palette) = (&[start, self.expression(own, 0)], &self.palette);
                    let formula =
                        Formula { dice: self.dice, code: &mut self.code, palette, leaves };
                    let mut chain = Chain::new(formula);
                    if ty == Type::I1 { chain.condition() } else { chain.value() }
                } else {
                    self.expression(ty, depth)
                };
            self.scope.truncate(outer);
            self.numbers.clear();
            value
        };
        (0..count).map(root).collect()
    }

    fn diamond(&mut self, count: usize) -> Vec<Value> {
        let (ty, condition) = (self.code.ty(self.scope[0]), self.expression(Type::I1, 2));
        let [then, otherwise, join] = [(); 3].map(|()| self.code.function.add_block());
        self.code.branch(condition, then, otherwise);
        let inputs = [then, otherwise].map(|block| {
            let outer = self.scope.len();
            self.code.block = block;
            let value = self.operand(ty, 2);
            self.code.jump(join);
            self.scope.truncate(outer);
            value
        });
        self.code.block = join;
        let merged = self.code.function.add_value(ty);
        self.add_phi(join, merged, inputs);
        self.scope.insert(self.dice.pick(&[0, 0, 1]), merged);
        self.roots(count)
    }

    /// Emits a loop of one block, with a counter and sometimes an accumulator.
    fn counted_loop(&mut self, count: usize) -> Vec<Value> {
        let (ty, trips, tests_old_value) = (
            self.code.ty(self.scope[0]),
            self.dice.pick(&[1, 1, 2, 3, 5, 9, 20]),
            self.dice.chance(30),
        );
        let mut counting = Count::draw(self.dice, ty, trips, tests_old_value);
        let limit = if self.dice.chance(25) && ty.width() > 4 {
            let (start, step) = (self.dice.pick(&[0, 0, 1, -3]), self.dice.pick(&[1, 1, 2]));
            counting = Count { start, step, cond: Cond::Slt, ..counting };
            self.code.binary_with(Binary::And, self.scope[0], 7)
        } else {
            self.code.int(ty, counting.limit)
        };
        let (start, first) = (self.code.int(ty, counting.start), self.operand(ty, 0));
        let [body, exit] = [(); 2].map(|()| self.code.function.add_block());
        self.code.jump(body);
        self.code.block = body;

        let (counter, running) = (
            self.code.function.add_value(ty),
            self.dice.chance(35).then(|| self.code.function.add_value(ty)),
        );
        // Hide most outer values, since a pass finds closed forms only for simple uses of the counter.
        self.scope.truncate(self.dice.pick(&[0, 1, 3]));
        self.scope.splice(0..0, [counter].into_iter().chain(running));
        let mut results = self.roots(count);
        let next = self.code.binary_with(Binary::Add, counter, counting.step);
        if let Some(running) = running {
            let term = self.code.resize(results[0], ty, self.dice.chance(50));
            results[0] = self.code.binary(
                self.dice.pick(&[Binary::Add, Binary::Add, Binary::Sub, Binary::Xor, Binary::Mul]),
                running,
                term,
            );
        }
        let goes_on = if self.features.has(Feature::ConstantConditions) && self.dice.chance(30) {
            self.code.int(Type::I1, 0)
        } else {
            self.code.compare(counting.cond, if tests_old_value { counter } else { next }, limit)
        };
        self.code.branch(goes_on, body, exit);
        self.add_phi(body, counter, [start, next]);
        running.into_iter().for_each(|running| self.add_phi(body, running, [first, results[0]]));

        self.code.block = exit;
        if self.dice.chance(25) {
            self.scope.splice(0..0, [next, results[0]]);
            results[0] = self.roots(1)[0];
        }
        results
    }

    fn add_phi(&mut self, block: Block, result: Value, inputs: [Value; 2]) {
        let phi = self.code.function.add_phi(block, result);
        self.code.function.rewrite(phi, Op::Phi, &inputs, &[result]);
    }

    /// Picks another type, which is usually wider than `ty` if `is_wider` and usually narrower otherwise.
    /// `i1` is always an option.
    fn other_type(&mut self, ty: Type, is_wider: bool) -> Type {
        let weigh = |&(weight, other): &(usize, Type)| {
            let favour = if other == ty {
                0
            } else if (other.width() > ty.width()) == is_wider {
                6
            } else {
                1
            };
            (weight * favour, other)
        };
        self.dice.weighted(&self.types.iter().map(weigh).chain([(3, Type::I1)]).collect::<Vec<_>>())
    }
}
