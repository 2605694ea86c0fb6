//! The analyses, on generated programs. A campaign audits most of them itself.

use arbitrary::Unstructured;
use phizz::internals::{Config, Pipeline, Reference, Sample, Stage};
use phizz_generators::{Options, generate};
use phizz_ir::{Binary, Conversion, FuncId, Function, Module, Op, Type, Value};
use phizz_oracles::Observed;
use phizz_oracles::interpreter::{Event, Interpreter, Point};
use phizz_passes::analysis::*;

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

#[test]
fn uses_are_the_operands_turned_round() {
    let modules = Vec::from_iter(programs(200).map(|(module, _)| module));
    for function in modules.iter().flat_map(|module| module.functions.values()) {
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
    }
}

#[test]
fn right_analyses_and_a_right_back_end_pass_their_audits() {
    let verdict = phizz("fuzz --json --seed 9 --cases 120 --prove all --passes dce,split-edges")
        .expect(0)
        .json();
    assert_eq!(verdict["verdict"], "clean");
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
