//! Finds LLVM's `opt`, or one of its code generators, in a shell command, and the guilty pass of its pipeline.

use std::fs;
use std::path::{Path, PathBuf};

use phizz_process::shell::files_named_by;
use phizz_support::files::quoted;

use super::pipeline::lone_passes;

/// A larger file is a program, and is not searched for the names of others.
const LONGEST_SCRIPT: u64 = 1 << 16;

/// More passes than a pipeline runs on one program.
const NO_LIMIT: usize = 100_000_000;

/// A command that runs `opt`.
#[derive(Clone, Copy)]
pub struct Opt<'a> {
    /// The command, up to the end of the word that names `opt`.
    start: &'a str,
    rest: &'a str,
    /// What goes before one of LLVM's own options.
    escape: &'static str,
}

/// What came of running a pipeline in part.
pub struct Attempt {
    /// The command's standard error, in which `opt` lists the passes that it ran.
    pub errors: String,
    pub fails: bool,
}

/// Whether `word` is `opt` or a name such as `opt-19`, in any folder.
pub fn is_opt(word: &str) -> bool {
    names(word, "opt")
}

fn names(word: &str, program: &str) -> bool {
    let unquoted = |quote: char| word.strip_prefix(quote)?.strip_suffix(quote);
    let word = unquoted('\'').or(unquoted('"')).unwrap_or(word);
    let name = Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_version =
        |rest: &str| rest.strip_prefix('-').is_some_and(|version| version.parse::<u32>().is_ok());
    name.strip_prefix(program).is_some_and(|rest| rest.is_empty() || is_version(rest))
}

/// The `opt` that goes with the first LLVM program that `command` names, itself or in a script.
pub fn opt_behind(command: &str) -> Option<String> {
    const PROGRAMS: [&str; 6] = ["opt", "llc", "lli", "llvm-as", "clang", "clang++"];
    let is_small = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() <= LONGEST_SCRIPT);
    let scripts = files_named_by(command).into_iter().filter(is_small).flat_map(fs::read_to_string);
    let texts = Vec::from_iter([command.to_owned()].into_iter().chain(scripts));
    let lines = texts.iter().flat_map(|text| text.lines());
    let code = lines.filter(|line| !line.trim_start().starts_with('#'));
    let separates = |c: char| c.is_whitespace() || "=;|&()`'\"[],".contains(c);
    code.flat_map(|line| line.split(separates)).find_map(|word| {
        let (folder, name) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let is_version = |rest: &&str| {
            rest.is_empty() || rest.strip_prefix('-').is_some_and(|n| n.parse::<u32>().is_ok())
        };
        let mut rests = PROGRAMS.iter().filter_map(|program| name.strip_prefix(program));
        Some(format!("{folder}opt{}", rests.find(is_version)?))
    })
}

impl<'a> Opt<'a> {
    pub fn find(command: &'a str) -> Option<Opt<'a>> {
        Opt::named(command, "opt", "")
    }

    /// Finds `llc` or `clang`, which can be asked for a [guilty pass](Self::guilty_pass) just as `opt` can.
    pub fn find_code_generator(command: &'a str) -> Option<Opt<'a>> {
        Opt::named(command, "llc", "").or_else(|| Opt::named(command, "clang", " -mllvm"))
    }

    fn named(command: &'a str, program: &str, escape: &'static str) -> Option<Opt<'a>> {
        let word = command.split_whitespace().find(|word| names(word, program))?;
        let (start, rest) =
            command.split_at(word.as_ptr().addr() - command.as_ptr().addr() + word.len());
        Some(Opt { start, rest, escape })
    }

    /// The word that names `opt`.
    pub fn program(self) -> &'a str {
        self.start.split_whitespace().last().unwrap_or_default()
    }

    /// Whether `name` is that of some version of the same program.
    pub fn is_a_version(self, name: &str) -> bool {
        let own = self.program().trim_matches(['\'', '"']).rsplit('/').next().unwrap_or_default();
        names(name, own.split('-').next().unwrap_or_default())
    }

    pub fn with_program(self, program: &str) -> String {
        [self.start.strip_suffix(self.program()).unwrap_or_default(), program, self.rest].concat()
    }

    /// The command that stops after so many runs of passes.
    pub fn limited_to(self, runs: usize) -> String {
        self.with(&format!("-opt-bisect-limit={runs}"))
    }

