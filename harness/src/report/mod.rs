//! Writes the report of a campaign as one self-contained HTML page.
//!
//! Text from a case or a command may hold anything, so it must go through `escape`.

mod plot;
pub(crate) mod validation;

use std::path::Path;

use indicatif::HumanCount;
use phizz_campaign::{Assessment, Finding, Record, Summary, Verdict};
use phizz_generators::{Feature, Odds};
use phizz_subjects::pipeline::rewrite_kinds_of;
use phizz_subjects::{CoverageKind, ProofCounts};
use phizz_support::html::{code, document, escape, section};
use phizz_support::wording::{counted, percent};
use plot::{Series, plot};

pub(crate) const STYLE: &str = include_str!("page.css");

/// The most points in a plot, and the shortest time that one point may cover.
const STEPS: usize = 120;
const SHORTEST_STEP_SECONDS: f64 = 0.25;

/// Builds the page. `link` gives the address of a finding's own page.
pub(crate) fn page(
    record: &Record,
    whole: &Summary,
    assessment: &Assessment<'_>,
    link: impl Fn(&Finding) -> String,
) -> String {
    let rows = [("settings", record.settings.notable_flags().join(", "))]
        .into_iter()
        .chain(assessment.rows().into_iter().skip(1));
    let list = |heading: &str, findings: &[&Finding], is_open: bool| match findings {
        [] => String::new(),
        _ => section(
            heading,
            &findings.iter().map(|found| finding(found, &link(found), is_open)).collect::<String>(),
        ),
    };
    let sections = [
        headline(assessment.verdict, &assessment.headline(), rows),
        list("Findings", &assessment.findings, assessment.findings.len() <= 5),
        list("Accepted findings", &assessment.accepted, false),
        section("Over time", &plots(record, whole)),
        section("Never exercised", &never_exercised(record, assessment)),
        format!(
            "<div class=\"columns\">\n<div>{}{}{}</div>\n<div>{}</div>\n</div>\n",
            passes(assessment),
            proofs(assessment),
            features(assessment),
            rules(record, assessment)
        ),
    ];
    let title =
        assessment.pass.map_or(format!("phizz campaign, seed {}", record.settings.seed), |pass| {
            format!("phizz check of {pass}")
        });
    document(&title, STYLE, &sections.concat())
}

