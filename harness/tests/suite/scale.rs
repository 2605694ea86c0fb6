//! Checks that large programs work: no stage recurses on their size, and the shortcuts that keep them
//! cheap give the right answers.

use phizz_case::Config;
use phizz_ir::{Module, verify};
use phizz_passes::construct::Construction;
use phizz_passes::optimize::PASSES;
use phizz_subjects::pipeline::{Pipeline, Stage};

use crate::binary::{Ran, command, finish, phizz_on};
use crate::large;
use crate::shapes::{chain, fan, ladder};

/// A frame for each block would need far more.
const STACK_BYTES: usize = 256 << 10;

fn every_stage_takes(module: Module) {
    let work = move || {
        let mut constructed = Construction::ALL.map(|construction| {
            let mut pipeline =
                Pipeline::new(&module, &Config { construction, ..Config::default() });
            pipeline.run(Stage::Construct);
            verify(&pipeline.module).unwrap();
            pipeline
        });
        for &pass in PASSES {
            let mut alone = constructed[0].clone();
            if !alone.run(Stage::Pass(pass)).is_empty() {
                verify(&alone.module).unwrap();
            }
            constructed[1].run(Stage::Pass(pass));
        }
        verify(&constructed[1].module).unwrap();
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_chain_of_100_000_blocks() {
    every_stage_takes(chain(100_000));
}

#[test]
fn a_block_with_10_000_in_edges() {
    every_stage_takes(ladder(10_000));
    every_stage_takes(fan(10_000));
}

fn prove(before: &str, after: &str) -> Ran {
    let pair = [(before, "@src("), (after, "@tgt(")].map(|(text, name)| text.replace("@f(", name));
    let (_, edit) = pair[1].split_once("export func").unwrap();
    phizz_on("prove edit - --json --bound 100", format!("{}export func{edit}", pair[0]))
}

#[test]
fn a_small_edit_of_a_large_function_is_proved() {
    for before in [large::accesses(2000), large::diamonds(3000), large::switch(1000)] {
        let after = before.replace(large::EDIT[0], large::EDIT[1]);
        assert_eq!(prove(&before, &after).expect(0).json()["method"], "induction");
    }
}

/// The edit is right only because of a test at the very start, which a short invariant forgets.
#[test]
fn what_a_large_function_did_long_ago_still_counts() {
    let ending = |result: &str| {
        let test = "%key: i32 = xor %x, 0x12345\n%hit: i1 = eq %key, 0x6789A";
        large::diamonds(600)
            .replace("%c0:", &format!("{test}\nbranch %hit, go, stop\nstop:\nreturn 0\ngo:\n%c0:"))
            .replace("return %v200", &format!("return {result}"))
    };
    prove(&ending("%key"), &ending("0x6789A")).expect(0);
    assert_ne!(prove(&ending("%key"), &ending("0x6789B")).json()["verdict"], "proved");
}

#[test]
fn every_engine_runs_a_deep_nest_of_loops() {
    let program = format!("; phizz: registers=rax,rbx,r12\n{}", large::nest(150));
    assert_eq!(phizz_on("run - 1", program).expect(0).says("optimizer is off").stdout, "=> 2\n");
}

#[test]
fn a_large_case_is_reduced_in_few_tests() {
    let uncalled = large::functions(400).replace("export", "");
    for program in [large::line(2000), large::diamonds(1000), large::functions(400), uncalled] {
        let mut reduce = command("reduce - --json --jobs 1");
        reduce.args(["--test", "grep -q mul"]);
        let json = finish(reduce, program).expect(0).json();
        assert!(json["instructions"] == 2 && json["tests"].as_u64() < Some(200), "{json}");
    }
}
