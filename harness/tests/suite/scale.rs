//! Nothing recurses on the size of a function.

use phizz_case::Config;
use phizz_ir::{Module, verify};
use phizz_passes::construct::Construction;
use phizz_passes::optimize::PASSES;
use phizz_subjects::pipeline::{Pipeline, Stage};

use crate::shapes::{chain, fan, ladder};

/// A frame for each block would need far more.
const STACK_BYTES: usize = 256 << 10;

fn every_stage_takes(module: Module) {
    let work = move || {
        let mut constructed = Construction::ALL.map(|construction| {
            let mut pipeline =
                Pipeline::new(&module, &Config { construction, ..Config::default() });
            pipeline.run(Stage::Construct);
            verify(&pipeline.module).unwrap();
            pipeline
        });
        for &pass in PASSES {
            let mut alone = constructed[0].clone();
            if !alone.run(Stage::Pass(pass)).is_empty() {
                verify(&alone.module).unwrap();
            }
            constructed[1].run(Stage::Pass(pass));
        }
        verify(&constructed[1].module).unwrap();
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_chain_of_100_000_blocks() {
    every_stage_takes(chain(100_000));
}

#[test]
fn a_block_with_10_000_in_edges() {
    every_stage_takes(ladder(10_000));
    every_stage_takes(fan(10_000));
}
