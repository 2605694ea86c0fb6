//! `phizz reduce`

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::binary::{Ran, command, finish, phizz, phizz_on};
use crate::scratch::Scratch;

/// A generated program, in a folder of its own and under a name that a shell would split.
fn generated(flags: &str, extension: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("it's a $(case).{extension}"));
    std::fs::write(&path, phizz(&format!("gen {flags}")).expect(0).stdout).unwrap();
    (folder, path)
}

fn reduce(path: &PathBuf, arguments: &[&str]) -> Ran {
    let mut reduce = command("reduce");
    reduce.arg(path).args(arguments);
    finish(reduce, "")
}

#[test]
fn an_outside_command_decides_and_the_result_still_runs() {
    let (_folder, path) = generated("--seed 1", "ssa");
    let original = std::fs::read_to_string(&path).unwrap();
    let json = reduce(&path, &["--test", "grep -q ' = mul '", "--json"]).expect(0).json();
    let reduced = std::fs::read_to_string(path.with_extension("reduced.ssa")).unwrap();
    assert!(json["instructions"] == 2 && reduced.contains(" = mul "), "{reduced}");
    phizz_on("replay -", reduced).expect(0);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), original);
}

#[test]
fn a_structured_program_shrinks_as_source() {
    let fails = |(_, path): &(TempDir, PathBuf)| {
        let source = std::fs::read_to_string(path).unwrap();
        phizz_on("replay - --format tiger --plant swapped-compare", source).status == 1
    };
    let mut programs = (1..50).map(|seed| generated(&format!("--seed {seed} --emit tiger"), "tig"));
    let (_folder, path) = programs.find(fails).unwrap();
    let reduced = reduce(&path, &["--plant", "swapped-compare", "-o", "-"])
        .expect(0)
        .says("in select")
        .stdout;
    assert!(reduced.lines().count() < 15, "{reduced}");
    phizz_on("replay - --format tiger", &reduced).expect(0);
    phizz_on("replay - --format tiger --plant swapped-compare", &reduced).expect(1);
}

#[test]
fn a_counterexample_from_the_prover_becomes_the_input() {
    let program = "; phizz: passes=dce,const-prop prove=yes
        ; run: @f(0)
        export func @f(%x: i32) -> i32 {
          %key: i32 = xor %x, 0x12345
          %hit: i1 = eq %key, 0x6789A
          %minus: i32 = sub 0, %x
          %r: i32 = select %hit, %minus, 0
          return %r
        }";
    phizz_on("replay - --plant subtraction-commutes", program)
        .expect(1)
        .says("refuted-proof in const-prop");
    let reduced = phizz_on("reduce - --plant subtraction-commutes", program).expect(0).stdout;
    assert!(
        reduced.starts_with("; phizz: passes=const-prop\n") && !reduced.contains("select"),
        "{reduced}"
    );
}

#[test]
fn a_drill_shrinks_to_the_moves_that_matter() {
    let move_problem = "; resolve: want a=7 b=c c=d d=b [8].32=a e=e; scratch t u\n";
    let json = phizz_on("reduce - --json --plant moves-in-order", move_problem).expect(0).json();
    assert_eq!((&json["kind"], &json["instructions"]), (&"refuted-proof".into(), &2.into()));
}

#[test]
fn what_cannot_be_reduced_says_why() {
    let (_folder, path) = generated("--seed 1", "ssa");
    reduce(&path, &[]).expect(2).says("does not fail");
    reduce(&path, &["--test", "false"]).expect(2).says("does not fail");
    reduce(&path, &["--test", "./no-such-command"])
        .expect(2)
        .says("cannot start")
        .says("no-such-command");
    reduce(&path, &["--test", "sleep 60; true", "--timeout", "50ms"])
        .expect(2)
        .says("did not finish");
    let link = path.with_file_name("link.ssa");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    reduce(&path, &["--test", "true", "-o", link.to_str().unwrap()])
        .expect(2)
        .says("never overwritten");
    assert!(!path.with_extension("reduced.ssa").exists());
}

#[test]
fn an_interrupted_reduction_leaves_its_best_case() {
    for signal in [Signal::INT, Signal::KILL] {
        let (_folder, path) = generated("--seed 1", "ssa");
        let mut child = command("reduce")
            .arg(&path)
            .args(["--test", "sleep 0.2; grep -q ' = mul '"])
            .spawn()
            .unwrap();
        assert!(
            BufReader::new(child.stderr.as_mut().unwrap())
                .lines()
                .any(|line| line.unwrap().ends_with(" left"))
        );
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap();
        let best = std::fs::read_to_string(path.with_extension("reduced.ssa")).unwrap();
        assert!(best.contains(" = mul ") && best.len() < std::fs::read(&path).unwrap().len());
        phizz_on("replay -", best).expect(0);
    }
}

