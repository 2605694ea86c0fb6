//! Turns the failing inputs that libFuzzer saved into ordinary findings.

use std::time::Duration;

use phizz_campaign::{FailedCase, Finding, Investigator};
use phizz_case::{CaseFile, Failure, Isolated, LARGE_WORKER_MEMORY, Reduction};
use phizz_process::Progress;
use phizz_subjects::{Column, Exhibit};
use phizz_support::files::{decode_text, quoted};

use super::{FuzzTarget, cases, readers};

/// The time that a parser may take on one of libFuzzer's inputs.
const READER_TIME: Duration = Duration::from_secs(10);

/// Adds each failure of `artifact` to `findings`, and returns whether there was any.
pub(crate) fn triage(
    investigator: &mut Investigator<'_>,
    target: FuzzTarget,
    artifact: &[u8],
    findings: &mut Vec<Finding>,
) -> anyhow::Result<bool> {
    let Some(mut file) =
        cases::decode(target, &investigator.inquiry.subject.description().passes, artifact)
    else {
        return triage_text(investigator, target, &decode_text(artifact), findings);
    };
    file.runs = cases::reference(&file).stated_runs();
    let failures = investigator.inquiry.failures(&file, None)?;
    for failure in &failures {
        add(findings, failure, || {
            Ok(investigator.investigate(&FailedCase::new(0, failure.clone(), file.clone()))?.0)
        })?;
    }
    Ok(!failures.is_empty())
}

fn add(
    findings: &mut Vec<Finding>,
    failure: &Failure,
    investigate: impl FnOnce() -> anyhow::Result<Finding>,
) -> anyhow::Result<()> {
    match findings.iter_mut().find(|known| known.is_of(failure)) {
        Some(known) => known.count += 1,
        None => findings.push(investigate()?),
    }
    Ok(())
}

fn triage_text(
    investigator: &mut Investigator<'_>,
    target: FuzzTarget,
    text: &str,
    findings: &mut Vec<Finding>,
) -> anyhow::Result<bool> {
    let stage = target.to_string().replace('_', "-");
    let read = |text: String, progress: &Progress| {
        progress.enter(&stage, Some(READER_TIME));
        readers::read(target, text.as_bytes());
        Ok(())
    };
    let (inquiry, mut worker) = (investigator.inquiry, Isolated::new(LARGE_WORKER_MEMORY, || read));
    let mut failure_of = |text: &str| {
        anyhow::Ok(
            worker.ask_unless(&text.to_owned(), || inquiry.is_stopped())?.and_then(Result::err),
        )
    };
    let Some(failure) = failure_of(text)? else { return Ok(false) };
    add(findings, &failure, || {
        let folder = investigator.folder(&failure, target.extension(), text);
        let path = |stem: &str| folder.join(stem).with_extension(target.extension());
        investigator.save(&path("original"), text);
        let reduced = shrink(text, |text| {
            Ok(failure_of(text)?.is_some_and(|again| again.is_same_bug(&failure)))
        })?;
        investigator.save(&path("reduced"), &reduced);
        let reduction = Reduction::none(CaseFile::default(), failure.clone());
        let command = format!("phizz triage --target {target} {}", quoted(&path("reduced")));
        let mut exhibit = Exhibit { test: reduced.clone(), command, ..Exhibit::default() };
        exhibit.dossier.columns.push(Column::plain("input", reduced));
        let finding = Finding::new(
            &reduction,
            [0, 0],
            inquiry.subject.description(),
            &exhibit,
            path("reduced"),
        );
        investigator.save(&finding.page_path(), &finding.page(&exhibit.dossier));
        Ok(finding)
    })?;
    Ok(true)
}

/// Shrinks `text` by delta debugging, first over lines and then over characters.
fn shrink(
    text: &str,
    mut fails: impl FnMut(&str) -> anyhow::Result<bool>,
) -> anyhow::Result<String> {
    let mut best = text.to_owned();
    for by_line in [true, false] {
        let mut pieces: Vec<&str> = best.split_inclusive(|c| c == '\n' || !by_line).collect();
        let mut chunk = pieces.len() / 2;
        while chunk > 0 {
            let mut start = 0;
            while start < pieces.len() {
                let rest = [&pieces[..start], &pieces[pieces.len().min(start + chunk)..]].concat();
                if fails(&rest.concat())? { pieces = rest } else { start += chunk }
            }
            chunk /= 2;
        }
        best = pieces.concat();
    }
    Ok(best)
}
