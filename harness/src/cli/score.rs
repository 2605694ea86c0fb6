//! `phizz score` plants each known bug in turn, and measures how soon a campaign catches it.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use phizz_campaign::{Budget, Campaign, Investigator, Plan};
use phizz_case::{FailureKind, Language, Oracle};
use phizz_passes::optimize::PASSES;
use phizz_passes::plant::{Bug, BugSet, Plants};
use phizz_process::{Stop, cpu_time};
use phizz_subjects::BuiltIn;
use phizz_support::files::{check_output_folder, write_whole};
use serde::Serialize;

use super::flags::{JobsFlag, bug_parser, one_of, parse_duration};
use super::{Status, print, print_json, say, stop_on_signal};

#[derive(Args)]
pub(super) struct Score {
    /// The first campaign that each bug is planted in
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many campaigns, with one seed after another
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// A bug that this many cases do not catch has escaped
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    cases: u64,
    /// A bug that this much CPU time does not catch has escaped too. It also limits the control
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// How many cases of each run with nothing planted
    #[arg(long, value_name = "N", default_value_t = 4_000)]
    control: u64,
    /// Score only these [default: all]
    #[arg(long, value_name = "BUG", value_delimiter = ',', hide_possible_values = true, value_parser = bug_parser())]
    plant: Vec<Bug>,
    /// Score only the bugs of this set [default: all]
    #[arg(long, value_name = "SET", conflicts_with = "plant", value_parser = one_of(BugSet::ALL, BugSet::name))]
    set: Option<BugSet>,
    /// Score the guided campaign instead of the plain one
    #[arg(long)]
    guided: bool,
    /// Save each bug's reduced case here, under its name
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: Option<PathBuf>,
    #[command(flatten)]
    jobs: JobsFlag,
    /// Print the score as one JSON object
    #[arg(long)]
    json: bool,
}

/// What one campaign did, up to its first failure.
#[derive(Clone, Default, Serialize)]
struct Attempt {
    seed: u64,
    caught: bool,
    cases: u64,
    cpu_seconds: f64,
    oracle: Option<Oracle>,
    kind: Option<FailureKind>,
    blamed: Option<String>,
    site: Option<String>,
    instructions: Option<usize>,
    reduce_cpu_seconds: Option<f64>,
}

/// The attempts at one bug, or at the control, which has no bug.
#[derive(Serialize)]
struct Row {
    name: &'static str,
    pass: &'static str,
    set: Option<&'static str>,
    #[serde(flatten)]
    worst: Attempt,
    attempts: Vec<Attempt>,
}

#[derive(Serialize)]
struct Card {
    bugs: Vec<Row>,
    control: Row,
}

impl Score {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        self.out.as_deref().map_or(Ok(()), check_output_folder)?;
        // Workers inherit it, so that each of hundreds of short campaigns need not load it again.
        phizz_smt::load_z3().map_err(|why| anyhow::anyhow!("cannot load Z3: {why}"))?;
        let (stop, bugs) =
            (stop_on_signal()?, if self.plant.is_empty() { Bug::ALL } else { &self.plant });
        let show = |line: String| {
            if self.json {
                say(line);
                Ok(())
            } else {
                print(line + "\n")
            }
        };
        show(format!(
            "{:<30}{:<18}{:<14}{:>7}{:>8}  {:<17}{:>5}",
            "bug", "stage", "caught by", "cases", "CPU-s", "blamed", "size"
        ))?;
        let mut rows = Vec::new();
        let is_wanted = |bug: &Bug| self.set.is_none_or(|set| bug.info().set == set);
        for bug in bugs.iter().copied().filter(is_wanted).map(Some).chain([None]) {
            let row = self.row(bug, &stop)?;
            ensure!(!stop.load(Relaxed), "interrupted, so there is no score");
            show(row.line())?;
            rows.push(row);
        }
        let card = Card { control: rows.pop().expect("the control comes last"), bugs: rows };
        if self.json { print_json(&card) } else { print(card.totals()) }?;
        Ok(if card.control.worst.caught || card.bugs.iter().any(|row| !row.worst.caught) {
            Status::Finding
        } else {
            Status::Clean
        })
    }

    fn row(&self, bug: Option<Bug>, stop: &Stop) -> anyhow::Result<Row> {
        let seeds = (0..self.seeds).map(|nth| self.seed.wrapping_add(nth));
        let attempts: Vec<Attempt> =
            seeds.map(|seed| self.attempt(bug, seed, stop)).collect::<Result<_, _>>()?;
        let worst = attempts
            .iter()
            .max_by_key(|attempt| (attempt.caught != bug.is_some(), attempt.cases))
            .cloned();
        let (name, pass) = bug.map_or(("control", ""), |bug| (bug.info().name, bug.info().stage));
        let set = bug.map(|bug| bug.info().set.name());
        Ok(Row { name, pass, set, worst: worst.expect("there is a seed"), attempts })
    }

    /// Runs the default campaign. None of its settings depends on the bug.
    fn attempt(&self, bug: Option<Bug>, seed: u64, stop: &Stop) -> anyhow::Result<Attempt> {
        let cases = if bug.is_some() { self.cases } else { self.control };
        let mut plan = Plan::of(seed, BuiltIn::pipeline(PASSES, Plants::from_iter(bug)));
        plan.is_guided = self.guided;
        let campaign = Campaign {
            plan,
            budget: Budget { cases: Some(cases), ..Budget::default() },
            jobs: self.jobs.count(),
        };
        let ((counts, first), cpu_seconds) = timed(|| campaign.first_failure(self.time, stop))?;
        let attempt = Attempt { seed, cases: counts.cases, cpu_seconds, ..Attempt::default() };
        let Some(failed) = first else { return Ok(attempt) };
        let investigator = Investigator::new(campaign.inquiry(stop), Some(seed), Path::new(""));
        let ((_, reduction), reduce_seconds) =
            timed(|| investigator.reduce(&failed, Language::Ssa))?;
        if let Some(folder) = self.out.as_ref().filter(|_| seed == self.seed) {
            let (name, note) = match bug.map(Bug::info) {
                Some(bug) => {
                    (bug.name, format!("{}. It fails with --plant {}.", bug.summary, bug.name))
                }
                None => ("control", failed.failure.title()),
            };
            write_whole(
                &folder.join(format!("{name}.ssa")),
                format!("{}{}", Language::Ssa.comment(&note), reduction.file).as_bytes(),
            )?;
        }
        let failure = failed.failure;
        Ok(Attempt {
            caught: true,
            cases: failed.case + 1,
            oracle: Some(failure.oracle),
            kind: Some(failure.kind),
            blamed: Some(failure.stage),
            site: Some(failure.site),
            instructions: Some(reduction.file.size()),
            reduce_cpu_seconds: Some(reduce_seconds),
            ..attempt
        })
    }
}

