//! `check --backend`, on `llc` and on Cranelift. A test is skipped, with a message, if a program that it needs is missing.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

use crate::binary::root;
use crate::scratch::Scratch;

const TARGETS: [&str; 3] = ["x86_64", "aarch64", "riscv64"];

const LLC: &str = "llc-22 -O2 -filetype=obj";
/// A back end that shifts in zeros where it should shift in the sign.
const SPOILED: &str = "llc-22 -O2 | sed s/sarq/shrq/ | llvm-mc-22 -triple=x86_64 -filetype=obj";

/// Whether LLVM is here, and whatever else it takes to run code for `target`.
pub(crate) fn can_run(target: &str) -> bool {
    let qemu = (target != std::env::consts::ARCH).then(|| format!("qemu-{target}"));
    let is_here = |program: &String| {
        std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .any(|it| it.join(program).is_file())
    };
    let missing =
        ["llc-22", "llvm-mc-22"].map(String::from).into_iter().chain(qemu).find(|it| !is_here(it));
    // The test harness would hide what `eprintln!` writes.
    let message =
        missing.iter().map(|it| format!("skipping a test of {target}: there is no {it}\n"));
    std::io::stderr().write_all(String::from_iter(message).as_bytes()).unwrap();
    missing.is_none()
}

/// LLVM gets some floats wrong, as docs/found.md shows, so most checks here leave them out.
fn check(command: &str, target: &str, flags: &str) -> String {
    format!(
        "phizz check --backend '{command}' --format llvm --target {target} --seed 1 --json {flags}"
    )
}

#[track_caller]
fn assert_clean(line: &str) {
    let verdict = Scratch::with(&[]).run(line).expect(0).json();
    assert!(verdict["comparisons"].as_u64().unwrap() > 500, "{verdict}");
}

#[test]
fn llc_gives_no_false_alarm() {
    for target in TARGETS.into_iter().filter(|target| can_run(target)) {
        for flags in ["-O0", "-O2", "-O1 -relocation-model=pic", "-O1 -code-model=large"] {
            assert_clean(&check(
                &format!("llc-22 {flags} -filetype=obj"),
                target,
                "--cases 64 --without floats",
            ));
        }
    }
}

#[test]
#[ignore = "needs clang 22 and LLVM 14"]
fn nor_do_clang_an_old_llc_or_a_vector_unit() {
    for (command, target) in [
        ("clang-22 -O2 -c -x ir - -o -", "x86_64"),
        ("clang-22 --target=aarch64-linux-gnu -march=armv9-a -O3 -c -x ir - -o -", "aarch64"),
        ("llc-14 -filetype=obj", "x86_64"),
        (
            "llc-22 -mattr=+sve -aarch64-sve-vector-bits-min=256 -aarch64-sve-vector-bits-max=256 -filetype=obj",
            "aarch64",
        ),
        ("llc-22 -mattr=+m,+d,+c,+v,+zvl256b,+relax -filetype=obj", "riscv64"),
    ] {
        assert_clean(&check(command, target, "--cases 64 --without floats"));
    }
}

/// With no extensions, RISC-V calls a helper for all of this. x86-64 passes one float on the stack, and returns it in x87.
#[test]
fn the_helpers_that_back_ends_call_are_supplied() {
    let program = |ty: &str| {
        format!(
            "; run: @f(7, 2)\n; run: @f(-100000000000, 3)
export func @f(%m: i64, %n: i64) -> i64 {{
  %wide: i128 = sext %m
  %by: i128 = sext %n
  %square: i128 = mul %wide, %wide
  %quotient: i128 = sdiv %square, %by
  %a: {ty} = sitofp %quotient
  %b: {ty} = uitofp %n
  %root: {ty} = sqrt %a
  %ratio: {ty} = fdiv %root, %b
  %rest: {ty} = frem %ratio, %b
  %is_less: i1 = fcmp.olt %rest, %ratio
  %sum: {ty} = fadd %rest, %ratio
  %chosen: {ty} = select %is_less, %sum, %a
  %result: i64 = fptosi %chosen
  return %result
}}"
        )
    };
    for target in TARGETS.into_iter().filter(|target| can_run(target)) {
        let widest = if target == "x86_64" { "f80" } else { "f128" };
        let [a, b, c] = ["f32", "f64", widest].map(program);
        let scratch = Scratch::with(&[("a.ssa", &a), ("b.ssa", &b), ("c.ssa", &c)]);
        let totals = scratch
            .run(&format!("phizz replay . --backend '{LLC}' --target {target} --json"))
            .expect(0)
            .json();
        assert_eq!(totals["passed"], 3);
    }
}

