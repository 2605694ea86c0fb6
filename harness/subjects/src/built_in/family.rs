//! Draws the configurations of one program's cases, which form a tree.
//!
//! The passes are dealt like cards, so every pass sees every program. Most cases start where an earlier one has built SSA, or
//! where its passes end, and so have only their own hand to run.

use phizz_case::Config;
use phizz_passes::optimize::Pass;

use crate::pipeline::Stage;

pub(super) const MEMBERS: u64 = 4;

/// The deck has at least this many passes. That is more than there are, so some run twice.
const DECK: usize = 40;

pub(super) struct Member {
    pub(super) config: Config,
    /// How many of its stages an earlier member has too.
    pub(super) inherited: usize,
}

pub(super) fn draw(random: &mut fastrand::Rng, pool: &[Pass]) -> Vec<Member> {
    let mut deck = pool.to_vec();
    let more = DECK.saturating_sub(pool.len());
    deck.extend((0..more).filter_map(|_| random.choice(pool)));
    random.shuffle(&mut deck);

    let mut family: Vec<Member> = Vec::new();
    for later in (0..MEMBERS as usize).rev() {
        let fair = deck.len() / (later + 1);
        let count = if later == 0 {
            deck.len()
        } else {
            random.usize(fair.min(1)..=(2 * fair).saturating_sub(1))
        };
        let (hand, own) = (deck.split_off(deck.len() - count), Config::draw(random, &[]));
        let (mut config, inherited) = match (random.choice(&family), random.u8(..8)) {
            (Some(Member { config, .. }), ..3) => {
                (config.clone().with_back_end_of(&own), Stage::checkpoints(config)[1])
            }
            (Some(Member { config, .. }), ..7) => {
                let start = Config { passes: Vec::new(), ..config.clone() };
                (start.with_back_end_of(&own), Stage::checkpoints(config)[0])
            }
            _ => (own, 0),
        };
        config.passes.extend(hand);
        family.push(Member { config, inherited });
    }
    family
}

#[cfg(test)]
mod tests {
    use phizz_passes::optimize::PASSES;

    use super::*;

    #[test]
    fn every_pass_is_dealt_and_what_is_inherited_has_been_run() {
        for seed in 0..100 {
            let family = draw(&mut fastrand::Rng::with_seed(seed), PASSES);
            let names =
                |member: &Member| Vec::from_iter(Stage::all(&member.config).map(Stage::name));
            let dealt =
                Vec::from_iter(family.iter().flat_map(|it| names(it).split_off(it.inherited)));
            assert!(PASSES.iter().all(|pass| dealt.contains(&pass.name)));
            for (index, member) in family.iter().enumerate().filter(|(_, it)| it.inherited > 0) {
                let is_parent =
                    |other: &Member| names(other).starts_with(&names(member)[..member.inherited]);
                assert!(family[..index].iter().any(is_parent));
            }
        }
    }
}
