//! Lowers exception edges, classes and pure functions to plain branches, loads and calls.
//!
//! Code generators and the other formats have none of these constructs.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use crate::{
    Builder, Claims, Cond, Datum, Form, FuncId, Function, GlobalId, Inst, Module, Op, Symbol, Type,
    Value, unwind,
};

impl Op {
    pub fn is_high_level(self) -> bool {
        matches!(self, Op::Try | Op::Method | Op::CallPure)
    }
}

impl Module {
    pub fn is_high_level(&self) -> bool {
        self.classes().next().is_some()
            || self.functions.values().any(|function| function.is_pure)
            || self.ops().any(Op::is_high_level)
    }

    /// Lowers every exception edge, class and pure function.
    ///
    /// `under_handlers` holds each function that may run inside a caught call. A function that changes is
    /// left in ordered form, so `sort` must put each block of a graph in a valid order of execution.
    pub fn lower_high_level(
        &mut self,
        claims: Claims,
        under_handlers: &EntitySet<FuncId>,
        sort: impl Fn(&mut Function),
    ) {
        let status = unwind::add_status(self);
        // The functions come out of the module, so that its classes can be read while they change.
        let mut functions = std::mem::take(&mut self.functions);
        for (id, function) in functions.iter_mut() {
            let unwinds = status.is_some() && under_handlers.contains(id);
            let is_affected = |op: Op| {
                op.is_high_level() || unwinds && (op.is_fragile() || matches!(op, Op::Trap(_)))
            };
            function.is_pure = false;
            if function.insts().any(|inst| is_affected(function.op(inst))) {
                if function.form() == Form::Graph {
                    sort(function);
                    function.drop_memory();
                }
                unwind::lower(function, claims, status, unwinds);
                lower_calls(function, self, claims);
            }
        }
        self.functions = functions;
        for global in self.globals.values_mut() {
            if let Some(class) = global.class.take().filter(|_| claims == Claims::Dropped) {
                // The extra word gives even a class with no methods an address of its own.
                let table = class
                    .methods
                    .into_iter()
                    .map(|method| Datum::Address(Symbol::Function(method), 0));
                global.data = table.chain([Datum::Int(Type::Ptr, 0)]).collect();
            }
        }
    }
}

impl Function {
    /// Converts graph form to ordered form. Each block must already be in a valid order of execution.
    pub fn drop_memory(&mut self) {
        assert_eq!(self.form(), Form::Graph, "it is in ordered form already");
        let mut doomed = EntitySet::with_capacity(self.inst_capacity());
        for inst in self.insts().collect::<Vec<Inst>>() {
            let op = self.op(inst);
            if op.takes_memory() {
                let operands: SmallVec<[Value; 8]> = self.data_operands(inst).into();
                let results: SmallVec<[Value; 4]> = self.data_results(inst).into();
                self.rewrite(inst, op, &operands, &results);
            } else if matches!(op, Op::Phi | Op::Sync) && self.ty(self.result(inst)) == Type::Mem {
                doomed.insert(inst);
            }
        }
        self.remove_insts(|inst| doomed.contains(inst));
        self.remove_param(self.params().len() - 1);
    }
}

fn lower_calls(function: &mut Function, hierarchy: &Module, claims: Claims) {
    function.rebuild_bodies(|code, inst| {
        let Some(method) = code.function.method_of(inst) else {
            if code.function.op(inst) == Op::CallPure {
                code.function.set_op(inst, Op::Call);
            }
            return code.keep(inst);
        };
        let class = code.value(Op::Load, Type::Ptr, &[code.function.operands(inst)[0]]);
        let address = match claims {
            Claims::Kept => choose(code, class, hierarchy.overriders(method)),
            Claims::Dropped => {
                let entry = code.offset(class, method.1 as i128 * i128::from(Type::Ptr.bytes()));
                code.value(Op::Load, Type::Ptr, &[entry])
            }
        };
        code.assign(code.function.result(inst), Op::Copy, &[address]);
    });
}

/// Picks the method of `class` by a chain of selects, with no table. Like `method`, the result is
/// undefined if `class` is not among `methods`.
fn choose(
    code: &mut Builder,
    class: Value,
    methods: impl Iterator<Item = (GlobalId, FuncId)>,
) -> Value {
    let null = code.int(Type::Ptr, 0);
    let chosen = methods.fold(null, |otherwise, (candidate, method)| {
        let [candidate, method] = [Symbol::Global(candidate), Symbol::Function(method)]
            .map(|symbol| code.address_of(symbol));
        let is_that = code.compare(Cond::Eq, class, candidate);
        code.select(is_that, method, otherwise)
    });
    code.value(Op::Pi(Cond::Ne), Type::Ptr, &[chosen, null])
}
