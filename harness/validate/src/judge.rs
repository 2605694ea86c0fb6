//! Gives one function of an edited module its verdict.

use std::sync::Arc;
use std::time::Duration;

use phizz_case::{Failure, Input, Isolated, LARGE_WORKER_MEMORY, Oracle, stage};
use phizz_process::Progress;
use phizz_smt::Budget;
use phizz_smt::edit::Options;
use phizz_subjects::LlvmPass;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::edit::{EditedModule, Outcome, Pair, Proof, Refutation, Unpaired};
use crate::program::Translation;
use crate::{Fault, Row, Verdict};

/// The processor time after which testing one function is given up.
const TESTING_TIME: Duration = Duration::from_secs(60);

/// A budget bounds only the solver, so a proof also has a limit on processor time: this much, and a
/// second for each `BUDGET_PER_SECOND`.
const PROVING_TIME: Duration = Duration::from_secs(2);
const BUDGET_PER_SECOND: u32 = 100_000;

/// How many steps of the original the prover's search follows.
const BOUND: u64 = 2_000;

/// A chain of steps may take this many times as long as one proof.
const STEPS_IN_TIME: u32 = 4;

/// Tests the function of `call`, with those arguments first if they fit. Then it tries to prove it if there is a `budget`:
/// whole, and then in the steps that `pass` takes, if that is given. A refutation is not yet blamed.
pub(crate) fn judge(
    translation: &Translation,
    call: &Input,
    budget: u32,
    pass: Option<&LlvmPass>,
) -> anyhow::Result<Row> {
    let function = &*call.function;
    let unsupported = |why: String| {
        Ok(Row { unmodelled: Some(why.clone()), ..Row::default().with(Verdict::Unsupported, why) })
    };
    let edit = match &translation.edit {
        _ if translation.is_unchanged(function) => {
            return Ok(Row { verdict: Verdict::Unchanged, ..Row::default() });
        }
        Ok(edit) => edit,
        Err(why) => return unsupported(why.clone()),
    };
    let mut pair = match edit.pair(function, &[]) {
        Ok(pair) => pair,
        Err(Unpaired::Unsupported(spot)) => return unsupported(spot.to_string()),
        Err(Unpaired::Mismatched(why)) => return Ok(Row::default().with(Verdict::Unknown, why)),
    };
    pair.is_hasty = translation.is_hasty;
    pair.stated.extend((!call.arguments.is_empty()).then(|| call.clone()));
    let tests = match in_worker(stage::INTERPRETER, TESTING_TIME, || pair.test())? {
        Ok(tests) => tests,
        Err(death) => return Ok(Row::default().with(Verdict::Unknown, death)),
    };
    let row = Row {
        tested: tests.compared(),
        blocks: tests.blocks,
        blocks_run: tests.blocks_run,
        unmodelled: pair.unmodelled_in_tests().map(|spot| spot.to_string()),
        ..Row::default()
    };
    let unmodelled = |row: Row, what: String| {
        let verdict = if row.tested == 0 { Verdict::Unsupported } else { Verdict::Unknown };
        row.with(verdict, what)
    };
    let refuted = |row: Row, oracle: Oracle, refutation: Refutation| {
        let Refutation { kind, message, counterexample } = refutation;
        let input = Some(call.clone());
        let mut failure = Failure { input, ..Failure::new(kind, oracle, "", message.clone()) };
        if counterexample.args.iter().any(|argument| argument.contains("undef")) {
            failure = failure.at(Failure::UNDEF_ARGUMENT);
        }
        let fault = Some(Fault { text: translation.sides[0].text.clone(), failure });
        Row { counterexample: Some(counterexample), fault, ..row.with(Verdict::Refuted, message) }
    };
    if let Some(refutation) = tests.refutation {
        return Ok(refuted(row, Oracle::Interpreter, refutation));
    } else if let Some(excuse) = tests.excuse {
        return Ok(unmodelled(row, format!("{excuse}, and may be why the two differ on an input")));
    }

    let proof = match budget {
        0 => Err("no proof was tried".to_owned()),
        _ => prove(translation, edit, &pair, function, budget, pass)?,
    };
    let untested = tests
        .hindrance
        .filter(|_| row.tested == 0)
        .map(|why| format!("no input could be compared: {why}"));
    Ok(match proof {
        Ok(Proof { outcome: Outcome::Proved { .. }, .. }) => {
            Row { verdict: Verdict::Proved, ..row }
        }
        Ok(Proof { outcome: Outcome::Refuted(refutation), .. }) => {
            refuted(row, Oracle::EditProver, refutation)
        }
        Ok(Proof { outcome: Outcome::Bounded { steps }, .. }) => row.with(
            Verdict::Bounded,
            format!("no run of up to {steps} steps differs, which is not a proof"),
        ),
        _ if let Some(spot) = pair.unmodelled() => unmodelled(row, spot.to_string()),
        Ok(Proof { unmodelled: Some(what), .. }) => unmodelled(row, what),
        Ok(Proof { obstacle, .. }) => {
            let stuck = obstacle.map_or("no proof was found".to_owned(), |place| {
                format!("induction failed {place}")
            });
            row.with(Verdict::Unknown, untested.unwrap_or(stuck))
        }
        Err(why) => row.with(Verdict::Unknown, untested.unwrap_or(why)),
    })
}

