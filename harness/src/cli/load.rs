//! Reads a program from a file or from standard input. Every command comes through here.

use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{bail, ensure};
use clap::Args;
use phizz_case::{CaseFile, Language, read_program};
use phizz_formats::Reading;
use phizz_ir::SourceError;
use phizz_passes::optimize::PASSES;
use phizz_passes::rewrite::Rule;
use phizz_support::files::{read_text, shown};

/// An error with its file, line, column and source line, ready to show.
#[derive(Debug, thiserror::Error)]
#[error("{rendered}")]
pub(super) struct Diagnostic {
    rendered: String,
    /// The reason on one line, if the file may be valid and only uses something that phizz does not read.
    pub(super) unsupported: Option<String>,
}

#[derive(Args)]
pub(super) struct Source {
    /// The program: a `.ssa`, `.tig`, `.ll`, `.bc`, `.bril`, `.json` or `.clif` file, or `-` for standard input
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub(super) path: PathBuf,

    /// The file's format, where its extension does not say
    #[arg(long)]
    format: Option<Language>,
}

impl Source {
    pub(super) fn load(&self) -> anyhow::Result<CaseFile> {
        load(&self.path, self.format)
    }

    pub(super) fn text(&self) -> anyhow::Result<(String, Language)> {
        read_source(&self.path, self.format)
    }

    /// Reads the program so that it can be edited and written again. It also gives the text and its language.
    pub(super) fn read(&self) -> anyhow::Result<(CaseFile, String, Language)> {
        read(&self.path, self.format, Reading::Plain)
    }
}

pub(super) fn load(path: &Path, format: Option<Language>) -> anyhow::Result<CaseFile> {
    read(path, format, Reading::Strict).map(|(file, ..)| file)
}

pub(super) fn read(
    path: &Path,
    format: Option<Language>,
    reading: Reading,
) -> anyhow::Result<(CaseFile, String, Language)> {
    let (text, language) = read_source(path, format)?;
    let file = CaseFile::read(&text, language, PASSES, reading)
        .map_err(|error| diagnose(path, &text, &error))?;
    Ok((file, text, language))
}

pub(super) fn read_source(
    path: &Path,
    format: Option<Language>,
) -> anyhow::Result<(String, Language)> {
    let is_stdin = path == Path::new("-");
    let (text, named) = read_program(path, None)?;
    let Some(language) = format.or(named).or(is_stdin.then_some(Language::Ssa)) else {
        bail!(
            "cannot tell the format of {}: name it {}, or give --format",
            path.display(),
            Language::EXTENSIONS
        );
    };
    Ok((text, language))
}

/// A pass names its rules for as long as the process lives, so the text is never freed.
pub(super) fn load_rules(path: &Path) -> anyhow::Result<Vec<Rule<'static>>> {
    let text: &'static str = read_text(path)?.leak();
    let rules = Rule::parse_all(text).map_err(|error| diagnose(path, text, &error))?;
    ensure!(!rules.is_empty(), "{} has no rule", shown(path));
    Ok(rules)
}

pub(super) fn diagnose(path: &Path, text: &str, error: &SourceError) -> Diagnostic {
    let snippet = Snippet::source(text)
        .path(shown(path))
        .annotation(AnnotationKind::Primary.span(error.span.clone()));
    let rendered =
        Renderer::styled().render(&[Level::ERROR.primary_title(&error.message).element(snippet)]);
    Diagnostic { rendered, unsupported: error.is_unsupported.then(|| error.with_line(text)) }
}
