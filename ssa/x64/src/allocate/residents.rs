//! Keeps track of which values are in registers as the spiller walks a block, and picks those to evict.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use phizz_ir::side_table;

use crate::Bank;
use crate::machine::VReg;

/// How many registers of each bank may hold values.
pub(super) type Room = [usize; Bank::ALL.len()];

#[derive(Clone, Copy, Default)]
struct Seat {
    /// The virtual register that holds the value at present, if it is in one.
    name: PackedOption<VReg>,
    bank: Bank,
    next_use: u32,
}

pub(super) struct Residents {
    seats: SecondaryMap<VReg, Seat>,
    /// The order of the residents, which breaks ties. Values that have died stay in it until it is next read.
    order: Vec<VReg>,
    counts: Room,
}

impl Residents {
    /// No residents, among `count` values.
    pub(super) fn new(count: usize) -> Residents {
        Residents {
            seats: side_table(count),
            order: Vec::with_capacity(count),
            counts: Room::default(),
        }
    }

    pub(super) fn name(&self, value: VReg) -> Option<VReg> {
        self.seats[value].name.expand()
    }

    pub(super) fn admit(&mut self, value: VReg, name: VReg, bank: Bank, next_use: u32) {
        self.release(value);
        self.seats[value] = Seat { name: name.into(), bank, next_use };
        self.order.push(value);
        self.counts[bank as usize] += 1;
    }

    pub(super) fn set_next_use(&mut self, value: VReg, next_use: u32) {
        self.seats[value].next_use = next_use;
    }

    /// Frees the register of a value that will not be used again, if it has one.
    pub(super) fn release(&mut self, value: VReg) {
        let seat = &mut self.seats[value];
        self.counts[seat.bank as usize] -= usize::from(seat.name.take().is_some());
    }

    /// Evicts the values used furthest away, other than the `pinned` ones, until those of each bank fit.
    #[inline]
    pub(super) fn limit(&mut self, room: Room, pinned: impl Fn(VReg) -> bool) {
        for (bank, room) in Bank::ALL.into_iter().zip(room) {
            while self.counts[bank as usize] > room {
                self.evict(bank, &pinned);
            }
        }
    }

    fn evict(&mut self, bank: Bank, pinned: impl Fn(VReg) -> bool) {
        self.drop_the_dead();
        let (victim, _) = (self.order.iter().enumerate())
            .filter(|&(_, &value)| self.seats[value].bank == bank && !pinned(value))
            .max_by_key(|&(_, &value)| self.seats[value].next_use)
            .expect("an instruction needs no more than the least number of registers");
        let value = self.order.swap_remove(victim);
        self.release(value);
    }

    /// Gives each resident the name that `rename` makes of the value and its present name.
    pub(super) fn rename(&mut self, mut rename: impl FnMut(VReg, VReg) -> VReg) {
        self.drop_the_dead();
        for &value in &self.order {
            let name = &mut self.seats[value].name;
            *name = rename(value, name.unwrap()).into();
        }
    }

    /// Takes out every resident, with its name.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (VReg, VReg)> {
        self.counts = Room::default();
        self.order.drain(..).filter_map(|value| Some((value, self.seats[value].name.take()?)))
    }

    fn drop_the_dead(&mut self) {
        self.order.retain(|&value| self.seats[value].name.is_some());
    }
}
