//! The rewrite that `cha` and `rta` share. If every class that an object may have gives the same
//! method, that method is called directly.

use phizz_ir::{Constant, FuncId, Function, GlobalId, Inst, Module, Op, Symbol, Type};

use crate::meter::{RewriteKind, allow};
use crate::update::Substitution;

/// `may_be(module, class, declared)` says whether an object that is declared as `declared` may have
/// `class`.
pub(super) fn devirtualize(
    module: &mut Module,
    functions: impl Iterator<Item = FuncId>,
    may_be: impl Fn(&Module, GlobalId, GlobalId) -> bool,
    kind: RewriteKind,
) {
    for id in functions {
        let function = &module.functions[id];
        let only_method = |inst: Inst| {
            let method @ (declared, _) = function.method_of(inst)?;
            let mut methods = module
                .overriders(method)
                .filter(|&(class, _)| may_be(module, class, declared))
                .map(|(_, method)| method);
            let first = methods
                .next()
                .filter(|&first| methods.all(|other| other == first) && allow(kind))?;
            Some((inst, first))
        };
        let known = Vec::from_iter(function.insts().filter_map(only_method));
        let (function, mut substitution) = (&mut module.functions[id], Substitution::default());
        for &(inst, method) in &known {
            let address = function.constant(Type::Ptr, Constant::Symbol(Symbol::Function(method)));
            substitution.replace(function, inst, &[address]);
        }
        substitution.apply(function);
        if !known.is_empty() {
            call_directly(module, id);
        }
    }
}

/// Makes each indirect call of a known function direct. A call with the wrong types stays indirect: it
/// is undefined only if it runs, but a direct one would not verify.
fn call_directly(module: &mut Module, id: FuncId) {
    let function: &Function = &module.functions[id];
    let is_direct = |&call: &Inst| {
        function.op(call) == Op::CallIndirect
            && function
                .as_function(function.operands(call)[0])
                .is_some_and(|callee| function.fits(call, &module.functions[callee]))
    };
    for call in Vec::from_iter(function.insts().filter(is_direct)) {
        module.functions[id].set_op(call, Op::Call);
    }
}
