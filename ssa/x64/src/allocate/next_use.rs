//! Computes liveness with distances: for each live value, how many instructions away its next use is.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, side_table};
use phizz_passes::analysis::Loops;
use phizz_passes::plant::{Bug, planted};

use super::allocates_by_block;
use super::mentions::Mentions;
use crate::machine::{MachineFunction, Role, Source, VReg};

/// The distance to the next use of a dead value.
pub(super) const NEVER: u32 = u32::MAX;

/// The length given to an edge out of a loop, so that every use inside is nearer than any use after.
pub(super) const LOOP_EXIT: u32 = 100_000;

type Live = Vec<(VReg, u32)>;

pub(crate) struct NextUses {
    /// What is live at the start of each block, not counting its own Φs.
    live_in: SecondaryMap<Block, Live>,
    /// The position of the first use of each Φ's result.
    phis: SecondaryMap<VReg, u32>,
    pub(super) mentions: Mentions,
}

/// A map that keeps the least distance offered for each value, and is cheap to empty.
struct Distances {
    table: Vec<u32>,
    /// The first `count` of these are in the map. There is always room for one more.
    keys: Vec<VReg>,
    count: usize,
}

impl Distances {
    fn offer(&mut self, vreg: VReg, distance: u32) {
        let known = &mut self.table[vreg.index()];
        // The key is kept only if it is new. That is hard to predict, so it is written in any case.
        self.keys[self.count] = vreg;
        self.count += usize::from(*known == NEVER);
        *known = (*known).min(distance).min(NEVER - 1);
    }

    fn offer_all(&mut self, live: &[(VReg, u32)], further: u32) {
        live.iter()
            .for_each(|&(vreg, distance)| self.offer(vreg, distance.saturating_add(further)));
    }

    fn drain(&mut self) -> impl Iterator<Item = (VReg, u32)> {
        let keys = self.keys[..std::mem::take(&mut self.count)].iter();
        keys.map(|&vreg| (vreg, std::mem::replace(&mut self.table[vreg.index()], NEVER)))
    }
}

impl NextUses {
    pub(crate) fn of(function: &MachineFunction<'_>, loops: &Loops) -> NextUses {
        let mut mentions = Mentions::of(function);
        let [live_in, live_out] = live_sets(function, loops, &mentions);
        let mut phis = side_table(function.classes.len());
        // For each value, the position of the use that was met last, and of the use after that instruction.
        let mut uses = vec![(NEVER, NEVER); function.classes.len()];
        for &block in &function.order {
            let contents = &function.blocks[block];
            for &(vreg, distance) in &live_out[block] {
                let (next, _) = &mut uses[vreg.index()];
                *next =
                    distance.saturating_add(contents.insts.len() as u32).min(NEVER - 1).min(*next);
            }
            for mention in mentions.in_block_mut(block).iter_mut().rev() {
                let known = &mut uses[mention.vreg.index()];
                let (last, after) = *known;
                mention.next = if last == mention.position { after } else { last };
                *known =
                    (if mention.role == Role::Def { last } else { mention.position }, mention.next);
            }
            contents.phis.iter().for_each(|phi| phis[phi.result] = uses[phi.result.index()].0);
            let mentioned = mentions.in_block(block).iter().map(|mention| mention.vreg);
            let all = mentioned.chain(live_out[block].iter().map(|&(vreg, _)| vreg));
            all.for_each(|vreg| uses[vreg.index()].0 = NEVER);
        }
        NextUses { live_in, phis, mentions }
    }

    pub(crate) fn live_in(&self, block: Block) -> &[(VReg, u32)] {
        &self.live_in[block]
    }

    /// The position of the first use of a Φ's result.
    pub(super) fn of_phi(&self, result: VReg) -> u32 {
        self.phis[result]
    }
}

/// The values that are live at the start of each block, and those that are live at its end. The second include the
/// inputs of its successors' Φs.
fn live_sets(
    function: &MachineFunction<'_>,
    loops: &Loops,
    mentions: &Mentions,
) -> [SecondaryMap<Block, Live>; 2] {
    let (cfg, count) = (function.cfg, function.classes.len());
    let mut distances =
        Distances { table: vec![NEVER; count], keys: vec![VReg::new(0); count + 1], count: 0 };
    let mut homes: SecondaryMap<VReg, PackedOption<Block>> = side_table(count);
    let mut live_in: SecondaryMap<Block, Live> = side_table(cfg.block_capacity());
    let mut live_out = live_in.clone();
    for &block in &function.order {
        function.blocks[block].phis.iter().for_each(|phi| homes[phi.result] = block.into());
        for mention in mentions.in_block(block) {
            let home = &mut homes[mention.vreg];
            *home = if mention.role == Role::Def { block.into() } else { *home };
            if *home != block.into() {
                distances.offer(mention.vreg, mention.position);
            }
        }
        live_in[block].extend(distances.drain());
    }

    if allocates_by_block(function, loops) {
        // A value that another block reads is live only to the end of the block that defines it.
        for &block in &function.order {
            let mut read = Vec::from_iter(live_in[block].drain(..).map(|(vreg, _)| vreg));
            for phi in &function.blocks[block].phis {
                for (&input, predecessor) in phi.inputs.iter().zip(cfg.predecessors(block)) {
                    if let Source::Location(input) = input {
                        live_out[predecessor].push((input, 0));
                        read.push(input);
                    }
                }
            }
            read.into_iter()
                .for_each(|vreg| live_out[homes[vreg].unwrap()].push((vreg, LOOP_EXIT)));
        }
        return [live_in, live_out];
    }

    // Sets only grow and distances only shrink, so comparing the size and the sum detects any change.
    let summary = |live: &Live| (live.len(), live.iter().map(|&(_, d)| u64::from(d)).sum::<u64>());
    let mut stale: SecondaryMap<Block, bool> = SecondaryMap::with_default(true);
    stale.resize(cfg.block_capacity());
    while function.order.iter().any(|&block| stale[block]) {
        for &block in function.order.iter().rev() {
            if !std::mem::take(&mut stale[block]) {
                continue;
            }
            for &edge in cfg.out_edges(block) {
                let next = cfg.target(edge);
                let exits = loops.depth(block).saturating_sub(loops.depth(next));
                distances.offer_all(&live_in[next], exits.saturating_mul(LOOP_EXIT));
                for phi in &function.blocks[next].phis {
                    if let Source::Location(input) = phi.inputs[cfg.position(edge)] {
                        distances.offer(input, 0);
                    }
                }
            }
            live_out[block].clear();
            live_out[block].extend(distances.drain());

            let before = summary(&live_in[block]);
            distances.offer_all(&live_in[block], 0);
            let length = function.blocks[block].insts.len() as u32;
            for &(vreg, distance) in &live_out[block] {
                if homes[vreg] != block.into() {
                    distances.offer(vreg, distance.saturating_add(length));
                }
            }
            live_in[block].clear();
            live_in[block].extend(distances.drain());
            if summary(&live_in[block]) != before && !planted(Bug::OnePassLiveness) {
                cfg.predecessors(block).for_each(|predecessor| stale[predecessor] = true);
            }
        }
    }
    [live_in, live_out]
}
