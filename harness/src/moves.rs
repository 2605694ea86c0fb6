//! Checks anybody's parallel-move resolver. Nothing here involves phizz's IR.
//!
//! ```
//! use phizz::moves::{Location::Register, Move, Sequence, Step, Verdict, prove};
//!
//! let (a, b, t) = (Register(0), Register(1), Register(2));
//! let mov = |to, from| Step::Mov(Move::new(to, from));
//! let mut sequence = Sequence {
//!     want: vec![Move::new(a, b), Move::new(b, a)],
//!     scratch: vec![t],
//!     steps: vec![mov(t, a), mov(a, b), mov(b, t)],
//! };
//! assert_eq!(prove(&sequence), Ok(Verdict::Proved));
//!
//! sequence.steps = vec![mov(a, b), mov(b, a)];
//! let Ok(Verdict::Refuted(why)) = prove(&sequence) else { panic!("this loses r0") };
//! assert_eq!(
//!     why.to_string(),
//!     "r1 should hold the old r0, but holds the old r1: step 1 spoiled it"
//! );
//! ```
//!
//! A register's number stands for all of it. Give `rax` and `eax`, or `x0` and `w0`, one number, and say
//! which is meant with the move's [`Width`]:
//!
//! ```
//! use phizz::moves::{Location::Register, Move, Sequence, Step, Verdict, Width, prove};
//!
//! let (rax, rbx) = (Register(0), Register(3));
//! let eax_from_ebx = Move { width: Width::W32, ..Move::new(rax, rbx) };
//! let sequence = Sequence {
//!     want: vec![Move::new(rax, rbx)],
//!     scratch: vec![],
//!     steps: vec![Step::Mov(eax_from_ebx)],
//! };
//! assert!(matches!(prove(&sequence), Ok(Verdict::Refuted(_))));
//! ```
//!
//! Vector registers are a second class, and hold 128 bits. A general register is too small to park one:
//!
//! ```
//! use phizz::moves::{Location, Move, Sequence, Step, Verdict, Width, prove};
//!
//! let (a, b) = (Location::Vector(0), Location::Vector(1));
//! let whole = |to, from| Move { width: Width::W128, ..Move::new(to, from) };
//! let swap_through = |t| Sequence {
//!     want: vec![whole(a, b), whole(b, a)],
//!     scratch: vec![t],
//!     steps: [whole(t, a), whole(a, b), whole(b, t)].map(Step::Mov).into(),
//! };
//! assert_eq!(prove(&swap_through(Location::Vector(2))), Ok(Verdict::Proved));
//! assert!(matches!(prove(&swap_through(Location::Register(2))), Ok(Verdict::Refuted(_))));
//! ```

pub use phizz_ir::moves::{Conflict, Location, Move, Sequence, Source, Step, Width};
use phizz_smt::Budget;
pub use phizz_smt::moves::{MoveVerdict as Verdict, Refutation};

/// Whether the steps of `sequence` do what it wants from every initial state, and change nothing
/// else but its scratch.
///
/// # Errors
///
/// If what it wants makes no sense, such as two sources for one destination.
pub fn prove(sequence: &Sequence) -> Result<Verdict, Conflict> {
    let _no_fork = phizz_process::hold_off_forks();
    phizz_smt::moves::prove(sequence, Budget::DEFAULT)
}
