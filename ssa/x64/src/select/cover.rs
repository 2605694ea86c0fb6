//! Decides which instructions to merge into their users, for the whole function at once, by solving a
//! [PBQP](super::pbqp) (Eckstein, König and Scholz, "Code Instruction Selection Based on SSA-Graphs").
//!
//! Each instruction picks one *tile*, which says in what form it delivers its value and in what forms it
//! accepts its operands. Costs are weighted by how often each block runs. So unlike greedy matching, this
//! avoids repeating in a loop what was computed before it.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Binary, FloatOp, Function, Inst, Op, Value, side_table};
use phizz_passes::analysis::Frequencies;

use super::pbqp::Problem;

/// How a value reaches its user. Any operand may be in a register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Register,
    Flags,
    /// The two operands of a `test`.
    Mask,
    Memory,
    /// An index and its scale.
    Scaled,
    /// An index, which may be scaled, plus a displacement.
    Displaced,
    /// A base and a displacement.
    Address,
    IndexedAddress,
}

use Delivery::*;

struct Tile {
    gives: Delivery,
    /// The forms other than a register that each of the first two operands may have.
    takes: [&'static [Delivery]; 2],
    cost: f64,
}

const ANY_ADDRESS: &[Delivery] = &[Address, IndexedAddress];
const ANY_INDEX: &[Delivery] = &[Scaled, Displaced];

impl Delivery {
    /// The extra cost of each use, compared with using a register.
    fn cost(self) -> f64 {
        match self {
            Register => 0.0,
            Address | Mask | Scaled | Displaced => 0.1,
            // These keep two registers live instead of one.
            Flags | IndexedAddress => 0.3,
            Memory => 0.5,
        }
    }
}

const fn own(takes: [&'static [Delivery]; 2], cost: f64) -> Tile {
    Tile { gives: Register, takes, cost }
}

const fn merged(gives: Delivery, takes: [&'static [Delivery]; 2]) -> Tile {
    Tile { gives, takes, cost: 0.0 }
}

fn tiles(function: &Function, inst: Inst) -> &'static [Tile] {
    macro_rules! tiles {
        ($($tile:expr),*) => { const { &[$($tile),*] } };
    }
    let number = function.data_operands(inst).get(1).and_then(|&operand| function.as_int(operand));
    match (function.op(inst), number) {
        (Op::Load, _) => {
            tiles![own([ANY_ADDRESS, &[]], 1.0), merged(Memory, [ANY_ADDRESS, &[]])]
        }
        (Op::Store, _) => tiles![own([ANY_ADDRESS, &[]], 1.0)],
        (Op::PtrAdd, Some(_)) => tiles![
            own([ANY_ADDRESS, &[]], 1.0),
            merged(Address, [&[Address], &[]]),
            merged(IndexedAddress, [ANY_ADDRESS, &[]])
        ],
        (Op::PtrAdd, None) => tiles![
            own([&[Address], ANY_INDEX], 1.0),
            merged(IndexedAddress, [&[Address], ANY_INDEX])
        ],
        (Op::Compare(_), Some(0)) => {
            tiles![own([&[Mask], &[]], 2.0), merged(Flags, [&[Mask], &[]])]
        }
        (Op::Compare(_) | Op::FloatCompare(_), _) => {
            tiles![own([&[], &[]], 2.0), merged(Flags, [&[], &[]])]
        }
        (Op::Branch | Op::Select, _) => tiles![own([&[Flags], &[]], 2.0)],
        (Op::Binary(Binary::And), Some(_)) => {
            tiles![own([&[], &[]], 1.0), merged(Mask, [&[], &[]])]
        }
        (Op::Binary(Binary::Add), Some(_)) => {
            tiles![own([&[], &[]], 1.0), merged(Displaced, [&[Scaled], &[]])]
        }
        (Op::Binary(Binary::Shl), Some(0..=3)) | (Op::Binary(Binary::Mul), Some(1 | 2 | 4 | 8)) => {
            tiles![own([&[], &[]], 1.0), merged(Scaled, [&[], &[]])]
        }
        (Op::Binary(Binary::Sub) | Op::Float(FloatOp::Sub | FloatOp::Div), None) => {
            tiles![own([&[], &[Memory]], 1.0)]
        }
        (op @ (Op::Binary(_) | Op::Float(FloatOp::Add | FloatOp::Mul)), None)
            if op.swapped().is_some() =>
        {
            tiles![own([&[], &[Memory]], 1.0), own([&[Memory], &[]], 1.0)]
        }
        _ => tiles![own([&[], &[]], 1.0)],
    }
}

/// Chooses the values to merge into their users. Selection still checks that each merge is legal.
pub(super) fn merged_values(function: &Function, frequencies: &Frequencies) -> EntitySet<Value> {
    let weight =
        |inst: Inst| function.block_of(inst).map_or(0.0, |block| frequencies.of_block(block));
    // Most instructions have only one tile. They need no node, and just add to the costs of their operands.
    let mut nodes: SecondaryMap<Inst, Option<usize>> = side_table(function.inst_capacity());
    let (mut problem, mut choosers) = (Problem::default(), Vec::new());
    let insts = Vec::from_iter(function.insts().map(|inst| (inst, tiles(function, inst))));
    for &(inst, tiles) in insts.iter().filter(|(_, tiles)| tiles.len() > 1) {
        nodes[inst] =
            Some(problem.add_node(tiles.iter().map(|tile| tile.cost * weight(inst)).collect()));
        choosers.push((inst, tiles));
    }
    for &(inst, taking) in &insts {
        for (index, &operand) in function.data_operands(inst).iter().enumerate() {
            let source = function.definition(operand).filter(|&source| source != inst);
            let Some(source) = source.and_then(|source| nodes[source]) else { continue };
            let cost = |given: usize, taken: usize| {
                let (form, forms) =
                    (choosers[source].1[given].gives, taking[taken].takes.get(index));
                let fits = form == Register || forms.is_some_and(|forms| forms.contains(&form));
                if fits { form.cost() * weight(inst) } else { f64::INFINITY }
            };
            match nodes[inst] {
                Some(user) => problem.add_edge(source, user, cost),
                None => problem.add_costs(source, |given| cost(given, 0)),
            }
        }
    }
    let mut merged = EntitySet::with_capacity(function.value_capacity());
    let chosen = choosers.iter().zip(problem.solve());
    merged.extend(
        chosen
            .filter(|((_, tiles), choice)| tiles[*choice].gives != Register)
            .map(|((inst, _), _)| function.result(*inst)),
    );
    merged
}
