//! Takes a quick look at what a pass makes of many units in one module.
//!
//! It can only clear a unit, or find it useless. Any other is then [examined](crate::Examination) on its own.

use phizz_case::test_edit_briefly;
use phizz_generators::Unit;
use phizz_interpreter::BlindSpot;
use phizz_llvm::Name;
use phizz_process::shell::Shell;
use phizz_subjects::{CoveragePoint, LlvmPass, Setback, ToolOutput};

use crate::edit::Unpaired;
use crate::program::{Program, Translation, symbol_name};

/// What a pass made of a batch of units.
pub struct Screen {
    /// There is none if the pass gave just what it gave before a patch.
    translation: Option<Translation>,
    entries: Vec<Name>,
    is_of_a_patch: bool,
    /// What the pass wrote to standard error.
    pub errors: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Suspicion {
    /// The tests found nothing wrong, or there was nothing to test.
    Cleared,
    /// The unit itself is not modelled, or was undefined in every world.
    Useless,
    #[default]
    Open,
}

#[derive(Default)]
pub struct Screening {
    pub suspicion: Suspicion,
    pub is_changed: bool,
    pub coverage: Vec<CoveragePoint>,
    /// The worlds in which the two sides were compared.
    pub compared: u64,
    /// How many instructions the original has, how many of them ran, and whether a loop did.
    pub instructions: usize,
    pub executed: usize,
    pub iterates: bool,
}

impl Screen {
    /// Gives `units` to `pass`. The inner error is for an answer that is of no use for any of them.
    pub fn new(
        pass: &LlvmPass,
        shell: &mut Shell,
        units: &[&Unit],
    ) -> anyhow::Result<Result<Screen, Setback>> {
        let (module, entries) = Unit::link(units);
        let program = Program { text: module.to_string().into(), module: module.into() };
        let ToolOutput { text, errors } = pass.run(shell, &program.text)?;
        let earlier = pass.earlier_answer(shell, &program.text)?;
        let translation = text.and_then(|edited| {
            let translate = || Translation::new(&program, &edited, pass.name());
            let translation = (earlier.as_ref() != Some(&edited)).then(translate).transpose()?;
            match translation {
                Some(Translation { edit: Err(why), .. }) => Err(Setback::Unsupported(why)),
                _ => Ok(translation.map(|it| it.against(earlier.as_deref()))),
            }
        });
        let is_of_a_patch = earlier.is_some();
        Ok(translation.map(|translation| Screen { translation, entries, is_of_a_patch, errors }))
    }

    /// Tests the unit at `index`.
    pub fn screening(&self, index: usize) -> Screening {
        let (function, mut screening) = (symbol_name(&self.entries[index]), Screening::default());
        let differs = |it: &&Translation| !(self.is_of_a_patch && it.is_unchanged(&function));
        let Some(Translation { edit: Ok(edit), .. }) = self.translation.as_ref().filter(differs)
        else {
            return Screening { suspicion: Suspicion::Cleared, ..screening };
        };
        let useless = || Screening { suspicion: Suspicion::Useless, ..Screening::default() };
        let pair = match edit.pair(&function, &[]) {
            Ok(pair) => pair,
            Err(Unpaired::Unsupported(BlindSpot { is_in_edit: false, .. })) => return useless(),
            Err(_) => return screening,
        };
        let modules @ [before, after] = pair.modules();
        let is_modelled = pair.unmodelled_in_tests().is_none();
        if !is_modelled && BlindSpot::against_testing(before, before).is_some() {
            return useless();
        }
        let [Some(old), Some(new)] = modules.map(|side| side.function_named(&function)) else {
            return screening;
        };
        screening.instructions = before.instruction_count();
        screening.is_changed = self.is_of_a_patch || before.fingerprint() != after.fingerprint();
        if !screening.is_changed && is_modelled {
            return Screening { suspicion: Suspicion::Cleared, ..screening };
        }
        let tested = test_edit_briefly(modules, [old, new]);
        let agrees = tested.difference.is_none() && tested.excuse.is_none() && is_modelled;
        Screening {
            suspicion: match (agrees, tested.compared, tested.undecided) {
                (true, 0, 0) => return useless(),
                (true, 1.., _) => Suspicion::Cleared,
                _ => Suspicion::Open,
            },
            coverage: CoveragePoint::of_edit(before, after),
            compared: tested.compared,
            executed: tested.executed,
            iterates: tested.iterates,
            ..screening
        }
    }

    /// What the pass made of the unit at `index`.
    pub fn output(&self, index: usize) -> Option<Unit> {
        Unit::unlink(&self.translation.as_ref()?.sides[1].module, &self.entries[index])
    }
}
