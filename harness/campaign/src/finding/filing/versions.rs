//! Asks a compiler for its version, and tries a finding on the other versions that are installed.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use phizz_case::Failure;
use phizz_process::shell::{Invocation, Shell};
use phizz_subjects::command::opt::Opt;
use phizz_subjects::command::{printable, search_path};
use phizz_support::files::{decode_text, quoted};

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 1 << 16;

pub(super) struct Version {
    pub(super) program: String,
    pub(super) number: String,
    pub(super) standing: Standing,
}

pub(super) enum Standing {
    HasTheBug,
    Passes,
    /// Most often that is because the case has syntax that it does not read.
    FailsOtherwise,
}

impl Standing {
    /// What it means that a version ends in `failure` on a case that was `sought` for another.
    pub(super) fn of(failure: Option<&Failure>, sought: &Failure) -> Standing {
        match failure {
            None => Standing::Passes,
            Some(own) if own.is_like(sought) => Standing::HasTheBug,
            Some(_) => Standing::FailsOtherwise,
        }
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Standing::HasTheBug => "**has the bug**",
            Standing::Passes => "no fault was found",
            Standing::FailsOtherwise => "cannot take the case or the command",
        })
    }
}

fn tool_in(command: &str) -> Option<Opt<'_>> {
    Opt::find(command).or_else(|| Opt::find_code_generator(command))
}

/// What the LLVM tool or `cranelift-tool` in `command` says of its build, without its list of targets.
pub(super) fn stated_by(command: &str) -> Option<String> {
    let cranelift = command.split_whitespace().next().filter(|it| it.ends_with("cranelift-tool"));
    let program = cranelift.or(tool_in(command).map(Opt::program))?;
    let invocation = Invocation {
        command: &format!("{program} --version"),
        argument: None,
        input: &[],
        timeout: TIMEOUT,
        max_output: Some(MOST_BYTES),
    };
    let said = decode_text(&Shell::default().run(&invocation, &|| false).ok()?.output);
    let build = said.split("Registered Targets").next()?.trim();
    build.contains("version").then(|| printable(build))
}

fn number_in(version: &str) -> Option<String> {
    Some(version.split_once("version ")?.1.split_whitespace().next()?.to_owned())
}

/// Tries each other version of the LLVM tool in `command` that is on the `PATH`. `attempt` gets the command for one of them.
pub(super) fn others(
    command: &str,
    mut attempt: impl FnMut(&str) -> anyhow::Result<Option<Standing>>,
) -> anyhow::Result<Vec<Version>> {
    let Some(tool) = tool_in(command) else { return Ok(Vec::new()) };
    let entries = search_path().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let programs = BTreeSet::from_iter(names.filter(|name| tool.is_a_version(name)));

    let own = stated_by(command).as_deref().and_then(number_in);
    let (mut seen, mut versions) = (BTreeSet::from_iter(own), Vec::new());
    // A name with a number says more than the plain name of the same program.
    for program in programs.into_iter().rev() {
        let command = tool.with_program(&quoted(Path::new(&program)));
        if let Some(number) = stated_by(&command).as_deref().and_then(number_in)
            && seen.insert(number.clone())
            && let Some(standing) = attempt(&command)?
        {
            versions.push(Version { program, number, standing });
        }
    }
    Ok(versions)
}
