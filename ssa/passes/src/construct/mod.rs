//! SSA construction, in three ways that have to agree.
//!
//! In each, memory becomes one more variable, and then every variable is treated alike. Φs that the input
//! already has are assignments like any other. A variable read before it is assigned is `unset`.

mod direct;
mod memory;
mod placement;
mod rename;
mod syntax;

use phizz_ir::{Block, Form, Function, Inst, Value};

use crate::analysis::Analyses;
use crate::plant;
use crate::update::unassigned;

crate::rewrite_kinds! {
    ALREADY_IN_SSA "already in SSA";
    STRUCTURED_FUNCTION "structured function";
    TRIVIAL_WHEN_MATURE "trivial when mature";
    FOLDED_WHILE_BUILDING "folded while building";
    SIMPLIFIED_WHILE_BUILDING "simplified while building";
    NUMBERED_WHILE_BUILDING "numbered while building";
}

pub const STAGE: &str = "construct";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Construction {
    /// By dominance frontiers, after Cytron, Ferrante, Rosen, Wegman and Zadeck ("Efficiently Computing
    /// Static Single Assignment Form and the Control Dependence Graph").
    #[default]
    Frontiers,
    /// In one pass over nested statements. A function that is not structured goes by frontiers.
    Syntax,
    /// On demand, and simplifying as it goes, as Firm does.
    Direct,
}

impl Construction {
    pub const ALL: [Construction; 3] =
        [Construction::Frontiers, Construction::Syntax, Construction::Direct];

    pub fn name(self) -> &'static str {
        ["frontiers", "syntax", "direct"][self as usize]
    }
}

/// Takes a function from ordered form to graph form. One that is there already may only gain blocks.
pub fn construct(function: &mut Function, method: Construction, analyses: &mut Analyses) {
    if function.form() == Form::Graph {
        return memory::keep_awaited_guards_first(function);
    }
    let _others = plant::confine(STAGE);
    memory::make_order_explicit(function);
    match method {
        Construction::Direct => direct::construct(function),
        Construction::Syntax if let Some(outline) = syntax::Outline::of(function) => {
            syntax::construct(function, &outline)
        }
        _ => {
            let dominators = analyses.dominators(function.cfg());
            placement::place_phis(function, &dominators);
            rename::rename(function, &dominators);
        }
    }
}

/// Adds a Φ for a new version of `variable`. An edge that is never filled in brings no assignment.
fn add_unfilled_phi(function: &mut Function, block: Block, variable: Value) -> Inst {
    let (version, nothing) = (function.add_version(variable), unassigned(function, variable));
    let phi = function.add_phi(block, version);
    function.map_operands(phi, |_| nothing);
    phi
}
