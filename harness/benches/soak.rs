//! Whether a long campaign stays as it was in its fifth minute: `cargo bench --bench soak -- [MINUTES]`.
//!
//! A machine's own speed drifts. So a short campaign that is always the same runs beside the long one
//! now and then, and the long one's speed is also given as a multiple of that one's.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);
const YARDSTICK: &str = "--cases 120 --prove off";
/// The minute that the others are held to.
const BASELINE: usize = 5;

fn fuzz(flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_phizz"));
    command.args(format!("fuzz --json --seed 1 --jobs 1 {flags}").split(' ')).stderr(Stdio::null());
    command
}

/// Executed instructions, and the CPU-seconds that they took.
#[derive(Clone, Copy, Default)]
struct Work(f64, f64);

impl Work {
    fn of(counts: &Value, clock: &Value) -> Work {
        let number = |value: &Value| value.as_f64().expect("the summary has this number");
        Work(number(&counts["executed_instructions"]), number(&clock["cpu_seconds"]))
    }

    fn saved_in(folder: &Path) -> Work {
        let record = std::fs::read(folder.join("campaign.json")).expect("the campaign has saved");
        let record: Value = serde_json::from_slice(&record).expect("a record is always whole");
        Work::of(&record["shards"]["0"]["counts"], &record["shards"]["0"])
    }

    fn of_yardstick() -> Work {
        let output = fuzz(YARDSTICK).output().expect("phizz starts");
        let summary: Value = serde_json::from_slice(&output.stdout).expect("phizz prints JSON");
        Work::of(&summary, &summary)
    }
}

/// What a process and all its descendants hold. Shared pages count in each.
#[derive(Clone, Copy, Default)]
struct Holdings {
    kilobytes: u64,
    processes: u64,
    descriptors: u64,
}

impl Holdings {
    fn of(pid: &str) -> Holdings {
        let status =
            |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let resident =
            |line: &str| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok();
        let own = Holdings {
            kilobytes: status(pid).lines().find_map(resident).unwrap_or(0),
            processes: 1,
            descriptors: std::fs::read_dir(format!("/proc/{pid}/fd"))
                .map_or(0, |open| open.count() as u64),
        };
        let processes = std::fs::read_dir("/proc").expect("this is Linux").flatten();
        let children = processes
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .filter(|other| status(other).contains(&format!("\nPPid:\t{pid}\n")));
        children.fold(own, |sum, child| sum.join(Holdings::of(&child), u64::saturating_add))
    }

    fn join(self, other: Holdings, join: fn(u64, u64) -> u64) -> Holdings {
        Holdings {
            kilobytes: join(self.kilobytes, other.kilobytes),
            processes: join(self.processes, other.processes),
            descriptors: join(self.descriptors, other.descriptors),
        }
    }
}

/// One minute's memory in megabytes, its speed, and that as a multiple of the yardstick's.
type Figures = [f64; 3];

fn main() {
    let minutes: u32 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(60);
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let mut campaign = fuzz(&format!("--time {}s --out", 60 * minutes + 15));
    let mut campaign =
        campaign.arg(folder.path()).stdout(Stdio::null()).spawn().expect("phizz starts");

    println!("minute  median MB  processes  descriptors  instructions a CPU-second  yardsticks");
    let (start, mut before, mut rows) = (Instant::now(), Work::default(), Vec::<Figures>::new());
    for minute in 1..=minutes {
        let (mut samples, mut yardstick) = (Vec::new(), Work::default());
        while start.elapsed() < Duration::from_mins(minute.into()) {
            let Work(instructions, seconds) = Work::of_yardstick();
            yardstick = Work(yardstick.0 + instructions, yardstick.1 + seconds);
            std::thread::sleep(SAMPLE_INTERVAL);
            samples.push(Holdings::of(&campaign.id().to_string()));
        }
        samples.sort_by_key(|sample| sample.kilobytes);
        let most =
            samples.iter().fold(Holdings::default(), |most, &sample| most.join(sample, u64::max));
        let (now, megabytes) =
            (Work::saved_in(folder.path()), samples[samples.len() / 2].kilobytes as f64 / 1024.0);
        let speed = (now.0 - before.0) / (now.1 - before.1);
        let relative = speed / (yardstick.0 / yardstick.1);
        println!(
            "{minute:>6}{megabytes:>11.1}{:>11}{:>13}{speed:>27.0}{relative:>12.3}",
            most.processes, most.descriptors
        );
        rows.push([megabytes, speed, relative]);
        before = now;
    }
    assert!(campaign.wait().expect("phizz ends").success(), "the campaign is clean");

    let Some(later @ [baseline, ..]) = rows.get(BASELINE - 1..) else { return };
    for (index, name) in ["memory", "speed", "speed against the yardstick"].into_iter().enumerate()
    {
        let mut changes: Vec<f64> =
            later.iter().map(|row| 100.0 * (row[index] / baseline[index] - 1.0)).collect();
        let last = changes[changes.len() - 1];
        changes.sort_by(f64::total_cmp);
        let [least, median, most] =
            [0, changes.len() / 2, changes.len() - 1].map(|rank| changes[rank]);
        println!(
            "{name}: {least:+.1}% to {most:+.1}% of minute {BASELINE}, median {median:+.1}%, last {last:+.1}%"
        );
    }
}
