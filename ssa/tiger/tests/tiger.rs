//! Tests parsing, checking and printing Tiger. The files in `corpus/` test what programs compute.

use phizz_tiger::{lower, parse};

#[test]
fn printing_keeps_the_tree() {
    for source in [
        "(1 + 2) * 3 - (4 - 5) / -(6)",
        "(1 < 2) = (3 & 4 | 5)",
        "-(-9223372036854775808)",
        "(if 1 then 2 else 3) + 4",
        "if 1 then (if 2 then a := 1) else a := 2",
        "if 1 then (while 2 do if 3 then break) else ()",
        r#"print("a\n\"\\\001")"#,
    ] {
        assert_eq!(parse(source).unwrap().to_string().trim_end(), source);
    }
}

#[track_caller]
fn refuses(source: &str, pointed_at: &str, message: &str) {
    let error = parse(source)
        .and_then(|program| lower(&program))
        .err()
        .expect("the source should be refused");
    assert_eq!((&source[error.span], &*error.message), (pointed_at, message));
}

#[test]
fn syntax_errors_name_the_cause() {
    refuses("1 + /* a /* b */", "/*", "this comment is never closed");
    refuses("1 < 2 < 3", "<", "comparisons do not chain; add parentheses");
    refuses("9223372036854775808", "9223372036854775808", "this does not fit in 64 bits, signed");
    refuses("let type p = {x: int} in end", "{", "records are not supported");
    refuses("let var a := 1 in a a end", "a", "expected `;` or `end`, found `a`");
}

#[test]
fn type_errors_name_the_cause() {
    refuses(
        "let var total := 1 in totl end",
        "totl",
        "there is no variable or function `totl`; did you mean `total`?",
    );
    refuses("if 1 then 2", "2", "expected no value, but this gives an int");
    refuses("1 + ()", "()", "expected a value, but this has none");
    refuses(
        "for i := 0 to 1 do i := 2",
        "i",
        "a `for` counter or a top-level array cannot be assigned",
    );
    refuses(
        "while 1 do let function f() = break in f() end",
        "break",
        "this `break` is not in a loop",
    );
    refuses("function f(a: int) = f(1, 2)", "f", "`f` takes 1 argument, not 2");
    refuses(
        "let type a = array of int type b = array of int var x: a := b[1] of 0 in end",
        "b[1] of 0",
        "expected an array of type `a`, but this gives an array of type `b`",
    );
}
