//! Inputs that reach a critical value, and inputs on which a program never ends.

use phizz_case::Reference;
use phizz_generators::InputSource;
use phizz_ir::text;

use crate::scratch::Scratch;

/// No constant of the program is near the one argument that makes it print.
#[test]
fn an_input_is_aimed_through_arithmetic_and_a_call() {
    let module = text::parse(
        "func @inner(%x: i64) {
entry:
  %turned: i64 = rotl %x, 13
  %is_it: i1 = eq %turned, 987654321987
  branch %is_it, yes, no
yes:
  print i8 1
  return
no:
  return
}
export func @f(%a: i64) {
  %scaled: i64 = mul %a, 1000003
  %masked: i64 = xor %scaled, 55555
  call @inner(%masked)
  return
}",
    )
    .unwrap();
    let finds_it = |seed: &u64| {
        let reference = Reference::explore_seeded(&module, &InputSource::new(&module), *seed);
        reference.samples.iter().any(|sample| !sample.behaviour.output.is_empty())
    };
    assert!((0..200).filter(finds_it).count() >= 10);
}

const SPINS: &str = "; run: @f(2) => 7
; run: @f(1) => endless
define i8 @f(i8 %x) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %x, %entry ], [ %next, %loop ]
  %next = add i8 %i, 2
  %more = icmp ne i8 %next, 8
  br i1 %more, label %loop, label %done
done:
  ret i8 7
}
";

#[test]
fn a_run_may_be_stated_to_be_endless() {
    let wrong = SPINS.replace("@f(1)", "@f(4)");
    let scratch = Scratch::with(&[("right.ll", SPINS), ("wrong.ll", &wrong)]);
    scratch.run("phizz replay right.ll").expect(0);
    scratch.run("phizz replay wrong.ll").expect(1).says("should give `endless`");
}

/// A pass may delete a loop that has no effect only if its function is marked so.
#[test]
#[ignore = "needs LLVM 22"]
fn a_check_finds_a_pass_that_takes_every_loop_to_end() {
    let script = "sed '/^define/s/) {$/) mustprogress {/' | opt-22 -S -passes=loop-deletion | sed -e 's/mustprogress//' -e '/^attributes/s/{ *}/{ cold }/'";
    let scratch = Scratch::with(&[("script", script)]);
    let line = "phizz check --cmd 'sh script' --format llvm --seed 1 --without front-end --prove off --max-findings 1 --json";
    let finding = scratch.run(line).expect(1).json()["findings"][0].take();
    assert_eq!(finding["expected"], "endless");
    scratch.run(&format!("{line} --cases 300 --without endless-loops")).expect(0);
}
