//! Takes a quick look at what a pass makes of many generated functions in one module.
//!
//! It can only clear a function. Any other is then [examined](crate::Examination) on its own.

use phizz_case::{Language, test_edit_briefly};
use phizz_process::shell::Shell;
use phizz_subjects::{LlvmPass, Setback};

use super::{EditedModule, Side};

#[derive(Default)]
pub struct Screening {
    pub is_cleared: bool,
    pub is_changed: bool,
    /// The worlds in which the two sides were compared.
    pub compared: u64,
    /// How many instructions the original has, how many of them ran, and whether a loop did.
    pub instructions: usize,
    pub executed: usize,
    pub iterates: bool,
}

/// Gives `text` to `pass`, and screens each of `functions`. The inner error is for an answer that is of no use for any of them.
pub fn screen(
    pass: &LlvmPass,
    shell: &mut Shell,
    text: &str,
    functions: &[String],
) -> anyhow::Result<Result<Vec<Screening>, Setback>> {
    let before = Side::read(text, Language::Llvm).map_err(|error| {
        anyhow::anyhow!("phizz cannot read a program that it wrote: {}", error.with_line(text))
    })?;
    let after = pass.run(shell, text)?.text.and_then(|edited| {
        Side::read(&edited, Language::Llvm).map_err(|error| Setback::Unsupported(error.message))
    });
    Ok(after.map(|after| {
        let edit = EditedModule::new(before, after);
        functions.iter().map(|function| screen_one(&edit, function).unwrap_or_default()).collect()
    }))
}

fn screen_one(edit: &EditedModule, function: &str) -> Option<Screening> {
    let pair = edit.pair(function, &[]).ok()?;
    let (before, after) = (&pair.before, &pair.after);
    let tested = test_edit_briefly(
        [before, after],
        [before.function_named(function)?, after.function_named(function)?],
    );
    let agrees = tested.compared > 0 && tested.difference.is_none() && tested.excuse.is_none();
    Some(Screening {
        is_cleared: agrees && pair.unmodelled_in_tests().is_none(),
        is_changed: before.fingerprint() != after.fingerprint(),
        compared: tested.compared,
        instructions: before.instruction_count(),
        executed: tested.executed,
        iterates: tested.iterates,
    })
}
