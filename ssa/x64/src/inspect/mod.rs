//! Ways to look at the back end between its stages, so that a fault can be pinned on one.

mod assignment;
mod form;
mod lift;
mod listing;
mod stack;

pub use lift::{Lifted, Origin, lift};
pub use listing::{Listing, listing};
use phizz_ir::Module;
use phizz_ir::runtime::Addresses;

use crate::{Objection, Options, Stage, assemble, lower};

/// Objects if `stage` breaks a rule of its level:
///
/// - after selection and scheduling, the machine form is in SSA if the IR was, and fixed registers are filled just in time;
/// - after allocation, no value's register or spill cell is overwritten while it is needed;
/// - after encoding, the bytes of each instruction decode to what was meant;
/// - after each stage that leaves real instructions, none of them touches a frame that has been released.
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
        _ if stage.has_machine_form() => return Ok(()),
        _ => return verify_real_instructions(module, options, addresses, stage),
    };
    module.functions.values().try_for_each(|function| {
        lower(function, options, stage, &|_| (), |lowered| check(module, &lowered))
    })
}

fn verify_real_instructions(
    module: &Module,
    options: &Options,
    addresses: &Addresses,
    stage: Stage,
) -> Result<(), Objection> {
    // The encoder also answers for the bytes of what later stages make.
    if stage == Stage::Encode {
        assemble(module, options, addresses, &|_| (), |_, _| ()).0.audit()?;
    }
    let mut checked = Vec::new();
    assemble(module, &options.up_to(stage), addresses, &|_| (), |_, pieces| {
        checked.push(stack::check(pieces))
    });
    checked.into_iter().collect()
}
