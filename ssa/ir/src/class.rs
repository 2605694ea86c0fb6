//! Defines classes with single inheritance, for virtual calls.
//!
//! An instance of a class is any memory that starts with the address of that class.

use crate::{FuncId, Function, GlobalId, Inst, Module, Op, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Class {
    /// The parent class, which must come earlier in the module.
    pub parent: Option<GlobalId>,
    /// One method for each of the parent's, with the same types, followed by any new ones.
    pub methods: Vec<FuncId>,
}

impl Module {
    pub fn classes(&self) -> impl Iterator<Item = (GlobalId, &Class)> {
        self.globals.iter().filter_map(|(id, global)| Some((id, global.class.as_ref()?)))
    }

    /// Whether `class` is `ancestor`, or descends from it.
    pub fn is_subclass(&self, class: GlobalId, ancestor: GlobalId) -> bool {
        let parent = |&id: &GlobalId| self.globals[id].class.as_ref()?.parent;
        std::iter::successors(Some(class), parent).any(|id| id == ancestor)
    }

    /// Lists `ancestor` and each of its subclasses, together with its method of this number if it has one.
    pub fn overriders(
        &self,
        (ancestor, number): (GlobalId, usize),
    ) -> impl Iterator<Item = (GlobalId, FuncId)> {
        self.classes()
            .filter(move |&(id, _)| self.is_subclass(id, ancestor))
            .filter_map(move |(id, class)| Some((id, *class.methods.get(number)?)))
    }
}

impl Function {
    /// Whether the arguments and the results of `call` have the types of `callee`.
    pub fn fits(&self, call: Inst, callee: &Function) -> bool {
        let ty = |&value: &Value| self.ty(value);
        callee.param_types().eq(self.data_operands(call)[1..].iter().map(ty))
            && callee.result_types().iter().copied().eq(self.data_results(call).iter().map(ty))
    }

    /// The class that `inst` names and the number of the method, if it is a well-formed `method`.
    pub fn method_of(&self, inst: Inst) -> Option<(GlobalId, usize)> {
        let (Op::Method, &[_, class, number]) = (self.op(inst), self.data_operands(inst)) else {
            return None;
        };
        Some((self.as_global(class)?, self.as_int(number)? as usize))
    }
}
