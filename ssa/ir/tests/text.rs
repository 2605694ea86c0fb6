//! Tests the text format, and the error messages of the parser and the verifier.

use phizz_ir::text::parse;

const EVERYTHING: &str = "\
version 1

export global @table = i32 1, i8 -1, zero 3, unset 4, ptr @table + 4, ptr @pair - 1, ptr null
global @empty
class @Base = @twice
class @Derived extends @Base = @twice, @handle

pure func @twice(%x: i8) -> i8 {
entry:
  %y: i8 = add %x, %x
  return %y
}

func @handle(%object: restrict ptr) -> i8 {
entry:
  %method: ptr = method %object, @Base, 0
  %x: i8 = call.pure @twice(1)
  %y: i8 = call.indirect %method(%x)
  try regular, handler
regular:
  return %y
handler:
  return 0
}

func @pair(%a: i128, %p: ptr) -> i128, ptr {
entry:
  return 0x10000000000000000, null
}

export func @main(%n: i32, %mem: mem) -> i32 {
  slot $buffer 16
entry:
  %wide: i128, %p: ptr, %m1: mem = call @pair(-1, $buffer, %mem)
  %m2: mem = store $buffer, i16 7, %m1
  %m3: mem = print i1 1, %m1
  %m4: mem = sync %m2, %m3
  %größe: i1 = slt i32 unset, poison
  switch %n, loop, [1: loop], [-0x10000: done]
loop:
  %i: i32 = phi [entry: 0], [entry: 1], [loop: %next]
  %next: i32 = add %i, 1
  %more: i1 = ult %next, %n
  branch %more, loop, done
done:
  %result: i32 = phi [entry: -1], [loop: %i]
  return %result, %m4
}
";

#[test]
fn printed_text_reads_back_unchanged() {
    assert_eq!(parse(EVERYTHING).unwrap().to_string(), EVERYTHING);
}

#[test]
fn text_may_be_written_loosely() {
    let loose = "\u{feff}; a comment\r\nfunc @f(\r\n\t%x: i8,\r\n) -> i8\r\n{\r\n\t%y: i8 = copy 0xFF ; all ones\r\n\
                 \t%y = add %y, i8 %x\r\n\tbranch true, a, a\r\na: return %y }";
    let tidy = "version 1\n\nfunc @f(%x: i8) -> i8 {\nb0:\n  %y: i8 = copy -1\n  %y: i8 = add %y, %x\n  \
                branch 1, a, a\na:\n  return %y\n}\n";
    assert_eq!(parse(loose).unwrap().to_string(), tidy);
}

#[test]
fn phi_inputs_may_come_in_any_order() {
    let shuffled = EVERYTHING.replace("[entry: -1], [loop: %i]", "[loop: %i], [entry: -1]");
    assert_eq!(parse(&shuffled).unwrap().to_string(), EVERYTHING);
}

#[track_caller]
fn refuses(text: &str, pointed_at: &str, message: &str) {
    let error = parse(text).err().expect("the text should be refused");
    assert_eq!((&text[error.span], &*error.message), (pointed_at, message));
}

/// In `body`, `|` separates lines.
#[track_caller]
fn refuses_body(params: &str, body: &str, pointed_at: &str, message: &str) {
    refuses(&format!("func @f({params}) {{\n{}\n}}", body.replace('|', "\n")), pointed_at, message);
}

#[test]
fn syntax_errors_name_the_cause() {
    refuses("version 2", "2", "this is format version 2; this phizz reads version 1");
    refuses("fn @f() {}", "fn", "expected `func`, `global`, `class` or `type`, found `fn`");
    refuses("func @f() {\nreturn\n", "", "expected `}` to close @f, found the end of the file");
    refuses("global @g = i8 256", "256", "256 does not fit in i8");
    refuses("global @g = zero -1", "-1", "expected a number that is not negative, found `-1`");
    refuses("global @g\nglobal @g", "@g", "there is already a function or global `@g`");
    refuses(
        "global @g = zero 100000000",
        "@g",
        "an object of 100000000 bytes is over the limit of 67108864",
    );
    refuses_body("%x: i129", "return", "i129", "an integer has 1 to 128 bits");
    refuses_body(
        "%x: i8",
        "%y: i8 = addd %x, 1",
        "addd",
        "unknown operation `addd`; did you mean `add`?",
    );
    refuses_body(
        "",
        "%y: i8 = 5",
        "5",
        "unknown operation `5`; to assign a constant, write `copy 5`",
    );
    refuses_body("", "print # 1", "#", "unexpected character `#`");
}

