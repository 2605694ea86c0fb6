//! What a campaign's programs and inputs are worth.

use phizz_campaign::Plan;
use phizz_interpreter::{Ending, Interpreter, Limit};
use phizz_ir::{Binary, Op};

use crate::SEED;

const MUTATED_PROGRAMS: u64 = 5_000;

/// How often the campaign's own inputs notice one random `sub` turned into `add`. A program with no
/// `sub` counts as a miss, and so does a mutant that hangs or becomes undefined.
pub(crate) fn sensitivity() {
    let (plan, mut random) = (Plan::new(SEED), fastrand::Rng::with_seed(SEED));
    let is_noticed = |&program: &u64| {
        let draft = plan.draft(program);
        let mut mutant = draft.program.module.clone();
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
        for sample in draft.reference().samples {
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
