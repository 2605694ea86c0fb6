//! The library's way to check a pass of one's own.

pub mod ir;

use std::fmt;
use std::path::{Path, PathBuf};

use phizz_generators::Features;
use phizz_ir::Claims;
use phizz_passes::optimize;

use crate::campaign::{Budget, Campaign, Conclusion, Gaps, Plan, Settings, Stop, Target};
use crate::files::plain_name;
use crate::finding::{self, Accepted};

const DEFAULT_CASES: u64 = 2000;

/// A transform of one function, which must not change what the program does.
///
/// It runs in a forked process, so it may panic or never return, and whatever it changes outside the
/// function is lost. Any `Fn(&mut Function)` is one.
pub trait Pass: Send + Sync + 'static {
    fn run(&self, function: &mut ir::Function<'_>);

    /// What findings call it. By default it is the name of the type.
    fn name(&self) -> &str {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").find(|part| !part.starts_with('{')).unwrap_or("pass")
    }
}

impl<F: Fn(&mut ir::Function<'_>) + Send + Sync + 'static> Pass for F {
    fn run(&self, function: &mut ir::Function<'_>) {
        self(function);
    }
}

/// Panics with the report unless the default [`Check`] of `pass` is [clean](Verdict::Clean).
///
/// ```
/// use phizz::ir::{Binary, Function, Op};
///
/// /// `x + 0` is `x`.
/// fn drop_zero(function: &mut Function) {
///     for inst in function.insts() {
///         if let (Op::Binary(Binary::Add), &[x, zero]) = (function.op(inst), function.operands(inst))
///             && function.as_int(zero) == Some(0)
///         {
///             function.replace(inst, x);
///         }
///     }
/// }
///
/// phizz::assert_pass(drop_zero);
/// ```
#[track_caller]
pub fn assert_pass(pass: impl Pass) {
    match Check::new(pass).run() {
        Ok(report) => assert!(report.verdict() == Verdict::Clean, "\n{report}"),
        Err(error) => panic!("the check could not run: {error}"),
    }
}

/// A campaign on one pass, alone and among phizz's own. It is what `phizz check --pass` runs.
#[must_use]
pub struct Check {
    campaign: Campaign,
    out: PathBuf,
}

/// Something kept a check from running, such as a folder that cannot be written to.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Clean,
    Findings,
    /// There is no finding, but too little was changed, or could be judged, for that to mean anything.
    Inconclusive,
}

/// What a check has shown. It displays as the command's summary does.
pub struct Report {
    verdict: Verdict,
    cases: u64,
    changed: u64,
    proved: u64,
    findings: Vec<Finding>,
    text: String,
}

/// One bug, reduced. It displays with its program.
pub struct Finding(finding::Finding);

impl Check {
    /// With seed 0 and 2,000 cases, so that a test takes a second or two and gives the same every time.
    pub fn new(pass: impl Pass) -> Check {
        // Every case names its passes, for as long as the process lasts.
        let pass: &'static _ = Box::leak(Box::new(pass));
        let name = plain_name(pass.name());
        let is_taken = name.is_empty() || crate::pipeline::is_stage_name(&name);
        let run = Box::leak(Box::new(|function: &mut phizz_ir::Function, analyses: &mut _| {
            pass.run(&mut ir::Function::new(function, analyses));
            // It may have added operations that the passes after it do not take.
            function.expand(Claims::Dropped);
        }));
        let pass = optimize::Pass {
            name: if is_taken { format!("your-{name}") } else { name }.leak(),
            summary: "",
            rewrite_kinds: Vec::new,
            run: optimize::Run::EachFunction(run),
        };
        let campaign = Campaign {
            plan: Plan::checking(0, Target::Pass(pass), Features::all()),
            budget: Budget::default(),
            jobs: std::thread::available_parallelism().map_or(1, std::num::NonZero::get),
        };
        Check { campaign, out: PathBuf::from("phizz-out") }
    }

    pub fn seed(mut self, seed: u64) -> Check {
        self.campaign.plan.seed = seed;
        self
    }

    pub fn cases(mut self, cases: u64) -> Check {
        self.campaign.budget.cases = Some(cases);
        self
    }

    /// The folder for findings, which is made only if there are some. By default it is `phizz-out`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Check {
        Check { out: folder.into(), ..self }
    }

    /// Also runs the programs in this folder or file, such as a finding's, and mutants of them. Unless
    /// [`cases`](Check::cases) is given, the check goes on until each has had its turn. The report names
    /// those that did not run.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or has no program that can be used.
    pub fn from(mut self, path: impl AsRef<Path>) -> Result<Check, Error> {
        crate::seeds::add(&mut self.campaign.plan, path.as_ref(), &mut |_| ()).map_err(Error)?;
        Ok(self)
    }

    /// # Errors
    ///
    /// If processes cannot be started, or findings cannot be saved.
    pub fn run(mut self) -> Result<Report, Error> {
        let Campaign { plan, budget, .. } = &mut self.campaign;
        budget.cases.get_or_insert(DEFAULT_CASES.max(plan.cases_for_every_turn()));
        let mut summary = self.campaign.run(&self.out, &Stop::default()).map_err(Error)?;
        // The `phizz` command does not have this pass.
        for finding in &mut summary.findings {
            finding.reproduce = format!("Check::new(pass).from({:?})?.run()", finding.path);
            finding.write_record(Some(self.campaign.plan.seed)).map_err(Error)?;
        }
        let settings = Settings::of(&self.campaign.plan);
        let whole = crate::campaign::Verdict::new(
            &settings,
            &summary,
            &Accepted::default(),
            Gaps::default(),
        );
        Ok(Report {
            verdict: match whole.conclusion {
                Conclusion::Clean => Verdict::Clean,
                Conclusion::Findings => Verdict::Findings,
                Conclusion::Inconclusive => Verdict::Inconclusive,
            },
            cases: whole.counts.cases,
            changed: whole.pass.map_or(0, |pass| whole.counts.passes[pass].changed),
            proved: whole.counts.proofs.edits.proved,
            text: whole.to_string(),
            findings: summary.findings.into_iter().map(Finding).collect(),
        })
    }
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn cases(&self) -> u64 {
        self.cases
    }

    /// In how many cases the pass changed more than names.
    pub fn changed(&self) -> u64 {
        self.changed
    }

    /// How many of its edits were proved for every input. Only a sample is tried.
    pub fn proved(&self) -> u64 {
        self.proved
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

impl Finding {
    /// What the program should do, and what it does after the pass.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The reduced program, as the text of a `.ssa` file.
    pub fn program(&self) -> &str {
        &self.0.text
    }

    /// The arguments that show the fault, in signed decimal.
    pub fn arguments(&self) -> &[String] {
        &self.0.args
    }

    /// Where the reduced program is saved. Its page, `report.html`, is beside it.
    pub fn path(&self) -> &Path {
        &self.0.path
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.0.title(), self.0)
    }
}
