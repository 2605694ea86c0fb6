//! `merge-blocks`: merges blocks that perform the same operations and then go to the same place, as in
//! Firm's congruent block merging. Where the blocks read different values, the merged block gets a Φ.
//!
//! Such a block dominates no other, so its values are used only by its own instructions and by its
//! target's Φs. No other use has to be repaired.

use phizz_ir::{Block, Function, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, Dominators, unreachable_blocks};
use crate::meter::allow;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    CONGRUENT_BLOCKS "congruent blocks";
    CONGRUENT_EXITS "congruent exits";
}

const LARGEST: usize = 32;

/// One token in the spelling of a block. Blocks with equal spellings can merge. A block is spelled from
/// its end back to its inputs, so the order of its body does not matter.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Token {
    Ends(Op, Option<Block>),
    /// An instruction that is met for the first time, and how many operands follow.
    Does(Op, usize),
    Yields(Type),
    /// A result of an instruction in the block, given by the order in which that was met and by the
    /// result's index.
    Result(usize, usize),
    Input(Type),
    /// An operand that has to stay a constant.
    Named(Value),
}

struct Spelling {
    block: Block,
    /// Where each input is read.
    reads: Vec<(Inst, usize)>,
    inputs: Vec<Value>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    // Unreachable blocks may read any block's values, so they have to go first.
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    let dominators = analyses.dominators(function.cfg());
    let (mut numbers, mut classes) =
        (FxHashMap::<Vec<Token>, usize>::default(), Vec::<Vec<Spelling>>::new());
    for (tokens, spelling) in
        dominators.preorder()[1..].iter().filter_map(|&block| spell(function, &dominators, block))
    {
        let number = *numbers.entry(tokens).or_insert(classes.len());
        classes.resize_with(classes.len().max(number + 1), Vec::new);
        classes[number].push(spelling);
    }
    let mut merged = Vec::new();
    for class in classes.iter().filter(|class| class.len() > 1) {
        if let Some(columns) = phis_needed(function, class) {
            merged.extend(merge(function, class, columns));
        }
    }
    // The merged blocks are removed last. Φ inputs were recorded by position, and removing an edge
    // changes positions.
    function.remove_blocks(&merged);
}

fn spell(
    function: &Function,
    dominators: &Dominators,
    block: Block,
) -> Option<(Vec<Token>, Spelling)> {
    let (cfg, terminator, body) =
        (function.cfg(), function.terminator(block), function.body(block));
    let (target, mut pending): (_, Vec<(Inst, usize)>) =
        match (function.op(terminator), cfg.out_edges(block)) {
            _ if !function.phis(block).is_empty() || body.len() > LARGEST => return None,
            (_, []) => (
                None,
                (0..function.operands(terminator).len()).map(|index| (terminator, index)).collect(),
            ),
            (Op::Jump, &[edge])
                if !body.is_empty() && !dominators.dominates(block, cfg.target(edge)) =>
            {
                (
                    Some(cfg.target(edge)),
                    function
                        .phis(cfg.target(edge))
                        .iter()
                        .map(|&phi| (phi, cfg.position(edge)))
                        .collect(),
                )
            }
            _ => return None,
        };
    let (mut tokens, mut met) = (vec![Token::Ends(function.op(terminator), target)], Vec::new());
    let mut spelling = Spelling { block, reads: Vec::new(), inputs: Vec::new() };
    while let Some((user, index)) = pending.pop() {
        let value = function.operands(user)[index];
        match function.definition(value).filter(|&inst| function.block_of(inst) == Some(block)) {
            Some(inst) => {
                if !met.contains(&inst) {
                    met.push(inst);
                    tokens.push(Token::Does(function.op(inst), function.operands(inst).len()));
                    tokens.extend(
                        function
                            .results(inst)
                            .iter()
                            .map(|&result| Token::Yields(function.ty(result))),
                    );
                    pending.extend((0..function.operands(inst).len()).map(|index| (inst, index)));
                }
                let result = function.results(inst).iter().position(|&result| result == value)?;
                tokens.push(Token::Result(met.iter().position(|&other| other == inst)?, result));
            }
            None if (function.op(user), index) == (Op::Call, 0)
                && planted(Bug::CalleesLookAlike) => {}
            None if matches!(
                (function.op(user), index),
                (Op::Call | Op::CallPure, 0) | (Op::Method, 1 | 2)
            ) =>
            {
                tokens.push(Token::Named(value))
            }
            None => {
                tokens.push(Token::Input(function.ty(value)));
                spelling.reads.push((user, index));
                spelling.inputs.push(value);
            }
        }
    }
    (met.len() == body.len()).then_some((tokens, spelling))
}

/// For each input, the value that each block reads there. Returns `None` if the new Φs would cost more
/// than merging saves.
fn phis_needed(function: &Function, class: &[Spelling]) -> Option<Vec<Vec<Value>>> {
    let columns = Vec::from_iter(
        (0..class[0].inputs.len())
            .map(|index| Vec::from_iter(class.iter().map(|spelling| spelling.inputs[index]))),
    );
    let mut distinct = Vec::from_iter(
        columns
            .iter()
            .filter(|column| differs(function, column) && function.ty(column[0]) != Type::Mem),
    );
    distinct.sort_unstable();
    distinct.dedup();
    let kind = if function.cfg().out_edges(class[0].block).is_empty() {
        CONGRUENT_EXITS
    } else {
        CONGRUENT_BLOCKS
    };
    (distinct.len() <= function.body(class[0].block).len() + 1 && allow(kind)).then_some(columns)
}

fn differs(function: &Function, column: &[Value]) -> bool {
    let is_number = |&value: &Value| function.as_int(value).is_some();
    column.iter().any(|&value| value != column[0])
        && !(planted(Bug::ConstantsAreCongruent) && column.iter().all(is_number))
}

/// Merges the class into its first block, and returns the other blocks.
fn merge(function: &mut Function, class: &[Spelling], columns: Vec<Vec<Value>>) -> Vec<Block> {
    let (kept, mut phis) = (class[0].block, Vec::<(Vec<Value>, Value)>::new());
    for (column, &(user, index)) in columns.into_iter().zip(&class[0].reads) {
        if differs(function, &column) {
            let known = phis.iter().find(|(other, _)| *other == column).map(|&(_, result)| result);
            let result = known.unwrap_or_else(|| function.add_version(column[0]));
            function.set_operand(user, index, result);
            if known.is_none() {
                function.add_phi(kept, result);
                phis.push((column, result));
            }
        }
    }
    for (row, spelling) in class.iter().enumerate() {
        let inputs = Vec::from_iter(phis.iter().map(|(column, _)| column[row]));
        for edge in function.cfg().in_edges(spelling.block).to_vec() {
            function.redirect_edge(edge, kept, &inputs);
        }
    }
    class[1..].iter().map(|spelling| spelling.block).collect()
}