#[test]
fn names_must_resolve() {
    refuses_body(
        "%count: i8",
        "print %cuont|return",
        "%cuont",
        "there is no value `%cuont`; did you mean `count`?",
    );
    refuses_body("", "jump nowhere", "nowhere", "there is no block `nowhere`");
    refuses_body("", "%x = copy i8 1|return", "%x", "`%x` needs a type, as in `%x: i32`");
    refuses_body(
        "",
        "print 1|return",
        "1",
        "nothing gives this constant a type; write one, as in `i32 7`",
    );
    refuses_body("%x: i8", "%x: i16 = copy 1|return", "%x", "this has type i8 elsewhere, not i16");
}

#[test]
fn blocks_must_be_well_formed() {
    refuses_body("", "a:|print i8 1", "a", "block a does not end with a terminator");
    refuses_body(
        "",
        "return|return",
        "return",
        "this follows the block's terminator; start a new block with a label",
    );
    refuses_body(
        "",
        "a:|jump a",
        "jump a",
        "`jump` in a goes to the entry block, which may have no predecessors",
    );
    let phi = |inputs: &str| format!("a:|branch 1, b, b|b:|%x: i8 = phi {inputs}|return");
    refuses_body(
        "",
        &phi("[a: 1]"),
        "%x: i8 = phi [a: 1]",
        "this Φ has no input for an edge from `a`",
    );
    refuses_body("", &phi("[a: 1], [b: 2]"), "b", "no edge leads from `b` to this block");
    refuses_body(
        "",
        &phi("[a: 1], [a: 2], [a: 3]"),
        "a",
        "no further edge leads from `a` to this block",
    );
}

#[track_caller]
fn refuses_inst(params: &str, inst: &str, message: &str) {
    refuses_body(params, &format!("a:|{inst}|return"), inst, message);
}

#[test]
fn types_must_agree() {
    refuses_inst(
        "%x: i8, %y: i16",
        "%z: i8 = add %x, %y",
        "%z in a has %y of type i16 where `add` needs i8",
    );
    refuses_inst(
        "%p: ptr",
        "%z: ptr = add %p, %p",
        "%z in a has %z of type ptr where `add` needs an integer",
    );
    refuses_inst("%x: i8", "%z: i8 = add %x, 1, 2", "%z in a has 3 operands, but needs 2");
    refuses_inst("%x: i8", "%z: i8 = zext %x", "%z in a converts i8 to i8, but `zext` must widen");
    refuses_inst("%x: i8", "call @f()", "`call` in a has 0 arguments, but needs 1");
    refuses_inst(
        "%p: ptr",
        "call %p()",
        "`call` in a calls %p, which is not a function; use `call.indirect`",
    );
    let switch = "switch %x, b, [1: b], [1: b]";
    refuses_body(
        "%x: i8",
        &format!("a:|{switch}|b:|return"),
        switch,
        "`switch` in a has the case 1, which it already has",
    );
}

#[test]
fn graph_form_is_strict_ssa() {
    let params = "%c: i1, %m: mem";
    refuses_body(
        params,
        "a:|%c: i1 = not 1|return %m",
        "%c: i1 = not 1",
        "%c in a assigns %c again, but graph form is strict SSA",
    );
    refuses_body(
        params,
        "a:|branch %c, b, c|b:|%x: i1 = not %c|jump c|c:|%y: i1 = not %x|return %m",
        "%y: i1 = not %x",
        "%y in c uses %x, defined in b, which does not dominate c",
    );
    refuses_body(
        params,
        "a:|%x: i1 = not %y|%y: i1 = not %x|return %m",
        "%y: i1 = not %x",
        "%y in a depends on itself through %x, with no Φ between",
    );
}

