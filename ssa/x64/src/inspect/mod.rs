//! Ways to look at the back end between its stages, so that a fault can be pinned on one.

mod assignment;
mod form;
mod lift;
mod listing;

pub use lift::{Lifted, Origin, lift};
pub use listing::{Listing, listing};
use phizz_ir::Module;
use phizz_ir::runtime::Addresses;

use crate::{Objection, Options, Stage, assemble, lower};

/// Objects if `stage` breaks a rule of its level:
///
/// - after selection and scheduling, the machine form is in SSA if the IR was, and fixed registers are filled just in time;
/// - after allocation, no value's register or spill cell is overwritten while it is needed;
/// - after encoding, the bytes of each instruction decode to what was meant.
///
/// Parallel moves have a prover of their own.
pub fn verify(
    module: &Module,
    options: &Options,
    addresses: &Addresses,
    stage: Stage,
) -> Result<(), Objection> {
    let check = match stage {
        Stage::Select | Stage::Schedule => form::check,
        Stage::Allocate => assignment::check,
        Stage::Encode => return assemble(module, options, addresses, &|_| (), |_| ()).0.audit(),
        _ => return Ok(()),
    };
    module.functions.values().try_for_each(|function| {
        lower(function, options, stage, &|_| (), |lowered| check(module, &lowered))
    })
}
