//! Generates parallel moves that test a resolver directly. They have cycles, sources that are read
//! several times, constants, stack slots, mixed widths and both classes of register.

use arbitrary::Unstructured;
use phizz_ir::Type;
use phizz_ir::moves::{Location, Move, Sequence, Source, Width};

use crate::constants;
use crate::dice::Dice;

/// Draws a parallel move over `locations` registers and 8-byte slots, with no steps yet. Its scratch
/// locations are some extra registers, or none.
pub fn parallel_move(bytes: &mut Unstructured<'_>, locations: usize) -> Sequence {
    let dice = &mut Dice::new(bytes);
    let [on_stack, narrow, unwritten, constant, fan_out] =
        [60, 60, 25, 25, 50].map(|most| dice.pick(&[0, most / 2, most]));
    let in_vector = dice.pick(&[0, 0, 50, 100]);
    let register = |dice: &mut Dice<'_, '_>, index: usize| {
        if dice.chance(in_vector) {
            Location::Vector(index as u32)
        } else {
            Location::Register(index as u32)
        }
    };
    let place = |index: usize| {
        if dice.chance(on_stack) {
            Location::Stack(8 * index as i32)
        } else {
            register(dice, index)
        }
    };
    let places: Vec<Location> = (0..locations).map(place).collect();
    // Sources drawn one by one would seldom close a long cycle, so they start as a permutation.
    let mut sources = places.clone();
    dice.shuffle(&mut sources);

    let mut want = Vec::new();
    for (&to, &permuted) in places.iter().zip(&sources) {
        let width = if dice.chance(narrow) { dice.pick(&Width::SCALAR) } else { Width::W64 };
        let from = if dice.chance(constant) {
            Source::Constant(
                constants::interesting(dice, Type::Int(width.bits() as u8)) as u64 & width.mask(),
            )
        } else if dice.chance(fan_out) {
            dice.pick(&places).into()
        } else {
            permuted.into()
        };
        let mut wanted = Move { to, from, width };
        if wanted.is_vector() {
            wanted.width = width.max(Width::W32);
        }
        want.extend((!dice.chance(unwritten)).then_some(wanted));
    }
    dice.shuffle(&mut want);
    let free = (locations..).take(dice.pick(&[1, 0, 0, 2, locations]));
    Sequence { want, scratch: free.map(|index| register(dice, index)).collect(), steps: Vec::new() }
}
