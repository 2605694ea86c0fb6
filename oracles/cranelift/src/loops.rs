//! Recognizes the functions on which Cranelift would take too long.
//!
//! On n nested loops, its SSA construction adds n² block parameters, and its optimizer and liveness
//! take up to n³ steps. So a function with very many loops keeps its values in stack slots, and its
//! module is not optimized. The code is still run and compared.

use cranelift_entity::EntitySet;
use phizz_ir::Function;

/// The most loops that a function may have for Cranelift to compile it in the usual way.
pub const MAX_LOOPS: usize = 128;

/// Whether a depth-first search of `function` finds more than [`MAX_LOOPS`] loop headers.
pub fn has_too_many_loops(function: &Function) -> bool {
    let cfg = function.cfg();
    if cfg.blocks().len() <= MAX_LOOPS {
        return false;
    }
    let (mut entered, mut left, mut headers) =
        (EntitySet::new(), EntitySet::new(), EntitySet::new());
    let mut path = vec![(cfg.entry(), cfg.successors(cfg.entry()))];
    while let Some((block, successors)) = path.last_mut() {
        match successors.next() {
            Some(next) if entered.insert(next) => path.push((next, cfg.successors(next))),
            Some(next) => headers.extend((!left.contains(next)).then_some(next)),
            None => {
                left.insert(*block);
                path.pop();
            }
        }
    }
    headers.iter().count() > MAX_LOOPS
}