#[test]
fn a_file_that_states_no_input_stays_defined() {
    let program = "export func @f(%x: i8) -> i8 {\n%y: i8 = or %x, 1\n%r: i8 = udiv.unchecked 100, %y\nreturn %r\n}";
    let mut reduce = command("reduce - --test");
    reduce.arg("grep -q udiv");
    phizz_on("replay -", finish(reduce, program).expect(0).stdout).expect(0);
}

#[test]
fn a_file_with_no_stated_input_is_run_as_before() {
    let program = "export func @other(%x: i8) -> i8 {\n%y: i8 = add %x, 1\nreturn %y\n}
        export func @main() -> i8 {\n%y: i8 = mul 6, 7\nreturn %y\n}";
    let mut reduce = command("reduce - --test");
    reduce.arg(format!(
        "f() {{ '{}' run \"$1\" | grep -qx '=> 42'; }}; f",
        env!("CARGO_BIN_EXE_phizz")
    ));
    let reduced = finish(reduce, program).expect(0).stdout;
    assert!(reduced.contains("return 42") && !reduced.contains("@other"), "{reduced}");
}

/// Without any one of its instructions the loop is unrolled, and `sccp` has no Φ to get wrong.
#[test]
fn a_case_that_would_be_folded_away_shrinks_by_a_detour() {
    let program = "; run: @f() => 1

        global @g0 = zero 1

        export func @f() -> i16 {
        b0:
          jump b6
        b1:
          %v0: i8 = and %v12, 1
          %v1: i8 = add %v0, 1
          %v2: i8 = and 1, %v1
          %v3: i1 = eq %v2, 0
          %v4: i8 = sext %v3
          %v5: i8 = xor %v11, %v4
          %v6: i8 = add %v13, -1
          jump b6
        b2:
          %v7: i1 = sge %v13, -1
          branch %v7, b4, b3
        b3:
          return %v9.1
        b4:
          %v8: i16 = zext %v5.1
          %v9: i16 = xor 1, %v8
          %v10: i8 = load @g0
          %v11: i8 = and %v10, %v0.1
          jump b1
        b5:
          jump b2
        b6:
          %v12: i8 = phi [b0: 1], [b1: 0]
          %v13: i8 = phi [b0: 4], [b1: %v6]
          %v0.1: i8 = phi [b0: unset], [b1: %v0]
          %v5.1: i8 = phi [b0: unset], [b1: %v5]
          %v9.1: i16 = phi [b0: unset], [b1: %v9]
          jump b5
        }";
    let test = format!(
        "sh -c '\"{}\" run \"$0\" --fuel 100000 --plant late-edge-ignored; test $? = 1'",
        env!("CARGO_BIN_EXE_phizz")
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stuck.ssa");
    std::fs::write(&path, program).unwrap();
    let json = reduce(&path, &["--test", &test, "--json"]).expect(0).json();
    assert!(json["instructions"].as_u64() <= Some(10), "{json}");
}

#[test]
fn a_test_that_ignores_its_argument_is_refused() {
    let scratch = Scratch::with(&[]);
    scratch.run("phizz gen --seed 1 > case.ssa").expect(0);
    for test in ["true", "grep -q mul case.ssa", "test -f"] {
        scratch.run(&format!("phizz reduce case.ssa --test '{test}'")).expect(2).says("empty file");
        assert!(!scratch.path("case.reduced.ssa").exists());
    }
    // This one accepts an empty file too, and yet tells candidates apart.
    scratch
        .run("phizz reduce case.ssa --test 'f() { [ ! -s $1 ] || grep -q mul $1; }; f'")
        .expect(0);
}

#[test]
fn an_interrupted_test_that_has_accepted_everything_leaves_the_original() {
    let script =
        "echo >> calls; [ $(wc -l < calls) -le 5 ] || { kill -TERM $(cat pid); sleep 600; }";
    let scratch = Scratch::with(&[("script", script)]);
    let line = "phizz gen --seed 1 > case.ssa; echo $$ > pid
                exec phizz reduce case.ssa --jobs 1 --test 'sh script'";
    scratch.run(line).expect(0).says("interrupted");
    assert_eq!(scratch.read("case.reduced.ssa"), scratch.read("case.ssa"));
}

#[test]
fn a_test_whose_answers_change_gives_no_result_without_the_bug() {
    for answer in [
        "[ $((n % 2)) = 1 ]",
        "[ $((n % 5)) != 0 ]",
        "[ $n -le 6 ]",
        "grep -q ' = mul ' $1 || [ $((n % 3)) = 0 ]",
    ] {
        let script = format!("echo >> calls; n=$(wc -l < calls); {answer}");
        let scratch = Scratch::with(&[("script", &script)]);
        let line = "for seed in $(seq 99); do
                      phizz gen --seed $seed --size 40 > case.ssa; grep -q ' = mul ' case.ssa && break
                    done
                    phizz reduce case.ssa --jobs 1 --json --test 'sh script'";
        assert_eq!(scratch.run(line).expect(3).says("flaky").json()["flaky"], true);
        assert!(scratch.read("case.reduced.ssa").contains(" = mul "), "{answer}");
    }
}
