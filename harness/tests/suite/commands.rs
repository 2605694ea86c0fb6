//! `run`, `gen`, `opt`, `replay`, `list` and `completions`.

use serde_json::json;

use crate::binary::{phizz, phizz_on};

const DIVIDE: &str = "export func @divide(%a: i32, %b: i32) -> i32, i1 {
  print %a
  %q: i32 = sdiv %a, %b
  return %q, true
}";

const ENDLESS: &str = "export func @main() {\n  jump again\nagain:\n  jump again\n}";

#[test]
fn run_prints_output_and_then_results_on_every_engine() {
    for engine in ["interp", "cranelift", "native", "all"] {
        assert_eq!(
            phizz_on(&format!("run - --engine {engine} -- -7 0x2"), DIVIDE).expect(0).stdout,
            "-7\n=> -3, 1\n"
        );
        assert_eq!(
            phizz_on(&format!("run - --engine {engine} -- 5 0"), DIVIDE).expect(0).stdout,
            "5\n=> trap divide_by_zero\n"
        );
    }
}

#[test]
fn run_gives_json() {
    let json = phizz_on("run - --json -- 154 2", DIVIDE).expect(0).json();
    assert_eq!(
        (&json["output"], &json["results"], &json["trap"]),
        (&json!("154\n"), &json!(["77", "1"]), &json!(null))
    );
    assert_eq!(phizz_on("run - --json -- 1 0", DIVIDE).expect(0).json()["trap"], "divide_by_zero");
}

#[test]
fn run_calls_any_function_of_a_tiger_program() {
    let source = "let function f(a: int): int = if a < 10 then a * 2 else a - 1 in f(3) end";
    assert_eq!(phizz_on("run - --format tiger", source).expect(0).stdout, "=> 6\n");
    assert_eq!(
        phizz_on("run - --format tiger --function f -- 40", source).expect(0).stdout,
        "=> 39\n"
    );
}

#[test]
fn an_endless_program_stops_at_the_fuel_limit_on_every_engine() {
    for engine in ["interp", "cranelift", "native", "all"] {
        phizz_on(&format!("run - --fuel 100000 --engine {engine}"), ENDLESS)
            .expect(3)
            .says("runs out of fuel; --fuel raises the limit");
    }
    phizz("run examples/collatz.tig --fuel 10").expect(3);
    phizz("run examples/collatz.tig --fuel 100000").expect(0);
}

#[test]
fn a_segfault_in_native_code_is_reported() {
    let wild = "export func @main() {\n  store null, i8 1\n  return\n}";
    phizz_on("run - --engine native", wild)
        .expect(1)
        .says("crash in x64: @main() crashes: SIGSEGV");
    phizz_on("run -", wild).expect(3).says("is undefined: it accesses memory at or near null");
}

#[test]
fn a_wide_type_runs_on_the_interpreter_alone() {
    let wide = "export func @main() -> i65 {\n  %x: i65 = shl 1, 63\n  return %x\n}";
    let ran = phizz_on("run -", wide)
        .expect(0)
        .says("left out cranelift and native code, since no register holds i65");
    assert_eq!(ran.stdout, "=> 9223372036854775808\n");
    phizz_on("run - --engine native", wide).expect(2).says("only --engine interp");
}

#[test]
fn gen_prints_a_program_that_passes_its_own_runs() {
    for format in ["ssa", "tiger"] {
        let text = phizz(&format!("gen --seed 9 --emit {format}")).expect(0).stdout;
        assert_eq!(phizz(&format!("gen --seed 9 --emit {format}")).stdout, text);
        assert_ne!(phizz(&format!("gen --seed 10 --emit {format}")).stdout, text);
        assert_eq!(
            phizz_on(&format!("replay - --format {format}"), &text).expect(0).stdout,
            "1 passed, 0 failed, 0 unsupported\n"
        );
        assert_eq!(
            phizz_on(&format!("opt - --format {format} --emit {format}"), &text).expect(0).stdout,
            text
        );
    }
}

#[test]
fn optimized_text_runs_like_its_source() {
    for seed in 0..10 {
        let source = phizz(&format!("gen --seed {seed}")).stdout;
        let optimized =
            phizz_on("opt - --passes copy-prop,gvn,const-prop,branch-fold,dce", &source)
                .expect(0)
                .stdout;
        assert!(optimized.contains("%mem: mem"));
        phizz_on("replay -", optimized).expect(0);
    }
}

#[test]
fn opt_shows_addressing_modes_immediates_and_fused_branches() {
    let source = "export func @f(%p: ptr, %i: i64, %x: i32) -> i32 {
      %scaled: i64 = shl %i, 2
      %q: ptr = ptradd %p, %scaled
      %r: ptr = ptradd %q, 8
      %y: i32 = load %r
      %sum: i32 = add %x, %y
      %small: i1 = slt %sum, 100
      branch %small, yes, no
    yes:
      return %sum
    no:
      return 0
    }";
    let asm = phizz_on("opt - --emit asm", source).expect(0).stdout;
    assert!(
        asm.contains("add edx, [rdi+rsi*4+8]")
            && asm.contains("cmp edx, 0x64")
            && asm.contains("jge .L0")
            && !asm.contains("set"),
        "{asm}"
    );
}

#[test]
fn replay_fails_a_wrong_statement() {
    let ran = phizz_on(
        "replay - --json",
        format!("; run: @divide(6, 2) => 4, true output \"6\\n\"\n{DIVIDE}"),
    )
    .expect(1);
    assert_eq!(
        ran.says("should give `4, 1 output \"6\\n\"`, but the interpreter gives `3, 1").json(),
        json!({"passed": 0, "failed": 1, "unsupported": 0})
    );
    phizz_on("replay -", DIVIDE).expect(3).says("it states no run");
}

#[test]
fn list_puts_the_name_first() {
    let names = |what: &str| -> Vec<String> {
        phizz(&format!("list {what}"))
            .expect(0)
            .stdout
            .lines()
            .map(|line| line.split(' ').next().unwrap().to_owned())
            .collect()
    };
    assert!(names("passes").iter().eq(phizz_passes::optimize::PASSES.iter().map(|pass| pass.name)));
    assert!(
        ["memory", "calls"].iter().all(|feature| names("features").contains(&feature.to_string()))
    );
}

#[test]
fn completions_know_the_passes() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(phizz(&format!("completions {shell}")).expect(0).stdout.contains("phi-simplify"));
    }
}
