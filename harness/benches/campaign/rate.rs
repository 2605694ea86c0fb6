//! The default campaign's speed, and what bounds it.

use phizz_campaign::Plan;
use phizz_case::Seed;
use phizz_execute::Image;
use phizz_interpreter::lowered;
use phizz_ir::Claims;
use phizz_smt::{Budget, moves};
use phizz_subjects::BuiltIn;
use serde_json::Value;

use crate::profile::time_shares;
use crate::{PHIZZ, SEED, run, show, timed};

const CASES: u64 = 20_000;
const CASES_PER_PROGRAM: u64 = BuiltIn::SHAPE.cases_per_program;

const PROVED_CASES: u64 = 200;
const MOVE_PROBLEMS: u64 = 20_000;

/// The JSON summary of a campaign on every core.
struct Figures(Value);

impl Figures {
    fn of(flags: &str) -> Figures {
        let folder = tempfile::tempdir().expect("there is room for a folder");
        let flags = format!("fuzz --json --seed {SEED} {flags}");
        let output =
            run(folder.path(), &Vec::from_iter([PHIZZ].into_iter().chain(flags.split(' '))));
        assert!(output.status.success(), "`{flags}` is not clean");
        Figures(serde_json::from_slice(&output.stdout).expect("phizz prints JSON"))
    }

    fn number(&self, path: &str) -> f64 {
        self.0
            .pointer(&format!("/{path}"))
            .and_then(Value::as_f64)
            .expect("the summary has this number")
    }

    fn ratio(&self, part: &str, whole: &str) -> f64 {
        self.number(part) / self.number(whole)
    }

    fn rate(&self) -> f64 {
        self.ratio("executed_instructions", "cpu_seconds")
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub(crate) fn campaign() {
    let figures = Figures::of(&format!("--cases {CASES}"));
    show("instructions a program", figures.ratio("instructions", "cases").round());
    show("of which executed", percent(figures.ratio("executed_instructions", "instructions")));
    show("cases that iterate a loop", percent(figures.ratio("looping_cases", "cases")));
    show("inputs discarded", percent(figures.ratio("discarded", "inputs")));
    show("cases a CPU-second", figures.ratio("cases", "cpu_seconds").round());
    show("executed instructions a CPU-second", figures.rate().round());
}

pub(crate) fn shares() {
    let mut shares = Vec::from_iter(time_shares(&Plan::new(SEED), CASES / CASES_PER_PROGRAM));
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares.into_iter().for_each(|(work, share)| show(work, percent(share)));
}

/// The rate that a campaign would have if nothing but Cranelift's compiling took any time.
pub(crate) fn cranelift_alone() {
    let (plan, mut compiler) = (Plan::new(SEED), phizz_cranelift::Compiler::default());
    let (programs, mut executed, mut seconds) = (CASES / CASES_PER_PROGRAM, 0, 0.0);
    for program in 0..programs {
        let (draft, settings) = (
            plan.draft(program),
            BuiltIn::default()
                .config(Seed(plan.seed), program * CASES_PER_PROGRAM, plan.proving)
                .cranelift,
        );
        let module = lowered(&draft.program.module, Claims::Dropped);
        let addresses = Image::new(&module).addresses;
        executed += draft.reference().executed;
        seconds +=
            timed(|| compiler.compile(&module, settings, &addresses).expect("Cranelift takes it"))
                .1;
    }
    let rate = executed as f64 / seconds;
    show("Cranelift's microseconds a program", (1e6 * seconds / programs as f64).round());
    show("executed instructions a CPU-second", rate.round());
    show("the same, shared by a program's cases", (rate * CASES_PER_PROGRAM as f64).round());
}

pub(crate) fn large_programs() {
    let size = Plan::new(SEED).generator.size;
    let [usual, large] = [1, 10].map(|times| {
        Figures::of(&format!("--size {} --cases {}", size * times, CASES / 2 / times as u64))
    });
    show("instructions a large program", large.ratio("instructions", "cases").round());
    let cost = |unit: &str| {
        format!(
            "{:.2} times the usual",
            large.ratio("cpu_seconds", unit) / usual.ratio("cpu_seconds", unit)
        )
    };
    show("cost of an instruction", cost("instructions"));
    show("cost of an executed one", cost("executed_instructions"));
}

pub(crate) fn proofs() {
    let plan = Plan::new(SEED);
    let move_problems = Vec::from_iter((0..MOVE_PROBLEMS).map(|case| {
        BuiltIn::move_problem(Seed(SEED), case)
            .resolve(BuiltIn::default().config(Seed(plan.seed), case, plan.proving).backend.moves)
    }));
    let is_proved = |move_problem: &&_| {
        moves::prove(move_problem, Budget::DEFAULT) == Ok(moves::MoveVerdict::Proved)
    };
    let (proved, seconds) = timed(|| move_problems.iter().filter(is_proved).count());
    show("moves proved a CPU-second, with no cache", (proved as f64 / seconds).round());
    let figures = Figures::of(&format!("--prove all --cases {PROVED_CASES}"));
    for outcome in ["proved", "bounded", "unknown"] {
        let rate = figures.ratio(&format!("proofs/edits/{outcome}"), "cpu_seconds");
        show(&format!("edits {outcome} a CPU-second"), format!("{rate:.1}"));
    }
}
