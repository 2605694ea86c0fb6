//! What a pass's author looks with: drawings, logs, and a value's history.

use std::process::{Command, Stdio};

use crate::binary::{command, finish, phizz, phizz_on, root};

const FIBONACCI: &str = "opt examples/fibonacci.ssa";
const ALL: &str = "opt harness/tests/analyses/all.ssa";

const SUMS: &str = "export func @f(%a: i32) -> i32 {
  %one: i32 = copy 1
  %x: i32 = add %a, %one
  %y: i32 = add %a, 1
  %z: i32 = mul %x, %y
  return %z
}";

#[test]
fn a_cfg_is_drawn_in_each_format() {
    let drawn = |format| phizz(&format!("{FIBONACCI} --emit {format}")).expect(0).stdout;
    assert!(drawn("dot").contains("n1 -> n2 [label=\"true\""));
    assert!(drawn("vcg").contains("edge: { sourcename: \"n1\" targetname: \"n2\" label: \"true\""));
    assert!(drawn("svg").starts_with("<svg") && drawn("svg").contains("-&gt; i64"));
    assert!(drawn("tikz").starts_with("\\begin{tikzpicture}") && !drawn("tikz").contains('%'));
}

#[test]
fn a_graph_with_more_paths_than_can_be_counted_is_drawn() {
    let diamond = |n| format!("b{n}:\nbranch %c, a{n}, b{0}\na{n}:\njump b{0}\n", n + 1);
    let diamonds: String = (0..60).map(diamond).collect();
    let text = format!(
        "func @f(%c: i1) {{\njump b0\n{diamonds}b60:\nbranch %c, b0, out\nout:\nreturn\n}}"
    );
    let svg = phizz_on("opt - --emit svg", &text).expect(0).stdout;
    assert_eq!(svg.matches("marker-start").count(), 1, "only the back edge points up");
}

#[test]
fn a_quoted_name_stays_inside_its_label() {
    for format in ["dot", "vcg"] {
        let drawn = phizz_on(&format!("opt - --emit {format}"), "func @\"a b\"() {\nreturn\n}");
        assert!(drawn.expect(0).stdout.contains(r#"@\"a b\""#));
    }
}

#[test]
fn a_dependence_graph_has_an_arrow_for_each_operand() {
    let dot =
        phizz_on("opt - --passes construct --graph dependences --emit dot", SUMS).expect(0).stdout;
    let arrows = Vec::from_iter(
        dot.lines()
            .filter(|line| line.contains("[label=\"\""))
            .map(|line| line.trim().replace("[label=\"\", ", "[")),
    );
    let expected = [
        "n0 -> n5 [color=red]",
        "n0 -> n2 [color=black]",
        "n1 -> n2 [color=black]",
        "n0 -> n3 [color=black]",
        "n2 -> n4 [color=black]",
        "n3 -> n4 [color=black]",
        "n4 -> n5 [color=black]",
        "n0 -> n5 [color=blue]",
    ];
    assert_eq!(arrows, expected, "{dot}");
}

#[test]
fn each_stage_of_the_back_end_is_printed_and_drawn() {
    assert!(
        phizz_on("opt - --after select", SUMS).expect(0).stdout.contains("%z = imul.32 %x, %y")
    );
    assert!(phizz_on("opt - --after allocate", SUMS).expect(0).stdout.contains("%z:"));
    for stage in ["select", "allocate", "deconstruct", "moves"] {
        let svg = phizz(&format!("{ALL} --after {stage} --graph dependences --emit svg"))
            .expect(0)
            .stdout;
        assert!(svg.contains("stroke=\"purple\"") && svg.contains("call @halve"), "{svg}");
    }
    phizz_on("opt - --after select --emit llvm", SUMS).expect(2).says("no other format");
}

#[test]
fn history_names_each_stage_that_touched_a_value() {
    let history =
        |name| phizz_on(&format!("opt - --passes copy-prop,dce,gvn --history {name}"), SUMS);
    assert_eq!(
        history("%x").expect(0).stdout,
        "input      had b0: %x: i32 = add %a, %one\ncopy-prop  changed b0: %x: i32 = add %a, 1\n"
    );
    assert_eq!(
        history("@f:%y").expect(0).stdout,
        "input      had b0: %y: i32 = add %a, 1\ngvn        replaced by %x\n"
    );
    history("%ome").expect(2).says("`%one`");
}

#[test]
fn a_log_class_is_a_stage() {
    let ran = phizz_on("opt - --passes copy-prop,gvn --log gvn=debug", SUMS)
        .expect(0)
        .says("DEBUG stage{name=gvn}")
        .says("changed @f");
    assert!(!ran.stderr.contains("copy-prop"), "{}", ran.stderr);
    let mut by_variable = command("opt - --passes copy-prop,gvn");
    by_variable.env("PHIZZ_LOG", "trace,gvn=off");
    assert!(
        !finish(by_variable, SUMS).expect(0).says("%x: i32 = add %a, 1").stderr.contains("gvn")
    );
    phizz_on("opt - --log gnv=debug", SUMS).expect(2).says("no stage `gnv`");
    phizz_on("opt - --log loud", SUMS).expect(2).says("not a level");
}

#[test]
fn stopping_does_no_harm_with_no_debugger() {
    phizz_on("opt - --passes copy-prop --history %x --stop", SUMS)
        .expect(0)
        .says("copy-prop has edited %x: i32 = add %a, 1");
}

#[test]
#[ignore = "needs gdb"]
fn gdb_stops_inside_the_pass_and_prints_a_node() {
    let file = tempfile::NamedTempFile::with_suffix(".ssa").unwrap();
    std::fs::write(&file, SUMS).unwrap();
    let mut gdb = Command::new("timeout");
    gdb.args(["--signal=KILL", "300", "gdb"]);
    // The first stop is in `construct`, which renames the operands.
    let script = [
        "run",
        "continue",
        "backtrace",
        "set language c",
        "call ((void (*)(unsigned)) phizz_node)(2)",
    ];
    gdb.args(["--batch", "--nx"]).args(script.into_iter().flat_map(|line| ["-ex", line]));
    gdb.args([
        "--args",
        env!("CARGO_BIN_EXE_phizz"),
        "opt",
        "--passes=copy-prop",
        "--history=%x",
        "--stop",
    ])
    .arg(file.path());
    gdb.current_dir(root()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let ran = finish(gdb, "");
    assert!(
        ran.stdout.contains("SIGTRAP") && ran.stdout.contains("copy_prop"),
        "{}\n{}",
        ran.stdout,
        ran.stderr
    );
    assert_eq!(ran.stderr.matches("%x: i32 = add %a, 1").count(), 2, "{}", ran.stderr);
}
