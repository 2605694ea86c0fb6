//! Finds the *directives* of a file: the comments that state its runs, settings and move problems.
//!
//! A misspelt directive, such as `; rnu: @f(1) => 2`, is an error, since skipping it would pass a test
//! that never ran. Ordinary prose and `lit`'s `RUN:` lines are told from directives by what follows the
//! keyword.

use phizz_ir::{Module, did_you_mean};

use crate::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyword {
    Run,
    Settings,
    Resolve,
    /// Bril's `ARGS:`, which the Bril reader handles.
    Args,
    /// Cranelift's `print:`, which the Cranelift reader handles.
    Print,
}

/// A misspelt directive, and what is wrong with it.
pub(crate) type Mistake<'a> = (&'a str, String);

impl Keyword {
    const ALL: [Keyword; 5] =
        [Keyword::Run, Keyword::Settings, Keyword::Resolve, Keyword::Args, Keyword::Print];

    fn spelling(self) -> &'static str {
        match self {
            Keyword::Run => "run",
            Keyword::Settings => "phizz",
            Keyword::Resolve => "resolve",
            Keyword::Args => "ARGS",
            Keyword::Print => "print",
        }
    }

    fn example(self, language: Language) -> &'static str {
        match self {
            Keyword::Run if language == Language::Clif => "run: %f(1, 2) == 3",
            Keyword::Run => "run: @f(1, 2) => 3",
            Keyword::Settings => "phizz: passes=gvn,dce",
            Keyword::Resolve => "resolve: want a=b b=a; scratch t",
            Keyword::Args => "ARGS: 1 true",
            Keyword::Print => "print: %f(1, 2)",
        }
    }
}

/// A comment, split into its first word and the rest.
struct Comment<'a> {
    /// The whole comment, including its delimiters.
    whole: &'a str,
    is_after_code: bool,
    word: &'a str,
    has_colon: bool,
    rest: &'a str,
    /// Whether it has plain delimiters, is alone on its line, and has a colon after its first word.
    is_well_formed: bool,
}

impl<'a> Comment<'a> {
    fn on(line: &'a str, (open, close): (&str, &str)) -> Option<Comment<'a>> {
        let mut is_quoted = false;
        let start = line.char_indices().find_map(|(index, c)| {
            is_quoted ^= c == '"';
            (!is_quoted && line[index..].starts_with(open)).then_some(index)
        });
        // In a language with block comments, any line may be inside one.
        let (code, whole) = line.split_at(start.or((!close.is_empty()).then_some(0))?);
        let (whole, is_after_code) = (whole.trim(), !code.trim().is_empty());
        let text = whole.strip_suffix(close).unwrap_or(whole);
        let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let (word, rest) =
            text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
        let has_colon = rest.trim_start().starts_with(':');
        let inner = whole.strip_prefix(open).and_then(|inner| inner.strip_suffix(close));
        let is_plain = inner.is_some_and(|inner| inner.trim_start().starts_with(word));
        let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || ":;,".contains(c));
        // Outside a comment, a word with no colon is code.
        (start.is_some() || has_colon).then_some(Comment {
            whole,
            is_after_code,
            word,
            has_colon,
            rest: rest.trim_end(),
            is_well_formed: is_plain && has_colon && !is_after_code,
        })
    }

    fn is_exactly(&self, keyword: Keyword) -> bool {
        self.is_well_formed && self.word == keyword.spelling()
    }

    /// Whether its first word is `keyword` or close to it, and the rest looks like such a directive.
    fn is_meant_as(&self, keyword: Keyword, language: Language, module: &Module) -> bool {
        let spelling = keyword.spelling().to_lowercase();
        let is_typo = self.has_colon && !did_you_mean(self.word, [&*spelling]).is_empty();
        if !self.word.eq_ignore_ascii_case(&spelling) && !is_typo {
            return false;
        }
        let words = || self.rest.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
        match keyword {
            Keyword::Run => self.has_a_call(module),
            Keyword::Print => language == Language::Clif && self.has_a_call(module),
            Keyword::Settings => self.is_exactly(keyword) || self.starts_with_an_assignment(),
            Keyword::Resolve => {
                let is_want = |word: &str| word.to_lowercase().starts_with("want");
                self.is_exactly(keyword) && self.rest.starts_with("want")
                    || self.has_colon && self.starts_with_an_assignment()
                    || self.rest.contains('=') && words().any(is_want)
            }
            Keyword::Args => {
                let is_literal =
                    |word: &str| matches!(word, "true" | "false" | "=") || is_number(word);
                (language.is_bril() || self.word == keyword.spelling())
                    && words().next().is_some()
                    && words().all(is_literal)
            }
        }
    }

