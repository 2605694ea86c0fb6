//! `phizz reduce`, on LLVM IR as it is written.

use crate::scratch::Scratch;

const MIXED: &str = include_str!("../modules/mixed.ll");

/// What a test may look for in `mixed.ll`, and how many instructions that needs.
const WANTED: [(&str, u64); 14] = [
    ("mul nuw", 2),
    ("store volatile", 2),
    ("shufflevector", 2),
    ("landingpad", 3),
    ("resume", 1),
    ("load atomic", 3),
    ("switch", 2),
    ("blockaddress", 2),
    ("alias", 1),
    ("optnone", 0),
    ("fdiv fast", 2),
    ("name: .counter", 1),
    ("call void @llvm.lifetime.end", 3),
    ("A little of everything", 0),
];

#[test]
fn any_construct_is_kept_and_the_rest_goes() {
    let scratch = Scratch::with(&[("case.ll", MIXED)]);
    for (wanted, most) in WANTED {
        let json = scratch
            .run(&format!("phizz reduce case.ll --json --test 'grep -q \"{wanted}\"'"))
            .expect(0)
            .json();
        let text = scratch.read("case.reduced.ll");
        assert!(json["instructions"].as_u64().unwrap() <= most, "{wanted}:\n{text}");
        assert!(text.len() < MIXED.len() / 4 && !text.contains("datalayout"), "{wanted}:\n{text}");
        scratch.run(&format!("grep -q '{wanted}' case.reduced.ll")).expect(0);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_candidate_is_valid() {
    let script =
        "llvm-as-22 \"$2\" -o /dev/null 2> errors; [ -s errors ] && cat errors \"$2\" >> invalid
                  for word in $1; do grep -q $word \"$2\" || exit 1; done";
    let scratch = Scratch::with(&[("case.ll", MIXED), ("script", script), ("invalid", "")]);
    for words in [
        "blockaddress alias switch",
        "landingpad counter lifetime.end mul",
        "musttail atomic fdiv phi",
    ] {
        scratch
            .run(&format!("phizz reduce case.ll --jobs 1 --test 'sh script \"{words}\"'"))
            .expect(0);
        assert_eq!(scratch.read("invalid"), "");
    }
}

#[test]
fn the_result_does_not_depend_on_the_number_of_jobs() {
    let scratch = Scratch::with(&[("case.ll", MIXED)]);
    let [one, many] = [1, 3].map(|jobs| {
        scratch
            .run(&format!("phizz reduce case.ll -j {jobs} -o - --test 'grep -q invoke'"))
            .expect(0)
            .stdout
    });
    assert_eq!(one, many);
}

#[test]
fn a_whole_program_stays_defined_and_keeps_its_metadata() {
    let program = "define i32 @main() {
          %spare = add i32 5, 2
          %odd = or i32 %spare, 1
          %q = udiv i32 100, %odd, !mine !0
          ret i32 %q
        }
        !0 = !{}";
    let scratch = Scratch::with(&[("case.ll", program)]);
    scratch
        .run("phizz reduce case.ll --test 'grep -q udiv.*!mine' && phizz run case.reduced.ll")
        .expect(0);
    let reduced = scratch.read("case.reduced.ll");
    assert!(reduced.contains("!mine") && !reduced.contains("%spare"), "{reduced}");
}

#[test]
fn a_wrong_result_stays_defined_and_wrong() {
    let program = "define i32 @f(i32 noundef %x, i32 noundef %y) {
          %odd = or i32 %y, 1
          %small = icmp ult i32 %x, 100
          br i1 %small, label %yes, label %no
        yes:
          %q = udiv i32 %x, %odd
          %r = xor i32 %q, 5
          ret i32 %r
        no:
          ret i32 0
        }";
    let scratch = Scratch::with(&[("case.ll", program)]);
    let json = scratch.run("phizz reduce case.ll --json --cmd 'sed s/udiv/urem/'").expect(0).json();
    assert_eq!((&json["instructions"], &json["original_instructions"]), (&2.into(), &7.into()));
    scratch.run("phizz validate case.reduced.ll --cmd 'sed s/udiv/urem/'").expect(1);
    scratch.run("phizz reduce case.ll --cmd cat").expect(2).says("is not refuted");
}

#[test]
fn a_crash_of_a_pass_stays_the_same_crash() {
    let pass = "text=$(cat); case $text in *fdiv*) echo 'error: one' >&2; exit 1;; esac
                echo 'error: another' >&2; exit 1";
    let scratch = Scratch::with(&[("case.ll", MIXED), ("pass", pass)]);
    let json = scratch.run("phizz reduce case.ll --json --cmd 'sh pass'").expect(0).json();
    assert!(json["instructions"] == 2 && json["text"].to_string().contains("fdiv"), "{json}");
}

#[test]
fn a_debug_record_outlives_the_instruction_after_it() {
    let scratch = Scratch::with(&[("case.ll", MIXED)]);
    let json = scratch.run("phizz reduce case.ll --json --test 'grep -q dbg_'").expect(0).json();
    assert_eq!(json["instructions"], 1, "{json}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_opt_that_a_script_names_proposes_candidates() {
    let program = "define i8 @f(i8 %x) {
          %high = shl i8 %x, 3
          %low = lshr i8 %x, 5
          %both = or i8 %high, %low
          ret i8 %both
        }";
    let script = "opt-22 -S -O2 \"$1\" | grep -q 'call.*fshl'";
    let scratch = Scratch::with(&[("case.ll", program), ("script", script)]);
    for (flag, instructions) in [("", 2), ("--opt none", 4), ("--opt ./missing", 4)] {
        let ran = scratch.run(&format!("phizz reduce case.ll --json --test 'sh script' {flag}"));
        assert_eq!(ran.expect(0).json()["instructions"], instructions);
    }
}

/// `-O2` makes a loop of this, and the test wants only one instruction of that.
#[test]
#[ignore = "needs LLVM 22"]
fn a_longer_module_from_opt_can_lead_to_a_smaller_one() {
    let program = "define ptr @f(ptr %p) {
          %last = icmp eq ptr %p, null
          br i1 %last, label %done, label %more
        more:
          %next = load ptr, ptr null
          %first = call ptr @f(ptr %p)
          %second = call ptr @f(ptr %next)
          br label %done
        done:
          ret ptr null
        }";
    let script = "opt-22 -S -O2 \"$1\" | grep -q 'select i1 .*, ptr '";
    let scratch = Scratch::with(&[("case.ll", program), ("script", script)]);
    let json = scratch.run("phizz reduce case.ll --json --test 'sh script'").expect(0).json();
    assert_eq!(json["instructions"], 2, "{json}");
}

#[test]
fn a_test_of_the_layout_is_refused() {
    let scratch = Scratch::with(&[
        ("case.ll", "define void @f() { ret   void }"),
        ("case.ssa", "export func @f() {\n  return\n} ; mine"),
    ]);
    scratch
        .run("phizz reduce case.ll --test 'grep -q \"ret   void\"'")
        .expect(2)
        .says("as phizz prints it");
    scratch.run("phizz reduce case.ssa --test 'grep -q mine'").expect(2).says("as phizz prints it");
}
