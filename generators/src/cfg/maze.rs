//! Generates a *maze*: a few empty blocks, called rooms, that branch to each other in cycles.
//!
//! Every other cycle in a program has a counter, and so a Φ. Without mazes, no pass would meet an empty
//! one. The conditions do not change inside a maze, so a run that came back to a room would never leave.
//! A maze is therefore used only if a dry run leaves it for every combination of conditions.

use phizz_ir::{Block, Op, Type, Value};

use super::function::Writer;
use crate::Feature;
use crate::dice::Dice;

const ROOMS: usize = 4;
const ATTEMPTS: usize = 8;

/// The index of a room's condition, and its two targets. A target of [`ROOMS`] or more is the exit.
type Room = (usize, [usize; 2]);

/// Conditions 0 and 1 vary, so all four combinations are tried. Condition 2 is true, and 3 is false.
fn is_left_on_every_run(rooms: &[Room; ROOMS]) -> bool {
    (0b0100..0b1000).all(|truths: usize| {
        let step = |&room: &usize| rooms.get(room).map(|&(test, ways)| ways[!truths >> test & 1]);
        std::iter::successors(Some(0), step).take(ROOMS + 1).any(|room| room >= ROOMS)
    })
}

/// Draws the rooms. Random edges seldom form a cycle with two entries, so the `ring` rooms after the
/// first are wired into one.
fn draw_rooms(dice: &mut Dice<'_, '_>, tests: usize, ring: usize) -> [Room; ROOMS] {
    let mut rooms =
        [(); ROOMS].map(|()| (dice.below(tests), [dice.below(ROOMS + 1), 1 + dice.below(ROOMS)]));
    if ring > 0 {
        let member = |index: usize| 1 + index % ring;
        for index in 0..ring {
            rooms[member(index)].1[dice.below(2)] = member(index + 1);
        }
        let entry = dice.below(ring);
        rooms[0].1 = [member(entry), member(entry + 1)];
    }
    rooms
}

impl Writer<'_, '_, '_> {
    pub(super) fn maze(&mut self) {
        let tests = 2 + self.weigh(Feature::ConstantConditions, 2);
        let ring = self.dice.pick(&[0, 2, 3]);
        let mut drawn = (0..ATTEMPTS).map(|_| draw_rooms(self.dice, tests, ring));
        let Some(rooms) = drawn.find(is_left_on_every_run) else { return };
        let conditions = [
            self.condition(0),
            self.condition(0),
            self.code.int(Type::I1, 1),
            self.code.int(Type::I1, 0),
        ];
        let ty = self.wide_type();
        let (exit, way_out) = (self.code.function.add_block(), self.code.function.add_value(ty));
        self.code.function.add_phi(exit, way_out);

        // Only the rooms that are reachable from the first get a block.
        let (mut blocks, mut pending): ([Option<Block>; ROOMS], _) = ([None; ROOMS], vec![0]);
        let first = *blocks[0].insert(self.code.function.add_block());
        self.code.jump(first);
        while let Some(index) = pending.pop() {
            let (test, ways) = rooms[index];
            let ways: [(Block, Vec<Value>); 2] = ways.map(|next| match blocks.get_mut(next) {
                None => (exit, vec![self.constant(ty)]),
                Some(block) => {
                    pending.extend(block.is_none().then_some(next));
                    (*block.get_or_insert_with(|| self.code.function.add_block()), Vec::new())
                }
            });
            let block = blocks[index].expect("a room is pending once it has a block");
            self.code.function.terminate_with_inputs(block, Op::Branch, &[conditions[test]], &ways);
        }
        self.code.block = exit;
        self.mix(way_out);
    }
}
