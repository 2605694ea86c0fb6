//! Bad input gets exit status 2 and its cause. Input that is merely untidy gets the usual answer.

use phizz_tiger::MAX_NESTING;

use crate::binary::{command, finish, phizz, phizz_on, root};

#[test]
fn an_error_shows_file_line_column_source_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("bad.ssa"),
        "func @f(%x: i8) -> i16 {\r\n\treturn %x\r\n}\r\n",
    )
    .unwrap();
    for arguments in ["run bad.ssa", "opt bad.ssa", "replay bad.ssa"] {
        let mut command = command(arguments);
        command.current_dir(folder.path());
        finish(command, "")
            .expect(2)
            .says("bad.ssa:2:2")
            .says("return %x")
            .says("has %x of type i8 where `return` needs i16");
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    for (path, format) in [("examples/fibonacci.ssa", "ssa"), ("examples/collatz.tig", "tiger")] {
        let clean = std::fs::read_to_string(root().join(path)).unwrap();
        let utf16: Vec<u8> =
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            format!("\u{feff}{clean}"),
            clean.replace(' ', "\t"),
            clean.trim_end().to_owned(),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(
                phizz_on(&format!("run - --format {format}"), bytes).expect(0).stdout,
                phizz(&format!("run {path}")).stdout
            );
        }
    }
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    phizz("opt examples/fibonacci.ssa --passes dce,cosnt-prop")
        .expect(2)
        .says("a similar value exists: 'const-prop'");
    phizz("fuzz --without memroy").expect(2).says("a similar value exists: 'memory'");
    phizz("run examples/fibonacci.ssa --function fibonaci")
        .expect(2)
        .says("did you mean `fibonacci`?");
    phizz_on("opt -", "; phizz: passes=gnv\n")
        .expect(2)
        .says("<stdin>:1:10")
        .says("did you mean `gvn`?");
}

#[test]
fn wrong_arguments_are_named() {
    phizz("run examples/fibonacci.ssa -- 1 2")
        .expect(2)
        .says("@fibonacci(i32) takes 1 argument, not 2");
    phizz("run examples/fibonacci.ssa -- 4294967296")
        .expect(2)
        .says("4294967296 does not fit in i32");
    phizz("run examples/fibonacci.ssa -- 1.5").expect(2).says("`1.5` is not a whole number");
    phizz("fuzz --without structured,variables,ssa,kernels,sheets,miniatures")
        .expect(2)
        .says("without every source");
    phizz("fuzz --cases 1 --out README.md/findings")
        .expect(2)
        .says("cannot write to README.md/findings");
}

#[test]
fn a_file_that_cannot_be_run_is_named() {
    phizz("run missing.ssa").expect(2).says("cannot read missing.ssa");
    phizz("run Cargo.toml").expect(2).says("cannot tell the format of Cargo.toml");
    phizz("replay sandbox").expect(2).says("`.clif` file to run in sandbox");
    phizz_on("run -", "").expect(2).says("no function to run");
    phizz_on("run -", [0x7F, b'E', b'L', b'F', 0, 0xFF]).expect(2).says("unexpected character");
}

#[test]
fn a_file_over_the_limit_is_refused() {
    phizz("run /dev/zero --format ssa").expect(2).says("over the limit of 64 MiB");
}

#[test]
fn nesting_is_limited_and_works_up_to_the_limit() {
    let shapes: [fn(usize) -> String; 4] = [
        |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth)),
        |depth| format!("1{}", "*1".repeat(depth)),
        |depth| format!("{}1", "if 0 then 0 else ".repeat(depth)),
        |depth| {
            format!("{}1{}", "let function f(): int = ".repeat(depth), " in f() end".repeat(depth))
        },
    ];
    for shape in shapes {
        assert_eq!(
            phizz_on("run - --format tiger", shape(MAX_NESTING - 2)).expect(0).stdout,
            "=> 1\n"
        );
        phizz_on("run - --format tiger", shape(100_000))
            .expect(2)
            .says("expressions nest more than 1000 deep");
    }
}

#[test]
fn a_program_whose_forked_effects_conflict_decides_nothing() {
    let text = "export global @a = i8 0
        export func @main(%m: mem) -> i8 {
          %m1: mem = store @a, i8 1, %m
          %m2: mem = store @a, i8 2, %m
          %m3: mem = sync %m1, %m2
          return 0, %m3
        }";
    phizz_on("run - --format ssa", text).expect(3).says("depends on the order of effects");
}