#[test]
fn a_replay_takes_the_files_target_and_passes_nothing_that_it_has_not_run() {
    let shift = "; run: @f(-8)\ntarget triple = \"riscv64\"\ndefine i64 @f(i64 %x) {\n%y = ashr i64 %x, 1\nret i64 %y\n}";
    let long = "; run: @f(1)\n; run: @f(1000000)\nexport func @f(%n: i64) {\nentry:\njump loop\nloop:
%i: i64 = phi [entry: %n], [loop: %j]\n%j: i64 = sub %i, 1\n%more: i1 = ne %j, 0\nbranch %more, loop, done\ndone:\nreturn\n}";
    let scratch = Scratch::with(&[("shift.ll", shift), ("long.ssa", long)]);
    if can_run("riscv64") {
        let spoiled = "llc-22 | sed s/srai/srli/ | llvm-mc-22 -triple=riscv64 -filetype=obj";
        scratch
            .run(&format!("phizz replay shift.ll --backend '{spoiled}'"))
            .expect(1)
            .says("returns -4");
        scratch
            .run(&format!("phizz replay long.ssa --backend '{LLC}' --target riscv64"))
            .expect(3)
            .says("steps");
        scratch
            .run(&check("llc-22 -mattr=+zcmp -filetype=obj", "riscv64", ""))
            .expect(2)
            .says("Zcmp");
    }
}

#[test]
fn a_mistake_of_the_emulator_is_not_blamed_on_the_back_end() {
    if can_run("riscv64") {
        let case = root().join("corpus/qemu-miscounts-trailing-zeros.ssa");
        let replay = |spoil: &str| {
            let command = format!(
                "llc-22 -mattr=+zbb | sed \"{spoil}\" | llvm-mc-22 -triple=riscv64 -filetype=obj"
            );
            let flags = format!("--backend '{command}' --target riscv64 --json");
            Scratch::with(&[]).run(&format!("phizz replay {} {flags}", case.display())).json()
        };
        assert_eq!(replay("")["failed"], 0);
        assert_eq!(replay("s/ctzw/cpopw/")["failed"], 1);
    }
}

#[test]
fn one_operation_that_is_wrong_for_two_kinds_of_type_gives_two_findings() {
    let scalar = "define i64 @f(i64 %x) {\n%y = ashr i64 %x, 1\nret i64 %y\n}";
    let vector = "define <4 x i32> @f(<4 x i32> %x) {\n%y = ashr <4 x i32> %x, splat (i32 1)\nret <4 x i32> %y\n}";
    if can_run("x86_64") {
        let command = SPOILED.replace("s/sarq/shrq/", "-e s/sarq/shrq/ -e s/psrad/psrld/");
        let line = check(&command, "x86_64", "--from a.ll --from b.ll --cases 4 --without vectors");
        let verdict =
            Scratch::with(&[("a.ll", scalar), ("b.ll", vector)]).run(&line).expect(1).json();
        let findings = verdict["findings"].as_array().unwrap();
        for signature in ["ashr", "ashr, with vectors"] {
            assert!(findings.iter().any(|it| it["signature"] == signature), "{verdict}");
        }
    }
}

/// Runs a finding's `RUN` lines as `lit` would, and says whether they pass.
fn lit_passes(scratch: &Scratch, path: &str, edit: impl Fn(&str) -> String) -> bool {
    let text = scratch.read(path);
    let lines =
        Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("; RUN: ")).map(edit));
    let folder = Path::new(path).parent().unwrap().to_str().unwrap();
    let script = lines.join(" &&\n").replace("%s", path).replace("%S", folder).replace("%t", "./t");
    std::fs::write(scratch.path("script"), script).unwrap();
    let ran = scratch
        .command("PATH=$(llvm-config-22 --bindir):$PATH bash -o pipefail script")
        .output()
        .unwrap();
    assert!(ran.status.code() < Some(2), "{ran:?}");
    ran.status.success()
}

fn first_finding(scratch: &Scratch, command: &str) -> Value {
    let line = check(command, "x86_64", "--without floats --cases 300 --max-findings 1 --out out");
    scratch.run(&line).expect(1).json()["findings"][0].take()
}

