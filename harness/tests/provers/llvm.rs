//! The edit prover on LLVM's text, held to the interpreter.

use fastrand::Rng;
use phizz_interpreter::{Ending, Interpreter, Observed, Uncertainty};
use phizz_smt::Budget;
use phizz_smt::edit::{EditVerdict, Options, prove};

use crate::llvm_damage::{DAMAGE, damaged, program, read, testing_shows};

const QUICK: Options = Options { budget: Budget(300_000), bound: 300, keep_queries: false };

#[test]
fn damage_that_testing_shows_is_never_proved() {
    let (mut random, mut shown, mut proved) = (Rng::with_seed(1), [0; DAMAGE.len()], 0);
    for round in 0..1200 {
        let (text, kind) = (program(&mut random), round % DAMAGE.len());
        let Some(edit) = damaged(&text, kind, &mut random) else { continue };
        let (before, Some(after)) = (read(&text).unwrap(), read(&edit)) else { continue };
        let is_shown = testing_shows(&before, &after, &mut random);
        if is_shown || round % 5 == 0 {
            let is_proved = prove(&before, &after, &QUICK)
                .is_ok_and(|outcome| matches!(outcome.verdict, EditVerdict::Proved(_)));
            assert!(!(is_shown && is_proved), "{text}\n{edit}");
            shown[kind] += usize::from(is_shown);
            proved += usize::from(is_proved);
        }
    }
    assert!(
        shown.iter().all(|&count| count >= 10) && proved >= 20,
        "{shown:?} shown, {proved} proved"
    );
}

/// `memmove` copies through a buffer, so each side allocates one of its own size.
#[test]
fn allocations_of_different_sizes_are_different_objects() {
    let moving = |bytes: u32| {
        let text = format!(
            "@g = global i32 0\n@h = global i32 -1\ndefine void @f() {{\n\
             call void @llvm.memmove.p0.p0.i64(ptr @g, ptr @h, i64 {bytes}, i1 false)\nret void\n}}"
        );
        read(&text).unwrap()
    };
    let verdict = prove(&moving(2), &moving(1), &QUICK).unwrap().verdict;
    assert!(matches!(verdict, EditVerdict::Refuted(_)));
}

#[test]
fn no_program_is_refuted_against_itself() {
    let mut random = Rng::with_seed(2);
    for _ in 0..200 {
        let text = program(&mut random);
        let module = read(&text).unwrap();
        assert!(!testing_shows(&module, &module, &mut random), "{text}");
    }
}

/// Operands come from parameters under an `assume`, so that it is Z3 that computes each result.
#[test]
fn the_encoding_agrees_with_the_interpreter() {
    let flagged = "add nsw,add nuw,sub nsw,sub nuw,mul nsw,mul nuw,shl,shl nsw,shl nuw,lshr exact,ashr exact,or disjoint";
    let intrinsics = "smin umax sadd.sat uadd.sat ssub.sat usub.sat scmp.T ucmp.T";
    let others = [
        "call T @llvm.fshl.T(T %a, T %b, T %b)",
        "call T @llvm.fshr.T(T %a, T %b, T %a)",
        "call T @llvm.abs.T(T %a, i1 true)",
        "call T @llvm.ctlz.T(T %a, i1 true)",
        "call T @llvm.bitreverse.T(T %a)",
    ];
    let instructions = flagged.split(',').map(|op| format!("{op} T %a, %b"));
    let instructions = instructions
        .chain(intrinsics.split(' ').map(|name| format!("call T @llvm.{name}.T(T %a, T %b)")));
    let mut random = Rng::with_seed(3);
    for instruction in instructions.chain(others.map(str::to_owned)) {
        for width in [3, 3, 3, 8, 8, 33] {
            let mut number = || {
                [random.u128(..), random.u128(..4), 1 << (width - 1)][random.usize(..3)]
                    & ((1 << width) - 1)
            };
            let (a, b) = (number(), number());
            let function = |body: &str| {
                let guard = |name, bits| {
                    format!(
                        "%is{name} = icmp eq T %{name}, {bits}\ncall void @llvm.assume(i1 %is{name})\n"
                    )
                };
                let text = format!(
                    "define T @f(T noundef %a, T noundef %b) {{\n{}{}{body}\n}}",
                    guard("a", a),
                    guard("b", b)
                );
                read(&text.replace('T', &format!("i{width}"))).unwrap()
            };
            let computed = function(&format!("%r = {instruction}\nret T %r"));
            let ending = Interpreter::new(&computed, 0)
                .run(computed.function_named("f").unwrap(), &[a, b], 100)
                .behaviour
                .ending;
            let Ending::Returned(results) = ending else { panic!("{ending}") };
            let Observed::Int(_, bits) = results[0] else { panic!("it is an integer") };
            let answer = if bits.uncertainty == Uncertainty::Poison {
                "poison".to_owned()
            } else {
                bits.value.to_string()
            };
            let stated = function(&format!("ret T {answer}"));
            for (before, after) in [(&computed, &stated), (&stated, &computed)] {
                let verdict = prove(before, after, &Options::default()).unwrap().verdict;
                assert!(
                    matches!(verdict, EditVerdict::Proved(_)),
                    "{instruction} of {a} and {b} in i{width} is {answer}"
                );
            }
        }
    }
}
