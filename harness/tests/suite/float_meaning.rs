//! Holds the interpreter's floats to their expansions, and the unusual formats to a C compiler's code.

use std::process::Command;

use phizz_interpreter::{Ending, Interpreter};
use phizz_ir::{
    Binary, Builder, Claims, Datum, FloatCond, FloatConversion, FloatKind, FloatOp, Format,
    Function, Global, Linkage, Module, Op, Shape, Symbol, Type, Value, verify,
};

/// Numbers of every class and both signs, with some that need rounding.
fn samples(kind: FloatKind) -> Vec<u128> {
    let edges = [0, 1, kind.least_normal(), kind.largest(), kind.infinity(), kind.nan()];
    let plain = [0.1, 0.5, 1.0, 1.5, 2.5, 7.0, 1000.3].map(|number| kind.nearest(number));
    edges.into_iter().chain(plain).flat_map(|bits| [bits, bits | kind.sign_bit()]).collect()
}

fn arity(op: Op) -> usize {
    let Shape::Fixed { operands, .. } = op.shape() else { unreachable!() };
    operands.len()
}

#[test]
fn each_expansion_gives_a_result_that_the_operation_allows() {
    let derived =
        Op::ALL.iter().filter(|op| !op.is_basic() && matches!(op, Op::Float(_) | Op::FloatClass));
    for (&op, kind) in derived.flat_map(|op| FloatKind::ALL.map(|kind| (op, kind))) {
        let ty = Type::Float(kind);
        let (params, result) = match op {
            Op::FloatClass => (vec![ty, Type::I16], Type::I1),
            _ => (vec![ty; arity(op)], ty),
        };
        let mut code = Builder::new(Function::new("f", &params, &[result]));
        let operands = code.function.params().to_vec();
        let value = code.value(op, result, &operands);
        code.terminate(Op::Return, &[value], &[]);
        let mut module = Module::default();
        let id = module.functions.push(code.function);
        let expanded = module.expanded(Claims::Dropped);
        verify(&expanded).unwrap();

        let [own, spelled_out] = [&module, &*expanded].map(|module| Interpreter::new(module, 0));
        let seconds = if op == Op::FloatClass {
            (0..10).map(|bit| 1 << bit).collect()
        } else {
            samples(kind)
        };
        for a in samples(kind).into_iter().chain([kind.infinity() | 1]) {
            for &b in &seconds {
                let arguments = &[a, b, a ^ kind.sign_bit()][..params.len()];
                let expected = own.run(id, arguments, 1000).behaviour;
                let actual = spelled_out.run_against(
                    &expected,
                    id,
                    &phizz_interpreter::World::of(arguments),
                    1000,
                );
                assert_eq!(
                    expected.difference(&actual.behaviour),
                    None,
                    "{} of {ty} {arguments:x?}",
                    op.name()
                );
            }
        }
    }
}

/// Prints the bits of `value`, or zeros for a NaN.
fn print(code: &mut Builder, value: Value) {
    let ty = code.ty(value);
    let (is_nan, zero) = (code.float_compare(FloatCond::Uno, value, value), code.int(ty, 0));
    let known = code.select(is_nan, zero, value);
    let bits = code.bitcast(known, ty.as_bits());
    for shift in (0..ty.width()).step_by(64) {
        let lowered = code.binary_with(Binary::Lshr, bits, shift.into());
        let word = code.resize(lowered, Type::I64, false);
        code.effect(Op::Output(Format::Line), &[word]);
    }
}

/// A program that applies each operation to pairs of samples. They are loaded, so that nothing is folded.
fn exercise(kind: FloatKind) -> Module {
    use FloatOp::*;
    let (ty, mut module) = (Type::Float(kind), Module::default());
    let mut code = Builder::new(Function::new("exercise", &[Type::Ptr; 2], &[]));
    let [a, b] =
        [0, 1].map(|index| code.function.params()[index]).map(|at| code.value(Op::Load, ty, &[at]));
    for op in [Add, Sub, Mul, Div, Rem, Sqrt, Floor, Ceil, Trunc, Round] {
        let result = code.float_op(op, &[a, b][..arity(Op::Float(op))]);
        print(&mut code, result);
    }
    let conversion =
        if kind.width() > 32 { FloatConversion::Narrow } else { FloatConversion::Extend };
    let single = code.value(Op::FloatConvert(conversion), Type::F32, &[a]);
    print(&mut code, single);
    code.terminate(Op::Return, &[], &[]);
    let callee = module.functions.push(code.function);

    let mut code = Builder::new(Function::new("main", &[], &[Type::I32]));
    let mut global = |(index, bits): (usize, u128)| {
        let global =
            Global::new(format!("n{index}"), Linkage::Exported, vec![Datum::Int(ty, bits)]);
        Symbol::Global(module.globals.push(global))
    };
    let numbers = Vec::from_iter(samples(kind).into_iter().enumerate().map(&mut global));
    for (&a, &b) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
        let operands = [Symbol::Function(callee), a, b].map(|symbol| code.address_of(symbol));
        code.effect(Op::Call, &operands);
    }
    let success = code.int(Type::I32, 0);
    code.terminate(Op::Return, &[success], &[]);
    code.function.linkage = Linkage::Exported;
    module.functions.push(code.function);
    module
}

/// The x87 does `f80` itself, and the C library and the compiler's runtime do the others.
#[test]
#[ignore = "needs clang 22"]
fn the_unusual_formats_agree_with_compiled_code() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("floats.ll"), folder.path().join("floats"));
    for kind in [FloatKind::F16, FloatKind::F80, FloatKind::F128] {
        let module = exercise(kind);
        std::fs::write(&source, phizz_formats::llvm::write(&module).unwrap()).unwrap();
        let mut clang = Command::new("clang-22");
        assert!(
            clang
                .args(["-w", "-O0"])
                .arg(&source)
                .args(["-lm", "-o"])
                .arg(&program)
                .status()
                .unwrap()
                .success()
        );
        let theirs = Command::new(&program).output().unwrap().stdout;
        let ours = Interpreter::new(&module, 0)
            .run(module.function_named("main").unwrap(), &[], 1 << 20)
            .behaviour;
        assert!(matches!(ours.ending, Ending::Returned(_)), "{}", ours.ending);
        let lines = |bytes: &[u8]| {
            Vec::from_iter(String::from_utf8_lossy(bytes).lines().map(str::to_owned))
        };
        let (ours, theirs) = (lines(&ours.output), lines(&theirs));
        assert_eq!(ours.len(), theirs.len());
        assert_eq!(ours.iter().zip(&theirs).position(|(a, b)| a != b), None, "{}", kind.name());
    }
}
