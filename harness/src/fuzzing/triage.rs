//! Makes ordinary findings of what libFuzzer saved.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use phizz_process::Progress;

use crate::campaign::failed_case;
use crate::case::CaseFile;
use crate::check::{Checker, Failure, Isolated, LARGE_WORKER_MEMORY};
use crate::files::{decode_text, quoted};
use crate::finding::{Dossier, Finding, Investigator};
use crate::reduce::Reduction;
use super::{FuzzTarget, cases, readers};




/// What a reader may take on an input of libFuzzer's size.
const READER_TIME: Duration = Duration::from_secs(10);

/// Adds each way in which `artifact` fails to `findings`, and says whether there was any.
pub(crate) fn triage(
    investigator: &Investigator<'_>,
    target: FuzzTarget,
    artifact: &[u8],
    findings: &mut Vec<Finding>,
) -> anyhow::Result<bool> {
    let Some(mut file) = cases::decode(target, investigator.subject.passes, artifact) else {
        return triage_text(investigator, target, &decode_text(artifact), findings);
    };
    file.runs = cases::reference(&file).stated_runs();
    let failures = investigator.subject.failures(&file, investigator.setting)?;
    for failure in &failures {
        file.runs.sort_by_key(|(input, _)| failure.input.as_ref() != Some(input));
        add(findings, failure, || {
            investigator.investigate(&failed_case(0, failure.clone(), &file))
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
    investigator: &Investigator<'_>,
    target: FuzzTarget,
    text: &str,
    findings: &mut Vec<Finding>,
) -> anyhow::Result<bool> {
    let stage = target.to_string().replace('_', "-");
    let read = |_: &mut Checker, text: String, progress: &Progress| {
        progress.enter(&stage, Some(READER_TIME));
        readers::read(target, text.as_bytes());
        Ok(())
    };
    let mut worker = Isolated::new(LARGE_WORKER_MEMORY, investigator.subject.plants, read);
    let mut failure_of = |text: &str| {
        anyhow::Ok(
            worker
                .ask(&text.to_owned(), || investigator.setting.stop.load(Relaxed))?
                .and_then(Result::err),
        )
    };
    let Some(failure) = failure_of(text)? else { return Ok(false) };
    add(findings, &failure, || {
        let folder = investigator.folder(&failure, target.extension(), text);
        let path = |stem: &str| folder.join(stem).with_extension(target.extension());
        investigator.save(&path("original"), text.as_bytes());
        let reduced = shrink(text, |text| {
            Ok(failure_of(text)?.is_some_and(|again| again.is_same_bug(&failure)))
        })?;
        investigator.save(&path("reduced"), reduced.as_bytes());
        let reduction = Reduction {
            file: CaseFile::default(),
            failure: failure.clone(),
            is_flaky: false,
            tests: 0,
        };
        let finding = Finding {
            reproduce: format!("phizz triage --target {target} {}", quoted(&path("reduced"))),
            ..Finding::new(
                &reduction,
                &reduction.file,
                investigator.subject.plants,
                path("reduced"),
                reduced.clone(),
            )
        };
        investigator.save(&finding.page(), Dossier::of_text(reduced).page(&finding).as_bytes());
        Ok(finding)
    })?;
    Ok(true)
}

/// Delta debugging over lines, and then over characters.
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
