//! The interpreter runs derived and promised operations from their definitions, and everything else
//! expands them. Here each is held to the other.

use phizz_interpreter::{Ending, Interpreter};
use phizz_ir::{
    Builder, Claims, Flags, Function, Module, Op, Operation, Pattern, Shape, Type, verify,
};

use crate::arithmetic::boundaries;

/// A function that is just `op` on values of type `ty`, if that verifies.
fn module_of(op: Operation, ty: Type, other: Type) -> Option<Module> {
    let Shape::Fixed { operands, results } = op.op.shape() else { return None };
    let result = match (operands[0], results[0]) {
        (_, Pattern::Is(fixed)) => fixed,
        (Pattern::OtherInt, _) => other,
        _ => ty,
    };
    let mut code = Builder::new(Function::new("f", &vec![ty; operands.len()], &[result]));
    let params = code.function.params().to_vec();
    let value = code.value(op, result, &params);
    code.terminate(Op::Return, &[value], &[]);
    let mut module = Module::default();
    module.functions.push(code.function);
    verify(&module).ok().map(|()| module)
}

#[test]
fn each_expansion_gives_the_same_results_and_the_same_poison() {
    let derived = Op::ALL.iter().filter(|op| matches!(op, Op::Derived(_))).map(|&op| op.into());
    let promised = Op::ALL
        .iter()
        .filter(|op| !matches!(op, Op::FloatConvert(_)))
        .flat_map(|op| op.promised_forms());
    for op in derived.chain(promised).filter(|op: &Operation| op.flags != Flags::INBOUNDS) {
        let mut compared = 0;
        for (width, other) in [
            (1, 2),
            (2, 1),
            (5, 3),
            (5, 9),
            (16, 8),
            (32, 64),
            (33, 32),
            (64, 32),
            (65, 128),
            (127, 7),
            (128, 64),
        ] {
            let ty = Type::Int(width);
            let Some(module) = module_of(op, ty, Type::Int(other)) else { continue };
            let (expanded, id) =
                (module.expanded(Claims::Kept), module.function_named("f").unwrap());
            verify(&expanded).unwrap();
            assert!(expanded.operations().all(Operation::is_basic));

            let (own, spelled_out) = (Interpreter::new(&module, 0), Interpreter::new(&expanded, 0));
            let numbers: Vec<u128> =
                if width <= 5 { (0..1 << width).collect() } else { boundaries(ty) };
            let tuples =
                module.functions[id].params().iter().fold(vec![Vec::new()], |tuples, _| {
                    tuples
                        .iter()
                        .flat_map(|tuple| {
                            numbers.iter().map(|&number| [&tuple[..], &[number]].concat())
                        })
                        .collect()
                });
            for arguments in tuples {
                let endings = [&own, &spelled_out]
                    .map(|interpreter| interpreter.run(id, &arguments, 10_000).behaviour.ending);
                let are_undefined = matches!(endings, [Ending::Undefined(_), Ending::Undefined(_)]);
                assert!(
                    are_undefined || endings[0] == endings[1],
                    "{op} of {ty} {arguments:?}: {endings:?}"
                );
                compared += 1;
            }
        }
        assert!(compared > 50, "{op}");
    }
}
