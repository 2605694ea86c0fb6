//! The scratch registers and slots that a parallel move may use, and the rewriting of steps that need a
//! scratch register, such as a move from one slot to another.

use phizz_ir::moves::{Location, Move, Source, Step, Width};

use crate::plant::{Bug, planted};

const SLOT_BYTES: i32 = 8;

/// The locations that a parallel move is free to overwrite.
#[derive(Clone, Copy, Debug)]
pub struct Spare<'a> {
    pub registers: &'a [u32],
    pub vectors: &'a [u32],
    /// The offset of the first spare 8-byte slot. There must be [enough](super::Strategy::slots_needed)
    /// of them.
    pub first_slot: i32,
    pub slots: usize,
    /// A general register to borrow if none is free. It is saved before use and restored afterward, so any will
    /// do.
    pub borrowable: u32,
}

impl Spare<'_> {
    /// The spare locations that `steps` write.
    pub(super) fn used_by(&self, steps: &[Step]) -> Vec<Location> {
        let slots = self.first_slot..self.first_slot + self.slots as i32 * SLOT_BYTES;
        let mut used = Vec::new();
        for to in steps.iter().map(|step| step.operands().to) {
            let is_spare = match to {
                Location::Register(register) => self.registers.contains(&register),
                Location::Vector(register) => self.vectors.contains(&register),
                Location::Stack(offset) => slots.contains(&offset),
            };
            if is_spare && !used.contains(&to) {
                used.push(to);
            }
        }
        used
    }
}

/// Hands out each spare location once.
pub(super) struct Temporaries<'a> {
    left: Spare<'a>,
    /// The general register that carries values from one slot to another, and constants to where no
    /// instruction can put them. It is never also the temporary that breaks a cycle, whose value may have
    /// to outlast such a move.
    shuttle: Option<u32>,
}

impl<'a> Temporaries<'a> {
    pub(super) fn new(spare: &Spare<'a>, moves: &[Move]) -> Temporaries<'a> {
        let mut temporaries = Temporaries { left: *spare, shuttle: None };
        if moves.iter().copied().any(needs_shuttle) {
            temporaries.shuttle = if planted(Bug::SharedScratch) {
                spare.registers.first().copied()
            } else {
                temporaries.take_register()
            };
        }
        temporaries
    }

    /// Takes a place for the value that `step` moves: a register of its own class if one is left, then a
    /// general register, and otherwise a slot.
    pub(super) fn take(&mut self, step: Move) -> Location {
        if step.is_vector() {
            let numbers = if planted(Bug::ScratchOfOtherClass) {
                &mut self.left.registers
            } else {
                &mut self.left.vectors
            };
            if let Some(&number) = numbers.split_off_first() {
                return Location::Vector(number);
            }
        }
        self.take_register().map_or_else(|| self.take_slot(), Location::Register)
    }

    pub(super) fn take_slot(&mut self) -> Location {
        self.left.slots = self.left.slots.checked_sub(1).expect("there are enough spare slots");
        self.left.first_slot += SLOT_BYTES;
        Location::Stack(self.left.first_slot - SLOT_BYTES)
    }

    fn take_register(&mut self) -> Option<u32> {
        self.left.registers.split_off_first().copied()
    }

    /// Rewrites each step that one instruction cannot do, so that it goes through a register.
    pub(super) fn legalize(mut self, steps: Vec<Step>) -> Vec<Step> {
        if !steps.iter().any(|step| needs_shuttle(step.operands())) {
            return steps;
        }
        let free = self.shuttle.or_else(|| self.take_register());
        let shuttle = Location::Register(free.unwrap_or(self.left.borrowable));
        let keeper = free.is_none().then(|| self.take_slot());
        let mut legal = Vec::with_capacity(2 * steps.len() + 2);
        for run in steps.chunk_by(|a, b| needs_shuttle(a.operands()) && needs_shuttle(b.operands()))
        {
            if !needs_shuttle(run[0].operands()) {
                legal.extend(run);
                continue;
            }
            legal.extend(keeper.map(|keeper| Step::Mov(Move::new(keeper, shuttle))));
            run.iter().for_each(|&step| through(shuttle, step, &mut legal));
            legal.extend(keeper.map(|keeper| Step::Mov(Move::new(shuttle, keeper))));
        }
        legal
    }
}

#[inline]
fn needs_shuttle(Move { to, from, width }: Move) -> bool {
    match (to, from) {
        (Location::Stack(_), Source::Location(from)) => matches!(from, Location::Stack(_)),
        (Location::Stack(_), Source::Constant(bits)) => {
            width == Width::W64 && i32::try_from(bits as i64).is_err()
        }
        (Location::Vector(_), Source::Constant(bits)) => bits & width.mask() != 0,
        _ => false,
    }
}

fn through(shuttle: Location, step: Step, steps: &mut Vec<Step>) {
    let operands = step.operands();
    let onward = Move { from: shuttle.into(), ..operands };
    steps.push(Step::Mov(Move { to: shuttle, ..operands }));
    match step {
        Step::Mov(_) => steps.push(Step::Mov(onward)),
        Step::Xor(_) => steps.push(Step::Xor(onward)),
        Step::Swap(a, b, width) => {
            steps.extend([Step::Swap(shuttle, a, width), Step::Mov(Move { to: b, ..onward })]);
        }
    }
}
