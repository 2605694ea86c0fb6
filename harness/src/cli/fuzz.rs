//! `phizz fuzz`

use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;

use super::Status;
use super::campaign::{CampaignFlags, start_from};
use super::flags::{CONSTRUCT, GeneratorFlags, PlantFlag, fresh_seed, pass_parser, passes};
use crate::campaign::{Fingerprint, Plan, Shard};
use crate::files::programs_under_all;

/// More than any cluster has nodes.
const MOST_SHARDS: u32 = 1 << 20;

#[derive(Args)]
pub(super) struct Fuzz {
    #[command(flatten)]
    campaign: CampaignFlags,
    /// Draw each case's passes from these alone [default: all]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT]))]
    passes: Option<Vec<String>>,
    /// Run only shard I of N, counting from 0; `phizz merge` joins them
    #[arg(long, value_name = "I/N", default_value = "0/1", hide_default_value = true, value_parser = parse_shard)]
    shard: Shard,

    /// Keep the programs that reach something new, and mutate them
    #[arg(long)]
    guided: bool,

    /// Be guided, and start from the programs in this folder or file
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::AnyPath)]
    from: Vec<PathBuf>,

    #[command(flatten)]
    plant: PlantFlag,
    #[command(flatten)]
    generator: GeneratorFlags,
}

fn parse_shard(text: &str) -> Result<Shard, String> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    match numbers.ok_or("a shard is written I/N, such as 0/4")? {
        (index, count @ 1..=MOST_SHARDS) if index < count => Ok(Shard { index, count }),
        (_, count @ 1..=MOST_SHARDS) => {
            Err(format!("shards count from 0, so the last is {}/{count}", count - 1))
        }
        _ => Err(format!("there can be from 1 to {MOST_SHARDS} shards")),
    }
}

impl Fuzz {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let seed = self.campaign.known_seed()?;
        ensure!(
            seed.is_some() || self.shard.count == 1,
            "the shards of one campaign share a seed; give --seed"
        );
        let is_guided = self.guided || !self.from.is_empty();
        let mut plan = Plan {
            plants: self.plant.plants(),
            shard: self.shard,
            is_guided,
            ..Plan::new(seed.unwrap_or_else(fresh_seed))
        };
        self.generator.apply(&mut plan.generator)?;
        plan.passes = self.passes.as_deref().map_or(plan.passes, passes);
        let inputs = programs_under_all(&self.from)?;
        self.campaign.check_outputs(&inputs)?;
        start_from(&self.from, &mut plan)?;
        let from = Fingerprint::of(&inputs, &plan.files)?;
        let files = plan.files.iter().map(ToString::to_string).collect();
        self.campaign.run(plan, None, files, from)
    }
}
