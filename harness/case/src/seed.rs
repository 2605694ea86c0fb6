//! Derives every random number of a campaign from its seed.

use fastrand::Rng;

/// Every choice in a campaign follows from its seed, the purpose of the choice, and the number of the
/// program or case. So any case can be made again without the ones before it.
#[derive(Clone, Copy)]
pub struct Seed(pub u64);

/// What random numbers are for. Each purpose has a stream of its own.
#[derive(Clone, Copy)]
pub enum Purpose {
    Program,
    Inputs,
    Config,
    MoveProblem,
    Lineage,
    /// Any other random choice about a program.
    Other,
    Breeding,
}

impl Seed {
    /// Each part is hashed in, so that nearby seeds and numbers give unrelated streams.
    pub fn random(self, purpose: Purpose, number: u64) -> Rng {
        let mix = |state: u64, part: u64| Rng::with_seed(state ^ part).u64(..);
        Rng::with_seed([self.0, purpose as u64, number].into_iter().fold(0, mix))
    }

    pub fn bytes(self, purpose: Purpose, number: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.random(purpose, number).fill(&mut bytes);
        bytes
    }
}
