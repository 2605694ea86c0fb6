//! The edit prover, with no testing to help it.

use arbitrary::Unstructured;
use phizz_campaign::Plan;
use phizz_case::Seed;
use phizz_generators::damage_module;
use phizz_interpreter::{Ending, Interpreter, Observed, World};
use phizz_ir::text::parse;
use phizz_ir::{Module, Op, Type, verify};
use phizz_smt::Budget;
use phizz_smt::edit::{EditVerdict, Options, prove};
use phizz_subjects::BuiltIn;
use phizz_subjects::pipeline::{Pipeline, Stage};

use crate::bytes;

const QUICK: Options = Options { budget: Budget(30_000), bound: 1000, keep_queries: false };

fn verdict(before: &str, after: &str) -> EditVerdict {
    prove(&parse(before).unwrap(), &parse(after).unwrap(), &Options::default()).unwrap().verdict
}

/// Calls `check` with each stage that changes a program, and with what it had and what it made.
fn each_edit(programs: u64, mut check: impl FnMut(u64, &str, &Module, &Module)) {
    let plan = Plan::new(11);
    for program in 0..programs {
        let config = BuiltIn::default().config(Seed(plan.seed), program, plan.proving);
        let mut pipeline = Pipeline::new(&plan.draft(program).program.module, &config);
        for stage in Stage::all(&config) {
            let before = pipeline.module.clone();
            if !pipeline.run(stage).is_empty() {
                check(program, stage.name(), &before, &pipeline.module);
            }
        }
    }
}

#[test]
fn real_edits_are_proved() {
    let (mut proved, mut all) = (0, 0);
    // These leave what is computed as it is, and where. The rest are only held to never being refuted.
    let plain = [
        "copy-prop",
        "phi-simplify",
        "branch-fold",
        "dce",
        "split-edges",
        "phi-edits",
        "deconstruct",
        "gvn",
        "licm",
        "lcssa",
        "simplify-cfg",
    ];
    each_edit(200, |program, stage, before, after| {
        let is_plain = plain.contains(&stage);
        if is_plain || program < 40 {
            let verdict = prove(before, after, &QUICK).unwrap().verdict;
            assert!(!matches!(verdict, EditVerdict::Refuted(_)), "{stage} on program {program}");
            proved += usize::from(is_plain && matches!(verdict, EditVerdict::Proved(_)));
            all += usize::from(is_plain);
        }
    });
    assert!(all > 400 && proved * 100 >= all * 95, "{proved} of {all}");
}

#[test]
fn damage_that_testing_shows_is_never_proved() {
    let (plan, mut seeds, mut shown) = (Plan::new(11), 0.., 0);
    each_edit(112, |program, _, before, after| {
        let mut damaged = after.clone();
        damage_module(&mut damaged, &mut Unstructured::new(&bytes(seeds.next().unwrap())));
        if verify(&damaged).is_err() {
            return;
        }
        let differs = |function, world: &World| {
            let old = Interpreter::new(before, 0).run_in(function, world, 1_000_000).behaviour;
            let new = Interpreter::new(&damaged, 0)
                .run_against(&old, function, world, 1_000_000)
                .behaviour;
            old.is_defined()
                && !matches!(new.ending, Ending::Undecided(_))
                && old.difference(&new).is_some()
        };
        let draft = plan.draft(program);
        let is_shown = (draft.reference().samples.iter()).any(|sample| {
            differs(
                before.function_named(&sample.input.function).unwrap(),
                &World::of(&sample.input.bits()),
            )
        });
        shown += usize::from(is_shown);
        match prove(before, &damaged, &QUICK).unwrap().verdict {
            EditVerdict::Proved(_) => assert!(!is_shown, "{before}\n{damaged}"),
            EditVerdict::Refuted(example) => {
                assert!(differs(example.function, &example.world), "{example:?}")
            }
            _ => {}
        }
    });
    assert!(shown > 80, "{shown}");
}

