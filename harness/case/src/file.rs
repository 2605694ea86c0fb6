//! Reads and writes a case as a file: a program, with its settings and its inputs in comments.
//!
//! ```text
//! ; phizz: passes=gvn,dce registers=rax,rbx,r12
//! ; run: @main(3, -1) => 77 output "1\n"
//! ; resolve: want r0=r1 r1=r0; scratch r2
//! ```
//!
//! A case is always saved as text, never as the bytes that generated it, so it stays valid when the
//! generators change.

use std::fmt;

use phizz_formats::Reading;
use phizz_ir::{Module, SourceError, text};
use phizz_passes::optimize::{PASSES, Pass};

use super::directive::{Keyword, directives};
use crate::{Config, Expectation, Failure, Input, Language, MoveProblem};

#[derive(Clone, Default)]
pub struct CaseFile {
    pub module: Module,
    /// The Tiger program that `module` was lowered from, if any.
    pub source: Option<phizz_tiger::ast::Program>,
    pub config: Option<Config>,
    pub runs: Vec<(Input, Option<Expectation>)>,
    pub move_problems: Vec<MoveProblem>,
}

impl CaseFile {
    pub fn parse(text: &str, language: Language) -> Result<CaseFile, SourceError> {
        CaseFile::parse_with(text, language, PASSES)
    }

    /// Like `parse`, for a file that may name any of `passes` instead of the built-in ones.
    pub fn parse_with(
        text: &str,
        language: Language,
        passes: &[Pass],
    ) -> Result<CaseFile, SourceError> {
        CaseFile::read(text, language, passes, Reading::Strict)
    }

    pub fn read(
        text: &str,
        language: Language,
        passes: &[Pass],
        reading: Reading,
    ) -> Result<CaseFile, SourceError> {
        let mut file = match language {
            Language::Ssa => CaseFile { module: text::parse(text)?, ..CaseFile::default() },
            Language::Tiger => {
                let source = phizz_tiger::parse(text)?;
                CaseFile {
                    module: phizz_tiger::lower(&source)?,
                    source: Some(source),
                    ..CaseFile::default()
                }
            }
            _ => CaseFile::imported(text, language, reading)?,
        };
        let blame = |part: &str, message: String| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            SourceError::new(&(start..start + part.len()), message)
        };
        let stated = directives(text, language, &file.module);
        for (keyword, rest) in stated.map_err(|(comment, message)| blame(comment, message))? {
            match keyword {
                Keyword::Settings => {
                    let config = file.config.get_or_insert_default();
                    for setting in rest.split_whitespace() {
                        config.set(setting, passes).map_err(|message| blame(setting, message))?;
                    }
                }
                Keyword::Run => {
                    let run = parse_run(&file.module, rest);
                    file.runs.push(run.map_err(|message| blame(rest, message))?);
                }
                Keyword::Resolve => {
                    file.move_problems
                        .push(MoveProblem::parse(rest).map_err(|message| blame(rest, message))?);
                }
                Keyword::Args | Keyword::Print => unreachable!("their formats' readers take them"),
            }
        }
        Ok(file)
    }

    /// The number of instructions in its program, plus the number of moves in its move problems.
    pub fn size(&self) -> usize {
        self.module.instruction_count()
            + self.move_problems.iter().map(|move_problem| move_problem.0.want.len()).sum::<usize>()
    }

    /// Moves the run that shows `failure` to the front, since tools take a file's first input.
    pub fn lead_with(&mut self, failure: &Failure) {
        let Some(shown) = &failure.input else { return };
        // Types are not compared, since a failure has the parameter types of the format under test.
        self.runs.sort_by_key(|(input, _)| {
            (&input.function, input.bits()) != (&shown.function, shown.bits())
        });
    }

    /// Whether it states a run or a move problem.
    pub fn tests_anything(&self) -> bool {
        !self.runs.is_empty() || !self.move_problems.is_empty()
    }

    /// Writes the file as phizz IR or Tiger. Returns `None` for Tiger if the program has no Tiger source.
    pub fn to_text(&self, language: Language) -> Option<String> {
        let program: &dyn fmt::Display =
            if language == Language::Tiger { self.source.as_ref()? } else { &self.module };
        Some(format!("{}{program}", self.directives(language)))
    }

    /// Its settings, runs and move problems, as comments.
    pub fn directives(&self, language: Language) -> String {
        let settings = self
            .config
            .iter()
            .map(|config| format!("phizz: {}", config.notable_settings().join(" ")));
        let runs = self.runs.iter().map(|(input, expectation)| match expectation {
            Some(expectation @ Expectation::Exactly { .. }) => {
                format!("run: {input} => {expectation}")
            }
            _ => format!("run: {input}"),
        });
        let move_problems =
            self.move_problems.iter().map(|move_problem| format!("resolve: {move_problem}"));
        settings.chain(runs).chain(move_problems).map(|line| language.comment(&line)).collect()
    }
}

impl fmt::Display for CaseFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(Language::Ssa).ok_or(fmt::Error)?)
    }
}

fn parse_run(module: &Module, text: &str) -> Result<(Input, Option<Expectation>), String> {
    const FORM: &str = "a run is written `@name(arguments)`, and then perhaps `=> results`";
    let (name, rest) = text.strip_prefix('@').and_then(|call| call.split_once('(')).ok_or(FORM)?;
    let (arguments, rest) = rest.split_once(')').ok_or(FORM)?;
    let arguments: Vec<&str> =
        arguments.split(',').map(str::trim).filter(|argument| !argument.is_empty()).collect();
    let input = Input::parse(module, name.trim(), &arguments)?;
    if rest.trim().is_empty() {
        return Ok((input, None));
    }
    let stated = rest.trim().strip_prefix("=>").ok_or(FORM)?;
    let callee = input.callee(module).expect("the input was read for this module");
    Ok((input, Some(Expectation::parse(stated.trim(), module.functions[callee].result_types())?)))
}
