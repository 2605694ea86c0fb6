//! A finding as one HTML page that needs nothing else. Every piece of text goes through `escape`.

use std::fmt::Write;

use similar::{ChangeTag, TextDiff};

use super::Finding;
use super::dossier::{Column, Dossier, Outcome};
use crate::html::{code, document, escape, section};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Output can run to megabytes, and the difference is given beside it.
const LONGEST_RESULT: usize = 400;

impl Dossier {
    pub(crate) fn page(&self, finding: &Finding) -> String {
        let title = finding.title();
        let sections = [
            summary(finding),
            self.engines(finding),
            self.stages(finding),
            self.graphs(),
            self.machine_code(),
            section("The case", &code(&finding.text)),
        ];
        document(&title, STYLE, &format!("{}<script>\n{SCRIPT}</script>\n", sections.concat()))
    }

    fn engines(&self, finding: &Finding) -> String {
        let Some((expected, function)) = self.outcomes.first().zip(finding.function.as_ref())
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
        let row = |Outcome { engine, result, difference }: &Outcome| {
            let (class, verdict) = difference
                .as_ref()
                .map_or(("right", "agrees".to_owned()), |difference| ("wrong", escape(difference)));
            let (engine, expected, actual) =
                (escape(engine), shortened(&expected.result), shortened(result));
            format!(
                "<tr class=\"{class}\"><th>{engine}</th><td><code>{expected}</code></td><td><code>{actual}</code></td><td>{verdict}</td></tr>\n"
            )
        };
        let rows: String = self.outcomes.iter().map(row).collect();
        let table = format!(
            "<table id=\"engines\">\n<tr><th>Engine</th><th>Expected</th><th>Actual</th><th>Verdict</th></tr>\n{rows}</table>\n"
        );
        section(&format!("@{function}({}) on each engine", finding.args.join(", ")), &table)
    }

    /// A stage that changed nothing is folded away.
    fn stages(&self, finding: &Finding) -> String {
        let wrong = finding
            .wrong_value
            .as_ref()
            .map_or(String::new(), |value| format!(" data-wrong=\"{}\"", escape(&value.name)));
        let mut html = format!(
            "<p class=\"hint\">Click a value or a block to follow it, and a stage's name to fold it.</p>\n<div id=\"stages\"{wrong}>\n"
        );
        for (index, column) in self.columns.iter().enumerate() {
            let before = index.checked_sub(1).map(|index| &self.columns[index]);
            let (class, note, open) = match before {
                _ if self.guilty == Some(index) => (" class=\"guilty\"", " (guilty)", " open"),
                Some(before) if before.text == column.text => ("", " (no change)", ""),
                _ => ("", "", " open"),
            };
            let body = match before {
                Some(before) if self.guilty == Some(index) && column.is_comparable => {
                    changes(&before.text, &column.text)
                }
                _ => code(&column.text),
            };
            let _ = writeln!(
                html,
                "<details{class}{open}><summary>{}{note}</summary>{body}</details>",
                escape(&column.name)
            );
        }
        section("Stage by stage", &(html + "</div>\n"))
    }

    /// Those on either side of the guilty stage, or else the first and the last.
    fn graphs(&self) -> String {
        let drawn: Vec<(usize, &Column)> =
            self.columns.iter().enumerate().filter(|(_, column)| column.svg.is_some()).collect();
        let before = self
            .guilty
            .map_or(drawn.first(), |guilty| drawn.iter().rfind(|&&(index, _)| index < guilty));
        let after =
            drawn.iter().rfind(|&&(index, _)| self.guilty.is_none_or(|guilty| index == guilty));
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

    fn machine_code(&self) -> String {
        self.disassembly.as_ref().map_or(String::new(), |text| {
            section("Disassembly", &format!("<pre id=\"disassembly\">{}</pre>\n", escape(text)))
        })
    }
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
