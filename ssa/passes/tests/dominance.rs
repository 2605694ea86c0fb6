//! Dominators and frontiers, against their definitions.

use phizz_ir::{Block, Cfg, Function, Op, Type};
use phizz_passes::analysis::{Dominators, Frontiers};

fn random_graph(random: &mut fastrand::Rng) -> Function {
    let mut function = Function::new("f", &[Type::I8], &[]);
    let later: Vec<Block> = (0..random.usize(1..14)).map(|_| function.add_block()).collect();
    for block in function.cfg().blocks().to_vec() {
        let targets: Vec<Block> =
            (0..random.usize(1..4)).map(|_| later[random.usize(..later.len())]).collect();
        function.terminate(block, Op::Switch, &[], &targets);
    }
    function
}

fn reaches(cfg: &Cfg, goal: Block, avoiding: Option<Block>) -> bool {
    let (mut seen, mut pending) = (Vec::new(), vec![cfg.entry()]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoiding && !seen.contains(&block) {
            seen.push(block);
            pending.extend(cfg.successors(block));
        }
    }
    seen.contains(&goal)
}

#[test]
fn dominators_and_frontiers_match_their_definitions() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let function = random_graph(&mut random);
        let cfg = function.cfg();
        let dominators = Dominators::of(cfg);
        let frontiers = Frontiers::of(cfg, &dominators);
        let dominates = |a, b| reaches(cfg, b, None) && !reaches(cfg, b, Some(a));
        for &a in cfg.blocks() {
            for &b in cfg.blocks() {
                assert_eq!(dominators.dominates(a, b), dominates(a, b));
                let in_frontier =
                    cfg.predecessors(b).any(|p| dominates(a, p)) && (a == b || !dominates(a, b));
                assert_eq!(frontiers.frontier(a).contains(&b), in_frontier);
            }
        }
    }
}

#[test]
fn zadecks_graph_has_his_frontiers() {
    let mut function = Function::new("f", &[Type::I8], &[]);
    let mut blocks = vec![function.cfg().entry()];
    blocks.extend((2..=10).map(|_| function.add_block()));
    let numbered =
        |numbers: &[usize]| Vec::from_iter(numbers.iter().map(|number| blocks[number - 1]));
    let successors: [&[usize]; 10] =
        [&[2, 3], &[4, 5], &[6, 7], &[8], &[8], &[9], &[9], &[10], &[10], &[]];
    for (&block, targets) in blocks.iter().zip(successors) {
        function.terminate(
            block,
            if targets.is_empty() { Op::Return } else { Op::Switch },
            &[],
            &numbered(targets),
        );
    }
    let frontiers = Frontiers::of(function.cfg(), &Dominators::of(function.cfg()));
    for (number, frontier) in [(1, &[][..]), (3, &[10]), (7, &[9]), (9, &[10]), (10, &[])] {
        assert_eq!(frontiers.frontier(blocks[number - 1]), numbered(frontier));
    }
}
