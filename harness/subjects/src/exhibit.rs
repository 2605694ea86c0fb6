//! Defines what a subject contributes to a finding: its files, and the contents of its page.

use std::path::{Path, PathBuf};

use phizz_case::{Language, import};
use phizz_formats::Reading;
use phizz_passes::plant::Plants;
use phizz_support::files::quoted;
use serde::{Deserialize, Serialize};

use crate::draw::{self, Graph, View};

/// A finding's record holds this much of the subject's standard error, and `stderr.txt` holds it all.
const ERRORS_RECORDED: usize = 4000;

#[derive(Default)]
pub struct Exhibit {
    /// The reduced case, written as a test for the subject's own suite.
    pub test: String,
    /// More files to save beside it. Their paths are relative to the finding's folder.
    pub files: Vec<(PathBuf, String)>,
    /// The command that shows the failure again.
    pub command: String,
    /// The arguments that show it, if the subject's format does not write them as plain numbers.
    pub arguments: Option<Vec<String>>,
    /// What the call should give, and what it gives.
    pub expected: Option<String>,
    pub actual: Option<String>,
    /// What the subject wrote to standard error.
    pub errors: Option<String>,
    pub dossier: Dossier,
}

/// Everything that a finding's page shows of the reduced case.
#[derive(Default)]
pub struct Dossier {
    /// The first row is the reference.
    pub engine_rows: Vec<EngineRow>,
    /// The program, and then what each stage makes of it.
    pub columns: Vec<Column>,
    /// The index of the guilty stage's column, if it has one.
    pub guilty: Option<usize>,
    pub disassembly: Option<String>,
}

/// What one engine does with the input.
#[derive(Serialize, Deserialize)]
pub struct EngineRow {
    pub engine: String,
    pub result: String,
    /// How the result differs from the reference, if it does.
    pub difference: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub text: String,
    /// Whether its lines can be compared with those of the column before.
    pub is_comparable: bool,
    pub svg: Option<String>,
}

impl Column {
    pub fn plain(name: &str, text: String) -> Column {
        Column { name: name.to_owned(), text, is_comparable: false, svg: None }
    }

    /// A column with a program, and a drawing of it if it can be read.
    pub fn drawn(name: &str, text: String, language: Language) -> Column {
        let imported = import(&text, language, Reading::Plain).ok();
        let svg = imported.and_then(|imported| draw::svg(&Graph::of(&imported.module, View::Cfg)));
        Column { is_comparable: true, svg, ..Column::plain(name, text) }
    }
}

impl Exhibit {
    /// Records what the subject wrote to standard error, if it wrote anything.
    pub fn add_errors(&mut self, errors: String) {
        if !errors.is_empty() {
            let recorded = format!("{errors:.ERRORS_RECORDED$}");
            self.dossier.columns.push(Column::plain("standard error", recorded.clone()));
            self.files.push(("stderr.txt".into(), errors));
            self.errors = Some(recorded);
        }
    }

    /// Records the `expected` result of a call, and the `actual` one on `engine` that `message` describes.
    pub fn compare(&mut self, expected: String, engine: &str, actual: String, message: &str) {
        let row = |engine: &str, result: &String, difference: Option<String>| EngineRow {
            engine: engine.to_owned(),
            result: result.clone(),
            difference,
        };
        self.dossier.engine_rows = vec![
            row("Interpreter, on the input", &expected, None),
            row(engine, &actual, Some(message.to_owned())),
        ];
        (self.expected, self.actual) = (Some(expected), Some(actual));
    }
}

/// The command that runs a saved case on phizz's own compiler.
pub fn replay_command(plants: Plants, case: &Path) -> String {
    let flags: String = plants.iter().map(|bug| format!(" --plant {}", bug.info().name)).collect();
    format!("phizz replay{flags} {}", quoted(case))
}

/// The Rust code that runs a saved case, for a subject that the `phizz` command does not have.
pub fn library_command(constructor: &str, case: &Path) -> String {
    format!("Check::{constructor}.from({case:?})?.run()")
}
