//! Puts unused bytes at the start of stack slots, so that a back end has to reach far into its frame.

use phizz_ir::{Constant, Function, Module, Op, Slot, Type};

use crate::dice::Dice;

/// Offsets of these many bits are where some machine needs another way to form an address.
const REACHES: [u32; 7] = [7, 8, 9, 11, 12, 15, 16];
/// A function that may be called many times gets one of the first few, since interpreting it makes every byte.
const MODEST_REACHES: usize = 5;

pub(crate) fn enlarge(module: &mut Module, dice: &mut Dice<'_, '_>) {
    let called = module.mentioned_functions();
    for (id, function) in module.functions.iter_mut() {
        let reaches = if called.contains(id) { &REACHES[..MODEST_REACHES] } else { &REACHES };
        for _ in 0..dice.range(1..=2) {
            let slots = Vec::from_iter(function.slots());
            if let Some((slot, _)) = dice.among(slots.into_iter()) {
                pad(function, slot, (1 << dice.pick(reaches)) + 32 - 16 * dice.range(0..=6) as u32);
            }
        }
    }
}

fn pad(function: &mut Function, slot: Slot, bytes: u32) {
    function.resize_slot(slot, function.slot_size(slot) + bytes);
    let (start, moved) =
        (function.constant(Type::Ptr, Constant::Slot(slot)), function.add_value(Type::Ptr));
    function.map_all_operands(|value| if value == start { moved } else { value });
    let (entry, offset) = (function.cfg().entry(), function.int(Type::I64, bytes.into()));
    function.append(entry, Op::PtrAdd, &[start, offset], &[moved]);
    function.permute_body(entry, |body| body.rotate_right(1));
}