/// `pair` is the one that `edit` gives for `function`. The inner error says why there was no answer.
fn prove(
    translation: &Translation,
    edit: &EditedModule,
    pair: &Pair,
    function: &str,
    budget: u32,
    pass: Option<&LlvmPass>,
) -> anyhow::Result<Result<Proof, String>> {
    let options = Options { budget: Budget(budget), bound: BOUND, keep_queries: false };
    let time = PROVING_TIME + Duration::from_secs((budget / BUDGET_PER_SECOND).into());
    // A proof must cover whatever the rest of the module leaves in its variables. A pass may know that
    // some contents never occur, so a difference there is no refutation.
    let state = edit.shared_state(function);
    let on_shared = |name: Option<&Arc<str>>| Proof {
        obstacle: name.map(|it| format!("on `@{it}`, which other functions use too")),
        ..Proof::default()
    };
    let on_state = || on_shared(state.first());
    if let Some(name) = edit.displaced_symbol(function) {
        return Ok(Ok(on_shared(Some(&name))));
    }
    let Ok(opened) = (!state.is_empty()).then(|| edit.pair(function, &state)).transpose() else {
        return Ok(Ok(on_state()));
    };
    let pair = opened.as_ref().unwrap_or(pair);
    let whole = in_worker(stage::PROVER, time, || pair.prove(&options))?;
    match whole.as_ref().map(|proof| &proof.outcome) {
        Ok(Outcome::Refuted(_)) if opened.is_some() => return Ok(Ok(on_state())),
        Ok(Outcome::Refuted(_) | Outcome::Proved { .. }) => return Ok(whole),
        _ => {}
    }
    let Some(pass) = pass.filter(|_| pair.can_be_chained(function)) else { return Ok(whole) };
    let steps = pass.steps(&translation.excerpt(pair))?;
    let chain = || pair.prove_in_steps(function, &steps, &options);
    Ok(match (in_worker(stage::PROVER, STEPS_IN_TIME * time, chain)?, whole) {
        (Ok(proof @ Proof { outcome: Outcome::Proved { .. }, .. }), _) => Ok(proof),
        // With several steps, the one that failed says more than the whole edit does.
        (Ok(Proof { obstacle, .. }), whole) if steps.len() > 1 => {
            Ok(Proof { obstacle, ..whole.unwrap_or_default() })
        }
        (_, whole) => whole,
    })
}

/// Runs `work` in a process of its own, so that one function cannot end the whole validation. The
/// inner error says how that process died.
fn in_worker<T: Serialize + DeserializeOwned>(
    stage: &str,
    time: Duration,
    work: impl Fn() -> T + Sync,
) -> anyhow::Result<Result<T, String>> {
    let answer = |(), progress: &Progress| {
        progress.enter(stage, Some(time));
        Ok(work())
    };
    let answer = Isolated::new(LARGE_WORKER_MEMORY, || answer).ask(&())?;
    Ok(answer.map_err(|failure| format!("phizz's {}", failure.message)))
}
