//! Works out what each pointer points to, which Bril's types say and ours do not.
//!
//! Pointers that flow into one another must have the same type, so they form a class. A class points to the
//! one type that is loaded or stored through it, or else to `int`.

use phizz_ir::{FuncId, Function, Inst, Module, Op, Type, Value};
use rustc_hash::FxHashMap;

/// A value of a function, or with `None` its result.
pub(super) type Pointer = (FuncId, Option<Value>);

#[derive(Default)]
pub(super) struct Pointees {
    flows: FxHashMap<Pointer, Vec<Pointer>>,
    types: FxHashMap<Pointer, Type>,
}

impl Pointees {
    pub(super) fn of(module: &Module) -> Pointees {
        let (mut pointees, mut accesses) = (Pointees::default(), Vec::new());
        for (id, function) in module.functions.iter() {
            for inst in function.insts() {
                pointees.add_flows(module, id, inst);
                accesses.extend(accessed(function, inst).map(|(at, ty)| ((id, Some(at)), ty)));
            }
        }
        accesses.into_iter().for_each(|(pointer, ty)| pointees.spread(pointer, ty));
        pointees
    }

    pub(super) fn get(&self, pointer: Pointer) -> Type {
        self.types.get(&pointer).copied().unwrap_or(Type::I64)
    }

    fn add_flows(&mut self, module: &Module, id: FuncId, inst: Inst) {
        let function = &module.functions[id];
        let (operands, result) = (function.operands(inst), function.results(inst).first().copied());
        let mut flow = |value: Value, other: Pointer| {
            if function.ty(value) == Type::Ptr && !function.is_constant(value) {
                self.flows.entry((id, Some(value))).or_default().push(other);
                self.flows.entry(other).or_default().push((id, Some(value)));
            }
        };
        match function.op(inst) {
            Op::Copy | Op::Phi | Op::PtrAdd | Op::Return => {
                operands.iter().for_each(|&operand| flow(operand, (id, result)));
            }
            Op::Call if let Some(callee) = function.as_function(operands[0]) => {
                let params = operands[1..].iter().zip(module.functions[callee].params());
                params.for_each(|(&argument, &param)| flow(argument, (callee, Some(param))));
                result.into_iter().for_each(|result| flow(result, (callee, None)));
            }
            _ => {}
        }
    }

    /// Tells the class of `pointer` of an access to a `ty`. A class changes its type at most twice.
    fn spread(&mut self, pointer: Pointer, ty: Type) {
        let ty =
            if self.types.get(&pointer).is_some_and(|&own| own != ty) { Type::I64 } else { ty };
        let mut pending = vec![pointer];
        while let Some(pointer) = pending.pop() {
            if self.types.insert(pointer, ty) != Some(ty) {
                pending.extend(self.flows.get(&pointer).into_iter().flatten());
            }
        }
    }
}

/// The address and the type of a load or a store. A pointer to a pointer is not modelled.
pub(super) fn accessed(function: &Function, inst: Inst) -> Option<(Value, Type)> {
    let moved = match function.op(inst) {
        Op::Load => function.result(inst),
        Op::Store => function.operands(inst)[1],
        _ => return None,
    };
    Some((function.operands(inst)[0], function.ty(moved))).filter(|&(_, ty)| ty != Type::Ptr)
}
