//! Lowers variable arguments by handing them to the world.
//!
//! How they are stored is the target's business. So a call passes them to a declared function, and
//! `llvm.va_start` is another, which fills the list with whatever it likes. Whatever the real functions do
//! is among the things that these may do.

use phizz_ir::{Access, Acts, Conduct, Familiarity, Function, Linkage, Op, Symbol, Type, Value};
use phizz_llvm::{self as llvm, Operand};

use super::body::{Body, Values};
use crate::Parsed;

impl<'a> Body<'a, '_> {
    pub(super) fn pass_extra_arguments(&mut self, arguments: &[Value]) {
        self.call_list_function("va_pass", arguments, &[]);
    }

    pub(super) fn next_argument(&mut self, list: &'a Operand, ty: &llvm::Type) -> Parsed<Values> {
        let (list, results) = (self.scalar(list)?, self.ty(ty)?.scalar_types());
        Ok(self.call_list_function("va_arg", &[list], &results))
    }

    /// Calls the declared function `llvm.NAME`.
    pub(super) fn call_list_function(
        &mut self,
        name: &'static str,
        arguments: &[Value],
        results: &[Type],
    ) -> Values {
        let id = self.helper(name, || {
            let mut function = Function::new(&format!("llvm.{name}"), &[], &[]);
            function.terminate(function.cfg().entry(), Op::Unreachable, &[], &[]);
            function.linkage = Linkage::Internal;
            let notes = &mut *function.notes;
            // Passes drop these calls where they have no effect. That is allowed for any function that
            // keeps no state, and the two that do keep some are left to a pass's judgement.
            let has_state = matches!(name, "va_pass" | "va_arg");
            notes.is_declared = true;
            notes.familiarity = if has_state { Familiarity::Effects } else { Familiarity::None };
            notes.conduct = Conduct {
                never: Acts::UNWIND | Acts::SYNCHRONIZE | Acts::FREE | Acts::RECURSE | Acts::STAY,
                spares_arguments: if matches!(name, "va_pass" | "va_end") {
                    Access::all()
                } else {
                    Access::empty()
                },
                spares_hidden: if has_state { Access::empty() } else { Access::WRITE },
                spares_other: Access::all(),
                ..Conduct::default()
            };
            function
        });
        let callee = self.code.address_of(Symbol::Function(id));
        self.code.values(Op::CallIndirect, results, &[&[callee], arguments].concat()).into()
    }
}
