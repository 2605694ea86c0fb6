//! Functions of extreme shapes, for the tests and the benchmark of scale.

use phizz_ir::{Binary, Block, Builder, Cond, Format, Function, Module, Op, Type, Value};

/// `body` adds to a variable, which is returned from where it leaves off.
fn function(body: impl FnOnce(&mut Builder, Value, Value)) -> Module {
    let mut code = Builder::new(Function::new("f", &[Type::I32], &[Type::I32]));
    let input = code.function.params()[0];
    let total = code.value(Op::Copy, Type::I32, &[input]);
    body(&mut code, input, total);
    code.terminate(Op::Return, &[total], &[]);
    Module { functions: [code.function].into_iter().collect(), ..Module::default() }
}

fn step(code: &mut Builder, total: Value, number: usize) {
    let number = code.int(Type::I32, number as i128);
    code.assign(total, Op::Binary(Binary::Xor), &[total, number]);
}

/// So many blocks in a row, in one loop. Most only jump.
pub(crate) fn chain(length: usize) -> Module {
    function(|code, input, total| {
        let blocks: Vec<Block> = (0..=length).map(|_| code.function.add_block()).collect();
        for (index, &block) in blocks[..length].iter().enumerate() {
            code.jump(block);
            code.block = block;
            if index % 4 == 0 {
                step(code, total, index);
            }
        }
        code.effect(Op::Output(Format::Line), &[total]);
        let again = code.compare(Cond::Eq, total, input);
        code.branch(again, blocks[0], blocks[length]);
        code.block = blocks[length];
    })
}

/// So many tests in a row, each of which may leave for one block.
pub(crate) fn ladder(rungs: usize) -> Module {
    function(|code, input, total| {
        let blocks: Vec<Block> = (0..rungs).map(|_| code.function.add_block()).collect();
        let join = code.function.add_block();
        for (index, next) in blocks.into_iter().enumerate() {
            step(code, total, index);
            let leaves = code.compare_with(Cond::Eq, input, index as i128);
            code.branch(leaves, join, next);
            code.block = next;
        }
        code.jump(join);
        code.block = join;
    })
}

/// A switch of so many arms, which all join.
pub(crate) fn fan(arms: usize) -> Module {
    function(|code, input, total| {
        let blocks: Vec<Block> = (0..arms).map(|_| code.function.add_block()).collect();
        let (join, cases) = (
            code.function.add_block(),
            Vec::from_iter((1..arms).map(|case| code.int(Type::I32, case as i128))),
        );
        code.terminate(Op::Switch, &[&[input], &cases[..]].concat(), &blocks);
        for (index, arm) in blocks.into_iter().enumerate() {
            code.block = arm;
            step(code, total, index);
            code.jump(join);
        }
        code.block = join;
    })
}