    fn starts_with_an_assignment(&self) -> bool {
        self.rest.split_once('=').is_some_and(|(name, _)| !name.trim().contains(' '))
    }

    fn has_a_call(&self, module: &Module) -> bool {
        if self.is_exactly(Keyword::Run) && self.rest.starts_with('@') {
            return true;
        }
        let call = self.rest.trim_start_matches(['@', '%']);
        let is_part = |c: char| c.is_alphanumeric() || "_.$-".contains(c);
        let (name, after) = call.split_at(call.find(|c| !is_part(c)).unwrap_or(call.len()));
        let (after, is_function) = (after.trim_start(), module.function_named(name).is_some());
        let states_a_result =
            |text: &str| ["=", "!=", "->", "→", "⇒"].iter().any(|mark| text.starts_with(mark));
        match after.strip_prefix('(').map(|rest| rest.split_once(')')) {
            Some(Some((_, result))) => {
                let result = result.trim();
                let is_marked = is_function || self.rest.starts_with('@');
                states_a_result(result)
                    || is_marked
                        && (result.is_empty() || self.has_colon && result.split(' ').any(is_number))
            }
            Some(None) => after.contains("=>"),
            // A `lit` line may start by setting a variable.
            None if !is_function && !self.rest.starts_with('@') => after.starts_with("=>"),
            None => {
                states_a_result(after)
                    || after.split_whitespace().next().map_or(self.has_colon, is_number)
            }
        }
    }
}

fn is_number(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) && word.trim_end_matches(',').parse::<f64>().is_ok()
}

/// Lists the directives that the format's own reader does not handle, each with the text after its colon.
pub(crate) fn directives<'a>(
    text: &'a str,
    language: Language,
    module: &Module,
) -> Result<Vec<(Keyword, &'a str)>, Mistake<'a>> {
    let Some(marks) = language.comment_marks() else { return Ok(Vec::new()) };
    let (mut found, mut has_args, mut is_past_a_function) = (Vec::new(), false, false);
    for line in text.lines() {
        is_past_a_function |= line.trim_start().starts_with("function");
        let Some(comment) = Comment::on(line, marks) else { continue };
        let mistake = |message: &str| Err((comment.whole, message.to_owned()));
        let is_cranelifts = language == Language::Clif
            && matches!(comment.word, "run" | "print")
            && comment.whole.trim_start_matches([' ', ';']).trim_start().starts_with(comment.word);
        if is_cranelifts && is_past_a_function {
            continue;
        }
        if language.is_bril() && comment.whole[1..].trim_start().starts_with("ARGS:") {
            if std::mem::replace(&mut has_args, true) {
                return mistake(
                    "a file has one `ARGS:` line; state more runs as `# run: @main(1)`",
                );
            }
            if !comment.rest.is_empty() && module.function_named("main").is_none() {
                return mistake("`ARGS:` is for `@main`, and there is none");
            }
            continue;
        }
        let is_meant = |&keyword: &Keyword| comment.is_meant_as(keyword, language, module);
        let Some(keyword) = Keyword::ALL.into_iter().find(is_meant) else { continue };
        let example = |keyword: Keyword| language.comment(keyword.example(language));
        match keyword {
            _ if is_cranelifts && !comment.rest.starts_with('@') => {
                return mistake("Cranelift takes this line only after the function that it calls");
            }
            Keyword::Args if !language.is_bril() => {
                let example = example(Keyword::Run);
                return mistake(&format!("only Bril has `ARGS:`; write `{}`", example.trim_end()));
            }
            Keyword::Run | Keyword::Settings | Keyword::Resolve if comment.is_exactly(keyword) => {
                found.push((keyword, comment.rest));
            }
            _ => {
                let place = if comment.is_after_code { ", on a line of its own" } else { "" };
                return mistake(&format!(
                    "this looks like a misspelt `{}:` line; write it as in `{}`{place}",
                    keyword.spelling(),
                    example(keyword).trim_end()
                ));
            }
        }
    }
    Ok(found)
}
