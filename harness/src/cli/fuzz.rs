//! `phizz fuzz` runs a campaign on our own compiler.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use phizz_passes::optimize::PASSES;
use phizz_subjects::BuiltIn;

use super::Status;
use super::campaign::CampaignFlags;
use super::flags::{CONSTRUCT, GeneratorFlags, PlantFlag, pass_parser, passes};

#[derive(Args)]
pub(super) struct Fuzz {
    #[command(flatten)]
    campaign: CampaignFlags,
    /// Draw each case's passes from these alone [default: all]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT]))]
    passes: Option<Vec<String>>,
    /// Be guided, and start from the programs in this folder or file
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::AnyPath)]
    from: Vec<PathBuf>,

    #[command(flatten)]
    plant: PlantFlag,
    #[command(flatten)]
    generator: GeneratorFlags,
}

impl Fuzz {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let passes = self.passes.as_deref().map_or(PASSES.to_vec(), passes);
        let subject = Arc::new(BuiltIn::pipeline(&passes, self.plant.plants()));
        let mut plan = self.generator.plan(self.campaign.seed()?, subject)?;
        plan.is_guided = !self.from.is_empty();
        let from = self.campaign.start_from(&mut plan, &self.from, &[])?;
        self.campaign.run(plan, from, None)
    }
}