#[test]
fn graph_form_has_one_memory() {
    let params = "%c: i1, %m: mem";
    refuses_body(
        params,
        "a:|print %c|return %m",
        "print %c",
        "`print` in a needs a memory state as its last operand in graph form",
    );
    refuses_body(
        params,
        "a:|%m1: mem = print %c, %m|return %m",
        "return %m",
        "`return` in a uses the memory state %m, but the current one is %m1",
    );
    refuses_body(
        params,
        "a:|%m1: mem = print %c, %m|%m2: mem = print %c, %m|return %m2",
        "%m2: mem = print %c, %m",
        "%m2 in a forks memory: no `sync` joins %m2 with %m1",
    );
    refuses_body(
        params,
        "a:|branch %c, b, c|b:|%m1: mem = print %c, %m|jump c|c:|return %m",
        "return %m",
        "`return` in c uses the memory state %m, but the current one depends on the path, so it needs a Φ",
    );
}

#[test]
fn a_try_is_for_one_operation_which_is_the_last_effect() {
    let body = |effects: &str| format!("a:|{effects}|try b, b|b:|return");
    refuses_body(
        "%x: i8",
        &body("check.bounds %x, 1|check.bounds %x, 2"),
        "check.bounds %x, 1",
        "`check.bounds` in a may trap too, but a block that ends in `try` has one fragile operation",
    );
    refuses_body(
        "%x: i8",
        &body("check.bounds %x, 1|print %x"),
        "print %x",
        "`print` in a follows the operation that is caught, which has to be the block's last effect",
    );
}

#[test]
fn purity_and_restrict_are_checked() {
    refuses(
        "pure func @f(%x: i8) -> i8 {\na:\nprint %x\nreturn %x\n}",
        "print %x",
        "`print` in a has an effect, but the function is pure",
    );
    refuses_inst("", "call.pure @f()", "`call.pure` in a calls @f, which is not declared pure");
    refuses_body(
        "%x: restrict i8",
        "return",
        "@f",
        "%x is `restrict`, which only a pointer can be",
    );
}

#[test]
fn a_class_keeps_the_methods_and_types_of_its_parent() {
    let with = |rest: &str| {
        format!("func @f() {{\nreturn\n}}\nfunc @g(%x: i8) {{\nreturn\n}}\nclass @A = @f\n{rest}")
    };
    refuses(&with("class @B extends @A = @g"), "@B", "@g overrides @f, whose types differ");
    refuses(&with("class @B extends @A"), "@B", "it has to list a method for each of the 1 of @A");
    refuses(
        &with("class @B extends @B"),
        "@B",
        "a class extends only a class that comes before it",
    );
    refuses(&with("class @B = @A"), "@A", "`@A` is not a function");
    refuses(
        &with("func @h(%p: ptr) {\na:\n%m: ptr = method %p, @A, 1\nreturn\n}"),
        "%m: ptr = method %p, @A, 1",
        "%m in a wants method 1 of a class that has 1, counted from 0",
    );
}

#[test]
fn types_stand_for_sizes_and_offsets() {
    let types = "type pair = {tag: i8, value: i64, flag: i1}\ntype table = [3: pair]\n";
    let with = |number: &str| format!("{types}global @g = i32 {number}");
    for (written, number) in [("sizeof pair", "24"), ("offsetof table.2.flag", "64")] {
        assert_eq!(
            parse(&with(written)).unwrap().to_string(),
            parse(&with(number)).unwrap().to_string()
        );
    }
    refuses(&with("offsetof table.3"), "table.3", "there is no member `3` here");
    refuses(
        &with("sizeof piar"),
        "piar",
        "no type `piar` is declared before this; did you mean `pair`?",
    );
    refuses("type t = {a: i8, a: i8}", "t", "the type `t` has two fields called `a`");
    refuses("type t = [4000000000: i64]", "t", "the type `t` has 4 GiB or more");
}

#[test]
fn damaged_text_never_panics() {
    let boundaries: Vec<usize> = EVERYTHING.char_indices().map(|(index, _)| index).collect();
    let mut refused = 0;
    for (index, &start) in boundaries.iter().enumerate() {
        for length in [1, 2, 5, 11, 30] {
            let end = boundaries.get(index + length).copied().unwrap_or(EVERYTHING.len());
            let damaged = [&EVERYTHING[..start], &EVERYTHING[end..]].concat();
            match parse(&damaged) {
                Ok(module) => {
                    assert_eq!(parse(&module.to_string()).unwrap().to_string(), module.to_string())
                }
                Err(error) => refused += usize::from(damaged.get(error.span).is_some()),
            }
        }
    }
    assert!(refused > boundaries.len());
}
