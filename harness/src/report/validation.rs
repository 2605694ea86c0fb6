//! Builds the page of a validation.

use phizz_support::html::{code, document, escape, section};
use phizz_validate::{Remark, Report, Row, Verdict};

use super::{STYLE, number, share, table};

/// The last column is prose, and a reduced case stands beside what the pass made of it.
const OWN_STYLE: &str = "\
td:last-child, thead th:last-child { text-align: left; white-space: pre-line; }
th { overflow-wrap: anywhere; }
.finding p { margin: 0.5rem 0.75rem; white-space: pre-line; }
.columns { display: flex; flex-wrap: wrap; gap: 0.75rem; margin: 0.75rem; }
.columns div { flex: 1 1 20rem; min-width: 0; }
";

pub(crate) fn page(report: &Report) -> String {
    let headline = format!(
        "<p id=\"verdict\" class=\"{}\">{}</p>\n",
        report.verdict(),
        escape(&report.summary())
    );
    let refuted = report.functions.iter().filter(|row| row.verdict == Verdict::Refuted);
    let sections = [
        ("Refuted", refuted.map(refutation).collect()),
        ("Errors", remarks(&report.errors)),
        ("Skipped", remarks(&report.skipped)),
    ];
    let sections = sections
        .iter()
        .filter(|(_, html)| !html.is_empty())
        .map(|(heading, html)| section(heading, html));
    let files = report.functions.chunk_by(|one, other| one.file == other.file).enumerate().map(
        |(index, rows)| {
            let columns = ["function", "verdict", "inputs", "blocks run", "reason"];
            table(&rows[0].file, &format!("file{index}"), &columns, rows.iter().map(cells))
        },
    );
    let html = headline + &String::from_iter(sections.chain(files));
    document("phizz validate", &[STYLE, OWN_STYLE].concat(), &html)
}

fn cells(row: &Row) -> Vec<String> {
    let class = match row.verdict {
        Verdict::Refuted => "findings",
        Verdict::Proved => "clean",
        _ if row.is_unchecked() => "inconclusive",
        _ => "",
    };
    let if_tested = |text: String| if row.tested == 0 { String::new() } else { text };
    vec![
        escape(&row.name),
        format!("<span class=\"{class}\">{}</span>", row.word()),
        if_tested(number(row.tested)),
        if_tested(share(row.blocks_run as u64, row.blocks as u64)),
        escape(row.reason.as_deref().unwrap_or_default()),
    ]
}

fn refutation(row: &Row) -> String {
    let [name, file, detail, command] =
        [&row.name, &row.file, &row.detail(), &row.command].map(|text| escape(text));
    let reduced = row.reduced.as_ref().map_or(String::new(), |reduced| {
        let (reason, before, after) = (escape(&reduced.reason), code(&reduced.before), code(&reduced.after));
        format!("<p>Reduced: {reason}</p>\n<div class=\"columns\"><div>{before}</div><div>{after}</div></div>\n")
    });
    format!(
        "<details class=\"finding\" open><summary>@{name} <span class=\"hint\">{file}</span></summary>\n\
         <p>{detail}</p>\n<p><code>{command}</code></p>\n{reduced}</details>\n"
    )
}

fn remarks(remarks: &[Remark]) -> String {
    let line = |remark: &Remark| {
        format!("<p><code>{}</code>: {}</p>\n", escape(&remark.file), escape(&remark.reason))
    };
    remarks.iter().map(line).collect()
}
