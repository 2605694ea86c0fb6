//! Tests the parts of the semantics that generated programs avoid: unknown values, undefined
//! behaviour, odd widths and limits.

use phizz_interpreter::{Behaviour, Difference, Interpreter};
use phizz_ir::text::parse;

/// Runs a `@main` with this body, in which `|` separates lines.
fn run_seeded(declarations: &str, signature: &str, body: &str, seed: u64) -> Behaviour {
    let text =
        format!("{declarations}|export func @main{signature} {{|slot $s 8|slot $t 8|a:|{body}|}}");
    let module = parse(&text.replace('|', "\n")).unwrap();
    Interpreter::new(&module, seed)
        .run(module.function_named("main").unwrap(), &[], 1_000_000)
        .behaviour
}

fn run(declarations: &str, result: &str, body: &str) -> Behaviour {
    run_seeded(declarations, &format!("() -> {result}"), body, 0)
}

#[track_caller]
fn gives(result: &str, body: &str, ending: &str) {
    let found = run("", result, body).ending.to_string();
    assert_eq!(found.strip_suffix(", in block a of @main").unwrap_or(&found), ending);
}

#[track_caller]
fn undefined(body: &str, what: &str) {
    gives("i8", &format!("{body}|return 0"), &format!("is undefined: it {what}"));
}

#[test]
fn any_width_wraps() {
    gives("i33", "%x: i33 = mul 0xFFFFFFFF, 4|return %x", "returns -4");
    gives("i65", "%x: i65 = shl 1, 129|return %x", "returns -18446744073709551616");
    gives("i128", "%x: i128 = rotr 1, 1|%y: i128 = ashr %x, 127|return %y", "returns -1");
    gives(
        "i9",
        "store $s, i9 -1|%x: i16 = load $s|%y: i9 = trunc %x|%z: i9 = popcnt %y|return %z",
        "returns 9",
    );
}

#[test]
fn unset_bits_are_tracked_singly() {
    let field =
        "%u: i8 = load $s|%k: i8 = and %u, 0xF0|%w: i8 = or %k, 5|store $s, %w|%r: i8 = load $s";
    gives("i8", &format!("{field}|%x: i8 = and %r, 15|return %x"), "returns 5");
    gives("i8", &format!("{field}|%x: i8 = add %r, 1|%y: i8 = shl %x, 4|return %y"), "returns 96");
    gives(
        "i8",
        &format!("{field}|%x: i8 = and %r, 31|return %x"),
        "returns 0x5 with an unset value in the bits 0x10",
    );
    gives("i1", &format!("{field}|%x: i1 = eq %r, 4|return %x"), "returns 0");
}

#[test]
fn poison_spoils_everything_but_an_unselected_arm() {
    gives("i8", "%x: i8 = and poison, 0|return %x", "returns poison");
    gives("i8", "%x: i8 = select 1, 7, poison|return %x", "returns 7");
    gives("i8", "%x: i8 = freeze poison|%y: i8 = and %x, 0|return %y", "returns 0");
}

#[test]
fn using_an_unknown_value_is_undefined() {
    undefined("print i8 unset", "prints an unset value");
    undefined("%x: i8 = udiv 1, unset", "divides by an unset value");
    undefined("%x: i8 = sdiv unset, -1", "divides an unset value, which may be MIN, by -1");
    undefined("%p: ptr = load $s|store %p, i8 1", "uses an unset value as an address");
    undefined("branch poison, b, b|b:", "branches on poison");
    gives(
        "i8",
        "%c: i1 = freeze poison|branch %c, b, b|b:|return 0",
        "decides nothing: it branches on an arbitrary value",
    );
}

#[test]
fn memory_is_checked() {
    undefined("%p: ptr = ptradd $s, 1|store %p, i64 0", "accesses memory out of bounds");
    undefined("%p: ptr = ptradd $s, -1|%x: i8 = load %p", "accesses memory out of bounds");
    undefined("store null, i8 0", "accesses memory at or near null");
    undefined(
        "%p: ptr = alloc 4|free %p|store %p, i8 0",
        "accesses an object whose life has ended",
    );
    undefined(
        "%p: ptr = alloc 4|free %p|free %p",
        "frees something that is not a live heap object",
    );
    let leak = "func @leak() -> ptr {|slot $x 1|return $x|}";
    let ending = run(leak, "i8", "%p: ptr = call @leak()|%x: i8 = load %p|return %x").ending;
    assert!(ending.to_string().contains("whose life has ended"), "{ending}");
}

