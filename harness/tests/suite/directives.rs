//! A file's stated runs and settings are checked, or their mistake is named.

use crate::binary::{Ran, phizz_on};
use crate::scratch::Scratch;

const SSA: &str = "export func @main() -> i8 {\nreturn 1\n}\n";
const LLVM: &str = "define i32 @main() {\n  ret i32 1\n}\n";
const TIGER: &str = "let function f(x: int): int = x in f(1) end\n";
const BRIL: &str = "@main(n: int) {\n  print n;\n}\n";
const CLIF: &str = "function %f() -> i8 {\nblock0:\n  v0 = iconst.i8 1\n  return v0\n}\n";

fn replay(format: &str, text: String) -> Ran {
    phizz_on(&format!("replay - --format {format}"), text)
}

#[test]
fn a_misspelt_directive_is_an_error_at_its_line() {
    for line in [
        "; run: main() => 99",
        "; run: main()",
        "; run: main => 99",
        "; run: %main() == 99",
        "; run: => 99",
        ";; run: @main() => 99",
        "; Run: @main() => 99",
        "; RUN: @main() => 99",
        "; run @main()",
        "; run @main => 99",
        "; run; @main() -> 99",
        "; rnu: @main() => 99",
        "; runs: @main() => 99",
        ";; phizz: passes=gvn",
        "; Phizz: passes=gvn",
        "; phizz passes=gvn",
        "; phiz: passes=gvn",
        "; Resolve: want a=b",
        "; resolve want a=b",
        "; resolve: a=b b=a",
        "; ARGS: 1",
    ] {
        for (format, program) in [("ssa", SSA), ("llvm", LLVM)] {
            replay(format, format!("\n{line}\n{program}")).expect(2).says("<stdin>:2:");
        }
    }
    replay("ssa", SSA.replace("return 1", "return 1 ; run: @main() => 99"))
        .expect(2)
        .says("on a line of its own");
    for line in [
        "/* Run: @main() => 99 */",
        "/** run: @main() => 99 */",
        "/* run: @main() => 99\n*/",
        "/*\n * run: @main() => 99\n */",
    ] {
        replay("tiger", format!("{line}\n{TIGER}")).expect(2).says("`/* run: @f(1, 2) => 3 */`");
    }
    for line in ["# args: 1", "## ARGS: 1", "# ARGS 1", "# ARG: 1", "# ARGS: 1\n# ARGS: 2"] {
        replay("bril", format!("{line}\n{BRIL}")).expect(2).says("`ARGS:`");
    }
    for line in ["; Run: %f() == 99", "; RUN: %f() != 1", "; Print: %f()", "; rnu: %f() == 99"] {
        replay("clif", format!("{CLIF}; run: %f() == 1\n{line}\n")).expect(2).says("misspelt");
    }
    replay("clif", format!("; run: %f() == 99\n{CLIF}")).expect(2).says("after the function");
}

#[test]
fn prose_and_lit_lines_are_only_comments() {
    let comments = "; RUN: opt -passes='function(gvn)' -S < %s | grep '=>'
; RUN: %opt %s
; RUN: A=1 lli %s
; run: opt -S
; Run @main through the pass.
; run main() twice
; Run: the loop is taken once
; fun: none
;
; phizz found this with seed=1
; Resolve the branch.
; args: 2
";
    for (format, program) in [("ssa", SSA), ("llvm", LLVM)] {
        replay(format, format!("{comments}; run: @main() => 1\n{program}")).expect(0);
        replay(format, format!("{comments};run :  @main() => 2\n{program}")).expect(1);
    }
    replay("bril", format!("#\n# Args: n, a number\n#ARGS: 1\n{BRIL}")).expect(0);
    replay("clif", format!("{CLIF};; run: %f() == 2\n")).expect(1);
}

#[test]
fn a_replay_is_clean_only_if_every_file_passed() {
    let unsupported = "define void @main() {\n  call void asm \"nop\", \"\"()\n  ret void\n}\n";
    let wrong = format!("; run: @main() => 2\n{SSA}");
    let scratch = Scratch::with(&[("a.ssa", SSA), ("b.ll", unsupported), ("c.ssa", &wrong)]);
    scratch.run("phizz replay a.ssa").expect(0);
    let ran = scratch.run("phizz replay a.ssa b.ll").expect(3);
    assert_eq!(ran.stdout, "1 passed, 0 failed, 1 unsupported\n");
    scratch.run("phizz replay .").expect(1);
}
