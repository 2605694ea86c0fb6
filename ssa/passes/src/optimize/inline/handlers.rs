//! Inlines a call that is caught. Each place where the callee could throw becomes an edge toward the
//! handler.
//!
//! Those edges meet in one block, whose Φs merge the callee's memory states. The instructions that
//! followed the call in its block ran whether or not it threw, so the path to the handler gets its own
//! copy of them.

use phizz_ir::{Block, Constant, Function, Op, Value};

use crate::analysis::{Scheduler, unreachable_blocks};
use crate::plant::{Bug, planted};
use crate::update::{Updater, funnel, replicate};

/// Returns a copy of `callee` that returns unset results wherever it would throw, and the blocks that
/// hold those returns.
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
                // If an earlier operation splits the block again, this terminator moves to the new
                // tail.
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

/// Sends the throws to the handler. `tail` ends in the call's `try`, and at first both the returns and
/// `throws` jump to it. The throws get their own copy of `tail`, which is returned.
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