#[test]
fn a_wrong_instruction_is_found_reduced_and_found_again() {
    if !can_run("x86_64") {
        return;
    }
    let scratch = Scratch::with(&[]);
    let finding = first_finding(&scratch, SPOILED);
    let path = finding["path"].as_str().unwrap();
    assert!(finding["instructions"].as_u64().unwrap() <= 10, "{finding}");
    assert!(scratch.read(&path.replace(".ll", ".s")).contains("shrq"));

    scratch.run(finding["reproduce"].as_str().unwrap()).expect(1).says("once compiled");
    scratch.run(&format!("phizz replay --backend '{LLC}' --target x86_64 {path}")).expect(0);
    scratch.run(&check(SPOILED, "x86_64", &format!("--from {path} --cases 1"))).expect(1);
    scratch.run(&check(SPOILED, "aarch64", "--out out")).expect(2);
}

#[test]
#[ignore = "needs LLVM 22's tools and a C compiler"]
fn a_findings_test_fails_until_the_bug_is_mended() {
    let scratch = Scratch::with(&[]);
    let path = first_finding(&scratch, SPOILED)["path"].as_str().unwrap().to_owned();
    assert!(scratch.read(&path).contains("; CHECK: "));
    assert!(!lit_passes(&scratch, &path, str::to_owned));
    assert!(lit_passes(&scratch, &path, |line| line.replace("shrq", "sarq")));

    // An ordinary caller would not notice this one, so the test looks at the assembly.
    let scratch = Scratch::with(&[]);
    let clobbers =
        "llc-22 -O2 | sed \"s/retq/notq %r15; retq/\" | llvm-mc-22 -triple=x86_64 -filetype=obj";
    let finding = first_finding(&scratch, clobbers);
    assert_eq!(finding["kind"], "corruption");
    let path = finding["path"].as_str().unwrap();
    assert!(!lit_passes(&scratch, path, |line| line.replace("%%", "%")));
    assert!(lit_passes(&scratch, path, |line| line.replace("notq %%r15;", "")));
}

#[test]
fn reducing_blames_the_pass_that_the_mistake_needs() {
    let program = "; run: @f(2147483646, 5)
define i32 @f(i32 %x, i32 %y) {
  %third = sdiv i32 %x, 3
  %noise = mul i32 %y, %y
  %sum = xor i32 %third, %noise
  ret i32 %sum
}";
    if can_run("x86_64") {
        // Only optimized code divides by multiplying.
        let command = SPOILED.replace("sarq/shrq", "1431655766/1431655769");
        let line = format!("phizz reduce f.ll --backend '{command}' --target x86_64 --json");
        let ran = Scratch::with(&[("f.ll", program)])
            .run(&line)
            .expect(0)
            .says("wrong-result in x86-isel");
        assert_eq!(ran.json()["instructions"], 2);
    }
}

#[test]
fn a_back_end_that_crashes_on_some_programs_is_still_checked_on_the_rest() {
    let script = "text=$(cat); case $text in *fshl*) echo 'error: no fshl' >&2; exit 1; esac; printf %s \"$text\" | llc-22 -filetype=obj";
    if can_run("x86_64") {
        let line = check("sh script", "x86_64", "--cases 64 --without floats");
        let verdict = Scratch::with(&[("script", script)]).run(&line).expect(1).json();
        let [finding] = &verdict["findings"].as_array().unwrap()[..] else { panic!("{verdict}") };
        assert_eq!((&finding["kind"], &finding["instructions"]), (&"crash".into(), &2.into()));
        assert!(verdict["comparisons"].as_u64().unwrap() > 500, "{verdict}");
    }
}

#[test]
fn crashes_are_told_apart_by_the_place_of_a_panic_or_by_llvms_backtrace() {
    let script = r#"text=$(cat)
case $text in
  *fshl*) printf 'thread main panicked at src/lower.rs:7:1:\nno rotation\n' >&2; exit 101;;
  *ctpop*) printf 'PLEASE submit a bug report\n#0 0x1 llvm::sys::PrintStackTrace(int)\n#4 0x2 llvm::Lower::count(int)\n' >&2; exit 139;;
esac
printf %s "$text" | llc-22 -filetype=obj"#;
    if can_run("x86_64") {
        let line = check("sh script", "x86_64", "--cases 200 --without floats,odd-widths");
        let verdict = Scratch::with(&[("script", script)]).run(&line).expect(1).json();
        let findings = verdict["findings"].as_array().unwrap();
        let mut sites = Vec::from_iter(findings.iter().map(|it| it["site"].as_str().unwrap()));
        sites.sort_unstable();
        assert_eq!(sites, ["llvm::Lower::count", "panic at lower.rs:7:1"]);
    }
}

