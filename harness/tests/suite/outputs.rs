//! Where results go: through links and devices, never over an input, and to the screen if the disk is full.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use crate::scratch::Scratch;

const PROGRAM: &str =
    "export func @f(%x: i8) -> i8 {\n%y: i8 = add %x, 1\n%z: i8 = mul %y, %x\nreturn %z\n}\n";

/// Each command ends in the flag that takes a path, and what it writes there has the text beside it.
const WRITERS: [(&str, &str); 5] = [
    ("phizz fuzz --seed 1 --cases 4 --junit", "<testsuites"),
    ("phizz report run --junit", "<testsuites"),
    ("phizz report run --page", "<html"),
    ("phizz reduce case.ssa --test 'grep -q mul' -o", "func @"),
    ("phizz prove moves a.moves --emit-smt", "(check-sat)"),
];

fn scratch() -> Scratch {
    let scratch = Scratch::with(&[("case.ssa", PROGRAM), ("a.moves", "want a=b\nmov a, b\n")]);
    scratch.run("phizz fuzz --seed 1 --cases 4 --out run").expect(0);
    scratch
}

#[test]
fn links_fifos_and_descriptors_are_written_through() {
    for (command, mark) in WRITERS {
        let scratch = scratch();
        let has_it_once = |name: &str| {
            assert_eq!(scratch.read(name).matches(mark).count(), 1, "{command} {name}");
        };
        let kind = |name: &str| scratch.path(name).symlink_metadata().unwrap().file_type();
        scratch.run("mkdir sub; ln -s ../new sub/dangling; ln -s sub/dangling link").expect(0);
        scratch.run(&format!("{command} link")).expect(0);
        has_it_once("new");
        scratch.run(&format!("echo old > new; chmod 600 new; {command} link")).expect(0);
        has_it_once("new");
        assert_eq!(scratch.path("new").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(kind("link").is_symlink() && kind("sub/dangling").is_symlink());

        scratch.run(&format!("mkfifo fifo; cat fifo > heard & {command} fifo && wait")).expect(0);
        has_it_once("heard");
        assert!(kind("fifo").is_fifo());

        for (descriptor, name) in [(1, "printed"), (7, "seventh")] {
            let line = format!("{command} /proc/self/fd/{descriptor} {descriptor}>> {name}");
            scratch.run(&format!("echo first > {name}; {line}")).expect(0);
            has_it_once(name);
            assert!(scratch.read(name).starts_with("first\n"));
        }
    }
}

#[test]
fn accepting_into_a_fifo_does_not_wait_to_read_it() {
    let scratch = scratch();
    scratch.run("mkfifo fifo; cat fifo > heard & phizz accept run --to fifo && wait").expect(0);
    assert!(scratch.read("heard").starts_with("# phizz accepted"));
}

#[test]
fn inputs_and_scripts_are_never_overwritten() {
    let scratch = scratch();
    scratch
        .run(
            "echo 'grep -q mul \"$1\"' > test.sh; printf '#!/bin/sh\\ncat\\n' > pass; chmod +x pass
              mkdir seeds; cp case.ssa seeds; ln case.ssa hard.ssa; ln -s test.sh link",
        )
        .expect(0);
    let before = scratch.contents();
    for line in [
        "reduce case.ssa --test 'sh test.sh' -o test.sh",
        "reduce case.ssa --test 'sh \"$PWD/test.sh\"' -o link",
        "reduce case.ssa --test 'grep -q mul' -o hard.ssa",
        "reduce - --test 'grep -q mul' -o case.ssa < case.ssa",
        "fuzz --cases 4 --from seeds --junit seeds/case.ssa",
        "fuzz --cases 4 --out new --junit new/../new/campaign.json",
        "fuzz --cases 4 --out new --junit new",
        "check --pass gvn --cases 4 --from case.ssa --junit ./case.ssa",
        "check --cmd 'cat|./pass' --format ssa --junit pass",
        "check --cmd 'cd seeds && ../pass' --format ssa --junit pass",
        "report run --junit run/lock",
        "accept run --to run/lock",
        "merge run --out merged --junit run/campaign.json",
        "prove moves a.moves --emit-smt a.moves",
    ] {
        scratch.run(&format!("phizz {line}")).expect(2).says("never overwritten");
        assert_eq!(scratch.contents(), before, "{line}");
    }
    scratch.run("phizz report run --page same --junit ./same").expect(2).says("a file each");
}

#[test]
fn a_path_that_cannot_be_written_is_found_before_the_work() {
    let scratch = scratch();
    scratch.run("ln -s loop loop").expect(0);
    for path in ["case.ssa/below", "/proc/phizz/out", "loop"] {
        for command in [
            "fuzz --cases 4 --junit",
            "check --cmd 'touch started; cat' --format ssa --junit",
            "reduce case.ssa --test 'touch started; grep -q mul' -o",
            "merge run --out started --junit",
            "prove moves a.moves --emit-smt",
        ] {
            let ran =
                scratch.run(&format!("phizz {command} {path}")).expect(2).says("cannot write");
            assert!(ran.stdout.is_empty() && !scratch.path("started").exists(), "{command} {path}");
        }
    }
}

#[test]
fn what_was_found_is_shown_when_nothing_can_be_saved() {
    const FUZZ: &str = "phizz fuzz --seed 1 --cases 60 --plant lost-copy --json";
    let scratch = scratch();
    let ran = scratch.run(&format!("touch phizz-out; {FUZZ}")).expect(1).says("cannot write");
    assert_eq!(ran.says("cannot be saved").says("func @").json()["cases"], 60);

    // The pass itself takes the folder away, once the run has begun.
    let pass = "[ -d gone ] && rm -r gone && touch gone; sed \"s/= add /= sub /\"";
    let check = "phizz check --format ssa --seed 1 --cases 40 --max-findings 1 --out gone --json";
    let ran = scratch.run(&format!("{check} --cmd '{pass}'")).expect(1);
    assert_eq!(ran.says("cannot be saved").says("func @").json()["verdict"], "findings");

    // With no room for any file, every write fails as it does on a full disk.
    let saved = scratch.run(&format!("{FUZZ} --out full")).expect(1).json();
    for (line, status) in [("phizz report full --json", 1), (&format!("{FUZZ} --out full"), 2)] {
        let ran = scratch.run(&format!("ulimit -f 0; {line}")).expect(status).says("cannot write");
        assert_eq!(ran.json()["findings"], saved["findings"]);
    }
    scratch.run("ulimit -f 0; phizz report run").expect(0);
    let ran = scratch.run("ulimit -f 0; phizz report run --junit j.xml").expect(2);
    assert!(ran.stdout.contains("clean"), "{}", ran.stdout);
    let ran = scratch.run("phizz reduce case.ssa --test 'grep -q mul' -o /dev/full");
    assert!(ran.expect(2).says("cannot write").stdout.contains("func @"));
}

#[test]
fn the_next_run_saves_a_finding_that_this_one_could_not() {
    const FUZZ: &str = "phizz fuzz --seed 1 --plant lost-copy --json --out out --cases";
    let scratch = Scratch::with(&[]);
    let blocked = scratch.run(&format!("{FUZZ} 0; touch out/findings; {FUZZ} 60 > first.json"));
    blocked.expect(1).says("cannot write");
    let first: serde_json::Value = serde_json::from_str(&scratch.read("first.json")).unwrap();
    let again = scratch.run(&format!("rm out/findings; {FUZZ} 60")).expect(1).json();
    assert_eq!(again["findings"][0]["count"], first["findings"][0]["count"]);
    scratch.run("phizz replay --plant lost-copy out/findings/*/reduced.ssa").expect(1);
}
