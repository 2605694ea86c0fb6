//! A pass that takes and gives text: somebody's command, or Cranelift's optimizer.
//!
//! Programs go out in the pass's format, many at a time. Both that text and the pass's answer are read
//! back, so each side is held to its format's own rules and not to what phizz meant to write.

mod batch;
mod bisect;
mod compare;
mod cranelift;
mod dialect;
mod driver;
mod examine;
mod finding;
mod fixpoint;
mod job;
mod lit;
mod poison;
mod probe;
mod promises;
mod proof;
mod test_case;
mod tool;

use std::time::Duration;

use phizz_formats::llvm::Pointers;

pub(crate) use dialect::{Dialect, restrict};
pub(crate) use driver::add_driver;
pub(crate) use examine::Examiner;
pub(crate) use job::batch_of;

use crate::case::{Form, Language};

#[derive(Clone)]
pub struct Outside {
    /// As the user gave it.
    pub(crate) tool: Tool,
    /// The same, but without `instcombine`'s [check of itself](fixpoint).
    tool_as_run: Tool,
    pub(crate) dialect: Dialect,
    /// What the tool may take on one program.
    pub(crate) timeout: Duration,
    /// What it took on a trivial one.
    start_up: Duration,
}

#[derive(Clone)]
pub(crate) enum Tool {
    /// For a shell.
    Command(String),
    Cranelift,
}

impl Outside {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    pub fn command(command: &str, language: Language, form: Form) -> Outside {
        Outside::new(
            Tool::Command(command.to_owned()),
            if language.is_bril() { Language::BrilJson } else { language },
            form,
        )
    }

    pub fn cranelift(form: Form) -> Outside {
        Outside::new(Tool::Cranelift, Language::Clif, form)
    }

    fn new(tool: Tool, language: Language, form: Form) -> Outside {
        let dialect = Dialect { language, form, too_new: Vec::new(), pointers: Pointers::Opaque };
        Outside {
            tool_as_run: tool.clone(),
            tool,
            dialect,
            timeout: Outside::DEFAULT_TIMEOUT,
            start_up: Duration::ZERO,
        }
    }

    /// A time after which to call a run a hang far sooner, and be wrong now and then. One like it `took` so long.
    fn hasty_timeout(&self, took: Duration) -> Duration {
        self.timeout.min(took.max(self.start_up) * 10 + Duration::from_millis(200))
    }

    /// The first word of the command that is not an interpreter, an option or a setting, without its folder.
    pub(crate) fn name(&self) -> &str {
        const LAUNCHERS: [&str; 12] = [
            "env", "exec", "timeout", "sh", "bash", "python", "node", "deno", "run", "perl",
            "ruby", "uv",
        ];
        let Tool::Command(command) = &self.tool else { return crate::check::stage::CRANELIFT };
        let is_program = |word: &&str| {
            word.starts_with(char::is_alphabetic)
                && word.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c))
                && !LAUNCHERS
                    .contains(&word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
        };
        let words = command.split_whitespace().filter(|word| !word.contains('='));
        words
            .filter_map(|word| word.trim_matches(['\'', '"']).rsplit('/').next())
            .find(is_program)
            .unwrap_or("command")
    }
}
