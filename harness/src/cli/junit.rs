//! Writes a verdict as JUnit XML.

use phizz_campaign::{Assessment, Finding};
use phizz_support::html;
use phizz_validate::{Report, Row};

use crate::hunt::Standing;

/// XML has no way to say most control characters, escaped or not.
fn escape(text: &str) -> String {
    html::escape(&text.replace(
        |c: char| {
            c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{FFFE}' | '\u{FFFF}')
        },
        "\u{FFFD}",
    ))
}

struct Test {
    class: String,
    name: String,
    problem: Option<Problem>,
}

struct Problem {
    /// `failure` or `error`. Either fails a job, as a skipped test would not.
    element: &'static str,
    kind: String,
    message: String,
    details: String,
}

impl Problem {
    fn failure(kind: String, message: String, details: String) -> Option<Problem> {
        Some(Problem { element: "failure", kind, message, details })
    }

    fn inconclusive(message: String) -> Option<Problem> {
        Some(Problem {
            element: "error",
            kind: "inconclusive".to_owned(),
            message,
            details: String::new(),
        })
    }
}

/// Each finding is a failed test, and with no finding there is one test in all. That has a `reason` if it is inconclusive.
fn tests_of(suite: &str, findings: &[&Finding], reason: Option<String>) -> Vec<Test> {
    let test =
        |name: &str, problem| Test { class: suite.to_owned(), name: name.to_owned(), problem };
    let failed = |finding: &&Finding| {
        let (kind, message) = (finding.kind.to_string(), finding.message.clone());
        test(&finding.title(), Problem::failure(kind, message, finding.to_string()))
    };
    match findings {
        [] => vec![test("verdict", reason.and_then(Problem::inconclusive))],
        _ => findings.iter().map(failed).collect(),
    }
}

pub(super) fn of_campaign(assessment: &Assessment<'_>) -> String {
    let suite = format!("phizz.{}", assessment.pass.unwrap_or("fuzz"));
    let tests = tests_of(&suite, &assessment.findings, assessment.reason.clone());
    document(&suite, &tests, assessment.seconds, &assessment.to_string())
}

pub(super) fn of_hunt(standing: &Standing) -> String {
    let (suite, findings) = ("phizz.hunt", Vec::from_iter(standing.bugs().map(|(_, it)| it)));
    let tests = tests_of(suite, &findings, standing.reason.clone());
    document(suite, &tests, standing.cpu_seconds, &standing.to_string())
}

/// Each function is a test, and so is each file that has an error.
pub(super) fn of_validation(report: &Report, seconds: f64) -> String {
    let problem = |row: &Row| match row.verdict {
        phizz_validate::Verdict::Refuted => {
            let reduced = row.reduced.iter().map(ToString::to_string).collect();
            Problem::failure(row.word().to_owned(), row.detail(), reduced)
        }
        _ if row.is_unchecked() => Problem::inconclusive(row.detail()),
        _ => None,
    };
    let functions = report.functions.iter().map(|row| Test {
        class: row.file.clone(),
        name: row.name.clone(),
        problem: problem(row),
    });
    let files = report.errors.iter().map(|error| Test {
        class: error.file.clone(),
        name: "the whole file".to_owned(),
        problem: Problem::inconclusive(error.reason.clone()),
    });
    let rest = report.interrupted.then(|| Test {
        class: "phizz.validate".to_owned(),
        name: "the remaining functions".to_owned(),
        problem: Problem::inconclusive("the validation was interrupted".to_owned()),
    });
    let tests = Vec::from_iter(functions.chain(files).chain(rest));
    document("phizz.validate", &tests, seconds, &report.summary())
}

fn document(suite: &str, tests: &[Test], seconds: f64, summary: &str) -> String {
    let problems = tests.iter().flat_map(|test| &test.problem);
    let [failures, errors] = ["failure", "error"]
        .map(|element| problems.clone().filter(|problem| problem.element == element).count());
    let totals = format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{seconds}\"",
        tests.len()
    );
    let (cases, [suite, summary]) =
        (String::from_iter(tests.iter().map(case)), [suite, summary].map(escape));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite name=\"{suite}\" {totals}>\n{cases}    \
         <system-out>{summary}</system-out>\n  </testsuite>\n</testsuites>\n"
    )
}

fn case(Test { class, name, problem }: &Test) -> String {
    let body =
        problem.as_ref().map_or(String::new(), |Problem { element, kind, message, details }| {
            let (message, details) = (escape(message), escape(details));
            format!("<{element} type=\"{kind}\" message=\"{message}\">{details}</{element}>")
        });
    let (class, name) = (escape(class), escape(name));
    format!("    <testcase classname=\"{class}\" name=\"{name}\">{body}</testcase>\n")
}
