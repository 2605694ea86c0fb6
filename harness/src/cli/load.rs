//! Reads a program from a file or from standard input. Every command comes through here.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, bail};
use clap::Args;
use phizz_ir::SourceError;

use crate::case::{CaseFile, Language};

/// The largest file that is read: about a million instructions.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// An error with its file, line, column and source line, ready to show.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Diagnostic(String);

#[derive(Args)]
pub(super) struct Source {
    /// The program: a `.ssa` or `.tig` file, or `-` for standard input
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

    /// Also gives the text, and its language.
    pub(super) fn read(&self) -> anyhow::Result<(CaseFile, String, Language)> {
        read(&self.path, self.format)
    }
}

pub(super) fn language_of(path: &Path) -> Option<Language> {
    Language::of_extension(path.extension()?.to_str()?)
}

pub(super) fn load(path: &Path, format: Option<Language>) -> anyhow::Result<CaseFile> {
    read(path, format).map(|(file, ..)| file)
}

fn read(path: &Path, format: Option<Language>) -> anyhow::Result<(CaseFile, String, Language)> {
    let is_stdin = path == Path::new("-");
    let text = read_text(path)?;
    let Some(language) = format.or(language_of(path)).or(is_stdin.then_some(Language::Ssa)) else {
        bail!(
            "cannot tell the format of {}: name it `.ssa` or `.tig`, or give --format",
            path.display()
        );
    };
    let file = CaseFile::parse(&text, language).map_err(|error| diagnose(path, &text, &error))?;
    Ok((file, text, language))
}

/// The text, whatever byte-order mark and line ends it was saved with.
pub(super) fn read_text(path: &Path) -> anyhow::Result<String> {
    let read = || -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().with_context(|| format!("cannot read {}", shown(path)))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        bail!("{} is over the limit of {} MiB", shown(path), MAX_FILE_BYTES >> 20);
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(super) fn diagnose(path: &Path, text: &str, error: &SourceError) -> Diagnostic {
    let snippet = Snippet::source(text)
        .path(shown(path))
        .annotation(AnnotationKind::Primary.span(error.span.clone()));
    Diagnostic(
        Renderer::styled().render(&[Level::ERROR.primary_title(&error.message).element(snippet)]),
    )
}

fn shown(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}
