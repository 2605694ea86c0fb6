//! Generates *sheets*: dozens of [chains](Chain) side by side, with as little else as will show their results.
//!
//! A wrong law of algebra, or a wrong choice of instruction, needs one particular combination of a few operations. There are
//! very many of those, and a sheet tries several times as many in a second as a program with loops and calls does.

use phizz_ir::{
    Binary, Builder, Cond, Constant, Datum, Function, Global, Linkage, Module, Op, Symbol, Type,
    Value,
};

use crate::dice::Dice;
use crate::formula::{Chain, Formula, Palette};
use crate::{Feature, Features, constants};

/// Inputs aim each parameter at one chain, so more parameters reach more critical values in a run.
const PARAMS_OF_A_TYPE: usize = 3;

struct Writer<'w, 'a, 'data> {
    dice: &'w mut Dice<'a, 'data>,
    palette: &'w Palette,
    code: Builder,
    cells: Cells,
    /// For each type of integer, the sum of some results.
    sums: Vec<Value>,
    /// The result of the last chain.
    latest: Option<Value>,
}

/// An exported global, with a cell for each result that is stored.
struct Cells {
    start: Value,
    data: Vec<Datum>,
    size: usize,
}

/// Where a chain starts. Each suits other passes.
#[derive(Clone, Copy)]
enum Start {
    Parameter,
    Constant,
    /// One of two constants.
    Either,
    /// A load, and the result goes back to the same cell.
    Cell,
    Latest,
    /// A value with only a few numbers. The result is compared with what one of those gives, so an analysis must not rule that out.
    Few,
    /// A value that is poison or unset wherever the result is not chosen.
    Spoiled,
    /// A Φ, to which the result comes back round a loop.
    Recurrence,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features, size: usize) -> Module {
    let narrow = dice.pick::<&[Type]>(&[&[Type::I8], &[Type::I16], &[Type::I8, Type::I16]]);
    let mut integers = vec![Type::I64];
    integers.extend(features.has(Feature::Int32).then_some(Type::I32));
    integers.extend(narrow.iter().filter(|_| features.has(Feature::NarrowInts)));
    let palette = Palette::draw(dice, features, &integers);
    let params = palette.types.repeat(PARAMS_OF_A_TYPE);
    let mut code = Builder::new(Function::new("main", &params, &[]));
    code.function.linkage = Linkage::Exported;

    let mut module = Module::default();
    let start = code.address_of(Symbol::Global(module.globals.next_key()));
    let cells = Cells { start, data: Vec::new(), size: 0 };
    let mut writer =
        Writer { dice, palette: &palette, code, cells, sums: Vec::new(), latest: None };
    while writer.code.function.inst_capacity() < size.max(1) {
        writer.entry();
    }
    let Writer { mut code, mut cells, sums, .. } = writer;
    sums.into_iter().for_each(|sum| cells.store(&mut code, sum));
    code.terminate(Op::Return, &[], &[]);
    module.globals.push(Global::new("cells", Linkage::Exported, cells.data));
    module.functions.push(code.function);
    module
}

impl Cells {
    /// Adds a cell that starts with these bits, and returns its address.
    fn add(&mut self, code: &mut Builder, ty: Type, bits: u128) -> Value {
        let offset = self.size;
        self.data.push(Datum::Int(ty, bits & ty.mask()));
        self.size += ty.bytes() as usize;
        code.offset(self.start, offset as i128)
    }

    fn store(&mut self, code: &mut Builder, value: Value) {
        let value = match code.ty(value) {
            Type::I1 => code.resize(value, Type::I8, false),
            _ => value,
        };
        let ty = code.ty(value);
        let cell = self.add(code, ty, 0);
        code.effect(Op::Store, &[cell, value]);
    }
}

