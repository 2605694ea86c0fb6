//! Rewrite rules: proving them, and applying a user's own.

use crate::binary::{phizz, phizz_on};

#[test]
fn every_built_in_rule_is_proved_at_small_widths() {
    let answer = phizz("prove rules --widths 1,3,4 --budget 1000000 --json").json();
    for rule in answer["rules"].as_array().unwrap() {
        // A pointer's offset is always 64 bits.
        let list = if rule["name"] == "offsets" && rule["verdict"] == "unknown" {
            "proved_for_numbers"
        } else {
            "proved"
        };
        assert!(rule["verdict"] == "proved" || list != "proved", "{rule}");
        assert!(!rule[list].as_array().unwrap().is_empty(), "{rule}");
    }
}

#[test]
fn every_planted_rule_is_refuted() {
    let answer = phizz(
        "prove rules ssa/passes/src/rewrite/planted.rules --widths 8,64 --budget 1000000 --json",
    )
    .expect(1)
    .json();
    assert!(
        answer["rules"].as_array().unwrap().iter().all(|rule| rule["verdict"] == "refuted"),
        "{answer}"
    );
}

#[test]
fn a_rule_is_refuted_for_a_width_a_trap_or_an_unknown_value() {
    for (rule, complaint) in [
        ("(add x x) => (shl x 1)", "refuted at i1: with x = 1, 0 becomes 1"),
        ("(udiv x x) => 1", "with x = 0, trap divide_by_zero becomes 1"),
        ("(fadd x 0.0) => x", "refuted at f32: with x = -0.0, 0.0 becomes -0.0"),
        ("(select c x 0) => (and (sext c) x)", "x.poison = 1"),
    ] {
        phizz_on("prove rules - --widths 1,4", format!("mine: {rule}")).expect(1).says(complaint);
    }
}

#[test]
fn a_users_rules_are_proved_and_applied() {
    phizz("prove rules examples/mine.rules --widths 8").expect(0);
    let program = "export func @f(%a: i8, %b: i8) -> i8 {\n%x: i8 = not %a\n%y: i8 = not %b\n%z: i8 = and %y, %x\nreturn %z\n}";
    let rewritten = phizz_on("opt - --rules examples/mine.rules", program).expect(0).stdout;
    assert!(rewritten.contains("or %b, %a") && !rewritten.contains("and"), "{rewritten}");
}

#[test]
fn rules_that_undo_or_feed_themselves_come_to_an_end() {
    for rule in ["turn: (add x y) => (add y x)", "grow: (add x y) => (add (add x 0) y)"] {
        let rewritten = phizz_on("opt examples/fibonacci.ssa --rules -", rule).expect(0).stdout;
        assert!(phizz_on("run - -- 10", rewritten).expect(0).stdout.contains("55"));
    }
}

#[test]
fn a_bad_rule_is_named_with_its_cause() {
    for (text, complaint) in [
        ("", "has no rule"),
        ("(add x 0) => x", "expected the name"),
        ("a: (ad x 0) => x", "`add`"),
        ("a: (add x) => x", "expected a name"),
        ("a: (add x 0) => y", "`y` is not on the left"),
        ("a: (add x y) if (eq y 0) => x", "only test constants"),
        ("a: (mul x 2) => (udiv x 3)", "might trap"),
        ("a: (add x 0) => (zext (trunc x))", "decides the type"),
        ("a: (fmul x 1) => x", "written with a point"),
        ("a: (eq (fneg x) y) => 0", "both a float and not one"),
        ("a: (ptradd p x) => x", "both ptr and i64"),
        ("a: (add x 0) => x\na: (or x 0) => x", "another rule"),
        (&format!("a: {}", "(not ".repeat(100_000)), "up to 8"),
    ] {
        phizz_on("prove rules -", text).expect(2).says(complaint);
    }
}
