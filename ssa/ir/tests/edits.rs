//! Tests that edge edits keep each Φ input with its edge.

use phizz_ir::text::parse;
use phizz_ir::{Block, Function, Module, verify};

const SWITCH: &str = "
func @f(%x: i8) -> i8 {
entry:
  switch %x, join, [1: join], [2: side], [3: join]
side:
  jump join
join:
  %y: i8 = phi [entry: 10], [entry: 11], [entry: 13], [side: 12]
  return %y
}";

/// The lines of the edited function that have a Φ or a switch.
fn after(edit: impl FnOnce(&mut Function, &[Block])) -> Vec<String> {
    let mut module: Module = parse(SWITCH).unwrap();
    let function = module.functions.values_mut().next().unwrap();
    let blocks = function.cfg().blocks().to_vec();
    edit(function, &blocks);
    verify(&module).unwrap();
    let text = module.to_string();
    text.lines()
        .filter(|line| line.contains("phi") || line.contains("switch"))
        .map(|line| line.trim().to_owned())
        .collect()
}

#[test]
fn removing_a_case_drops_just_its_input() {
    let lines = after(|f, blocks| f.remove_edge(f.cfg().out_edges(blocks[0])[1]));
    assert_eq!(
        lines,
        [
            "switch %x, join, [3: join], [2: side]",
            "%y: i8 = phi [entry: 10], [entry: 13], [side: 12]"
        ]
    );
}

#[test]
fn removing_the_default_promotes_the_last_case() {
    let lines = after(|f, blocks| f.remove_edge(f.cfg().out_edges(blocks[0])[0]));
    assert_eq!(
        lines,
        [
            "switch %x, join, [1: join], [2: side]",
            "%y: i8 = phi [entry: 13], [entry: 11], [side: 12]"
        ]
    );
}

#[test]
fn splitting_one_of_several_edges_leaves_the_others() {
    let lines = after(|f, blocks| {
        f.split_edge(f.cfg().out_edges(blocks[0])[1]);
    });
    assert_eq!(
        lines,
        [
            "switch %x, join, [1: b3], [2: side], [3: join]",
            "%y: i8 = phi [entry: 10], [entry: 13], [side: 12], [b3: 11]"
        ]
    );
}

#[test]
fn folding_and_removing_blocks_leave_the_inputs_that_remain() {
    let lines = after(|f, blocks| {
        f.fold_to_edge(f.cfg().out_edges(blocks[0])[3]);
        f.remove_blocks(&[blocks[1]]);
    });
    assert_eq!(lines, ["%y: i8 = phi [entry: 13]"]);
}

#[test]
fn a_redirected_edge_brings_its_own_inputs() {
    let lines = after(|f, blocks| {
        let input = f.params()[0];
        f.redirect_edge(f.cfg().out_edges(blocks[0])[2], blocks[2], &[input]);
    });
    assert_eq!(
        lines[1],
        "%y: i8 = phi [entry: 10], [entry: 11], [entry: %x], [entry: 13], [side: 12]"
    );
}

#[test]
fn splitting_a_block_moves_its_edges() {
    let lines = after(|f, blocks| {
        f.split_block(blocks[1], 0);
    });
    assert_eq!(lines[1], "%y: i8 = phi [entry: 10], [entry: 11], [entry: 13], [b3: 12]");
}

#[test]
fn merging_blocks_undoes_a_split() {
    let lines = after(|f, blocks| {
        f.split_block(blocks[0], 0);
        f.merge_blocks(&[f.cfg().out_edges(blocks[0])[0]]);
    });
    assert_eq!(lines, after(|_, _| ()));
}

#[test]
fn a_watch_tells_of_a_move_and_of_a_replacement() {
    thread_local!(static TOLD: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    after(|f, blocks| {
        f.watch(f.terminator(blocks[1]), |_, _| TOLD.set(TOLD.get() + 1));
        let tail = f.split_block(blocks[1], 0);
        assert_eq!(TOLD.get(), 1);
        f.merge_blocks(&[f.cfg().in_edges(tail)[0]]);
        assert_eq!(TOLD.get(), 2);
        f.terminate(blocks[1], phizz_ir::Op::Unreachable, &[], &[]);
        assert_eq!(TOLD.get(), 3);
    });
}
