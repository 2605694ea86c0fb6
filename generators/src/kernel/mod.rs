//! Generates *kernels*, which are what vectorizers look for: [counted loops](loops) over arrays, and
//! [runs](runs) of like statements.
//!
//! The arrays are exported, so every store is seen. Each is made long enough for every index that may be used.

mod arrays;
mod loops;
mod reductions;
mod runs;

use arrays::Arrays;
use phizz_ir::{Builder, Function, Linkage, Module, Op, Type, Value};

use crate::dice::Dice;
use crate::formula::{Formula, Palette};
use crate::{Feature, Features};

struct Writer<'w, 'a, 'data> {
    dice: &'w mut Dice<'a, 'data>,
    features: Features,
    palette: &'w Palette,
    code: Builder,
    arrays: Arrays,
    /// The type of most elements.
    element: Type,
    /// The numbers that dominate this point and are worth computing with.
    leaves: Vec<Value>,
    results: Vec<Value>,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features) -> Module {
    let narrow = features.weigh(Feature::NarrowInts, 3);
    let widths = [
        (2, Type::I64),
        (features.weigh(Feature::Int32, 6), Type::I32),
        (narrow, Type::I16),
        (narrow, Type::I8),
    ];
    let integers = [(); 2].map(|()| dice.weighted(&widths));
    // A vectorizer gives up on a loop that already has vectors.
    let features = features.without(Feature::Vectors);
    let palette = Palette::draw(dice, features, &integers);
    let element = palette.float_type(dice).filter(|_| dice.chance(75)).unwrap_or(integers[0]);
    let params = [Type::I64, Type::I64, element, dice.pick(&palette.types)];
    let code = Builder::new(Function::new("main", &params, &[]));
    let leaves = code.function.params()[2..].to_vec();
    let mut writer = Writer {
        dice,
        features,
        palette: &palette,
        code,
        arrays: Arrays::default(),
        element,
        leaves,
        results: Vec::new(),
    };

    let mut are_loops = vec![true, false];
    are_loops.extend(writer.dice.chance(15).then(|| writer.dice.chance(50)));
    writer.dice.shuffle(&mut are_loops);
    for is_loop in are_loops {
        if is_loop { writer.counted_loop() } else { writer.run() }
    }

    let Writer { code: Builder { mut function, block }, arrays, results, .. } = writer;
    function.linkage = Linkage::Exported;
    function.set_result_types(&Vec::from_iter(results.iter().map(|&result| function.ty(result))));
    function.terminate(block, Op::Return, &results, &[]);
    let mut module = Module { globals: arrays.into_globals(dice), ..Module::default() };
    module.functions.push(function);
    module
}

impl<'a, 'data> Writer<'_, 'a, 'data> {
    fn formula(&mut self) -> Formula<'_, 'a, 'data> {
        Formula {
            dice: self.dice,
            code: &mut self.code,
            palette: self.palette,
            leaves: &self.leaves,
        }
    }

    /// A formula of modest depth.
    fn expression(&mut self, ty: Type) -> Value {
        let depth = self.dice.pick(&[1, 1, 1, 2, 2, 0, 3]);
        self.formula().of(ty, depth)
    }

    fn element_type(&mut self) -> Type {
        if self.dice.chance(75) { self.element } else { self.dice.pick(&self.palette.types) }
    }

    /// Adds a Φ to the current block, with an input for each of its edges so far.
    fn phi(&mut self, inputs: &[Value]) -> Value {
        let function = &mut self.code.function;
        let result = function.add_value(function.ty(inputs[0]));
        let phi = function.add_phi(self.code.block, result);
        function.rewrite(phi, Op::Phi, inputs, &[result]);
        result
    }
}
