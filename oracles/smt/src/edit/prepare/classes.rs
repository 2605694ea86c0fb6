//! Leaves out the methods of classes that can have no object, or turns classes into tables if the edit has.
//!
//! An object has a class only if code that runs, or data that such code can reach, holds the address of that class.
//! A method runs only if such code looks it up, and a class with objects has it. To leave a class out of a look-up
//! therefore changes no run.
//!
//! A class has no bytes, so no defined run reads or writes it. If it is given a table of its methods, the table never
//! changes, and a load from it gives what the look-up did.

use std::borrow::Cow;

use phizz_ir::{Constant, Datum, GlobalId, Linkage, Module, Op, Symbol, Type};
use rustc_hash::FxHashSet;

use super::in_order;

/// The edit loses the same classes as the original. If it does use one, that only makes it less defined.
pub(in crate::edit) fn without_idle_classes(
    modules @ [original, _]: [&Module; 2],
) -> [Cow<'_, Module>; 2] {
    let mut trimmed = modules.map(Cow::Borrowed);
    if modules.iter().any(|module| module.classes().next().is_none()) {
        return trimmed;
    }
    let used = in_use(original);
    let idle = original.classes().filter(|&(id, _)| !used.contains(&Symbol::Global(id)));
    let idle = FxHashSet::from_iter(idle.map(|(id, _)| &original.globals[id].name));
    for module in trimmed.iter_mut().filter(|_| !idle.is_empty()) {
        for global in module.to_mut().globals.values_mut().filter(|it| idle.contains(&it.name)) {
            global.class.iter_mut().for_each(|class| class.methods.clear());
        }
    }
    trimmed
}

/// The original with a table in each class, if the edit has no classes left. The compiler's own lowering is not used,
/// since it is what is being proved.
pub(in crate::edit) fn with_tables([original, edit]: [&Module; 2]) -> Option<Module> {
    if original.classes().next().is_none() || edit.classes().next().is_some() {
        return None;
    }
    let mut module = in_order(original).into_owned();
    for global in module.globals.values_mut() {
        let Some(class) = global.class.take() else { continue };
        let methods = class.methods.iter().map(|&it| Datum::Address(Symbol::Function(it), 0));
        let table = edit.globals.values().find(|it| it.name == global.name)?;
        global.data = methods.chain(table.data.iter().copied().skip(class.methods.len())).collect();
    }
    for function in module.functions.values_mut() {
        function.lower(|code, operation, operands, _| {
            let (Op::Method, &[object, _, number]) = (operation.op, operands) else { return None };
            let offset = code.function.as_int(number)? as i128 * i128::from(Type::Ptr.bytes());
            let table = code.value(Op::Load, Type::Ptr, &[object]);
            let entry = code.offset(table, offset);
            Some(code.value(Op::Load, Type::Ptr, &[entry]))
        });
    }
    Some(module)
}

/// The functions that may run, and the globals whose addresses they may come to hold.
fn in_use(module: &Module) -> FxHashSet<Symbol> {
    let mut used = FxHashSet::from_iter(
        module.symbols().filter(|&it| module.linkage(it) == Linkage::Exported),
    );
    loop {
        let found = Vec::from_iter(used.iter().flat_map(|&user| held_by(module, user, &used)));
        let count = used.len();
        used.extend(found);
        if used.len() == count {
            return used;
        }
    }
}

fn held_by(module: &Module, user: Symbol, used: &FxHashSet<Symbol>) -> Vec<Symbol> {
    let function = match user {
        Symbol::Function(id) => &module.functions[id],
        Symbol::Global(id) if module.globals[id].class.is_some() => return Vec::new(),
        Symbol::Global(_) => return module.mentions(user),
    };
    let has_objects = |class: GlobalId| used.contains(&Symbol::Global(class));
    let mut held = Vec::new();
    for inst in function.insts() {
        let methods = function.method_of(inst).into_iter().flat_map(|it| module.overriders(it));
        held.extend(methods.filter(|it| has_objects(it.0)).map(|it| Symbol::Function(it.1)));
        for (index, &operand) in function.operands(inst).iter().enumerate() {
            if let Some(Constant::Symbol(symbol)) = function.as_constant(operand)
                && (function.op(inst), index) != (Op::Method, 1)
            {
                held.push(symbol);
            }
        }
    }
    held
}
