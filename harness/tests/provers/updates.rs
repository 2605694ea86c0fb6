//! The SSA updater, against rebuilding from scratch. Random edits are made to a program over variables, and
//! the same ones to its SSA form. The two have to be proved to refine each other.
//!
//! `PHIZZ_UPDATES=N` tries N programs.

use phizz_campaign::Plan;
use phizz_generators::Feature;
use phizz_ir::{Constant, Function, Inst, Module, Op, Value, verify};
use phizz_passes::analysis::{Analyses, Dominators, Uses};
use phizz_passes::construct::{Construction, construct};
use phizz_passes::update::{Updater, Variable, may_move};
use phizz_smt::{Budget, edit};

struct Twins {
    ordered: Function,
    graph: Function,
    /// Each is named, and so are its versions.
    variables: Vec<Value>,
    /// The assignments that may be deleted, in each.
    assignments: Vec<[Inst; 2]>,
    random: fastrand::Rng,
}

fn in_ssa(mut function: Function) -> Function {
    construct(&mut function, Construction::Frontiers, &mut Analyses::default());
    function
}

impl Twins {
    fn of(mut ordered: Function, seed: u64) -> Twins {
        let variables: Vec<Value> = ordered
            .assignments()
            .iter()
            .filter(|&(_, &count)| count > 1)
            .map(|(value, _)| value)
            .collect();
        let is_plain = |&inst: &Inst| {
            !ordered.op(inst).takes_memory()
                && ordered.results(inst).iter().any(|result| variables.contains(result))
        };
        let assignments = ordered.insts().filter(is_plain).map(|inst| [inst; 2]).collect();
        let entry = ordered.cfg().entry();
        for &variable in &variables {
            ordered.name_value(variable, &format!("variable.{variable}"));
            // Construction makes a read that nothing reaches a constant, which no updater could know for one.
            if !ordered.params().contains(&variable) {
                let unset = ordered.constant(ordered.ty(variable), Constant::Unset);
                ordered.append(entry, Op::Copy, &[unset], &[variable]);
                ordered.permute_body(entry, |body| body.rotate_right(1));
            }
        }
        Twins {
            graph: in_ssa(ordered.clone()),
            ordered,
            variables,
            assignments,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    fn variable(&self, updater: &mut Updater, variable: Value) -> Variable {
        let graph = &self.graph;
        let values =
            graph.params().iter().chain(graph.insts().flat_map(|inst| graph.results(inst)));
        let mut versions =
            values.copied().filter(|&value| graph.label(value) == self.ordered.label(variable));
        let whole = updater.variable(graph, versions.next().unwrap());
        versions.for_each(|version| updater.add_version(graph, whole, version));
        whole
    }

    fn delete_assignment(&mut self, updater: &mut Updater) -> Option<()> {
        let index = self.random.choice(0..self.assignments.len())?;
        let [old, new] = self.assignments.swap_remove(index);
        self.graph.block_of(new)?;
        self.variable(updater, self.ordered.result(old));
        updater.delete_assignment(&self.graph, new);
        self.ordered.remove_insts(|inst| inst == old);
        Some(())
    }

    fn add_assignment(&mut self, updater: &mut Updater) -> Option<()> {
        let (&variable, &block) = self
            .random
            .choice(&self.variables)
            .zip(self.random.choice(self.ordered.cfg().blocks()))?;
        let (end, whole) = (
            self.graph.block_of(self.ordered.terminator(block))?,
            self.variable(updater, variable),
        );
        let (version, bits) = (self.graph.add_version(variable), self.random.u128(..));
        updater.add_assignment(whole, end, version);
        self.assignments.push(
            [(&mut self.ordered, block, variable), (&mut self.graph, end, version)].map(
                |(function, block, result)| {
                    let number = function.int(function.ty(result), bits);
                    function.append(block, Op::Copy, &[number], &[result])
                },
            ),
        );
        Some(())
    }

    fn delete_edge(&mut self, updater: &mut Updater) -> Option<()> {
        let (cfg, &block) = (self.graph.cfg(), self.random.choice(self.graph.cfg().blocks())?);
        let &edge =
            self.random.choice(cfg.out_edges(block)).filter(|_| cfg.out_edges(block).len() > 1)?;
        updater.delete_edges(&mut self.graph, block, |other| other == edge);
        self.ordered.remove_edge(edge);
        Some(())
    }

    fn move_assignment(&mut self, updater: &mut Updater) -> Option<()> {
        let (graph, insts) = (&self.graph, Vec::from_iter(self.graph.insts()));
        let (dominators, uses) = (Dominators::of(graph.cfg()), Uses::of(graph, &insts));
        let mut tries = (0..50).filter_map(|_| {
            Some((*self.random.choice(&insts)?, *self.random.choice(dominators.preorder())?))
        });
        let (inst, to) = tries.find(|&(inst, to)| {
            dominators.is_reachable(graph.block_of(inst).unwrap())
                && may_move(graph, &dominators, &uses, inst, to)
        })?;
        updater.move_assignment(inst, to);
        Some(())
    }

    fn grow(&mut self, updater: &mut Updater) -> Option<()> {
        let (cfg, dominators) = (self.graph.cfg(), Dominators::of(self.graph.cfg()));
        let &first = self.random.choice(&dominators.preorder()[1..])?;
        let entry =
            dominators.live_edges(cfg, first).find(|&edge| !dominators.is_back_edge(cfg, edge))?;
        let mut region = vec![first];
        region.extend(
            cfg.successors(first)
                .filter(|&next| cfg.in_edges(next).len() == 1 && self.random.bool()),
        );
        updater.grow(&mut self.graph, &region, entry);
        Some(())
    }

    /// The last two change no behaviour, and leave the graph with no counterpart for its assignments.
    fn edit(&mut self) -> usize {
        let paired = [
            Twins::delete_assignment,
            Twins::add_assignment,
            Twins::add_assignment,
            Twins::delete_edge,
        ];
        let mut edits: Vec<fn(&mut Twins, &mut Updater) -> Option<()>> =
            (0..self.random.usize(1..8)).map(|_| paired[self.random.usize(..4)]).collect();
        edits.extend(
            (0..self.random.usize(..4))
                .map(|_| [Twins::move_assignment, Twins::grow][self.random.usize(..2)]),
        );
        let apply = |edit: &&fn(&mut Twins, &mut Updater) -> Option<()>| {
            let mut updater = Updater::default();
            edit(self, &mut updater)
                .map(|()| updater.commit(&mut self.graph, &mut Analyses::default()))
                .is_some()
        };
        edits.iter().filter(apply).count()
    }
}

#[test]
fn a_sequence_of_updates_gives_what_rebuilding_does() {
    let mut plan = Plan::new(7);
    (plan.generator.size, plan.generator.allowed) =
        (90, plan.generator.allowed.without(Feature::Ssa));
    let options = edit::Options { budget: Budget(50_000), bound: 500, keep_queries: false };
    let (programs, mut proved, mut edits) =
        (std::env::var("PHIZZ_UPDATES").map_or(150, |count| count.parse().unwrap()), 0, 0);
    for program in 0..programs {
        let mut modules: [Module; 2] = [(); 2].map(|()| plan.draft(program).program.module);
        for id in modules[0].functions.keys() {
            let mut twins = Twins::of(modules[0].functions[id].clone(), program);
            edits += twins.edit();
            (modules[0].functions[id], modules[1].functions[id]) =
                (in_ssa(twins.ordered), twins.graph);
        }
        let [rebuilt, updated] = &modules;
        verify(updated).unwrap_or_else(|error| panic!("program {program}: {error}\n{updated}"));
        let verdicts = [(rebuilt, updated), (updated, rebuilt)]
            .map(|(before, after)| edit::prove(before, after, &options).unwrap().verdict);
        assert!(
            !verdicts.iter().any(|verdict| matches!(verdict, edit::EditVerdict::Refuted(_))),
            "program {program}:\n{rebuilt}\n{updated}"
        );
        proved += u64::from(
            verdicts.iter().all(|verdict| matches!(verdict, edit::EditVerdict::Proved(_))),
        );
    }
    println!("{proved} of {programs} programs proved both ways, after {edits} edits");
    assert!(
        100 * proved >= 90 * programs && edits as u64 > 3 * programs,
        "{proved} proved, {edits} edits"
    );
}
