//! Inlining a call that is caught. Each way in which the callee could throw becomes an edge to the handler.
//!
//! Those edges meet in one block, whose Φs close the callee's memory as those at a loop's exit do. What the call's
//! own block computed after it was there for both of its edges, so the handler gets a copy of that.

use phizz_ir::{Block, Constant, Function, Op, Value};

use crate::analysis::{Scheduler, unreachable_blocks};
use crate::plant::{Bug, planted};
use crate::update::{Updater, funnel, replicate};

/// A copy of `callee` that returns unset results where it would throw, and the blocks in which it does so.
pub(super) fn with_throws_as_returns(callee: &Function) -> (Function, Vec<Block>) {
    let (mut function, mut throws) = (callee.clone(), Vec::new());
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    Scheduler::sort(&mut function);
    let types = function.result_types().to_vec();
    let unset = Vec::from_iter(types.into_iter().map(|ty| function.constant(ty, Constant::Unset)));
    let mut throw_from = |function: &mut Function, block: Block, state: Value| {
        function.terminate(block, Op::Return, &[&unset[..], &[state]].concat(), &[]);
        throws.push(block);
    };
    for block in function.cfg().blocks().to_vec() {
        let terminator = function.terminator(block);
        let (body, catches) = (function.body(block).to_vec(), function.catches(block));
        let traps =
            matches!(function.op(terminator), Op::Trap(_)) && !planted(Bug::ThrowEscapesHandler);
        for (index, &inst) in body.iter().enumerate().rev() {
            if let Some((_, state)) =
                function.memory_step(inst).filter(|_| function.op(inst).is_fragile() && !catches)
            {
                let ways = [function.split_block(block, index + 1), function.add_block()];
                throw_from(&mut function, ways[1], state);
                // An earlier operation takes this terminator along when it parts the block.
                function.terminate(block, Op::Try, &[], &ways);
            }
        }
        if let Some(last) = function.block_of(terminator).filter(|_| traps) {
            let state = function.operands(terminator)[0];
            throw_from(&mut function, last, state);
        }
    }
    (function, throws)
}

/// `tail` has the call's `try`, and `throws` jump to it beside the returns. Gives the copy that they then go to.
pub(super) fn connect(
    function: &mut Function,
    updater: &mut Updater,
    tail: Block,
    throws: &[Block],
) -> Option<Block> {
    let edges = Vec::from_iter(throws.iter().map(|&throw| function.cfg().out_edges(throw)[0]));
    let copy = (!edges.is_empty()).then(|| {
        let landing = funnel(function, &edges);
        let replica = match planted(Bug::HandlerNotClosed) {
            true => replicate(function, &[tail], landing),
            false => updater.grow(function, &[tail], landing),
        };
        function.fold_to_edge(function.cfg().out_edges(replica.block(tail))[1]);
        replica.block(tail)
    });
    function.fold_to_edge(function.cfg().out_edges(tail)[0]);
    copy
}
