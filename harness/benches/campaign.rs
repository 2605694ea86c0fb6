//! What a campaign costs and what its programs are worth: `cargo bench --bench campaign`.
//!
//! Speed and scaling are measured on the release binary. The machine may be noisy, so each
//! figure is the median of several rounds, and the two job counts take turns.

use std::process::{Command, Stdio};

use phizz::internals::Plan;
use phizz_ir::{Binary, Op};
use phizz_oracles::interpreter::Interpreter;
use phizz_oracles::{Ending, Limit};
use serde_json::Value;

const SEED: u64 = 1;
const ROUNDS: usize = 5;
const CASES_PER_ROUND: u64 = 12_000;
const MUTATED_PROGRAMS: u64 = 5_000;

fn main() {
    speed();
    sensitivity();
}

fn fuzz(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_phizz"));
    command.args(format!("fuzz --json --seed {SEED} {arguments}").split(' '));
    command.current_dir(env!("CARGO_TARGET_TMPDIR"));
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

fn number(summary: &Value, name: &str) -> f64 {
    summary[name].as_f64().expect("the summary has this number")
}

fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}

fn speed() {
    let campaign = |jobs: usize| -> Value {
        let output = fuzz(&format!("--cases {CASES_PER_ROUND} --jobs {jobs}"))
            .output()
            .expect("phizz starts");
        assert!(output.status.success(), "the campaign is clean");
        serde_json::from_slice(&output.stdout).expect("phizz prints JSON")
    };
    let rounds: Vec<[Value; 2]> = (0..ROUNDS).map(|_| [1, 2].map(campaign)).collect();
    let over_rounds =
        |figure: &dyn Fn(&[Value; 2]) -> f64| median(rounds.iter().map(figure).collect());
    let ratio =
        |part: &str, whole: &str| over_rounds(&|[one, _]| number(one, part) / number(one, whole));
    println!("instructions a program             {:.0}", ratio("instructions", "cases"));
    println!(
        "of which executed                  {:.1}%",
        100.0 * ratio("executed_instructions", "instructions")
    );
    println!("cases that iterate a loop          {:.1}%", 100.0 * ratio("looping_cases", "cases"));
    println!("inputs discarded                   {:.2}%", 100.0 * ratio("discarded", "inputs"));
    println!("cases a CPU-second                 {:.0}", ratio("cases", "cpu_seconds"));
    println!(
        "executed instructions a CPU-second {:.0}",
        ratio("executed_instructions", "cpu_seconds")
    );
    let speedup = over_rounds(&|[one, two]| number(one, "seconds") / number(two, "seconds"));
    println!("two jobs against one               {speedup:.2} times");
}

/// How often the campaign's own inputs notice one random `sub` turned into `add`. A program with no
/// `sub` counts as a miss, and so does a mutant that hangs or becomes undefined.
fn sensitivity() {
    let (plan, mut random) = (Plan::new(SEED), fastrand::Rng::with_seed(SEED));
    let is_noticed = |&program: &u64| {
        let trial = plan.trial(program);
        let mut mutant = trial.program.module.clone();
        let subs: Vec<_> = (mutant.functions.iter())
            .flat_map(|(id, f)| {
                f.insts()
                    .filter(|&inst| f.op(inst) == Op::Binary(Binary::Sub))
                    .map(move |inst| (id, inst))
            })
            .collect();
        let Some((id, inst)) = random.choice(subs) else { return false };
        let function = &mut mutant.functions[id];
        let (operands, results) =
            (function.operands(inst).to_vec(), function.results(inst).to_vec());
        function.rewrite(inst, Op::Binary(Binary::Add), &operands, &results);

        let interpreter = Interpreter::new(&mutant, 0);
        let mut noticed = false;
        for sample in trial.reference().samples {
            let callee =
                mutant.function_named(&sample.input.function).expect("no function was removed");
            let actual =
                interpreter.run(callee, &sample.input.bits(), sample.generous_fuel()).behaviour;
            if actual.ending == Ending::Exhausted(Limit::Fuel) {
                return false;
            }
            noticed |= actual.is_defined() && sample.behaviour.difference(&actual).is_some();
        }
        noticed
    };
    let noticed = (0..MUTATED_PROGRAMS).filter(is_noticed).count();
    println!(
        "one `sub` made `add` is noticed in {:.1}% of {MUTATED_PROGRAMS} programs",
        100.0 * noticed as f64 / MUTATED_PROGRAMS as f64
    );
}
