//! Hunts a whole compiler, as many checks that share one budget.
//!
//! Each check is a *trial*, and is an ordinary campaign in a folder of its own. A hunt runs them a slice at a time, and gives
//! the next slice to the one that is most likely to find something new. All that it knows is in their records, so it can
//! be stopped, resumed and merged as they can.

mod catalogue;
mod page;
mod record;
mod schedule;
mod seeds;
mod standing;

pub(crate) use catalogue::Tool;
pub(crate) use page::page;
pub(crate) use record::{Hunt, HuntSettings, merge};
pub(crate) use schedule::Run;
pub(crate) use standing::Standing;
