//! Gathers the files of a text pass's finding, in that pass's own terms.

use std::path::Path;

use phizz_case::{Expectation, Language, Reduction};

use super::test_case::{Facts, TestCase};
use super::{TextPass, TextTester};
use crate::exhibit::{Column, Exhibit};

pub(super) fn gather(
    pass: &TextPass,
    Reduction { file, failure, .. }: &Reduction,
    note: &str,
    folder: &Path,
) -> anyhow::Result<Exhibit> {
    let (case, language) = (pass.dialect().adapted(file), pass.dialect().language);
    // A hang has had its full time already.
    let manner = pass.manner(Some(failure), failure.is_a_compilers_hang());
    let mut examination = TextTester::new(pass).examine(&[&case], &manner)?;
    let [input, output, errors] =
        [&mut examination.input, &mut examination.output, &mut examination.errors]
            .map(std::mem::take);
    let comparison = examination.into_comparison();
    let sample = comparison.evidence.as_ref().map(|(sample, _)| sample);
    let call = failure.input.as_ref().or(case.runs.first().map(|(input, _)| input));
    let arguments = call.map(|call| match sample.and_then(|sample| sample.vague.as_ref()) {
        Some(world) => call.arguments_given(world),
        None => call.arguments_in(language),
    });
    let TestCase { test, mut files, command } = pass.test_case(Facts {
        case,
        failure,
        sample,
        poison: comparison.poison.as_ref(),
        is_hidden_from_machines: comparison.is_hidden_from_machines(),
        note: &format!("{note}\n{}", failure.message),
        folder,
    })?;

    let mut columns = vec![Column::drawn("input", input, language)];
    if output.is_empty() {
        columns.push(Column::plain(&failure.stage, failure.message.clone()));
    } else {
        let after =
            if language == Language::Clif { as_a_test(&output, &test) } else { output.clone() };
        files.push((Path::new("after").with_extension(language.extension()), after));
        columns.push(Column::drawn(&failure.stage, output, language));
    }
    let mut exhibit = Exhibit { test, files, command, arguments, ..Exhibit::default() };
    (exhibit.dossier.columns, exhibit.dossier.guilty) = (columns, Some(1));
    exhibit.add_errors(errors);
    if let Some((sample, actual)) = &comparison.evidence {
        let [expected, actual] = Expectation::describe([&sample.behaviour, actual]);
        exhibit.compare(expected, "Interpreter, after the pass", actual, &failure.message);
    }
    Ok(exhibit)
}

/// Gives the tool's `output` the `run:` lines of `test`, so that Cranelift can run it as a test too.
fn as_a_test(output: &str, test: &str) -> String {
    let runs: String =
        test.split_inclusive('\n').filter(|line| line.starts_with("; run:")).collect();
    let callee =
        runs.split(['%', '(']).nth(1).map(|name| format!("function %{name}(")).unwrap_or_default();
    let end = output
        .find(&callee)
        .and_then(|start| Some(start + output[start..].find("\n}")? + 2))
        .unwrap_or(output.len());
    format!(
        "test interpret\n\n{}\n{runs}{}",
        &output[..end],
        output[end..].trim_start_matches('\n')
    )
}
