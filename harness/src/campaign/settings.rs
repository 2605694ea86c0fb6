//! What decides a campaign's cases. Runs and shards belong together only if all of it is the same.

use anyhow::ensure;
use phizz_generators::{Feature, Features};
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::Bug;
use serde::{Deserialize, Serialize};

use super::{Fingerprint, Plan, Proving, Shard, Target};
use crate::outside::{Outside, Tool};
use crate::wording::counted;

/// Everything goes by its name, so that it keeps its meaning when a release adds to a list.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) seed: u64,
    /// The pass, if this is a check.
    pub(crate) check: Option<String>,
    /// Its command, if it is an outside one.
    pub(crate) command: Option<String>,
    /// None is all of them.
    passes: Option<Vec<String>>,
    plant: Vec<String>,
    without: Vec<String>,
    size: usize,
    prove: Proving,
    pub(crate) guided: bool,
    pub(crate) shards: u32,
    /// None if the record does not say.
    pub(crate) from: Option<Fingerprint>,
}

impl Settings {
    pub(crate) fn of(plan: &Plan) -> Settings {
        let passes: Vec<String> = plan.passes.iter().map(|pass| pass.name.to_owned()).collect();
        let without = Feature::ALL.iter().filter(|&&feature| !plan.generator.allowed.has(feature));
        Settings {
            seed: plan.seed,
            check: plan.focus().map(str::to_owned),
            command: match &plan.target {
                Target::Outside(Outside { tool: Tool::Command(command), .. }) => {
                    Some(command.clone())
                }
                _ => None,
            },
            passes: Some(passes)
                .filter(|names| !names.iter().eq(PASSES.iter().map(|pass| pass.name))),
            plant: plan.plants.iter().map(|bug| bug.info().name.to_owned()).collect(),
            without: without.map(|feature| feature.name().to_owned()).collect(),
            size: plan.generator.size,
            prove: plan.proving,
            guided: plan.is_guided,
            shards: plan.shard.count,
            from: Some(Fingerprint::default()),
        }
    }

    /// The campaign on the pipeline that has these settings.
    pub(crate) fn plan(&self) -> Plan {
        let mut plan = Plan::new(self.seed);
        (plan.generator.size, plan.generator.allowed) = (self.size, self.allowed());
        let plants = Bug::ALL
            .iter()
            .copied()
            .filter(|bug| self.plant.iter().any(|name| name == bug.info().name))
            .collect();
        Plan {
            passes: self.passes(),
            plants,
            proving: self.prove,
            is_guided: self.guided,
            shard: Shard { index: 0, count: self.shards },
            ..plan
        }
    }

    pub(crate) fn passes(&self) -> Vec<Pass> {
        let named = |name: &String| PASSES.iter().copied().find(|pass| pass.name == name);
        self.passes
            .as_ref()
            .map_or(PASSES.to_vec(), |names| names.iter().filter_map(named).collect())
    }

    pub(crate) fn allowed(&self) -> Features {
        let unwanted = Feature::ALL
            .iter()
            .filter(|feature| self.without.iter().any(|name| name == feature.name()));
        unwanted.fold(Features::all(), |allowed, &feature| allowed.without(feature))
    }

    /// Each setting as a person would give it, or else that it is not given.
    fn flags(&self) -> [String; 10] {
        let list = |flag: &str, names: &[String]| {
            if names.is_empty() {
                format!("no --{flag}")
            } else {
                format!("--{flag} {}", names.join(","))
            }
        };
        let proving = match self.prove {
            Proving::All => "all",
            Proving::Sample => "sample",
            Proving::Off => "off",
        };
        [
            self.check
                .as_ref()
                .map_or("`phizz fuzz`".to_owned(), |pass| format!("a check of {pass}")),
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
            format!("--prove {proving}"),
            format!("{}--guided", if self.guided { "" } else { "no " }),
            counted(self.shards.into(), "shard"),
            self.from.clone().unwrap_or_default().to_string(),
        ]
    }

    /// The flags that a default campaign would not have, and always the seed.
    pub(crate) fn notable_flags(&self) -> Vec<String> {
        let usual = Settings::of(&Plan::new(self.seed.wrapping_add(1))).flags();
        self.flags().into_iter().filter(|flag| !usual.contains(flag)).collect()
    }

    /// The flag that names what a check is of.
    pub(crate) fn subject(&self) -> Option<String> {
        let command = self.command.as_ref().map(|command| format!("--cmd `{}`", command.trim()));
        command.or(self.check.as_ref().map(|pass| format!("--pass {pass}")))
    }

    /// `subject` has these settings, and `other_subject` has `other`.
    pub(crate) fn ensure_same(
        &self,
        subject: &str,
        other: &Settings,
        other_subject: &str,
    ) -> anyhow::Result<()> {
        // What a record does not say cannot differ.
        let completed = |settings: &Settings, by: &Settings| {
            Settings { from: settings.from.clone().or(by.from.clone()), ..settings.clone() }.flags()
        };
        let (own, others): (Vec<String>, Vec<String>) =
            std::iter::zip(completed(self, other), completed(other, self))
                .filter(|(own, other)| own != other)
                .unzip();
        ensure!(
            own.is_empty(),
            "{subject} was started with {}, and {other_subject} with {}",
            own.join(" and "),
            others.join(" and ")
        );
        Ok(())
    }
}
