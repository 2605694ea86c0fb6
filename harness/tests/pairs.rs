//! Holds `prove edit` to folders of edits whose answers are known. The project has no copy of those, so this runs
//! only when asked: `PHIZZ_PAIRS=FOLDER:FOLDER cargo test --test pairs -- --ignored --nocapture`.
//!
//! A folder has either an `answers.tsv`, each row of which is a file and `right` or `wrong`, or files whose names start
//! with one of those words. The edit of `NAME.src.ll` is `NAME.tgt.ll`, and that of `NAME.before.EXT` is
//! `NAME.after.EXT`. Any other file holds both sides.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;

/// Each original, and whether its edit is right.
fn labelled(folder: &Path) -> Vec<(PathBuf, bool)> {
    if let Ok(table) = fs::read_to_string(folder.join("answers.tsv")) {
        let rows = table.lines().skip(1).map(|row| row.split_once('\t').unwrap());
        return rows.map(|(file, answer)| (folder.join(file), answer == "right")).collect();
    }
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let originals = names.filter(|name| name.contains(".before."));
    originals.map(|name| (folder.join(&name), name.starts_with("right"))).collect()
}

/// Whether the verdict is that it is right, if there is a verdict.
fn judge(original: &Path) -> Result<Option<bool>, String> {
    let name = original.file_name().unwrap().to_str().unwrap();
    let edit = name.replace(".src.", ".tgt.").replace(".before.", ".after.");
    let mut command = Command::new(env!("CARGO_BIN_EXE_phizz"));
    command
        .args(["prove", "edit"])
        .arg(original)
        .args((edit != name).then(|| original.with_file_name(edit)));
    let output = command.output().unwrap();
    match output.status.code() {
        Some(0) => Ok(Some(true)),
        Some(1) => Ok(Some(false)),
        Some(3) => Ok(None),
        _ => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

#[test]
#[ignore = "needs PHIZZ_PAIRS"]
fn no_verdict_is_wrong() {
    let folders = std::env::var_os("PHIZZ_PAIRS").expect("PHIZZ_PAIRS names the folders");
    for folder in std::env::split_paths(&folders) {
        let pairs = labelled(&folder);
        let verdicts: Vec<_> = pairs.par_iter().map(|(original, _)| judge(original)).collect();
        let count = |verdict| verdicts.iter().filter(|&other| *other == Ok(verdict)).count();
        let (proved, refuted) = (count(Some(true)), count(Some(false)));
        println!(
            "{}: of {} pairs, {proved} proved and {refuted} refuted",
            folder.display(),
            pairs.len()
        );

        let judged = pairs.iter().zip(&verdicts);
        let wrong = judged
            .filter(|((_, is_right), verdict)| ![Ok(None), Ok(Some(*is_right))].contains(verdict));
        assert_eq!(wrong.collect::<Vec<_>>(), []);
        // Answering `unknown` to everything is never wrong.
        assert!(100 * (proved + refuted) >= 26 * pairs.len().max(1), "too few are decided");
    }
}
