//! Writes a verdict as JUnit XML. Each finding is a failed test, and with no finding there is one test in all.

use phizz_campaign::{Assessment, Verdict};
use phizz_support::html;

/// XML has no way to say most control characters, escaped or not.
fn escape(text: &str) -> String {
    html::escape(&text.replace(
        |c: char| {
            c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{FFFE}' | '\u{FFFF}')
        },
        "\u{FFFD}",
    ))
}

pub(super) fn report(assessment: &Assessment<'_>) -> String {
    let suite = escape(&format!("phizz.{}", assessment.pass.unwrap_or("fuzz")));
    let test = |name: &str, body: String| {
        format!("    <testcase classname=\"{suite}\" name=\"{}\">{body}</testcase>\n", escape(name))
    };
    let problem = |element: &str, kind: &str, message: &str, details: &str| {
        format!(
            "<{element} type=\"{kind}\" message=\"{}\">{}</{element}>",
            escape(message),
            escape(details)
        )
    };
    let tests: Vec<String> = match assessment.verdict {
        Verdict::Clean => vec![test("verdict", String::new())],
        // This must fail the job, so it is an error and not a skipped test.
        Verdict::Inconclusive => vec![test(
            "verdict",
            problem("error", "inconclusive", assessment.reason.as_deref().unwrap_or_default(), ""),
        )],
        Verdict::Findings => (assessment.findings.iter())
            .map(|finding| {
                test(
                    &finding.title(),
                    problem(
                        "failure",
                        &finding.kind.to_string(),
                        &finding.message,
                        &finding.to_string(),
                    ),
                )
            })
            .collect(),
    };
    let (failures, errors) =
        (assessment.findings.len(), usize::from(assessment.verdict == Verdict::Inconclusive));
    let totals = format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{}\"",
        tests.len(),
        assessment.seconds
    );
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite name=\"{suite}\" {totals}>\n{}    \
         <system-out>{}</system-out>\n  </testsuite>\n</testsuites>\n",
        tests.concat(),
        escape(&assessment.to_string())
    )
}
