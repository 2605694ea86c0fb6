//! The flags that several commands take, and the readers of their values.

use std::num::NonZero;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use phizz_generators::{Feature, Features, Options};
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::{Bug, Plants};

use crate::pipeline::Stage;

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

/// It always comes first, so naming it adds no pass.
pub(super) const CONSTRUCT: &str = Stage::Construct.name();

pub(super) fn passes(names: &[String]) -> Vec<Pass> {
    names.iter().filter_map(|name| crate::case::pass_named(name, PASSES).ok()).collect()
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
    pub(super) fn allowed(&self) -> Features {
        self.among(Features::all())
    }

    fn among(&self, features: Features) -> Features {
        self.without.iter().fold(features, |allowed, &feature| allowed.without(feature))
    }

    pub(super) fn apply(&self, options: &mut Options) -> anyhow::Result<()> {
        (options.allowed, options.size) =
            (self.among(options.allowed), self.size.map_or(options.size, |size| size as usize));
        let sources = Feature::SOURCES.map(Feature::name).join(", ");
        anyhow::ensure!(
            options.has_source(),
            "nothing can be generated without every source of programs that suits it ({sources})"
        );
        Ok(())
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
