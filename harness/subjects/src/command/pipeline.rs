//! Reads the pipeline that `opt` prints, in order to run one of its passes alone.

/// These hold the passes of one level, and a pass of that level needs them round it.
const LEVELS: [&str; 4] = ["cgscc", "function", "loop", "loop-mssa"];

/// What `opt` adds to every pipeline.
const BOOKKEEPING: [&str; 2] = ["verify", "print"];

/// Passes with names that are less alike than these are not tried.
const MOST_NAMES: usize = 3;

/// One pass of a pipeline.
struct Step<'a> {
    /// Its name, and its parameters if it has any.
    spelling: &'a str,
    /// What it is inside of, from the outside in.
    levels: Vec<&'a str>,
}

fn name(spelling: &str) -> &str {
    spelling.split('<').next().unwrap_or_default()
}

fn steps(pipeline: &str) -> Vec<Step<'_>> {
    let (mut steps, mut open) = (Vec::new(), Vec::new());
    for piece in pipeline.trim().split_inclusive([',', '(', ')']) {
        let spelling = piece.trim_end_matches([',', '(', ')']);
        if piece.ends_with('(') {
            open.push(name(spelling));
        } else if !spelling.is_empty() && !BOOKKEEPING.contains(&spelling) {
            let levels = open.iter().copied().filter(|level| LEVELS.contains(level)).collect();
            steps.push(Step { spelling, levels });
        }
        if piece.ends_with(')') {
            open.pop();
        }
    }
    steps
}

/// The pipelines of one pass that may be `wanted`, with the likeliest and plainest first. LLVM calls a pass by the name of its
/// class in some places, and has no table of those. There is none if `pipeline` has only one pass anyway.
pub(crate) fn lone_passes(pipeline: &str, wanted: &str) -> Vec<String> {
    let (steps, wanted) = (steps(pipeline), wanted.trim_end_matches("Pass").to_lowercase());
    let likeness =
        |name: &str| strsim::jaro_winkler(&name.replace('-', ""), &wanted.replace('-', ""));
    let mut names = Vec::from_iter(steps.iter().map(|step| name(step.spelling)));
    names.sort_by(|one, other| likeness(other).total_cmp(&likeness(one)).then(one.cmp(other)));
    names.dedup();
    let mut spellings: Vec<String> = Vec::new();
    for &own in names.iter().take(MOST_NAMES).filter(|_| steps.len() > 1) {
        for Step { spelling, levels } in steps.iter().filter(|step| name(step.spelling) == own) {
            let inside = |inner: String, level: &&str| format!("{level}({inner})");
            let nested = levels.iter().rev().fold(spelling.to_string(), inside);
            for candidate in [own.to_owned(), spelling.to_string(), nested] {
                if !spellings.contains(&candidate) {
                    spellings.push(candidate);
                }
            }
        }
    }
    spellings
}
