//! Verifies, lists and lifts the output of each stage of the back end, so that a fault can be blamed on one.

mod assignment;
mod form;
mod lift;
mod listing;
mod liveness;
mod reads;
mod stack;

pub use lift::{Lifted, Origin, lift};
pub use listing::{Listing, listing};
use phizz_ir::Module;
use phizz_ir::runtime::Addresses;
pub(crate) use reads::Slots;
pub use reads::has_extra_reads;

use crate::{Lowered, Objection, Options, Stage, assemble, lower};

/// Checks the output of `stage` against the rules for its level:
///
/// - After selection and scheduling, the machine form is in SSA if the IR was, and fixed registers are
///   filled right before they are needed.
/// - After allocation, no value's register or spill cell is overwritten while the value is needed.
///   On SSA, the allocator's liveness also matches its definition.
/// - After encoding, the bytes of each instruction decode to what was meant.
/// - After each stage that produces real instructions, none accesses memory once the frame is released.
///
/// Parallel moves are checked by a prover of their own.
pub fn verify(
    module: &Module,
    options: &Options,
    addresses: &Addresses,
    stage: Stage,
) -> Result<(), Objection> {
    let check = match stage {
        Stage::Select | Stage::Schedule => form::check,
        Stage::Allocate => |module: &Module, lowered: &Lowered<'_>| {
            liveness::check(module, lowered).and_then(|()| assignment::check(module, lowered))
        },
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
    // The encoder is also responsible for the bytes of instructions that later stages make.
    if stage == Stage::Encode {
        assemble(module, options, addresses, &|_| (), |_, _| ()).0.audit()?;
    }
    let mut checked = Vec::new();
    assemble(module, &options.up_to(stage), addresses, &|_| (), |_, pieces| {
        checked.push(stack::check(pieces))
    });
    checked.into_iter().collect()
}