#[test]
fn shards_and_resumed_runs_come_to_the_whole() {
    if !can_run("x86_64") {
        return;
    }
    let scratch = Scratch::with(&[]);
    let run = |flags: &str| {
        scratch.run(&check(LLC, "x86_64", &format!("--without floats {flags}"))).expect(0).json()
    };
    let whole = run("--cases 128");
    run("--cases 64 --out resumed");
    assert_eq!(run("--cases 128 --out resumed")["comparisons"], whole["comparisons"]);
    run("--cases 128 --shard 0/2 --out a");
    run("--cases 128 --shard 1/2 --out b");
    assert_eq!(
        scratch.run("phizz merge a b --out all --json").expect(0).json()["comparisons"],
        whole["comparisons"]
    );
    let other = check("llc-22 -filetype=obj", "x86_64", "--without floats --out resumed");
    scratch.run(&other).expect(2).says(&format!("--backend `{LLC}`"));
}

#[test]
fn what_cannot_work_is_an_error_and_no_finding() {
    let scratch = Scratch::with(&[]);
    let refuses = |line: &str, why: &str| drop(scratch.run(line).expect(2).says(why));
    refuses(&check("cat", "x86_64", ""), "is not an ELF object");
    refuses(&check("true", "x86_64", ""), "is empty");
    refuses(&check("printf \"\\177ELF\"", "x86_64", ""), "not a valid 64-bit ELF object");
    refuses(&check("cat", "mips", ""), "riscv64");
    refuses("phizz check --backend cat", "--format");
    refuses("phizz check --backend cat --format bril", "`llvm` or `clif`");
    refuses("phizz check --cmd cat --format llvm --target aarch64", "--backend");
    if can_run("x86_64") {
        refuses(
            &check("llc-22 -mtriple=aarch64 -filetype=obj", "x86_64", ""),
            "is for aarch64, and the target is x86_64",
        );
        refuses(&check(&SPOILED.replace("s/sarq/shrq/", "s/retq/femms/"), "x86_64", ""), "`femms`");
        let without_qemu = "mkdir bin && ln -s $(command -v sh) $(command -v llc-22) $(command -v phizz) bin && PATH=bin";
        refuses(&format!("{without_qemu} {}", check(LLC, "riscv64", "")), "qemu-user");
    }
}

#[test]
#[ignore = "builds a second Cranelift"]
fn the_example_makes_a_command_of_any_cranelift() {
    let (example, built) = (
        root().join("examples/cranelift-tool"),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("cranelift-tool"),
    );
    let mut cargo = std::process::Command::new(env!("CARGO"));
    assert!(
        cargo
            .args(["build", "--locked", "--target-dir"])
            .arg(&built)
            .current_dir(example)
            .status()
            .unwrap()
            .success()
    );
    let tool = built.join("debug/cranelift-tool").display().to_string();
    // docs/found.md has what it gets wrong of these features.
    let flags = "--format clif --seed 1 --cases 64 --json --without floats,derived-operations";
    for target in TARGETS {
        assert_clean(&format!(
            "phizz check --backend '{tool} compile --target {target}' --target {target} {flags}"
        ));
    }
    assert_clean(&format!("phizz check --cmd '{tool} optimize' {flags}"));

    let case =
        std::fs::read_to_string(root().join("corpus/cranelift-deletes-a-live-store.ssa")).unwrap();
    let scratch = Scratch::with(&[("store.ssa", &case)]);
    scratch.run("sed -e /^global/d -e 's/@\\([ab]\\)/$\\1/g' -e '/func/a slot $a 8\\nslot $b 8' store.ssa | phizz opt - --passes construct --emit clif > store.clif").expect(0);
    scratch
        .run(&format!("phizz replay --backend '{tool} compile --set opt_level=none' store.clif"))
        .expect(0);
    let command = format!("{tool} compile --set opt_level=speed_and_size,has_sse41");
    scratch.run(&format!("phizz reduce --backend '{command}' store.clif")).expect(0);
    let test = scratch.read("store.reduced.clif");
    assert!(test.contains("test run") && test.contains("; run: %f("), "{test}");
    assert!(test.contains("set opt_level=speed_and_size\ntarget x86_64 has_sse41\n"), "{test}");
    scratch.run(&format!("{tool} --version | grep 'Cranelift version 0'")).expect(0);
}
