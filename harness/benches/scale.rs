//! How each stage's time grows from 5,000 instructions to 50,000: `cargo bench --bench scale`.
//!
//! Each figure is the time for the larger over that for the smaller, each the least of several runs that
//! take turns. A generated program is made larger by running ten copies of its `@main` in one function.

use std::time::Duration;

use arbitrary::Unstructured;
use phizz_case::Config;
use phizz_generators::{Feature, Options, generate};
use phizz_ir::{Function, Module, Op, Value};
use phizz_passes::construct::Construction;
use phizz_passes::optimize::PASSES;
use phizz_process::{CachingAllocator, cpu_time};
use phizz_subjects::pipeline::{Pipeline, Stage};

#[path = "../tests/suite/shapes.rs"]
mod shapes;

/// The binary's.
#[global_allocator]
static ALLOCATOR: CachingAllocator = CachingAllocator;

const SMALL: usize = 5_000;
const RUNS: usize = 7;

/// The first program from `source`, with every feature that it may have, that is about that small.
fn generated(source: Feature, without: &[Feature]) -> [Module; 2] {
    let mut options = Options { size: SMALL * 6 / 5, ..Options::default() };
    for &feature in Feature::ALL {
        let is_on = options.odds[feature] > 0
            && !without.contains(&feature)
            && (feature == source || !Feature::SOURCES.contains(&feature));
        options.odds[feature] = 100 * u8::from(is_on);
    }
    let program = |seed: u64| {
        let mut bytes = vec![0; options.entropy_needed()];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        generate(&mut Unstructured::new(&bytes), &options).module
    };
    let is_right = |module: &Module| module.instruction_count().abs_diff(SMALL) < SMALL / 20;
    let module = (0..).map(program).find(is_right).expect("sizes vary");
    [1, 10].map(|copies| repeated(&module, copies))
}

/// What `@main` calls is repeated too, so that the whole module grows alike.
fn repeated(module: &Module, copies: usize) -> Module {
    let (mut module, main) =
        (module.clone(), module.functions.values().last().expect("there is a @main").clone());
    let mut whole = Function::new("main", &Vec::from_iter(main.param_types()), &[]);
    let (mut block, arguments) = (whole.cfg().entry(), whole.params().to_vec());
    for _ in 0..copies {
        let (known, tail) = (whole.cfg().blocks().len(), whole.add_block());
        let results: Vec<Value> =
            main.result_types().iter().map(|&ty| whole.add_value(ty)).collect();
        whole.graft(&main, (block, &arguments), (tail, &results));
        whole.permute_layout(|blocks| blocks[known - 1..].rotate_left(1));
        block = tail;
    }
    whole.terminate(block, Op::Return, &[], &[]);
    *module.functions.values_mut().last().expect("there is a @main") = whole;
    let helpers = Vec::from_iter(module.functions.values().rev().skip(1).cloned());
    for helper in (1..copies).flat_map(|_| &helpers) {
        module.functions.push(helper.clone());
    }
    module
}

fn main() {
    ALLOCATOR.keep_large_blocks();
    let sized = |shape: fn(usize) -> Module, parts: usize| [parts, 10 * parts].map(shape);
    let inputs = [
        ("tangled", generated(Feature::Variables, &[])),
        (
            "structured",
            generated(
                Feature::Variables,
                &[Feature::Gotos, Feature::ShuffledBlocks, Feature::UnreachableBlocks],
            ),
        ),
        ("chain", sized(shapes::chain, SMALL * 4 / 5)),
        ("ladder", sized(shapes::ladder, SMALL / 3)),
        ("fan", sized(shapes::fan, SMALL / 2)),
    ];
    let constructions = Construction::ALL.map(|method| (method.name(), method, Stage::Construct));
    let passes = PASSES.iter().map(|&pass| (pass.name, Construction::Frontiers, Stage::Pass(pass)));
    println!(
        "{:<18}{}",
        "times, and ms",
        inputs.each_ref().map(|(name, _)| format!("{name:>16}")).concat()
    );
    for (name, construction, stage) in constructions.into_iter().chain(passes) {
        let cell = |(_, modules): &(&str, [Module; 2])| {
            let ready = modules.each_ref().map(|module| {
                let mut pipeline =
                    Pipeline::new(module, &Config { construction, ..Config::default() });
                if let Stage::Pass(_) = stage {
                    pipeline.run(Stage::Construct);
                }
                pipeline
            });
            let mut least = [Duration::MAX; 2];
            for size in (0..2 * RUNS).map(|run| run % 2) {
                let (mut pipeline, start) = (ready[size].clone(), cpu_time());
                pipeline.run(stage);
                least[size] = least[size].min(cpu_time() - start);
            }
            // What takes no time has no ratio.
            least[0] = least[0].max(Duration::from_micros(1));
            format!(
                "{:>9.1}{:>7.1}",
                least[1].div_duration_f64(least[0]),
                1000.0 * least[1].as_secs_f64()
            )
        };
        println!("{name:<18}{}", inputs.each_ref().map(cell).concat());
    }
}
