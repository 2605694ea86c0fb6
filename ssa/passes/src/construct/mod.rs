//! SSA construction, by three methods whose results must behave alike.
//!
//! Each method first makes memory one more variable, and then treats all variables the same way. A Φ
//! that the input already has counts as an ordinary assignment. A variable that is read before it is
//! assigned gives `unset`.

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
    /// Places Φs on dominance frontiers (Cytron, Ferrante, Rosen, Wegman and Zadeck, "Efficiently
    /// Computing Static Single Assignment Form and the Control Dependence Graph").
    #[default]
    Frontiers,
    /// Makes one pass over nested statements. A function that is not structured falls back to
    /// frontiers.
    Syntax,
    /// Places Φs on demand and simplifies as it goes, as Firm does.
    Direct,
}

impl Construction {
    pub const ALL: [Construction; 3] =
        [Construction::Frontiers, Construction::Syntax, Construction::Direct];

    pub fn name(self) -> &'static str {
        ["frontiers", "syntax", "direct"][self as usize]
    }
}

/// Converts a function from ordered form to graph form. One that is already in graph form only has
/// blocks split, where a pinned operation must stay after a check.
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
            placement::place_phis(function, analyses);
            rename::rename(function, &analyses.dominators(function.cfg()));
        }
    }
}

/// Adds a Φ for a new version of `variable`. Each input is "unassigned" until the caller fills it in.
fn add_unfilled_phi(function: &mut Function, block: Block, variable: Value) -> Inst {
    let (version, nothing) = (function.add_version(variable), unassigned(function, variable));
    let phi = function.add_phi(block, version);
    function.map_operands(phi, |_| nothing);
    phi
}
