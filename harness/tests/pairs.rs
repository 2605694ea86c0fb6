//! Holds `prove edit` to folders of edits whose answers are known. The project has no copy of those, so this runs
//! only when asked: `PHIZZ_PAIRS=FOLDER:FOLDER cargo test --test pairs -- --ignored --nocapture`.
//!
//! A folder has either an `answers.tsv`, each row of which is a file and `right` or `wrong`, or files whose names start
//! with one of those words. The edit of `NAME.src.ll` is `NAME.tgt.ll`, and that of `NAME.before.EXT` is
//! `NAME.after.EXT`. Any other file holds both sides.
//!
//! `PHIZZ_DISPUTED` may name a table of edits that are labelled right and are wrong. Each row is a file and the reason.
//! Those must not be proved, and do not count as decided.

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

fn files_of(original: &Path) -> Vec<PathBuf> {
    let name = original.file_name().unwrap().to_str().unwrap();
    let edit = name.replace(".src.", ".tgt.").replace(".before.", ".after.");
    [original.to_owned()]
        .into_iter()
        .chain((edit != name).then(|| original.with_file_name(edit)))
        .collect()
}

/// Whether the pair has no vector and no float.
fn is_scalar(original: &Path) -> bool {
    let text: String =
        files_of(original).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let code = text.lines().flat_map(|line| line.split(';').next());
    let words = Vec::from_iter(
        code.flat_map(|line| line.split([' ', ',', '(', ')', '.', '[', ']', '{', '}', '*'])),
    );
    let is_float = |word: &&str| {
        ["half", "bfloat", "float", "double", "fp128", "x86_fp80", "f32", "f64"].contains(word)
    };
    !words.iter().any(is_float)
        && !words.windows(2).any(|pair| pair[0].starts_with('<') && pair[1] == "x")
}

/// Whether the verdict is that it is right, if there is a verdict.
fn judge(original: &Path) -> Result<Option<bool>, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_phizz"));
    let output = command.args(["prove", "edit"]).args(files_of(original)).output().unwrap();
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
    let disputed = std::env::var_os("PHIZZ_DISPUTED")
        .map(|path| fs::read_to_string(path).unwrap())
        .unwrap_or_default();
    let is_disputed =
        |file: &Path| disputed.lines().any(|row| file.ends_with(row.split_once('\t').unwrap().0));
    for folder in std::env::split_paths(&folders) {
        let pairs = labelled(&folder);
        let verdicts: Vec<_> = pairs.par_iter().map(|(original, _)| judge(original)).collect();
        let judged = pairs.iter().zip(&verdicts);
        let name = folder.file_name().unwrap().display();
        let tallies = [(true, "only integers and pointers"), (false, "vectors or floats")].map(
            |(wanted, what)| {
                let kind =
                    judged.clone().filter(|((original, _), _)| is_scalar(original) == wanted);
                let decided = kind
                    .clone()
                    .filter(|((_, is_right), verdict)| **verdict == Ok(Some(*is_right)));
                let (count, decided) = (kind.count(), decided.count());
                println!("{name}: of {count} pairs with {what}, {decided} are decided as labelled");
                (count, decided)
            },
        );

        let wrong = judged.filter(|((original, is_right), verdict)| {
            ![Ok(None), Ok(Some(*is_right && !is_disputed(original)))].contains(verdict)
        });
        assert_eq!(wrong.collect::<Vec<_>>(), []);
        // Answering `unknown` to everything is never wrong.
        let is_enough = |&(count, decided): &(usize, usize)| 100 * decided >= 80 * count;
        assert!(!pairs.is_empty() && tallies.iter().all(is_enough), "too few are decided");
    }
}
