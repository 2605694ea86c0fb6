//! Generates a snippet of floats or vectors: a few [formulas](crate::formula) of its parameters.

use phizz_ir::{Builder, Function, Op, Type, Value};

use crate::dice::Dice;
use crate::formula::{Chain, Formula, Palette};
use crate::{Feature, Features};

/// `integers` are the integer types that it may use. Returns the function and its results.
pub(super) fn generate(
    dice: &mut Dice<'_, '_>,
    features: Features,
    integers: &[Type],
    count: usize,
) -> (Builder, Vec<Value>) {
    let palette = Palette::draw(dice, features, integers);
    let own = palette.wide_type(dice).expect("the program has floats or vectors");
    let other = |dice: &mut Dice<'_, '_>| match dice.below(10) {
        ..6 => own,
        6 | 7 => own.with_lane(dice.pick(&palette.types)),
        8 => own.lane(),
        _ => dice.pick(&palette.types),
    };
    let params =
        Vec::from_iter([own].into_iter().chain((0..dice.range(0..=2)).map(|_| other(dice))));
    let mut code = Builder::new(Function::new("main", &params, &[]));
    let mut leaves = code.function.params().to_vec();
    let slot = (own.is_vector() && features.has(Feature::Memory) && own.width().is_multiple_of(8))
        .then(|| code.slot(own.bytes()));
    let result = |_| {
        let ty = if dice.chance(15) { own.with_lane(Type::I1) } else { other(dice) };
        let depth = dice.pick(&[1, 2, 2, 3, 3, 4]);
        if own.is_float() && features.has(Feature::Chains) && dice.chance(40) {
            let other = dice.among(leaves.iter().copied().filter(|&leaf| code.ty(leaf) == own));
            let (leaves, palette) = (&[leaves[0], other.unwrap_or(leaves[0])], &palette);
            return Chain::new(Formula { dice, code: &mut code, palette, leaves }).value();
        }
        let mut formula = Formula { dice, code: &mut code, palette: &palette, leaves: &leaves };
        let value = formula.of(ty, depth);
        if let Some(slot) = slot.filter(|_| formula.dice.chance(40)) {
            let loaded = through_memory(&mut formula, slot, own);
            leaves.push(loaded);
        } else if dice.chance(30) {
            leaves.push(value);
        }
        value
    };
    let results = (0..count).map(result).collect();
    (code, results)
}

/// Stores a vector, overwrites one lane of it, and loads the whole or a lane.
fn through_memory(formula: &mut Formula<'_, '_, '_>, slot: Value, ty: Type) -> Value {
    let (vector, lane) = (formula.of(ty, 1), formula.of(ty.lane(), 1));
    let address = |formula: &mut Formula<'_, '_, '_>| {
        let offset = formula.dice.below(ty.lane_count()) as u32 * ty.lane().bytes();
        formula.code.offset(slot, offset.into())
    };
    let (written, read) = (address(formula), address(formula));
    formula.code.effect(Op::Store, &[slot, vector]);
    formula.code.effect(Op::Store, &[written, lane]);
    match formula.dice.chance(50) {
        true => formula.code.value(Op::Load, ty, &[slot]),
        false => formula.code.value(Op::Load, ty.lane(), &[read]),
    }
}
