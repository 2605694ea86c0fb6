//! The library's way to check a pass, a compiler or an interpreter of one's own.

pub mod engine;
pub mod ir;
mod pass;
mod report;

use std::fmt::Display;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::Engine;
pub use pass::{Pass, assert_pass};
use phizz_campaign::{Accepted, Assessment, Budget, Campaign, Gaps, Plan, Settings};
use phizz_case::{Language, SsaStyle};
use phizz_generators::{Feature, Features};
use phizz_passes::plant::Plants;
use phizz_process::Stop;
use phizz_subjects::pipeline::is_stage_name;
use phizz_subjects::{BuiltIn, Dialect, EngineSubject, Subject, TextPass};
use phizz_support::files::plain_name;
use phizz_support::wording::short_type_name;
pub use report::{Finding, Report, Verdict};

const DEFAULT_CASES: u64 = 2000;

/// A campaign on something of your own. It is what `phizz check` runs.
///
/// By default it has seed 0 and 2,000 cases, so that a test takes seconds and gives the same every time.
#[must_use]
pub struct Check {
    plan: Plan,
    /// A text pass is tried on a trivial program just before the check runs.
    text_pass: Option<TextPass>,
    without: Vec<String>,
    cases: Option<u64>,
    out: PathBuf,
}

/// The text that a check's programs are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextFormat {
    /// phizz's own IR, in SSA form.
    Ssa,
    Llvm,
    /// Cranelift IR.
    Clif,
    /// Bril's text, with variables that are assigned many times.
    Bril,
    /// Bril's text, in SSA form with `set` and `get`.
    BrilSsa,
    BrilJson,
    BrilSsaJson,
}

/// Something kept a check from running, such as a folder that cannot be written to.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);

impl TextFormat {
    fn dialect(self) -> Dialect {
        let (language, style) = match self {
            TextFormat::Ssa => (Language::Ssa, SsaStyle::Ssa),
            TextFormat::Llvm => (Language::Llvm, SsaStyle::Ssa),
            TextFormat::Clif => (Language::Clif, SsaStyle::Ssa),
            TextFormat::Bril => (Language::Bril, SsaStyle::Variables),
            TextFormat::BrilSsa => (Language::Bril, SsaStyle::Ssa),
            TextFormat::BrilJson => (Language::BrilJson, SsaStyle::Variables),
            TextFormat::BrilSsaJson => (Language::BrilJson, SsaStyle::Ssa),
        };
        Dialect::new(language, style)
    }
}

/// Makes `name` fit for a folder, and different from the name of any stage of phizz's own.
fn own_name(name: &str) -> String {
    let name = plain_name(name);
    if name.is_empty() || is_stage_name(&name) { format!("your-{name}") } else { name }
}

impl Check {
    /// Checks a pass on phizz's IR, both alone and among phizz's own passes.
    pub fn new(pass: impl Pass) -> Check {
        Check::of(BuiltIn::pass(pass::register(pass), Plants::default()))
    }

    /// Checks a function that takes the text of a module, and gives the text of the transformed module.
    ///
    /// phizz forks, and calls the function in the copy. So it may panic or never return, and that is a
    /// finding. An error is a finding too, since every module is valid. One module may hold many programs.
    ///
    /// ```
    /// use phizz::{Check, TextFormat, Verdict};
    ///
    /// // The two shifts differ on negative numbers.
    /// let pass = |text: &str| Ok::<_, String>(text.replace("= ashr ", "= lshr "));
    /// # let folder = tempfile::tempdir()?;
    /// let report = Check::text(TextFormat::Llvm, pass).cases(256).out(folder.path()).run()?;
    /// assert_eq!(report.verdict(), Verdict::Findings);
    /// assert!(report.findings()[0].program().contains("ashr"));
    /// # Ok::<_, Box<dyn std::error::Error>>(())
    /// ```
    pub fn text<F, E>(format: TextFormat, pass: F) -> Check
    where
        F: Fn(&str) -> Result<String, E> + Send + Sync + 'static,
        E: Display,
    {
        let run = move |text: &str| pass(text).map_err(|error| format!("{error:#}"));
        let pass = TextPass::function(&own_name(short_type_name::<F>()), format.dialect(), run);
        Check { text_pass: Some(pass.clone()), ..Check::of(pass) }
    }

    /// Checks something that runs programs. It is given each program with some calls, and its replies are
    /// compared with what phizz's interpreter gives.
    pub fn engine(format: TextFormat, engine: impl Engine) -> Check {
        Check::of(EngineSubject::new(&own_name(engine.name()), format.dialect(), engine))
    }

    fn of(subject: impl Subject + 'static) -> Check {
        let (plan, out) = (Plan::of(0, subject), PathBuf::from("phizz-out"));
        Check { plan, text_pass: None, without: Vec::new(), cases: None, out }
    }

    pub fn seed(mut self, seed: u64) -> Check {
        self.plan.seed = seed;
        self
    }

    pub fn cases(self, cases: u64) -> Check {
        Check { cases: Some(cases), ..self }
    }

    /// Leaves a feature, such as `"memory"`, out of every program. `phizz list features` names them all.
    pub fn without(mut self, feature: &str) -> Check {
        self.without.push(feature.to_owned());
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
        self.plan.start_from(path.as_ref(), &mut |_| ()).map_err(Error)?;
        Ok(self)
    }

    /// # Errors
    ///
    /// If processes cannot be started, findings cannot be saved, or a text pass fails on a trivial module.
    pub fn run(self) -> Result<Report, Error> {
        self.report().map_err(Error)
    }

    /// Runs the check, and panics with its report unless it is [clean](Verdict::Clean).
    #[track_caller]
    pub fn assert_clean(self) {
        match self.run() {
            Ok(report) => assert!(report.verdict() == Verdict::Clean, "\n{report}"),
            Err(error) => panic!("the check could not run: {error}"),
        }
    }

    fn report(self) -> anyhow::Result<Report> {
        let mut plan = self.plan;
        let mut allowed = Features::all();
        for name in &self.without {
            let feature = Feature::ALL.iter().find(|feature| feature.name() == name);
            allowed = allowed.without(*feature.ok_or_else(|| {
                anyhow::anyhow!("there is no feature `{name}`; see `phizz list features`")
            })?);
        }
        plan.generator = Plan::with_only(plan.seed, plan.subject.clone(), allowed).generator;
        plan.ensure_has_source()?;
        if let Some(mut pass) = self.text_pass {
            pass.probe(plan.generator.allowed)?;
            plan.replace_subject(Arc::new(pass));
        }
        let cases = self.cases.unwrap_or(DEFAULT_CASES.max(plan.cases_for_every_turn()));
        let (settings, jobs) =
            (Settings::of(&plan), std::thread::available_parallelism().map_or(1, NonZero::get));
        let campaign =
            Campaign { plan, budget: Budget { cases: Some(cases), ..Budget::default() }, jobs };
        let summary = campaign.run(&self.out, &Stop::default())?;
        Ok(Report::of(&Assessment::new(&settings, &summary, &Accepted::default(), Gaps::default())))
    }
}
