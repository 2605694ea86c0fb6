//! Cached analyses last exactly as long as the graph that they describe.

use std::rc::Rc;

use phizz_ir::text::parse;
use phizz_ir::{Block, Function, Op};
use phizz_passes::analysis::Analyses;

const LOOP: &str = "
func @f(%c: i1) {
entry:
  jump head
head:
  branch %c, head, exit
exit:
  return
}";

fn looping() -> (Function, Block) {
    let function = parse(LOOP).unwrap().functions.values().next().unwrap().clone();
    let head = function.cfg().blocks()[1];
    (function, head)
}

#[test]
fn an_edit_of_instructions_keeps_them() {
    let ((mut function, head), mut analyses) = (looping(), Analyses::default());
    let cfg = function.cfg();
    let (dominators, frontiers, loops) =
        (analyses.dominators(cfg), analyses.frontiers(cfg), analyses.loops(cfg));
    let (param, copy) = (function.params()[0], function.add_version(function.params()[0]));
    function.append(head, Op::Copy, &[param], &[copy]);
    let function = function.clone();
    assert!(Rc::ptr_eq(&dominators, &analyses.dominators(function.cfg())));
    assert!(Rc::ptr_eq(&frontiers, &analyses.frontiers(function.cfg())));
    assert!(Rc::ptr_eq(&loops, &analyses.loops(function.cfg())));
}

#[test]
fn an_edit_of_edges_drops_them() {
    let ((mut function, head), mut analyses) = (looping(), Analyses::default());
    assert_eq!(analyses.loops(function.cfg()).depth(head), 1);
    assert_eq!(analyses.frontiers(function.cfg()).frontier(head), [head]);
    function.remove_edge(function.cfg().out_edges(head)[0]);
    assert_eq!(analyses.frontiers(function.cfg()).frontier(head), []);
    assert_eq!(analyses.loops(function.cfg()).depth(head), 0);
}

#[test]
fn copies_with_as_many_edits_are_told_apart() {
    let ((function, head), mut analyses) = (looping(), Analyses::default());
    let [leaves, stays] = [0, 1].map(|way| {
        let mut copy = function.clone();
        copy.remove_edge(copy.cfg().out_edges(head)[way]);
        copy
    });
    assert_eq!(leaves.revision(), stays.revision());
    assert_eq!(analyses.loops(leaves.cfg()).depth(head), 0);
    assert_eq!(analyses.loops(stays.cfg()).depth(head), 1);
}
