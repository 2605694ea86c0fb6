//! `phizz score`

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::ensure;
use clap::Args;
use phizz_passes::plant::{Bug, Plants};
use phizz_sandbox::cpu_time;
use serde::Serialize;

use super::{JobsFlag, Status, bug_parser, print, print_json, say, stop_on_signal};
use crate::campaign::{Budget, Campaign, Plan, Stop};
use crate::case::Language;
use crate::check::{Kind, Oracle};
use crate::files::write_whole;

#[derive(Args)]
pub(super) struct Score {
    /// The campaign that each bug is planted in
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// A bug that this many cases do not catch has escaped
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    cases: u64,
    /// How many cases run with nothing planted
    #[arg(long, value_name = "N", default_value_t = 4_000)]
    control: u64,
    /// Score only these [default: all]
    #[arg(long, value_name = "BUG", value_delimiter = ',', hide_possible_values = true, value_parser = bug_parser())]
    plant: Vec<Bug>,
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

/// One campaign, up to its first failure.
#[derive(Default, Serialize)]
struct Row {
    name: &'static str,
    pass: &'static str,
    caught: bool,
    cases: u64,
    cpu_seconds: f64,
    oracle: Option<Oracle>,
    kind: Option<Kind>,
    blamed: Option<String>,
    site: Option<String>,
    instructions: Option<usize>,
    reduce_cpu_seconds: Option<f64>,
}

#[derive(Serialize)]
struct Card {
    seed: u64,
    bugs: Vec<Row>,
    control: Row,
}

impl Score {
    pub(super) fn run(self) -> anyhow::Result<Status> {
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
            "{:<26}{:<18}{:<14}{:>7}{:>8}  {:<17}{:>5}",
            "bug", "stage", "caught by", "cases", "CPU-s", "blamed", "size"
        ))?;
        let mut rows = Vec::new();
        for bug in bugs.iter().copied().map(Some).chain([None]) {
            let row = self.row(bug, &stop)?;
            ensure!(!stop.load(Relaxed), "interrupted, so there is no score");
            show(row.line())?;
            rows.push(row);
        }
        let card = Card {
            seed: self.seed,
            control: rows.pop().expect("the control comes last"),
            bugs: rows,
        };
        if self.json { print_json(&card) } else { print(card.totals()) }?;
        Ok(if card.control.caught || card.bugs.iter().any(|row| !row.caught) {
            Status::Finding
        } else {
            Status::Clean
        })
    }

    /// The default campaign, with nothing chosen for the bug.
    fn row(&self, bug: Option<Bug>, stop: &Stop) -> anyhow::Result<Row> {
        let (name, pass, cases) = bug.map_or(("control", "", self.control), |bug| {
            (bug.info().name, bug.info().stage, self.cases)
        });
        let plan =
            Plan { plants: Plants::from_iter(bug), is_guided: self.guided, ..Plan::new(self.seed) };
        let campaign = Campaign {
            plan,
            budget: Budget { cases: Some(cases), ..Budget::default() },
            jobs: self.jobs.count(),
        };
        let ((counts, first), cpu_seconds) = timed(|| campaign.first_failure(stop))?;
        let row = Row { name, pass, cases: counts.cases, cpu_seconds, ..Row::default() };
        let Some(failed) = first else { return Ok(row) };

        let text = failed.files.first().map_or("", |(_, text)| text);
        let ((_, reduction), reduce_seconds) = timed(|| {
            campaign.investigator(Path::new(""), stop).reduce(&failed, Language::Ssa, text)
        })?;
        if let Some(folder) = &self.out {
            let note = bug.map_or_else(
                || failed.failure.title(),
                |bug| format!("{}. It fails with --plant {name}.", bug.info().summary),
            );
            write_whole(
                &folder.join(format!("{name}.ssa")),
                format!("{}{}", Language::Ssa.comment(&note), reduction.file).as_bytes(),
            )?;
        }
        let failure = failed.failure;
        Ok(Row {
            caught: true,
            cases: failed.case + 1,
            oracle: Some(failure.oracle),
            kind: Some(failure.kind),
            blamed: Some(failure.stage),
            site: Some(failure.site),
            instructions: Some(reduction.file.size()),
            reduce_cpu_seconds: Some(reduce_seconds),
            ..row
        })
    }
}

fn timed<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(T, f64)> {
    let start = cpu_time();
    work().map(|done| (done, (cpu_time() - start).as_millis() as f64 / 1000.0))
}

impl Row {
    fn line(&self) -> String {
        let Row { name, pass, cases, cpu_seconds, .. } = self;
        let oracle = self
            .oracle
            .map_or(if pass.is_empty() { "nothing" } else { "ESCAPED" }.to_owned(), |oracle| {
                oracle.to_string()
            });
        let (blamed, size) = (
            self.blamed.as_deref().unwrap_or_default(),
            self.instructions.map(|size| size.to_string()).unwrap_or_default(),
        );
        format!(
            "{name:<26}{pass:<18}{oracle:<14}{cases:>7}{cpu_seconds:>8.2}  {blamed:<17}{size:>5}"
        )
        .trim_end()
        .to_owned()
    }
}

impl Card {
    fn totals(&self) -> String {
        let caught: Vec<&Row> = self.bugs.iter().filter(|row| row.caught).collect();
        let spread = |figure: fn(&Row) -> f64| {
            let mut figures: Vec<f64> = caught.iter().map(|row| figure(row)).collect();
            figures.sort_by(f64::total_cmp);
            let [median, most] = [figures.get(figures.len() / 2), figures.last()]
                .map(|figure| figure.copied().unwrap_or(0.0));
            format!("median {median}, most {most}")
        };
        let count =
            |is_counted: fn(&Row) -> bool| caught.iter().filter(|row| is_counted(row)).count();
        format!(
            "\ncaught        {} of {}, {} of them by the verifier\nblamed right  {}\nCPU-seconds   {}\nreduced size  {}\ncontrol       {}\n",
            caught.len(),
            self.bugs.len(),
            count(|row| row.oracle == Some(Oracle::Verifier)),
            count(|row| row.blamed.as_deref() == Some(row.pass)),
            spread(|row| row.cpu_seconds),
            spread(|row| row.instructions.unwrap_or(0) as f64),
            if self.control.caught { "FAILED with nothing planted" } else { "clean" },
        )
    }
}