#[test]
fn claims_are_checked() {
    undefined("%x: i8 = pi.slt 3, 3", "makes a false π claim");
    undefined("%x: i8 = sdiv.unchecked -128, -1", "divides MIN by -1 with no check");
    undefined("call.indirect @main(i8 1)", "calls a function with the wrong types");
    gives("i8", "%x: i8 = srem -128, -1|return %x", "traps (divide_overflow)");
}

#[test]
fn what_is_caught_leaves_its_results_unset() {
    gives("i8", "%q: i8 = udiv 1, 0|try b, c|b:|return 0|c:|return %q", "returns an unset value");
    let throws = "func @throws() -> ptr {|slot $x 1|store @g, $x|trap|}|global @g = zero 8";
    let body = "%p: ptr = call @throws()|try b, b|b:|%x: ptr = load @g|%y: i8 = load %x|return %y";
    assert!(run(throws, "i8", body).ending.to_string().contains("whose life has ended"));
}

#[test]
fn restrict_and_classes_are_checked() {
    let declarations = "func @f(%a: restrict ptr, %b: ptr) {|return|}|global @g = i8 0|\
                        class @A = @f|class @B = @f";
    let ending =
        |body: &str| run(declarations, "i8", &format!("{body}|return 0")).ending.to_string();
    assert_eq!(ending("call @f($s, $t)"), "returns 0");
    assert!(ending("call @f($s, $s)").contains("passes one object twice"));
    assert!(ending("call @f(@g, $s)").contains("passes a global"));
    assert!(ending("call @f($s, unset)").contains("passes an unset value"));
    assert!(
        ending("%p: ptr = alloc 1|free %p|call @f($s, %p)").contains("passes a dangling pointer")
    );
    assert!(
        ending("store $s, @B|%m: ptr = method $s, @A, 0").contains("an object of another class")
    );
}

#[test]
fn addresses_are_never_observed() {
    let bits = "%a: i64 = ptrtoint $s|%p: ptr = ptradd $s, 3|%b: i64 = ptrtoint %p";
    gives("i64", &format!("{bits}|%d: i64 = sub %b, %a|return %d"), "returns 3");
    gives(
        "i64",
        &format!("{bits}|return %b"),
        "decides nothing: it depends on where objects are in memory",
    );
    gives("i1", "%x: i1 = ult $s, $t|return %x", "returns an arbitrary value");
    gives("i1", "%x: i1 = eq $s, $t|return %x", "returns 0");
    assert_eq!(
        run("export global @g", "ptr", "%p: ptr = ptradd @g, -4|return %p").ending.to_string(),
        "returns @g-4"
    );
}

#[test]
fn limits_end_a_run() {
    gives("i8", "jump b|b:|jump b", "runs out of fuel");
    gives("i8", "%p: ptr = alloc -1|return 0", "runs out of heap");
}

#[test]
fn an_unknown_result_may_become_anything_and_never_the_reverse() {
    let [known, unknown, other] =
        ["1", "unset", "2"].map(|value| run("", "i8", &format!("return {value}")));
    assert_eq!(unknown.difference(&known), None);
    assert_eq!(known.difference(&unknown), Some(Difference::Result(0)));
    assert_eq!(known.difference(&other), Some(Difference::Result(0)));
}

#[test]
fn only_exported_globals_are_observed() {
    let globals = "export global @out = zero 9|global @hidden = zero 9|export global @other = i8 0";
    let storing = |target: &str, value: &str| {
        run(globals, "i8", &format!("%p: ptr = ptradd {target}, 1|store %p, {value}|return 0"))
    };
    assert_eq!(storing("@hidden", "i8 1").difference(&storing("@hidden", "i8 2")), None);
    let at_one = Some(Difference::Global { name: "out".into(), offset: 1 });
    assert_eq!(storing("@out", "i8 1").difference(&storing("@out", "i8 2")), at_one);
    assert_eq!(storing("@out", "@out").difference(&storing("@out", "@other")), at_one);
}

#[test]
fn a_missing_dependency_shows_in_some_order() {
    let body =
        "%m1: mem = print i8 1, %m|%m2: mem = print i8 2, %m|%m3: mem = sync %m1, %m2|return %m3";
    let outputs: std::collections::BTreeSet<_> =
        (0..20).map(|seed| run_seeded("", "(%m: mem)", body, seed).output).collect();
    assert_eq!(outputs, [b"1\n2\n".to_vec(), b"2\n1\n".to_vec()].into());
}