fn timed<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(T, f64)> {
    let start = cpu_time();
    work().map(|done| (done, (cpu_time() - start).as_millis() as f64 / 1000.0))
}

impl Row {
    fn line(&self) -> String {
        let Row {
            name,
            pass,
            worst: Attempt { cases, cpu_seconds, oracle, blamed, instructions, .. },
            ..
        } = self;
        let missed = if pass.is_empty() { "nothing" } else { "ESCAPED" };
        let oracle = oracle.map_or(missed.to_owned(), |oracle| oracle.to_string());
        let (blamed, size) = (
            blamed.as_deref().unwrap_or_default(),
            instructions.map(|size| size.to_string()).unwrap_or_default(),
        );
        let line = format!(
            "{name:<30}{pass:<18}{oracle:<14}{cases:>7}{cpu_seconds:>8.2}  {blamed:<17}{size:>5}"
        );
        line.trim_end().to_owned()
    }

    /// Whether it was caught each time with no need to run anything.
    fn is_for_the_verifier(&self) -> bool {
        self.attempts.iter().all(|attempt| attempt.oracle == Some(Oracle::Verifier))
    }
}

impl Card {
    fn totals(&self) -> String {
        let (held_out, tuned): (Vec<&Row>, Vec<&Row>) =
            self.bugs.iter().partition(|row| row.set == Some(BugSet::HeldOut.name()));
        let (invalid, silent): (Vec<&Row>, Vec<&Row>) =
            tuned.into_iter().partition(|row| row.is_for_the_verifier());
        let columns =
            [held_out, silent, invalid, Vec::from_iter(&self.bugs)].map(|rows| figures(&rows));
        let headings = ["held out", "wrong code", "verifier alone", "all"];
        let mut text =
            format!("\n{:<22}{}\n", "", headings.map(|name| format!("{name:>16}")).concat());
        for (line, (name, _)) in columns[0].iter().enumerate() {
            let cells = columns.each_ref().map(|column| format!("{:>16}", column[line].1));
            text += &format!("{name:<22}{}\n", cells.concat());
        }
        let control = match self.control.worst {
            Attempt { caught: true, .. } => "FAILED with nothing planted",
            Attempt { cases: 0, .. } => "not run",
            _ => "clean",
        };
        text + &format!("\ncontrol: {control}\n")
    }
}

/// A bug counts as caught only if every seed catches it. The other figures are taken over all catches.
fn figures(rows: &[&Row]) -> [(&'static str, String); 6] {
    let catches = || {
        rows.iter().flat_map(|row| {
            row.attempts.iter().filter(|attempt| attempt.caught).map(|attempt| (row.pass, attempt))
        })
    };
    let [[seconds, most_seconds], [size, largest]] = [
        median_and_most(catches().map(|(_, attempt)| attempt.cpu_seconds)),
        median_and_most(catches().filter_map(|(_, attempt)| Some(attempt.instructions? as f64))),
    ];
    let caught = rows.iter().filter(|row| row.worst.caught).count();
    let right = catches().filter(|(pass, attempt)| attempt.blamed.as_deref() == Some(pass)).count();
    [
        ("caught", format!("{caught} of {}", rows.len())),
        ("blamed rightly", format!("{right} of {}", catches().count())),
        ("median CPU-seconds", format!("{seconds:.2}")),
        ("most CPU-seconds", format!("{most_seconds:.2}")),
        ("median reduced size", size.to_string()),
        ("largest reduced size", largest.to_string()),
    ]
}

fn median_and_most(numbers: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_by(f64::total_cmp);
    [numbers.get(numbers.len() / 2), numbers.last()].map(|number| number.copied().unwrap_or(0.0))
}
