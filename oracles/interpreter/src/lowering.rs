//! Lowers a module to the basic operations that Cranelift and the prover accept.

use std::borrow::Cow;

use phizz_ir::{Claims, Module};

use crate::order::Orderer;

/// Expands every operation that is not basic, and lowers the high-level ones. To avoid relying on
/// the compiler's call graph, it assumes that any function named anywhere may run under a handler.
pub fn lowered(module: &Module, claims: Claims) -> Cow<'_, Module> {
    let mut module = module.expanded(claims);
    if module.is_high_level() {
        let mentioned = module.mentioned_functions();
        module.to_mut().lower_high_level(claims, &mentioned, Orderer::sort);
    }
    module
}
