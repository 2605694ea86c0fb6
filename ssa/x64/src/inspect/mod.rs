//! Ways to look at the back end between its stages, so that a fault can be pinned on one.

mod assignment;
mod lift;
mod listing;

pub use lift::{Lifted, Origin, lift};
pub use listing::{Listing, listing};
use phizz_ir::Module;
use phizz_ir::runtime::Addresses;

use crate::{Objection, Options, Stage, assemble, lower};

/// Objects if some value's register or spill cell is overwritten while the value is still needed.
pub fn check_assignment(module: &Module, options: &Options) -> Result<(), Objection> {
    module.functions.values().try_for_each(|function| {
        lower(function, options, Stage::Allocate, &|_| (), |lowered| {
            assignment::check(module, &lowered)
        })
    })
}

/// Objects if the bytes of some instruction do not decode to what was meant.
pub fn check_encoding(
    module: &Module,
    options: &Options,
    addresses: &Addresses,
) -> Result<(), Objection> {
    assemble(module, options, addresses, &|_| (), |_| ()).0.audit()
}