    /// Commands that run one pass, which may be the one `wanted`, and keep the other options. `pipeline` is what the command
    /// prints under `-print-pipeline-passes`. There is none if more follows `opt` than its options.
    pub fn lone_passes(self, pipeline: &str, wanted: &str) -> Vec<String> {
        let is_option = |word: &String| !word.starts_with(['|', '&', ';', '<', '>']);
        let Some(words) = shlex::split(self.rest).filter(|words| words.iter().all(is_option))
        else {
            return Vec::new();
        };
        let (mut words, mut kept) = (words.iter(), Vec::new());
        while let Some(word) = words.next() {
            match word.trim_start_matches('-') {
                "p" | "passes" => drop(words.next()),
                "O0" | "O1" | "O2" | "O3" | "Os" | "Oz" => {}
                option if option.starts_with("passes=") || option.starts_with("p=") => {}
                _ => kept.push(option_word(word)),
            }
        }
        let command = |pass: String| {
            format!("{} {} {}", self.start, kept.join(" "), option_word(&format!("-passes={pass}")))
        };
        lone_passes(pipeline, wanted).into_iter().map(command).collect()
    }

    /// The LLVM program called `name` that has the same folder and version.
    pub fn sibling(self, name: &str) -> String {
        let (folder, version) = self.program().rsplit_once("opt").unwrap_or_default();
        format!("{folder}{name}{version}")
    }

    /// The command with more `options` for `opt`.
    pub fn with(self, options: &str) -> String {
        format!("{}{} {options}{}", self.start, self.escape, self.rest)
    }

    /// A command that writes the whole module after each pass that changes it, for [`changes`] to read.
    pub(crate) fn printing_changes(self) -> String {
        format!("{{ {}\n}} 2>&1 >/dev/null", self.with("-print-changed=quiet -print-module-scope"))
    }

    /// Finds the first pass after which a case fails, by bisecting with `-opt-bisect-limit`. `attempt`
    /// tries the case on a command. `is_fatal` says that `opt` itself crashes or hangs.
    pub fn guilty_pass(
        self,
        is_fatal: bool,
        attempt: impl FnMut(String) -> anyhow::Result<Attempt>,
    ) -> anyhow::Result<Option<String>> {
        Ok(self.guilty_run(is_fatal, false, attempt)?.map(|(_, pass)| pass))
    }

    /// Like [`guilty_pass`](Self::guilty_pass), but it also gives the number of that pass's run, from 1. Unless it
    /// `is_exact`, that may be an earlier run of the same pass.
    pub fn guilty_run(
        self,
        is_fatal: bool,
        is_exact: bool,
        mut attempt: impl FnMut(String) -> anyhow::Result<Attempt>,
    ) -> anyhow::Result<Option<(usize, String)>> {
        let mut up_to = |limit: usize| attempt(self.limited_to(limit));
        let whole = up_to(NO_LIMIT)?;
        // If the case fails with no pass run, something else in the command is to blame.
        if !whole.fails || up_to(0)?.fails {
            return Ok(None);
        }
        let passes = passes_run(&whole.errors);
        // A pipeline that crashes or hangs does so in the last pass that it started.
        let mut right = if is_fatal { passes.len().saturating_sub(1) } else { 0 };
        let mut wrong = passes.len();
        let is_open = |suspects: &[&str]| is_exact || suspects.iter().any(|it| *it != suspects[0]);
        while right + 1 < wrong && is_open(&passes[right..wrong]) {
            let middle = usize::midpoint(right, wrong);
            if up_to(middle)?.fails { wrong = middle } else { right = middle }
        }
        Ok(passes.get(right).map(|&pass| (right + 1, pass.to_owned())))
    }
}

/// An option as one word of a command, in which only its value is quoted.
pub fn option_word(option: &str) -> String {
    let is_plain =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_+,.".contains(c));
    match option.split_once('=') {
        Some((name, value)) if is_plain(name) && is_plain(value) => option.to_owned(),
        Some((name, value)) if is_plain(name) => format!("{name}={}", quoted(Path::new(value))),
        _ => quoted(Path::new(option)),
    }
}

/// Each pass that has changed the module, and the text that it left.
pub(crate) fn changes(printed: &str) -> impl Iterator<Item = (&str, &str)> {
    printed.split("*** IR Dump After ").skip(1).filter_map(|dump| {
        let (heading, text) = dump.split_once('\n')?;
        Some((heading.split(" on ").next()?, text))
    })
}

/// Reads the names in lines such as `BISECT: running pass (3) InstCombinePass on f`.
fn passes_run(errors: &str) -> Vec<&str> {
    let lines = errors.lines().filter_map(|line| line.strip_prefix("BISECT: running pass ("));
    lines.filter_map(|line| line.split_once(") ")?.1.split(" on ").next()).collect()
}
