//! `prove edit` gives each kind of edit its right verdict, or none.

use std::fs;

use crate::binary::{Ran, phizz, root};

/// Each pair in `tests/verdicts` states its verdict, and perhaps some words of the message. `unknown` stands for
/// `bounded` too.
#[test]
fn each_pair_gets_the_verdict_that_it_states() {
    let mut wrong = Vec::new();
    for entry in fs::read_dir(root().join("harness/tests/verdicts")).unwrap() {
        let path = entry.unwrap().path();
        let (text, ran) = (
            fs::read_to_string(&path).unwrap(),
            phizz(&format!("prove edit --bound 1000 {}", path.display())).expect(1),
        );
        let answers: Vec<&str> = ran.stdout.split("\n  @src_").skip(1).collect();
        let stated: Vec<&str> =
            text.lines().filter_map(|line| line.strip_prefix("; verdict ")).collect();
        assert_eq!(answers.len(), stated.len(), "{}", ran.stdout);
        for (answer, stated) in answers.into_iter().zip(stated) {
            let parts: Vec<&str> = stated.splitn(3, ": ").collect();
            let is_right = answer.replace("bounded", "unknown").starts_with(&parts[..2].join(": "));
            wrong.extend(
                (!is_right || !answer.contains(parts.get(2).unwrap_or(&"")))
                    .then(|| format!("{stated}\n{answer}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

fn prove(extension: &str, texts: &[&str], flags: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let write = |(index, text): (usize, &&str)| {
        let path = folder.path().join(format!("{index}.{extension}"));
        fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    phizz(&format!(
        "prove edit {flags} {}",
        texts.iter().enumerate().map(write).collect::<Vec<_>>().join(" ")
    ))
}

/// The verdict on `text` with `old` made `new`.
fn edited(extension: &str, text: &str, old: &str, new: &str) -> Ran {
    assert!(text.contains(old));
    prove(extension, &[text, &text.replacen(old, new, 1)], "")
}

#[test]
fn one_file_needs_a_target_for_each_source() {
    let function = |name: &str| format!("define i8 @{name}() {{\n  ret i8 1\n}}\n");
    let both = function("src") + &function("tgt");
    assert_eq!(
        prove("ll", &[&both], "").expect(0).stdout,
        "proved: for every input, by induction\n"
    );
    prove("ll", &[&(both.clone() + &function("src_x"))], "")
        .expect(2)
        .says("has `@src_x`, and no `@tgt_x`");
    prove("ll", &[&(both + &function("tgt2"))], "").expect(2).says("has `@tgt2`, and no `@src2`");
    prove("ll", &[&function("f")], "").expect(2).says("has no `@src` and `@tgt`");
}

#[test]
fn what_is_unsupported_is_named_with_its_line_and_hides_no_other_function() {
    let text =
        "define i8 @f() {\n  ret i8 1\n}\ndefine void @g() {\n  fence seq_cst\n  ret void\n}\n";
    let json = prove("ll", &[text, text], "--json").expect(3).json();
    assert_eq!(
        json["unmodelled"],
        "line 5 of the edit: what other threads see of this `fence` is not modelled"
    );
    edited("ll", text, "i8 1", "i8 2").expect(1);
    let pair = "define void @h(ppc_fp128 %v) {\n  ret void\n}\n";
    let both = format!("{pair}{text}");
    assert!(prove("ll", &[&both, &both], "").expect(3).stdout.contains("line 1 of the"));
    edited("ll", &both, "i8 1", "i8 2").expect(1);
}

#[test]
fn a_counterexample_gives_its_poison_and_its_globals() {
    let text = "@g = global i8 0\ndefine i8 @f(i8 %a) {\n  %v = load i8, ptr @g\n  %z = and i8 %a, 0\n  ret i8 %v\n}\n";
    let found = |new: &str| {
        prove("ll", &[text, &text.replace("ret i8 %v", new)], "--json").expect(1).json()["counterexample"].clone()
    };
    let poisoned = found("%r = or i8 %v, %z\n  ret i8 %r");
    assert_eq!((&poisoned["args"][0], &poisoned["after"]), (&"poison".into(), &"poison".into()));
    assert!(found("ret i8 0")["world"][0].as_str().unwrap().starts_with("@g: at 0 i8 "));
}

#[test]
fn a_lone_main_is_called_once_with_any_argc() {
    let text = "@n = global i32 5\ndefine i32 @main(i32 %argc, ptr %argv) {\n  %v = load i32, ptr @n\n  %r = add i32 %v, %argc\n  ret i32 %r\n}\n";
    edited("ll", text, "%v, %argc", "5, %argc").expect(0);
    edited("ll", text, "%v, %argc", "%v, 1").expect(1);
}

#[test]
fn an_export_may_go_only_if_its_linkage_says_so() {
    let (kept, spare) =
        ("define i8 @f() {\n  ret i8 1\n}\n", "define linkonce_odr i8 @g() {\n  ret i8 2\n}\n");
    prove("ll", &[&[kept, spare].concat(), kept], "").expect(0);
    prove("ll", &[&[kept, &spare.replace("linkonce_odr", "")].concat(), kept], "")
        .expect(2)
        .says("@g is exported before");
}

#[test]
fn a_function_that_escapes_is_not_taken_for_unused() {
    let text = "define internal i8 @callback() {\n  ret i8 1\n}\ndefine ptr @f() {\n  ret ptr @callback\n}\n";
    edited("ll", text, "i8 1", "i8 2").expect(1);
}

#[test]
fn a_function_with_a_name_from_the_c_library_is_not_held_to_its_body() {
    let text = "define i32 @abs(i32 %a) {\n  ret i32 0\n}\n";
    assert!(
        edited("ll", text, "i32 %a", "i32 noundef %a").expect(3).stdout.contains("`@abs` implies")
    );
}

#[test]
fn our_own_format_has_any_caller_too() {
    let text = "export global @g = i32 0\nglobal @n = i32 0\nexport func @f() -> i32 {\n  %g: i32 = load @g\n  %n: i32 = load @n\n  \
        %m: i32 = add %n, 1\n  store @n, %m\n  %r: i32 = add %g, %n\n  return %r\n}\n";
    edited("ssa", text, "add %g, %n", "add %n, %g").expect(0);
    edited("ssa", text, "add %g, %n", "copy %n").expect(1);
    edited("ssa", text, "add %g, %n", "copy %g").expect(1);
}

#[test]
fn an_offset_in_bril_does_not_wrap() {
    let text = "@main {\n  n: int = const 1;\n  p: ptr<int> = alloc n;\n  k: int = const 0;\n  q: ptr<int> = ptradd p k;\n  store q n;\n  free p;\n}\n";
    edited("bril", text, "const 0", "const -2305843009213693952").expect(3);
    edited("bril", text, "store q", "store p").expect(0);
}

#[test]
fn an_export_that_the_loader_may_replace_is_not_held_to_its_body() {
    let text = "define i8 @g() {\n  ret i8 1\n}\ndefine i8 @f() {\n  %r = call i8 @g()\n  ret i8 %r\n}\n\
        !llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"SemanticInterposition\", i32 1}\n";
    edited("ll", text, "ret i8 %r", "ret i8 1").expect(1);
    edited("ll", &text.replace("i32 1}", "i32 0}"), "ret i8 %r", "ret i8 1").expect(0);
}

#[test]
fn what_no_call_shows_is_not_proved_away() {
    let constructors = "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @f, ptr null }]\n";
    let text = "@g = internal global i8 0\ndefine void @f() {\n  ret void\n}\ndefine ptr @address() {\n  ret ptr @g\n}\n";
    edited("ll", &[constructors, text].concat(), constructors, "").expect(3);
    assert!(
        edited("ll", text, "internal global", "internal thread_local global")
            .expect(3)
            .stdout
            .contains("`thread_local`")
    );
}
