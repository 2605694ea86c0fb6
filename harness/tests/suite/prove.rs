//! `phizz prove`

use crate::binary::{Ran, phizz, phizz_on};

#[test]
fn the_example_sequence_is_proved() {
    assert_eq!(
        phizz("prove moves examples/rotate.moves --json").expect(0).json()["verdict"],
        "proved"
    );
}

#[test]
fn a_refutation_names_the_location_its_contents_and_the_step() {
    let file = "want a=b b=a\n\nmov a, b\nmov b, a\n";
    let said = "refuted: b should hold the old a, but holds the old b: step 1 on line 3, `mov a, b`, spoiled it\n";
    assert_eq!(phizz_on("prove moves -", file).expect(1).stdout, said);
    let example = &phizz_on("prove moves - --json", file).expect(1).json()["counterexample"];
    assert_eq!((&example["location"], &example["line"]), (&"b".into(), &3.into()));
    assert_eq!(
        (&example["expected"], &example["actual"]),
        (&example["start"]["a"], &example["start"]["b"])
    );
}

#[test]
fn wrong_sequences() {
    for (file, why) in [
        (
            "want a=b c=d; mov a, b",
            "c should hold the old d, but holds the old c: no step writes it",
        ),
        ("want a=b; mov t, b; mov a, t", "t should hold the old t"),
        ("want a=b; mov.32 a, b", "a should hold the old b, but holds a mixture of bits"),
        ("want a=a; xor a, a", "holds 0"),
        ("want a=b b=a; xor a, b; xor b, a", "holds the old a xor the old b"),
        ("want [0]=a b=[4]; mov [0], a; mov b, [4]", "b should hold the old [4]"),
        ("want [0].32=a; mov [0], a", "[4] should hold 8 bits of the old [4]"),
        ("want a=-1; mov.32 a, -1", "a should hold -1"),
    ] {
        let said = phizz_on("prove moves -", file.replace(';', "\n")).expect(1).stdout;
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn bad_move_files_get_their_line_and_cause() {
    for (file, place, cause) in [
        ("want a=b\nwant a=c", ":2:6", "a has two sources: b and c"),
        ("want a=b\nmove a, b", ":2:1", "unknown operation `move`; did you mean `mov`?"),
        ("want a=b\n\nscratch a", ":3:9", "the scratch location a is also a destination"),
        ("want [0]=a [4]=b", ":1:12", "[4], which overlaps [0], has two sources"),
        ("want a=b\nmov.12 a, b", ":2:5", "a width is 8, 16, 32, 64 or 128"),
        ("want a=b\nmov 5, b", ":2:5", "expected a register or a slot"),
        ("want a=b\nmov a", ":2:6", "found nothing"),
        ("# nothing", ":1:1", "there is no `want` line"),
    ] {
        phizz_on("prove moves -", file).expect(2).says(place).says(cause);
    }
}

fn edit(before: &str, after: &str, flags: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("before.ssa");
    std::fs::write(&path, before).unwrap();
    phizz_on(&format!("prove edit {} - {flags}", path.display()), after)
}

/// A loop with two ways in, which swaps two values on each trip.
const SWAP: &str = "
export func @f(%n: i64, %x: i64, %y: i64, %c: i1) -> i64 {
entry:
  branch %c, head, tail
head:
  %a: i64 = phi [entry: %x], [tail: %q]
  %b: i64 = phi [entry: %y], [tail: %p]
  %i: i64 = phi [entry: 0], [tail: %k]
  print %a
  jump tail
tail:
  %p: i64 = phi [entry: %x], [head: %a]
  %q: i64 = phi [entry: %y], [head: %b]
  %j: i64 = phi [entry: 0], [head: %i]
  %k: i64 = add %j, 1
  %more: i1 = ult %k, %n
  branch %more, head, done
done:
  return %p
}";

const SWAP_WITH_COPIES: &str = "
export func @f(%limit: i64, %u: i64, %v: i64, %first: i1) -> i64 {
start:
  %count: i64 = copy 0
  branch %first, show, step
step:
  %count = add %count, 1
  %stop: i1 = uge %count, %limit
  branch %stop, out, exchange
out:
  return %u
exchange:
  %t: i64 = copy %u
  %u = copy %v
  %v = copy %t
  jump show
show:
  print %u
  jump step
}";

#[test]
fn an_irreducible_loop_is_proved_with_no_name_in_common() {
    let json = edit(SWAP, SWAP_WITH_COPIES, "--json").expect(0).json();
    assert_eq!((&json["verdict"], &json["method"]), (&"proved".into(), &"induction".into()));
}

#[test]
fn the_swap_problem_is_refuted() {
    let json = edit(SWAP, &SWAP_WITH_COPIES.replace("%v = copy %t", "%v = copy %u"), "--json")
        .expect(1)
        .json();
    assert_ne!(json["counterexample"]["before"], json["counterexample"]["after"]);
}

#[test]
fn an_edit_that_is_wrong_for_one_input_alone_is_refuted() {
    let before = "export func @f(%x: i64) -> i1 {\nreturn 0\n}";
    let after = "export func @f(%x: i64) -> i1 {\n%h: i64 = mul %x, 0x9E3779B97F4A7C15\n%r: i1 = eq %h, 12345\nreturn %r\n}";
    let json = edit(before, after, "--json").expect(1).json();
    let input: i64 = json["counterexample"]["args"][0].as_str().unwrap().parse().unwrap();
    assert_eq!((input as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15), 12345);
}

#[test]
fn an_edit_that_goes_wrong_after_5000_trips_is_never_proved() {
    let program = |trips: &str, step: &str| {
        format!(
            "export func @f(%n: i64) -> i64 {{
               %i: i64 = copy 0
               %sum: i64 = copy 0
               {trips}
               jump head
             head:
               %late: i1 = eq %i, 5000
               %step: i64 = select %late, {step}, 1
               %sum = add %sum, %step
               %i = add %i, 1
               %more: i1 = ult %i, %n
               branch %more, head, done
             done:
               return %sum
             }}"
        )
    };
    let plain = "%n = and %n, 0xFFFF";
    edit(&program(plain, "1"), &program(plain, "1"), "").expect(0);
    edit(&program(plain, "1"), &program(plain, "2"), "").expect(1);
    // No test stumbles on a long run of this one.
    let hidden =
        "%n = mul %n, 0x9E3779B97F4A7C15\n%small: i1 = ult %n, 6000\n%n = select %small, %n, 3";
    let json = edit(&program(hidden, "1"), &program(hidden, "2"), "--json --budget 1000000")
        .expect(3)
        .json();
    assert_eq!(json["verdict"], "bounded");
}

