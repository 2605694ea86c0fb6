//! Shows the progress of long work. A terminal gets one live line, and a log gets a plain line now and then.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use phizz_campaign::{Budget, Campaign, Summary};
use phizz_support::wording::counted;

use super::say;

const REDRAW: Duration = Duration::from_millis(100);

/// Plain lines come this often at first, and then further and further apart, to this limit.
const FIRST_GAP: Duration = Duration::from_secs(2);
const LONGEST_GAP: Duration = Duration::from_secs(60);

const BAR_STEPS: u64 = 1000;

pub(super) struct Meter {
    bar: Option<ProgressBar>,
    next_report: Duration,
    start: Instant,
}

impl Meter {
    pub(super) fn start(is_bounded: bool) -> Meter {
        let is_live = std::io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let bar = is_live.then(|| {
            let template = if is_bounded { "{bar:20} {wide_msg}" } else { "{spinner} {wide_msg}" };
            ProgressBar::new(BAR_STEPS)
                .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        });
        Meter { bar, next_report: if is_live { REDRAW } else { FIRST_GAP }, start: Instant::now() }
    }

    /// Takes the live line away while `write` writes.
    pub(super) fn suspend(&self, write: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    /// If a report is due, `state` is given the time so far, and says what share is done and what to show.
    pub(super) fn show(&mut self, state: impl FnOnce(Duration) -> (f64, String)) {
        let elapsed = self.start.elapsed();
        if elapsed < self.next_report {
            return;
        }
        let (share, counts) = state(elapsed);
        let time = humantime::format_duration(Duration::from_secs(elapsed.as_secs()));
        let line = format!("{time}  {counts}");
        if let Some(bar) = &self.bar {
            bar.set_position((share * BAR_STEPS as f64) as u64);
            bar.set_message(line);
            bar.tick();
            self.next_report = elapsed + REDRAW;
        } else {
            say(line);
            self.next_report = elapsed + elapsed.clamp(FIRST_GAP, LONGEST_GAP);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// A campaign's progress.
pub(super) struct Progress {
    budget: Budget,
    meter: Meter,
    findings_shown: usize,
    /// The cases of earlier runs, which do not count toward the rate.
    earlier_cases: u64,
}

impl Progress {
    pub(super) fn start(campaign: &Campaign, summary: &Summary) -> Progress {
        let budget = campaign.budget;
        let is_bounded = budget.cases.is_some() || budget.time.is_some();
        let hint = if is_bounded { "" } else { "; Ctrl-C stops" };
        let doing =
            campaign.plan.focus().map_or("fuzzing".to_owned(), |pass| format!("checking {pass}"));
        say(format_args!(
            "{doing} with seed {} on {}{hint}",
            campaign.plan.seed,
            counted(campaign.jobs as u64, "job")
        ));
        Progress {
            budget,
            meter: Meter::start(is_bounded),
            findings_shown: summary.findings.len(),
            earlier_cases: summary.counts.cases,
        }
    }

    pub(super) fn update(&mut self, summary: &Summary) {
        let shown = std::mem::replace(&mut self.findings_shown, summary.findings.len());
        for finding in summary.findings.iter().skip(shown) {
            let report = || match finding.path.exists() {
                true => say(format_args!("found {}: {}", finding.title(), finding.path.display())),
                false => say(format_args!(
                    "found {}, which cannot be saved as {}:\n{}",
                    finding.title(),
                    finding.path.display(),
                    finding.text
                )),
            };
            self.meter.suspend(report);
        }
        self.meter.show(|elapsed| {
            let rate = (summary.counts.cases - self.earlier_cases) as f64 / elapsed.as_secs_f64();
            let line = format!(
                "{}  {}/s  {}",
                counted(summary.counts.cases, "case"),
                HumanCount(rate as u64),
                counted(summary.findings.len() as u64, "finding"),
            );
            let of_cases =
                self.budget.cases.map_or(0.0, |cases| summary.next_case as f64 / cases as f64);
            let of_time = self.budget.time.map_or(0.0, |time| elapsed.div_duration_f64(time));
            (of_cases.max(of_time), line)
        });
    }
}
