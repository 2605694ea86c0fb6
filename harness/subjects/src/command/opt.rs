//! Finds LLVM's `opt` in a shell command, and the guilty pass of its pipeline.

use std::path::Path;

/// More passes than a pipeline runs on one program.
const NO_LIMIT: usize = 100_000_000;

/// A command that runs `opt`.
#[derive(Clone, Copy)]
pub struct Opt<'a> {
    /// The command, up to the end of the word that names `opt`.
    start: &'a str,
    rest: &'a str,
}

/// What came of running a pipeline in part.
pub struct Attempt {
    /// The command's standard error, in which `opt` lists the passes that it ran.
    pub errors: String,
    pub fails: bool,
}

/// Whether `word` is `opt` or a name such as `opt-19`, in any folder.
pub fn is_opt(word: &str) -> bool {
    let program = Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    program == "opt"
        || program.strip_prefix("opt-").is_some_and(|version| version.parse::<u32>().is_ok())
}

impl<'a> Opt<'a> {
    pub fn find(command: &'a str) -> Option<Opt<'a>> {
        let word = command.split_whitespace().find(|word| is_opt(word))?;
        let (start, rest) =
            command.split_at(word.as_ptr().addr() - command.as_ptr().addr() + word.len());
        Some(Opt { start, rest })
    }

    /// The LLVM program called `name` that has the same folder and version.
    pub fn sibling(self, name: &str) -> String {
        let opt = self.start.split_whitespace().last().unwrap_or_default();
        let (folder, version) = opt.rsplit_once("opt").unwrap_or_default();
        format!("{folder}{name}{version}")
    }

    /// Finds the first pass after which a case fails, by bisecting with `-opt-bisect-limit`. `attempt`
    /// tries the case on a command. `is_fatal` says that `opt` itself crashes or hangs.
    pub fn guilty_pass(
        self,
        is_fatal: bool,
        mut attempt: impl FnMut(String) -> anyhow::Result<Attempt>,
    ) -> anyhow::Result<Option<String>> {
        let mut up_to = |limit: usize| {
            attempt(format!("{} -opt-bisect-limit={limit}{}", self.start, self.rest))
        };
        let whole = up_to(NO_LIMIT)?;
        // If the case fails with no pass run, something else in the command is to blame.
        if !whole.fails || up_to(0)?.fails {
            return Ok(None);
        }
        let passes = passes_run(&whole.errors);
        // A pipeline that crashes or hangs does so in the last pass that it started.
        let mut right = if is_fatal { passes.len().saturating_sub(1) } else { 0 };
        let mut wrong = passes.len();
        while right + 1 < wrong && passes[right..wrong].iter().any(|pass| *pass != passes[right]) {
            let middle = usize::midpoint(right, wrong);
            if up_to(middle)?.fails { wrong = middle } else { right = middle }
        }
        Ok(passes.get(right).map(|&pass| pass.to_owned()))
    }
}

/// Reads the names in lines such as `BISECT: running pass (3) InstCombinePass on f`.
fn passes_run(errors: &str) -> Vec<&str> {
    let lines = errors.lines().filter_map(|line| line.strip_prefix("BISECT: running pass ("));
    lines.filter_map(|line| line.split_once(") ")?.1.split(" on ").next()).collect()
}
