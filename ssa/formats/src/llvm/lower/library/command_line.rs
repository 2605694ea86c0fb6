//! Gives `main(argc, argv)` a command line, which globals hold.

use phizz_ir::{Builder, Datum, Function, Global, Linkage, Module, Op, Symbol, Type};

const ARGUMENT_COUNT: &str = "phizz.argc";
const ARGUMENT_POINTERS: &str = "phizz.argv";
const ARGUMENT_TEXT: &str = "phizz.arguments";

/// Makes `main(argc, argv)` callable, through a `main` with no parameters.
pub(crate) fn wrap_main(module: &mut Module) {
    let takes_arguments = |&id: &_| module.functions[id].param_types().eq([Type::I32, Type::Ptr]);
    let Some(id) = module.function_named("main").filter(takes_arguments) else { return };
    let inner = &mut module.functions[id];
    let mut code = Builder::new(Function::new("main", &[], inner.result_types()));
    (inner.name, inner.linkage, code.function.linkage) =
        ("phizz.main".into(), Linkage::Internal, Linkage::Exported);

    let [count, pointers, _] = [ARGUMENT_COUNT, ARGUMENT_POINTERS, ARGUMENT_TEXT].map(|name| {
        Symbol::Global(module.globals.push(Global::new(name, Linkage::Internal, Vec::new())))
    });
    let [callee, count, pointers] =
        [Symbol::Function(id), count, pointers].map(|symbol| code.address_of(symbol));
    let count = code.value(Op::Load, Type::I32, &[count]);
    let results =
        code.values(Op::Call, module.functions[id].result_types(), &[callee, count, pointers]);
    code.terminate(Op::Return, &results, &[]);
    module.functions.push(code.function);
    set_command_line(module, &[]);
}

/// Sets the command-line arguments of `main(argc, argv)`. Returns whether the module has such a `main`.
pub fn set_command_line(module: &mut Module, words: &[&str]) -> bool {
    let named = |name: &str| {
        module.globals.iter().find(|(_, global)| &*global.name == name).map(|(id, _)| id)
    };
    let [Some(count), Some(pointers), Some(text)] =
        [ARGUMENT_COUNT, ARGUMENT_POINTERS, ARGUMENT_TEXT].map(named)
    else {
        return false;
    };
    let (mut bytes, mut starts) = (Vec::new(), Vec::new());
    for word in ["main"].iter().chain(words) {
        starts.push(Datum::Address(Symbol::Global(text), bytes.len() as i64));
        bytes.extend(word.bytes().chain([0]).map(|byte| Datum::Int(Type::I8, byte.into())));
    }
    module.globals[count].data = vec![Datum::Int(Type::I32, starts.len() as u128)];
    module.globals[pointers].data = [starts, vec![Datum::Zero(8)]].concat();
    module.globals[text].data = bytes;
    true
}
