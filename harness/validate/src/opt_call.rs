//! Turns a call of `opt`, from a `RUN` line or from `lit`, into a command that goes from text to text.

use std::path::Path;

use phizz_subjects::command::opt::is_opt;

/// With one of these, `opt` writes no module, or one that is meant to behave differently.
const OTHER_PURPOSES: [&str; 9] = [
    "version",
    "help",
    "print-passes",
    "print-pipeline-passes",
    "thinlto-bc",
    "disable-verify",
    "force-attribute",
    "force-remove-attribute",
    "analyze",
];

/// Passes that add to what a program does, on purpose.
const INSTRUMENTERS: [&str; 20] = [
    "asan",
    "hwasan",
    "msan",
    "tsan",
    "dfsan",
    "nsan",
    "rtsan",
    "tysan",
    "sancov-module",
    "memprof",
    "pgo-instr-gen",
    "instrprof",
    "insert-gcov-profiling",
    "ee-instrument",
    "bounds-checking",
    "forceattrs",
    "internalize",
    "metarenamer",
    "extract-blocks",
    "strip",
];

/// The options whose value may be the next word, and the name of a file.
const NAMING_A_FILE: [&str; 4] = ["o", "pass-remarks-output", "load", "load-pass-plugin"];

pub struct OptCall {
    /// The file that `opt` reads, unless that is standard input.
    pub input: Option<String>,
    /// The options that say what to do, without those that say where the result goes.
    options: Vec<String>,
}

impl OptCall {
    /// Reads the words that follow `opt`. It gives `None` unless the result should behave as the input does.
    pub fn of(arguments: &[String], is_input: impl Fn(&str) -> bool) -> Option<OptCall> {
        let (mut call, mut words) =
            (OptCall { input: None, options: Vec::new() }, arguments.iter());
        while let Some(word) = words.next() {
            let option = word.trim_start_matches('-');
            let is_option = word.starts_with('-');
            let names_a_file = is_option && NAMING_A_FILE.contains(&option);
            let value = if names_a_file { Some(words.next()?) } else { None };
            if is_input(word) {
                call.input = Some(word.clone());
            } else if !(is_option && is_about_output(option)) {
                call.options.extend([word].into_iter().chain(value).cloned());
            }
        }
        call.options.iter().all(|word| keeps_meaning(word.trim_start_matches('-'))).then_some(call)
    }

    /// The shell command, with `opt` as the program.
    pub fn command(&self, opt: &str) -> String {
        let words = [opt, "-S"].into_iter().chain(self.options.iter().map(String::as_str));
        Vec::from_iter(words.map(quoted)).join(" ")
    }
}

/// Whether `option` only says what `opt` writes, and where. A second run must not replace a test's files.
fn is_about_output(option: &str) -> bool {
    let name = option.split('=').next().unwrap_or_default();
    matches!(name, "" | "S" | "f" | "o" | "stats" | "debug" | "debug-only")
        || name.split('-').any(|word| matches!(word, "output" | "write" | "export" | "dump"))
}

fn keeps_meaning(option: &str) -> bool {
    let mut passes = option.split(['=', ',', '(', ')', '<']);
    !OTHER_PURPOSES.contains(&option.split('=').next().unwrap_or_default())
        && !passes.any(|pass| INSTRUMENTERS.contains(&pass))
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./=,+:".contains(c);
    if word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// The distinct commands of the `RUN` lines that give the file at `path` to `opt`. A line's plain `opt`
/// becomes `program`. Nothing else on a line is run.
pub(crate) fn commands_of_run_lines(text: &str, path: &Path, program: &str) -> Vec<String> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let command = |line: &String| {
        let words = words_of_first_command(line)?;
        let (opt, arguments) =
            words.split_first().filter(|(opt, _)| is_opt(opt) && !opt.contains('/'))?;
        let mut call =
            OptCall::of(arguments, |word| word == "%s").filter(|call| call.input.is_some())?;
        for option in &mut call.options {
            let known = option.replace("%S", "").replace("%p", "");
            if known.contains('%') {
                return None;
            }
            let folder = folder.to_string_lossy();
            *option = option.replace("%p", "%S").replace("%S", &folder);
        }
        Some(call.command(if opt == "opt" { program } else { opt }))
    };
    let mut commands = Vec::new();
    for command in run_lines(text).iter().filter_map(command) {
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    commands
}

/// What follows each `RUN:` in the comments of `text`. A line that ends in a backslash goes on in the next.
pub fn run_lines(text: &str) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    let comments = text.lines().filter_map(|line| line.trim_start().strip_prefix(';'));
    for (_, part) in comments.filter_map(|comment| comment.split_once("RUN:")) {
        match part.trim_end().strip_suffix('\\') {
            Some(start) => line += start,
            None => lines.push(std::mem::take(&mut line) + part),
        }
    }
    lines
}

/// The words before the first `|` or `&&`. Of the redirections, only the name of the input remains.
fn words_of_first_command(line: &str) -> Option<Vec<String>> {
    let mut quote = None;
    let end = line.find(|c: char| {
        match quote {
            None if matches!(c, '\'' | '"') => quote = Some(c),
            Some(open) if open == c => quote = None,
            _ => {}
        }
        quote.is_none() && c == '|'
    });
    let mut rest = shlex::split(&line[..end.unwrap_or(line.len())])?.into_iter();
    let mut words = Vec::new();
    while let Some(word) = rest.next().filter(|word| word != "&&" && word != ";") {
        match word.trim_start_matches(['1', '2', '&']).strip_prefix('>') {
            Some("" | ">") => drop(rest.next()),
            Some(_) => {}
            None if word == "<" => {}
            None => words.push(word.strip_prefix('<').unwrap_or(&word).to_owned()),
        }
    }
    Some(words)
}