/// Operands come from parameters under a guard, so that it is Z3 that computes each result.
#[test]
fn the_encoding_agrees_with_the_interpreter() {
    let is_arithmetic =
        |op: &&Op| matches!(op, Op::Binary(_) | Op::Unary(_) | Op::Compare(_) | Op::Divide(_));
    let mut random = fastrand::Rng::with_seed(1);
    for (op, ty) in Op::ALL
        .iter()
        .filter(is_arithmetic)
        .flat_map(|&op| [1, 8, 33, 64].map(|width| (op, Type::Int(width))))
    {
        let to = if matches!(op, Op::Compare(_)) { Type::I1 } else { ty };
        let operands = if matches!(op, Op::Unary(_)) { "%a" } else { "%a, %b" };
        let function =
            |body: &str| format!("export func @f(%a: {ty}, %b: {ty}) -> {to} {{\n{body}\n}}");
        let compute = format!("%r: {to} = {} {operands}\nreturn %r", op.name());
        let module = parse(&function(&compute)).unwrap();
        let sign = ty.mask() / 2 + 1;
        let (mut guards, mut cases) = (String::new(), [String::new(), String::new()]);
        for index in 0..5 {
            let [a, b] = [(); 2].map(|()| {
                random
                    .choice([
                        0,
                        1,
                        7,
                        ty.width().into(),
                        sign,
                        sign - 1,
                        !0,
                        random.clone().u128(..),
                    ])
                    .unwrap()
                    & ty.mask()
            });
            let ending = Interpreter::new(&module, 0)
                .run(module.functions.keys().next().unwrap(), &[a, b], 10)
                .behaviour
                .ending;
            let answer = match ending {
                Ending::Returned(results) => format!("return {}", Observed::to_string(&results[0])),
                Ending::Trapped(kind) => Op::Trap(kind).name().to_owned(),
                other => panic!("it {other}"),
            };
            guards += &format!(
                "%x: i1 = eq %a, {a}\n%y: i1 = eq %b, {b}\n%x = and %x, %y\nbranch %x, case{index}, next{index}\nnext{index}:\n"
            );
            cases[0] += &format!("case{index}:\n{compute}\n");
            cases[1] += &format!("case{index}:\n{answer}\n");
        }
        let [before, after] = cases.map(|cases| function(&format!("{guards}return 0\n{cases}")));
        assert!(matches!(verdict(&before, &after), EditVerdict::Proved(_)), "{before}\n{after}");
    }
}

fn returning(body: &str) -> String {
    format!(
        "export global @g = zero 8\nexport func @f(%x: i8, %c: i1) -> i8 {{\nslot $s 8\n{}\n}}",
        body.replace("; ", "\n")
    )
}

#[test]
fn an_edit_may_make_things_more_defined_and_never_less() {
    let pairs = [
        ("return unset", "return 7"),
        ("%r: i8 = load $s; return %r", "return %x"),
        ("%r: i8 = and unset, 15; return %r", "return 3"),
        ("%r: i8 = select %c, %x, poison; return %r", "return %x"),
        ("%r: i8 = udiv.unchecked 1, %x; return 0", "return 0"),
        ("branch %c, a, b; a:; unreachable; b:; return 1", "return 1"),
        ("%i: i64 = zext %x; %p: ptr = ptradd @g, %i; %r: i8 = load %p; return 0", "return 0"),
    ];
    for (vague, precise) in pairs.map(|(vague, precise)| (returning(vague), returning(precise))) {
        assert!(matches!(verdict(&vague, &precise), EditVerdict::Proved(_)), "{vague}");
        assert!(matches!(verdict(&precise, &vague), EditVerdict::Refuted(_)), "{vague}");
    }
}

#[test]
fn memory_output_and_traps_all_count() {
    let pairs = [
        ("store @g, %x; return 0", "return 0"),
        ("store @g, %x; store @g, i8 1; return 0", "store @g, i8 1; store @g, %x; return 0"),
        ("print %x; print i8 1; return 0", "print i8 1; print %x; return 0"),
        ("%r: i8 = udiv 1, %x; return 0", "return 0"),
        ("print %x; check.bounds %x, 9; return 0", "check.bounds %x, 9; print %x; return 0"),
        ("%r: i8 = sdiv %x, -1; return %r", "%r: i8 = neg %x; return %r"),
        ("trap.bounds", "trap.null"),
        ("return 0", "jump a; a:; jump a"),
    ];
    for (before, after) in pairs {
        assert!(
            matches!(verdict(&returning(before), &returning(after)), EditVerdict::Refuted(_)),
            "{before}"
        );
    }
}

