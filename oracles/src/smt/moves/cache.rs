//! Proofs remembered by shape.
//!
//! A proof does not depend on which registers, slots and constants are used, only on which are the
//! same. So a sequence is proved with all of them renamed in order of appearance, and with each
//! constant as one more register, which covers every value that it could have.

use phizz_ir::moves::{Conflict, Location, Move, Sequence, Source, Step};
use rustc_hash::FxHashSet;

use super::{Verdict, prove};
use crate::smt::Budget;

/// How many shapes are kept, at about 200 bytes each.
const CAPACITY: usize = 100_000;
const SLOT: i32 = 8;

/// Proves many sequences. Its verdicts are those of [`prove`].
#[derive(Default)]
pub struct MoveProver {
    proved: FxHashSet<Box<[u32]>>,
    /// The latest sequence: its sources in order of appearance, and its shape.
    names: Vec<Source>,
    key: Vec<u32>,
}

impl MoveProver {
    pub fn prove(&mut self, sequence: &Sequence) -> Result<Verdict, Conflict> {
        if self.compute_key(sequence).is_some() {
            if self.proved.contains(&self.key[..]) {
                return Ok(Verdict::Proved);
            }
            if prove(&self.generalized(sequence), Budget::DEFAULT) == Ok(Verdict::Proved) {
                if self.proved.len() == CAPACITY {
                    self.proved.clear();
                }
                self.proved.insert(self.key[..].into());
                return Ok(Verdict::Proved);
            }
        }
        prove(sequence, Budget::DEFAULT)
    }

    /// There is no shape if slots might overlap, or if there are too many names.
    fn compute_key(&mut self, sequence: &Sequence) -> Option<()> {
        self.names.clear();
        self.key.clear();
        let wanted = sequence.want.iter().map(|&wanted| (0, wanted));
        let scratch = sequence.scratch.iter().map(|&scratch| (1, Move::new(scratch, scratch)));
        let steps = sequence.steps.iter().map(|&step| match step {
            Step::Mov(operands) => (2, operands),
            Step::Xor(operands) => (3, operands),
            Step::Swap(..) => (4, step.operands()),
        });
        for (role, Move { to, from, width }) in wanted.chain(scratch).chain(steps) {
            let operands = self.number(to.into())? << 10 | self.number(from)?;
            self.key.push((operands << 8 | width.bits()) << 3 | role);
        }
        Some(())
    }

    /// Ten bits: the order of first appearance, and whether it is a slot.
    fn number(&mut self, source: Source) -> Option<u32> {
        let is_slot = match source {
            Source::Location(Location::Stack(offset)) => (offset % SLOT == 0).then_some(true)?,
            _ => false,
        };
        let index = self.names.iter().position(|&name| name == source).unwrap_or_else(|| {
            self.names.push(source);
            self.names.len() - 1
        });
        (index < 1 << 9).then_some((index as u32) << 1 | u32::from(is_slot))
    }

    fn generalized(&self, sequence: &Sequence) -> Sequence {
        let rename = |source: Source| {
            let index = self.names.iter().position(|&name| name == source);
            match (source, index.expect("the key names every source")) {
                (Source::Location(Location::Stack(_)), index) => {
                    Location::Stack(index as i32 * SLOT)
                }
                (_, index) => Location::Register(index as u32),
            }
        };
        let renamed = |Move { to, from, width }| Move {
            to: rename(to.into()),
            from: rename(from).into(),
            width,
        };
        let step = |&step: &Step| match step {
            Step::Mov(operands) => Step::Mov(renamed(operands)),
            Step::Xor(operands) => Step::Xor(renamed(operands)),
            Step::Swap(a, b, width) => Step::Swap(rename(a.into()), rename(b.into()), width),
        };
        Sequence {
            want: sequence.want.iter().copied().map(renamed).collect(),
            scratch: sequence.scratch.iter().map(|&scratch| rename(scratch.into())).collect(),
            steps: sequence.steps.iter().map(step).collect(),
        }
    }
}
