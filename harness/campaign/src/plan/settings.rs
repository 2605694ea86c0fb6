//! The settings that decide a campaign's cases. Runs and shards belong together only if these are the same.

use anyhow::ensure;
use clap::ValueEnum;
use phizz_case::pass_named;
use phizz_generators::{Feature, Features};
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::Bug;
use phizz_subjects::{BuiltIn, JobShape, Proving};
use phizz_support::wording::counted;
use serde::{Deserialize, Serialize};

use super::{Fingerprint, Plan, Shard};

/// Everything goes by its name, so that it keeps its meaning when a release adds to a list.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub seed: u64,
    /// The name of the pass, if this is a check.
    pub check: Option<String>,
    /// The command that runs that pass, if it is an outside one.
    pub command: Option<String>,
    /// The command before a patch, if the check is of that patch.
    #[serde(default)]
    pub before: Option<String>,
    /// The passes that cases draw from, unless that is all of them.
    passes: Option<Vec<String>>,
    plant: Vec<String>,
    without: Vec<String>,
    size: usize,
    prove: Proving,
    pub guided: bool,
    pub shards: u32,
    /// This and the fields after it are missing from the records of version 0.1.
    pub from: Option<Fingerprint>,
    /// The flags that give the subject's format.
    dialect: Option<String>,
    #[serde(default = "built_in_shape")]
    pub(crate) shape: JobShape,
    /// Whether the subject runs programs, and does not transform them.
    #[serde(default)]
    pub(crate) runs_programs: bool,
}

fn built_in_shape() -> JobShape {
    BuiltIn::SHAPE
}

/// The word that stands for `value` on the command line.
fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().map_or(String::new(), |value| value.get_name().to_owned())
}

impl Settings {
    pub fn of(plan: &Plan) -> Settings {
        let subject = plan.subject.description();
        let passes: Vec<String> = subject.passes.iter().map(|pass| pass.name.to_owned()).collect();
        let without = Feature::ALL.iter().filter(|&&feature| !plan.generator.allowed.has(feature));
        let (language, style) = (word(subject.dialect.language), word(subject.dialect.style));
        let target = subject.dialect.convention.map(|it| format!(" --target {}", it.target));
        Settings {
            seed: plan.seed,
            check: subject.name.map(str::to_owned),
            command: subject.command.clone(),
            before: subject.before.clone(),
            passes: Some(passes)
                .filter(|names| !names.iter().eq(PASSES.iter().map(|pass| pass.name))),
            plant: subject.plants.iter().map(|bug| bug.info().name.to_owned()).collect(),
            without: without.map(|feature| feature.name().to_owned()).collect(),
            size: plan.generator.size,
            prove: plan.proving,
            guided: plan.is_guided,
            shards: plan.shard.count,
            from: Some(Fingerprint::default()),
            dialect: Some(format!(
                "--format {language} --form {style}{}",
                target.unwrap_or_default()
            )),
            shape: plan.shape(),
            runs_programs: subject.runs_programs,
        }
    }

    /// The plan that has these settings. There is none if the subject is not part of phizz's own compiler.
    pub fn plan(&self) -> Option<Plan> {
        let is_planted = |bug: &Bug| self.plant.iter().any(|name| name == bug.info().name);
        let plants = Bug::ALL.iter().copied().filter(is_planted).collect();
        let subject = match (&self.check, &self.command) {
            (None, _) => BuiltIn::pipeline(&self.passes(), plants),
            (Some(name), None) => BuiltIn::pass(pass_named(name, PASSES).ok()?, plants),
            (Some(_), Some(_)) => return None,
        };
        let mut plan = Plan::of(self.seed, subject);
        (plan.generator.size, plan.generator.allowed) = (self.size, self.allowed());
        let shard = Shard { index: 0, count: self.shards };
        Some(Plan { proving: self.prove, is_guided: self.guided, shard, ..plan })
    }

    pub fn passes(&self) -> Vec<Pass> {
        let named = |name: &String| PASSES.iter().copied().find(|pass| pass.name == name);
        self.passes
            .as_ref()
            .map_or(PASSES.to_vec(), |names| names.iter().filter_map(named).collect())
    }

    pub fn allowed(&self) -> Features {
        let unwanted = Feature::ALL
            .iter()
            .filter(|feature| self.without.iter().any(|name| name == feature.name()));
        unwanted.fold(Features::all(), |allowed, &feature| allowed.without(feature))
    }

    /// Each setting as it is written on the command line, such as `--size 70` or `no --plant`.
    fn flags(&self) -> [String; 11] {
        let list = |flag: &str, names: &[String]| {
            if names.is_empty() {
                format!("no --{flag}")
            } else {
                format!("--{flag} {}", names.join(","))
            }
        };
        [
            self.subject()
                .map_or("`phizz fuzz`".to_owned(), |pass| format!("`phizz check` {pass}")),
            format!("--seed {}", self.seed),
            self.passes.as_ref().map_or("every pass".to_owned(), |names| {
                format!(
                    "--passes {}",
                    if names.is_empty() { "construct".to_owned() } else { names.join(",") }
                )
            }),
            list("plant", &self.plant),
            list("without", &self.without),
            format!("--size {}", self.size),
            format!("--prove {}", word(self.prove)),
            self.dialect.clone().unwrap_or_default(),
            format!("{}--guided", if self.guided { "" } else { "no " }),
            counted(self.shards.into(), "shard"),
            self.from.clone().unwrap_or_default().to_string(),
        ]
    }

    /// The flags that a default campaign would not have, and always the seed.
    pub fn notable_flags(&self) -> Vec<String> {
        let usual = Settings::of(&Plan::new(self.seed.wrapping_add(1))).flags();
        self.flags().into_iter().filter(|flag| !flag.is_empty() && !usual.contains(flag)).collect()
    }

    /// The flag that names what a check is of.
    pub fn subject(&self) -> Option<String> {
        let flag = if self.runs_programs { "--backend" } else { "--cmd" };
        let command = self.command.as_ref().map(|command| format!("{flag} `{}`", command.trim()));
        let before = self.before.iter().map(|command| format!(" --before `{}`", command.trim()));
        let command = command.map(|command| command + &String::from_iter(before));
        command.or(self.check.as_ref().map(|pass| format!("--pass {pass}")))
    }

    /// Names each setting in which the two differ. The message calls them `name` and `other_name`.
    pub fn ensure_same(
        &self,
        name: &str,
        other: &Settings,
        other_name: &str,
    ) -> anyhow::Result<()> {
        // What a record does not say cannot differ.
        let completed = |settings: &Settings, by: &Settings| {
            let from = settings.from.clone().or(by.from.clone());
            let dialect = settings.dialect.clone().or(by.dialect.clone());
            Settings { from, dialect, ..settings.clone() }.flags()
        };
        let (own, others): (Vec<String>, Vec<String>) =
            std::iter::zip(completed(self, other), completed(other, self))
                .filter(|(own, other)| own != other)
                .unzip();
        ensure!(
            own.is_empty(),
            "{name} was started with {}, and {other_name} with {}",
            own.join(" and "),
            others.join(" and ")
        );
        Ok(())
    }
}