impl Writer<'_, '_, '_> {
    fn entry(&mut self) {
        let ty = self.dice.pick(&self.palette.types);
        let (mut leaves, mut home) = ([self.parameter(ty), self.parameter(ty)], None);
        match self.dice.weighted(&[
            (12, Start::Parameter),
            (3, Start::Constant),
            (2, Start::Either),
            (3, Start::Cell),
            (1, Start::Latest),
            (if ty.is_int() { 3 } else { 0 }, Start::Few),
            (self.palette.features.weigh(Feature::UnknownValues, 8), Start::Spoiled),
            (self.palette.features.weigh(Feature::Loops, 1), Start::Recurrence),
        ]) {
            Start::Recurrence => return self.recurrence(leaves),
            Start::Spoiled => return self.spoiled(leaves),
            Start::Few => return self.few_numbers(leaves[0]),
            Start::Parameter => {}
            Start::Constant => leaves = [self.constant(ty), self.constant(ty)],
            Start::Either => {
                let (tested, arms) =
                    (self.parameter(Type::I64), [(); 2].map(|()| self.constant(ty)));
                let is_negative = self.code.compare_with(Cond::Slt, tested, 0);
                leaves = [self.code.select(is_negative, arms[0], arms[1]), self.constant(ty)];
            }
            Start::Cell => {
                let bits = constants::interesting(self.dice, ty) as u128;
                let cell = *home.insert(self.cells.add(&mut self.code, ty, bits));
                leaves[0] = self.code.value(Op::Load, ty, &[cell]);
            }
            Start::Latest => {
                let latest = self.latest.filter(|&it| self.code.ty(it) != Type::I1);
                leaves = latest.map_or(leaves, |it| [it, self.parameter(self.code.ty(it))]);
            }
        }
        let stranger = self.dice.pick(&self.palette.types);
        let stranger = if self.code.function.is_constant(leaves[0]) {
            self.constant(stranger)
        } else {
            self.parameter(stranger)
        };
        let leaves = [leaves[0], leaves[1], stranger];
        if self.dice.chance(15) {
            return self.guarded(&leaves);
        }
        let (dice, code, palette) = (&mut *self.dice, &mut self.code, self.palette);
        let value = Chain::new(Formula { dice, code, palette, leaves: &leaves }).value();
        self.latest = Some(value);
        match home.filter(|_| self.code.ty(value) == ty) {
            Some(cell) => self.code.effect(Op::Store, &[cell, value]),
            None => self.show(value),
        }
    }

    fn few_numbers(&mut self, unknown: Value) {
        let (dice, code, palette) = (&mut *self.dice, &mut self.code, self.palette);
        let ty = code.ty(unknown);
        let spread = if dice.chance(50) { dice.below(ty.width() as usize - 2) } else { 0 };
        let (span, low) = (dice.pick(&[1, 3, 3]) << spread, constants::critical(dice, ty));
        let offset = code.binary_with(Binary::And, unknown, span);
        let member = low.wrapping_add(dice.pick(&[0, span, span & (span - 1), span & -span]));
        let leaves = &[code.binary_with(Binary::Add, offset, low), code.int(ty, member)];
        let holds = Chain::new(Formula { dice, code, palette, leaves }).against_its_mirror();
        self.show(holds);
    }

    /// Goes a few times round a short chain, and then tests what comes of it.
    fn recurrence(&mut self, [given, other]: [Value; 2]) {
        let ty = self.code.ty(given);
        let start = if self.dice.chance(65) { self.constant(ty) } else { given };
        let (dice, code, palette) = (&mut *self.dice, &mut self.code, self.palette);
        let [header, exit] = [(); 2].map(|()| code.function.add_block());
        let [own, counter] = [ty, Type::I64].map(|ty| code.function.add_value(ty));
        [own, counter].into_iter().for_each(|value| _ = code.function.add_phi(header, value));
        let entry = [(header, vec![start, code.int(Type::I64, 0)])];
        code.function.terminate_with_inputs(code.block, Op::Jump, &[], &entry);
        code.block = header;
        let next = Chain::new(Formula { dice, code, palette, leaves: &[own, other] }).step();
        let count = code.binary_with(Binary::Add, counter, 1);
        let goes_on = code.compare_with(Cond::Ult, count, dice.pick(&[2, 3, 4, 9]));
        let ways = [(header, vec![next, count]), (exit, Vec::new())];
        code.function.terminate_with_inputs(header, Op::Branch, &[goes_on], &ways);
        code.block = exit;
        let leaves = &[dice.pick(&[own, next]), start];
        let holds = Chain::new(Formula { dice, code, palette, leaves }).condition();
        self.show(holds);
        self.show(next);
    }

    fn spoiled(&mut self, [known, other]: [Value; 2]) {
        // To divide by such a value would be undefined.
        let features = self.palette.features.without(Feature::Division);
        let (dice, code, palette) = (&mut *self.dice, &mut self.code, &self.palette.with(features));
        let condition =
            Chain::new(Formula { dice, code, palette, leaves: &[known; 2] }).condition();
        let (unknown, is_negated) =
            (dice.pick(&[Constant::Poison, Constant::Unset]), dice.chance(50));
        let choose = |code: &mut Builder, arms: [Value; 2]| {
            code.select(condition, arms[usize::from(is_negated)], arms[usize::from(!is_negated)])
        };
        let unknown = code.function.constant(code.ty(other), unknown);
        let mut leaves = [choose(code, [other, unknown]), known];
        dice.shuffle(&mut leaves);
        let is_a_test = dice.chance(50);
        let mut chain = Chain::new(Formula { dice, code, palette, leaves: &leaves });
        let value = if is_a_test { chain.condition() } else { chain.value() };
        let fallback = self.constant(self.code.ty(value));
        let result = choose(&mut self.code, [value, fallback]);
        self.show(result);
    }

    /// Branches on one chain, and has another with related constants in an arm, where a pass knows something of its start.
    fn guarded(&mut self, leaves: &[Value]) {
        let (dice, code, palette) = (&mut *self.dice, &mut self.code, self.palette);
        let [arm, join] = [(); 2].map(|()| code.function.add_block());
        let mut chain = Chain::new(Formula { dice, code, palette, leaves });
        let (condition, mut ways) = (chain.condition(), [arm, join]);
        chain.formula.dice.shuffle(&mut ways);
        chain.formula.code.branch(condition, ways[0], ways[1]);
        chain.formula.code.block = arm;
        let value = if chain.formula.dice.chance(50) { chain.condition() } else { chain.value() };
        self.cells.store(&mut self.code, value);
        self.code.jump(join);
        self.code.block = join;
    }

    /// Adding a result to a sum takes fewer instructions than a store does. But a trap would lose the sum.
    fn show(&mut self, value: Value) {
        let ty = self.code.ty(value);
        let can_trap = self.palette.features.has(Feature::Traps);
        if !ty.is_int() || ty == Type::I1 || can_trap || self.dice.chance(25) {
            return self.cells.store(&mut self.code, value);
        }
        let op = self.dice.pick(&[Binary::Add, Binary::Sub, Binary::Xor]);
        match self.sums.iter().position(|&sum| self.code.ty(sum) == ty) {
            Some(index) => self.sums[index] = self.code.binary(op, self.sums[index], value),
            None => self.sums.push(value),
        }
    }

    fn parameter(&mut self, ty: Type) -> Value {
        let function = &self.code.function;
        let alike = function.params().iter().copied().filter(|&param| function.ty(param) == ty);
        self.dice.among(alike).expect("each type of the palette has parameters")
    }

    fn constant(&mut self, ty: Type) -> Value {
        let number = constants::critical(self.dice, ty);
        self.code.int(ty, number)
    }
}
