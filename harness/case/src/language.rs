//! Lists the languages that a program can be written in, with their file extensions and comment syntax.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Language {
    /// phizz IR, in `.ssa` files
    Ssa,
    /// Tiger, in `.tig` files
    Tiger,
    /// LLVM IR, in `.ll` files; bitcode is read through `llvm-dis`
    Llvm,
    /// Bril text, in `.bril` files; its JSON is read too
    Bril,
    /// Bril JSON, in `.json` files
    #[value(name = "json", alias = "bril-json")]
    BrilJson,
    /// Cranelift IR, in `.clif` files
    Clif,
}

/// How a program says where its values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum SsaStyle {
    /// Variables that are assigned again and again; in LLVM and Cranelift, stack slots
    Variables,
    /// SSA; in Bril, with `set` and `get`
    Ssa,
    /// SSA; in Bril, with the older `phi`
    Phi,
}

impl Language {
    pub const EXTENSIONS: &str = "`.ssa`, `.tig`, `.ll`, `.bril`, `.json` or `.clif`";

    pub fn of_extension(extension: &str) -> Option<Language> {
        let all: &[Language] = clap::ValueEnum::value_variants();
        let is_named = |language: &Language| extension.eq_ignore_ascii_case(language.extension());
        let bitcode = extension.eq_ignore_ascii_case("bc").then_some(Language::Llvm);
        all.iter().copied().find(is_named).or(bitcode)
    }

    pub fn extension(self) -> &'static str {
        match self {
            Language::Ssa => "ssa",
            Language::Tiger => "tig",
            Language::Llvm => "ll",
            Language::Bril => "bril",
            Language::BrilJson => "json",
            Language::Clif => "clif",
        }
    }

    pub fn is_foreign(self) -> bool {
        !matches!(self, Language::Ssa | Language::Tiger)
    }

    pub fn is_bril(self) -> bool {
        matches!(self, Language::Bril | Language::BrilJson)
    }

    pub fn default_style(self) -> SsaStyle {
        if self.is_bril() { SsaStyle::Variables } else { SsaStyle::Ssa }
    }

    /// Turns each line of `text` into a comment. JSON has no comments, so there the result is empty.
    pub fn comment(self, text: &str) -> String {
        let Some((open, close)) = self.comment_marks() else { return String::new() };
        let line =
            |line: &str| format!("{open} {} {close}", line.trim_end()).trim_end().to_owned() + "\n";
        text.lines().map(line).collect()
    }

    pub(crate) fn comment_marks(self) -> Option<(&'static str, &'static str)> {
        match self {
            Language::Ssa | Language::Llvm | Language::Clif => Some((";", "")),
            Language::Tiger => Some(("/*", "*/")),
            Language::Bril => Some(("#", "")),
            Language::BrilJson => None,
        }
    }
}
