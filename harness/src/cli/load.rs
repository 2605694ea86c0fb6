//! Reads a program from a file or from standard input. Every command comes through here.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, bail};
use clap::Args;
use phizz_formats::Reading;
use phizz_ir::SourceError;
use phizz_passes::optimize::PASSES;

use crate::case::{CaseFile, Language};

/// The largest file that is read: about a million instructions.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// An error with its file, line, column and source line, ready to show.
#[derive(Debug, thiserror::Error)]
#[error("{rendered}")]
pub(super) struct Diagnostic {
    rendered: String,
    /// If the file may be right, and is only outside what phizz reads: why, on one line.
    pub(super) unsupported: Option<String>,
}

#[derive(Args)]
pub(super) struct Source {
    /// The program: a `.ssa`, `.tig`, `.ll`, `.bril`, `.json` or `.clif` file, or `-` for standard input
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

    /// To be edited. Also gives the text, and its language.
    pub(super) fn read(&self) -> anyhow::Result<(CaseFile, String, Language)> {
        read(&self.path, self.format, Reading::Plain)
    }
}

pub(super) fn language_of(path: &Path) -> Option<Language> {
    Language::of_extension(path.extension()?.to_str()?)
}

pub(super) fn load(path: &Path, format: Option<Language>) -> anyhow::Result<CaseFile> {
    read(path, format, Reading::Strict).map(|(file, ..)| file)
}

fn read(
    path: &Path,
    format: Option<Language>,
    reading: Reading,
) -> anyhow::Result<(CaseFile, String, Language)> {
    let is_stdin = path == Path::new("-");
    let text = read_text(path)?;
    let Some(language) = format.or(language_of(path)).or(is_stdin.then_some(Language::Ssa)) else {
        bail!(
            "cannot tell the format of {}: name it {}, or give --format",
            path.display(),
            Language::EXTENSIONS
        );
    };
    let file = CaseFile::read(&text, language, PASSES, reading)
        .map_err(|error| diagnose(path, &text, &error))?;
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
    let rendered =
        Renderer::styled().render(&[Level::ERROR.primary_title(&error.message).element(snippet)]);
    Diagnostic { rendered, unsupported: error.is_unsupported.then(|| error.with_line(text)) }
}

/// `path`, or the programs under it in order of name. Links to folders are not followed.
pub(super) fn programs_under(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = std::fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut programs = Vec::new();
    for entry in entries {
        // `Inputs` is where `lit` keeps what is not a test, and most JSON is not Bril.
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != "Inputs" {
            programs.extend(programs_under(&path)?);
        } else if language_of(&path)
            .is_some_and(|language| language != Language::BrilJson || is_bril(&path))
        {
            programs.push(path);
        }
    }
    Ok(programs)
}

fn is_bril(json: &Path) -> bool {
    read_text(json).map_or(true, |text| text.contains("\"functions\""))
}

fn shown(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}
