//! Lowers a module to the basic operations that Cranelift and the prover accept.

use std::borrow::Cow;

use phizz_ir::{Claims, Function, Module};

use crate::order::Orderer;

/// Expands every operation that is not basic, and lowers the high-level ones. To avoid relying on
/// the compiler's call graph, it assumes that any function named anywhere may run under a handler.
pub fn lowered(module: &Module, claims: Claims) -> Cow<'_, Module> {
    let mut module = module.expanded(claims);
    if module.is_high_level() {
        let mentioned = module.mentioned_functions();
        module.to_mut().lower_high_level(claims, &mentioned, sort);
    }
    module
}

fn sort(function: &mut Function) {
    let mut orderer = Orderer::eager(function);
    let orders =
        Vec::from_iter(function.cfg().blocks().iter().map(|&block| (block, orderer.body(block))));
    orders.into_iter().for_each(|(block, order)| {
        function.permute_body(block, |body| body.copy_from_slice(&order))
    });
}
