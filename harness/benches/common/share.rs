//! How much of a check's time is its command's own.

use std::path::Path;

use serde_json::Value;

/// The command, made to note its time in the working folder.
pub(crate) fn timed(command: &str) -> String {
    format!("bash -c '{command} && times >> times'")
}

/// The percentage of the `verdict`'s time that a [`timed`] command spent, having run in `folder`.
pub(crate) fn percent(folder: &Path, verdict: &Value) -> f64 {
    let times = std::fs::read_to_string(folder.join("times")).expect("the command has run");
    let seconds = |time: &str| {
        let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
        Some(60.0 * minutes.parse::<f64>().ok()? + seconds.parse::<f64>().ok()?)
    };
    // `times` prints a line for the shell itself, and then one for its children.
    let children = times.lines().skip(1).step_by(2);
    let own: f64 = children.flat_map(str::split_whitespace).filter_map(seconds).sum();
    100.0 * own / verdict["cpu_seconds"].as_f64().unwrap_or(f64::NAN)
}
