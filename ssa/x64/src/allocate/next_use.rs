//! Computes liveness with distances: for each live value, how many instructions away its next use is.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, side_table};
use phizz_passes::analysis::Loops;
use phizz_passes::plant::{Bug, planted};

use super::allocates_by_block;
use crate::machine::{MachineFunction, Role, Source, VReg};

/// The distance to the next use of a dead value.
pub(super) const NEVER: u32 = u32::MAX;

/// The length given to an edge out of a loop, so that every use inside is nearer than any use after.
pub(super) const LOOP_EXIT: u32 = 100_000;

type Live = Vec<(VReg, u32)>;

pub(crate) struct NextUses {
    /// The values that are live at the end of each block, including the inputs of its successors' Φs.
    live_out: SecondaryMap<Block, Live>,
    /// What is live at the start of each block, not counting its own Φs.
    live_in: SecondaryMap<Block, Live>,
    distances: Distances,
}

/// One operand or result of an instruction.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub(super) vreg: VReg,
    pub(super) role: Role,
    /// The position of the value's first use after this instruction.
    pub(super) next: u32,
}

/// The uses in one block, by position from its start.
#[derive(Default)]
pub(super) struct BlockUses {
    /// The first use of each Φ's result.
    pub(super) phis: Vec<u32>,
    mentions: Vec<Mention>,
    /// The range of `mentions` for each instruction. Both lists start with the last instruction.
    ranges: Vec<std::ops::Range<usize>>,
}

impl BlockUses {
    pub(super) fn of_inst(&self, position: usize) -> &[Mention] {
        &self.mentions[self.ranges[self.ranges.len() - 1 - position].clone()]
    }
}

/// A map that keeps the least distance offered for each value, and is cheap to empty.
struct Distances {
    table: Vec<u32>,
    keys: Vec<VReg>,
}

impl Distances {
    fn offer(&mut self, vreg: VReg, distance: u32) {
        let known = &mut self.table[vreg.index()];
        if *known == NEVER {
            self.keys.push(vreg);
        }
        *known = (*known).min(distance).min(NEVER - 1);
    }

    fn offer_all(&mut self, live: &[(VReg, u32)], further: u32) {
        live.iter()
            .for_each(|&(vreg, distance)| self.offer(vreg, distance.saturating_add(further)));
    }

    fn drain(&mut self) -> impl Iterator<Item = (VReg, u32)> {
        self.keys
            .drain(..)
            .map(|vreg| (vreg, std::mem::replace(&mut self.table[vreg.index()], NEVER)))
    }
}

impl NextUses {
    pub(crate) fn of(function: &MachineFunction<'_>, loops: &Loops) -> NextUses {
        let cfg = function.cfg;
        let mut distances =
            Distances { table: vec![NEVER; function.classes.len()], keys: Vec::new() };
        let mut homes: SecondaryMap<VReg, PackedOption<Block>> = side_table(function.classes.len());
        let mut live_in: SecondaryMap<Block, Live> = side_table(cfg.block_capacity());
        let mut live_out = live_in.clone();
        for &block in &function.order {
            function.blocks[block].phis.iter().for_each(|phi| homes[phi.result] = block.into());
            for (position, inst) in (0..).zip(&function.blocks[block].insts) {
                inst.visit(|&vreg, role| match role {
                    Role::Def => homes[vreg] = block.into(),
                    Role::Use { .. } if homes[vreg] != block.into() => {
                        distances.offer(vreg, position)
                    }
                    Role::Use { .. } => {}
                });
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
            return NextUses { live_out, live_in, distances };
        }

        // Sets only grow and distances only shrink, so comparing the size and the sum detects any change.
        let summary =
            |live: &Live| (live.len(), live.iter().map(|&(_, d)| u64::from(d)).sum::<u64>());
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
                distances.offer_all(&live_out[block], function.blocks[block].insts.len() as u32);
                live_in[block].clear();
                live_in[block]
                    .extend(distances.drain().filter(|&(vreg, _)| homes[vreg] != block.into()));
                if summary(&live_in[block]) != before && !planted(Bug::OnePassLiveness) {
                    cfg.predecessors(block).for_each(|predecessor| stale[predecessor] = true);
                }
            }
        }
        NextUses { live_out, live_in, distances }
    }

    pub(crate) fn live_in(&self, block: Block) -> &[(VReg, u32)] {
        &self.live_in[block]
    }

    /// Fills `uses` for `block`, which must be as it was when it was analysed.
    pub(super) fn scan(
        &mut self,
        function: &MachineFunction<'_>,
        block: Block,
        uses: &mut BlockUses,
    ) {
        let contents = &function.blocks[block];
        let distances = &mut self.distances;
        distances.offer_all(&self.live_out[block], contents.insts.len() as u32);
        uses.mentions.clear();
        uses.ranges.clear();
        for (position, inst) in contents.insts.iter().enumerate().rev() {
            let start = uses.mentions.len();
            inst.visit(|&vreg, role| {
                uses.mentions.push(Mention { vreg, role, next: distances.table[vreg.index()] })
            });
            for mention in uses.mentions[start..].iter().filter(|mention| mention.role != Role::Def)
            {
                distances.offer(mention.vreg, position as u32);
            }
            uses.ranges.push(start..uses.mentions.len());
        }
        uses.phis.clear();
        uses.phis.extend(contents.phis.iter().map(|phi| distances.table[phi.result.index()]));
        distances.drain().for_each(drop);
    }
}
