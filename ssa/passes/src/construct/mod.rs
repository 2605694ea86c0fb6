//! SSA construction by dominance frontiers, after Cytron, Ferrante, Rosen, Wegman and Zadeck
//! ("Efficiently Computing Static Single Assignment Form and the Control Dependence Graph").
//!
//! Memory becomes one more variable, and then every variable is treated alike. Φs that the input
//! already has are assignments like any other. A variable read before it is assigned is `unset`.

mod memory;
mod placement;
mod rename;

use phizz_ir::{Form, Function};

use crate::analysis::Analyses;

crate::rules! {
    ALREADY_IN_SSA "already in SSA";
}

/// Takes a function from ordered form to graph form. One that is there already is left alone.
pub fn construct(function: &mut Function, analyses: &mut Analyses) {
    if function.form() == Form::Graph {
        return;
    }
    memory::make_order_explicit(function);
    let dominators = analyses.dominators(function.cfg());
    placement::place_phis(function, &dominators);
    rename::rename(function, &dominators);
}
