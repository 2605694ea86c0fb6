//! Changes a world so that its function takes another edge, or stops being undefined.
//!
//! A clue says that a value which came from some place was compared with another, but not how it was
//! computed. Most such values are the place's own, perhaps masked, scaled or with something added. So each
//! change here is a guess that is right for one of those, and the next run shows whether it was.

use phizz_interpreter::{Argument, Clue, Place, Scouted, Stake, World};
use phizz_ir::Type;

use super::WorldMaker;
use crate::constants;

pub(super) fn moved(value: Argument, bytes: i64) -> Argument {
    match value {
        Argument::Address { object, offset }
            if let Some(offset) = offset
                .checked_add(bytes)
                .filter(|it| it.abs_diff(0) <= Argument::MAX_OFFSET as u64) =>
        {
            Argument::Address { object, offset }
        }
        other => other,
    }
}

impl WorldMaker<'_, '_, '_> {
    /// Tries to change the result of the comparison in `clue`.
    pub fn follow(&mut self, clue: &Clue, world: &mut World) {
        use Argument::{Address, Number};
        let (cell, nudge) = (world.get(clue.place), self.dice.pick(&[0, 0, 1, -1]));
        let value = match (cell.value, clue.has, clue.wants) {
            _ if matches!(clue.place, Place::Exit { .. }) => Number(self.dice.below(3) as u128),
            (Address { .. }, Address { .. }, Number(0)) => Number(0),
            (Number(_), Number(_), Number(0)) if cell.ty == Type::Ptr => self.object(world),
            (_, _, wants @ Address { object, .. })
                if cell.ty == Type::Ptr
                    && !is_in(clue.has, object)
                    && !world.objects[object].is_private =>
            {
                let steps = self.small() as i64 * self.dice.pick(&[0, 1, -1, 1, -1]);
                moved(wants, steps * self.dice.pick(&[1, 8, 16, 16]))
            }
            // The bits of two floats do not say how far apart they are, so only equality is aimed for.
            (_, _, Number(wants)) if let Type::Float(kind) = cell.ty => {
                match self.dice.chance(50) {
                    true => Number(constants::neighbour(&mut self.dice, kind, wants)),
                    false => Number(constants::float(&mut self.dice, kind)),
                }
            }
            (own, has, wants) => {
                let (has, wants) = (position(has), position(wants));
                match own {
                    Number(own) if cell.ty != Type::Ptr => {
                        Number(self.solve(own as i128, has, wants + nudge) as u128)
                    }
                    Address { .. } => {
                        let gap = (wants - has + nudge) as i64;
                        moved(own, gap.wrapping_mul(self.dice.pick(&[1, 1, -1, 8, 16, -16])))
                    }
                    _ => self.definite(cell.ty, world),
                }
            }
        };
        set(world, clue.place, value);
    }

    /// Guesses the number that would give `wants`, where `own` gave `has`.
    fn solve(&mut self, own: i128, has: i128, wants: i128) -> i128 {
        let (gap, shift) = (wants.wrapping_sub(has), self.dice.range(1..=8));
        let bit = 1_i128 << self.dice.below(32);
        let likely = if own == has { wants } else { own.wrapping_add(gap) };
        self.dice.weighted(&[
            (8, likely),
            (2, own.wrapping_sub(gap)),
            (2, own ^ has ^ wants),
            (1, own ^ (has ^ wants).wrapping_shl(shift as u32)),
            (1, own.wrapping_add(gap >> shift)),
            (1, wants),
            (1, own ^ bit),
            (1, !own),
        ])
    }

    /// Gives new values to a few of the places that a run has used.
    pub fn vary(&mut self, places: &[Place], world: &mut World) {
        for _ in 0..self.dice.pick(&[1, 1, 2, 4, 8]) {
            let Some(&place) = self.dice.among(places.iter()) else { return };
            let ty = world.get(place).ty;
            let value = match place {
                Place::Argument(index, _) if self.source.params[index].1 && self.is_daring(40) => {
                    self.dice.pick(&[Argument::Poison, Argument::Undef])
                }
                Place::Exit { .. } if !self.is_daring(30) => continue,
                _ if ty == Type::Ptr && self.dice.chance(25) => self.nudged(world.get(place).value),
                // A new object would throw away all that has been found out about the old one.
                _ if ty == Type::Ptr && !self.is_daring(50) => continue,
                _ => phizz_interpreter::Inventor::value(self, ty, world),
            };
            set(world, place, value);
        }
    }

    /// Moves a pointer a little, which changes its alignment.
    fn nudged(&mut self, pointer: Argument) -> Argument {
        moved(pointer, self.dice.pick(&[1, 1, 2, 4, 4, 8, 16, -4]))
    }

    /// Returns the world of an undefined run, with a change that may make it defined.
    pub fn mend(&mut self, scouted: &Scouted) -> World {
        let mut world = scouted.world.clone();
        let clues = scouted.clues.iter().filter(|clue| clue.stake == Stake::Survival);
        let suspect = self.dice.among(scouted.suspects.iter()).filter(|_| self.dice.chance(65));
        let place = match (suspect, self.dice.among(clues)) {
            (Some(&place), _) => place,
            (None, Some(clue)) => {
                self.follow(clue, &mut world);
                return world;
            }
            (None, None) => match self.dice.among(scouted.places.iter().rev().take(4)) {
                Some(&place) => place,
                None => return self.fresh(),
            },
        };
        let ty = world.get(place).ty;
        // In Cranelift IR every address is an integer, and elsewhere some are.
        let may_be_address =
            ty == Type::I64 && self.dice.chance(if scouted.lacked_an_object { 60 } else { 0 });
        let value = match place {
            Place::Exit { .. } => Argument::Number(self.dice.below(3) as u128),
            _ if ty == Type::Ptr && self.dice.chance(10) => self.nudged(world.get(place).value),
            _ if ty == Type::Ptr || may_be_address => self.object(&mut world),
            _ if let Type::Float(kind) = ty => {
                Argument::Number(constants::tame_float(&mut self.dice, kind))
            }
            _ => Argument::Number(self.small() as u128),
        };
        set(&mut world, place, value);
        world
    }
}

fn is_in(value: Argument, wanted: usize) -> bool {
    matches!(value, Argument::Address { object, .. } if object == wanted)
}

/// A number, or an offset within an object.
fn position(value: Argument) -> i128 {
    match value {
        Argument::Number(bits) => (bits as i128).clamp(i128::MIN / 4, i128::MAX / 4),
        Argument::Address { offset, .. } => offset.into(),
        Argument::Poison | Argument::Undef => 0,
    }
}

/// Sets a place, but keeps a `noalias` result private.
fn set(world: &mut World, place: Place, value: Argument) {
    let old = world.get(place);
    let is_private = |value: Argument| matches!(value, Argument::Address { object, .. } if world.objects[object].is_private);
    match value {
        Argument::Number(bits) => world.set(place, Argument::Number(bits & old.ty.mask())),
        Argument::Address { .. } if is_private(old.value) && !is_private(value) => {}
        _ => world.set(place, value),
    }
}