#[test]
fn an_edit_may_not_rely_on_where_objects_are() {
    let relies = returning("%below: i1 = ult @g, $s; %r: i8 = zext %below; return %r");
    for before in ["return 0", "return 1"].map(returning) {
        assert!(!matches!(verdict(&before, &relies), EditVerdict::Proved(_)));
    }
}

#[test]
fn nor_on_their_bits_nor_on_what_lies_past_them() {
    let bits =
        "%a: i64 = ptrtoint @g; %a = lshr %a, 28; %r: i8 = trunc %a; %r = and %r, 3; return %r";
    let past = "%end: ptr = ptradd @g, 8; %same: i1 = eq %end, $s; %r: i8 = zext %same; return %r";
    for after in [bits, past] {
        assert!(
            !matches!(verdict(&returning("return 0"), &returning(after)), EditVerdict::Proved(_)),
            "{after}"
        );
    }
    let apart = returning("%same: i1 = eq @g, $s; %r: i8 = zext %same; return %r");
    assert!(matches!(verdict(&apart, &returning("return 0")), EditVerdict::Proved(_)));
}

#[test]
fn a_virtual_call_becomes_direct_only_if_no_other_class_has_objects() {
    let module = |other: &str, call: &str| {
        format!(
            "class @Shape = @none\nclass @Square extends @Shape = @four\nclass @Trigon extends @Shape = @three
            func @none() -> i8 {{\nreturn 0\n}}\nfunc @three() -> i8 {{\nreturn 3\n}}\nfunc @four() -> i8 {{\nreturn 4\n}}
            export func @f(%count: i32) -> i8 {{\nslot $object 8\nstore $object, @Square\njump loop
            loop:\n%due: i1 = eq %count, 5000\nbranch %due, change, ask
            change:\nstore $object, {other}\njump ask
            ask:\n%method: ptr = method $object, @Shape, 0\n%sides: i8 = {call}()\n%count = sub %count, 1
            %more: i1 = ne %count, 0\nbranch %more, loop, done
            done:\nreturn %sides\n}}"
        )
    };
    let is_proved = |other: &str| {
        let [before, after] = ["call.indirect %method", "call @four"]
            .map(|call| parse(&module(other, call)).unwrap());
        matches!(prove(&before, &after, &QUICK).unwrap().verdict, EditVerdict::Proved(_))
    };
    assert!(is_proved("@Square") && !is_proved("@Trigon"));
}

#[test]
fn an_allocation_may_be_of_any_size() {
    let function = |result: &str| {
        format!(
            "export func @f(%n: i64) -> i1 {{\n%p: ptr = alloc %n\n%big: i1 = ugt %n, 300000000\nreturn {result}\n}}"
        )
    };
    assert!(!matches!(verdict(&function("%big"), &function("0")), EditVerdict::Proved(_)));
}

#[test]
fn an_interval_is_an_invariant_only_as_far_as_it_holds() {
    let counting = |shown: &str| {
        format!(
            "export func @f(%n: i32) {{
            entry:
              jump loop
            loop:
              %i: i32 = phi [entry: 0], [loop: %next]
              %x: i8 = phi [entry: 1], [loop: %y]
              %is_small: i1 = ult %x, 8
              print {shown}
              %sum: i8 = add %x, 1
              %y: i8 = and %sum, 7
              %next: i32 = add %i, 1
              %more: i1 = ne %next, %n
              branch %more, loop, done
            done:
              return
            }}"
        )
    };
    let (before, after) = (counting("%is_small"), counting("i1 1"));
    assert!(matches!(verdict(&before, &after), EditVerdict::Proved(_)));
    let [before, after] = [before, after].map(|text| text.replace("%sum, 7", "%sum, 15"));
    assert!(matches!(verdict(&before, &after), EditVerdict::Refuted(_)));
}
