//! Shows a finding as one HTML page that needs no other file. Every piece of text goes through `escape`.

use std::fmt::Write;

use phizz_subjects::{Column, Dossier, EngineRow};
use phizz_support::html::{code, document, escape, section};
use similar::{ChangeTag, TextDiff};

use super::Finding;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Output can run to megabytes, so it is cut here. The difference is always shown beside it.
const LONGEST_RESULT: usize = 400;

impl Finding {
    pub fn page(&self, dossier: &Dossier) -> String {
        let sections = [
            summary(self),
            engines(dossier, self),
            stages(dossier, self),
            graphs(dossier),
            machine_code(dossier),
            section("The case", &code(&self.text)),
        ];
        document(
            &self.title(),
            STYLE,
            &format!("{}<script>\n{SCRIPT}</script>\n", sections.concat()),
        )
    }
}

fn engines(dossier: &Dossier, finding: &Finding) -> String {
    let Some((expected, function)) = dossier.engine_rows.first().zip(finding.function.as_ref())
    else {
        return String::new();
    };
    let shortened = |text: &str| {
        escape(&if text.len() > LONGEST_RESULT {
            format!("{text:.LONGEST_RESULT$}…")
        } else {
            text.to_owned()
        })
    };
    let row = |EngineRow { engine, result, difference }: &EngineRow| {
        let (class, verdict) = difference
            .as_ref()
            .map_or(("right", "agrees".to_owned()), |difference| ("wrong", escape(difference)));
        let (engine, expected, actual) =
            (escape(engine), shortened(&expected.result), shortened(result));
        format!(
            "<tr class=\"{class}\"><th>{engine}</th><td><code>{expected}</code></td><td><code>{actual}</code></td><td>{verdict}</td></tr>\n"
        )
    };
    let rows: String = dossier.engine_rows.iter().map(row).collect();
    let table = format!(
        "<table id=\"engines\">\n<tr><th>Engine</th><th>Expected</th><th>Actual</th><th>Verdict</th></tr>\n{rows}</table>\n"
    );
    section(&format!("@{function}({}) on each engine", finding.args.join(", ")), &table)
}

/// A stage that changed nothing is folded away.
fn stages(dossier: &Dossier, finding: &Finding) -> String {
    let wrong = finding
        .wrong_value
        .as_ref()
        .map_or(String::new(), |value| format!(" data-wrong=\"{}\"", escape(&value.name)));
    let mut html = format!(
        "<p class=\"hint\">Click a value or a block to follow it, and a stage's name to fold it.</p>\n<div id=\"stages\"{wrong}>\n"
    );
    for (index, column) in dossier.columns.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| &dossier.columns[index]);
        let (class, note, open) = match before {
            _ if dossier.guilty == Some(index) => (" class=\"guilty\"", " (guilty)", " open"),
            Some(before) if before.text == column.text => ("", " (no change)", ""),
            _ => ("", "", " open"),
        };
        let body = match before {
            Some(before) if dossier.guilty == Some(index) && column.is_comparable => {
                changes(&without_header(&before.text), &without_header(&column.text))
            }
            _ => code(&without_header(&column.text)),
        };
        let _ = writeln!(
            html,
            "<details{class}{open}><summary>{}{note}</summary>{body}</details>",
            escape(&column.name)
        );
    }
    section("Stage by stage", &(html + "</div>\n"))
}

/// LLVM's first lines are long, and would push the other columns off the screen. The case below has them.
fn without_header(text: &str) -> String {
    let starts = ["; ModuleID", "source_filename", "target datalayout", "target triple"];
    let is_header =
        |line: &&str| line.trim().is_empty() || starts.iter().any(|it| line.starts_with(it));
    text.split_inclusive('\n').skip_while(is_header).collect()
}

/// Draws the program before and after the guilty stage. With no such stage, it draws the first and the last.
fn graphs(dossier: &Dossier) -> String {
    let drawn: Vec<(usize, &Column)> =
        dossier.columns.iter().enumerate().filter(|(_, column)| column.svg.is_some()).collect();
    let before = dossier
        .guilty
        .map_or(drawn.first(), |guilty| drawn.iter().rfind(|&&(index, _)| index < guilty));
    let after =
        drawn.iter().rfind(|&&(index, _)| dossier.guilty.is_none_or(|guilty| index == guilty));
    let figure = |(label, (_, column)): (&str, &(usize, &Column))| {
        format!(
            "<figure><figcaption>{label}: {}</figcaption>{}</figure>\n",
            escape(&column.name),
            column.svg.as_deref().unwrap_or_default()
        )
    };
    let figures: String = [("Before", before), ("After", after)]
        .into_iter()
        .filter_map(|(label, column)| Some((label, column?)))
        .map(figure)
        .collect();
    if figures.is_empty() {
        figures
    } else {
        section("Control flow", &format!("<div id=\"graphs\">\n{figures}</div>\n"))
    }
}

fn machine_code(dossier: &Dossier) -> String {
    dossier.disassembly.as_ref().map_or(String::new(), |text| {
        section("Disassembly", &format!("<pre id=\"disassembly\">{}</pre>\n", escape(text)))
    })
}

fn summary(finding: &Finding) -> String {
    let mut facts = vec![("Fault", escape(&finding.message))];
    facts.extend(
        finding.wrong_value.as_ref().map(|value| ("First wrong value", escape(&value.to_string()))),
    );
    facts.push((
        "Size",
        format!("{} instructions, from {}", finding.instructions, finding.original_instructions),
    ));
    facts.extend(
        finding
            .flaky
            .then(|| ("Flaky", "It does not fail every time, so it was not reduced.".to_owned())),
    );
    facts.push((
        "Reproduce",
        format!("<code id=\"reproduce\">{}</code>", escape(&finding.reproduce)),
    ));
    format!(
        "<dl>\n{}</dl>\n",
        facts
            .iter()
            .map(|(name, html)| format!("<dt>{name}</dt><dd>{html}</dd>\n"))
            .collect::<String>()
    )
}

fn changes(before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    let lines =
        diff.iter_all_changes().map(|change| match (change.tag(), escape(change.value())) {
            (ChangeTag::Equal, line) => line,
            (ChangeTag::Delete, line) => format!("<del>{line}</del>"),
            (ChangeTag::Insert, line) => format!("<ins>{line}</ins>"),
        });
    format!("<pre>{}</pre>", lines.collect::<String>())
}
