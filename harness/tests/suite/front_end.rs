//! Programs that are generated as LLVM text, with all that a front end adds.

use crate::scratch::Scratch;

fn check(command: &str, cases: usize) -> String {
    let others = "structured,variables,ssa,snippets,kernels,sheets,miniatures,mutations";
    format!(
        "phizz check --cmd \"{command}\" --format llvm --seed 1 --cases {cases} --without {others} --max-findings 1 --json"
    )
}

#[test]
fn they_have_what_front_ends_write_and_all_of_it_is_modelled() {
    let scratch = Scratch::with(&[]);
    let verdict = scratch
        .run(
            &(check("tee -a seen.ll | sed 's/^start:/&\\n%spare = add i8 0, 0/'", 128)
                + " -j1 --prove off"),
        )
        .expect(0)
        .json();
    assert_eq!((&verdict["unsupported"], &verdict["useless_mutants"]), (&0.into(), &0.into()));
    assert!(verdict["comparisons"].as_u64().unwrap() > 4 * 128, "{verdict}");
    let seen = scratch.read("seen.ll");
    for word in [
        "inbounds %struct",
        "align 8",
        "!tbaa",
        "noalias",
        "@llvm.memcpy",
        "@llvm.lifetime",
        "volatile",
        "sret",
        "declare i32 @ask",
    ] {
        assert!(seen.contains(word), "{word}");
    }
}

#[test]
fn a_mistake_in_what_only_they_have_is_found_and_reduced() {
    for (mistake, remains) in [
        ("s/store volatile/store/", "store volatile"),
        ("/call void @llvm.memcpy/d", "@llvm.memcpy"),
    ] {
        let scratch = Scratch::with(&[]);
        let finding =
            scratch.run(&check(&format!("sed '{mistake}'"), 256)).expect(1).json()["findings"][0]
                .take();
        assert!(scratch.read(finding["path"].as_str().unwrap()).contains(remains));
        assert!(finding["instructions"].as_u64().unwrap() <= 6, "{finding}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_takes_them_and_its_passes_on_memory_change_them() {
    let scratch = Scratch::with(&[]);
    let changed = |pass: &str, status: i32| {
        let line = check(&format!("opt-22 -S -passes={pass}"), 64) + " --prove off";
        scratch.run(&line).expect(status).json()["passes"]["opt-22"]["changed"].as_u64().unwrap()
    };
    assert_eq!(changed("verify", 3), 0);
    assert!(changed("memcpyopt", 0) > 16);
}
