//! Each analysis, on generated programs, against its definition or against what the interpreter sees.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use phizz_case::{Config, Reference, Sample};
use phizz_generators::{Options, generate};
use phizz_interpreter::{Event, Interpreter, Observed, Point};
use phizz_ir::{Binary, Block, Cfg, Conversion, FuncId, Function, Inst, Module, Op, Type, Value};
use phizz_passes::analysis::*;
use phizz_subjects::pipeline::{Pipeline, Stage};

use crate::binary::phizz;

/// Programs in graph form, half of them optimized, and their inputs.
fn programs(count: u64) -> impl Iterator<Item = (Module, Vec<Sample>)> {
    (0..count).map(|seed| {
        let mut bytes = vec![0; 16_000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        let module = generate(&mut Unstructured::new(&bytes), &Options::default()).module;
        let samples = Reference::explore(&module, &mut Unstructured::new(&bytes)).samples;
        let mut config = Config { lowers: false, ..Config::default() };
        config.passes.truncate(seed as usize % 2 * usize::from(u8::MAX));
        let mut pipeline = Pipeline::new(&module, &config);
        Stage::all(&config).for_each(|stage| drop(pipeline.run(stage)));
        (pipeline.module, samples)
    })
}

fn for_each_function(check: impl Fn(&Function, &Cfg, &Dominators)) {
    for (module, _) in programs(200) {
        module
            .functions
            .values()
            .for_each(|function| check(function, function.cfg(), &Dominators::of(function.cfg())));
    }
}

fn traces(
    module: &Module,
    samples: &[Sample],
    wanted: &dyn Fn(FuncId, Point) -> bool,
) -> Vec<Vec<Event>> {
    let interpreter = Interpreter::new(module, 0);
    let trace = |sample: &Sample| {
        let callee = module.function_named(&sample.input.function).unwrap();
        interpreter.trace(callee, &sample.input.bits(), sample.generous_fuel(), wanted)
    };
    samples.iter().take(4).map(trace).collect()
}

/// What `starts` lead to, themselves included, without entering a block that is `avoided`.
fn reached(
    cfg: &Cfg,
    starts: impl IntoIterator<Item = Block>,
    avoided: impl Fn(Block) -> bool,
) -> BTreeSet<Block> {
    let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(block) = pending.pop() {
        if !avoided(block) && seen.insert(block) {
            pending.extend(cfg.successors(block));
        }
    }
    seen
}

/// It is if every cycle has an edge to a dominator.
fn is_reducible(cfg: &Cfg, dominators: &Dominators) -> bool {
    let forward =
        |block| cfg.successors(block).filter(move |&next| !dominators.dominates(next, block));
    strongly_connected(dominators.preorder(), forward).iter().all(|component| component.len() == 1)
}

#[test]
fn uses_are_the_operands_turned_round() {
    for_each_function(|function, _, _| {
        let insts = Vec::from_iter(function.insts());
        let uses = Uses::of(function, &insts);
        for &value in insts.iter().flat_map(|&inst| function.results(inst)) {
            let reads = insts.iter().flat_map(|&inst| {
                function
                    .operands(inst)
                    .iter()
                    .filter(|&&operand| operand == value)
                    .map(move |_| inst)
            });
            assert!(uses.users(value).iter().rev().copied().eq(reads));
        }
    });
}

#[test]
fn a_post_dominator_is_on_every_way_out() {
    for_each_function(|_, cfg, dominators| {
        let (tree, last) = (PostDominators::of(cfg, dominators), last_blocks(cfg));
        for &block in dominators.preorder() {
            assert!(last.iter().any(|last| reached(cfg, [block], |_| false).contains(last)));
            for &later in dominators.preorder() {
                let without = reached(cfg, [block], |other| other == later);
                assert_eq!(
                    tree.post_dominates(later, block),
                    !last.iter().any(|last| without.contains(last))
                );
            }
        }
    });
}

#[test]
fn a_loop_is_what_its_header_dominates_and_is_reached_from() {
    for_each_function(|_, cfg, dominators| {
        let loops = Loops::of(cfg, dominators);
        for &header in dominators.preorder() {
            let returns = |&block: &Block| {
                reached(cfg, cfg.successors(block), |other| !dominators.dominates(header, other))
                    .contains(&header)
            };
            let members = BTreeSet::from_iter(
                dominators
                    .preorder()
                    .iter()
                    .copied()
                    .filter(|&block| dominators.dominates(header, block))
                    .filter(returns),
            );
            let found = loops.all().find(|&this| loops.header(this) == header);
            assert_eq!(
                found.iter().flat_map(|&this| loops.blocks(this)).copied().collect::<BTreeSet<_>>(),
                members
            );
        }
    });
}

#[test]
fn intervals_have_one_entry_and_tell_reducible_graphs() {
    for_each_function(|_, cfg, dominators| {
        let intervals = Intervals::of(cfg);
        assert_eq!(intervals.is_reducible(), is_reducible(cfg, dominators));
        assert_eq!(intervals.levels[0].concat().len(), dominators.preorder().len());
        for interval in &intervals.levels[0] {
            for &block in dominators
                .preorder()
                .iter()
                .filter(|&&block| block != interval[0] && block != cfg.entry())
            {
                let mut sources =
                    cfg.predecessors(block).filter(|&source| dominators.is_reachable(source));
                assert_eq!(
                    interval.contains(&block),
                    sources.all(|source| interval.contains(&source))
                );
            }
        }
    });
}

#[test]
fn regions_have_one_entry_and_cycles_as_their_shapes_say() {
    /// Its blocks, from the entry on, and whether any region in it is improper.
    fn check(
        tree: &Structure,
        region: Region,
        cfg: &Cfg,
        dominators: &Dominators,
    ) -> (Vec<Block>, bool) {
        if let Shape::Block(block) = tree.shape(region) {
            return (vec![block], false);
        }
        let (parts, improper): (Vec<Vec<Block>>, Vec<bool>) =
            tree.parts(region).map(|part| check(tree, part, cfg, dominators)).unzip();
        let blocks = parts.concat();
        let sources =
            |block| cfg.predecessors(block).filter(|&source| dominators.is_reachable(source));
        assert!(
            blocks[1..].iter().all(|&block| sources(block).all(|source| blocks.contains(&source)))
        );
        let leads = |from: usize, to: usize| {
            sources(parts[to][0]).any(|source| parts[from].contains(&source))
        };
        match tree.shape(region) {
            Shape::Sequence => assert!((1..parts.len()).all(|to| (0..to).all(|from| leads(
                from, to
            ) == (from
                + 1
                == to)))),
            Shape::IfThen | Shape::IfThenElse | Shape::Case => {
                assert!((1..parts.len()).all(|to| {
                    (0..parts.len()).all(|from| from == to || leads(from, to) == (from == 0))
                }))
            }
            Shape::SelfLoop | Shape::While | Shape::NaturalLoop => {
                assert!((0..parts.len()).any(|from| leads(from, 0)))
            }
            _ => {}
        }
        (blocks, improper.contains(&true) || tree.shape(region) == Shape::Improper)
    }
    for_each_function(|_, cfg, dominators| {
        let tree = Structure::of(cfg, dominators, &Loops::of(cfg, dominators));
        let (mut blocks, has_improper) = check(&tree, tree.root, cfg, dominators);
        blocks.sort();
        assert!(blocks.into_iter().eq(reached(cfg, [cfg.entry()], |_| false)));
        assert!(!has_improper || !is_reducible(cfg, dominators));
    });
}

#[test]
fn as_much_flows_into_a_block_as_its_frequency() {
    for_each_function(|function, cfg, dominators| {
        let frequencies = Frequencies::of(function, &Loops::of(cfg, dominators));
        for &block in &dominators.preorder()[1..] {
            let inflow: f64 = cfg
                .in_edges(block)
                .iter()
                .map(|&edge| frequencies.of_block(cfg.source(edge)) * frequencies.probability(edge))
                .sum();
            assert!(
                inflow > 0.0 && (frequencies.of_block(block) / inflow - 1.0).abs() < 1e-6,
                "{block}"
            );
        }
    });
}

#[test]
fn a_value_is_live_where_a_path_leads_to_a_read() {
    for_each_function(|function, cfg, dominators| {
        let insts = Vec::from_iter(
            dominators.preorder().iter().flat_map(|&block| function.block_insts(block)),
        );
        let (check, uses) = (LiveCheck::of(cfg, dominators), Uses::of(function, &insts));
        for (value, home) in insts.iter().flat_map(|&inst| {
            function.results(inst).iter().map(move |&value| (value, function.block_of(inst)))
        }) {
            let reads = |&block: &Block| {
                let own = function
                    .block_insts(block)
                    .filter(|&inst| function.op(inst) != Op::Phi)
                    .flat_map(|inst| function.operands(inst).to_vec());
                own.chain(cfg.out_edges(block).iter().flat_map(|&edge| function.phi_inputs(edge)))
                    .any(|read| read == value)
            };
            let readers = BTreeSet::from_iter(dominators.preorder().iter().copied().filter(reads));
            for &block in dominators.preorder() {
                let is_live =
                    !reached(cfg, [block], |other| Some(other) == home).is_disjoint(&readers);
                assert_eq!(
                    check.is_live_in(function, &uses, value, block),
                    is_live,
                    "{value} at {block}"
                );
            }
        }
    });
}

/// Makes the program compute how far apart each two accesses are, where the later one is made.
fn measure_distances(function: &mut Function) -> Vec<(Value, Alias, [Access; 2])> {
    let dominators = Dominators::of(function.cfg());
    let (aliasing, mut claims) = (Aliasing::of(function, &dominators), Vec::new());
    let accesses = Vec::from_iter(
        function
            .insts()
            .filter_map(|inst| function.block_of(inst).zip(Access::of(function, inst)))
            .take(30),
    );
    for (&(first, a), &(second, b)) in
        accesses.iter().flat_map(|a| accesses.iter().map(move |b| (a, b)))
    {
        let alias = aliasing.alias(function, a, b);
        if dominators.dominates(first, second) && alias != Alias::May {
            let [x, y, distance] = [(); 3].map(|()| function.add_value(Type::I64));
            function.append(second, Op::Convert(Conversion::PtrToInt), &[a.address], &[x]);
            function.append(second, Op::Convert(Conversion::PtrToInt), &[b.address], &[y]);
            function.append(second, Op::Binary(Binary::Sub), &[x, y], &[distance]);
            claims.push((distance, alias, [a, b]));
        }
    }
    claims
}

#[test]
fn no_run_contradicts_an_alias_answer() {
    let mut within_one_object = 0;
    for (mut module, samples) in programs(300) {
        let claims = Vec::from_iter(module.functions.values_mut().map(measure_distances));
        let claim = |id: FuncId, point| {
            claims[id.as_u32() as usize].iter().find(|claim| Point::Assigned(claim.0) == point)
        };
        for event in traces(&module, &samples, &|id, point| claim(id, point).is_some()).concat() {
            let (&(_, alias, [a, b]), Observed::Int(_, distance)) =
                (claim(event.function, event.point).unwrap(), event.value)
            else {
                unreachable!()
            };
            // The distance between two objects is unknown.
            let overlaps = distance.unknown == 0
                && (1 - i64::from(a.bytes)..b.bytes.into()).contains(&(distance.value as i64));
            assert!(
                if alias == Alias::No { !overlaps } else { overlaps && distance.value == 0 },
                "{module}"
            );
            within_one_object += usize::from(alias == Alias::No && distance.unknown == 0);
        }
    }
    assert!(within_one_object > 1000, "{within_one_object}");
}

#[test]
fn calls_and_returns_in_a_run_are_edges_of_the_interprocedural_view() {
    let mut checked = 0;
    for (module, samples) in programs(200) {
        let calls = CallGraph::of(&module);
        let view = Interprocedural::of(&module, &calls);
        let crosses = |id: FuncId, inst: Inst| {
            let op = module.functions[id].op(inst);
            op.is_call() || op == Op::Return
        };
        let wanted = |id: FuncId, point| match point {
            Point::Read(inst, _) => crosses(id, inst),
            Point::Assigned(value) => view.inputs((id, value)).is_some(),
        };
        for trace in traces(&module, &samples, &wanted) {
            let mut last_read: Option<(FuncId, Inst)> = None;
            for Event { function: id, point, value: seen } in trace {
                match (point, last_read) {
                    (Point::Read(inst, _), _) => last_read = Some((id, inst)),
                    (Point::Assigned(value), Some((from, inst))) => {
                        let (source, target) = (&module.functions[from], &module.functions[id]);
                        // A call that is caught leaves its results unset, and no return gives them.
                        let is_caught =
                            target.definition(value).is_some_and(|call| target.is_caught(call));
                        if is_caught && source.op(inst) != Op::Return && !seen.is_known() {
                            continue;
                        }
                        let index = match target.definition(value) {
                            Some(call) => target
                                .results(call)
                                .iter()
                                .position(|&result| result == value)
                                .unwrap(),
                            None => {
                                1 + target
                                    .params()
                                    .iter()
                                    .position(|&param| param == value)
                                    .unwrap()
                            }
                        };
                        assert!(
                            source.op(inst) == Op::Return
                                || calls.callers(id).contains(&Site { caller: from, call: inst }),
                            "{module}"
                        );
                        assert!(
                            view.inputs((id, value))
                                .unwrap()
                                .contains(&(from, source.operands(inst)[index])),
                            "{module}"
                        );
                        checked += 1;
                    }
                    (Point::Assigned(_), None) => {}
                }
            }
        }
    }
    assert!(checked > 1000, "{checked}");
}

#[test]
fn opt_prints_each_analysis() {
    let names = Vec::from_iter(
        phizz("list analyses")
            .expect(0)
            .stdout
            .lines()
            .map(|line| line.split(' ').next().unwrap().to_owned()),
    );
    let printed = phizz(&format!("opt harness/tests/analyses/all.ssa --print {}", names.join(",")))
        .expect(0)
        .stdout;
    crate::files::expect_text(
        &crate::binary::root().join("harness/tests/analyses/all.expected"),
        &printed,
    );
    phizz("opt examples/fibonacci.ssa --print loop").expect(2).says("loops");
}

#[test]
fn right_analyses_and_a_right_back_end_pass_their_audits() {
    let verdict = phizz("fuzz --json --seed 9 --cases 120 --prove all --passes dce,split-edges")
        .expect(0)
        .json();
    assert_eq!(verdict["verdict"], "clean");
}
