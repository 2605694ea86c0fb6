//! `phizz fuzz`

use clap::Args;

use super::campaign::CampaignFlags;
use super::{CONSTRUCT, GeneratorFlags, PlantFlag, Status, pass_parser, passes};
use crate::campaign::Plan;

#[derive(Args)]
pub(super) struct Fuzz {
    #[command(flatten)]
    campaign: CampaignFlags,
    /// Draw each case's passes from these alone [default: all]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT]))]
    passes: Option<Vec<String>>,
    #[command(flatten)]
    plant: PlantFlag,
    #[command(flatten)]
    generator: GeneratorFlags,
}

impl Fuzz {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut plan = Plan { plants: self.plant.plants(), ..Plan::new(self.campaign.seed()) };
        self.generator.apply(&mut plan.generator)?;
        plan.passes = self.passes.as_deref().map_or(plan.passes, passes);
        self.campaign.run(plan, None)
    }
}