#[test]
fn running_out_of_budget_is_unknown() {
    let function = |body: &str| format!("export func @f(%x: i32) -> i32 {{\n{body}\nreturn %r\n}}");
    let magic = "%w: i64 = zext %x\n%p: i64 = mul %w, 0xAAAAAAAB\n%q: i64 = lshr %p, 33\n%r: i32 = trunc %q";
    assert_eq!(
        edit(&function("%r: i32 = udiv %x, 3"), &function(magic), "--json --budget 100000")
            .expect(3)
            .json()["verdict"],
        "unknown"
    );
    let xors = "want a.16=b b.16=a\nxor.16 a, b\nxor.8 b, a\nxor.16 a, b";
    assert_eq!(
        phizz_on("prove moves - --json --budget 1", xors).expect(3).json()["verdict"],
        "unknown"
    );
}

#[test]
fn interfaces_have_to_match() {
    let before = "export func @f(%x: i8) {\nreturn\n}";
    edit(before, &before.replace("i8", "i16"), "")
        .expect(2)
        .says("@f is a function (i8) -> () before the edit");
    edit(before, &before.replace("@f", "@g"), "")
        .expect(2)
        .says("@f is exported before the edit, and not after it");
}

#[test]
fn the_queries_can_be_had_as_smt_lib() {
    for ran in [
        phizz("prove moves examples/rotate.moves --emit-smt"),
        edit(SWAP, SWAP_WITH_COPIES, "--emit-smt"),
    ] {
        let ran = ran.expect(0).says("proved");
        assert!(
            ran.stdout.contains("(declare-fun") && ran.stdout.contains("(check-sat)"),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn a_campaign_proves_its_moves_and_as_many_edits_as_it_is_told() {
    let [off, sample, all] = [("off", 400), ("sample", 400), ("all", 24)].map(|(which, cases)| {
        let json = phizz(&format!("fuzz --seed 8 --cases {cases} --json --prove {which}"))
            .expect(0)
            .json();
        assert!(json["proofs"]["moves"]["proved"].as_u64() > Some(24));
        json["proofs"]["edits"]["proved"].as_u64().unwrap()
    });
    assert!(off == 0 && sample > 0 && all > 24);
}

#[test]
fn with_no_export_everything_is_compared() {
    let before = "global @g = i8 0\nfunc @f() {\nstore @g, i8 1\nreturn\n}\nfunc @h() {\nreturn\n}";
    edit(before, &before.replace("i8 1", "i8 2"), "").expect(1);
    edit(before, &before.replace("@f", "@other"), "").expect(2).says("@f");
}

#[test]
fn queries_never_overwrite_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.moves");
    std::fs::write(&path, "want a=a").unwrap();
    phizz(&format!("prove moves {0} --emit-smt {0}", path.display()))
        .expect(2)
        .says("never overwritten");
}

#[test]
fn an_exception_edge_is_proved_to_be_the_test_that_it_stands_for() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, entry: &str| {
        let (path, rest) = (folder.path().join(name), "ok:\nreturn %i\nhandler:\nreturn 0\n}");
        std::fs::write(&path, format!("export func @f(%i: i32) -> i32 {{\n{entry}\n{rest}"))
            .unwrap();
        path.display().to_string()
    };
    let caught = save("caught.ssa", "check.bounds %i, 1234567\ntry ok, handler");
    for (cond, status, verdict) in [("ult", 0, "proved"), ("ule", 1, "refuted")] {
        let tested =
            save("tested.ssa", &format!("%c: i1 = {cond} %i, 1234567\nbranch %c, ok, handler"));
        let outcome = phizz(&format!("prove edit {caught} {tested} --json")).expect(status).json();
        assert_eq!(outcome["verdict"], verdict);
    }
}

#[test]
fn a_check_on_a_fork_races_unless_its_copy_is_in_line() {
    let forked = |printed_after: &str, checked: &str| {
        format!(
            "export func @f(%x: i8, %y: i8, %m: mem) {{
            entry:
              %a: i8, %m1: mem = udiv 1, %x, %m
              %b: i8, %m2: mem = udiv 1, {checked}, %m
              %m3: mem = print %y, {printed_after}
              %m4: mem = sync %m1, %m2, %m3
              return %m4
            }}"
        )
    };
    let is_proved = |program: String| {
        let renamed = program.replace("udiv 1", "udiv 2");
        edit(&program, &renamed, "--json").json()["verdict"] == "proved"
    };
    assert!(is_proved(forked("%m1", "%x")));
    assert!(!is_proved(forked("%m1", "%y")) && !is_proved(forked("%m", "%x")));
}
