//! The provers, called in process. These are apart from the tests that fork workers, since a child
//! would inherit any lock that Z3 held in another thread.

mod edits;
mod llvm;
mod llvm_damage;
mod moves;
mod simulate;
mod updates;

fn bytes(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
