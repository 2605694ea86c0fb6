//! Checks the parsers on arbitrary text.
//!
//! A parser may reject any text, provided that its error can be displayed. Whatever it accepts must
//! verify, and must parse again after it is printed.

use phizz_case::{CaseFile, Language};
use phizz_ir::moves::MoveFile;
use phizz_ir::{SourceError, text, verify};
use phizz_passes::rewrite::{Rule, Unknowns};
use phizz_support::files::decode_text;

use super::FuzzTarget;

impl FuzzTarget {
    /// The extension of the files that a target for text reads.
    pub(super) fn extension(self) -> &'static str {
        self.language().map_or(
            if self == FuzzTarget::ParseRules { "rules" } else { "moves" },
            Language::extension,
        )
    }

    pub(super) fn language(self) -> Option<Language> {
        match self {
            FuzzTarget::ParseSsa => Some(Language::Ssa),
            FuzzTarget::ParseTiger => Some(Language::Tiger),
            FuzzTarget::ParseLlvm => Some(Language::Llvm),
            FuzzTarget::ParseBril => Some(Language::Bril),
            FuzzTarget::ParseClif => Some(Language::Clif),
            _ => None,
        }
    }
}

pub(super) fn read(target: FuzzTarget, bytes: &[u8]) {
    let text = decode_text(bytes);
    let result = match target.language() {
        Some(language) => read_program(&text, language),
        None if target == FuzzTarget::ParseRules => read_rules(&text),
        None => read_moves(&text),
    };
    if let Err(error) = result {
        assert!(text.get(error.span.clone()).is_some(), "an error points outside the text");
        assert!(!error.with_line(&text).is_empty());
    }
}

fn read_moves(text: &str) -> Result<(), SourceError> {
    let printed = MoveFile::parse(text)?.to_string();
    assert_eq!(MoveFile::parse(&printed).expect("phizz reads what it writes").to_string(), printed);
    Ok(())
}

fn read_rules(text: &str) -> Result<(), SourceError> {
    for rule in Rule::parse_all(text)? {
        let sides =
            rule.instances(&[1, 8]).into_iter().flat_map(|types| rule.sides(&types, Unknowns::Any));
        sides.for_each(|side| verify(&side).expect("a rule is well typed"));
    }
    Ok(())
}

fn read_program(text: &str, language: Language) -> Result<(), SourceError> {
    let CaseFile { module, .. } = CaseFile::parse(text, language)?;
    verify(&module).expect("what is read is well formed");
    let again = text::parse(&module.to_string()).expect("phizz reads what it writes");
    assert_eq!(again.instruction_count(), module.instruction_count());
    Ok(())
}
