//! Switches off `instcombine`'s check of itself.
//!
//! Since LLVM 18, `opt -passes=instcombine` aborts if a second round would have changed anything. That is
//! only a missed optimization, and `-O2` does not check for it.

const PASS: &str = "instcombine";
const PARAMETER: &str = "no-verify-fixpoint";

/// In a recent LLVM a function can opt out, which reaches an `opt` that a script calls.
const ATTRIBUTE: &str = " \"instcombine-no-verify-fixpoint\"";

pub const ADVICE: &str = "opt stops at instcombine's check for a fixpoint; have the command \
    run `instcombine<no-verify-fixpoint>`";

/// Whether the check stopped `command`, which did not ask for it by name.
pub fn has_stopped(command: &str, errors: &str) -> bool {
    errors.contains("did not reach a fixpoint")
        && !command.replace(PARAMETER, "").contains("verify-fixpoint")
}

/// `command` with the parameter on each `instcombine` of a pipeline, if it has any. A quoted pipeline may
/// be for another shell, as in `sh -c '...'`, so the second spelling is escaped even there.
pub fn commands_without_check(command: &str) -> Vec<String> {
    let mut spellings = Vec::from([false, true].map(|escapes| with_parameter(command, escapes)));
    spellings.dedup();
    spellings.retain(|spelling| spelling != command);
    spellings
}

fn with_parameter(command: &str, always_escapes: bool) -> String {
    let (mut spelling, mut copied) = (String::new(), 0);
    for (start, _) in command.match_indices(PASS) {
        let (before, after) = (&command[..start], &command[start + PASS.len()..]);
        if !is_pipeline_at_end(before) {
            continue;
        }
        let escape = if always_escapes || !is_quoted_at_end(before) { "\\" } else { "" };
        // A later parameter overrides an earlier one, so the user's own have the last word.
        let (skipped, added) = match after.chars().next() {
            Some('<') => (1, format!("{PARAMETER}{escape};")),
            Some('\\') if after.starts_with("\\<") => (2, format!("{PARAMETER}\\;")),
            Some(next) if next.is_alphanumeric() || "-_./".contains(next) => continue,
            _ => (0, format!("{escape}<{PARAMETER}{escape}>")),
        };
        if !after[skipped..].starts_with(PARAMETER) {
            let end = start + PASS.len() + skipped;
            spelling.extend([&command[copied..end], &added]);
            copied = end;
        }
    }
    spelling + &command[copied..]
}

/// Whether the name of a pass would come next.
fn is_pipeline_at_end(text: &str) -> bool {
    let text = text.replace(['\'', '"'], "");
    let pipeline_starts = ["-passes=", "-passes ", "-p=", "-p "]
        .iter()
        .filter_map(|flag| Some(text.rfind(flag)? + flag.len()));
    pipeline_starts.max().map(|start| text[start..].trim_start()).is_some_and(|pipeline| {
        pipeline.is_empty() || pipeline.ends_with([',', '(']) && !pipeline.contains(' ')
    })
}

fn is_quoted_at_end(text: &str) -> bool {
    let (mut quote, mut characters) = (None, text.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => drop(characters.next()),
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    quote.is_some()
}

/// Adds the attribute to each function of `module`, which must be text that phizz wrote.
pub(crate) fn with_attribute(module: &str) -> String {
    let mark = |line: &str| match line.strip_suffix(" {\n").filter(|_| line.starts_with("define")) {
        Some(header) => format!("{header}{ATTRIBUTE} {{\n"),
        None => line.to_owned(),
    };
    module.split_inclusive('\n').map(mark).collect()
}

pub(crate) fn without_attribute(module: &str) -> String {
    module.replace(ATTRIBUTE, "")
}
