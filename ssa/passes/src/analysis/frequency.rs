//! Estimates how often each block runs in one call of its function.
//!
//! Each edge gets a probability from its kind: a loop exit is unlikely, and a trap far more so. The
//! flow equations are then solved exactly by Gaussian elimination, which works for irreducible graphs
//! too. Blocks are eliminated in post-order, which keeps the system sparse: when a block's turn comes,
//! it leads only to the headers of the loops around it.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Edge, Function, Op, side_table};
use smallvec::SmallVec;

use super::order::last_blocks_of;
use super::{Loops, reverse_postorder};

/// How many trips a loop with one exit is assumed to make.
const TRIPS: f64 = 10.0;
/// The weight of an edge to a trap or a handler. An ordinary edge weighs 1.
const TRAPS: f64 = 0.001;
/// A floor on the chance of leaving a loop, which would round to zero in a very deep nest.
const LEAST_CHANCE: f64 = 1e-12;
/// A smaller share is dropped, or each latch of a deep nest would lead to every header around it.
const NEGLIGIBLE: f64 = 1e-40;

pub struct Frequencies {
    blocks: SecondaryMap<Block, f64>,
    probabilities: SecondaryMap<Edge, f64>,
}

impl Frequencies {
    pub fn of(function: &Function, loops: &Loops) -> Frequencies {
        let (cfg, order) = (function.cfg(), reverse_postorder(function.cfg()));
        let probabilities = probabilities(function, loops, &order);
        let mut ranks: SecondaryMap<Block, usize> = side_table(cfg.block_capacity());
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);

        let mut flows = Flows::new(order.len());
        for &edge in order.iter().flat_map(|&block| cfg.out_edges(block)) {
            flows.add(ranks[cfg.source(edge)], ranks[cfg.target(edge)], probabilities[edge]);
        }
        (1..order.len()).rev().for_each(|rank| flows.eliminate(rank));

        let mut blocks = side_table(cfg.block_capacity());
        blocks[cfg.entry()] = 1.0;
        for (&block, sources) in order.iter().zip(&flows.from_earlier).skip(1) {
            blocks[block] = sources
                .iter()
                .map(|&(from, share)| blocks[order[from]] * share)
                .sum::<f64>()
                .min(f64::MAX);
        }
        Frequencies { blocks, probabilities }
    }

    /// The expected number of runs of `block`. It is 1 for the entry, and 0 for an unreachable block.
    pub fn of_block(&self, block: Block) -> f64 {
        self.blocks[block]
    }

    /// The probability that the source of `edge` leaves by it.
    pub fn probability(&self, edge: Edge) -> f64 {
        self.probabilities[edge]
    }
}

/// Shares of a block's frequency, with the rank of the block at the other end, in order of rank.
type Shares = SmallVec<[(usize, f64); 2]>;

/// The flow equations. Each edge is stored with its later block, because that one is eliminated first.
struct Flows {
    from_earlier: Vec<Shares>,
    to_earlier: Vec<Shares>,
}

impl Flows {
    fn new(blocks: usize) -> Flows {
        let empty = || std::iter::repeat_with(Shares::new).take(blocks).collect();
        Flows { from_earlier: empty(), to_earlier: empty() }
    }

    fn add(&mut self, from: usize, to: usize, share: f64) {
        let (shares, other) = if from < to {
            (&mut self.from_earlier[to], from)
        } else {
            (&mut self.to_earlier[from], to)
        };
        match shares.binary_search_by_key(&other, |&(rank, _)| rank) {
            Ok(index) => shares[index].1 += share,
            Err(index) => shares.insert(index, (other, share)),
        }
    }

    /// Eliminates the last remaining block, by connecting each of its sources directly to each of its
    /// targets.
    fn eliminate(&mut self, rank: usize) {
        let mut sources = std::mem::take(&mut self.from_earlier[rank]);
        let mut targets = std::mem::take(&mut self.to_earlier[rank]);
        let stays = targets.last().filter(|&&(to, _)| to == rank).map_or(0.0, |&(_, share)| share);
        let leaves = (1.0 - stays).max(LEAST_CHANCE);
        targets.retain(|&mut (to, onward)| to != rank && onward > NEGLIGIBLE);
        for (from, share) in &mut sources {
            *share /= leaves;
            for &(to, onward) in &targets {
                self.add(*from, to, *share * onward);
            }
        }
        self.from_earlier[rank] = sources;
    }
}

fn probabilities(function: &Function, loops: &Loops, order: &[Block]) -> SecondaryMap<Edge, f64> {
    let cfg = function.cfg();
    let mut probabilities: SecondaryMap<Edge, f64> = side_table(cfg.edge_capacity());
    for &block in order {
        let weight = |&edge: &Edge| {
            let target = cfg.target(edge);
            let leaves = loops.innermost(block).is_some_and(|own| !loops.contains(own, target));
            match function.op(function.terminator(target)) {
                Op::Trap(_) | Op::Unreachable => TRAPS,
                _ if function.catches(block) && edge == cfg.out_edges(block)[1] => TRAPS,
                _ if leaves => 1.0 / (TRIPS - 1.0),
                _ => 1.0,
            }
        };
        let total: f64 = cfg.out_edges(block).iter().map(weight).sum();
        cfg.out_edges(block).iter().for_each(|edge| probabilities[*edge] = weight(edge) / total);
    }
    // An endless loop would have an infinite frequency, so it is assumed to stop like any other.
    for block in last_blocks_of(cfg, order) {
        cfg.out_edges(block).iter().for_each(|&edge| probabilities[edge] *= 1.0 - 1.0 / TRIPS);
    }
    probabilities
}