/// The verdict in words, and the figures that it rests on.
pub(crate) fn headline(
    verdict: Verdict,
    words: &str,
    rows: impl IntoIterator<Item = (&'static str, String)>,
) -> String {
    let class = match verdict {
        Verdict::Clean => "clean",
        Verdict::Findings => "findings",
        Verdict::Inconclusive => "inconclusive",
    };
    let fact =
        |(name, value): (&str, String)| format!("<dt>{name}</dt><dd>{}</dd>\n", escape(&value));
    let facts = String::from_iter(rows.into_iter().map(fact));
    format!("<p id=\"verdict\" class=\"{class}\">{}</p>\n<dl>\n{facts}</dl>\n", escape(words))
}

fn finding(finding: &Finding, link: &str, is_open: bool) -> String {
    let [title, message, reproduce, link] =
        [&*finding.title(), &finding.message, &finding.reproduce, link].map(escape);
    let (open, cases, size) = (
        if is_open { " open" } else { "" },
        counted(finding.count, "case"),
        counted(finding.instructions as u64, "instruction"),
    );
    format!(
        "<details class=\"finding\"{open}><summary>{title} <span class=\"hint\">{cases}, {size}</span></summary>\n\
         <p>{message}</p>\n{}\n<p><code>{reproduce}</code> · <a href=\"{link}\">stage by stage</a></p></details>\n",
        code(&finding.text)
    )
}

fn plots(record: &Record, whole: &Summary) -> String {
    let steps = ((whole.seconds / SHORTEST_STEP_SECONDS) as usize).clamp(1, STEPS);
    let step = whole.seconds.max(0.001) / steps as f64;
    let cases =
        |seconds: f64| record.shards.values().map(|shard| shard.cases_at(seconds)).sum::<f64>();
    let rates = (0..steps).map(|index| index as f64 * step).flat_map(|start| {
        let rate = (cases(start + step) - cases(start)) / step;
        [(start, rate), (start + step, rate)]
    });
    let growth = |kind: CoverageKind| {
        let mut firsts: Vec<u64> = whole
            .coverage
            .iter()
            .filter(|(reached, _)| reached.kind() == kind)
            .map(|(_, &millis)| millis)
            .collect();
        firsts.sort_unstable();
        let by_then = |seconds: f64| {
            (seconds, firsts.partition_point(|&millis| (millis as f64) < seconds * 1000.0) as f64)
        };
        Series {
            name: kind.name(),
            points: (0..=STEPS)
                .map(|index| by_then(whole.seconds * index as f64 / STEPS as f64))
                .collect(),
        }
    };
    let latest =
        whole.coverage.values().max().map(|&millis| {
            format!("the last new one after {}", plot::time(millis as f64 / 1000.0))
        });
    let throughput =
        plot("throughput", "Cases a second", &[Series { name: "", points: rates.collect() }]);
    let coverage = latest.map_or(String::new(), |latest| {
        plot("coverage", &format!("Coverage, with {latest}"), &CoverageKind::ALL.map(growth))
    });
    format!("<div class=\"columns\">\n{throughput}{coverage}</div>\n")
}

fn never_exercised(record: &Record, assessment: &Assessment<'_>) -> String {
    let (counts, allowed, odds) = (&assessment.counts, record.settings.allowed(), Odds::default());
    let features = |is_wanted: bool| -> Vec<&str> {
        let unseen =
            Feature::ALL.iter().filter(|feature| !counts.features.contains_key(feature.name()));
        unseen
            .filter(|&&feature| (allowed.has(feature) && odds[feature] > 0) == is_wanted)
            .map(|feature| feature.name())
            .collect()
    };
    let unproved = [("parallel moves", counts.proofs.moves), ("edits", counts.proofs.edits)]
        .into_iter()
        .filter(|(_, verdicts)| verdicts.proved == 0);
    let lists: [(&str, Vec<&str>); 5] = [
        (
            "Passes that changed nothing",
            counts
                .passes
                .iter()
                .filter(|(_, pass)| pass.changed == 0)
                .map(|(name, _)| &**name)
                .collect(),
        ),
        (
            "Rules that never fired",
            counts
                .rewrites
                .iter()
                .filter(|&(_, &count)| count == 0)
                .map(|(name, _)| &**name)
                .collect(),
        ),
        ("Never proved", unproved.map(|(name, _)| name).collect()),
        ("Features never drawn", features(true)),
        ("Features that are off", features(false)),
    ];
    let row = |(name, items): &(&str, Vec<&str>)| {
        format!(
            "<dt>{name}</dt><dd>{}</dd>\n",
            if items.is_empty() { "none".to_owned() } else { escape(&items.join(", ")) }
        )
    };
    format!("<dl id=\"never\">\n{}</dl>\n", lists.iter().map(row).collect::<String>())
}

/// Builds a table. The cells are HTML, and the first cell of each row is its heading.
pub(crate) fn table(
    heading: &str,
    id: &str,
    columns: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let head: String = columns.iter().map(|name| format!("<th>{name}</th>")).collect();
    let row = |cells: Vec<String>| {
        format!("<tr><th>{}</th><td>{}</td></tr>\n", cells[0], cells[1..].join("</td><td>"))
    };
    section(
        heading,
        &format!(
            "<table id=\"{id}\">\n<thead><tr>{head}</tr></thead>\n{}</table>\n",
            rows.map(row).collect::<String>()
        ),
    )
}

pub(crate) fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

pub(crate) fn share(part: u64, whole: u64) -> String {
    format!("{} <meter value=\"{part}\" max=\"{}\"></meter>", percent(part, whole), whole.max(1))
}

fn passes(assessment: &Assessment<'_>) -> String {
    let rows = assessment.counts.passes.iter().map(|(name, pass)| {
        vec![escape(name), number(pass.ran), number(pass.changed), share(pass.changed, pass.ran)]
    });
    table("Passes", "passes", &["pass", "ran", "changed", ""], rows)
}

fn rules(record: &Record, assessment: &Assessment<'_>) -> String {
    let stages = rewrite_kinds_of(&record.settings.passes());
    let mut rules: Vec<(Option<usize>, &String, u64)> = assessment
        .counts
        .rewrites
        .iter()
        .map(|(name, &count)| (stages.iter().position(|(_, rule)| rule == name), name, count))
        .collect();
    rules.sort();
    let rows = rules.iter().map(|&(index, name, count)| {
        vec![escape(name), index.map_or("", |index| stages[index].0).to_owned(), number(count)]
    });
    if rules.is_empty() {
        String::new()
    } else {
        table("Rules", "rules", &["rule", "stage", "rewrites"], rows)
    }
}

fn proofs(assessment: &Assessment<'_>) -> String {
    let row = |(name, ProofCounts { proved, refuted, bounded, unknown }): (&str, ProofCounts)| {
        [name.to_owned()]
            .into_iter()
            .chain([proved, refuted, bounded, unknown].map(number))
            .collect()
    };
    let rows = [
        ("parallel moves", assessment.counts.proofs.moves),
        ("edits", assessment.counts.proofs.edits),
    ]
    .into_iter()
    .map(row);
    table("Proofs", "proofs", &["", "proved", "refuted", "bounded", "unknown"], rows)
}

/// Builds the table of features. Its shares count only generated programs, since a mutant draws none.
fn features(assessment: &Assessment<'_>) -> String {
    let counts = &assessment.counts;
    let generated =
        Feature::SOURCES.iter().filter_map(|source| counts.features.get(source.name())).sum();
    let drawn = Feature::ALL
        .iter()
        .filter_map(|feature| Some((feature, *counts.features.get(feature.name())?)));
    let rows = drawn.map(|(feature, count)| {
        vec![
            format!("<span title=\"{}\">{}</span>", escape(feature.summary()), feature.name()),
            number(count),
            share(count, generated),
        ]
    });
    table("Generated features", "features", &["feature", "programs", ""], rows)
}

/// Encodes a path for a link.
pub(crate) fn address(path: &Path) -> String {
    let encoded = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.as_os_str().as_encoded_bytes().iter().map(encoded).collect()
}
