//! The flags that several commands take, and the readers of their values.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use phizz_campaign::Plan;
use phizz_case::{Language, SsaStyle, pass_named};
use phizz_generators::{Feature, Features};
use phizz_ir::Target;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::{Bug, Plants};
use phizz_subjects::pipeline::Stage;
use phizz_subjects::{BackEnd, Subject};

#[derive(Args)]
pub(super) struct JobsFlag {
    /// How many things to try at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl JobsFlag {
    pub(super) fn count(&self) -> usize {
        self.jobs.map_or_else(
            || std::thread::available_parallelism().map_or(1, NonZero::get),
            usize::from,
        )
    }
}

#[derive(Args)]
pub(super) struct PlantFlag {
    /// Switch on a known mistake in the compiler; see `phizz list bugs`
    #[arg(long, value_name = "BUG", value_delimiter = ',', hide_possible_values = true, value_parser = bug_parser())]
    plant: Vec<Bug>,
}

#[derive(Args)]
pub(super) struct BackEndFlags {
    /// A shell command that reads a module on standard input and writes an ELF object to standard output
    #[arg(long, value_name = "COMMAND", conflicts_with = "plant")]
    pub(super) backend: Option<String>,
    /// What the back end compiles for [default: what the file names, or else this host]
    #[arg(long, requires = "backend", value_parser = one_of(Target::ALL, Target::name))]
    target: Option<Target>,
}

impl BackEndFlags {
    /// The same flags for another command.
    pub(super) fn with(&self, command: Option<&str>) -> BackEndFlags {
        BackEndFlags { backend: command.map(str::to_owned), ..*self }
    }

    /// The back end, if there is one. It has still to be probed. `text` is a file that may name the target.
    pub(super) fn subject(
        &self,
        text: &str,
        language: Language,
        form: SsaStyle,
        timeout: Option<Duration>,
    ) -> anyhow::Result<Option<BackEnd>> {
        let Some(command) = &self.backend else {
            ensure!(self.target.is_none(), "--target is for --backend");
            return Ok(None);
        };
        let is_named = |target: &Target| {
            text.lines().any(|line| line.starts_with("target ") && line.contains(target.name()))
        };
        let target = self.target.or(Target::ALL.into_iter().find(is_named)).or(Target::host());
        let target = target.context("this host is none of the targets; give --target")?;
        let mut back_end = BackEnd::new(command, language, form, target)?;
        back_end.timeout = timeout.unwrap_or(back_end.timeout);
        Ok(Some(back_end))
    }

    /// The back end for a file in `language`. It is given Cranelift IR as that, and anything else as LLVM IR.
    pub(super) fn for_file(
        &self,
        text: &str,
        language: Language,
        form: SsaStyle,
        timeout: Option<Duration>,
    ) -> anyhow::Result<Option<BackEnd>> {
        let language = if language == Language::Clif { language } else { Language::Llvm };
        self.subject(text, language, form, timeout)
    }
}

/// Reads one of `options`, by its name.
pub(super) fn one_of<T: Copy + Send + Sync + 'static>(
    options: impl IntoIterator<Item = T>,
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let options = Vec::from_iter(options);
    let names = PossibleValuesParser::new(options.iter().copied().map(name));
    names.map(move |typed| {
        options
            .iter()
            .copied()
            .find(|&option| name(option) == typed)
            .expect("it is a possible value")
    })
}

pub(super) fn bug_parser() -> impl TypedValueParser<Value = Bug> {
    one_of(Bug::ALL.iter().copied(), |bug| bug.info().name)
}

impl PlantFlag {
    pub(super) fn plants(&self) -> Plants {
        self.plant.iter().copied().collect()
    }
}

/// Reads a pass's name, or one of `others`.
pub(super) fn pass_parser(others: &[&'static str]) -> PossibleValuesParser {
    let passes = PASSES.iter().map(|pass| PossibleValue::new(pass.name));
    PossibleValuesParser::new(
        passes.chain(others.iter().map(|&name| PossibleValue::new(name).hide(true))),
    )
}

/// Construction always comes first, so naming it adds no pass.
pub(super) const CONSTRUCT: &str = Stage::Construct.name();

pub(super) fn passes(names: &[String]) -> Vec<Pass> {
    names.iter().filter_map(|name| pass_named(name, PASSES).ok()).collect()
}

/// The flags that say what to generate.
#[derive(Args)]
pub(super) struct GeneratorFlags {
    /// Leave these out of every program; see `phizz list features`
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', hide_possible_values = true, value_parser = feature_parser())]
    pub(super) without: Vec<Feature>,

    /// Roughly how many instructions a program has [default: 180, and 70 in a check]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=20_000))]
    size: Option<u32>,
}

fn feature_parser() -> impl TypedValueParser<Value = Feature> {
    one_of(Feature::ALL.iter().copied(), Feature::name)
}

impl GeneratorFlags {
    /// The plan for `subject` that has these flags.
    pub(super) fn plan(&self, seed: u64, subject: Arc<dyn Subject>) -> anyhow::Result<Plan> {
        let mut plan = Plan::with_only(seed, subject, self.allowed());
        plan.generator.size = self.size.map_or(plan.generator.size, |size| size as usize);
        plan.ensure_has_source().map(|()| plan)
    }

    pub(super) fn allowed(&self) -> Features {
        self.without.iter().fold(Features::all(), |allowed, &feature| allowed.without(feature))
    }
}

/// A seed for a run that was given none. It is short, since people pass it on.
pub(super) fn fresh_seed() -> u64 {
    use std::hash::BuildHasher;
    std::hash::RandomState::new().hash_one(()) % 1_000_000_000
}

/// A bare number is seconds.
pub(super) fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
