//! Builds the page of a hunt.

use std::path::Path;

use phizz_campaign::{PAGE_FILE, REPORT_FILE};
use phizz_support::files::read_text;
use phizz_support::html::{code, document, escape, section};
use phizz_support::wording::counted;

use super::standing::{Bug, Outcome, Standing};
use crate::report::{STYLE, address, headline, number, share, table};

const OWN_STYLE: &str = "\
td:last-child, thead th:last-child { text-align: left; white-space: normal; }
#trials th { overflow-wrap: anywhere; }
";

/// Links are relative to `folder`, unless they are to start with another `base`.
pub(crate) fn page(standing: &Standing, folder: &Path, base: &Path) -> String {
    let list = |heading: &str, bugs: Vec<&Bug>| match bugs.is_empty() {
        true => String::new(),
        false => section(heading, &String::from_iter(bugs.iter().map(|it| bug(it, folder, base)))),
    };
    let (wrong, failing) = standing.findings.iter().partition(|bug| bug.finding.is_a_miscompile());
    let mut trials = Vec::from_iter(&standing.trials);
    trials.sort_by(|one, other| other.cpu_seconds.total_cmp(&one.cpu_seconds));
    let columns = ["command", "CPU-s", "cases", "changed", "findings", ""];
    let sections = [
        headline(standing.verdict, &standing.headline(), standing.rows()),
        list("Miscompiles", wrong),
        list("Crashes, hangs and invalid output", failing),
        list("Accepted findings", standing.accepted.iter().collect()),
        table("Trials", "trials", &columns, trials.into_iter().map(cells)),
    ];
    document("phizz hunt", &[STYLE, OWN_STYLE].concat(), &sections.concat())
}

fn bug(Bug { finding, found_by, trials, .. }: &Bug, folder: &Path, base: &Path) -> String {
    let link = |file: &str, text: &str| {
        let path = finding.path.with_file_name(file);
        let own = address(&base.join(path.strip_prefix(folder).unwrap_or(&path)));
        if path.exists() { format!(" · <a href=\"{own}\">{text}</a>") } else { String::new() }
    };
    let links = link(REPORT_FILE, "report to file") + &link(PAGE_FILE, "stage by stage");
    let [title, message, found_by] =
        [&finding.title(), &finding.message, found_by].map(|it| escape(it));
    let (cases, trials) = (counted(finding.count, "case"), counted(trials.len() as u64, "trial"));
    let case = code(&read_text(&finding.path).unwrap_or_else(|why| format!("{why:#}")));
    format!(
        "<details class=\"finding\"><summary>{title} <span class=\"hint\">{cases} in {trials}</span></summary>\n\
         <p>{message}</p>\n{case}\n<p><code>{found_by}</code>{links}</p></details>\n"
    )
}

fn cells(trial: &Outcome) -> Vec<String> {
    let waits = trial.verdict.is_none().then_some("it has not run yet");
    vec![
        format!("<code>{}</code>", escape(&trial.command)),
        number(trial.cpu_seconds as u64),
        number(trial.cases),
        share(trial.changed, trial.cases),
        number(trial.findings.len() as u64),
        escape(trial.reason.as_deref().or(waits).unwrap_or_default()),
    ]
}
