//! Represents a parallel move that is given straight to the resolver, without a program around it.

use std::fmt;

use phizz_ir::moves::{Location, Move, MoveFile, Sequence, Width};
use phizz_passes::deconstruct::{Spare, Strategy, resolve};

const SLOT_BYTES: i32 = 8;

/// The wanted moves, with the free registers as scratch. The sequence has no steps.
#[derive(Clone, Debug)]
pub struct MoveProblem(pub Sequence);

impl MoveProblem {
    /// Reads a move file that has `;` between its lines.
    pub(crate) fn parse(text: &str) -> Result<MoveProblem, String> {
        let move_problem = MoveProblem(
            MoveFile::parse(&text.replace(';', "\n")).map_err(|error| error.message)?.sequence,
        );
        let is_free = |scratch: &Location| {
            !matches!(scratch, Location::Stack(_))
                && move_problem.locations().all(|used| used != *scratch)
        };
        if !move_problem.0.steps.is_empty() {
            Err("the resolver chooses the steps, so only `want` and `scratch` belong here"
                .to_owned())
        } else if move_problem.0.widest() > Width::W64 {
            Err("the resolver takes moves of up to 64 bits".to_owned())
        } else if move_problem.slots().any(|offset| offset % SLOT_BYTES != 0) {
            Err(format!("the resolver takes only slots at multiples of {SLOT_BYTES}"))
        } else if !move_problem.0.scratch.iter().all(is_free) {
            Err("the resolver's scratch is registers that no move reads".to_owned())
        } else {
            Ok(move_problem)
        }
    }

    /// Runs the resolver. The spare slots are placed above every slot that the problem uses.
    pub fn resolve(&self, strategy: Strategy) -> Sequence {
        let number = |location: Location| {
            if let Location::Register(number) = location { Some(number) } else { None }
        };
        let registers: Vec<u32> = self.0.scratch.iter().copied().filter_map(number).collect();
        let vector = |&location: &Location| {
            if let Location::Vector(number) = location { Some(number) } else { None }
        };
        let vectors: Vec<u32> = self.0.scratch.iter().filter_map(vector).collect();
        let spare = Spare {
            registers: &registers,
            vectors: &vectors,
            first_slot: self.slots().max().map_or(0, |last| last + SLOT_BYTES),
            slots: strategy.slots_needed(self.0.want.len()),
            borrowable: self
                .locations()
                .find_map(number)
                .or(registers.first().copied())
                .unwrap_or(0),
        };
        resolve(&self.0.want, strategy, &spare)
    }

    fn locations(&self) -> impl Iterator<Item = Location> {
        self.0.want.iter().copied().flat_map(Move::locations)
    }

    fn slots(&self) -> impl Iterator<Item = i32> {
        self.locations().filter_map(|location| {
            if let Location::Stack(offset) = location { Some(offset) } else { None }
        })
    }
}

impl fmt::Display for MoveProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_string().trim_end().replace('\n', "; "))
    }
}
